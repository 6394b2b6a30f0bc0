"""How people and vehicles move: at random, as a crowd, or along a recorded track.

A random model takes one seed from the generator that it is given. From then on its position is a
function of time alone, whatever the order of the questions.
"""

import math
from dataclasses import InitVar, dataclass, field
from functools import lru_cache
from itertools import accumulate

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from desim.core.errors import InputError, require
from desim.core.units import Array, Position
from desim.models.mobility.base import Fixed, Mobility, as_position
from desim.models.mobility.walks import FARTHEST_M, Corner, Walk, corners, draw_seed, leg_lengths_m

type Bounds = tuple[float, float, float, float]  # west, south, east and north, in metres

SQUARE_KM: Bounds = (-500.0, -500.0, 500.0, 500.0)  # centred on the origin
FASTEST_M_S = 1e5
LEGS_PER_PIECE = 64
UPDATES_PER_PIECE = 512


class Track(Mobility):
    """Follows a table of times and positions in straight lines, and rests at both ends.

    A position is metres east and north, with or without a height.
    """

    pure = True
    is_timetabled = True

    def __init__(self, times_s: ArrayLike, positions_m: ArrayLike) -> None:
        times = _numbers(times_s)
        positions = _numbers(positions_m)
        rows = times.size
        if times.ndim != 1 or rows == 0 or positions.shape not in [(rows, 2), (rows, 3)]:
            raise InputError("a track needs times in seconds, and (x, y) or (x, y, z) for each")
        if not (np.isfinite(times).all() and np.isfinite(positions).all()):
            raise InputError("a track's times and positions must be finite; drop the blank rows")
        if (np.diff(times) <= 0).any():
            raise InputError("a track's times must rise; sort its rows, and drop repeated times")
        self._times_s = times
        self._axes_m = np.zeros((3, rows))
        self._axes_m[: positions.shape[1]] = positions.T

    def track(self, times_s: Array) -> Array:
        """Positions at many times, as three rows: east, north and up."""
        return np.array([np.interp(times_s, self._times_s, axis_m) for axis_m in self._axes_m])

    def at(self, time_s: float) -> Position:
        """Where the node is at `time_s`. For one time, this is far quicker than `track`."""
        row = int(self._times_s.searchsorted(time_s, "right"))
        if row in (0, len(self._times_s)):
            return as_position(self._axes_m[:, max(0, row - 1)])
        start_s, end_s = self._times_s[row - 1 : row + 1].tolist()
        share = (time_s - start_s) / (end_s - start_s)
        x_m, y_m, z_m = (
            a + share * (b - a) for a, b in self._axes_m[:, row - 1 : row + 1].tolist()
        )
        return x_m, y_m, z_m

    def step_s(self) -> float:
        return math.inf

    def corners_s(self, start_s: float, end_s: float) -> Array:
        return self._times_s[slice(*self._times_s.searchsorted([start_s, end_s]))]

    def rest_s(self) -> float:
        return float(self._times_s[-1])


@dataclass(frozen=True, eq=False)
class RandomWaypoint(Walk):
    """Goes straight to a random point at a random speed, pauses there, and picks the next.

    It starts in the steady state, so no part of a run has to be thrown away.
    """

    bounds_m: Bounds = SQUARE_KM
    min_speed_m_s: float = 0.5
    max_speed_m_s: float = 1.5
    pause_s: float = 0.0

    pure = True

    @property
    def _diagonal_m(self) -> float:
        return math.dist(self.bounds_m[:2], self.bounds_m[2:])

    def _check(self) -> None:
        require_bounds(self.bounds_m)
        if self.min_speed_m_s == 0:
            raise InputError(
                "min_speed_m_s must be above 0, or the mean speed decays for ever; "
                "use Fixed for a node at rest"
            )
        require("min_speed_m_s", self.min_speed_m_s, 1e-6, FASTEST_M_S)
        require("max_speed_m_s", self.max_speed_m_s, self.min_speed_m_s, FASTEST_M_S)
        require("pause_s", self.pause_s, 0, 1e9)

    def _make_piece(self, rng: Generator, number: int, start: Corner | None) -> Array:
        points_m = _points_within(self.bounds_m, rng, LEGS_PER_PIECE + 1)
        speeds_m_s = rng.uniform(self.min_speed_m_s, self.max_speed_m_s, LEGS_PER_PIECE)
        if start:
            points_m[0] = start[1:]
        else:
            points_m[:2], speeds_m_s[0] = self._leg_under_way(rng)
        legs_s = leg_lengths_m(points_m) / speeds_m_s
        start_s = start[0] if start else -rng.random() * (self.pause_s + legs_s[0])
        arrivals_s = start_s + np.cumsum(self.pause_s + legs_s)
        departures_s = np.append(start_s, arrivals_s[:-1]) + self.pause_s
        return corners(points_m, departures_s, arrivals_s)

    def _leg_under_way(self, rng: Generator) -> tuple[Array, float]:
        """The ends and speed of the leg that a random instant falls in, or in the pause before.

        Each leg is met in proportion to its time (Navidi and Camp, 2004). Speeds are proposed in
        proportion to 1/v, and the rest of that weight decides which proposal is accepted.
        """
        speed_ratio = self.max_speed_m_s / self.min_speed_m_s
        most_m = self._diagonal_m + self.pause_s * self.max_speed_m_s
        while True:
            ends_m = _points_within(self.bounds_m, rng, 2)
            speed_m_s = self.min_speed_m_s * speed_ratio ** rng.random()
            if rng.random() * most_m < math.dist(*ends_m) + self.pause_s * speed_m_s:
                return ends_m, speed_m_s


