"""Lists of towers: any list of sites, or OpenCelliD's cells as they are downloaded."""

import gzip
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from desim.core.errors import InputError, unknown
from desim.core.names import listed, unique
from desim.core.units import Array
from desim.formats.sites import SiteList, open_sites
from desim.formats.tables.columns import LAT, LON, NAME, Role, recogniser
from desim.formats.tables.crs import are_degrees
from desim.formats.tables.files import FilePath, within
from desim.formats.tables.layers import Layer
from desim.formats.tables.positions import from_columns, from_shapes
from desim.formats.tables.rows import Row, Rows, check_rows, picked
from desim.formats.tables.table import check_length, records_table
from desim.formats.tables.units import METRES, SECONDS, Units, read_measures
from desim.models.places.geodesy import EARTH_RADIUS_M, vertical

MAX_TOWERS = 2_000  # within range of the sites

_STATUS = Role("status_column", "towers' status", "status", "", "tower site mast current")
_BACKHAUL = Role("a new heading", "backhaul", "backhaul", "", "type via")
_STATUSES = {
    "up": "up|on|ok|online|on air|in service|active|working|operational|(on )?mains",
    "backup": "(on )?(back ?up|battery|batteries)( power)?",
    "down": "down|off|offline|off air|out of service|outage|failed|destroyed|dead",
}
_OWN_BACKHAUL = "|own|fibre|fiber|microwave|satellite|vsat"
_HOURS = Units(SECONDS.pattern, lambda unit: SECONDS.factor(unit) / 3600)
_GHZ = Units("[gm]hz", lambda unit: 1 if unit[0][0] in "gG" else 0.001)
_FIGURES = {  # the range of each, its headings and its units
    "height_m": (2, 1000, "(antenna|mast|tower)? ?height( ?agl)?|mast", METRES),
    "power_dbm": (0, 70, "(tx|transmit)? ?power", Units("dbm", lambda _: 1)),
    "carrier_ghz": (0.03, 100, "carrier|freq|frequency|band", _GHZ),
    "backup_h": (0, 10_000, "backup|battery", _HOURS),
}
_OTHER_UNITS = "m?w|watts?|dbw|yd|yards|k?hz"
_CELL_COLUMNS = (
    "radio mcc net area cell unit lon lat range samples changeable created updated averageSignal"
)
_FIRST_CELL = rb"\W*(radio\"?,\"?mcc|(GSM|UMTS|CDMA|LTE|NR)(,\d+){4},)"
_NUMBERS = {"cell": int, "samples": int, "lat": float, "lon": float}
_NONE_NEAR = "no towers near the sites; check the file, and tower_range_m"
_ONE_MAST_M = 300.0  # OpenCelliD's positions are estimates from phones


@dataclass(frozen=True, eq=False)
class TowerList:
    """Towers at WGS 84 degrees. What the file does not give is NaN, or blank."""

    names: tuple[str, ...]
    lat: Array
    lon: Array
    status: tuple[str, ...]  # up, backup or down
    backhaul: tuple[str, ...]  # the tower that each relays through; blank if it has its own
    notes: tuple[str, ...]  # warnings to show to the user
    height_m: Array
    power_dbm: Array
    carrier_ghz: Array
    backup_h: Array
    assumed: tuple[str, ...] = ()  # the settings that have filled blanks


def read_towers(
    path: FilePath,
    *,
    near: SiteList | None = None,
    range_m: float = 20_000.0,
    status_column: str | None = None,
    name_column: str | None = None,
    lat_column: str | None = None,
    lon_column: str | None = None,
    operator: int | None = None,
    encoding: str | None = None,
    crs: str | None = None,
    layer: str | None = None,
) -> TowerList:
    """Read the towers that are within `range_m` of a site of `near`, or else all of them.

    `operator` keeps one `net` of an OpenCelliD file.
    """
    with within(path):
        source = _opencellid(Path(path).expanduser(), near, range_m, operator)
        if not source:
            if operator is not None:
                raise InputError("tower_operator is only for OpenCelliD's files; leave it out")
            known = recogniser([NAME, LAT, LON], [name_column, lat_column, lon_column])
            source = open_sites(path, known, encoding, layer)
            if {"mcc", "cell", "samples"} <= set(map(_plain, source.table.columns)):
                raise InputError("OpenCelliD's cells, but saved again; give the file as downloaded")
        table = source.table
        if not table.rows:
            raise InputError(_NONE_NEAR)
        if any(source.shapes) and not lat_column:
            rows, lat, lon, notes, *_ = from_shapes(table.rows, source.shapes, crs or source.crs)
        else:
            rows, lat, lon, notes, *_ = from_columns(table, lat_column, lon_column, crs)
        name_column = NAME.find(table, name_column)
        names = np.array(unique(row.cell(name_column) or f"Tower in {row.place}" for row in rows))
        is_near = _is_near(lat, lon, near, range_m)
        if not is_near.any():
            raise InputError(_NONE_NEAR)
        if not is_near.all():
            notes.append(f"left out as beyond tower_range_m: {listed(names[~is_near])}")
        rows = picked(rows, is_near)
        check_length(rows, MAX_TOWERS)
        kept = tuple(names[is_near].tolist())
        status_column = _STATUS.find(table, status_column)
        statuses = tuple(_status(row, status_column) for row in rows)
        backhaul = _BACKHAUL.find(table, None)
        relays = tuple(_relay(row, backhaul, kept) for row in rows)
        figures: dict[str, Any] = {name: _figure(rows, table.columns, name) for name in _FIGURES}
    return TowerList(kept, lat[is_near], lon[is_near], statuses, relays, tuple(notes), **figures)


