"""What is the same on the map in every run of a case: the places, the relief and the zones."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from desim.core.units import Array
from desim.experiments.results import ResultTables
from desim.report.style import NO_SERVICE, RELIEF_TINTS
from desim.report.words import Case

STAGES = {
    "before": "Before the disaster",
    "after": "Just after the disaster",
    "restored": "With the new cells",
    "at_end": "At the end of the day",
}
_NO_SERVICE_RGBA = np.array(list(bytes.fromhex(NO_SERVICE[1:])))
_SUN = np.array([-0.5, 0.5, 0.707])  # from the north-west, as on printed maps
_STEEPENING = 2  # gentle hills would hardly cast a shade


class Raster(NamedTuple):
    """An image on the map, with north at the top."""

    rgba: Array
    extent_m: Any  # west, east, south and north


class Relief(NamedTuple):
    """The ground as an image, and its range of heights above the sea."""

    image: Raster
    lowest_m: float
    highest_m: float


class ZoneOutline(NamedTuple):
    """A no-fly zone. Its outline runs anticlockwise, and any holes after it clockwise."""

    name: str
    rings: list[Array]


class Area:
    """One case's ground. Each part is empty if the results have no table for it."""

    def __init__(self, results: ResultTables, case: Case) -> None:
        self._results = results
        self._case = case

    @cached_property
    def places(self) -> pd.DataFrame:
        """`place`, `x_m`, `y_m`, `people`, and whether it is `reachable` or else the `reason`."""
        places = self.table("places", "place", "x_m", "y_m")
        sites = self.table("sites", "name", "people", reachable=True, reason="")
        if sites.empty:
            return places.assign(people=np.nan, reachable=True, reason="")
        return places.join(sites.drop_duplicates("name").set_index("name"), on="place")

    @cached_property
    def distances_m(self) -> Array:
        """To each place from the base: a real map's origin, or else where the mission starts."""
        base_m = np.zeros(2)
        results = self._results
        if results.has("service") and results.manifest["traced"] and not results.has("base"):
            trace = results.trace(**self._case)
            if len(choosers := trace.table("choices")["node"]):
                base_m += trace.position(choosers.iloc[0], 0)[:2]
        offsets_m = self.places[["x_m", "y_m"]].to_numpy(float) - base_m
        return np.asarray(np.linalg.norm(offsets_m, axis=1))

    @cached_property
    def is_near(self) -> Array:
        """Which places the map starts with. Far ones, out of range, would shrink all the rest."""
        reach_m = self.distances_m[self.places["reachable"].to_numpy(bool)].max(initial=0)
        return np.asarray(self.distances_m <= (max(2.5 * reach_m, 1000) if reach_m else np.inf))

    @cached_property
    def zones(self) -> list[ZoneOutline]:
        """The no-fly zones."""
        zones: list[ZoneOutline] = []
        for _, corners in self.table("zones", "zone", "ring", "hole", "x_m", "y_m").groupby("ring"):
            is_hole = corners["hole"].iloc[0]
            if not is_hole:
                zones.append(ZoneOutline(corners["zone"].iloc[0], []))
            ring = corners[["x_m", "y_m"]].to_numpy(float)
            x_m, y_m = ring.T
            is_clockwise = x_m @ np.roll(y_m, 1) > y_m @ np.roll(x_m, 1)
            zones[-1].rings.append(ring if is_clockwise == is_hole else ring[::-1])
        return zones

    @cached_property
    def relief(self) -> Relief | None:
        """The ground, tinted by height and shaded by slope; None if it is level or unknown."""
        table = self.table("relief", "x_m", "y_m", "ground_m")
        if table["ground_m"].nunique() < 2:
            return None
        grid = table.pivot(index="y_m", columns="x_m", values="ground_m")
        if min(grid.shape) < 2:
            return None
        grid += self.table("flying", elevation_m=0.0)["elevation_m"].sum()  # the base's own
        return _shaded(grid)

    @cached_property
    def coverage(self) -> dict[str, Raster]:
        """Where phones have no service, at each of the `STAGES` of a day with towers down."""
        if (table := self.table("coverage", "x_m", "y_m", *STAGES)).empty:
            return {}
        grid = table.pivot(index="y_m", columns="x_m")
        return {
            stage: _raster(grid[stage], _NO_SERVICE_RGBA * ~grid[stage].to_numpy(bool)[..., None])
            for stage in STAGES
        }

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """The ground and the line of sight from each site to its cell, with towers down."""
        return self.table("profiles", "place", "cell", "distance_m", "ground_m", "ray_m")

    def table(self, name: str, *required: str, **defaults: Any) -> pd.DataFrame:
        """These columns of a table. It is empty if the results do not have it."""
        table = pd.DataFrame()
        if self._results.has(name):
            table = self._results.table(name, **self._case).reset_index(drop=True)
        missing = {column: value for column, value in defaults.items() if column not in table}
        return table.assign(**missing).reindex(columns=[*required, *defaults])


def _raster(grid: Any, rgba: Array) -> Raster:
    """An image with a pixel for each cell of a grid, whose rows run from south to north."""
    edges_m = []
    for centres_m in grid.columns, grid.index:
        half_m = (centres_m[1] - centres_m[0]) / 2
        edges_m += [float(centres_m[0] - half_m), float(centres_m[-1] + half_m)]
    return Raster(rgba.astype(np.uint8)[::-1], edges_m)


def _shaded(grid: pd.DataFrame) -> Relief:
    ground_m = grid.to_numpy()
    lowest_m = float(np.nanmin(ground_m))
    highest_m = float(np.nanmax(ground_m))
    stops_m = np.linspace(lowest_m, highest_m, len(RELIEF_TINTS))
    tints = np.array([list(bytes.fromhex(tint[1:])) for tint in RELIEF_TINTS])
    tint = np.dstack([np.interp(ground_m, stops_m, part) for part in tints.T])

    north_slope, east_slope = np.nan_to_num(np.gradient(_STEEPENING * ground_m, *grid.axes))
    normal = np.dstack([-east_slope, -north_slope, np.ones_like(ground_m)])
    light = normal @ _SUN / np.linalg.norm(normal, axis=2) / _SUN[2]  # 1 on level ground
    rgb = np.nan_to_num(tint * (0.7 + 0.3 * light[..., None])).clip(0, 255)
    return Relief(_raster(grid, np.dstack([rgb, 255 * np.isfinite(ground_m)])), lowest_m, highest_m)
