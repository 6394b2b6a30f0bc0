"""Where the base should be."""

import math
from typing import NamedTuple

import numpy as np

from desim.core.units import Array
from desim.flight.travel_costs import NO_HEADING, TravelCosts
from desim.planning.problem import PlanningProblem

_MOST_PAIRS = 4_000_000  # of a possible base and a site; past this, evenly spread bases are tried
_PAIRS_AT_ONCE = 250_000
TIE = 0.01  # a few more people in range do not make up for longer flights to all


class Gain(NamedTuple):
    """The sites with people that are in range."""

    sites: int
    people: int


def best_base(
    problem: PlanningProblem,
    allowed: Array,
    wanted: Array,
    radius_m: float = math.inf,
    tie: float = TIE,
) -> tuple[int, Gain]:
    """The `allowed` site from which most people at the `wanted` sites are in range, and those.

    Among those within a share `tie` of the most, the average person's flight is the shortest.
    """
    bases = np.flatnonzero(allowed)
    sites = np.flatnonzero(wanted)
    xy = problem.flights.graph.xy
    west_to_east = bases[np.argsort(xy[0, bases], kind="stable")]
    bases = np.sort(west_to_east[:: math.ceil(len(bases) * len(sites) / _MOST_PAIRS) or 1])
    people = problem.sizes[sites]
    scores = []
    for some in np.array_split(bases, math.ceil(len(bases) * len(sites) / _PAIRS_AT_ONCE) or 1):
        seconds = _round_trips_s(problem, xy[:, some], xy[:, sites], radius_m)
        in_range = (seconds < math.inf) & (people > 0)
        person_s = np.where(in_range, seconds, 0) @ people
        scores.append([person_s, in_range.sum(axis=1), in_range @ people])
    person_s, site_counts, head_counts = np.concatenate(scores, axis=1)
    is_tied = head_counts >= (1 - tie) * head_counts.max()
    best = np.where(is_tied, person_s / head_counts.clip(1), math.inf).round(3).argmin()
    return int(bases[best]), Gain(int(site_counts[best]), int(head_counts[best]))


def _round_trips_s(problem: PlanningProblem, bases: Array, sites: Array, radius_m: float) -> Array:
    """From each base to each site and back. It is endless where one battery does not cover it."""
    flights = problem.flights
    origins, targets = np.broadcast_arrays(bases[:, :, None], sites[:, None, :])
    # Hills and zones make a way dearer, and are slow to work out, so level ways come first.
    level = TravelCosts(flights.graph, flights.drone, flights.base, flights.extra_w)
    seconds = _within_battery_s(problem, level, origins, targets)
    seconds[np.hypot(*(targets - origins)) > radius_m] = math.inf
    if flights.airspace and not flights.airspace.is_plain:
        near = seconds < math.inf
        seconds[near] = _within_battery_s(problem, flights, origins[:, near], targets[:, near])
    return seconds


def _within_battery_s(
    problem: PlanningProblem, flights: TravelCosts, origins: Array, targets: Array
) -> Array:
    out, heading_deg = flights.move(NO_HEADING, flights.legs(origins, targets))
    back, _ = flights.move(heading_deg, flights.legs(targets, origins))
    fixed_j = flights.climb.joules + problem.longest_visit.joules + flights.descent.joules
    fits = out.joules + back.joules + fixed_j <= problem.usable_j
    return np.where(fits, out.seconds + back.seconds, math.inf)
