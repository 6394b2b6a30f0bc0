"""One node that users can pick, across the worlds that share a clock.

Tables here run over slot × world × user. An axis along which nothing differs has length 1, so
what is equal in all runs is worked out once.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from desim.core.declarations import alike
from desim.core.streams import Shape, Substreams, stream
from desim.core.units import Array
from desim.kernel.node import Node
from desim.models.radio import sharing
from desim.models.radio.channels import Channel, Path
from desim.models.radio.fading import Fading

BLOCK_SLOTS = 250
_TILE_USERS = 25  # times runs
_SILENT = Channel()  # stands in for the channel of a node that has lost its own


class Block(NamedTuple):
    """Some slots of some runs, whose random numbers are drawn together."""

    seed: int
    first_slot: int
    times_s: Array
    runs: range
    users: int

    def draw(self, sampler: Callable[[Generator, Shape], Array], name: str, runs: range) -> Array:
        """Draws by slot × run × user. They come in fixed tiles of runs, each from its own stream.

        A run's draws are thus the same whichever other runs, policies or nodes there are.
        """
        draws = np.empty((len(self.times_s), len(runs), self.users), np.float32)
        for tile in _tiles(runs, max(1, _TILE_USERS // self.users)):
            rng = stream(self.seed, name, tile.start, self.first_slot)
            whole = sampler(rng, (len(self.times_s), len(tile), self.users))
            first = max(runs.start, tile.start)
            stop = min(runs.stop, tile.stop)
            wanted = whole[:, first - tile.start : stop - tile.start]
            draws[:, first - runs.start : stop - runs.start] = wanted
        return draws


class PositionTable:
    """A node's positions over a block, as axis × slot × world."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self._table: Array | None = None
        self._stale: set[int] = set()
        self.live = {world for world, node in enumerate(nodes) if not node.mobility.pure}

    def forget(self) -> None:
        """Start on a new block."""
        self._table = None

    def moved(self, world: int) -> None:
        """Note that the node has a new mobility in one world."""
        self._stale.add(world)
        self.live.discard(world)
        if not self._nodes[world].mobility.pure:
            self.live.add(world)

    def positions(self, times_s: Array, row: int) -> Array:
        """The table, which is right from `row` on; for an undeclared mobility, in `row` alone."""
        nodes = self._nodes
        if self._table is None:
            is_common = not self.live and all(alike(nodes[0].mobility, n.mobility) for n in nodes)
            self._table = np.zeros((3, len(times_s), 1 if is_common else len(nodes)))
            self._stale = set(range(self._table.shape[2]))
        elif self._stale and self._table.shape[2] < len(nodes):
            self._table = self._table.repeat(len(nodes), axis=2)
        for world in self._stale - self.live:
            node = nodes[world]
            with node.world.env.blaming(f"the mobility of node {node.name!r}", node.mobility.at):
                self._table[:, row:, world] = node.mobility.track(times_s[row:])
        for world in sorted(self.live):
            self._table[:, row, world] = nodes[world].position
        self._stale.clear()
        return self._table


class Arm:
    """`nodes` holds its copy in each world. With a `channel`, it is only an interferer."""

    def __init__(self, nodes: Sequence[Node], channel: Channel | None = None) -> None:
        self._channel = channel
        self.nodes = nodes
        self.name = nodes[0].name
        self.track = PositionTable(nodes)
        self.is_up = np.array(
            [bool(channel or (node.available and node.channel)) for node in nodes]
        )
        self._radios: Radios | None = None
        self._drawn: tuple[list[Fading], Array] | None = None

    def forget(self) -> None:
        """Start on a new block."""
        self.track.forget()
        self._drawn = None

    def note_change(self, world: int, attributes: set[str]) -> None:
        """Follow a change to its node in one world."""
        node = self.nodes[world]
        self.is_up[world] = bool(self._channel or (node.available and node.channel))
        if "mobility" in attributes:
            self.track.moved(world)
        if attributes & {"channel", "range_m", "extra_loss_db"}:
            self._radios = None

    @property
    def radios(self) -> Radios:
        """Its channel, range and loss in each world, as they are now."""
        if self._radios is None:
            self._radios = Radios(self.nodes, self._channel)
        return self._radios

    def look_again(self) -> None:
        """Allow for an undeclared channel, which may have changed in place."""
        if self._radios and not self._radios.is_pure:
            self._radios = None

    def own_gains(self, block: Block, path: Path, rows: slice) -> Array:
        """What its channel's own `fade` draws in some slots, by slot × run × user."""
        radios = self.radios
        gains = np.empty((rows.stop - rows.start, len(block.runs), block.users))
        for column, run in enumerate(block.runs):
            world = column % len(self.nodes)
            for row in range(len(gains)):
                rng = self._own_streams.at(run, block.first_slot + rows.start + row)
                part = part_of(path, world, row)
                shape = (1, 1, block.users)
                gains[row, column] = sharing.own_fade(radios.channels[world], part, rng, shape)[
                    0, 0
                ]
        return gains

    @cached_property
    def _own_streams(self) -> Substreams:
        return Substreams(self.nodes[0].world.seed, self.name, "fade")

    def draws(self, block: Block) -> Array:
        """The draws of its channel's `fading` for a block, by slot × run × user."""
        fadings = self.radios.fadings
        drawn_for = self._drawn[0] if self._drawn else []
        if (
            self._drawn
            and len(fadings) == len(drawn_for)
            and all(map(alike, fadings, drawn_for, strict=True))
        ):
            return self._drawn[1]
        groups = [block.runs] if len(fadings) == 1 else [range(r, r + 1) for r in block.runs]
        parts = [
            block.draw(fading.draw, f"the fading of {self.name}", runs)
            for fading, runs in zip(fadings, groups, strict=True)
        ]
        draws = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        if not all(fading.pure for fading in fadings):
            sharing.checked_powers(draws, "draw")
        self._drawn = list(map(copy.copy, fadings)), draws
        return draws


