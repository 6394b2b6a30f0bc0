"""Movement models against their theory."""

import math
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import stats

from desim import InputError
from desim.models.mobility.movement import Crowd, GaussMarkov, RandomWaypoint, Track

SQUARE = (0, 0, 1000, 1000)
VAST = (-1e7, -1e7, 1e7, 1e7)
HOTSPOTS = [(0, 0), (400, 0), (0, 400)]
MODELS = {
    "waypoint": lambda rng: RandomWaypoint(rng, (0, 0, 100, 50), 1, 3, pause_s=2),
    "gauss_markov": lambda rng: GaussMarkov(rng, (0, 0, 100, 50), 2, 0.1),
    "crowd": lambda rng: Crowd(rng, HOTSPOTS, period_s=60, speed_m_s=3).person(rng),
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def steps_m(mobility, times_s):
    return np.hypot(*np.diff(mobility.track(np.asarray(times_s, float))[:2]))


def assert_mean(values, expected):
    """Within four standard errors."""
    assert abs(np.mean(values) - expected) < 4 * stats.sem(values)


def test_the_mean_leg_of_random_waypoint_is_that_of_two_points_in_a_square(rng):
    walker = RandomWaypoint(rng, SQUARE, 10, 10, pause_s=3)
    steps = steps_m(walker, np.arange(400_000))
    legs_m = np.diff(steps.cumsum()[steps == 0])
    assert_mean(legs_m[legs_m > 0], 521.4)


def test_random_waypoint_has_its_steady_speed_and_spread_from_the_start(rng):
    times_s = np.array([0, 1e-3, 2000, 2000.001])
    tracks = np.array([RandomWaypoint(rng, SQUARE, 1, 20).track(times_s) for _ in range(2500)])
    speeds = np.linalg.norm(np.diff(tracks), axis=1) / 1e-3
    assert_mean(speeds[:, 0], 19 / math.log(20))
    assert_mean(speeds[:, 2], 19 / math.log(20))
    off_centre = np.hypot(tracks[:, 0] - 500, tracks[:, 1] - 500)
    assert_mean(off_centre[:, 0] - off_centre[:, 2], 0)


def test_random_waypoint_starts_paused_as_often_as_it_is_paused_later(rng):
    paused = [steps_m(RandomWaypoint(rng, SQUARE, 1, 20, 60), [0, 1e-3]) == 0 for _ in range(2000)]
    assert_mean(np.ravel(paused) * 1.0, 60 / (60 + 521.4 * math.log(20) / 19))


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_gauss_markov_has_the_stated_mean_deviation_and_memory(rng, memory):
    walker = GaussMarkov(rng, VAST, 5, 1, 10, memory, update_s=2)
    east_m, north_m = np.diff(walker.track(2.0 * np.arange(100_000))[:2])
    speeds = np.hypot(east_m, north_m) / 2
    assert speeds.mean() == pytest.approx(5, abs=0.06)
    assert speeds.std() == pytest.approx(1, abs=0.03)
    assert np.corrcoef(speeds[1:], speeds[:-1])[0, 1] == pytest.approx(memory, abs=0.015)
    assert np.degrees(np.unwrap(np.arctan2(east_m, north_m))).std() == pytest.approx(10, abs=0.3)


@pytest.mark.parametrize("model", ["waypoint", "gauss_markov"])
def test_a_walk_fills_its_bounds_and_stays_within_them(rng, model):
    track = MODELS[model](rng).track(np.arange(50_000.0))
    assert track.min(axis=1) == pytest.approx([1, 1, 0], abs=1)
    assert track.max(axis=1) == pytest.approx([99, 49, 0], abs=1)


@pytest.mark.parametrize("model", MODELS)
def test_a_walk_never_jumps(rng, model):
    assert 2 < steps_m(MODELS[model](rng), np.arange(50_000)).max() <= 3 + 1e-6


@pytest.mark.parametrize("model", MODELS)
def test_a_walk_is_the_same_in_any_order_and_differs_by_seed(rng, model):
    def walker(seed):
        return MODELS[model](np.random.default_rng(seed))

    times_s = rng.uniform(0, 30_000, 60)
    one = walker(1)
    one_by_one = np.array([one.at(time_s) for time_s in times_s]).T
    assert one_by_one == pytest.approx(walker(1).track(times_s), abs=1e-9)
    assert (pickle.loads(pickle.dumps(one)).track(times_s) == walker(1).track(times_s)).all()
    assert (one_by_one[:2] != walker(2).track(times_s)[:2]).all()


def test_a_long_walk_keeps_a_small_part_of_its_corners(rng):
    walker = GaussMarkov(rng)
    tracemalloc.start()
    walker.at(100_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 100_000 * 3 * 8 / 5


def test_a_crowd_moves_together(rng):
    crowd = Crowd(rng, HOTSPOTS, spread_m=20, period_s=1000, speed_m_s=1000)
    tracks = np.array([crowd.person(rng).track(1000.0 * np.arange(200)) for _ in range(100)])
    at_first = np.hypot(tracks[:, 0], tracks[:, 1]) < 150
    assert tracks[:, 0][at_first].std() == pytest.approx(20, rel=0.05)
    shares = at_first.mean(axis=0)  # Beta(1, 2), where people on their own would give 1/3 ± 0.05
    assert_mean(shares, 1 / 3)
    assert shares.std() == pytest.approx(math.sqrt(1 / 18), rel=0.2)


def test_a_crowd_at_rest_stands_about_its_hotspots(rng):
    crowd = Crowd(rng, [(100, 200)], spread_m=10, speed_m_s=0, z_m=1.5)
    people = [crowd.person(rng) for _ in range(300)]
    assert all(person.at(0) == person.at(1e6) for person in people)
    assert np.mean([p.at(0) for p in people], axis=0) == pytest.approx([100, 200, 1.5], abs=2.5)


def test_a_track_joins_its_rows_and_rests_at_its_ends():
    track = Track([10, 20, 40], [(0, 0, 5), (100, 0, 5), (100, 50, 25)])
    assert [track.at(time_s) for time_s in (0, 15, 30, 99)] == [
        (0, 0, 5),
        (50, 0, 5),
        (100, 25, 15),
        (100, 50, 25),
    ]
    assert Track([0], [(3, 4)]).at(7) == (3, 4, 0)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda rng: RandomWaypoint(rng, min_speed_m_s=0), "decays for ever"),
        (lambda rng: RandomWaypoint(rng, min_speed_m_s=2), "max_speed_m_s"),
        (lambda rng: RandomWaypoint(rng, 1000), "west, south, east, north"),
        (lambda rng: RandomWaypoint(rng, (0, 10, 0, 10)), "west below east"),
        (lambda rng: RandomWaypoint(rng).at(1e15), "turns too often"),
        (lambda _: RandomWaypoint(SQUARE), r"build\(settings, rng\)"),
        (lambda rng: GaussMarkov(rng, memory=1.5), "memory"),
        (lambda rng: Crowd(rng, []), "hotspots_m"),
        (lambda rng: Crowd(rng, [(0, 0), (1,)]), "hotspots_m"),
        (lambda _: Track([0, 1], [(0, 0)]), "for each"),
        (lambda _: Track([1, 1], [(0, 0), (1, 1)]), "must rise"),
        (lambda _: Track([0, 1], [(0, 0), (1, math.nan)]), "finite"),
    ],
)
def test_nonsense_is_refused(rng, make, words):
    with pytest.raises(InputError, match=words):
        make(rng)
