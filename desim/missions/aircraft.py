"""A node that takes off, flies the ways of a mission's graph, and lands."""

import math
from enum import StrEnum
from typing import TYPE_CHECKING

from desim.core.units import Point
from desim.flight.drones import Cost, Manoeuvre
from desim.flight.navigator import NO_HEADING
from desim.flight.pilot import Fix, Trajectory
from desim.kernel.clock import Life, Stopped
from desim.kernel.lifecycle import Health
from desim.kernel.meter import Activity
from desim.kernel.node import Node
from desim.missions.sortie import SortieLog, Waypoint
from desim.models.mobility.base import Fixed, Line

if TYPE_CHECKING:
    from desim.missions.mission import Mission
    from desim.models.energy import Battery

_TURNAROUND_S = 60.0  # for the pilot to load the next plan
_NO_LIMIT = Cost(math.inf, math.inf)


class Phase(StrEnum):
    """Where an aircraft is in its sortie."""

    PARKED = "parked"
    CLIMBING = "climbing"
    CRUISING = "cruising"  # at the height that it flies and serves at
    LANDING = "landing"


_PHASES = {"climb": Phase.CLIMBING, "descend": Phase.LANDING}


class Aircraft(Node):
    """The flying half of a mission's UAV. It keeps a record of its `sorties`."""

    battery: Battery

    def __init__(self, name: str, mission: Mission) -> None:
        self.pilot = mission.pilots[name]
        pad = self.pilot.pad(mission.flights, mission.base)
        self._parked = Fixed(*mission.flights.parked(pad))
        super().__init__(name, mobility=self._parked, battery=mission.battery)
        self.mission = mission
        self.phase = Phase.PARKED
        self.heading_deg = NO_HEADING
        self.sorties: list[SortieLog] = []
        self.is_topped_up = self.battery.initial_j == self.battery.capacity_j  # and not flown since
        self._station: Point | None = mission.base  # the one whose pad it stands on
        self._accepted: Trajectory | None = None
        self._is_about_to_leave = False
        # The paper's UAV needs no more care than its agent's sums, which are exact.
        self._is_simple = not mission.drone.lands and mission.airspace is None

    @property
    def point(self) -> Point:
        """The spot that it is over. On its own pad at a station, that is the station's."""
        return self._station or self.position[:2]

    def accepts(self, cluster: int, via: Point) -> bool:
        """Check the exact route against the battery and the deadline, and reserve it if it fits."""
        if self._is_simple:
            return True
        mission = self.mission
        flights = mission.flights
        radio = mission.radio
        seconds = max(mission.hover_s, radio.longest_s)
        visit = Cost(seconds, seconds * mission.hover_w + radio.longest_s * radio.power_w)
        landing = flights.landing(via)
        fix = self._fix._replace(time_s=max(self.now, self._ready_s))
        budget = Cost(
            seconds=mission.deadline_s - fix.time_s - (landing.seconds - flights.descent.seconds),
            joules=self.charge_j
            - self.battery.reserve_j
            - (landing.joules - flights.descent.joules),
        )
        load_w = max(0.0, self.meter.ledger.net_w)
        if self.is_topped_up:
            self.pilot.note_refill()
        site = mission.graph.positions[cluster]
        self._accepted = self.pilot.plan_visit(flights, fix, site, visit, via, budget, load_w)
        return self._accepted is not None

    def fly_over(self, point: Point, place: str) -> Life:
        """Take off if need be, and fly by the graph's way until it is over `point`."""
        if self._is_simple:
            self._take_off()
            for step in self.mission.flights.route(self.position, self.heading_deg, point):
                yield self._begin(step, place)
                self.heading_deg = step.heading_deg
        else:
            yield from self._fly(self._way_over(point), place)
        self.phase = Phase.CRUISING

    def hover(self, seconds: float, place: str) -> Life:
        """Stay where it is, in the air."""
        if self._is_simple:
            yield self.spend("hover", seconds, self.mission.hover_w, place=place)
            return
        joules = seconds * self.mission.hover_w
        step = Manoeuvre("hover", self.position, seconds, joules, self.heading_deg)
        yield from self._fly(Trajectory(self._fix, (step,)), place)

    def land_at(self, point: Point, place: str) -> Life:
        """Fly to its pad at `point` if it is not there, and end the sortie."""
        if self.phase is Phase.PARKED and point == self.point:
            return
        yield from self._fly(self.pilot.plan_landing(self.mission.flights, self._fix, point), place)
        self._touch_down(place)
        self._station = point

    def fail(self, for_s: float = math.inf) -> None:
        """Stop, until `repair` or `for_s`. A real drone comes down where it is."""
        was_failed = self.health is Health.FAILED
        self.upset("a failure cut it short")
        super().fail(for_s)
        if not was_failed:
            self.come_down()

    def come_down(self) -> float:
        """Sink to the ground without power, and return how many seconds that will take."""
        if self.phase is Phase.PARKED or not self.mission.drone.lands:
            return 0.0
        self.phase = Phase.LANDING
        self._note("down", "")
        end = self.pilot.plan_descent(self.mission.flights, self._fix).end
        sinking = Line(self.position, end.position, self.now, end.time_s)
        self.set_and_announce("mobility", sinking)

        def land(_: object) -> None:
            if self.mobility is sinking:  # else it was repaired on the way
                self.set_and_announce("mobility", Fixed(*end.position))
                self._note("down", "a forced landing")
                self._touch_down("a forced landing")

        self.world.env.timeout(end.time_s - self.now).callbacks.append(land)
        return end.time_s - self.now

    def upset(self, reason: str) -> None:
        """Note why the sortie under way, if any, cannot be flown again from a file."""
        if self.phase is not Phase.PARKED:
            self.sorties[-1].upset = self.sorties[-1].upset or reason

    @property
    def is_on_a_pad(self) -> bool:
        """Whether it stands at the base or at a station."""
        return self._station is not None

    @property
    def is_under_way(self) -> bool:
        """Whether it is in the air, or waits for its time to take off."""
        return self.phase is not Phase.PARKED or self._is_about_to_leave

    def cost_to_land_at(self, point: Point) -> Cost:
        """The least that it takes from here, without margins. It is infinite with no way."""
        flights = self.mission.flights
        if point == self.point and self.phase is Phase.PARKED:
            return Cost(0.0, 0.0)
        if flights.corners(self.position[:2], point) is None:
            return Cost(math.inf, math.inf)
        steps = flights.route(self.position, self.heading_deg, point)
        steps += flights.touchdown(flights.over(point))
        return Cost(sum(step.seconds for step in steps), sum(step.joules for step in steps))

    @property
    def _ready_s(self) -> float:
        """When it can take off again, if it has landed without a stop at a station."""
        has_paused = self.phase is Phase.PARKED and self.sorties and not self.is_topped_up
        return self.sorties[-1].landing_s + _TURNAROUND_S if has_paused else 0.0

    @property
    def _fix(self) -> Fix:
        return Fix(self.now, self.position, self.heading_deg)

    def _way_over(self, point: Point) -> Trajectory:
        """The way that `accepts` has booked, or else a new one."""
        flights = self.mission.flights
        way = self._accepted
        self._accepted = None
        is_ready = way and way.start.time_s >= self.now and way.start.position == self.position
        if not (way and is_ready and way.end.position[:2] == point):
            way = self.pilot.plan_visit(
                flights, self._fix, point, Cost(0, 0), flights.base, _NO_LIMIT
            )
        return way or Trajectory(
            self._fix, flights.route(self.position, self.heading_deg, point), False
        )

    def _fly(self, way: Trajectory, place: str) -> Life:
        if way.start.time_s > self.now:
            self._is_about_to_leave = True
            try:
                yield self.spend("wait", way.start.time_s - self.now)
            finally:
                self._is_about_to_leave = False
        self._take_off()
        self.pilot.note_flown(self.mission.flights, way.steps)
        if not way.is_clear:
            self.upset("it had no way that was clear of the other drones")
        self._note_any_gap()
        try:
            for step in way.steps:
                yield self._begin(step, place)
                self.heading_deg = step.heading_deg
                self._note(step.activity, place, step.speed_m_s)
        except Stopped:
            self.upset("it was cut short")
            raise

    def _begin(self, step: Manoeuvre, place: str) -> Activity:
        """Start one step, and return its end."""
        activity = step.activity
        self.phase = _PHASES.get(activity, Phase.CRUISING)
        if activity in ("fly", "climb", "descend"):
            self.heading_deg = step.heading_deg
            now_s = self.now
            self.set_and_announce(
                "mobility", Line(self.position, step.target, now_s, now_s + step.seconds)
            )
        if activity == "wait":  # for another drone to pass, which is hovering at no site
            return self.spend("hover", step.seconds, 0, step.joules)
        where = "" if activity == "climb" else place
        return self.spend(activity, step.seconds, 0, step.joules, where)

    def _take_off(self) -> None:
        if self.phase is not Phase.PARKED:
            return
        origin = self.sorties[-1].destination if self.sorties else self.mission.base_name
        self.sorties.append(SortieLog(self.now, origin, self.mission.drone))
        self.phase = Phase.CLIMBING
        if not self.is_on_a_pad:
            self.upset("it takes off from a forced landing")
        elif (airspace := self.mission.airspace) and not airspace.knows_height_at(
            self.position[:2]
        ):
            self.upset("the ground is too steep at its pad to tell the pad's height")
        self.is_topped_up = False
        self._station = None
        self._note("takeoff", origin)

    def _touch_down(self, place: str) -> None:
        self.phase = Phase.PARKED
        self.heading_deg = NO_HEADING
        sortie = self.sorties[-1]
        sortie.landing_s = self.now
        sortie.destination = place
        sortie.charge_left_j = self.charge_j

    def _note(self, activity: str, place: str, speed_m_s: float = 0.0) -> None:
        if self.mission.drone.lands and self.now <= self.world.traced_s:
            waypoint = Waypoint(self.now, activity, place, self.position, speed_m_s, self.charge_j)
            self.sorties[-1].waypoints.append(waypoint)

    def _note_any_gap(self) -> None:
        """A subclass may have waited or moved by itself since the last step."""
        waypoints = self.sorties[-1].waypoints
        if waypoints and waypoints[-1].time_s < self.now:
            if waypoints[-1].position != self.position:
                self.upset("it moved in a way of its own")
            self._note("wait", waypoints[-1].place)
