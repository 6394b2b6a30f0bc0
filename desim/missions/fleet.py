"""What the UAVs of one mission know of each other during a run."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import simpy

from desim.core.units import Array
from desim.kernel.world import BaseWorld
from desim.missions.station import Station
from desim.missions.survivors import Service
from desim.planning.pads import Pad, Stock
from desim.planning.problem import PlanningProblem

_REPAIR_WAIT_S = 86_400  # without a deadline, how long an endless script gets to make a repair


@dataclass(slots=True)
class Visit:
    """One arrival at a cluster."""

    uav: str
    time_s: float
    cluster: int
    service: Service
    previous_s: float  # the last visit there by any UAV; −∞ if there was none
    served: int  # the requests that count; fewer than were cleared while a backhaul holds them
    cost_j: float = 0.0  # with the turn and the flight that led to it
    used_j: float = 0.0  # since the UAV's last visit, so also on the way to a station
    is_through: bool = True  # false if it was broken off during the transmission


class Fleet:
    """Which UAVs are working, where each is bound, and each one's share of the first pass.

    UAVs go by their numbers. `problem_for(load_w)` is the problem under a further electrical load.
    """

    def __init__(
        self,
        world: BaseWorld,
        problem_for: Callable[..., PlanningProblem],
        stations: Sequence[Station],
    ) -> None:
        self._clock = world.env
        self._script = world.script
        self.problem_for = problem_for
        self.problem = problem_for()
        self.stations = dict(zip(self.problem.pads, stations, strict=True))
        self.claims: dict[int, int] = {}  # the cluster that each UAV is at or bound for
        self.visits: list[Visit] = []
        never = [-math.inf] * len(self.problem.sizes)
        # Only a visit of this mission has a time of 0 or more.
        self.visited_s = np.array(self.problem.start.last_visit_s or never).clip(max=-1e-6)
        self.closures: list[tuple[int, float, float]] = []  # a cluster, from when and until when
        self.closed_until_s = np.zeros(len(never))
        starts = enumerate(self.problem.drones_at_start)
        self.working = [number for number, (ready_s, _) in starts if not ready_s]
        self._signals: dict[str, simpy.Event] = {}
        self._share_out()

    def claim(self, number: int, cluster: int | None) -> None:
        """Note where a UAV is bound, if anywhere."""
        before = self.claims.pop(number, None)
        if cluster is not None:
            self.claims[number] = cluster
        if self._signals and before not in (None, cluster):
            self._signal("release")

    def set_working(self, number: int, is_working: bool) -> None:
        """Count a UAV in or out. The clusters are shared anew among those at work."""
        if not is_working:
            self.claim(number, None)
        if is_working != (number in self.working):
            self.working = sorted(set(self.working) ^ {number})
            self._share_out()
            self._signal("change")

    def close(self, cluster: int, for_s: float) -> None:
        """Keep all UAVs from setting out for a cluster, for so long."""
        start_s = max(self._clock.now, self.closed_until_s[cluster])
        end_s = self.closed_until_s[cluster] = max(start_s, self._clock.now + for_s)
        self.closures.append((cluster, start_s, end_s))
        if for_s < math.inf:
            self._clock.timeout(for_s).callbacks.append(lambda _: self._signal("release"))

    def next_signal(self, name: str) -> simpy.Event:
        """The next "release" of a claimed or closed cluster, or "change" in the UAVs at work."""
        return self._signals.setdefault(name, self._clock.event())

    def unclaimed(self, by: int) -> Array:
        """Which clusters are open and have people, and no other UAV at or bound for them."""
        wanted: Array = (self.problem.sizes > 0) & (self.closed_until_s <= self._clock.now)
        wanted[self._claimed(by)] = False
        return wanted

    def seen_s(self, by: int) -> Array:
        """`visited_s`, in which the clusters that others have claimed count as visited now."""
        seen_s = self.visited_s.copy()
        seen_s[self._claimed(by)] = self._clock.now
        return seen_s

    def stocks(self, are_open: bool) -> dict[Pad, Stock]:
        """The pads with stops left that are open, or else those that are not."""
        return {
            pad: station.stock
            for pad, station in self.stations.items()
            if station.stops >= 1 and station.available == are_open
        }

    @property
    def awaits_repairs(self) -> bool:
        """Whether a UAV or a station that is down may yet be repaired in time."""
        has_time = self._clock.now < self._repairs_until_s
        return has_time and (self.problem.deadline_s < math.inf or self._script.is_running)

    def end_of_repairs(self) -> simpy.Event:
        """When to stop waiting for a repair: the deadline or, without one, the script's end."""
        too_late = self._clock.timeout(max(0.0, self._repairs_until_s - self._clock.now))
        return too_late if self.problem.deadline_s < math.inf else self._script.end() | too_late

    @property
    def _repairs_until_s(self) -> float:
        if self.problem.deadline_s < math.inf:
            return self.problem.deadline_s
        last_visit_s = self.visits[-1].time_s if self.visits else 0.0
        return max(last_visit_s, self._script.last_due_s) + _REPAIR_WAIT_S

    def _claimed(self, by: int) -> list[int]:
        return [cluster for number, cluster in self.claims.items() if number != by]

    def _share_out(self) -> None:
        if self.working:
            shares = np.array_split(self.problem.tour, len(self.working))
            self.shares = dict(zip(self.working, map(np.ndarray.tolist, shares), strict=True))

    def _signal(self, name: str) -> None:
        if event := self._signals.pop(name, None):
            event.succeed()
