"""Buffers, hops and fates, against values worked out by hand."""

import gc
import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scenes import TEN, Actor, play, sending

import desim
from desim.messages.fates import Post


def node(name, x_m=0.0, **options):
    options = {"mobility": desim.Fixed(x_m), "channel": TEN, "range_m": 100} | options
    return desim.Node(name, **options)


def visiting(*spans_s, at_m=0):
    """A track that is within 100 m of a place just in these spans, and at its edge."""
    rows = [
        row
        for start_s, end_s in spans_s
        for row in [
            (start_s - 1, 200),
            (start_s, 100),
            (start_s + 0.1, 99),
            (end_s - 0.1, 99),
            (end_s, 100),
            (end_s + 1, 200),
        ]
    ]
    return desim.Track([time_s for time_s, _ in rows], [(at_m, y_m) for _, y_m in rows])


def messages(world):
    return pd.DataFrame(world.office.fates.message_table())


def test_a_message_goes_by_several_hops_with_their_airtime_and_energy():
    got = []
    nodes = [node(name, 90 * n, transmit_w=2) for n, name in enumerate("abcd")]
    nodes[3].on_message = got.append
    world = play(*nodes, script=[(5, nodes[0].post, "d", 10)])
    row = messages(world).iloc[0]
    assert (row["delivered_s"], row["hops"], row["fate"]) == (approx(8, abs=1e-5), 3, "delivered")
    assert [one.used_j for one in nodes] == approx([2, 2, 2, 0])
    assert world.office.fates.hop_table()["receiver"].tolist() == list("bcd")
    assert [(message.source, message.hops) for message in got] == [("a", 3)]
    assert world.more_metrics() == approx(
        {"delivered_share": 1, "latency_s": 3, "latency_p95_s": 3, "transmissions": 3}, abs=1e-5
    )


def test_a_radio_sends_the_highest_priority_first_and_then_the_oldest():
    a, b = node("a"), node("b", mobility=visiting((10, 99)))
    script = [(n, a.post, "b", 10, math.inf, priority) for n, priority in enumerate([0, 1, 0, 1])]
    assert messages(play(a, b, script=script))["delivered_s"].tolist() == approx([13, 11, 14, 12])


def test_priority_also_counts_among_messages_of_one_instant():
    a = node("a")
    script = [(5, a.post, "b", 10, math.inf, priority) for priority in range(3)]
    assert messages(play(a, node("b"), script=script))["delivered_s"].tolist() == approx([8, 7, 6])


def test_a_hop_shares_the_air_with_a_send():
    a = Actor("a", sending("b", 10), channel=TEN)
    assert messages(play(a, node("b"), script=[(0, a.post, "b", 10)]))["delivered_s"][0] == approx(
        2
    )


def test_a_hop_that_is_cut_off_starts_again():
    a, b = node("a", transmit_w=1), node("b", mobility=visiting((10, 14), (50, 60)))
    world = play(a, b, script=[(0, a.post, "b", 50)])
    assert messages(world)["delivered_s"][0] == approx(55)
    assert (a.used_j, world.more_metrics()["transmissions"]) == (approx(9), 1)


def test_a_full_buffer_drops_its_oldest_message_of_the_lowest_priority():
    a, b = node("a", buffer_mbit=3), node("b", mobility=visiting((10, 99)))
    posts = [(1, 1), (1, 0), (1, 0), (1, 0), (4, 9)]
    script = [(n, a.post, "b", mbit, math.inf, rank) for n, (mbit, rank) in enumerate(posts)]
    fates = messages(play(a, b, script=script))["fate"].tolist()
    assert fates == ["delivered", "dropped", "delivered", "delivered", "dropped"]
    assert max(value for _, _, value in a.history.series) == 3


def test_a_message_expires_even_during_its_last_hop():
    a, b = node("a"), node("b", mobility=visiting((10, 99)))
    script = [(0, a.post, "b", 10, within_s) for within_s in (5, 10.5, 11.6, 12)]
    table = messages(play(a, b, script=script))
    assert table["fate"].tolist() == ["expired", "expired", "delivered", "expired"]
    assert table["delivered_s"][2] == approx(11.5)


