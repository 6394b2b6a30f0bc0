"""No-fly zones as a geofence that fits an autopilot's few points."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely
from shapely import LineString, Polygon
from shapely.geometry.base import BaseGeometry

from desim.core.units import Array
from desim.models.places.zones import Zone

_KEEP_OFF_M = 5.0  # a fence is no nearer to the route, which would set it off in ordinary flight
_TOLERANCES_M = (0, 2, 5, 10, 20, 50, 100, 200, 500)  # by which an outline may be coarsened
_WINDOW_M = 20e3  # a fence leaves out what is further from the route
_FEW_CORNERS = 8  # an outline with no more is never coarsened


@dataclass
class FenceParts:
    """Shapes on the map that cover zones."""

    polygons: list[Array] = field(default_factory=list)  # each has a row of x and y for a corner
    circles: list[tuple[float, float, float]] = field(default_factory=list)  # x, y and radius
    left_out: list[str] = field(default_factory=list)  # the zones that there was no room for

    @property
    def points(self) -> int:
        """How many the autopilot has to hold."""
        return len(self.circles) + sum(map(len, self.polygons))


def fence_round(zones: Sequence[Zone], route: LineString, most_points: int) -> FenceParts:
    """Cover the zones, nearest to the route first, and keep clear of the route.

    Outlines are kept as they are if all of them fit. If not, each takes as few points as it can.
    """
    window = route.envelope.buffer(_WINDOW_M, cap_style="square").envelope
    pieces = [(zone.name, piece) for zone in zones for piece in _pieces(zone.outline, window)]
    exact = FenceParts([_corners(piece) for _, piece in pieces])
    if exact.points <= most_points:
        return exact
    fence = FenceParts()
    for name, piece in sorted(pieces, key=lambda named: named[1].distance(route)):
        room = most_points - fence.points
        if room and (circle := _circle_round(piece, route)):
            fence.circles.append(circle)
        elif room and len(corners := _coarsest(piece, route)) <= room:
            fence.polygons.append(corners)
        elif name not in fence.left_out:
            fence.left_out.append(name)
    return fence


def _pieces(outline: Polygon, window: BaseGeometry) -> Iterator[Polygon]:
    """Its parts in the window. A fence has no holes, so they are cut through each of theirs."""
    for part in shapely.get_parts(outline if window.covers(outline) else outline & window):
        if not part.area:
            continue
        if not part.interiors:
            yield part
            continue
        west_m, south_m, east_m, north_m = part.bounds
        cut_m = Polygon(part.interiors[0]).representative_point().x
        yield from _pieces(part, shapely.box(west_m, south_m, cut_m, north_m))
        yield from _pieces(part, shapely.box(cut_m, south_m, east_m, north_m))


def _circle_round(outline: Polygon, route: LineString) -> tuple[float, float, float] | None:
    centre = shapely.minimum_bounding_circle(outline).centroid
    radius_m = math.ceil(shapely.minimum_bounding_radius(outline))
    is_clear = centre.distance(route) >= radius_m + _KEEP_OFF_M
    return (centre.x, centre.y, radius_m) if is_clear else None


def _coarsest(outline: Polygon, route: LineString) -> Array:
    """The polygon of fewest corners that covers the outline and is clear of the route."""
    shapes = [outline]
    if len(_corners(outline)) > _FEW_CORNERS:
        for tolerance_m in _TOLERANCES_M:
            grown = outline.buffer(tolerance_m, join_style="mitre").simplify(tolerance_m)
            coarse = Polygon(shapely.get_exterior_ring(grown))
            if coarse.covers(outline) and coarse.distance(route) >= _KEEP_OFF_M:
                shapes.append(coarse)
    return min(map(_corners, shapes), key=len)


def _corners(outline: Polygon) -> Array:
    return np.asarray(outline.exterior.coords)[:-1]
