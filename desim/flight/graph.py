"""The cluster graph: which route leads from one place to another, how far, and with what turns."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import networkx as nx
import numpy as np

from desim.core.errors import InputError, unknown
from desim.core.names import unique
from desim.core.records import Table
from desim.core.units import Array, Point

if TYPE_CHECKING:
    _Graph = nx.Graph[int]
else:
    _Graph = nx.Graph

_ON_M = 1e-6  # a point this close to a node or an edge is on it
_START = -1  # the node from which a search sets out


class ClusterGraph(_Graph):
    """A networkx graph of clusters, numbered from 0, each with a `name` and a `position`.

    Each edge has its `distance_m`. The graph is frozen; `copy()` gives one that can be changed.
    """

    is_complete = False  # every pair is joined, so every route is straight
    _routes: _Routes | None = None

    @classmethod
    def of(cls, names: Sequence[str], positions: Iterable[Point]) -> ClusterGraph:
        """Clusters that are all joined. A name that repeats gets a number, to tell them apart."""
        graph = cls._unjoined(names, positions)
        # Stored, the edges of 5,000 sites would take gigabytes.
        graph._adj = {cluster: _AllOthers(cluster, graph.positions) for cluster in graph}  # type: ignore[attr-defined]
        graph.is_complete = True
        nx.freeze(graph)
        return graph

    @classmethod
    def _unjoined(cls, names: Sequence[str], positions: Iterable[Point]) -> ClusterGraph:
        graph = cls()
        for cluster, (name, (x_m, y_m)) in enumerate(zip(unique(names), positions, strict=True)):
            graph.add_node(cluster, name=name, position=(float(x_m), float(y_m)))
        return graph

    @cached_property
    def names(self) -> list[str]:
        """Each cluster's name."""
        return [data["name"] for data in self.nodes.values()]

    @cached_property
    def positions(self) -> list[Point]:
        """Each cluster's position."""
        return [data["position"] for data in self.nodes.values()]

    @cached_property
    def xy(self) -> Array:
        """All positions, as a row of x and a row of y."""
        return np.array(self.positions).T.copy()

    @cached_property
    def table(self) -> Table:
        """The clusters as columns, for the results folder."""
        return {"place": np.array(self.names, object), "x_m": self.xy[0], "y_m": self.xy[1]}

    def find(self, cluster: int | str) -> int:
        """A cluster's number, from its number or its name."""
        if cluster in self.names:
            return self.names.index(str(cluster))
        if isinstance(cluster, str) or cluster not in self:
            raise unknown("cluster", cluster, self.names)
        return cluster

    def corners(self, origin: Point, target: Point) -> list[Point] | None:
        """The shortest route between any two points, with both of them. None if there is none."""
        return self._routes.corners(origin, target) if self._routes else [origin, target]

    @staticmethod
    def edge(origin: Point | Array, target: Point | Array) -> tuple[Any, Any]:
        """The metres and the bearing, in degrees anticlockwise from east, between (x, y) pairs."""
        east_m = target[0] - origin[0]
        north_m = target[1] - origin[1]
        return np.hypot(east_m, north_m), np.degrees(np.arctan2(north_m, east_m))

    @staticmethod
    def turn_deg(heading_deg: Any, bearing_deg: Any) -> Any:
        """The smaller angle between two directions, or between arrays of them."""
        return 180 - abs(abs(bearing_deg - heading_deg) - 180)

    def tour(self, start: Point, clusters: Array) -> list[int]:
        """The nearest-neighbour tour of these clusters. A tie goes to the lowest number."""
        order = []
        here = start
        left = clusters
        while len(left):
            nearest = np.argmin(self._remoteness(here, left).round(6))
            order.append(int(left[nearest]))
            here = self.positions[order[-1]]
            left = np.delete(left, nearest)
        return order

    def _remoteness(self, origin: Point, clusters: Array) -> Array:
        """The length of the route to each cluster, or its square: enough to rank them."""
        if self._routes:
            return self._routes.distances_m(origin).take(clusters)
        x_m, y_m = self.xy.take(clusters, axis=1)
        squares: Array = (x_m - origin[0]) ** 2 + (y_m - origin[1]) ** 2
        return squares


