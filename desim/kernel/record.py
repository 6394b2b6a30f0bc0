"""The tables that describe one run, each made only when it is asked for."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np

from desim.core.errors import unknown
from desim.core.records import ScheduleRow, Table, join, table
from desim.kernel.node import Node
from desim.kernel.script import Event
from desim.kernel.world import World
from desim.network.tally import Tally

_NO_CHOICES = table(("node", "step", "time_s", "choice", "reward", "agent"), [])


class RunTables(Mapping[str, Table]):
    """One policy's run in a world that has finished. `common` is shared by all that ran in it."""

    def __init__(
        self, world: World, run: int, tally: Tally | None, common: dict[str, Table]
    ) -> None:
        self._world = world
        self._run = run
        self._tally = tally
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
            **world.more_tables(run, tally),
        }

    def __getitem__(self, name: str) -> Table:
        if name not in self._makers:
            raise unknown("table", name, self._makers)
        if name not in self._made:
            self._made[name] = self._makers[name]()
        return self._made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)

    def _once(self, name: str, make: Callable[[], Table]) -> Table:
        if name not in self._common:
            self._common[name] = make()
        return self._common[name]

    def _schedule(self) -> Table:
        booked = self._once("schedule", self._booked)
        return join([booked, self._connections(self._tally)]) if self._tally else booked

    def _booked(self) -> Table:
        rows = [
            row
            for node in self._world.nodes.values()
            for row in sorted(node.meter.ledger.rows, key=lambda row: row.start_s)
        ]
        return table(ScheduleRow._fields, rows)

    def _connections(self, tally: Tally) -> Table:
        """A row for each stretch of slots on one link, for users that did not book it."""
        slots = tally.selection.links.slots
        choices = tally.choices(self._run)
        user = choices["node"]
        link = choices["choice"].copy()
        for node in self._world.users:
            if (since_s := self._world.env.listeners.get(node)) is not None:
                link[(user == node.name) & (choices["time_s"] >= since_s)] = ""
        is_first = np.ones(len(user), bool)
        is_first[1:] = (user[1:] != user[:-1]) | (link[1:] != link[:-1])
        (first,) = (is_first & (link != "")).nonzero()
        (last,) = (np.roll(is_first, -1) & (link != "")).nonzero()
        return {
            "node": user[first],
            "activity": np.full(len(first), slots.activity, object),
            "place": link[first],
            "start_s": choices["time_s"][first],
            "end_s": np.minimum(choices["step"][last] * float(slots.slot_s), self._world.now),
            "energy_j": np.zeros(len(first)),
            "battery_j": np.full(len(first), math.nan),
            "charged_j": np.zeros(len(first)),
        }

    def _choices(self) -> Table:
        parts = self._world.choices(self._run, self._tally)
        return join(parts or [_NO_CHOICES])

    def _tracks(self) -> Table:
        return join([self._track(node) for node in self._world.nodes.values()])

    def _track(self, node: Node) -> Table:
        with self._world.env.blaming(f"the mobility of node {node.name!r}", node.mobility.at):
            track = node.history.track(self._end_s)
        if ground := self._world.ground:
            track = ground.beneath(track)
        columns = zip(("time_s", "x_m", "y_m", "z_m", "ground_m"), track, strict=False)
        return {"node": np.full(track.shape[1], node.name, object), **dict(columns)}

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

    def _events(self) -> Table:
        return table(Event._fields, self._world.script.events)


def _battery(node: Node) -> tuple[float, float, float]:
    if node.battery is None:
        return math.nan, math.nan, math.nan
    return node.battery.capacity_j, node.battery.initial_j, node.battery.reserve_j
