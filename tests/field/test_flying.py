"""Whole days of flying, judged from the files that a pilot would get."""

import json
import re
import zipfile
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import shapely
from helpers import changed
from plan_checker import Checker, charge_left, read_items, read_parameters
from pyproj import Geod
from pytest import approx

import desim
from desim.scenarios import field_mission

TWO_CAMPS = "name,lat,lon,people\nCamp,10,20,50\n<b>Far</b> & wide,10.03,20,400\n"
WPML = {"": "http://www.opengis.net/kml/2.2", "w": "http://www.dji.com/wpmz/1.0.2"}


def fly(folder, policy="patrol", script=lambda mission: None, **settings):
    scenario = changed(field_mission, script)
    desim.run(scenario, settings, policies=policy, runs=1, out=folder / "out", report=False)
    return desim.load(folder / "out")


def assert_flyable(result, policy, tile=None, zones=None):
    checker = Checker(result.folder / "plans" / f"{policy}-run0", tile, zones)
    settings = result.manifest["settings"]
    assert len(checker.flights) == len(result.sorties) > 0
    above_m = checker.heights_above_ground_m()
    assert 30 <= above_m.min() <= above_m.max() <= 120
    assert not zones or checker.least_distance_to_a_zone_m() > 14
    assert checker.faults_after_a_loss(settings["wind_m_s"], settings["wind_from_deg"]) == set()
    sorties = result.sorties.sort_values(["node", "sortie"])
    landings_s = [flight.time_s[-1] - 8 * 3600 for flight in checker.flights]
    assert landings_s == approx(sorties["landing_s"].tolist(), abs=15)
    return checker


@pytest.fixture
def camps(tmp_path):
    path = tmp_path / "sites.csv"
    path.write_text(TWO_CAMPS)
    return {"sites": path, "base_lat": 10, "base_lon": 20, "elevation": "flat", "deadline_s": 6000}


