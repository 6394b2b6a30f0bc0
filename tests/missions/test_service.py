"""Nobody is left out: the planner, the fleet and the measures, in whole missions."""

import math

import numpy as np
import pytest
from helpers import changed
from invariants import assert_sound
from pytest import approx

import desim
from desim.missions.metrics import longest_gaps_s
from desim.scenarios import field_mission, survivor_mission

LAND = desim.LocalMap(37.0, 137.0)
AT_ORIGIN = {"base_lat": 37.0, "base_lon": 137.0}
CAMP = [(2000, 0, 400)]
RING = [(3000 * math.cos(n), 3000 * math.sin(n), 50) for n in range(6)]


@pytest.fixture
def fly(tmp_path):
    """Runs `field_mission` over sites given as metres east, metres north and people."""

    def run(sites, change=None, policies="planner", runs=1, vary=None, base=AT_ORIGIN, **settings):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        rows = ["name,lat,lon,people,rank"]
        for number, (x_m, y_m, people, *rank) in enumerate(sites):
            lat, lon = LAND.to_lat_lon(x_m, y_m)
            rows.append(f"s{number},{lat},{lon},{people},{rank[0] if rank else ''}")
        path.write_text("\n".join(rows))
        scenario = changed(field_mission, change or (lambda mission: None))
        settings = {"sites": path} | base | settings
        return desim.run(scenario, settings, vary=vary or {}, policies=policies, runs=runs, jobs=1)

    return run


def mean(result, metric, policy="planner", **case):
    return result.values(metric, policy, **case).mean()


def pad_at(x_m, y_m):
    return lambda mission: mission.add(desim.SwapBay("pad", mobility=desim.Fixed(x_m, y_m)))


def random_sites(seed, count, half_side_m):
    rng = np.random.default_rng(seed)
    places_m = rng.uniform(-half_side_m, half_side_m, (count, 2))
    return [(*place_m, int(rng.integers(10, 200))) for place_m in places_m]


# The measures.


def test_a_site_out_of_range_does_not_count_in_the_longest_gap_in_range(fly):
    result = fly([*CAMP, (60_000, 0, 10)], policies="patrol", deadline_s=6000)
    visits_s = result.choices.query("choice == 's0'")["time_s"]
    longest_s = np.diff([0, *visits_s, 6000]).max()
    assert mean(result, "longest_gap_in_range_s", "patrol") == approx(longest_s)
    assert mean(result, "longest_gap_s", "patrol") == 6000


def test_gaps_count_from_the_start_and_to_the_end():
    gaps_s = longest_gaps_s(
        np.array([0, 1, 0, 1]), np.array([10, 60, 65, 70.0]), np.zeros(3), 100.0
    )
    assert gaps_s.tolist() == [55, 60, 100]


@pytest.mark.parametrize("policy", ["planner", "patrol"])
def test_no_measure_improves_by_giving_up(fly, policy):
    vary = {"battery_j": [150_000, 10_000]}
    waiting = {"demand": "waiting", "clusters": 20, "deadline_s": 10_000}
    paper = desim.run("survivor_mission", waiting, vary=vary, policies=policy, runs=1)
    windy = fly(random_sites(0, 8, 7000), policies=policy, vary={"wind_m_s": [0, 10]})
    for result in paper, windy:
        good, bad = result.cases
        assert mean(result, "raised", policy, **good) == mean(result, "raised", policy, **bad)
        for metric in "expired", "longest_gap_s", "sites_missed", "mean_wait_all_s":
            assert mean(result, metric, policy, **bad) > mean(result, metric, policy, **good)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"deadline_s": 1500}, "the day is too short"),
        ({"failure_s": 600}, "a drone failed or was recalled"),
        ({"spare_batteries": 0, "chargers": 0}, "the batteries ran out"),
        ({"spare_batteries": 0, "deadline_s": 7500}, "the batteries ran out"),
    ],
)
def test_missed_sites_are_named_with_their_reasons(fly, settings, reason):
    result = fly([*RING, *random_sites(0, 5, 5000), (40_000, 0, 5), (100, 0, 0)], **settings)
    service = result.service.set_index("place")
    missed = service.query("visits == 0 and people > 0")
    assert len(missed) == mean(result, "sites_missed") == (service["reason"] != "").sum()
    assert missed["people"].sum() == mean(result, "people_missed")
    assert set(missed["reason"].drop("s11")) == {reason}
    words = " ".join(result.manifest["answers"])
    assert "s11 (out of range)" in words
    assert f"({reason})" in words
    assert missed.index[0] in words


# The planner.


