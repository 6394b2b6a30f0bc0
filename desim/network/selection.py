"""The slots of a run: in each, every user's agent picks a link, and then the user transmits."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from desim.core.errors import InputError
from desim.core.streams import stream
from desim.core.units import Array, Values
from desim.kernel.clock import LAST, SAME_INSTANT, Life, Owner, Process, Timer
from desim.kernel.node import Node
from desim.kernel.world import BaseWorld
from desim.models.energy import Load
from desim.models.policies.base import Oracle, Order, Outcome, Policy, View
from desim.models.policies.classic import BestFixed
from desim.models.policies.copies import Copies, can_play_for_all
from desim.models.radio.fading import Uniform, rate
from desim.network.arms import BLOCK_SLOTS
from desim.network.cell_choice import seat
from desim.network.links import NO_NODE, Links

if TYPE_CHECKING:
    from desim.network.sharing import Sharing

_LN_2 = math.log(2)


class LinkAgents:
    """The agents of all users in all runs that play one policy. They decide in one call."""

    def __init__(
        self, links: Links, name: str, by_world: Sequence[Policy], ranking: Array | None
    ) -> None:
        self.name = name
        self._links = links
        seed = links.worlds[0].seed
        users = len(links.users)
        worlds = [world for world in links.worlds for _ in range(users)]
        worlds *= links.columns // len(worlds)
        policies = [policy for policy in by_world for _ in range(users)]
        policies *= links.columns // len(policies)
        self._is_oracle = isinstance(policies[0], Oracle)
        self._sees_more = self._is_oracle or policies[0].sees_positions or policies[0].measures
        self._ranking = ranking if isinstance(policies[0], BestFixed) else None

        def stream_of(column: int) -> np.random.Generator:
            return stream(seed, "policy", name, links.runs[column // users], column % users)

        self._original = policies[0]
        if self._original.measures and links.mean_snr is None:
            links.mean_snr = np.zeros(links.expected[:-1].shape, np.float32)
        self._clock = links.worlds[0].env
        self._who = f"policy {name!r}"
        with self._clock.blaming(self._who):
            if can_play_for_all(policies):
                self.policy = worlds[0].player(policies[0])
            else:
                self.policy = Copies(
                    list(map(BaseWorld.player, worlds, policies, strict=True)), stream_of
                )
            rng = stream(seed, "policy", name, links.runs.start)
            self.policy.reset(len(links.arms), links.columns, rng)
            nodes = [user for users in links.users_by_world for user in users]
            options = [arm.name for arm in links.arms]
            self.policy.meet(nodes * (links.columns // len(nodes)), "link", options)

    def choose(self, view: View, limits: Array | None) -> Any:
        """Each column's arm in the present slot. With one column, it is a plain number.

        `view` is what every policy sees, and `limits` are those of the arms' backhauls.
        """
        if not self._links.any_offered:
            return NO_NODE
        if self._sees_more:
            view = self._own_view(limits)
        try:
            arms = self.policy.choose(view)
            if isinstance(arms, Order):
                raise InputError("score() must return scores; only a mission takes orders")
        except Exception as error:
            raise self._clock.blame(error, self._who, self._original.score) from error
        return arms

    def learn(self, outcome: Outcome) -> None:
        """Tell the columns that had a link what came of it."""
        try:
            self.policy.update(outcome)
        except Exception as error:
            raise self._clock.blame(error, self._who, self._original.learn) from error

    def _own_view(self, limits: Array | None) -> View:
        links = self._links
        view = links.view()
        if self._original.sees_positions:
            view.distance_m = links.by_column(links.distance_m[:-1, links.row][links.offered])
        if self._original.measures:
            tables = (links.by_column(table[links.offered]) for table in links.measurements())
            view.signal_db, view.sinr_db = tables
        if self._is_oracle:
            view.expected_rate = links.by_column(self._seats(limits))
        return view

    def _seats(self, limits: Array | None) -> Array:
        """What oracles see: the expected rates or, in a crowd, the best seating that is found."""
        links = self._links
        whole = links.expected[:-1, links.row] if self._ranking is None else self._ranking
        if limits is not None and self._ranking is None:
            whole = np.minimum(whole, limits[:, None, None])
        if len(links.users) == 1:
            return np.asarray(whole[links.offered])
        return seat(whole[links.offered], links.usable[:-1, links.row][links.offered])


class Selection:
    """The process that keeps the slots. Its tables run over slot of the block × policy × column."""

    def __init__(
        self, links: Links, policies: Mapping[str, Sequence[Policy]], ranking: Array | None
    ) -> None:
        self.links = links
        self.agents = [LinkAgents(links, name, policies[name], ranking) for name in policies]
        shape = (BLOCK_SLOTS, len(policies), links.columns)
        self.arms = np.zeros(shape, np.min_scalar_type(-len(links.arms) - 1))
        self.rates = np.zeros(shape, np.float32)
        self.sinr = np.zeros(shape, np.float32)
        self.rewards = np.zeros(shape, bool)
        self.sharing: Sharing | None = None  # once the rest of the medium affects the users
        self.after_block: list[Callable[[], None]] = []
        self.after_slot: list[Callable[[], None]] = []

        self._clock = links.worlds[0].env
        self._connections: dict[Node, Load] = {}
        tables = self.arms, self.sinr, self.rates, self.rewards
        self._cells: list[Any] = [table.ravel().data for table in tables]  # quick for one number
        self._columns = np.arange(links.columns)
        self._best_rates = np.zeros(shape[1:], np.float32)
        self._handover_share = links.slots.handover_s / links.slots.slot_s
        self._sinr_stride = np.array(links.sinr[0].size)
        self._sinr_cells = np.arange(BLOCK_SLOTS)[:, None] * links.columns + self._columns
        width = links.usable[0, 0].size
        self.link_cells = np.arange(BLOCK_SLOTS)[:, None] * width + self._columns % width
        # Each policy's run has its own crowd at each arm, and one for those with no link.
        runs = np.arange(len(policies) * links.columns).reshape(shape[1:]) // len(links.users)
        self._crowds = runs * (len(links.arms) + 1) + 1
        Process(self._clock, self._keep_slots, Owner("the users' agents"))

    def close_block(self) -> None:
        """Hand on the slots of the present block that have been played."""
        links = self.links
        self._close_slot()
        if len(links.users) == 1:
            self.best_expected = links.expected.max(axis=0, where=links.usable, initial=0)
        for callback in self.after_block:
            callback()

    def _keep_slots(self) -> Life:
        # Slots are counted in integers and timed from zero, so rounding cannot add or lose one.
        clock = self._clock
        links = self.links
        slot_s = links.slots.slot_s
        play = self._play_one if links.columns == 1 else self._play_many
        for slot in range(links.slots.count):
            yield Timer(clock, max(0.0, slot * slot_s - clock.now), LAST)
            while clock.peek() < (slot + SAME_INSTANT) * slot_s:  # 0.9 comes just after 3 × 0.3
                yield Timer(clock, clock.peek() - clock.now, LAST)
            is_new_block = slot % BLOCK_SLOTS == 0
            if is_new_block and slot:
                self.close_block()
            else:
                self._close_slot()
            if self.sharing:
                self.sharing.prepare()
            links.open(slot)
            if is_new_block:
                luck = links.block.draw(Uniform().draw, "rewards", links.runs)
                self._luck = luck.reshape(len(luck), -1)
            if not self.agents:
                continue  # a rehearsal needs only the links
            play(links.row)
            if clock.listeners:
                self._report_traffic(self.arms[links.row, 0], self.rates[links.row, 0])
            for callback in self.after_slot:
                callback()

    def _close_slot(self) -> None:
        """Put the mean rates over the slot in place of those at its start."""
        row = self.links.row
        if self.sharing and self.agents and row >= 0:
            self.rates[row, 0] = self.sharing.close() * self._after_handover(row)

    def _after_handover(self, row: int) -> Values:
        """The share of a slot that a change of node leaves. The first connection is no change."""
        if not (self._handover_share and self.links.slot):
            return 1.0
        return np.asarray(1 - self._handover_share * (self.arms[row] != self.arms[row - 1]))

    def _play_many(self, row: int) -> None:
        links = self.links
        arms = np.empty(self.arms.shape[1:], np.intp)  # a policy may keep an outcome
        limits = self.sharing.limits() if self.sharing else None
        view = links.view()
        for number, agent in enumerate(self.agents):
            arms[number] = agent.choose(view, limits)
        columns = self._columns
        if links.available is not None:
            has_link = np.logical_or.reduce(links.available)
            if np.count_nonzero(has_link) < len(columns):
                arms[:, ~has_link] = NO_NODE
                columns = columns[has_link]
        self.arms[row] = arms

        sinr = links.sinr.take(arms * self._sinr_stride + self._sinr_cells[row])
        rates = rate(sinr)
        if links.scale is not None:
            rates *= links.scale.take(arms * links.scale[0].size + self.link_cells[row])
        if len(links.users) > 1:  # the users of a node take equal turns
            crowds = self._crowds + arms
            rates /= np.bincount(crowds.ravel()).astype(np.float32).take(crowds)
        if self.sharing:
            rates[0] = self.sharing.open(arms[0])
        if self._handover_share:
            rates *= self._after_handover(row)
        caps = links.slots.reward_cap or np.maximum(self._best_rates, rates, out=self._best_rates)
        rewards = rates > caps * self._luck[row]
        self.sinr[row] = sinr
        self.rates[row] = rates
        self.rewards[row] = rewards

        if columns is not self._columns:
            arms, rewards, rates, sinr = (
                table[:, columns] for table in (arms, rewards, rates, sinr)
            )
        for number, agent in enumerate(self.agents if links.any_offered else ()):
            agent.learn(
                Outcome(arms[number], columns, rewards[number], rates[number], sinr=sinr[number])
            )

    def _play_one(self, row: int) -> None:
        """The same for one column in plain numbers, which takes a third of the time."""
        links = self.links
        luck = self._luck.item(row)
        view = links.view()
        arms, sinrs, rates, rewards = self._cells
        cell = row * len(self.agents)
        for number, agent in enumerate(self.agents):
            arm = agent.choose(view, self.sharing.limits() if self.sharing else None)
            sinr = links.sinr.item(arm, row, 0, 0)
            rate = math.log1p(sinr) / _LN_2
            if links.scale is not None:
                rate *= links.scale.item(arm, row, 0, 0)
            if self.sharing:
                rate = self.sharing.open(np.array([arm])).item()
            if self._handover_share and links.slot and arm != self.arms.item(row - 1, number, 0):
                rate *= 1 - self._handover_share
            cap = links.slots.reward_cap
            if cap is None:
                cap = self._best_rates[number, 0] = max(self._best_rates.item(number), rate)
            arms[cell] = arm
            sinrs[cell] = sinr
            rates[cell] = rate
            reward = rewards[cell] = rate > cap * luck
            cell += 1
            if arm != NO_NODE:
                agent.learn(Outcome(arm, 0, reward, rate, 0.0, 0, math.inf, sinr))

    def _report_traffic(self, arms: Array, rates: Array) -> None:
        """Have each node that pays for its traffic, or reads it, do so for this slot."""
        links = self.links
        slots = links.slots
        crowds = self._crowds[0] + arms
        size = len(links.runs) * (len(links.arms) + 1)
        counts = np.bincount(crowds, minlength=size).tolist()
        totals = np.bincount(crowds, rates, size).tolist()
        for node in list(self._clock.listeners):
            if node in links.arm_of:
                arm, world = links.arm_of[node]
                crowd = world * (len(links.arms) + 1) + arm + 1
                self._carry(node, "transmit", "" if counts[crowd] else None, totals[crowd])
            elif node in links.user_of:
                user, world = links.user_of[node]
                column = world * len(links.users) + user
                arm = arms.item(column)
                peer = None if arm == NO_NODE else links.arms[arm].name
                self._carry(node, slots.activity, peer, rates.item(column))

    def _carry(self, node: Node, activity: str, peer: str | None, rate_bps_hz: float) -> None:
        """Charge a node for a slot in which it is connected to `peer`; with None, it is not."""
        load = self._connections.get(node)
        if load and (load.place, load.watts) != (peer, node.transmit_w):
            node.meter.stop(self._connections.pop(node))
        if peer is None:
            return
        if load not in node.meter.ledger.loads and (node.transmit_w or peer):
            self._connections[node] = node.meter.start(activity, node.transmit_w, peer)
        node.report_traffic(rate_bps_hz, self.links.slots.slot_s)


def survey(selection: Selection) -> Array:
    """A table that fills with each arm's expected rate over the whole run, by world and user."""
    links = selection.links
    totals = np.zeros(links.expected[:-1, 0].shape)

    def add_block() -> None:
        played = np.s_[:-1, : links.row + 1]
        totals[:] += links.expected[played].sum(axis=1, where=links.usable[played])

    selection.after_block.append(add_block)
    return totals