def _plain(text: str) -> str:
    return re.sub(r"[\W_]+", " ", text.casefold()).strip()


def _status(row: Row, column: str | None) -> str:
    if column is None:
        return ""
    for status, synonyms in _STATUSES.items():
        if re.fullmatch(synonyms, _plain(row.cell(column))):
            return status
    raise InputError(
        f"{row.place}, {column}: {row.cell(column)[:40]!r} is no status; write up, backup or down"
    )


def _relay(row: Row, column: str | None, names: tuple[str, ...]) -> str:
    cell = row.cell(column)
    if cell in names:
        return cell
    if re.fullmatch(_OWN_BACKHAUL, _plain(cell)):
        return ""
    raise unknown(f"tower within range, for the backhaul in {row.place},", cell, ["own", *names])


def _figure(rows: Rows, columns: list[str], name: str) -> Array:
    """One figure of each tower, from a column whose heading gives both it and its unit."""
    low, high, pattern, units = _FIGURES[name]
    for column in columns:
        if re.fullmatch(f"({pattern}) ({_OTHER_UNITS})", _plain(column)):
            raise InputError(f"the unit of {column!r} is not known; convert it to {name}")
        has_unit = units.stated(column) or "height" in column.lower()
        if has_unit and re.fullmatch(pattern, _plain(units.removed(column))):
            values = read_measures(rows, [column], units)[:, 0]
            is_faulty = (values < low) | (values > high)
            check_rows(rows, column, is_faulty, f"is no {name} from {low} to {high}")
            return values
    return np.full(len(rows), np.nan)


def _is_near(lat: Array, lon: Array, sites: SiteList | None, range_m: float) -> Array:
    if sites is None:
        return np.ones(len(lat), bool)
    tree = KDTree(vertical(sites.lat, sites.lon).T)
    chords, _ = tree.query(vertical(lat, lon).T, distance_upper_bound=range_m / EARTH_RADIUS_M)
    return np.asarray(np.isfinite(chords))


def _opencellid(
    file: Path, near: SiteList | None, range_m: float, operator: int | None
) -> Layer | None:
    """The masts of an OpenCelliD file, which is read a piece at a time. None for any other file."""
    if not file.is_file():
        return None
    try:
        with gzip.open(file) if file.suffix == ".gz" else file.open("rb") as stream:
            start = re.match(_FIRST_CELL, stream.read(100))
        if not start:
            return None
        header = _CELL_COLUMNS.split() if start[2] else None
        pieces = []
        for piece in pd.read_csv(file, names=header, chunksize=200_000, dtype=_NUMBERS):
            lat, lon = piece[["lat", "lon"]].to_numpy().T
            if not are_degrees(lat, lon).all():
                raise ValueError("a position is blank or out of range")
            piece = piece[_is_near(lat, lon, near, range_m)]
            pieces.append(piece if operator is None else piece[piece["net"] == operator])
    except (OSError, EOFError, zlib.error, ValueError, KeyError) as error:
        raise InputError(f"cannot be read ({str(error).strip()}); download it again") from None
    return Layer(records_table(_masts(pd.concat(pieces)).to_dict("records"), "mast", MAX_TOWERS))


def _masts(cells: pd.DataFrame) -> pd.DataFrame:
    """The best-measured cell of each mast. Cells that differ in an added column stay apart."""
    check_length(range(len(cells)), 100 * MAX_TOWERS)
    added = list(cells.columns.difference(_CELL_COLUMNS.split()))
    kinds = cells.groupby(["mcc", *added], dropna=False).ngroup()
    # The sectors of an LTE station differ only in the last byte of their number.
    stations = (cells["cell"] // 256).where(cells["radio"] == "LTE", -1 - cells.index)
    cells = cells.assign(kind=kinds, station=stations).nlargest(len(cells), "samples")
    cells = cells.drop_duplicates(["kind", "net", "station"])
    lat, lon, kind = cells[["lat", "lon", "kind"]].to_numpy().T
    points: Array = np.vstack([vertical(lat, lon), kind]).T
    tree = KDTree(points)
    is_kept = np.ones(len(cells), bool)
    for index, point in enumerate(points):
        if is_kept[index]:
            is_kept[tree.query_ball_point(point, _ONE_MAST_M / EARTH_RADIUS_M)] = False
            is_kept[index] = True
    masts = cells[is_kept]
    return masts.assign(name=masts.get("name", masts["radio"] + " " + masts["cell"].astype(str)))
