"""Ways over hills and round zones, against geometry that is worked out apart."""

import math
from dataclasses import replace
from itertools import combinations, pairwise

import networkx as nx
import numpy as np
import pytest
import shapely
from pytest import approx

import desim
from desim.flight.airspace import Airspace
from desim.flight.detours import Detours
from desim.flight.fences import fence_round
from desim.flight.traffic import APART_M, Reservation, Traffic
from desim.flight.travel_costs import NO_HEADING, TravelCosts
from desim.models.places.elevation import Elevation
from desim.models.places.zones import Zone

DRONE = desim.Multirotor(desim.AIRFRAMES["matrice_350"])
HOME = (0.0, 0.0)


def grid(height_m):
    return Elevation.of(height_m, (-4000, -4000, 4000, 4000))


def hills(x_m, y_m):
    return 500 + 120 * np.sin(x_m / 400) * np.cos(y_m / 550) + 15 * np.sin(x_m / 70 + y_m / 90)


def flights_to(sites, drone=DRONE, **airspace):
    graph = desim.ClusterGraph.of(["site"] * len(sites), sites)
    return TravelCosts(graph, drone, HOME, airspace=Airspace(**airspace))


def way_to(site, **airspace):
    flights = flights_to([site], **airspace)
    return flights.route(flights.over(HOME), NO_HEADING, site)


def line_of(way):
    return shapely.LineString([HOME, *(step.target[:2] for step in way)])


@pytest.mark.parametrize(("clearance_m", "altitude_m"), [(30, 100), (30, 120), (30, 30), (70, 90)])
def test_every_way_keeps_between_the_clearance_and_the_ceiling(clearance_m, altitude_m):
    sites = [
        tuple(site) for site in np.random.default_rng(1).uniform(-3500, 3500, (12, 2)).tolist()
    ]
    drone = desim.Multirotor(DRONE.airframe, altitude_m=altitude_m)
    flights = flights_to(sites, drone, elevation=grid(hills), clearance_m=clearance_m)
    datum_m = flights.airspace.ground.datum_m
    for origin, target in pairwise(sites):
        start = flights.over(origin)
        for step in flights.route(start, NO_HEADING, target):
            x_m, y_m, z_m = np.linspace(start, step.target, 200).T
            above_m = z_m + datum_m - hills(x_m, y_m)
            assert clearance_m <= above_m.min() and above_m.max() <= 120
            if step.activity == "fly":
                rate_m_s = (
                    (z_m[-1] - z_m[0]) * step.speed_m_s / math.dist(start[:2], step.target[:2])
                )
                assert -1.5 - 1e-9 <= rate_m_s <= 2.5 + 1e-9
            start = step.target


def test_a_ridge_takes_few_waypoints_and_costs_time_and_energy():
    ridge = grid(lambda x_m, y_m: np.maximum(0, 300 - abs(x_m - 1500) / 4))
    over = way_to((3000.0, 0.0), elevation=ridge)
    (level,) = way_to((3000.0, 0.0), elevation=grid(lambda x_m, y_m: 0 * x_m))
    assert len(over) <= 5
    rise_m = max(step.target[2] for step in over) - 100
    assert 250 < rise_m < 320
    assert sum(step.seconds for step in over) >= rise_m / 2.5 + rise_m / 1.5 > level.seconds
    assert sum(step.joules for step in over) > level.joules + rise_m * 7 * 9.81


def test_the_way_round_is_as_short_as_on_the_whole_visibility_graph():
    rng = np.random.default_rng(2)
    blobs = [
        shapely.MultiPoint(rng.normal(centre, 170, (5, 2))).convex_hull
        for centre in rng.uniform(-1500, 1500, (14, 2))
    ]
    closed = shapely.union_all(blobs)
    ends = [
        end
        for end in map(tuple, rng.uniform(-2000, 2000, (14, 2)).tolist())
        if not shapely.intersects_xy(closed, *end)
    ]
    core = closed.buffer(-0.001)
    whole = nx.Graph()
    for pair in combinations([*map(tuple, shapely.get_coordinates(closed).tolist()), *ends], 2):
        if not core.intersects(shapely.LineString(pair)):
            whole.add_edge(*pair, weight=math.dist(*pair))
    detours = Detours(blobs)
    bent = 0
    for pair in combinations(ends, 2):
        way = shapely.LineString(detours.corners(*pair))
        shortest_m, path = nx.bidirectional_dijkstra(whole, *pair)
        stops_saved = len(path) - len(way.coords)
        bent += len(path) > 2
        assert not way.intersects(closed.buffer(-0.02))
        assert shortest_m - 0.1 <= way.length <= shortest_m + 25 * max(0, stops_saved) + 0.1
    assert bent > 20