def write_zones(path, outlines):
    features = [
        {"type": "Feature", "properties": {"name": f"z{n}"}, "geometry": outline.__geo_interface__}
        for n, outline in enumerate(outlines)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


@pytest.mark.parametrize(("policy", "autopilot"), [("planner", "px4"), ("patrol", "ardupilot")])
def test_three_drones_over_the_new_hampshire_towns(shared_data, tmp_path, policy, autopilot):
    tile = shared_data / "terrain" / "N44W072.hgt"
    towns = shared_data / "places" / "new_hampshire_towns.csv"
    result = fly(tmp_path, policy, sites=towns, elevation=tile, uavs=3, autopilot=autopilot)
    checker = assert_flyable(result, policy, tile)
    homes = {flight.place[0] for flight in checker.flights}
    assert len(homes) == result.sorties["node"].nunique() > 1
    assert (
        30
        <= result.sorties["least_clearance_m"].min()
        <= checker.heights_above_ground_m().min() + 15
    )

    # Without the parameter file, the same replay finds that the way home leads through a hill.
    stock = Checker(result.folder / "plans" / f"{policy}-run0", tile, is_stock=True)
    stock.flights = sorted(stock.flights, key=lambda flight: -abs(flight.place).max())[:2]
    assert "ground" in dict(stock.faults_after_a_loss(points=8))


@pytest.fixture(scope="module")
def invented_tile(tmp_path_factory):
    row, column = np.mgrid[:1201, :1201]
    heights_m = (
        600 + 150 * np.sin(row / 9) * np.cos(column / 13) + 25 * np.sin(row / 2 + column / 3)
    )
    path = tmp_path_factory.mktemp("terrain") / "N44W072.hgt"
    heights_m.astype(">i2").tofile(path)
    return path


def write_coast(path, rng):
    """Random hills that fall to a deep sea. The middle of the tile is dry and level."""
    row, column = np.mgrid[-600:601, -600:601]
    waves = rng.normal(0, 0.07, (4, 2))
    heights_m = 70 * sum(np.sin(a * row + b * column + rng.uniform(0, 7)) for a, b in waves)
    near = np.exp(-((np.hypot(row, column) / 8) ** 4))
    heights_m = heights_m * (1 - near) + 20 * near
    (heights_m * np.where(heights_m < 0, 6, 1)).astype(">i2").tofile(path)
    return path


@pytest.mark.parametrize("seed", range(9))
def test_random_hills_coasts_zones_and_winds(tmp_path, invented_tile, seed):
    rng = np.random.default_rng(seed)
    places = rng.normal((44.5, -71.5), 0.02, (10, 2))
    rows = [f"s{n},{lat},{lon},{rng.integers(20, 400)}" for n, (lat, lon) in enumerate(places)]
    (tmp_path / "sites.csv").write_text("\n".join(["name,lat,lon,people", *rows]))
    blobs = [
        shapely.MultiPoint(rng.normal(at, 0.003, (5, 2))).convex_hull
        for at in rng.normal((-71.5, 44.5), 0.02, (10, 2))
    ]
    zones = write_zones(
        tmp_path / "zones.json",
        [b for b in blobs if b.distance(shapely.Point(-71.5, 44.5)) > 0.003],
    )
    policy = ("planner", "patrol", "random")[seed % 3]
    tile = (
        write_coast(tmp_path / "N44W072.hgt", rng) if seed > 4 else [None, invented_tile][seed % 2]
    )
    result = fly(
        tmp_path,
        policy,
        sites=tmp_path / "sites.csv",
        base_lat=44.5,
        base_lon=-71.5,
        elevation=tile or "flat",
        no_fly=zones,
        uavs=int(rng.integers(1, 6)),
        wind_m_s=rng.uniform(0, 8),
        wind_from_deg=rng.uniform(0, 360),
        deadline_s=8000,
        autopilot=("px4", "ardupilot")[seed // 2 % 2],
    )
    checker = assert_flyable(result, policy, tile, zones)
    assert not any(fence.intersects(checker.zones.buffer(-1)) for fence in checker.fences.values())


def test_without_an_elevation_there_are_routes_but_no_plans(tmp_path, camps):
    result = fly(tmp_path, **camps | {"elevation": None})
    assert result.manifest["exports"] == ["routes.geojson"]
    assert sum("elevation=flat" in note for note in result.manifest["notes"]) == 1


def test_the_sample_has_hills_and_a_zone_and_its_plans_are_not_for_flight(tmp_path):
    result = fly(tmp_path, deadline_s=9000)
    assert np.ptp(result.tracks["ground_m"]) > 100
    assert set(result.zones["zone"]) == {"Heliport"}
    sheet, _, *plans = sorted((result.folder / "plans").rglob("*.*"))
    assert "NOT FOR FLIGHT" in sheet.read_text("utf-8")
    assert plans and all("NOT-FOR-FLIGHT" in path.name for path in plans)


def test_the_sheet_names_each_file_and_keeps_names_as_text(tmp_path, camps):
    result = fly(tmp_path, **camps)
    sheet = (result.folder / "plans/patrol-run0/pilot.html").read_text("utf-8")
    assert "&lt;b&gt;Far&lt;/b&gt; &amp; wide" in sheet
    assert "2 batteries" in sheet
    assert "wide (2 min)" in sheet
    for row in result.sorties.itertuples():
        assert f"uav-sortie{row.sortie:02}" in sheet
        assert f"{int(100 * row.charge_left_share)}&nbsp;%" in sheet


@pytest.mark.parametrize(
    ("drone", "codes"), [("matrice_350", ["89", "65534"]), ("mavic_3_enterprise", ["77", "66"])]
)
def test_djis_file_holds_the_same_flight_as_the_plan(tmp_path, drone, codes):
    folder = fly(tmp_path, drone=drone, wind_m_s=5, deadline_s=3000).folder / "plans/patrol-run0"
    stem = "uav-sortie01-NOT-FOR-FLIGHT"
    expected = []
    for item in json.loads((folder / f"{stem}.plan").read_text())["mission"]["items"]:
        hold_s, speed_m_s, _, _, lat, lon, height_m = item["params"]
        if item["command"] == 178:
            expected[-1][-1] = speed_m_s  # DJI's speed is for the leg that leaves a waypoint
        elif item["command"] == 16:
            expected.append([lon, lat, height_m, hold_s, expected[-1][-1] if expected else None])
    with zipfile.ZipFile(folder / f"{stem}.kmz") as archive:
        assert archive.namelist() == ["wpmz/template.kml", "wpmz/waylines.wpml"]
        documents = [ElementTree.fromstring(archive.read(name)) for name in archive.namelist()]
    for document, height in zip(documents, ("w:height", "w:executeHeight"), strict=True):
        tags = ".//w:droneEnumValue", ".//w:payloadInfo/w:payloadEnumValue"
        assert [document.findtext(tag, None, WPML) for tag in tags] == codes
        assert document.findtext(".//w:finishAction", None, WPML) == "autoLand"
        assert document.findtext(".//w:exitOnRCLost", None, WPML) == "goContinue"
        assert document.findtext(".//w:executeRCLostAction", None, WPML) == "landing"
        assert "relativeToStartPoint" in set(document.itertext())
        flown = [
            [
                *map(float, mark.findtext("Point/coordinates", None, WPML).split(",")),
                *(
                    float(mark.findtext(tag, 0, WPML))
                    for tag in (height, ".//w:hoverTime", "w:waypointSpeed")
                ),
            ]
            for mark in document.iterfind(".//Placemark", WPML)
        ]
        assert flown == expected


@pytest.mark.parametrize(
    ("autopilot", "firmware", "fastest_m_s"), [("px4", 12, 12), ("ardupilot", 3, 20)]
)
def test_plans_keep_to_the_autopilot(tmp_path, camps, autopilot, firmware, fastest_m_s):
    result = fly(tmp_path, **camps, autopilot=autopilot, wind_m_s=9, wind_from_deg=0, drone="zeng")
    mission = json.loads((result.folder / "plans/patrol-run0/uav-sortie01.plan").read_text())[
        "mission"
    ]
    assert mission["firmwareType"] == firmware
    assert max(i["params"][1] for i in mission["items"] if i["command"] == 178) == fastest_m_s
    assert not list(result.folder.rglob("*.kmz"))


def test_repeated_stops_are_merged(tmp_path, camps):
    result = fly(tmp_path, "ucb", **camps, hover_s=1, demand="instant", request_probability=0.01)
    plans = [json.loads(path.read_text()) for path in result.folder.rglob("*.plan")]
    assert result.sorties["stops"].max() > 500
    assert len(plans) == len(result.sorties)
    assert max(len(plan["mission"]["items"]) for plan in plans) < 100


def test_sites_are_named_with_their_reasons_and_the_radius_is_a_fence(tmp_path, camps):
    camps["sites"].write_text(TWO_CAMPS + "Jail,9.99,20,30\nEdge,10,20.05,30\n")
    zones = write_zones(tmp_path / "zones.json", [shapely.Point(20, 9.99).buffer(0.002)])
    result = fly(tmp_path, **camps, no_fly=zones, radius_m=4000)
    assert result.sites["reason"].tolist() == [
        "",
        "",
        "inside the no-fly zone z0",
        "beyond radius_m=4000",
    ]
    assert all(name in result.manifest["answers"][0] for name in ("z0", "Jail"))
    lines = (result.folder / "plans/patrol-run0/uav-sortie01.fence.txt").read_text().splitlines()
    circles = [list(map(float, line.split("\t")[3:10])) for line in lines[1:]]
    assert circles[0] == [5003, 4025, 0, 0, 0, 10, 20]
    command, radius_m, *_, lat, lon = circles[1]
    assert (command, radius_m) == (5004, approx(222, abs=2))
    assert Geod(ellps="WGS84").inv(lon, lat, 20, 9.99)[2] < 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"descent_m_s": 2}, "stock_autopilot=false"),
        ({"altitude_m": 1000}, "raise ceiling_m"),
        ({"base_lat": 37.048, "base_lon": 136.985}, "the base is inside the no-fly zone Heliport"),
        ({"elevation": "missing.tif"}, "missing.tif"),
    ],
)
def test_what_cannot_be_flown_is_refused(settings, words):
    with pytest.raises(desim.InputError, match=words):
        desim.run("field_mission", settings, runs=1)


