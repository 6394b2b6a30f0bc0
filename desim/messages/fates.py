"""What becomes of each message. It has exactly one fate, whatever happens to its copies."""

import math
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from desim.core.records import Table, table
from desim.kernel.clock import Clock
from desim.messages.router import Message

_MOST_NAMED = 5  # of a message's destinations, in the table


@dataclass(slots=True)
class Leg:
    """A hop, and the one by which its sender got the message."""

    sender: str
    receiver: str
    start_s: float
    before: Leg | None
    end_s: float = math.nan


@dataclass(slots=True, eq=False, weakref_slot=True)
class Post:
    """A message as the simulator knows it. No router sees this."""

    first: Message
    destinations: frozenset[str]
    mbit: float
    rank: tuple[float, float, int]  # the lowest is sent first
    holders: dict[Any, None] = field(default_factory=dict)  # the buffers that have a copy
    known: set[Any] = field(
        default_factory=set
    )  # those, and any that is getting or has dropped one
    senders: set[Any] = field(default_factory=set)  # those that are sending it
    copies: int = 1  # also those in flight
    is_over: bool = False  # its deadline has passed
    fate: str = ""
    node: str = ""  # where it met its fate
    delivered_s: float = math.nan
    hops: float = math.nan
    legs: dict[str, Leg] | None = None  # if it is traced: by which hop each node got it
    last: Leg | None = None  # the hop that delivered it, or else the latest
    stranded: tuple[Any, ...] = ()  # its holders, if all were down when it expired


class Fates:
    """Counts one run's messages. Only a traced run keeps those that have ended."""

    def __init__(self, clock: Clock, traced_s: float) -> None:
        self.posted = 0
        self.alive = 0  # messages of which a copy exists
        self.transmissions = 0
        self.on_delivery: Callable[[Post], None] | None = None
        self._clock = clock
        self._traced_s = traced_s
        self._latencies_s = array("d")
        self._traced: list[Post] = []

    def create(self, message: Message) -> Post:
        """Count a new message in."""
        rank = -message.priority, message.created_s, message.number
        post = Post(message, message.destinations, message.mbit, rank)
        self.posted += 1
        self.alive += 1
        if self._clock.now <= self._traced_s:
            post.legs = {}
            self._traced.append(post)
        return post

    def depart(self, post: Post, sender: str, receiver: str, start_s: float) -> Leg | None:
        """Count a copy whose last bit has left."""
        post.copies += 1
        if post.legs is None or post.fate:
            return None
        return Leg(sender, receiver, start_s, post.legs.get(sender))

    def arrive(self, post: Post, leg: Leg | None) -> bool:
        """Count a completed hop, and return whether it was in time."""
        self.transmissions += 1
        if leg and post.legs is not None and not post.fate:
            leg.end_s = self._clock.now
            post.legs[leg.receiver] = post.last = leg
        return self._clock.now <= post.first.deadline_s

    def deliver(self, post: Post, message: Message, node: str) -> bool:
        """Use up a copy at a destination, and return whether it is the first there or elsewhere."""
        is_first = not post.fate
        if is_first:
            post.fate, post.node, post.hops = "delivered", node, message.hops
            post.delivered_s = self._clock.now
            self._latencies_s.append(post.delivered_s - message.created_s)
            if self.on_delivery:
                self.on_delivery(post)
        self.release(post, "delivered", node)
        return is_first

    def release(self, post: Post, fate: str, node: str) -> None:
        """Count a copy out. With the last, a message that has no fate yet meets this one."""
        post.copies -= 1
        if not post.copies:
            self.alive -= 1
            post.known.clear()
            post.legs = None
            if not post.fate:
                post.fate, post.node = fate, node

    def metrics(self) -> dict[str, float]:
        """Those of the run so far."""
        latencies_s = np.array(self._latencies_s or [math.nan])
        return {
            "delivered_share": len(self._latencies_s) / self.posted if self.posted else math.nan,
            "latency_s": float(latencies_s.mean()),
            "latency_p95_s": float(np.quantile(latencies_s, 0.95)),
            "transmissions": self.transmissions,
        }

    def message_table(self) -> Table:
        """`messages.csv`, once the run has ended."""
        names = "message source destination mbit priority created_s delivered_s hops fate node"
        rows = []
        for post in self._traced:
            first = post.first
            ends = first.source, _words(first.destinations)
            header = first.number, *ends, first.mbit, first.priority, first.created_s
            rows.append((*header, post.delivered_s, post.hops, *self._fate(post)))
        return table(names.split(), rows)

    def hop_table(self) -> Table:
        """`hops.csv`: the way by which each message was delivered, or else its latest copy's."""
        rows: list[tuple[object, ...]] = []
        for post in self._traced:
            way = []
            leg = post.last
            while leg:
                way.append(
                    (
                        post.first.number,
                        leg.sender,
                        leg.receiver,
                        leg.start_s,
                        leg.end_s,
                        int(post.fate == "delivered"),
                    )
                )
                leg = leg.before
            rows += reversed(way)
        return table(("message", "sender", "receiver", "start_s", "end_s", "on_path"), rows)

    def _fate(self, post: Post) -> tuple[str, str]:
        """A message is lost if all who held it went down, and none came back."""
        if post.fate and not (post.fate == "expired" and post.stranded):
            return post.fate, post.node
        holders = [buffer.node for buffer in post.stranded or post.holders]
        since_s = min(post.first.deadline_s, self._clock.now)
        if holders and all(
            node.down and node.history.availability[-1][0] <= since_s for node in holders
        ):
            return "lost", holders[-1].name
        return post.fate or "waiting", holders[-1].name if holders else ""


def _words(names: frozenset[str]) -> str:
    shown = sorted(names)[:_MOST_NAMED]
    more = [f"{len(names) - len(shown)} more"] if len(names) > len(shown) else []
    return " | ".join(shown + more)
