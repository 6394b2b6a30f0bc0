"""Where a mission's UAVs refill their batteries."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import simpy

from desim.core.errors import InputError, require
from desim.core.units import Point
from desim.kernel.clock import Life, Stopped
from desim.kernel.node import Node
from desim.missions.aircraft import Aircraft
from desim.models.energy import Load
from desim.models.mobility.base import Fixed
from desim.planning.pads import Pad, Stock

_NEVER_S = 1e9  # without a deadline, a service that has not ended by then is broken off
_ROUNDING_S = 1e-6


class Station(Node):
    """A place to recharge. A UAV that can pick no more clusters lands at an open one.

    It takes `bays` UAVs at a time, for about `service_s` each, and closes after `stops` of them.
    Subclass it and write `serve` to change what happens there.
    """

    role = "station"
    fixed_in_run = Node.fixed_in_run | {"mobility", "bays"}

    service_s: float = 600.0
    bays: int = 1
    stops: float = 3
    battery_wait_s = 0.0  # how long UAVs have waited here for a full battery, in all

    def __init__(
        self,
        name: str,
        *,
        service_s: float | None = None,
        bays: int | None = None,
        stops: float | None = None,
        **parts: Any,
    ) -> None:
        super().__init__(name, **parts)
        self.service_s = self.service_s if service_s is None else service_s
        self.bays = self.bays if bays is None else bays
        self.stops = self.stops if stops is None else stops

    def check_parts(self) -> None:
        super().check_parts()
        require("service_s", self.service_s, 0)
        require("bays", self.bays, 1)
        if not isinstance(self.mobility, Fixed):
            raise InputError("a station stands still; give it mobility=desim.Fixed(x_m, y_m)")

    @property
    def point(self) -> Point:
        """Where it stands."""
        x_m, y_m, _ = self.mobility.at(0.0)
        return float(x_m), float(y_m)

    @cached_property
    def queue(self) -> simpy.Resource:
        """Its bays."""
        return simpy.Resource(self.world.env, self.bays)

    @property
    def pad(self) -> Pad:
        """What planners know of it."""
        return Pad(self.name, self.point, self.service_s, self.bays, self.stops)

    @cached_property
    def stock(self) -> Stock:
        """Its spare batteries, as they are now."""
        return Stock(self.pad)

    def serve(self, uav: Node) -> Life:
        """What happens to a UAV in a bay."""
        yield uav.recharge(self.service_s, place=self.name)

    def receive_uav(self, uav: Aircraft, end_of_repairs: Callable[[], simpy.Event]) -> Life:
        """A UAV that has landed waits for a bay and is served, unless it has to leave for home."""
        way_home_s = uav.flights.landing(self.point).seconds - uav.flights.descent.seconds
        leave_s = min(uav.deadline_s, _NEVER_S) - way_home_s
        last_start_s = leave_s - self.service_s
        yield from self._await_turn(uav, last_start_s)
        with self.queue.request() as bay:
            if not (bay.triggered and self.available):
                too_late = uav.spend("queue", max(0.0, last_start_s - self.now), place=self.name)
                yield bay | too_late
                if not self.available:
                    reopening = self.world.env.process(iter(self.becomes_available()))
                    yield reopening | too_late | end_of_repairs()
                uav.meter.stop_all(lambda load: load.activity == "queue")
            if bay.triggered and self.available and self.stops >= 1:
                yield from self._serve_until(uav, leave_s)

    def _await_turn(self, uav: Aircraft, last_start_s: float) -> Life:
        """What a UAV waits for before it asks for a bay."""
        yield from ()

    def _serve_until(self, uav: Aircraft, leave_s: float) -> Life:
        clock = self.world.env
        self.stops -= 1
        service = self.meter.start("serve", 0.0, uav.name)
        last_call = clock.timeout(max(0.0, leave_s - self.now))
        last_call.callbacks.append(lambda _: self._break_off(service, uav))
        try:
            with clock.blaming(f"node {self.name!r}", self.serve):
                yield from self.serve(uav) or ()
        except Stopped:
            self.meter.stop(service)
            raise
        self.meter.stop(service)
        uav.is_topped_up = True

    def _break_off(self, service: Load, uav: Aircraft) -> None:
        if service in self.meter.ledger.loads:
            uav.recall()


class SwapBay(Station):
    """Swaps a used battery for a full one.

    It starts with `spares` full batteries. A used one takes `recharge_s` on one of its `chargers`.
    """

    fixed_in_run = Station.fixed_in_run | {"recharge_s", "spares", "chargers"}

    service_s = 300.0
    stops = math.inf
    recharge_s: float = 3600.0
    spares: float = math.inf
    chargers: float = math.inf

    def __init__(
        self,
        name: str,
        *,
        recharge_s: float | None = None,
        spares: float | None = None,
        chargers: float | None = None,
        **parts: Any,
    ) -> None:
        super().__init__(name, **parts)
        self.recharge_s = self.recharge_s if recharge_s is None else recharge_s
        self.spares = self.spares if spares is None else spares
        self.chargers = self.chargers if chargers is None else chargers
        self._promised_s: dict[Node, float] = {}  # when each waiting UAV gets a full battery
        self._recharged_s: list[float] = []
        self._swapped_s: list[float] = []

    def check_parts(self) -> None:
        super().check_parts()
        require("recharge_s", self.recharge_s, 0)
        for name, count in ("spares", self.spares), ("chargers", self.chargers):
            require(name, count, 0)
            if count < math.inf and count % 1:
                raise InputError(f"{name} must be a whole number, not {count:g}")

    @property
    def pad(self) -> Pad:
        stock = self.spares, self.chargers, self.recharge_s
        return Pad(self.name, self.point, self.service_s, self.bays, self.stops, *stock)

    @property
    def spares_needed(self) -> int:
        """The fewest spares with which its swaps so far would have ended when they did."""
        recharged = np.searchsorted(sorted(self._recharged_s), self._swapped_s, "right")
        return int((np.arange(1, len(self._swapped_s) + 1) - recharged).max(initial=0))

    @property
    def chargers_needed(self) -> int:
        """The most batteries that have been on its chargers at once."""
        full_s = np.sort([time_s for time_s in self._recharged_s if time_s < math.inf])
        done = full_s.searchsorted(full_s - self.recharge_s + _ROUNDING_S)
        return int((np.arange(1, len(full_s) + 1) - done).max(initial=0))

    def serve(self, uav: Node) -> Life:
        """The UAV has its old battery until the swap is over."""
        swap = uav.meter.start("swap", 0.0, self.name)
        yield self.world.env.timeout(self.service_s)
        uav.meter.ledger.close_full(swap, self.now)
        uav.meter.announce()

    def _await_turn(self, uav: Aircraft, last_start_s: float) -> Life:
        if uav not in self._promised_s:
            self._recharged_s.append(self.stock.recharged_s(self.now))
            self._promised_s[uav] = self.stock.exchange(self.now)
        start_s = min(self._promised_s[uav] - self.service_s, last_start_s)
        if start_s > self.now:
            self.battery_wait_s += start_s - self.now
            yield uav.spend("queue", start_s - self.now, place=self.name)

    def _serve_until(self, uav: Aircraft, leave_s: float) -> Life:
        if self._promised_s[uav] <= self.now + self.service_s + _ROUNDING_S:
            yield from super()._serve_until(uav, leave_s)
            del self._promised_s[uav]
            self._swapped_s.append(self.now + _ROUNDING_S)