def test_any_of_several_destinations_will_do():
    a = node("a")
    others = node("b", mobility=visiting((50, 60))), node("c", mobility=visiting((20, 30)))
    script = [(0, a.post, ["b", others[1]], 10), (0, a.post, ["a", "b"], 10)]
    table = messages(play(a, *others, script=script))
    assert table["node"].tolist() == ["c", "a"]
    assert table["delivered_s"].tolist() == approx([21, 0])


@pytest.mark.parametrize(
    ("for_s", "within_s", "fate"),
    [
        (50, math.inf, "delivered"),
        (math.inf, math.inf, "lost"),
        (math.inf, 30, "lost"),
        (50, 30, "expired"),
    ],
)
def test_a_relay_that_fails_keeps_what_it_holds(for_s, within_s, fate):
    a, b, c = node("a"), node("b", 90), node("c", 180)
    table = messages(play(a, b, c, script=[(0, a.post, "c", 10, within_s), (1.5, b.fail, for_s)]))
    assert (table["fate"][0], table["node"][0]) == (fate, "c" if fate == "delivered" else "b")


def test_a_link_that_the_ground_blocks_holds_no_other_message_up():
    class Blocked(desim.Channel):
        pure = True
        bandwidth_mhz = 10

        def mean_snr(self, path):
            return 1.0 * ((path.receiver[0] == 0) | (path.time_s > 20))

    a = node("a", channel=Blocked())
    script = [(0, a.post, "behind", 10), (0, a.post, "near", 10)]
    world = play(a, node("behind", 5), node("near"), script=script, router=desim.Direct())
    assert messages(world)["delivered_s"].tolist() == approx([21, 1])


def test_the_quickest_path_is_taken_and_not_the_shortest():
    a, b, c = (desim.Node(name) for name in "abc")
    for band, (one, other, mbps) in enumerate([(a, c, 1), (a, b, 10), (b, c, 10)]):
        for end in one, other:
            end.add_radio(f"radio{band}", desim.FixedRate(mbps), band)
    assert messages(play(a, b, c, script=[(1, a.post, "c", 10)]))["delivered_s"][0] == approx(3)


@pytest.mark.parametrize(("fails", "delivered_s"), [(False, 41), (True, 301)])
def test_contact_graph_plans_again_when_a_contact_fails(fails, delivered_s):
    def courier(name, here_s, there_s):
        places_m = [(0, 900), (0, 0), (0, 0), (0, 900), (2000, 900), (2000, 0)]
        times_s = [here_s - 1e-6, here_s, here_s + 5, here_s + 6, there_s - 1e-6, there_s]
        return node(name, mobility=desim.Track(times_s, places_m))

    a, early, late = node("a"), courier("early", 20, 40), courier("late", 100, 300)
    slow = courier("slow", 5, 500)
    script = [(0, a.post, "z", 10), *[(10, early.fail)] * fails]
    world = play(a, slow, early, late, node("z", 2000), script=script, router=desim.ContactGraph())
    assert messages(world)["delivered_s"][0] == approx(delivered_s)
    visits = pd.Series(world.office.fates.hop_table()["receiver"]).value_counts()
    assert visits.max() <= 1 + fails  # it does not go to and fro in search of the missing courier


def test_contact_graph_does_not_see_a_random_walks_future():
    def delivered(router, as_table):
        rng = np.random.default_rng(0)
        walk = desim.RandomWaypoint(rng, (0, -10, 1000, 10), 5, 10)
        times_s = walk.sample_times_s(0, 5000, math.inf)
        mobility = desim.Track(times_s, walk.track(times_s).T) if as_table else walk
        a = node("a", 200)
        nodes = a, node("walker", mobility=mobility), node("z", 800)
        world = play(*nodes, until_s=5000, script=[(0, a.post, "z", 1)], router=router)
        return world.more_metrics()["delivered_share"]

    assert delivered(desim.Epidemic(), False) == delivered(desim.ContactGraph(), True) == 1
    assert delivered(desim.ContactGraph(), False) == 0


