"""Lists of shelters, towns or other sites, in the files that agencies keep."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from itertools import compress, zip_longest
from pathlib import Path
from textwrap import shorten
from typing import NamedTuple

import numpy as np
from shapely.geometry.base import BaseGeometry

from desim.core import records
from desim.core.errors import InputError, require
from desim.core.names import unique
from desim.core.units import Array
from desim.formats.priorities import read_priorities
from desim.formats.repeats import each_site_once
from desim.formats.site_state import LAST_VISIT, STATUS, are_closed, last_visits_s
from desim.formats.tables.columns import LAT, LON, NAME, PEOPLE, recogniser
from desim.formats.tables.files import FilePath, is_json, parse_json, read_text, within
from desim.formats.tables.geojson import geojson_features, geojson_layer
from desim.formats.tables.layers import Layer, is_gis_file, joined, read_layers
from desim.formats.tables.numbers import head_count, is_blank
from desim.formats.tables.positions import from_columns, from_shapes
from desim.formats.tables.rows import Row, Rows, Table, counted, drop_total
from desim.formats.tables.table import (
    SPREADSHEETS,
    Known,
    check_length,
    choose_layer,
    csv_table,
    json_table,
    refuse_layer,
    sheet_table,
)
from desim.models.places.geodesy import central_site, distance_m

MAX_SITES = 20_000
MAX_PEOPLE = 5_000_000  # at one site

_GPX_PATHS = "routes", "tracks", "route_points", "track_points"


class LeftOut(NamedTuple):
    """A site of the file that cannot be planned for."""

    name: str
    people: int  # 0 if the file does not say
    reason: str  # "closed" or "no coordinates"


@dataclass(frozen=True, eq=False)
class SiteList:
    """The open sites that have coordinates, in the order of their file, at WGS 84 degrees."""

    names: tuple[str, ...]
    lat: Array
    lon: Array
    people: Array
    notes: tuple[str, ...] = ()  # warnings to show to the user
    priority: Array = field(default_factory=lambda: np.zeros(0))  # highest first; 0 is ordinary
    left_out: tuple[LeftOut, ...] = ()
    last_visit_s: Array | None = None  # from today's midnight; −∞ for a site that has had none

    def __post_init__(self) -> None:
        if not len(self.priority):
            object.__setattr__(self, "priority", np.zeros(len(self.names)))

    def left_out_table(self) -> dict[str, Array]:
        """`left_out`, as a table for the results."""
        return records.table(LeftOut._fields, self.left_out)


def read_sites(
    path: FilePath,
    *,
    name_column: str | None = None,
    lat_column: str | None = None,
    lon_column: str | None = None,
    people_column: str | None = None,
    people_per_site: int | None = None,
    priority_column: str | None = None,
    priority_order: str | None = None,
    status_column: str | None = None,
    last_visit_column: str | None = None,
    date: date | None = None,
    encoding: str | None = None,
    crs: str | None = None,
    layer: str | None = None,
) -> SiteList:
    """Read a site list. Each keyword is also a setting, which messages name when it is needed.

    A blank `status_column` or `last_visit_column` ignores a column that has one of the usual names.
    """
    if people_per_site is not None:
        require("people_per_site", people_per_site, 0, MAX_PEOPLE)
        if people_per_site % 1:
            raise InputError(f"people_per_site must be a whole number, not {people_per_site}")
    if priority_order is not None and priority_column is None:
        raise InputError("priority_order needs priority_column, the column that it puts in order")
    chosen = [name_column, lat_column, lon_column, people_column, priority_column]
    with within(path):
        source = open_sites(path, recogniser([NAME, LAT, LON, PEOPLE], chosen), encoding, layer)
        table = source.table
        notes = [] if source.shapes else drop_total(table.rows)
        if not table.rows:
            raise InputError("no sites in the file")
        if any(source.shapes) and not (lat_column or lon_column):
            positions = from_shapes(table.rows, source.shapes, crs or source.crs)
        else:
            positions = from_columns(table, lat_column, lon_column, crs)
        unlocated = _without_coordinates(source, positions.rows)
        name_column = NAME.find(table, name_column)
        positions = each_site_once(table, positions, name_column)
        notes += positions.notes
        status = None if status_column == "" else STATUS.find(table, status_column)
        rows = [*positions.rows, *unlocated]
        is_closed = are_closed(rows, status, bool(status_column), notes)
        is_open = ~is_closed[: len(positions.rows)]
        if not is_open.any():
            raise InputError(
                f"{status} says that every site is closed; set status_column= to ignore it"
            )
        names = _names(table, positions.rows, name_column, notes)
        priority = np.zeros(len(names))
        if priority_column is not None:
            priority, note = read_priorities(table, positions.rows, priority_column, priority_order)
            notes.append(note)
        people_column = _people_column(table, people_column, people_per_site)
        count = partial(_people, people_column, people_per_site, positions.decimal_mark)
        open_rows = list(compress(rows, is_open))
        people = count(open_rows, notes)
        visits = None if last_visit_column == "" else LAST_VISIT.find(table, last_visit_column)
        last_visit_s = last_visits_s(open_rows, visits, date, notes) if visits else None
    labels = [*names, *(row.cell(name_column) for row in unlocated)]
    left_out = _left_out(rows, labels, is_closed, len(names), count)
    names = tuple(compress(names, is_open))
    lat = positions.lat[is_open]
    lon = positions.lon[is_open]
    notes += _strays(names, lat, lon)
    more = priority[is_open], left_out, last_visit_s
    return SiteList(names, lat, lon, people, tuple(notes), *more)


def open_sites(path: FilePath, known: Known, encoding: str | None, layer: str | None) -> Layer:
    """The file's table of sites, with their shapes if it has any."""
    if is_gis_file(path):
        return _layer_of_sites(read_layers(path, MAX_SITES, encoding), layer)
    if Path(path).suffix.lower() in SPREADSHEETS:
        return Layer(sheet_table(path, known, MAX_SITES, layer))
    refuse_layer(layer)
    text = read_text(path, encoding)
    if not is_json(path, text):
        return Layer(csv_table(text, known, MAX_SITES))
    document = parse_json(text)
    if (features := geojson_features(document)) is not None:
        return geojson_layer(document, features, MAX_SITES)
    if not isinstance(document, list):
        raise InputError("not a GeoJSON FeatureCollection; export it as GeoJSON or CSV")
    return Layer(json_table(document, known, MAX_SITES))


