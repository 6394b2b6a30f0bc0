"""No-fly zones from GeoJSON, EUROCAE ED-318 and the files of a GIS."""

import math
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import shorten

import numpy as np
import shapely
from pyproj import CRS, Geod
from shapely import LineString, Point, Polygon
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry, BaseMultipartGeometry

from desim.core.errors import InputError
from desim.core.units import Array
from desim.formats.tables.columns import ZONE_NAME
from desim.formats.tables.crs import FOOT_M, are_degrees, map_system, to_wgs84
from desim.formats.tables.files import FilePath, clean, is_json, parse_json, read_text, within
from desim.formats.tables.geojson import (
    geojson_crs,
    geojson_features,
    geojson_geometry,
    geojson_shape,
    geojson_table,
)
from desim.formats.tables.layers import Layer, is_gis_file, read_layers
from desim.formats.tables.numbers import number
from desim.formats.tables.rows import Row, Table
from desim.models.places.geodesy import LocalMap
from desim.models.places.zones import Zone, ZoneList

MAX_ZONES = 100_000

_CIRCLE_SIDES = 32  # drawn round the circle, they add at most 0.5 % to its radius
_MAX_RADIUS_M = 1e6
_METRES_PER_DEGREE = 110_500  # of latitude, at least
_STRAIGHT_DEG = 0.01  # an edge this short is straight on the map too
_TOLERANCE_M = 0.1
_WGS84 = Geod(ellps="WGS84")
_NEXT_RING = re.compile(rb"(</(\w*:?)LinearRing>)\s*(?=<\2LinearRing)")
_DROPPED = re.compile(
    rb"<(\w+:)?NetworkLink[\s>]"
    rb"|<(\w+:)?outerBoundaryIs>\s*<(?s:(?!</(\w+:)?LinearRing>).)*+</[^>]+>\s*<(\w+:)?LinearRing"
)
_UNITS_M = {"m": 1.0, "ft": FOOT_M}


@dataclass(frozen=True)
class _Piece:
    """One point, line or outline of a zone."""

    row: Row
    name: str
    shape: BaseGeometry
    system: CRS | None  # the file's
    radius_m: object = None
    layer: object = None  # ED-318's heights

    @property
    def label(self) -> str:
        return f"{self.row.place}, {self.name}"


def read_zones(path: FilePath, land: LocalMap, within_m: float = 500e3) -> ZoneList:
    """The zones, as far as about `within_m` from the map's centre, as outlines on the map.

    A zone is closed at all hours, and at all heights that the file does not plainly leave open.
    """
    with within(path):
        pieces = list(_gis_pieces(path) if is_gis_file(path) else _geojson_pieces(path))
        if not pieces:
            return ZoneList((), (f"{Path(path).name} closes no airspace",))
        window = _window(land, within_m)
        near = [
            replace(piece, shape=_on_map(shape, land))
            for piece in pieces
            if (shape := _clipped(_in_degrees(piece), window))
        ]
        if not near:
            raise InputError(
                f"no zone lies within {within_m / 1e3:,.0f} km of {land.lat:.3f}, {land.lon:.3f}; "
                "check that the file is for this area, and puts the longitude first"
            )
        _check_marks(near)
    zones = [
        Zone(piece.name, outline, *_heights_m(piece.layer))
        for piece in near
        for outline in _parts(piece.shape)
        if isinstance(outline, Polygon)
    ]
    return ZoneList(tuple(zones), _notes(near))


def _layers(path: FilePath) -> list[Layer]:
    """The file's layers, with care for what GDAL would drop from KML without a word."""
    layers = read_layers(path, MAX_ZONES)
    file = Path(path).expanduser()
    documents = [file.read_bytes()] if file.suffix.lower() == ".kml" else []
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            documents = [archive.read(n) for n in archive.namelist() if n.lower().endswith(".kml")]
    if any(map(_DROPPED.search, documents)):
        raise InputError(
            "it links to further zones, or has two rings in one outerBoundaryIs; "
            "open it in a GIS, and export all its zones as polygons"
        )
    if not any(map(_NEXT_RING.search, documents)):
        return layers
    with TemporaryDirectory() as folder:  # give each hole an innerBoundaryIs of its own
        mended = Path(folder, "zones.kml")
        layers = []
        for document in documents:
            mended.write_bytes(
                _NEXT_RING.sub(rb"\1</\2innerBoundaryIs><\2innerBoundaryIs>", document)
            )
            layers += read_layers(mended, MAX_ZONES)
    return layers


