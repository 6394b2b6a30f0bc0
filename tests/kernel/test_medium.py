"""The medium's rules, case by case."""

import math

import numpy as np
import pytest
from helpers import assert_agrees, run_mission, run_world
from pytest import approx
from scenes import TEN, Actor, Flat, calling, play, sending
from scipy import special

import desim
from desim.models.radio.sharing import airtime

RAYLEIGH = desim.Nakagami(1)


def test_one_radio_shares_its_time_among_its_sends_and_pays_once():
    sender = Actor("a", *(sending(name, 10) for name in "xyz"), channel=TEN, transmit_w=4)
    play(sender, *map(desim.Node, "xyz"))
    assert sender.ends_s == approx([3, 3, 3])
    assert sender.used_j == approx(12)


def test_a_receiver_shares_its_time_from_the_instant_that_a_second_send_starts():
    a, b = Actor("a", sending("c", 10)), Actor("b", sending("c", 5, start_s=0.5))
    play(a, b, desim.Node("c", channel=TEN))
    assert a.ends_s + b.ends_s == approx([1.5, 1.5])


def test_airtime_is_max_min_fair():
    assert airtime(["ab", "bc", "ca"]) == [0.5] * 3
    assert airtime(["ax", "ay", "az", "xb"]) == approx([1 / 3, 1 / 3, 1 / 3, 2 / 3])


def test_a_send_without_a_link_takes_no_airtime():
    far = [Actor(f"far{n}", sending("c", 1), mobility=desim.Fixed(900)) for n in range(9)]
    near = Actor("near", sending("c", 100))
    play(near, *far, desim.Node("c", channel=TEN, range_m=100))
    assert near.ends_s == approx([10])


@pytest.mark.parametrize(
    ("rival", "seconds"),
    [
        (lambda: Actor("r", channel=Flat(4), band="a"), 1.25),  # silent
        (lambda: Actor("r", sending("s", 1e6), channel=Flat(4), band="a"), 2.5),
        (lambda: Actor("r", sending("s", 1e6)), 2.5),  # on its receiver's channel and band
        (lambda: Actor("r", sending("s", 1e6), channel=Flat(4), band="b"), 1.25),
        (lambda: Actor("r", calling(math.inf), channel=Flat(4), band="a"), 2.5),
        (lambda: Actor("r", calling(1), channel=Flat(4), band="a"), 1.75),
    ],
)
def test_only_those_on_the_air_in_the_band_interfere(rival, seconds):
    sender = Actor("a", sending("b", 50))  # at 40 Mbit/s, or at 20 with an SINR of 15 / (1 + 4)
    ends = desim.Node("b", channel=Flat(15), band="a"), desim.Node("s", channel=Flat(4), band="a")
    play(sender, rival(), *ends, bandwidth_mhz=10)
    assert sender.ends_s == approx([seconds])


def test_flows_that_take_turns_at_a_radio_do_not_interfere():
    nodes = [Actor(name, sending("c", 10), channel=TEN, band="a") for name in "ab"]
    play(*nodes, desim.Node("c", band="a"))
    assert [node.ends_s for node in nodes] == [approx([2])] * 2


def carried_mbit(piece_mbit, seed, coherence_s=1):
    def stream(node):
        node.mbit = 0
        while True:
            yield from node.send("b", piece_mbit)
            node.mbit += piece_mbit

    sender = Actor("a", stream, channel=Flat(10, RAYLEIGH))
    options = {"bandwidth_mhz": 1, "coherence_s": coherence_s, "traced": False}
    play(sender, desim.Node("b"), until_s=60, seed=seed, **options)
    return sender.mbit


def test_small_messages_get_a_fading_links_whole_rate():
    assert carried_mbit(0.012, seed=0) == approx(carried_mbit(1, seed=0), abs=1)
    ergodic = math.exp(0.1) * special.exp1(0.1) / math.log(2)
    assert ergodic == approx(2.907, abs=5e-4)
    assert_agrees(np.array([carried_mbit(0.25, seed) + 0.125 for seed in range(12)]) / 60, ergodic)


