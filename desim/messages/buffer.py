"""One node's messages, and the hops by which they leave it."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from desim.kernel.clock import DECISION, Timer
from desim.kernel.device import Transceiver
from desim.kernel.link import LONGEST_STEP_S, Link
from desim.kernel.node import Node
from desim.kernel.transmissions import Flow
from desim.messages.fates import Fates, Post
from desim.messages.router import Message, Router

_ROUNDING = 1 + 1e-9  # of a buffer's size


@dataclass(eq=False)
class _Outbox:
    """What waits for one radio, which sends one message at a time."""

    queue: list[tuple[Any, ...]] = field(default_factory=list)  # a heap
    links: dict[Buffer, Callable[[], Link]] = field(default_factory=dict)  # to each peer in contact
    hop: Flow | None = None
    post: Post | None = None
    peer: Buffer | None = None
    look_s: float = math.inf  # when the queue is next looked at


class Buffer:
    """Holds a node's messages, and sends its peers those that its router picks."""

    def __init__(self, node: Node, router: Router, fates: Fates, series_step_s: float) -> None:
        self.node = node
        self.name = node.name
        self.router = router
        self.held: dict[Post, Message] = {}
        self.addresses = [frozenset([node.name])]  # the sets of destinations that it is in
        self._bound_for: defaultdict[frozenset[str], dict[Post, Message]] = defaultdict(dict)
        self._movable: dict[Post, Message] = {}  # those that do not only wait for a destination
        self.peers: dict[Buffer, Router] = {}
        self.outboxes: dict[Transceiver, _Outbox] = {}
        self._fates = fates
        self._clock = node.world.env
        self._medium = node.world.medium
        self._mbit = 0.0
        self._series_step_s = series_step_s
        self._series_row = -1
        self._order = 0  # of the offers, which breaks ties

    def connect(self, radio: Transceiver, peer: Buffer, link: Callable[[], Link]) -> None:
        """Note a contact of one of its radios. The link is made only once a hop needs it."""
        if radio not in self.outboxes:
            self.outboxes[radio] = _Outbox()
        self.outboxes[radio].links[peer] = link
        self.peers[peer] = peer.router

    def disconnect(self, radio: Transceiver, peer: Buffer) -> None:
        """End a contact. A hop that is cut off starts again at the next."""
        outbox = self.outboxes.get(radio) or _Outbox()
        outbox.links.pop(peer, None)
        if not any(peer in other.links for other in self.outboxes.values()):
            self.peers.pop(peer, None)
        if outbox.hop and outbox.peer is peer:
            self._medium.stop(outbox.hop)

    def store(self, post: Post, message: Message) -> None:
        """Take a copy in. A full buffer drops its oldest message of the lowest priority."""
        self.held[post] = self._bound_for[post.destinations][post] = message
        if not self.router.waits(message):
            self._movable[post] = message
        post.holders[self] = None
        post.known.add(self)
        self._mbit += message.mbit
        room_mbit = self.node.buffer_mbit * _ROUNDING
        if message.mbit > room_mbit:
            self.remove(post, "dropped")
        while self._mbit > room_mbit and self.held:
            self.remove(min(self.held, key=lambda one: (-one.rank[0], one.rank[1:])), "dropped")
        self._record()
        if post in self.held:
            self.offer(self.peers, post)

    def remove(self, post: Post, fate: str) -> None:
        """Drop a copy. If it was the last of a message that is under way, this is its fate."""
        message = self.held.pop(post)
        del post.holders[self], self._bound_for[post.destinations][post]
        if not self._bound_for[post.destinations]:
            del self._bound_for[post.destinations]
        self._movable.pop(post, None)
        self._mbit = self._mbit - message.mbit if self.held else 0.0
        self._record()
        self._fates.release(post, fate, self.name)
        for outbox in self.outboxes.values():
            if outbox.hop and outbox.post is post:
                self._medium.stop(outbox.hop)

    def offer(self, peers: Iterable[Buffer], only: Post | None = None) -> None:
        """Queue those of its messages, or the one, that should go to these peers."""
        forwards = self.router.forwards
        movable = self._movable
        if only:
            movable = {only: movable[only]} if only in movable else {}
        for peer in peers:
            if only:
                own = [only] if peer.name in only.destinations else []
            else:
                own = [post for names in peer.addresses for post in self._bound_for.get(names, ())]
            try:
                relayed = [
                    post
                    for post, message in movable.items()
                    if peer not in post.known and forwards(message, peer.router)
                ]
            except Exception as error:
                raise self.blame(error, forwards) from error
            for outbox in self.outboxes.values() if own or relayed else ():
                for post in (*own, *relayed) if peer in outbox.links else ():
                    self._order += 1
                    is_relay = peer.name not in post.destinations
                    heapq.heappush(outbox.queue, (post.rank, is_relay, self._order, post, peer))
        for outbox in self.outboxes.values():
            if outbox.queue and not (outbox.hop or outbox.look_s <= self._clock.now):
                self._look_in(outbox, 0)  # once all else of this instant is in the queue too

    def holds_for(self, peer: Buffer) -> bool:
        """Whether it has a message of which a peer is a destination."""
        return not self._bound_for.keys().isdisjoint(peer.addresses)

    def blame(self, error: Exception, culprit: object) -> Exception:
        """A mistake in a router, with its name and its node."""
        who = f"router {type(self.router).__name__} of node {self.name!r}"
        return self._clock.blame(error, who, culprit)

    def _send_next(self, outbox: _Outbox) -> None:
        blocked = []
        while outbox.queue and not outbox.hop:
            entry = heapq.heappop(outbox.queue)
            _, is_relay, _, post, peer = entry
            message = self.held.get(post)
            if (
                message is None
                or peer in post.known
                or peer not in outbox.links
                or self in post.senders
                or post.is_over
            ):
                continue
            if (is_relay or self.router.sees_topology) and not self.router.forwards(
                message, peer.router
            ):
                continue
            link = outbox.links[peer]()
            link.check(self._clock.now)
            if link.is_up:
                self._start(outbox, post, peer, link)
            else:
                blocked.append(entry)
        for entry in blocked:
            heapq.heappush(outbox.queue, entry)
        if blocked and not outbox.hop and outbox.look_s == math.inf:
            self._look_in(outbox, LONGEST_STEP_S)  # a peer is in range, but behind a hill, say

    def _look_in(self, outbox: _Outbox, seconds: float) -> None:
        def look(_: object) -> None:
            if outbox.look_s == look_s:
                outbox.look_s = math.inf
                try:
                    self._send_next(outbox)
                except Exception as error:
                    raise self.blame(error, self.router.forwards) from error

        look_s = outbox.look_s = self._clock.now + seconds
        Timer(self._clock, seconds, DECISION).callbacks.append(look)

    def _start(self, outbox: _Outbox, post: Post, peer: Buffer, link: Link) -> None:
        hop = outbox.hop = Flow(self._clock, [link], post.mbit)
        hop.needs_link = True
        outbox.post = post
        outbox.peer = peer
        post.known.add(peer)
        post.senders.add(self)
        hop.on_end = partial(self._end, outbox, post, peer, hop.since_s)
        self._medium.start(hop)

    def _end(self, outbox: _Outbox, post: Post, peer: Buffer, start_s: float, hop: Flow) -> None:
        """A hop's last bit has left, or the hop has been cut off."""
        outbox.hop = outbox.post = None
        post.senders.remove(self)
        is_through = hop.triggered and hop.is_due
        if is_through:
            copy, leg = self.hand_over(post, peer, start_s)
            hop.callbacks.append(lambda _: peer.take(post, copy, leg))
        else:
            post.known.discard(peer)
            for other in peer.peers:
                if other is not self and post in other.held:
                    other.offer([peer], post)
        if post in self.held and (not is_through or len(self.outboxes) > 1):
            self.offer(self.peers, post)
        self._send_next(outbox)

    def hand_over(self, post: Post, peer: Buffer, start_s: float) -> tuple[Message, Any]:
        """Make the copy that a peer is to `take`, and the record of its way so far."""
        m = self.held[post]
        copy = Message(
            m.number,
            m.source,
            m.destinations,
            m.mbit,
            m.priority,
            m.created_s,
            m.deadline_s,
            m.hops + 1,
            m.note,
        )
        leg = self._fates.depart(post, self.name, peer.name, start_s)
        try:
            if peer.name in m.destinations:
                self.router.on_delivery(m)
                self.remove(post, "dropped")
            elif not self.router.on_handover(m, copy, peer.router):
                self.remove(post, "dropped")
                post.known.discard(self)  # it may come back this way
            elif self.router.waits(m):
                self._movable.pop(post, None)
        except Exception as error:
            raise self.blame(error, self.router.on_handover) from error
        return copy, leg

    def take(self, post: Post, message: Message, leg: Any) -> None:
        """Receive a copy that has arrived."""
        if not self._fates.arrive(post, leg):
            self._fates.release(post, "expired", self.name)
        elif self.name not in message.destinations:
            self.store(post, message)
        else:
            self.router.on_delivery(message)
            if self._fates.deliver(post, message, self.name):
                with self._clock.blaming(f"node {self.name!r}", self.node.on_message):
                    self.node.on_message(message)

    def _record(self) -> None:
        """Add to the series `buffer_mbit`. Of the changes within one step, the last is kept."""
        history = self.node.history
        now_s = self._clock.now
        if now_s <= history.traced_s:
            row = "buffer_mbit", now_s, self._mbit
            last_s = history.series[self._series_row][1] if self._series_row >= 0 else -math.inf
            if now_s // self._series_step_s * self._series_step_s <= last_s:
                history.series[self._series_row] = row
            else:
                self._series_row = len(history.series)
                history.series.append(row)
