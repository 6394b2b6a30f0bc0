"""Contacts, against geometry and against looking very often."""

import math

import numpy as np
import pytest
from pytest import approx
from scenes import TEN, Actor, play

import desim
from desim.models.mobility import encounters


def meetings(node):
    node.met = []
    while True:
        other = yield from node.meet()
        node.met.append((node.now, other.name))


def test_straight_nodes_meet_at_the_exact_instant():
    a = Actor("a", meetings, channel=TEN, range_m=50)
    passing = desim.Track([0, 4000], [(-4000, 30), (4000, 30)])  # within 40 m of the y axis
    play(a, *(desim.Node(name, mobility=passing) for name in "bc"), until_s=3000)
    assert a.met == [(approx(1980, abs=1e-9), name) for name in "bc"]


def test_a_glancing_contact_is_not_missed():
    a = Actor("a", meetings, channel=TEN, range_m=50)
    play(a, desim.Node("b", mobility=desim.Track([0, 100], [(-3000, 49.999), (3000, 49.999)])))
    assert a.met == [(approx(50 - math.sqrt(50**2 - 49.999**2) / 60), "b")]


def test_contacts_follow_flights_failures_and_ranges():
    def fly(node):
        yield from node.fly_to((0, 0, 0), speed_m_s=10)

    a = Actor("a", meetings, channel=TEN, range_m=50)
    b = Actor("b", fly, mobility=desim.Fixed(300))
    c = desim.Node("c", mobility=desim.Fixed(80))
    seen = []
    script = [
        (40, b.fail, 5),
        (41, lambda: seen.append(a.neighbours())),
        (50, setattr, a, "range_m", 80),
        (51, lambda: seen.append(a.neighbours())),
    ]
    play(a, b, c, script=script)
    assert a.met == [(approx(25), "b"), (45, "b"), (50, "c")]
    assert seen == [[], [b, c]]


class Undeclared(desim.Mobility):
    def at(self, time_s):
        return desim.Circle(0, 0, 0, 300, 1).at(time_s)


@pytest.mark.parametrize(
    ("mobility", "tolerance_s"), [(desim.Circle(0, 0, 0, 300, 1), 0.02), (Undeclared(), 1)]
)
def test_other_movement_is_within_the_stated_tolerance(mobility, tolerance_s):
    a = Actor("a", meetings, channel=TEN, range_m=100, mobility=desim.Fixed(-300))
    play(a, desim.Node("b", mobility=mobility), until_s=600)
    first_s = 180 - 2 * math.degrees(math.asin(50 / 300))
    assert [time_s for time_s, _ in a.met] == approx([first_s, first_s + 360], abs=tolerance_s)


@pytest.mark.parametrize("most_pairs", [0, 10**6], ids=["tree", "all pairs"])
def test_random_nodes_are_neighbours_exactly_while_they_are_in_range(most_pairs, monkeypatch):
    monkeypatch.setattr(encounters, "_MOST_PAIRS_TRIED", most_pairs)
    rng = np.random.default_rng(1)
    nodes = [
        desim.Node(
            f"n{n}",
            mobility=desim.RandomWaypoint(rng, max_speed_m_s=rng.choice([1, 30]), pause_s=20),
            channel=TEN,
            range_m=rng.choice([60, 200, math.inf]),
        )
        for n in range(25)
    ]
    wrong = []

    def check():
        for one in nodes:
            expected = {
                other
                for other in nodes
                if other is not one and one.available and other.available
                if math.dist(one.position, other.position) <= min(one.range_m, other.range_m)
            }
            wrong.append(expected ^ set(one.neighbours()))

    script = [(time_s, check) for time_s in [0, *rng.uniform(0, 4000, 20)]]
    script += [(rng.uniform(0, 4000), node.fail, 500) for node in nodes[:8]]
    play(*nodes, until_s=4000, script=script)
    assert len(wrong) == 21 * 25
    assert not any(wrong)
