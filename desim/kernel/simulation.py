"""Simulates a batch of runs, with as much shared between them as is certain to be the same.

Each run has its own world, unless the scenario and all its nodes declare that one will do. Worlds
of equal shape share a clock, so that their users' agents decide in one call. Policies share the
worlds if they are batched, until something in a world turns out to depend on the policy.
"""

import copy
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from desim.core.errors import InputError
from desim.core.garbage import collecting_only_new
from desim.core.records import Batch, Record
from desim.core.streams import global_state, globals_restored, seed_globals
from desim.core.units import Array
from desim.kernel.clock import Clock, Diverged
from desim.kernel.record import RunTables
from desim.kernel.trace import Trace
from desim.kernel.world import World
from desim.models.policies.classic import BestFixed
from desim.network.links import Links
from desim.network.selection import Selection, survey
from desim.network.tally import Tally

Records = dict[str, Record]  # by policy


def simulate(build: Callable[[int], World], batch: Batch, shared: bool = False) -> Records:
    """Each policy's record of a batch. `build` makes a new world for a run."""
    with globals_restored(), collecting_only_new():
        return _Simulation(build, batch, shared).records()


class _Simulation:
    def __init__(self, build: Callable[[int], World], batch: Batch, shared: bool) -> None:
        self._build = build
        self._batch = batch
        self._sample = self._new_world(batch.runs.start, is_sample=True)  # it never runs
        self._is_shared = shared and all(n.can_be_shared for n in self._sample.nodes.values())

    def records(self) -> Records:
        """Run the batch."""
        batch = self._batch
        if self._sample.ends_itself:
            return _added(self._each_alone())
        offered = self._sample.policies
        batched = [name for name in batch.policies if name in offered and offered[name].batched]
        records: Records = {}
        if batched:
            with suppress(Diverged):
                records = self._together(batched)
        self._is_shared = False  # an undeclared policy may act on its world
        return {name: records.get(name) or self._together([name])[name] for name in batch.policies}

    def _each_alone(self) -> Iterator[Records]:
        """Where the end differs, each run of each policy has a clock of its own."""
        for run in self._batch.runs:
            memo: dict[str, Any] = {}
            for name in self._batch.policies:
                world = self._new_world(run)
                world.memo = memo
                yield self._play([world], range(run, run + 1), [name], None)

    def _together(self, policies: Sequence[str]) -> Records:
        if self._is_shared:
            runs = self._batch.runs
            ranking = self._ranking(runs, policies)
            world = self._new_world(runs.start)
            if not self._has_drawn(runs.start):
                records = self._play([world], runs, policies, ranking)
                if not self._has_drawn(runs.start, "run"):
                    return records
            self._is_shared = False  # it drew from a global generator, so runs differ after all
        return _added(self._by_shape(policies))

    def _has_drawn(self, *key: int | str) -> bool:
        """Whether anything has drawn from the global generators since `key` seeded them."""
        state = global_state()
        seed_globals(self._batch.seed, *key)
        return state != global_state()

    def _by_shape(self, policies: Sequence[str]) -> Iterator[Records]:
        first = self._batch.runs.start
        for _, group in itertools.groupby(map(self._new_world, self._batch.runs), _shape):
            worlds = list(group)
            runs = range(first, first + len(worlds))
            yield self._play(worlds, runs, policies, self._ranking(runs, policies))
            first = runs.stop

    def _new_world(self, run: int, is_sample: bool = False) -> World:
        seed_globals(self._batch.seed, run)
        world = self._build(run)
        world.prepare()
        if not is_sample:
            self._copy_outside_models(world)
        return world

    def _copy_outside_models(self, world: World) -> None:
        """A model or policy made outside `build` may have a state, so each run gets a copy."""
        copies: dict[int, Any] = {}
        for node in world.nodes.values():
            twin = self._sample.nodes.get(node.name, node)
            if node.mobility is twin.mobility and not node.mobility.pure:
                node.mobility = copy.deepcopy(node.mobility, copies)
            if node.channel and node.channel is twin.channel and not node.channel.is_pure:
                node.channel = copy.deepcopy(node.channel, copies)
        for name, policy in world.policies.items():
            if policy is self._sample.policies.get(name) and not policy.batched:
                world.policies[name] = copy.deepcopy(policy)
        for cue in world.script.cues if copies else ():
            if any(id(part) in copies for part in cue.objects if hasattr(part, "pure")):
                raise InputError(f"the script's '{cue}' acts on a model; make that inside build()")

    def _ranking(self, runs: range, policies: Sequence[str]) -> Array | None:
        """For `best_fixed`: the arms' expected rates, from a first pass without traffic."""
        offered = self._sample.policies
        names = [name for name in policies if isinstance(offered.get(name), BestFixed)]
        if not (names and self._sample.link_slots):
            return None
        runs = runs[:1] if self._is_shared else runs
        worlds = list(map(self._new_world, runs))
        clock = self._start(worlds, runs, names[:1], traced=False)
        assert worlds[0].link_slots
        selection = Selection(Links(worlds, runs, worlds[0].link_slots), [], None)
        totals = survey(selection)
        clock.run(worlds[0].end)
        selection.close_block()
        return totals

    def _start(
        self, worlds: Sequence[World], runs: range, policies: Sequence[str], traced: bool = True
    ) -> Clock:
        seed_globals(self._batch.seed, runs.start, "run")
        clock = Clock(policies)
        is_shared = self._is_shared and not worlds[0].ends_itself
        for world, run in zip(worlds, runs, strict=False):
            is_kept = traced and self._kept(world, runs if is_shared else range(run, run + 1))
            traced_s = world.trace_end_s if is_kept else -math.inf
            world.start(clock, self._batch.seed, None if is_shared else run, traced_s)
        return clock

    def _kept(self, world: World, runs: range) -> Sequence[int]:
        """The runs whose history is needed, for a trace or for users' metrics."""
        return runs if world.metrics else sorted(self._batch.traced.intersection(runs))

    def _play(
        self, worlds: Sequence[World], runs: range, policies: Sequence[str], ranking: Array | None
    ) -> Records:
        first = worlds[0]
        clock = self._start(worlds, runs, policies)
        kept = self._kept(first, runs)
        tallies: list[Tally | None] = [None] * len(policies)
        if slots := first.link_slots:
            names = [slots.policy] if slots.policy else policies
            selection = Selection(Links(worlds, runs, slots), names, ranking)
            tallies = [Tally(selection, n, kept, first.trace_end_s) for n in range(len(names))]
            first.connect(selection)
        clock.run(first.end)
        for world in worlds:
            world.finish()
        if slots:
            selection.close_block()

        each_run = list(worlds) * (len(runs) // len(worlds))
        common: defaultdict[World, dict[str, Any]] = defaultdict(dict)
        records = {}
        for name, tally in zip(policies, tallies, strict=True):
            record = records[name] = type(first).measure(each_run, tally)
            measured: defaultdict[str, Array] = defaultdict(lambda: np.full(len(runs), math.nan))
            for run in kept:
                world = each_run[runs.index(run)]
                tables = RunTables(world, run, tally, common[world])
                for metric in world.metrics:
                    measured[metric][runs.index(run)] = _value(metric, world, name, run, tables)
                if run in self._batch.traced:
                    record.traces[run] = dict(tables)
            for metric in measured.keys() & record.metrics.keys():
                raise InputError(f"there is already a built-in metric named {metric!r}")
            record.metrics.update(measured)
        if slots:
            _release(selection.links, *selection.links.arms, selection, *tallies)
        return records


def _shape(world: World) -> Hashable:
    """What worlds must have in common to share a clock."""
    arms = [(node.name, node.band) for node in world.arms]
    users = [node.name for node in world.users]
    return world.duration_s, world.link_slots, world.bandwidth_mhz, tuple(arms), tuple(users)


def _value(metric: str, world: World, policy: str, run: int, tables: RunTables) -> float:
    """One of the user's metrics in one run."""
    function = world.metrics[metric]
    with world.env.blaming(f"the metric {metric!r}", function):
        value = function(Trace(policy, run, lambda name: pd.DataFrame(tables[name])))
        if not isinstance(value, Real | np.bool_) or math.isinf(value):
            raise InputError(f"it must return a finite number or NaN, not {value!r:.60}")
    return float(value)


def _added(parts: Iterator[Records]) -> Records:
    records: defaultdict[str, Record] = defaultdict(Record)
    for part in parts:
        for name, record in part.items():
            records[name].extend(record)
    return dict(records)


def _release(*owners: object) -> None:
    """Free finished objects' arrays now. Processes form cycles, which Python collects only late."""
    for owner in owners:
        vars(owner).clear()
