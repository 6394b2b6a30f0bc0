"""Turns one policy's blocks of slots into metrics, curves and traced choices."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np

from desim.core.records import Record, Table, thinned
from desim.core.units import Array, from_db
from desim.kernel.node import Node
from desim.network.links import NO_NODE
from desim.network.selection import Selection


class Tally:
    """Keeps running totals by column, so that memory does not grow with the number of slots."""

    def __init__(
        self, selection: Selection, policy: int, traced: Collection[int], traced_s: float
    ) -> None:
        self.selection = selection
        self._policy = policy
        self._links = links = selection.links
        self._users = len(links.users)
        self._bandwidth_mhz = links.worlds[0].bandwidth_mhz
        self._headline = links.worlds[0].headline  # which gets a curve
        self._totals: defaultdict[str, Array] = defaultdict(lambda: np.zeros(links.columns))
        self._last_arms: Array | None = None
        self._steps = thinned(links.slots.count) + 1
        self._curves: defaultdict[str, list[Array]] = defaultdict(list)
        self._traced = {run: number for number, run in enumerate(traced)}
        firsts = np.array([links.runs.index(run) * self._users for run in traced], int)
        self._traced_columns = firsts[:, None] + np.arange(self._users)
        self._traced_blocks = [self._kept(0, np.zeros((0, links.columns), np.float32))]
        self._traced_s = traced_s
        selection.after_block.append(self._add_block)

    def record(self) -> Record:
        """The runs' results, once the last block has been added."""
        by_column = self.by_column()
        metrics = {name: self._per_run(values) for name, values in by_column.items()}
        curves = {name: np.hstack(blocks) for name, blocks in self._curves.items()}
        for name in curves.keys() - {"regret"}:  # these are means over the slots so far
            curves[name] /= [self._steps, self._steps.astype(float) ** 2]
        if self._headline == "throughput_mbps" and (mhz := self._bandwidth_mhz):
            in_mbps = curves.pop("throughput_bps_hz") * [[mhz], [mhz**2]]
            curves = {"throughput_mbps": in_mbps} | curves
        record = Record([metrics], self._steps, curves)
        if self._users > 1:
            mean_square = np.maximum(self._per_run(by_column["throughput_bps_hz"] ** 2), 1e-300)
            metrics["fairness"] = metrics["throughput_bps_hz"] ** 2 / mean_square  # Jain's index
            runs = self._links.runs
            labels = {
                "run": np.repeat(runs, self._users),
                "user": np.tile(self._user_names(), len(runs)),
            }
            record.rows["users"] = [labels | by_column]
        return record

    def by_column(self) -> Table:
        """The metrics of each user in each run, over the slots that were played."""
        slots = max(1, self._links.slot + 1)
        metrics = {
            "throughput_bps_hz": self._totals["throughput_bps_hz"] / slots,
            "regret": self._totals["regret"],
            "handovers": self._totals["handovers"],
            "outage_share": self._totals["outages"] / slots,
            "coverage": self._totals["coverage"] / slots,
        }
        if self._bandwidth_mhz:
            metrics["throughput_mbps"] = metrics["throughput_bps_hz"] * self._bandwidth_mhz
        return metrics

    def choices(self, run: int) -> Table:
        """A traced run's decisions, user by user."""
        number = self._traced[run]
        blocks = [
            {name: table[:, number] for name, table in block.items()}
            for block in self._traced_blocks
        ]
        tables = {name: np.concatenate([part[name] for part in blocks]) for name in blocks[0]}
        slots = len(tables["arms"])
        flat = {name: table.T.ravel() for name, table in tables.items()}
        steps = np.tile(np.arange(slots), self._users)
        arm_names = np.array([*(arm.name for arm in self._links.arms), ""], object)
        sinr = np.where(flat["arms"] == NO_NODE, np.nan, np.maximum(flat["sinr"], 1e-30))
        return {
            "node": self._user_names().repeat(slots),
            "step": steps + 1,
            "time_s": steps * float(self._links.slots.slot_s),
            "choice": arm_names[flat["arms"]],
            "reward": flat["rewards"].astype(int),
            "rate_bps_hz": flat["rates"],
            "regret": flat["regrets"],
            "sinr_db": (10 * np.log10(sinr)).astype(np.float32),
            "covered": self._is_covered(flat["sinr"]).astype(int),
            "agent": np.full(len(steps), "link", object),
        }

    def connections(self, run: int, users: Sequence[Node]) -> Table:
        """A row for each stretch of slots on one link, for users that did not book it."""
        slots = self._links.slots
        clock = users[0].world.env
        choices = self.choices(run)
        user = choices["node"]
        link = choices["choice"].copy()
        for node in users:
            if (since_s := clock.listeners.get(node)) is not None:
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
            "end_s": np.minimum(choices["step"][last] * float(slots.slot_s), clock.now),
            "energy_j": np.zeros(len(first)),
            "battery_j": np.full(len(first), math.nan),
            "charged_j": np.zeros(len(first)),
        }

    def _add_block(self) -> None:
        selection = self.selection
        if self._links.slot < 0:
            return  # the run ended before its first slot
        played = np.s_[: self._links.row + 1, self._policy]
        arms = selection.arms[played]
        rates = selection.rates[played]
        regrets = self._regrets(arms)
        self._count_links(arms, rates, selection.sinr[played])
        self._add_to_curve("throughput_bps_hz", rates)
        self._add_to_curve("regret", regrets)
        rows = int(self._links.block.times_s[: len(arms)].searchsorted(self._traced_s))
        if self._traced and rows:
            self._traced_blocks.append(self._kept(rows, regrets))

    def _kept(self, rows: int, regrets: Array) -> Table:
        """The block's first rows, as tables of slot × traced run × user."""
        names = "arms", "sinr", "rewards", "rates"
        tables = {name: getattr(self.selection, name)[:, self._policy] for name in names}
        tables["regrets"] = regrets
        return {name: table[:rows, self._traced_columns] for name, table in tables.items()}

    def _count_links(self, arms: Array, rates: Array, sinr: Array) -> None:
        is_connected = arms != NO_NODE
        before = np.vstack([arms[0] if self._last_arms is None else self._last_arms, arms[:-1]])
        self._last_arms = arms[-1].copy()
        self._totals["handovers"] += _count((arms != before) & is_connected)
        self._totals["outages"] += _count(rates == 0)  # a link that carries nothing is no link
        if self._headline == "coverage":
            self._add_to_curve("coverage", self._is_covered(sinr))
        else:
            self._totals["coverage"] += _count(self._is_covered(sinr))

    def _is_covered(self, sinr: Array) -> Array:
        return np.asarray(sinr >= np.float32(from_db(self._links.slots.coverage_db)))

    def _add_to_curve(self, metric: str, values: Array) -> None:
        first_slot = self._links.block.first_slot
        steps = self._steps[(self._steps > first_slot) & (self._steps <= first_slot + len(values))]
        running = np.array(self._per_run(values), float)
        running[0] += self._per_run(self._totals[metric])
        _accumulate(running)
        points = running if len(steps) == len(values) else running[steps - first_slot - 1]
        self._curves[metric].append(np.stack([points.sum(axis=1), np.vecdot(points, points)]))
        if self._users == 1:
            self._totals[metric] = running[-1].copy()
        else:
            self._totals[metric] += values.sum(axis=0, dtype=float)

    def _per_run(self, by_column: Array) -> Array:
        """The mean over each run's users."""
        if self._users == 1:
            return by_column
        by_run = by_column.reshape(*by_column.shape[:-1], len(self._links.runs), self._users)
        return np.asarray(by_run.mean(axis=-1, dtype=float))

    def _user_names(self) -> Array:
        return np.array([nodes[0].name for nodes in self._links.users], object)

    def _regrets(self, arms: Array) -> Array:
        """What each user would have gained, in expectation, by picking its best node instead."""
        links = self._links
        rows = len(arms)
        cells = self.selection.link_cells[:rows]
        picked = arms * np.intp(links.expected[0].size)
        picked += cells
        own: Array = links.expected.take(picked)
        if self._users == 1:
            return np.subtract(self.selection.best_expected[:rows, :, 0], own, out=own)
        # A user who moved would join a node's crowd, and get a smaller share than they have.
        by_run = arms.reshape(-1, self._users)
        kinds = len(links.expected)
        groups = np.arange(len(by_run))[:, None] * kinds + by_run + 1
        crowds = np.bincount(groups.ravel(), minlength=len(by_run) * kinds).astype(float)
        own = (own.reshape(groups.shape) / crowds[groups]).reshape(rows, -1, self._users)
        joined = 1 / (crowds.reshape(rows, -1, kinds, 1) + 1)
        best = own.copy()
        for arm in np.flatnonzero(links.usable[:, :rows].any(axis=(1, 2, 3))):
            offered = links.expected[arm, :rows] * links.usable[arm, :rows]
            np.maximum(best, offered * joined[:, :, arm + 1], out=best)
        return np.asarray((best - own).reshape(rows, -1))


def _accumulate(table: Array) -> None:
    """Make each column its running sum. On a wide table, `cumsum` takes ten times as long."""
    if table.shape[1] < 100:
        table.cumsum(axis=0, out=table)
        return
    for above, row in pairwise(table):
        row += above


def _count(truths: Array) -> Array:
    """How many are true in each column. A block has fewer than 256 rows."""
    return np.asarray(truths.sum(axis=0, dtype=np.uint8))
