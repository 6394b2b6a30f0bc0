"""A table and its rows, each of which knows its place in the file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np

from desim.core.errors import InputError
from desim.core.units import Array
from desim.formats.tables.files import clean

_TOTALS = re.compile(r"((grand )?totals?|totale|sum|summe|gesamt|合計|計|итого)[: ]*")

type Rows = list[Row] | Grid


class Row(NamedTuple):
    """One row of a table."""

    place: str  # such as "line 7", for messages
    values: Mapping[str, object]

    def cell(self, column: str | None) -> str:
        """The text in a column, which is blank if there is no such column."""
        return clean(self.values.get(column or ""))


@dataclass(eq=False)
class Grid(Sequence[Row]):
    """Rows of text in one array, so that a million of them can be read a column at a time."""

    columns: list[str]
    cells: Array
    lines: Array
    unit: str  # what messages call a row, such as "line"

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, index: Any) -> Any:
        values = dict(zip(self.columns, self.cells[index], strict=True))
        return Row(f"{self.unit} {self.lines[index]}", values)

    def pop(self) -> None:
        """Take out the last row."""
        self.lines = self.lines[:-1]
        self.cells = self.cells[:-1]


def raw_cells(rows: Rows, column: str) -> Array:
    """The text in one column, which may still have stray spaces."""
    if isinstance(rows, Grid):
        return rows.cells[:, rows.columns.index(column)]
    return np.array([row.cell(column) for row in rows], object)


def texts(rows: Rows, column: str) -> list[str]:
    """What `Row.cell` gives, for all the rows."""
    return list(map(cache(clean), raw_cells(rows, column)))


def picked(rows: Rows, which: Array) -> Rows:
    """The rows that a mask or an array of indices picks."""
    if isinstance(rows, Grid):
        return replace(rows, cells=rows.cells[which], lines=rows.lines[which])
    return [rows[index] for index in np.arange(len(rows))[which]]


@dataclass(frozen=True)
class Table:
    """Rows under a header."""

    columns: list[str]
    rows: Rows
    tags: dict[str, str] = field(default_factory=dict)  # each column's HXL tag, if it has one

    def listed(self) -> str:
        """The end of a message that asks the user to choose a column."""
        headings = [
            column if self.tags.get(column, column) == column else f"{column} ({self.tags[column]})"
            for column in self.columns
        ]
        return f"the columns are: {shorten(', '.join(headings), 600) or 'none'}"


def check_rows(rows: Rows, column: str | None, is_faulty: Array, fault: str) -> None:
    """Refuse the first faulty row, with its place and its cell."""
    for row in picked(rows, is_faulty):
        raise InputError(f"{row.place}, {column}: {row.cell(column)[:40]!r} {fault}")


def drop_total(rows: Rows) -> list[str]:
    """Take out a last row of sums, which would count everything twice. Returns notes."""
    last = rows[-1] if rows else Row("", {})
    label = next(filter(None, map(last.cell, last.values)), "")
    if _TOTALS.fullmatch(label.casefold()):
        rows.pop()
        return [f"skipped the totals in {last.place}"]
    return []


def counted(rows: Sequence[Row]) -> str:
    """Such as "2 rows (line 3, line 9)"."""
    places = ", ".join(row.place for row in islice(rows, 5)) + (", ..." if len(rows) > 5 else "")
    return f"{len(rows):,} row{'s' if len(rows) > 1 else ''} ({places})"
