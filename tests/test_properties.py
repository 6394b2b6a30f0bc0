"""What must hold in every built-in scenario, whatever fails and whenever it does.

Each seed draws a scenario's settings and a script of faults. The script alone then says who is
down at any moment, which is what the results are held to.
"""

import importlib
import math
from typing import NamedTuple

import numpy as np
import pytest
from helpers import changed
from pytest import approx

import desim
from desim.experiments.catalogue import built_in
from desim.kernel.clock import SAME_INSTANT
from desim.scenarios import field_mission

SEEDS = range(3)
ROUNDING = 1e-6


def pick(rng, *values):
    return values[rng.integers(len(values))]


def slots(rng):
    slot_s = pick(rng, 0.7, 5.0)
    return {
        "slots": int(rng.integers(600, 1200)),
        "slot_s": slot_s,
        "handover_s": pick(rng, 0, slot_s / 2),
        "users": pick(rng, 1, 3, 12),
    }


def paper_scene(rng):
    return slots(rng) | {"range_m": pick(rng, None, 300), "uav_endurance_s": rng.uniform(100, 900)}


def cells(rng):
    return slots(rng) | {
        "uavs": pick(rng, 2, 5),
        "battery_wh": pick(rng, 30, 150),
        "compare": pick(rng, "users", "uavs", "both"),
        "shadowing_db": pick(rng, 0, 6),
    }


def paper_mission(rng):
    return {
        "uavs": pick(rng, 1, 2, 4),
        "clusters": pick(rng, 3, 16),
        "demand": pick(rng, "instant", "waiting"),
        "access": pick(rng, "noma_pa", "noma_equal", "fdma", "tdma"),
        "battery_j": rng.uniform(2e4, 8e4),
    }


def field_day(rng):
    return {
        "uavs": pick(rng, 1, 2, 3),
        "deadline_s": rng.uniform(3, 7) * 3600,
        "wind_m_s": rng.uniform(0, 6),
        "wind_from_deg": rng.uniform(0, 360),
        "spare_batteries": pick(rng, None, 1, 3),
        "chargers": pick(rng, None, 1),
    }


NETWORKS = {
    "node_selection": paper_scene,
    "outage": paper_scene,
    "leo_access": lambda rng: slots(rng) | {"walker_satellites": 144},
    "measured_links": lambda rng: {"handover_s": pick(rng, 0, 0.5)},
    "uav_cells": cells,
}
MISSIONS = {
    "survivor_mission": paper_mission,
    "field_mission": field_day,
    "disaster_network": lambda rng: field_day(rng) | {"slot_s": 30, "backhaul_share": 0.003},
}

OTHERS = {
    "store_and_forward": lambda rng: {
        "duration_s": 3000,
        "villagers": 3,
        "distance_m": 900,
        "message_mbit": 20,
        "buffer_mbit": 200,
        "life_s": 1500,
    },
    "towers_down": lambda rng: {"duration_h": 6},
}


class Fault(NamedTuple):
    time_s: float
    node: str
    action: str
    args: tuple = ()


def draw_faults(rng, world):
    """Twenty faults. Each kind of node is as likely to be hit as any other."""
    kinds = {}
    for node in world.nodes.values():
        kinds.setdefault(type(node), []).append(node)
    span_s = world.slots * world.slot_s if isinstance(world, desim.Network) else world.duration_s
    span_s = span_s if span_s < math.inf else 10_000
    faults = []
    for time_s in np.sort(rng.uniform(0, span_s, 20)).tolist():
        node = pick(rng, *pick(rng, *kinds.values()))
        action = pick(rng, "glitch", "glitch", "fail", "fade", "recall", "wind")
        # Some faults last for seconds, and so catch a node in the midst of its answer.
        for_s = math.exp(rng.uniform(0, math.log(span_s / 5)))
        if action == "glitch":
            faults.append(Fault(time_s, node.name, "fail", (for_s,)))
        elif action == "fail":
            faults.append(Fault(time_s, node.name, "fail", (math.inf,)))
            if time_s < span_s / 2 or rng.random() < 0.5:
                faults.append(Fault(time_s + for_s, node.name, "repair"))
        elif action == "recall" and hasattr(node, "recall") and time_s > span_s / 2:
            faults.append(Fault(time_s, node.name, "recall"))
        elif action == "wind" and isinstance(getattr(world, "drone", None), desim.Multirotor):
            faults.append(
                Fault(time_s, "", "change_wind", (rng.uniform(0, 7), rng.uniform(0, 360)))
            )
        else:
            faults.append(Fault(time_s, node.name, "fade", (pick(rng, 0, 10, 40),)))
    return sorted(faults)


