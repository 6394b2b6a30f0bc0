"""Places to refill a battery, and the queues that form at them."""

import copy
import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from desim.core.units import Point


@dataclass(frozen=True)
class Pad:
    """What a planner knows of a station."""

    name: str
    point: Point
    service_s: float = 0.0
    bays: int = 1
    stops: float = math.inf  # it closes after so many
    spares: float = math.inf  # full batteries at the start
    chargers: float = math.inf
    recharge_s: float = 0.0


class Stock:
    """A pad's spare batteries and chargers. First come, first served."""

    def __init__(self, pad: Pad) -> None:
        self._pad = pad
        self._unused = pad.spares
        self._idle_chargers = pad.chargers
        self._full_s: list[float] = []  # a heap: when each battery handed in is full
        self._free_s: list[float] = []  # a heap: when each charger in use is free

    def exchange(self, now_s: float) -> float:
        """Hand in a used battery, and get the time at which a full one is there for it."""
        full_s = self.recharged_s(now_s)
        if self._idle_chargers:
            self._idle_chargers -= 1
            heapq.heappush(self._free_s, full_s)
        elif self._free_s:
            heapq.heapreplace(self._free_s, full_s)
        heapq.heappush(self._full_s, full_s)
        if self._unused:
            self._unused -= 1
            return now_s
        return max(now_s, heapq.heappop(self._full_s))

    def ready_s(self, now_s: float) -> float:
        """When a drone that lands now could take off again, if no other is in its way."""
        full_s = now_s if self._unused else min([self.recharged_s(now_s), *self._full_s[:1]])
        return max(now_s + self._pad.service_s, full_s)

    def copy(self) -> Self:
        """An independent copy, to try plans on."""
        twin = copy.copy(self)
        twin._full_s = self._full_s.copy()
        twin._free_s = self._free_s.copy()
        return twin

    def recharged_s(self, now_s: float) -> float:
        """When a battery that is handed in now will be full again."""
        free_s = now_s if self._idle_chargers else min(self._free_s[:1], default=math.inf)
        return max(now_s, free_s) + self._pad.recharge_s


class Timetable:
    """When a fleet's next sorties can take off from one pad.

    `drones` holds, for each, when it is on the pad and whether it then needs a refill.
    """

    def __init__(
        self, pad: Pad, drones: Iterable[tuple[float, bool]], stock: Stock | None = None
    ) -> None:
        self._pad = pad
        self._stops = pad.stops
        self._stock = stock.copy() if stock else Stock(pad)
        self._bays_free_s = [0.0] * pad.bays
        self._ready_s: list[float] = []  # a heap
        for landing_s, needs_refill in sorted(drones):
            heapq.heappush(self._ready_s, self._refill(landing_s) if needs_refill else landing_s)
        self._landings_s: list[float] = []  # a heap

    @property
    def takeoff_s(self) -> float:
        """The time of the next take-off; infinite if no drone can fly again."""
        landings_s = self._landings_s
        while landings_s and landings_s[0] <= min(self._ready_s[:1], default=math.inf):
            heapq.heappush(self._ready_s, self._refill(heapq.heappop(landings_s)))
        return self._ready_s[0]

    def fly(self, seconds: float) -> float:
        """Book the next sortie, and return its take-off."""
        takeoff_s = self.takeoff_s
        heapq.heappop(self._ready_s)
        heapq.heappush(self._landings_s, takeoff_s + seconds)
        return takeoff_s

    def _refill(self, landing_s: float) -> float:
        if self._stops < 1:
            return math.inf
        self._stops -= 1
        in_bay_s = max(landing_s, self._bays_free_s[0])
        done_s = max(in_bay_s + self._pad.service_s, self._stock.exchange(landing_s))
        heapq.heapreplace(self._bays_free_s, done_s)
        return done_s
