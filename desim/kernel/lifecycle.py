"""A node's health, and which of its code runs as it fails, runs out of charge and recovers."""

import math
from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import TYPE_CHECKING

import simpy

from desim.core.errors import InputError
from desim.kernel.clock import Clock, Life, Owner, Process, Stopped
from desim.kernel.script import Script
from desim.models.mobility.base import Fixed

if TYPE_CHECKING:
    from desim.kernel.device import Device

_MOST_RESTARTS_AT_ONCE = 1000


class Health(StrEnum):
    """The state of a node."""

    WORKING = "working"  # it follows `run`
    FAILED = "failed"  # until `repair`
    RECALLED = "recalled"  # it lands, and stays down until `repair`
    EMPTY = "empty"  # it follows `when_empty`


class Lifecycle:
    """Owns a node's processes, all but its background. Making one starts the node's `run`."""

    def __init__(self, node: Device, clock: Clock, script: Script) -> None:
        self._node = node
        self._script = script
        self._clock = clock
        self.lives = 1  # how often its code has been started
        self.owner = Owner(f"node {node.name!r}")
        self._life = Process(self._clock, node.run, self.owner)
        self._repair_s = math.inf
        self._restart_s = math.nan
        self._restarts = 0  # at that instant

    def fail(self, for_s: float) -> None:
        """Go down. Of failures that overlap, the one that ends last counts."""
        node = self._node
        until_s = self._clock.now + for_s
        if node.health is Health.FAILED:
            self._repair_s = max(self._repair_s, until_s)
        else:
            self._repair_s = until_s
            node.set_and_announce("health", Health.FAILED)
            self._halt()
            node.meter.start("down", 0.0, "").in_background = False
        if self._repair_s == until_s < math.inf:
            script = self._script
            script.last_due_s = max(script.last_due_s, until_s)
            script.start(lambda: self._repair_at(until_s), f"the repair of {node.name!r}")

    def repair(self) -> None:
        """Come up again."""
        node = self._node
        was_failed = node.health is Health.FAILED
        node.set_and_announce("health", Health.WORKING)
        if was_failed and self._clock.active_process is self._life:
            node.meter.stop_all(lambda load: load.activity == "down")  # its own code goes on
        else:
            self.divert(node.run)

    def run_out(self) -> None:
        """Start `when_empty`, since the battery has run out."""
        if not self._node.down:
            self._node.set_and_announce("health", Health.EMPTY)
            self.divert(self._recover)

    def divert(self, life: Callable[[], Iterable[simpy.Event] | None]) -> None:
        """Stop all of the node's processes, and start `life`."""
        self._restarts = self._restarts + 1 if self._restart_s == self._clock.now else 0
        self._restart_s = self._clock.now
        if self._restarts > _MOST_RESTARTS_AT_ONCE:
            is_empty = self._node.health is Health.EMPTY
            culprit = self._node.when_empty if is_empty else self._node.run
            error = InputError("it starts again and again without any time passing")
            raise self._clock.blame(error, self.owner.name, culprit)
        self.lives += 1
        self._halt()
        for process in self.owner.processes:  # the caller, if it is one of them
            process.stop()
        self._life = Process(self._clock, life, self.owner)

    def bars_caller(self) -> bool:
        """Whether the caller may not move this failed node or draw on it. Stops its own code."""
        owner = self._clock.owner
        if owner is self.owner:
            raise Stopped
        return not (owner and owner.in_background)

    def _halt(self) -> None:
        """Stop its activities, and its processes other than the caller."""
        node = self._node
        for process in self.owner.processes:
            if process is not self._clock.active_process:
                process.stop()
        node.meter.stop_all(lambda load: not load.in_background)
        if node.mobility.needs_power:
            node.set_and_announce("mobility", Fixed(*node.position))

    def _repair_at(self, time_s: float) -> Life:
        yield self._clock.timeout(time_s - self._clock.now)
        if self._node.health is Health.FAILED and self._repair_s == time_s:
            self._node.repair()

    def _recover(self) -> Life:
        node = self._node
        yield from node.when_empty() or ()
        self._halt()
        node.set_and_announce("health", Health.WORKING)
        yield from node.run() or ()
