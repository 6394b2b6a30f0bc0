"""Small worlds for tests of the medium and of messages."""

import math

import desim
from desim.kernel.clock import Clock

TEN = desim.FixedRate(10)  # Mbit/s


class Flat(desim.Channel):
    """The same SNR everywhere."""

    pure = True

    def __init__(self, snr, fading=None):
        self.snr = snr
        self.fading = fading or self.fading

    def mean_snr(self, path):
        return self.snr


class Actor(desim.Node):
    """Plays each of its `parts`, a generator function of the node, side by side."""

    def __init__(self, name, *parts, **options):
        super().__init__(name, **options)
        self.parts = parts
        self.results = []  # when each part ended, and what it returned

    def run(self):
        for part in self.parts:
            self.world.env.process(self._play(part))
        yield from ()

    def _play(self, part):
        result = yield from part(self)
        self.results.append((self.now, result))

    @property
    def ends_s(self):
        return [time_s for time_s, _ in self.results]


def sending(receiver, mbit, start_s=0, **options):
    def part(node):
        yield from node.world.wait(start_s)
        return (yield from node.send(receiver, mbit, **options))

    return part


def calling(seconds, start_s=0, **options):
    def part(node):
        yield from node.world.wait(start_s)
        heard = yield from node.broadcast(node.name, seconds, **options)
        return sorted(other.name for other in heard)

    return part


def play(*nodes, until_s=1000, script=(), seed=0, traced=True, watch=None, **options):
    """Runs a world of these nodes, and returns it. `watch(world)` is called after every event."""
    world = desim.World(nodes, duration_s=until_s, **options)
    for line in script:
        world.at(*line)
    world.prepare()
    world.start(Clock(["default"]), seed, 0, math.inf if traced else -math.inf)
    while watch and world.env.peek() < until_s:
        world.env.step()
        watch(world)
    world.env.run(until_s)
    world.finish()
    return world
