"""Short routes among too many corners for a visibility graph, as in a maze of steep valleys."""

from collections.abc import Callable

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import Delaunay

from desim.core.units import Array, Point

_NEAREST = 200  # a route joins the roadmap at one of so many corners


class Roadmap:
    """The outlines' sides, and the edges of their corners' Delaunay triangulation that are clear.

    `are_clear` says which of an array of lines keep out of the outlines.
    """

    def __init__(self, outlines: Array, radius_m: float, are_clear: Callable[[Array], Array]):
        self._are_clear = are_clear
        corners, ring = shapely.get_coordinates(shapely.get_rings(outlines), return_index=True)
        self._points, number = _unique_rows(corners)
        sides = np.column_stack([number[:-1], number[1:]])[np.diff(ring) == 0]
        diagonals = Delaunay(self._points).simplices[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
        edges, _ = _unique_rows(np.sort(np.vstack([sides, diagonals])))
        edges = edges[(np.hypot(*self._points.T)[edges] <= radius_m).all(axis=1)]
        edges = edges[are_clear(self._points[edges])]
        lengths_m = shapely.length(shapely.linestrings(self._points[edges]))
        self._graph = coo_array((lengths_m, edges.T), shape=(len(self._points),) * 2).tocsr()

    def corners(self, origin: Point, target: Point) -> list[Point] | None:
        """The shortest route on the roadmap, pulled straight. None if there is none."""
        start = self._nearest_in_sight(origin)
        path = [self._nearest_in_sight(target)]
        lengths_m, previous = dijkstra(self._graph, False, start, return_predecessors=True)
        if lengths_m[path[0]] == np.inf:
            return None
        while previous[path[-1]] >= 0:
            path.append(int(previous[path[-1]]))
        ahead = np.vstack([target, self._points[path]])  # the furthest first
        route = [origin]
        while len(ahead):
            in_sight = self._sees(route[-1], ahead)
            if not in_sight.any():  # an end lies inside an outline
                return None
            furthest = in_sight.argmax()
            route.append(tuple(ahead[furthest].tolist()))
            ahead = ahead[:furthest]
        return route

    def _nearest_in_sight(self, point: Point) -> int:
        nearest = np.hypot(*(self._points - point).T).argsort()[:_NEAREST]
        return int(nearest[self._sees(point, self._points[nearest]).argmax()])

    def _sees(self, point: Point, others: Array) -> Array:
        return self._are_clear(np.stack(np.broadcast_arrays(point, others), axis=1))


def _unique_rows(pairs: Array) -> tuple[Array, Array]:
    """The distinct rows, and each row's number among them. As complex numbers they sort fast."""
    _, first, number = np.unique(pairs @ (1, 1j), return_index=True, return_inverse=True)
    return pairs[first], number