@pytest.mark.parametrize("action", ["recall", "fail"])
def test_a_sortie_that_is_cut_short_has_no_plan(tmp_path, camps, action):
    result = fly(tmp_path, script=lambda m: m.at(300, getattr(m["uav"], action)), **camps)
    assert not list(result.folder.rglob("*.plan"))
    assert "No plan: a " in (result.folder / "plans/patrol-run0/pilot.html").read_text("utf-8")


def test_a_drone_that_fails_comes_down_where_it_is_and_goes_on_once_repaired(tmp_path, camps):
    result = fly(tmp_path, script=lambda m: m.at(300, m["uav"].fail, for_s=1000), **camps)
    trace = result.trace()
    x_m, y_m, z_m = trace.position("uav", 300)
    assert (y_m > 1000, z_m) == (True, 100)
    assert trace.position("uav", 375) == trace.position("uav", 1300) == approx((x_m, y_m, 0))
    assert result.sorties["route"][0].endswith("a forced landing")
    assert result.values("duration_s", "patrol") > 5000
    assert trace.position("uav", trace.end_s) == (0, 0, 0)


def test_a_drone_that_is_repaired_too_late_stays_on_the_ground(tmp_path, camps):
    result = fly(tmp_path, script=lambda m: m.at(300, m["uav"].fail, for_s=5650), **camps)
    assert len(result.sorties) == 1
    assert result.values("duration_s", "patrol") <= 6000


