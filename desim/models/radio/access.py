"""Access schemes: how the survivors of a cluster share the UAV's band and power."""

import math
import operator
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from desim.core.units import Array, Values
from desim.models.radio.fading import rate


class Access:
    """Subclass this and write `rates`."""

    def rates(self, snr: Array) -> Values:
        """Each survivor's bit/s/Hz if all of these are served together.

        `snr` is what each would have alone at full power, strongest first.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method rates(self, snr)")

    def admit(self, snr: Array, target_bps_hz: float) -> int:
        """The largest number of the strongest who all reach the target.

        The search assumes that serving one more never helps the slowest.
        """
        counts = range(1, len(snr) + 1)

        def too_many(count: int) -> bool:
            return self.slowest_and_total(snr[:count])[0] < target_bps_hz

        if counts and too_many(counts[-1]):
            return bisect_left(counts, True, key=too_many)
        return len(snr)

    def slowest_and_total(self, snr: Array) -> tuple[float, float]:
        """The lowest of these survivors' rates, and the sum of them all."""
        rates = self.rates(snr)
        if isinstance(rates, float) and math.isfinite(rates):
            return rates, rates * len(snr)
        each = np.full(len(snr), rates).tolist()
        total = sum(each)
        if not math.isfinite(total):
            raise ValueError("rates() must return a finite rate for each survivor, or one for all")
        return min(each), total


@dataclass(frozen=True)
class NomaPA(Access):
    """NOMA with the power split so that all have one rate, the highest that the power allows.

    With SINR δ for all and residual ε, let q = (1 + δ) / (1 + δε) and w = ε + 1/snr. The m
    strongest then use up the power where (q − 1)·Σ wₙ·q^(m − n) = 1 − ε.
    """

    sic_residual: float = 0.0

    def admit(self, snr: Array, target_bps_hz: float) -> int:
        residual = self.sic_residual
        sinr = 2 ** min(target_bps_hz, 1000) - 1
        q = (1 + sinr) / (1 + sinr * residual)
        spare = 1 - residual
        everyone = len(snr)
        if everyone and everyone * math.log(q) < math.log1p(spare / (residual + 1 / snr.item(-1))):
            return everyone  # the power would do even if all were as weak as the last
        power = 0.0
        for count, alone in enumerate(snr.tolist()):
            power = power * q + (q - 1) * (residual + 1 / alone)
            if power > spare or alone < sinr:
                return count
        return everyone

    def rates(self, snr: Array) -> Values:
        residual = self.sic_residual
        noises = np.reciprocal(snr, dtype=float).tolist()
        if len(noises) == 1:
            return rate(snr[0])
        # Summed by parts, the left side is a polynomial in q without negative coefficients. Its
        # logarithm is convex and nearly straight in ln q, so Newton's method needs few steps.
        steps = list(map(operator.sub, noises, [-residual, *noises], strict=False))
        goal = 1 + noises[-1]
        log_q = math.log(goal / steps[0]) / len(steps)
        for _ in range(100):
            q = math.exp(log_q)
            value = slope = 0.0
            for step in steps:
                value = (value + step) * q
                slope = slope * q + value
            change = math.log(value / goal) * value / slope
            log_q -= change
            if change < 3e-4 * log_q:  # the next step would be about its square
                break
        q = math.exp(log_q)
        return math.log2(q * (1 - residual) / (1 - q * residual))


@dataclass(frozen=True)
class NomaEqual(Access):
    """NOMA with equal power. Each cancels the weaker survivors' signals, and hears the others."""

    sic_residual: float = 0.0

    def rates(self, snr: Array) -> Values:
        stronger = np.arange(len(snr))
        interferers = stronger + self.sic_residual * stronger[::-1]
        return rate(snr / (interferers * snr + len(snr)))


@dataclass(frozen=True)
class Fdma(Access):
    """Fixed channels, each with its share of the band and of the power."""

    channels: int = 10

    def admit(self, snr: Array, target_bps_hz: float) -> int:
        return super().admit(snr[: self.channels], target_bps_hz)

    def rates(self, snr: Array) -> Values:
        return rate(snr) / self.channels


@dataclass(frozen=True)
class Tdma(Access):
    """Time shared so that all have one rate: the best orthogonal scheme."""

    def rates(self, snr: Array) -> Values:
        return 1 / float((1 / rate(snr)).sum())
