"""Paying for traffic, agents, sending, metrics and the script."""

import math

import numpy as np
import pytest
from helpers import assert_agrees, live, run_network, run_world
from pytest import approx
from scenes import Flat
from scipy import integrate

import desim


def test_a_phone_runs_down_and_a_station_pays_while_it_serves():
    def build():
        phone = desim.User("phone", transmit_w=2, battery=desim.Battery(100))
        station = desim.BaseStation("bs", channel=Flat(3), watts=1, transmit_w=10)
        network = desim.Network([phone, station], slots=100)
        network.at(10, station.fail, for_s=20)
        return network

    result = run_world(build, ["ucb", "dvs"], runs=2)
    assert result.runs["outage_share"].tolist() == [0.5] * 4
    trace = result.trace("dvs", run=1)
    phone = trace.schedule("phone").query("activity == 'transmit'")
    assert phone[["start_s", "end_s", "energy_j"]].to_numpy().tolist() == [
        [0, 10, 20],
        [30, 70, 80],
    ]
    used_j = trace.schedule("bs").groupby("activity")["energy_j"].sum()
    assert used_j.to_dict() == {"down": 0, "serve": 80, "transmit": 500}


def test_transmit_power_may_be_assigned_during_the_run():
    def script(network):
        network.at(4, setattr, network["user"], "transmit_w", 3)

    rows = run_network(script, ["oracle", "ucb"], slots=10).trace("oracle").schedule("user")
    rows = rows.query("activity == 'transmit'").sort_values("start_s")
    assert rows[["start_s", "end_s", "energy_j"]].to_numpy().tolist() == [[0, 4, 0], [4, 10, 18]]


class Tuner(desim.Node):
    """Is rewarded with probability equal to the level that it picks."""

    def __init__(self, name, policy=None):
        super().__init__(name)
        self.policy = policy

    def run(self):
        agent = self.agent(self.policy, options=[0.1 * n for n in range(1, 9)], name="power")
        while True:
            level = yield from agent.choose()
            yield from self.spend("emit", 1, watts=level)
            agent.learn(self.rng.random() < level)


def regret(run):
    return (0.8 - run.table("choices")["choice"].astype(float)).sum()


def test_a_nodes_agent_plays_the_compared_policies_as_theory_has_it():
    def build():
        world = desim.World([Tuner("tuner")], duration_s=1000)
        world.add_metric("loss", regret, lower_is_better=True, headline=True)
        return world

    result = run_world(build, ["ucb", "thompson"], runs=15, trace=[0])
    assert_agrees(result.values("loss", "ucb"), 121.5, 0.3)
    assert_agrees(result.values("loss", "thompson"), 35.1, 0.3)
    assert result.ranking() == ["thompson", "ucb"]
    choices = result.trace().table("choices")[:-1]
    assert set(choices["agent"]) == {"power"}
    assert choices["cost_j"].to_numpy() == approx(choices["choice"].astype(float))


def test_an_agent_with_its_own_policy_is_the_same_under_all_compared_ones():
    result = run_network(
        lambda network: network.add(Tuner("tuner", desim.Thompson())), ["ucb", "dvs"], 2, slots=50
    )
    own = result.choices.query("agent == 'power'").groupby(["run", "policy"])["choice"].agg(tuple)
    assert own[0, "ucb"] == own[0, "dvs"] != own[1, "ucb"]
    assert len(result.choices.query("agent == 'link'")) == 200


def test_an_agent_is_offered_only_nodes_that_are_available_and_sees_their_distances():
    class Nearest(desim.Policy):
        sees_positions = True

        def score(self, view):
            return -view.distance_m

    class Picker(desim.Node):
        def run(self):
            agent = self.agent(Nearest(), options=["near", "far"])
            while True:
                node = yield from agent.choose()
                yield from self.spend("use", 10, place=node.name)

    def build():
        near = desim.Node("near", mobility=desim.Fixed(1))
        far = desim.Node("far", mobility=desim.Fixed(2))
        world = desim.World([Picker("picker"), near, far], duration_s=50)
        world.at(10, near.fail, for_s=25)
        world.at(20, far.fail)
        return world

    choices = run_world(build, None).choices
    assert choices[["time_s", "choice"]].to_numpy().tolist() == [
        [0, "near"],
        [10, "far"],
        [35, "near"],
        [45, "near"],
    ]


class Sender(desim.Node):
    transmit_w = 4

    def run(self):
        self.seconds = yield from self.send("relay", mbit=50, message="news", within_s=30)


class Relay(desim.Node):
    channel = Flat(3)  # 2 bit/s/Hz

    def run(self):
        message = yield from self.receive()
        self.log_event("got", message)


