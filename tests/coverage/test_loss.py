"""The loss over the ground and among buildings, against the standards' own values."""

import numpy as np
import pandas as pd
import pytest
from helpers import run_world
from pytest import approx
from scipy import special

import desim
from desim.coverage.terrain import RADIO_RADIUS_M, bullington_db, terrain_loss_db

OPEN = desim.PathLoss()


def airspace(height_m, side_m=6000, cell_m=30):
    bounds_m = -side_m, -side_m, side_m, side_m
    return desim.Airspace(desim.Elevation.of(height_m, bounds_m, cell_m))


def ridge(top_m):
    """Level ground, with a flat-topped wall 2 km east of the origin."""
    return airspace(lambda x_m, y_m: top_m * (abs(x_m - 2010) < 31))


def loss_db(where, here, there, carrier_ghz=1.0):
    path = desim.Path.between(np.array(here, float), np.array(there, float), 0.0)
    with np.errstate(divide="ignore"):
        hilly = desim.OverHills(OPEN, where, carrier_ghz)
        return 10 * np.log10(OPEN.mean_snr(path) / hilly.mean_snr(path))


def test_the_itus_validation_path(shared_data):
    along_m, ground_m, cover_m = pd.read_csv(shared_data / "terrain/itu_profile_10km.csv").T.values
    profile = along_m[1:-1], (ground_m + cover_m)[1:-1], along_m[-1]
    assert bullington_db(*profile, (814.4, 257.3), 0.0953, 8_930_777) == approx(28.4955, abs=0.005)


@pytest.mark.parametrize("nu", [-2, -0.5, 0, 0.5, 1, 2.4, 10])
def test_one_edge_follows_fresnels_integrals(nu):
    height_m = nu / np.sqrt(2 * 4000 / (0.299792458 * 1000 * 3000))
    sine, cosine = special.fresnel(nu)
    edge_db = max(0, -20 * np.log10(np.hypot(1 - cosine - sine, cosine - sine) / 2)) * (nu > -1)
    ours_db = bullington_db(np.array([1000.0]), np.array([height_m]), 4000, (0, 0), 1, np.inf)
    assert ours_db == approx(edge_db + (1 - np.exp(-edge_db / 6)) * 10.08, abs=0.3)


@pytest.mark.parametrize(
    ("surroundings", "mast_m", "distance_m", "clear_db", "blocked_db"),
    [("rural", 35, 1000, 108.5577, 133.5223), ("urban", 25, 1000, 109.7252, 144.7641)],
)
def test_tr_38901_gives_ns3s_values(surroundings, mast_m, distance_m, clear_db, blocked_db):
    for line_of_sight, expected_db in (True, clear_db), (False, blocked_db):
        cell = desim.MacroCell(1, 5, 10, mast_m, surroundings, line_of_sight)
        assert cell.loss_db(distance_m) == approx(expected_db, abs=0.01)
        snr = cell.mean_snr(desim.Path(distance_m, mast_m))
        assert 10 * np.log10(snr) == approx(30 - expected_db + 104, abs=0.01)


@pytest.mark.parametrize("surroundings", ["rural", "urban"])
def test_past_its_breakpoint_a_clear_path_loses_40_db_a_decade(surroundings):
    cell = desim.MacroCell(1, 0.8, 10, 30, surroundings, line_of_sight=True)
    assert np.diff(cell.loss_db(np.array([5e3, 5e4]))) == approx(40, abs=0.01)


def test_a_small_rise_costs_some_decibels_and_a_higher_one_more():
    losses_db = [loss_db(ridge(top_m), (0, 0, 30), (4020, 0, 30)) for top_m in (0, 36, 60, 300)]
    assert losses_db[0] == 0
    assert losses_db[1] == approx(18.4, abs=1)  # ν = 0.5, so J = 10.3 dB
    assert losses_db == sorted(losses_db)
    assert losses_db[-1] < 60


@pytest.mark.parametrize("elevation", [None, "flat"])
def test_the_earth_hides_what_is_beyond_the_horizon(elevation):
    level = desim.Airspace(elevation)
    horizon_m = 2 * np.sqrt(2 * RADIO_RADIUS_M * 100)
    grazing_db = 6.03 + (1 - np.exp(-6.03 / 6)) * (10 + 0.02e-3 * horizon_m)
    assert loss_db(level, (0, 0, 100), (horizon_m / 4, 0, 100)) == 0
    assert loss_db(level, (0, 0, 100), (horizon_m, 0, 100)) == approx(grazing_db, abs=0.1)


