"""A user's own policy, graph, UAV, station and script in a mission."""

import math

import networkx as nx
import numpy as np
import pytest
from helpers import run_mission
from pytest import approx

import desim
from desim.scenarios import disaster_network, survivor_mission


def with_policy(score, change=lambda mission: None, **settings):
    def add(mission):
        mission.add_policies({"own": type("Own", (desim.Policy,), {"score": score})()})
        change(mission)

    return run_mission(add, "own", **settings)


def test_an_own_policy_is_asked_from_the_start_and_a_first_pass_without_end_is_noted():
    own = with_policy(lambda self, view: -view.distance_m, clusters=400)
    assert set(own.choices["choice"]) == {"cluster 0"}
    (note,) = run_mission(lambda mission: None, "ucb", clusters=400).manifest["notes"]
    assert "never asked" in note


def test_an_own_policy_sees_distances_turns_and_the_battery():
    views = []

    def score(self, view):
        views.append((view.distance_m.ravel(), view.turn_deg.ravel(), view.charge_j, view.since_s))
        return desim.GoHome() if self.steps else np.arange(5) == 1  # the cluster to the east

    result = with_policy(score, clusters=5, request_probability=0, battery_j=9000)
    distances_m, turns_deg, charge_j, since_s = views[1]
    assert distances_m == approx([100, 0, 100 * 2**0.5, 200, 100 * 2**0.5])
    assert turns_deg == approx([180, 0, 135, 180, 135])
    assert charge_j == approx(9000 - 0.6026 - 36 - 480)
    assert since_s.ravel() == approx([math.inf, 120, *[math.inf] * 3])
    assert result.choices["choice"].tolist() == ["cluster 1", "home"]


def test_an_own_policy_may_wait_and_charge():
    orders = [desim.Wait(1000), None, desim.Charge(), None, desim.GoHome()]

    def score(self, view):
        return orders.pop(0) or -view.distance_m

    result = with_policy(score, lambda mission: mission.add(desim.Station("pad", service_s=50)))
    choices = result.choices[["time_s", "choice"]].to_numpy().tolist()
    assert choices == [
        [0, "wait"],
        [1000, "cluster 0"],
        [1120, "pad"],
        [1170, "cluster 0"],
        [1290, "home"],
    ]
    assert result.trace().state("uav", 1170).battery_j == 150_000


def test_only_the_edges_of_ones_own_graph_are_flown():
    corners = {"A": (0, 0), "B": (300, 0), "C": (300, 300), "D": (0, 300)}
    graph = nx.path_graph(corners)
    for name, position in corners.items():
        graph.nodes[name].update(name=name, position=position)

    def build(settings):
        paper = survivor_mission.build(settings)
        names = "residents", "demand", "radio", "drone", "battery"
        mission = desim.Mission(graph, **{name: getattr(paper, name) for name in names})
        mission.add_policies(paper.policies)
        return mission

    scenario = desim.Scenario(survivor_mission.Settings, build)
    trace = desim.run(scenario, {"battery_j": 30_000}, policies="random", runs=1).trace()
    names = {position: name for name, position in corners.items()}
    legs = trace.schedule("uav").query("activity == 'fly'")[["start_s", "end_s"]].to_numpy()
    flown = {frozenset(names[trace.position("uav", t)[:2]] for t in leg) for leg in legs}
    assert flown == set(map(frozenset, graph.edges))


@pytest.mark.parametrize("demand", ["instant", "waiting"])
def test_a_request_counts_once_however_often_its_visit_is_broken_off(demand):
    def flicker(mission):
        for time_s in range(1, 100):
            mission.at(time_s, mission["uav"].fail, for_s=0.5)
        mission.at(100, mission["uav"].recall)

    rare = {"request_interval_s": 1e8, "patience_s": 1e8}  # so that none is raised meanwhile
    calm, broken = (
        run_mission(change, clusters=1, demand=demand, message_mbit=1, **rare)
        for change in (lambda mission: mission.at(100, mission["uav"].recall), flicker)
    )
    assert 0 < broken.runs["served"][0] == calm.runs["served"][0]