@pytest.mark.parametrize(("away_s", "seconds"), [(0, 2.5), (10, 12.5), (math.inf, math.inf)])
def test_a_send_takes_its_time_and_energy_and_waits_for_the_link(away_s, seconds):
    def build():
        sender = Sender("sender")
        world = desim.World([sender, Relay("relay")], duration_s=99, bandwidth_mhz=10)
        world.at(0.5, world["relay"].fail, for_s=away_s)
        world.add_metric("gave_up", lambda run: sender.seconds == math.inf)
        return world

    result = run_world(build, None)
    assert result.runs["energy_j"][0] == approx(4 * min(seconds, 30))
    assert result.runs["gave_up"][0] == (seconds == math.inf)
    got = result.events.query("event == 'relay got news'")
    assert got["time_s"].tolist() == [seconds] * (seconds < math.inf)


def test_a_nodes_link_is_the_one_that_a_user_in_its_place_gets():
    rates = []

    def build():
        nodes = [desim.User("user"), desim.Node("probe")]
        for name, x_m in ("a", 50), ("b", 90):
            channel = desim.PathLoss(fading=desim.Nakagami(1))
            nodes.append(desim.Node(name, mobility=desim.Fixed(x_m), channel=channel, band=1))
        network = desim.Network(nodes, slots=200)
        network.at(0, lambda: rates.append([network["probe"].rate_to(name) for name in "ab"]))
        return network

    on_b = run_world(build, "random").choices.query("choice == 'b'")
    assert on_b["regret"].to_numpy() == approx(rates[0][0] - rates[0][1], abs=1e-3)
    assert_agrees(on_b["rate_bps_hz"], rates[0][1])


@pytest.mark.parametrize(("signal", "rival"), [(10, 3), (1e3, 1e4), (1e12, 1e11), (0.05, 0.2)])
def test_the_expected_rate_with_an_interferer_is_the_integral_of_the_closed_form(signal, rival):
    def covered(bits):
        threshold = 2**bits - 1
        return math.exp(-threshold / signal) / (1 + threshold * rival / signal)

    class Rayleigh(Flat):
        pure = True
        fading = desim.Nakagami(1)

    def build():
        nodes = [desim.Node(f"{snr}", channel=Rayleigh(snr), band="a") for snr in (signal, rival)]
        world = desim.Network([probe := desim.Node("probe"), *nodes], slots=1)
        world.add_metric("rate", lambda run: probe.rate_to(nodes[0]))
        return world

    assert run_world(build, None).runs["rate"][0] == approx(
        integrate.quad(covered, 0, 60, limit=200)[0], abs=0.005, rel=0.003
    )


def test_a_node_interferes_only_in_its_band_and_while_it_is_available():
    def build():
        network = desim.Network([desim.User("user")], slots=4, coverage_db=11)
        network.add(desim.Node("own", channel=Flat(100), band="a"))
        network.add(desim.Node("rival", channel=Flat(9), band="a", range_m=0))
        network.add(desim.Node("other", channel=Flat(5), band="b"))
        network.at(3, network["rival"].fail)
        return network

    result = run_world(build, "oracle", runs=2)
    assert result.trace().table("choices")["sinr_db"].tolist() == approx([10, 10, 10, 20])
    assert result.values("coverage", "oracle").tolist() == [0.25] * 2


def test_the_default_reward_suits_any_links():
    def build():
        channel = desim.AirToGround(1, 2, 20)
        network = desim.Network([desim.User("user")])
        for x_m in 100, 900, 2000:
            network.add(desim.Node(f"{x_m}", mobility=desim.Fixed(x_m, 0, 100), channel=channel))
        return network

    result = run_world(build, ["ucb", "random"], runs=5)
    assert result.choices.query("policy == 'random'")["reward"].mean() < 0.8
    assert result.values("regret", "ucb").mean() < 0.25 * result.values("regret", "random").mean()


def test_a_metric_of_ones_own_reaches_every_table_and_is_measured_in_untraced_runs(tmp_path):
    def measure(network):
        def switches(run):
            return (run.table("choices")["choice"] != "satellite").sum()

        network.add_metric("elsewhere", switches, lower_is_better=True, headline=True)

    result = run_network(measure, ["random", "dvs_std"], runs=5, trace=[4], slots=200)
    assert result.ranking() == ["dvs_std", "random"]
    assert result.key_metrics[0] == "throughput_bps_hz"
    assert_agrees(result.values("elsewhere", "random"), 175)
    traced = result.trace("random").table("choices")
    assert result.values("elsewhere", "random")[4] == (traced["choice"] != "satellite").sum()
    paired = result.differences.query("metric == 'elsewhere'").iloc[0]
    assert paired["ci_low"] > 0


@pytest.mark.parametrize(
    ("name", "function", "words"),
    [
        ("regret", lambda run: 1, "already a built-in metric"),
        ("mine", lambda run: "high", "'mine'.*number.*test_world"),
        ("mine", lambda run: run.table("choises"), "did you mean 'choices'"),
    ],
)
def test_a_bad_metric_is_named(name, function, words):
    with pytest.raises(desim.DesimError, match=words):
        run_network(lambda network: network.add_metric(name, function), slots=3)


