"""The sites and pads that a drone may go to next, and still get home in time on its battery."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from desim.core.units import Array, Point
from desim.flight.drones import Cost
from desim.planning.pads import Pad, Stock
from desim.planning.problem import PlanningProblem

_ROUNDING_J = 1e-6


class VehicleState(NamedTuple):
    """Where a drone is, and what it has left."""

    now_s: float
    point: Point
    heading_deg: float  # NaN if the next leg needs no turn
    budget: Cost  # until the deadline and the reserve, once it is in the air
    climb_s: float  # until it is at cruising height
    is_topped_up: bool  # it has a full battery, and has not left the ground

    def is_ready_at(self, pad: Pad) -> bool:
        """Whether it stands on this pad with a full battery."""
        return self.is_topped_up and self.point == pad.point


class Refill(NamedTuple):
    """The quickest way to stand on some pad with a full battery."""

    ready_s: float
    first: Pad  # where to land first


class FeasibleActions:
    """The sites that one drone can visit, at once or by way of the pads in `stocks`.

    Only the sites that are `wanted` count.
    """

    def __init__(
        self,
        problem: PlanningProblem,
        drone: VehicleState,
        stocks: Mapping[Pad, Stock],
        wanted: Array,
    ) -> None:
        self.problem = problem
        self.drone = drone
        self.stocks = stocks
        self._wanted = wanted
        base = problem.flights.base
        self.in_reach = [pad for pad in stocks if can_land_at(problem, drone, pad)]
        if not can_land_at(problem, drone, Pad("", base)):
            # A change of wind or a repair in the field has left it short. Its reserve is for this.
            home_m = math.dist(drone.point, base)
            self.in_reach = [pad for pad in stocks if math.dist(drone.point, pad.point) <= home_m]
        nearest = min(self.in_reach, key=lambda pad: math.dist(pad.point, base), default=None)
        # Sorties end at the pad nearest the base, until no visit is possible that way.
        self.via = nearest.point if nearest else base
        self.now = self._in_range(self.via)
        if self.via != base and not self.now.any() and not self.after_refill.any():
            self.via = base
            self.now = self._in_range(base)

    @cached_property
    def refills(self) -> dict[Pad, Refill]:
        """The quickest way to each pad that it can get to, if need be by way of others."""
        drone = self.drone
        flights = self.problem.flights
        transfers = self.problem.transfers(tuple(self.stocks))
        best: dict[Pad, Refill] = {}
        for first in self.in_reach:
            if drone.is_ready_at(first):
                continue
            way, _ = flights.move(drone.heading_deg, flights.leg(drone.point, first.point))
            landing_s = float(drone.now_s + way.seconds + flights.descent.seconds)
            if drone.climb_s and drone.point == first.point:  # it stands there already
                landing_s = drone.now_s
            ready_s = self.stocks[first].ready_s(landing_s)
            for pad, transfer_s in transfers[first].items():
                known_s = best[pad].ready_s if pad in best else math.inf
                if ready_s + transfer_s < known_s and not drone.is_ready_at(pad):
                    best[pad] = Refill(ready_s + transfer_s, first)
        return best

    @cached_property
    def after_refill(self) -> Array:
        """Which sites it can still visit if it stops at a pad first."""
        return np.asarray(np.isfinite(self._ends_s).any(axis=0))

    @property
    def possible(self) -> Array:
        """Which sites it can visit, now or after a refill."""
        return np.asarray(self.now | self.after_refill)

    @cached_property
    def useful_pads(self) -> list[Pad]:
        """The pads where a refill still leaves time for a visit."""
        rows = zip(self.refills, self._ends_s, strict=True)
        return [pad for pad, ends_s in rows if ends_s.min() < math.inf]

    @property
    def best_pad(self) -> Pad | None:
        """The useful pad from which it is back over the base soonest, if it needs a refill."""
        if self.drone.is_topped_up:
            return None
        flights = self.problem.flights

        def back_s(pad: Pad) -> float:
            return float(self.refills[pad].ready_s + flights.leg(pad.point, flights.base).seconds)

        return min(self.useful_pads, key=back_s, default=None)

    def first_stop_for(self, site: int) -> Pad:
        """Where to land first, on the quickest way to a site that it cannot visit at once."""
        return list(self.refills.values())[self._ends_s[:, site].argmin()].first

    def rule_out(self, site: int) -> None:
        """Remove a site whose exact route turns out not to fit."""
        self.now[site] = False
        if self.drone.is_topped_up:
            self.after_refill[site] = False

    def _in_range(self, via: Point) -> Array:
        drone = self.drone
        trips = self.problem.flights.round_trips(drone.point, drone.heading_deg, via)
        visit = self.problem.longest_visit
        fits = self._wanted & (trips.seconds <= drone.budget.seconds - visit.seconds)
        return np.asarray(fits & (trips.joules <= drone.budget.joules - visit.joules))

    @cached_property
    def _ends_s(self) -> Array:
        """For each refill and site: when the drone is home from a visit to that site alone."""
        problem = self.problem
        ends_s = np.full((len(self.refills), len(problem.sizes)), math.inf)
        for row, (pad, refill) in zip(ends_s, self.refills.items(), strict=True):
            seconds, joules = problem.lone_visits(pad.point, problem.flights.base)
            home_s = refill.ready_s + seconds
            fits = self._wanted & (joules <= problem.usable_j) & (home_s <= problem.deadline_s)
            np.copyto(row, home_s, where=fits)
        return ends_s


def can_land_at(problem: PlanningProblem, drone: VehicleState, pad: Pad) -> bool:
    """Whether the drone can get to a pad and, should that have closed, home from there."""
    if drone.point == pad.point:
        return True
    flights = problem.flights
    way, _ = flights.move(drone.heading_deg, flights.leg(drone.point, pad.point))
    return bool(way.joules + flights.landing(pad.point).joules <= drone.budget.joules + _ROUNDING_J)
