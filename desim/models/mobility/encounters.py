"""When moving points are within reach of each other.

Between two corners of their tracks, the square of two points' distance is a quadratic in time, so
the instants at which they meet and part are solved for. A curved track is followed in chords.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from desim.core.units import Array
from desim.models.mobility.base import Mobility

CHORDS_PER_STEP = 4  # of a mobility's own `step_s`
SLICE_S = 60.0  # only points that may meet within such a slice of time are solved for
_TOUCH_S = 1e-6  # spans this close are one
_MOST_PAIRS_TRIED = 20_000  # beyond that many, a tree finds the pairs that are near

type Span = tuple[int, int, float, float]  # two points' numbers, and when they meet and part


class Course(NamedTuple):
    """Straight legs, a column each. The last one rests for ever."""

    times_s: Array
    starts_m: Array
    velocities_m_s: Array

    @classmethod
    def of(cls, mobility: Mobility, start_s: float, end_s: float) -> Course:
        """A pure mobility's course between two times."""
        times_s = mobility.sample_times_s(start_s, end_s, mobility.step_s() / CHORDS_PER_STEP)
        starts_m = mobility.track(times_s)
        velocities_m_s = np.zeros(starts_m.shape)
        velocities_m_s[:, :-1] = np.diff(starts_m) / np.diff(times_s)
        return cls(times_s, starts_m, velocities_m_s)


def spans(courses: Sequence[Course], pairs: Array, reach_m: Array, during_s: Array) -> list[Span]:
    """When pairs of courses are within reach, in the order of the pairs' numbers and of time.

    `pairs` has two rows of numbers, and `during_s` a row of starts and a row of ends to look in.
    """
    used, ends = np.unique(pairs, return_inverse=True)
    times_s, starts_m, velocities = map(np.hstack, zip(*(courses[n] for n in used), strict=True))
    sizes = [len(courses[n].times_s) for n in used]
    next_s = np.append(times_s[1:], math.inf)
    next_s[np.cumsum(sizes) - 1] = math.inf
    # With each course's times moved past those of the one before, one search finds all legs.
    shift_s = np.ptp(times_s) + 1
    shifted_s = times_s + shift_s * np.repeat(np.arange(len(used)), sizes)
    now_s, until_s = during_s
    legs = shifted_s.searchsorted(now_s + shift_s * ends, "right") - 1
    rows = np.arange(len(now_s))
    found = []
    while len(rows):
        stop_s = np.minimum(next_s[legs].min(axis=0), until_s[rows])
        moving = velocities[:, legs]
        places_m = starts_m[:, legs] + moving * (now_s - times_s[legs])
        enter_s, leave_s = _roots_s(
            np.diff(places_m, axis=1), np.diff(moving, axis=1), reach_m[rows]
        )
        within = np.array([rows, now_s + enter_s.clip(0), np.minimum(now_s + leave_s, stop_s)])
        found.append(within[:, within[1] < within[2]])
        goes_on = stop_s < until_s[rows]
        legs = (legs + (next_s[legs] <= stop_s))[:, goes_on]
        rows, now_s = rows[goes_on], stop_s[goes_on]
    rows, meet_s, part_s = np.hstack(found)
    return _joined(pairs[:, rows.astype(int)], meet_s, part_s)