def test_a_hill_weakens_the_backhaul():
    def rates(**settings):
        changes = {"deadline_s": 6000, "walker_satellites": 6, "relays": 0, "base_stations": 1}
        result = desim.run("disaster_network", changes | settings, policies="patrol", runs=1)
        return result.backhaul.query("choice == 'bs1'")["rate_bps_hz"]

    # A signal bends over a hill, so little is left of the rate, but never nothing.
    assert 0 < rates().min() < rates(elevation="flat").min() / 10


def test_drones_plan_again_when_the_wind_changes(tmp_path, camps):
    result = fly(tmp_path, script=lambda m: m.at(300, m.change_wind, 3, from_deg=0), **camps)
    first, *later = result.sorties.itertuples()
    assert first.upset == "the wind changed during it"
    assert [(sortie.wind_m_s, sortie.upset) for sortie in later] == [(3, "")] * len(later)
    assert len(list(result.folder.rglob("*.plan"))) == len(later) > 0
    assert set(result.waypoints.query("time_s > 300 and speed_m_s > 0")["speed_m_s"]) == {9, 12}
    assert result.sorties["charge_left_share"].min() >= 0.2
    assert result.events["action"].tolist().count("wind") == 1


def test_a_wind_beyond_the_margin_may_break_the_reserve_but_not_end_the_day(tmp_path, camps):
    camps["sites"].write_text("name,lat,lon,people\nCamp,10,20,50\nFar,10.095,20,400\n")
    result = fly(tmp_path, script=lambda m: m.at(1000, m.change_wind, 5, from_deg=180), **camps)
    assert any("RESERVE BROKEN" in note for note in result.manifest["notes"])
    assert len(result.sorties) > 1


