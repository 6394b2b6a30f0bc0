"""What a site list says of the day so far: which sites are closed, and when each was visited."""

from datetime import date
from textwrap import shorten

import numpy as np

from desim.core.errors import InputError
from desim.core.times_of_day import read_time_s
from desim.core.units import Array
from desim.formats.tables.columns import Role, words
from desim.formats.tables.files import within
from desim.formats.tables.numbers import is_blank
from desim.formats.tables.rows import Row

STATUS = Role(
    "status_column",
    "sites' status",
    usual="status estado statut stato 状況 開設状況",
    vague="",
    harmless="site shelter facility current operational operating",
)
LAST_VISIT = Role(
    "last_visit_column",
    "last visits",
    usual="visit visited visita visite lastvisit",
    vague="",
    harmless="last latest time at ultima derniere",
)
_CLOSED = words(
    "closed close shut inactive evacuated cerrado cerrada fermé fermée geschlossen chiuso "
    "fechado 閉鎖 閉鎖済 閉鎖済み 閉所"
)
_OPEN = words(
    "open opened reopened active operational operating full abierto abierta ouvert ouverte offen "
    "geöffnet aperto aberto 開設 開設中"
)
_YES = {"yes", "y", "true", "1"}
_NO = {"no", "n", "false", "0"}


def are_closed(rows: list[Row], column: str | None, is_named: bool, notes: list[str]) -> Array:
    """Which rows say that their site is closed.

    Any other word is an error if the user has named the column, and otherwise gets a note.
    """
    # Yes and no mean something only under a heading such as "Open?" or "Closed?".
    heading = words(column or "")
    closing = _YES if heading & _CLOSED else _NO if heading & _OPEN else set()
    is_closed = {}
    unknown = []
    for cell in dict.fromkeys(row.cell(column) for row in rows):
        said = words(cell) - {"temporarily", "permanently"}
        is_closed[cell] = bool(said and said <= _CLOSED) or cell.casefold() in closing
        is_open = bool(said and said <= _OPEN) or (closing and cell.casefold() in _YES | _NO)
        if not (is_closed[cell] or is_open or is_blank(cell)):
            unknown.append(repr(cell))
    if unknown:
        fault = f"{column} has {shorten(', '.join(unknown), 100)}"
        if is_named:
            raise InputError(f"{fault}; write open or closed, or leave the cell blank")
        notes.append(f"{fault}, neither open nor closed; those sites count as open")
    return np.array([is_closed[row.cell(column)] for row in rows], bool)


def last_visits_s(rows: list[Row], column: str, today: date | None, notes: list[str]) -> Array:
    """The seconds from today's midnight to each row's last visit; −∞ for a blank."""
    times_s = np.full(len(rows), -np.inf)
    for index, row in enumerate(rows):
        cell = row.cell(column)
        if not (is_blank(cell) or cell.casefold() == "never"):
            with within(f"{row.place}, {column}"):
                times_s[index] = read_time_s(cell, today)
    notes.append(f"{column} gives the last visits; today is {today or date.today()}")
    return times_s
