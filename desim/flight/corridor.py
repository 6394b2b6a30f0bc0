"""The heights between which a drone is to fly along a line, and a route through with few bends."""

from typing import NamedTuple

import numpy as np

from desim.core.units import Array

_GENTLE_SLOPE = 0.6  # the steps between the cells of a grid are spread out to this
_ROUNDING_M = 1e-6


class Corridor(NamedTuple):
    """A least and a greatest height, for each of some cells or places."""

    floor_m: Array
    roof_m: Array

    def at_borders(self) -> Corridor:
        """Between each cell and the next, where a drone is over both."""
        return Corridor(
            np.maximum(self.floor_m[:-1], self.floor_m[1:]),
            np.minimum(self.roof_m[:-1], self.roof_m[1:]),
        )

    def smoothed(self, gone_m: Array) -> Corridor:
        """Narrowed until neither side is steep. `gone_m` is how far along each place is."""
        return Corridor(_draped(self.floor_m, gone_m), -_draped(-self.roof_m, gone_m))

    def widened(self, least_m: float) -> Corridor:
        """Opened about its middle, wherever it is narrower than `least_m`."""
        middle_m = (self.floor_m + self.roof_m) / 2
        return Corridor(
            np.minimum(self.floor_m, middle_m - least_m / 2),
            np.maximum(self.roof_m, middle_m + least_m / 2),
        )

    def reaching(self, height_m: float, away_m: Array) -> Corridor:
        """Opened so that a gentle slope leads into it from a place that is `away_m` from each."""
        return Corridor(
            np.minimum(self.floor_m, height_m + _GENTLE_SLOPE * away_m),
            np.maximum(self.roof_m, height_m - _GENTLE_SLOPE * away_m),
        )

    def within(self, limits: Corridor) -> Corridor:
        """Moved or narrowed to lie inside `limits`."""
        return Corridor(np.clip(self.floor_m, *limits), np.clip(self.roof_m, *limits))

    def bends(self, shares: Array) -> list[tuple[float, float]]:
        """Where a line through it bends, and at what height. `shares` say where its places are."""
        heights_m = (self.floor_m + self.roof_m) / 2

        def stray_m(first: int, last: int) -> Array:
            span = slice(first, last + 1)
            slope_m = (heights_m[last] - heights_m[first]) / (shares[last] - shares[first])
            line_m = heights_m[first] + slope_m * (shares[span] - shares[first])
            return np.asarray(np.maximum(self.floor_m[span] - line_m, line_m - self.roof_m[span]))

        # A straight line is bent where it strays most, until all its parts fit.
        done = [0]
        ahead = [len(shares) - 1]
        while ahead:
            strays_m = stray_m(done[-1], ahead[-1])
            if strays_m.max() > _ROUNDING_M:
                ahead.append(done[-1] + int(strays_m.argmax()))
                continue
            if len(done) > 1 and stray_m(done[-2], ahead[-1]).max() <= _ROUNDING_M:
                done.pop()  # a later bend has made this one needless
            done.append(ahead.pop())
        return [(float(shares[bend]), float(heights_m[bend])) for bend in done[1:-1]]


def _draped(heights_m: Array, gone_m: Array) -> Array:
    """The lowest line of gentle slopes that is nowhere under these heights."""
    drop_m = _GENTLE_SLOPE * gone_m
    from_behind_m = np.maximum.accumulate(heights_m + drop_m) - drop_m
    from_ahead_m = np.maximum.accumulate((heights_m - drop_m)[::-1])[::-1] + drop_m
    return np.asarray(np.maximum(from_behind_m, from_ahead_m))
