"""Tracks of moving nodes: tables of times and positions, GPX, and the ONE's movement files."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from desim.core.errors import InputError, unknown
from desim.core.names import unique
from desim.core.units import Array
from desim.formats.tables.columns import LAT, LON, TIME, Fit, Role, recogniser
from desim.formats.tables.crs import are_degrees
from desim.formats.tables.files import FilePath, within
from desim.formats.tables.layers import read_layers
from desim.formats.tables.positions import from_columns
from desim.formats.tables.rows import Row, Rows, Table, check_rows, counted, picked, texts
from desim.formats.tables.table import choose_layer, read_table
from desim.formats.tables.times import (
    in_time_order,
    origin_of,
    read_times_s,
    time_columns,
    timed_rows,
)
from desim.formats.tables.units import METRES, read_measures
from desim.formats.the_one import movement_table
from desim.models.places.geodesy import LocalMap

MAX_ROWS = 2_000_000

_ONE_SECOND_M = 50.0  # two fixes in one second that are further apart are not of one node
_LENGTHS = "m km ft feet metres meters position pos"
_OWNER = Role(
    "name_column",
    "names",
    usual="node walker track trajectory host device tracker vehicle user person agent uav drone",
    vague="id name identifier",
    harmless="number no fid",
)
_EAST = Role("lon_column", "eastings", LON.vague, "", f"e east utm coord coordinate {_LENGTHS}")
_NORTH = Role("lat_column", "northings", LAT.vague, "", f"n north utm coord coordinate {_LENGTHS}")
_HEIGHT = Role(
    "height_column",
    "heights",
    usual="z height agl up",
    vague="",
    harmless=f"above ground relative alt altitude cm {_LENGTHS}",
)
_ALTITUDE = Role(
    "height_column",
    "altitudes",
    usual="alt altitude ele elevation",
    vague="",
    harmless=f"gps msl amsl above sea level {_LENGTHS}",
)


@dataclass(frozen=True, eq=False)
class TrackLog:
    """Where a node was at each time."""

    times_s: Array  # rising
    positions_m: Array  # a row for each time: east, north and up
    notes: tuple[str, ...] = ()  # warnings about the whole file, to show to the user
    origin_s: float = 0.0  # the file's own time where `times_s` is 0; for dates, since 1970


def read_track(path: FilePath, land: LocalMap | None = None, **options: Any) -> TrackLog:
    """Read one track, with times from 0 at its first row. It has the keywords of `read_tracks`."""
    tracks = read_tracks(path, land, **options)
    if len(tracks) > 1:
        names = ", ".join(tracks)[:300]
        raise InputError(f"{path}: {len(tracks):,} tracks; set track to one of: {names}")
    (log,) = tracks.values()
    first_s = log.times_s[0]
    return replace(log, times_s=(log.times_s - first_s).round(6), origin_s=log.origin_s + first_s)


def read_tracks(
    path: FilePath,
    land: LocalMap | None = None,
    *,
    track: str | None = None,
    name_column: str | None = None,
    time_column: str | None = None,
    lat_column: str | None = None,
    lon_column: str | None = None,
    height_column: str | None = None,
    time_format: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
) -> dict[str, TrackLog]:
    """Read the track of each node, or only `track`, in the order in which the file names them.

    They share one clock, on which plain seconds stay as they are and dates count from the earliest.
    Degrees are placed on `land`, or else on a map whose centre is the earliest position.
    """
    notes: list[str] = []
    with within(path):
        chosen = [name_column, time_column, lat_column, lon_column, height_column]
        table, (zero_s, *zero_m) = _open(path, chosen, encoding, layer)
        if not table.rows:
            raise InputError("no positions in the file")
        clock = time_columns(table, time_column)
        table = replace(table, rows=timed_rows(table, clock, notes))
        name_column = _name_column(table, name_column, clock[-1])
        if track is not None:
            names, owners = _owners(table.rows, name_column, path)
            if str(track) not in names:
                raise unknown("track", track, names)
            table = replace(table, rows=picked(table.rows, owners == names.index(str(track))))
        if in_metres := not (lat_column or lon_column) and _metre_columns(table):
            rows = table.rows
        else:
            rows, lat, lon, skipped, *_ = from_columns(table, lat_column, lon_column, None)
            notes += skipped
        names, owners = _owners(rows, name_column, path)
        times_s = read_times_s(rows, clock, time_format, in_sequence=len(names) == 1)
        if in_metres:
            xy_m = _from_metres(rows, *in_metres) - zero_m
        else:
            land = land or LocalMap(lat[times_s.argmin()], lon[times_s.argmin()])
            xy_m = np.column_stack(land.to_xy(lat, lon))
        heights_m = _heights_m(replace(table, rows=rows), height_column, notes)
        positions_m = np.column_stack([xy_m, heights_m])
        order = _fixes(rows, times_s, positions_m, owners, _is_gpx(path), notes)
    origin_s = zero_s or origin_of(times_s[order])
    elapsed_s = (times_s - origin_s).round(6)
    return {
        names[owners[own[0]]]: TrackLog(elapsed_s[own], positions_m[own], tuple(notes), origin_s)
        for own in np.split(order, 1 + np.flatnonzero(np.diff(owners[order])))
    }


def _open(
    path: FilePath, chosen: list[str | None], encoding: str | None, layer: str | None
) -> tuple[Table, list[float]]:
    """The file's table, and the time, x and y that it counts from."""
    if _is_gpx(path):
        return _gpx_table(path, layer), [0, 0, 0]
    if movement := movement_table(path, MAX_ROWS, encoding, layer):
        return movement
    known = recogniser([TIME, LAT, LON, _EAST, _NORTH], chosen)
    return read_table(path, known, MAX_ROWS, encoding, layer), [0, 0, 0]


