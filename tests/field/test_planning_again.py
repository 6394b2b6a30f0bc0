"""A day that begins at noon, the size of a fleet, and answers that cannot mislead."""

import math

import numpy as np
import pytest
from helpers import changed
from invariants import assert_sound
from pytest import approx

import desim
from desim.field.sizing import _fewest
from desim.scenarios import field_mission, survivor_mission

LAND = desim.LocalMap(37.0, 137.0)
NOON = {"first_takeoff": "12:00", "deadline_s": 7200}
# Each of these takes a sortie of its own.
EAST, NORTH, WEST = (8000, 0), (0, 8000), (-8000, 0)


@pytest.fixture
def plan(tmp_path):
    """Runs `field_mission` on sites that map a name to its place, people and last visit."""

    def run(sites, drones=None, change=lambda mission: None, options=(), **settings):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        has_visits = any(len(site) > 2 for site in sites.values())
        rows = ["name,lat,lon,people" + ",last_visit" * has_visits]
        for name, (place, *cells) in sites.items():
            rows.append(
                ",".join(
                    map(str, [name, *(LAND.to_lat_lon(*place) if place else ("", "")), *cells])
                )
            )
        (folder / "sites.csv").write_text("\n".join(rows))
        settings |= {"sites": folder / "sites.csv", "base_lat": 37, "base_lon": 137}
        if drones:
            settings["fleet"] = folder / "fleet.csv"
            settings["fleet"].write_text(f"name,ready,charge_pct\n{drones}")
        return desim.run(changed(field_mission, change), settings, **{"runs": 1} | dict(options))

    return run


def visits(result):
    return result.choices.query("step > 0")


def value(result, metric, **case):
    return result.values(metric, "planner", **case)[0]


def test_gaps_count_from_the_last_visit_and_the_longest_wait_goes_first(plan):
    sites = {"Town": (EAST, 900, "11:30"), "Farm": (NORTH, 5, "7:10"), "Camp": (WEST, 50, "9:30")}
    result = plan(sites, options={"runs": 2}, **NOON)
    first = visits(result).drop_duplicates("choice")
    assert first["choice"].tolist() == ["Farm", "Camp", "Town"]
    assert value(result, "longest_gap_s") == approx(290 * 60 + first["time_s"].iloc[0])
    assert value(result, "sites_late") == 0  # no drone could have been at the farm in time
    verdict, overdue, *_, last = result.manifest["answers"]
    assert verdict.startswith("The wait is longer than the 4 h asked for, up to 5 h 2 min, for 5 ")
    assert "From 12:00 to 14:00" in verdict
    assert overdue.startswith("Overdue already at 12:00: Farm.")
    assert last.startswith("Next, ")
    minutes = visits(result).groupby("choice")["time_s"].max()[list(sites)] // 60
    assert result.service["last_visit"].tolist() == [
        f"{12 + m // 60:.0f}:{m % 60:02.0f}" for m in minutes
    ]


def test_a_site_without_a_visit_is_overdue(plan):
    result = plan({"Town": (EAST, 900, "8:05"), "Farm": (NORTH, 5, "")}, **NOON)
    assert visits(result)["choice"].iloc[0] == "Farm"
    assert result.sites["overdue"].tolist() == [False, True]


@pytest.mark.parametrize(("visit", "is_overdue"), [("7:00", True), ("8:20", False)])
def test_the_longest_wait_goes_first_though_it_lies_between_the_others(plan, visit, is_overdue):
    missions = []
    sites = {
        "Left": ((1200, 700), 50, "11:50"),
        "Tip": ((2000, 0), 50, visit),
        "Right": ((1200, -700), 50, "11:50"),
    }
    result = plan(sites, change=missions.append, first_takeoff="12:00", deadline_s=1500)
    assert visits(result)["choice"].iloc[0] == "Tip"
    assert missions[0].problem().priorities.tolist() == [0, is_overdue, 0]


def test_a_drone_that_is_not_ready_has_no_share_of_the_patrol(plan):
    sites = {"A": ((900, 0), 50), "B": ((0, 900), 50)}
    result = plan(
        sites, "Kite,,100\nLate,15:00,100", options={"policies": "patrol"}, deadline_s=900
    )
    assert set(visits(result)["choice"]) == {"A", "B"}


def test_a_visit_can_be_broken_off_after_its_site_has_closed():
    def script(mission):
        mission.at(0.01, mission.surge, 0, 0)
        mission.at(0.02, mission["uav"].fail)

    crowd = {"clusters": 1, "fewest_residents": 100, "access": "fdma", "demand": "waiting"}
    run = desim.run(changed(survivor_mission, script), crowd, policies="patrol", runs=1).runs
    assert run["served"][0] == 0
    assert run["raised"][0] == run["expired"][0] + run["still_waiting"][0] > 0


