import math
from itertools import pairwise

import numpy as np
import pytest
from helpers import assert_agrees, run_mission
from hypothesis import given, settings
from hypothesis import strategies as st
from invariants import assert_sound
from pytest import approx

import desim
from desim.flight.drones import Cost
from desim.planning.actions import VehicleState, can_land_at
from desim.planning.pads import Pad
from desim.scenarios import survivor_mission

# Served, its standard error, and visits, from a separate implementation.
REFERENCE = {
    "noma_pa": [(5496, 8, 299.6), (5491, 9, 302.0), (5492, 9, 302.0)],
    "noma_equal": [(3105, 3, 235.6), (3408.5, 1.5, 257.0), (3413.4, 1.5, 257.4)],
    "fdma": [(2503, 1, 259.8), (2899, 1, 297.9), (2903.5, 1, 298.2)],
    "tdma": [(5483, 8, 298.9), (5473, 9, 301.3), (5477, 9, 301.3)],
}
PAPERS = ["ucb", "bucb1", "bucb2"]


def nothing(mission):
    pass


@pytest.mark.parametrize("access", REFERENCE)
def test_reference_results(access):
    result = desim.run("survivor_mission", {"access": access}, policies=PAPERS, runs=80, trace=[])
    for policy, (served, error, visits) in zip(PAPERS, REFERENCE[access], strict=True):
        assert_agrees(result.values("served", policy), served, error)
        assert_agrees(result.values("visits", policy), visits, 0.1)


@pytest.mark.parametrize(
    ("access", "served", "error"), [("noma_pa", 5596, 9), ("noma_equal", 4084, 2)]
)
def test_reference_results_at_10_dbm(access, served, error):
    changes = {"access": access, "power_dbm": 10}
    result = desim.run("survivor_mission", changes, policies="bucb1", runs=80, trace=[])
    assert_agrees(result.values("served", "bucb1"), served, error)


@pytest.mark.parametrize(
    ("policy", "row"),
    [
        ("bucb1", [(4151, 29), (11702, 107), (6978, 77), (573, 6), (194.9, 0.3), (808, 2)]),
        ("patrol", [(5656, 51), (11708, 107), (5524, 52), (528, 5), (205, 0), (900, 1)]),
    ],
)
def test_reference_results_with_waiting_demand(policy, row):
    result = desim.run(
        "survivor_mission", {"demand": "waiting"}, policies=policy, runs=80, trace=[]
    )
    metrics = "served", "raised", "expired", "still_waiting", "visits", "mean_wait_s"
    for metric, expected in zip(metrics, row, strict=True):
        assert_agrees(result.values(metric, policy), *expected)


def test_reference_leg_and_round():
    drone, graph = desim.PaperDrone(), desim.lattice(25, 100)
    assert drone.turn(90, 100) == approx((2, 0.664952))
    assert drone.fly(100, 0) == approx((18, 36))
    assert graph.positions[:6] == [(0, 0), (100, 0), (0, 100), (-100, 0), (0, -100), (100, 100)]
    tour = [graph.positions[c] for c in [*graph.tour((0, 0), np.arange(25)), 0]]
    assert sum(math.dist(*leg) for leg in pairwise(tour)) == approx(2683, abs=0.5)
    assert [graph.turn_deg(170, bearing) for bearing in (170, -170, -10, 80)] == [0, 20, 180, 90]


@pytest.mark.parametrize("policy", ["patrol", "bucb1"])
@pytest.mark.parametrize("reserve_j", [30_000, 2_000])
def test_a_lone_uav_flies_down_to_its_reserve_and_no_further(policy, reserve_j):
    def build(settings):
        paper = survivor_mission.build(settings)
        parts = {name: getattr(paper, name) for name in ("residents", "demand", "radio", "drone")}
        battery = desim.Battery(50_000, reserve_j=reserve_j)
        mission = desim.Mission(paper.graph, battery=battery, **parts)
        mission.add_policies(paper.policies)
        return mission

    result = desim.run(desim.Scenario(survivor_mission.Settings, build), policies=policy, runs=1)
    left_j = 50_000 - result.values("energy_j", policy)[0]
    assert reserve_j <= left_j < reserve_j + 1000  # a visit and its legs take less than that


def test_holding_time_counts():
    result = run_mission(nothing, clusters=2, speed_km_h=18, request_probability=0)
    rows = result.trace().schedule("uav")[:4]
    assert rows["activity"].tolist() == ["hover", "turn", "fly", "hover"]
    assert (rows["end_s"][3] - rows["start_s"][2], rows["energy_j"][2:].sum()) == approx((140, 520))


