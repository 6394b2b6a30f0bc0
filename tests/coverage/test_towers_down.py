"""Days that can be worked out by hand: on level ground, towns 15 km apart share no cell."""

import itertools
import json
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from helpers import changed
from pytest import approx

import desim
from desim.coverage import placement
from desim.scenarios import towers_down

LAND = desim.LocalMap(44.5, -71.5)
TOWNS = {"Ash": (0, 1000), "Birch": (15e3, 300), "Cedar": (30e3, 200), "Dale": (-15e3, 50)}
TOWERS = {  # x, status, backup_h and backhaul
    "A": (500, "backup", 2, ""),
    "B": (15.5e3, "backup", 5, "A"),
    "C": (30.5e3, "down", 1, ""),
    "D": (-15.5e3, "up", 1, ""),
}


@pytest.fixture
def day(tmp_path):
    def write(name, header, places):
        rows = [(name, *LAND.to_lat_lon(x_m, 0.0), *more) for name, (x_m, *more) in places.items()]
        lines = [f"name,lat,lon,{header}", *(",".join(map(str, row)) for row in rows)]
        (tmp_path / name).write_text("\n".join(lines))
        return tmp_path / name

    def run(script=lambda day: None, towns=TOWNS, towers=TOWERS, out=None, **settings):
        usual = {
            "sites": write("sites.csv", "people", towns),
            "towers": write("towers.csv", "status,backup_h,backhaul", towers),
            "elevation": "flat",
            "duration_h": 10,
            "uavs": 0,
            "trucks": 0,
        }
        return desim.run(
            changed(towers_down, script), usual | settings, runs=1, out=out, report=False
        )

    return run


def metric(result, name):
    return result.runs[name].item()


def test_sites_go_dark_as_their_towers_or_their_relays_run_out(day):
    result = day()
    service = result.service
    assert service.covered_before.all()
    assert service.covered_after.tolist() == [True, True, False, True]
    assert service.dark_h.tolist() == approx([2, 2, 0, np.nan], nan_ok=True)
    assert metric(result, "person_hours_lost") == approx(1300 * 8 + 200 * 10)
    assert metric(result, "people_covered") == approx(1550 - 1240)
    served = result.series.groupby("time_s").value.last()
    assert served[[0, 7200]].tolist() == [1350, 50]
    first, *_, last = answers = result.manifest["answers"]
    assert first.startswith("1,500 people at Ash, Birch and Cedar lose service")
    assert "After 2 h, 1,300 people at Ash and Birch lose their last tower." in answers
    assert "a height of 30 m for 4 of 4 towers" in answers[-2]
    assert last.startswith("Next,")
    assert f"generator to A first: it saves 1,300 people {1000 * 8 + 300 * 3:,} person-h" in last


def test_the_advised_generator_saves_what_the_answer_says(day):
    powered = day(lambda day: day.at(0, day["A"].set_mains, True))
    assert metric(day(), "person_hours_lost") - metric(powered, "person_hours_lost") == approx(8900)


def test_a_script_fails_repairs_fades_and_cuts_off_towers(day):
    def script(day):
        day.at(4 * 3600, day["A"].repair)  # after 2 h in the dark; B has 1 h left
        day.at(3 * 3600, day["C"].repair)
        day.at(6 * 3600, day["C"].fade, 90)
        day.at(1 * 3600, day["D"].fail, 1800)
        day.at(7 * 3600, day["D"].set_mains, False)

    assert day(script).service.hours_lost.tolist() == approx([2, 2 + 5, 3 + 4, 0.5 + 2])


def test_a_site_is_served_only_if_its_uplink_closes_too(day):
    towns = {"Ash": (4500, 10)}
    assert day(towns=towns).service.covered_before.item()
    assert not day(towns=towns, phone_dbm=10, tower_power_dbm=70).service.covered_before.item()
    assert not day(towns=towns, phone_dbm=70, tower_power_dbm=30).service.covered_before.item()


def test_a_truck_goes_to_the_site_that_lacks_most_person_hours(day):
    result = day(trucks=1, setup_h=3)
    assert result.placement.site.tolist() == ["Ash"]
    assert result.service.hours_lost.tolist() == approx([1, 8, 10, 0])
    *_, alone, beside_the_truck = result.manifest["answers"]
    assert "generator to A first" in alone
    assert "repair C first" in beside_the_truck
    result = day(trucks=1, duration_h=2.1)
    assert result.placement.site.tolist() == ["Cedar"]
    assert result.service.covered_restored.all()


