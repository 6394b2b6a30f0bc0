"""Interference and shadowing against theory, and the two scenarios that use them."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import desim
from benchmarks import interference, placement, tracker
from desim.scenarios import uav_cells


def assert_agrees(values, expected):
    """Within four standard errors."""
    assert abs(np.mean(values) - expected) < 4 * stats.sem(values)


@pytest.mark.parametrize(
    ("build", "formula"),
    [
        (interference.one_interferer, interference.one_interferer_coverage),
        (interference.poisson_field, interference.poisson_coverage),
    ],
)
def test_coverage_meets_the_closed_forms(build, formula):
    result = interference.simulate(build, runs=20)
    for decibels in interference.THRESHOLDS_DB:
        coverage = result.values("coverage", "nearest", coverage_db=decibels)
        assert_agrees(coverage, formula(desim.from_db(decibels)))
    if build is interference.poisson_field:
        assert_agrees(result.values("throughput_bps_hz", "nearest", coverage_db=0), 2.15)


def path(transmitter, receiver):
    """From two lists of points."""
    return desim.Path.between(np.array(transmitter, float).T, np.array(receiver, float).T, 0.0)


@pytest.mark.parametrize("moving", ["receiver", "transmitter"])
def test_shadows_are_normal_and_forget_as_gudmundson_says(moving):
    rng = np.random.default_rng(0)
    moved_m = np.array([0, 5, 20, 40, 120])
    ends = {"transmitter": [(0, 0, 100)], "receiver": [(300, 0, 0)]}
    ends[moving] = ends[moving] + np.outer(moved_m, [0.6, 0.8, 0])
    clear = desim.PathLoss()
    links = path(**ends)
    snr = [desim.Shadowed(rng, clear, 6, 40).mean_snr(links) for _ in range(2000)]
    shadows = 10 * np.log10(snr / clear.mean_snr(links)) / 6
    assert stats.kstest(shadows[:, 0], "norm").pvalue > 0.001
    for column, distance_m in enumerate(moved_m):
        assert_agrees(shadows[:, 0] * shadows[:, column], math.exp(-distance_m / 40))


def test_one_walk_meets_the_stated_deviation_and_two_stations_cast_their_own_shadows():
    shadowed = desim.Shadowed(np.random.default_rng(0), desim.PathLoss(), 8, 50)
    walk = desim.RandomWaypoint(np.random.default_rng(1), (0, 0, 2e4, 2e4), 10, 10)
    points = walk.track(np.arange(30_000.0)).T
    assert shadowed.loss_db(path([(0, 0, 30)], points)).std() == pytest.approx(8, rel=0.05)
    rng = np.random.default_rng(2)
    both = path([(0, 0, 30), (1000, 0, 30)], [(500, 0, 0)])
    losses_db = np.array([desim.Shadowed(rng, desim.PathLoss()).loss_db(both) for _ in range(1000)])
    assert_agrees(losses_db.prod(axis=1), 0)


class Halving(desim.Channel):
    """Has a fade of its own, and declares nothing."""

    def fade(self, path, rng, shape):
        return rng.choice([0.5, 1.5], shape)


@pytest.mark.parametrize("channel", [desim.PathLoss(), desim.AirToGround(0.1, 2, 5), Halving()])
def test_without_a_deviation_a_shadowed_channel_is_the_channel_itself(channel):
    def results(wrap):
        def build(_, rng):
            user = desim.User("user", mobility=desim.Circle(0, 0, 0, 100, 5))
            network = desim.Network([user], slots=10, bandwidth_mhz=10)
            for n, band in enumerate([1, 1, None]):
                where = desim.Fixed(80 * n, 0, 50)
                network.add(desim.Node(f"n{n}", mobility=where, channel=wrap(rng), band=band))
            network.add_policies({"ucb": desim.UCB()})
            return network

        return desim.run(desim.Scenario(desim.Settings, build), runs=2, trace=[]).runs

    wrapped = results(lambda rng: desim.Shadowed(rng, channel, deviation_db=0))
    pd.testing.assert_frame_equal(wrapped, results(lambda _: channel))


def test_learnt_placement_comes_within_five_per_cent_of_exhaustive_search():
    best = placement.simulate(placement.best_placement, 4, uavs=2, slots=250)
    learnt = placement.simulate(placement.learnt_placement, 4, uavs=2, slots=1200)
    assert 0.95 < learnt["late_coverage"].mean() / best["coverage"].mean() < 1.01


def test_uavs_pay_for_flying_leave_to_recharge_and_keep_their_reserve():
    settings = {"users": 5, "uavs": 3, "slots": 600, "slot_s": 5, "battery_wh": 50}
    run = desim.run("uav_cells", settings, policies="nearest", runs=1).trace()
    for uav in ("uav1", "uav2", "uav3"):
        schedule = run.schedule(uav)
        for flight in schedule.query("activity == 'fly' and end_s < 3000").itertuples():
            ends = run.position(uav, flight.start_s), run.position(uav, flight.end_s)
            assert flight.energy_j == pytest.approx(250 * math.dist(*ends) / 15, rel=1e-3)
        swaps = schedule.query("activity == 'recharge' and end_s < 3000")
        assert len(swaps) >= 2
        for start_s in swaps["start_s"]:
            state = run.state(uav, start_s + 1)
            assert (state.available, state.x_m, state.y_m, state.z_m) == (False, 0, 0, 0)
        assert run.energy(uav)["battery_j"].min() >= 10 * 3600 - 1e-6


def test_the_fleet_takes_over_from_a_failed_uav():
    def build(s, rng):
        many = [desim.User(f"a{n}", mobility=desim.Fixed(-850, -850)) for n in range(9)]
        few = [desim.User(f"b{n}", mobility=desim.Fixed(850, 850)) for n in range(3)]
        nodes = [*uav_cells.fleet(s, rng), *many, *few]
        network = desim.Network(nodes, slots=240, slot_s=10, coverage_db=s.coverage_db)
        network.add_policies({"nearest": uav_cells.Nearest()})
        network.at(1500, lambda: min(network.arms, key=lambda uav: uav.position).fail())
        return network

    scenario = desim.Scenario(uav_cells.Settings, build)
    choices = desim.run(scenario, {"uavs": 2, "battery_wh": None}, runs=1).choices
    covered = choices.query("agent == 'link'").groupby("time_s")["covered"].sum()
    assert covered.loc[1000:1490].mean() == pytest.approx(9 + 3, abs=1)
    assert covered.loc[1500] <= 3
    assert covered.loc[1800:].mean() == pytest.approx(9, abs=1)


def test_a_map_made_outside_build_starts_each_run_blank():
    def runs(make_map):
        def build(_):
            uav = desim.CellUAV("uav", make_map(), channel=desim.PathLoss())
            user = desim.User("user", mobility=desim.Fixed(400, 400))
            network = desim.Network([uav, user], slots=50, slot_s=20)
            network.add_policies({"ucb": desim.UCB()})
            return network

        return desim.run(desim.Scenario(desim.Settings, build), runs=3, trace=[]).runs

    def new_map():
        return desim.CrowdMap((-500, -500, 500, 500), desim.PathLoss(), 50, coverage_db=-5)

    one_map = new_map()
    pd.testing.assert_frame_equal(runs(lambda: one_map), runs(new_map))


def test_a_sweep_is_answered_with_the_fewest_uavs_that_reach_the_target():
    settings = {"slots": 60, "slot_s": 20, "users": 10}
    vary = {"target_coverage": [0.7, 1], "uavs": [4, 1, 3]}
    result = desim.run("uav_cells", settings, vary=vary, policies="nearest", runs=4, trace=[])
    coverage = result.table("runs", target_coverage=0.7).groupby("uavs")["coverage"].mean()
    assert coverage[1] < 0.7 < coverage[3]
    reached, missed = result.manifest["answers"]
    assert f"target_coverage=0.7: 3 UAVs give {100 * coverage[3]:.1f} % coverage" in reached
    assert f"100 % coverage. At best, {coverage.idxmax()} UAVs give" in missed


def test_the_crowd_is_new_in_each_run_and_the_same_for_each_fleet():
    result = desim.run(
        "uav_cells", {"slots": 2}, vary={"uavs": [1, 5]}, policies="ucb", runs=2, trace=[0, 1]
    )

    def start(run, uavs):
        return result.trace(run=run, uavs=uavs).position("user30", 0)

    assert start(0, 1) == start(0, 5) != start(1, 1)


def test_uavs_can_be_compared_while_users_take_the_nearest_cell():
    def runs(compare, policies):
        settings = {"slots": 60, "slot_s": 10, "users": 8, "compare": compare}
        return desim.run("uav_cells", settings, policies=policies, runs=2, trace=[])

    of_uavs = runs("uavs", ["map", "ucb"])
    by_the_map = of_uavs.values("coverage", "map")
    assert by_the_map == pytest.approx(runs("users", "nearest").values("coverage", "nearest"))
    assert by_the_map.mean() > of_uavs.values("coverage", "ucb").mean()
    curve = of_uavs.curves.query("policy == 'map' and metric == 'coverage'")
    assert curve["mean"].iloc[-1] == pytest.approx(by_the_map.mean())


def test_users_keep_to_the_link_policy_whatever_is_compared():
    def scenario(link_policy):
        def build(s):
            network = interference.one_interferer(s)
            network.add_policies({"ucb": desim.UCB()})
            network.link_policy = link_policy
            return network

        return desim.Scenario(interference.Settings, build)

    result = desim.run(scenario("nearest"), runs=1)
    assert set(result.choices["choice"]) == {"near"}
    assert result.policies == ["nearest", "ucb"]
    with pytest.raises(desim.InputError, match="did you mean 'nearest'"):
        desim.run(scenario("near"))


def test_a_battery_too_small_for_the_area_is_refused():
    with pytest.raises(desim.InputError, match="larger battery or a smaller area"):
        desim.run("uav_cells", {"battery_wh": 10})


@pytest.mark.parametrize("scale", [0.001, 1, 300])
def test_measured_rates_are_replayed_around_gaps_and_blanks(tmp_path, scale):
    rates_mbps = scale * np.array([[10, 30], [20, np.nan], [np.nan, np.nan], [0, 300], [50, 40]])
    table = pd.DataFrame(rates_mbps, pd.Index([0, 0.3, 0.6, 0.9, 900], name="time"), ["a", "b"])
    table.to_csv(tmp_path / "links.csv")
    result = desim.run("measured_links", {"links": tmp_path / "links.csv"}, runs=3)
    assert result.values("throughput_mbps", "oracle") == pytest.approx(100 * scale, rel=1e-5)
    assert result.values("throughput_mbps", "best_fixed") == pytest.approx(97.5 * scale, rel=1e-5)
    assert result.trace("oracle").table("choices")["choice"].tolist() == ["b", "a", "b", "a"]
    notes = " ".join(result.manifest["notes"])
    assert "1 gap" in notes
    assert "blank rates" in notes


def test_tracker_halves_the_papers_regret_on_drives_that_it_was_not_tuned_on(shared_data):
    _, held_out = tracker.split(shared_data / "links")
    regret = tracker.regret_on_drives(held_out, runs=100)
    assert regret["tracker"] < 0.5 * regret[tracker.PAPER].min()


@pytest.mark.parametrize("shadowing_db", [0, 6])
def test_asking_a_channel_for_many_stations_at_once_changes_nothing(shadowing_db):
    def build(s, rng):
        network = uav_cells.build(s, rng)
        for n, uav in enumerate(network.arms):
            uav.range_m = 1e9 + n  # no two are alike now, though all reach everybody
        return network

    settings = {"slots": 260, "slot_s": 5, "battery_wh": 50, "shadowing_db": shadowing_db}
    together, apart = (
        desim.run(scenario, settings | {"users": 6}, policies="oracle", runs=2, trace=[]).users
        for scenario in ("uav_cells", desim.Scenario(uav_cells.Settings, build))
    )
    pd.testing.assert_frame_equal(together, apart, atol=1e-4)


def test_a_uav_that_is_away_in_one_run_interferes_only_in_the_others():
    def first_run(runs):
        settings = {"slots": 260, "slot_s": 5, "battery_wh": 50, "users": 6}
        result = desim.run("uav_cells", settings, policies="nearest", runs=runs, trace=[])
        return result.users.query("run == 0")

    pd.testing.assert_frame_equal(first_run(3), first_run(1), rtol=1e-3, atol=1e-2)
