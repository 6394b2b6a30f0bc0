"""The time and the energy that trips will take, for planners."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from desim.core.units import Array, Point, Values
from desim.flight.drones import Cost, Drone, Manoeuvre
from desim.flight.graph import ClusterGraph
from desim.flight.navigator import NO_HEADING, Navigator

if TYPE_CHECKING:
    from desim.flight.airspace import Airspace

__all__ = ["NO_HEADING", "Leg", "TravelCosts", "flights"]

# Over hills and round zones, a plan's legs are worked out in full only for so many sites.
_SITES_WITH_EXACT_LEGS = 40
_SITES_WITH_EXACT_RANGE = 600  # the legs to and from the base
_SAMPLED_LEGS = 24  # from which all others are estimated


class Leg(NamedTuple):
    """The route between two places with any turns at its corners: floats, or arrays for many."""

    distance_m: Any
    bearing_deg: Any  # at the start
    seconds: Any
    joules: Any
    arrival_deg: Any  # the heading at the end


_NO_ROUTE = Leg(math.inf, 0.0, math.inf, math.inf, 0.0)


class TravelCosts(Navigator):
    """The costs of one kind of drone's trips. Get one from `flights`, to share its caches.

    Unlike a manoeuvre's, these costs allow for the wind margin and for a load of `extra_w`.
    """

    def __init__(
        self,
        graph: ClusterGraph,
        drone: Drone,
        base: Point,
        extra_w: float = 0.0,
        airspace: Airspace | None = None,
    ) -> None:
        super().__init__(graph, drone, airspace)
        self.base = base
        self.extra_w = extra_w
        self._is_straight = graph.is_complete and (airspace is None or airspace.is_plain)
        one_second = self.wait(self.over(base), NO_HEADING, 1.0)
        self._hover_margin_w = extra_w + float(drone.exposure_j([one_second]).max())
        self.climb = self._with_margin(drone.vertical(0.0, drone.altitude_m))
        descent = self._with_margin(drone.vertical(drone.altitude_m, 0.0))
        self.descent = Cost(descent.seconds, descent.joules + drone.spare_j)

        self.leg = lru_cache(262_144)(self._leg)
        self.landing = lru_cache(64)(self._landing)
        self.homeward = lru_cache(64)(self._homeward)
        self.round_trips = lru_cache(1 + 500_000 // len(graph))(self._round_trips)

    @cached_property
    def obstacles(self) -> list[str]:
        """What in the airspace keeps the drone from each cluster, in words; blank if nothing."""
        if self.airspace is None:
            return [""] * len(self.graph)
        return self.airspace.obstacles(self.base, *self.graph.xy)

    def hover(self, seconds: float) -> Cost:
        """The cost of staying over one spot."""
        return self._with_margin(Cost(seconds, seconds * self.drone.holding_w))

    def legs(self, origin: Point | Array, target: Point | Array) -> Leg:
        """The legs between (x, y) pairs whose arrays broadcast. No route costs infinitely much.

        Among many sites over hills or round zones, they are estimates. `leg` is always exact.
        """
        if self._is_straight:
            return self._straight(origin, target)
        has_base = any(isinstance(end, tuple) and end == self.base for end in (origin, target))
        most_sites = _SITES_WITH_EXACT_RANGE if has_base else _SITES_WITH_EXACT_LEGS
        if self.graph.is_complete and len(self.graph) > most_sites:
            leg = self._straight(origin, target)
            longer = self._stretch
            return leg._replace(
                seconds=leg.seconds * longer.seconds, joules=leg.joules * longer.joules
            )
        ends = np.broadcast_arrays(origin[0], origin[1], target[0], target[1])
        pairs = np.reshape(ends, (4, -1)).T.tolist()
        legs = [self.leg((x0, y0), (x1, y1)) for x0, y0, x1, y1 in pairs]
        return Leg(*np.transpose(legs).reshape(len(Leg._fields), *ends[0].shape))

    def move(self, heading_deg: Values, leg: Leg) -> tuple[Cost, Array]:
        """The cost of turning on to `leg` and flying it, and the heading then.

        A leg of no length has no turn, and keeps the heading.
        """
        moves = leg.distance_m > 0
        angle_deg = np.fmax(self.graph.turn_deg(heading_deg, leg.bearing_deg), 0)  # NaN is no turn
        turn = self._with_margin(self.drone.turn(angle_deg, leg.distance_m))
        cost = Cost(leg.seconds + turn.seconds * moves, leg.joules + turn.joules * moves)
        return cost, np.where(moves, leg.arrival_deg, heading_deg)

    def _with_margin(self, cost: Cost) -> Cost:
        """The cost of something that is done on the spot, with the margin and the load."""
        if not self._hover_margin_w:  # the paper's UAV
            return cost
        return Cost(cost.seconds, cost.joules + self._hover_margin_w * cost.seconds)

    def _straight(self, origin: Point | Array, target: Point | Array) -> Leg:
        distance_m, bearing_deg = self.graph.edge(origin, target)
        seconds, joules = self.drone.fly(distance_m, bearing_deg)
        joules = joules + seconds * (self.extra_w + self.drone.margin_w(bearing_deg))
        return Leg(distance_m, bearing_deg, seconds, joules, bearing_deg)

    @cached_property
    def _stretch(self) -> Cost:
        """The ratio of real legs' costs to those of straight and level ones, from a sample."""
        sites = [p for p, why in zip(self.graph.positions, self.obstacles, strict=True) if not why]
        sites.sort(key=lambda site: math.dist(site, self.base))
        sample = sites[:: max(1, len(sites) // _SAMPLED_LEGS)]
        trips = [trip for site in sample for trip in ((self.base, site), (site, self.base))]
        trips = [trip for trip in trips if 0 < self.leg(*trip).distance_m < math.inf]
        if not trips:
            return Cost(1.0, 1.0)
        real = _total(*(self.leg(*trip) for trip in trips))
        level = _total(*(self._straight(*trip) for trip in trips))
        return Cost(real.seconds / level.seconds, real.joules / level.joules)

    def _leg(self, origin: Point, target: Point) -> Leg:
        """The leg between two points."""
        if self._is_straight or origin == target:
            return Leg(*map(float, self._straight(origin, target)))
        corners = self.corners(origin, target)
        if corners is None:
            return _NO_ROUTE
        route = self._follow(corners, NO_HEADING)
        distance_m = sum(map(math.dist, corners, corners[1:], strict=False))
        seconds, joules = _total(*route)
        joules += self._allowance_j(route)
        joules -= self.drone.turn(0.0, distance_m).joules  # `move` adds the first turn
        return Leg(distance_m, route[0].heading_deg, seconds, joules, route[-1].heading_deg)

    def _allowance_j(self, route: Sequence[Manoeuvre]) -> float:
        flying_w = self.extra_w + self.drone.margin_w(
            np.array([step.heading_deg for step in route])
        )
        watts = np.where([step.activity == "fly" for step in route], flying_w, self._hover_margin_w)
        return float(watts @ [step.seconds for step in route])

    def _landing(self, via: Point) -> Cost:
        """From above `via` to the ground at the base, landing at `via` too if it is elsewhere."""
        if via == self.base:
            return self.descent
        home, _ = self.move(NO_HEADING, self.leg(via, self.base))
        return _total(self.descent, self.descent, self.climb, home)

    def _round_trips(self, origin: Point, heading_deg: float, via: Point) -> Cost:
        """For each cluster: there from `origin`, then to `via` and home. The visit is extra."""
        out, arrival_deg = self.move(heading_deg, self.legs(origin, self.graph.xy))
        onward, _ = self.homeward(via)
        back, _ = self.move(arrival_deg, onward)
        return _total(out, back, self.landing(via))

    def _homeward(self, via: Point) -> tuple[Leg, Cost]:
        """The legs from all clusters to `via`, and an upper bound on any `round_trips`."""
        onward = self.legs(self.graph.xy, via)
        if any(self.obstacles) or not self._is_straight:
            is_open = np.array(self.obstacles) == ""
            legs = np.where(is_open, onward, np.array(_NO_ROUTE)[:, None])
            return Leg(*legs), Cost(math.inf, math.inf)
        points = np.column_stack([self.graph.xy, self.base])
        inward = Leg(*map(np.max, self.legs(points, via)))
        outward = Leg(*map(np.max, self.legs(via, points)))
        turn = self._with_margin(self.drone.turn(180.0, 2 * inward.distance_m))
        # No leg between two clusters costs more than flying it by way of `via`.
        bound = _total(inward, inward, turn, turn, outward, self.landing(via))
        return onward, Cost(*map(float, bound))


def _total(*costs: Cost | Leg | Manoeuvre) -> Cost:
    return Cost(sum(cost.seconds for cost in costs), sum(cost.joules for cost in costs))


flights = lru_cache(8)(TravelCosts)
