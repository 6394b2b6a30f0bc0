"""All that is known of a mission before it starts: its range, and what a sortie would take."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import permutations
from typing import NamedTuple

import networkx as nx
import numpy as np

from desim.core.units import Array, Point
from desim.flight.drones import Cost
from desim.flight.travel_costs import NO_HEADING, TravelCosts
from desim.planning.pads import Pad


class DroneStart(NamedTuple):
    """One drone as the mission begins."""

    name: str
    ready_s: float = 0.0  # it stays on the ground until then
    charge_share: float = 1.0  # of a full battery


class DayStart(NamedTuple):
    """How things stand as a mission begins. The default is a clean morning."""

    clock_s: float | None = None  # the time of day, from midnight
    last_visit_s: tuple[float, ...] = ()  # for each cluster: 0 or less, and −∞ if it has had none
    drones: tuple[DroneStart, ...] = ()
    unlocated: tuple[int, ...] = ()  # the people at each site that has no position


CLEAN_MORNING = DayStart()


@dataclass(frozen=True)
class PlanningProblem:
    """A mission as its planner sees it. It is the same in every run, so plans for it are kept."""

    flights: TravelCosts
    usable_j: float  # of a full battery, above the reserve
    initial_j: float  # the same at the start
    longest_visit: Cost
    usual_visit: Cost  # hovering, without the transmitter's energy
    deadline_s: float = math.inf
    revisit_s: float = math.inf
    patience_s: float = 0.0
    drones: int = 1
    pads: tuple[Pad, ...] = ()
    people: tuple[int, ...] = ()  # at each site, if there is a list
    priority: tuple[float, ...] = ()  # of each site; the higher goes first
    start: DayStart = CLEAN_MORNING

    @cached_property
    def sizes(self) -> Array:
        """The head counts. Without a list, all sites count alike."""
        return np.array(self.people or [1] * len(self.flights.graph), float)

    @cached_property
    def priorities(self) -> Array:
        """Each site's priority. Sites that are overdue at the start come before all others."""
        priorities = np.array(self.priority or [0] * len(self.sizes), float)
        return np.asarray(priorities + self.is_overdue * (np.ptp(priorities) + 1))

    @cached_property
    def last_visit_s(self) -> Array:
        """When each site's first gap begins. A site that has had no visit is due at the start."""
        times_s = np.array(self.start.last_visit_s or [0] * len(self.sizes), float).clip(max=0)
        due_now_s = -self.revisit_s if self.revisit_s < math.inf else 0
        return np.asarray(np.nan_to_num(times_s, neginf=due_now_s))

    @cached_property
    def is_overdue(self) -> Array:
        """Which sites are due before the mission has begun."""
        return np.asarray(self.last_visit_s + self.revisit_s <= 0)

    @property
    def drones_at_start(self) -> list[tuple[float, bool]]:
        """When each drone is ready, and whether it then needs a refill."""
        given = [(drone.ready_s, drone.charge_share < 1) for drone in self.start.drones]
        return given or [(0.0, False)] * self.drones

    @cached_property
    def hub(self) -> Pad:
        """The pad nearest the base, where planned sorties end. It is closed if there is none."""
        base = self.flights.base
        shut = Pad("", base, stops=0)
        return min(self.usable_pads, key=lambda pad: math.dist(pad.point, base), default=shut)

    @cached_property
    def last_landing_s(self) -> float:
        """The latest landing at the hub from which a drone is still home in time."""
        way_home_s = self.flights.landing(self.hub.point).seconds - self.flights.descent.seconds
        return float(self.deadline_s - way_home_s)

    @cached_property
    def is_short_of_batteries(self) -> bool:
        """Whether the hub's stock cannot keep all drones flying, so that none should be wasted."""
        hub = self.hub
        flight_s = self.usable_j / self.usual_visit.joules * self.usual_visit.seconds
        needed_per_s = self.drones / (flight_s + hub.service_s)
        if hub.spares >= needed_per_s * self.deadline_s:
            return False
        in_rotation = needed_per_s * (flight_s + hub.recharge_s)
        on_chargers = needed_per_s * hub.recharge_s
        return bool(self.drones + hub.spares < in_rotation or hub.chargers < on_chargers)

    @cached_property
    def usable_pads(self) -> list[Pad]:
        """The pads that a drone can get to, if need be by way of others."""
        pads = tuple(pad for pad in self.pads if pad.stops >= 1)
        firsts = [pad for pad in pads if self.can_hop(self.flights.base, pad)]
        ways = self.transfers(pads)
        return [pad for pad in pads if any(pad in ways[first] for first in firsts)]

    @cached_property
    def reachable(self) -> Array:
        """Which sites a sortie can visit, from the base or from a pad, and get home from."""
        origins = [self.flights.base, *(pad.point for pad in self.usable_pads)]
        joules = [self.lone_visits(origin, self.flights.base).joules for origin in origins]
        return np.asarray(np.min(joules, axis=0) <= self.usable_j)

    @cached_property
    def tour(self) -> list[int]:
        """The first pass: always on to the nearest site with people that is not yet visited.

        The paper's mission, which has no pads, also sets out for those that are out of range.
        """
        base = self.flights.base
        wanted = self.reachable if self.pads else np.isfinite(self.lone_visits(base, base).joules)
        return self.flights.graph.tour(base, np.flatnonzero(wanted & (self.sizes > 0)))

    def lone_visits(self, origin: Point, via: Point) -> Cost:
        """For each site: a sortie from the ground at `origin` to it alone, and home by `via`."""
        trips = self.flights.round_trips(origin, NO_HEADING, via)
        climb = self.flights.climb
        return Cost(
            climb.seconds + trips.seconds + self.longest_visit.seconds,
            climb.joules + trips.joules + self.longest_visit.joules,
        )

    def can_hop(self, origin: Point, pad: Pad) -> bool:
        """Whether a full battery takes a drone to a pad and, should that have closed, home."""
        flights = self.flights
        there, _ = flights.move(NO_HEADING, flights.leg(origin, pad.point))
        needed_j = flights.climb.joules + there.joules + flights.landing(pad.point).joules
        return origin == pad.point or bool(needed_j <= self.usable_j)

    @cached_property
    def transfers(self) -> Callable[[tuple[Pad, ...]], dict[Pad, dict[Pad, float]]]:
        """Among these pads: the seconds from being ready at one to being ready at another."""
        return lru_cache(16)(self._transfers)

    def _transfers(self, pads: tuple[Pad, ...]) -> dict[Pad, dict[Pad, float]]:
        flights = self.flights
        up_and_down_s = flights.climb.seconds + flights.descent.seconds
        hops: nx.DiGraph[Pad] = nx.DiGraph()
        hops.add_nodes_from(pads)
        for origin, pad in permutations(pads, 2):
            if self.can_hop(origin.point, pad):
                flight_s = flights.leg(origin.point, pad.point).seconds
                hops.add_edge(origin, pad, weight=up_and_down_s + flight_s + pad.service_s)
        return dict(nx.all_pairs_dijkstra_path_length(hops))


