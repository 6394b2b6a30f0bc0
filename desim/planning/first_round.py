"""Plans the first visit to every site in range or, if the day is too short, to most people."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, takewhile

import numpy as np

from desim.core.units import Array
from desim.planning.packing import FEW_SITES, MOST_SITES, SortieType, pack
from desim.planning.pads import Timetable
from desim.planning.problem import PlanningProblem, Start, Trip, longest_wait_s, plan_trip, take_off

_FEW_SORTIES_EACH = 4  # with more than this for each drone, the work evens out by itself
_BALANCING_STEPS = 4
_GROUPS_BY_WAIT = 1, 2, 3, 5
_SORTIE_SHARES = 1.0, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6  # of a battery


@lru_cache(32)
def first_round(problem: PlanningProblem) -> tuple[Trip, ...]:
    """The sorties in the order in which they take off. Higher priorities come first.

    With last visits, the sites are split into groups by how long they have waited. More groups
    follow that order more closely but make for longer flights, so several numbers are tried.
    """
    counts = _GROUPS_BY_WAIT if problem.start.last_visit_s else [1]
    rounds = [_plan_round(problem, groups) for groups in counts]
    return tuple(max(rounds, key=lambda one: (one.people, -one.longest_gap_s())).trips)


def _plan_round(problem: PlanningProblem, groups: int) -> _Round:
    wanted = np.flatnonzero(problem.reachable & (problem.sizes > 0))
    waits_s = np.minimum(-problem.last_visit_s[wanted], problem.revisit_s)
    group = np.ceil(groups * waits_s / waits_s.max(initial=1))
    ranks = np.column_stack([problem.is_overdue[wanted], group.clip(1), problem.priorities[wanted]])
    growing = _Round(problem)
    for rank in np.unique(ranks, axis=0)[::-1]:
        if not growing.add(wanted[(ranks == rank).all(axis=1)]):
            break
    return growing


class _Round:
    """A round that grows by one priority at a time."""

    def __init__(self, problem: PlanningProblem) -> None:
        self.problem = problem
        self.trips: list[Trip] = []
        self._fresh = take_off(problem, problem.hub)
        # Where a day has room for few of the sites, choosing them matters, and polishing does not.
        is_hopeless = problem.reachable.sum() > max(MOST_SITES, 2 * self._most_visits())
        self._effort = 0.1 if is_hopeless else 1.0

    def add(self, sites: Array) -> bool:
        """Visit these sites after all those so far. False once the day is full."""
        before = _count(self.trips)
        groups = self._by_start(sites)
        near = self._shortlist(groups.pop(self._fresh, sites[:0]))
        far = [
            trip
            for start, group in groups.items()
            for trip in self._cover(self._shortlist(group), start)
        ]
        plan = self._arrange([*self._cover(near, self._fresh), *far])
        plans = [plan, *self._balanced(plan, near, far)]
        best = max(map(self._within_the_day, plans), key=self._merit)
        if _count(best) < before + len(sites) and len(near):
            near_only = [trip for trip in plan if trip not in far]
            rivals = [*self._most_people(near_only), self._nearest_first(sites)]
            best = max([best, *map(self._within_the_day, rivals)], key=self._merit)
        self.trips = best
        return _count(best) > before or self._after(best).takeoff_s < self.problem.last_landing_s

    @property
    def people(self) -> float:
        """How many the round reaches."""
        return float(self.problem.sizes[_stops(self.trips)].sum())

    def longest_gap_s(self) -> float:
        """The longest gap if it is flown twice, leaving aside the wait of overdue sites so far."""
        problem = self.problem
        seen_s = problem.last_visit_s * ~problem.is_overdue
        timetable = self._after([])
        longest_s = 0.0
        for trip in self.trips * 2:
            arrivals_s = np.minimum(
                timetable.fly(trip.seconds) + trip.arrivals_s, problem.deadline_s
            )
            longest_s = max(longest_s, np.max(arrivals_s - seen_s[trip.stops]))
            seen_s[trip.stops] = arrivals_s
        return longest_s

    # Whole plans. Each holds the trips so far, of which the last may have grown.

    def _arrange(self, new: Sequence[Trip]) -> list[Trip]:
        """The trips so far and then the new ones, the longest wait or the most people first."""
        grown = {trip.stops[0]: trip for trip in new}
        old = [grown.pop(trip.stops[0], trip) for trip in self.trips]
        return [*old, *sorted(grown.values(), key=self._rank)]

    def _rank(self, trip: Trip) -> tuple[bool, float]:
        is_first_flight = trip.start.pad is None and trip.start != self._fresh
        if self.problem.start.last_visit_s:
            return not is_first_flight, -longest_wait_s(self.problem, trip)
        people = self.problem.sizes[trip.stops].sum()
        return not is_first_flight, -people / (trip.seconds + self.problem.hub.service_s)

    def _balanced(self, plan: list[Trip], near: Array, far: list[Trip]) -> Iterator[list[Trip]]:
        """Plans with shorter sorties, so that all drones of a fleet end at about the same time."""
        drones = self.problem.drones
        if drones == 1 or not len(near) or len(plan) > _FEW_SORTIES_EACH * drones:
            return
        is_short = self.problem.is_short_of_batteries
        yield self._longest_first(plan)
        sorties = len(plan) if is_short else math.ceil(len(plan) / drones) * drones
        lone_s = self.problem.lone_visits(self._fresh.point, self.problem.hub.point).seconds
        low_s = float(np.asarray(lone_s)[near].max()) * 1.001
        high_s = max(low_s, *(trip.seconds for trip in plan))
        for _ in range(_BALANCING_STEPS):
            longest_s = (low_s + high_s) / 2
            shorter = self._arrange([*self._cover(near, self._fresh, longest_s), *far])
            if len(shorter) <= sorties or not is_short:
                yield shorter
                yield self._longest_first(shorter)
            if len(shorter) > sorties:
                low_s = longest_s
            else:
                high_s = longest_s

    def _longest_first(self, plan: list[Trip]) -> list[Trip]:
        """The order that ends soonest, unless chargers set the pace or some sites are due first."""
        if self.problem.is_short_of_batteries or self.problem.start.last_visit_s:
            return plan
        old = len(self.trips)
        return [*plan[:old], *sorted(plan[old:], key=lambda trip: -trip.seconds)]

    def _most_people(self, plan: list[Trip]) -> Iterator[list[Trip]]:
        """The best use of the rest of the day, for each way of dividing it into sorties."""
        problem = self.problem
        new = [trip for trip in plan[len(self.trips) :] if trip.start == self._fresh]
        settled = list(takewhile(lambda trip: trip not in new, plan))
        kept = self._within_the_day(plan)
        if not new or _count(kept) - _count(settled) > 0.9 * MOST_SITES:
            return  # among so many sorties, it is enough to fly the best ones
        sites = np.concatenate([trip.stops for trip in new])[:MOST_SITES]
        full_s = max(trip.seconds * problem.usable_j / trip.needed_j[-1] for trip in new)
        shares = _SORTIE_SHARES if len(sites) <= FEW_SITES else _SORTIE_SHARES[:1]
        divisions = [self._sortie_limits_s(settled, share * full_s, len(sites)) for share in shares]
        for limits_s in filter(None, dict.fromkeys(divisions)):
            types = [
                SortieType(self._fresh, count, problem.hub.service_s, limit_s)
                for limit_s, count in Counter(limits_s).items()
            ]
            packed = pack(
                problem, sites, types, optional=True, effort=self._effort / len(shares) ** 0.5
            )
            yield [*settled, *chain(*(sorted(trips, key=self._rank) for trips in packed))]

    def _sortie_limits_s(
        self, settled: list[Trip], sortie_s: float, most: int
    ) -> tuple[float, ...]:
        """The length of each sortie that can follow. The end of the day cuts the last short."""
        timetable = self._after(settled)
        last_s = self.problem.last_landing_s
        limits_s: list[float] = []
        while timetable.takeoff_s < last_s and len(limits_s) < most:
            limits_s.append(min(sortie_s, last_s - timetable.fly(sortie_s)))
        return tuple(limits_s)

    def _nearest_first(self, sites: Array) -> list[Trip]:
        """The sorties of a nearest-first patrol, which sometimes fit one more site in the day."""
        problem = self.problem
        tour = problem.flights.graph.tour(problem.flights.base, sites)
        left = np.array(tour[: self._most_visits()])
        plan = list(self.trips)
        while len(left):
            whole = plan_trip(problem, self._fresh, left[:MOST_SITES])
            trip = whole.within(joules=problem.usable_j)
            plan += [trip] if trip else []
            left = left[len(trip.stops) if trip else 1 :]
        return plan

    def _within_the_day(self, plan: list[Trip]) -> list[Trip]:
        timetable = self._after([])
        kept = []
        for trip in plan:
            if timetable.takeoff_s == math.inf:
                break
            if part := trip.within(self.problem.last_landing_s - timetable.takeoff_s):
                timetable.fly(part.seconds)
                kept.append(part)
        return kept

    def _merit(self, plan: list[Trip]) -> tuple[float, ...]:
        """Ranks plans: by the higher priorities kept, then people, then sites, then the end."""
        kept = np.count_nonzero(np.isin(_stops(self.trips), _stops(plan)))
        timetable = self._after([])
        ends_s = [timetable.fly(trip.seconds) + trip.seconds for trip in plan]
        people = self.problem.sizes[_stops(plan)].sum()
        return float(kept), people, _count(plan), -round(max(ends_s, default=0))

    def _after(self, plan: list[Trip]) -> Timetable:
        timetable = Timetable(self.problem.hub, self.problem.drones_at_start)
        for trip in plan:
            timetable.fly(trip.seconds)
        return timetable

    # Sorties.

    def _by_start(self, sites: Array) -> dict[Start, Array]:
        """Each site with the pad that gets a drone there soonest, which is the hub if it can."""
        problem = self.problem
        starts = [take_off(problem, pad) for pad in problem.usable_pads] or [self._fresh]
        groups = {}
        for start in sorted(starts, key=lambda start: start.seconds):
            needed_j = np.asarray(problem.lone_visits(start.point, problem.hub.point).joules)
            in_range = needed_j[sites] <= problem.usable_j
            if in_range.any() and start.seconds < math.inf:
                groups[start] = sites[in_range]
                sites = sites[~in_range]
        return groups

    def _most_visits(self) -> int:
        problem = self.problem
        by_time = problem.drones * problem.deadline_s / problem.usual_visit.seconds
        by_energy = (
            (problem.drones + problem.hub.stops) * problem.usable_j / problem.usual_visit.joules
        )
        return int(min(by_time, by_energy, len(problem.sizes)))

    def _shortlist(self, sites: Array) -> Array:
        """Drop the least promising sites, if there are far more than the day has room for."""
        problem = self.problem
        lone_j = np.asarray(problem.lone_visits(problem.hub.point, problem.hub.point).joules)[sites]
        # The further out a site is, the less of a battery is left for visits there.
        worth = problem.sizes[sites] * np.maximum(1 - lone_j / problem.usable_j, 0.05)
        count = max(MOST_SITES, 2 * self._most_visits())
        best: Array = sites[np.argsort(-worth, kind="stable")[:count]]
        return np.sort(best)

    def _cover(self, sites: Array, start: Start, longest_s: float = math.inf) -> list[Trip]:
        """Sorties over all the sites. Many sites are searched one sector at a time."""
        problem = self.problem
        if not len(sites):
            return []
        _, bearings_deg = problem.flights.graph.edge(
            start.point, problem.flights.graph.xy[:, sites]
        )
        sectors = math.ceil(len(sites) / MOST_SITES)
        effort = self._effort * (1 if longest_s == math.inf else 0.25) / sectors
        unfinished = self._unfinished(longest_s) if start == self._fresh else []
        # Even where a refill takes no time, fewer sorties are better.
        opening_s = start.seconds + max(problem.hub.service_s, problem.usual_visit.seconds)
        trips: list[Trip] = []
        for sector in np.array_split(sites[bearings_deg.argsort(kind="stable")], sectors):
            new = SortieType(start, len(sector), opening_s, longest_s)
            trips += chain(*pack(problem, sector, [*unfinished, new], effort=effort))
            unfinished = []
        return trips

    def _unfinished(self, longest_s: float) -> list[SortieType]:
        """Sorties with room left: each drone's last, and first flights on a partial charge."""
        problem = self.problem
        types = []
        for trip in self.trips[-problem.drones :]:
            point = problem.flights.graph.positions[trip.stops[-1]]
            leaving_s = trip.arrivals_s[-1] + problem.longest_visit.seconds
            onward = Start(point, leaving_s, trip.spent_j[-1])
            types.append(SortieType(onward, longest_s=longest_s, begun=trip))
        spent_j = self._fresh.joules + (problem.usable_j - problem.initial_j)
        first_flight = Start(problem.flights.base, self._fresh.seconds, spent_j)
        if first_flight != self._fresh and len(types) < problem.drones:
            types.append(SortieType(first_flight, problem.drones - len(types), longest_s=longest_s))
        return types


def _stops(plan: Sequence[Trip]) -> Array:
    return np.concatenate([np.zeros(0, int), *(trip.stops for trip in plan)])


def _count(plan: Sequence[Trip]) -> int:
    return sum(len(trip.stops) for trip in plan)
