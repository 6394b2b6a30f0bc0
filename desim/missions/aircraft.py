"""A node that takes off, flies the ways of a mission's graph, and lands."""

import math
from enum import Enum

from desim.core.units import Point
from desim.flight.drones import Cost, Manoeuvre
from desim.flight.navigator import NO_HEADING
from desim.flight.pilot import Fix, Pilot, Trajectory
from desim.flight.travel_costs import TravelCosts
from desim.kernel.clock import Life, Stopped
from desim.kernel.lifecycle import Health
from desim.kernel.meter import Activity
from desim.kernel.node import Node
from desim.missions.sortie import SortieLog, Waypoint
from desim.missions.survivors import Radio
from desim.models.energy import Battery
from desim.models.mobility.base import Fixed, Line

BASE = "base"  # its name in the tables
_TURNAROUND_S = 60.0  # for the pilot to load the next plan
_NO_LIMIT = Cost(math.inf, math.inf)


class Phase(Enum):
    """Where an aircraft is in its sortie."""

    PARKED = "parked"
    VERTICAL = "vertical"  # on its way up or down
    CRUISING = "cruising"  # at the height that it flies and serves at


class Aircraft(Node):
    """The part of a mission's UAV that flies. It keeps a log of its `sorties`."""

    battery: Battery

    def __init__(
        self,
        name: str,
        pilot: Pilot,
        flights: TravelCosts,
        battery: Battery,
        radio: Radio,
        hover_s: float,
        deadline_s: float,
    ) -> None:
        self._parked = Fixed(*flights.parked(pilot.pad(flights, flights.base)))
        super().__init__(name, mobility=self._parked, battery=battery)
        self.pilot = pilot
        self.flights = flights  # in the present wind
        self.deadline_s = deadline_s
        self._longest_visit_s = max(hover_s, radio.longest_s)
        self._transmit_j = radio.longest_s * radio.power_w  # at most, in one visit
        self.is_homebound = False
        self.phase = Phase.PARKED
        self.heading_deg = NO_HEADING
        self.sorties: list[SortieLog] = []
        self.is_topped_up = battery.initial_j == battery.capacity_j  # and not flown since
        self._station: Point | None = flights.base  # the one whose pad it stands on
        self._accepted: Trajectory | None = None
        self._is_about_to_leave = False
        # For the paper's UAV, the dispatcher's estimates are exact, so no route needs checking.
        self._is_simple = not flights.drone.lands and flights.airspace is None

    @property
    def point(self) -> Point:
        """The spot that it is over. On its own pad at a station, that is the station's."""
        return self._station or self.position[:2]

    def accepts(self, cluster: int, via: Point) -> bool:
        """Check the exact route against the battery and the deadline, and reserve it if it fits."""
        if self._is_simple:
            return True
        flights = self.flights
        seconds = self._longest_visit_s
        visit = Cost(seconds, seconds * flights.drone.holding_w + self._transmit_j)
        home_s, home_j = flights.landing(via)
        fix = self._fix._replace(time_s=max(self.now, self._ready_s))
        budget = Cost(
            self.deadline_s - fix.time_s - (home_s - flights.descent.seconds),
            self.charge_j - self.battery.reserve_j - (home_j - flights.descent.joules),
        )
        load_w = max(0.0, self.meter.ledger.net_w)
        if self.is_topped_up:
            self.pilot.note_refill()
        site = flights.graph.positions[cluster]
        self._accepted = self.pilot.plan_visit(flights, fix, site, visit, via, budget, load_w)
        return self._accepted is not None

    def fly_over(self, point: Point, place: str) -> Life:
        """Take off if need be, and fly by the graph's way until it is over `point`."""
        if self._is_simple:
            self._take_off()
            for step in self.flights.route(self.position, self.heading_deg, point):
                yield self._begin(step, place)
                self.heading_deg = step.heading_deg
        else:
            yield from self._fly(self._way_over(point), place)
        self.phase = Phase.CRUISING

    def hover(self, seconds: float, place: str) -> Life:
        """Stay where it is, in the air."""
        if self._is_simple:
            yield self.spend("hover", seconds, self.flights.drone.holding_w, place=place)
            return
        joules = seconds * self.flights.drone.holding_w
        step = Manoeuvre("hover", self.position, seconds, joules, self.heading_deg)
        yield from self._fly(Trajectory(self._fix, (step,)), place)

    def land_at(self, point: Point, place: str) -> Life:
        """Fly to its pad at `point` if it is not there, and end the sortie."""
        if self.phase is Phase.PARKED and point == self.point:
            return
        yield from self._fly(self.pilot.plan_landing(self.flights, self._fix, point), place)
        self._touch_down(place)
        self._station = point

    def fail(self, for_s: float = math.inf) -> None:
        """Stop, until `repair` or `for_s`. A real drone comes down where it is."""
        was_failed = self.health is Health.FAILED
        self.mark_unflyable("a failure cut it short")
        super().fail(for_s)
        if not was_failed:
            self.come_down()

    def recall(self) -> None:
        """Break off, fly home and stay there."""
        self.log_event("recall")
        self.is_homebound = True
        if not self.down:
            self.mark_unflyable("a recall cut it short")
            self.divert(self.run)

    def come_down(self) -> float:
        """Sink to the ground without power, and return how many seconds that will take."""
        if self.phase is Phase.PARKED or not self.flights.drone.lands:
            return 0.0
        self.phase = Phase.VERTICAL
        self._log("down", "")
        end = self.pilot.plan_descent(self.flights, self._fix).end
        sinking = Line(self.position, end.position, self.now, end.time_s)
        self.set_and_announce("mobility", sinking)

        def land(_: object) -> None:
            if self.mobility is sinking:  # else it was repaired on the way
                self.set_and_announce("mobility", Fixed(*end.position))
                self._log("down", "a forced landing")
                self._touch_down("a forced landing")

        self.world.env.timeout(end.time_s - self.now).callbacks.append(land)
        return end.time_s - self.now

    def mark_unflyable(self, reason: str) -> None:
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
        flights = self.flights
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
        flights = self.flights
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
        self.pilot.note_flown(self.flights, way.steps)
        if not way.is_clear:
            self.mark_unflyable("it had no way that was clear of the other drones")
        self._log_any_gap()
        try:
            for step in way.steps:
                yield self._begin(step, place)
                self.heading_deg = step.heading_deg
                self._log(step.activity, place, step.speed_m_s)
        except Stopped:
            self.mark_unflyable("it was cut short")
            raise

    def _begin(self, step: Manoeuvre, place: str) -> Activity:
        """Start one step, and return its end."""
        activity = step.activity
        self.phase = Phase.VERTICAL if activity in ("climb", "descend") else Phase.CRUISING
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
        origin = self.sorties[-1].destination if self.sorties else BASE
        number = len(self.sorties) + 1
        self.sorties.append(SortieLog(self.name, number, self.now, origin, self.flights.drone))
        self.phase = Phase.VERTICAL
        if not self.is_on_a_pad:
            self.mark_unflyable("it takes off from a forced landing")
        elif (airspace := self.flights.airspace) and not airspace.knows_height_at(
            self.position[:2]
        ):
            self.mark_unflyable("the ground is too steep at its pad to tell the pad's height")
        self.is_topped_up = False
        self._station = None
        self._log("takeoff", origin)

    def _touch_down(self, place: str) -> None:
        self.phase = Phase.PARKED
        self.heading_deg = NO_HEADING
        sortie = self.sorties[-1]
        sortie.landing_s = self.now
        sortie.destination = place
        sortie.charge_left_j = self.charge_j

    def _log(self, activity: str, place: str, speed_m_s: float = 0.0) -> None:
        if self.flights.drone.lands and self.now <= self.world.traced_s:
            waypoint = Waypoint(self.now, activity, place, self.position, speed_m_s, self.charge_j)
            self.sorties[-1].waypoints.append(waypoint)

    def _log_any_gap(self) -> None:
        """Log any wait or move that a subclass has made by itself since the last step."""
        waypoints = self.sorties[-1].waypoints
        if waypoints and waypoints[-1].time_s < self.now:
            if waypoints[-1].position != self.position:
                self.mark_unflyable("it moved in a way of its own")
            self._log("wait", waypoints[-1].place)
