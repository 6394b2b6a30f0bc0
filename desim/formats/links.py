"""Tables of measured rates: a column of times, and a column of Mbit/s for each link."""

import re
from dataclasses import dataclass

import numpy as np

from desim.core.errors import InputError
from desim.core.units import Array
from desim.formats.tables.columns import TIME, named_column, recogniser, words
from desim.formats.tables.files import FilePath, within
from desim.formats.tables.numbers import number
from desim.formats.tables.rows import Rows, Table, picked
from desim.formats.tables.table import read_table
from desim.formats.tables.times import in_time_order, read_times_s, time_columns, timed_rows
from desim.formats.tables.units import MBIT_S, read_measures

MAX_ROWS = 500_000
MAX_RATE_MBPS = 100_000

_GAP_STEPS = 1.5  # rows further apart than this have a gap between them
_EMPTY_BRACKETS = re.compile(r"\(\)|\[\]|（）")
_OTHER_UNIT = re.compile(  # such as MB/min, rx_bytes or packets/s
    r"(?i)(?<![^\W_])([kmgt]i?b|[kmgt]?i?(bit|byte)s?|pps)(?![^\W_])|bps"
    r"|(/ ?|per[ _])(s|sec|second|min|minute|h|hour)(?![^\W_])"
)
_OTHER_MEASURES = words(
    "id lat latitude lon lng longitude alt altitude heading rtt ping latency delay jitter loss % "
    "rsrp rsrq rssi snr sinr db dbm ms km kmh kph mph unnamed"
)
_UNLIKELY = words(  # no links, unless the heading states a rate's unit
    "distance dist range battery charge voltage current power temperature temp humidity pressure "
    "retransmits retransmissions retr retries errors dropped lost packets cwnd cpu memory signal "
    "elevation azimuth bearing course height velocity accuracy hdop satellites sats frequency "
    "freq channel band pci cqi mcs earfcn duration count handovers"
)
_NO_LINKS = words(  # by themselves; beside another word, as in "LTE speed", they may name a link
    "index row column number n no seq step slot sample x y z speed vehicle gps m s "
    "total sum mean average best max"
)


@dataclass(frozen=True, eq=False)
class LinkLog:
    """The rate of each link, with a row for each measurement and a column for each link.

    A row holds for `step_s` from its time. Rows further apart than that have a gap between them.
    """

    names: tuple[str, ...]
    times_s: Array  # rising, from 0 at the first row
    rates_mbps: Array  # NaN where the link was not measured
    step_s: float  # the usual time from one row to the next
    notes: tuple[str, ...] = ()  # warnings to show to the user


def read_links(
    path: FilePath,
    *,
    time_column: str | None = None,
    link_columns: str | None = None,
    time_format: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
) -> LinkLog:
    """Read measured rates. Each keyword is also a setting, which messages name when it is needed.

    `link_columns` has headings between commas; without it, each column of rates is a link.
    """
    chosen = link_columns.split(",") if link_columns else []
    notes: list[str] = []
    with within(path):
        known = recogniser([TIME], [time_column, *chosen])
        table = read_table(path, known, MAX_ROWS, encoding, layer)
        if len(table.rows) < 2:
            raise InputError("fewer than two rows of measurements")
        clock = time_columns(table, time_column)
        rows, times_s = _timeline(timed_rows(table, clock, notes), clock, time_format, notes)
        if len(rows) < 2:
            raise InputError("fewer than two rows with a time")
        if chosen:
            columns = [named_column(table, "link_columns", name) for name in chosen]
        else:
            columns = _rate_columns(table, clock, notes)
        columns = list(dict.fromkeys(columns))
        rates_mbps = _rates_mbps(rows, columns)
        _check_rates(rows, columns, rates_mbps)
    step_s = float(np.quantile(np.diff(times_s), 0.5, method="lower").round(6))
    notes += _gaps(rows, times_s, step_s) + _blanks(rows, columns, rates_mbps)
    return LinkLog(_link_names(columns), times_s, rates_mbps, step_s, tuple(notes))