@pytest.mark.parametrize(("copies", "holders"), [(1, 1), (5, 5), (8, 8), (30, 12)])
def test_spray_and_wait_makes_its_copies_and_no_more(copies, holders):
    nodes = [node(f"n{n}") for n in range(12)]
    script = [(1, nodes[0].post, "z", 1)]
    world = play(*nodes, node("z", 999), script=script, router=desim.SprayAndWait(copies))
    held = [message for buffer in world.office.buffers.values() for message in buffer.held.values()]
    assert len(held) == holders
    assert sum(message.note or copies for message in held) == copies


def test_prophet_follows_its_formulas_and_forwards_only_uphill():
    a, idle = node("a", 5000), node("idle", 5000)
    track = desim.Track([0, 100, 101], [(0, 0), (0, 0), (4999, 0)])
    nodes = a, idle, node("z"), node("courier", mobility=track)
    world = play(*nodes, script=[(0, a.post, "z", 1)], router=desim.Prophet(ageing=1), until_s=200)
    buffers = world.office.buffers
    assert buffers["courier"].router.likelihoods[2] >= 0.75
    assert 0 < buffers["a"].router.likelihoods[2] < 0.25
    assert len(buffers["courier"].held) == 1


def random_world(seed, router, traced=True, until_s=1500):
    rng = np.random.default_rng(seed)
    nodes = [
        node(
            f"n{n}",
            mobility=desim.RandomWaypoint(rng, (0, 0, 600, 600), 2, 8),
            buffer_mbit=rng.choice([40, math.inf]),
        )
        for n in range(8)
    ]
    for one in nodes[:3]:
        one.add_radio("far", desim.FixedRate(1), "vhf", range_m=200)
    script = [(rng.uniform(0, 1500), one.fail, rng.choice([100, math.inf])) for one in nodes[::3]]
    for _ in range(60):
        source, *ends = rng.choice(nodes, 3, replace=False)
        line = (
            ends[: rng.integers(1, 3)],
            rng.uniform(1, 30),
            rng.choice([200, 900]),
            rng.integers(2),
        )
        script.append((rng.uniform(0, 1500), source.post, *line))
    return play(*nodes, until_s=until_s, script=script, router=router, traced=traced)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", desim.routers())
def test_each_message_has_one_fate_and_a_way_that_holds_together(name, seed):
    world = random_world(seed, desim.routers()[name])
    table = messages(world)
    assert len(table) == 60
    assert set(table["fate"]) <= {"delivered", "expired", "dropped", "lost", "waiting"}
    delivered = table.dropna(subset="delivered_s")
    assert delivered.index.tolist() == table.index[table["fate"] == "delivered"].tolist() != []
    assert world.more_metrics()["delivered_share"] == len(delivered) / 60
    held = {m.number for buffer in world.office.buffers.values() for m in buffer.held.values()}
    assert set(table.index[table["fate"] == "waiting"]) <= held
    assert not held & set(table.index[table["fate"].isin(["expired", "dropped"])])
    hops = pd.DataFrame(world.office.fates.hop_table()).groupby("message")
    for row in delivered.itertuples():
        way = hops.get_group(row.message)
        assert [row.source, *way["receiver"]] == [*way["sender"], row.node]
        assert (len(way), way["end_s"].max()) == (row.hops, row.delivered_s)
        assert (way["end_s"] - way["start_s"] >= row.mbit / 10).all()
    for one in world.nodes.values():
        assert max((value for *_, value in one.history.series), default=0) <= one.buffer_mbit


