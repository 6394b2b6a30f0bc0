"""The learning environments: their interfaces, and that they are the world of `desim.run`."""

import copy
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import NO_PETTINGZOO, changed
from pytest import approx

import desim
from desim.gym import ScenarioEnv, Trained
from desim.gym.environments import MultiAgentEnv
from desim.scenarios import disaster_network, node_selection, survivor_mission, uav_cells

IDS = {"node_selection": "desim/NodeSelection-v0", "survivor_mission": "desim/SurvivorMission-v0"}
SMALL = {"node_selection": {"slots": 40}, "survivor_mission": {"battery_j": 20_000}}
SEVERAL = [
    (node_selection, {"slots": 40, "users": 3, "range_m": 80}),
    (survivor_mission, {"battery_j": 6000, "uavs": 2}),
    (disaster_network, {"deadline_s": 2500, "uavs": 2}),
    (uav_cells, {"compare": "both", "users": 3, "uavs": 2, "slots": 30, "slot_s": 10}),
]


def rule(observation, info):
    """Depends on every part of the observation, and sometimes picks what is not on offer."""
    mixed = sum(
        np.sum(np.round(part) * np.arange(1, len(part) + 1)) for part in observation.values()
    )
    return int(mixed) % len(info["action_mask"])


def play(env, act, start):
    """Each agent's total reward in the rest of an episode, and the episode's metrics."""
    observations, infos = start
    totals = dict.fromkeys(env.agents, 0.0)
    while env.agents:
        deciding = [agent for agent in env.agents if infos[agent]["decides"]]
        actions = {agent: act(observations[agent], infos[agent]) for agent in deciding}
        observations, rewards, _, _, infos = env.step(actions)
        for agent, reward in rewards.items():
            assert observations[agent] in env.observation_space(agent)
            totals[agent] += reward
    return totals, infos[env.possible_agents[0]]["metrics"]


@pytest.mark.parametrize("scenario", IDS)
def test_gymnasiums_checker(scenario):
    check_env(gymnasium.make(IDS[scenario], settings=SMALL[scenario], render_mode=None).unwrapped)


@pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")  # its advice on style
@pytest.mark.parametrize(("module", "settings"), SEVERAL)
def test_pettingzoos_checkers(module, settings):
    pytest.importorskip("pettingzoo", reason=NO_PETTINGZOO)
    from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test
    from pettingzoo.utils import parallel_to_aec

    def make():
        return desim.gym.ParallelScenarioEnv(module.scenario, settings)

    parallel_api_test(make(), 50)
    parallel_seed_test(make, 20)
    api_test(parallel_to_aec(make()), 10)


@pytest.mark.parametrize(
    ("scenario", "policy", "column"),
    [("node_selection", "ucb", "rate_bps_hz"), ("survivor_mission", "bucb1", "reward")],
)
def test_replaying_a_runs_choices_gives_its_rewards(scenario, policy, column):
    result = desim.run(scenario, SMALL[scenario], policies=policy, runs=2, seed=7, trace=[1])
    choices = result.choices.query("step > 0")
    env = ScenarioEnv(scenario, SMALL[scenario])
    env.reset(seed=7)
    env.reset()
    steps = [env.step(env.names.index(name)) for name in choices["choice"]]
    assert [step[1] for step in steps] == approx(choices[column].tolist())
    assert steps[-1][2]
    metrics = steps[-1][4]["metrics"]
    assert metrics[result.headline] == approx(result.values(result.headline, policy)[1])


@pytest.mark.parametrize("is_one_object", [True, False])
@pytest.mark.parametrize(("module", "settings"), SEVERAL)
def test_a_trained_agent_scores_what_it_scored_in_the_environment(module, settings, is_one_object):
    def build(settings, rng):
        world = module.build(settings, rng) if module is uav_cells else module.build(settings)
        world.add_policies({"mine": Trained(rule if is_one_object else lambda *seen: rule(*seen))})
        return world

    scenario = desim.Scenario(module.Settings, build)
    result = desim.run(scenario, settings, policies=["mine", "ucb"], runs=2, seed=3)
    env = MultiAgentEnv(module.scenario, settings)
    for run in range(2):
        _, metrics = play(env, rule, env.reset(seed=None if run else 3))
        expected = {name: result.values(name, "mine")[run] for name in metrics}
        # Links are in single precision, and regret is a small difference of large sums.
        assert metrics == approx(expected, rel=1e-5, abs=1e-3, nan_ok=True)


def test_rewards_add_up_to_the_headline():
    env = MultiAgentEnv("survivor_mission", {"battery_j": 6000, "uavs": 2})
    totals, metrics = play(env, rule, env.reset(seed=0))
    assert min(totals.values()) > 0
    assert sum(totals.values()) == metrics["served"]
    env = MultiAgentEnv("node_selection", {"slots": 40, "users": 3})
    totals, metrics = play(env, rule, env.reset(seed=0))
    assert sum(totals.values()) / 120 == approx(metrics["throughput_bps_hz"], rel=1e-5)


def test_an_observation_remembers_each_option():
    env = ScenarioEnv("node_selection", {"slots": 9})
    env.reset(seed=0)
    steps = [env.step(arm) for arm in (2, 0, 0)]
    rates = [step[1] for step in steps]
    seen = steps[-1][0]
    assert seen["time_s"] == 3
    assert seen["pulls"][:3].tolist() == [2, 0, 1]
    assert seen["last_choice"][:3].tolist() == [1, 0, 0]
    assert seen["since_s"][:3].tolist() == [1, 3, 3]
    assert seen["mean_reward"][:3] == approx([np.mean(rates[1:]), 0, rates[0]])
    assert np.log2(1 + desim.from_db(seen["last_sinr_db"][0])) == approx(rates[2], rel=1e-4)


