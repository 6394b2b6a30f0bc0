"""Things to wait for. Each works out when it will hold, so nothing polls."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

from desim.core.errors import InputError, require
from desim.kernel.clock import Life

if TYPE_CHECKING:
    from desim.kernel.node import Node

_HAIR = 1e-9  # of the capacity


@dataclass
class Condition(ABC):
    """Something about a node. Wait for it with `yield from`, or hand it to `when`."""

    node: Node

    def __iter__(self) -> Life:
        return self.until(True)

    def __bool__(self) -> bool:
        return self.seconds_until(True) == 0

    def until(self, truth: bool) -> Life:
        """Wait until it holds, or until it no longer does."""
        clock = self.node.world.env
        while clock.now + (seconds := self.seconds_until(truth)) > clock.now:
            news = self.node.meter.news()
            yield news if seconds == math.inf else news | clock.timeout(seconds)

    @abstractmethod
    def seconds_until(self, truth: bool) -> float:
        """How long that will take, if the node goes on as it does now."""


@dataclass
class ChargeBelow(Condition):
    """The battery is at or below a share of its capacity."""

    share: float

    def __post_init__(self) -> None:
        require("the share of the battery", self.share, 0, 1)
        if self.node.battery is None:
            raise InputError(f"node {self.node.name!r} has no battery")

    def seconds_until(self, truth: bool) -> float:
        ledger = self.node.meter.ledger
        above = self.node.charge_j / ledger.capacity_j - self.share
        falls_per_s = ledger.net_w / ledger.capacity_j
        if truth == (above <= _HAIR):
            return 0.0
        if truth:
            return above / falls_per_s if falls_per_s > 0 else math.inf
        can_rise = falls_per_s < 0 and self.share < 1
        return (above - 2 * _HAIR) / falls_per_s if can_rise else math.inf


@dataclass
class Availability(Condition):
    """The node is available, or else it is not."""

    wanted: bool

    def seconds_until(self, truth: bool) -> float:
        return 0.0 if (self.node.available == self.wanted) == truth else math.inf
