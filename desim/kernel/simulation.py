"""Simulates a batch of runs, with as much shared between them as is certain to be the same.

Each run has its own world, unless the scenario and all its nodes declare that one will do. Worlds
of equal shape share a clock, so that their agents can decide in one call. Policies share the
worlds if they are batched, until something in a world turns out to depend on the policy.
"""

import copy
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from numbers import Real
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from desim.core.errors import InputError
from desim.core.records import Batch, Record, Table
from desim.core.streams import global_state, globals_restored, seed_globals
from desim.core.units import Array
from desim.kernel.clock import Clock, Diverged, Entangled
from desim.kernel.record import RunTables
from desim.kernel.trace import Trace
from desim.kernel.world import BaseWorld

Records = dict[str, Record]  # by policy


def simulate(build: Callable[[int], BaseWorld], batch: Batch, shared: bool = False) -> Records:
    """Each policy's record of a batch. `build` makes a new world for a run."""
    with globals_restored():
        return _Simulation(build, batch, shared).records()


class _Simulation:
    def __init__(self, build: Callable[[int], BaseWorld], batch: Batch, shared: bool) -> None:
        self._build = build
        self._batch = batch
        self._sample = self._new_world(batch.runs.start, is_sample=True)  # it never runs
        self._is_shared = shared and all(n.can_be_shared for n in self._sample.nodes.values())

    def records(self) -> Records:
        """Run the batch."""
        if not self._sample.ends_itself:
            with suppress(Entangled):
                return self._sharing_clocks()
        self._is_shared = False
        return _added(self._each_alone())

    def _sharing_clocks(self) -> Records:
        batch = self._batch
        offered = self._sample.policies
        batched = [name for name in batch.policies if name in offered and offered[name].batched]
        records: Records = {}
        if batched:
            with suppress(Diverged):
                records = self._together(batched)
        self._is_shared = False  # an undeclared policy may act on its world
        return {name: records.get(name) or self._together([name])[name] for name in batch.policies}

    def _each_alone(self) -> Iterator[Records]:
        """Each run of each policy on a clock of its own."""
        for run in self._batch.runs:
            memo: dict[str, Any] = {}
            for name in self._batch.policies:
                world = self._new_world(run)
                world.memo = memo
                yield self._play([world], range(run, run + 1), [name])

    def _together(self, policies: Sequence[str]) -> Records:
        if self._is_shared:
            runs = self._batch.runs
            world = self._new_world(runs.start)
            if not self._has_drawn(runs.start):
                records = self._play([world], runs, policies)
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
        for _, group in itertools.groupby(
            map(self._new_world, self._batch.runs), attrgetter("shape")
        ):
            worlds = list(group)
            runs = range(first, first + len(worlds))
            yield self._play(worlds, runs, policies)
            first = runs.stop

    def _new_world(self, run: int, is_sample: bool = False) -> BaseWorld:
        seed_globals(self._batch.seed, run)
        world = self._build(run)
        world.prepare()
        if not is_sample:
            self._copy_outside_models(world)
        return world

    def _copy_outside_models(self, world: BaseWorld) -> None:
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

    def _rehearse(self, runs: range, policy: str) -> list[BaseWorld]:
        """New worlds for these runs, started and untraced."""
        worlds = list(map(self._new_world, runs[:1] if self._is_shared else runs))
        self._start(worlds, runs, [policy], traced=False)
        return worlds

    def _start(
        self, worlds: Sequence[BaseWorld], runs: range, policies: Sequence[str], traced: bool = True
    ) -> Clock:
        seed_globals(self._batch.seed, runs.start, "run")
        clock = Clock(policies)
        is_shared = self._is_shared and not worlds[0].ends_itself
        for world, run in zip(worlds, runs, strict=False):
            is_kept = traced and self._kept(world, runs if is_shared else range(run, run + 1))
            traced_s = world.trace_end_s if is_kept else -math.inf
            world.start(clock, self._batch.seed, None if is_shared else run, traced_s)
        return clock

    def _kept(self, world: BaseWorld, runs: range) -> Sequence[int]:
        """The runs whose history is needed, for a trace or for a metric of the user's."""
        return runs if world.metrics else sorted(self._batch.traced.intersection(runs))

    def _play(self, worlds: Sequence[BaseWorld], runs: range, policies: Sequence[str]) -> Records:
        first = worlds[0]
        first.look_ahead(policies, partial(self._rehearse, runs))
        clock = self._start(worlds, runs, policies)
        kept = self._kept(first, runs)
        with first.lead(worlds, runs, kept):
            clock.run(first.end)
            for world in worlds:
                world.finish()
            each_run = dict(zip(runs, itertools.cycle(worlds)))
            common: defaultdict[BaseWorld, dict[str, Table]] = defaultdict(dict)
            return {name: self._record(name, each_run, kept, common) for name in policies}

    def _record(
        self,
        policy: str,
        worlds: dict[int, BaseWorld],
        kept: Sequence[int],
        common: dict[BaseWorld, dict[str, Table]],
    ) -> Record:
        """One policy's metrics and traces, from the finished world of each run."""
        first_run = min(worlds)
        record = worlds[first_run].measure(list(worlds.values()), policy)
        measured: defaultdict[str, Array] = defaultdict(lambda: np.full(len(worlds), math.nan))
        for run in kept:
            world = worlds[run]
            tables = RunTables(world, run, policy, common[world])
            for metric in world.metrics:
                measured[metric][run - first_run] = _value(metric, world, policy, run, tables)
            if run in self._batch.traced:
                record.traces[run] = dict(tables)
        for run, world in worlds.items():
            for metric, value in world.more_metrics().items():
                measured[metric][run - first_run] = value
        for metric in measured.keys() & record.metrics.keys():
            raise InputError(f"there is already a built-in metric named {metric!r}")
        record.metrics.update(measured)
        return record


def _value(metric: str, world: BaseWorld, policy: str, run: int, tables: RunTables) -> float:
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
