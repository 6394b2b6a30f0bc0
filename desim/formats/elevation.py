"""The ground under a local map, from a raster or a folder of tiles."""

import math
from dataclasses import replace
from pathlib import Path
from textwrap import shorten
from typing import Any

import numpy as np

from desim.core.errors import InputError
from desim.core.units import Array
from desim.formats.rasters import NotHeights, Raster
from desim.formats.tables.files import FilePath, within
from desim.models.places.elevation import Elevation
from desim.models.places.geodesy import LocalMap

MAX_CELLS = 16_000_000  # two grids of these take 128 MB
MAX_SIDE_M = 3e6
MAX_TILES = 5_000
MIN_CELL_M = 10.0

_SUFFIXES = (".hgt", ".hgt.zip", ".hgt.gz", ".tif", ".tiff", ".dt0", ".dt1", ".dt2", ".asc", ".img")
_PATCH_CELLS = 256  # the side of the patch that is worked out at one time
_PATCH_PIXELS = 2_048  # the side of the window that is read at one time
_KNOTS = np.linspace(0, 1, 4)  # where a patch is projected exactly; a cubic gives the rest
_DISAGREEMENT_M = 3.0  # the mean gap between two rasters' ranges of height in the same cells
_POLDER_M = -10.0  # dry land that is no lower than this may lie beside the sea
_LOWEST_LAND_M = -500.0
_HIGHEST_SEA_M = 90.0  # above the ellipsoid


def read_elevation(
    path: FilePath,
    land: LocalMap,
    bounds_m: tuple[float, float, float, float],
    water_level_m: float | None = None,
    voids_are_sea: bool = False,
) -> Elevation:
    """The ground within `bounds_m` (west, south, east, north), from a raster or a folder of them.

    Each cell gets the lowest and the highest of all the pixels that it touches, so no peak is lost.
    A cell that touches a void, or ground that no raster covers, is unknown unless `voids_are_sea`.
    Ground below `water_level_m` is raised to it. By default that is 0 m, unless the map's centre
    lies below the sea.
    """
    west_m, south_m, east_m, north_m = bounds_m
    width_m = east_m - west_m
    length_m = north_m - south_m
    if not (0 <= width_m <= MAX_SIDE_M and 0 <= length_m <= MAX_SIDE_M):
        raise InputError(
            f"the area must be from 0 to {MAX_SIDE_M / 1e3:,.0f} km each way, "
            f"not {width_m / 1e3:,.0f} by {length_m / 1e3:,.0f}; check the sites' coordinates"
        )
    with within(path):
        tiles, notes = _open_tiles(Path(path).expanduser())
        area = _knots(land, (west_m, east_m), (south_m, north_m))
        tiles = [tile for tile in tiles if _overlaps(tile, tile.locate(*area))]
        if not tiles:
            raise _no_ground(land)
        by_datum = {tile.is_ellipsoidal: tile.file.name for tile in tiles}
        if len(by_datum) > 1:
            raise InputError(
                f"{by_datum[True]} counts its heights from the ellipsoid, and {by_datum[False]} "
                "does not; convert them to one vertical datum, or keep only one kind"
            )
        pixel_m = min(_pixel_m(tile, land) for tile in tiles)
        cell_m = max(pixel_m / 2, math.sqrt(width_m * length_m / MAX_CELLS), MIN_CELL_M)
        grids_m = np.empty((2, int(length_m / cell_m) + 1, int(width_m / cell_m) + 1), np.float32)
        ground = Elevation(grids_m[0], grids_m[1], west_m, south_m, cell_m, notes)
        side = int(np.clip(_PATCH_PIXELS * pixel_m / cell_m, 1, _PATCH_CELLS))
        _fill(ground, tiles, land, side, voids_are_sea)
        if not np.isfinite(ground.highest_m).any():
            raise _no_ground(land)
        if True in by_datum and water_level_m is None and (ground.lowest_m < _HIGHEST_SEA_M).any():
            raise InputError(
                f"{by_datum[True]} counts its heights from the ellipsoid, so the sea's level is "
                "not known; set water_level_m, or give heights above the sea"
            )
    return _flooded(ground, water_level_m)


