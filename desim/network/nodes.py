"""Users, base stations and satellites."""

import math
from collections.abc import Sequence
from typing import Any

from desim.kernel.clock import Life
from desim.kernel.node import Node
from desim.models.mobility.base import Fixed


class User(Node):
    """Walks, and in each slot transmits on the link that its agent picks, unless it is down.

    It draws `transmit_w` in each slot in which it is connected.
    """

    shared_timeline = True
    role = "user"

    def run(self) -> Life:
        yield self.spend("idle" if isinstance(self.mobility, Fixed) else "walk", math.inf)


class BaseStation(Node):
    """On the air until it fails. It draws `watts` throughout, and `transmit_w` while it serves."""

    shared_timeline = True
    role = "base station"

    def __init__(self, name: str, *, watts: float = 0.0, **parts: Any) -> None:
        super().__init__(name, **parts)
        self.watts = watts

    def run(self) -> Life:
        yield self.spend("serve", math.inf, self.watts)


class Satellite(Node):
    """Serves during its `passes`, each a rise and a set time. By default it never sets."""

    shared_timeline = True
    role = "satellite"

    def __init__(
        self, name: str, *, passes: Sequence[Sequence[Any]] = ((0, math.inf),), **parts: Any
    ) -> None:
        super().__init__(name, **parts)
        self.passes = passes

    def run(self) -> Life:
        self.online = False
        for rise_s, set_s, *_ in self.passes:
            if rise_s > self.now:
                yield self.world.wait(rise_s - self.now)
            if set_s > self.now:
                self.online = True
                yield self.spend("pass", set_s - self.now)
                self.online = False
