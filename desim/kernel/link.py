"""The signal from one radio to another: its power, whether it is in range, and until when."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from desim.core.errors import InputError
from desim.core.streams import Substreams
from desim.core.units import LIGHT_M_S, Array, Position
from desim.kernel.clock import Clock
from desim.kernel.device import Device, Transceiver
from desim.models.mobility.encounters import Course, spans
from desim.models.radio.channels import Channel, Path
from desim.models.radio.fading import Steady, rate
from desim.models.radio.sharing import mean_snr, own_fade, sinr

LONGEST_STEP_S = 1.0  # for which the power of a link that changes is held
_LOOK_AHEAD_S = 600.0  # for the instant at which a link's ends cross its range
_HAIR = 1e-9  # of a step, since 3 × 0.3 falls just short of 0.9


@dataclass
class Air:
    """What all links of one world have in common."""

    clock: Clock
    bandwidth_mhz: float | None
    coherence_s: float
    make_fades: Callable[[], Substreams]

    @cached_property
    def fades(self) -> Substreams:
        """A random stream for each link and stretch of time."""
        return self.make_fades()


class _WatchedPath(Path):
    """Notes what a channel reads. A pure channel's answer cannot depend on anything else."""

    def __getattribute__(self, name: str) -> Any:
        fields = object.__getattribute__(self, "__dict__")
        fields.setdefault("read", set()).add(name)
        return object.__getattribute__(self, name)