def test_unknown_ground_lets_nothing_by_but_a_satellite_is_seen_past_the_grids_edge():
    void = airspace(lambda x_m, y_m: np.where(abs(x_m - 2010) < 1, np.nan, 0))
    assert loss_db(void, (0, 0, 300), (4000, 0, 300)) == np.inf
    assert loss_db(void, (0, 0, 300), (0, 9000, 300)) == np.inf
    assert loss_db(void, (0, 0, 300), (0, 4000, 300)) == 0
    assert loss_db(ridge(900), (9e5, 0, 6e5), (0, 0, 2)) == 0
    assert loss_db(ridge(900), (9e5, 0, 2e5), (0, 0, 2)) > 30


def test_links_that_are_asked_together_get_what_each_gets_alone():
    rng = np.random.default_rng(0)
    here = rng.uniform([-5e3, -5e3, 10], [5e3, 5e3, 90], (4, 1, 3)).transpose(2, 0, 1)
    there = rng.uniform([-5e3, -5e3, 10], [5e3, 5e3, 90], (1, 3, 3)).transpose(2, 0, 1)
    there = np.concatenate([there, there[..., :1]], axis=2)
    wall = ridge(120)
    alone_db = [[loss_db(wall, a, b) for b in there[:, 0].T] for a in here[..., 0].T]
    assert loss_db(wall, here, there) == approx(np.array(alone_db), abs=1e-3)
    assert np.max(alone_db) > 20


def test_a_swept_map_is_within_3_db_of_each_cells_own_profile(shared_data):
    land = desim.LocalMap(44.25, -71.5)
    tile = shared_data / "terrain/N44W072.hgt"
    where = desim.Airspace(desim.read_elevation(tile, land, (-13e3, -13e3, 13e3, 13e3)))
    x_m, y_m = np.random.default_rng(1).uniform(-12e3, 12e3, (2, 3000))
    phones = np.array([x_m, y_m, where.ground_m(x_m, y_m) + 1.5])
    for foot in (0, 0), (-8000, 5000), (6000, -3000):
        mast = where.above_ground(*foot, 30)
        errors_db = terrain_loss_db(where, mast, phones, 0.8, True) - terrain_loss_db(
            where, mast, phones, 0.8
        )
        assert (abs(errors_db) <= 3).mean() >= 0.95


def test_a_sweep_finds_a_thin_far_wall_and_a_void():
    x_m = np.linspace(3000, 5900, 50)
    phones = np.array([x_m, 0 * x_m, 0 * x_m + 30])
    for top_m in 100, np.nan:
        where = airspace(lambda x, y, top_m=top_m: np.where(x == 600, top_m, 0))
        own_db = terrain_loss_db(where, (0, 0, 30), phones, 0.8)
        assert own_db.min() > 15
        assert terrain_loss_db(where, (0, 0, 30), phones, 0.8, sweep=True) == approx(own_db, abs=1)


@pytest.mark.parametrize(
    ("x_m", "words"), [(2010, "160 m under the ground"), (9000, "on unknown ground")]
)
def test_a_buried_mast_is_refused_by_name(x_m, words):
    hills = ridge(200)

    def build(position):
        channel = desim.OverHills(OPEN, hills, carrier_ghz=1)
        mast = desim.Node("mast", mobility=desim.Fixed(*position), channel=channel)
        return desim.World([mast], duration_s=1)

    with pytest.raises(desim.DesimError, match=f"'mast' is {words}.*above_ground"):
        run_world(lambda: build((x_m, 0, 40)), None)
    assert hills.above_ground(2010, 0, 40) == (2010, 0, 240)
    run_world(lambda: build(hills.above_ground(2010, 0, 40)), None)


@pytest.mark.parametrize(("channel", "carrier_ghz"), [(OPEN, None), (desim.MacroCell(1, 2, 9), 1)])
def test_a_carrier_is_needed_once(channel, carrier_ghz):
    with pytest.raises(desim.InputError, match="carrier_ghz"):
        desim.OverHills(channel, desim.Airspace(), carrier_ghz)


def test_the_loss_follows_the_carrier_and_the_inner_channel_sees_heights_above_the_ground():
    wall = ridge(200)
    ends = (0, 0, 30), (4020, 0, 30)
    assert loss_db(wall, *ends, 4) - loss_db(wall, *ends, 1) == approx(6, abs=0.3)
    path = desim.Path.between(np.array([2010.0, 0, 230]), np.array([0.0, 0, 2]), 0.0)
    inner = desim.OverHills(OPEN, wall, 1).inner(path)
    assert (inner.transmitter[2], inner.receiver[2], inner.height_m) == (30, 2, 228)