def test_each_corner_of_a_detour_is_a_timed_turn():
    square = shapely.box(900, -500, 2100, 600)
    way = way_to((3000.0, 0.0), zones=[Zone("range", square)])
    assert [step.activity for step in way] == ["fly", "turn", "fly", "turn", "fly"]
    assert way[1].seconds == approx(math.degrees(math.atan2(525, 875)) / 60)
    assert line_of(way).distance(square) == approx(25)


def test_a_circle_is_rounded_with_few_stops():
    circle = shapely.Point(5000, 0).buffer(3500, quad_segs=32)
    way = way_to((10_000.0, 0.0), zones=[Zone("airport", circle)])
    taut_m = 2 * math.sqrt(5000**2 - 3500**2) + 2 * 3500 * math.asin(0.7)
    assert taut_m < line_of(way).length < 1.015 * taut_m
    assert line_of(way).distance(circle) >= 15
    assert sum(step.activity == "turn" for step in way) <= 6


def test_a_zone_above_the_ceiling_is_flown_under():
    square = shapely.box(900, -500, 2100, 600)
    assert len(way_to((3000.0, 0.0), zones=[Zone("airway", square, floor_m=150)])) == 1


def test_a_detour_stays_within_the_pilots_radius():
    wall = Zone("wall", shapely.box(900, -1500, 1000, 1600))
    assert (
        flights_to([(1200, 0)], zones=[wall], radius_m=2000).leg(HOME, (1200, 0)).joules < math.inf
    )
    assert (
        flights_to([(1200, 0)], zones=[wall], radius_m=1500).leg(HOME, (1200, 0)).joules == math.inf
    )


def test_voids_and_cliffs_are_flown_round():
    def ground(x_m, y_m):
        tower = np.where((abs(x_m - 2000) < 200) & (abs(y_m) < 200), 400.0, 0.0)
        return np.where(np.hypot(x_m - 1000, y_m) < 300, np.nan, tower)

    line = line_of(way_to((3000.0, 0.0), elevation=grid(ground)))
    assert line.distance(shapely.Point(1000, 0)) > 300
    assert not line.intersects(shapely.box(1800, -200, 2200, 200))
    assert line.length < 3300


def test_each_site_that_is_closed_off_has_its_reason():
    def ground(x_m, y_m):
        return np.where(np.hypot(x_m + 1000, y_m) < 300, np.nan, 0.0)

    ring = shapely.box(500, 500, 1500, 1500) - shapely.box(800, 800, 1200, 1200)
    reasons = {
        (100, 0): "",
        (600, 600): "inside the no-fly zone prison",
        (490, 900): "beside the no-fly zone prison",
        (1000, 1000): "cut off by no-fly zones or by unknown or steep ground",
        (-1000, 0): "on unknown ground",
        (0, -4500): "too far out for the ground that was read",
        (3900, 3900): "beyond radius_m=5000",
    }
    zones = [Zone("prison", ring)]
    flights = flights_to(list(reasons), elevation=grid(ground), zones=zones, radius_m=5000)
    assert flights.obstacles == list(reasons.values())
    trips = flights.round_trips(HOME, NO_HEADING, HOME)
    assert (trips.joules < math.inf).tolist() == [True] + 6 * [False]


def test_planning_among_many_sites_is_close_and_works_out_few_ways():
    sites = np.random.default_rng(3).uniform(-3500, 3500, (700, 2))
    flights = flights_to(sites, elevation=grid(hills))
    trips = flights.round_trips(HOME, NO_HEADING, HOME)
    assert flights.leg.cache_info().currsize < 100
    some = flights.graph.positions[:30]
    exact_j = [flights.leg(HOME, site).joules + flights.leg(site, HOME).joules for site in some]
    assert np.median((trips.joules[:30] - flights.descent.joules) / exact_j) == approx(1, abs=0.1)


def test_a_track_gains_points_only_where_it_is_near_the_ground():
    ground = Airspace(grid(hills)).ground
    drone = np.array([[0, 100], [0, 3000], [0, 0], [100, 100]])
    set_satellite = np.array([[0, 100], [3e6, 4e6], [0, 0], [-1e5, -2e5]])
    _, x_m, y_m, _, ground_m = ground.beneath(drone)
    assert np.diff(x_m).max() <= 150
    assert ground_m + ground.datum_m == approx(hills(x_m, y_m), abs=10)
    assert ground.beneath(set_satellite).shape == (5, 2)


@pytest.mark.parametrize(("altitude_m", "words"), [(1000, "raise ceiling_m"), (10, "clearance_m")])
def test_a_height_outside_the_limits_is_refused(altitude_m, words):
    with pytest.raises(desim.InputError, match=words):
        flights_to([HOME], desim.Multirotor(DRONE.airframe, altitude_m=altitude_m))


