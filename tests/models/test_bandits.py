import math

import numpy as np
import pytest
from helpers import assert_agrees
from pytest import approx
from scipy import stats

import desim
from desim import Outcome, View
from desim.core.streams import stream
from desim.models.policies.base import ALL
from desim.models.policies.sampling import gammas, normals


def policy(name, arms, runs=1):
    known = desim.selection_policies() | desim.planning_policies()
    return (desim.mission_policies(480) | known)[name].reset(arms, runs, stream(1, name))


@pytest.mark.parametrize(
    ("name", "regret", "error"), [("ucb", 121.5, 0.3), ("thompson", 35.1, 0.3), ("dvs", 91.9, 0.2)]
)
def test_reference_regret_on_fixed_arms(name, regret, error):
    means, runs, rng = np.arange(1, 9) / 10, np.arange(1000), stream(0)
    player = policy(name, 8, len(runs))
    for _ in range(1000):
        arms = player.choose(View(ALL))
        player.update(Outcome(arms, runs, rng.random(len(runs)) < means[arms]))
    assert_agrees((0.8 - means) @ player.pulls, regret, error)


@pytest.mark.parametrize("runs", [1, 400])
@pytest.mark.parametrize("score", [0.0, -2.5, 1e30, math.inf, -math.inf])
def test_ties_are_broken_uniformly_among_the_available(runs, score):
    class Flat(desim.Policy):
        def score(self, view):
            return self.table(score)

    player, view = Flat().reset(6, runs, stream(0)), View(np.array([0, 2, 3, 5]))
    counts = np.bincount(np.ravel([player.choose(view) for _ in range(4000 // runs)]))
    assert counts.nonzero()[0].tolist() == [0, 2, 3, 5]
    assert stats.chisquare(counts[counts > 0]).pvalue > 0.001


@pytest.mark.parametrize("name", ["epsilon_greedy", "ucb", "bucb1", "bucb2", "omega_ucb"])
def test_an_untried_arm_comes_before_a_good_one(name):
    player = policy(name, 5)
    for _ in range(5):
        player.update(Outcome(player.choose(View(ALL)), 0, 50.0, cost_j=500))
    assert (player.pulls == 1).all()


def played(player):
    for arm, reward, cost_j in [(0, 10, 500), (1, 4, 600), (0, 20, 540)]:
        player.update(Outcome(arm, 0, reward, cost_j=cost_j))
    return player.score(View(ALL)).ravel()


def test_every_ucb_bonus_uses_the_new_t():
    pulls, means = np.array([2, 1]), np.array([15, 4])
    assert played(policy("ucb", 2)) == approx(means + np.sqrt(2 * np.log(3) / pulls))
    mission_ucb = desim.mission_policies(480)["ucb"].reset(2, 1, stream(0))
    assert played(mission_ucb) == approx(means + np.sqrt(2 * np.log(4) / pulls))


def test_budgeted_indices_are_equations_11_and_12():
    ratio, radius = np.array([15 / 520, 4 / 600]), np.sqrt(np.log(3) / np.array([2, 1]))
    assert played(policy("bucb1", 2)) == approx(ratio + (1 + 1 / 480) * radius / (480 - radius))
    assert played(policy("bucb2", 2)) == approx(ratio + (1 + 1 / (520 - radius)) * radius / 520)


def test_a_denominator_below_zero_makes_the_index_infinite():
    scores = played(desim.mission_policies(0.9)["bucb1"].reset(2, 1, stream(0)))
    assert np.isinf(scores).tolist() == [False, True]


@pytest.mark.parametrize("reward", [math.nan, np.array([math.nan])])
def test_a_nan_reward_is_an_error(reward):
    with pytest.raises(desim.InputError, match="finite"):
        policy("ucb", 2).update(Outcome(0, 0, reward))


@pytest.mark.parametrize(("successes", "pulls"), [(0, 0), (0.3, 1), (2, 3), (700, 1000)])
def test_thompson_draws_from_the_beta_posterior(successes, pulls):
    runs = np.arange(20_000)
    player = policy("thompson", 1, len(runs))
    for _ in range(pulls):
        player.update(Outcome(0 * runs, runs, np.full(len(runs), successes / pulls)))
    odds = player.score(View(ALL)).ravel().astype(float)
    posterior = stats.beta(1 + successes, 1 + pulls - successes)
    assert stats.kstest(odds / (1 + odds), posterior.cdf).pvalue > 0.001


def test_thompson_refuses_a_reward_above_one():
    with pytest.raises(desim.InputError, match="0 to 1"):
        policy("thompson", 2).update(Outcome(0, 0, 7.0))


@pytest.mark.parametrize(("arms", "runs"), [(3, 1), (300, 1), (3, 2), (300, 400)])
def test_the_best_score_wins_and_a_nan_anywhere_is_an_error(arms, runs):
    class Given(desim.Policy):
        def score(self, view):
            return scores

    player = Given().reset(arms, runs, stream(0))
    scores = np.append(-math.inf, np.arange(1, arms))
    scores[-1] = math.inf
    assert np.all(player.choose(View(ALL)) == arms - 1)
    scores = np.zeros(arms)
    assert len({int(np.max(player.choose(View(ALL)))) for _ in range(30)}) > 1
    scores[:2] = 1, math.nan
    with pytest.raises(desim.InputError, match="NaN"):
        player.choose(View(ALL))


def test_large_tables_of_draws_follow_their_distributions():
    normal = normals(stream(0), (200_001,))
    assert stats.kstest(normal, "norm").pvalue > 0.001
    assert abs(np.corrcoef(normal[:100_000] ** 2, normal[100_001:] ** 2)[0, 1]) < 0.015
    gamma = gammas(stream(0), np.ones(200_001))
    assert gamma.min() > 0
    assert stats.kstest(gamma, "expon").pvalue > 0.001