def test_a_transmission_adds_its_power_times_its_time():
    quiet, busy = (
        run_mission(nothing, demand="waiting", deadline_s=3000, request_interval_s=interval_s)
        for interval_s in (1e9, 3600)
    )
    rows = busy.schedule.query("activity == 'transmit'")
    extra_j = busy.runs["energy_j"] - quiet.runs["energy_j"]
    assert extra_j[0] == approx(10 * (rows["end_s"] - rows["start_s"]).sum())
    assert extra_j[0] > 0


@pytest.mark.parametrize(("spare_j", "visits"), [(0.001, 2), (-1, 1)])
def test_one_joule_short_of_a_visit_and_the_way_home(spare_j, visits):
    trip_j = 0.6026 + 36 + 580 + desim.PaperDrone().turn(180, 100).joules + 36
    result = run_mission(nothing, battery_j=480 + trip_j + spare_j, request_probability=0)
    assert result.values("visits", "patrol") == visits
    assert_sound(result)


@pytest.mark.parametrize(("battery_j", "visits"), [(1000, 1), (100, 0)])
def test_the_printed_battery_pays_for_one_visit(battery_j, visits):
    result = run_mission(nothing, "all", battery_j=battery_j)
    assert (result.runs.query("policy in @PAPERS")["visits"] == visits).all()
    assert_sound(result)


def test_policies_meet_the_same_demand_on_a_clusters_nth_visit():
    alone = [run_mission(nothing, policy).choices for policy in ("ucb", "random")]
    numbered = [c.assign(nth=c.groupby("choice").cumcount()) for c in alone]
    both = numbered[0].merge(numbered[1], on=["choice", "nth"])
    assert len(both) > 30
    assert both["reward_x"].equals(both["reward_y"])


@pytest.mark.parametrize("demand", ["instant", "waiting"])
def test_a_surge_raises_demand_in_its_cluster_alone(demand):
    def surge(mission):
        mission.at(0, mission.surge, "cluster 3", factor=3)

    calm, surging = (run_mission(c, runs=5, demand=demand).service for c in (nothing, surge))
    growth = surging.eval("served / visits") / calm.eval("served / visits")
    assert growth.pop(3) == approx(3, rel=0.2)
    assert growth.tolist() == approx([1] * 24, rel=0.03)


@pytest.mark.parametrize(("time_s", "last"), [(129, "fly"), (200, "hover"), (0, None)])
def test_a_recalled_uav_breaks_off_and_comes_home(time_s, last):
    result = run_mission(lambda mission: mission.at(time_s, mission["uav"].recall))
    assert_sound(result)
    rows = result.trace().schedule("uav")
    assert rows[rows["end_s"] == time_s]["activity"].tolist()[:1] == ([last] if last else [])
    if last == "fly":
        assert result.trace().position("uav", time_s) == (50, 0, 10)
        assert result.values("fly_j", "patrol") == approx(36)


def test_a_failed_uav_goes_on_after_its_repair_and_stays_down_without_one():
    def script(mission):
        mission.at(500, mission["uav"].fail)
        mission.at(900, mission["uav"].repair)

    assert_sound(repaired := run_mission(script))
    assert repaired.values("visits", "patrol") > 250
    lost = run_mission(lambda mission: mission.at(500, mission["uav"].fail))
    assert lost.runs[["visits", "duration_s"]].to_numpy().tolist() == [[4, 500]]


def test_the_uav_stops_at_a_pad_of_the_users_own():
    class Pad(desim.Station):
        def serve(self, uav):
            yield from uav.spend("charge", 100, watts=-50, place=self.name)

    result = run_mission(lambda m: m.add(Pad("pad", mobility=desim.Fixed(900, 50))), battery_j=9000)
    assert_sound(result)
    trace = result.trace()
    stops = trace.schedule("uav").query("activity == 'charge'")
    assert [trace.position("uav", time_s)[:2] for time_s in stops["start_s"]] == [(900, 50)] * 3
    assert trace.table("choices")["choice"].tolist().count("pad") == 3


def test_a_pad_that_fails_strands_nobody():
    def stops(fails_s):
        def add_pad(mission):
            pad = mission.add(desim.Station("pad", mobility=desim.Fixed(0, 900)))
            mission.at(fails_s, pad.fail)

        result = run_mission(add_pad, battery_j=12_000)
        assert_sound(result)
        return result.trace().schedule("uav").query("activity == 'recharge'")["start_s"].tolist()

    first_s, *later_s = stops(fails_s=1e6)
    assert len(later_s) == 2
    assert stops(fails_s=0) == stops(fails_s=first_s - 1) == []
    assert stops(fails_s=first_s + 1) == [first_s]  # a service under way is finished


