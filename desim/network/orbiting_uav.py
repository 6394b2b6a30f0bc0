"""A relay UAV that flies laps."""

import math
from typing import Any

from desim.core.errors import InputError, require
from desim.core.units import Position
from desim.kernel.clock import Life
from desim.kernel.lifecycle import Health
from desim.kernel.node import Node
from desim.models.energy import Battery
from desim.models.mobility.base import Circle, Fixed

_MOST_ROWS = 1000


class OrbitingUAV(Node):
    """Flies laps. With a battery, it leaves for the ground below its centre to recharge.

    It is away for `away_s`, of which each way takes a sixth. `endurance_s` gives it a battery for
    that long a stint of laps, with `first_stint_s` left at the start. Assign it another `Circle`
    as its `mobility`, and that is its orbit from then on.
    """

    shared_timeline = True
    role = "relay"

    def __init__(
        self,
        name: str,
        *,
        mobility: Circle,
        watts: float = 200.0,
        away_s: float = 120.0,
        endurance_s: float | None = None,
        first_stint_s: float | None = None,
        **parts: Any,
    ) -> None:
        super().__init__(name, **parts)
        require("watts", watts, 1e-9)
        require("away_s", away_s, 1e-9)
        self.mobility = mobility
        self.watts = watts
        self.away_s = away_s
        if endurance_s:
            charge_j = watts * (first_stint_s + self._commute_s) if first_stint_s else None
            self.battery = Battery(watts * (endurance_s + 2 * self._commute_s), charge_j)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "mobility":
            if not isinstance(value, Circle):
                raise InputError(f"the mobility of {self.name!r} is its orbit, a desim.Circle")
            is_away = "orbit" in vars(self) and self.mobility is not self.orbit
            self.orbit: Circle = value
            if is_away:
                return  # it will climb to the new orbit
        super().__setattr__(name, value)

    def check_parts(self) -> None:
        super().check_parts()
        if self.battery:
            least_j = (2 * self._commute_s + 1) * self.watts + self.battery.reserve_j
            require("capacity_j", self.battery.capacity_j, least_j)

    def run(self) -> Life:
        while True:
            if self.mobility is not self.orbit:
                yield from self._land()  # a repair may find it halfway down
                yield from self._recharge_and_rejoin()
            self.online = True
            while (spare_s := self._spare_s()) > 1e-6:
                yield self.spend("orbit", min(self._laps_s(), spare_s), self.watts)
            self.set_and_announce("mobility", Fixed(*self.position))

    def when_empty(self) -> Life:
        self.online = False
        yield self.move("descend", self._pad, self._commute_s)  # unpowered

    def recall(self) -> None:
        """Land now, and stay down until `repair`."""
        self.log_event("recall")
        if self.health is not Health.FAILED:
            self.set_and_announce("health", Health.RECALLED)
            self.divert(self._land)

    @property
    def _commute_s(self) -> float:
        return self.away_s / 6

    @property
    def _pad(self) -> Position:
        return self.orbit.x_m, self.orbit.y_m, 0.0

    def _laps_s(self) -> float:
        """One lap or, in a run of very many, as many as make one row of the schedule."""
        lap_s = self.orbit.lap_s
        laps = self.world.duration_s / lap_s
        return lap_s * math.ceil(laps / _MOST_ROWS) if _MOST_ROWS < laps < math.inf else lap_s

    def _spare_s(self) -> float:
        """How long it can still fly laps."""
        if self.battery is None:
            return math.inf
        return (self.charge_j - self.battery.reserve_j) / self.watts - self._commute_s

    def _land(self) -> Life:
        self.online = False
        if self.position != self._pad:
            yield self.move("descend", self._pad, self._commute_s, self.watts)

    def _recharge_and_rejoin(self) -> Life:
        if self.battery:
            yield self.recharge(self.away_s - 2 * self._commute_s)
        rendezvous = self.orbit.at(self.now + self._commute_s)
        yield self.move("climb", rendezvous, self._commute_s, self.watts)
        self.set_and_announce("mobility", self.orbit)
