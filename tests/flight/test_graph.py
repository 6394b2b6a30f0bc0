"""The cluster graph as a networkx graph, and the ways that are flown over it."""

import math
import pickle
import tracemalloc
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from pytest import approx

import desim
from desim.flight.travel_costs import NO_HEADING, TravelCosts
from desim.scenarios import survivor_mission

SQUARE = {"A": (0, 0), "B": (100, 0), "C": (100, 100), "D": (0, 100)}
DRONES = [
    desim.PaperDrone(),
    desim.Multirotor(desim.AIRFRAMES["matrice_350"], wind_m_s=4, wind_margin_m_s=0),
]


def own_graph(edges=("AB", "BC", "CD"), kind=nx.Graph):
    graph = kind()
    for name, position in SQUARE.items():
        graph.add_node(name, name=name, position=position)
    graph.add_edges_from(map(tuple, edges))
    return graph


def flights_over(graph, drone=DRONES[0], **options):
    return TravelCosts(desim.cluster_graph(graph), drone, (0.0, 0.0), **options)


def corners_flown(flights, start, end):
    way = flights.route(flights.over(start), NO_HEADING, end)
    return [step.target[:2] for step in way if step.activity == "fly"]


def test_networkx_sees_every_pair_joined():
    graph = desim.lattice(9, 100)
    assert nx.is_isomorphic(graph, nx.complete_graph(9))
    assert nx.minimum_spanning_tree(graph, weight="distance_m").size("distance_m") == 800
    assert nx.shortest_path_length(graph, 0, 5, weight="distance_m") == approx(100 * 2**0.5)
    assert nx.to_numpy_array(graph, weight="distance_m")[1, 3] == 200
    assert graph.to_directed().number_of_edges() == 72
    assert not any(graph.has_edge(0, other) for other in (0, 9, -1, "x"))
    assert pickle.loads(pickle.dumps(graph)).edges[0, 1] == {"distance_m": 100}


def test_a_change_is_refused_but_takes_effect_on_a_copy():
    graph = desim.lattice(9, 100)
    with pytest.raises(nx.NetworkXError, match="copy"):
        graph.edges[0, 1]["distance_m"] = 5
    changed = graph.copy()
    changed.remove_edge(0, 1)
    assert flights_over(changed).leg((0, 0), (100, 0)).distance_m == approx(100 + 100 * 2**0.5)
    assert desim.cluster_graph(graph.subgraph([0, 5])).names == ["cluster 0", "cluster 5"]


def test_5000_sites_stay_small():
    tracemalloc.start()
    graph = desim.ClusterGraph.of(["site"] * 5000, [(x_m, 0) for x_m in range(5000)])
    assert graph.number_of_edges() == 5000 * 4999 // 2
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10e6


def test_equal_graphs_are_converted_once_and_a_change_is_seen():
    graph = own_graph()
    first = desim.cluster_graph(graph)
    assert desim.cluster_graph(own_graph()) is first
    graph.add_edge("A", "D")
    assert desim.cluster_graph(graph).edges[0, 3] == {"distance_m": 100}
    assert pickle.loads(pickle.dumps(first)).corners((0, 0), (100, 100))[-2] == (100, 100)


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (nx.path_graph(3), "node 0 .* position"),
        (nx.Graph(), "at least one node"),
        (own_graph([]), "no edges"),
        (own_graph([("A", "B", {"distance_m": 300})]), "flown straight"),
    ],
)
def test_a_graph_that_cannot_be_flown_is_refused(graph, words):
    with pytest.raises(desim.InputError, match=words):
        desim.cluster_graph(graph)


def test_a_way_turns_at_each_corner():
    flights = flights_over(own_graph())
    way = flights.route(flights.parked((0, 0)), 0.0, (0, 100))
    assert [step.seconds for step in way if step.activity == "turn"] == [0, 2, 2]
    assert corners_flown(flights, (0, 0), (0, 100)) == [(100, 0), (100, 100), (0, 100)]


def test_points_on_and_off_the_edges():
    flights = flights_over(own_graph())
    assert corners_flown(flights, (100, 30), (0, 0)) == [(100, 0), (0, 0)]
    assert corners_flown(flights, (100, 30), (100, 60)) == [(100, 60)]
    assert corners_flown(flights, (-20, 10), (100, 0)) == [(0, 0), (100, 0)]


def test_a_directed_edge_is_flown_one_way():
    flights = flights_over(own_graph(["AB", "BC", "CD", "DA"], nx.DiGraph))
    assert flights.leg((100, 0), (0, 0)).distance_m == 300
    assert flights.leg((60, 0), (40, 0)).distance_m == 380


def test_where_there_is_no_way_the_cost_is_infinite():
    flights = flights_over(own_graph(["AB", "CD"]))
    trips = flights.round_trips((0, 0), NO_HEADING, (0, 0))
    assert (trips.joules < math.inf).tolist() == [True, True, False, False]
    with pytest.raises(desim.InputError, match="no route"):
        flights.route(flights.over((0, 0)), 0.0, (0, 100))


@pytest.mark.parametrize("drone", DRONES)
@pytest.mark.parametrize("radius", [0.35, 2])
def test_planning_costs_what_flying_does_by_the_shortest_way(drone, radius):
    graph = nx.random_geometric_graph(25, radius, seed=1)
    for node, data in graph.nodes.items():
        data.update(name=str(node), position=tuple(1000 * np.array(data["pos"])))
    flights = flights_over(graph, drone, extra_w=150)
    positions = flights.graph.positions
    shortest_m = nx.shortest_path_length(flights.graph, 3, weight="distance_m")
    legs = flights.legs(positions[3], flights.graph.xy)
    cost, heading_deg = flights.move(40.0, legs)
    for target in set(graph) - {3}:
        way = flights.route(flights.over(positions[3]), 40.0, positions[target])
        seconds = sum(step.seconds for step in way)
        assert legs.distance_m[target] == approx(shortest_m[target])
        assert cost.seconds[target] == approx(seconds)
        assert cost.joules[target] == approx(sum(step.joules for step in way) + 150 * seconds)
        assert heading_deg[target] == approx(way[-1].heading_deg)


def test_a_mission_flies_only_along_edges():
    def build(settings):
        usual = survivor_mission.build(settings)
        mission = desim.Mission(
            own_graph(),
            residents=usual.residents,
            demand=usual.demand,
            radio=usual.radio,
            drone=desim.PaperDrone(),
            battery=desim.Battery(20_000),
        )
        mission.add_policies(usual.policies)
        return mission

    result = desim.run(desim.Scenario(survivor_mission.Settings, build), policies="patrol", runs=1)
    trace = result.trace("patrol", 0)
    legs = trace.schedule("uav").query("activity == 'fly'")
    edges = [{SQUARE[a], SQUARE[b]} for a, b in pairwise(SQUARE)]
    assert len(legs) > 20
    for leg in legs.itertuples():
        ends = [trace.position("uav", time_s)[:2] for time_s in (leg.start_s, leg.end_s)]
        assert set(map(tuple, np.round(ends).tolist())) in edges
