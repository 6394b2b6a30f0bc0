"""The links between all users and nodes, worked out some slots ahead."""

import math
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from desim.core.units import Array
from desim.kernel.node import Node
from desim.kernel.world import BaseWorld
from desim.models.policies.base import ALL, Arms, View
from desim.models.radio import interference, sharing
from desim.models.radio.channels import Channel, Path
from desim.network.arms import BLOCK_SLOTS, Arm, Block, PositionTable, by_world, gains

type ByWorld = Sequence[Sequence[Node]]  # the same nodes in each world

NO_NODE = -1  # the tables' last row, which stays zero
_FEW_LINKS = 2_000  # so few that numpy takes hardly longer over them than over one
_MOST_INTERFERING = 12_000  # links that are worked out at once: few enough for the CPU's cache
_AVAILABILITY = {"online", "health"}


@dataclass(frozen=True)
class Slots:
    """How a world's users pick their links: once in each of `count` slots."""

    count: int
    slot_s: float
    reward_cap: float | None  # the rate at which a reward is certain; None: the best seen so far
    handover_s: float
    coverage_db: float
    policy: str | None = None  # None: the policy under comparison
    activity: str = "transmit"


@dataclass
class Band:
    """Arms that interfere, and so are worked out together. Most arms are alone in theirs."""

    name: object
    arms: list[int]
    rivals: Sequence[Arm] = ()  # others who are on the air in it
    valid_until: int = 0  # a row of the block
    changed_slot: float = -math.inf
    is_silent: bool = True  # none of its nodes is available, and nothing was worked out


class _Signal(NamedTuple):
    """Of some arms, by slot × world × user. The slots of each arm follow those of the last."""

    arms: Sequence[Arm]
    path: Path
    mean_snr: Array
    snr: Array