@lru_cache(32)
def shared(problem: PlanningProblem) -> PlanningProblem:
    """Return the first equal problem that was seen, so that runs share its cached results."""
    return problem


class Start(NamedTuple):
    """Where a sortie begins in the air, and the time and energy spent to get there."""

    point: Point
    seconds: float
    joules: float
    pad: Pad | None = None  # where it takes a full battery, if not at the hub


@dataclass(frozen=True, eq=False)
class Trip:
    """A sortie that ends at the hub. Each array has a value for each stop."""

    start: Start
    stops: Array
    arrivals_s: Array
    spent_j: Array  # when the visit is over
    landings_s: Array  # if the sortie ended after this stop
    needed_j: Array  # if it ended after this stop, with the way home from the hub

    @property
    def seconds(self) -> float:
        """The time until it has landed."""
        return float(self.landings_s[-1])

    def within(self, seconds: float = math.inf, joules: float = math.inf) -> Trip | None:
        """The first stops, as many as fit these limits, or None if none does."""
        fits = (self.landings_s <= seconds) & (self.needed_j <= joules)
        count = int(np.logical_and.accumulate(fits).sum())
        if not count:
            return None
        start, *by_stop = vars(self).values()
        return Trip(start, *(values[:count] for values in by_stop))


def plan_trip(
    problem: PlanningProblem,
    start: Start,
    stops: Sequence[int] | Array,
    heading_deg: float = NO_HEADING,
) -> Trip:
    """Work out a sortie over these stops, with its turns and with the longest visit at each."""
    flights = problem.flights
    visit = problem.longest_visit
    points = flights.graph.xy[:, stops]
    legs = flights.legs(np.column_stack([start.point, points[:, :-1]]), points)
    headings_deg = np.where(legs.distance_m > 0, legs.arrival_deg, NO_HEADING)
    onward, _ = flights.move(np.append(heading_deg, headings_deg[:-1]), legs)
    back, _ = flights.move(headings_deg, flights.legs(points, problem.hub.point))
    leaving_s = start.seconds + np.cumsum(onward.seconds + visit.seconds)
    spent_j = start.joules + np.cumsum(onward.joules + visit.joules)
    return Trip(
        start=start,
        stops=np.asarray(stops),
        arrivals_s=leaving_s - visit.seconds,
        spent_j=spent_j,
        landings_s=leaving_s + back.seconds + flights.descent.seconds,
        needed_j=spent_j + back.joules + flights.landing(problem.hub.point).joules,
    )


def longest_wait_s(problem: PlanningProblem, trip: Trip) -> float:
    """The longest time since a stop's last visit, if the trip takes off as the mission begins."""
    return float((trip.arrivals_s - problem.last_visit_s[trip.stops]).max())


def take_off(problem: PlanningProblem, pad: Pad) -> Start:
    """The start of a sortie on a full battery from this pad, timed from the hub."""
    climb_s, climb_j = map(float, problem.flights.climb)
    if pad == problem.hub:
        return Start(pad.point, climb_s, climb_j)
    transfer_s = problem.transfers(tuple(problem.usable_pads))[problem.hub].get(pad, math.inf)
    return Start(pad.point, transfer_s + climb_s, climb_j, pad)