@pytest.mark.parametrize("count", [1, 20, 150])
def test_a_fence_fits_the_autopilot_covers_its_zones_and_spares_the_route(count):
    route = shapely.LineString([(-900, 0), (900, 0)])
    ring = shapely.box(-1200, -300, 1200, 300) - shapely.box(-1000, -100, 1000, 100)
    centres = np.random.default_rng(4).uniform(600, 9000, (count - 1, 2))
    zones = [Zone(str(n), shapely.Point(at).buffer(200)) for n, at in enumerate(centres)]
    zones.append(Zone("ring", ring))
    fence = fence_round(zones, route, 64)
    circles = [
        shapely.Point(x_m, y_m).buffer(r_m + 0.5, quad_segs=32) for x_m, y_m, r_m in fence.circles
    ]
    fenced = shapely.union_all([*map(shapely.Polygon, fence.polygons), *circles])
    assert fence.points <= 64
    assert not fenced.intersects(route)
    assert all(fenced.covers(zone.outline) for zone in zones if zone.name not in fence.left_out)
    assert bool(fence.left_out) == (count > 64)
    assert "ring" not in fence.left_out


def test_routes_through_a_maze_are_clear_and_nearly_shortest(monkeypatch):
    rng = np.random.default_rng(5)
    blobs = [
        shapely.MultiPoint(rng.normal(centre, 70, (5, 2))).convex_hull
        for centre in rng.uniform(-1500, 1500, (90, 2))
    ]
    blobs.append(shapely.box(2000, 0, 2600, 600) - shapely.box(2200, 200, 2400, 400))
    closed = shapely.union_all(blobs)
    ends = [(x_m, y_m) for x_m in (-1900.0, 1900.0) for y_m in (-1500.0, 100.0, 1400.0)]
    exact = Detours(blobs)
    shortest_m = [shapely.LineString(exact.corners(*pair)).length for pair in combinations(ends, 2)]
    monkeypatch.setattr("desim.flight.detours._MOST_CORNERS", 0)
    maze = Detours(blobs)
    routes = [shapely.LineString(maze.corners(*pair)) for pair in combinations(ends, 2)]
    assert not closed.buffer(-0.02).intersects(routes).any()
    assert shapely.length(routes) == approx(shortest_m, rel=0.06)
    assert maze.corners(ends[0], (2300.0, 300.0)) is None
    assert Detours(blobs, radius_m=100).corners(ends[1], ends[4]) is None


def test_ground_that_is_too_steep_names_the_two_settings():
    flights = flights_to(
        [(2000, 0)], elevation=grid(lambda x_m, y_m: x_m.clip(1000)), clearance_m=80
    )
    assert "too steep to follow between clearance_m=80 and ceiling_m=120" in flights.obstacles[0]


def test_traffic_finds_every_conflict_that_a_check_of_all_pairs_does():
    rng = np.random.default_rng(6)

    def reservation():
        times_s = rng.uniform(0, 200) + rng.uniform(20, 60, 3).cumsum()
        return Reservation.of(times_s, rng.uniform(0, (600, 600, 40), (3, 3)))

    answers = []
    for _ in range(400):
        ours, theirs, replaced = reservation(), reservation(), reservation()
        traffic = Traffic(2, APART_M)
        for drone, reserved in (1, replaced), (0, ours), (1, theirs):
            traffic.reserve(drone, reserved)
        lag_s = np.subtract.outer(*(np.arange(one.start_s, one.end_s) for one in (ours, theirs)))
        is_close = abs(np.subtract.outer(ours.place, theirs.place)) < 30
        is_level = abs(np.subtract.outer(ours.height_m, theirs.height_m)) < 10
        answers.append(traffic.is_clear(0, ours))
        assert answers[-1] == (not (is_close & is_level & (abs(lag_s) <= 20)).any())
    assert 10 < answers.count(False) < 200


def test_pads_stand_on_dry_ground():
    shore = replace(grid(lambda x_m, y_m: np.where(x_m > 30, 0.0, 2.0)), water_m=0.0)
    assert max(x_m for x_m, _ in Airspace(shore).pads(HOME, 6)) < 30


def test_a_fast_drone_that_passes_just_within_the_slack_is_in_the_way():
    passing = Reservation.of(np.array([0, 200]), np.array([[-2000, 0, 100], [2000, 0, 100]]))
    for now_s in range(70, 131):
        traffic = Traffic(2, APART_M)
        traffic.reserve(1, passing._replace(start_s=now_s % 7))
        still = Reservation.of(np.array([now_s, now_s]) + now_s % 7, np.array([[0, 0, 100]] * 2))
        assert traffic.is_clear(0, still) == (abs(now_s - 100) > 21)
