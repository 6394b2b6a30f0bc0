"""A world in which some nodes, its users, pick a link in each slot."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Self

from desim.core.errors import InputError, require, unknown
from desim.core.records import Record, Table
from desim.core.units import Array
from desim.kernel.clock import Clock
from desim.kernel.medium import Medium
from desim.kernel.node import Node
from desim.kernel.world import Rehearse
from desim.messages.world import World
from desim.models.policies.base import Policy
from desim.models.policies.classic import BestFixed
from desim.network.links import Links, Slots
from desim.network.selection import Selection, survey
from desim.network.sharing import Sharing
from desim.network.tally import Tally

TRACED_DECISIONS = 100_000  # a longer run's trace ends there, which keeps its memory flat
MOST_LINKS = 100_000  # nodes × users × runs on one clock
_MOST_MEASURED_DECISIONS = 1_000_000  # in a batch whose every run is kept for users' metrics


class SlottedWorld(World):
    """The base of `Network` and `RelayedMission`. Without users, it is a plain world."""

    link_slots: Slots  # set by `prepare`
    _selection: Selection | None = None  # of all the worlds on its clock, if it has users
    tallies: Mapping[str, Tally] = {}  # by policy, if it has users
    _ranking: Array | None = None

    @property
    def users(self) -> Sequence[Node]:
        """The nodes that pick a link in each slot."""
        raise NotImplementedError

    @property
    def arms(self) -> Sequence[Node]:
        """The nodes that users pick among: those that have a channel when the run starts."""
        if "env" in vars(self):
            return self._arms
        users = set(self.users)
        return [
            node
            for node in self.nodes.values()
            if node.channel and node.serves_users and node not in users
        ]

    @cached_property
    def medium(self) -> Medium:
        """The air between its nodes, which the users' links are in too."""
        medium = super().medium
        medium.standing = Sharing(self, medium, self.arms, self.users, self._selection)
        return medium

    @property
    def link_policies(self) -> Mapping[str, Policy]:
        """The policies that users' agents can play."""
        return self.policies

    @property
    def decisions(self) -> float:
        return self.link_slots.count * len(self.users)

    @property
    def traced_decisions(self) -> float:
        return self.decisions if self.metrics else min(self.decisions, TRACED_DECISIONS)

    @property
    def trace_end_s(self) -> float:
        if self.metrics or self.ends_itself or not self.users:  # metrics need whole runs
            return math.inf
        return math.ceil(TRACED_DECISIONS / len(self.users)) * self.link_slots.slot_s

    @property
    def runs_per_batch(self) -> int:
        if not self.users:
            return super().runs_per_batch
        runs = min(1000, MOST_LINKS // len(self.arms)) // len(self.users)
        if self.metrics:
            runs = min(runs, int(_MOST_MEASURED_DECISIONS / self.decisions))
        return max(1, runs)

    @property
    def shape(self) -> Hashable:
        arms = [(node.name, node.band) for node in self.arms]
        users = [node.name for node in self.users]
        shape = self.link_slots, self.bandwidth_mhz, tuple(arms), tuple(users)
        return shape if users else self

    def prepare(self) -> None:
        usable = [name for name, p in self.link_policies.items() if not isinstance(p, BestFixed)]
        if self.link_slots.policy not in (None, *usable):
            kind = "backhaul policy" if self.ends_itself else "link_policy"
            raise unknown(kind, self.link_slots.policy, usable)
        super().prepare()
        if users := self.users:
            self.step_s = self.link_slots.slot_s
            if not self.arms:
                raise InputError(
                    "users need a node that serves them, with a channel such as channel=PathLoss()"
                )
            require("users × nodes", len(users) * len(self.arms), 1, MOST_LINKS)

    def listen(self, node: Node) -> None:
        if not self.step_s:
            return
        if self.run is None:
            raise InputError("transmit_w cannot be assigned in a scenario with shared=True")
        _ = self.env.policy  # traffic differs between policies
        self.env.listeners.setdefault(node, self.now)

    def check_new_channel(self, node: Node) -> None:
        if self.step_s and node.serves_users and node not in (*self.arms, *self.users):
            raise InputError(f"give {node.name!r} a channel in build(), and keep it offline")

    def look_ahead(self, policies: Sequence[str], rehearse: Rehearse) -> None:
        """For `best_fixed`: add up the arms' expected rates in a run without traffic."""
        names = [name for name in policies if isinstance(self.policies.get(name), BestFixed)]
        if names and self.users and not self.ends_itself:
            worlds = rehearse(names[0])
            first = worlds[0]
            runs = range(first.run or 0, (first.run or 0) + len(worlds))
            selection = Selection(self._links(worlds, runs), {}, None)
            self._connect(worlds, selection)
            self._ranking = survey(selection)
            first.env.run(first.end)
            selection.close_block()

    def start(self, clock: Clock, seed: int, run: int | None, traced_s: float) -> None:
        self._arms = self.arms
        super().start(clock, seed, run, traced_s)

    @contextmanager
    def lead(self, worlds: Sequence[Self], runs: range, kept: Sequence[int]) -> Iterator[None]:
        if not self.users:
            yield
            return
        # With a fixed policy for the users, each policy under comparison has worlds of its own.
        compared = [self.env.policy] if self.link_slots.policy else self.env.policies
        played = [self.link_slots.policy or name for name in compared]
        policies = {name: [world.link_policies[name] for world in worlds] for name in played}
        links = self._links(worlds, runs)
        selection = Selection(links, policies, self._ranking)
        self._connect(worlds, selection)
        tallies = {
            name: Tally(selection, number, kept, self.trace_end_s)
            for number, name in enumerate(compared)
        }
        for world in worlds:
            world.tallies = tallies
        yield
        # Processes form cycles, which Python collects only late, and these hold large arrays.
        for finished in links, *links.arms, selection, *tallies.values():
            vars(finished).clear()

    def finish(self) -> None:
        super().finish()
        if self._selection and self._selection.links.worlds[0] is self:
            self._selection.close_block()

    def measure(self, worlds: Sequence[Self], policy: str) -> Record:
        return self.tallies[policy].record() if self.tallies else super().measure(worlds, policy)

    def choices(self, run: int, policy: str) -> list[Table]:
        own = super().choices(run, policy)
        return [self.tallies[policy].choices(run), *own] if self.tallies else own

    def more_schedule(self, run: int, policy: str) -> list[Table]:
        return [self.tallies[policy].connections(run, self.users)] if self.tallies else []

    def _connect(self, worlds: Sequence[Self], selection: Selection) -> None:
        for world in worlds:
            world._selection = selection
            if "medium" in vars(world) and isinstance(world.medium.standing, Sharing):
                world.medium.standing.selection = selection  # messages have asked for it early
            if any(arm.backhaul is not None for arm in world.arms):
                world.medium.settle(standing_changed=True)

    def _links(self, worlds: Sequence[Self], runs: range) -> Links:
        users = [world.users for world in worlds]
        return Links(worlds, runs, self.link_slots, users, [world.arms for world in worlds])
