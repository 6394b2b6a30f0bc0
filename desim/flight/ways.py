"""Shortest ways along the edges of a graph that does not join every pair."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import networkx as nx
import numpy as np

from desim.core.units import Array, Point

_ON_M = 1e-6  # a point this close to a node or an edge is on it
_START = -1  # the node from which a search sets out


class _Gates(NamedTuple):
    """How a point joins the graph."""

    exits: list[int]  # the nodes that can be flown to from it
    entries: list[int]  # the nodes that it can be flown to from
    arcs: frozenset[tuple[int, int]]  # those that it lies part of the way along


class EdgeWays:
    """Ways between any points. A point that is on no node or edge is joined to the nearest node."""

    def __init__(self, positions: list[Point], arcs: Sequence[tuple[int, int]]) -> None:
        self._positions = positions
        self._arcs = np.array(arcs)
        self._points = np.array([complex(*position) for position in positions])
        self._network: nx.DiGraph[int] = nx.DiGraph()
        self._network.add_nodes_from(range(len(positions)))
        self._network.add_weighted_edges_from(
            (tail, head, math.dist(positions[tail], positions[head])) for tail, head in arcs
        )
        self._gates = lru_cache(16_384)(self._find_gates)
        self._tree = lru_cache(1 + 1_000_000 // len(positions))(self._grow_tree)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return EdgeWays, (self._positions, self._arcs.tolist())

    def distances_m(self, origin: Point) -> Array:
        """The length of the way to each node, which is infinite if there is none."""
        return self._tree(origin)[0]

    def corners(self, origin: Point, target: Point) -> list[Point] | None:
        """The shortest way, with both of its ends. None if there is none."""
        if origin == target or self._lies_ahead(origin, target):
            return [origin, target]
        distances_m, previous = self._tree(origin)
        length_m, node = min(
            (distances_m[entry] + math.dist(self._positions[entry], target), entry)
            for entry in self._gates(target).entries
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
        shared = self._gates(origin).arcs & self._gates(target).arcs
        tails = [self._positions[tail] for tail, _ in shared]
        return any(math.dist(tail, origin) <= math.dist(tail, target) for tail in tails)

    def _find_gates(self, point: Point) -> _Gates:
        away_m = abs(self._points - complex(*point))
        if away_m.min() > _ON_M:
            tails, heads = self._arcs.T
            detour_m = (
                away_m[tails] + away_m[heads] - abs(self._points[heads] - self._points[tails])
            )
            if len(arcs := self._arcs[detour_m < _ON_M]):
                along = frozenset(map(tuple, arcs.tolist()))
                return _Gates(arcs[:, 1].tolist(), arcs[:, 0].tolist(), along)
        nearest = np.flatnonzero(self._points == self._points[away_m.argmin()]).tolist()
        return _Gates(nearest, nearest, frozenset())

    def _grow_tree(self, origin: Point) -> tuple[Array, list[int]]:
        """For each node: the length of the shortest way from `origin`, and the node before it."""
        network = self._network
        for node in self._gates(origin).exits:
            network.add_edge(_START, node, weight=math.dist(origin, self._positions[node]))
        try:
            before, lengths_m = nx.dijkstra_predecessor_and_distance(network, _START)
        finally:
            network.remove_node(_START)
        nodes = range(len(self._positions))
        distances_m = np.array([lengths_m.get(node, math.inf) for node in nodes])
        return distances_m, [before.get(node, [_START])[0] for node in nodes]
