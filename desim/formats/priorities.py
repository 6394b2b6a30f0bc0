"""Which sites come first, from a column of ranks, scores or words."""

import numpy as np

from desim.core.errors import InputError
from desim.core.units import Array
from desim.formats.tables.columns import named_column, words
from desim.formats.tables.numbers import is_blank, number
from desim.formats.tables.rows import Row, Rows, Table

_SCORES = frozenset({"score", "weight", "severity", "index", "importance"})  # higher comes first
_LEVELS = {
    "critical": 4,
    "urgent": 4,
    "very high": 4,
    "high": 3,
    "yes": 3,
    "y": 3,
    "true": 3,
    "x": 3,
    "medium": 2,
    "moderate": 2,
    "normal": 0,
    "low": 0,
    "no": 0,
    "n": 0,
    "false": 0,
}


def read_priorities(table: Table, rows: Rows, chosen: str, order: str | None) -> tuple[Array, str]:
    """A level for each row, of which the highest comes first and 0 last, and a note that says so.

    `order` is "highest" or "lowest" for numbers, or the values that come first, between commas.
    """
    column = named_column(table, "priority_column", chosen)
    cells = [row.cell(column) for row in rows]
    if order in (None, "highest", "lowest"):
        urgency = _urgency(rows, column, order)
    else:
        urgency = _listed_urgency(cells, column, order or "")
    is_urgent = ~np.isnan(urgency)
    levels = np.zeros(len(rows))
    levels[is_urgent] = 1 + np.unique(urgency[is_urgent], return_inverse=True)[1]
    if not is_urgent.any():
        return levels, f"no site has a priority in {column}"
    first = cells[levels.argmax()]
    count = np.count_nonzero(levels == levels.max())
    if order is None and number(first) is not None and levels.max() > 1 and 2 * count > len(rows):
        raise InputError(
            f"{column}={first} would put most sites first; "
            "say which numbers come first, with priority_order=highest or priority_order=lowest"
        )
    return levels, f"{column}={first} comes first: {count:,} of {len(rows):,} sites"


def _urgency(rows: Rows, column: str, order: str | None) -> Array:
    """Higher for what is more urgent, and NaN for what has no priority."""
    highest_first = order == "highest" if order else bool(words(column) & _SCORES)
    urgency = np.full(len(rows), np.nan)
    first_of_kind: dict[bool, Row] = {}
    for index, row in enumerate(rows):
        cell = row.cell(column).casefold()
        value = number(cell.removeprefix("p"))  # as in P1
        if is_blank(cell) or value == 0 or _LEVELS.get(cell) == 0:
            continue
        first_of_kind.setdefault(value is None, row)
        if len(first_of_kind) > 1 or (value is None and cell not in _LEVELS):
            raise InputError(
                f"{row.place}, {column}: cannot rank {row.cell(column)[:40]!r}; use numbers alone, "
                "or high, medium and low, or name what comes first: priority_order=hospital,clinic"
            )
        if value is None:
            urgency[index] = _LEVELS[cell]
        else:
            urgency[index] = value if highest_first else -value
    return urgency


def _listed_urgency(cells: list[str], column: str, order: str) -> Array:
    folded = np.array([cell.casefold() for cell in cells], object)
    urgency = np.full(len(cells), np.nan)
    for rank, value in enumerate(order.split(",")):
        matches = folded == value.strip().casefold()
        if not matches.any():
            values = ", ".join(list(dict.fromkeys(filter(None, cells)))[:12])[:300]
            raise InputError(f"priority_order has {value!r}, which is not in {column}: {values}")
        urgency[matches] = -rank
    return urgency