@dataclass(frozen=True, eq=False)
class GaussMarkov(Walk):
    """Changes speed and heading a little at each update, and bounces off the edges.

    Both are normal about their means, with a correlation of `memory` from one update to the next.
    Each node has a random mean heading of its own, and starts in the steady state.
    """

    bounds_m: Bounds = SQUARE_KM
    speed_m_s: float = 1.0
    speed_deviation_m_s: float = 0.25
    heading_deviation_deg: float = 45.0
    memory: float = 0.9
    update_s: float = 1.0

    pure = True

    def at(self, time_s: float) -> Position:
        """Where the node is at `time_s`."""
        return Mobility.at(self, time_s)  # by way of `track`, which bounces

    def track(self, times_s: Array) -> Array:
        """Positions at many times, as three rows: east, north and up."""
        track = super().track(times_s)
        west_m, south_m, east_m, north_m = self.bounds_m
        track[0] = _bounce(track[0], west_m, east_m)
        track[1] = _bounce(track[1], south_m, north_m)
        return track

    def step_s(self) -> float:
        """The time between two updates."""
        return self.update_s

    def _check(self) -> None:
        require_bounds(self.bounds_m)
        require("speed_m_s", self.speed_m_s, 0, FASTEST_M_S)
        require("speed_deviation_m_s", self.speed_deviation_m_s, 0, FASTEST_M_S)
        require("heading_deviation_deg", self.heading_deviation_deg, 0, 3600)
        require("memory", self.memory, 0, 1)
        require("update_s", self.update_s, 1e-6, 1e9)

    def _make_piece(self, rng: Generator, number: int, start: Corner | None) -> Array:
        """A piece on an endless plane. Speed and heading are kept in deviations from the mean."""
        if not start:
            point_m = _points_within(self.bounds_m, rng, 1)[0]
            start = [0.0, *point_m, *rng.standard_normal(2), rng.uniform(0, 360)]
        _, x_m, y_m, speed, heading, mean_heading_deg = start
        speeds = self._wander(speed, rng)
        headings = self._wander(heading, rng)
        steps_m = (self.speed_m_s + self.speed_deviation_m_s * speeds[1:]) * self.update_s
        angles = np.radians(mean_heading_deg + self.heading_deviation_deg * headings[1:])
        updates = number * UPDATES_PER_PIECE + np.arange(len(speeds))
        return np.column_stack(
            [
                updates * self.update_s,
                np.append(x_m, steps_m * np.sin(angles)).cumsum(),
                np.append(y_m, steps_m * np.cos(angles)).cumsum(),
                speeds,
                headings,
                np.full(len(speeds), mean_heading_deg),
            ]
        )

    def _wander(self, first: float, rng: Generator) -> Array:
        """A standard normal series with this memory, from `first` on."""
        memory = self.memory
        news = math.sqrt(1 - memory**2) * rng.standard_normal(UPDATES_PER_PIECE)
        series = accumulate(news.tolist(), lambda old, new: memory * old + new, initial=first)
        return np.fromiter(series, float)