def test_the_first_round_sees_all_of_jerusalem_sooner_than_a_patrol(shared_data):
    sites = shared_data / "places" / "jerusalem_public_shelters.geojson"
    settings = {"sites": sites, "people_per_site": 50, "deadline_s": 86_400}
    result = desim.run("field_mission", settings, policies=["planner", "patrol"], runs=1, jobs=1)
    firsts_s = result.choices.query("step > 0").groupby(["policy", "choice"])["time_s"].min()
    assert len(firsts_s["planner"]) == 215
    assert firsts_s["planner"].max() <= firsts_s["patrol"].max()


@pytest.mark.parametrize("seed", range(3))
def test_every_site_is_kept_within_the_revisit_time(fly, seed):
    sites = [*random_sites(seed, 9, 4000), (500, 0, 5000)]  # the town would keep it busy all day
    free = fly(sites, revisit_s=1e6, uavs=1 + seed % 2)
    bound = fly(sites, revisit_s=9000, uavs=1 + seed % 2)
    assert_sound(bound)
    assert mean(free, "sites_missed") == 0
    assert mean(bound, "longest_gap_s") <= 9000 < mean(free, "longest_gap_s")


def test_drones_that_count_on_each_other_keep_the_revisit_time(shared_data):
    sites = shared_data / "places" / "nanao_open_shelters_2024-01-11.csv"
    result = desim.run("field_mission", {"sites": sites, "uavs": 3}, runs=2, trace=[], jobs=1)
    assert result.values("longest_gap_s", "planner").max() <= 14_400


def test_a_hospital_comes_first(fly):
    result = fly([*RING, (0, 6000, 5, 1)], priority_column="rank", deadline_s=6000)
    assert result.choices["choice"][0] == "s6"


@pytest.mark.parametrize("policy", ["planner", "patrol", "bucb1"])
def test_a_site_without_people_is_never_visited(fly, policy):
    result = fly([(0, 0, 0), *CAMP], policies=policy, deadline_s=5000)
    assert result.service["visits"].astype(bool).tolist() == [False, True]
    assert mean(result, "sites_missed", policy) == 0


def test_the_drone_waits_on_the_ground_until_a_visit_is_due(fly):
    result = fly(RING, request_interval_s=1e9, revisit_s=10_000)
    assert_sound(result)
    assert mean(result, "longest_gap_s") <= 10_000
    assert result.service["visits"].max() <= 4
    waits = result.schedule.query("activity == 'wait'")
    assert (waits["end_s"] - waits["start_s"]).sum() > 0.5 * 28_800


# The fleet.


@pytest.mark.parametrize("policy", ["planner", "patrol"])
def test_a_spare_waits_and_then_takes_over(fly, policy):
    result = fly(CAMP, policies=policy, uavs=2, failure_s=600, deadline_s=6000)
    assert result.sorties.query("node == 'uav2'")["takeoff_s"].min() == approx(600, abs=150)
    assert result.sorties.query("node == 'uav2'")["landing_s"].max() > 5000


@pytest.mark.parametrize("policy", ["planner", "patrol", "ucb"])
def test_the_others_take_over_a_failed_drones_sites(fly, policy):
    result = fly(RING, policies=policy, uavs=2, failure_s=100, deadline_s=9000)
    assert mean(result, "sites_missed", policy) == 0


def test_drones_share_what_they_learn():
    class Counting(desim.Policy):
        def score(self, view):
            heard.append(self.steps)
            return self.rng.random(len(self.pulls))

    heard = []
    scenario = changed(survivor_mission, lambda mission: mission.add_policies({"own": Counting()}))
    result = desim.run(scenario, {"uavs": 3, "battery_j": 9000}, policies="own", runs=1, jobs=1)
    assert max(heard) >= mean(result, "visits", "own") - 3


@pytest.mark.parametrize("policy", ["planner", "patrol"])
def test_a_second_pad_is_no_trap(fly, policy):
    sites = [(3300, 0, 50), (-9000, 0, 900)]
    without, with_pad = (fly(sites, change, policy) for change in (None, pad_at(3800, 0)))
    assert mean(without, "sites_missed", policy) == 0
    assert mean(with_pad, "served", policy) >= 0.98 * mean(without, "served", policy)


@pytest.mark.parametrize("policy", ["planner", "patrol"])
@pytest.mark.parametrize("closes_s", [None, 300, 1500, 2500])
def test_a_pad_extends_the_range_and_strands_nobody(fly, policy, closes_s):
    def change(mission):
        pad = pad_at(8000, 0)(mission)
        if closes_s:
            mission.at(closes_s, pad.fail)

    sites = [(1000, 0, 10), (13_000, 0, 500)]
    assert not fly(sites, policies=policy, deadline_s=100).sites["reachable"][1]
    result = fly(sites, change, policy, deadline_s=9000)
    assert_sound(result)
    assert result.sorties["charge_left_share"].min() >= 0.2
    assert result.sorties["route"].iloc[-1].endswith("base")
    assert result.sites["reachable"].all()
    if closes_s in (None, 300):
        assert mean(result, "sites_missed", policy) == bool(closes_s)