def test_the_last_visit_has_served_the_requests_before_it(plan):
    sites = {"Seen": ((500, 0), 4000, "11:00"), "Unseen": ((0, 500), 4000, "")}
    raised = plan(sites, first_takeoff="12:00", deadline_s=1).service["raised"]
    assert raised.tolist() == approx([1000, 4000], rel=0.1)  # one request each in four hours


@pytest.mark.parametrize("least_pct", [21, 0])
def test_drones_begin_as_the_fleet_table_says(plan, least_pct):
    sites = {"A": (EAST, 50), "B": (NORTH, 50), "C": (WEST, 50)}
    result = plan(sites, f"Low,now,35\nLate,12:30,100\nFlat,9:00,{least_pct}", **NOON)
    if least_pct:  # the invariants take any charge under the reserve for a fault
        assert_sound(result)
    assert result.manifest["settings"]["uavs"] == 3
    takeoffs_s = result.sorties.groupby("node")["takeoff_s"].min()
    assert takeoffs_s["Late"] == approx(1800, abs=60)
    assert sorted(takeoffs_s[["Low", "Flat"]]) == approx([300, 600], abs=60)  # one swap bay
    assert result.sorties["charge_left_share"].min() >= 0.2


def test_a_partly_charged_drone_flies_rather_than_wait_for_a_charger(plan):
    sites = {str(n): ((3000 * math.cos(n), 3000 * math.sin(n)), 50) for n in range(4)}
    result = plan(sites, "Kite,,60", spare_batteries=0, first_takeoff="noon", deadline_s=3000)
    assert result.sorties["takeoff_s"].tolist() == [0]
    assert result.waypoints["battery_j"][0] == approx(0.6 * 526 * 3600)
    assert result.sorties["charge_left_share"][0] >= 0.2


@pytest.mark.parametrize(
    ("visit", "drones", "settings", "fault"),
    [
        ("12:20", None, NOON, "last visit to A, at 12:20, is after first_takeoff=12:00"),
        ("2024-01-12 08:00", None, {"first_takeoff": "2024-01-11 12:00"}, "08:00 tomorrow"),
        ("8", None, NOON, "line 2, last_visit: '8' does not give one time"),
        ("", None, {"first_takeoff": "25:00"}, "first_takeoff: .* no time of day"),
        ("", "K,1:00,100", {"first_takeoff": "22:00"}, "today or tomorrow"),
        ("", "K,,100", {"uavs": "auto"}, "leave out uavs=auto"),
        ("", None, {"uavs": "many"}, "from 1 to 200, or auto"),
        ("", None, {"terrain": "N44W072.hgt"}, "goes in elevation"),
    ],
)
def test_bad_input_gets_its_cause(plan, visit, drones, settings, fault):
    with pytest.raises(desim.InputError, match=fault):
        plan({"A": (EAST, 5, visit)}, drones, **settings)


def test_a_site_without_coordinates_counts_as_not_reached(plan):
    result = plan({"Camp": ((900, 0), 50), "Hospital": (None, 900)}, deadline_s=1000)
    verdict, base, _ = result.manifest["answers"]
    assert verdict.startswith("No visit goes to 900 people at 1 site: Hospital (no coordinates).")
    assert "50 of 950 people are in range" in base
    assert (value(result, "people_missed"), value(result, "sites_missed")) == (900, 1)


@pytest.mark.parametrize("policy", ["planner", "patrol"])
def test_a_surge_of_zero_closes_a_site(plan, policy):
    def close(mission):
        mission.at(0, mission.surge, "Shut", 0)
        mission.at(0, mission.surge, "Pause", 0, for_s=3000)

    sites = {"Shut": ((900, 0), 500), "Pause": ((0, 900), 500)}
    result = plan(sites, change=close, options={"policies": policy}, deadline_s=4000)
    assert set(visits(result)["choice"]) == {"Pause"}
    assert 3000 < visits(result)["time_s"].min() < 3200
    assert result.service["raised"][0] == 0
    assert result.values("sites_missed", policy) == 0
    assert result.values("longest_gap_s", policy) < 1000
    assert "Closed, and so left out: Shut." in result.manifest["answers"]


def test_the_papers_uav_passes_over_a_closed_cluster():
    scenario = changed(survivor_mission, lambda mission: mission.at(0, mission.surge, 1, 0))
    result = desim.run(scenario, {"clusters": 4, "battery_j": 9000}, policies="ucb", runs=1)
    assert result.service["visits"].astype(bool).tolist() == [True, False, True, True]


