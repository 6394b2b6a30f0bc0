"""The features of GeoJSON, through shapely. They need no extra."""

import numpy as np
import shapely
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from desim.core.errors import InputError
from desim.formats.tables.files import within
from desim.formats.tables.layers import Layer
from desim.formats.tables.rows import Table
from desim.formats.tables.table import records_table

_CUT_SHORT = "sites or zones are missing, as the server sent only some; download them all"


def geojson_features(document: object) -> list[object] | None:
    """The features of a GeoJSON document, or None if it is some other JSON."""
    match document:
        case {"exceededTransferLimit": True} | {"properties": {"exceededTransferLimit": True}}:
            raise InputError(_CUT_SHORT)
        case {"features": list(sent), "numberMatched": int(count)} | {
            "features": list(sent),
            "totalFeatures": int(count),
        } if count > len(sent):
            raise InputError(_CUT_SHORT)
        case {"features": list(features)} | ([{"type": "Feature"}, *_] as features):
            return list(features)
        case {"type": "Feature"}:
            return [document]
        case {"type": str(), "coordinates": _} | {"type": "GeometryCollection"}:
            return [{"geometry": document}]
    return None


def geojson_table(features: list[object], limit: int) -> Table:
    """The properties of GeoJSON features."""
    properties = [one.get("properties") or {} if isinstance(one, dict) else one for one in features]
    return records_table(properties, "feature", limit)


def geojson_crs(document: object) -> str | None:
    """The map system that a GeoJSON document states, if it does."""
    match document:
        case {"crs": {"properties": {"name": str(name)}} | str(name)}:
            return name
        case {"crs": {"type": "EPSG", "properties": {"code": code}}}:
            return f"EPSG:{code}"
    return None


def geojson_geometry(feature: object) -> object:
    """A GeoJSON feature's geometry, as it is written."""
    return feature.get("geometry") if isinstance(feature, dict) else None


def geojson_shape(geometry: object) -> BaseGeometry | None:
    """The shape of a GeoJSON geometry, or None if it has no coordinates."""
    match geometry:
        case None | {"coordinates": None | [] | [None | "", None | "", *_]}:
            return None
        case dict():
            try:
                with np.errstate(invalid="ignore"):
                    return shape(geometry)
            except (
                shapely.errors.ShapelyError,
                ValueError,
                TypeError,
                LookupError,
                AttributeError,
            ):
                pass
    raise InputError("not a valid GeoJSON geometry; export the file again as GeoJSON")


def geojson_layer(document: object, features: list[object], limit: int) -> Layer:
    """The one layer of a GeoJSON document."""
    table = geojson_table(features, limit)
    shapes = []
    for row, feature in zip(table.rows, features, strict=True):
        with within(row.place):
            shapes.append(geojson_shape(geojson_geometry(feature)))
    return Layer(table, shapes, geojson_crs(document))
