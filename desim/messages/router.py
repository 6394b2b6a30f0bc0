"""What a router is: each node's own rule for whom to hand its messages to."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from desim.core.errors import InputError
from desim.core.units import Array, Position
from desim.models.policies.base import Policy, View


@dataclass(slots=True, eq=False)
class Message:
    """One node's copy of a message."""

    number: int
    source: str
    destinations: frozenset[str]  # any one will do
    mbit: float
    priority: float
    created_s: float
    deadline_s: float
    hops: int = 0  # that this copy has made
    note: Any = None  # the router's own; a new copy starts with the same


class Router(Policy):
    """Subclass this and write `forwards`. Each node in each run has its own copy.

    A message always goes to a destination that is met. A `peer` is another node's router, so two
    routers may read each other's tables while they are in contact.
    """

    keeps_copy: ClassVar[bool] = True  # of a message that it has handed on
    sees_topology: ClassVar[bool] = (
        False  # it is asked at any change of links, and of destinations too
    )
    most_copies: float = math.inf  # of one message

    # The world sets these before `start`.
    name: str  # of its node
    messages: Collection[Message]  # those that its node holds
    neighbours: Collection[Self]
    addresses: Mapping[frozenset[str], int]  # a number for each node, and each set of destinations
    services: Any

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.batched = False  # each router needs a world of its own

    def start(self) -> None:
        """Make any tables of your own."""

    def on_contact(self, peer: Self) -> None:
        """Called on both routers when their nodes meet, before any message is offered."""

    def forwards(self, message: Message, peer: Self) -> bool:
        """Whether to hand a message to a peer that lacks it."""
        raise NotImplementedError(
            f"{type(self).__name__} needs a method forwards(self, message, peer)"
        )

    def waits(self, message: Message) -> bool:
        """Whether a message will now go only to a destination. It spares asking `forwards`."""
        return False

    def on_handover(self, message: Message, copy: Message, peer: Self) -> bool:
        """Called once a peer has been sent a copy. Returns whether to keep the message too."""
        return self.keeps_copy

    def on_delivery(self, message: Message) -> None:
        """Called at both ends of the hop that takes a message to its destination."""

    @property
    def now(self) -> float:
        """The simulated time in seconds."""
        return float(self.services.now())

    @property
    def position(self) -> Position:
        """Where its node is."""
        return self.services.position()  # type: ignore[no-any-return]

    @cached_property
    def rng(self) -> np.random.Generator:  # type: ignore[override]
        """This router's own random stream in this run."""
        return self.services.stream()  # type: ignore[no-any-return]

    def discard(self, message: Message) -> None:
        """Drop one of its messages."""
        self.services.discard(message)

    def offer_again(self, after_s: float = 0.0, first: Callable[[], object] = lambda: None) -> None:
        """After a while, call `first`, and then have all messages offered to all neighbours."""
        self.services.offer_again(after_s, first)

    def by_address(self, table: Array, value: float) -> Array:
        """A table with a last axis by address, with `value` for any address that is new."""
        missing = len(self.addresses) - table.shape[-1]
        return (
            np.concatenate([table, np.full((*table.shape[:-1], missing), value)], -1)
            if missing
            else table
        )

    def score(self, view: View) -> Any:
        raise InputError("a router cannot pick for an agent; give the network a link_policy")
