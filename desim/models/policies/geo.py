"""A policy that knows where the nodes are, and learns each link's path loss.

It works on a link's level, the natural log of its SNR, which is linear in the log of the distance.
"""

import math

import numpy as np

from desim.core.units import Array, Values
from desim.models.policies.base import Outcome, Policy, View

FADING = 0.5  # the variance of one measurement about the level
JUMP = 12.0  # a squared error of more variances than this is a sudden change
UNKNOWN = 1e12  # the variance of a link that nothing is known of

Cells = slice | Array | tuple[int | Array, int | Array]  # picks cells out of a table


class Geo(Policy):
    """Learns each link's level and path-loss exponent, and so predicts it at any distance.

    A link that is still untried is expected to be as good as the others were at that distance.
    """

    batched = True
    sees_positions = True

    optimism = 1.25  # standard deviations added to a prediction
    usual_exponent = 3.0
    exponent_variance = 1.0
    least_drift = 3e-4  # variance per second
    recovery_s = 10.0  # a sudden change is expected to last this much longer than it has so far
    doubt = 0.001  # the variance that an untried link gains per second

    def start(self) -> None:
        """Know nothing of any link but its usual exponent."""
        self.level = self.table()  # where the link was last used
        self.variance = self.table(UNKNOWN)
        self.exponent = self.table(self.usual_exponent)
        self._exponent_variance = self.table(self.exponent_variance)
        self._covariance = self.table()
        self._seen_s = self.table()
        self._seen_log_m = self.table()
        self._change = self.table()  # the variance of the last sudden change
        self._changed_s = self.table()
        self._log_m = self.table()
        self._now_s = 0.0
        self._first_levels = FirstLevels(self.runs, self.usual_exponent)

    def score(self, view: View) -> Array:
        """An optimistic level for each link, at its present distance."""
        self._now_s = view.now_s
        self._log_m[view.arms] = np.log(np.maximum(view.distance_m, 1))
        level, variance, _ = self._predict(view.arms)
        is_untried = self.pulls[view.arms] == 0
        if is_untried.any():
            guess, guess_variance = self._first_levels.guess(self._log_m[view.arms])
            level = np.where(is_untried, guess, level)
            variance = np.where(is_untried, guess_variance + self.doubt * view.now_s, variance)
        scores: Array = level + self.optimism * np.sqrt(variance)
        return scores

    def learn(self, outcome: Outcome) -> None:
        """One step of a Kalman filter on the chosen link's level and exponent."""
        cell = outcome.cell
        measured = level_of(outcome.rate)
        level, variance, covariance = self._predict(cell)
        error = measured - level
        change = np.maximum(error**2 - JUMP * (variance + FADING), 0)
        total = variance + change + FADING
        self.level[cell] = measured - error * FADING / total
        self.variance[cell] = FADING * (1 - FADING / total)
        self.exponent[cell] += error * covariance / total
        self._exponent_variance[cell] -= covariance**2 / total
        self._covariance[cell] = covariance * FADING / total

        is_news = change / self.recovery_s > self._drift(cell)
        self._change[cell] = np.where(is_news, change, self._change[cell])
        self._changed_s[cell] = np.where(is_news, self._now_s, self._changed_s[cell])
        self._seen_s[cell] = self._now_s
        self._seen_log_m[cell] = self._log_m[cell]
        is_first = self.pulls[cell] == 1
        if is_first.any():
            self._first_levels.add(outcome.run, self._log_m[cell], measured, is_first)

    def _predict(self, cells: Cells) -> tuple[Array, Array, Array]:
        """The level here and now, its variance, and its covariance with the exponent."""
        nearer = self._seen_log_m[cells] - self._log_m[cells]
        before = self._covariance[cells]
        covariance = before + nearer * self._exponent_variance[cells]
        drift = self._drift(cells) * (self._now_s - self._seen_s[cells])
        variance = self.variance[cells] + nearer * (before + covariance) + drift
        return self.level[cells] + nearer * self.exponent[cells], variance, covariance

    def _drift(self, cells: Cells) -> Array:
        """The variance that a level gains per second: more, soon after a sudden change."""
        lasted_s = self._now_s - self._changed_s[cells]
        drift: Array = self.least_drift + self._change[cells] / (self.recovery_s + lasted_s)
        return drift


class FirstLevels:
    """Predicts an untried link's level from the first measurements of links about as far away."""

    step = 0.5
    log_m = np.arange(0, 20, step)  # from 1 m to beyond the geostationary orbit
    enough = 3.0  # fewer links than this say nothing of the next
    spread = 3.0  # added to their squared deviations, in case they agree by chance

    def __init__(self, runs: int, exponent: float) -> None:
        self._sums = np.zeros((3, len(self.log_m), runs))  # of weights, levels and their squares
        self._runs = np.arange(runs)
        self._exponent = exponent

    def add(self, run: int | Array, log_m: Values, level: Values, counts: Array) -> None:
        """Record a level in the runs where `counts` is true, with most weight near its distance."""
        nearer = np.add.outer(-self.log_m, log_m)
        weight = counts * np.exp(-(nearer**2) / 2)
        there = level + self._exponent * nearer
        self._sums[:, :, run] += [weight, weight * there, weight * there**2]

    def guess(self, log_m: Array) -> tuple[Array, Array]:
        """The level of another link at these distances, and its variance."""
        rung = np.minimum(np.rint(log_m / self.step).astype(int), len(self.log_m) - 1)
        weight, total, squares = self._sums[:, rung, self._runs]
        is_known = weight >= self.enough
        weight = np.maximum(weight, self.enough)
        mean = total / weight
        variance = np.where(is_known, (squares - total * mean + self.spread) / weight, UNKNOWN)
        return mean + self._exponent * (self.log_m[rung] - log_m), variance


def level_of(rate_bps_hz: Values) -> Array:
    """ln(2^rate − 1), without overflow. No link counts as worse than about −90 dB."""
    nats = np.maximum(rate_bps_hz, 1e-9, dtype=float) * math.log(2)
    level: Array = nats + np.log(-np.expm1(-nats))
    return level
