"""What the UAVs of one mission know of each other during a run."""

import math
from typing import TYPE_CHECKING

import numpy as np
import simpy

from desim.core.units import Array
from desim.missions.station import Station
from desim.missions.uav import MissionUAV
from desim.planning.pads import Pad, Stock

if TYPE_CHECKING:
    from desim.missions.mission import Mission


class Fleet:
    """Who is at work, who is bound where, and who has which share of the first pass."""

    def __init__(self, mission: Mission) -> None:
        self._mission = mission
        self.problem = mission.problem()
        self.stations: dict[Pad, Station] = dict(
            zip(self.problem.pads, mission.stations, strict=True)
        )
        self.claims: dict[MissionUAV, int] = {}  # the cluster that each UAV is at or bound for
        self.visited_s = np.full(len(mission.graph), -math.inf)
        self.working = list(range(len(mission.uavs)))
        self.shares: dict[int, list[int]] = {}
        self._signals: dict[str, simpy.Event] = {}
        self._share_out()

    def claim(self, uav: MissionUAV, cluster: int | None) -> None:
        """Note where a UAV is bound, if anywhere."""
        before = self.claims.pop(uav, None)
        if cluster is not None:
            self.claims[uav] = cluster
        if self._signals and before not in (None, cluster):
            self._signal("release")

    def set_working(self, uav: MissionUAV, is_working: bool) -> None:
        """Count a UAV in or out. The clusters are shared anew among those at work."""
        number = self._mission.uavs.index(uav)
        if not is_working:
            self.claim(uav, None)
        if is_working != (number in self.working):
            self.working = sorted(set(self.working) ^ {number})
            self._share_out()
            self._signal("change")

    def next_release(self) -> simpy.Event:
        """To wait for: a UAV leaves the cluster that it had claimed."""
        return self._signals.setdefault("release", self._mission.env.event())

    def next_change(self) -> simpy.Event:
        """To wait for: a UAV drops out, or comes back."""
        return self._signals.setdefault("change", self._mission.env.event())

    def unclaimed(self, by: MissionUAV) -> Array:
        """Which clusters have people, and no other UAV at or bound for them."""
        wanted: Array = self.problem.sizes > 0
        wanted[self._claimed(by)] = False
        return wanted

    def seen_s(self, by: MissionUAV) -> Array:
        """`visited_s`, in which the clusters that others have claimed count as visited now."""
        seen_s = self.visited_s.copy()
        seen_s[self._claimed(by)] = self._mission.now
        return seen_s

    def stocks(self, are_open: bool) -> dict[Pad, Stock]:
        """The pads with stops left that are open, or else those that are not."""
        return {
            pad: station.stock
            for pad, station in self.stations.items()
            if station.stops >= 1 and station.available == are_open
        }

    def _claimed(self, by: MissionUAV) -> list[int]:
        return [cluster for uav, cluster in self.claims.items() if uav is not by]

    def _share_out(self) -> None:
        if self.working:
            shares = np.array_split(self.problem.tour, len(self.working))
            self.shares = {
                number: share.tolist() for number, share in zip(self.working, shares, strict=True)
            }

    def _signal(self, name: str) -> None:
        if event := self._signals.pop(name, None):
            event.succeed()
