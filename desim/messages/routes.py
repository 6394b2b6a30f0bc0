"""Routers that send one copy along a whole route: one that exists now, or one that is foreseen."""

import heapq
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

from desim.kernel.contacts import WINDOW_S
from desim.kernel.device import Device
from desim.kernel.node import Node
from desim.messages.router import Message, Router
from desim.models.mobility.encounters import Window

LATE_S = 1e-3  # after which a contact that was due has failed


class Hop(NamedTuple):
    """A step of a route."""

    arrival_s: float
    node: str


def earliest(
    start: Hop, goals: Collection[str], onward: Callable[[Hop], Iterable[Hop]]
) -> tuple[Hop, ...]:
    """The hops of the route that reaches a goal soonest, if any does, by Dijkstra's method."""
    waiting: list[tuple[float, int, str, tuple[Hop, ...]]] = [(start.arrival_s, 0, start.node, ())]
    best_s = {start.node: start.arrival_s}
    while waiting:
        arrival_s, count, node, route = heapq.heappop(waiting)
        if node in goals:
            return route
        if arrival_s == best_s[node]:
            for hop in onward(Hop(arrival_s, node)):
                if hop.arrival_s < best_s.get(hop.node, math.inf):
                    best_s[hop.node] = hop.arrival_s
                    heapq.heappush(waiting, (hop.arrival_s, count + 1, hop.node, (*route, hop)))
    return ()


class ShortestPath(Router):
    """One copy, along the quickest path that exists now. It waits if there is none."""

    keeps_copy = False
    sees_topology = True
    most_copies = 1

    def start(self) -> None:
        self._asked: tuple[object, ...] = ()
        self._routes: dict[object, tuple[Hop, ...]] = {}

    def forwards(self, message: Message, peer: Self) -> bool:
        if self._asked != (state := (self.now, self.services.topology_version())):
            self._asked = state
            self._routes.clear()
        key = message.destinations, message.mbit
        if key not in self._routes:

            def onward(hop: Hop) -> Iterator[Hop]:
                for name, seconds in self.services.links_of(hop.node, message.mbit):
                    yield Hop(hop.arrival_s + seconds, name)

            self._routes[key] = earliest(Hop(0.0, self.name), message.destinations, onward)
        return any(hop.node == peer.name for hop in self._routes[key][:1])


class Timetable:
    """The contacts that are known ahead: among orbits, fixed nodes and tracks given as tables."""

    def __init__(self, nodes: Sequence[Node], start_s: float, end_s: float) -> None:
        self.end_s = end_s
        # By the names of both ends: when each of their contacts ends, and when it starts.
        self._contacts = defaultdict[str, defaultdict[str, list[tuple[float, float]]]](
            lambda: defaultdict(list)
        )
        known = [node for node in nodes if node.mobility.is_timetabled and node.mobility.pure]
        radios = [radio for node in known for radio in node.radios.values()]
        while start_s < end_s:
            window = Window(len(radios), start_s, min(end_s, start_s + WINDOW_S))
            for number, radio in enumerate(radios):
                window.place(number, radio.node.mobility, radio.range_m, start_s)
            for one, other, *span in window.spans(range(len(radios)), start_s):
                if radios[one].matches(radios[other]):
                    self._add(radios[one].node, radios[other].node, *span)
            start_s = window.end_s
        for peers in self._contacts.values():
            for spans in peers.values():
                spans.sort()

    def onward(self, hop: Hop, failed_s: Mapping[str, float], seen_s: float) -> Iterator[Hop]:
        """The next contact with each other node, for a message that has made this hop.

        It leaves out those that began before `seen_s`, or before their node was found missing.
        """
        for name, spans in self._contacts[hop.node].items():
            from_s = max(seen_s, failed_s.get(name, seen_s))
            for number in range(bisect_right(spans, (hop.arrival_s, math.inf)), len(spans)):
                if spans[number][1] > from_s:
                    yield Hop(max(hop.arrival_s, spans[number][1]), name)
                    break

    def _add(self, one: Device, other: Device, meet_s: float, part_s: float) -> None:
        always = [(0.0, math.inf)]
        for rise_s, set_s, *_ in getattr(one, "passes", always):
            for up_s, down_s, *_ in getattr(other, "passes", always):
                span = min(part_s, set_s, down_s), max(meet_s, rise_s, up_s)
                if span[1] < span[0]:
                    self._contacts[one.name][other.name].append(span)
                    self._contacts[other.name][one.name].append(span)


class ContactGraph(Router):
    """One copy, along the earliest route over contacts that are known ahead (CCSDS 734.3).

    The route travels with the message. A node plans again when its next contact has failed.
    """

    keeps_copy = False
    most_copies = 1

    def start(self) -> None:
        self._looks_s: set[float] = set()

    def forwards(self, message: Message, peer: Self) -> bool:
        now_s = self.now
        note: tuple[tuple[Hop, ...], dict[str, float]] = message.note or ((), {})
        route, failed_s = note
        if route and route[0].arrival_s + LATE_S <= now_s and not self._is_near(route[0].node):
            failed_s = failed_s | {route[0].node: now_s}
            route = ()
        route = route or self._plan(message, failed_s)
        message.note = route, failed_s
        if not route:
            return False
        look_s = route[0].arrival_s + 2 * LATE_S
        if look_s > now_s and look_s not in self._looks_s and route[0].node != peer.name:
            self._looks_s = {time_s for time_s in self._looks_s if time_s > now_s} | {look_s}
            self.offer_again(look_s - now_s)
        return bool(route[0].node == peer.name)

    def on_handover(self, message: Message, copy: Message, peer: Self) -> bool:
        route, failed_s = message.note
        copy.note = route[1:], failed_s
        return False

    def _is_near(self, name: str) -> bool:
        return any(peer.name == name for peer in self.neighbours)

    def _plan(self, message: Message, failed_s: Mapping[str, float]) -> tuple[Hop, ...]:
        timetable = self.services.timetable()
        now_s = self.now

        def onward(hop: Hop) -> Iterator[Hop]:
            if hop.node == self.name:  # it sees for itself which contacts it has now
                yield from (Hop(now_s, peer.name) for peer in self.neighbours)
                yield from timetable.onward(hop, failed_s, now_s - LATE_S)
            else:
                yield from timetable.onward(hop, failed_s, -math.inf)

        return earliest(Hop(now_s, self.name), message.destinations, onward)
