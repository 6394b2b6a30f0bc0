import json

import numpy as np
import pandas as pd
import pytest
from helpers import changed
from hypothesis import given, settings
from hypothesis import strategies as st
from invariants import assert_sound
from pymavlink import mavwp
from pyproj import Geod
from pytest import approx

import desim
from desim.scenarios import disaster_network, field_mission


def test_a_day_is_a_series_of_sorties_with_swaps_that_end_full():
    result = desim.run("field_mission", policies="patrol", runs=1)
    assert_sound(result)
    sorties, swaps = result.sorties, result.schedule.query("activity == 'swap'")
    assert len(sorties) == len(swaps) + 1 == result.values("sorties", "patrol")
    assert (swaps["battery_j"] == 526 * 3600).all()
    assert (sorties["takeoff_s"] - sorties["landing_s"].shift())[1:].tolist() == approx(
        [300] * len(swaps)
    )
    assert sorties["charge_left_share"].min() >= 0.2


@pytest.mark.parametrize(("recharge_s", "batteries"), [(0, 1), (301, 2), (1e6, None)])
def test_batteries_rotate_through_the_charger(recharge_s, batteries):
    runs = desim.run("field_mission", {"recharge_s": recharge_s}, policies="patrol", runs=1).runs
    assert runs["batteries"][0] == (batteries or runs["sorties"][0])


def test_uavs_queue_for_a_swap_bay():
    result = desim.run("field_mission", {"uavs": 4, "swap_s": 1500}, policies="patrol", runs=1)
    assert_sound(result)
    swaps = result.schedule.query("activity == 'swap'").sort_values("start_s")
    assert (swaps["start_s"] >= swaps["end_s"].shift(fill_value=0)).all()
    assert "queue" in set(result.schedule["activity"])


def test_sites_out_of_range_are_named_and_plans_follow_the_simulation(tmp_path):
    sites = tmp_path / "sites.csv"
    rows = ["Camp,10,20,50", "=1+1,10.02,20,40", "Camp,10,20.03,30", "Far,11,20,20"]
    sites.write_text("\n".join(["name,lat,lon,people", *rows]))
    changes = {"sites": sites, "base_lat": 10, "base_lon": 20, "wind_m_s": 6, "altitude_m": 80}
    changes["elevation"] = "flat"
    out = tmp_path / "out"
    result = desim.run("field_mission", changes, policies="patrol", runs=1, out=out, report=False)
    assert "at 1 site: Far (out of range)" in result.manifest["answers"][0]
    assert pd.read_csv(out / "sites.csv")["reachable"].tolist() == [True, True, True, False]
    assert pd.read_csv(out / "sites.csv")["name"][1] == "'=1+1"
    assert desim.load(out).sites["name"][1] == "=1+1"
    routes = json.loads((out / "routes.geojson").read_text("utf-8"))["features"]
    assert len(routes) == len(list(out.rglob("*.plan"))) == len(result.sorties)

    loader = mavwp.MAVWPLoader()
    loader.load(str(out / "plans/patrol-run0/uav-sortie01.waypoints"))
    seconds, speed_m_s, (lat, lon) = 0, np.inf, (10, 20)
    for item in loader.wpoints[2:-1]:
        if item.command == 178:
            speed_m_s = item.param2
            continue
        assert item.z == 80
        seconds += Geod(ellps="WGS84").inv(lon, lat, item.y, item.x)[2] / speed_m_s + item.param1
        lat, lon = item.x, item.y
    flown = result.schedule[result.schedule["end_s"] <= result.sorties["landing_s"][0]]
    flown = flown.query("activity in ('fly', 'turn', 'hover')")
    gathering_s = flown["activity"].eq("fly").sum() * 12 / 2.5  # a plan omits this on each leg
    assert 0 < (flown["end_s"] - flown["start_s"]).sum() - seconds < gathering_s


def test_an_edited_site_list_is_read_again(tmp_path):
    sites = tmp_path / "sites.csv"
    for people in (5, 600):
        sites.write_text(f"name,lat,lon,people\nCamp,10,20,{people}\n")
        result = desim.run("field_mission", {"sites": sites}, policies="patrol", runs=1)
        assert result.sites["people"].tolist() == [people]


def test_the_nanao_shelters(shared_data):
    path = shared_data / "places" / "nanao_open_shelters_2024-01-11.csv"
    result = desim.run("field_mission", {"sites": path}, runs=1)
    assert_sound(result)
    assert (len(result.sites), result.sites["people"].sum()) == (28, 1888)
    assert (result.service["visits"][~result.sites["reachable"]] == 0).all()


@pytest.mark.parametrize("time_s", [10, 40, 300, 2300])
def test_a_real_drone_can_be_recalled_at_any_moment(time_s):
    scenario = changed(field_mission, lambda mission: mission.at(time_s, mission["uav"].recall))
    result = desim.run(scenario, {"wind_m_s": 5}, policies="patrol", runs=1)
    assert_sound(result)
    assert result.values("duration_s", "patrol") < time_s + 1200


@settings(max_examples=12)
@given(
    st.fixed_dictionaries(
        {
            "drone": st.sampled_from(list(desim.AIRFRAMES)),
            "uavs": st.sampled_from([1, 3]),
            "wind_m_s": st.floats(0, 10),  # a Matrice 100 may not fly in more
            "wind_from_deg": st.floats(0, 360),
            "reserve": st.floats(0, 0.5),
            "deadline_s": st.floats(1, 8000),
            "swap_s": st.sampled_from([0, 900]),
            "demand": st.sampled_from(["instant", "waiting"]),
        }
    ),
    st.sampled_from(["field_mission", "disaster_network"]),
)
def test_invariants(changes, scenario):
    policies = ["planner", "patrol", "bucb2", "random"]
    assert_sound(desim.run(scenario, changes, policies=policies, runs=1))


