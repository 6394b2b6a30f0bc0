"""Plans a drone's next move in full: within its charge and its time, and clear of the others."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from desim.core.units import Array, Point, Position
from desim.flight.drones import Cost, Manoeuvre
from desim.flight.traffic import Course, Traffic
from desim.flight.travel_costs import TravelCosts

_LAYERS_M = (0.0, 20.0, 40.0)  # how much lower than usual a drone may cruise, to pass
_WAITS_S = (0, 15, 30, 60, 90, 150)  # how long it may hold still first
_LOWEST_M = 30.0  # where no airspace gives a clearance
_ROUNDING_J = 1e-6


class Budget(NamedTuple):
    """What is left until the deadline and the reserve."""

    seconds: float
    joules: float
    load_w: float = 0.0  # drawn all the while, besides flying


class Fix(NamedTuple):
    """Where a drone is at some time."""

    time_s: float
    position: Position
    heading_deg: float


class Trajectory(NamedTuple):
    """Manoeuvres that begin at `start`, which on the ground may be some time off."""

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
    def course(self) -> Course:
        """The same, second by second."""
        return Course.of(self.start.time_s, self.start.position, self.steps)

    def then(self, *steps: Manoeuvre) -> Trajectory:
        """This passage, with more at its end."""
        return self._replace(steps=self.steps + steps)


class Pilot:
    """One drone's planner of ways. In a fleet, it books them with `traffic`.

    A visit is booked with a way from there to the ground, so a drone is never left without one.
    """

    def __init__(self, number: int = 0, traffic: Traffic | None = None) -> None:
        self._number = number
        self._traffic = traffic
        self._way_down: Trajectory | None = None
        self._exposure_j: Array = np.zeros(1)  # of all that this battery has flown

    def pad(self, flights: TravelCosts, station: Point) -> Point:
        """This drone's own pad at a station."""
        fleet = self._traffic.fleet if self._traffic else 1
        return flights.pads(station, fleet)[self._number % fleet]

    def note_flown(self, flights: TravelCosts, steps: Sequence[Manoeuvre]) -> None:
        """A plan is flown whatever the wind turns out to be, so the margin covers its past too."""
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
        budget: Budget,
    ) -> Trajectory | None:
        """The way to `site`, if the `visit` and a landing at `station` fit in the `budget` too."""
        pad = self.pad(flights, station)
        if not (flights.corners(fix.position[:2], site) and flights.corners(site, pad)):
            return None

        def with_visit(out: Trajectory) -> Trajectory:
            hover = Manoeuvre("hover", flights.over(site), *visit, out.end.heading_deg)
            return out.then(hover)

        def fits(*passages: Trajectory) -> bool:
            return self._fits(flights, fix, passages, budget)

        direct = Trajectory(fix, flights.way(fix.position, fix.heading_deg, site))
        stay = with_visit(direct)
        if not fits(stay, _landed(flights, self._direct(flights, stay.end, pad))):
            return None
        if self._traffic is None:
            return direct
        for out in self._choices(flights, fix, site):
            stay = with_visit(out)
            if not self._is_clear(stay):
                continue
            back = self._clear_way_down(flights, stay.end, pad)
            if back and fits(stay, back):
                self._way_down = back
                self._traffic.book(self, stay.then(*back.steps).course)
                return out
        return None

    def plan_landing(self, flights: TravelCosts, fix: Fix, station: Point) -> Trajectory:
        """The way to the ground at this drone's pad."""
        pad = self.pad(flights, station)
        if self._traffic is None:
            return _landed(flights, self._direct(flights, fix, pad))
        options = [self._clear_way_down(flights, fix, pad), self._booked_way(flights, fix, pad)]
        way = min(filter(None, options), key=lambda way: way.end.time_s, default=None)
        way = way or _landed(flights, self._direct(flights, fix, pad))._replace(is_clear=False)
        return self._booked(way)

    def plan_descent(self, flights: TravelCosts, fix: Fix) -> Trajectory:
        """Straight down, whatever is in the way."""
        return self._booked(Trajectory(fix, flights.touchdown(fix.position)))

    def _booked(self, way: Trajectory) -> Trajectory:
        self._way_down = None
        if self._traffic:
            self._traffic.book(self, way.course)
        return way

    def _booked_way(self, flights: TravelCosts, fix: Fix, pad: Point) -> Trajectory | None:
        """The way down that was booked with the last visit, if the drone can still take it."""
        way = self._way_down
        if not way or way.start.position != fix.position or way.end.position[:2] != pad:
            return None
        early_s = way.start.time_s - fix.time_s
        if early_s < -1e-6:
            return None
        wait = [flights.wait(fix.position, fix.heading_deg, early_s)] if early_s > 1e-6 else []
        return Trajectory(fix, (*wait, *way.steps))

    def _clear_way_down(self, flights: TravelCosts, fix: Fix, pad: Point) -> Trajectory | None:
        ways = (_landed(flights, way) for way in self._choices(flights, fix, pad))
        return next(filter(self._is_clear, ways), None)

    def _direct(self, flights: TravelCosts, fix: Fix, target: Point) -> Trajectory:
        if fix.position[:2] == target:
            return Trajectory(fix, ())
        return Trajectory(fix, flights.way(fix.position, fix.heading_deg, target))

    def _choices(self, flights: TravelCosts, fix: Fix, target: Point) -> Iterator[Trajectory]:
        """Ways to hover over `target`, about in order of the time that they lose."""
        lowest_m = flights.airspace.clearance_m if flights.airspace else _LOWEST_M
        room_m = max(0.0, flights.drone.altitude_m - lowest_m) * (fix.position[:2] != target)
        layers_m = [lower_m for lower_m in _LAYERS_M if lower_m <= room_m]
        is_parked = math.dist(fix.position, flights.parked(fix.position[:2])) < 1e-6
        waits_s = list(_WAITS_S)
        while is_parked and self._traffic and fix.time_s + waits_s[-1] < self._traffic.clear_from_s:
            waits_s.append(math.ceil(1.25 * waits_s[-1]))  # on the ground, waiting costs nothing
        for wait_s, lower_m in sorted(product(waits_s, layers_m), key=sum):
            way = flights.way(fix.position, fix.heading_deg, target, lower_m)
            if is_parked or not wait_s:
                yield Trajectory(fix._replace(time_s=fix.time_s + wait_s), way)
            else:
                yield Trajectory(fix, (flights.wait(fix.position, fix.heading_deg, wait_s), *way))

    def _is_clear(self, passage: Trajectory) -> bool:
        return self._traffic is None or self._traffic.is_clear(self, passage.course)

    def _fits(
        self, flights: TravelCosts, fix: Fix, passages: tuple[Trajectory, ...], budget: Budget
    ) -> bool:
        steps = [step for passage in passages for step in passage.steps]
        seconds = passages[-1].end.time_s - fix.time_s
        margin_j = (self._exposure_j + flights.drone.exposure_j(steps)).max()
        joules = sum(step.joules for step in steps) + budget.load_w * seconds
        joules += margin_j + flights.drone.spare_j
        return bool(seconds <= budget.seconds + 1e-6 and joules <= budget.joules + _ROUNDING_J)


def _landed(flights: TravelCosts, way: Trajectory) -> Trajectory:
    """A way that ends over a pad, with the landing there in place of any last change of height."""
    steps = way.steps
    while steps and steps[-1].activity in ("climb", "descend"):
        steps = steps[:-1]
    level = way._replace(steps=steps)
    return level.then(*flights.touchdown(level.end.position))