def test_a_fade_lasts_for_the_coherence_time():
    def rates(node):
        seconds = []
        for time_s in 0, 2.5, 9, 10, 19:
            yield from node.world.wait(time_s - node.now)
            seconds.append((yield from node.send("b", 1e-3)))
        return seconds

    sender = Actor("a", rates, channel=Flat(10, RAYLEIGH))
    play(sender, desim.Node("b"), bandwidth_mhz=1, coherence_s=10)
    ((_, seconds),) = sender.results
    assert seconds == approx([seconds[0]] * 3 + [seconds[3]] * 2, rel=1e-6)
    assert seconds[0] != approx(seconds[3], rel=1e-3)


@pytest.mark.parametrize(("within_s", "ended"), [(math.inf, (30.8, 30.8)), (20, (20, math.inf))])
def test_a_send_waits_or_gives_up_when_its_receiver_leaves_the_range(within_s, ended):
    away = desim.Track([0, 20, 40], [(0, 0), (200, 0), (0, 0)])  # beyond 100 m from 10 to 30 s
    sender = Actor("a", sending("b", 108, within_s=within_s), channel=TEN, range_m=100)
    world = play(sender, desim.Node("b", mobility=away))
    assert sender.results == [approx(ended)]
    assert [event.action for event in world.script.events] == ["give up"] * (within_s == 20)


def test_a_message_arrives_a_light_time_after_its_last_bit_when_the_radio_is_already_free():
    sender = Actor("a", sending("sat", 0.01), sending("b", 0.01, start_s=0.001), channel=TEN)
    satellite = Actor("sat", lambda node: node.receive(), mobility=desim.Fixed(0, 0, 35_786e3))
    play(sender, satellite, desim.Node("b"))
    assert sender.ends_s == approx([0.002, 0.120369], abs=1e-6)
    assert satellite.results == [approx((0.120369, 0.01), abs=1e-6)]


def test_a_steady_link_needs_no_ticks():
    steps = []
    channel = desim.PathLoss(fading=desim.Steady())
    nodes = Actor("a", sending("b", 1e4), channel=channel), desim.Node("b")
    play(*nodes, bandwidth_mhz=1, until_s=1e4, watch=steps.append)
    assert nodes[0].ends_s[0] > 500
    assert len(steps) < 20


def test_a_pure_channel_that_reads_the_time_is_followed():
    class Dusk(desim.Channel):
        pure = True

        def mean_snr(self, path):
            return np.where(path.time_s < 5, 3.0, 1.0)

    sender = Actor("a", sending("b", 20), channel=Dusk())
    play(sender, desim.Node("b"), bandwidth_mhz=1)
    assert sender.ends_s == approx([15])


def test_two_uavs_at_one_height_have_line_of_sight():
    channel = desim.AirToGround(1, 2, 20)
    a = desim.Node("a", channel=channel, mobility=desim.Fixed(0, 0, 100))
    play(a, desim.Node("b", mobility=desim.Fixed(1000, 0, 100)))
    snr = desim.free_space(1000, 2) / desim.thermal_noise_w(20) * desim.from_db(-0.1)
    assert a.rate_to("b") == approx(math.log2(1 + snr))


def test_a_receiver_is_told_of_exactly_the_bits_that_it_got():
    class Counter(desim.Node):
        mbit = 0.0

        def on_traffic(self, rate_bps_hz, seconds):
            self.mbit += rate_bps_hz * 10 * seconds

    sender, counter = Actor("a", sending("b", 99), channel=TEN), Counter("b")
    world = play(sender, counter, script=[(2.25, sender.fail)])
    assert counter.mbit == approx(22.5)
    assert [(event.action, event.value) for event in world.script.events][-1] == ("lose", 99)


def test_what_a_failing_relay_holds_is_recorded_as_lost():
    def relay(node):
        yield from node.receive()
        yield from node.spend("think", 10)

    nodes = Actor("a", sending("b", 10), channel=TEN), Actor("b", relay)
    world = play(*nodes, script=[(5, nodes[1].fail)])
    assert [event.action for event in world.script.events] == ["fail", "lose"]


# Radios.


def chain(radios):
    """How long 100 messages of 1 Mbit take through three hops."""

    def source(node):
        for _ in range(100):
            yield from node.send("n1", 1)

    def relay(node):
        for _ in range(100):
            yield from node.receive()
            if node.name != "n3":
                yield from node.send(f"n{int(node.name[1]) + 1}", 1)

    nodes = [
        Actor(f"n{n}", relay if n else source, channel=None if radios else TEN) for n in range(4)
    ]
    for n in range(3 * radios):
        for node in nodes[n : n + 2]:
            node.add_radio(f"hop{n}", TEN, band=n)
    play(*nodes)
    return nodes[3].ends_s[0]