def _is_gpx(path: FilePath) -> bool:
    return Path(path).suffix.lower() == ".gpx"


def _gpx_table(path: FilePath, layer: str | None) -> Table:
    """The points of a GPX file, with their coordinates and their track's name as columns."""
    layers = {one.name: one for one in read_layers(path, MAX_ROWS)}
    points = layers[choose_layer(list(layers), list(layers), layer or "track_points")]
    kind = points.name.removesuffix("_points")  # a track or a route, unless these are waypoints
    lines = layers[f"{kind}s"].table.rows if f"{kind}s" in layers else [Row("", {})]
    names = unique(line.cell("name") or f"track {number}" for number, line in enumerate(lines, 1))
    rows = []
    for row, point in zip(points.table.rows, points.shapes, strict=True):
        lon, lat = point.bounds[:2] if point else (None, None)
        name = names[int(row.cell(f"{kind}_fid") or 0)]
        rows.append(Row(row.place, {**row.values, "lat": lat, "lon": lon, "track": name}))
    columns = [column for column in points.table.columns if not _OWNER.fit(column)]
    return Table([*columns, "lat", "lon", "track"], rows)


def _name_column(table: Table, chosen: str | None, clock: str) -> str | None:
    """The column that says whose track a row is in. A `chosen` of "" means that there is none."""

    def tells_tracks(column: str) -> bool:
        """A column that is blank does not, nor does one that numbers the rows of one track."""
        names = set(texts(table.rows, column))
        if len(names) > max(1, 0.9 * len(table.rows)):
            return len(names) > len(set(texts(table.rows, clock)))
        return any(names)

    if chosen is not None:
        return _OWNER.find(table, chosen) if chosen else None
    return _OWNER.find(replace(table, columns=list(filter(tells_tracks, _OWNER.fits(table)))), None)


def _owners(rows: Rows, column: str | None, path: FilePath) -> tuple[list[str], Array]:
    """The names of the tracks, and each row's index among them. A lone one has the file's name."""
    cells = texts(rows, column) if column else [Path(path).stem] * len(rows)
    numbers = {name: number for number, name in enumerate(dict.fromkeys(cells))}
    owners = np.fromiter(map(numbers.get, cells), int)
    advice = "is no name; name the track in each row, or set name_column='' if there is only one"
    check_rows(rows, column, owners == numbers.get(""), advice)
    return list(numbers), owners


def _metre_columns(table: Table) -> list[str]:
    """The columns headed x and y, unless there are latitudes or longitudes."""
    if any(fit >= Fit.USUAL for role in (LAT, LON) for fit in role.fits(table).values()):
        return []
    east = _EAST.find(table, None)
    north = _NORTH.find(table, None)
    return [east, north] if east and north else []


def _from_metres(rows: Rows, east: str, north: str) -> Array:
    xy_m = read_measures(rows, [east, north], METRES)
    x_m, y_m = xy_m[~np.isnan(xy_m).any(axis=1)].T
    barely_moves = len(x_m) and 0 < np.hypot(np.ptp(x_m), np.ptp(y_m)) < 1
    if barely_moves and are_degrees(y_m, x_m).all() and not METRES.search(east):
        raise InputError(
            f"{east} and {north} look like degrees; set lat_column={north} and lon_column={east}, "
            "or head them x_m and y_m"
        )
    return xy_m


def _heights_m(table: Table, chosen: str | None, notes: list[str]) -> Array:
    column = _HEIGHT.find(table, chosen)
    if column is not None and (chosen or any(row.cell(column) for row in table.rows)):
        return read_measures(table.rows, [column], METRES)[:, 0]
    for altitude in _ALTITUDE.ranked(table)[:1]:
        if any(row.cell(altitude) for row in table.rows):
            notes.append(
                f"the track keeps to the ground, as {altitude} may be above the sea; "
                f"if it is above the ground, set height_column={altitude}"
            )
    return np.zeros(len(table.rows))


def _fixes(
    rows: Rows, times_s: Array, positions_m: Array, owners: Array, is_gpx: bool, notes: list[str]
) -> Array:
    """The indices of the rows that have a whole position, by track and then by time."""
    is_whole = np.isfinite(positions_m).all(axis=1)
    if not is_whole.any():
        raise InputError("no row has a whole position")
    if not is_whole.all():
        notes.append(f"skipped {counted(picked(rows, ~is_whole))} without a whole position")
    whole = np.flatnonzero(is_whole)
    rows = picked(rows, whole)

    # A receiver may give several fixes a second, and write the time in whole seconds.
    has_seconds = np.diff(np.unique(times_s)).min(initial=np.inf) <= 1
    within_m = math.inf if is_gpx else _ONE_SECOND_M * has_seconds

    def are_near(one: int, other: int) -> bool:
        return bool(math.dist(*positions_m[whole[[one, other]]]) <= within_m)

    try:
        return whole[in_time_order(rows, times_s[whole], owners[whole], are_near, notes)]
    except InputError as error:
        raise InputError(f"{error}; if these are two tracks, set name_column") from None
