"""What a simulation hands back: plain arrays that a worker process can return."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from desim.core.units import Array

type Table = dict[str, Array]  # columns by name
CURVE_POINTS = 1001


@dataclass(frozen=True)
class Batch:
    """The runs that one task simulates."""

    seed: int
    runs: range
    policies: tuple[str, ...]
    traced: frozenset[int] = frozenset()


@dataclass
class Record:
    """What one policy did in some runs."""

    batches: list[Table] = field(default_factory=list)  # of metrics, with a value per run
    steps: Array = field(default_factory=lambda: np.zeros(0, int))  # where the curves are taken
    curves: Table = field(default_factory=dict)  # over runs: [sums, sums of squares] per step
    sums: Table = field(default_factory=dict)  # over runs, for the world's `summarise`
    traces: dict[int, dict[str, Table]] = field(default_factory=dict)  # by run and table name
    rows: dict[str, list[Table]] = field(default_factory=dict)  # of further tables, by name
    notes: list[str] = field(default_factory=list)  # what the user should know of these runs

    @property
    def metrics(self) -> Table:
        """Each metric's value in each run."""
        if len(self.batches) > 1:
            self.batches = [join(self.batches)]
        return self.batches[0]

    def extend(self, later: Record) -> None:
        """Add the runs that follow. A curve that ends early stays at its last value."""
        self.batches.append(later.metrics)
        self.steps = max(self.steps, later.steps, key=len)
        for name, sums in later.curves.items():
            earlier = self.curves.get(name, np.zeros((2, 1)))
            self.curves[name] = _held(earlier, len(self.steps)) + _held(sums, len(self.steps))
        for name, sums in later.sums.items():
            self.sums[name] = self.sums.get(name, 0) + sums
        self.traces |= later.traces
        for name, parts in later.rows.items():
            self.rows.setdefault(name, []).extend(parts)
        self.notes = list(dict.fromkeys([*self.notes, *later.notes]))


def table(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> Table:
    """Rows as columns. Text is held by reference, so a long name is stored once."""
    columns = list(zip(*rows, strict=True)) or [() for _ in names]
    return {
        name: np.array(column, object if column and isinstance(column[0], str) else None)
        for name, column in zip(names, columns, strict=True)
    }


def row_count(columns: Table) -> int:
    """How many rows a table has."""
    return len(next(iter(columns.values()), ()))


def join(tables: Sequence[Table]) -> Table:
    """Tables one under another. Where one lacks a column of numbers, that is NaN."""
    lengths = list(map(row_count, tables))
    joined = {}
    for name in dict.fromkeys(name for part in tables for name in part):
        pieces = [
            part[name] if name in part else np.full(length, np.nan)
            for part, length in zip(tables, lengths, strict=True)
            if length
        ]
        joined[name] = np.concatenate(pieces or [np.zeros(0)])
    return joined


def thinned(count: int, points: int = CURVE_POINTS) -> Array:
    """The indices of the points that a curve keeps, which include its first and last."""
    return np.unique(np.linspace(0, count - 1, points).round().astype(int))


def _held(sums: Array, length: int) -> Array:
    """A curve lengthened by repeating its last value."""
    return sums[:, np.minimum(np.arange(length), sums.shape[1] - 1)]
