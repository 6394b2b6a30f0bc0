"""The physical half of a node: where it is, what it draws, and whether it works."""

import copy
import math
from collections.abc import Callable, Generator, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import simpy

from desim.core.errors import InputError, require
from desim.core.units import Position
from desim.kernel.clock import Clock, Life, Owner, Process, Stopped
from desim.kernel.history import Follower, History
from desim.kernel.lifecycle import Health, Lifecycle
from desim.kernel.meter import Activity, Condition, Meter, wait
from desim.kernel.script import Script
from desim.models.energy import Battery, Ledger, Load
from desim.models.mobility.base import Fixed, Line, Mobility, as_position
from desim.models.radio.channels import Channel

_PARTS = {"mobility": Mobility, "channel": Channel, "battery": Battery}
_RESERVED = "health", "meter", "follower", "used_j"
_CHANGEABLE = {"online", "mobility", "channel", "range_m", "extra_loss_db", "transmit_w"}


MAIN = "main"  # the name of a node's first radio


@dataclass(eq=False)
class Transceiver:
    """One of a node's radios. It has its own airtime."""

    node: Device
    name: str
    channel: Channel | None
    band: str | int | None
    range_m: float = math.inf
    transmit_w: float = 0.0

    def __post_init__(self) -> None:
        self.is_first = self.name == MAIN
        self.links: dict[tuple[Transceiver, Transceiver], Any] = {}  # by receiver and owner
        self.outgoing: dict[Any, str] = {}  # its flows, with their receivers' names
        self.constant: tuple[Channel, float, float] | None = None  # a channel, loss and fixed SNR
        self.is_broadcasting = False
        self._load: Load | None = None

    def matches(self, other: Transceiver) -> bool:
        """Whether two radios hear each other. A first one without a band hears any first one."""
        if self.node is other.node or not (self.channel or other.channel):
            return False
        if self.band is None or other.band is None:
            return self.is_first and other.is_first and self.is_fitted and other.is_fitted
        return self.band == other.band

    def account(self) -> None:
        """Draw `transmit_w` while it has anything to send, however many flows that is."""
        node = self.node
        work = None
        if node.health is Health.WORKING:
            if self.is_broadcasting:
                work = "broadcast", ""
            elif self.outgoing:
                work = "send", next(iter(self.outgoing.values()))
        if load := self._load:
            is_same = (load.activity, load.place) == work and load.watts == self.transmit_w
            if is_same and load in node.meter.ledger.loads:
                return
            node.meter.stop(load)
            self._load = None
        if work and (self.transmit_w or node.now <= node.history.traced_s):
            self._load = node.meter.start(work[0], self.transmit_w, work[1])

    @property
    def is_fitted(self) -> bool:
        """A node that has further radios has a first one only if it has a channel."""
        return bool(self.channel) or len(self.node.radios) == 1


