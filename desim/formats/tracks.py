"""Tracks of moving nodes: tables of times and positions, and GPX."""

from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from desim.core.errors import InputError
from desim.core.units import Array
from desim.formats.tables.columns import ALTITUDE, HEIGHT, LAT, LON, TIME, Fit, recogniser, words
from desim.formats.tables.crs import FOOT_M, are_degrees
from desim.formats.tables.files import FilePath, within
from desim.formats.tables.layers import read_layers
from desim.formats.tables.numbers import read_numbers
from desim.formats.tables.positions import from_columns
from desim.formats.tables.table import Row, Table, choose_layer, counted, read_table
from desim.formats.tables.times import read_timeline, time_columns
from desim.models.places.geodesy import LocalMap

MAX_ROWS = 500_000


@dataclass(frozen=True, eq=False)
class TrackLog:
    """Where a node was at each time."""

    times_s: Array  # rising, from 0 at the first row
    positions_m: Array  # a row for each time: east, north and up
    notes: tuple[str, ...] = ()  # warnings to show to the user


def read_track(
    path: FilePath,
    land: LocalMap | None = None,
    *,
    time_column: str | None = None,
    lat_column: str | None = None,
    lon_column: str | None = None,
    height_column: str | None = None,
    time_format: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
) -> TrackLog:
    """Read a track, whose positions are `x` and `y` in metres, or latitudes and longitudes.

    Degrees are placed on `land`, or else on a map whose centre is the first position.
    """
    with within(path):
        if Path(path).suffix.lower() == ".gpx":
            table = _gpx_table(path, layer)
        else:
            chosen = [time_column, lat_column, lon_column, height_column]
            table = read_table(
                path, recogniser([TIME, LAT, LON], chosen), MAX_ROWS, encoding, layer
            )
        if not table.rows:
            raise InputError("no positions in the file")
        rows, times_s, notes = read_timeline(
            table.rows, time_columns(table, time_column), time_format
        )
        table = replace(table, rows=rows)
        if lat_column or lon_column or not _is_in_metres(table):
            xy_m = _from_degrees(table, land, lat_column, lon_column)
        else:
            xy_m = _from_metres(table)
        positions_m = np.column_stack([xy_m, _heights_m(table, height_column, notes)])
        is_whole = ~np.isnan(positions_m).any(axis=1)
        if not is_whole.any():
            raise InputError("no row has a whole position")
    if not is_whole.all():
        notes.append(f"skipped {counted(list(compress(rows, ~is_whole)))} without a whole position")
    times_s = times_s[is_whole]
    return TrackLog(times_s - times_s[0], positions_m[is_whole], tuple(notes))


def _gpx_table(path: FilePath, layer: str | None) -> Table:
    """The points of a GPX track, with their coordinates as columns."""
    layers = {one.name: one for one in read_layers(path, MAX_ROWS)}
    points = layers[choose_layer(list(layers), list(layers), layer or "track_points")]
    rows = []
    for row, point in zip(points.table.rows, points.shapes, strict=True):
        lon, lat = point.bounds[:2] if point else (None, None)
        rows.append(Row(row.place, {**row.values, "lat": lat, "lon": lon}))
    return Table([*points.table.columns, "lat", "lon"], rows)


def _is_in_metres(table: Table) -> bool:
    """Whether the coordinates are headed x and y, and not latitude and longitude."""
    return all(set(role.fits(table).values()) == {Fit.VAGUE} for role in (LAT, LON))


def _from_metres(table: Table) -> Array:
    east = LON.find(table, None) or ""
    north = LAT.find(table, None) or ""
    xy_m = read_numbers(table.rows, [east, north], "m")
    x_m, y_m = xy_m[~np.isnan(xy_m).any(axis=1)].T
    barely_moves = len(x_m) and 0 < np.hypot(np.ptp(x_m), np.ptp(y_m)) < 1
    if barely_moves and are_degrees(y_m, x_m).all() and "m" not in words(east):
        raise InputError(
            f"{east} and {north} look like degrees; set lat_column={north} and lon_column={east}, "
            "or head them x_m and y_m"
        )
    return xy_m


def _from_degrees(
    table: Table, land: LocalMap | None, lat_column: str | None, lon_column: str | None
) -> Array:
    """Metres on the map for each row, with NaN where it has no coordinates."""
    positions = from_columns(table, lat_column, lon_column, None)
    land = land or LocalMap(positions.lat[0], positions.lon[0])
    placed = {row.place for row in positions.rows}
    is_placed = [row.place in placed for row in table.rows]
    xy_m = np.full((len(table.rows), 2), np.nan)
    xy_m[is_placed] = np.column_stack(land.to_xy(positions.lat, positions.lon))
    return xy_m


def _heights_m(table: Table, chosen: str | None, notes: list[str]) -> Array:
    column = HEIGHT.find(table, chosen)
    if column is not None and (chosen or any(row.cell(column) for row in table.rows)):
        unit_m = FOOT_M if words(column) & {"ft", "feet"} else 1.0
        return read_numbers(table.rows, [column], "m")[:, 0] * unit_m
    for altitude in ALTITUDE.ranked(table)[:1]:
        if any(row.cell(altitude) for row in table.rows):
            notes.append(
                f"the track keeps to the ground, as {altitude} may be above the sea; "
                f"if it is above the ground, set height_column={altitude}"
            )
    return np.zeros(len(table.rows))