def _flooded(ground: Elevation, level_m: float | None) -> Elevation:
    """Put the water's surface in place of its floor, which some rasters hold."""
    notes = ground.notes
    if level_m is None:
        _, base_m = ground.between(0, 0)
        level_m = float(base_m) if -math.inf < base_m < 0 else 0.0
        if level_m < _POLDER_M:
            is_void = ground.lowest_m < _LOWEST_LAND_M
            ground.lowest_m[is_void] = ground.highest_m[is_void] = np.nan
            note = f"the base is {-level_m:.0f} m below the sea, so all ground is taken as dry"
            return replace(ground, notes=(*notes, f"{note}; if not, set water_level_m"))
        if (np.isfinite(ground.lowest_m) & (ground.lowest_m < _POLDER_M)).any():
            notes += (f"ground below {level_m:.0f} m is taken as sea; if not, set water_level_m",)
    for grid_m in ground.lowest_m, ground.highest_m:
        grid_m.clip(level_m, out=grid_m)
    return replace(ground, notes=notes, water_m=level_m)


def _fill(ground: Elevation, tiles: list[Raster], land: LocalMap, side: int, is_sea: bool) -> None:
    """Work out the grid in square patches of `side` cells, so that memory stays bounded."""
    rows, columns = ground.highest_m.shape
    x_m = [ground.west_m + ground.cell_m * column for column in range(columns + 1)]
    y_m = [ground.south_m + ground.cell_m * row for row in range(rows + 1)]
    for south in range(0, rows, side):
        north = min(south + side, rows)
        try:
            for west in range(0, columns, side):
                east = min(west + side, columns)
                knots = _knots(land, (x_m[west], x_m[east]), (y_m[south], y_m[north]))
                lowest_m, highest_m = _patch(tiles, knots, north - south, east - west, is_sea)
                ground.lowest_m[south:north, west:east] = lowest_m
                ground.highest_m[south:north, west:east] = highest_m
        finally:
            for tile in tiles:  # so that few files are open at once
                tile.close()


def _open_tiles(path: Path) -> tuple[list[Raster], tuple[str, ...]]:
    if path.is_file():
        return [Raster(path)], ()
    if not path.is_dir():
        raise InputError("no such file or folder")
    files = sorted(
        file
        for file in path.rglob("[!.]*")
        if file.name.lower().endswith(_SUFFIXES) and file.is_file()
    )
    if len(files) > MAX_TILES:
        raise InputError(f"more than the limit of {MAX_TILES:,} tiles; keep only those you need")
    tiles = []
    pictures = []
    for file in files:
        try:
            tiles.append(Raster(file))
        except NotHeights:
            pictures.append(file.name)
    if not tiles:
        raise InputError("no tiles of heights in the folder; it should hold .hgt or .tif files")
    note = f"passed over rasters that hold no heights: {shorten(', '.join(pictures), 200)}"
    return tiles, (note,) if pictures else ()


def _no_ground(land: LocalMap) -> InputError:
    lat = math.floor(land.lat)
    lon = math.floor(land.lon)
    tile = f"{'N' if lat >= 0 else 'S'}{abs(lat):02}{'E' if lon >= 0 else 'W'}{abs(lon):03}.hgt"
    return InputError(
        f"no heights for the area round {land.lat:.3f}, {land.lon:.3f}; "
        f"give a raster that covers it, such as the SRTM tile {tile}"
    )


def _knots(land: LocalMap, x_m: tuple[float, float], y_m: tuple[float, float]) -> Array:
    """The latitudes and the longitudes of a small lattice that spans a rectangle."""
    lattice_m = np.meshgrid(np.interp(_KNOTS, (0, 1), x_m), np.interp(_KNOTS, (0, 1), y_m))
    return np.array(land.to_lat_lon(*lattice_m))


def _overlaps(tile: Raster, knots: Array) -> bool:
    """Whether a tile may lie under a lattice of its pixels, whose sides bulge a little."""
    if not np.isfinite(knots).all():
        return False
    first = knots.min(axis=(1, 2))
    last = knots.max(axis=(1, 2))
    bulge = 0.02 * (last - first)
    return bool((last + bulge >= 0).all() and (first - bulge < tile.shape).all())


