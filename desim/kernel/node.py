"""A node: a SimPy process that does its own work, and pays for it."""

import copy
import math
from collections.abc import Callable, Generator, Iterable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import simpy

from desim.core.declarations import never_inherit
from desim.core.errors import InputError, require
from desim.core.units import Position
from desim.kernel import medium
from desim.kernel.agent import Agent
from desim.kernel.clock import Life, Owner, Process, Stopped
from desim.kernel.conditions import Availability, ChargeBelow, Condition
from desim.kernel.follower import Follower
from desim.kernel.history import History
from desim.kernel.lifecycle import Health, Lifecycle
from desim.kernel.meter import Activity, Meter
from desim.models.energy import Battery, Ledger, Load
from desim.models.mobility.base import Fixed, Line, Mobility, as_position
from desim.models.policies.base import Policy
from desim.models.radio.channels import Channel

if TYPE_CHECKING:
    from desim.kernel.world import World

_PARTS = {"mobility": Mobility, "channel": Channel, "battery": Battery}
_RESERVED = "health", "meter", "follower", "used_j"
_CHANGEABLE = {"online", "mobility", "channel", "range_m", "extra_loss_db", "transmit_w"}


class Node:
    """Subclass this and write `run`, which describes one run in plain numbers.

    The keyword arguments may also be given as class attributes. A node with a `channel` is one
    that users can connect to. A class that does the same at the same time in every run may declare
    `shared_timeline = True`.
    """

    shared_timeline: ClassVar[bool] = False
    role: ClassVar[str] = "node"  # in `nodes.csv`
    fixed_in_run: ClassVar[frozenset[str]] = frozenset(
        {"name", "battery", "band", "health", "on_traffic"}
    )

    mobility: Mobility = Fixed()
    channel: Channel | None = None
    battery: Battery | None = None
    range_m: float = math.inf
    band: str | int | None = None  # nodes in one band interfere; None is a band to itself
    transmit_w: float = 0.0  # drawn in each slot in which it is connected, and while it sends
    extra_loss_db: float = 0.0
    online: bool = True  # the node's own say in whether it is available
    health: Health = Health.WORKING

    name: str
    # These are there once its world has started.
    world: World
    meter: Meter
    history: History
    follower: Follower  # of an undeclared mobility
    _lifecycle: Lifecycle
    _connection: Load | None = None
    _movement: Load | None = None

    def __init_subclass__(cls) -> None:
        never_inherit(cls, "shared_timeline")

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
    ) -> None:
        given: dict[str, Any] = {
            "name": name,
            "mobility": mobility,
            "channel": channel,
            "battery": battery,
            "range_m": range_m,
            "band": band,
            "transmit_w": transmit_w,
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
        if (name in _CHANGEABLE or name in self.fixed_in_run) and "world" in self.__dict__:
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
        """Called at the start of each slot in which this node is connected."""

    # What its code may read.

    @property
    def now(self) -> float:
        """The simulated time in seconds."""
        return self.world.env.now

    @property
    def position(self) -> Position:
        """Metres east, north and up."""
        if "world" not in self.__dict__:
            return as_position(self.mobility.at(0.0))
        if self.mobility.pure:
            return self.mobility.at(self.world.env.now)
        return self.follower.position()

    @property
    def charge_j(self) -> float:
        """The battery's charge, or NaN without one."""
        return self.meter.ledger.charge_j(self.world.env.now)

    @property
    def used_j(self) -> float:
        """All the energy that it has used so far."""
        return self.meter.ledger.total_j(self.world.env.now)

    @property
    def down(self) -> bool:
        """Whether it has failed or run out of charge."""
        return self.health is not Health.WORKING

    @property
    def available(self) -> bool:
        """Whether it is working and online."""
        return self.online and self.health is Health.WORKING

    @cached_property
    def rng(self) -> np.random.Generator:
        """This node's own random stream in this run."""
        self._refuse_before_start()
        return self.random_stream("life")

    @cached_property
    def inbox(self) -> simpy.Store:
        """The messages that have been sent to it, and that it has yet to `receive`."""
        self._refuse_before_start()
        return simpy.Store(self.world.env)

    def rate_to(self, other: Node | str) -> float:
        """The expected bit/s/Hz of the link with another node, now. It is 0 without a link."""
        return medium.expected_rate(self, self.world.node(other))

    def charge_below(self, share: float) -> Condition:
        """To wait for: the battery is at or below this share of its capacity."""
        return ChargeBelow(self, share)

    def becomes_available(self) -> Condition:
        """To wait for: it is working and online."""
        return Availability(self, True)

    def becomes_unavailable(self) -> Condition:
        """To wait for: it is down or offline."""
        return Availability(self, False)

    # What its code may do.

    def spend(
        self, activity: str, seconds: float, watts: float = 0, joules: float = 0, place: str = ""
    ) -> Activity:
        """Start an activity that draws `watts`, plus `joules` in all. Negative values charge."""
        if (
            self.health is Health.FAILED
            and (watts > 0 or joules > 0)
            and self._lifecycle.bars_caller()
        ):
            return self.world.wait(seconds)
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
            return self.world.wait(seconds)
        now_s = self.world.env.now
        line = Line(self.position, as_position(target), now_s, now_s + seconds)
        if self._movement:
            self.meter.stop(self._movement)  # a node goes one way at a time
        self.set_and_announce("mobility", line)
        end = self.meter.spend(activity, seconds, watts, 0, place)
        self._movement = end.load
        end.break_off = partial(self._stop_on, line)
        return end

    def fly_to(
        self, target: Node | str | Position, speed_m_s: float = 10, watts: float = 0
    ) -> Activity:
        """Fly straight to a position, or to where another node is now."""
        require("speed_m_s", speed_m_s, 1e-9)
        other = self.world.node(target) if isinstance(target, Node | str) else None
        position = other.position if other else as_position(target)
        seconds = math.dist(self.position, position) / speed_m_s
        return self.move("fly", position, seconds, watts, other.name if other else "")

    def send(
        self, receiver: Node | str, mbit: float, message: Any = None, within_s: float = math.inf
    ) -> Generator[simpy.Event, Any, float]:
        """Send over the medium, and return the seconds that it took: infinite if it gave up.

        It draws `transmit_w` meanwhile. At the end, the receiver's inbox gets `message`, or `mbit`.
        """
        if self.health is Health.FAILED and self._lifecycle.bars_caller():
            return math.inf
        return (yield from medium.send(self, self.world.node(receiver), mbit, message, within_s))

    def receive(self) -> Generator[simpy.Event, Any, Any]:
        """Wait for the next message, and return it."""
        return (yield self.inbox.get())

    def agent(
        self,
        policy: Policy | None = None,
        *,
        options: Iterable[Any] | Mapping[str, Any],
        name: str = "choice",
    ) -> Agent:
        """An agent of this node's. Without a policy, it plays the one under comparison.

        When `run` starts afresh and asks for the same agent, that has kept what it learnt.
        """
        self._refuse_before_start()
        agent = Agent(self, policy, options, name)
        life = self._lifecycle.lives
        for earlier, its_life in self._agents.items():
            if its_life < life and earlier.is_like(agent):
                self.world.agents[self].remove(agent)
                agent = earlier
                break
        self._agents[agent] = life
        return agent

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
        self.world.script.log(self.name, action, details, value)

    # What its world calls.

    def check_parts(self) -> None:
        """Refuse a node that cannot run."""
        for name in _RESERVED:
            if getattr(type(self), name, None) is not vars(Node).get(name) or name in vars(self):
                raise InputError(f"{name} is desim's; give that of node {self.name!r} another name")
        for part in (*_PARTS, "range_m", "transmit_w"):
            self._check_part(part, getattr(self, part))
        if self.shared_timeline and self._has_own("on_traffic"):
            raise InputError(
                f"node {self.name!r} declares shared_timeline but reads traffic, which differs "
                "from run to run; remove the declaration"
            )

    @property
    def can_be_shared(self) -> bool:
        """Whether one copy of it can stand for all runs."""
        is_pure = self.mobility.pure and (self.channel is None or self.channel.is_pure)
        return self.shared_timeline and is_pure and not self.transmit_w

    def join(self, world: World) -> None:
        """Start its processes on the world's clock."""
        if "world" in vars(self):
            raise InputError(f"create node {self.name!r} inside build(): each run needs a new one")
        self.world = world
        self._agents: dict[Agent, int] = {}  # with the life in which each was last asked for
        self.history = History(self.mobility, self.available)
        if self._has_own("background"):
            Process(world.env, self.background, Owner(f"node {self.name!r}", in_background=True))
        self._lifecycle = Lifecycle(self)
        ledger = Ledger(self.name, self.battery, world.traced_s)
        self.meter = Meter(world.env, ledger, self._lifecycle.run_out)
        if self.transmit_w or self._has_own("on_traffic"):
            world.listen(self)
        if not self.mobility.pure:
            self.follower = Follower(self)

    def set_and_announce(self, name: str, value: Any) -> None:
        """Set an attribute that links depend on, and tell all who follow it."""
        self.__dict__[name] = value
        world = self.world
        world.env.changed.setdefault(self, set()).add(name)
        is_traced = world.env.now <= world.traced_s
        if name == "mobility":
            if is_traced:
                self.history.mobilities.append((world.env.now, value))
            if not value.pure:
                self.follower = Follower(self)
        elif name in ("online", "health"):
            if is_traced:
                self.history.availability.append((world.env.now, self.available))
            self.meter.announce()

    def carry_traffic(
        self, activity: str, peer: str | None, rate_bps_hz: float, seconds: float
    ) -> None:
        """Pay for a slot in which it is connected to `peer`. With None, it is not connected."""
        load = self._connection
        if load and (load.place, load.watts) != (peer, self.transmit_w):
            self.meter.stop(load)
            self._connection = None
        if peer is None:
            return
        if load not in self.meter.ledger.loads and (self.transmit_w or peer):
            self._connection = self.meter.start(activity, self.transmit_w, peer)
        self.report_traffic(rate_bps_hz, seconds)

    def report_traffic(self, rate_bps_hz: float, seconds: float) -> None:
        """Call `on_traffic`, and name any mistake in it."""
        clock = self.world.env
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

    def random_stream(self, *purpose: str | int) -> np.random.Generator:
        """One of this node's random streams in this run."""
        if self.shared_timeline:
            raise InputError("a node that declares shared_timeline cannot draw random numbers")
        return self.world.stream(self.name, *purpose)

    def _stop_on(self, line: Line, _: Activity) -> None:
        if self.mobility is line and self._movement:
            self.meter.stop(self._movement)
            self.set_and_announce("mobility", Fixed(*self.position))

    def _refuse_before_start(self) -> None:
        if "world" not in vars(self):
            raise InputError(
                f"node {self.name!r} is not running yet; add() it, and hand the script an action "
                "without parentheses, such as node.fail or a lambda"
            )

    def _has_own(self, method: str) -> bool:
        return getattr(getattr(self, method), "__func__", None) is not getattr(Node, method)

    def _check_part(self, name: str, value: Any) -> None:
        kind = _PARTS.get(name)
        if kind is None:
            require(f"the {name} of node {self.name!r}", value, -300 if "db" in name else 0)
        elif not (isinstance(value, kind) or (value is None and kind is not Mobility)):
            wanted = f"an object of desim.{kind.__name__}"
            raise InputError(f"the {name} of node {self.name!r} must be {wanted}, not {value!r}")

    def _assign(self, name: str, value: Any) -> None:
        """An assignment during the run takes full effect, or is an error."""
        if name in self.fixed_in_run:
            raise InputError(f"the {name} of node {self.name!r} cannot be assigned during a run")
        if name != "online":
            self._check_part(name, value)
        if name == "channel" and value is not None:
            self.world.check_new_channel(self)
        if name == "transmit_w":
            self.world.listen(self)
        if (owner := self.world.env.owner) and owner.script_label is not None:
            shown = type(value).__name__ if name in _PARTS else value
            self.log_event("set", f"{name}={shown}")
        if value is not getattr(self, name):
            self.set_and_announce(name, value)
