"""The height of the ground, on a grid over the local map."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from desim.core.units import Array, Values

type Cells = tuple[Array, Array]  # rows and columns


@dataclass(frozen=True, eq=False)
class Elevation:
    """The lowest and the highest ground in each square cell, in metres above the sea.

    Both grids are indexed `[row, column]`, from the south-west corner at `west_m`, `south_m`.
    Unknown ground is NaN in both.
    """

    lowest_m: Array
    highest_m: Array
    west_m: float
    south_m: float
    cell_m: float
    notes: tuple[str, ...] = ()  # warnings to show to the user
    water_m: float = -np.inf  # the water's level, which the grids hold in place of what is under it

    @classmethod
    def of(
        cls,
        height_m: Callable[[Array, Array], Array],
        bounds_m: tuple[float, float, float, float],
        cell_m: float = 30.0,
    ) -> Self:
        """Smooth ground from a function of x and y, within (west, south, east, north)."""
        west_m, south_m, east_m, north_m = bounds_m
        x_m = np.arange(west_m, east_m + cell_m, cell_m, dtype=float)
        y_m = np.arange(south_m, north_m + cell_m, cell_m, dtype=float)
        grid = height_m(*np.meshgrid(x_m, y_m))
        corners = grid[:-1, :-1], grid[:-1, 1:], grid[1:, :-1], grid[1:, 1:]
        return cls(np.min(corners, axis=0), np.max(corners, axis=0), west_m, south_m, cell_m)

    def cells(self, x_m: Values, y_m: Values) -> tuple[Cells, Array]:
        """The nearest cell to each place, and whether the place is on the grid."""
        row = np.floor((y_m - self.south_m) / self.cell_m).astype(int)
        column = np.floor((x_m - self.west_m) / self.cell_m).astype(int)
        rows, columns = self.highest_m.shape
        nearest = row.clip(0, rows - 1), column.clip(0, columns - 1)
        return nearest, (nearest[0] == row) & (nearest[1] == column)

    def between(self, x_m: Values, y_m: Values) -> tuple[Array, Array]:
        """The lowest and the highest that the ground may be at each place; NaN off the grid."""
        cells, inside = self.cells(np.asarray(x_m), np.asarray(y_m))
        lowest_m = np.where(inside, self.lowest_m[cells], np.nan)
        highest_m = np.where(inside, self.highest_m[cells], np.nan)
        return lowest_m, highest_m
