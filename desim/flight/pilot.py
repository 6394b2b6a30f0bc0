"""Plans a drone's next move in full: within its charge and its time, and clear of the others."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from desim.core.units import Array, Point, Position
from desim.flight.drones import Cost, Manoeuvre
from desim.flight.traffic import Reservation, Traffic
from desim.flight.travel_costs import TravelCosts

_LAYERS_M = (0.0, 20.0, 40.0)  # how much lower than usual a drone may cruise, to pass
_WAITS_S = (0, 15, 30, 60, 90, 150)  # how long it may hold still first
_LOWEST_M = 30.0  # where no airspace gives a clearance
_ROUNDING = 1e-6  # in seconds, metres or joules


class Fix(NamedTuple):
    """Where a drone is at some time."""

    time_s: float
    position: Position
    heading_deg: float


class Trajectory(NamedTuple):
    """Manoeuvres that begin at `start`. For a drone on the ground, that may be in the future."""

    start: Fix
    steps: tuple[Manoeuvre, ...]
    is_clear: bool = True  # of all other drones

    @property
    def end(self) -> Fix:
        """Where they leave the drone."""
        if not self.steps:
            return self.start
        end_s = self.start.time_s + sum(step.seconds for step in self.steps)
        return Fix(end_s, self.steps[-1].target, self.steps[-1].heading_deg)

    @property
    def reservation(self) -> Reservation:
        """Its position at each second, to check against other drones."""
        times_s = np.cumsum([self.start.time_s, *(step.seconds for step in self.steps)])
        positions = np.array([self.start.position, *(step.target for step in self.steps)])
        return Reservation.of(times_s, positions)

    def then(self, *steps: Manoeuvre) -> Trajectory:
        """This trajectory, with more steps at its end."""
        return self._replace(steps=self.steps + steps)


class Pilot:
    """Plans one drone's trajectories. In a fleet, it reserves them with `traffic`.

    Each visit is reserved together with a route from there to a pad, so a drone can always land.
    """

    def __init__(self, number: int = 0, traffic: Traffic | None = None) -> None:
        self._number = number
        self._traffic = traffic
        self._landing: Trajectory | None = None
        self._exposure_j: Array = np.zeros(1)  # of all that this battery has flown

    def pad(self, flights: TravelCosts, station: Point) -> Point:
        """This drone's own pad at a station."""
        fleet = self._traffic.fleet if self._traffic else 1
        return flights.pads(station, fleet)[self._number % fleet]

    def note_flown(self, flights: TravelCosts, steps: Sequence[Manoeuvre]) -> None:
        """Count these steps towards the wind margin, which has to cover the whole sortie."""
        self._exposure_j = self._exposure_j + flights.drone.exposure_j(steps)

    def note_refill(self) -> None:
        """The battery is full again."""
        self._exposure_j = np.zeros(1)

    def plan_visit(
        self,
        flights: TravelCosts,
        fix: Fix,
        site: Point,
        visit: Cost,
        station: Point,
        budget: Cost,
        load_w: float = 0.0,
    ) -> Trajectory | None:
        """The route to `site`, or None unless the `visit` and a landing at `station` fit too.

        The `budget` is what is left until the deadline and the reserve. `load_w` is drawn
        throughout, besides the power of flying.
        """
        pad = self.pad(flights, station)
        if not (flights.corners(fix.position[:2], site) and flights.corners(site, pad)):
            return None

        def with_visit(out: Trajectory) -> Trajectory:
            hover = Manoeuvre("hover", flights.over(site), *visit, out.end.heading_deg)
            return out.then(hover)

        def fits(stay: Trajectory, back: Trajectory) -> bool:
            steps = stay.steps + back.steps
            seconds = back.end.time_s - fix.time_s
            margin_j = (self._exposure_j + flights.drone.exposure_j(steps)).max()
            joules = sum(step.joules for step in steps) + load_w * seconds
            joules += margin_j + flights.drone.spare_j
            return bool(max(seconds - budget.seconds, joules - budget.joules) <= _ROUNDING)

        direct = Trajectory(fix, flights.route(fix.position, fix.heading_deg, site))
        stay = with_visit(direct)
        if not fits(stay, _direct_landing(flights, stay.end, pad)):
            return None
        if self._traffic is None:
            return direct
        for out in self._choices(flights, fix, site):
            stay = with_visit(out)
            if not self._is_clear(stay):
                continue
            back = self._clear_landing(flights, stay.end, pad)
            if back and fits(stay, back):
                self._landing = back
                self._traffic.reserve(self._number, stay.then(*back.steps).reservation)
                return out
        return None

    def plan_landing(self, flights: TravelCosts, fix: Fix, station: Point) -> Trajectory:
        """The route to the ground at this drone's pad."""
        pad = self.pad(flights, station)
        if self._traffic is None:
            return _direct_landing(flights, fix, pad)
        options = [
            self._clear_landing(flights, fix, pad),
            self._reserved_landing(flights, fix, pad),
        ]
        route = min(filter(None, options), key=lambda route: route.end.time_s, default=None)
        route = route or _direct_landing(flights, fix, pad)._replace(is_clear=False)
        return self._reserved(route)

    def plan_descent(self, flights: TravelCosts, fix: Fix) -> Trajectory:
        """Straight down, whatever is in the way."""
        return self._reserved(Trajectory(fix, flights.touchdown(fix.position)))

    def _reserved(self, route: Trajectory) -> Trajectory:
        self._landing = None
        if self._traffic:
            self._traffic.reserve(self._number, route.reservation)
        return route

    def _reserved_landing(self, flights: TravelCosts, fix: Fix, pad: Point) -> Trajectory | None:
        """The landing that was reserved with the last visit, if the drone can still take it."""
        route = self._landing
        if not route or route.start.position != fix.position or route.end.position[:2] != pad:
            return None
        early_s = route.start.time_s - fix.time_s
        if early_s < -_ROUNDING:
            return None
        wait = [flights.wait(fix.position, fix.heading_deg, early_s)] if early_s > _ROUNDING else []
        return Trajectory(fix, (*wait, *route.steps))

    def _clear_landing(self, flights: TravelCosts, fix: Fix, pad: Point) -> Trajectory | None:
        routes = (_landed(flights, route) for route in self._choices(flights, fix, pad))
        return next(filter(self._is_clear, routes), None)

    def _choices(self, flights: TravelCosts, fix: Fix, target: Point) -> Iterator[Trajectory]:
        """Routes to hover over `target`, about in order of the time that they lose."""
        lowest_m = flights.airspace.clearance_m if flights.airspace else _LOWEST_M
        room_m = max(0.0, flights.drone.altitude_m - lowest_m) * (fix.position[:2] != target)
        layers_m = [lower_m for lower_m in _LAYERS_M if lower_m <= room_m]
        is_parked = math.dist(fix.position, flights.parked(fix.position[:2])) < _ROUNDING
        waits_s = list(_WAITS_S)
        while is_parked and self._traffic and fix.time_s + waits_s[-1] < self._traffic.clear_from_s:
            waits_s.append(math.ceil(1.25 * waits_s[-1]))  # on the ground, waiting costs nothing
        for wait_s, lower_m in sorted(product(waits_s, layers_m), key=sum):
            route = flights.route(fix.position, fix.heading_deg, target, lower_m)
            if is_parked or not wait_s:
                yield Trajectory(fix._replace(time_s=fix.time_s + wait_s), route)
            else:
                yield Trajectory(fix, (flights.wait(fix.position, fix.heading_deg, wait_s), *route))

    def _is_clear(self, route: Trajectory) -> bool:
        return self._traffic is None or self._traffic.is_clear(self._number, route.reservation)


def _direct_landing(flights: TravelCosts, fix: Fix, pad: Point) -> Trajectory:
    """To the ground at `pad`, with no regard for other drones."""
    steps = flights.route(fix.position, fix.heading_deg, pad) if fix.position[:2] != pad else ()
    return _landed(flights, Trajectory(fix, steps))


def _landed(flights: TravelCosts, route: Trajectory) -> Trajectory:
    """Add the landing to a route that ends over a pad, in place of any last change of height."""
    steps = route.steps
    while steps and steps[-1].activity in ("climb", "descend"):
        steps = steps[:-1]
    level = route._replace(steps=steps)
    return level.then(*flights.touchdown(level.end.position))
