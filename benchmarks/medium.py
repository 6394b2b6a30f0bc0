"""Messages through relays that loop on `receive` and `send`, beside stores in bare SimPy."""

import random
import time
from functools import partial

import simpy

import desim

HOPS = 3
RATE_MBPS = 10
MESSAGES_PER_S = 2.0  # of 1 Mbit each


class Source(desim.Node):
    def run(self):
        rng = random.Random(0)
        while True:
            yield from self.world.wait(rng.expovariate(MESSAGES_PER_S))
            self.world["node0"].inbox.put(1.0)


class Relay(desim.Node):
    channel = desim.PathLoss(1, 0, desim.Steady(), 1, 1)  # an SNR of 1
    transmit_w = 1
    onward = None

    def run(self):
        while True:
            mbit = yield from self.receive()
            if self.onward:
                yield from self.send(self.onward, mbit)


def with_desim(messages, idle=0):
    def build(settings):
        nodes = [Relay(f"node{n}", mobility=desim.Fixed(100 * n)) for n in range(HOPS + 1)]
        for node, onward in zip(nodes, nodes[1:], strict=False):  # noqa: RUF007
            node.onward = onward
        nodes += [Source("source"), *(desim.Node(f"idle{n}") for n in range(idle))]
        return desim.World(nodes, duration_s=messages / MESSAGES_PER_S, bandwidth_mhz=RATE_MBPS)

    desim.run(desim.Scenario(desim.Settings, build), runs=1, trace=[])


def with_simpy(messages):
    env = simpy.Environment()
    stores = [simpy.Store(env) for _ in range(HOPS + 1)]

    def source():
        rng = random.Random(0)
        while True:
            yield env.timeout(rng.expovariate(MESSAGES_PER_S))
            stores[0].put(1.0)

    def relay(number):
        while True:
            mbit = yield stores[number].get()
            if number < HOPS:
                yield env.timeout(mbit / RATE_MBPS)
                stores[number + 1].put(mbit)

    env.process(source())
    for number in range(HOPS + 1):
        env.process(relay(number))
    env.run(messages / MESSAGES_PER_S)


def best_cpu_s(*jobs, rounds=3):
    """Each job's least CPU time. They take turns, so that a busy moment hits all alike."""
    times = [[] for _ in jobs]
    for _ in range(rounds):
        for job, seen in zip(jobs, times, strict=True):
            start = time.process_time()
            job()
            seen.append(time.process_time() - start)
    return [min(seen) for seen in times]


def main():
    bare_s, ours_s, idle_s, more_s = best_cpu_s(
        partial(with_simpy, 10_000),
        partial(with_desim, 10_000),
        partial(with_desim, 10_000, idle=1000),
        partial(with_desim, 40_000),
    )
    print(f"10,000 messages: {ours_s:.2f} s, {ours_s / bare_s:.1f} times bare SimPy's (target 3)")
    print(f"With 1,000 idle nodes: {idle_s / ours_s:.2f} times that")
    print(f"Four times the messages: {more_s / ours_s:.2f} times that")


if __name__ == "__main__":
    main()