class Link:
    """From `sender` to `receiver`, over the channel and in the band of `owner`.

    It is worked out for whole steps of time, and never for a call, so all callers get the same.
    """

    snr = 0.0  # with the fading
    groups: Sequence[dict[Any, None]] = ()  # the medium's, of the flows that a flow on it affects
    sent_mbit = 0.0
    is_up = False
    in_range = False
    range_until_s = -math.inf
    _alone_mbps: float | None = None
    _snr_until_s = -math.inf
    _light_until_s = -math.inf

    def __init__(
        self, air: Air, sender: Transceiver, receiver: Transceiver, owner: Transceiver
    ) -> None:
        self.sender = sender
        self.receiver = receiver
        self.owner = owner
        self.band = owner.band
        self.nodes = sender.node, receiver.node
        self._air = air
        self._versions = (-1, -1)

    @property
    def bandwidth_mhz(self) -> float:
        """That of its channel, or else the world's."""
        width_mhz = getattr(self.owner.channel, "bandwidth_mhz", self._air.bandwidth_mhz)
        if not width_mhz:
            raise InputError("a link needs a bandwidth; give bandwidth_mhz to the world or channel")
        return float(width_mhz)

    def update(self, now_s: float) -> float:
        """Bring `snr` up to date, and return the time until which it holds."""
        one, other = self.nodes
        if self._versions != (one.change_count, other.change_count):
            self._versions = one.change_count, other.change_count
            self._snr_until_s = self._light_until_s = self.range_until_s = -math.inf
        if now_s >= self._snr_until_s:
            self._work_out(now_s)
        return self._snr_until_s

    def check(self, now_s: float) -> float:
        """Bring `is_up` and `snr` up to date, and return the time until which they hold."""
        self.is_up = False
        if self.sender.node.down or not self.receiver.node.available:
            return math.inf
        until_s = self.update(now_s)
        if now_s >= self.range_until_s:
            self._find_range(now_s)
        if not self.in_range:
            return self.range_until_s
        self.is_up = self.snr > 0
        return until_s if until_s < self.range_until_s else self.range_until_s

    def rate_mbps(self, interference: float) -> float:
        """What it carries while it is up and has all the airtime."""
        if not interference:
            if self._alone_mbps is None:
                self._alone_mbps = float(rate(self.snr)) * self.bandwidth_mhz
            return self._alone_mbps
        return float(rate(sinr(self.snr, interference))) * self.bandwidth_mhz

    def light_s(self, now_s: float) -> float:
        """How long a bit is on its way."""
        if now_s >= self._light_until_s:
            self._light_s = math.dist(*(node.position for node in self.nodes)) / LIGHT_M_S
            self._light_until_s = math.inf if self._rests(now_s) else now_s + 0.01
        return self._light_s

    def signal(self, time_s: float, kind: type[Path] = Path) -> tuple[Channel, Path, Array]:
        """The channel, the path and its mean SNR, now or within the present step."""
        channel = self.owner.channel
        assert channel
        one, other = self.nodes[::-1] if self.owner is self.receiver else self.nodes
        ends = np.reshape([_position(one, time_s), _position(other, time_s)], (2, 3, 1))
        path = kind.between(ends[0], ends[1], time_s)
        loss_db = one.extra_loss_db + other.extra_loss_db
        with self._air.clock.blaming(f"the channel of node {one.name!r}", channel.mean_snr):
            return channel, path, mean_snr(channel.snr_on(path), (1,), loss_db)

    def _work_out(self, now_s: float) -> None:
        air = self._air
        channel = self.owner.channel
        self._alone_mbps = None
        if channel is None:
            self.snr, self._snr_until_s = 0.0, math.inf
            return
        loss_db = self.nodes[0].extra_loss_db + self.nodes[1].extra_loss_db
        if (known := self.owner.constant) and known[:2] == (channel, loss_db):
            self.snr, self._snr_until_s = known[2], math.inf
            return
        steps_per_fade = math.ceil(air.coherence_s / LONGEST_STEP_S)
        step_s = air.coherence_s / steps_per_fade
        step = math.floor(now_s / step_s + _HAIR)
        time_s = (step + 0.5) * step_s if channel.is_pure else now_s
        _, path, snr = self.signal(time_s, _WatchedPath)
        read = vars(path).get("read", set()) & {
            "time_s",
            "ground_m",
            "height_m",
            "transmitter",
            "receiver",
        }
        self._snr_until_s = (step + 1) * step_s
        if not (channel.is_plain and type(channel.fading) is Steady):
            rng = air.fades.at(self._key, step // steps_per_fade)
            with air.clock.blaming(f"the channel of node {self.owner.node.name!r}", channel.fade):
                snr = snr * own_fade(channel, path, rng, (1,))
        elif channel.is_pure and not read:
            self.owner.constant = channel, loss_db, snr.item()
            self._snr_until_s = math.inf
        elif channel.is_pure and "time_s" not in read and self._rests(now_s):
            self._snr_until_s = math.inf
        self.snr = snr.item()

    @cached_property
    def _key(self) -> int:
        """A number for the link's fading, which is the same in both directions."""
        names = sorted((radio.node.name, radio.name) for radio in (self.sender, self.receiver))
        return int.from_bytes(hashlib.blake2s(repr(names).encode(), digest_size=7).digest())

    def _rests(self, now_s: float) -> bool:
        return all(node.mobility.rest_s() <= now_s for node in self.nodes)

    def _find_range(self, now_s: float) -> None:
        reach_m = min(self.sender.range_m, self.receiver.range_m)
        one, other = self.nodes
        if reach_m == math.inf or self._rests(now_s):
            self.in_range = (
                reach_m == math.inf or math.dist(one.position, other.position) <= reach_m
            )
            self.range_until_s = math.inf
            return
        end_s = now_s + (
            _LOOK_AHEAD_S if one.mobility.pure and other.mobility.pure else LONGEST_STEP_S
        )
        courses = [Course.of(node.foreseen_mobility, now_s, end_s) for node in self.nodes]
        found = spans(
            courses, np.array([[0], [1]]), np.array([reach_m]), np.array([[now_s], [end_s]])
        )
        # Rounding may leave a sliver of the span that has just ended, or delay the next by one.
        soon_s = now_s + 1e-7
        meet_s, part_s = next((span[2:] for span in found if span[3] > soon_s), (end_s, end_s))
        self.in_range = meet_s <= soon_s
        self.range_until_s = part_s if self.in_range else meet_s


def _position(node: Device, time_s: float) -> Position:
    return node.mobility.at(time_s) if node.mobility.pure else node.position
