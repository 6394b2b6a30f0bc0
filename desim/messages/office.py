"""One run's messages: it creates and expires them, and tells the buffers of their contacts."""

import copy
import math
from collections.abc import Callable, Collection, Iterator
from functools import partial
from weakref import ref

from desim.core.errors import InputError, require
from desim.kernel.clock import ALARM, Timer
from desim.kernel.device import Transceiver
from desim.kernel.link import Link
from desim.kernel.node import Node
from desim.kernel.world import BaseWorld
from desim.messages.buffer import Buffer
from desim.messages.fates import Fates, Post
from desim.messages.router import Message, Router
from desim.messages.routes import Timetable

MOST_NODES = 10_000
MOST_COPIES = 3_000_000  # that the messages under way at one time could come to
_SERIES_ROWS = 300_000  # of all buffers in a traced run
_FORESIGHT_S = 86_400.0  # of a timetable, where the run has no set end


def check_copies(messages: int, router: Router, nodes: int) -> None:
    """Refuse more messages at one time than memory could hold the copies of."""
    if (copies := messages * min(router.most_copies, nodes)) > MOST_COPIES:
        raise InputError(
            f"{messages:,} messages under way at once could make {copies:,.0f} copies under "
            f"{type(router).__name__}, and the limit is {MOST_COPIES:,}; give them a shorter "
            "life, or use a router with fewer copies"
        )


class Office:
    """Gives each node a buffer and its own copy of the router."""

    def __init__(self, world: BaseWorld, router: Router, without: Collection[Node] = ()) -> None:
        require("the number of nodes that carry messages", len(world.nodes), 1, MOST_NODES)
        self.world = world
        self.fates = Fates(world.env, world.traced_s)
        self.addresses = {frozenset([name]): number for number, name in enumerate(world.nodes)}
        self.topology_version = 0
        self._router = router
        self._without = without  # nodes whose contacts the world makes itself
        self._is_following = False
        self._sets: dict[frozenset[str], frozenset[str]] = {}  # so that equal ones are stored once
        self._timetable: Timetable | None = None
        step_s = min(world.duration_s, _FORESIGHT_S) * len(world.nodes) / _SERIES_ROWS
        self.buffers = {
            name: Buffer(node, copy.deepcopy(router), self.fates, step_s)
            for name, node in world.nodes.items()
        }
        for number, buffer in enumerate(self.buffers.values()):
            self._equip(buffer, number)
        if not without:
            self._follow_contacts()

    def _follow_contacts(self) -> None:
        """Have the nodes hand messages on whenever they are in range of each other."""

        def follow(one: Transceiver, other: Transceiver, is_up: bool) -> None:
            if one.node in self._without or other.node in self._without:
                return
            if is_up:
                self.connect(
                    one, other, partial(self._link, one, other), partial(self._link, other, one)
                )
            else:
                self.disconnect(one, other)

        self._is_following = True
        contacts = self.world.contacts
        contacts.listeners.append(follow)
        seen = set()
        for one, near in contacts.near.items():
            seen.add(one)
            for other in [radio for radio in near if radio not in seen]:
                follow(one, other, True)

    def connect(
        self,
        one: Transceiver,
        other: Transceiver,
        there: Callable[[], Link],
        back: Callable[[], Link] | None,
    ) -> None:
        """Begin a contact between two radios, with the link each way. It may be one way only."""
        first, second = self.buffers[one.node.name], self.buffers[other.node.name]
        are_new = second not in first.peers
        self.topology_version += 1
        first.connect(one, second, there)
        if back:
            second.connect(other, first, back)
        for buffer, peer in ((first, second), (second, first)) if are_new else ():
            try:
                buffer.router.on_contact(peer.router)
            except Exception as error:
                raise buffer.blame(error, buffer.router.on_contact) from error
        if self._router.sees_topology:
            self._offer_all_round(first)
        else:
            first.offer([second])
            second.offer([first])

    def disconnect(self, one: Transceiver, other: Transceiver) -> None:
        """End a contact between two radios."""
        first, second = self.buffers[one.node.name], self.buffers[other.node.name]
        self.topology_version += 1
        first.disconnect(one, second)
        second.disconnect(other, first)
        for sender, receiver in (one, other), (other, one):  # or memory would fill with old links
            sender.links.pop((receiver, sender if sender.channel else receiver), None)
        if self._router.sees_topology:
            self._offer_all_round(first)
            self._offer_all_round(second)

    def post(
        self,
        holder: Node,
        destinations: frozenset[str],
        mbit: float,
        within_s: float = math.inf,
        priority: float = 0,
        origin: tuple[str, float] | None = None,
    ) -> Post:
        """Create a message at a node. `origin` is its source and time, if it arose elsewhere."""
        require("mbit", mbit, 1e-12, 1e15)
        require("within_s", within_s, 0)
        require("priority", priority, -1e15, 1e15)
        check_copies(self.fates.alive + 1, self._router, len(self.buffers))
        if not (self._is_following or holder in self._without):
            self._follow_contacts()
        destinations = self._sets.setdefault(destinations, destinations)
        if destinations not in self.addresses:
            self.addresses[destinations] = len(self.addresses)
            for name in destinations:
                self.buffers[name].addresses.append(destinations)
                self.buffers[name].router.services.own_addresses.append(len(self.addresses) - 1)
        now_s = self.world.now
        source, created_s = origin or (holder.name, now_s)
        number = self.fates.posted
        message = Message(number, source, destinations, mbit, priority, created_s, now_s + within_s)
        post = self.fates.create(message)
        if within_s < math.inf:
            expiry = Timer(self.world.env, within_s, ALARM)
            expiry.subject = ref(post)  # a message that ends sooner is not kept for this
            expiry.callbacks.append(_expire)
        buffer = self.buffers[holder.name]
        if holder.name in destinations:
            self.fates.deliver(post, message, holder.name)
            holder.on_message(message)
        else:
            buffer.store(post, message)
        return post

    def unload(self, name: str, at: str) -> None:
        """Take the messages for a node off one that has landed there, with no radio."""
        carrier, destination = self.buffers[name], self.buffers[at]
        for post in [post for post in carrier.held if at in post.destinations]:
            destination.take(post, *carrier.hand_over(post, destination, self.world.now))

    def timetable(self) -> Timetable:
        """The contacts that are known ahead."""
        world = self.world
        if not self._timetable or self._timetable.end_s <= world.now:
            end_s = world.duration_s if world.duration_s < math.inf else world.now + _FORESIGHT_S
            self._timetable = Timetable(list(world.nodes.values()), world.now, end_s)
        return self._timetable

    def links_of(self, name: str, mbit: float) -> Iterator[tuple[str, float]]:
        """Each peer of a node, with the seconds that a message would take to it alone."""
        for outbox in self.buffers[name].outboxes.values():
            for peer, make_link in outbox.links.items():
                (link := make_link()).check(self.world.now)
                if link.is_up:
                    yield peer.name, mbit / link.rate_mbps(0.0) + link.light_s(self.world.now)

    def _link(self, sender: Transceiver, receiver: Transceiver) -> Link:
        link = self.world.medium.link(sender, receiver)
        now_s = self.world.env.now
        link.update(now_s)
        link.in_range, link.range_until_s = True, math.inf  # until the contact ends
        return link

    def _equip(self, buffer: Buffer, number: int) -> None:
        router = buffer.router
        router.name = buffer.name
        router.messages = buffer.held.values()
        router.neighbours = buffer.peers.values()
        router.addresses = self.addresses
        router.services = _Services(self, buffer, number)
        with self.world.env.blaming(f"router {type(router).__name__}", router.start):
            router.start()

    def _offer_all_round(self, start: Buffer) -> None:
        """Have all who are connected to a buffer offer their messages again."""
        reached = {start: None}
        waiting = [start]
        while waiting:
            new = {peer: None for peer in waiting.pop().peers if peer not in reached}
            reached |= new
            waiting += new
        for buffer in reached:
            if buffer.held:
                buffer.offer(buffer.peers)


