"""From gains to rates. Slot links, sends and a mission's visits all get theirs from here."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from desim.core.errors import InputError
from desim.core.units import Array, Values, from_db
from desim.models.radio.channels import Channel, Path

_MOST_SNR = 1e30  # within single precision


def mean_snr(channels_snr: Values, shape: tuple[int, ...], loss_db: Values) -> Array:
    """The mean SNR of each path: what its channel gives, less the losses at both ends."""
    snr = channels_snr * from_db(-loss_db) + np.zeros(shape)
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


def sinr(signal: Any, interference: Any) -> Any:
    """A signal over the noise and the interference. Both are given as ratios to the noise."""
    return signal / (1 + interference)


def mutual_sinr(powers: Array) -> Array:
    """The SINR of each signal along the first axis, where all the others interfere."""
    return np.asarray(sinr(powers, powers.sum(axis=0, dtype=float) - powers))


def airtime(flows: Sequence[Sequence[Hashable]]) -> list[float]:
    """Each flow's max–min fair share of the time, given the radios that it occupies.

    All shares rise together. When a radio's time is used up, its flows stop rising.
    """
    shares = [0.0] * len(flows)
    rising: dict[Hashable, list[int]] = {}  # by radio: the numbers of its flows that still rise
    for number, radios in enumerate(flows):
        for radio in radios:
            rising.setdefault(radio, []).append(number)
    spare = dict.fromkeys(rising, 1.0)
    while rising:
        fullest = min(rising, key=lambda radio: spare[radio] / len(rising[radio]))
        numbers = rising.pop(fullest)
        share = spare[fullest] / len(numbers)
        for number in numbers:
            shares[number] = share
            for radio in flows[number]:
                if radio in rising:
                    spare[radio] -= share
                    rising[radio].remove(number)
                    if not rising[radio]:
                        del rising[radio]
    return shares
