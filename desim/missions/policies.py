"""A mission's policies: a fixed patrol, and bandits that weigh rewards against joules."""

import math

import numpy as np

from desim.core.units import Array, Values
from desim.models.policies.base import Outcome, Policy, View
from desim.models.policies.classic import UCB, UNTRIED, Random
from desim.planning.observation import observation_of
from desim.planning.planner import Planner


class Patrol(Policy):
    """Repeats the first pass's order, and skips clusters that cannot be picked."""

    batched = True
    first_pass = True

    def score(self, view: View) -> Array:
        observed = observation_of(view)
        tour = np.array(observed.tour, int)
        scores = np.full(len(self.pulls), -len(tour))  # clusters outside its share come last
        if len(tour):
            last = observed.visited_s[tour].argmax()
            scores[tour] = -((np.arange(len(tour)) - last - 1) % len(tour))
        return scores[view.arms, None]


class Budgeted(Policy):
    """A bandit that also tracks each cluster's cost."""

    first_pass = True

    def start(self) -> None:
        self.total_cost_j = self.table()
        self.mean_cost_j = self.table(math.inf)
        self.reward_per_j = self.table()
        self.root_pulls = self.table(math.sqrt(UNTRIED))
        # The largest seen, for policies that need values from 0 to 1.
        self.top_reward = 1e-9
        self.top_cost_j = 1e-9

    def learn(self, outcome: Outcome) -> None:
        cell = outcome.arm, outcome.run
        total_cost_j: float = self.total_cost_j.item(cell) + outcome.cost_j
        self.total_cost_j[cell] = total_cost_j
        pulls: float = self.pulls.item(cell)
        self.root_pulls[cell] = math.sqrt(pulls)
        self.mean_cost_j[cell] = total_cost_j / pulls
        self.reward_per_j[cell] = self.total.item(cell) / (total_cost_j or 1e-9)
        if outcome.reward > self.top_reward:
            self.top_reward = outcome.reward
        if outcome.cost_j > self.top_cost_j:
            self.top_cost_j = outcome.cost_j


class BUCB1(Budgeted):
    """The mission paper's eq. 11, which is told the least that a visit can cost."""

    def __init__(self, least_cost_j: float) -> None:
        self.least_cost_j = least_cost_j

    def score(self, view: View) -> Array:
        least = self.least_cost_j
        root_log_t = math.sqrt(self.log_steps())
        # The paper's (1 + 1/Δ) · radius / (Δ − radius), with the radius √(ln t / pulls) put in.
        scale = root_log_t / least
        bonus = _over((1 + 1 / least) * scale, self.root_pulls[view.arms] - scale)
        return np.asarray(self.reward_per_j[view.arms] + bonus)


class BUCB2(Budgeted):
    """The mission paper's eq. 12, which estimates the least cost."""

    def score(self, view: View) -> Array:
        least = _least(self.mean_cost_j)
        root_pulls = self.root_pulls[view.arms]
        # The paper's (1 + 1 / (least − radius)) · radius / least, with the radius put in.
        scale = math.sqrt(self.log_steps()) / least
        bonus = scale / root_pulls + _over(scale / least, root_pulls - scale)
        return np.asarray(self.reward_per_j[view.arms] + bonus)


class OmegaUCB(Budgeted):
    """Heyden et al. (2024): the reward's upper Wilson bound over the cost's lower one."""

    rho = 0.25

    def score(self, view: View) -> Array:
        pulls = self.pulls[view.arms] + UNTRIED
        z_squared = 2 * self.rho * self.log_steps(1)

        def bound(total: Array, side: int) -> Array:
            variance = np.maximum(total * (1 - total / pulls), 0)
            spread = np.sqrt(z_squared * (variance + z_squared / 4))
            return np.asarray((total + z_squared / 2 + side * spread) / (pulls + z_squared))

        reward = self.total[view.arms] / self.top_reward
        cost = self.total_cost_j[view.arms] / self.top_cost_j
        return _over(bound(reward, +1), bound(cost, -1) * (cost > 0))


class BudgetedThompson(Budgeted):
    """Xia et al. (2015): a Beta draw of the reward over a Beta draw of the cost."""

    def start(self) -> None:
        super().start()
        self._successes = np.zeros((2, *self.pulls.shape))  # of the rewards, and of the costs

    def score(self, view: View) -> Array:
        successes = self._successes[:, view.arms]
        reward, cost = self.rng.beta(1 + successes, 1 + self.pulls[view.arms] - successes)
        return np.asarray(reward / cost)

    def learn(self, outcome: Outcome) -> None:
        old_tops = np.array([self.top_reward, self.top_cost_j])
        super().learn(outcome)
        tops = np.array([self.top_reward, self.top_cost_j])
        self._successes *= (old_tops / tops)[:, None, None]
        trials = self.rng.random(2) * tops < (outcome.reward, outcome.cost_j)
        self._successes[:, outcome.arm, outcome.run] += trials


def _least(values: Array) -> float:
    return float(values.item(values.argmin()))  # on small arrays, twice as fast as `min`


def _over(numerator: Values, denominator: Array) -> Array:
    """The quotient, or +∞ where the denominator is not positive."""
    if _least(denominator) > 0:
        return numerator / denominator
    infinite = np.full(denominator.shape, math.inf)
    return np.asarray(np.divide(numerator, denominator, out=infinite, where=denominator > 0))


def mission_policies(least_cost_j: float) -> dict[str, Policy]:
    """The mission paper's policies, and two baselines."""
    return {
        "ucb": UCB(counts_next_pull=True),
        "bucb1": BUCB1(least_cost_j),
        "bucb2": BUCB2(),
        "patrol": Patrol(),
        "random": Random(),
    }


def planning_policies() -> dict[str, Policy]:
    """Mission policies from beyond the paper."""
    return {"omega_ucb": OmegaUCB(), "budgeted_thompson": BudgetedThompson(), "planner": Planner()}
