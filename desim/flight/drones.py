"""What flying, turning, hovering, climbing and descending cost a drone."""

import cmath
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from desim.core.errors import InputError, require
from desim.core.units import Array, Position, Values
from desim.flight.airframes import AUTOPILOTS, Airframe, Autopilot

# Shares of hover power for each m/s, from the Matrice 100's logs. It hovers on 476 W.
_CLIMB_SHARE = (557 / 476 - 1) / 2.9
_DESCENT_SHARE = (1 - 454 / 476) / 1.6

_USUAL_PAYLOAD_KG = 0.5
_SPARE_S = 15.0
# Errors in the wind, as complex shares of the margin: none, half and all of it, from every side.
_WIND_ERRORS = np.append(0, np.outer([0.5, 1], np.exp(1j * np.radians(range(0, 360, 10)))))


class Cost(NamedTuple):
    """Time and energy: two floats, or two arrays."""

    seconds: Any
    joules: Any


class Rates(NamedTuple):
    """How fast a drone changes its height, its speed and its heading."""

    climb_m_s: float
    descent_m_s: float
    acceleration_m_s2: float
    turn_deg_s: float


class Manoeuvre(NamedTuple):
    """One timed step of a flight: `climb`, `turn`, `fly`, `wait`, `hover` or `descend`."""

    activity: str
    target: Position  # where it ends, having gone straight there
    seconds: float
    joules: float
    heading_deg: float  # when it ends
    speed_m_s: float = 0.0  # over the ground, as a plan would command it


class Drone(ABC):
    """The costs of a mission's movements. `fly` and `turn` take numbers or arrays."""

    altitude_m: float  # above the ground
    lands = False  # else it starts and ends in the air, and changes its height for nothing

    @property
    @abstractmethod
    def holding_w(self) -> float:
        """The power that it takes to stay over one spot."""

    @abstractmethod
    def fly(self, distance_m: Values, bearing_deg: Values) -> Cost:
        """A level flight from rest to rest."""

    @abstractmethod
    def turn(self, angle_deg: Values, leg_m: Values) -> Cost:
        """A turn on the spot, before a leg of that length."""

    def follow(self, waypoints: Sequence[Position], bearing_deg: float) -> list[Manoeuvre]:
        """A flight from rest to rest, through waypoints that rise and fall along one bearing."""
        manoeuvres = []
        for start, end in pairwise(waypoints):
            distance_m = math.dist(start[:2], end[:2])
            seconds, joules = map(float, self.fly(distance_m, bearing_deg))
            speed_m_s = distance_m / seconds
            manoeuvres.append(Manoeuvre("fly", end, seconds, joules, bearing_deg, speed_m_s))
        return manoeuvres

    def vertical(self, from_m: float, to_m: float) -> Cost:
        """Straight up or down, between two heights above the ground."""
        return Cost(0.0, 0.0)

    def exposure_j(self, manoeuvres: Sequence[Manoeuvre]) -> Array:
        """The extra energy that these would take, for each possible error in the wind."""
        return np.zeros(1)

    @property
    def spare_j(self) -> float:
        """The charge that each sortie keeps on top of the reserve."""
        return 0.0

    def margin_w(self, bearing_deg: Values) -> Values:
        """An estimate of the extra power that an error in the wind costs on a round trip."""
        return 0.0


@dataclass(frozen=True)
class PaperDrone(Drone):
    """The second paper's UAV. It starts and ends in the air."""

    altitude_m: float = 10.0
    speed_m_s: float = 20 / 3.6
    fly_w: float = 2.0
    hover_w: float = 4.0
    turn_deg_s: float = 45.0

    @property
    def holding_w(self) -> float:
        """Its hover power."""
        return self.hover_w

    def fly(self, distance_m: Values, bearing_deg: Values) -> Cost:
        """At one speed and power, whatever the bearing."""
        seconds = distance_m / self.speed_m_s
        return Cost(seconds, seconds * self.fly_w)

    def turn(self, angle_deg: Values, leg_m: Values) -> Cost:
        """The paper's equation 7."""
        joules = (2.87e-6 * angle_deg + 4.345e-4) * angle_deg + 0.0026 + 0.006 * leg_m
        return Cost(angle_deg / self.turn_deg_s, joules)