def test_a_mission_ends_though_its_script_never_does():
    def script(mission):
        mission.every(60, mission["uav"].fade, 0)
        mission.at(500, mission["uav"].fail)

    assert run_mission(script).runs["duration_s"].tolist() == [500]


class Floodlit(desim.MissionUAV):
    def background(self):
        yield from self.spend("floodlight", math.inf, watts=3)


def test_the_uavs_class_can_be_replaced_and_its_own_load_is_budgeted():
    result = run_mission(lambda mission: setattr(mission, "uav_class", Floodlit), cell_m=1000)
    trace = result.trace()
    assert trace.table("nodes")["kind"].tolist() == ["Floodlit"]
    assert result.runs["energy_j"][0] > 3 * trace.end_s
    assert trace.position("uav", trace.end_s) == (0, 0, 10)
    assert not any("RESERVE" in note for note in result.manifest["notes"])


def test_a_load_that_breaks_the_reserve_is_said_loudly():
    def script(mission):
        mission.at(400, mission["uav"].spend, "heater", math.inf, watts=5000)

    assert any("RESERVE BROKEN" in note for note in run_mission(script).manifest["notes"])


def test_a_stations_recharge_without_yield_from_gets_a_note():
    class Pad(desim.Station):
        def serve(self, uav):
            uav.recharge(100)

    notes = run_mission(lambda mission: mission.add(Pad("pad")), battery_j=5000).manifest["notes"]
    assert any("uav.recharge(100)" in note and "own_mission.py, line" in note for note in notes)


@pytest.mark.parametrize(
    "change",
    [
        lambda m: setattr(m, "drone", desim.PaperDrone(fly_w=9)),
        lambda m: setattr(m, "battery", desim.Battery(20_000)),
        lambda m: setattr(m, "graph", desim.lattice(4, 100)),
        lambda m: setattr(m, "hover_s", 9),
        lambda m: setattr(m["uav"], "battery", desim.Battery(20_000)),
        lambda m: setattr(m["uav"], "channel", desim.PathLoss()),
        lambda m: setattr(m["uav"], "online", False),
        lambda m: m.at(5, setattr, m["uav"], "online", False),
        lambda m: m.at(5, setattr, m, "access", desim.Tdma()),
        lambda m: m.add(desim.User("user")),
    ],
)
def test_what_cannot_take_effect_is_an_error(change):
    with pytest.raises(desim.DesimError, match=r"cannot be assigned|no slots"):
        run_mission(change)


def test_a_surge_that_is_too_large_is_refused_before_the_run():
    def script(mission):
        mission.at(0, pytest.fail, "it ran")
        mission.at(20_000, mission.surge, 3, factor=1e6)

    with pytest.raises(desim.InputError, match="requests"):
        run_mission(script, demand="waiting")


def test_a_missions_channel_may_change_with_the_time():
    class Dusk(desim.Channel):
        def mean_snr(self, path):
            return 1e6 if path.time_s < 1000 else 0

    def build(settings):
        paper = survivor_mission.build(settings)
        parts = {name: getattr(paper, name) for name in ("residents", "demand", "drone", "battery")}
        mission = desim.Mission(paper.graph, radio=settings.make_radio(Dusk()), **parts)
        mission.add_policies(paper.policies)
        return mission

    scenario = desim.Scenario(survivor_mission.Settings, build)
    settings = {"clusters": 2, "battery_j": 9000, "fewest_residents": 100}
    choices = desim.run(scenario, settings, policies=["patrol", "random"], runs=1).choices
    assert (choices["reward"] > 0).equals(choices["time_s"] < 1000)


def test_what_is_added_to_the_backhaul_takes_effect():
    def build(settings):
        mission = disaster_network.build(settings)
        channel = desim.PathLoss(power_w=1e15)
        mast = mission.backhaul.add(desim.BaseStation("mast", channel=channel))
        mission.backhaul.at(300, mast.fail)
        return mission

    scenario = desim.Scenario(disaster_network.Settings, build)
    backhaul = desim.run(scenario, {"deadline_s": 1800, "backhaul": "oracle"}, runs=1).backhaul
    assert (backhaul["choice"] == "mast").equals(backhaul["time_s"] < 300)
