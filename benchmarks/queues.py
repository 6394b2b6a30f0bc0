"""ALOHA and the single queue, beside their theory."""

import math

import desim

CHANNEL = desim.PathLoss(100, 0, desim.Steady(), 1, 1)  # equal powers, so any overlap destroys both
SERVICE_S = 0.1


class Caller(desim.Node):
    channel = CHANNEL
    band = "shared"
    heard = 0

    def call(self):
        self.heard += self.world["sink"] in (yield from self.broadcast("call", 1))


class Slotted(Caller):
    """Sends in each slot with probability 0.05."""

    def run(self):
        while True:
            yield from self.world.wait(self.rng.geometric(0.05) - 1)
            yield from self.call()


class Unslotted(Caller):
    """Waits 39 s on average between calls, so that 20 of these make a load of 0.5."""

    def run(self):
        while True:
            yield from self.world.wait(self.rng.exponential(39))
            yield from self.call()


def aloha(kind, duration_s):
    """The messages that get through in each slot."""

    def build(settings):
        nodes = [kind(f"n{n}") for n in range(20)]
        world = desim.World([*nodes, desim.Node("sink", band="shared")], duration_s=duration_s)
        world.add_metric("value", lambda run: sum(node.heard for node in nodes) / duration_s)
        return world

    return desim.Scenario(desim.Settings, build), "value"


def queue(load, is_fixed, duration_s):
    """The mean time that a posted message takes over one link."""

    class Source(desim.Node):
        channel = desim.FixedRate(10)

        def run(self):
            while True:
                yield from self.world.wait(self.rng.exponential(SERVICE_S / load))
                self.post("sink", 1 if is_fixed else self.rng.exponential(1))

    def build(settings):
        return desim.World([Source("source"), desim.Node("sink")], duration_s=duration_s)

    return desim.Scenario(desim.Settings, build), "latency_s"


def cases(scale=1):
    """Each case's scenario and metric, and its value in theory."""
    return {
        "Slotted ALOHA": (*aloha(Slotted, 200 * scale), 0.95**19),
        # Each of the 19 others must be silent at the start, and stay so for a slot.
        "Unslotted ALOHA": (
            *aloha(Unslotted, 400 * scale),
            0.5 * (39 / 40 * math.exp(-1 / 39)) ** 19,
        ),
        "M/M/1": (*queue(0.5, False, 150 * scale), SERVICE_S / (1 - 0.5)),
        "M/D/1": (*queue(0.5, True, 150 * scale), SERVICE_S + 0.5 * SERVICE_S / (2 * (1 - 0.5))),
    }


def main():
    for name, (scenario, metric, theory) in cases(scale=5).items():
        mean, _, high, _ = desim.run(scenario, runs=20, trace=[]).estimate(metric, "default")
        print(f"| {name} | {theory:.3f} | {mean:.3f} ± {high - mean:.3f} |")


if __name__ == "__main__":
    main()
