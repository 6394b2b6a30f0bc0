"""Lets policies that are not `batched` play in a batch, with one copy for each user in each run."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from desim.core.declarations import alike
from desim.core.units import Array
from desim.models.policies.base import ALL, Arms, Outcome, Policy, View

_TABLES = "distance_m", "expected_rate", "signal_db", "sinr_db"  # of a view, with a column each


def can_play_for_all(policies: Sequence[Policy]) -> bool:
    """Whether the first policy can play for all: it is alone, or batched and equal to the rest."""
    first = policies[0]
    return len(policies) == 1 or (first.batched and all(alike(first, one) for one in policies))


class Copies(Policy):
    """A batched policy whose columns are separate policies.

    Each copy scores and learns by itself, but rewards are tallied and arms picked for all at once.
    """

    batched = True

    def __init__(self, copies: Sequence[Policy], stream_of: Callable[[int], Generator]) -> None:
        self._copies = copies
        self._stream_of = stream_of

    def reset(self, arms: int, runs: int, rng: Generator, tallies: Array | None = None) -> Self:
        by_column = np.zeros((3, runs, arms))  # so that each copy's tables are contiguous
        for column, policy in enumerate(self._copies):
            policy.reset(arms, 1, self._stream_of(column), by_column[:, column, :, None])
        return super().reset(arms, runs, rng, by_column.transpose(0, 2, 1))

    def meet(self, nodes: Sequence[Any], agent: str, options: Sequence[str]) -> None:
        for policy, node in zip(self._copies, nodes, strict=True):
            policy.meet([node], agent, options)

    def choose(self, view: View) -> Any:
        if type(self._copies[0]).choose is Policy.choose:
            return super().choose(view)
        arms = np.zeros(self.runs, int)
        for column, _, own in self._own_views(view):
            arms[column] = self._copies[column].choose(own)
        return arms

    def update(self, outcome: Outcome) -> None:
        if type(self._copies[0]).update is Policy.update:
            super().update(outcome)
            return
        for policy, own in self._own_outcomes(outcome):
            policy.update(own)

    def score(self, view: View) -> Array:
        if view.available is None and all(getattr(view, name) is None for name in _TABLES):
            return self._stacked([policy.score(view) for policy in self._copies], view)
        scores = np.zeros((len(self._arm_numbers[view.arms]), self.runs))
        for column, rows, own in self._own_views(view):
            policy = self._copies[column]
            scores[rows, column] = policy.fitted(policy.score(own), own.arms)[:, 0]
        return scores

    def learn(self, outcome: Outcome) -> None:
        for policy, own in self._own_outcomes(outcome):
            policy.steps += 1
            policy.learn(own)

    def _own_outcomes(self, outcome: Outcome) -> Iterator[tuple[Policy, Outcome]]:
        parts = outcome.run, outcome.arm, outcome.reward, outcome.rate, outcome.sinr
        for column, arm, reward, rate, sinr in zip(*(part.tolist() for part in parts), strict=True):
            yield self._copies[column], Outcome(arm, 0, reward, rate, 0.0, 0, math.inf, sinr)

    def _own_views(self, view: View) -> Iterator[tuple[int, Arms, View]]:
        """For each column that has something on offer: its rows of the view, and its own view."""
        for column in range(self.runs):
            rows = ALL if view.available is None else view.available[:, column].nonzero()[0]
            if isinstance(rows, slice) or len(rows):
                yield column, rows, self._own_view(view, rows, column)

    def _stacked(self, scores: list[object], view: View) -> Array:
        offered = len(self._arm_numbers[view.arms])
        try:
            return np.array(scores, float).reshape(self.runs, offered).T
        except TypeError, ValueError:  # they differ in form, or one is no scores at all
            return np.hstack([self._copies[0].fitted(each, view.arms) for each in scores])

    def _own_view(self, view: View, rows: Arms, column: int) -> View:
        arms = view.arms if rows is ALL else self._arm_numbers[view.arms][rows]
        own = View(arms, view.now_s)
        for name in _TABLES:
            if (table := getattr(view, name)) is not None:
                setattr(own, name, (table if table.shape[1] == 1 else table[:, column, None])[rows])
        return own