@dataclass(frozen=True)
class Multirotor(Drone):
    """A real drone in a steady wind. It keeps to its speeds, or to its autopilot's if less."""

    airframe: Airframe
    payload_kg: float | None = None  # None is 0.5 kg, or as much of that as it can lift
    altitude_m: float = 100.0
    airspeed_m_s: float = 12.0
    climb_m_s: float = 2.5
    descent_m_s: float = 1.5
    turn_deg_s: float = 60.0
    wind_m_s: float = 0.0
    wind_from_deg: float = 270.0  # as forecasts give it: clockwise from north
    wind_margin_m_s: float = 3.0  # how far the wind may be off, from any side
    acceleration_m_s2: float = 2.5
    autopilot: Autopilot = AUTOPILOTS["px4"]

    lands = True

    def __post_init__(self) -> None:
        frame = self.airframe
        require("wind_m_s", self.wind_m_s, 0)
        require("wind_from_deg", self.wind_from_deg, -360, 360)
        if self.wind_m_s >= self.airspeed_m_s:
            raise InputError(
                f"wind_m_s={self.wind_m_s:g} must be below airspeed_m_s={self.airspeed_m_s:g}, "
                "or the drone cannot fly upwind"
            )
        if self.wind_m_s > frame.wind_limit_m_s:
            raise InputError(
                f"wind_m_s={self.wind_m_s:g} is past this drone's "
                f"wind_limit_m_s={frame.wind_limit_m_s:g}, so it has to stay on the ground"
            )
        if self.airspeed_m_s + self.wind_margin_m_s > frame.top_speed_m_s:
            raise InputError(
                f"airspeed_m_s={self.airspeed_m_s:g} and wind_margin_m_s={self.wind_margin_m_s:g} "
                f"together must be at most top_speed_m_s={frame.top_speed_m_s:g}"
            )
        if self.load_kg > frame.payload_limit_kg:
            raise InputError(
                f"payload_kg={self.load_kg:g} is past this drone's "
                f"payload_limit_kg={frame.payload_limit_kg:g}; lighten it, or take another drone"
            )
        if frame.cruise_w > frame.hover_w:
            raise InputError(
                f"cruise_w={frame.cruise_w:g} must be at most hover_w={frame.hover_w:g}"
            )

    @property
    def load_kg(self) -> float:
        """The payload that it carries."""
        if self.payload_kg is None:
            return min(_USUAL_PAYLOAD_KG, self.airframe.payload_limit_kg)
        return self.payload_kg

    @cached_property
    def holding_w(self) -> float:
        """The power of flying at the wind's speed."""
        return float(self._power_w(0.0))

    @cached_property
    def rates(self) -> Rates:
        """Its own, or its autopilot's where those are lower."""
        read = attrgetter(*Rates._fields)
        return Rates(*map(min, read(self), read(self.autopilot), strict=True))

    def ground_speed_m_s(self, bearing_deg: Values) -> Array:
        """What the wind triangle gives, up to the autopilot's limit."""
        wind = self._wind / _direction(bearing_deg)  # from behind, and across
        speed_m_s = wind.real + np.sqrt(self.airspeed_m_s**2 - wind.imag**2)
        limited_m_s: Array = np.minimum(speed_m_s, self.autopilot.ground_speed_m_s)
        return limited_m_s

    def fly(self, distance_m: Values, bearing_deg: Values) -> Cost:
        """It gathers speed, cruises and brakes."""
        speed_m_s = self.ground_speed_m_s(bearing_deg)
        seconds = self._seconds(distance_m, 0.0, speed_m_s, 0.0)
        cruising_w = self._power_w(speed_m_s * _direction(bearing_deg)) - self.holding_w
        return Cost(seconds, self.holding_w * seconds + cruising_w * distance_m / speed_m_s)

    def turn(self, angle_deg: Values, leg_m: Values) -> Cost:
        """It holds its position meanwhile."""
        seconds = angle_deg / self.rates.turn_deg_s
        return Cost(seconds, seconds * self.holding_w)

    def follow(self, waypoints: Sequence[Position], bearing_deg: float) -> list[Manoeuvre]:
        """It flies through the waypoints, and slows where a slope is too steep for its speed."""
        steps = np.diff(waypoints, axis=0)
        lengths_m = np.hypot(steps[:, 0], steps[:, 1])
        rises_m = steps[:, 2]
        least_s = np.maximum(rises_m / self.rates.climb_m_s, -rises_m / self.rates.descent_m_s)
        speeds_m_s = lengths_m / np.maximum(least_s, lengths_m / self.ground_speed_m_s(bearing_deg))
        passing_m_s = self._passing_speeds(lengths_m.tolist(), speeds_m_s.tolist())
        seconds = self._seconds(lengths_m, passing_m_s[:-1], speeds_m_s, passing_m_s[1:])
        cruising_w = self._power_w(speeds_m_s * _direction(bearing_deg)) - self.holding_w
        joules = self.holding_w * seconds + cruising_w * lengths_m / speeds_m_s
        joules += self._lift_j(rises_m)
        figures = np.column_stack([seconds, joules, speeds_m_s]).tolist()
        return [
            Manoeuvre("fly", end, step_s, step_j, bearing_deg, speed_m_s)
            for end, (step_s, step_j, speed_m_s) in zip(waypoints[1:], figures, strict=True)
        ]

    def vertical(self, from_m: float, to_m: float) -> Cost:
        """It comes down its last metres slowly."""
        autopilot = self.autopilot
        rise_m = to_m - from_m
        if rise_m >= 0:
            seconds = rise_m / self.rates.climb_m_s
        else:
            slow_m = min(from_m, autopilot.slow_below_m) - min(to_m, autopilot.slow_below_m)
            seconds = slow_m / min(self.rates.descent_m_s, autopilot.landing_m_s)
            seconds += (-rise_m - slow_m) / self.rates.descent_m_s
        return Cost(seconds, seconds * self.holding_w + float(self._lift_j(rise_m)))

    def exposure_j(self, manoeuvres: Sequence[Manoeuvre]) -> Array:
        """An autopilot holds the plan's ground speeds, so an error in the wind costs power."""
        seconds = np.array([step.seconds for step in manoeuvres])
        velocities = [
            cmath.rect(step.speed_m_s, math.radians(step.heading_deg)) if step.speed_m_s else 0j
            for step in manoeuvres
        ]
        power_w = self._power_w(np.add.outer(velocities, self.wind_margin_m_s * _WIND_ERRORS))
        exposure_j: Array = seconds @ (power_w - power_w[:, :1])
        return exposure_j

    @property
    def spare_j(self) -> float:
        """Enough for another autopilot's slower landing, and for holds in whole seconds."""
        return _SPARE_S * self.holding_w

    def margin_w(self, bearing_deg: Values) -> Values:
        """An error that is a head wind on the way out is a tail wind on the way back."""
        margin_w: Array = np.interp(np.mod(bearing_deg, 360), *self._margins_w)
        return margin_w

    @cached_property
    def _margins_w(self) -> tuple[Array, Array]:
        """Bearings, and the mean extra power of a flight out and back in the worst error."""
        bearings_deg = np.arange(0, 361, 5)
        both_deg = np.array([bearings_deg, bearings_deg + 180])[:, :, None]
        speeds_m_s = self.ground_speed_m_s(both_deg)
        errors = self.wind_margin_m_s * _WIND_ERRORS
        power_w = self._power_w(speeds_m_s * _direction(both_deg) + errors)
        excess_j_m = ((power_w - power_w[:, :, :1]) / speeds_m_s).sum(axis=0)
        return bearings_deg, excess_j_m.max(axis=1) / (1 / speeds_m_s).sum(axis=(0, 2))

    @cached_property
    def _wind(self) -> complex:
        return cmath.rect(self.wind_m_s, math.radians(270 - self.wind_from_deg))

    def _power_w(self, velocity: complex | Array) -> Array:
        """The power of level flight at a velocity over the ground, east + north·j."""
        return self.airframe.power_w(np.abs(velocity - self._wind), self.load_kg)

    def _lift_j(self, rise_m: Values) -> Array:
        """What a climb takes beyond hovering for as long, or what a descent saves."""
        return self.holding_w * rise_m * np.where(rise_m > 0, _CLIMB_SHARE, _DESCENT_SHARE)

    def _seconds(
        self, length_m: Values, entry_m_s: Values, top_m_s: Values, exit_m_s: Values
    ) -> Array:
        """The time to cover a length from one speed to another, no faster than `top_m_s`."""
        acceleration = self.rates.acceleration_m_s2
        reached_m_s = np.sqrt(acceleration * length_m + (entry_m_s**2 + exit_m_s**2) / 2)
        peak_m_s = np.clip(reached_m_s, 1e-12, top_m_s)
        lost_m = ((peak_m_s - entry_m_s) ** 2 + (peak_m_s - exit_m_s) ** 2) / (2 * acceleration)
        seconds: Array = np.divide(length_m + lost_m * (length_m > 0), peak_m_s)
        return seconds

    def _passing_speeds(self, lengths_m: list[float], speeds_m_s: list[float]) -> Array:
        """The speed at each waypoint: within those on either side, and within reach of the next."""
        passing_m_s = [0.0, *map(min, pairwise(speeds_m_s)), 0.0]
        gains = [2 * self.rates.acceleration_m_s2 * length_m for length_m in lengths_m]
        for side, gain in enumerate(gains):
            reached_m_s = math.sqrt(passing_m_s[side] ** 2 + gain)
            passing_m_s[side + 1] = min(passing_m_s[side + 1], reached_m_s)
        for side, gain in reversed(list(enumerate(gains))):
            stoppable_m_s = math.sqrt(passing_m_s[side + 1] ** 2 + gain)
            passing_m_s[side] = min(passing_m_s[side], stoppable_m_s)
        return np.array(passing_m_s)


def _direction(bearing_deg: Values) -> Any:
    return np.exp(1j * np.radians(bearing_deg))