def test_a_chain_gets_half_of_the_rate_with_one_radio_and_all_with_two():
    assert chain(radios=False) == approx(20, rel=0.02)
    assert chain(radios=True) == approx(10.2)


@pytest.mark.parametrize(("radio", "seconds"), [(None, 10 + 100 / 2), ("slow", 550)])
def test_a_send_takes_the_fastest_radio_that_has_a_link(radio, seconds):
    a = Actor("a", sending("b", 1100, radio=radio))
    b = desim.Node("b", mobility=desim.Track([0, 100], [(0, 0), (1000, 0)]))
    for node in a, b:
        node.add_radio("slow", desim.FixedRate(2), "vhf", transmit_w=1)
        node.add_radio("fast", desim.FixedRate(100), "wifi", range_m=100, transmit_w=5)
    play(a, b)
    assert a.ends_s == approx([seconds])
    assert a.used_j == approx(550 if radio else 10 * 5 + 50)


@pytest.mark.parametrize(
    ("part", "words"),
    [
        (sending("b", 1, radio="lora"), "no radio of 'a' named 'lora'"),
        (sending("b", 1, radio="vhf"), "same band on both"),
        (sending("a", 1), "no link with itself"),
        (calling(math.inf), "jammer needs"),
    ],
)
def test_a_link_that_cannot_exist_is_an_error(part, words):
    a = Actor("a", part, channel=TEN)
    a.add_radio("vhf", TEN, "vhf")
    with pytest.raises(desim.DesimError, match=words):
        play(a, desim.Node("b"))


# Broadcasts.


def callers(*parts):
    nodes = [Actor(f"n{n}", part, channel=Flat(100), band="a") for n, part in enumerate(parts)]
    sink = desim.Node("sink", band="a")
    play(*nodes, sink)
    return [node.results[0][1] for node in nodes], list(sink.inbox.items)


def test_broadcasts_that_only_touch_are_heard_and_any_overlap_destroys_both():
    heard, inbox = callers(calling(0.1 + 0.2), calling(1, start_s=0.3))
    assert (heard, inbox) == ([["n1", "sink"], ["n0", "sink"]], ["n0", "n1"])
    assert callers(calling(0.301), calling(1, start_s=0.3)) == ([[], []], [])
    assert callers(calling(1, sinr_db=-1), calling(1))[0] == [["sink"], []]


def test_a_broadcast_pauses_its_radios_sends_and_must_be_heard_to_the_end():
    leaving = desim.Node("b", mobility=desim.Track([0, 10], [(0, 0), (200, 0)]))
    parts = sending("c", 10), calling(6, start_s=0.5)
    a = Actor("a", *parts, channel=TEN, range_m=100, transmit_w=2)
    play(a, leaving, desim.Node("c"))
    assert a.results == [(6.5, ["c"]), approx((7, 7))]
    assert a.used_j == approx(14)


def test_receive_gives_up_without_losing_a_later_message():
    def listen(node):
        first = yield from node.receive(within_s=0.5)
        return first, (yield from node.receive(within_s=5))

    b = Actor("b", listen)
    play(Actor("a", sending("b", 10, message="late"), channel=TEN), b)
    assert b.results == [(1, (None, "late"))]


# Cells.


def cells(*others, users=1, runs=1, slots=10, policies="oracle", **cell):
    """A cell whose users would get 50 Mbit/s in all."""

    def build():
        nodes = [desim.BaseStation("cell", channel=Flat(31), **cell), *(make() for make in others)]
        nodes += [desim.User(f"user{n}") for n in range(users)]
        return desim.Network(nodes, slots=slots, bandwidth_mhz=10)

    return run_world(build, policies, runs=runs)


def mbps(result, policy="oracle"):
    return result.values("throughput_mbps", policy).tolist()


@pytest.mark.parametrize("users", [1, 4])
def test_a_send_takes_airtime_from_a_cells_users(users):
    sender = lambda: Actor("a", sending("cell", 60, start_s=0.25))  # noqa: E731
    result = cells(sender, users=users, runs=3, policies=["oracle", "ucb"], band="a")
    assert mbps(result) == mbps(result, "ucb") == approx([(500 - 60) / 10 / users] * 3)
    assert result.trace().schedule("a")["end_s"].max() == approx(0.25 + 1.2 * (users + 1))


