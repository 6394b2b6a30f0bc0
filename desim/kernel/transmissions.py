"""What can be on the air: a flow of bits to one radio, or a broadcast to all who listen."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import simpy

from desim.kernel.clock import Clock, Timer
from desim.kernel.device import Device, Transceiver
from desim.kernel.link import Link

_TOUCH = 1e-12  # of the time so far: broadcasts that overlap by less only touch


class Emission(NamedTuple):
    """A radio on the air, over the channel of `owner`."""

    radio: Transceiver
    owner: Transceiver
    peer: Device | None = None  # whom it sends to

    def disturbs(self, ends: Collection[Device]) -> bool:
        """Whether it interferes with a link. It does not if they take turns at either end."""
        return self.radio.node not in ends and self.peer not in ends


class Flow(simpy.Event):
    """Bits on their way over the fastest of some links.

    As an event, it happens when the last bit arrives, with the value True, or when it gives up.
    """

    rate_mbps = 0.0
    share = 0.0  # of the airtime
    deadline_s = math.inf
    timer: Timer | None = None  # for its next change
    is_due = False  # its last bit leaves at that timer
    is_duplex = False  # its receiver listens beside its other work, as a cell does to its backhaul
    needs_link = False  # it is cut off, rather than waiting, when it has none
    on_end: Callable[[Flow], None] | None = None  # called when the radios are free again

    def __init__(self, clock: Clock, links: Sequence[Link], mbit: float) -> None:
        self.env = clock
        self.callbacks = []
        self.links = links
        self.link = links[0]
        self.mbit = self.left_mbit = mbit  # the latter as of `since_s`
        self.since_s = clock.now

    @property
    def radios(self) -> tuple[Transceiver, ...]:
        """Those whose airtime it takes."""
        link = self.link
        return (link.sender,) if self.is_duplex else (link.sender, link.receiver)

    def settle(self, now_s: float) -> None:
        """Count the bits sent since the last change."""
        if self.rate_mbps and now_s > self.since_s:
            seconds = now_s - self.since_s
            self.left_mbit -= self.rate_mbps * seconds
            self.link.sent_mbit += self.rate_mbps * seconds
            node = self.link.receiver.node
            if node.reads_traffic:
                node.report_traffic(self.rate_mbps / self.link.bandwidth_mhz, seconds)
        self.since_s = now_s

    def happen(self, is_through: bool, delay_s: float) -> None:
        """Schedule it as an event."""
        self._ok = True
        self._value = is_through
        self.env.schedule(self, delay=delay_s)


class Broadcast:
    """Takes all of a radio's time. `links` lead to those who have heard it so far."""

    timer: Timer | None = None  # for its next change

    def __init__(self, emission: Emission, links: list[Link], least_sinr: float) -> None:
        self.emission = emission
        self.links = links
        self.audience = {link.receiver: link for link in links}  # all in range at the start
        self.least_sinr = least_sinr
        self.hearing = links  # since `since_s`
        self.since_s = 0.0

    def settle(self, now_s: float) -> None:
        """Drop those who could not hear it since the last change."""
        if now_s - self.since_s > _TOUCH * now_s:
            self.links = self.hearing
        self.since_s = now_s
