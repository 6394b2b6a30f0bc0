"""Tables of measured rates: a column of times, and a column of Mbit/s for each link."""

import re
from dataclasses import dataclass

import numpy as np

from desim.core.errors import InputError
from desim.core.units import Array
from desim.formats.tables.columns import TIME, named_column, recogniser, words
from desim.formats.tables.files import FilePath, within
from desim.formats.tables.numbers import number, read_numbers
from desim.formats.tables.table import Row, Table, read_table
from desim.formats.tables.times import read_timeline, time_columns

MAX_ROWS = 500_000
MAX_RATE_MBPS = 100_000

_GAP_STEPS = 1.5  # rows further apart than this have a gap between them
_MEGABITS = r"mbps|mbit/?s|mb/s"
_UNIT = re.compile(  # a word of its own, such as Mbps, kbit/s, mbit_s or MB/s
    r"(?<![^\W_])(?P<prefix>[kmg]?)(?P<base>bits?|bytes?|b(?=[p/]))[p/_]s(ec)?(?![^\W_])",
    re.IGNORECASE,
)
_PREFIXES_MBIT = {"": 1e-6, "k": 1e-3, "m": 1.0, "g": 1e3}
_OTHER_MEASURES = words(
    "id lat latitude lon lng longitude alt altitude heading rtt ping latency delay jitter loss % "
    "rsrp rsrq rssi snr sinr db dbm ms km kmh kph mph unnamed"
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
    with within(path):
        known = recogniser([TIME], [time_column, *chosen])
        table = read_table(path, known, MAX_ROWS, encoding, layer)
        if len(table.rows) < 2:
            raise InputError("fewer than two rows of measurements")
        clock = time_columns(table, time_column)
        rows, times_s, notes = read_timeline(table.rows, clock, time_format)
        if len(rows) < 2:
            raise InputError("fewer than two rows with a time")
        if chosen:
            columns = [named_column(table, "link_columns", name) for name in chosen]
        else:
            columns = _rate_columns(table, clock, notes)
        columns = list(dict.fromkeys(columns))
        rates_mbps = read_numbers(rows, columns, _MEGABITS) * list(map(_unit_mbps, columns))
        _check_rates(rows, columns, rates_mbps)
    step_s = float(np.quantile(np.diff(times_s), 0.5, method="lower").round(6))
    notes += _gaps(rows, times_s, step_s) + _blanks(rows, columns, rates_mbps)
    return LinkLog(_link_names(columns), times_s, rates_mbps, step_s, tuple(notes))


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
    if not columns:
        raise InputError(f"no column of rates in Mbit/s; set link_columns; {table.listed()}")
    if unused := [column for column in others if column not in columns]:
        notes.append(
            f"not read as links, unless link_columns names them: {', '.join(unused)[:300]}"
        )
    return columns


def _may_name_a_link(heading: str) -> bool:
    found = words(_UNIT.sub("", heading))
    return not found or not (found & _OTHER_MEASURES or found <= _NO_LINKS)


def _is_rate(cell: str) -> bool:
    return number(re.sub(f"(?i) ?({_MEGABITS})$", "", cell)) is not None


def _unit_mbps(heading: str) -> float:
    """The unit that a heading states, or else 1 Mbit/s."""
    if not (unit := _UNIT.search(heading)):
        return 1.0
    is_bytes = "yte" in unit["base"].lower() or (unit["base"] == "B" and not unit[0].endswith("PS"))
    return _PREFIXES_MBIT[unit["prefix"].lower()] * (8 if is_bytes else 1)


def _link_names(columns: list[str]) -> tuple[str, ...]:
    """The headings without their units, if that leaves each a name of its own."""
    names = [re.sub(r"\(\)|\[\]", "", _UNIT.sub("", column)).strip(" _-,") for column in columns]
    return tuple(names if all(names) and len(set(names)) == len(names) else columns)


def _check_rates(rows: list[Row], columns: list[str], rates_mbps: Array) -> None:
    for row, link in np.argwhere((rates_mbps < 0) | (rates_mbps > MAX_RATE_MBPS))[:1]:
        raise InputError(
            f"{rows[row].place}, {columns[link]}: {rates_mbps[row, link]:,.10g} Mbit/s is not from "
            f"0 to {MAX_RATE_MBPS:,}; leave unknown rates blank, and put any other unit in the "
            "heading, such as (kbit/s)"
        )
    for link in np.flatnonzero(np.isnan(rates_mbps).all(axis=0))[:1]:
        raise InputError(f"{columns[link]} has no rates; leave it out of link_columns")


def _gaps(rows: list[Row], times_s: Array, step_s: float) -> list[str]:
    missing_s = np.diff(times_s) - step_s
    gaps_s = missing_s[missing_s > (_GAP_STEPS - 1) * step_s]
    if not len(gaps_s):
        return []
    return [
        f"{gaps_s.sum():,.10g} s are missing, in {len(gaps_s):,} gap{'s' * (len(gaps_s) > 1)}; "
        f"the longest follows {rows[missing_s.argmax()].place}"
    ]


def _blanks(rows: list[Row], columns: list[str], rates_mbps: Array) -> list[str]:
    counts = [
        f"{column} {is_blank.sum():,} (from {rows[is_blank.argmax()].place})"
        for column, is_blank in zip(columns, np.isnan(rates_mbps).T, strict=True)
        if is_blank.any()
    ]
    return [f"blank rates: {', '.join(counts)[:300]}"] if counts else []
