import tracemalloc

import numpy as np
import pytest
from helpers import assert_agrees, run_network
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import desim

# Mean and standard error from a separate implementation: throughput, regret, throughput with
# reward_cap=100, regret with carrier_ghz=20.
REFERENCE = {
    "epsilon_greedy": [(5.071, 0.007), (749, 7), (4.04, 0.05), (690, 4)],
    "ucb": [(4.808, 0.001), (1012.4, 1.4), (1.132, 0.003), (485, 2)],
    "thompson": [(5.423, 0.001), (397.1, 0.7), (2.94, 0.02), (688, 2)],
    "dvs": [(5.062, 0.001), (758.4, 1.3), (1.208, 0.005), (803, 1)],
    "dvs_std": [(5.472, 0.001), (347.7, 0.6), (3.76, 0.02), (642, 2)],
}
COLUMNS = [
    ("throughput_bps_hz", {}),
    ("regret", {}),
    ("throughput_bps_hz", {"reward_cap": 100}),
    ("regret", {"carrier_ghz": 20}),
]
STRONG = {"mobility": desim.Fixed(0, 0, 100), "channel": desim.PathLoss(power_w=1e5)}


def nothing(network):
    pass


@pytest.mark.parametrize("column", range(4))
def test_reference_results(column):
    metric, changes = COLUMNS[column]
    result = desim.run("node_selection", changes, policies=REFERENCE, runs=1000, trace=[])
    for policy, row in REFERENCE.items():
        assert_agrees(result.values(metric, policy), *row[column])


def test_reference_oracles():
    result = desim.run("node_selection", policies=["oracle", "best_fixed"], runs=200)
    assert_agrees(result.values("throughput_bps_hz", "oracle"), 5.820, 0.0002)
    assert (result.values("regret", "oracle") == 0).all()
    assert result.values("regret", "best_fixed") == approx(186.4, abs=0.05)


def test_runs_alone_agree_with_the_reference_too():
    def unshare(network):
        network["bs1"].shared_timeline = False

    result = run_network(unshare, REFERENCE, runs=30, trace=[])
    for policy, row in REFERENCE.items():
        assert_agrees(result.values("regret", policy), *row[1])


def test_two_policies_meet_the_same_fading():
    result = run_network(nothing, ["ucb", "dvs"])
    ucb, dvs = (result.trace(policy).table("choices") for policy in result.policies)
    same = ucb["choice"] == dvs["choice"]
    assert same.sum() > 500
    assert ucb[same].equals(dvs[same])


def test_a_run_has_the_same_draws_with_more_runs_and_one_more_node():
    class Unshared(desim.Node):
        channel = desim.PathLoss(power_w=1e-9)

    before = run_network(nothing, "oracle", runs=60).choices
    after = run_network(lambda network: network.add(Unshared("new")), "oracle", runs=30).choices
    assert after.equals(before[before["run"] < 30])
    assert before.groupby("run")["rate_bps_hz"].sum().is_unique


def test_random_failures_differ_between_runs_but_not_between_policies():
    class Flaky(desim.BaseStation):  # shared_timeline is not inherited
        def run(self):
            yield from self.spend("serve", self.rng.exponential(100))
            self.online = False

    result = run_network(lambda n: n.add(Flaky("flaky", **STRONG)), ["ucb", "dvs"], runs=4)
    assert result.outages.groupby("run")["start_s"].nunique().tolist() == [1] * 4
    assert result.outages["start_s"].nunique() == 4


class Drained(desim.Node):
    battery = desim.Battery(500)

    def on_traffic(self, rate_bps_hz, seconds):
        self.spend("traffic", seconds, watts=10)


def test_a_battery_that_traffic_drains_empties_at_its_own_time():
    result = run_network(lambda n: n.add(Drained("relay", **STRONG)), ["ucb", "dvs"], runs=4)
    assert result.outages["start_s"].nunique() > 4
    used = result.choices[result.choices["choice"] == "relay"].groupby(["policy", "run"])
    assert used.size().tolist() == [50] * 8