def test_no_more_cells_are_placed_than_help(day):
    result = day(trucks=5, uavs=1)
    assert sorted(result.placement.site) == ["Ash", "Birch", "Cedar"]
    assert metric(result, "person_hours_lost") == 0
    assert any(line.startswith("For 3 of the cells") for line in result.manifest["answers"])


@pytest.mark.parametrize(("people", "site"), [(10, "Ash"), (5000, "Birch")])
def test_the_truck_goes_where_a_drones_gaps_would_cost_most(day, people, site):
    towns = {"Ash": (0, 1000), "Birch": (15e3, people)}
    placed = day(towns=towns, trucks=1, uavs=1, duration_h=3).placement.set_index("name")
    assert placed.site["truck1"] == site


def test_drones_that_fail_at_random_keep_their_reserve_and_are_counted_right():
    def build(settings, rng):
        day = desim.CoverageDay(settings)
        for time_s in rng.uniform(0, 7200, 12):
            day.at(time_s, day[rng.choice(["uav1", "uav2", "uav2b"])].fail, rng.uniform(1, 300))
        return day

    scenario = desim.Scenario(desim.CoverageSettings, build)
    settings = {"duration_h": 3, "drones_per_cell": 2, "wind_m_s": 5}
    result = desim.run(scenario, settings, runs=3, trace="all")
    assert result.schedule.query("node.str.startswith('uav')").battery_j.min() > 0.2 * 526 * 3600
    assert result.placement.height_m.max() <= 120
    for _, series in result.series.groupby("run"):
        mean = np.diff([*series.time_s, 10_800]) @ series.value / 10_800
        assert mean == approx(result.runs.people_covered[series.run.iloc[0]])


def test_one_drone_leaves_gaps_and_two_take_turns_and_all_keep_their_reserve(day):
    alone = day(uavs=1, duration_h=6, wind_m_s=4, ceiling_m=80)
    assert alone.placement.height_m.tolist() == [80]
    trace = alone.trace()
    hovers = trace.schedule("uav1").query("activity == 'hover'")
    hovered_h = (hovers.end_s.clip(7200) - hovers.start_s.clip(7200)).sum() / 3600
    assert 3 < hovered_h < 3.6
    assert alone.service.hours_lost[0] == approx(4 - hovered_h)
    assert 0.2 < trace.energy("uav1").battery_j.min() / (526 * 3600) < 0.25
    assert day(uavs=1, duration_h=6, drones_per_cell=2).service.hours_lost[0] == 0


def test_a_failed_drone_comes_down_and_its_relief_takes_over(day):
    def script(day):
        day.at(600, day["uav1"].fail, 3000)

    result = day(script, uavs=1, duration_h=2, drones_per_cell=2)
    assert result.trace().position("uav1", 700)[2] == 0
    hovers = result.schedule.query("activity == 'hover'")
    assert hovers.query("node == 'uav1b'").start_s.min() == approx(640)
    assert hovers.query("node == 'uav1'").start_s.max() > 3600


def test_a_flying_cell_and_its_crew_keep_out_of_a_zone(day, tmp_path):
    ring = shapely.Point(0, 0).buffer(1500).exterior.coords
    outline = {"type": "Polygon", "coordinates": [[LAND.to_lat_lon(*xy)[::-1] for xy in ring]]}
    features = [{"type": "Feature", "geometry": outline}]
    zones = tmp_path / "zones.geojson"
    zones.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    result = day(uavs=1, no_fly=zones)
    track = result.tracks.query("node == 'uav1'")
    assert np.hypot(track.x_m, track.y_m).min() > 1500
    assert result.service.hours_lost[0] < 2


def test_a_cell_without_a_satellite_needs_a_tower_that_lasts(day):
    def script(day):
        day.at(9 * 3600, day["D"].fail)

    result = day(script, trucks=3, cell_backhaul="tower", truck_mast_m=30)
    assert result.placement.site.tolist() == ["Ash"]
    assert result.service.hours_lost[0] == approx(1)


def random_spots(seed, spots, sites, share):
    rng = np.random.default_rng(seed)
    covers = rng.random((spots, sites)) < share
    tried = [SimpleNamespace(margins_db=row, hover_s=n % 2 * 900) for n, row in enumerate(covers)]
    need = rng.integers(0, 500, sites) * 1.0
    return tried, need, lambda chosen: need @ np.any([s.margins_db for s in chosen], axis=0)


