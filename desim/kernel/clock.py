"""The SimPy clock, and processes that have an owner, can be stopped and name their mistakes."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import simpy
from simpy.events import NORMAL, EventPriority
from simpy.resources.base import Get, Put
from simpy.resources.container import ContainerGet
from simpy.resources.store import StoreGet

from desim.core.errors import InputError, blame

type Life = Generator[simpy.Event, Any]

# At one instant, activities end and the script acts. Then batteries are checked, then agents
# decide, and last comes whatever has to see all of that.
ALARM = EventPriority(2)
DECISION = EventPriority(3)
LAST = EventPriority(4)

SAME_INSTANT = 1e-4  # of a time step, since 3 × 0.3 falls just short of 0.9
MOST_AT_ONE_INSTANT = 100_000
_MOST_STOPS = 10  # that a process may swallow, as a `finally` with a step in it does


class Stopped(BaseException):
    """Ends a process whose node has failed or been diverted. `except Exception` lets it pass."""


class Diverged(BaseException):
    """Raised when a world that several policies share turns out to depend on the policy."""


class Entangled(BaseException):
    """Raised when a world that shares its clock with others turns out to need its own."""


class Timer(simpy.Event):
    """A timeout that, given a later priority, waits for the ordinary events of its instant."""

    subject: Any  # for its callback

    def __init__(
        self, env: simpy.Environment, delay_s: float, priority: EventPriority = NORMAL
    ) -> None:
        self.env = env
        self.callbacks = []
        self._ok = True
        self._value = None
        env.schedule(self, priority, delay_s)


@dataclass(eq=False)
class Owner:
    """The node or script that a process belongs to. Processes that it starts belong there too."""

    name: str  # for error messages
    in_background: bool = False
    script_label: str | None = None  # text, which may be empty, if it is a line of the script
    processes: dict[Process, None] = field(default_factory=dict)  # those that are alive


class Clock(simpy.Environment):
    """The time of one run, or of all the runs and policies that are simulated together."""

    def __init__(self, policies: Sequence[str]) -> None:
        super().__init__()
        self.policies = policies
        self.acting_for: Owner | None = None  # while a node's method is called from outside
        self.changed: dict[Any, set[str]] = {}  # by node: attributes that caches have yet to follow
        self.listeners: dict[Any, float] = {}  # since when each node is told of its traffic

    # SimPy's own property is written in Python, and this is read many times an event.
    if not TYPE_CHECKING:
        now = property(attrgetter("_now"))

    @property
    def policy(self) -> str:
        """The name of the policy under comparison. Raises `Diverged` if several share the clock."""
        if len(self.policies) > 1:
            raise Diverged
        return self.policies[0]

    @property
    def owner(self) -> Owner | None:
        """The owner of the process that is running now."""
        return self.acting_for or getattr(self._active_proc, "owner", None)

    def process(self, generator: Any) -> simpy.Process:
        """SimPy's way to start a process. It belongs to whoever starts it."""
        if not isinstance(generator, Generator):
            raise InputError(f"process() takes a generator, such as self.walk(), not {generator!r}")
        return Process(self, lambda: generator, self.owner or Owner("a process"))

    @contextmanager
    def blaming(self, who: str, culprit: object = None) -> Iterator[None]:
        """Restate a mistake in a user's code with who met it, when, and at which line."""
        try:
            yield
        except Exception as error:
            raise self.blame(error, who, culprit) from error

    def blame(self, error: Exception, who: str, culprit: object = None) -> Exception:
        """The error that `blaming` raises."""
        return blame(error, f"{who} at t = {self.now:.10g} s", culprit)


class Process(simpy.Process):
    """A process that follows what `life` returns: a generator, an activity or nothing."""

    env: Clock

    def __init__(
        self, clock: Clock, life: Callable[[], Iterable[simpy.Event] | None], owner: Owner
    ) -> None:
        self.owner = owner
        self.is_stopped = False
        owner.processes[self] = None
        super().__init__(clock, self._drive(life))

    def stop(self) -> None:
        """End it where it waits, or at its next wait, and withdraw what it has asked for."""
        if self.is_alive and not self.is_stopped:
            self.is_stopped = True
            if self is not self.env.active_process:
                _withdraw(self.target)
                self.interrupt()

    def _drive(
        self, life: Callable[[], Iterable[simpy.Event] | None]
    ) -> Generator[simpy.Event, Any, Any]:
        steps = _steps(life)
        clock = self.env
        resume: Callable[[Any], Any] = steps.send
        value: Any = None
        instant_s = math.nan
        count = 0
        try:
            while not self.is_stopped:
                event = resume(value)
                count = count + 1 if clock.now == instant_s else 0
                instant_s = clock.now
                if self.is_stopped:
                    _withdraw(event)
                    break
                try:
                    if not (isinstance(event, simpy.Event) and count < MOST_AT_ONE_INSTANT):
                        raise _mistake(event)
                    value = yield event
                    resume = steps.send
                except Exception as error:
                    if isinstance(error, simpy.Interrupt) and hasattr(event, "break_off"):
                        event.break_off(event)
                    value = error
                    resume = steps.throw
            for _ in range(_MOST_STOPS):
                _withdraw(steps.throw(Stopped()))
            raise InputError("it goes on after it was stopped; write `except Exception:`")
        except StopIteration as end:
            return end.value
        except Stopped:
            return None
        except Exception as error:
            if self.callbacks:  # a process is waiting for this one, and may handle it
                raise
            raise clock.blame(error, self.owner.name, life) from error
        finally:
            del self.owner.processes[self]


def _steps(life: Callable[[], Iterable[simpy.Event] | None]) -> Generator[Any, Any, Any]:
    return (yield from life() or ())


def _mistake(step: object) -> InputError:
    if isinstance(step, simpy.Event):
        return InputError("it goes round and round without any time passing")
    what = f"{step.__name__}()" if hasattr(step, "__name__") else repr(step)
    return InputError(f"yielded {what}; write `yield from` before a step, such as self.spend(...)")


def _withdraw(event: object) -> None:
    """Take back a request that nobody will wait for, so that no message is lost to it."""
    if isinstance(event, simpy.events.Condition):
        for part in event._events:
            _withdraw(part)
    elif isinstance(event, Get | Put) and not event.triggered:
        event.cancel()
        event.succeed()  # so that leaving a `with` block does not cancel it again
    elif isinstance(event, StoreGet):
        event.resource.put(event.value)
    elif isinstance(event, ContainerGet):
        event.resource.put(event.amount)
