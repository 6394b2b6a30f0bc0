"""Lists of shelters, towns or other sites, in the files that agencies keep."""

from dataclasses import dataclass, field
from pathlib import Path
from textwrap import shorten

import numpy as np
from shapely.geometry.base import BaseGeometry

from desim.core.errors import InputError, require
from desim.core.names import unique
from desim.core.units import Array
from desim.formats.priorities import read_priorities
from desim.formats.repeats import each_site_once
from desim.formats.tables.columns import LAT, LON, NAME, PEOPLE, recogniser
from desim.formats.tables.files import FilePath, is_json, parse_json, read_text, within
from desim.formats.tables.geojson import geojson_features, geojson_layer
from desim.formats.tables.layers import Layer, is_gis_file, joined, read_layers
from desim.formats.tables.numbers import head_count, is_blank
from desim.formats.tables.positions import Positions, from_columns, from_shapes
from desim.formats.tables.table import (
    SPREADSHEETS,
    Known,
    Row,
    Table,
    check_length,
    choose_layer,
    counted,
    csv_table,
    drop_total,
    json_table,
    refuse_layer,
    sheet_table,
)
from desim.models.places.geodesy import central_site, distance_m

MAX_SITES = 20_000
MAX_PEOPLE = 5_000_000  # at one site

_GPX_PATHS = "routes", "tracks", "route_points", "track_points"


@dataclass(frozen=True, eq=False)
class SiteList:
    """Sites in the order of their file, at WGS 84 degrees."""

    names: tuple[str, ...]
    lat: Array
    lon: Array
    people: Array
    notes: tuple[str, ...] = ()  # warnings to show to the user
    priority: Array = field(default_factory=lambda: np.zeros(0))  # highest first; 0 is ordinary

    def __post_init__(self) -> None:
        if not len(self.priority):
            object.__setattr__(self, "priority", np.zeros(len(self.names)))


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
    encoding: str | None = None,
    crs: str | None = None,
    layer: str | None = None,
) -> SiteList:
    """Read a site list. Each keyword is also a setting, which messages name when it is needed."""
    if people_per_site is not None:
        require("people_per_site", people_per_site, 0, MAX_PEOPLE)
        if people_per_site % 1:
            raise InputError(f"people_per_site must be a whole number, not {people_per_site}")
    if priority_order is not None and priority_column is None:
        raise InputError("priority_order needs priority_column, the column that it puts in order")
    chosen = [name_column, lat_column, lon_column, people_column, priority_column]
    with within(path):
        source = _open(path, recogniser([NAME, LAT, LON, PEOPLE], chosen), encoding, layer)
        table = source.table
        notes = [] if source.shapes else drop_total(table.rows)
        if not table.rows:
            raise InputError("no sites in the file")
        if any(source.shapes) and not (lat_column or lon_column):
            positions = from_shapes(table.rows, source.shapes, crs or source.crs)
        else:
            positions = from_columns(table, lat_column, lon_column, crs)
        name_column = NAME.find(table, name_column)
        positions = each_site_once(table, positions, name_column)
        notes += positions.notes
        names = _names(table, positions.rows, name_column, notes)
        people = _people(table, positions, people_column, people_per_site, notes)
        priority = np.zeros(len(names))
        if priority_column is not None:
            priority, note = read_priorities(table, positions.rows, priority_column, priority_order)
            notes.append(note)
    notes += _strays(names, positions.lat, positions.lon)
    return SiteList(names, positions.lat, positions.lon, people, tuple(notes), priority)


def _open(path: FilePath, known: Known, encoding: str | None, layer: str | None) -> Layer:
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


def _names(table: Table, rows: list[Row], column: str | None, notes: list[str]) -> tuple[str, ...]:
    if column is None:
        notes.append(f"sites are numbered; name them with name_column; {table.listed()}")
    return tuple(row.cell(column) or f"Site {number}" for number, row in enumerate(rows, 1))


def _people(
    table: Table, positions: Positions, chosen: str | None, default: int | None, notes: list[str]
) -> Array:
    column = PEOPLE.find(table, chosen)
    if column is None and default is None:
        raise InputError(
            "no column of head counts; set people_per_site, or people_column if there is one; "
            + table.listed()
        )
    counts = []
    blanks = []
    for row in positions.rows:
        with within(f"{row.place}, {column}"):
            if not is_blank(row.cell(column)):
                counts.append(head_count(row.cell(column), positions.decimal_mark))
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
