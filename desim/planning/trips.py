"""A planned sortie, and what it takes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from desim.core.units import Array, Point
from desim.flight.travel_costs import NO_HEADING
from desim.planning.pads import Pad
from desim.planning.problem import PlanningProblem


class Start(NamedTuple):
    """Where a sortie begins, with what it has taken to be in the air there."""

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
    needed_j: Array  # for that, with the way home from the hub

    @property
    def seconds(self) -> float:
        """Until it has landed."""
        return float(self.landings_s[-1])

    def within(self, seconds: float = math.inf, joules: float = math.inf) -> Self | None:
        """As much of the trip as fits, if any of it does."""
        fits = (self.landings_s <= seconds) & (self.needed_j <= joules)
        count = int(np.logical_and.accumulate(fits).sum())
        if not count:
            return None
        return replace(
            self,
            stops=self.stops[:count],
            arrivals_s=self.arrivals_s[:count],
            spent_j=self.spent_j[:count],
            landings_s=self.landings_s[:count],
            needed_j=self.needed_j[:count],
        )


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


def take_off(problem: PlanningProblem, pad: Pad) -> Start:
    """The start of a sortie on a full battery from this pad, timed from the hub."""
    climb_s, climb_j = map(float, problem.flights.climb)
    if pad == problem.hub:
        return Start(pad.point, climb_s, climb_j)
    transfer_s = problem.transfers(tuple(problem.usable_pads))[problem.hub].get(pad, math.inf)
    return Start(pad.point, transfer_s + climb_s, climb_j, pad)