@pytest.mark.parametrize(("start_s", "expected"), [(0, 10), (5.5, 0.55 * 50 + 0.45 * 10)])
def test_a_jammer_only_interferes_with_a_network(start_s, expected):
    def jammer():
        part = calling(math.inf, start_s)
        return Actor("jammer", part, channel=Flat(30), band="a", serves_users=False)

    result = cells(jammer, band="a", runs=2)
    assert set(result.choices["choice"]) == {"cell"}
    assert mbps(result) == approx([expected] * 2)
    assert result.choices["sinr_db"].iloc[-1] == approx(0, abs=1e-4)


def test_the_oracle_knows_of_a_jammer():
    def jammer():
        return Actor("j", calling(math.inf), channel=Flat(30), band="a", serves_users=False)

    result = cells(jammer, lambda: desim.Node("weak", channel=Flat(3)), band="a")
    assert set(result.choices["choice"]) == {"weak"}


def hub(name="hub", rate_mbps=20, **options):
    return lambda: desim.Node(
        name, channel=desim.FixedRate(rate_mbps), serves_users=False, **options
    )


@pytest.mark.parametrize("users", [1, 5])
def test_a_backhaul_limits_a_cell(users):
    assert mbps(cells(hub(), users=users, runs=2, backhaul="hub")) == approx([20 / users] * 2)
    assert mbps(cells(hub(rate_mbps=80), users=users, backhaul="hub")) == approx([50 / users])
    farther = hub(backhaul="core"), hub("core", 5)
    assert mbps(cells(*farther, users=users, backhaul="hub")) == approx([5 / users])


def test_a_cell_without_its_backhaul_is_an_outage_that_the_oracle_avoids():
    result = cells(hub(range_m=1, mobility=desim.Fixed(9)), backhaul="hub")
    assert (mbps(result), result.runs["outage_share"][0]) == ([0], 1)
    weak = lambda: desim.Node("weak", channel=Flat(7))  # noqa: E731
    assert mbps(cells(hub(), weak, backhaul="hub")) == approx([30])


@pytest.mark.parametrize(
    ("others", "words"),
    [((), "backhaul of 'cell': no node named 'hub'"), ([hub(backhaul="cell")], "back to itself")],
)
def test_a_backhaul_that_cannot_exist_is_an_error(others, words):
    with pytest.raises(desim.InputError, match=words):
        cells(*others, backhaul="hub")


def test_a_link_that_carries_nothing_is_an_outage():
    class Blinking(desim.Channel):
        def mean_snr(self, path):
            return float(path.time_s % 3 > 0)

    def build():
        return desim.Network([desim.User("u"), desim.Node("b", channel=Blinking())], slots=9)

    assert run_world(build).runs["outage_share"][0] == approx(1 / 3)


def test_a_jammer_harms_a_missions_visits():
    def served(band, loss_db=0):
        def change(mission):
            mission["uav"].band = "a"
            mission["uav"].extra_loss_db = loss_db
            mission.add(Actor("jammer", calling(math.inf), channel=Flat(99_999), band=band))

        return run_mission(change, battery_j=5000).runs["served"][0]

    assert served("b") == run_mission(lambda mission: None, battery_j=5000).runs["served"][0]
    assert served("a") == served("b", loss_db=50) < served("b")


def test_a_visit_is_on_the_air_in_its_band():
    def ends_s(band):
        def change(mission):
            mission["uav"].band = "a"
            mission.add(Actor("a", sending("b", 10), channel=TEN, band=band))
            mission.add(desim.Node("b"))

        trace = run_mission(change, battery_j=1000).trace()
        visit = trace.schedule("uav").query("activity == 'transmit'").iloc[0]
        return visit["end_s"], trace.schedule("a")["end_s"].max()

    visit_s, send_s = ends_s("a")
    assert (send_s, ends_s("b")[1]) == approx((visit_s + 1, 1), abs=0.01)


def test_a_series_of_ones_own_is_stored(tmp_path):
    def count(node):
        for number in range(3):
            node.record("queue", number)
            yield from node.spend("wait", 2)

    result = run_world(lambda: desim.World([Actor("a", count)], duration_s=9), None)
    rows = result.series[["node", "name", "time_s", "value"]].to_numpy().tolist()
    assert rows == [["a", "queue", 2 * number, number] for number in range(3)]


