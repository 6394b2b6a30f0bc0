"""The medium: what rate one node gets from another now. `links` works it out for whole slots."""

import math
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import simpy

from desim.core.errors import InputError, require
from desim.core.units import Array, Position, Values, from_db
from desim.kernel.clock import DECISION, Clock, Timer
from desim.kernel.device import Device
from desim.models.radio import interference
from desim.models.radio.channels import Channel, Path

_STEP_S = 1.0  # how often a link is looked at, and its fading drawn, while a node sends
_MOST_SNR = 1e30  # within single precision


class _Signal(NamedTuple):
    channel: Channel
    path: Path
    mean_snr: Array


def mean_snr(channels_snr: Values, path: Path, loss_db: Values) -> Array:
    """The mean SNR of each path: what its channel gives, less the losses at both ends."""
    snr = channels_snr * from_db(-loss_db) + np.zeros_like(path.ground_m)
    return np.minimum(checked_powers(snr, "mean_snr"), _MOST_SNR)


def checked_powers(values: Array, method: str) -> Array:
    """What a channel's method returned, unless that cannot be ratios of power."""
    if not (values.min() >= 0 and values.max() < math.inf):
        raise InputError(f"{method}() must return finite power ratios, not decibels or NaN")
    return values


def own_fade(channel: Channel, path: Path, rng: np.random.Generator, shape: Any) -> Array:
    """The gains that a channel's `fade` draws."""
    gains = np.asarray(channel.fade(path, rng, shape))
    if gains.shape not in (shape, ()):
        raise InputError("fade() must return an array of the shape that it is given")
    if channel.is_timeless:
        return gains
    return checked_powers(np.broadcast_to(gains, shape), "fade")


def sinr(powers: Array) -> Array:
    """Each signal over the noise and all the others along the first axis."""
    return np.asarray(powers / (1 + (powers.sum(axis=0, dtype=float) - powers)))


def _ends(one: Device, other: Device) -> tuple[Device, Device]:
    """The node whose channel the link uses, and then the other."""
    if one.channel:
        return one, other
    if other.channel:
        return other, one
    raise InputError(f"a link between {one.name!r} and {other.name!r} needs a channel on either")


def _signal(
    channel: Channel, ends: tuple[Position, Position], loss_db: float, time_s: float
) -> _Signal:
    transmitter, receiver = np.reshape(ends, (2, 3, 1))
    path = Path.between(transmitter, receiver, time_s)
    return _Signal(channel, path, mean_snr(channel.snr_on(path), path, loss_db))


_timeless_signal = lru_cache(1024)(_signal)


@dataclass
class Medium:
    """The links between one world's nodes."""

    _clock: Clock
    _nodes: Iterable[Device]
    _default_mhz: float | None
    _stream: Callable[..., np.random.Generator]
    _senders: dict[Device, list[Device]] = field(default_factory=dict)
    _streams: dict[Device, np.random.Generator] = field(default_factory=dict)

    def expected_rate(self, one: Device, other: Device) -> float:
        """The mean bit/s/Hz between two nodes now."""
        signals = self._signals(one, other)
        if len(signals) < 2:
            return sum(channel.expected_rate(path, snr).item() for channel, path, snr in signals)
        z = interference.points(max(signal.mean_snr.item() for signal in signals))
        transforms = np.array([channel.transform(path, snr, z) for channel, path, snr in signals])
        return float(interference.expected_rates(transforms, z)[0].item())

    def send(
        self, sender: Device, receiver: Device, mbit: float, message: Any, within_s: float
    ) -> Generator[simpy.Event, Any, float]:
        """Send at the rate that each second's fading leaves, and wait while there is none."""
        require("mbit", mbit, 0, 1e15)
        require("within_s", within_s, 0)
        clock = self._clock
        start_s = clock.now
        left_mbit = mbit
        load = sender.meter.start("send", sender.transmit_w, receiver.name)
        senders = self._senders.setdefault(receiver, [])
        senders.append(sender)
        try:
            yield Timer(clock, 0, DECISION)  # so that all who start now take their turns
            while load in sender.meter.ledger.loads and clock.now < start_s + within_s:
                rate_bps_hz = self._draw_rate(sender, receiver) / len(senders)
                rate_mbps = (
                    rate_bps_hz * self._bandwidth_mhz(sender, receiver) if rate_bps_hz else 0.0
                )
                needed_s = left_mbit / rate_mbps if rate_mbps else math.inf
                seconds = min(_STEP_S, needed_s, start_s + within_s - clock.now)
                if rate_mbps:
                    receiver.report_traffic(rate_bps_hz, seconds)
                sent_s = yield from self._while_unchanged(sender, receiver, seconds)
                if sent_s == needed_s:
                    receiver.inbox.put(mbit if message is None else message)
                    return clock.now - start_s
                left_mbit -= rate_mbps * sent_s
            return math.inf
        finally:
            senders.remove(sender)
            sender.meter.stop(load)

    def _while_unchanged(
        self, sender: Device, receiver: Device, seconds: float
    ) -> Generator[simpy.Event, Any, float]:
        """Wait for `seconds`, or until either end comes or goes. Returns how long that was."""
        clock = self._clock
        start_s = clock.now
        before = sender.down, receiver.available
        timer = clock.timeout(seconds)
        while not timer.processed and (sender.down, receiver.available) == before:
            yield clock.any_of([timer, sender.meter.news(), receiver.meter.news()])
        return seconds if timer.processed else clock.now - start_s

    def _signals(self, one: Device, other: Device) -> list[_Signal]:
        """The link's own signal and then those that interfere with it; nothing without a link."""
        transmitter, receiver = _ends(one, other)
        reach_m = min(one.range_m, other.range_m)
        if one.down or not other.available or math.dist(one.position, other.position) > reach_m:
            return []
        on_air = [transmitter]
        if transmitter.band is not None:
            others = (node for node in self._nodes if node not in (one, other))
            on_air += [node for node in others if node.band == transmitter.band and node.available]
        signals = []
        for node in on_air:
            if channel := node.channel:
                ends = node.position, receiver.position
                loss_db = node.extra_loss_db + receiver.extra_loss_db
                if channel.is_timeless:
                    signals.append(_timeless_signal(channel, ends, loss_db, 0.0))
                else:
                    signals.append(_signal(channel, ends, loss_db, node.now))
        return signals

    def _draw_rate(self, sender: Device, receiver: Device) -> float:
        streams = self._streams
        if sender not in streams:
            streams[sender] = self._stream(sender.name, "fading")
        powers = [
            (snr * own_fade(channel, path, streams[sender], (1,))).item()
            for channel, path, snr in self._signals(sender, receiver)
        ]
        return math.log2(1 + powers[0] / (1 + sum(powers[1:]))) if powers else 0.0

    def _bandwidth_mhz(self, sender: Device, receiver: Device) -> float:
        channel = _ends(sender, receiver)[0].channel
        bandwidth_mhz = getattr(channel, "bandwidth_mhz", self._default_mhz)
        if not bandwidth_mhz:
            raise InputError(
                "send() needs a bandwidth; give bandwidth_mhz to the world or the channel"
            )
        return float(bandwidth_mhz)