def test_an_untraced_run_keeps_no_message_that_has_ended():
    def posts():
        gc.collect()
        return sum(isinstance(thing, Post) for thing in gc.get_objects())

    before = posts()
    world = random_world(0, desim.Epidemic(), traced=False, until_s=3000)
    assert (world.office.fates.posted, world.office.fates.alive) == (60, 0)
    assert posts() <= before


class Gossip(desim.Router):
    def forwards(self, message, peer):
        return self.rng.random() < 0.5 and message.hops < 2


class Broken(desim.Router):
    def forwards(self, message, peer):
        return message.size > 1


def with_routers(**routers):
    def build(settings, rng):
        nodes = [
            node(f"n{n}", mobility=desim.RandomWaypoint(rng, max_speed_m_s=9)) for n in range(6)
        ]
        world = desim.World(nodes, duration_s=1000)
        world.every(100, nodes[0].post, "n1", 1)
        world.add_policies(routers)
        return world

    return desim.Scenario(desim.Settings, build)


def test_routers_are_compared_on_the_same_worlds():
    scenario = with_routers(own=Gossip(), flood=desim.Epidemic(), again=desim.Epidemic())
    result = desim.run(scenario, runs=4)
    assert result.headline == "delivered_share"
    assert result.difference("transmissions", "flood", "again")[:3] == (0, 0, 0)
    assert (
        result.values("delivered_share", "flood") >= result.values("delivered_share", "own")
    ).all()
    assert result.difference("transmissions", "flood", "own").mean > 0
    assert len(result.messages) == 3 * 9


def test_a_mistake_in_a_router_is_named():
    with pytest.raises(desim.ScriptError, match=r"router Broken.*size.*test_messages"):
        desim.run(with_routers(own=Broken()), runs=1)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("x", 1), "no node named 'x'"),
        (([], 1), "at least one"),
        (("b", 0), "mbit"),
        (("b", 1, -1), "within_s"),
    ],
)
def test_a_bad_message_is_refused(arguments, words):
    a = node("a")
    with pytest.raises(desim.DesimError, match=words):
        play(a, node("b"), script=[(0, a.post, *arguments)])


def test_spray_and_wait_gives_away_the_smaller_half():
    a = node("a")
    script = [(1, a.post, "z", 1)]
    world = play(a, node("b"), node("z", 999), script=script, router=desim.SprayAndWait(7))
    assert [[m.note for m in world.office.buffers[name].held.values()] for name in "ab"] == [
        [4],
        [3],
    ]


def test_prophets_likelihoods_age():
    leaving = node("b", mobility=desim.Track([0, 1], [(0, 0), (999, 0)]))
    world = play(node("a"), leaving, router=desim.Prophet(transitivity=0), until_s=300)
    assert world.office.buffers["a"].router.likelihoods[1] == approx(0.75 * 0.98**10)


def test_word_of_a_delivery_frees_the_learning_routers_buffers():
    a, b = node("a"), node("b", 90)
    z = node("z", mobility=visiting((500, 900), at_m=90))
    world = play(a, b, z, script=[(1, a.post, "z", 1)], router=desim.LearningRouter())
    assert world.more_metrics()["delivered_share"] == 1
    assert world.office.fates.alive == 0


def test_contact_graph_knows_the_passes_of_satellites():
    a = node("a")
    relays = [
        desim.Satellite(f"{x_m}", mobility=desim.Fixed(x_m), channel=TEN, range_m=100)
        for x_m in (-90, 90)
    ]
    ends = [
        desim.Satellite(f"z{x_m}", mobility=desim.Fixed(x_m), range_m=100, passes=[(rise_s, 999)])
        for x_m, rise_s in [(-180, 700), (180, 300)]
    ]
    world = play(a, *relays, *ends, script=[(1, a.post, ends, 10)], router=desim.ContactGraph())
    assert messages(world)["delivered_s"][0] == approx(301, abs=1e-3)


def test_the_latencys_percentile():
    a = node("a")
    world = play(a, node("b"), script=[(0, a.post, "b", 10)] * 101)
    assert world.more_metrics()["latency_p95_s"] == approx(96)
