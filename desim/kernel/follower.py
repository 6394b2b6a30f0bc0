"""Follows a mobility that has not declared itself pure, and so may have a state."""

import itertools
import math
from typing import TYPE_CHECKING

from desim.core.units import Position
from desim.kernel.clock import DECISION, SAME_INSTANT, Life, Owner, Process, Timer
from desim.models.mobility.base import as_position

if TYPE_CHECKING:
    from desim.kernel.node import Node

_LONGEST_STEP_S = 3600


class Follower:
    """Asks a node's present mobility at most once an instant, and keeps the answers for the track.

    It also asks at even steps, traced or not, so that tracing a run does not change it.
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        self._mobility = node.mobility
        self._clock = node.world.env
        self._who = f"the mobility of node {node.name!r}"
        slots = node.world.link_slots
        self._step_s = slots.slot_s if slots else min(node.mobility.step_s(), _LONGEST_STEP_S)
        self._asked_s = -math.inf
        Process(self._clock, self._ask_at_even_steps, Owner(self._who))

    def position(self) -> Position:
        """Where the node is now."""
        now_s = self._clock.now
        if now_s > self._asked_s + SAME_INSTANT * self._step_s:
            try:
                self._answer = as_position(self._mobility.at(now_s))
            except Exception as error:
                raise self._clock.blame(error, self._who, self._mobility.at) from error
            self._asked_s = now_s
            if now_s <= self._node.world.traced_s:
                self._node.history.samples.append((now_s, self._answer))
        return self._answer

    def _ask_at_even_steps(self) -> Life:
        clock = self._clock
        step_s = self._step_s
        for step in itertools.count(math.floor(clock.now / step_s)):
            yield Timer(clock, max(0.0, step * step_s - clock.now), DECISION)
            if self._node.follower is not self or self._node.mobility is not self._mobility:
                return
            self.position()
