"""The policies of the node-selection paper, and its yardsticks."""

import math

import numpy as np

from desim.core.errors import InputError, require
from desim.core.units import Array
from desim.models.policies.base import Oracle, Outcome, Policy, View
from desim.models.policies.sampling import gammas, normals

# numpy converts a plain number anew in every operation, so constants are arrays.
_ONE = np.array(1.0)
UNTRIED = np.array(1e-60)  # added to the pulls, it gives every untried arm the same vast bonus


class EpsilonGreedy(Policy):
    """Each arm once; then a random arm with probability `epsilon`, else the best mean."""

    batched = True
    first_pass = True

    def __init__(self, epsilon: float = 0.1) -> None:
        require("epsilon", epsilon, 0, 1)
        self.epsilon = epsilon

    def score(self, view: View) -> Array:
        # A column that explores scores every arm 0, and the tie is broken at random.
        exploits = self.rng.random(self.runs) >= self.epsilon
        scores: Array = self.mean[view.arms] * exploits
        pulls = self.pulls[view.arms]
        return scores if pulls.item(pulls.argmin()) else np.where(pulls, scores, math.inf)


class UCB(Policy):
    """Each arm once; then the mean plus √(exploration × ln t / pulls).

    The first paper's t counts the pulls so far; the second's also counts the one being chosen.
    """

    batched = True
    first_pass = True

    def __init__(self, counts_next_pull: bool = False, *, exploration: float = 2.0) -> None:
        require("exploration", exploration, 1e-9)
        self.counts_next_pull = counts_next_pull
        self.exploration = exploration

    def score(self, view: View) -> Array:
        log_t = self.log_steps(self.counts_next_pull)
        bonus = np.sqrt(self.exploration * log_t / (self.pulls[view.arms] + UNTRIED))
        return np.asarray(self.mean[view.arms] + bonus)


class Thompson(Policy):
    """A draw from Beta(1 + successes, 1 + failures). A reward of 0.3 is 0.3 of a success."""

    batched = True
    first_pass = True

    def score(self, view: View) -> Array:
        successes = self.total[view.arms]
        counts = np.array([successes, self.pulls[view.arms] - successes])
        draws = gammas(self.rng, counts + _ONE)
        odds: Array = draws[0] / draws[1]  # they rank arms as the Beta draw does
        return odds

    def learn(self, outcome: Outcome) -> None:
        reward = outcome.reward
        is_binary = isinstance(reward, bool) or np.asarray(reward).dtype == bool
        if not (is_binary or 0 <= np.min(reward) <= np.max(reward) <= 1):
            raise InputError("Beta sampling needs rewards from 0 to 1")


class DVS(Policy):
    """Dynamic variance sampling: a normal draw about the mean, with variance 1/(pulls + 1).

    With `as_deviation`, 1/(pulls + 1) is the standard deviation instead.
    """

    batched = True
    first_pass = True

    def __init__(self, as_deviation: bool = False) -> None:
        self.as_deviation = as_deviation

    def score(self, view: View) -> Array:
        count = self.pulls[view.arms] + _ONE
        precision = count if self.as_deviation else np.sqrt(count)
        draws: Array = self.mean[view.arms] + normals(self.rng, count.shape) / precision
        return draws


class Random(Policy):
    """Any available arm."""

    batched = True
    first_pass = True

    def score(self, view: View) -> Array:
        return np.zeros_like(self.pulls[view.arms])


class BestExpected(Oracle):
    """The node with the best expected rate in each slot."""

    batched = True

    def score(self, view: View) -> Array:
        if view.expected_rate is None:
            raise InputError("this yardstick needs expected rates, so it picks only users' links")
        return np.asarray(view.expected_rate)


class BestFixed(BestExpected):
    """The node with the best expected rate over the whole run; while it is away, the next best."""

    batched = True