def run_with_faults(name, seed, policies):
    rng = np.random.default_rng([seed, *name.encode()])
    settings = (NETWORKS | MISSIONS | OTHERS)[name](rng)
    module = importlib.import_module(f"desim.scenarios.{name}")
    faults = []

    def add_faults(world):
        if not faults:
            faults.extend(draw_faults(rng, world))
        for time_s, node, action, args in faults:
            world.at(time_s, getattr(world[node] if node else world, action), *args)

    def build(settings, rng):
        takes_rng = name in ("uav_cells", "store_and_forward")
        world = module.build(settings, rng) if takes_rng else module.build(settings)
        add_faults(world)
        return world

    scenario = desim.Scenario(module.Settings, build)
    result = desim.run(scenario, settings, policies=policies, runs=1, seed=seed)
    if name in ("outage", "disaster_network"):  # their own scripts also fail and repair these
        faults = [fault for fault in faults if not fault.node.startswith("bs")]
    return result, faults


def spells_down(faults):
    """(node, from, until) for each failure, which lasts for its time or until a repair."""
    for time_s, node, action, args in faults:
        if action == "fail":
            repairs_s = [f.time_s for f in faults if f[1:3] == (node, "repair") and f[0] > time_s]
            yield node, time_s, min([time_s + args[0], *repairs_s])


def between(times_s, start_s, end_s):
    return (start_s + ROUNDING < times_s) & (times_s < end_s - ROUNDING)


def assert_nodes_are_sound(trace, faults):
    """Energy is conserved, and a node that is down draws none."""
    rows = trace.schedule()
    assert (rows["start_s"] <= rows["end_s"]).all()
    assert (rows["end_s"] <= trace.end_s + ROUNDING).all()
    for node in trace.table("nodes").dropna(subset="capacity_j").itertuples():
        own = rows[(rows["node"] == node.node) & (rows["activity"] != "backhaul")]
        assert own["battery_j"].between(0, node.capacity_j).all()
        left_j = node.initial_j - own["energy_j"].sum() + own["charged_j"].sum()
        last_j = own["battery_j"][own["end_s"] == own["end_s"].max()].to_numpy()
        assert own.empty or np.abs(last_j - left_j).min() < ROUNDING * node.capacity_j
    for node, start_s, end_s in spells_down(faults):
        drawing = rows[(rows["node"] == node) & (rows["energy_j"] > 0)]
        overlap_s = drawing["end_s"].clip(upper=end_s) - drawing["start_s"].clip(lower=start_s)
        assert (overlap_s < ROUNDING).all(), node


def assert_links_are_sound(trace, links, settings, faults):
    """No link has an end that is down, and only a link has a rate."""
    times_s = links["time_s"] + SAME_INSTANT * settings.get("slot_s", 1)
    for node, start_s, end_s in spells_down(faults):
        during = links[between(times_s, start_s, end_s)]
        assert not (during["choice"] == node).any(), node
        assert (during["choice"][during["node"] == node] == "").all(), node
    for node, start_s, end_s in trace.table("outages")[["node", "start_s", "end_s"]].to_numpy():
        assert not (links["choice"][between(times_s, start_s, end_s)] == node).any(), node
    assert (links["rate_bps_hz"] >= 0).all()
    assert (links["regret"] >= -ROUNDING).all()
    assert not links.loc[links["choice"] == "", ["rate_bps_hz", "reward", "covered"]].any(axis=None)


def assert_rates_are_shannons(links, settings):
    """A user gets an equal turn of its node, less the time of a handover."""
    crowd = links.groupby(["step", "choice"])["node"].transform("size")
    has_moved = links["choice"] != links.groupby("node")["choice"].shift().fillna(links["choice"])
    kept = 1 - has_moved * settings["handover_s"] / settings.get("slot_s", 1)
    whole = np.log2(1 + 10 ** (links["sinr_db"].astype(float) / 10)).fillna(0)
    np.testing.assert_allclose(links["rate_bps_hz"], whole * kept / crowd, rtol=1e-4, atol=1e-6)
    return (has_moved & (links["choice"] != "")).sum()


def assert_drones_are_sound(trace, run, settings, faults):
    rows = trace.schedule()
    uavs = trace.table("nodes").query("kind == 'MissionUAV'")
    assert rows["energy_j"][rows["node"].isin(uavs["node"])].sum() == approx(run["energy_j"])
    for uav in uavs.itertuples():
        own = rows[
            (rows["node"] == uav.node) & ~rows["activity"].isin(["transmit", "backhaul", "send"])
        ]
        assert (own["start_s"].to_numpy()[1:] >= own["end_s"].to_numpy()[:-1] - ROUNDING).all()
        # Only a failure or a new wind can keep a drone from home, or cost it its reserve.
        upsets = {(uav.node, "fail"), ("", "change_wind")}
        if not any(fault[1:3] in upsets for fault in faults):
            assert (own["battery_j"] >= uav.reserve_j - ROUNDING).all()
            assert trace.position(uav.node, trace.end_s) == approx(trace.position(uav.node, 0))
    hovers = rows.query("activity == 'hover' and place != ''").sort_values("start_s")
    assert not (hovers["start_s"] < hovers.groupby("place")["end_s"].shift() - ROUNDING).any()

    for node, start_s, end_s in spells_down(faults):
        swaps = rows[(rows["activity"] == "swap") & (rows["place"] == node)]
        assert not between(swaps["start_s"], start_s, end_s).any(), node


