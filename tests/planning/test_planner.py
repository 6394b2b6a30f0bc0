"""The route search, and the planner that uses it."""

import itertools
import math

import numpy as np
import pytest

import desim
from desim.flight.drones import Cost, PaperDrone
from desim.flight.graph import ClusterGraph
from desim.flight.travel_costs import NO_HEADING, TravelCosts
from desim.planning.actions import VehicleState
from desim.planning.beam import best_route
from desim.planning.problem import PlanningProblem
from desim.planning.serving import WIDTH, Forecast, Prizes

FREE = Cost(0.0, 0.0)
WAITING = {"demand": "waiting"}
ONE_CLUSTER = WAITING | {"clusters": 1, "deadline_s": 3000}
RESTS_AT_THE_END = pytest.mark.xfail(strict=True, reason="it skips a last visit that promises < 1")
OPTIMA = {
    "tsiligirides_problem_1_budget_40.txt": 155,
    "tsiligirides_problem_2_budget_25.txt": 230,
    "tsiligirides_problem_3_budget_050.txt": 520,
    "berlin52-gen2-50.oplib": 1897,
    "eil51-gen3-50.oplib": 1399,
}


class RoundedLegs(PaperDrone):
    def fly(self, distance_m, bearing_deg):
        return Cost(np.floor(distance_m + 0.5), 0 * distance_m)


def once(scores, arrival_s):
    return scores, 0 * scores


def sortie_over(xy, drone, end, budget, visit=FREE):
    graph = ClusterGraph.of([str(n) for n in range(len(xy))], xy)
    start, via = graph.positions[0], graph.positions[end]
    problem = PlanningProblem(TravelCosts(graph, drone, via), math.inf, math.inf, visit, visit)
    return problem, VehicleState(0.0, start, NO_HEADING, budget, 0.0, False), via


def fits(sortie, stops):
    problem, drone, via = sortie
    flights, here, heading = problem.flights, drone.point, drone.heading_deg
    spent = len(stops) * np.array(problem.usual_visit)
    for there in [*(flights.graph.positions[stop] for stop in stops), via]:
        cost, heading = flights.move(heading, flights.leg(here, there))
        spent, here = spent + cost, there
    return (spent <= drone.budget).all()


def read_instance(path):
    """An orienteering instance as a sortie, and the scores."""
    lines = path.read_text().splitlines()
    if path.suffix == ".txt":
        rows, budget = np.loadtxt(lines[1:]), float(lines[0].split()[0])
        drone = PaperDrone(speed_m_s=1, turn_deg_s=math.inf)
        return sortie_over(rows[:, :2], drone, 1, Cost(budget, math.inf)), rows[:, 2]
    header = {key.strip(): value for key, _, value in (line.partition(":") for line in lines)}
    xy, scores = (
        np.loadtxt(lines[lines.index(section) + 1 :][: int(header["DIMENSION"])])[:, 1:]
        for section in ("NODE_COORD_SECTION", "NODE_SCORE_SECTION")
    )
    budget = Cost(float(header["COST_LIMIT"]), math.inf)
    return sortie_over(xy, RoundedLegs(turn_deg_s=math.inf), 0, budget), scores[:, 0]


@pytest.mark.parametrize(
    ("width", "mean_gap", "worst_gap"), [(WIDTH, 0.02, 0.07), (5000, 0.01, 0.035)]
)
def test_gaps_to_known_optima(shared_data, width, mean_gap, worst_gap):
    gaps = []
    for name, optimum in OPTIMA.items():
        sortie, scores = read_instance(shared_data / "orienteering" / name)
        stops = np.arange(1, len(scores))
        route = best_route(*sortie, stops, scores[1:], once, width, len(scores))
        assert fits(sortie, route.stops)
        assert route.prize == scores[list(set(route.stops))].sum()
        gaps.append(1 - (route.prize + scores[0]) / optimum)
    print(f"width {width}, gaps in %:", np.round(100 * np.array(gaps), 1))
    assert min(gaps) >= 0
    assert np.mean(gaps) < mean_gap
    assert max(gaps) < worst_gap


