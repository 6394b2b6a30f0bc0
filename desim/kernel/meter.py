"""A node's activities on the clock: their ends, the alarm for an empty battery, and waits."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import simpy

from desim.core.errors import InputError, require
from desim.kernel.clock import ALARM, Clock, Life, Timer
from desim.models.energy import Ledger, Load

_HAIR = 1e-9  # of the capacity
_MOST_AT_ONCE = 10_000
_ROUNDING = 1e-12  # of the time so far


class Activity(Timer):
    """The end of an activity. Wait for it with `yield from`, or let it run beside the next."""

    load: Load | None = None  # what it ends, unless it is only a wait
    break_off: Callable[[Activity], None]  # ends that early

    def __iter__(self) -> Iterator[simpy.Event]:
        return iter((self,))


def wait(clock: Clock, seconds: float) -> Activity:
    """The end of a wait that uses no energy."""
    require("seconds", seconds, 0)
    return Activity(clock, seconds)


class Meter:
    """Opens and closes the loads of a ledger, and calls `on_empty` when the battery runs out."""

    def __init__(self, clock: Clock, ledger: Ledger, on_empty: Callable[[], None]) -> None:
        self.ledger = ledger
        self._clock = clock
        self._on_empty = on_empty
        self._alarm_s = math.inf
        self._news: simpy.Event | None = None
        self._instant_s = 0.0
        self._instant_count = 0  # of the activities that took no time at that instant

    def spend(
        self, activity: str, seconds: float, watts: float, joules: float, place: str
    ) -> Activity:
        """Start an activity, and return its end."""
        if seconds > 0:
            load = self.start(activity, watts + joules / seconds, place)
            load.end_s = self._clock.now + seconds
            end = Activity(self._clock, seconds)
            end.load = load
            end.break_off = self._close
            end.callbacks.append(end.break_off)
            return end
        require("seconds", seconds, 0)
        self._take(activity, joules, place)
        return Activity(self._clock, 0)

    def start(self, activity: str, watts: float, place: str) -> Load:
        """Start an activity that lasts until `stop`."""
        if not math.isfinite(watts):
            raise InputError(f"watts and joules must be finite, not {watts}")
        ledger = self.ledger
        load = ledger.open(activity, place, self._clock.now, watts)
        if owner := self._clock.owner:
            load.in_background = owner.in_background
        if len(ledger.loads) > _MOST_AT_ONCE:
            raise _pile_up()
        if self._news or ledger.empty_at_s < self._alarm_s:
            self.announce()
        return load

    def stop(self, load: Load) -> None:
        """End an activity, unless something else already has."""
        if load in self.ledger.loads:
            self.ledger.close(load, self._clock.now)
            if self._news or load.watts < 0:
                self.announce()

    def stop_all(self, which: Callable[[Load], bool] = lambda load: True) -> None:
        """End all activities, or some."""
        for load in list(filter(which, self.ledger.loads)):
            self.stop(load)

    def news(self) -> simpy.Event:
        """Happens at the next change in the node's power, charge or health."""
        self._news = self._news or self._clock.event()
        return self._news

    def announce(self) -> None:
        """Wake whoever waits for `news`, and bring the alarm forward if need be."""
        if self._news:
            self._news.succeed()
            self._news = None
        if self.ledger.empty_at_s < self._alarm_s:
            self._set_alarm(self.ledger.empty_at_s)

    def seconds_until_below(self, share: float, truth: bool) -> float:
        """How long until the charge is at or below a share of the capacity, or else above it."""
        ledger = self.ledger
        above = ledger.charge_j(self._clock.now) / ledger.capacity_j - share
        falls_per_s = ledger.net_w / ledger.capacity_j
        if truth == (above <= _HAIR):
            return 0.0
        if truth:
            return above / falls_per_s if falls_per_s > 0 else math.inf
        can_rise = falls_per_s < 0 and share < 1
        return (above - 2 * _HAIR) / falls_per_s if can_rise else math.inf

    def _close(self, end: Any) -> None:
        self.stop(end.load)

    def _take(self, activity: str, joules: float, place: str) -> None:
        now_s = self._clock.now
        self._instant_count = self._instant_count + 1 if now_s == self._instant_s else 1
        self._instant_s = now_s
        if self._instant_count > _MOST_AT_ONCE:
            raise _pile_up()
        if not math.isfinite(joules):
            raise InputError(f"joules must be finite, not {joules}")
        if not self.ledger.take(activity, place, now_s, joules):
            self._set_alarm(now_s, ran_short=True)
        self.announce()

    def _set_alarm(self, time_s: float, ran_short: bool = False) -> None:
        def ring(_: simpy.Event) -> None:
            if time_s != self._alarm_s:
                return  # an earlier alarm replaced this one
            self._alarm_s = math.inf
            now_s = self._clock.now
            self.ledger.charge_j(now_s)
            next_end_s = min((load.end_s for load in self.ledger.loads), default=math.inf)
            if not ran_short and now_s < next_end_s <= now_s * (1 + _ROUNDING):
                self._set_alarm(next_end_s)  # an activity that takes the last joule gets to end
            elif ran_short or self.ledger.empty_at_s <= now_s:
                self.stop_all(lambda load: load.watts > 0)
                self._on_empty()
            else:
                self._set_alarm(self.ledger.empty_at_s)

        self._alarm_s = time_s
        if time_s < math.inf:
            Timer(self._clock, max(0.0, time_s - self._clock.now), ALARM).callbacks.append(ring)


@dataclass
class Condition:
    """Something about a node. Wait for it with `yield from`, or hand it to `when`."""

    news: Callable[[], simpy.Event]  # the node's next change
    seconds_until: Callable[[bool], float]  # it is true, or false, if nothing changes

    def __iter__(self) -> Life:
        return self.until(True)

    def __bool__(self) -> bool:
        return self.seconds_until(True) == 0

    def until(self, truth: bool) -> Life:
        """Wait until it holds, or until it no longer does."""
        while seconds := self.seconds_until(truth):
            news = self.news()
            if news.env.now + seconds == news.env.now:
                return
            yield news if seconds == math.inf else news | news.env.timeout(seconds)


def _pile_up() -> InputError:
    return InputError("activities pile up at one instant; is `yield from` missing?")
