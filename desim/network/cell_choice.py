"""How users pick among cells whose signals they measure: the field's baselines, and ours."""

import math

import numpy as np
from scipy.special import expit

from desim.core.errors import InputError, require
from desim.core.units import Array, from_db
from desim.models.policies.base import Outcome, Policy, View
from desim.models.radio.fading import rate

_FADING_DB = 1.5  # how gradually the chance of being covered rises with the mean SINR


class Strongest(Policy):
    """The cell with the strongest signal."""

    batched = True
    measures = True

    def score(self, view: View) -> Array:
        if view.signal_db is None:
            raise InputError("this policy needs measurements, so it picks only users' links")
        return np.asarray(view.signal_db)


class A3(Strongest):
    """3GPP's event A3: moves to a cell that has been `hysteresis_db` stronger for `trigger_s`."""

    batched = True

    def __init__(self, hysteresis_db: float = 3.0, trigger_s: float = 0.32) -> None:
        require("hysteresis_db", hysteresis_db, 0, 100)
        require("trigger_s", trigger_s, 0, 1e9)
        self.hysteresis_db = hysteresis_db
        self.trigger_s = trigger_s

    def start(self) -> None:
        self._is_serving = self.table() > 0
        self._better_since_s = self.table(math.inf)

    def score(self, view: View) -> Array:
        signal_db = self.table(-math.inf)
        signal_db[view.arms] = super().score(view)
        if view.available is not None:
            signal_db[view.arms] = np.where(view.available, signal_db[view.arms], -math.inf)
        serving_db = signal_db.max(axis=0, where=self._is_serving, initial=-math.inf)
        is_better = signal_db > serving_db + self.hysteresis_db
        since_s = np.minimum(self._better_since_s, view.now_s)
        self._better_since_s = np.where(is_better, since_s, math.inf)
        is_due = view.now_s - self._better_since_s >= self.trigger_s - 1e-9
        has_lost_its_cell = serving_db == -math.inf
        return np.where(is_due | self._is_serving | has_lost_its_cell, signal_db, -math.inf)

    def learn(self, outcome: Outcome) -> None:
        self._is_serving[:, outcome.run] = False
        self._is_serving[outcome.cell] = True


class LoadAware(Strongest):
    """Weighs each cell's chance of covering it against what it would add to the cell's throughput.

    It learns a cell's load from its own share of the time there. The users of a cell take equal
    turns, so a weak user lowers its throughput, and does so least where many share it. Being
    covered is worth `coverage_worth` in bit/s/Hz, and the others get `usual_rate` when alone.
    """

    batched = True

    def __init__(
        self,
        coverage_db: float = 0.0,
        coverage_worth: float = 2.0,
        usual_rate: float = 3.0,
        memory_s: float = 300.0,
    ) -> None:
        require("coverage_db", coverage_db, -300, 300)
        require("coverage_worth", coverage_worth, 0, 1e9)
        require("usual_rate", usual_rate, 0, 100)
        require("memory_s", memory_s, 1e-9)
        self.coverage_db = coverage_db
        self.coverage_worth = coverage_worth
        self.usual_rate = usual_rate
        self.memory_s = memory_s

    def start(self) -> None:
        self._others = self.table()  # in each cell, when it was last there
        self._seen_s = self.table(-math.inf)

    def score(self, view: View) -> Array:
        super().score(view)
        self._now_s = view.now_s
        is_known = (view.now_s - self._seen_s < self.memory_s)[view.arms]
        others = self._others[view.arms]
        own = rate(from_db(view.sinr_db))
        added = (own - self.usual_rate * (others > 0.5)) / (others + 1)
        # A cell that it has not seen for a while may be empty, and is worth a look.
        added = np.where(is_known, added, own)
        chance = expit((view.sinr_db - self.coverage_db) / _FADING_DB)
        return np.asarray(added + self.coverage_worth * chance)

    def learn(self, outcome: Outcome) -> None:
        others = rate(outcome.sinr) / np.maximum(outcome.rate, 1e-30) - 1
        self._others[outcome.cell] = np.maximum(others, 0)
        self._seen_s[outcome.cell] = self._now_s


def seat(expected: Array, usable: Array) -> Array:
    """1 for each user's cell in a seating whose expected total no single move can raise.

    The tables run over cell × world × user. The search starts with each user on its best link.
    """
    rates = np.where(usable, expected, 0.0)
    cells = np.arange(len(rates))[:, None, None]
    worlds = np.arange(rates.shape[1])
    seats = np.where(usable, expected, -1.0).argmax(axis=0)
    while True:
        is_seated = (cells == seats) & usable
        count = is_seated.sum(axis=2, keepdims=True)
        mean = (rates * is_seated).sum(axis=2, keepdims=True) / np.maximum(count, 1)
        leaving = np.where(count > 1, (mean - rates) / np.maximum(count - 1, 1), -rates)
        gains = (rates - mean) / (count + 1) + (leaving * is_seated).sum(axis=0)
        gains = np.where(usable & ~is_seated, gains, 0).swapaxes(0, 1).reshape(len(worlds), -1)
        moves = worlds[gains.max(axis=1) > 1e-9]
        if not len(moves):
            return np.asarray(is_seated, float)
        cell, user = np.divmod(gains[moves].argmax(axis=1), rates.shape[2])
        seats[moves, user] = cell