def test_a_calm_day_names_just_the_sites_that_a_light_wind_loses(plan):
    sites = {f"{km}km": ((0, 1000 * km), 10) for km in range(8, 15)}
    calm = plan(sites, deadline_s=1)
    windy = plan(sites, deadline_s=1, wind_m_s=3, options={"vary": {"wind_from_deg": [0, 90, 180]}})
    in_any_wind = windy.sites.groupby("name", sort=False)["reachable"].all().to_numpy()
    lost = calm.sites["name"][calm.sites["reachable"] & ~in_any_wind]
    (warning,) = [words for words in calm.manifest["answers"] if words.startswith("A wind of 3")]
    assert len(lost)
    assert warning.endswith(f": {', '.join(lost)}.")


def test_the_chargers_that_a_day_uses_are_enough_for_it(plan):
    sites = {"A": (EAST, 50), "B": (NORTH, 50), "C": (WEST, 50)}
    day = {"options": {"policies": "patrol"}, "deadline_s": 14_400}
    free = plan(sites, **day)
    packs, chargers = (int(free.runs[name][0]) for name in ("batteries", "chargers_used"))
    assert f"and {chargers} chargers" in free.manifest["answers"][0]
    just, short = (
        plan(sites, spare_batteries=packs - 1, chargers=chargers - n, **day) for n in (0, 1)
    )
    assert just.sorties["takeoff_s"].tolist() == approx(free.sorties["takeoff_s"].tolist())
    assert short.sorties["takeoff_s"].tolist() != approx(free.sorties["takeoff_s"].tolist())


def test_more_equipment_in_nanao_does_no_worse_or_the_answer_gives_the_trade(shared_data):
    def run(vary, **settings):
        settings["sites"] = shared_data / "places" / "nanao_open_shelters_2024-01-11.csv"
        return desim.run("field_mission", settings, vary=vary, runs=1, trace=[])

    drones = run({"uavs": [2, 3]}, spare_batteries=2, chargers=2)
    assert value(drones, "served", uavs=3) >= value(drones, "served", uavs=2)
    assert value(drones, "longest_gap_s", uavs=3) <= value(drones, "longest_gap_s", uavs=2)
    chargers = run({"chargers": [1, 2]}, spare_batteries=4)
    loss = 1 - value(chargers, "served", chargers=2) / value(chargers, "served", chargers=1)
    (trade,) = [words for words in chargers.manifest["answers"] if "fewer requests" in words]
    assert f"serves {100 * loss:.0f} % fewer requests" in trade
    assert "1 charger, in exchange for shorter waits" in trade


@pytest.mark.parametrize("least", range(12))
def test_the_search_finds_the_least_count(least):
    assert _fewest(lambda count: count >= least, 2, 10) == (max(least, 2) if least <= 10 else None)


def test_the_fleet_that_auto_finds_is_enough_and_one_less_of_anything_is_not(plan):
    sites = {"A": ((7000, 0), 50), "B": ((0, 7000), 50), "C": ((-7000, 0), 50)}
    day = {"revisit_s": 4500, "deadline_s": 9000, "request_interval_s": 1e7}
    result = plan(sites, uavs="auto", **day)
    sizes = result.table("fleet_sizes").set_index("condition")
    fleet = sizes.loc["as set", ["uavs", "spare_batteries", "chargers"]].to_dict()
    assert fleet.items() <= result.manifest["settings"].items()
    assert fleet["uavs"] == 2  # a round of three sorties takes one drone an hour and a half
    assert value(result, "longest_gap_s") <= 4500
    for name in filter(fleet.get, fleet):
        assert value(plan(sites, **day, **fleet | {name: fleet[name] - 1}), "longest_gap_s") > 4500
    assert sizes["uavs"].to_dict() == {"as set": 2, "failure": 3, "wind": 2, "wind and failure": 3}
    assert (
        "To bear the failure of one drone too, it takes 3 drones" in result.manifest["answers"][1]
    )


def test_auto_says_which_sites_no_fleet_can_keep_and_why(plan):
    result = plan(
        {"Near": ((300, 0), 5), "Far": (EAST, 5)}, uavs="auto", revisit_s=500, deadline_s=900
    )
    words = result.manifest["answers"][1]
    assert words.startswith("No fleet of up to")
    assert "too long at Far, as a flight there and back takes" in words


def test_the_base_of_many_sites_is_within_a_hair_of_the_best(monkeypatch):
    from desim.field import survey

    settings = field_mission.Settings(wind_m_s=5, elevation="flat")
    parts = field_mission.parts(settings, field_mission.read_area(settings))
    xy = np.random.default_rng(0).normal(0, 7000, (300, 2))
    graph = desim.ClusterGraph.of(list(map(str, range(300))), xy)
    problem = desim.Survey(
        graph, **parts | {"residents": desim.Residents(counts=[1] * 300)}
    )._problem
    _, exact = survey.best_base.__wrapped__(problem, tie=0)
    monkeypatch.setattr(survey, "_PAIRS_AT_ONCE", 50_000)
    _, looked_up = survey.best_base.__wrapped__(problem, tie=0)
    assert 0.99 * exact.people <= looked_up.people <= exact.people < 300