class Window:
    """Numbered points during some time, and the search for those that meet."""

    def __init__(self, count: int, start_s: float, end_s: float) -> None:
        self.end_s = end_s
        self._edges_s = np.linspace(start_s, end_s, 1 + math.ceil((end_s - start_s) / SLICE_S))
        self._middles_s = (self._edges_s[1:] + self._edges_s[:-1]) / 2
        self._courses: list[Course] = [Course(*np.zeros((3, 0)))] * count
        self._middles_m = np.zeros((count, len(self._middles_s), 3))
        self._slack_m = np.zeros(count)  # how far a point gets from the middle of a slice
        self._reach_m = np.full(count, math.nan)  # NaN for a point that is absent

    def place(self, number: int, mobility: Mobility, reach_m: float, now_s: float) -> None:
        """Put a point in, or change its course from now on."""
        course = self._courses[number] = Course.of(mobility, now_s, self.end_s)
        for axis, starts_m in enumerate(course.starts_m):
            self._middles_m[number, :, axis] = np.interp(self._middles_s, course.times_s, starts_m)
        self._slack_m[number] = np.linalg.norm(course.velocities_m_s, axis=0).max() * SLICE_S / 2
        self._reach_m[number] = reach_m

    def remove(self, number: int) -> None:
        """Take a point out."""
        self._reach_m[number] = math.nan

    def spans(self, numbers: Sequence[int], now_s: float) -> list[Span]:
        """The spans of these points with all others from now on. The lesser reach counts."""
        reach_m = self._reach_m
        endless = np.flatnonzero(reach_m == math.inf).tolist()
        chosen = set(numbers)
        found: list[Span] = [
            (min(one, other), max(one, other), now_s, self.end_s)
            for one in sorted(chosen.intersection(endless))
            for other in endless
            if other > one or other not in chosen
        ]
        one, other, slices = self._candidates(np.array(numbers, int))
        pair_reach_m = np.minimum(reach_m[one], reach_m[other])
        apart_m = np.linalg.norm(
            self._middles_m[one, slices] - self._middles_m[other, slices], axis=1
        )
        may_meet = apart_m <= pair_reach_m + self._slack_m[one] + self._slack_m[other]
        may_meet &= (one != other) & (pair_reach_m < math.inf) & (self._edges_s[slices + 1] > now_s)
        if may_meet.any():
            pairs = np.sort([one[may_meet], other[may_meet]], axis=0)
            during_s = self._edges_s[slices[may_meet] + [[0], [1]]].clip(now_s)
            found += spans(self._courses, pairs, pair_reach_m[may_meet], during_s)
        return found

    def _candidates(self, numbers: Array) -> tuple[Array, Array, Array]:
        """Two points and a slice, for every case in which they might meet, and some more."""
        present = np.flatnonzero(self._reach_m >= 0)
        count = len(self._middles_s)
        if len(numbers) * len(present) <= _MOST_PAIRS_TRIED or len(numbers) < len(present) / 20:
            one, other = (grid.ravel() for grid in np.meshgrid(numbers, present))
            is_new = (one < other) | ~np.isin(other, numbers)
            return (
                one[is_new].repeat(count),
                other[is_new].repeat(count),
                np.tile(np.arange(count), is_new.sum()),
            )
        from scipy.spatial import KDTree  # it takes a while to import

        # The faster of two points finds the pair, so a few fast ones do not widen every search.
        longest_m = self._reach_m.max(where=np.isfinite(self._reach_m), initial=0)
        radii_m = np.minimum(self._reach_m, longest_m)[present] + 2 * self._slack_m[present]
        parts = []
        for number, places_m in enumerate(self._middles_m[present].swapaxes(0, 1)):
            near = KDTree(places_m).query_ball_point(places_m, radii_m, return_sorted=False)
            one = present.repeat(list(map(len, near)))
            parts.append(
                [one, present[np.concatenate(near).astype(int)], np.full(len(one), number)]
            )
        one, other, slices = np.hstack(parts)
        rank = self._slack_m.argsort().argsort()
        is_new = (rank[one] > rank[other]) & (np.isin(one, numbers) | np.isin(other, numbers))
        return one[is_new], other[is_new], slices[is_new]


def _roots_s(gap_m: Array, drift_m_s: Array, reach_m: Array) -> tuple[Array, Array]:
    """The seconds until a gap that drifts is within reach and leaves it again; NaN if never."""
    a, b, c = (
        (one * other).sum(axis=0)[0]
        for one, other in [(drift_m_s, drift_m_s), (gap_m, drift_m_s), (gap_m, gap_m)]
    )
    c -= reach_m**2
    at_rest = np.where(c <= 0, math.inf, math.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        root = np.sqrt(b * b - a * c)
        return np.where(a, (-b - root) / a, -at_rest), np.where(a, (root - b) / a, at_rest)


def _joined(pairs: Array, meet_s: Array, part_s: Array) -> list[Span]:
    """The spans in order, with those of one pair that touch as one."""
    order = np.lexsort([meet_s, *pairs[::-1]])
    pairs, meet_s, part_s = pairs[:, order], meet_s[order], part_s[order]
    is_first = np.ones(len(order), bool)
    is_first[1:] = np.diff(pairs).any(axis=0) | (meet_s[1:] > part_s[:-1] + _TOUCH_S)
    columns = *pairs[:, is_first], meet_s[is_first], part_s[np.roll(is_first, -1)]
    return list(zip(*(column.tolist() for column in columns), strict=True))
