"""A node: a SimPy process that does its own work, and pays for it."""

import math
from collections.abc import Generator, Iterable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import simpy

from desim.core.declarations import never_inherit, unshare_attributes
from desim.core.errors import InputError, require, unknown
from desim.core.units import Position, from_db
from desim.kernel.agent import Agent
from desim.kernel.clock import Timer
from desim.kernel.device import Device, Transceiver
from desim.kernel.inbox import Inbox
from desim.kernel.lifecycle import Health
from desim.kernel.link import Link
from desim.kernel.meter import Activity
from desim.kernel.transmissions import Broadcast, Emission, Flow
from desim.models.mobility.base import as_position
from desim.models.policies.base import Policy

if TYPE_CHECKING:
    from desim.kernel.world import BaseWorld


class Node(Device):
    """Subclass this and write `run`, which describes one run in plain numbers.

    The keyword arguments may also be given as class attributes. A node with a `channel` is one
    that users can connect to. A class that does the same at the same time in every run may declare
    `shared_timeline = True`.
    """

    shared_timeline: ClassVar[bool] = False

    world: BaseWorld  # once it has started
    _newcomers: Inbox | None = None  # with their times, once it has called `meet`

    def __init_subclass__(cls) -> None:
        never_inherit(cls, "shared_timeline")
        unshare_attributes(cls)

    @cached_property
    def rng(self) -> np.random.Generator:
        """This node's own random stream in this run."""
        self._refuse_before_start()
        return self.random_stream("life")

    @cached_property
    def inbox(self) -> Inbox:
        """The messages that have been sent to it, and that it has yet to `receive`."""
        self._refuse_before_start()
        return Inbox(self._clock)

    def rate_to(self, other: Node | str) -> float:
        """The expected bit/s/Hz of the link with another node, now. It is 0 without a link."""
        medium = self.world.medium
        other = self.world.node(other)
        # Of a node without a channel, this is asked as it is of a user: what would it receive?
        ends = (self, other) if self.channel or len(self.radios) > 1 else (other, self)
        is_linked = other.available and not self.down
        return medium.expected_rate(medium.fastest(medium.links(*ends))) if is_linked else 0.0

    def neighbours(self) -> list[Node]:
        """The nodes that it has a link with now."""
        links = [link for radio in self.radios.values() for link in self._links_of(radio)]
        nodes = dict.fromkeys(link.receiver.node for link in links if link.is_up)
        return [self.world[node.name] for node in nodes]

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
        self,
        receiver: Node | str,
        mbit: float,
        message: Any = None,
        within_s: float = math.inf,
        radio: str | None = None,
    ) -> Generator[simpy.Event, Any, float]:
        """Send over the medium, and return the seconds that it took: infinite if it gave up.

        It draws `transmit_w` meanwhile. At the end, the receiver's inbox gets `message`, or `mbit`.
        Without a `radio`, it takes the one with the fastest link.
        """
        if self.health is Health.FAILED and self._lifecycle.bars_caller():
            return math.inf
        require("mbit", mbit, 0, 1e15)
        world = self.world
        other = world.node(receiver)
        flow = Flow(world.env, world.medium.links(self, other, radio), mbit)
        start_s = flow.since_s
        if within_s != math.inf:
            require("within_s", within_s, 0)
            flow.deadline_s = start_s + within_s
        flow.callbacks.append(partial(other.inbox.take_in, mbit if message is None else message))
        self.inbox.is_holding = False
        world.medium.start(flow)
        try:
            yield flow
        except BaseException as error:
            if not (flow.triggered or isinstance(error, GeneratorExit)):
                flow.is_due = False
                world.medium.stop(flow)
                self.log_event("lose", f"{mbit:g} Mbit for {other.name}", mbit)
            raise
        if flow.is_due:
            return world.env.now - start_s
        self.log_event("give up", f"{mbit:g} Mbit for {other.name}", mbit)
        return math.inf

    def broadcast(
        self, message: Any, seconds: float, sinr_db: float = 0.0, radio: str | None = None
    ) -> Generator[simpy.Event, Any, list[Node]]:
        """Be on the air for `seconds`, and return the nodes that heard it all at `sinr_db` or more.

        Their inboxes get `message`. Without end, it is a jammer.
        """
        if self.health is Health.FAILED and self._lifecycle.bars_caller():
            return []
        require("seconds", seconds, 1e-12)
        require("sinr_db", sinr_db, -300, 300)
        radio = radio or next(name for name, one in self.radios.items() if one.is_fitted)
        if radio not in self.radios:
            raise unknown(f"radio of {self.name!r}", radio, self.radios)
        sender = self.radios[radio]
        if seconds == math.inf and not (sender.channel and sender.band is not None):
            raise InputError("a jammer needs a channel, and the band of those whom it disturbs")
        standing = self.world.medium.standing
        if seconds == math.inf and standing and sender in standing.pilots[sender.band]:
            raise InputError("users would connect to this jammer; give it serves_users=False")
        links = self._links_of(sender) if seconds < math.inf else []
        owner = links[0].owner if links else sender
        broadcast = Broadcast(Emission(sender, owner), links, from_db(sinr_db) * (1 - 1e-9))
        self.world.medium.start_broadcast(broadcast)
        sender.is_broadcasting = True
        sender.account()
        try:
            yield self.world.wait(seconds)
        except BaseException as error:
            if not isinstance(error, GeneratorExit):
                self.world.medium.stop_broadcast(broadcast)
            raise
        self.world.medium.stop_broadcast(broadcast)
        heard = {self.world[link.receiver.node.name]: link for link in broadcast.links}
        for node, link in heard.items():
            arrival = Timer(self._clock, link.light_s(self.now))
            arrival.callbacks.append(partial(node.inbox.take_in, message))
        return list(heard)

    def receive(self, within_s: float = math.inf) -> Generator[simpy.Event, Any, Any]:
        """Wait for the next message, and return it; None if nothing came `within_s`."""
        return (yield from self.inbox.take(within_s))

    def meet(self) -> Generator[simpy.Event, Any, Node]:
        """Wait for the next node that comes into range, and return it."""
        self.world.contacts.settle()
        if self._newcomers is None:
            self._newcomers = Inbox(self._clock)
            self.world.contacts.greeters[self] = self._note_newcomer
        while True:
            time_s, node = yield from self._newcomers.take()
            if time_s == self.now:  # others came while it was busy
                return node  # type: ignore[no-any-return]

    def post(
        self,
        destination: Node | str | Iterable[Node | str],
        mbit: float,
        within_s: float = math.inf,
        priority: float = 0,
    ) -> None:
        """Create a message, for the world's router to carry to a node or to any one of several."""
        self._refuse_before_start()
        self.world.post(self, destination, mbit, within_s, priority)

    def on_message(self, message: Any) -> None:
        """Called when a message that was posted to this node arrives."""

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

    # What its world calls.

    def check_parts(self) -> None:
        """Refuse a node that cannot run."""
        super().check_parts()
        if self.shared_timeline and self._has_own("on_traffic"):
            raise InputError(
                f"node {self.name!r} declares shared_timeline but reads traffic, which differs "
                "from run to run; remove the declaration"
            )

    @property
    def can_be_shared(self) -> bool:
        """Whether one copy of it can stand for all runs."""
        is_pure = self.mobility.pure and (self.channel is None or self.channel.is_pure)
        return self.shared_timeline and is_pure and not (self.transmit_w or self.backhaul)

    def join(self, world: BaseWorld) -> None:
        """Start its processes on the world's clock."""
        self.power_up(world.env, world.script, world.traced_s, world.step_s)
        self.world = world
        self._agents: dict[Agent, int] = {}  # with the life in which each was last asked for
        if self.transmit_w or self.reads_traffic:
            world.listen(self)

    def _note_newcomer(self, other: Device) -> None:
        """Tell `meet` of a contact, unless the two nodes had one on other radios."""
        if self._newcomers and self.world.contacts.count(self, other) == 1:
            items = self._newcomers.items
            while items and items[0][0] < self.now:
                items.popleft()
            self._newcomers.put((self.now, other))

    def set_and_announce(self, name: str, value: Any) -> None:
        if name == "health" and self.inbox.is_holding and self._lifecycle.owner.processes:
            self.inbox.is_holding = False
            self.log_event("lose", "any message that it had received and not sent on")
        super().set_and_announce(name, value)

    def _links_of(self, radio: Transceiver) -> list[Link]:
        """From one of its radios to all in range, brought up to date."""
        contacts = self.world.contacts
        contacts.settle()
        links = [self.world.medium.link(radio, other) for other in contacts.near[radio]]
        for link in links:
            link.check(self.now)
        return links

    def random_stream(self, *purpose: str | int) -> np.random.Generator:
        """One of this node's random streams in this run."""
        if self.shared_timeline:
            raise InputError("a node that declares shared_timeline cannot draw random numbers")
        return self.world.stream(self.name, *purpose)

    def _assign(self, name: str, value: Any) -> None:
        super()._assign(name, value)
        if name == "channel" and value is not None:
            self.world.check_new_channel(self)
        if name == "transmit_w":
            self.world.listen(self)