class _Services:
    """What a router can ask of its node."""

    def __init__(self, office: Office, buffer: Buffer, number: int) -> None:
        self.own_addresses = [number]
        self.timetable = office.timetable
        self.links_of = office.links_of
        self._office = office
        self._buffer = buffer

    def now(self) -> float:
        return self._office.world.env.now

    def position(self) -> object:
        return self._buffer.node.position

    def topology_version(self) -> int:
        return self._office.topology_version

    def holds_for(self, name: str) -> bool:
        return self._buffer.holds_for(self._office.buffers[name])

    def stream(self) -> object:
        return self._buffer.node.random_stream("router")

    def discard(self, message: Message) -> None:
        buffer = self._buffer
        for post in [post for post, held in buffer.held.items() if held is message]:
            buffer.remove(post, "dropped")

    def offer_again(self, after_s: float, first: Callable[[], object]) -> None:
        def offer(_: object) -> None:
            first()
            self._buffer.offer(self._buffer.peers)

        require("after_s", after_s, 0, 1e15)
        Timer(self._office.world.env, after_s, ALARM).callbacks.append(offer)


def _expire(timer: Timer) -> None:
    if post := timer.subject():
        holders = tuple(post.holders)
        if all(buffer.node.down for buffer in holders):
            post.stranded = holders
        post.is_over = True
        for buffer in holders:
            buffer.remove(post, "expired")