def _gis_pieces(path: FilePath) -> Iterator[_Piece]:
    for layer in _layers(path):
        if not any(layer.shapes):  # a plain table, or a folder of notes
            continue
        system = map_system(layer.crs)
        names = _names(layer.table, layer.name)
        for row, name, shape in zip(layer.table.rows, names, layer.shapes, strict=True):
            for part in _required_parts(shape, row, name):
                yield _Piece(row, name, part, system, _stated_radius(row))


def _geojson_pieces(path: FilePath) -> Iterator[_Piece]:
    text = read_text(path, None, "give GeoJSON in UTF-8, KML, KMZ, a Shapefile or a GeoPackage")
    document = parse_json(text) if is_json(path, text) else None
    features = geojson_features(document)
    if features is None:
        raise InputError("not a file of zones; give GeoJSON, ED-318, KML, Shapefile or GeoPackage")
    table = geojson_table(features, MAX_ZONES)
    system = map_system(geojson_crs(document))
    for row, name, feature in zip(table.rows, _names(table, "Zone"), features, strict=True):
        if row.cell("type") == "NO_RESTRICTION" and not row.values.get("limitedApplicability"):
            continue
        for geometry, radius_m, layer in _volumes(geojson_geometry(feature)):
            with within(f"{row.place}, {name}"):
                if isinstance(geometry, list):
                    raise InputError("ED-269, which is not GeoJSON; give the ED-318 or KML edition")
                shape = geojson_shape(geometry)
            for part in _required_parts(shape, row, name):
                yield _Piece(row, name, part, system, radius_m or _stated_radius(row), layer)


def _volumes(geometry: object, layer: object = None) -> Iterator[tuple[object, object, object]]:
    """Each geometry in a collection, with the radius and the layer that ED-318 gives it."""
    if isinstance(geometry, dict):
        layer = geometry.get("layer", layer)
    match geometry:
        case {"geometries": [_, *_] as members}:
            for member in members:
                yield from _volumes(member, layer)
        case {"extent": {"radius": radius_m}}:
            yield geometry, radius_m, layer
        case _:
            yield geometry, None, layer


def _required_parts(shape: BaseGeometry | None, row: Row, name: str) -> Iterator[BaseGeometry]:
    if shape is None or shape.is_empty:
        raise InputError(f"{row.place}, {name}: no outline; draw the zone, or remove it")
    return _parts(shape)


def _parts(shape: BaseGeometry) -> Iterator[BaseGeometry]:
    if isinstance(shape, BaseMultipartGeometry):
        for member in shape.geoms:
            yield from _parts(member)
    elif not shape.is_empty:
        yield shape


def _names(table: Table, fallback: str) -> list[str]:
    """Each row's name, from the likeliest column that it fills."""
    columns = ZONE_NAME.ranked(table)
    names = []
    for count, row in enumerate(table.rows, 1):
        texts = (_text(row.values.get(column)) for column in columns)
        names.append(next(filter(None, texts), f"{fallback} {count}")[:200])
    return names


def _text(value: object) -> str:
    match value:
        case [{"text": text}, *_]:  # ED-318 gives a name in several languages
            return clean(text)
    return clean(value)


def _stated_radius(row: Row) -> object:
    """The radius that a point has in a column of its own. It must name its unit."""
    return next((row.values[key] for key in row.values if key.lower() == "radius_m"), None)


def _in_degrees(piece: _Piece) -> BaseGeometry:
    """The shape in degrees. If it crosses the antimeridian, its longitudes run on past 180°."""

    def convert(xy: Array) -> Array:
        lon, lat = to_wgs84(piece.system).transform(*xy.T) if piece.system else xy.T
        if not are_degrees(lat, lon).all():
            raise InputError(
                f"{piece.label}: the coordinates are not degrees of longitude and latitude, "
                "in that order; export the file in EPSG:4326"
            )
        return np.column_stack([lon, lat])

    shape = piece.shape
    if piece.system and piece.system.is_projected:  # its edges are straight in its own system
        shape = shapely.segmentize(shape, max(1_000, shape.length / 1_000))
    shape = shapely.transform(shape, convert)
    if isinstance(shape, Point) and clean(piece.radius_m):
        with within(piece.label):
            shape = _circle(shape, clean(piece.radius_m))
    if isinstance(shape, LineString) and shape.is_closed and len(shape.coords) > 3:
        shape = Polygon(shape)
    return _unwrapped(shape)