class _Edge(dict[str, float]):
    """An edge that is worked out on demand, so that a change to it would be lost."""

    def __setitem__(self, *_: object) -> NoReturn:
        raise nx.NetworkXError("Frozen graph can't be modified; change a graph.copy()")

    update = __setitem__  # type: ignore[assignment]

    def __reduce__(self) -> tuple[type, tuple[dict[str, float]]]:
        return dict, (dict(self),)


class _AllOthers(Mapping[int, _Edge]):
    """A cluster's neighbours in a complete graph."""

    def __init__(self, cluster: int, positions: list[Point]) -> None:
        self._cluster = cluster
        self._positions = positions

    def __getitem__(self, other: int) -> _Edge:
        if other == self._cluster or other not in range(len(self._positions)):
            raise KeyError(other)
        return _Edge(distance_m=math.dist(self._positions[self._cluster], self._positions[other]))

    def __iter__(self) -> Iterator[int]:
        yield from range(self._cluster)
        yield from range(self._cluster + 1, len(self._positions))

    def __len__(self) -> int:
        return len(self._positions) - 1


def cluster_graph(graph: nx.Graph[Any]) -> ClusterGraph:
    """Any networkx graph whose nodes have a `name` and a `position`, as a `ClusterGraph`.

    Nodes are numbered in the graph's order, unless they are the numbers from 0 already. A directed
    edge is flown one way. Equal graphs give the same object, so they share what is worked out.
    """
    if isinstance(graph, ClusterGraph) and (graph.is_complete or graph._routes):
        return graph
    if not (isinstance(graph, nx.Graph) and len(graph)):
        raise InputError(f"a mission needs a networkx graph with at least one node, not {graph}")
    is_numbered = set(graph) == set(range(len(graph)))
    nodes = sorted(graph) if is_numbered else list(graph)
    places = {node: _place(node, graph.nodes[node]) for node in nodes}
    numbers = {node: number for number, node in enumerate(nodes)}
    for origin, target, data in graph.edges(data=True):
        if "distance_m" in data:
            _check_length(places[origin], places[target], data["distance_m"])
    arcs = frozenset(
        (numbers[origin], numbers[target])
        for origin, neighbours in graph.adjacency()
        for target in neighbours
        if origin != target
    )
    return _joined(tuple(places.values()), arcs)


def _place(node: Hashable, data: Mapping[str, Any]) -> tuple[str, Point]:
    try:
        x_m, y_m = map(float, data["position"])
        if math.isfinite(x_m + y_m):
            return str(data["name"]), (x_m, y_m)
    except KeyError, TypeError, ValueError:
        pass
    raise InputError(
        f"node {node!r} of the graph needs a name and a position=(x_m, y_m), but has {dict(data)}"
    )


def _check_length(origin: tuple[str, Point], target: tuple[str, Point], distance_m: float) -> None:
    straight_m = math.dist(origin[1], target[1])
    if not math.isclose(distance_m, straight_m, rel_tol=0.01, abs_tol=1):
        raise InputError(
            f"the edge from {origin[0]!r} to {target[0]!r} has distance_m={distance_m:g}, "
            f"but its ends are {straight_m:.0f} m apart and edges are flown straight; "
            "leave it out, or add a node at each bend"
        )


@lru_cache(16)
def _joined(
    places: tuple[tuple[str, Point], ...], arcs: frozenset[tuple[int, int]]
) -> ClusterGraph:
    names, positions = zip(*places, strict=True)
    if len(arcs) == len(places) * (len(places) - 1):
        return ClusterGraph.of(names, positions)
    if not arcs:
        raise InputError(
            "the graph has no edges to fly along; add some, or join every pair with "
            "desim.ClusterGraph.of(names, positions)"
        )
    graph = ClusterGraph._unjoined(names, positions)
    for origin, target in sorted(arcs):
        graph.add_edge(origin, target, distance_m=math.dist(positions[origin], positions[target]))
    graph._routes = _Routes(graph.positions, sorted(arcs))
    nx.freeze(graph)
    return graph


