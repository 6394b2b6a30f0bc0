"""A policy for links that change: it follows each link's rate with a Kalman filter."""

from dataclasses import dataclass

import numpy as np

from desim.core.errors import require
from desim.core.units import Array
from desim.models.policies.base import Outcome, Policy, View

LONGEST_SLOT_S = 1.0  # longer slots count as this, or the policy would explore in every slot
DEAD = 1e-6  # of the average link: a link that gives less is taken to give this
ROOT = 0.1  # an average of this power is much like a geometric mean, but allows for zeros
MOST_DOUBLINGS = 100.0  # far beyond any link, and far short of an overflow


@dataclass(eq=False)
class Tracker(Policy):
    """Picks the link that may by now be the best. The unit of the rates makes no difference.

    While a link is not in use, its estimate returns to its usual rate and its deviation grows.
    A link that is usually faint is probably far away, so its rate can multiply as it comes nearer.
    It is tried again as soon as doubling every `doubling_s` would have made it the best.
    """

    optimism: float = 1.4  # deviations added to an estimate
    memory_s: float = 100.0  # how long a measurement says much about a link
    noise: float = 0.04  # the variance of a measurement, as a share of its link's variance
    drift: float = 0.15  # the share by which a link's variance grows in each `memory_s` unseen
    faint: float = 0.025  # a link is faint if it usually gives under this share of the average
    doubling_s: float = 5.0  # how quickly a faint link may grow
    far_ahead: float = 13.0  # faint links are not tried while the best is this many times the next

    batched = True

    def __post_init__(self) -> None:
        for name in ("optimism", "drift", "faint", "far_ahead"):
            require(name, getattr(self, name), 0)
        for name in ("memory_s", "noise", "doubling_s"):
            require(name, getattr(self, name), 1e-9)

    def start(self) -> None:
        """Know nothing of any link."""
        self.estimate = self.table()  # when the link was last used
        self._doubt = self.table()  # that estimate's variance, as a share of the link's variance
        self._latest = self.table()
        self._average = self.table()  # over time, so that a link is not judged by its best hours
        self._average_square = self.table()
        self._average_root = self.table()
        self._watched_s = self.table()  # from the first use to the last
        self._away_s = self.table()  # from the last use to the column's last outcome
        self._learnt_s = np.zeros(self.runs)

    def score(self, view: View) -> Array:
        """The highest rate that each link may plausibly have now."""
        self._now_s = view.now_s
        self._ages_s = self._away_s + np.minimum(view.now_s - self._learnt_s, LONGEST_SLOT_S)
        is_tried = self.pulls > 0
        is_known = is_tried & _on_offer(view, len(is_tried))
        known = np.maximum(is_known.sum(axis=0), 1)
        average = self._average.sum(axis=0, where=is_known) / known
        average_square = self._average_square.sum(axis=0, where=is_known) / known

        usual, variance = self._usual(average, average_square)
        memories = self._ages_s / self.memory_s
        kept = np.exp(-memories)
        self._predicted = usual + kept * (self.estimate - usual)
        self._predicted_doubt = 1 + kept**2 * (self._doubt - 1) + self.drift * memories
        hoped = self._predicted + self.optimism * np.sqrt(variance * self._predicted_doubt)

        is_faint = self._average_root < _root(self.faint * average)
        may_grow = is_faint & (self._away_s > 0) & self._is_close(is_known)
        doublings = np.minimum(self._ages_s / self.doubling_s, MOST_DOUBLINGS)
        grown = np.maximum(self._latest, DEAD * average) * np.exp2(doublings)
        np.copyto(hoped, grown, where=may_grow)
        return np.where(is_tried, hoped, np.inf)[view.arms]

    def learn(self, outcome: Outcome) -> None:
        """Correct the chosen link's estimate and its averages by the measured rate."""
        cell = outcome.cell
        rate = np.asarray(outcome.rate, float)
        age_s = self._ages_s[cell]
        is_first = self.pulls[cell] == 1

        doubt = self._predicted_doubt[cell]
        gain = np.where(is_first, 1.0, doubt / (doubt + self.noise))
        predicted = self._predicted[cell]
        self.estimate[cell] = predicted + gain * (rate - predicted)
        self._doubt[cell] = gain * self.noise

        # The measurements at both ends of an absence each stand for half of it.
        before = np.where(is_first, rate, self._latest[cell])
        watched_s = np.where(is_first, 0.0, self._watched_s[cell] + age_s)
        share = np.divide(age_s, watched_s, out=np.ones_like(watched_s), where=watched_s > 0)
        for average, total in [
            (self._average, before + rate),
            (self._average_square, before**2 + rate**2),
            (self._average_root, _root(before) + _root(rate)),
        ]:
            average[cell] += share * (total / 2 - average[cell])
        self._watched_s[cell] = watched_s
        self._latest[cell] = rate

        self._away_s[:, outcome.run] = self._ages_s[:, outcome.run]
        self._away_s[cell] = 0.0
        self._learnt_s[outcome.run] = self._now_s

    def _usual(self, average: Array, average_square: Array) -> tuple[Array, Array]:
        """Each link's usual rate and variance: those of all links at first, then its own."""
        trust = self._watched_s / (self._watched_s + self.memory_s)
        own_variance = self._average_square - self._average**2
        variance_of_all = average_square - average**2
        usual = average + trust * (self._average - average)
        variance = variance_of_all + trust * (own_variance - variance_of_all)
        return usual, np.maximum(variance, 0.0)

    def _is_close(self, is_known: Array) -> Array:
        """Whether, in each column, at least two links are within reach of the best estimate."""
        estimates = self.estimate * is_known
        is_close: Array = (self.far_ahead * estimates > estimates.max(axis=0)).sum(axis=0) > 1
        return is_close


def _root(rate: Array) -> Array:
    return np.asarray(np.maximum(rate, 0.0) ** ROOT)


def _on_offer(view: View, arms: int) -> Array:
    """Which arms each column can have, as a table of all arms."""
    available = True if view.available is None else view.available
    on_offer = np.zeros((arms, *(np.shape(available)[1:] or [1])), bool)
    on_offer[view.arms] = available
    return on_offer
