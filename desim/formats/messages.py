"""Lists of messages: tables, and the event files of the ONE simulator."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from desim.core.errors import InputError, unknown
from desim.core.units import Array
from desim.formats.tables.columns import TIME, Role, recogniser, words
from desim.formats.tables.files import FilePath, within
from desim.formats.tables.numbers import read_numbers
from desim.formats.tables.rows import Rows, Table, check_rows, drop_total, picked, texts
from desim.formats.tables.table import read_table
from desim.formats.tables.times import origin_of, read_times_s, time_columns
from desim.formats.tables.units import MBIT, SECONDS, Units, read_measures
from desim.formats.the_one import events_table
from desim.models.traffic import MessageLog

MAX_MESSAGES = 1_000_000

_LATEST_S = 1e8
_NODE = "node host id name"
_CREATED = replace(TIME, usual=f"{TIME.usual} created creation sent posted")
_SOURCE = Role("source_column", "sources", "source src from sender origin", "", _NODE)
_DESTINATION = Role(
    "destination_column",
    "destinations",
    usual="destination destinations dest dst to receiver recipient recipients target",
    vague="",
    harmless=_NODE,
)
_SIZE = Role(
    "size_column",
    "sizes",
    usual="size",
    vague="payload length bit bits byte bytes kbit mbit gbit kb mb gb kib mib b",
    harmless="message msg in k m g ki mi gi kilobytes megabytes kilobits megabits",
)
_LIFE = Role(
    "life_column",
    "lifetimes",
    usual="life lifetime ttl within live",
    vague="",
    harmless="message msg time to in ms s sec seconds min minutes h hours days",
)
_PRIORITY = Role("priority_column", "priorities", "priority", "prio", "message msg level")


def read_messages(
    path: FilePath,
    nodes: Sequence[str],
    *,
    mbit: float | None = None,
    within_s: float = math.inf,
    origin_s: float | None = None,
    time_column: str | None = None,
    source_column: str | None = None,
    destination_column: str | None = None,
    size_column: str | None = None,
    life_column: str | None = None,
    priority_column: str | None = None,
    time_format: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
) -> MessageLog:
    """Read messages between `nodes`, whose order gives the ONE's hosts their numbers.

    `mbit` and `within_s` serve for blank sizes and lives. Plain seconds stay as they are.
    Dates count from `origin_s`, which is that of a `TrackLog`, or else from the first message.
    """
    roles = [_SOURCE, _DESTINATION, _SIZE, _LIFE, _PRIORITY]
    chosen = [source_column, destination_column, size_column, life_column, priority_column]
    known = recogniser([_CREATED, *roles], [time_column, *chosen])
    with within(path):
        table = events_table(path, nodes, MAX_MESSAGES, encoding, layer) or read_table(
            path, known, MAX_MESSAGES, encoding, layer
        )
        rows = table.rows
        notes = drop_total(rows)
        if not rows:
            raise InputError("no messages in the file")
        clock = time_columns(table, time_column, _CREATED)
        columns = [_find(table, *choice) for choice in zip(roles, chosen, strict=True)]
        source, destination, size, life, priority = columns
        if not (source and destination):
            raise InputError(f"set source_column and destination_column; {table.listed()}")

        times_s = read_times_s(rows, clock, time_format, in_sequence=False)
        if own_origin_s := origin_of(times_s):
            times_s -= own_origin_s if origin_s is None else origin_s
        is_outside = (times_s < 0) | (times_s > _LATEST_S)
        check_rows(rows, clock[-1], is_outside, "is not in the run; use the tracks' clock and zone")
        sources = [name for (name,) in _nodes(rows, source, nodes, None)]
        destinations = _nodes(rows, destination, nodes, "|")
        sizes_mbit = _amounts(rows, size, MBIT, math.nan if mbit is None else mbit)
        for row in picked(rows, np.isnan(sizes_mbit)):
            raise InputError(
                f"{row.place}: no size; add a column such as size_bytes, "
                "or set message_mbit (from Python, mbit)"
            )
        lives_s = _amounts(rows, life, SECONDS, within_s)
        priorities = read_numbers(rows, [priority])[:, 0] if priority else np.zeros(len(rows))

    if unused := [column for column in table.columns if column not in [*clock, *columns]]:
        notes.append(f"these columns of the messages are not read: {', '.join(unused)[:300]}")
    order = np.argsort(times_s, kind="stable")
    return MessageLog(
        times_s[order].round(6),
        [sources[index] for index in order],
        [destinations[index] for index in order],
        sizes_mbit[order],
        lives_s[order],
        np.nan_to_num(priorities[order]),
        tuple(notes),
    )


def _find(table: Table, role: Role, chosen: str | None) -> str | None:
    """The role's column, if any. One such as "size (pages)" is refused, and not passed over."""
    found = role.find(table, chosen)
    for column in [] if found else table.columns:
        if words(column) & words(role.usual):
            raise InputError(
                f"{column} may hold the {role.holds}; set {role.setting}='{column}', or rename it"
            )
    return found


def _nodes(
    rows: Rows, column: str, nodes: Sequence[str], separator: str | None
) -> list[tuple[str, ...]]:
    """The nodes that each cell names."""
    cells = texts(rows, column)
    known = set(nodes)
    named = {}
    for cell in dict.fromkeys(cells):
        parts = cell.split(separator) if separator and cell not in known else [cell]
        named[cell] = tuple(dict.fromkeys(map(str.strip, parts)))
        for name in named[cell]:
            if name not in known:
                with within(f"{rows[cells.index(cell)].place}, {column}"):
                    raise unknown("node", name[:100], nodes)
    return [named[cell] for cell in cells]


def _amounts(rows: Rows, column: str | None, units: Units, default: float) -> Array:
    """Sizes or lives, which need a unit: neither has one that goes without saying."""
    if column is None:
        return np.full(len(rows), float(default))
    values = read_measures(rows, [column], units, math.nan)[:, 0]
    check_rows(rows, column, values <= 0, "must be above 0; correct it, or leave it blank")
    return np.where(np.isnan(values), default, values)
