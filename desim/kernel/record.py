"""The tables that describe one run, each made only when it is asked for."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np

from desim.core.errors import unknown
from desim.core.records import Table, join, table
from desim.kernel.node import Node
from desim.kernel.script import Event
from desim.kernel.world import BaseWorld
from desim.models.energy import ScheduleRow

_NO_CHOICES = table(("node", "step", "time_s", "choice", "reward", "agent"), [])


class RunTables(Mapping[str, Table]):
    """One policy's run in a world that has finished. `common` is shared by all that ran in it."""

    def __init__(self, world: BaseWorld, run: int, policy: str, common: dict[str, Table]) -> None:
        self._world = world
        self._run = run
        self._policy = policy
        self._common = common
        self._made: dict[str, Table] = {}
        self._end_s = min(world.now, world.traced_s)
        self._makers: dict[str, Callable[[], Table]] = {
            "schedule": self._schedule,
            "choices": self._choices,
            **{
                name: partial(self._once, name, make)
                for name, make in [
                    ("tracks", self._tracks),
                    ("outages", self._outages),
                    ("nodes", self._nodes),
                    ("events", self._events),
                ]
            },
            "series": partial(self._once, "series", self._series),
            **world.more_tables(run, policy),
        }

    def __getitem__(self, name: str) -> Table:
        if name not in self._makers:
            raise unknown("table", name, self._makers)
        if name not in self._made:
            self._made[name] = self._makers[name]()
        return self._made[name]

    def __iter__(self) -> Iterator[str]:
        has_series = any(node.history.series for node in self._world.nodes.values())
        return (name for name in self._makers if name != "series" or has_series)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _once(self, name: str, make: Callable[[], Table]) -> Table:
        if name not in self._common:
            self._common[name] = make()
        return self._common[name]

    def _schedule(self) -> Table:
        booked = self._once("schedule", self._booked)
        more = self._world.more_schedule(self._run, self._policy)
        return join([booked, *more]) if more else booked

    def _booked(self) -> Table:
        rows = [
            row
            for node in self._world.nodes.values()
            for row in sorted(node.meter.ledger.rows, key=lambda row: row.start_s)
        ]
        return table(ScheduleRow._fields, rows)

    def _choices(self) -> Table:
        parts = self._world.choices(self._run, self._policy)
        return join(parts or [_NO_CHOICES])

    def _tracks(self) -> Table:
        return join([self._track(node) for node in self._world.nodes.values()])

    def _track(self, node: Node) -> Table:
        with self._world.env.blaming(f"the mobility of node {node.name!r}", node.mobility.at):
            track = node.history.track(self._end_s)
        rows = self._world.track_with_ground(track)
        columns: Table = dict(zip(("time_s", "x_m", "y_m", "z_m", "ground_m"), rows, strict=False))
        return {"node": np.full(len(columns["time_s"]), node.name, object), **columns}

    def _outages(self) -> Table:
        rows = [
            (node.name, *span)
            for node in self._world.nodes.values()
            for span in node.history.outages(self._end_s)
        ]
        return table(("node", "start_s", "end_s"), rows)

    def _nodes(self) -> Table:
        rows = [
            (node.name, type(node).__name__, *_battery(node), self._end_s, type(node).role)
            for node in self._world.nodes.values()
        ]
        columns = "node", "kind", "capacity_j", "initial_j", "reserve_j", "end_s", "role"
        return table(columns, rows)

    def _series(self) -> Table:
        rows = [
            (node.name, *row) for node in self._world.nodes.values() for row in node.history.series
        ]
        return table(("node", "name", "time_s", "value"), rows)

    def _events(self) -> Table:
        return table(Event._fields, self._world.script.events)


def _battery(node: Node) -> tuple[float, float, float]:
    if node.battery is None:
        return math.nan, math.nan, math.nan
    return node.battery.capacity_j, node.battery.initial_j, node.battery.reserve_j