def test_each_object_has_its_own_class_attributes():
    class Logger(desim.Node):
        seen = []  # noqa: RUF012

        def run(self):
            self.seen.extend(range(10))
            yield from ()

    class Tallying(desim.UCB):
        arms = {}  # noqa: RUF012

    def build():
        world = desim.World([logger := Logger("a")], duration_s=1)
        world.add_metric("seen", lambda run: len(logger.seen))
        return world

    assert run_world(build, None, runs=5).runs["seen"].tolist() == [10] * 5
    assert Tallying().arms is not Tallying().arms


def test_a_traced_track_passes_through_its_tables_corners():
    times_s = [0, 600, 1200, 1210, 1220, 1820]
    places_m = [(0, 0), (0, 0), (0, 0), (150, 0), (150, 170), (150, 170)]
    nodes = lambda: [desim.Node("a", mobility=desim.Track(times_s, places_m))]  # noqa: E731
    trace = run_world(lambda: desim.World(nodes(), duration_s=2000), None).trace()
    assert [trace.position("a", time_s)[:2] for time_s in times_s] == places_m


def test_a_loss_at_either_end_weakens_a_send():
    a, b = Actor("a", sending("b", 10), channel=Flat(100)), desim.Node("b")
    play(a, b, script=[(0, a.fade, 5), (0, b.fade, 15)], bandwidth_mhz=1)
    assert a.ends_s == approx([10])


def test_a_radio_that_sends_hears_no_broadcast():
    caller = Actor("a", calling(1), channel=TEN)
    play(caller, Actor("b", sending("c", 5), channel=TEN), desim.Node("c"))
    assert caller.results == [(1, ["c"])]


def test_a_steady_link_follows_an_interferer_that_changes():
    class Fades(desim.Channel):
        def mean_snr(self, path):
            return 2.0 * (path.time_s < 4)

    a = Actor("a", sending("b", 10), channel=Flat(3), band="a")
    rival = Actor("r", calling(math.inf), channel=Fades(), band="a")
    play(a, desim.Node("b"), rival, bandwidth_mhz=1)
    assert a.ends_s == approx([4 + 6 / 2])


def test_a_handover_costs_its_share_also_behind_a_backhaul():
    def build():
        nodes = [desim.Node(name, channel=Flat(31), backhaul="hub") for name in "ab"]
        options = {"slots": 4, "bandwidth_mhz": 10, "handover_s": 0.5}
        network = desim.Network([desim.User("user"), hub()(), *nodes], **options)
        network.at(0, nodes[1].fail, for_s=2)
        network.at(2, nodes[0].fail)
        return network

    assert run_world(build).choices["rate_bps_hz"].tolist() == approx([2, 2, 1, 2])


def test_broadcasts_without_a_band_clash_where_both_are_in_range():
    ends = [
        Actor(f"{x_m}", calling(1), channel=TEN, range_m=100, mobility=desim.Fixed(x_m))
        for x_m in (0, 150)
    ]
    play(*ends, desim.Node("between", mobility=desim.Fixed(75)), desim.Node("near"))
    assert [node.results[0][1] for node in ends] == [["near"], []]


def test_a_broadcast_takes_the_only_radio_that_there_is():
    nodes = Actor("a", calling(1)), desim.Node("b")
    for node in nodes:
        node.add_radio("vhf", TEN, "vhf")
    play(*nodes)
    assert nodes[0].results == [(1, ["b"])]


def test_a_jammer_that_users_could_pick_is_an_error():
    with pytest.raises(desim.ScriptError, match="serves_users=False"):
        cells(lambda: Actor("jammer", calling(math.inf), channel=TEN, band="a"), band="a")


def test_a_send_that_is_set_aside_is_an_error():
    class Hasty(desim.Node):
        def run(self):
            _ = self.send("cell", 1)
            yield from self.spend("wait", 1)

    with pytest.raises(desim.ScriptError, match=r"never happen.*env\.process"):
        cells(lambda: Hasty("hasty"))


def test_a_backhaul_limits_a_cell_in_a_network_with_a_router():
    def build():
        cell = desim.Node("cell", channel=Flat(31), backhaul="hub")
        nodes = [cell, hub()(), desim.User("user")]
        return desim.Network(nodes, slots=5, bandwidth_mhz=10, router=desim.Direct())

    assert mbps(run_world(build, "oracle")) == approx([20])