def assert_requests_are_sound(trace, run, settings, faults):
    """Each request has one fate, and a drone that is down or recalled makes no visit."""
    visits = trace.table("choices").query("agent == 'visit' and step > 0")
    assert (len(visits), visits["reward"].sum()) == (run["visits"], run["served"])
    recalls = [(f.node, f.time_s, math.inf) for f in faults if f.action == "recall"]
    for node, start_s, end_s in [*spells_down(faults), *recalls]:
        assert not between(visits["time_s"][visits["node"] == node], start_s, end_s).any(), node
    if settings["demand"] == "waiting":
        fates = [run.get(fate, 0) for fate in ("served", "undelivered", "expired", "still_waiting")]
        assert min(fates) >= 0
        assert sum(fates) == run["raised"]
        on_board_s = settings["deadline_s"] * ("undelivered" in run)  # the wait goes on there
        assert 0 <= run["mean_wait_all_s"] <= settings["patience_s"] + on_board_s
        assert (visits["time_s"] <= settings["deadline_s"]).all()


def test_every_scenario_is_tried():
    assert set(NETWORKS | MISSIONS | OTHERS) == set(built_in())


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_through_random_faults(name, seed):
    result, faults = run_with_faults(name, seed, ["ucb", "tracker"])
    settings = result.manifest["settings"]
    for run in result.runs.to_dict("records"):
        trace = result.trace(run["policy"])
        links = trace.table("choices").query("agent == 'link'")
        assert_nodes_are_sound(trace, faults)
        assert_links_are_sound(trace, links, settings, faults)
        handovers = assert_rates_are_shannons(links, settings)
        by_user = links.groupby("node")["rate_bps_hz"].mean()
        assert run["handovers"] == approx(handovers / len(by_user))
        assert run["regret"] == approx(links["regret"].sum() / len(by_user), rel=1e-4)
        assert run["throughput_bps_hz"] == approx(by_user.mean(), rel=1e-4)
        assert run["outage_share"] == approx((links["rate_bps_hz"] == 0).mean())
        assert run["coverage"] == approx(links["covered"].mean())
        jain = by_user.mean() ** 2 / (by_user**2).mean()
        assert run.get("fairness", 1) == approx(jain, rel=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", MISSIONS)
def test_a_mission_through_random_faults(name, seed):
    result, faults = run_with_faults(
        name, seed, ["planner", ("patrol", "bucb2", "random")[seed % 3]]
    )
    settings = result.manifest["settings"]
    for run in result.runs.to_dict("records"):
        trace = result.trace(run["policy"])
        assert_nodes_are_sound(trace, faults)
        assert_drones_are_sound(trace, run, settings, faults)
        assert_requests_are_sound(trace, run, settings, faults)
        if name == "disaster_network":
            links = trace.table("backhaul")
            assert_links_are_sound(trace, links, settings, faults)
            room_mbit = links["rate_bps_hz"] * 20 * settings["backhaul_share"] * settings["slot_s"]
            assert (links["carried_mbit"] <= room_mbit * (1 + ROUNDING)).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_messages_through_random_faults(seed):
    result, faults = run_with_faults("store_and_forward", seed, ["learning", "contact_graph"])
    for run in result.runs.to_dict("records"):
        trace = result.trace(run["policy"])
        assert_nodes_are_sound(trace, faults)
        messages, hops = trace.table("messages"), trace.table("hops")
        assert (messages["fate"] == "delivered").mean() == approx(run["delivered_share"])
        assert not (messages["delivered_s"] > messages["created_s"] + 1500).any()
        for node, start_s, end_s in spells_down(faults):
            own = hops[(hops["sender"] == node) | (hops["receiver"] == node)]
            assert not between(own["start_s"], start_s, end_s).any(), node


def test_coverage_through_random_faults():
    result, faults = run_with_faults("towers_down", 0, None)
    assert_nodes_are_sound(result.trace(), faults)
    people = result.service["people"].sum()
    assert 0 < result.runs["people_covered"][0] <= people


@pytest.mark.parametrize("endurance_s", [601.3, 1000.1])
def test_rounding_never_empties_a_battery_that_just_lasts(endurance_s):
    changes = {"uav_endurance_s": endurance_s, "slots": 300, "slot_s": 50}
    trace = desim.run("node_selection", changes, policies="ucb", runs=1).trace()
    away = trace.table("outages").query("end_s < 15_000")
    assert (away["end_s"] - away["start_s"]).to_numpy() == approx(120)


def test_a_drone_that_came_down_over_the_base_stays_there_when_the_day_is_over():
    scenario = changed(field_mission, lambda m: m.at(10, m["uav"].fail, for_s=900))
    result = desim.run(scenario, {"deadline_s": 1000, "elevation": "flat"}, runs=1)
    assert result.runs.loc[0, ["visits", "sorties", "duration_s"]].tolist() == [0, 1, 910]
