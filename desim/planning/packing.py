"""Packs sites into sorties that each fit a battery. PyVRP does the search."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from desim.core.units import Array, Values
from desim.flight.travel_costs import NO_HEADING
from desim.planning.problem import PlanningProblem, Start, Trip, longest_wait_s, plan_trip, shared

FEW_SITES = 60  # among so few, a search is quick enough to be tried in several ways
MOST_SITES = 400  # in one search, whose tables grow with the square
_ITERATIONS_PER_SITE = 30
_MOST_ITERATIONS = 2000

# PyVRP counts in whole numbers. These sizes keep its penalties far above any gain.
_USUAL_LEG = 1000
_BATTERY = 1_000_000
_USUAL_PRIZE = 200_000
_NO_WAY = 10**9


class SortieType(NamedTuple):
    """Some sorties that share a start and a time limit. Each is a vehicle type to PyVRP."""

    start: Start
    sorties: int = 1
    opening_s: float = 0.0  # what using one costs, besides the flight
    longest_s: float = math.inf  # until the landing
    begun: Trip | None = None  # the sortie that has got as far as `start`


def pack(
    problem: PlanningProblem,
    sites: Array,
    types: Sequence[SortieType],
    *,
    optional: bool = False,
    effort: float = 1,
) -> list[list[Trip]]:
    """The sorties of each type, which together visit all the sites in the least time.

    If the sites are `optional`, the sorties reach the most people instead. The search stops after
    a number of steps and not by the clock, so its answer is always the same.
    """
    # The sorties do not depend on the fleet or its stock, so problems that differ only in those
    # share their searches.
    pads = tuple(replace(pad, spares=math.inf, chargers=math.inf) for pad in problem.pads)
    problem = shared(replace(problem, drones=1, pads=pads))
    return _pack(problem, tuple(sites), tuple(types), optional, effort)


@lru_cache(128)
def _pack(
    problem: PlanningProblem,
    numbers: tuple[int, ...],
    types: tuple[SortieType, ...],
    optional: bool,
    effort: float,
) -> list[list[Trip]]:
    sites = np.array(numbers)
    # PyVRP cannot price a turn by its angle. Among few sites, try 90° for every turn and check
    # the result. Otherwise assume 180°, which always fits.
    if len(sites) <= FEW_SITES:
        packed = _search(problem, sites, types, optional, effort, turn_deg=90)
        if all(
            trip.needed_j[-1] <= problem.usable_j and trip.seconds <= kind.longest_s
            for kind, trips in zip(types, packed, strict=True)
            for trip in trips
        ):
            return packed
    return _search(problem, sites, types, optional, effort, turn_deg=180)


def _search(
    problem: PlanningProblem,
    sites: Array,
    types: Sequence[SortieType],
    optional: bool,
    effort: float,
    turn_deg: int,
) -> list[list[Trip]]:
    import pyvrp  # most runs never need it
    from pyvrp.stop import MaxIterations

    # The locations are the sites, the hub and then the starts.
    hub = len(sites)
    starts = np.transpose([kind.start.point for kind in types])
    points = np.column_stack([problem.flights.graph.xy[:, sites], problem.hub.point, starts])
    seconds, joules = _costs(problem, points, types, turn_deg)
    per_second = _USUAL_LEG / np.median(seconds).clip(1, 1e9)
    per_joule = _BATTERY / problem.usable_j

    prizes = _USUAL_PRIZE * problem.sizes[sites] / problem.sizes[sites].mean()
    clients = [
        pyvrp.Client(location, prize=int(prize) * optional, required=not optional)
        for location, prize in enumerate(prizes)
    ]
    # PyVRP minimises what it calls distance, which is our time, and its duration is our energy.
    vehicles = [
        pyvrp.VehicleType(
            num_available=min(kind.sorties, len(sites)),
            start_depot=1 + number,
            fixed_cost=int(_whole(kind.opening_s * per_second)),
            max_distance=int(_whole((kind.longest_s - kind.start.seconds) * per_second)),
            shift_duration=int(_whole((problem.usable_j - kind.start.joules) * per_joule)),
        )
        for number, kind in enumerate(types)
    ]
    data = pyvrp.ProblemData(
        locations=[pyvrp.Location(x_m, y_m) for x_m, y_m in points.T],
        clients=clients,
        depots=[pyvrp.Depot(location) for location in range(hub, points.shape[1])],
        vehicle_types=vehicles,
        distance_matrices=[_whole(seconds * per_second)],
        duration_matrices=[_whole(joules * per_joule)],
    )
    iterations = effort * min(_ITERATIONS_PER_SITE * len(sites), _MOST_ITERATIONS)
    with warnings.catch_warnings():
        # Tight limits may leave no feasible answer, and the caller checks each sortie anyway.
        warnings.simplefilter("ignore", pyvrp.exceptions.PenaltyBoundWarning)
        best = pyvrp.solve(data, MaxIterations(int(iterations)), collect_stats=False).best
    trips: list[list[Trip]] = [[] for _ in types]
    for route in best.routes():
        stops = sites[[stop.idx for stop in route if stop.is_client()]]
        trips[route.vehicle_type()].append(_trip(problem, types[route.vehicle_type()], stops))
    return trips


def _trip(problem: PlanningProblem, kind: SortieType, stops: Array) -> Trip:
    """Extend a begun sortie, or fly a new one in the direction that gets to people sooner.

    With last visits, the direction is the one that keeps the longest wait shorter.
    """
    if kind.begun:
        return plan_trip(problem, kind.begun.start, np.append(kind.begun.stops, stops))
    forward = plan_trip(problem, kind.start, stops)
    backward = plan_trip(problem, kind.start, stops[::-1])
    if backward.needed_j[-1] > problem.usable_j or backward.seconds > forward.seconds + 1:
        return forward
    if problem.start.last_visit_s:
        return min(forward, backward, key=lambda trip: longest_wait_s(problem, trip))
    return min(forward, backward, key=lambda trip: problem.sizes[trip.stops] @ trip.arrivals_s)


def _costs(
    problem: PlanningProblem, points: Array, types: Sequence[SortieType], turn_deg: int
) -> tuple[Array, Array]:
    """From each point to each: a turn, the leg, and the visit or the landing there."""
    flights = problem.flights
    hub = points.shape[1] - len(types) - 1
    legs = flights.legs(points[:, :, None], points[:, None, :])
    headings_deg = legs.bearing_deg - np.copysign(turn_deg, legs.bearing_deg)
    headings_deg[hub + 1 :][[not kind.begun for kind in types]] = NO_HEADING
    moves, _ = flights.move(headings_deg, legs)
    seconds = np.array(moves.seconds)
    joules = np.array(moves.joules)
    seconds[:, :hub] += problem.longest_visit.seconds
    joules[:, :hub] += problem.longest_visit.joules
    seconds[:, hub] += flights.descent.seconds
    joules[:, hub] += flights.landing(problem.hub.point).joules
    for costs in seconds, joules:
        costs[hub:, hub:] = 0  # an unused sortie costs nothing
        np.fill_diagonal(costs, 0)
    return seconds, joules


def _whole(values: Values) -> np.ndarray[Any, np.dtype[np.int64]]:
    return np.asarray(np.nan_to_num(values, nan=_NO_WAY).clip(0, _NO_WAY), np.int64)
