"""What every policy has: a view to choose from, an outcome to learn from, and its tallies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator

from desim.core.declarations import never_inherit, unshare_attributes
from desim.core.errors import InputError
from desim.core.units import Array, Values

type Arms = slice | Array  # picks the rows on offer out of a table
ALL: Arms = slice(None)
_FEW_ARMS = 32  # so few that a list finds the best sooner than numpy does
_FEW_COLUMNS = 300  # beyond these, `argmax` down each column is slower than a product and `max`


@dataclass(slots=True)
class View:
    """All that a policy is told before it chooses. Its tables have a row for each of `arms`."""

    arms: Arms
    now_s: float = 0.0
    distance_m: Any = None  # to each arm; only if the policy `sees_positions`
    expected_rate: Any = None  # of each arm; only for a `Oracle`
    available: Array | None = None  # if `batched`: which arms each column can have; None if all
    signal_db: Any = None  # each link's SNR without its fading; only if the policy `measures`
    sinr_db: Any = None  # the same, with the interference


@dataclass(slots=True)
class Outcome:
    """All that a policy is told afterwards: plain numbers or, if it is `batched`, arrays."""

    arm: Any
    run: Any  # the column
    reward: Any
    rate: Any = 0.0  # links: the measured bit/s/Hz
    cost_j: float = 0.0  # what the node used from the choice to now
    left: int = 0  # missions: requests heard but not served
    since_s: float = math.inf  # since this arm was last chosen; in missions, by any UAV
    sinr: Any = 0.0  # links: the measured ratio, not in dB

    @property
    def cell(self) -> tuple[Any, Any]:
        """Picks the chosen arm out of a table."""
        return self.arm, self.run


class Order:
    """What `score` may return in place of scores, where the node takes such orders."""


class Policy:
    """Subclass this and write `score`; add `start` and `learn` for tallies of your own.

    Each agent in each run plays its own copy. `pulls`, `total` and `mean` tally the rewards, in
    tables with a row for each arm and one column, and `steps` counts the outcomes.

    A class that keeps all that it learns in such tables, and never mixes their columns, may
    declare `batched = True`. One object then plays many users and runs, with a column for each.
    """

    batched: ClassVar[bool] = False
    sees_positions: ClassVar[bool] = False
    measures: ClassVar[bool] = False  # links: it is told how strong each one is, as a phone is
    first_pass: ClassVar[bool] = False  # missions: visit every cluster once before being asked
    shares_learning: ClassVar[bool] = True  # missions: it learns from every UAV's visits
    leads_fleet: ClassVar[bool] = False  # missions: one object plans for all UAVs, refills too

    def __init_subclass__(cls) -> None:
        never_inherit(cls, "batched")
        unshare_attributes(cls)

    def start(self) -> None:
        """Make any tallies of your own."""

    def score(self, view: View) -> Any:
        """A score for each arm, or each of `view.arms`. The highest wins, and ties go by lot."""
        raise NotImplementedError(f"{type(self).__name__} needs a method score(self, view)")

    def learn(self, outcome: Outcome) -> None:
        """Update any tallies of your own."""

    def table(self, value: float = 0.0) -> Array:
        """A new table that holds `value` for each arm."""
        return np.full(self.pulls.shape, float(value))

    def log_steps(self, more: int = 0) -> Values:
        """ln(steps + more), the ln t of confidence bounds. It is never below ln 2."""
        steps = self.steps + more
        if isinstance(steps, int):
            return math.log(steps if steps > 2 else 2)
        return np.asarray(np.log(np.maximum(steps, 2)))

    # What an agent calls.

    def reset(self, arms: int, runs: int, rng: Generator, tallies: Array | None = None) -> Self:
        """Forget everything, and get ready to play `runs` columns."""
        tallies = np.zeros((3, arms, runs)) if tallies is None else tallies
        self.rng = rng
        self.runs = runs
        self.steps: Any = 0  # an array once some column has missed an outcome
        self.pulls: Array = tallies[0]
        self.total: Array = tallies[1]
        self.mean: Array = tallies[2]
        self._flat_tallies = [table.ravel("K") for table in tallies]  # quicker to index
        arm_stride, run_stride = np.array(self.pulls.strides) // tallies.itemsize
        self._arm_stride = np.array(arm_stride)
        self._first_cells = np.arange(runs) * run_stride
        self._arm_numbers = np.arange(arms)
        self._row_numbers = np.arange(arms, dtype=np.min_scalar_type(arms))[:, None]
        self.start()
        return self

    def meet(self, nodes: Sequence[Any], agent: str, options: Sequence[str]) -> None:
        """Hear the node of each column, and the names of the agent and the arms."""

    def choose(self, view: View) -> Any:
        """The best arm: an array with one for each column, or an integer. Or else an `Order`."""
        scores = self.score(view)
        arms = view.arms
        shape = self.pulls.shape if arms is ALL else (len(self._arm_numbers[arms]), self.runs)
        if not (isinstance(scores, np.ndarray) and scores.shape == shape):
            if isinstance(scores, Order):
                return scores
            scores = self.fitted(scores, arms)
        if self.runs == 1:
            row = self._best_of_one(scores.ravel())
            return row if arms is ALL else int(self._arm_numbers[arms][row])
        rows = self._best_of_many(scores, view.available)
        return rows if arms is ALL else self._arm_numbers[arms][rows]

    def update(self, outcome: Outcome) -> None:
        """Tally an outcome, and `learn` from it."""
        all_pulls, all_totals, all_means = self._flat_tallies
        reward = outcome.reward
        if isinstance(reward, np.ndarray):
            is_finite = reward.dtype == bool or np.isfinite(reward).all()
            is_whole = len(reward) == self.runs
            cell = outcome.arm * self._arm_stride
            cell += self._first_cells if is_whole else self._first_cells[outcome.run]
            steps = 1 if is_whole else np.bincount(outcome.run, minlength=self.runs)
            pulls = all_pulls[cell] + 1.0
            total = all_totals[cell] + reward.astype(float)
        else:
            is_finite = math.isfinite(reward)
            cell = outcome.arm
            steps = 1
            pulls = all_pulls.item(cell) + 1.0
            total = all_totals.item(cell) + float(reward)
        if not is_finite:
            raise InputError("a reward must be a finite number")
        all_pulls[cell] = pulls
        all_totals[cell] = total
        all_means[cell] = total / pulls
        self.steps = self.steps + steps
        self.learn(outcome)

    def fitted(self, scores: Any, arms: Arms) -> Array:
        """Scores as a table with a row for each of `arms`. They may be flat, or for all arms."""
        offered = len(self._arm_numbers[arms])
        given = np.asarray(scores, float)
        if given.ndim in (1, 2) and len(given) in (offered, len(self.pulls)):
            rows = given if len(given) == offered else given[arms]
            if rows.size == offered * self.runs:
                return rows.reshape(offered, self.runs)
            if rows.size == offered:
                return rows.reshape(offered, 1).repeat(self.runs, axis=1)
        wanted = f"{offered} arms" + (f" × {self.runs} columns" if self.runs > 1 else "")
        got = given.shape if given.ndim else repr(scores)
        raise InputError(f"score() must return a score for each of {wanted}, not {got}")

    def _best_of_one(self, scores: Array) -> int:
        if len(scores) > _FEW_ARMS:
            tied: list[int] = (scores == scores.item(scores.argmax())).nonzero()[0].tolist()
        else:
            values: list[float] = scores.tolist()
            best = max(values)
            if math.isnan(sum(values)):  # `max` can miss a NaN
                best = scores.max()
            elif values.count(best) == 1:
                return values.index(best)
            tied = [row for row, value in enumerate(values) if value == best]
        if not tied:
            raise InputError("score() returned NaN")
        return tied[int(self.rng.random() * len(tied)) if len(tied) > 1 else 0]

    def _best_of_many(self, scores: Array, available: Array | None) -> Array:
        if available is not None:
            scores = np.where(available, scores, -math.inf)
        best = np.maximum.reduce(scores)
        if math.isnan(best[best.argmax()]):
            raise InputError("score() returned NaN")
        is_best = scores == best
        if available is not None:
            is_best &= available
        numbers = self._row_numbers[: len(scores)]
        ones = is_best.view(np.uint8)
        if self.runs <= _FEW_COLUMNS:
            rows = is_best.argmax(axis=0)
        else:
            rows = np.maximum.reduce(ones * numbers).astype(np.intp)
        if available is not None or np.count_nonzero(is_best) > self.runs:
            (tied,) = (np.add.reduce(ones, dtype=numbers.dtype) > 1).nonzero()
            lots = self.rng.random((len(scores), len(tied)), np.float32)
            lots += is_best.take(tied, axis=1)
            rows[tied] = lots.argmax(axis=0)
        return np.asarray(rows)


class Oracle(Policy):
    """A policy that is told the expected rates. No device could run it."""
