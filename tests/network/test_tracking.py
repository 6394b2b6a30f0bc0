"""The node-selection policies for a changing world."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import rel_entr

import desim
from desim.models.policies.base import ALL, Outcome, View
from desim.models.policies.classic import KLUCB, SlidingUCB, kl_bound
from desim.models.policies.geo import Geo, level_of
from desim.models.policies.tracking import Tracker
from desim.network.policies import tracking_policies

PAPER = ["epsilon_greedy", "ucb", "thompson", "dvs", "dvs_std"]


def play(policy, snr_at, slots, distance_at=None):
    """The choices of one run, on links without fading."""
    policy.reset(len(snr_at(0)), 1, np.random.default_rng(0))
    choices = []
    for slot in range(slots):
        distance_m = np.array(distance_at(slot), float)[:, None] if distance_at else None
        arm = policy.choose(View(ALL, float(slot), distance_m))
        policy.update(Outcome(arm, 0, False, math.log2(1 + snr_at(slot)[arm])))
        choices.append(arm)
    return np.array(choices)


def test_the_kl_bound_matches_a_root_finder():
    for p in (0, 1e-3, 0.1, 0.5, 0.9, 0.999):
        for divergence in (1e-6, 1e-3, 0.05, 0.7, 3, 15):

            def excess(q, p=p, divergence=divergence):
                return rel_entr(p, q) + rel_entr(1 - p, 1 - q) - divergence

            root = brentq(excess, p, 1 - 1e-15) if excess(1 - 1e-15) > 0 else 1
            assert kl_bound(np.array([p]), np.array([divergence])) == pytest.approx(root, abs=1e-6)
    assert kl_bound(np.ones(1), np.ones(1)) == pytest.approx(1)


def test_kl_ucb_keeps_under_the_lai_robbins_rate_on_fixed_arms():
    means, runs, pulls = np.arange(1, 9) / 10, 100, 1000
    rng = np.random.default_rng(0)
    policy = KLUCB().reset(8, runs, rng)
    for _ in range(pulls):
        arm = policy.choose(View(ALL))
        policy.update(Outcome(arm, np.arange(runs), rng.random(runs) < means[arm]))
    gaps, divergences = 0.8 - means, rel_entr(means, 0.8) + rel_entr(1 - means, 0.2)
    asymptote = math.log(pulls) * (gaps[:-1] / divergences[:-1]).sum()
    assert 0.5 * asymptote < gaps @ policy.pulls.mean(axis=1) < asymptote


def test_sliding_ucb_scores_the_window_alone():
    policy = SlidingUCB(window=4, xi=0.6).reset(3, 1, np.random.default_rng(0))
    for arm, reward in [(2, 1), (0, 1), (0, 0), (1, 1), (0, 1), (0, 0)]:
        policy.update(Outcome(arm, 0, reward))
    first, second, forgotten = policy.score(View(ALL)).ravel()
    assert first == pytest.approx(1 / 3 + math.sqrt(0.6 * math.log(4) / 3))
    assert second == pytest.approx(1 + math.sqrt(0.6 * math.log(4)))
    assert forgotten > 1e9


def test_levels_invert_shannons_rate():
    snr = np.array([1e-6, 1, 50, 1e30])
    assert level_of(np.log2(1 + snr)) == pytest.approx(np.log(snr), abs=1e-6)
    assert level_of(5000.0) == pytest.approx(5000 * math.log(2))


@pytest.mark.parametrize("kind", [Tracker, Geo])
def test_a_link_is_left_in_a_storm_and_taken_again_after_it(kind):
    def snr_at(slot):
        return [1.0, 0.01 if 100 <= slot < 300 else 30.0]

    choices = play(kind(), snr_at, 600, lambda _: [300, 5000])
    assert choices[10:100].mean() > 0.9
    assert choices[100:300].mean() < 0.25
    assert choices[400:].mean() > 0.9


def replay(policy, rates, slot_s=1.0):
    """The choices on a table of slot × link × column."""
    _, links, columns = rates.shape
    column = np.arange(columns) if columns > 1 else 0
    policy.reset(links, columns, np.random.default_rng(0))
    choices = []
    for slot, row in enumerate(rates):
        arm = slot % links + 0 * column  # the same first pass in every column
        best = policy.choose(View(ALL, slot * slot_s))
        arm = arm if slot < links else best
        policy.update(Outcome(arm, column, 0.0 * column, row[arm, column]))
        choices.append(arm)
    return np.array(choices)


@pytest.fixture(scope="module")
def wandering():
    """Four links in three columns, which wander over several orders of magnitude."""
    return np.exp(np.random.default_rng(1).normal(0, 0.3, (400, 4, 3)).cumsum(axis=0))


@pytest.mark.parametrize("scale", [2.0**-20, 2.0**30])
def test_the_unit_of_the_rates_makes_no_difference_to_tracker(wandering, scale):
    assert (replay(Tracker(), wandering * scale) == replay(Tracker(), wandering)).all()


def test_trackers_columns_are_independent(wandering):
    alone = replay(Tracker(), wandering[:, :, 1:2])
    assert (replay(Tracker(), wandering)[:, 1] == alone).all()


def test_a_link_that_is_not_on_offer_does_not_move_trackers_other_scores(wandering):
    def scores(scale):
        tracker = Tracker()
        replay(tracker, wandering[:4] * [[1], [1], [1], [scale]])
        available = np.broadcast_to([[True], [True], [True], [False]], (4, 3))
        return tracker.score(View(ALL, 4.0, available=available))[:3]

    assert scores(1000) == pytest.approx(scores(1))


def test_long_slots_are_not_all_spent_on_looks():
    rates = np.broadcast_to([[3.0], [1.0], [1e-4], [0.0]], (500, 4, 1))
    assert (replay(Tracker(), rates, slot_s=600) == 0).mean() > 0.9


def test_tracker_finds_a_link_that_was_dead_when_first_tried():
    rates = np.broadcast_to([[100.0], [500.0]], (1000, 2, 1)).copy()
    rates[:10, 1] = 0
    assert replay(Tracker(), rates)[500:].mean() > 0.9


def test_tracker_catches_a_brief_pass_by_a_small_cell():
    distance_m = np.hypot(2 * (np.arange(400) - 200), 1)
    cell = np.log2(1 + 1e6 / distance_m**4)
    rates = np.stack([np.full(400, 1.0), np.full(400, 0.3), cell], axis=1)[..., None]
    assert (replay(Tracker(), rates)[cell > 3] == 2).all()


def test_geo_learns_the_exponent_and_hands_over_where_the_links_cross():
    def distance_at(slot):
        return [300.0 - slot, 100.0]

    def snr_at(slot):
        return [10 * (50 / distance_at(slot)[0]) ** 4, 10.0]

    geo = Geo()
    choices = play(geo, snr_at, 295, distance_at)
    assert geo.exponent[0, 0] == pytest.approx(4, abs=0.1)
    assert choices[:240].mean() > 0.95
    assert not choices[252:].any()


def test_geo_does_not_judge_a_strong_link_by_two_weak_neighbours():
    choices = play(Geo(), lambda _: [1e-4, 1e-4, 2.0, 9.0], 50, lambda _: [300, 300, 6e5, 300])
    assert (choices[10:] == 3).all()


@pytest.mark.parametrize(
    ("scenario", "settings", "geo_gain"),
    [
        ("node_selection", {"carrier_ghz": 2}, 8),
        ("node_selection", {"carrier_ghz": 10}, 8),
        ("node_selection", {"carrier_ghz": 20}, 8),
        ("outage", {}, 3),
    ],
)
def test_regret_against_the_best_paper_policy(scenario, settings, geo_gain):
    result = desim.run(scenario, settings, policies=[*PAPER, "tracker", "geo"], runs=50, trace=[])
    regret = {name: result.values("regret", name).mean() for name in result.policies}
    best = min(regret[name] for name in PAPER)
    assert best > 1.5 * regret["tracker"]
    assert best > geo_gain * regret["geo"]


@pytest.mark.parametrize(
    ("scenario", "settings", "runs"),
    [
        ("leo_access", {}, 1),
        ("leo_access", {"users": 3, "budget": "dish"}, 2),
        ("outage", {"users": 4, "range_m": 300}, 2),
        ("node_selection", {"handover_s": 1}, 2),
    ],
)
def test_arms_that_come_and_go_crowds_and_empty_slots(scenario, settings, runs):
    names = list(tracking_policies())
    result = desim.run(
        scenario, settings | {"slots": 400}, policies=[*names, "random"], runs=runs, trace=[]
    )
    throughput = {p: result.values("throughput_bps_hz", p).mean() for p in result.policies}
    assert all(throughput[name] > 0 for name in names)
    assert min(throughput["tracker"], throughput["geo"]) > throughput["random"]
