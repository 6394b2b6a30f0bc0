"""Where the rows of a table are, in WGS 84 degrees."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from pyproj import CRS
from shapely.geometry.base import BaseGeometry

from desim.core.errors import InputError
from desim.core.units import Array
from desim.formats.tables.columns import LAT, LON, Fit
from desim.formats.tables.crs import are_degrees, map_system, to_wgs84
from desim.formats.tables.files import within
from desim.formats.tables.numbers import coordinate, is_blank, plain_numbers
from desim.formats.tables.rows import Row, Rows, Table, counted, picked, raw_cells

_AREA_MARGIN_DEG = 5  # countries stretch a UTM zone well past its edges
_DECIMAL_COMMA = re.compile(r",\d+[^\d.]*$")
_WKT_COLUMNS = "wkt", "geometry", "geom", "the_geom"


class Positions(NamedTuple):
    """The rows that have coordinates, and where they are."""

    rows: Rows
    lat: Array
    lon: Array
    notes: list[str]
    decimal_mark: str = "."  # as the coordinates show it


def from_shapes(rows: Rows, shapes: Sequence[BaseGeometry | None], crs: str | None) -> Positions:
    """Each point, and a point inside each outline or among several points. Lines are no places."""
    places = np.array(shapes, object)
    is_line = shapely.get_dimensions(places) == 1
    for index in np.flatnonzero(is_line):
        places[index] = shapely.build_area(places[index])  # empty, unless it is drawn round one
    is_line &= shapely.is_empty(places)
    if is_line.all():
        raise InputError(
            f"{rows[0].place}: a line, not a point or an outline; give a list of sites"
        )
    with np.errstate(all="ignore"):  # an impossible coordinate is named below
        x, y = shapely.bounds(shapely.point_on_surface(places[~is_line])).T[:2]
    advice = "the longitude must come first"
    positions = _locate(picked(rows, ~is_line), y, x, map_system(crs), advice)
    if is_line.any():
        positions.notes.append(f"skipped the lines in {counted(picked(rows, is_line))}")
    return positions


def from_columns(
    table: Table, lat_column: str | None, lon_column: str | None, crs: str | None
) -> Positions:
    """The positions in two columns of coordinates, or else in one of well-known text."""
    north = LAT.find(table, lat_column)
    east = LON.find(table, lon_column)
    if north is None and east is None:
        for column in table.columns:
            if column.lower() in _WKT_COLUMNS:
                return from_shapes(table.rows, [_wkt(row, column) for row in table.rows], crs)
    if north is None or east is None:
        missing = [role for role, found in ((LAT, north), (LON, east)) if found is None]
        raise InputError(
            f"no column of {' or '.join(role.holds for role in missing)}; "
            f"set {' and '.join(role.setting for role in missing)}; {table.listed()}"
        )
    if north == east:
        raise InputError(f"lat_column and lon_column are both {north!r}; {table.listed()}")
    system = map_system(crs)
    if system and system.is_projected:
        if system.axis_info[0].direction == "north" and not lat_column and "y" in north.lower():
            raise InputError(
                f"in {crs}, surveyors call the northing X and mapping programs call it Y; "
                "set lat_column to the northings and lon_column to the eastings"
            )
        _check_metres(table.rows, north)
        _check_metres(table.rows, east)
    pairs = plain_numbers(table.rows, [north, east])
    if pairs is None:
        pairs = np.array([_coordinates(row, north, east) for row in table.rows])
    y, x = pairs.T
    advice = f"set lat_column={east} and lon_column={north}"
    positions = _locate(table.rows, y, x, system, advice)
    if not (system or lat_column) and LAT.fits(table)[north] == Fit.VAGUE:
        positions.notes.append(f"{east} and {north} are read as degrees east and north")
    commas = len(list(filter(_DECIMAL_COMMA.search, raw_cells(positions.rows, north))))
    return positions._replace(decimal_mark="," if 2 * commas > len(positions.rows) else ".")


def _wkt(row: Row, column: str) -> BaseGeometry | None:
    cell = row.cell(column)
    try:
        return None if is_blank(cell) else shapely.from_wkt(cell)
    except shapely.errors.ShapelyError, NotImplementedError:
        raise InputError(
            f"{row.place}, {column}: {cell[:40]!r} is no shape; write it like POINT (136.96 37.05)"
        ) from None


def _coordinates(row: Row, north: str, east: str) -> tuple[float, float]:
    north_cell = row.cell(north)
    east_cell = row.cell(east)
    if is_blank(north_cell) or is_blank(east_cell):
        return np.nan, np.nan
    with within(row.place):
        return coordinate(north_cell, "NS"), coordinate(east_cell, "EW")


def _check_metres(rows: Rows, column: str) -> None:
    """Refuse 725,123, and 725.123 if the whole column is so: metres, or a thousandth of that?"""
    filled = [row for row in rows if row.cell(column)]
    doubtful = [row for row in filled if re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", row.cell(column))]
    for row in doubtful:
        if "," in row.cell(column) or len(doubtful) == len(filled):
            raise InputError(
                f"{row.place}, {column}: {row.cell(column)!r} may have a thousands separator; "
                "save the coordinates without one"
            )


def _locate(rows: Rows, y: Array, x: Array, system: CRS | None, unswap: str) -> Positions:
    """Convert and check the coordinates. `unswap` is the advice if they look swapped."""
    is_blank_row = np.isnan(x + y) | ((x == 0) & (y == 0))  # databases write 0, 0 for "unknown"
    if is_blank_row.all():
        raise InputError("no row has coordinates")
    skipped = picked(rows, is_blank_row)
    kept = picked(rows, ~is_blank_row)
    y = y[~is_blank_row]
    x = x[~is_blank_row]
    if system and system.is_projected:
        lat, lon = _unproject(kept, y, x, system)
    else:
        _check_degrees(kept, y, x, unswap)
        lon, lat = to_wgs84(system).transform(x, y) if system else (x, y)
    notes = [f"skipped {counted(skipped)} without coordinates"] if skipped else []
    return Positions(kept, lat, lon, notes)


def _unproject(rows: Rows, y: Array, x: Array, system: CRS) -> tuple[Array, Array]:
    if are_degrees(y, x).all():
        raise InputError(
            f"the coordinates look like degrees, which {system.name} does not use; "
            "set crs=EPSG:4326"
        )
    lon, lat = to_wgs84(system).transform(x, y)
    inside = np.isfinite(lat + lon)
    if inside.all() and (area := system.area_of_use):
        width_deg = (area.east - area.west) % 360 or 360
        inside = (area.south - _AREA_MARGIN_DEG <= lat) & (lat <= area.north + _AREA_MARGIN_DEG)
        inside &= (lon - area.west + _AREA_MARGIN_DEG) % 360 <= width_deg + 2 * _AREA_MARGIN_DEG
    if not inside.all():
        first = int(inside.argmin())
        raise InputError(
            f"{rows[first].place}: easting {x[first]:.10g}, northing {y[first]:.10g} is outside "
            f"the area of {system.name}; check crs, and that the two are not swapped"
        )
    return lat, lon


def _check_degrees(rows: Rows, lat: Array, lon: Array, unswap: str) -> None:
    valid = are_degrees(lat, lon)
    if valid.all():
        return
    first = int(valid.argmin())
    if are_degrees(lon, lat).all():
        advice = f"they look swapped: {unswap}"
    elif not valid.any() and max(abs(lat[first]), abs(lon[first])) > 360:
        advice = "if they are projected, set crs to their system, such as crs=EPSG:32653"
    else:
        advice = "correct them to within ±90 and ±180"
    position = f"latitude {lat[first]:.10g}, longitude {lon[first]:.10g}"
    raise InputError(f"{rows[first].place}: {position} is out of range; {advice}")