class Radios:
    """The channel, range and loss of one node in each world."""

    def __init__(self, nodes: Sequence[Node], channel: Channel | None) -> None:
        self.channels = [channel or node.channel or _SILENT for node in nodes]
        self.range_m = by_world([[node.range_m] for node in nodes])
        self.loss_db = by_world([[node.extra_loss_db] for node in nodes])
        self._settings = self.range_m.tolist(), self.loss_db.tolist()
        first = self.channels[0]
        self.is_pure = all(channel.is_pure or channel is _SILENT for channel in self.channels)
        self.is_common = self.is_pure and all(alike(first, other) for other in self.channels)
        self.has_own_fade = any(channel.has_own_fade for channel in self.channels)
        self.fadings = [channel.fading for channel in self.channels]
        if all(alike(first.fading, fading) for fading in self.fadings):
            self.fadings = self.fadings[:1]
        is_plain = all(channel.is_plain for channel in self.channels)
        self._fade_alike = self.is_common or (is_plain and len(self.fadings) == 1)

    def is_twin(self, other: Radios) -> bool:
        """Whether another node's channels equal these, so that one call can serve both."""
        return (
            self.is_pure
            and not self.has_own_fade
            and self._settings == other._settings
            and all(map(alike, self.channels, other.channels, strict=True))
        )

    def mean_snr(self, path: Path, users_loss_db: Array) -> Array:
        """The mean SNR by slot × world × user."""
        loss_db = self.loss_db + users_loss_db
        if self.is_common:
            return sharing.mean_snr(self.channels[0].mean_snr(path), path.ground_m.shape, loss_db)
        snr = np.empty((len(path.ground_m), len(self.channels), path.ground_m.shape[2]))
        for world, channel in enumerate(self.channels):
            snr[:, world : world + 1] = channel.snr_on(part_of(path, world))
        return sharing.mean_snr(snr, path.ground_m.shape, loss_db)

    def expect(
        self, question: Callable[[Channel, Path, Array], Array], path: Path, mean_snr: Array
    ) -> Array:
        """Ask about the mean of the fading. Channels that are alike just now have one answer."""
        first = self.channels[0]
        if (
            not self._fade_alike
            and path.ground_m.shape[1] == 1
            and (mean_snr == mean_snr[:, :1]).all()
            and all(alike(first, other) for other in self.channels)
        ):
            return question(first, path, mean_snr[:, :1])
        return self.ask(question, path, mean_snr)

    def ask(
        self, question: Callable[[Channel, Path, Array], Array], path: Path, table: Array
    ) -> Array:
        """Put a question about fading to the channels: at once if they fade alike, else in turn."""
        if self._fade_alike or len(self.channels) == 1:
            return question(self.channels[0], path, table)
        answers = [
            question(channel, part_of(path, world), _pick(table, 1, world))
            for world, channel in enumerate(self.channels)
        ]
        return np.concatenate(answers, axis=1)


def gains(twins: Sequence[Arm], block: Block, path: Path, rows: slice) -> Array:
    """The fading of arms in some slots, by slot × run × user, one arm's slots after another's."""
    radios = twins[0].radios
    if radios.has_own_fade:
        return twins[0].own_gains(block, path, rows)
    parts = [arm.draws(block)[rows] for arm in twins]
    draws = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return radios.ask(lambda c, *both: c.gain(*both), path, draws)


def by_world(rows: Sequence[Sequence[float]]) -> Array:
    """A row for each world, or one for all if they are equal."""
    return np.array(rows[:1] if all(row == rows[0] for row in rows) else rows)


def part_of(path: Path, world: int, row: int | None = None) -> Path:
    """The paths of one world, in all their slots or in one."""
    if path.ground_m.shape[1] == 1 and (row is None or len(path.ground_m) == 1):
        return path
    rows = slice(None) if row is None else slice(row, row + 1)
    return Path(
        _pick(path.ground_m[rows], 1, world),
        _pick(path.height_m[rows], 1, world),
        path.time_s if isinstance(path.time_s, float) else path.time_s[rows],
        _pick(path.transmitter[:, rows], 2, world),
        _pick(path.receiver[:, rows], 2, world),
    )


def _pick(table: Array, axis: int, world: int) -> Array:
    if table.shape[axis] == 1:
        return table
    return table[:, world : world + 1] if axis == 1 else table[:, :, world : world + 1]


def _tiles(runs: range, size: int) -> Iterator[range]:
    """The tiles that hold these runs. Run 0 has its own, since it is so often run alone."""
    if runs.start == 0:
        yield range(1)
    second = max(runs.start, 1)
    for start in range(second - (second - 1) % size, runs.stop, size):
        yield range(start, start + size)
