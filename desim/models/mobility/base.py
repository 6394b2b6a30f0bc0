"""Position as a function of time, in metres east, north and up."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from desim.core.declarations import never_inherit, unshare_attributes
from desim.core.errors import InputError
from desim.core.units import Array, Position


class Mobility:
    """Subclass this and write `at`. It is asked in order, at the simulated time.

    A class whose answer depends on the time alone may declare `pure = True`. It is then asked for
    many times at once, and may write `track` to answer them with numpy.
    """

    pure: ClassVar[bool] = False
    is_timetabled: ClassVar[bool] = False  # its future is known to all, as an orbit's is
    needs_power: ClassVar[bool] = False  # so that a node that is stopped stays where it got to

    def __init_subclass__(cls) -> None:
        never_inherit(cls, "pure")
        unshare_attributes(cls)
        if "at" in vars(cls):  # what it inherits describes another motion
            for name in {"track", "step_s", "corners_s", "rest_s"} - vars(cls).keys():
                setattr(cls, name, getattr(Mobility, name))

    def at(self, time_s: float) -> Position:
        """Where the node is at `time_s`."""
        for kind in type(self).__mro__:
            if (track := vars(kind).get("track", Mobility.track)) is not Mobility.track:
                return as_position(track(self, np.array([time_s], float))[:, 0])
        raise NotImplementedError(f"{type(self).__name__} needs a method at(self, time_s)")

    def track(self, times_s: Array) -> Array:
        """Positions at many times, as three rows: east, north and up."""
        return np.transpose([as_position(self.at(time_s)) for time_s in times_s.tolist()])

    def step_s(self) -> float:
        """How far apart samples may be for straight lines between them to follow the track."""
        return 1.0

    def corners_s(self, start_s: float, end_s: float) -> Array:
        """The times within a span at which a track of straight lines bends."""
        return np.zeros(0)

    def rest_s(self) -> float:
        """The time from which it stays where it is."""
        return math.inf

    def sample_times_s(self, start_s: float, end_s: float, step_s: float) -> Array:
        """Both ends of a span, its corners, and times at most `step_s` apart."""
        steps = max(1, math.ceil((end_s - start_s) / max(step_s, 1e-9)))
        return np.union1d(np.linspace(start_s, end_s, steps + 1), self.corners_s(start_s, end_s))


def as_position(values: Any) -> Position:
    """Three plain numbers, or an error."""
    try:
        x_m, y_m, z_m = map(float, values)
        if math.isfinite(x_m + y_m + z_m):
            return x_m, y_m, z_m
    except TypeError, ValueError:
        pass
    raise InputError(f"a position is three finite numbers, x, y and z in metres, not {values!r}")


@dataclass(frozen=True)
class Fixed(Mobility):
    """Stays where it is."""

    pure = True
    is_timetabled = True

    x_m: float = 0.0
    y_m: float = 0.0
    z_m: float = 0.0

    def at(self, time_s: float) -> Position:
        return self.x_m, self.y_m, self.z_m

    def track(self, times_s: Array) -> Array:
        return np.array([[self.x_m], [self.y_m], [self.z_m]], float).repeat(len(times_s), axis=1)

    def step_s(self) -> float:
        return math.inf

    def rest_s(self) -> float:
        return -math.inf


@dataclass(frozen=True)
class Circle(Mobility):
    """Goes anticlockwise round a centre, starting `start_deg` from the +x side."""

    pure = True
    is_timetabled = True

    x_m: float
    y_m: float
    z_m: float
    radius_m: float
    speed_deg_s: float
    start_deg: float = 0.0

    @property
    def lap_s(self) -> float:
        """The time that one lap takes."""
        return 360 / abs(self.speed_deg_s) if self.speed_deg_s else math.inf

    def track(self, times_s: Array) -> Array:
        angle = np.radians(self.start_deg + self.speed_deg_s * times_s)
        x_m = self.x_m + self.radius_m * np.cos(angle)
        y_m = self.y_m + self.radius_m * np.sin(angle)
        return np.array([x_m, y_m, np.full(len(angle), self.z_m)])

    def step_s(self) -> float:
        return self.lap_s / 36


@dataclass
class Line(Mobility):
    """Moves at a steady speed between two positions, and stays at the second."""

    pure = True
    needs_power = True

    origin: Position
    target: Position
    start_s: float
    end_s: float

    def at(self, time_s: float) -> Position:
        return self.target if time_s >= self.end_s else super().at(time_s)

    def track(self, times_s: Array) -> Array:
        span_s = (self.start_s, self.end_s)
        ends = zip(self.origin, self.target, strict=True)
        return np.array([np.interp(times_s, span_s, axis) for axis in ends])

    def step_s(self) -> float:
        return math.inf

    def corners_s(self, start_s: float, end_s: float) -> Array:
        return np.clip([self.end_s], start_s, end_s)

    def rest_s(self) -> float:
        return self.end_s
