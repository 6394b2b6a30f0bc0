"""The plain scripts are fair baselines only if they simulate the same models."""

import numpy as np
import pytest
from helpers import assert_agrees

import desim
from benchmarks import plain_mission, plain_selection, queues


@pytest.mark.parametrize(
    ("policy", "throughput", "error"),
    [
        ("epsilon_greedy", 5.071, 0.007),
        ("ucb", 4.808, 0.001),
        ("thompson", 5.423, 0.001),
        ("dvs", 5.062, 0.001),
    ],
)
def test_plain_node_selection(policy, throughput, error):
    runs = [plain_selection.run(plain_selection.POLICIES[policy], seed) for seed in range(40)]
    assert_agrees(np.array(runs)[:, 0], throughput, error)


@pytest.mark.parametrize(
    ("policy", "served", "visits"), [("ucb", 5496, 299.6), ("bucb2", 5492, 302.0)]
)
def test_plain_mission(policy, served, visits):
    runs = np.array([plain_mission.run(plain_mission.POLICIES[policy], seed) for seed in range(30)])
    assert_agrees(runs[:, 0], served, 9)
    assert_agrees(runs[:, 1], visits, 0.1)


@pytest.mark.parametrize("name", queues.cases())
def test_aloha_and_the_single_queue_agree_with_theory(name):
    scenario, metric, theory = queues.cases()[name]
    assert_agrees(desim.run(scenario, runs=8, trace=[]).values(metric, "default"), theory)


def test_slotted_aloha_gets_through_in_exactly_the_slots_with_one_caller():
    scenario, metric, _ = queues.cases()["Slotted ALOHA"]
    result = desim.run(scenario, runs=1)
    callers = result.schedule.query("activity == 'broadcast' and end_s < 200")[
        "start_s"
    ].value_counts()
    assert 200 * result.values(metric, "default")[0] == pytest.approx((callers == 1).sum())
