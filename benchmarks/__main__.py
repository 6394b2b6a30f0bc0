"""Times whole commands, and sets each ratio of docs/speed.md beside its target.

Words on the command line pick rows. A run of all rows also renews those that the page has.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import desim
from benchmarks import fixed_arms, own_parts, plain_mission, plain_selection
from desim.experiments.catalogue import built_in
from desim.experiments.experiment import Experiment
from desim.experiments.runner import carry_out

ROUNDS = 5
PAGE = Path(__file__).parents[1] / "docs" / "speed.md"


def simulate(scenario, policies, runs, jobs=1, vary=None, **settings):
    """A job that simulates and tallies, and writes nothing."""
    scenario = desim.load_scenario(scenario)
    experiment = Experiment(scenario, settings, vary or {}, list(policies), runs, 0, [])
    return partial(carry_out, list(experiment.tasks()), jobs)


def plain(script, runs, policies=None):
    """The same job for a plain script."""
    players = [script.POLICIES[name] for name in policies or script.POLICIES]
    return lambda: [script.run(player, run) for player in players for run in range(runs)]


def best_seconds(*jobs, clock=time.process_time):
    """Each job's best time on the clock. They take turns, so that a busy moment hits all alike."""
    times = [[] for _ in jobs]
    for _ in range(ROUNDS):
        for job, seen in zip(jobs, times, strict=True):
            start = clock()
            job()
            seen.append(clock() - start)
    return [min(seen) for seen in times]


def selection(runs, scenario="node_selection", users=1, policies=tuple(plain_selection.POLICIES)):
    sample = min(runs * users, 40)  # the script's time is proportional to its runs
    ours = simulate(scenario, policies, runs, users=users)
    ours_s, plain_s = best_seconds(ours, plain(plain_selection, sample, policies))
    return ours_s, plain_s * runs * users / sample


def beside_built_in(scenario, runs):
    jobs = (simulate(one, plain_selection.POLICIES, runs) for one in (scenario, "node_selection"))
    return best_seconds(*jobs)


def mission():
    ours = simulate("survivor_mission", plain_mission.POLICIES, 100)
    return best_seconds(ours, plain(plain_mission, 100))


def policies_alone():
    ours_s, river_s, mabwiser_s = best_seconds(
        partial(fixed_arms.with_desim, 1000),
        partial(fixed_arms.with_river, 10),
        partial(fixed_arms.with_mabwiser, 2),
    )
    return ours_s, min(100 * river_s, 500 * mabwiser_s)


def workers():
    vary = {"power_dbm": [10, 20, 30, 40]}
    sweep = partial(simulate, "survivor_mission", plain_mission.POLICIES, 100, vary=vary)
    return best_seconds(sweep(jobs=2), sweep(jobs=1), clock=time.perf_counter)


FAILING = own_parts.with_node(own_parts.Unreliable)
DRAINED = own_parts.with_node(own_parts.Drained)
UNDECLARED = own_parts.with_policies(own_parts.UNDECLARED)
LIST_UCB = own_parts.with_policies({"ucb": own_parts.ListUCB})
PLAIN = "plain SimPy"
RATIOS = [  # the work, what it is set beside, the target, and how to measure both times
    ("Node selection, four policies × 1,000 runs", PLAIN, 50, partial(selection, 1000)),
    ("Node selection, 100 runs", PLAIN, None, partial(selection, 100)),
    ("Node selection, one run", PLAIN, 1, partial(selection, 1)),
    ("Node selection, one run of 100 users", PLAIN, 17, partial(selection, 1, users=100)),
    (
        "100 runs with your own node that fails at random",
        PLAIN,
        10,
        partial(selection, 100, FAILING),
    ),
    ("200 runs with that node", "no such node", 1 / 3, partial(beside_built_in, FAILING, 200)),
    ("100 runs with a battery that traffic drains", PLAIN, 1.5, partial(selection, 100, DRAINED)),
    ("100 runs of the four policies, undeclared", PLAIN, 1, partial(selection, 100, UNDECLARED)),
    ("100 runs of your own UCB on lists", PLAIN, 1, partial(selection, 100, LIST_UCB, 1, ["ucb"])),
    ("Policies alone, 1,000 runs", "the faster of river and MABWiser", 20, policies_alone),
    ("Survivor mission, three policies × 100 runs", PLAIN, 3, mission),
    ("A sweep on two workers", "one worker", 1.8, workers),
]
COMMANDS = [
    "--help",
    *(f"run {name}" for name in built_in()),
    "run survivor_mission --set demand=waiting --policy planner --runs 10",
    "run field_mission --set sites=5000.csv --runs 1",
    "run leo_access --set walker_satellites=648 --set walker_altitude_km=1200",
    "run node_selection --runs 100000",
    "run node_selection --runs 1 --set slots=1000000",
]


def command(words):
    """The wall time of a whole command, and the peak memory of its largest process."""
    with tempfile.TemporaryDirectory() as folder:
        sites = np.random.default_rng(0).normal((37, 137, 200), (0.05, 0.06, 40), (5000, 3))
        rows = (f"site {n},{lat},{lon},{count:.0f}\n" for n, (lat, lon, count) in enumerate(sites))
        Path(folder, "5000.csv").write_text("name,lat,lon,people\n" + "".join(rows))
        arguments = [sys.executable, "-m", "desim", *words.split()]
        quiet = subprocess.DEVNULL
        start = time.perf_counter()
        child = subprocess.Popen(arguments, cwd=folder, stdout=quiet, stderr=quiet)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit(f"desim {words} failed")
        units_per_mb = 2**20 if sys.platform == "darwin" else 1024
        return time.perf_counter() - start, usage.ru_maxrss / units_per_mb


def wanted(name):
    return all(word in name for word in sys.argv[1:])


def command_rows():
    for words in filter(wanted, COMMANDS):
        seconds, megabytes = command(words)
        memory = "" if words == "--help" else f"{megabytes:.0f} MB"  # it is below this process's
        row = f"| `desim {words}` | {seconds:.2f} s | {memory} |"
        print(row, flush=True)
        yield row


def ratio_rows():
    for name, beside, target, measure in RATIOS:
        if wanted(name):
            ours_s, other_s = measure()
            ratio = other_s / ours_s
            row = f"| {name} | {ours_s:.3g} s | {ratio:.3g} |"
            verdict = (
                f"target {target:.3g}{'' if ratio >= target else ', MISSED'}" if target else ""
            )
            print(row, f"beside {beside}, {other_s:.3g} s", verdict, flush=True)
            yield row


def with_rows(page, rows):
    """The page with each of these rows in place of the one that has the same first cell."""
    by_name = {row.split("|")[1]: row for row in rows}
    return re.sub(r"^\|([^|]*)\|.*", lambda old: by_name.get(old[1], old[0]), page, flags=re.M)


def main():
    # Commands come first, since a child's peak memory starts from its parent's.
    rows = [*command_rows(), *ratio_rows()]
    if not sys.argv[1:]:
        PAGE.write_text(with_rows(PAGE.read_text("utf-8"), rows), "utf-8")


if __name__ == "__main__":
    main()
