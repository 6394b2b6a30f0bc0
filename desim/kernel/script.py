"""The timed script: what happens when, and the log of what did."""

import itertools
import math
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import simpy

from desim.core.errors import InputError, require
from desim.core.names import name_of
from desim.kernel.clock import Clock, Life, Owner, Process
from desim.kernel.meter import Activity, Condition, wait


class Event(NamedTuple):
    """A row of `events.csv`."""

    time_s: float
    event: str
    node: str
    action: str
    value: float


@dataclass(frozen=True)
class Cue:
    """An action of the script, with its arguments."""

    action: Callable[..., object]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    label: str

    def __post_init__(self) -> None:
        if not callable(self.action):
            wanted = "the action itself, such as node.fail"
            raise InputError(f"the script takes {wanted}, not {self.action!r}")

    @property
    def node(self) -> str:
        """The name of the node whose method the action is, if it is one."""
        return str(getattr(getattr(self.action, "__self__", None), "name", ""))

    @property
    def verb(self) -> str:
        """The action's name."""
        return name_of(getattr(self.action, "func", self.action))

    @property
    def objects(self) -> list[object]:
        """What the action is a method of, and its arguments."""
        return [getattr(self.action, "__self__", None), *self.args, *self.kwargs.values()]

    def __str__(self) -> str:
        keywords = [f"{key}={name_of(value)}" for key, value in self.kwargs.items()]
        arguments = ", ".join([*map(name_of, self.args), *keywords])
        return self.label or f"{self.node} {self.verb} {arguments}".strip()


class Script:
    """The lines of a timed script. They start with the world, or at once if added later."""

    def __init__(self) -> None:
        self.timed: list[tuple[float, Cue]] = []  # the lines that happen once
        self.events: list[Event] = []
        self.has_begun = False
        self.last_due_s = 0.0  # the latest time for which anything is known to be planned
        self._waiting: list[tuple[Callable[[Script], Life], Cue]] = []
        self._running = 0
        self._logged = 0
        self._end: simpy.Event | None = None

    def at(self, time_s: float, cue: Cue) -> None:
        """Play a cue once."""
        require("the time of an event", time_s, 0, 1e15)
        if self.has_begun and time_s < self._clock.now:
            raise InputError(f"at({time_s:g}, ...) lies in the past; it takes the run's own time")

        self.timed.append((time_s, cue))
        self.last_due_s = max(self.last_due_s, time_s)
        self._add(lambda script: script._once(time_s, cue), cue)

    def every(self, period_s: float | Callable[[], float], cue: Cue) -> None:
        """Play a cue after each period. A function gives each period anew."""
        if not callable(period_s):
            require("the period", period_s, 1e-6, 1e15)
        self._add(lambda script: script._repeat(period_s, cue), cue)

    def when(self, condition: Condition, cue: Cue) -> None:
        """Play a cue each time that a condition comes to hold."""
        if not isinstance(condition, Condition):
            wanted = "a condition such as node.charge_below(0.3)"
            raise InputError(f"when() takes {wanted}, not {name_of(condition)}")
        self._add(lambda script: script._watch(condition, cue), cue)

    def absorb(self, other: Script) -> None:
        """Take over the lines of a script that has not begun."""
        self.timed += other.timed
        self.last_due_s = max(self.last_due_s, other.last_due_s)
        for line, cue in other._waiting:
            self._add(line, cue)

    def begin(self, clock: Clock, traced_s: float) -> None:
        """Start the lines that have been waiting for the world."""
        self.has_begun = True
        self._clock = clock
        self._traced_s = traced_s
        for line, cue in self._waiting:
            self._add(line, cue)

    def start(self, life: Callable[[], Iterable[simpy.Event]], who: str, label: str = "") -> None:
        """Run a process as part of the script."""

        def counted() -> Life:
            try:
                yield from life()
            finally:
                self._running -= 1
            if self._end and not self._running:
                self._end.succeed()
                self._end = None

        self._running += 1
        Process(self._clock, counted, Owner(who, script_label=label))

    @property
    def cues(self) -> list[Cue]:
        """The cues that `build` has given it."""
        return [cue for _, cue in self._waiting]

    @property
    def is_running(self) -> bool:
        """Whether any of its lines has yet to finish."""
        return self._running > 0

    def end(self) -> simpy.Event:
        """The event of its last line finishing."""
        if not self._running:
            return self._clock.timeout(0)
        self._end = self._end or self._clock.event()
        return self._end

    def log(self, node: str, action: str, details: str = "", value: float = math.nan) -> None:
        """Add a row to `events.csv`, with the label of the script's line that caused it."""
        text = f"{node} {action} {details}".strip()
        label = getattr(self._clock.owner, "script_label", None)
        self._write(f"{label}: {text}" if label else text, node, action, value)

    def _write(self, text: str, node: str, action: str, value: float = math.nan) -> None:
        self._logged += 1
        if self._clock.now <= self._traced_s:
            self.events.append(Event(float(self._clock.now), text, node, action, value))

    def _add(self, line: Callable[[Script], Life], cue: Cue) -> None:
        if self.has_begun:
            self.start(partial(line, self), f"the script's '{cue}'", cue.label)
        else:
            self._waiting.append((line, cue))

    def _once(self, time_s: float, cue: Cue) -> Life:
        yield self._timeout_until(time_s)
        self._play(cue)

    def _repeat(self, period_s: float | Callable[[], float], cue: Cue) -> Life:
        start_s = self._clock.now
        for count in itertools.count(1):
            if callable(period_s):
                yield wait(self._clock, period_s())
            else:
                yield self._timeout_until(start_s + count * period_s)
            self._play(cue)

    def _watch(self, condition: Condition, cue: Cue) -> Life:
        while True:
            yield from condition.until(True)
            self._play(cue)
            yield from condition.until(False)

    def _timeout_until(self, time_s: float) -> simpy.Event:
        return self._clock.timeout(max(0.0, time_s - self._clock.now))

    def _play(self, cue: Cue) -> None:
        logged = self._logged
        rows = len(self.events)
        result = cue.action(*cue.args, **cue.kwargs)
        if self._logged == logged:
            self._write(str(cue), cue.node, cue.verb)
        elif cue.label and len(self.events) == rows + 1:
            self.events[-1] = self.events[-1]._replace(event=cue.label)
        if isinstance(result, Generator | Activity):
            self.start(lambda: result, f"the script's '{cue}'", cue.label)
