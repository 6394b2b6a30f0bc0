"""What a planner believes about each site's requests, and what a visit is therefore worth."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from desim.core.units import Array

_TINY = 1e-9


class Forecast:
    """Beliefs about each site's whole backlog, which is what it raises within one patience.

    Requests that a visit leaves behind may be in a queue, or out of the radio's reach for good.
    `counts_left` says which to believe, and `error` tallies how well that has predicted.
    """

    memory = 0.95  # the weight that earlier visits keep, for each patience watched

    def __init__(self, sizes: Array, counts_left: bool) -> None:
        self.sizes = sizes / max(sizes.mean(), _TINY) + _TINY
        self.counts_left = counts_left
        self.error = 0.0
        self.raised = np.zeros(len(sizes))
        self.watched = np.zeros(len(sizes))  # in patiences
        self.left = np.zeros(len(sizes))
        self.capacity = np.full(len(sizes), math.inf)  # of one visit

    def learn(self, site: int, served: int, left: int, age: float) -> None:
        """Note a visit that came `age` patiences after the last, at most 1."""
        left *= self.counts_left
        carried = self.left[site] * (1 - age)
        watched = self.watched[site]
        capacity = self.capacity[site]
        if watched:
            expected = min(carried + age * self.raised[site] / watched, capacity)
            self.error += (math.sqrt(expected) - math.sqrt(served)) ** 2
        kept = self.memory**age
        self.raised[site] = max(0, kept * self.raised[site] + served + left - carried)
        self.watched[site] = kept * watched + age
        self.left[site] = left
        if not left:
            self.capacity[site] = max(capacity, served)
        elif capacity == math.inf:
            self.capacity[site] = served
        else:
            self.capacity[site] = (capacity + served) / 2

    def backlogs(self, optimism: float = 0.0) -> Array:
        """Each site's whole backlog, `optimism` deviations above its mean."""
        # Counts are Poisson. The Gamma prior on a site's count for its size fits the sites seen.
        weights = np.minimum(self.watched, 1) * self.sizes
        seen = self.raised / (self.watched + _TINY) / self.sizes
        mean = (weights @ seen + 1) / (weights.sum() + 1e-3)
        variance = (weights @ (seen - mean) ** 2 + mean**2) / (weights.sum() + 1)
        raised = self.raised + mean**2 / variance
        watched = self.watched + mean / variance / self.sizes
        return np.asarray((raised + optimism * np.sqrt(raised)) / watched)

    def capacities(self, optimism: float = 0.0) -> Array:
        """How many requests one visit can take at each site, with the same optimism."""
        is_known = self.capacity < math.inf
        if not is_known.any():
            return self.capacity
        seen = self.raised / (self.watched + _TINY)
        usual = max(self.capacity[is_known].mean(), seen.max(where=~is_known, initial=0))
        capacity = np.where(is_known, self.capacity, usual) + _TINY
        return np.asarray(capacity * (1 + optimism / np.sqrt(capacity * (1 + self.watched))))


@dataclass(frozen=True)
class Prizes:
    """What visits are worth. A site's state is when its backlog was empty, in seconds from now."""

    full: Array  # a visit that finds all that it can take
    filling_s: Array  # until an emptied site has that much again
    patience_s: float
    convexity: float = 1.0  # above 1, an early visit is worth less than it serves
    halving_s: float = math.inf  # a visit this far ahead counts half

    def __call__(self, empty_s: Array, arrival_s: Array) -> tuple[Array, Array]:
        """The prize for arriving then, and the site's state afterwards."""
        if not self.patience_s:
            return np.broadcast_to(self.full, arrival_s.shape), np.zeros(arrival_s.shape)
        age_s = np.clip(arrival_s - empty_s, 1e-3, self.patience_s)
        cleared_s = np.minimum(age_s, self.filling_s)
        prize = self.full * (cleared_s / self.filling_s) ** self.convexity
        return prize / (1 + arrival_s / self.halving_s), arrival_s - age_s + cleared_s

    def of(self, sites: Array) -> Self:
        """The prizes of these sites alone."""
        return replace(self, full=self.full[sites], filling_s=self.filling_s[sites])