@dataclass(frozen=True, eq=False)
class Crowd:
    """People who gather about hotspots, such as shelters and water points, and move among them.

    In each period the hotspots get new random shares of the crowd. Each person picks a hotspot by
    those shares once a period, and walks to a place near it. At a speed of 0, nobody moves.
    """

    rng: InitVar[Generator]
    hotspots_m: ArrayLike
    spread_m: float = 50.0  # the deviation of a place from its hotspot, east and north
    period_s: float = 900.0
    speed_m_s: float = 1.4
    z_m: float = 0.0
    _seed: int = field(init=False, repr=False)
    _centres_m: Array = field(init=False, repr=False)

    def __post_init__(self, rng: Generator) -> None:
        require("spread_m", self.spread_m, 0, FARTHEST_M)
        require("period_s", self.period_s, 1e-3, 1e9)
        require("speed_m_s", self.speed_m_s, 0, FASTEST_M_S)
        require("z_m", self.z_m, -FARTHEST_M, FARTHEST_M)
        centres_m = _numbers(self.hotspots_m)
        if centres_m.shape[1:] != (2,) or not centres_m.size or not np.isfinite(centres_m).all():
            raise InputError("hotspots_m must list at least one point, as (x, y) in metres")
        object.__setattr__(self, "_seed", draw_seed(rng))
        object.__setattr__(self, "_centres_m", centres_m)

    def person(self, rng: Generator) -> Mobility:
        """The movement of one more person of this crowd."""
        if self.speed_m_s > 0:
            return _Person(rng, self, z_m=self.z_m)
        x_m, y_m = self.places_m(np.random.default_rng(draw_seed(rng)), 0)[0].tolist()
        return Fixed(x_m, y_m, self.z_m)

    def places_m(self, rng: Generator, piece: int) -> Array:
        """A random place for each period of one piece of a person's walk."""
        limits = _cumulative_shares(self._seed, piece, len(self._centres_m))
        hotspots = (rng.random((LEGS_PER_PIECE, 1)) > limits[:, :-1]).sum(axis=1)
        places_m: Array = rng.normal(self._centres_m[hotspots], self.spread_m)
        return places_m


@dataclass(frozen=True, eq=False)
class _Person(Walk):
    """One of a crowd."""

    crowd: Crowd

    pure = True

    def _make_piece(self, rng: Generator, number: int, start: Corner | None) -> Array:
        places_m = self.crowd.places_m(rng, number)
        points_m = np.vstack([start[1:] if start else places_m[0], places_m])
        walks_s = leg_lengths_m(points_m) / self.crowd.speed_m_s
        # Three periods pass before time 0, so that some people are on their way by then.
        periods = number * LEGS_PER_PIECE + np.arange(LEGS_PER_PIECE) - 3
        due_s = (periods + rng.random(LEGS_PER_PIECE)) * self.crowd.period_s
        if start:
            due_s[0] = max(due_s[0], start[0])
        # Nobody sets out again before arriving, so a delay is handed on from walk to walk.
        walked_s = np.cumsum(walks_s) - walks_s
        departures_s = walked_s + np.maximum.accumulate(due_s - walked_s)
        return corners(points_m, departures_s, departures_s + walks_s)


@lru_cache(256)
def _cumulative_shares(seed: int, piece: int, hotspots: int) -> Array:
    """For each period of a piece, a crowd's shares summed up. All divisions are equally likely."""
    rng = np.random.default_rng([seed, piece])
    return rng.dirichlet(np.ones(hotspots), LEGS_PER_PIECE).cumsum(axis=1)


def _points_within(bounds_m: Bounds, rng: Generator, count: int) -> Array:
    west_m, south_m, east_m, north_m = bounds_m
    return rng.random((count, 2)) * (east_m - west_m, north_m - south_m) + (west_m, south_m)


def _bounce(values_m: Array, low_m: float, high_m: float) -> Array:
    """Fold an endless axis into an interval, as if by mirrors at its ends."""
    width_m = high_m - low_m
    folded_m: Array = high_m - abs((values_m - low_m) % (2 * width_m) - width_m)
    return folded_m


def _numbers(values: object) -> Array:
    """`values` as an array; an empty one if they are no table of numbers."""
    try:
        return np.array(values, float)
    except TypeError, ValueError:
        return np.empty(0)


def require_bounds(bounds_m: Bounds) -> None:
    """Refuse anything but the four edges of a rectangle."""
    edges_m = _numbers(bounds_m)
    is_finite = edges_m.shape == (4,) and (abs(edges_m) <= FARTHEST_M).all()
    if not (is_finite and (edges_m[:2] < edges_m[2:]).all()):
        raise InputError(
            "bounds_m must be (west, south, east, north) in metres, with west below east and "
            f"south below north, not {bounds_m!r}"
        )
