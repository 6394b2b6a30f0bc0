"""The world that users build: nodes on one clock, and the messages that they post."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any

import numpy as np

from desim.core.errors import InputError
from desim.core.records import Table
from desim.kernel.clock import Clock, Life
from desim.kernel.node import Node
from desim.kernel.world import BaseWorld
from desim.messages.office import Office, check_copies
from desim.messages.router import Router
from desim.messages.routes import ShortestPath
from desim.models.traffic import MessageLog

METRICS = "delivered_share", "latency_s", "latency_p95_s", "transmissions"


class World(BaseWorld):
    """Nodes on one clock, for `duration_s`. `Network` and `Mission` are worlds of their own kind.

    `bandwidth_mhz` is that of any channel that does not state its own, and a fade lasts for
    `coherence_s`. Messages go by `router`, unless the policy under comparison is a router.
    """

    fixed_in_run = BaseWorld.fixed_in_run | {"router"}

    def __init__(
        self,
        nodes: Iterable[Node] = (),
        *,
        duration_s: float = math.inf,
        bandwidth_mhz: float | None = None,
        coherence_s: float = 1.0,
        router: Router | None = None,
    ) -> None:
        super().__init__(
            nodes, duration_s=duration_s, bandwidth_mhz=bandwidth_mhz, coherence_s=coherence_s
        )
        self.router = router
        self._logs: list[MessageLog] = []

    def add_messages(self, log: MessageLog) -> None:
        """Have each message of a table posted at its time."""
        self.refuse_during_run("add a table of messages in build(); during a run, use post()")
        self._logs.append(log)

    @cached_property
    def office(self) -> Office:
        """Its messages, from the first on."""
        return Office(self, self.played_router)

    def post(
        self, source: Node, destination: Any, mbit: float, within_s: float, priority: float
    ) -> None:
        is_one = isinstance(destination, str) or not isinstance(destination, Iterable)
        names = frozenset(self.node(one).name for one in ([destination] if is_one else destination))
        if not names:
            raise InputError("a message needs at least one destination")
        self.office.post(source, names, mbit, within_s, priority)

    @property
    def runs_per_batch(self) -> int:
        return 1 if self._is_for_messages else super().runs_per_batch

    def check(self) -> None:
        super().check()
        for log in self._logs:
            for name in {
                *log.sources,
                *(name for names in set(log.destinations) for name in names),
            }:
                self.node(name)
            if late := np.count_nonzero(log.times_s >= self.duration_s):
                self.notes.append(
                    f"{late:,} messages come after the run has ended, and are left out"
                )

    def prepare(self) -> None:
        if not isinstance(self.router, Router | None):
            raise InputError(
                f"router must be an object such as desim.Epidemic(), not {self.router!r}"
            )
        if self._is_for_messages and not self.headline:
            self.headline = METRICS[0]
        self.key_metrics += [name for name in METRICS if name not in self.key_metrics]
        self.lower_is_better += [name for name in METRICS[1:] if name not in self.lower_is_better]
        super().prepare()

    def start(self, clock: Clock, seed: int, run: int | None, traced_s: float) -> None:
        super().start(clock, seed, run, traced_s)
        if self._is_for_messages:  # a router may learn from the contacts before the first message
            _ = self.office
        for log in self._logs:
            if np.isfinite(log.within_s).all():
                ended = np.sort(log.times_s + log.within_s).searchsorted(log.times_s, "right")
                most = (np.arange(len(ended)) + 1 - ended).max(
                    where=log.times_s < self.duration_s, initial=0
                )
                check_copies(int(most), self.played_router, len(self.nodes))
            self.script.start(partial(self._replay, log), "the table of messages")

    def more_metrics(self) -> dict[str, float]:
        return self.office.fates.metrics() if "office" in vars(self) else {}

    def more_tables(self, run: int, policy: str) -> dict[str, Callable[[], Table]]:
        if "office" not in vars(self):
            return {}
        return {"messages": self.office.fates.message_table, "hops": self.office.fates.hop_table}

    @property
    def _is_for_messages(self) -> bool:
        return bool(self.router or self._logs) or any(
            isinstance(p, Router) for p in self.policies.values()
        )

    @property
    def played_router(self) -> Router:
        """The router of this run."""
        compared = self.policies.get(self.env.policies[0])  # a router has a clock to itself
        return compared if isinstance(compared, Router) else self.router or ShortestPath()

    def _replay(self, log: MessageLog) -> Life:
        numbers = (
            log.times_s.tolist(),
            log.mbit.tolist(),
            log.within_s.tolist(),
            log.priority.tolist(),
        )
        for source, destinations, time_s, *rest in zip(
            log.sources, log.destinations, *numbers, strict=True
        ):
            if time_s > self.now:
                yield self.env.timeout(time_s - self.now)
            self.office.post(self.nodes[source], frozenset(destinations), *rest)


System = World  # the name by which scenarios annotate what they build