@pytest.mark.parametrize("seed", range(5))
def test_the_placement_is_the_best_of_all(seed):
    tried, need, gain = random_spots(seed, 14, 40, 0.2)
    chosen, gap = placement.cover_most(tried, need, trucks=1, uavs=2)
    choices = itertools.product(tried[::2], itertools.combinations(tried[1::2], 2))
    assert gain(chosen) == max(gain([truck, *uavs]) for truck, uavs in choices)
    assert sorted(spot.hover_s for spot in chosen) == [0, 900, 900]
    assert gap == approx(0, abs=1e-6)


def test_a_search_that_is_cut_short_bounds_what_it_misses(monkeypatch):
    tried, need, gain = random_spots(0, 40, 120, 0.2)
    best = gain(placement.cover_most(tried, need, 2, 2)[0])
    monkeypatch.setattr(placement, "_MOST_BRANCHES", 1)
    chosen, gap = placement.cover_most(tried, need, 2, 2)
    assert 0 < gap < 0.5
    assert best * (1 - gap) <= gain(chosen) <= best


def test_the_files_for_a_gis_agree_with_the_tables(day, tmp_path):
    rasterio = pytest.importorskip("rasterio")
    from rasterio.warp import transform

    towns = TOWNS | {"Elm": (-30e3, 5000)}
    result = day(towns=towns, trucks=2, map_cells=5000, out=tmp_path / "out")
    with rasterio.open(tmp_path / "out/coverage.tif") as raster:
        x_m, y_m = transform("EPSG:4326", raster.crs, result.sites.lon, result.sites.lat)
        bands = np.transpose(list(raster.sample(zip(x_m, y_m, strict=True)))) > 0
        assert raster.xy(0, 0) == approx((result.coverage.x_m.min(), result.coverage.y_m.max()))
        covered = dict(zip(raster.descriptions, bands.tolist(), strict=True))
    for state in "before", "after", "restored":
        assert covered[state] == result.service[f"covered_{state}"].tolist()
    assert result.service.hours_lost[4] == 0  # Elm had no tower, and gets a truck
    assert (
        covered["at_end"]
        == result.service.covered_at_end.tolist()
        == [True, False, False, True, True]
    )
    features = json.loads((tmp_path / "out/placement.geojson").read_text())["features"]
    points = [feature["geometry"]["coordinates"] for feature in features]
    assert points == result.placement[["lon", "lat"]].to_numpy().tolist()
    profile = result.profiles.query("place == 'Dale'")
    assert profile[["cell", "distance_m", "ray_m"]].iloc[-1].tolist() == ["D", 500, 30]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"sites": None}, "give both sites=FILE and towers=FILE"),
        ({"towns": TOWNS | {"Far": (9e5, 1)}}, "span 915 km, past the limit of 300"),
        ({"towers": TOWERS | {"A": (0, "up", 1, "B")}}, "backhaul of A leads back to it"),
    ],
)
def test_bad_input_is_refused(day, change, words):
    with pytest.raises(desim.InputError, match=words):
        day(**change)


def test_a_tower_off_the_raster_is_named(day, tmp_path):
    np.zeros((1201, 1201), ">i2").tofile(tmp_path / "N44W072.hgt")
    towers = {"Beyond": (45e3, "up", 1, "")}
    with pytest.raises(desim.InputError, match="no ground under Beyond; add the tiles"):
        day(towns={"Ash": (35e3, 1)}, towers=towers, elevation=tmp_path / "N44W072.hgt")


def test_a_long_list_keeps_the_best_place_of_each_square():
    xy_m = np.random.default_rng(0).uniform(0, 1e4, (2, 5000))
    kept = placement._thinned(xy_m, np.arange(5000.0))
    assert 200 < len(kept) <= 400
    assert kept.max() == 4999


def test_a_drone_stays_within_radius_m_of_its_crew(day):
    towns = {"Ash": (0, 100), "Birch": (6000, 90)}
    towers = {"A": (3000, "down", 1, "")}
    assert day(towns=towns, towers=towers, uavs=1).service.covered_restored.all()
    near = day(towns=towns, towers=towers, uavs=1, radius_m=500)
    assert near.service.covered_restored.tolist() == [True, False]


def test_a_flying_cells_track_says_how_high_it_is_over_the_hills():
    result = desim.run("towers_down", {"map_cells": 100, "duration_h": 1})
    heights_m = result.tracks.query("node == 'uav1'").eval("z_m - ground_m")
    # The table gives the ground to 0.1 m.
    assert (heights_m.min(), heights_m.max()) == approx((0, 100), abs=0.06)