def test_a_shared_timeline_cannot_draw_or_read_traffic():
    class Draws(desim.Node):
        shared_timeline = True

        def run(self):
            yield from self.spend("serve", self.rng.random())

    class Reads(Drained):
        shared_timeline = True

    for kind in (Draws, Reads):
        with pytest.raises(desim.DesimError, match=r"'relay'.*shared_timeline"):
            run_network(lambda network, kind=kind: network.add(kind("relay", **STRONG)))


def test_10000_slots_of_a_tenth_of_a_second_are_10000_decisions():
    result = run_network(nothing, slots=10_000, slot_s=0.1)
    assert result.choices["step"].tolist() == list(range(1, 10_001))


def test_memory_is_flat_in_the_number_of_slots():
    def peak(slots):
        tracemalloc.start()
        run_network(nothing, trace=[], slots=slots)
        _, size = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return size

    assert peak(40_000) < peak(10_000) + 200_000  # 8 bytes a slot would show


def test_a_long_trace_ends_at_its_limit_but_the_metrics_go_on(monkeypatch):
    whole = run_network(nothing)
    monkeypatch.setattr("desim.network.slots.TRACED_DECISIONS", 300)
    cut = run_network(nothing)
    assert cut.choices.equals(whole.choices[:300])
    assert cut.runs.equals(whole.runs)
    assert cut.trace().end_s == 300


def test_several_users_run_on_past_the_end_of_the_trace(monkeypatch):
    monkeypatch.setattr("desim.network.slots.TRACED_DECISIONS", 300)
    result = run_network(nothing, users=2, slots=800)
    assert result.choices.groupby("node")["step"].max().tolist() == [150, 150]
    assert result.curves["slot"].max() == 800


def test_very_many_laps_take_few_rows_and_all_their_energy():
    trace = run_network(nothing, slots=100, slot_s=3600, uav_deg_s=360).trace()
    rows = trace.schedule("uav1")
    assert len(rows) <= 1001
    assert rows["energy_j"].sum() == approx(200 * 360_000)


def test_the_outage_timeline():
    result = desim.run("outage", policies="all", runs=3)
    trace = result.trace("oracle")
    outages = trace.table("outages").set_index("node")
    assert outages.loc[["bs1", "bs2"]].to_numpy().tolist() == [[300, 800], [300, 1000]]
    assert outages.loc["uav1"].to_numpy() == approx(np.array([[200, 320], [920, 1000]]))
    assert outages.loc["uav5"].tolist() == approx([600, 720])
    on_satellite = trace.table("choices").query("choice == 'satellite'")["time_s"]
    assert {399, 700} <= set(on_satellite)
    assert not on_satellite.between(400, 699).any()
    chosen = result.choices.merge(outages, left_on="choice", right_index=True)
    assert not (
        (chosen["start_s"] <= chosen["time_s"]) & (chosen["time_s"] < chosen["end_s"])
    ).any()


def test_with_no_node_in_range_the_rate_is_zero():
    result = run_network(lambda n: n.at(0, n["satellite"].fail), "all", runs=2, range_m=50)
    near_a_station = 3 * 57  # three passes, each within 14.36° of a base station
    assert result.runs["outage_share"].tolist() == approx(
        [1 - near_a_station / 1000] * len(result.runs)
    )
    assert (result.choices.query("choice == ''")[["rate_bps_hz", "regret"]] == 0).all(axis=None)


def test_a_user_that_is_down_transmits_nothing():
    result = run_network(lambda n: n.at(250, n["user2"].fail), runs=3, users=2)
    assert result.values("outage_share", "ucb") == approx(0.75 / 2)


def test_a_handover_costs_its_share_of_the_slot():
    free, costly = (run_network(nothing, "oracle", handover_s=s).choices for s in (0, 0.25))
    moved = (free["choice"] != free["choice"].shift()) & (free["step"] > 1)
    assert moved.sum() == 6
    assert costly["rate_bps_hz"].tolist() == approx(
        (free["rate_bps_hz"] * (1 - moved / 4)).tolist()
    )


def test_users_of_one_node_share_it_equally():
    def build(settings):
        users = [desim.User(f"user{n}") for n in range(4)]
        steady = type("Steady", (desim.Channel,), {"mean_snr": lambda self, path: 255.0})
        network = desim.Network([desim.BaseStation("bs", channel=steady()), *users], slots=5)
        network.add_policies(desim.selection_policies())
        return network

    runs = desim.run(desim.Scenario(desim.Settings, build), runs=2).runs
    assert runs[["throughput_bps_hz", "regret", "fairness"]].to_numpy() == approx(
        np.tile([2, 0, 1], (len(runs), 1))
    )


