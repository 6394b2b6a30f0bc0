"""The first round, the queues at a pad and the choice of base, against brute force and sums."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from desim.field.survey import best_base
from desim.flight.drones import PaperDrone
from desim.flight.graph import ClusterGraph
from desim.flight.travel_costs import TravelCosts
from desim.planning.first_round import first_round
from desim.planning.pads import Pad, Stock, Timetable
from desim.planning.problem import PlanningProblem

BASE = Pad("base", (0.0, 0.0), service_s=100.0)
VISIT_S = 50.0


class Unit(PaperDrone):
    """It takes 1 s and 1 J for a metre or for a second's hover, and turns for nothing."""

    def turn(self, angle_deg, leg_m):
        return super().turn(angle_deg, leg_m)._replace(seconds=0 * angle_deg, joules=0 * angle_deg)


def problem_of(xy, usable_j, pads=(BASE,), **given):
    graph = ClusterGraph.of([str(number) for number in range(len(xy))], xy)
    flights = TravelCosts(graph, Unit(speed_m_s=1.0, fly_w=1.0, hover_w=1.0), (0.0, 0.0))
    visit = flights.hover(VISIT_S)
    return PlanningProblem(flights, usable_j, usable_j, visit, visit, pads=pads, **given)


def length_s(xy, stops):
    way = [(0, 0), *(xy[stop] for stop in stops), (0, 0)]
    return sum(map(math.dist, way, way[1:], strict=False)) + VISIT_S * len(stops)


def day_s(xy, sorties):
    return sum(length_s(xy, stops) + BASE.service_s for stops in sorties) - BASE.service_s


def quickest_s(xy, usable_j):
    """For each set of sites, the least time that one drone takes for it."""
    sets = [frozenset(s) for n in range(1, 7) for s in itertools.combinations(range(6), n)]
    best = {}
    for sites in sets:
        alone_s = min(length_s(xy, order) for order in itertools.permutations(sites))
        splits = [best[part] + best[sites - part] + BASE.service_s for part in sets if part < sites]
        best[sites] = min([alone_s if alone_s <= usable_j else math.inf, *splits])
    return best


@pytest.mark.parametrize("seed", range(6))
def test_the_round_is_the_quickest_and_a_short_day_reaches_the_most_people(seed):
    rng = np.random.default_rng(seed)
    xy = rng.uniform(-300, 300, (6, 2))
    people = rng.integers(10, 200, 6)
    best_s = quickest_s(xy, 1000.0)
    problem = problem_of(xy, 1000.0, people=tuple(people))
    sorties = [trip.stops for trip in first_round(problem)]
    assert sorted(np.concatenate(sorties)) == list(range(6))
    assert max(length_s(xy, stops) for stops in sorties) <= 1000
    assert day_s(xy, sorties) == pytest.approx(best_s[frozenset(range(6))], rel=1e-3)

    deadline_s = 0.65 * day_s(xy, sorties)
    sorties = [trip.stops for trip in first_round(replace(problem, deadline_s=deadline_s))]
    most = max(people[list(sites)].sum() for sites in best_s if best_s[sites] <= deadline_s)
    assert day_s(xy, sorties) <= deadline_s
    assert people[np.concatenate(sorties)].sum() >= 0.95 * most


def test_priorities_come_first_and_empty_sites_never():
    xy = np.random.default_rng(0).uniform(-300, 300, (12, 2))
    problem = problem_of(xy, 1500.0, people=(0, 1, 1, *[99] * 9), priority=(3, 1, 2, *[0] * 9))
    order = np.concatenate([trip.stops for trip in first_round(problem)]).tolist()
    assert order[:2] == [2, 1]
    assert sorted(order) == list(range(1, 12))


def test_a_fleet_splits_a_round_that_one_battery_would_cover():
    xy = [(100, 0), (110, 0), (-100, 0), (-110, 0)]
    assert len(first_round(problem_of(xy, 5000.0))) == 1
    assert [trip.seconds for trip in first_round(problem_of(xy, 5000.0, drones=2))] == [320, 320]


@pytest.mark.parametrize(("pad_m", "range_m"), [(400, 675), (500, 725), (501, 475)])
def test_a_pad_extends_the_range_only_as_far_as_the_way_home_allows(pad_m, range_m):
    # From a pad at p, a site at x takes (x − p) + 50 + x of the 1,000 J.
    pads = BASE, Pad("east", (pad_m, 0.0))
    problem = problem_of([(range_m - 1, 0), (range_m + 1, 0)], 1000.0, pads)
    assert problem.reachable.tolist() == [True, False]
    assert [trip.stops.tolist() for trip in first_round(problem)] == [[0]]


@pytest.mark.parametrize(
    ("drones", "stock", "period_s"),
    [
        (1, {}, 1100),  # the flight and the swap
        (20, {}, 100),  # the bay
        (1, {"spares": 0}, 4000),  # the flight and the charge
        (1, {"spares": 1}, 2000),
        (1, {"spares": 9, "chargers": 2}, 1500),  # the chargers
    ],
)
def test_take_offs_settle_at_the_pace_of_the_bottleneck(drones, stock, period_s):
    timetable = Timetable(replace(BASE, recharge_s=3000.0, **stock), [(0.0, False)] * drones)
    takeoffs_s = [timetable.fly(1000.0) for _ in range(161)]
    assert (takeoffs_s[160] - takeoffs_s[80]) / 80 == pytest.approx(period_s)


def test_a_stock_foretells_its_exchanges_and_runs_out_without_a_charger():
    for chargers in 0, 1, 2, math.inf:
        stock = Stock(replace(BASE, service_s=0, spares=2, chargers=chargers, recharge_s=500.0))
        ready_s = [(stock.ready_s(now_s), stock.exchange(now_s)) for now_s in range(0, 900, 100)]
        assert all(foretold == real for foretold, real in ready_s)
        assert [real for _, real in ready_s[:3]] == [0, 100, 500 if chargers else math.inf]


def test_the_base_reaches_the_most_people_and_a_second_one_the_rest():
    xy = [(0, 0), (5000, 0), (5400, 0), (5800, 0), (-5000, 0), (-5100, 0)]
    problem = problem_of(xy, 1000.0, people=(250, 100, 100, 100, 140, 140))
    assert best_base(problem) == (2, (3, 300))
    assert best_base(problem, radius_m=300) == (4, (2, 280))
    left = True, False, False, False, True, True
    assert best_base(problem, wanted=left) == (4, (2, 280))


def test_a_few_more_people_do_not_move_the_base_away_from_a_town():
    problem = problem_of([(0, 0), (400, 0), (800, 0)], 1000.0, people=(1000, 50, 5))
    assert best_base(problem) == (0, (2, 1050))
    assert best_base(problem, tie=0) == (1, (3, 1055))