def test_an_observation_of_your_own():
    def observe(observation, node):
        return [*observation["last_reward"], node.position[0]]

    def act(observation, _):
        return int(abs(observation.sum()) * 3) % 8

    env = MultiAgentEnv("node_selection", {"slots": 30}, observe=observe)
    assert env.observation_space("user").shape == (9,)
    _, metrics = play(env, act, env.reset(seed=0))
    mine = changed(node_selection, lambda net: net.add_policies({"mine": Trained(act, observe)}))
    result = desim.run(mine, {"slots": 30}, policies="mine", runs=3)
    assert result.values("regret", "mine")[0] == approx(metrics["regret"])


def test_an_unavailable_action_is_masked_and_replaced():
    env = ScenarioEnv("node_selection", {"range_m": 1})
    observation, _ = env.reset(seed=0)
    assert np.flatnonzero(observation["action_mask"]).tolist() == [0]
    assert np.flatnonzero(env.action_masks()).tolist() == [0]
    _, rate, _, _, info = env.step(3)
    assert info["replaced"]
    assert rate > 4
    assert not env.step(0)[4]["replaced"]


def test_a_user_sees_no_distance_to_a_node_that_only_others_can_reach():
    env = MultiAgentEnv("node_selection", {"users": 20, "range_m": 80})
    seen = list(env.reset(seed=0)[0].values())
    assert len({tuple(one["action_mask"]) for one in seen}) > 1
    assert all(((one["distance_m"] > 0) == one["action_mask"]).all() for one in seen)


def test_every_part_of_a_space_is_a_box_as_normalising_wrappers_need():
    space = ScenarioEnv("survivor_mission").observation_space
    assert {type(part) for part in space.values()} == {gymnasium.spaces.Box}


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_during_an_episode_goes_on_by_itself(duplicate):
    env = gymnasium.make(IDS["node_selection"])
    env.reset(seed=1)
    env.step(1)
    twin = duplicate(env)
    assert twin.step(2)[1] == env.step(2)[1]
    twin.step(3)
    assert env.step(0)[0]["pulls"][:4].tolist() == [1, 1, 1, 0]


def test_steps_may_come_from_any_thread():
    env = ScenarioEnv("node_selection")
    env.reset(seed=1)
    expected = [env.step(arm)[1] for arm in range(6)]
    env.reset(seed=1)
    with ThreadPoolExecutor(1) as pool:
        steps = [
            pool.submit(env.step, arm).result() if arm % 2 else env.step(arm) for arm in range(6)
        ]
        pool.submit(env.close).result()
    assert [step[1] for step in steps] == expected


class Chooser(desim.Node):
    def __init__(self, name, delay_s=0):
        super().__init__(name)
        self.delay_s = delay_s

    def run(self):
        if self.delay_s:
            yield from self.spend("sleep", self.delay_s)
        agent = self.agent(options=[1, 2], name="power")
        while True:
            watts = yield from agent.choose()
            yield from self.spend("work", 1, watts=watts)
            agent.learn(random.random() + np.random.random())  # noqa: NPY002


def choosers(*delays_s):
    def build(_):
        nodes = [Chooser(f"n{number}", delay_s) for number, delay_s in enumerate(delays_s)]
        return desim.World(nodes, duration_s=5.5)

    return desim.Scenario(desim.Settings, build)


def test_a_nodes_own_agent_learns_and_the_learners_generators_are_its_own():
    def draws():
        return random.random(), np.random.random()  # noqa: NPY002

    def seed():
        random.seed(5)
        np.random.seed(5)  # noqa: NPY002

    env = MultiAgentEnv(choosers(0, 0))
    assert env.options == {"n0.power": ["1", "2"], "n1.power": ["1", "2"]}
    quiet = play(env, lambda *_: 1, env.reset(seed=0))
    assert quiet[1]["energy_j"] == approx(22)
    seed()
    drawn = []
    assert play(env, lambda *_: drawn.append(draws()) or 1, env.reset(seed=0)) == quiet
    env.reset()
    del env
    drawn.append(draws())
    seed()
    assert drawn == [draws() for _ in drawn]


def test_mistakes_get_one_clear_line():
    env = MultiAgentEnv("node_selection", {"users": 2})
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step({})
    env.reset()
    for actions, words in [
        ({"user1": 0}, "turn of 'user2'"),
        ({"user1": 0, "user2": 8}, "below 8"),
        ({"user1": 0.5, "user2": 0}, "whole number"),
    ]:
        with pytest.raises(desim.InputError, match=words):
            env.step(actions)
    assert env.step({"user1": 0, "user2": 0})[0]["user1"]["time_s"] == 1
    with pytest.raises(desim.InputError, match="ParallelScenarioEnv"):
        ScenarioEnv("node_selection", {"users": 2})
    env = ScenarioEnv(choosers(0, 0.5))
    env.reset()
    with pytest.raises(desim.DesimError, match="at the start"):
        env.step(0)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_without_pettingzoo_gymnasium_works_and_the_other_says_why_not():
    code = (
        "import sys; sys.modules['pettingzoo'] = None; import desim.gym;"
        "desim.gym.ScenarioEnv('node_selection').reset(); print('reset');"
        "from desim.gym import ParallelScenarioEnv"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "reset\n"
    assert "needs PettingZoo, which has no build for Python 3.15" in done.stderr.splitlines()[-1]
