"""The nodes of a day without power: towers on batteries, trucks, and drones that take turns."""

from collections.abc import Iterable
from functools import cached_property
from math import inf

import simpy

from desim.coverage.placement import Placement
from desim.coverage.region import Antenna
from desim.flight.drones import Manoeuvre
from desim.flight.navigator import NO_HEADING
from desim.kernel.clock import Life
from desim.kernel.node import Node
from desim.models.energy import Battery
from desim.models.mobility.base import Fixed

_TOWER_W = 3_000.0  # it only scales the energy timeline, since the hours of backup are given
_RECHARGE_S = 8 * 3600


class Cell(Node):
    """Serves the phones that its antenna reaches. As it stands, it is a truck with a generator."""

    role = "truck"
    fixed_in_run = Node.fixed_in_run | {"mobility", "channel", "range_m"}

    def __init__(self, name: str, antenna: Antenna) -> None:
        super().__init__(name, mobility=Fixed(*antenna.position))
        self.antenna = antenna
        self.settings = antenna.region.settings

    @property
    def is_serving(self) -> bool:
        """Whether it is available, and so is each tower that its backhaul runs through."""
        relays = self.antenna.chain[1:]
        return self.available and all(self.world[relay.name].available for relay in relays)

    def run(self) -> Life:
        yield from self._set_up()
        self.online = True
        yield self.spend("serve", inf)

    def _set_up(self) -> Life:
        self.online = False
        if (left_s := self.settings.setup_h * 3600 - self.now) > 0:
            yield self.spend("set up", left_s)


class Tower(Cell):
    """It is `up` on mains power, on its `backup` battery, or `down` until it is repaired."""

    role = "tower"

    def __init__(self, antenna: Antenna) -> None:
        super().__init__(antenna.name, antenna)
        self.battery = Battery(max(_TOWER_W * antenna.backup_h * 3600, 1e-6))
        self._status = antenna.status

    def run(self) -> Life:
        if self._status == "down":
            self._status = "up"  # once it is repaired
            self.fail()
        elif self._status == "up":
            if self.charge_below(0.999):
                yield self.recharge(_RECHARGE_S)
            yield self.spend("mains", inf)
        else:
            yield self.spend("backup", inf, _TOWER_W)

    def set_mains(self, is_on: bool) -> None:
        """Give it mains power or a generator, or cut that off and leave it to its battery."""
        self._status = "up" if is_on else "backup"
        if not self.down:
            self.divert(self.run)
        elif is_on and self.health == "empty":
            self.repair()

    def repair(self) -> None:
        """Start it again. One whose battery has run out gets a generator."""
        if self.health == "empty":
            self._status = "up"
        super().repair()


class FlyingCell(Cell):
    """Flies out, hovers until its reserve, flies back and swaps its battery.

    All the drones of one spot share one `turn`, so that one arrives as another leaves.
    """

    role = "uav"

    def __init__(self, name: str, antenna: Antenna, placement: Placement) -> None:
        super().__init__(name, antenna)
        self._flights = placement.flights
        self.mobility = Fixed(*self._flights.parked(antenna.pad))
        self.battery = placement.battery

    @cached_property
    def turn(self) -> simpy.Resource:
        """The right to fly to the spot."""
        return simpy.Resource(self.world.env)

    def run(self) -> Life:
        flights = self._flights
        spot = self.antenna
        hover_w = flights.drone.holding_w + self.settings.uav_radio_w
        yield from self._set_up()
        while True:
            if self.charge_below(0.999):
                yield self.recharge(self.settings.swap_s, "swap")
            with self.world[spot.name].turn.request() as turn:
                yield turn
                start_s = self.now
                yield from self._fly(flights.route(self.position, NO_HEADING, spot.position[:2]))
                self.online = True
                hover = self.spend("hover", spot.hover_s, hover_w)
                yield self.world.wait(max(0, spot.hover_s - (self.now - start_s)))
            yield hover
            self.online = False
            yield from self._fly(flights.route(self.position, NO_HEADING, spot.pad))
            yield from self._fly(flights.touchdown(self.position))

    def fail(self, for_s: float = inf) -> None:
        """Stop, and come down where it is. A repair gives it a full battery there."""
        super().fail(for_s)
        self.set_and_announce("mobility", Fixed(*self._flights.parked(self.position[:2])))

    def _fly(self, route: Iterable[Manoeuvre]) -> Life:
        for activity, target, seconds, joules, *_ in route:
            yield self.move(activity, target, seconds, joules / seconds)
