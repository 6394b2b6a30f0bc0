"""The ground under a mission: its height, the heights that clear it, and what it hides."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce

import numpy as np

from desim.core.units import Array, Point, Position, Values
from desim.flight.corridor import Corridor
from desim.models.places.elevation import Cells, Elevation

PAD_DOUBT_M = 3.0  # a plan's heights count from its pad, whose own may be off by this much
_MOST_SLOPE_DOUBT_M = 12.0  # and by more if it is on a slope, between the grid's samples
_BELOW_M = 35.0  # how far under its cruising height a drone may pass, to save a waypoint
_ABOVE_M = 15.0  # and how far over it
_NARROWEST_M = 20.0  # margins give way where they would leave less room than this
_SHOWN_EVERY_M = 150.0
_HIGHEST_M = 20_000.0  # what is higher is in orbit


@dataclass(frozen=True, eq=False)
class Ground:
    """An elevation grid, with heights counted from the ground at the map's origin."""

    elevation: Elevation
    clearance_m: float
    ceiling_m: float

    @cached_property
    def datum_m(self) -> float:
        """The height above the sea of the ground at the origin, or 0 if that is unknown."""
        return float(np.nan_to_num(np.mean(self.elevation.between(0.0, 0.0))))

    def height_m(self, x_m: Values, y_m: Values) -> Array:
        """The ground's height at each place; NaN where it is unknown."""
        grid = self.elevation
        rows, columns = self._middle_m.shape
        row = np.fmin(np.fmax((y_m - float(grid.south_m)) / float(grid.cell_m) + 1, 0), rows - 1)
        column = np.fmin(
            np.fmax((x_m - float(grid.west_m)) / float(grid.cell_m) + 1, 0), columns - 1
        )
        middle_m = self._middle_m.take(row.astype(np.int32) * columns + column.astype(np.int32))
        # Radio paths ask for millions of places, in single precision, and get the same back.
        return np.asarray(middle_m.astype(row.dtype, copy=False) - self.datum_m)

    @cached_property
    def _middle_m(self) -> Array:
        """Halfway between each cell's lowest and highest ground, in a frame of unknown cells."""
        grid = self.elevation
        return np.pad((grid.lowest_m + grid.highest_m) / 2, 1, constant_values=np.nan)

    def doubt_m(self, point: Point) -> float:
        """How far the ground at `point` may be from `height_m`."""
        return float(np.ptp(self.elevation.between(*point))) / 2

    def is_water(self, point: Point) -> bool:
        """Whether there may be water at `point`."""
        return bool(self.elevation.between(*point)[0] <= self.elevation.water_m)

    def hover_m(self, x_m: Values, y_m: Values, altitude_m: float) -> Array:
        """The height nearest to `altitude_m` above the ground at which it is safe to hover."""
        cells, _ = self.elevation.cells(x_m, y_m)
        safe = self._safe(cells).widened(0).within(self._allowed(cells))
        hover_m: Array = np.clip(self.height_m(x_m, y_m) + altitude_m, *safe)
        return hover_m

    @cached_property
    def profile(self) -> Callable[[Position, Position, float], list[Position]]:
        """As few waypoints as keep a straight flight between the clearance and the ceiling."""
        return lru_cache(65_536)(self._profile)  # drones of all speeds and winds share them

    def _profile(self, start: Position, end: Position, altitude_m: float) -> list[Position]:
        shares, cells = self._crossing(start[:2], end[:2])
        if len(shares) == 2:
            return [start, end]
        east_m = end[0] - start[0]
        north_m = end[1] - start[1]
        length_m = math.hypot(east_m, north_m)
        gone_m = length_m * shares[1:-1]
        # The flight is straight from one cell's border to the next, so only borders are looked at.
        wanted = self._wanted(cells, altitude_m).at_borders().smoothed(gone_m).widened(_NARROWEST_M)
        wanted = wanted.reaching(start[2], gone_m).reaching(end[2], length_m - gone_m)
        floor_m, roof_m = wanted.within(self._allowed(cells).at_borders())
        corridor = Corridor(
            np.concatenate([[start[2]], floor_m, [end[2]]]),
            np.concatenate([[start[2]], roof_m, [end[2]]]),
        )
        between = [
            (start[0] + share * east_m, start[1] + share * north_m, height_m)
            for share, height_m in corridor.bends(shares)
        ]
        return [start, *between, end]

    def least_clearance(self, start: Position, end: Position) -> tuple[float, float]:
        """The least height above the ground on a straight flight, and the share flown by then."""
        shares, cells = self._crossing(start[:2], end[:2])
        shares = shares[1:] if end[2] < start[2] else shares[:-1]  # the lower end in each cell
        heights_m = start[2] + shares * (end[2] - start[2]) + self.datum_m
        above_m = heights_m - self.elevation.highest_m[cells]
        return float(above_m.min()), float(shares[above_m.argmin()])

    def beneath(self, track: Array) -> Array:
        """Add a row of ground heights to rows of time, x, y and z, with a point every 150 m."""
        lengths_m = np.hypot(*np.diff(track[1:3]))
        is_over_it = abs(track[3] - self.height_m(track[1], track[2])) < _HIGHEST_M
        is_low = is_over_it[:-1] & is_over_it[1:]
        counts = np.append(np.where(is_low, lengths_m // _SHOWN_EVERY_M, 0).astype(int) + 1, 1)
        columns = np.arange(len(counts))
        between = np.interp(np.arange(counts.sum()), counts.cumsum() - counts, columns)
        dense = np.array([np.interp(between, columns, row) for row in track])
        dense[1:] = dense[1:].round(2)
        return np.vstack([dense, self.height_m(dense[1], dense[2]).round(1)])

    @cached_property
    def impassable(self) -> Array:
        """The cells that are unknown, or too steep to leave any height between the limits."""
        highest_m = _spread(self.elevation.highest_m, np.maximum, 2)
        lowest_m = _spread(self.elevation.lowest_m, np.minimum, 2)
        return ~(highest_m - lowest_m <= self.ceiling_m - self.clearance_m - 2 * PAD_DOUBT_M)

    @cached_property
    def _nearby_m(self) -> tuple[Array, Array]:
        """The lowest and the highest ground in each cell and in those round it."""
        return (
            _spread(self.elevation.lowest_m, np.fmin, 3),
            _spread(self.elevation.highest_m, np.fmax, 3),
        )

    @cached_property
    def _margin_m(self) -> float:
        origin, _ = self.elevation.cells(0.0, 0.0)
        lowest_m, highest_m = (grid[origin] for grid in self._nearby_m)
        doubt_m = max(highest_m - self.datum_m, self.datum_m - lowest_m)
        return PAD_DOUBT_M + float(np.fmin(doubt_m, _MOST_SLOPE_DOUBT_M))

    def _allowed(self, cells: Cells) -> Corridor:
        """The hard limits: the clearance and the ceiling, whatever the pad's true height."""
        return self._corridor(self.elevation.lowest_m, self.elevation.highest_m, cells, PAD_DOUBT_M)

    def _safe(self, cells: Cells) -> Corridor:
        """The same with margins for the cells nearby. Its floor may be above its roof."""
        return self._corridor(*self._nearby_m, cells, self._margin_m)

    def _corridor(
        self, lowest_m: Array, highest_m: Array, cells: Cells, margin_m: float
    ) -> Corridor:
        return Corridor(
            highest_m[cells].astype(float) + self.clearance_m + margin_m - self.datum_m,
            lowest_m[cells].astype(float) + self.ceiling_m - margin_m - self.datum_m,
        )

    def _wanted(self, cells: Cells, altitude_m: float) -> Corridor:
        """The part of the safe corridor that is near the cruising height."""
        safe = self._safe(cells)
        ground_m = (self.elevation.lowest_m[cells] + self.elevation.highest_m[cells]) / 2
        ideal_m = ground_m + (altitude_m - self.datum_m)
        floor_m = np.minimum(ideal_m, safe.roof_m) - _BELOW_M
        roof_m = np.maximum(ideal_m, safe.floor_m) + _ABOVE_M
        return Corridor(np.maximum(floor_m, safe.floor_m), np.minimum(roof_m, safe.roof_m))

    def _crossing(self, start: Point, end: Point) -> tuple[Array, Cells]:
        """Where a line crosses the cells' borders, as shares of its length, and the cells."""
        grid = self.elevation
        borders = [np.array([0.0, 1.0])]
        for first_m, last_m, edge_m in zip(start, end, (grid.west_m, grid.south_m), strict=True):
            first = (first_m - edge_m) / grid.cell_m
            last = (last_m - edge_m) / grid.cell_m
            lines = np.arange(np.floor(min(first, last)) + 1, max(first, last))
            borders.append((lines - first) / (last - first or 1))
        shares = np.unique(np.concatenate(borders).round(9))
        middles = (shares[:-1] + shares[1:]) / 2
        x_m = start[0] + middles * (end[0] - start[0])
        y_m = start[1] + middles * (end[1] - start[1])
        return shares, grid.cells(x_m, y_m)[0]


def _spread(grid: Array, extreme: np.ufunc, size: int) -> Array:
    """The extreme of each `size` × `size` block, which starts one cell south-west of each cell."""
    padded = np.pad(grid, 1, mode="edge")
    rows, columns = grid.shape
    across = reduce(extreme, (padded[:, shift : shift + columns] for shift in range(size)))
    return reduce(extreme, (across[shift : shift + rows] for shift in range(size)))
