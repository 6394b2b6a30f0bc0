"""What must hold on the medium in any world, whoever moves or fails."""

import math
from collections import Counter

import numpy as np
import pytest
from pytest import approx
from scenes import Actor, calling, play, sending

import desim

SEEDS = range(12)
END_S = 60


def random_world(seed, pieces=1, others=(), watch=None, one_each=False):
    """Six nodes that send to each other, in one band or none. Returns the world and its sends."""
    rng = np.random.default_rng(seed)
    nodes = []
    sends = []
    script = []
    for n in range(6):
        own = [
            (f"n{(n + rng.integers(1, 6)) % 6}", rng.uniform(1, 40), rng.uniform(0, 20))
            for _ in range(1 if one_each else rng.integers(4))
        ]
        parts = [in_pieces(*send, pieces) for send in own]
        if rng.random() < 0.3:
            parts.append(calling(rng.uniform(0.1, 3), rng.uniform(0, 20)))
        fading = [desim.Steady(), desim.Nakagami(1)][rng.integers(2)]
        walk = desim.RandomWaypoint(rng, (0, 0, 200, 200), 1, 10)
        node = Counting(
            f"n{n}",
            *parts,
            mobility=walk if rng.random() < 0.5 else desim.Fixed(*walk.at(0)),
            channel=desim.PathLoss(100, fading=fading),
            band=[None, "a"][rng.integers(2)],
            range_m=rng.uniform(80, 300),
            transmit_w=n + 1,
        )
        if rng.random() < 0.3:
            script.append((rng.uniform(0, 30), node.fail))
        nodes.append(node)
        sends += [(node, *send) for send in own]
    options = {"until_s": END_S, "script": script, "seed": seed, "watch": watch}
    return play(*nodes, *others, bandwidth_mhz=1, **options), sends


class Counting(Actor):
    heard_mbit = 0.0

    def on_traffic(self, rate_bps_hz, seconds):
        self.heard_mbit += rate_bps_hz * seconds


def in_pieces(receiver, mbit, start_s, pieces):
    def part(node):
        yield from sending(receiver, mbit / pieces, start_s)(node)
        for _ in range(pieces - 1):
            yield from node.send(receiver, mbit / pieces)
        return mbit

    return part


def flows(world):
    return [flow for node in world.nodes.values() for flow in node.radios["main"].outgoing]


def results(world):
    return {name: node.ends_s for name, node in world.nodes.items() if isinstance(node, Actor)}


@pytest.mark.parametrize("seed", SEEDS)
def test_airtime_bits_and_energy(seed):
    busy_s = Counter()
    unfinished = {}

    def watch(world):
        if (seconds := min(world.env.peek(), END_S) - world.now) > 0:  # this instant is settled
            shares = Counter()
            for flow in flows(world):
                shares.update(dict.fromkeys(flow.radios, flow.share))
                unfinished[flow] = None
            for node in world.nodes.values():
                radio = node.radios["main"]
                assert shares[radio] + radio.is_broadcasting <= 1 + 1e-12
                busy_s[node] += seconds * bool(radio.outgoing or radio.is_broadcasting)

    world, sends = random_world(seed, watch=watch)
    for flow in flows(world):
        flow.settle(END_S)
    for name, node in world.nodes.items():
        assert node.used_j == approx(node.transmit_w * busy_s[node])
        left_mbit = sum(flow.left_mbit for flow in unfinished if flow.link.receiver.node is node)
        begun = [
            mbit
            for sender, receiver, mbit, start_s in sends
            if receiver == name and start_s < failed_s(sender)
        ]
        assert node.heard_mbit + left_mbit == approx(sum(begun))

    # Every bit that was offered is delivered, waiting or recorded as lost.
    inboxes = [item for node in world.nodes.values() for item in node.inbox.items]
    delivered = sum(item for item in inboxes if not isinstance(item, str))
    lost = sum(event.value for event in world.script.events if event.action == "lose")
    waiting = sum(flow.mbit for flow in flows(world))
    offered = sum(mbit for sender, _, mbit, start_s in sends if start_s < failed_s(sender))
    assert delivered + lost + waiting == approx(offered)


def failed_s(node):
    return node.history.availability[-1][0] if node.down else math.inf


@pytest.mark.parametrize("seed", SEEDS)
def test_cutting_a_transfer_into_pieces_changes_only_light_times(seed):
    whole = results(random_world(seed, one_each=True)[0])
    cut = results(random_world(seed, pieces=7, one_each=True)[0])
    assert any(whole.values())
    assert cut == {name: approx(ends_s, abs=0.01) for name, ends_s in whole.items()}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_far_silent_node_changes_nothing(seed):
    far = desim.Node("far", mobility=desim.Fixed(1e5), channel=desim.PathLoss(), band="a")
    assert results(random_world(seed, others=[far])[0]) == results(random_world(seed)[0])
