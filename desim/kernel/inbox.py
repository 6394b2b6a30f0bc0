"""What has come for a node, until its code takes it."""

import math
from collections import deque
from collections.abc import Generator
from typing import Any

import simpy

from desim.core.errors import require
from desim.kernel.clock import ALARM, Clock, Timer


class Inbox:
    """A queue. An item stays in it until a process takes it, so none is lost to one that stops."""

    def __init__(self, clock: Clock) -> None:
        self.items: deque[Any] = deque()
        self.is_holding = False  # an item has been taken, and nothing sent or asked for since
        self._clock = clock
        self._news: simpy.Event | None = None

    def put(self, item: Any) -> None:
        """Add an item, without the medium."""
        self.items.append(item)
        if self._news:
            self._news.succeed()
            self._news = None

    def take_in(self, item: Any, arrival: simpy.Event) -> None:
        """Add an item at the end of its way, unless that event says that it did not get through."""
        if arrival.value is not False:
            self.put(item)

    def take(self, within_s: float = math.inf) -> Generator[simpy.Event, Any, Any]:
        """Wait for the next item, and return it; None if there is none `within_s`."""
        self.is_holding = False
        limit = None
        if within_s != math.inf:
            require("within_s", within_s, 0)
            limit = Timer(self._clock, within_s, ALARM)
        while not self.items:
            if limit and limit.processed:
                return None
            self._news = news = self._news or simpy.Event(self._clock)
            yield news | limit if limit else news
        self.is_holding = True
        return self.items.popleft()
