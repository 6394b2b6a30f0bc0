"""Fading: the random factor on a link's power, and the mean rate that it leaves."""

import copy
import math
from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from scipy import special

from desim.core.declarations import alike, never_inherit
from desim.core.streams import Shape, stream
from desim.core.units import Array, Values, from_db

# Means are integrals over the quantiles, spaced as a normal variable's so that both tails count.
_NORMAL = np.linspace(-6, 6, 81)
WEIGHTS = np.exp(-(_NORMAL**2) / 2) / np.exp(-(_NORMAL**2) / 2).sum()
_LOG_SNRS = np.arange(-60, 72, 0.04)
_RECENT: deque[tuple[Fading, tuple[float, ...]]] = deque(maxlen=64)


def rate(snr: Values) -> Array:
    """Shannon's rate in bit/s/Hz."""
    return np.log1p(snr) * (1 / math.log(2))


class Fading(ABC):
    """A distribution of power gains, independent from draw to draw. Subclass it and write `draw`.

    A frozen class that is never changed may declare `pure = True`.
    """

    pure: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        never_inherit(cls, "pure")
        if "draw" in vars(cls) and "quantile" not in vars(cls):
            cls.quantile = Fading.quantile  # type: ignore[method-assign]

    @abstractmethod
    def draw(self, rng: Generator, shape: Shape) -> Array:
        """An array of power gains."""

    def quantile(self, share: Array) -> Array:
        """The gain below which `share` of the draws lie. Unless you write it, it is sampled."""
        return np.asarray(np.quantile(self.draw(stream(0, "quantiles"), (100_000,)), share))

    def gains(self) -> tuple[float, ...]:
        """The distribution as a few gains, each as likely as its entry in `WEIGHTS`."""
        for known, gains in tuple(_RECENT):  # a fading need not be hashable
            if alike(known, self):
                return gains
        gains = tuple(self.quantile(special.ndtr(_NORMAL)).tolist())
        _RECENT.appendleft((copy.copy(self), gains))
        return gains

    def expected_rate(self, mean_snr: Values) -> Array:
        """The mean of log2(1 + SNR × gain), to about five digits."""
        log_snr = np.log(np.maximum(mean_snr, 1e-300))
        return np.exp(np.interp(log_snr, _LOG_SNRS, _log_rates(self.gains()), left=-np.inf))


@dataclass(frozen=True)
class Steady(Fading):
    """No fading."""

    pure = True

    def draw(self, rng: Generator, shape: Shape) -> Array:
        return np.ones(shape, np.float32)

    def quantile(self, share: Array) -> Array:
        return np.ones_like(share)

    def expected_rate(self, mean_snr: Values) -> Array:
        return rate(mean_snr)


@dataclass(frozen=True)
class Rician(Fading):
    """A direct ray `k_db` above the scattered ones, with unit mean power."""

    pure = True

    k_db: float = 10.0

    def draw(self, rng: Generator, shape: Shape) -> Array:
        k = from_db(self.k_db)
        pairs = rng.random((*shape, 2), np.float32)
        scattered = np.sqrt(-np.log(1 - pairs[..., 0]))  # a Rayleigh amplitude
        phase = math.tau * pairs[..., 1]
        in_phase = scattered * np.cos(phase) + math.sqrt(k)
        quadrature = scattered * np.sin(phase)
        return np.asarray((in_phase**2 + quadrature**2) / (k + 1))

    def quantile(self, share: Array) -> Array:
        k = from_db(self.k_db)
        return np.asarray(special.chndtrix(share, 2, 2 * k) / (2 * (k + 1)))


@dataclass(frozen=True)
class Nakagami(Fading):
    """Nakagami-m amplitude with unit mean power; m = 1 is Rayleigh fading."""

    pure = True

    m: float = 2.0

    def draw(self, rng: Generator, shape: Shape) -> Array:
        return rng.standard_gamma(self.m, shape, np.float32) / self.m

    def quantile(self, share: Array) -> Array:
        return np.asarray(special.gammaincinv(self.m, share) / self.m)


@dataclass(frozen=True)
class Rain(Fading):
    """A loss whose size in dB is log-normal."""

    pure = True

    log_mean: float = -3.125
    log_variance: float = 1.6

    def draw(self, rng: Generator, shape: Shape) -> Array:
        return self._gain(rng.standard_normal(shape, np.float32))

    def quantile(self, share: Array) -> Array:
        return self._gain(-special.ndtri(share))

    def _gain(self, normal: Array) -> Array:
        loss_db = np.exp(self.log_mean + math.sqrt(self.log_variance) * normal)
        return np.asarray(np.exp(loss_db * (-math.log(10) / 10)))


@dataclass(frozen=True)
class Uniform(Fading):
    """Draws from 0 to 1, for a channel that turns them into gains itself."""

    pure = True

    def draw(self, rng: Generator, shape: Shape) -> Array:
        return rng.random(shape, np.float32)


@lru_cache(64)
def _log_rates(gains: tuple[float, ...]) -> Array:
    rates = rate(np.outer(np.exp(_LOG_SNRS), gains)) @ WEIGHTS
    return np.asarray(np.log(np.maximum(rates, 1e-300)))