def test_a_learning_policy_is_handed_neither_rates_nor_positions():
    seen = []

    class Curious(desim.Policy):
        def score(self, view):
            seen.append((view.expected_rate, view.distance_m))
            return self.mean

    run_network(lambda network: network.add_policies({"curious": Curious()}), "curious", slots=3)
    assert seen == [(None, None)] * 3


class InDecibels(desim.Channel):
    def mean_snr(self, path):
        return -20 * np.log10(path.distance_m)


class Flat(desim.Mobility):
    def at(self, time_s):
        return time_s, 0


class Misshapen(desim.Policy):
    def score(self, view):
        return np.zeros((3, 3))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda n: n.add(desim.Node("x", channel=InDecibels())), "'x' at t = 0 s.*decibels"),
        (lambda n: setattr(n["bs1"], "mobility", Flat()), "'bs1' at t = 0 s.*three"),
        (lambda n: n.add_policies({"ucb": Misshapen()}), "'ucb' at t = 0 s.*8 arms"),
        (lambda n: n.at(7, lambda: 1 / 0), "t = 7 s.*ZeroDivision"),
    ],
)
def test_a_mistake_in_a_model_points_at_the_users_code(change, words):
    with pytest.raises(desim.ScriptError, match=words + r".*test_network\.py, line"):
        run_network(change)


@settings(max_examples=15)
@given(
    st.fixed_dictionaries(
        {
            "slots": st.integers(1, 300),
            "slot_s": st.sampled_from([0.7, 5.0]),
            "users": st.sampled_from([1, 3, 30]),
            "range_m": st.sampled_from([None, 100, 300]),
            "uav_endurance_s": st.floats(20, 500),
            "handover_s": st.floats(0, 0.7),
            "carrier_ghz": st.floats(1, 100),
        }
    ),
    st.integers(1, 3),
)
def test_invariants(changes, runs):
    result = desim.run("outage", changes, policies="all", runs=runs)
    assert (result.choices["regret"] >= -1e-12).all()
    assert (result.schedule["battery_j"].dropna() >= 0).all()
    first = result.runs.query("run == 0").set_index("policy")
    traced = result.choices.groupby("policy", sort=False)
    assert first["throughput_bps_hz"].tolist() == approx(
        traced["rate_bps_hz"].mean().tolist(), rel=1e-4
    )
    assert first["regret"].tolist() == approx((traced["regret"].sum() / changes["users"]).tolist())
    last = result.curves.query(f"slot == {changes['slots']} and metric == 'regret'")
    assert last["mean"].tolist() == approx(
        result.summary.query("metric == 'regret'")["mean"].tolist()
    )
    rows = result.trace().schedule("uav1")
    assert rows["start_s"].tolist() == [0, *rows["end_s"][:-1]]


@pytest.mark.parametrize("slot_s", [0.1, 0.3, 0.7])
def test_what_happens_at_a_slots_edge_comes_before_the_slot(slot_s):
    class Blinking(desim.Node):
        def run(self):
            while True:
                yield from self.spend("blink", slot_s)
                self.online = not self.online

    result = run_network(
        lambda n: n.add(Blinking("x", **STRONG)), "oracle", slot_s=slot_s, range_m=0
    )
    assert (result.choices["choice"] == "x").tolist() == [True, False] * 500


def test_a_users_own_loss_fades_its_links():
    faded, weak = (
        run_network(change, "oracle", range_m=0, satellite_power_dbw=dbw).runs
        for change, dbw in ((lambda n: n.at(0, n["user"].fade, 30), 120), (nothing, 90))
    )
    assert faded["throughput_bps_hz"][0] == approx(weak["throughput_bps_hz"][0])


def test_a_node_cannot_be_added_during_a_run():
    with pytest.raises(desim.ScriptError, match="online = False"):
        run_network(lambda n: n.at(3, n.add, desim.Node("late", **STRONG)))
