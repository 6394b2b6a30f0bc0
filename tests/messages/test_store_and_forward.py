"""The scenario, and the routers beside the ONE's results on the same files."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import desim
from benchmarks import routers

TRACKS = "node,time_s,x_m,y_m\na,0,0,0\na,99,0,0\nb,0,500,0\nb,99,5,0\n"


@pytest.fixture(scope="module")
def walkers(shared_data):
    files = {"tracks": "walkers.csv", "messages": "messages.csv"}
    settings = {name: shared_data / "messages" / file for name, file in files.items()}
    names = ["direct", "epidemic", "spray_and_wait", "contact_graph"]
    settings |= {"range_m": 50, "duration_s": 14_400}
    result = desim.run("store_and_forward", settings, policies=names, runs=1)
    return result, pd.read_csv(settings["messages"])


@pytest.mark.parametrize(
    ("router", "count", "latency_s"), [("direct", 313, 3145.8), ("epidemic", 453, 788.9)]
)
def test_the_exact_counts_and_the_ones_times(walkers, router, count, latency_s):
    result, theirs = walkers
    ours_s = result.trace(router).table("messages")["delivered_s"]
    assert ours_s.count() == count
    assert result.values("latency_s", router) == approx([latency_s], abs=0.05)
    agree = np.isclose(ours_s, theirs[f"one_{router}_s"], rtol=0, atol=5, equal_nan=True)
    assert agree.mean() >= 0.98


def test_spray_and_wait_is_near_the_ones_count(walkers):
    assert 479 * walkers[0].values("delivered_share", "spray_and_wait")[0] == approx(439, rel=0.03)


def test_contact_graph_matches_flooding_with_one_copy(walkers):
    flood, graph = (walkers[0].trace(r).table("messages") for r in ("epidemic", "contact_graph"))
    assert graph["delivered_s"].to_numpy() == approx(flood["delivered_s"], abs=0.5, nan_ok=True)
    hops = len(walkers[0].trace("contact_graph").table("hops"))
    assert walkers[0].values("transmissions", "contact_graph") == [hops]


def shares_and_costs(scene, names):
    scenario, settings = routers.SCENES[scene]
    runs = desim.run(scenario, settings, policies=names, runs=1, seed=7, trace=[]).runs
    return runs["delivered_share"], runs["transmissions"] / runs["delivered_share"]


def test_learning_gets_messages_out_of_villages_cheaply():
    scene = "Three villages, one ferry, no courier"
    shares, costs = shares_and_costs(scene, ["learning", "epidemic", "spray_and_wait"])
    assert shares[0] >= 0.95 * shares[1] > 2 * shares[2]
    assert costs[0] <= costs[2]


def test_learning_keeps_up_with_spray_and_wait_among_walkers():
    shares, _ = shares_and_costs("Random walkers", ["learning", "spray_and_wait"])
    assert shares[0] >= 0.97 * shares[1]


def test_the_ferries_keep_their_reserve_and_the_satellites_take_messages():
    result = desim.run("store_and_forward", {"duration_s": 9000}, policies="learning", runs=1)
    ferry = result.trace().schedule("ferry1")
    assert "swap" in set(ferry["activity"])
    assert ferry["battery_j"].min() >= 0.2 * 150 * 3600 - 100
    assert result.messages["node"].str.startswith("Walker").any()


@pytest.mark.parametrize(
    ("rows", "settings", "words"),
    [
        ("5,a,c", {}, r"line 2.*'c'"),
        ("5,a,b", {"villages": 2}, "for the invented district"),
        ("5,a,b", {"tracks": None}, "set tracks too"),
    ],
)
def test_bad_input_is_refused(tmp_path, rows, settings, words):
    files = {"tracks": tmp_path / "tracks.csv", "messages": tmp_path / "messages.csv"}
    files["tracks"].write_text(TRACKS)
    files["messages"].write_text(f"time_s,source,destination\n{rows}\n")
    with pytest.raises(desim.InputError, match=words):
        desim.run("store_and_forward", files | settings, runs=1)


def test_too_many_copies_are_refused_before_the_run():
    settings = {"interval_s": 0.1, "life_s": 9000, "duration_s": 10_000}
    with pytest.raises(desim.InputError, match=r"Epidemic.*3,000,000"):
        desim.run("store_and_forward", settings, policies="epidemic", runs=1)