def _circle(centre: Point, radius: str) -> Polygon:
    radius_m = number(radius)
    if radius_m is None or not 0 < radius_m <= _MAX_RADIUS_M:
        raise InputError(f"the radius must be metres, up to {_MAX_RADIUS_M:,.0f}, not {radius!r}")
    corner_m = (radius_m + _TOLERANCE_M) / math.cos(math.pi / _CIRCLE_SIDES)
    bearings_deg = np.linspace(0, 360, _CIRCLE_SIDES, endpoint=False)
    each = np.ones(_CIRCLE_SIDES)
    lon, lat, _ = _WGS84.fwd(each * centre.x, each * centre.y, bearings_deg, each * corner_m)
    return Polygon(np.column_stack([lon, lat]))


def _unwrapped(shape: BaseGeometry) -> BaseGeometry:
    """Take an edge of over 180° to cross the antimeridian.

    An outline round most of the world stays as it is: it would lose its area or its holes.
    """
    lon, lat = shapely.get_coordinates(shape.exterior if isinstance(shape, Polygon) else shape).T
    if not (abs(np.diff(lon)) > 180).any() or np.ptp(lat) > 90:
        return shape
    across = shapely.transform(shape, lambda lon_lat: lon_lat + (360, 0) * (lon_lat < 0))
    if isinstance(across, Polygon):
        outline = Polygon(across.exterior)
        if not (outline.envelope.area and outline.intersects(list(across.interiors)).all()):
            return shape
    return across


def _window(land: LocalMap, within_m: float) -> Polygon:
    """The degrees that lie within about `within_m`. Its longitudes may pass ±180°."""
    lat_deg = within_m / _METRES_PER_DEGREE
    lon_deg = min(lat_deg / math.cos(math.radians(min(abs(land.lat) + lat_deg, 90))), 180)
    south, north = np.clip([land.lat - lat_deg, land.lat + lat_deg], -89.99, 89.99)
    return shapely.box(land.lon - lon_deg, south, land.lon + lon_deg, north)


def _clipped(shape: BaseGeometry, window: Polygon) -> BaseGeometry:
    """The part in the window, on either side of 180°. A flat map cannot hold the whole world."""
    if not shape.is_valid:  # such as an outline that crosses itself
        shape = shapely.make_valid(shape, method="structure")
    if window.covers(shape):
        return shape
    copies = [translate(shape, turn_deg) for turn_deg in (-360, 0, 360)]
    return shapely.union_all(shapely.intersection(copies, window))


def _on_map(shape: BaseGeometry, land: LocalMap) -> BaseGeometry:
    def project(lon_lat: Array) -> Array:
        return np.column_stack(land.to_xy(lon_lat[:, 1], lon_lat[:, 0]))

    curved = shapely.transform(shapely.segmentize(shape, _STRAIGHT_DEG), project)
    return shapely.make_valid(curved.simplify(_TOLERANCE_M))


def _heights_m(layer: object) -> tuple[float, float]:
    """The floor and the top above the ground. A limit that is not plain opens nothing."""
    floor_m = _limit_m(layer, "lower") or 0.0
    top_m = _limit_m(layer, "upper") or math.inf
    return (floor_m, top_m) if 0 <= floor_m < top_m else (0.0, math.inf)


def _limit_m(layer: object, side: str) -> float | None:
    if not isinstance(layer, dict) or layer.get(f"{side}Reference") != "AGL":
        return None
    height = number(clean(layer.get(side)))
    unit_m = _UNITS_M.get(clean(layer.get("uom", "m")).lower())
    return None if height is None or unit_m is None else height * unit_m


def _check_marks(pieces: list[_Piece]) -> None:
    """Refuse a point or an open line, unless it lies in an outline or is a part of its feature."""
    areas = [piece for piece in pieces if piece.shape.area]
    outlines = shapely.STRtree([piece.shape for piece in areas])
    features = {piece.label for piece in areas}
    for piece in pieces:
        if piece.label not in features and not len(outlines.query(piece.shape, "covered_by")):
            raise InputError(
                f"{piece.label}: a point or an open line closes no area; "
                "draw the zone's outline, give a point a radius_m, or remove it"
            )


def _notes(pieces: list[_Piece]) -> tuple[str, ...]:
    timed = [piece for piece in pieces if piece.row.values.get("limitedApplicability")]
    vague = [
        piece
        for piece in pieces
        if piece.layer and None in (_limit_m(piece.layer, "lower"), _limit_m(piece.layer, "upper"))
    ]
    remarks = {
        "taken as closed at all hours, though the file gives times": timed,
        "taken as closed past any limit that is not a height above the ground": vague,
    }
    return tuple(
        f"{remark}: {shorten(', '.join(dict.fromkeys(piece.name for piece in some)), 200)}"
        for remark, some in remarks.items()
        if some
    )