def test_the_default_base_is_on_known_ground(tmp_path, invented_tile):
    rows = ["Off the tile,44.5,-70.9,900", "West,44.5,-71.05,10", "Further,44.5,-71.07,10"]
    (tmp_path / "sites.csv").write_text("\n".join(["name,lat,lon,people", *rows]))
    result = fly(tmp_path, sites=tmp_path / "sites.csv", elevation=invented_tile, deadline_s=3000)
    assert result.sites["reason"].tolist() == ["on unknown ground", "", ""]


def test_plans_from_a_base_on_a_steep_slope_clear_the_ground(tmp_path):
    tile = tmp_path / "N44W072.hgt"
    (2000 + 900 * np.sin(np.mgrid[:1201, :1201][0] / 15 - 40)).astype(">i2").tofile(tile)
    rows = [f"s{n},{44.5 + 0.003 * n},{-71.5 + 0.004 * (n % 2)},100" for n in range(-3, 4)]
    (tmp_path / "sites.csv").write_text("\n".join(["name,lat,lon,people", *rows]))
    base = {"base_lat": 44.5 + 0.5 / 1200, "base_lon": -71.5}  # between pixels 60 m apart in height
    settings = {"sites": tmp_path / "sites.csv", "elevation": tile, "uavs": 4, "deadline_s": 3000}
    assert_flyable(fly(tmp_path, **base, **settings), "patrol", tile)


def test_a_fleet_on_a_graph_of_its_own_keeps_apart(tmp_path, camps):
    def build(settings):
        area = field_mission.read_area(settings)
        area = area._replace(graph=area.graph.copy())
        area.graph.remove_edge(0, 2)
        mission = desim.Mission(area.graph, **field_mission.parts(settings, area))
        mission.add_policies(desim.mission_policies(mission.usual_visit.joules))
        desim.export_flight_plans(mission, area.land)
        return mission

    camps["sites"].write_text(TWO_CAMPS + "End,10.03,20.02,300\n")
    scenario = desim.Scenario(field_mission.Settings, build)
    desim.run(
        scenario, camps | {"uavs": 2}, policies="patrol", runs=1, out=tmp_path / "out", report=False
    )
    result = desim.load(tmp_path / "out")
    assert_flyable(result, "patrol")
    corners = result.waypoints[["x_m", "y_m"]].to_numpy()
    assert corners[:, 0].max() > 2000
    assert abs(np.diff(corners, axis=0)).min(axis=1).max() < 1  # each leg runs north or east


def test_each_case_of_a_sweep_has_its_own_ground_and_plans(tmp_path):
    vary = {"elevation": [None, "flat"], "deadline_s": [1, 3000]}
    desim.run("field_mission", vary=vary, policies="patrol", runs=1, out=tmp_path, report=False)
    plans = {path.parent.name: json.loads(path.read_text()) for path in tmp_path.rglob("*01*.plan")}
    fences = {name: len(plan["geoFence"]["polygons"]) for name, plan in plans.items()}
    assert fences == {"case2-patrol-run0": 1, "case4-patrol-run0": 0}


def test_a_drone_that_lands_without_a_swap_stays_down_for_a_minute(tmp_path, camps):
    class Hopping(desim.Policy):
        first_pass = False
        has_visited = False

        def score(self, view):
            self.has_visited = not self.has_visited
            return -view.distance_m if self.has_visited else desim.Wait(1)

    camps["deadline_s"] = 1000
    result = fly(tmp_path, "hop", lambda mission: mission.add_policies({"hop": Hopping()}), **camps)
    first, second, *_ = result.sorties.itertuples()
    assert second.takeoff_s - first.landing_s == approx(60)


def sheet_of(result, policy="patrol"):
    return (result.folder / f"plans/{policy}-run0/pilot.html").read_text("utf-8")


