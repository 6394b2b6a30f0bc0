"""Contacts: the instants at which two available radios come into range of each other, and part."""

import heapq
import math
from collections.abc import Callable, Iterable, Sequence

from desim.core.errors import InputError
from desim.kernel.clock import ALARM, Clock, Timer
from desim.kernel.device import Device, Transceiver
from desim.kernel.link import LONGEST_STEP_S
from desim.models.mobility.encounters import Span, Window

WINDOW_S = 1800.0  # for which contacts are solved at a time
MOST_CONTACTS = 500_000  # at one time, among radios without a limit to their range


class Contacts:
    """Who is in range of whom. A node that changes has only its own contacts solved again."""

    def __init__(self, clock: Clock, nodes: Iterable[Device]) -> None:
        self.radios = [radio for node in nodes for radio in node.radios.values()]
        self.near: dict[Transceiver, dict[Transceiver, None]] = {r: {} for r in self.radios}
        self.listeners: list[Callable[[Transceiver, Transceiver, bool], None]] = []
        self.greeters: dict[Device, Callable[[Device], None]] = {}  # told of those who come near
        self._clock = clock
        self._numbers = {radio: number for number, radio in enumerate(self.radios)}
        self._changed: set[int] = set()
        self._window = Window(0, clock.now, clock.now)
        self._versions = [0] * len(self.radios)  # of each one's course
        self._events: list[tuple[float, bool, int, int, int]] = []  # a heap; partings first
        self._timer: Timer | None = None
        if math.comb(sum(radio.range_m == math.inf for radio in self.radios), 2) > MOST_CONTACTS:
            raise InputError("over 1,000 radios are all in contact at once; give them a range_m")
        for radio in self.radios:
            radio.node.watchers[self._node_changed] = None
        self._wake_in(0)

    def settle(self) -> None:
        """Bring `near` up to date, and tell the listeners of each change."""
        now_s = self._clock.now
        if self._changed or now_s >= self._window.end_s:
            self._solve(now_s)
        events = self._events
        while events and events[0][0] <= now_s:
            _, is_up, one, other, version = heapq.heappop(events)
            if version == self._versions[one] + self._versions[other]:
                self._set(self.radios[one], self.radios[other], is_up)

    def count(self, one: Device, other: Device) -> int:
        """How many pairs of two nodes' radios are in contact."""
        return sum(b in self.near[a] for a in one.radios.values() for b in other.radios.values())

    def _solve(self, now_s: float) -> None:
        radios = self.radios
        numbers: Sequence[int] = sorted(self._changed)
        self._changed.clear()
        # An undeclared mobility cannot be asked ahead, so it is taken to rest for a step.
        if now_s >= self._window.end_s or not all(radios[n].node.mobility.pure for n in numbers):
            is_pure = all(radio.node.mobility.pure for radio in radios)
            self._window = Window(
                len(radios), now_s, now_s + (WINDOW_S if is_pure else LONGEST_STEP_S)
            )
            self._events.clear()
            numbers = range(len(radios))
        for number in numbers:
            radio = radios[number]
            self._versions[number] += 1
            if radio.node.available:
                self._window.place(number, radio.node.foreseen_mobility, radio.range_m, now_s)
            else:
                self._window.remove(number)
        lasting = self._schedule(self._window.spans(numbers, now_s), now_s)
        for number in numbers:
            for other in list(self.near[radios[number]]):
                if tuple(sorted((number, self._numbers[other]))) not in lasting:
                    self._set(radios[number], other, False)

    def _schedule(self, spans: list[Span], now_s: float) -> set[tuple[int, int]]:
        """Queue the spans' ends, and return the pairs that are in range now."""
        lasting = set()
        for one, other, meet_s, part_s in spans:
            if self.radios[one].matches(self.radios[other]):
                version = self._versions[one] + self._versions[other]
                heapq.heappush(self._events, (meet_s, True, one, other, version))
                if part_s < self._window.end_s:
                    heapq.heappush(self._events, (part_s, False, one, other, version))
                if meet_s <= now_s + 1e-7:
                    lasting.add((one, other))
        return lasting

    def _set(self, one: Transceiver, other: Transceiver, is_up: bool) -> None:
        if is_up == (other in self.near[one]):
            return
        if is_up:
            self.near[one][other] = self.near[other][one] = None
            for node, newcomer in (one.node, other.node), (other.node, one.node):
                if node in self.greeters:
                    self.greeters[node](newcomer)
        else:
            del self.near[one][other], self.near[other][one]
        for listener in self.listeners:
            listener(one, other, is_up)

    def _node_changed(self, node: Device, name: str) -> None:
        if name not in ("transmit_w", "extra_loss_db"):
            if not self._changed:
                self._wake_in(0)
            self._changed.update(self._numbers[radio] for radio in node.radios.values())

    def _wake_in(self, seconds: float) -> None:
        self._timer = Timer(self._clock, max(0.0, seconds), ALARM)
        self._timer.callbacks.append(self._wake)

    def _wake(self, timer: object) -> None:
        if timer is self._timer:
            self.settle()
            next_s = self._events[0][0] if self._events else self._window.end_s
            self._wake_in(0 if self._changed else next_s - self._clock.now)