@pytest.mark.parametrize(("left_j", "is_in_reach"), [(640, False), (680, True)])
def test_a_pad_is_in_reach_only_with_the_charge_to_come_back(left_j, is_in_reach):
    # 900 m at 20 km/h and 2 W take 324 J each way, and the turns about 11 J in all.
    problem = survivor_mission.build(survivor_mission.Settings()).problem()
    drone = VehicleState(0.0, (0.0, 0.0), 0.0, Cost(math.inf, left_j), 0.0, is_topped_up=False)
    assert can_land_at(problem, drone, Pad("pad", (0.0, 900.0))) == is_in_reach


def test_an_access_scheme_of_the_users_own():
    class OneAtATime(desim.Access):
        def rates(self, snr):
            return np.log2(1 + snr[0]) if len(snr) == 1 else 0.0

    result = run_mission(lambda mission: setattr(mission, "access", OneAtATime()))
    assert result.choices["reward"].max() == 1


def test_a_fleet_serves_more_and_never_shares_a_cluster():
    result = desim.run(
        "survivor_mission", {"demand": "waiting"}, vary={"uavs": [1, 3]}, policies="bucb1", runs=1
    )
    alone, fleet = result.runs["served"]
    assert alone * 1.5 < fleet <= result.runs["raised"][1]
    hovers = result.trace(uavs=3).schedule().query("activity == 'hover'").sort_values("start_s")
    assert not (hovers["start_s"] < hovers.groupby("place")["end_s"].shift() - 1e-9).any()


@settings(max_examples=20)
@given(
    st.fixed_dictionaries(
        {
            "clusters": st.integers(1, 30),
            "uavs": st.sampled_from([1, 1, 4]),
            "battery_j": st.floats(1, 5000),  # with hover_s=5, more means thousands of plans a run
            "cell_m": st.sampled_from([1, 100, 3000]),
            "hover_s": st.sampled_from([5, 120]),
            "deadline_s": st.floats(1, 3000),
            "power_dbm": st.floats(-10, 50),
            "fewest_residents": st.sampled_from([0, 100]),
            "demand": st.sampled_from(["instant", "waiting"]),
            "access": st.sampled_from(list(REFERENCE)),
        }
    )
)
def test_invariants(changes):
    assert_sound(run_mission(nothing, "all", **changes))


@pytest.mark.parametrize("actions", [("recall", "fail", "repair"), ("fail", "recall", "repair")])
def test_a_recall_is_for_good(actions):
    def script(mission):
        for seconds, action in enumerate(actions):
            mission.at(500 + seconds, getattr(mission["uav"], action))

    assert_sound(result := run_mission(script))
    assert result.values("visits", "patrol") == 4


def test_a_repair_by_a_process_is_waited_for():
    def glitch(uav):
        uav.fail()
        yield uav.world.env.timeout(60)
        uav.repair()

    assert run_mission(lambda m: m.at(500, glitch, m["uav"])).values("visits", "patrol") > 250


def test_another_pad_is_used_when_the_chosen_one_fails():
    def stops(fails_s):
        def add_pads(mission):
            mission.add(desim.Station("far", mobility=desim.Fixed(0, 300), stops=2))
            near = mission.add(desim.Station("near", mobility=desim.Fixed(0, 30), stops=2))
            mission.at(fails_s, near.fail)

        result = run_mission(add_pads, battery_j=5000)
        assert_sound(result)
        return result.trace().schedule("uav").query("activity == 'recharge'")

    intact = stops(fails_s=1e6)
    assert (intact["place"].iloc[0], len(intact)) == ("near", 4)
    on_the_way_s = intact["start_s"].iloc[0] - 1
    assert stops(on_the_way_s)["place"].tolist() == ["far", "far"]


def test_a_service_that_never_ends_is_broken_off_for_the_deadline():
    class Stuck(desim.Station):
        def serve(self, uav):
            yield from uav.spend("wait", math.inf)

    stuck = {"mobility": desim.Fixed(100, 0)}
    result = run_mission(lambda m: m.add(Stuck("pad", **stuck)), battery_j=5000, demand="waiting")
    assert_sound(result)
    assert result.values("duration_s", "patrol") == approx(28_800)