def test_a_request_counts_only_when_it_gets_through():
    def cut(mission):
        for node in mission.nodes.values():
            if node.channel:
                mission.at(5000, node.fail)

    alone, whole, broken = (
        desim.run(scenario, {"deadline_s": 12_000}, policies="patrol", runs=1)
        for scenario in ("field_mission", "disaster_network", changed(disaster_network, cut))
    )
    assert_sound(broken)
    collected = alone.values("served", "patrol")
    for result in (whole, broken):
        assert (
            result.values("served", "patrol") + result.values("undelivered", "patrol") == collected
        )
    assert set(broken.messages.query("delivered_s > 5000")["node"]) == {"base"}
    assert broken.values("mean_delay_s", "patrol") > whole.values("mean_delay_s", "patrol")


def test_the_backhaul_carries_no_more_than_its_rate():
    changes = {
        "backhaul_share": 0.001,
        "request_interval_s": 1e6,
        "patience_s": 1e6,
        "deadline_s": 9000,
    }
    result = desim.run("disaster_network", changes, policies="patrol", runs=1)
    slots = result.backhaul
    capacity_mbit = slots["rate_bps_hz"] * 20 * 0.001 * 10
    assert (slots["carried_mbit"] <= capacity_mbit + 1e-4).all()
    assert (slots["carried_mbit"] > capacity_mbit - 1e-4).any()
    sent_mbit = result.messages.query("fate == 'delivered' and node != 'base'")["mbit"].sum()
    assert 0 < sent_mbit <= slots["carried_mbit"].sum()
    assert (result.messages["node"] == "base").any()


def test_agents_use_only_satellites_above_the_mask():
    result = desim.run("leo_access", {"slots": 900, "mask_deg": 25}, policies="all", runs=2)
    trace = result.trace("oracle")
    chosen = result.choices.query("choice != ''").drop_duplicates(["choice", "time_s"])[::7]
    east, north, up = np.transpose(
        [trace.position(*row) for row in chosen[["choice", "time_s"]].to_numpy()]
    )
    assert np.degrees(np.arctan2(up, np.hypot(east, north))).min() > 24.9
    assert chosen["choice"].nunique() > 3
    assert (result.values("regret", "oracle") == 0).all()


def test_iridium_covers_nanao(shared_data):
    changes = {
        "orbits": shared_data / "orbits" / "iridium-NEXT_2019-03.tle",
        "start": "2019-03-10T09:00+09:00",
    }
    result = desim.run("leo_access", changes, policies="ucb", runs=1)
    assert result.values("outage_share", "ucb") <= 3 / 3600  # skyfield too has a 3 s dip to 9.95°
    assert result.passes["rise_utc"][0] == "2019-03-10T00:00:00Z"


@settings(max_examples=25)
@given(st.sampled_from(["uav", "base"]), st.floats(0, 2700), st.floats(0, 400))
def test_a_brief_fault_does_not_end_the_day(name, time_s, seconds):
    def fault(mission):
        mission.at(time_s, mission[name].fail)
        mission.at(time_s + seconds, mission[name].repair)

    result = desim.run(
        changed(field_mission, fault),
        {"deadline_s": 9000, "elevation": "flat"},
        policies="patrol",
        runs=1,
    )
    assert_sound(result)
    assert result.values("duration_s", "patrol") > 7500
    trace = result.trace()
    assert {
        trace.position("uav", time_s)[2] for time_s in result.choices.query("step > 0")["time_s"]
    } == {100}


@pytest.mark.parametrize("point", [(-2000, -4000), (-3500, 1500), (3000, 3000), (50_000, 0)])
def test_a_second_station_never_ends_the_day_and_its_sorties_have_plans(point, tmp_path):
    pad = {"mobility": desim.Fixed(*point)}
    scenario = changed(field_mission, lambda mission: mission.add(desim.SwapBay("pad", **pad)))
    result = desim.run(scenario, policies=["patrol", "random"], runs=1, out=tmp_path, report=False)
    assert_sound(result)
    assert result.runs["duration_s"].min() > 27_000
    routes = json.loads((tmp_path / "routes.geojson").read_text("utf-8"))["features"]
    assert len(routes) == len(result.sorties)
    for route in routes:
        lon, lat = route["geometry"]["coordinates"][-1]
        end = point if route["properties"]["route"].endswith("pad") else (0, 0)
        base = desim.LocalMap(*result.base.iloc[0])
        assert base.to_xy(lat, lon) == approx(end, abs=0.05)
    is_far = "'pad' is out of range" in result.manifest["notes"][-1]
    assert is_far == (point[0] > 20_000)
    # A pad in range need not be used: a drone stops there only if that is the quickest refill.
    assert not (is_far and result.sorties["route"].str.contains("pad").any())


@pytest.mark.parametrize("changes", [{"request_interval_s": 10}, {"patience_s": 1e8}])
def test_more_requests_than_can_be_carried_as_messages_are_refused(changes):
    with pytest.raises(desim.InputError, match="messages, and the limit is 3,000,000"):
        desim.run("disaster_network", changes, runs=1)