def _timeline(
    rows: Rows, clock: list[str], time_format: str | None, notes: list[str]
) -> tuple[Rows, Array]:
    """The rows in order, and their times from 0. A row that is written twice counts once."""

    def are_equal(one: int, other: int) -> bool:
        return rows[one].values == rows[other].values

    times_s = read_times_s(rows, clock, time_format)
    order = in_time_order(rows, times_s, np.zeros(len(rows)), are_equal, notes)
    return picked(rows, order), (times_s[order] - times_s.min()).round(6)


def _rate_columns(table: Table, clock: list[str], notes: list[str]) -> list[str]:
    """The columns of numbers, but for those whose headings show that they are something else."""
    others = [column for column in table.columns if column not in clock]
    times = TIME.fits(table)
    columns = [
        column
        for column in others
        if _may_name_a_link(column)
        and column not in times
        and any(_is_rate(row.cell(column)) for row in table.rows)
    ]
    with_unit = list(filter(MBIT_S.search, columns))
    if with_unit and with_unit != columns:
        bare = ", ".join(column for column in columns if column not in with_unit)
        raise InputError(
            f"some headings state a rate's unit, but not {bare[:300]}; "
            f"set link_columns='{','.join(with_unit)[:600]}', and add any others that are links"
        )
    columns = with_unit or [column for column in columns if not words(column) & _UNLIKELY]
    if not columns:
        raise InputError(f"no column of rates in Mbit/s; set link_columns; {table.listed()}")
    if unused := [column for column in others if column not in columns]:
        notes.append(
            f"not read as links, unless link_columns names them: {', '.join(unused)[:300]}"
        )
    return columns


def _may_name_a_link(heading: str) -> bool:
    found = words(MBIT_S.removed(heading))
    return not found or not (found & _OTHER_MEASURES or found <= _NO_LINKS)


def _is_rate(cell: str) -> bool:
    return number(MBIT_S.removed(cell).strip()) is not None


def _rates_mbps(rows: Rows, columns: list[str]) -> Array:
    for column in columns:
        if _OTHER_UNIT.search(MBIT_S.removed(column)):
            raise InputError(
                f"the unit of {column} is not data per second; "
                "convert it to one like (kbit/s), or leave it out of link_columns"
            )
    return read_measures(rows, columns, MBIT_S)


def _link_names(columns: list[str]) -> tuple[str, ...]:
    """The headings without their units, if that leaves each a name of its own."""
    names = [_EMPTY_BRACKETS.sub("", MBIT_S.removed(column)).strip(" _-,") for column in columns]
    return tuple(names if all(names) and len(set(names)) == len(names) else columns)


def _check_rates(rows: Rows, columns: list[str], rates_mbps: Array) -> None:
    for row, link in np.argwhere((rates_mbps < 0) | (rates_mbps > MAX_RATE_MBPS))[:1]:
        raise InputError(
            f"{rows[row].place}, {columns[link]}: {rates_mbps[row, link]:,.10g} Mbit/s is not from "
            f"0 to {MAX_RATE_MBPS:,}; leave unknown rates blank, and put any other unit in the "
            "heading, such as (kbit/s)"
        )
    for link in np.flatnonzero(np.isnan(rates_mbps).all(axis=0))[:1]:
        raise InputError(f"{columns[link]} has no rates; leave it out of link_columns")


def _gaps(rows: Rows, times_s: Array, step_s: float) -> list[str]:
    missing_s = np.diff(times_s) - step_s
    gaps_s = missing_s[missing_s > (_GAP_STEPS - 1) * step_s]
    if not len(gaps_s):
        return []
    return [
        f"{gaps_s.sum():,.10g} s are missing, in {len(gaps_s):,} gap{'s' * (len(gaps_s) > 1)}; "
        f"the longest follows {rows[missing_s.argmax()].place}"
    ]


def _blanks(rows: Rows, columns: list[str], rates_mbps: Array) -> list[str]:
    counts = [
        f"{column} {is_blank.sum():,} (from {rows[is_blank.argmax()].place})"
        for column, is_blank in zip(columns, np.isnan(rates_mbps).T, strict=True)
        if is_blank.any()
    ]
    return [f"blank rates: {', '.join(counts)[:300]}"] if counts else []