@pytest.mark.parametrize(("floor_m", "settings"), [(-200, {}), (-32768, {"voids_are_sea": True})])
def test_a_strait_is_crossed_above_the_water(tmp_path, floor_m, settings):
    tile = tmp_path / "N44W072.hgt"
    np.where(abs(np.mgrid[:1201, :1201][0] - 580) < 10, floor_m, 10).astype(">i2").tofile(tile)
    sites = tmp_path / "sites.csv"
    sites.write_text("name,lat,lon,people\nShore,44.508,-71.5,10\nIsland,44.535,-71.5,10\n")
    base = {"base_lat": 44.5078, "base_lon": -71.5, "uavs": 3, "deadline_s": 2000}
    result = fly(tmp_path, sites=sites, elevation=tile, **base, **settings)
    checker = assert_flyable(result, "patrol", tile)
    assert result.sites["reachable"].all()
    assert [flight.sea_m[0] for flight in checker.flights] == [10] * len(checker.flights)


@pytest.mark.parametrize("edge", [(180, 90), (179.9, 89.9)])
def test_a_zone_round_the_world_is_obeyed_but_for_its_hole(tmp_path, camps, edge):
    hole = shapely.Point(20, 10).buffer(0.02)
    zones = write_zones(tmp_path / "zones.json", [shapely.box(*np.negative(edge), *edge) - hole])
    result = fly(tmp_path, **camps | {"deadline_s": 600}, no_fly=zones)
    assert result.sites["reason"].tolist() == ["", "inside the no-fly zone z0"]
    (fence,) = Checker(result.folder / "plans/patrol-run0").fences.values()
    assert fence.contains(shapely.Point(0, 0).buffer(20))
    assert "no room" not in sheet_of(result)


def test_the_parameters_follow_the_settings(tmp_path, camps):
    def parameters(**settings):
        rates = {"stock_autopilot": False, "climb_m_s": 4, "descent_m_s": 2, "deadline_s": 600}
        (path,) = fly(tmp_path, **camps | rates, **settings).folder.rglob("*.param*")
        return read_parameters(path)

    px4 = parameters(reserve=0.05)
    assert [px4[f"MPC_Z_{name}"] for name in ("V_AUTO_UP", "VEL_MAX_UP", "VEL_MAX_DN")] == [4, 4, 2]
    assert (px4["MPC_XY_VEL_MAX"], px4["COM_LOW_BAT_ACT"]) == (20, 0)
    copter = parameters(autopilot="ardupilot")
    assert (copter["WPNAV_SPEED_DN"], copter["WP_SPD_DN"], copter["FENCE_ACTION"]) == (200, 2, 4)


@pytest.mark.parametrize(
    ("settings", "words", "suffixes"),
    [
        ({"airspeed_m_s": 18, "autopilot": "ardupilot"}, "No .kmz: a leg is flown at 18 m/s", 3),
        ({"airspeed_m_s": 8, "wind_m_s": 7.2, "wind_from_deg": 0}, "flown at 0.8 m/s", 3),
        ({"height_limit_m": 99}, "No plan: it climbs 100 m above its pad", 0),
    ],
)
def test_what_is_past_djis_limits_gets_no_file(tmp_path, camps, settings, words, suffixes):
    camps["sites"].write_text("name,lat,lon,people\nNorth,10.002,20,50\n")
    result = fly(tmp_path, **camps | {"deadline_s": 900}, **settings)
    assert words in sheet_of(result)
    assert len(list(result.folder.rglob("uav-sortie01.*"))) == suffixes
    assert any("pilot.html" in note for note in result.manifest["notes"])