class Device:
    """The base of `Node`, with all that needs no other node. The medium works with these."""

    role: ClassVar[str] = "node"  # in `nodes.csv`
    fixed_in_run: ClassVar[frozenset[str]] = frozenset(
        {
            "name",
            "battery",
            "band",
            "health",
            "on_traffic",
            "serves_users",
            "backhaul",
            "buffer_mbit",
        }
    )

    mobility: Mobility = Fixed()
    channel: Channel | None = None
    battery: Battery | None = None
    range_m: float = math.inf
    band: str | int | None = None  # nodes in one band interfere; None is a band to itself
    transmit_w: float = 0.0  # drawn while it is connected or sends
    serves_users: bool = True  # if it has a channel
    backhaul: Device | str | None = None
    buffer_mbit: float = math.inf
    extra_loss_db: float = 0.0
    online: bool = True  # the node's own say in whether it is available
    health: Health = Health.WORKING

    name: str
    # These are there once its world has started.
    _clock: Clock
    meter: Meter
    history: History
    follower: Follower | None = None  # of an undeclared mobility
    change_count = 0
    reads_traffic = False
    _lifecycle: Lifecycle
    _movement: Load | None = None

    def __init__(
        self,
        name: str,
        *,
        mobility: Mobility | None = None,
        channel: Channel | None = None,
        battery: Battery | None = None,
        range_m: float | None = None,
        band: str | int | None = None,
        transmit_w: float | None = None,
        serves_users: bool | None = None,
        backhaul: Device | str | None = None,
        buffer_mbit: float | None = None,
    ) -> None:
        given: dict[str, Any] = {
            "name": name,
            "mobility": mobility,
            "channel": channel,
            "battery": battery,
            "range_m": range_m,
            "band": band,
            "transmit_w": transmit_w,
            "serves_users": serves_users,
            "backhaul": backhaul,
            "buffer_mbit": buffer_mbit,
        }
        for part in "mobility", "channel":
            default = getattr(self, part, None)
            if given[part] is None and isinstance(default, Mobility | Channel) and not default.pure:
                given[part] = copy.deepcopy(default)  # it may have a state, which is this node's
        vars(self).update({part: value for part, value in given.items() if value is not None})

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    def __deepcopy__(self, _: object) -> Self:
        return self  # a copy of a policy or a model still refers to the run's own node

    def __setattr__(self, name: str, value: Any) -> None:
        if (name in _CHANGEABLE or name in self.fixed_in_run) and "_clock" in self.__dict__:
            self._assign(name, value)
        else:
            object.__setattr__(self, name, value)

    # What a subclass may write.

    def run(self) -> Life:
        """The node's life. It starts again after a repair, and after `when_empty`."""
        yield self.spend("idle", math.inf)

    def when_empty(self) -> Life:
        """What the node does, unavailable, once its battery has run out."""
        yield self.spend("empty", math.inf)

    def background(self) -> Life:
        """What goes on whatever becomes of the node, such as sunshine. It starts only once."""
        yield from ()

    def on_traffic(self, rate_bps_hz: float, seconds: float) -> None:
        """Called at the start of each stretch of time in which its link carries data."""

    # What its code may read.

    @property
    def now(self) -> float:
        """The simulated time in seconds."""
        return self._clock.now

    @property
    def position(self) -> Position:
        """Metres east, north and up."""
        if "_clock" not in self.__dict__:
            return as_position(self.mobility.at(0.0))
        return self.follower.position() if self.follower else self.mobility.at(self._clock.now)

    @property
    def foreseen_mobility(self) -> Mobility:
        """One that can be asked ahead. For an undeclared one, that is to rest where it is."""
        return self.mobility if self.mobility.pure else Fixed(*self.position)

    @cached_property
    def radios(self) -> dict[str, Transceiver]:
        """Its radios by name, once it runs. The first has the node's own channel and band."""
        first = Transceiver(self, MAIN, self.channel, self.band, self.range_m, self.transmit_w)
        return {MAIN: first} | self._further_radios

    @cached_property
    def ports(self) -> dict[Hashable, Transceiver]:
        """Radios that its world keeps for it, for a purpose of the world's own."""
        return {}

    def port(
        self, purpose: str, channel: Channel | None, band: str | int | None = None
    ) -> Transceiver:
        """The radio for one such purpose. Nothing else uses its airtime."""
        if purpose not in self.ports:
            self.ports[purpose] = Transceiver(self, purpose, channel, band)
        return self.ports[purpose]

    @property
    def charge_j(self) -> float:
        """The battery's charge, or NaN without one."""
        return self.meter.ledger.charge_j(self._clock.now)

    @property
    def used_j(self) -> float:
        """All the energy that it has used so far."""
        return self.meter.ledger.total_j(self._clock.now)

    @property
    def down(self) -> bool:
        """Whether it has failed or run out of charge."""
        return self.health is not Health.WORKING

    @property
    def available(self) -> bool:
        """Whether it is working and online."""
        return self.online and self.health is Health.WORKING

    def charge_below(self, share: float) -> Condition:
        """To wait for: the battery is at or below this share of its capacity."""
        require("the share of the battery", share, 0, 1)
        if self.battery is None:
            raise InputError(f"node {self.name!r} has no battery")
        return self._watch(lambda truth: self.meter.seconds_until_below(share, truth))

    def becomes_available(self) -> Condition:
        """To wait for: it is working and online."""
        return self._watch(lambda truth: 0.0 if self.available == truth else math.inf)

    def becomes_unavailable(self) -> Condition:
        """To wait for: it is down or offline."""
        return self._watch(lambda truth: math.inf if self.available == truth else 0.0)

    # What its code may do.

    def add_radio(
        self,
        name: str,
        channel: Channel,
        band: str | int,
        range_m: float = math.inf,
        transmit_w: float = 0.0,
    ) -> None:
        """Give it a further radio, which links only to radios in its band."""
        if "_clock" in vars(self):
            raise InputError("add radios in build(), or in the node's __init__")
        if name == MAIN or name in self._further_radios:
            raise InputError(f"node {self.name!r} already has a radio named {name!r}")
        if not isinstance(channel, Channel) or band is None:
            raise InputError("add_radio() takes a name, a channel such as PathLoss(), and a band")
        require("range_m", range_m, 0)
        require("transmit_w", transmit_w, 0, 1e15)
        channel = channel if channel.is_pure else copy.deepcopy(channel)  # it may have a state
        self._further_radios[name] = Transceiver(self, name, channel, band, range_m, transmit_w)

    def record(self, name: str, value: float) -> None:
        """Add a point to a time series of its own, for `series.csv` and the report."""
        self._refuse_before_start()
        if not (
            name and isinstance(name, str) and isinstance(value, Real | np.bool_)
        ) or math.isinf(value):
            raise InputError(f"record() takes a name and a finite number, not {name!r}, {value!r}")
        if self.now <= self.history.traced_s:
            self.history.series.append((name, self.now, float(value)))

    def spend(
        self, activity: str, seconds: float, watts: float = 0, joules: float = 0, place: str = ""
    ) -> Activity:
        """Start an activity that draws `watts`, plus `joules` in all. Negative values charge."""
        if (
            self.health is Health.FAILED
            and (watts > 0 or joules > 0)
            and self._lifecycle.bars_caller()
        ):
            return wait(self._clock, seconds)
        return self.meter.spend(activity, seconds, watts, joules, place)

    def recharge(self, seconds: float, activity: str = "recharge", place: str = "") -> Activity:
        """Fill the battery over `seconds`."""
        if self.battery is None:
            raise InputError("a node needs a battery to recharge")
        missing_j = self.battery.capacity_j - self.charge_j
        return self.spend(activity, seconds, joules=-missing_j, place=place)

    def move(
        self, activity: str, target: Position, seconds: float, watts: float = 0, place: str = ""
    ) -> Activity:
        """Go straight to `target`. If this is interrupted, the node stays where it got to."""
        if self.health is Health.FAILED and self._lifecycle.bars_caller():
            return wait(self._clock, seconds)
        now_s = self._clock.now
        line = Line(self.position, as_position(target), now_s, now_s + seconds)
        if self._movement:
            self.meter.stop(self._movement)  # a node goes one way at a time
        self.set_and_announce("mobility", line)
        end = self.meter.spend(activity, seconds, watts, 0, place)
        self._movement = end.load
        end.break_off = partial(self._stop_on, line)
        return end

    # What a timed script may do to it.

    def fail(self, for_s: float = math.inf) -> None:
        """Stop whatever the node is doing, until `repair` or `for_s`."""
        require("for_s", for_s, 0)
        self.log_event("fail again" if self.health is Health.FAILED else "fail")
        self._lifecycle.fail(for_s)

    def repair(self) -> None:
        """Start a node that is down on its life again."""
        self._refuse_before_start()
        if self.down:
            self.log_event("repair")
            self._lifecycle.repair()

    def fade(self, loss_db: float) -> None:
        """Add `loss_db` to this node's links from now on; 0 ends it."""
        require("loss_db", loss_db, -300, 300)
        self.log_event("fade", f"loss_db={loss_db:g}", loss_db)
        self.set_and_announce("extra_loss_db", loss_db)

    def divert(self, life: Callable[[], Iterable[simpy.Event] | None]) -> None:
        """Stop the node's processes, book what their activities used, and follow `life` instead."""
        self._refuse_before_start()
        self._lifecycle.divert(life)

    def log_event(self, action: str, details: str = "", value: float = math.nan) -> None:
        """Write a line about this node to `events.csv`."""
        self._refuse_before_start()
        self._script.log(self.name, action, details, value)

    # What its world calls.

    def check_parts(self) -> None:
        """Refuse a node that cannot run."""
        for name in _RESERVED:
            if getattr(type(self), name, None) is not vars(Device).get(name) or name in vars(self):
                raise InputError(f"{name} is desim's; give that of node {self.name!r} another name")
        for part in (*_PARTS, "range_m", "transmit_w", "buffer_mbit"):
            self._check_part(part, getattr(self, part))
        for channel in self.channel, *(radio.channel for radio in self._further_radios.values()):
            if (
                channel
                and self.mobility.pure
                and type(channel).check_node is not Channel.check_node
            ):
                channel.check_node(self.name, self.position)

    def power_up(self, clock: Clock, script: Script, traced_s: float, step_s: float) -> None:
        """Start its processes. An undeclared mobility is asked every `step_s`, or 0 for its own."""
        if "_clock" in vars(self):
            raise InputError(f"create node {self.name!r} inside build(): each run needs a new one")
        self._clock = clock
        self._script = script
        self.watchers: dict[Callable[[Device, str], None], None] = {}  # told of each change
        self.reads_traffic = self._has_own("on_traffic")
        self._step_s = step_s
        self.history = History(self.mobility, self.available, traced_s)
        if self._has_own("background"):
            Process(clock, self.background, Owner(f"node {self.name!r}", in_background=True))
        self._lifecycle = Lifecycle(self, clock, script)
        self.meter = Meter(
            clock, Ledger(self.name, self.battery, traced_s), self._lifecycle.run_out
        )
        self._follow()

    def set_and_announce(self, name: str, value: Any) -> None:
        """Set an attribute that links depend on, and tell all who follow it."""
        self.__dict__[name] = value
        clock = self._clock
        clock.changed.setdefault(self, set()).add(name)
        is_traced = clock.now <= self.history.traced_s
        if name == "mobility":
            if is_traced:
                self.history.mobilities.append((clock.now, value))
            if self.follower or not value.pure:
                self._follow()
        elif name in ("online", "health"):
            if is_traced:
                self.history.availability.append((clock.now, self.available))
            self.meter.announce()
        if self.watchers or "radios" in self.__dict__:
            self.change_count += 1
            if name in ("channel", "range_m", "transmit_w"):
                setattr(self.radios[MAIN], name, value)
            for watcher in self.watchers:
                watcher(self, name)

    def report_traffic(self, rate_bps_hz: float, seconds: float) -> None:
        """Call `on_traffic`, and name any mistake in it."""
        clock = self._clock
        clock.acting_for = self._lifecycle.owner
        try:
            if isinstance(self.on_traffic(rate_bps_hz, seconds), Generator):  # type: ignore[func-returns-value]
                raise InputError("on_traffic() cannot wait; call self.spend(...) without `yield`")
        except Exception as error:
            raise clock.blame(error, f"node {self.name!r}", self.on_traffic) from error
        except Stopped:
            pass  # it has failed itself
        finally:
            clock.acting_for = None

    @cached_property
    def _further_radios(self) -> dict[str, Transceiver]:
        return {}

    def _follow(self) -> None:
        if self.follower:
            self.follower.is_replaced = True
        self.follower = None
        if not self.mobility.pure:
            self.follower = Follower(
                self._clock, self.name, self.mobility, self._step_s, self.history
            )

    def _watch(self, seconds_until: Callable[[bool], float]) -> Condition:
        return Condition(lambda: self.meter.news(), seconds_until)  # there is no meter in build()

    def _stop_on(self, line: Line, _: Activity) -> None:
        if self.mobility is line and self._movement:
            self.meter.stop(self._movement)
            self.set_and_announce("mobility", Fixed(*self.position))

    def _refuse_before_start(self) -> None:
        if "_clock" not in vars(self):
            raise InputError(
                f"node {self.name!r} is not running yet; add() it, and hand the script an action "
                "without parentheses, such as node.fail or a lambda"
            )

    def _has_own(self, method: str) -> bool:
        return getattr(getattr(self, method), "__func__", None) is not getattr(Device, method)

    def _check_part(self, name: str, value: Any) -> None:
        kind = _PARTS.get(name)
        if kind is None:
            require(f"the {name} of node {self.name!r}", value, -300 if "db" in name else 0)
        elif not (isinstance(value, kind) or (value is None and kind is not Mobility)):
            wanted = f"an object of desim.{kind.__name__}"
            raise InputError(f"the {name} of node {self.name!r} must be {wanted}, not {value!r}")

    def _assign(self, name: str, value: Any) -> None:
        """Carry out an assignment during the run, or refuse it if it cannot take effect."""
        if name in self.fixed_in_run:
            raise InputError(f"the {name} of node {self.name!r} cannot be assigned during a run")
        if name != "online":
            self._check_part(name, value)
        if (owner := self._clock.owner) and owner.script_label is not None:
            shown = type(value).__name__ if name in _PARTS else value
            self.log_event("set", f"{name}={shown}")
        if value is not getattr(self, name):
            self.set_and_announce(name, value)