class Links:
    """Tables of arm × slot × world × user for the present block. `sinr` has runs for worlds.

    There is a world for each run, or one for all. A column is one user in one run.
    """

    def __init__(
        self, worlds: Sequence[BaseWorld], runs: range, slots: Slots, users: ByWorld, arms: ByWorld
    ) -> None:
        self.worlds = worlds
        self.runs = runs
        self.slots = slots
        self.users_by_world = users
        self.users = list(zip(*users, strict=True))
        self.arms = [Arm(nodes) for nodes in zip(*arms, strict=True)]
        self.columns = len(runs) * len(self.users)

        shape = (len(self.arms) + 1, BLOCK_SLOTS, len(worlds), len(self.users))
        self.usable = np.zeros(shape, bool)
        self.distance_m = np.zeros(shape)
        self.expected = np.zeros(shape)  # in bit/s/Hz, whether or not the link is usable
        self.scale = np.ones(shape, np.float32) if worlds[0].bandwidth_mhz else None
        self.sinr = np.zeros((*shape[:2], len(runs), len(self.users)), np.float32)
        self.snr = np.zeros(shape, np.float32) if self._may_be_disturbed else None  # with fading
        self.mean_snr: Array | None = None  # if a policy measures
        self._rivals: dict[tuple[Node, int], Arm] = {}
        self._in_reach = np.zeros(shape, bool)

        self.slot = -1
        self.row = -1  # of the present slot, in the block
        self.offered: Arms = ALL  # the arms that some column can use
        self.available: Array | None = None  # of those, which in each column; None if all
        self.any_offered = True

        self._clock = worlds[0].env
        self._user_tracks = [PositionTable(nodes) for nodes in self.users]
        self._user_positions: Array | None = None
        self._read_users()
        self.bands = self._group_by_band()
        self._band_of = {arm: band for band in self.bands for arm in band.arms}
        self._next_refresh = 0
        self.arm_of = _numbered([arm.nodes for arm in self.arms])
        self.user_of = _numbered(self.users)
        self._start_block(first_slot=0)

    def open(self, slot: int) -> None:
        """Bring the tables up to date for the next slot."""
        self.slot = slot
        self.now_s = self._clock.now
        self.row = row = slot % BLOCK_SLOTS
        if row == 0 and slot:
            self._start_block(slot)
        if self._clock.changed:
            self._follow_changes()
        if row >= self._next_refresh:
            self._refresh()
        if self._offer_may_change[row]:
            self._list_offered()

    def view(self) -> View:
        """What every policy sees of the present slot."""
        return View(self.offered, self.now_s, None, None, self.available)

    def disturb(self, band: Band, rivals: Iterable[tuple[Node, Channel]]) -> None:
        """Name the other nodes that are on the air in a band, for the slots to come."""
        if (arms := [self._rival(*rival) for rival in rivals]) != list(band.rivals):
            band.rivals = arms
            self._invalidate(band)

    def power(self, node: Node, channel: Channel) -> Array:
        """What each user receives of another node in the present slot, over the noise."""
        self._follow_changes()
        signal = self._signal([self._rival(node, channel)], slice(self.row, self.row + 1))
        return np.asarray(signal.snr[0, 0])

    def measurements(self) -> tuple[Array, Array]:
        """Each link's SNR and SINR in the present slot without fading, in dB."""
        assert self.mean_snr is not None
        is_up = np.array([arm.is_up for arm in self.arms])[..., None]
        snr = np.maximum(self.mean_snr[:, self.row] * is_up, 1e-30)
        sinr = snr.copy()
        for band in self.bands:
            if len(band.arms) > 1 or band.rivals:
                rows = slice(self.row, self.row + 1)
                rivals = [self._signal([arm], rows).mean_snr for arm in band.rivals]
                sinr[band.arms] = sharing.mutual_sinr(np.vstack([snr[band.arms], *rivals]))[
                    : len(band.arms)
                ]
        return 10 * np.log10(snr), 10 * np.log10(sinr)

    def by_column(self, table: Array) -> Array:
        """A table of arm × world × user as one of arm × column. One column may stand for all."""
        flat = table.reshape(len(table), table.shape[1] * table.shape[2])
        return flat if flat.shape[1] in (1, self.columns) else np.tile(flat, len(self.runs))

    @property
    def _may_be_disturbed(self) -> bool:
        return len(self.runs) == 1 and any(arm.nodes[0].band is not None for arm in self.arms)

    def _rival(self, node: Node, channel: Channel) -> Arm:
        key = node, id(channel)
        if key not in self._rivals:
            self._rivals[key] = Arm([node], channel)
        return self._rivals[key]

    def _group_by_band(self) -> list[Band]:
        bands: dict[object, Band] = {}
        for number, arm in enumerate(self.arms):
            band = arm.nodes[0].band
            bands.setdefault(arm if band is None else band, Band(band, [])).arms.append(number)
        return list(bands.values())

    def _start_block(self, first_slot: int) -> None:
        slots = np.arange(first_slot, min(first_slot + BLOCK_SLOTS, self.slots.count))
        times_s = slots * float(self.slots.slot_s)
        self.block = Block(self.worlds[0].seed, first_slot, times_s, self.runs, len(self.users))
        self._offer_may_change = np.zeros(BLOCK_SLOTS + 1, bool)
        self._user_positions = None
        self._next_refresh = 0
        for arm in (*self.arms, *self._rivals.values()):
            arm.forget()
        for track in self._user_tracks:
            track.forget()
        for band in self.bands:
            band.valid_until = 0

    def _read_users(self) -> None:
        users = self.users_by_world
        self._users_up = by_world([[user.available for user in row] for row in users])
        self._users_range_m = by_world([[user.range_m for user in row] for row in users])
        self._users_loss_db = by_world([[user.extra_loss_db for user in row] for row in users])

    def _follow_changes(self) -> None:
        of_users: set[str] = set()
        for node, attributes in self._clock.changed.items():
            if node in self.user_of:
                of_users |= attributes
                if "mobility" in attributes:
                    user, world = self.user_of[node]
                    self._user_tracks[user].moved(world)
                    self._user_positions = None
            elif node in self.arm_of:
                self._follow_arm(*self.arm_of[node], attributes)
            for (rival, _), arm in self._rivals.items():
                if rival is node:
                    arm.note_change(0, attributes)
                    for band in self.bands:
                        self._invalidate(band)
        self._clock.changed.clear()
        if of_users - {"mobility"}:
            self._read_users()
        if of_users - {"transmit_w", "channel"}:
            for band in self.bands:
                if not band.is_silent:
                    self._invalidate(band)

    def _follow_arm(self, arm: int, world: int, attributes: set[str]) -> None:
        band = self._band_of[arm]
        self.arms[arm].note_change(world, attributes)
        if attributes <= _AVAILABILITY and len(band.arms) == 1 and not band.is_silent:
            self._mask(slice(arm, arm + 1), slice(self.row, band.valid_until))
        elif attributes != {"transmit_w"}:
            self._invalidate(band)

    def _invalidate(self, band: Band) -> None:
        band.valid_until = 0
        band.changed_slot = self.slot if self.slot and not band.is_silent else band.changed_slot
        self._next_refresh = 0

    def _refresh(self) -> None:
        users_are_live = any(track.live for track in self._user_tracks)
        if users_are_live:
            self._user_positions = None
        for band in self.bands:
            if band.valid_until > self.row:
                continue
            band.is_silent = not any(self.arms[arm].is_up.any() for arm in band.arms)
            if band.is_silent:
                band.valid_until = BLOCK_SLOTS
                self.usable[band.arms, self.row :] = False
                self._offer_may_change[self.row] = True
                continue
            for arm in self._all_in(band):
                arm.look_again()
            ahead = 1 if users_are_live else self._slots_ahead(band)
            band.valid_until = min(self.row + ahead, len(self.block.times_s))
            self._work_out(band, slice(self.row, band.valid_until))
        self._next_refresh = min(band.valid_until for band in self.bands)

    def _all_in(self, band: Band) -> list[Arm]:
        return [*(self.arms[arm] for arm in band.arms), *band.rivals]

    def _slots_ahead(self, band: Band) -> int:
        """How far to work ahead: the longer a band has been steady, the further."""
        arms = self._all_in(band)
        if any(arm.track.live or not arm.radios.is_pure for arm in arms):
            return 1
        links = len(arms) * self.columns
        ahead = max(2 * (self.slot - band.changed_slot), _FEW_LINKS / links)
        most = _MOST_INTERFERING / links if len(arms) > 1 else BLOCK_SLOTS
        return max(1, int(min(ahead, most)))

    def _work_out(self, band: Band, rows: slice) -> None:
        on_air = [arm for arm in band.arms if self.arms[arm].is_up.any()]
        self.usable[band.arms, rows] = False
        groups = self._twins(on_air)
        signals = [self._signal(self.arms[numbers], rows) for numbers in groups]
        if self.snr is not None:
            self.snr[band.arms, rows] = 0
        for numbers, signal in zip(groups, signals, strict=True):
            self._store(numbers, signal, rows)
        if len(on_air) == 1 and not band.rivals:
            expected = self._alone(on_air[0], signals[0], rows)
        else:
            signals += [self._signal([arm], rows) for arm in band.rivals]
            expected = self._interfere(on_air, signals, rows)
        for arm, rates in zip(on_air, expected, strict=True):
            self.expected[arm, rows] = rates
            if self.scale is not None:
                self.scale[arm, rows] = self._bandwidth_shares(arm)
                self.expected[arm, rows] *= self.scale[arm, rows]

    def _twins(self, arms: list[int]) -> list[slice]:
        """Group consecutive arms that have equal channels, so that each group is evaluated once."""
        stretches = [slice(arms[0], arms[0] + 1)]
        for before, arm in pairwise(arms):
            if arm == before + 1 and self.arms[arm].radios.is_twin(self.arms[before].radios):
                stretches[-1] = slice(stretches[-1].start, arm + 1)
            else:
                stretches.append(slice(arm, arm + 1))
        return stretches

    def _signal(self, arms: Sequence[Arm], rows: slice) -> _Signal:
        path = self._path(arms, rows)
        with self._blaming(arms[0]):
            mean_snr = arms[0].radios.mean_snr(path, self._users_loss_db)
            snr = mean_snr.astype(np.float32) * gains(arms, self.block, path, rows)
        return _Signal(arms, path, mean_snr, snr)

    def _store(self, numbers: slice, signal: _Signal, rows: slice) -> None:
        count = len(signal.arms)
        distance_m = _by_arm(signal.path.distance_m, count)
        reach_m = np.minimum(signal.arms[0].radios.range_m, self._users_range_m)
        self.distance_m[numbers, rows] = distance_m
        self._in_reach[numbers, rows] = (distance_m <= reach_m) & self._users_up
        for table, values in (self.snr, signal.snr), (self.mean_snr, signal.mean_snr):
            if table is not None:
                table[numbers, rows] = _by_arm(values, count)
        self._mask(numbers, rows)

    def _path(self, arms: Sequence[Arm], rows: slice) -> Path:
        """From these arms to all users. The slots of each arm follow those of the one before."""
        times_s = self.block.times_s
        if self._user_positions is None:
            tracks = [track.positions(times_s, self.row) for track in self._user_tracks]
            self._user_positions = np.stack(np.broadcast_arrays(*tracks), axis=-1)
        receivers = self._user_positions[:, rows]
        tracks = [arm.track.positions(times_s, self.row)[:, rows, :, None] for arm in arms]
        if len(arms) == 1:
            is_pure = arms[0].radios.is_pure
            time_s = times_s[rows, None, None] if is_pure else float(times_s[self.row])
            return Path.between(tracks[0], receivers, time_s)
        if len({track.shape for track in tracks}) > 1:
            tracks = list(np.broadcast_arrays(*tracks))
        return Path.between(
            np.concatenate(tracks, axis=1),
            np.concatenate([receivers] * len(arms), axis=1),
            np.concatenate([times_s[rows, None, None]] * len(arms)),
        )

    def _alone(self, arm: int, signal: _Signal, rows: slice) -> Array:
        """Store the SNR of an arm that nothing interferes with, and return its expected rates."""
        self.sinr[arm, rows] = signal.snr
        radios = self.arms[arm].radios
        with self._blaming(self.arms[arm]):
            rates = radios.expect(
                lambda c, *both: c.expected_rate(*both), signal.path, signal.mean_snr
            )
        return np.asarray(rates)[None]

    def _interfere(self, on_air: list[int], signals: list[_Signal], rows: slice) -> Array:
        """Work out the SINR of arms in one band, and return their expected rates."""
        z = interference.points(max(signal.mean_snr.max() for signal in signals))
        powers = []
        transforms = []
        for arms, path, mean_snr, snr in signals:
            is_up = np.array([arm.is_up for arm in arms])
            if not is_up.all():
                is_up = is_up.repeat(len(snr) // len(arms), axis=0)[..., None]
                snr = snr * is_up
                mean_snr = mean_snr * is_up
            with self._blaming(arms[0]):
                transform = arms[0].radios.expect(lambda c, *a: c.transform(*a, z), path, mean_snr)
            powers.append(_by_arm(snr, len(arms)))
            transforms.append(_by_arm(transform, len(arms)))
        self.sinr[on_air, rows] = sharing.mutual_sinr(_joined(powers))[: len(on_air)]
        return interference.expected_rates(_joined(transforms), z)[: len(on_air)]

    def _bandwidth_shares(self, arm: int) -> Array:
        """Each channel's bandwidth over the world's, by which links are compared in bit/s."""
        reference_mhz = self.worlds[0].bandwidth_mhz or 1.0
        channels = self.arms[arm].radios.channels
        widths_mhz = [[getattr(channel, "bandwidth_mhz", reference_mhz)] for channel in channels]
        return np.divide(widths_mhz, reference_mhz)

    def _mask(self, arms: slice, rows: slice) -> None:
        usable = self.usable[arms, rows]
        is_up = np.array([arm.is_up for arm in self.arms[arms]])
        np.logical_and(self._in_reach[arms, rows], is_up[:, None, :, None], out=usable)
        self._offer_may_change[rows.start] = True
        if usable.shape[1] > 1:
            differs = (usable[:, 1:] != usable[:, :-1]).any(axis=(0, 2, 3))
            self._offer_may_change[rows.start + 1 : rows.stop] |= differs

    def _list_offered(self) -> None:
        usable = self.usable[:-1, self.row]
        offered = np.flatnonzero(usable.any(axis=(1, 2)))
        self.offered = ALL if len(offered) == len(self.arms) else offered
        self.any_offered = len(offered) > 0
        usable = usable[self.offered]
        self.available = None if usable.all() else self.by_column(usable)

    def _blaming(self, arm: Arm) -> AbstractContextManager[None]:
        own = vars(type(arm.radios.channels[0]))
        culprit = own.get("fade") or own.get("mean_snr")
        return self._clock.blaming(f"the channel of node {arm.name!r}", culprit)


def _by_arm(table: Array, arms: int) -> Array:
    """A table that has the slots of some arms one after another, with an axis for the arms."""
    return table.reshape(arms, -1, *table.shape[1:])


def _joined(tables: list[Array]) -> Array:
    """Tables by arm as one, though some may have a single world for all."""
    if len(tables) == 1:
        return tables[0]
    shape = np.broadcast_shapes(*{table.shape[1:] for table in tables})
    return np.concatenate([np.broadcast_to(table, (len(table), *shape)) for table in tables])


def _numbered(copies: Sequence[Sequence[Node]]) -> dict[Node, tuple[int, int]]:
    """Each node's number among its kind, and the number of its world."""
    return {
        node: (number, world)
        for number, nodes in enumerate(copies)
        for world, node in enumerate(nodes)
    }
