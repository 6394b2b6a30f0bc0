"""Short ways to run a built-in scenario with changes, and to judge an estimate."""

import math
from pathlib import Path

import desim
from desim.kernel.clock import Clock
from desim.scenarios import node_selection, survivor_mission

NO_PETTINGZOO = "PettingZoo is not installed: it has no build for Python 3.15"
STANDARD_ERRORS = 4  # how far a simulated mean may be from an outside one


def assert_agrees(values, mean, standard_error=0.0):
    ours = values.std(ddof=1) / math.sqrt(len(values))
    assert abs(values.mean() - mean) <= STANDARD_ERRORS * math.hypot(ours, standard_error)


def changed(module, change):
    def build(settings):
        system = module.build(settings)
        change(system)
        return system

    return desim.Scenario(module.Settings, build)


def run_network(change, policies="ucb", runs=1, trace="all", **settings):
    scenario = changed(node_selection, change)
    return desim.run(scenario, settings, policies=policies, runs=runs, trace=trace)


def run_mission(change, policies="patrol", runs=1, **settings):
    scenario = changed(survivor_mission, change)
    return desim.run(scenario, settings, policies=policies, runs=runs, trace="all")


def run_world(build, policies="ucb", runs=1, trace="all"):
    """Runs what `build()` makes. Unless `policies` is None, the papers' are on offer."""

    def with_policies(settings):
        world = build()
        if policies:
            world.add_policies(desim.selection_policies())
        return world

    scenario = desim.Scenario(desim.Settings, with_policies)
    return desim.run(scenario, policies=policies, runs=runs, trace=trace)


def live(node, until_s, *script):
    """Runs one node alone, with (time, action) pairs. Returns its schedule."""
    world = desim.World([node], duration_s=until_s)
    for line in script:
        world.at(*line)
    world.prepare()
    world.start(Clock(["default"]), seed=0, run=0, traced_s=math.inf)
    world.env.run(until_s)
    world.finish()
    return node.meter.ledger.rows


def files(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
