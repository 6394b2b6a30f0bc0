"""Keeps every site within its revisit time, by flying the first round's sorties again when due."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from desim.core.units import Array
from desim.planning.pads import Stock, Timetable
from desim.planning.problem import PlanningProblem, Trip

_MARGIN = 0.03  # of the revisit time, for queues and for legs that take longer than planned
_PRECISION_S = 30.0
_LOOKAHEAD_S = 43_200.0  # for the chargers

# When each other drone is at the hub, and whether it then needs a refill.
type Others = Collection[tuple[float, bool]]


class RevisitSchedule:
    """When the first round's sorties are due again, and how long a drone is free until then."""

    def __init__(self, problem: PlanningProblem, trips: Sequence[Trip]) -> None:
        self.problem = problem
        self.trips = trips
        self._stops = np.concatenate([np.zeros(0, int), *(trip.stops for trip in trips)])
        self._arrivals_s = np.concatenate([[], *(trip.arrivals_s for trip in trips)])
        self._firsts = np.cumsum([0, *(len(trip.stops) for trip in trips)])[:-1]
        self.seconds = np.array([trip.seconds for trip in trips])
        # Without a station, a drone flies its rounds one after the other on the one battery.
        self._hub = problem.hub if problem.hub.stops else replace(problem.hub, stops=math.inf)
        self._drones = problem.drones
        self._cycles_s: dict[int, float] = {}

    def cycle_s(self, drones: int) -> float:
        """How long a round takes so many drones once the spare batteries are in rotation."""
        if drones not in self._cycles_s:
            timetable = Timetable(replace(self._hub, stops=math.inf), [(0.0, False)] * drones)
            rounds = 2 * drones
            starts_s = []
            for _ in range(2 * rounds + 1):
                starts_s.append(timetable.takeoff_s)
                for trip in self.trips:
                    timetable.fly(trip.seconds)
            is_endless = starts_s[-1] < math.inf
            cycle_s = (starts_s[-1] - starts_s[rounds]) / rounds
            self._cycles_s[drones] = cycle_s if is_endless else self.seconds.sum() / drones
        return self._cycles_s[drones]

    def due_s(self, seen_s: Array, now_s: float, drones: int) -> Array:
        """When each site needs its next visit. A fleet that is too small does the best it can."""
        # Drones that go home because the day is over do not make the fleet too small.
        if now_s + self._hub.service_s + self.seconds.max(initial=0) < self.problem.last_landing_s:
            self._drones = drones
        drones = self._drones
        revisit_s = self.problem.revisit_s
        gap_s = revisit_s * (1 - _MARGIN)
        if drones > 1 and self.cycle_s(drones - 1) <= gap_s:
            # The fleet can spare a drone, so leave time to fly a failed one's sortie again.
            gap_s -= self.seconds.max(initial=0)
        gap_s = max(gap_s, self.cycle_s(drones))
        lasts_the_day = seen_s.clip(0) + max(revisit_s, gap_s) >= self.problem.deadline_s
        return np.where(lasts_the_day | (seen_s < 0), math.inf, seen_s.clip(0) + gap_s)

    def latest_takeoffs_s(self, due_s: Array) -> Array:
        """When each sortie must take off; infinite if none of its sites needs another visit."""
        latest_s = np.minimum.reduceat(due_s[self._stops] - self._arrivals_s, self._firsts)
        last_s = self.problem.last_landing_s - self.seconds - _MARGIN * self.seconds
        return np.asarray(np.where(latest_s < math.inf, np.minimum(latest_s, last_s), math.inf))

    def free_until_s(
        self, latest_s: Array, now_s: float, others: Others, stock: Stock | None
    ) -> float:
        """The latest time at which one drone may land, with all sorties still on time."""
        if not np.isfinite(latest_s).any():
            return math.inf

        def is_on_time(landing_s: float) -> bool:
            timetable = Timetable(self._hub, [*others, (landing_s, True)], stock)
            return not self._lateness_s(latest_s, timetable)

        if not is_on_time(now_s):
            return now_s
        return _latest_s(is_on_time, now_s, latest_s.max(where=latest_s < math.inf, initial=0))

    def idle_until_s(self, latest_s: Array, now_s: float, others: Others, stock: Stock) -> float:
        """How long a charged drone can wait without making a sortie later or the fleet fly less.

        Where chargers are the bottleneck, waiting is free, and a later visit finds more requests.
        """
        horizon_s = min(self.problem.last_landing_s, now_s + _LOOKAHEAD_S)

        def outcome(takeoff_s: float) -> Array:
            # The other charged drones reason alike, so none may count on them to go first.
            drones = [(t if is_used else max(t, takeoff_s), is_used) for t, is_used in others]
            drones.append((takeoff_s, False))
            lateness_s = self._lateness_s(latest_s, Timetable(self._hub, drones, stock))
            flying_s = self._flying_s(Timetable(self._hub, drones, stock), horizon_s)
            return np.array([lateness_s, -flying_s])

        worst = outcome(now_s) + 1
        end_s = min(horizon_s, now_s + self.problem.patience_s)
        return _latest_s(lambda takeoff_s: bool((outcome(takeoff_s) <= worst).all()), now_s, end_s)

    def _lateness_s(self, latest_s: Array, timetable: Timetable) -> float:
        """How late the sorties are in all, if the most urgent always goes next."""
        order = np.argsort(latest_s, kind="stable")[: np.isfinite(latest_s).sum()]
        due = zip(latest_s[order].tolist(), self.seconds[order].tolist(), strict=True)
        return sum(max(0.0, timetable.fly(seconds) - takeoff_s) for takeoff_s, seconds in due)

    def _flying_s(self, timetable: Timetable, last_s: float) -> float:
        """How many seconds the fleet can still fly before `last_s`."""
        sortie_s = float(self.seconds.max())
        total_s = 0.0
        while timetable.takeoff_s < last_s:
            total_s += min(sortie_s, last_s - timetable.fly(sortie_s))
        return total_s


def _latest_s(holds: Callable[[float], bool], early_s: float, late_s: float) -> float:
    """Bisect for the latest time at which `holds` is true. It must be true at `early_s`."""
    if holds(late_s):
        return late_s
    while late_s - early_s > _PRECISION_S:
        middle_s = (early_s + late_s) / 2
        if holds(middle_s):
            early_s = middle_s
        else:
            late_s = middle_s
    return early_s