def test_the_day_waits_for_batteries(fly):
    result = fly(CAMP, policies="patrol", spare_batteries=1, chargers=1, recharge_s=6000)
    assert_sound(result)
    assert mean(result, "batteries", "patrol") == 2
    # The spare flies the second sortie, and then the one charger sets the pace.
    assert np.diff(result.sorties["takeoff_s"])[2:] == approx(6000)


def test_the_batteries_that_a_day_takes_are_just_enough_for_it(fly):
    usual = fly(RING, policies="patrol", uavs=2)
    spares = int(mean(usual, "batteries", "patrol")) - 2
    enough, short = (fly(RING, None, "patrol", uavs=2, spare_batteries=spares - n) for n in (0, 1))
    assert enough.sorties["takeoff_s"].tolist() == approx(usual.sorties["takeoff_s"].tolist())
    assert short.sorties["takeoff_s"].tolist() != approx(usual.sorties["takeoff_s"].tolist())


def test_a_failure_halfway_through_a_swap_leaves_the_old_battery(fly):
    landing = fly(CAMP, policies="patrol", deadline_s=6000).sorties.iloc[0]

    def change(mission):
        mission.at(landing["landing_s"] + 150, mission["uav"].fail, for_s=10)

    result = fly(CAMP, change, "patrol", deadline_s=6000)
    assert_sound(result)
    swaps = result.schedule.query("activity == 'swap'")
    assert swaps["battery_j"].tolist()[:2] == approx([landing["charge_left_j"], 526 * 3600])


@pytest.mark.parametrize("seed", range(4))
def test_more_is_never_worse(fly, seed):
    rng = np.random.default_rng(seed)
    sites = random_sites(seed, int(rng.integers(5, 14)), 5000)
    least = {"uavs": 1 + seed % 2, "spare_batteries": 1, "chargers": 1, "swap_bays": 1}
    day = {"deadline_s": float(rng.uniform(5000, 15_000)), "runs": 2}
    before = fly(sites, **least, **day)
    more = [fly(sites, **least | {name: least[name] + 1}, **day) for name in least]
    for after in *more, fly(sites, pad_at(*rng.uniform(-4000, 4000, 2)), **least, **day):
        assert mean(after, "sites_missed") <= mean(before, "sites_missed")
        served = mean(before, "served")
        assert mean(after, "served") >= served - 3 * math.sqrt(served)  # Poisson noise


# The coordinator's questions.


def test_the_base_reaches_most_people_and_the_answer_says_what_would_reach_the_rest(fly):
    groups = [(x_m + 500 * n, 0, people) for x_m, people in ((0, 60), (60_000, 50)) for n in (0, 1)]
    result = fly([*groups, (30_000, 0, 90)], base={}, deadline_s=2000)
    assert result.sites["reachable"].tolist() == [True, True, False, False, False]
    verdict, base, second, *_ = result.manifest["answers"]
    assert verdict.startswith("No visit goes to 190 people at 3 sites: s2, s3, s4 (out of range).")
    assert "120 of 310 people" in base
    assert "would bring in another 100 people at 2 sites" in second


def test_the_airspeed_that_is_advised_brings_in_the_rest(fly):
    sites = [(0, 0, 100), (8500, 0, 10)]
    slow = fly(sites, airspeed_m_s=6, deadline_s=4000)
    (advice,) = [words for words in slow.manifest["answers"] if words.startswith("Flying at")]
    airspeed_m_s = float(advice.split("=")[1].split()[0])
    assert mean(slow, "sites_missed") == 1
    assert mean(fly(sites, airspeed_m_s=airspeed_m_s, deadline_s=4000), "sites_missed") == 0


def test_the_answers_on_the_fleet_and_on_a_failure_agree_with_the_tables(fly):
    day = {"revisit_s": 5400, "deadline_s": 14_400}
    sites = random_sites(1, 10, 5500)
    fleet = fly(sites, vary={"uavs": [1, 2, 3]}, **day)
    least = min(n for n in (1, 2, 3) if mean(fleet, "longest_gap_s", uavs=n) <= 5400)
    batteries = mean(fleet, "batteries", uavs=least)
    assert least > 1
    assert fleet.manifest["answers"][0].startswith(f"It takes {least} drones, {batteries:.0f} p")

    failure = fly(sites, vary={"failure_s": [None, 3600]}, uavs=2, **day)
    words = failure.manifest["answers"][0]
    assert words.startswith("If one of 2 drones fails at 09:00")
    assert f"{mean(failure, 'served', failure_s=3600):,.0f} requests are served" in words