def _pixel_m(tile: Raster, land: LocalMap) -> float:
    """The shorter side of the tile's pixels, at the centre of the map."""
    square_metre = tile.locate(*_knots(land, (0, 1), (0, 1)))
    east = square_metre[:, 0, -1] - square_metre[:, 0, 0]
    north = square_metre[:, -1, 0] - square_metre[:, 0, 0]
    return float(1 / np.hypot(east, north).max())


def _patch(
    tiles: list[Raster], knots: Array, rows: int, columns: int, is_sea: bool
) -> tuple[Array, Array]:
    """The lowest and the highest ground in each cell of a patch, from all the tiles under it.

    If what is unknown `is_sea`, its floor is at −∞.
    """
    lowest_m, highest_m = np.full((2, rows, columns), np.nan, np.float32)
    covered = np.zeros((rows + 1, columns + 1), bool)  # the cells' corners
    names: list[str] = []
    for tile in tiles:
        pixels = tile.locate(*knots)
        if not _overlaps(tile, pixels):
            continue
        corners = _cubic(rows) @ pixels @ _cubic(columns).T
        low_m, high_m, known = _extremes(tile, np.floor(corners).astype(np.int32), is_sea)
        gaps_m = np.maximum(low_m - highest_m, lowest_m - high_m).clip(0)
        gaps_m = gaps_m[_over_corners(np.logical_and, covered & known) & ~np.isnan(gaps_m)]
        if gaps_m.sum() > _DISAGREEMENT_M * gaps_m.size:
            raise InputError(
                f"{tile.file.name} and {', '.join(names)} give different heights for the same "
                "ground; keep only one survey in the folder, and no rasters of errors or quality"
            )
        names.append(tile.file.name)
        lowest_m = np.fmin(lowest_m, low_m)
        highest_m = np.fmax(highest_m, high_m)
        covered |= known
    unknown = ~_over_corners(np.logical_and, covered)
    lowest_m[unknown] = -np.inf if is_sea else np.nan
    highest_m[unknown] = np.fmax(highest_m[unknown], -np.inf) if is_sea else np.nan
    return lowest_m, highest_m


def _cubic(cells: int) -> Array:
    """The weights that carry values at the knots to the corners of a line of cells."""
    shares = np.linspace(0, 1, cells + 1)
    weights: Array = np.vander(shares, len(_KNOTS)) @ np.linalg.inv(np.vander(_KNOTS))
    return weights


def _over_corners(combine: np.ufunc, corners: Array) -> Array:
    """For each cell, the values at its four corners combined."""
    sides = combine(corners[..., :-1], corners[..., 1:])
    cells: Array = combine(sides[..., :-1, :], sides[..., 1:, :])
    return cells


def _extremes(tile: Raster, corners: Array, skip_voids: bool) -> tuple[Array, Array, Array]:
    """The lowest and highest of one tile's pixels under each cell, and the corners that it knows.

    `corners` holds the row and the column of the pixel under each corner of each cell.
    """
    pixels = corners.clip(0, np.reshape(tile.shape, (2, 1, 1)) - 1, dtype=np.int32)
    inside = (pixels == corners).all(axis=0)
    start = pixels.min(axis=(1, 2))
    stop = pixels.max(axis=(1, 2)) + 1
    heights_m = tile.read_m((start[0], stop[0]), (start[1], stop[1]))
    pixels -= start.reshape(2, 1, 1)
    known = inside & ~np.isnan(heights_m[pixels[0], pixels[1]])

    # In blocks of pixels that are as wide as a cell, no cell touches more than two each way.
    first = _over_corners(np.minimum, pixels)
    last = _over_corners(np.maximum, pixels)
    block = (last - first).max(axis=(1, 2), initial=1, keepdims=True)
    top, left = first // block
    bottom, right = last // block
    touched = _over_corners(np.logical_or, inside)

    def over_cells(combine: Any) -> Array:
        blocks_m = heights_m
        for axis, size in enumerate(block.flat):
            blocks_m = combine.reduceat(blocks_m, range(0, blocks_m.shape[axis], size), axis)
        upper_m = combine(blocks_m[top, left], blocks_m[top, right])
        lower_m = combine(blocks_m[bottom, left], blocks_m[bottom, right])
        return np.asarray(np.where(touched, combine(upper_m, lower_m), np.nan))

    least, most = (np.fmin, np.fmax) if skip_voids else (np.minimum, np.maximum)
    return over_cells(least), over_cells(most), known