@pytest.mark.parametrize("budget", [Cost(330.0, math.inf), Cost(math.inf, 650.0)])
@pytest.mark.parametrize("seed", range(3))
def test_a_wide_search_matches_brute_force_with_slow_turns(seed, budget):
    rng = np.random.default_rng(seed)
    xy, scores = 500 * rng.random((6, 2)), rng.integers(1, 50, 6).astype(float)
    sortie = sortie_over(xy, PaperDrone(turn_deg_s=5), 0, budget, visit=Cost(20.0, 80.0))
    orders = [list(p) for n in range(6) for p in itertools.permutations(range(1, 6), n)]
    best = max(scores[order].sum() for order in orders if fits(sortie, order))
    route = best_route(*sortie, np.arange(1, 6), scores[1:], once, width=200, depth=6)
    assert fits(sortie, route.stops)
    assert route.prize == best < scores[1:].sum()


def test_no_stop_is_planned_that_the_budget_cannot_cover():
    sortie = sortie_over([(0, 0), (100, 0)], PaperDrone(), 0, Cost(39.0, math.inf))
    assert best_route(*sortie, np.array([1]), np.ones(1), once, 8, 4).stops == []  # it takes 40 s


def test_a_backlog_fills_until_patience_and_drains_by_the_capacity():
    # 40 requests wait at most, and a visit takes 10 of them.
    prizes = Prizes(np.array([10.0]), np.array([250.0]), 1000.0, 1.0, math.inf)
    empty_s, served = np.array([-math.inf]), []
    for arrival_s in (0, 0, 0, 0, 0, 125):
        prize, empty_s = prizes(empty_s, np.array([arrival_s]))
        served.append(prize[0])
    assert served == pytest.approx([10, 10, 10, 10, 0, 5], abs=1e-3)


def test_the_forecast_learns_rates_from_visits_of_any_age():
    rng, forecast, backlogs = np.random.default_rng(0), Forecast(np.ones(3), True), [50, 400]
    for age in rng.random(60):
        for cluster, backlog in enumerate(backlogs):
            forecast.learn(cluster, rng.poisson(backlog * age), 0, age)
    learnt = forecast.backlogs()
    assert learnt[:2] == pytest.approx(backlogs, rel=0.1)
    assert learnt[2] == pytest.approx(np.mean(backlogs), rel=0.1)  # never visited


def test_leftovers_that_are_never_served_count_against_the_queue():
    queue, out_of_reach = Forecast(np.ones(1), True), Forecast(np.ones(1), False)
    for forecast in queue, out_of_reach:
        for age in (1, 0.2, 1, 0.1, 0.5):
            forecast.learn(0, round(40 * age), 60, age)
    assert out_of_reach.error < queue.error


def served(scenario, settings, policies, runs=2):
    result = desim.run(scenario, settings, policies=policies, runs=runs, trace=[])
    return [result.values("served", policy).mean() for policy in policies]


def test_the_planner_serves_1_6_times_the_best_paper_policy():
    planner, *paper = served("survivor_mission", WAITING, ["planner", "ucb", "bucb1", "bucb2"], 4)
    assert planner > 1.6 * max(paper)


@pytest.mark.parametrize(
    ("scenario", "settings", "least"),
    [
        pytest.param("survivor_mission", ONE_CLUSTER, 1, marks=RESTS_AT_THE_END),
        ("survivor_mission", ONE_CLUSTER, 1 - 120 / 3000),  # one rest is all that it may lose
        ("survivor_mission", WAITING | {"clusters": 6, "deadline_s": 9000}, 0.99),
        ("survivor_mission", WAITING | {"cell_m": 1000, "patience_s": 30_000}, 0.98),
        ("survivor_mission", WAITING | {"access": "fdma"}, 1.05),
        ("survivor_mission", WAITING | {"uavs": 2, "deadline_s": 14_400}, 0.98),
        ("survivor_mission", WAITING | {"fewest_residents": 0, "most_residents": 0}, 1),
        ("survivor_mission", {}, 1.5),
        ("field_mission", {"wind_m_s": 5}, 1.1),
    ],
)
def test_the_planner_keeps_up_with_patrol(scenario, settings, least):
    planner, patrol = served(scenario, settings, ["planner", "patrol"])
    assert planner >= least * patrol
