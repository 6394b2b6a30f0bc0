"""The classic routers of networks that are seldom connected."""

from typing import Self

import numpy as np

from desim.core.errors import InputError, require
from desim.messages.router import Message, Router


class Direct(Router):
    """The source keeps a message until it meets the destination."""

    most_copies = 1

    def forwards(self, message: Message, peer: Self) -> bool:
        return False

    def waits(self, message: Message) -> bool:
        return type(self).forwards is Direct.forwards  # a subclass may forward


class Epidemic(Router):
    """Every node that lacks a message gets a copy (Vahdat and Becker, 2000)."""

    def forwards(self, message: Message, peer: Self) -> bool:
        return True


class SprayAndWait(Router):
    """Hands on half of its `copies`, and waits with the last (Spyropoulos and others, 2005)."""

    def __init__(self, copies: int = 8) -> None:
        require("copies", copies, 1, 1e9)
        if copies % 1:
            raise InputError(f"copies must be a whole number, not {copies}")
        self.most_copies = copies

    def forwards(self, message: Message, peer: Self) -> bool:
        return (message.note or self.most_copies) > 1

    def waits(self, message: Message) -> bool:
        return message.note == 1 and type(self).forwards is SprayAndWait.forwards

    def on_handover(self, message: Message, copy: Message, peer: Self) -> bool:
        copies = message.note or self.most_copies
        copy.note = copies // 2
        message.note = copies - copy.note
        return bool(message.note)


class Prophet(Router):
    """A copy goes to a node that is likelier to meet the destination (Lindgren and others, 2003).

    A meeting raises that likelihood by `gain`, and passes on `transitivity` of the peer's own. It
    falls by the factor `ageing` in each `unit_s`.
    """

    def __init__(
        self,
        gain: float = 0.75,
        transitivity: float = 0.25,
        ageing: float = 0.98,
        unit_s: float = 30.0,
    ) -> None:
        for name, share in ("gain", gain), ("transitivity", transitivity), ("ageing", ageing):
            require(name, share, 0, 1)
        require("unit_s", unit_s, 1e-9)
        self.gain = gain
        self.transitivity = transitivity
        self.ageing = ageing
        self.unit_s = unit_s

    def start(self) -> None:
        self._likelihoods = np.zeros(0)
        self._aged_s = self.now

    @property
    def likelihoods(self) -> np.ndarray:
        """By address, as of now."""
        self._likelihoods = self.by_address(self._likelihoods, 0.0)
        if (now_s := self.now) > self._aged_s:
            self._likelihoods *= self.ageing ** ((now_s - self._aged_s) / self.unit_s)
            self._aged_s = now_s
        return self._likelihoods

    def on_contact(self, peer: Self) -> None:
        own = self.likelihoods
        met = peer.services.own_addresses
        own[met] += (1 - own[met]) * self.gain
        own += (1 - own) * own[met[0]] * peer.likelihoods * self.transitivity

    def forwards(self, message: Message, peer: Self) -> bool:
        address = self.addresses[message.destinations]
        return bool(peer.likelihoods[address] > self.likelihoods[address])
