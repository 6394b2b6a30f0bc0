"""Endless random paths that can be asked about any time, in any order, in little memory."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import KW_ONLY, InitVar, dataclass, field

import numpy as np
from numpy.random import Generator

from desim.core.errors import InputError, require
from desim.core.units import Array, Position
from desim.models.mobility.base import Mobility

FARTHEST_M = 1e8
MOST_PIECES = 200_000

Corner = list[float]  # a time, metres east, metres north, and whatever else a walk remembers


@dataclass(frozen=True, eq=False)
class Walk(Mobility):
    """A path of straight legs, made a piece at a time from one seed.

    A piece is a table of corners. Of old pieces only the last corner is kept, since the next piece
    can be made again from it.
    """

    rng: InitVar[Generator]
    _: KW_ONLY
    z_m: float = 0.0
    _seed: int = field(init=False, repr=False)
    _ends: list[Corner] = field(init=False, repr=False, default_factory=list)
    _in_use: dict[int, Array] = field(init=False, repr=False, default_factory=dict)

    def __post_init__(self, rng: Generator) -> None:
        object.__setattr__(self, "_seed", draw_seed(rng))
        require("z_m", self.z_m, -FARTHEST_M, FARTHEST_M)
        self._check()

    def at(self, time_s: float) -> Position:
        """Where the node is at `time_s`. For one time, this is far quicker than `track`."""
        piece = self._piece(self._piece_at(time_s))
        row = int(piece[:, 0].searchsorted(time_s, "right"))
        if row == 0:
            return piece.item(0, 1), piece.item(0, 2), self.z_m
        (start_s, x_m, y_m), (end_s, to_x_m, to_y_m) = piece[row - 1 : row + 1, :3].tolist()
        share = (time_s - start_s) / (end_s - start_s)
        return x_m + share * (to_x_m - x_m), y_m + share * (to_y_m - y_m), self.z_m

    def track(self, times_s: Array) -> Array:
        """Positions at many times, as three rows: east, north and up."""
        track = np.full((3, len(times_s)), float(self.z_m))
        for number, within in self._by_piece(times_s):
            corners = self._piece(number).T
            track[0, within] = np.interp(times_s[within], corners[0], corners[1])
            track[1, within] = np.interp(times_s[within], corners[0], corners[2])
        return track

    def step_s(self) -> float:
        return math.inf

    def corners_s(self, start_s: float, end_s: float) -> Array:
        numbers = range(self._piece_at(start_s), self._piece_at(end_s) + 1)
        times_s = np.concatenate([self._piece(number)[:, 0] for number in numbers])
        return times_s[(start_s < times_s) & (times_s < end_s)]

    def _check(self) -> None:
        """Refuse settings that make no sense."""

    def _make_piece(self, rng: Generator, number: int, start: Corner | None) -> Array:
        """The corners of a piece, from `start` on. The first piece picks its own start."""
        raise NotImplementedError

    def _by_piece(self, times_s: Array) -> Iterator[tuple[int, slice | Array]]:
        """The number of each piece that is needed, with the places of its times in `times_s`."""
        if len(times_s) == 0:
            return
        first = self._piece_at(times_s.min())
        last = self._piece_at(times_s.max())
        if first == last:
            yield first, slice(None)
            return
        ends_s = [end[0] for end in self._ends[first:last]]
        numbers = first + np.searchsorted(ends_s, times_s, "right")
        order = numbers.argsort()
        distinct, starts = np.unique(numbers[order], return_index=True)
        yield from zip(distinct.tolist(), np.split(order, starts[1:]), strict=True)

    def _piece_at(self, time_s: float) -> int:
        """The number of the piece that holds `time_s`. All before it are made on the way."""
        while not self._ends or self._ends[-1][0] <= time_s:
            self._ends.append(self._piece(len(self._ends))[-1].tolist())
            piece_s = self._ends[-1][0] / len(self._ends)
            if len(self._ends) >= 10 and time_s > MOST_PIECES * piece_s:
                raise InputError(
                    f"{type(self).__name__} turns too often to be followed for {time_s:g} s; "
                    "give it longer legs, or shorten the run"
                )
        return bisect_right(self._ends, time_s, key=lambda end: end[0])

    def _piece(self, number: int) -> Array:
        if number not in self._in_use:
            if len(self._in_use) == 2:  # a block of slots often spans two pieces
                del self._in_use[next(iter(self._in_use))]
            rng = np.random.default_rng([self._seed, number])
            start = self._ends[number - 1] if number else None
            self._in_use[number] = self._make_piece(rng, number, start)
        return self._in_use[number]


def draw_seed(rng: Generator) -> int:
    """A seed for a model's own draws, so that using the model never moves `rng`."""
    if not isinstance(rng, Generator):
        raise InputError(
            f"rng must be a numpy Generator, not {type(rng).__name__}; "
            "pass the one that build(settings, rng) is given"
        )
    return int(rng.integers(2**63))


def corners(points_m: Array, departures_s: Array, arrivals_s: Array) -> Array:
    """The table of a path that leaves each point and reaches the next at the given times."""
    table = np.empty((2 * len(departures_s), 3))
    table[0::2, 0] = departures_s
    table[0::2, 1:] = points_m[:-1]
    table[1::2, 0] = arrivals_s
    table[1::2, 1:] = points_m[1:]
    return table


def leg_lengths_m(points_m: Array) -> Array:
    """The distance from each point to the next."""
    lengths_m: Array = np.hypot(*(points_m[1:] - points_m[:-1]).T)
    return lengths_m
