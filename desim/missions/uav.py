"""The UAV that serves survivors."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from desim.core.errors import InputError
from desim.core.units import Point
from desim.kernel.clock import Life, Stopped
from desim.missions.aircraft import BASE, Aircraft, Phase
from desim.missions.dispatcher import Dispatcher
from desim.missions.station import Station
from desim.planning.observation import Wait

if TYPE_CHECKING:
    from desim.missions.mission import Mission


class MissionUAV(Aircraft):
    """Turns, flies, hovers and transmits wherever its agent sends it, and ends at the base.

    Subclass it, change `visit`, `background` or any other step, and set `mission.uav_class`.
    """

    role = "uav"
    fixed_in_run = Aircraft.fixed_in_run | {"mobility", "channel", "online"}

    dispatcher: Dispatcher  # its agent, which the mission gives it at the start

    def __init__(self, name: str, mission: Mission) -> None:
        visits = mission.radio, mission.hover_s, mission.deadline_s
        battery = mission.battery
        start = next((drone for drone in mission.day_start.drones if drone.name == name), None)
        if start:  # a battery at exactly 0 would count as one that has run out in flight
            battery = replace(battery, charge_j=max(start.charge_share, 1e-9) * battery.capacity_j)
        super().__init__(name, mission.pilots[name], mission.flights, battery, *visits)
        self.mission = mission
        self._given_battery = battery
        self._first_ready_s = min(start.ready_s if start else 0.0, mission.deadline_s)

    def check_parts(self) -> None:
        """Refuse parts that were assigned, since the mission would not know of them."""
        super().check_parts()
        is_own = self.mobility is self._parked and self.battery is self._given_battery
        if not (is_own and self.online and self.channel is None):
            raise InputError(
                f"the battery, mobility, channel and online of {self.name!r} cannot be assigned; "
                "give Mission(...) its battery, base and radio, and use fail() in the script"
            )

    def run(self) -> Life:
        """Carry out its agent's orders, and then go home."""
        if self._is_stranded():
            self.mission.stand_down(self)
            yield self.spend("stranded", math.inf)
        if self.now < self._first_ready_s and not self.is_homebound:
            yield self.spend("wait", self._first_ready_s - self.now, place=BASE)
        while not self.is_homebound:
            order = yield from self.dispatcher.choose()
            if isinstance(order, int):
                yield from self.visit(order)
            elif isinstance(order, Station):
                yield from self.stop_at(order)
            elif isinstance(order, Wait):
                yield from self.rest(order.seconds)
            elif self._must_land_nearby():
                yield from self.land_at(*self._nearest_pad())
            else:
                self.is_homebound = True
        yield from self.land_at(self.mission.base, BASE)
        self.mission.stand_down(self)

    def land_at(self, point: Point, place: str) -> Life:
        yield from super().land_at(point, place)
        self.mission.landed(self)

    def visit(self, cluster: int) -> Life:
        """Fly to a cluster, and hover there while it serves the residents."""
        mission = self.mission
        place = mission.graph.names[cluster]
        point = mission.graph.positions[cluster]
        if self.phase is not Phase.CRUISING or point != self.point:
            yield from self.fly_over(point, place)
        self.sorties[-1].stops.append(place)
        visit = mission.arrive(self, cluster)
        seconds = visit.service.seconds
        if seconds:
            self.spend("transmit", seconds, mission.radio.power_w, place=place)
        try:
            yield from self.hover(max(mission.hover_s, seconds), place)
        except Stopped:
            mission.cut_short(visit)
            raise

    def rest(self, seconds: float) -> Life:
        """Land at the base, and wait there for `seconds` or until the deadline."""
        yield from self.land_at(self.mission.base, BASE)
        left_s = max(0.0, self.deadline_s - self.now)
        wait = self.spend("wait", min(seconds, left_s), place=BASE)
        yield wait | self.dispatcher.wakeup if self.dispatcher.wakeup else wait
        self.meter.stop_all(lambda load: load.activity == "wait")

    def stop_at(self, station: Station) -> Life:
        """Land at a station, wait for a bay, and be served."""
        yield from self.land_at(station.point, station.name)
        yield from station.receive_uav(self, self.mission.fleet.end_of_repairs)

    def replan(self) -> None:
        """Break off the present leg, and decide anew in the mission's present wind."""
        self.flights = self.mission.flights
        self.dispatcher.replan()
        if self.is_under_way and not self.down:
            self.mark_unflyable("the wind changed during it")
            self.divert(self.run)

    def fail(self, for_s: float = math.inf) -> None:
        """Stop, until `repair` or `for_s`. The mission waits while it may be repaired."""
        super().fail(for_s)
        self.mission.await_repair(self)

    def when_empty(self) -> Life:
        """Come down, and leave the mission."""
        self.mark_unflyable("the battery ran out")
        if seconds := self.come_down():
            yield self.spend("empty", seconds)
        self.mission.stand_down(self)
        yield from super().when_empty()

    def _must_land_nearby(self) -> bool:
        """Whether a failure or a change of wind has left it away from a pad, and perhaps short."""
        is_upset = bool(self.sorties and self.sorties[-1].upset)
        if not (is_upset and self.mission.drone.lands) or self.is_on_a_pad:
            return False
        point, _ = self._nearest_pad()
        return not (self.phase is Phase.PARKED and self.point == point)  # it came down right there

    def _is_stranded(self) -> bool:
        """Whether it stands away from the base, without the charge or the time to get back."""
        mission = self.mission
        if not mission.drone.lands or self.phase is not Phase.PARKED or self.point == mission.base:
            return False
        point, _ = self._nearest_pad()
        is_late = self.now + self.cost_to_land_at(mission.base).seconds > self.deadline_s + 1e-6
        return bool(is_late or self.cost_to_land_at(point).joules > self.charge_j)

    def _nearest_pad(self) -> tuple[Point, str]:
        """The base or the open station that takes the least charge to get to, and its name."""
        mission = self.mission
        pads = [(mission.base, BASE)]
        pads += [(station.point, station.name) for station in mission.stations if station.available]
        return min(pads, key=lambda pad: self.cost_to_land_at(pad[0]).joules)
