"""Published bandit policies, and the oracles that they are measured against."""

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
    """Tries each arm once. Then picks a random arm with probability `epsilon`, or the best mean."""

    batched = True
    first_pass = True

    def __init__(self, epsilon: float = 0.1) -> None:
        require("epsilon", epsilon, 0, 1)
        self.epsilon = epsilon

    def score(self, view: View) -> Array:
        # A column that explores scores every arm 0, and the tie is broken at random.
        exploits = self.rng.random(self.runs if self.runs > 1 else None) >= self.epsilon
        scores: Array = self.mean[view.arms] * exploits
        pulls = self.pulls[view.arms]
        return scores if pulls.item(pulls.argmin()) else np.where(pulls, scores, math.inf)


class UCB(Policy):
    """Tries each arm once. Then picks the highest mean + √(exploration × ln t / pulls).

    t is the number of pulls so far, as in the node-selection paper. With `counts_next_pull` it
    includes the pull being chosen, as in the mission paper.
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
        counts += _ONE
        draws = gammas(self.rng, counts)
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
        pulls = self.pulls[view.arms]
        normal = normals(self.rng, pulls.shape)
        count = np.add(pulls, _ONE, dtype=normal.dtype)  # single precision in large tables
        normal /= count if self.as_deviation else np.sqrt(count)
        draws: Array = self.mean[view.arms] + normal
        return draws


class Random(Policy):
    """Picks any available arm, each with the same chance."""

    batched = True
    first_pass = True

    def score(self, view: View) -> Array:
        return np.zeros(self.pulls[view.arms].shape)


class SlidingUCB(Policy):
    """Garivier and Moulines: UCB on the last `window` outcomes alone."""

    batched = True
    first_pass = True

    def __init__(self, window: int = 200, xi: float = 0.6) -> None:
        require("window", window, 1, 100_000)
        require("xi", xi, 0)
        self.window = window
        self.xi = xi

    def start(self) -> None:
        self._recent_pulls = self.table()
        self._recent_total = self.table()
        # Rings of each column's last outcomes.
        self._arms = np.zeros((self.window, self.runs), int)
        self._rewards = np.zeros((self.window, self.runs))

    def score(self, view: View) -> Array:
        pulls = self._recent_pulls[view.arms]
        log_t = np.minimum(self.log_steps(), math.log(max(2, self.window)))
        padding = np.sqrt(self.xi * log_t / (pulls + UNTRIED))
        return np.asarray(self._recent_total[view.arms] / np.maximum(pulls, 1) + padding)

    def learn(self, outcome: Outcome) -> None:
        steps = self.steps if isinstance(self.steps, int) else self.steps[outcome.run]
        oldest = steps % self.window, outcome.run
        forgotten = self._arms[oldest], outcome.run
        self._recent_pulls[forgotten] -= steps > self.window
        self._recent_total[forgotten] -= self._rewards[oldest]
        self._arms[oldest] = outcome.arm
        self._rewards[oldest] = outcome.reward
        self._recent_pulls[outcome.cell] += 1
        self._recent_total[outcome.cell] += outcome.reward


class KLUCB(Policy):
    """Garivier and Cappé: the largest mean q for which pulls × KL(mean, q) ≤ ln t."""

    batched = True
    first_pass = True

    def score(self, view: View) -> Array:
        pulls = self.pulls[view.arms]
        divergence = self.log_steps() / np.maximum(pulls, 1)
        return np.where(pulls > 0, kl_bound(self.mean[view.arms], divergence), math.inf)


def kl_bound(mean: Array, divergence: Array) -> Array:
    """The q above `mean` at which the Bernoulli KL(mean, q) reaches `divergence`."""
    p = np.clip(mean, 1e-12, 1 - 1e-12)
    goal = divergence - p * np.log(p) - (1 - p) * np.log1p(-p)
    # KL is convex and nearly straight in y = −ln(1 − q), so Newton's method needs few steps. It
    # starts from the lesser of two upper bounds.
    q = p + divergence + np.sqrt(divergence * (divergence + 2 * p * (1 - p)))
    y = np.where(q < 1, -np.log1p(-np.minimum(q, 1 - 1e-15)), goal / (1 - p))
    for _ in range(4):
        q = -np.expm1(-y)
        y -= ((1 - p) * y - p * np.log(q) - goal) * q / (q - p)
    return np.asarray(-np.expm1(-y))


class BestExpected(Oracle):
    """The node with the best expected rate in each slot."""

    batched = True

    def score(self, view: View) -> Array:
        if view.expected_rate is None:
            raise InputError("this oracle needs expected rates, so it picks only users' links")
        return np.asarray(view.expected_rate)


class BestFixed(BestExpected):
    """The node with the best expected rate over the run, or the next best while it is away."""

    batched = True