def test_sites_that_nearly_coincide_share_a_waypoint(tmp_path, camps):
    rows = "By the pad,10.000002,20,5", "A,10.01,20,5", "B,10.010002,20,5"
    camps["sites"].write_text("\n".join(["name,lat,lon,people", *rows]))
    folder = fly(tmp_path, **camps | {"deadline_s": 1500}).folder / "plans/patrol-run0"
    items = [
        item for item in read_items(folder / "uav-sortie01.waypoints")[1:] if item.command == 16
    ]
    assert abs(np.diff([item.x for item in items])).min() > 0.009
    assert items[1].param1 >= 240
    assert (folder / "uav-sortie01.kmz").exists()


@pytest.mark.parametrize(
    ("table", "column", "change", "words"),
    [
        ("sorties", "wind_margin_j", lambda joules: joules + 2e6, "may land below the reserve"),
        ("sorties", "least_clearance_m", lambda metres: metres * np.nan, "clear of the ground"),
        ("waypoints", "y_m", lambda y_m: -y_m, "set off the geofence"),
        ("flying", "radius_m", lambda radius_m: 3000, "set off the geofence"),
        ("waypoints", "x_m", lambda x_m: 0 * x_m, "too near another drone"),
    ],
)
def test_a_sortie_that_is_unsafe_without_a_pilot_gets_no_plan(
    tmp_path, camps, table, column, change, words
):
    zones = write_zones(tmp_path / "zones.json", [shapely.Point(20, 9.99).buffer(0.002)])
    result = fly(tmp_path, **camps | {"deadline_s": 1500}, uavs=2, no_fly=zones)
    assert "No plan:" not in sheet_of(result)
    path = result.folder / f"{table}.csv"
    rows = pd.read_csv(path)
    rows.assign(**{column: change(rows[column])}).to_csv(path, index=False)
    assert words in desim.flight_plans(desim.load(result.folder))["plans/patrol-run0/pilot.html"]


def test_the_wind_margin_of_a_sortie_is_what_the_replay_finds(tmp_path, camps):
    result = fly(tmp_path, **camps | {"deadline_s": 1500})
    (flight,) = Checker(result.folder / "plans/patrol-run0").flights
    margin = charge_left(flight, 0, 0, off_m_s=0) - charge_left(flight, 0, 0)
    assert result.sorties["wind_margin_j"].item() == approx(margin * 526 * 3600, rel=0.1)


def test_the_sheet_tells_a_pilot_what_to_load_and_what_is_left_out(tmp_path, camps):
    camps["sites"].write_text(TWO_CAMPS + "Beyond,11,20,30\n")
    result = fly(tmp_path, **camps, uavs=2)
    sheet = sheet_of(result)
    assert "px4.params" in re.search("<li>(.*?)<li>", sheet, re.S)[1]
    assert "Pilot's sheet: Camp" in sheet
    assert "2 × DJI Matrice 350 RTK" in sheet
    assert "Max Altitude to 110&nbsp;m" in sheet
    assert ">08:00:00<" in sheet
    assert "3.4 km" in sheet
    assert "Beyond: out of range" in sheet.partition("Sites that no plan visits")[2]
    links = set(re.findall(r'href="([^"]+)" download', sheet))
    assert links | {"pilot.html"} == {p.name for p in result.folder.glob("plans/patrol-run0/*")}


def test_the_least_clearance_is_rounded_down_and_placed(tmp_path):
    result = fly(tmp_path, deadline_s=3000)
    ground = field_mission.build(field_mission.Settings()).airspace.ground
    row = result.sorties.iloc[0]
    steps = result.waypoints.query("sortie == 1")
    times_s = row["least_clearance_s"] + np.array([-0.01, 0.01])  # it is at a cell's border
    x_m, y_m, z_m = (np.interp(times_s, steps["time_s"], steps[c]) for c in ("x_m", "y_m", "z_m"))
    above_m = (z_m + ground.datum_m - ground.elevation.between(x_m, y_m)[1]).min()
    assert above_m - 0.13 < row["least_clearance_m"] <= above_m + 0.03
    assert f">{int(row['least_clearance_m'])} m<br>at 08:" in sheet_of(result)
