"""Our router: each node learns which of its neighbours deliver soonest, from how old their news is.

Nodes that meet tell each other when each destination was last heard of. News travels the same ways
as messages, so the mean age of a node's news of a destination estimates its delay to it. This is
Q-routing (Boyan and Littman, 1994), with the news in place of the neighbours' reports on packets.
"""

import math
from collections import Counter
from typing import Self

import numpy as np

from desim.core.errors import require
from desim.messages.router import Message, Router

_OPTIMISM = 2.0  # a peer is worth a try until it is this many doubts slower
_APART = 0.5  # of the delay: a peer that is met more often than this would only go where we go


class LearningRouter(Router):
    """A bandit over its neighbours, which explores with copies.

    A neighbour whose delay is surely shorter gets the message. One that may be as good, and that
    goes its own way, gets half of the `copies`. Word of deliveries spreads, and frees the buffers.
    """

    def __init__(
        self,
        copies: int = 8,
        doubt: float = 0.5,
        beacon_s: float = 60.0,
        memory_s: float = 14_400.0,
    ) -> None:
        require("copies", copies, 1, 1e9)
        require("doubt", doubt, 0, 100)
        require("beacon_s", beacon_s, 1e-3)
        require("memory_s", memory_s, 1e-3)
        self.most_copies = copies
        self.doubt = doubt
        self.beacon_s = beacon_s
        self.memory_s = memory_s

    def start(self) -> None:
        self._heard_s = np.zeros(0)  # by address: when its latest news set out
        self._delays_s = np.zeros(0)  # by address: the mean age of that news
        self._watched_s = 0.0  # the time that those means cover
        self._updated_s = self.now
        self._meetings = Counter[str]()
        self._delivered = 0  # a bit for each message's number
        self._has_beacon = False

    def on_contact(self, peer: Self) -> None:
        self._meetings[peer.name] += 1
        self._hear(peer)
        if not self._has_beacon:
            self._has_beacon = True
            self.offer_again(self.beacon_s, self._beacon)

    def forwards(self, message: Message, peer: Self) -> bool:
        if self.services.holds_for(peer.name):
            return False  # a contact may be short, so deliveries go first
        return self._copies_for(message, peer) > 0 and not peer._knows_delivered(message)

    def on_handover(self, message: Message, copy: Message, peer: Self) -> bool:
        copy.note = max(1, self._copies_for(message, peer))
        message.note = (message.note or self.most_copies) - copy.note
        return bool(message.note)

    def on_delivery(self, message: Message) -> None:
        self._delivered |= 1 << message.number
        self.offer_again()

    def _copies_for(self, message: Message, peer: Self) -> float:
        """How many of the copies that a message stands for a peer should get."""
        address = self.addresses[message.destinations]
        if address >= min(len(self._delays_s), len(peer._delays_s)):
            return 0  # nothing is known of this destination until the next beacon
        copies = message.note or self.most_copies
        own_s = self._delays_s.item(address)
        gain_s = own_s - peer._delays_s.item(address)
        # News is renewed about once in each delay, so a mean rests on that many samples.
        doubt_s = self.doubt * own_s * math.sqrt(own_s / (self._watched_s or 1))
        if gain_s > doubt_s:
            return max(1, copies - 1)
        goes_its_own_way = self.now / self._meetings[peer.name] > _APART * own_s
        return copies // 2 if gain_s >= -_OPTIMISM * doubt_s and goes_its_own_way else 0

    def _knows_delivered(self, message: Message) -> bool:
        return bool(self._delivered >> message.number & 1)

    def _hear(self, peer: Self) -> None:
        """Take a peer's news, where it is fresher."""
        self._update()
        peer._update()
        np.maximum(self._heard_s, peer._heard_s, out=self._heard_s)
        if (delivered := self._delivered | peer._delivered) != self._delivered:
            self._delivered = delivered
            for message in list(filter(self._knows_delivered, self.messages)):
                self.discard(message)

    def _update(self) -> None:
        """Add the time since the last update to the mean ages."""
        now_s = self.now
        self._heard_s = self.by_address(self._heard_s, self._updated_s)
        self._delays_s = self.by_address(self._delays_s, 0.0)
        if seconds := now_s - self._updated_s:
            self._watched_s = self._watched_s * math.exp(-seconds / self.memory_s) + seconds
            ages_s = now_s - seconds / 2 - self._heard_s
            self._delays_s += seconds / self._watched_s * (ages_s - self._delays_s)
            self._updated_s = now_s
        own = self.services.own_addresses
        self._heard_s[own] = now_s
        self._delays_s[own] = 0

    def _beacon(self) -> None:
        """Keep the news coming during long contacts."""
        for peer in list(self.neighbours):
            self._hear(peer)
        self._has_beacon = bool(self.neighbours)
        if self._has_beacon:
            self.offer_again(self.beacon_s, self._beacon)
