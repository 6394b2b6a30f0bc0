"""The shortest route round outlines. It runs from corner to corner, on their visibility graph."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import networkx as nx
import numpy as np
import shapely
from shapely import Geometry, Polygon

from desim.core.units import Array, Point, Values

_REACH_M = 100e3  # a roadmap takes in the outlines within a multiple of this
_GRAZE_M = 0.01  # a route may touch an outline, but not cut it deeper than this
_MOST_CORNERS = 400  # of a visibility graph, whose cost grows as their square
_WORTH_A_STOP_M = 25.0  # two corners become one if that adds less than this to the route


class _Corners(NamedTuple):
    """The convex corners of outlines, as complex numbers, with their neighbours."""

    before: Array
    at: Array
    after: Array

    def are_tangent(self, points: Array) -> Array:
        """For each point and corner: whether their line only touches the corner's outline."""
        back = np.conj(self.at - points[:, None])
        sides = (back * (self.before - self.at)).imag * (back * (self.after - self.at)).imag
        return np.asarray(sides >= -1e-3)


class Detours:
    """Routes that keep out of `outlines`, and within `radius_m` of the origin."""

    def __init__(self, outlines: Sequence[Geometry], radius_m: float = math.inf) -> None:
        parts = shapely.get_parts(shapely.union_all(outlines))
        self._outlines = shapely.orient_polygons(parts)
        self._radius_m = radius_m
        self._cores = shapely.buffer(parts, -_GRAZE_M, join_style="mitre")
        shapely.prepare(self._cores)
        self._index = shapely.STRtree(self._cores)
        self.corners = lru_cache(16_384)(self._find_route)
        self._corners_of = lru_cache(None)(self._find_corners)
        self._network = lru_cache(512)(self._join_corners)
        self._roadmap = lru_cache(None)(self._make_roadmap)

    def blocks(self, x_m: Values, y_m: Values) -> Array:
        """Whether each place is inside an outline."""
        return self._are_hit(np.atleast_1d(shapely.points(x_m, y_m)))

    def connects(self, origin: Point, x_m: Array, y_m: Array) -> Array:
        """Whether each place is in the same stretch of open air as `origin`."""
        for part in self._air:
            if shapely.intersects_xy(part, *origin):
                return np.asarray(shapely.intersects_xy(part, x_m, y_m))
        return np.zeros(len(x_m), bool)

    @cached_property
    def _air(self) -> Array:
        world = shapely.box(-1e8, -1e8, 1e8, 1e8)
        return shapely.get_parts(world - shapely.multipolygons(self._outlines))

    def _find_route(self, origin: Point, target: Point) -> list[Point] | None:
        """The shortest route, with both of its ends, or None. In a maze it is nearly shortest."""
        route: list[Point] | None = [origin, target]
        in_the_way = frozenset[int]()
        # Only the outlines that the route runs into are looked at, which are few of a large file's.
        while route and (touched := self._touched(route)):
            in_the_way |= touched
            if sum(self._corners_of(outline).shape[1] for outline in in_the_way) > _MOST_CORNERS:
                reaches = math.ceil(2 * max(math.hypot(*origin), math.hypot(*target)) / _REACH_M)
                route = self._roadmap(reaches * _REACH_M)(origin, target)
                break
            route = self._shortest(origin, target, in_the_way)
        return route and self._with_fewer_stops(route)

    def _make_roadmap(self, reach_m: float) -> Callable[[Point, Point], list[Point] | None]:
        from desim.flight.roadmap import Roadmap  # scipy is slow to import, and seldom needed

        near = self._index.query(shapely.box(-reach_m, -reach_m, reach_m, reach_m))
        return Roadmap(self._outlines[near], self._radius_m, self._are_clear).corners

    def _are_clear(self, ends: Array) -> Array:
        return ~self._are_hit(np.asarray(shapely.linestrings(ends)))

    def _are_hit(self, shapes: Array) -> Array:
        return np.isin(np.arange(len(shapes)), self._hits(shapes)[0])

    def _hits(self, shapes: Array) -> Array:
        """Pairs of a shape and an outline that it runs into, as two rows of their numbers."""
        pairs: Array = self._index.query(shapes)
        return pairs[:, shapely.intersects(self._cores[pairs[1]], shapes[pairs[0]])]

    def _touched(self, route: Sequence[Point]) -> frozenset[int]:
        return frozenset(self._hits(shapely.linestrings(list(pairwise(route))))[1].tolist())

    def _shortest(self, origin: Point, target: Point, which: frozenset[int]) -> list[Point] | None:
        corners, network = self._network(which)
        start = len(corners.at)
        goal = start + 1
        points = np.append(corners.at, [complex(*origin), complex(*target)])
        pairs = np.argwhere(corners.are_tangent(points[start:])) + np.array([start, 0])
        network.add_nodes_from([start, goal])
        try:
            network.add_weighted_edges_from(self._in_sight(points, pairs, which))
            _, path = nx.bidirectional_dijkstra(network, start, goal)
        except nx.NetworkXNoPath:
            return None
        finally:
            network.remove_nodes_from([start, goal])
        return [
            origin,
            *((point.real, point.imag) for point in points[path[1:-1]].tolist()),
            target,
        ]

    def _join_corners(self, which: frozenset[int]) -> tuple[_Corners, nx.Graph[int]]:
        corners = _Corners(*np.hstack([self._corners_of(outline) for outline in sorted(which)]))
        are_tangent = corners.are_tangent(corners.at)
        pairs = np.argwhere(np.triu(are_tangent & are_tangent.T, 1))
        network: nx.Graph[int] = nx.Graph()
        network.add_weighted_edges_from(self._in_sight(corners.at, pairs, which))
        return corners, network

    def _in_sight(
        self, points: Array, pairs: Array, which: frozenset[int]
    ) -> list[tuple[int, int, float]]:
        """The pairs of points with none of these outlines in between, and their distances."""
        ends = points[pairs]
        lines = shapely.linestrings(np.stack([ends.real, ends.imag], axis=-1))
        is_clear = ~shapely.intersects(self._cores[sorted(which), None], lines).any(axis=0)
        lengths_m = abs(ends[:, 1] - ends[:, 0])
        return list(zip(*pairs[is_clear].T.tolist(), lengths_m[is_clear].tolist(), strict=True))

    def _find_corners(self, outline: int) -> Array:
        polygon: Polygon = self._outlines[outline]
        rings = []
        for ring in (polygon.exterior, *polygon.interiors):
            at = shapely.get_coordinates(ring)[:-1] @ (1, 1j)
            rings.append([np.roll(at, 1), at, np.roll(at, -1)])
        before, at, after = corners = np.hstack(rings)
        juts_out = (np.conj(at - before) * (after - at)).imag > 0
        return corners[:, juts_out & (abs(at) <= self._radius_m)]

    def _with_fewer_stops(self, route: list[Point]) -> list[Point]:
        """A drone stops at each corner, so round a curve it is quicker to swing a little wider."""
        first = 1
        while first + 2 < len(route):
            before, one, other, after = (complex(*point) for point in route[first - 1 : first + 3])
            if (met := _meeting(before, one, other, after)) and abs(met) <= self._radius_m:
                added_m = abs(met - one) + abs(other - met) - abs(other - one)
                corner = met.real, met.imag
                wider = [route[first], corner, route[first + 1]]
                if added_m < _WORTH_A_STOP_M and not self._touched(wider):
                    route[first : first + 2] = [corner]
                    continue
            first += 1
        return route


def _meeting(before: complex, one: complex, other: complex, after: complex) -> complex | None:
    """Where the sides into `one` and out of `other` meet, if both bends are to the same side."""
    inward = one - before
    across = other - one
    outward = after - other
    first_bend = (inward.conjugate() * across).imag
    second_bend = (across.conjugate() * outward).imag
    whole_bend = (inward.conjugate() * outward).imag
    if first_bend * second_bend <= 0 or first_bend * whole_bend <= 0:
        return None
    return one + inward * second_bend / whole_bend