def test_several_users_get_a_row_each():
    result = run_network(lambda n: n.at(5, n["user2"].fail), runs=2, users=3, slots=10)
    assert result.users["outage_share"].tolist() == [0, 0.5, 0] * 2
    by_run = result.users.groupby("run")["throughput_bps_hz"].mean()
    assert by_run.to_numpy() == approx(result.values("throughput_bps_hz", "ucb"))


def events(script, **settings):
    table = run_network(script, **settings).events
    return list(zip(table["time_s"], table["event"], strict=True))


def test_the_script_can_schedule_during_the_run_but_not_in_the_past():
    def script(repair_s):
        def change(network):
            network.at(90, network["bs1"].fail, label="quake")
            network.at(100, lambda: network.at(repair_s, network["bs1"].repair), label="call")

        return change

    assert events(script(150)) == [(90, "quake"), (100, "call"), (150, "bs1 repair")]
    with pytest.raises(desim.ScriptError, match=r"t = 100 s.*past"):
        events(script(20))


def test_a_generator_of_the_script_logs_what_it_does():
    def script(network):
        def glitch(node):
            yield from network.wait(5)
            node.fail()
            yield from network.wait(5)
            node.repair()
            node.online = False

        network.at(10, glitch, network["bs1"])
        network.at(30, glitch, network["bs2"], label="flood")

    assert events(script) == [
        (10, "glitch bs1"),
        (15, "bs1 fail"),
        (20, "bs1 repair"),
        (20, "bs1 set online=False"),
        (30, "flood"),
        (35, "flood: bs2 fail"),
        (40, "flood: bs2 repair"),
        (40, "flood: bs2 set online=False"),
    ]


def test_every_repeats_evenly_or_at_random():
    even = events(lambda n: n.every(0.1, n["bs1"].fade, 3), slots=100)
    assert [time_s for time_s, _ in even] == approx(np.arange(1, 1000) / 10, abs=1e-12)

    def at_random(network):
        network.every(lambda: network.rng.exponential(20), network["bs1"].fade, 3)

    times_s = run_network(at_random, runs=20, slots=200).events.groupby("run")["time_s"]
    assert times_s.first().is_unique
    assert_agrees(times_s.size(), 10)


def test_when_acts_at_the_very_moment_each_time_and_nothing_polls():
    class Drone(desim.Node):
        battery = desim.Battery(100)

        def run(self):
            yield from self.spend("fly", 10, watts=1)
            yield from self.spend("climb", math.inf, watts=3)

        def swap(self):
            yield from self.recharge(5)
            yield from self.run()

    def build():
        world = desim.World([drone := Drone("drone")], duration_s=1e9)
        world.when(drone.charge_below(0.3), drone.divert, drone.swap, label="low")
        world.at(99, drone.fail)
        return world

    assert run_world(build, None).events["time_s"].tolist() == approx([30, 65, 99], abs=1e-6)


def test_overlapping_failures_end_with_the_later():
    station = desim.BaseStation("bs")
    rows = live(station, 99, (1, station.fail, 10), (5, station.fail, 20), (6, station.fail, 1))
    assert [(row.activity, row.end_s) for row in rows] == [
        ("serve", 1),
        ("down", 25),
        ("serve", 99),
    ]


def sends(*senders, script=lambda world: None):
    """When each sender's 50 Mbit got through to the relay."""

    def build():
        nodes = [Sender(f"sender{n}", **parts) for n, parts in enumerate(senders)]
        world = desim.World([*nodes, Sink("relay")], duration_s=99, bandwidth_mhz=10)
        script(world)
        return world

    return run_world(build, None).events.query("action == 'got'")["time_s"].tolist()


class Sink(Relay):
    def run(self):
        while True:
            yield from super().run()


def test_a_send_uses_the_senders_own_channel_and_senders_take_turns():
    assert sends({"channel": Flat(1)}) == [5]
    assert sends({}, {}, {}, {}) == [10] * 4


def test_a_send_follows_failures_to_the_instant():
    def blink(world):
        for time_s in 0.1, 1.1, 2.1:
            world.at(time_s, world["relay"].fail, for_s=0.8)

    assert sends({}, script=blink) == approx([2.5 + 3 * 0.8])
    assert sends({}, script=lambda world: world.at(2.4, world["sender0"].fail)) == []


def test_an_agent_keeps_what_it_has_learnt_through_a_failure():
    def build():
        world = desim.World([Tuner("tuner", desim.Thompson())], duration_s=50)
        world.every(10.5, world["tuner"].fail, for_s=0.25)
        return world

    steps = run_world(build, None).choices["step"]
    assert steps.tolist() == list(range(1, len(steps) + 1))