@lru_cache(16)
def lattice(clusters: int, cell_m: float) -> ClusterGraph:
    """The square cells nearest the origin, by distance and then anticlockwise from +x."""
    span = range(-math.isqrt(clusters), math.isqrt(clusters) + 1)
    cells = sorted(
        ((column, row) for column in span for row in span),
        key=lambda cell: (cell[0] ** 2 + cell[1] ** 2, math.atan2(cell[1], cell[0]) % math.tau),
    )[:clusters]
    names = [f"cluster {number}" for number in range(clusters)]
    return ClusterGraph.of(names, [(column * cell_m, row * cell_m) for column, row in cells])


class _Access(NamedTuple):
    """How a point joins the graph."""

    exits: list[int]  # the nodes that can be flown to from it
    entries: list[int]  # the nodes that it can be flown to from
    arcs: frozenset[tuple[int, int]]  # those that it lies part of the way along


class _Routes:
    """Shortest routes along the edges of a graph that does not join every pair.

    A point that is on no node or edge is joined to the nearest node.
    """

    def __init__(self, positions: list[Point], arcs: Sequence[tuple[int, int]]) -> None:
        self._positions = positions
        self._arcs = np.array(arcs)
        self._points = np.array([complex(*position) for position in positions])
        self._network: nx.DiGraph[int] = nx.DiGraph()
        self._network.add_nodes_from(range(len(positions)))
        self._network.add_weighted_edges_from(
            (tail, head, math.dist(positions[tail], positions[head])) for tail, head in arcs
        )
        self._access = lru_cache(16_384)(self._find_access)
        self._tree = lru_cache(1 + 1_000_000 // len(positions))(self._grow_tree)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return _Routes, (self._positions, self._arcs.tolist())

    def distances_m(self, origin: Point) -> Array:
        """The length of the route to each node, which is infinite if there is none."""
        return self._tree(origin)[0]

    def corners(self, origin: Point, target: Point) -> list[Point] | None:
        """The shortest route, with both of its ends. None if there is none."""
        if origin == target or self._lies_ahead(origin, target):
            return [origin, target]
        distances_m, previous = self._tree(origin)
        length_m, node = min(
            (distances_m[entry] + math.dist(self._positions[entry], target), entry)
            for entry in self._access(target).entries
        )
        if length_m == math.inf:
            return None
        backwards = [target]
        while node != _START:
            backwards.append(self._positions[node])
            node = previous[node]
        return [origin, *reversed(backwards)]

    def _lies_ahead(self, origin: Point, target: Point) -> bool:
        """Whether one arc leads through `origin` and then through `target`."""
        shared = self._access(origin).arcs & self._access(target).arcs
        tails = [self._positions[tail] for tail, _ in shared]
        return any(math.dist(tail, origin) <= math.dist(tail, target) for tail in tails)

    def _find_access(self, point: Point) -> _Access:
        away_m = abs(self._points - complex(*point))
        if away_m.min() > _ON_M:
            tails, heads = self._arcs.T
            detour_m = (
                away_m[tails] + away_m[heads] - abs(self._points[heads] - self._points[tails])
            )
            if len(arcs := self._arcs[detour_m < _ON_M]):
                along = frozenset(map(tuple, arcs.tolist()))
                return _Access(arcs[:, 1].tolist(), arcs[:, 0].tolist(), along)
        nearest = np.flatnonzero(self._points == self._points[away_m.argmin()]).tolist()
        return _Access(nearest, nearest, frozenset())

    def _grow_tree(self, origin: Point) -> tuple[Array, list[int]]:
        """For each node: the length of the shortest route from `origin`, and the node before it."""
        network = self._network
        for node in self._access(origin).exits:
            network.add_edge(_START, node, weight=math.dist(origin, self._positions[node]))
        try:
            before, lengths_m = nx.dijkstra_predecessor_and_distance(network, _START)
        finally:
            network.remove_node(_START)
        nodes = range(len(self._positions))
        distances_m = np.array([lengths_m.get(node, math.inf) for node in nodes])
        return distances_m, [before.get(node, [_START])[0] for node in nodes]