def _layer_of_sites(layers: list[Layer], chosen: str | None) -> Layer:
    if chosen is None and all(layer.is_folder for layer in layers):
        whole = joined(layers)
        check_length(whole.shapes, MAX_SITES)
        return whole
    names = unique(layer.name for layer in layers)
    likely = [
        name
        for name, layer in zip(names, layers, strict=True)
        if name not in _GPX_PATHS and any(shape and not _is_line(shape) for shape in layer.shapes)
    ]
    if not likely and len(layers) == 1:
        likely = names
    return layers[names.index(choose_layer(names, likely, chosen))]


def _is_line(shape: BaseGeometry) -> bool:
    return "LineString" in shape.geom_type


def _names(table: Table, rows: Rows, column: str | None, notes: list[str]) -> tuple[str, ...]:
    if column is None:
        notes.append(f"sites are numbered; name them with name_column; {table.listed()}")
    return tuple(row.cell(column) or f"Site {number}" for number, row in enumerate(rows, 1))


def _without_coordinates(source: Layer, located: Iterable[Row]) -> list[Row]:
    """The other rows, but for lines such as roads, which are no sites."""
    places = {row.place for row in located}
    pairs = zip_longest(source.table.rows, source.shapes)
    return [
        row for row, shape in pairs if row.place not in places and not (shape and _is_line(shape))
    ]


def _left_out(
    rows: list[Row], names: list[str], is_closed: Array, located: int, count: Callable[..., Array]
) -> tuple[LeftOut, ...]:
    """The closed sites, and those without coordinates, whose rows follow the `located` ones."""
    sites = []
    for index, (row, name) in enumerate(zip(rows, names, strict=True)):
        if is_closed[index] or index >= located:
            people = 0
            with suppress(InputError):  # a count that nobody will use need not be in order
                people = count([row], []).item()
            is_remark = index >= located and not people and re.match(r"\W|.*[:：]", name)
            if (name or people) and not is_remark:  # such as "Source: ..." under the table
                reason = "closed" if is_closed[index] else "no coordinates"
                sites.append(LeftOut(name or row.place, people, reason))
    return tuple(dict.fromkeys(sites))


def _people_column(table: Table, chosen: str | None, default: int | None) -> str | None:
    column = PEOPLE.find(table, chosen)
    if column is None and default is None:
        raise InputError(
            "no column of head counts; set people_per_site, or people_column if there is one; "
            + table.listed()
        )
    return column


def _people(
    column: str | None, default: int | None, decimal_mark: str, rows: list[Row], notes: list[str]
) -> Array:
    counts = []
    blanks = []
    for row in rows:
        with within(f"{row.place}, {column}"):
            if not is_blank(row.cell(column)):
                counts.append(head_count(row.cell(column), decimal_mark))
                require("a site's head count", counts[-1], 0, MAX_PEOPLE)
            elif default is None:
                raise InputError("no head count; set people_per_site to fill in blank counts")
            else:
                counts.append(default)
                blanks.append(row)
    if column and blanks:
        notes.append(f"people_per_site={default} fills the blank count of {counted(blanks)}")
    return np.array(counts, np.int64)


def _strays(names: tuple[str, ...], lat: Array, lon: Array) -> list[str]:
    """A warning of sites that a lost sign or a swapped pair may have put far from the others."""
    distances_m = distance_m(lat, lon, central_site(lat, lon))
    far = np.flatnonzero(distances_m > max(100e3, 20 * np.median(distances_m)))
    listing = shorten(", ".join(f"{names[i]} ({distances_m[i] / 1e3:,.0f} km)" for i in far), 300)
    return [f"far from the other sites, so check the coordinates: {listing}"] if len(far) else []
