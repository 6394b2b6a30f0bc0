"""A column of times as people write them: read right or refused, never guessed."""

import re
import warnings
from itertools import compress
from typing import NamedTuple

import numpy as np

from desim.core.errors import InputError
from desim.core.units import Array
from desim.formats.tables.columns import TIME, Fit, named_column, words
from desim.formats.tables.numbers import is_blank, read_numbers
from desim.formats.tables.table import Row, Table, counted, drop_total

_DAY_S = 86_400
_UNITS_S = {
    "ns": 1e-9,
    "us": 1e-6,
    "ms msec millis milliseconds": 1e-3,
    "s sec secs second seconds": 1.0,
    "min minute minutes": 60.0,
    "h hour hours": 3_600.0,
}
_EPOCH_UNITS_S = (1e17, 1e-9), (1e14, 1e-6), (1e11, 1e-3)  # by the size of a time since 1970
_SPREADSHEET_DAYS = 30_000, 80_000  # 1982 to 2119

_DATE = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_YEAR_FIRST = re.compile(r"(\d{4})[/.年] ?(\d\d?)[/.月] ?(\d\d?)日?")
_YEAR_OR_MONTH = re.compile(r"\d{4}|[A-Za-z]{3}\W\d\d\b")
_ZONE = re.compile(r":\d\d(?:[.,]\d+)?(?: ?[AP]M)? ?(Z|[A-Z]{3,4}|[+-]\d\d(?::?\d\d)?)$")
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d)?([.,]\d+)?( ?[AaPp]\.?[Mm]\.?)?Z?")
_ORDERS = {"day first": (4, 3, 1), "month first": (4, 1, 3), "year first": (1, 3, 4)}
_FORMAT_ADVICE = "set time_format, such as time_format='%d/%m/%Y %H:%M:%S'"


class Timeline(NamedTuple):
    """Rows in the order of their times."""

    rows: list[Row]
    times_s: Array  # rising, from 0
    notes: list[str]


def time_columns(table: Table, chosen: str | None) -> list[str]:
    """The column of times, or the two that hold the date and the time of day."""
    if chosen is not None and "," in chosen and chosen not in table.columns:
        return [named_column(table, TIME.setting, name) for name in chosen.split(",")]
    likely = [column for column, fit in TIME.fits(table).items() if fit >= Fit.USUAL]
    if chosen is None and len(likely) == 2:
        for date, clock in (likely, likely[::-1]):
            row = next((row for row in table.rows if row.cell(date) and row.cell(clock)), None)
            if row and _CLOCK.fullmatch(row.cell(clock)) and ":" not in _day(row.cell(date)):
                return [date, clock]
    column = TIME.find(table, chosen)
    if column is None:
        raise InputError(f"no column of times; set time_column; {table.listed()}")
    return [column]


def read_timeline(rows: list[Row], columns: list[str], time_format: str | None) -> Timeline:
    """The rows that have a time, sorted by it. A row that is written twice counts once."""
    rows = list(rows)
    notes = drop_total(rows)
    is_timed = np.array([not is_blank(row.cell(columns[-1])) for row in rows], bool)
    if not is_timed.all():
        notes.append(f"skipped {counted(list(compress(rows, ~is_timed)))} without a time")
    rows = list(compress(rows, is_timed))
    if not rows:
        raise InputError(f"no row has a time in {columns[-1]}")
    times_s = read_times_s(rows, columns, time_format)
    if (np.diff(times_s) < 0).any():
        notes.append("the rows were out of order, and are sorted by time")
    order = np.argsort(times_s, kind="stable")
    rows = [rows[index] for index in order]
    times_s = times_s[order]
    is_new = np.diff(times_s, prepend=-np.inf) > 0
    for index in np.flatnonzero(~is_new):
        earlier = rows[index - 1]
        if rows[index].values != earlier.values:
            raise InputError(
                f"{earlier.place} and {rows[index].place} have the same time, "
                f"{_text(earlier, columns)[:40]!r}; give one row for each time, and check that "
                "no spreadsheet has dropped the seconds"
            )
    if not is_new.all():
        notes.append(f"skipped {counted(list(compress(rows, ~is_new)))} written twice")
    return Timeline(list(compress(rows, is_new)), times_s[is_new], notes)


def read_times_s(rows: list[Row], columns: list[str], time_format: str | None) -> Array:
    """The seconds from the earliest row to each row."""
    cells = [_text(row, columns) for row in rows]
    if time_format is not None:
        times_s = _checked(
            rows, cells, _parse_s(cells, time_format), f"{time_format!r} does not fit"
        )
    elif _CLOCK.fullmatch(cells[0]):
        times_s = _clock_s(rows, cells)
    elif re.fullmatch(r"-?[\d,' ]*(\.\d*)?([eE][+-]?\d+)?", cells[0]) and not _is_compact(cells[0]):
        times_s = _counted_s(rows, columns[0])
    else:
        times_s = _dated_s(rows, cells)
    elapsed_s: Array = (times_s - times_s.min()).round(6)
    return elapsed_s


def _text(row: Row, columns: list[str]) -> str:
    if len(columns) == 1:
        return row.cell(columns[0])
    return f"{_day(row.cell(columns[0]))} {row.cell(columns[1])}"


def _day(cell: str) -> str:
    return cell.removesuffix(" 00:00:00")  # a spreadsheet's date is its midnight


def _is_compact(cell: str) -> bool:
    """Whether digits spell a date, as 20230404 and 20230404100714 do."""
    return bool(re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d( ?\d{4}(\d\d(\.\d+)?)?)?", cell))


def _counted_s(rows: list[Row], column: str) -> Array:
    """Plain numbers: in the heading's unit, or else in the unit that their size shows."""
    values = read_numbers(rows, [column])[:, 0]
    if np.isnan(values).any():
        raise InputError(f"{rows[np.isnan(values).argmax()].place}, {column}: no time")
    if np.ptp(values) == 0:
        return values
    for names, unit_s in _UNITS_S.items():
        if words(column) & set(names.split()):
            return np.asarray((values - values.min()) * unit_s)
    for size, unit_s in _EPOCH_UNITS_S:
        if values.min() > size:
            return np.asarray((values - values.min()) * unit_s)
    are_days = _SPREADSHEET_DAYS[0] < values.min() and values.max() < _SPREADSHEET_DAYS[1]
    if are_days and np.median(np.diff(np.unique(values))) < 0.009:  # under 100 Hz, if seconds
        return np.asarray(((values - values.min()) * _DAY_S).round(2))
    return values


def _clock_s(rows: list[Row], cells: list[str]) -> Array:
    """Times of day, which may run past midnight."""
    if re.fullmatch(r"\d+:\d+([.,]\d+)?", cells[0]):
        raise InputError(
            f"{rows[0].place}: {cells[0]!r} may be hours or minutes; "
            "set time_format=%H:%M, %M:%S or %M:%S.%f"
        )
    times_s = _iso_or_written_s([f"2000-01-01 {cell}" for cell in cells])
    return np.unwrap(_checked(rows, cells, times_s, "not a time of day"), period=_DAY_S)


def _dated_s(rows: list[Row], cells: list[str]) -> Array:
    """Dates with times. Day and month may be in doubt only where it makes no difference."""
    cells = _without_shared_zone(rows, cells)
    orders = _ORDERS if any(map(_DATE.search, cells)) else {"": (0, 0, 0)}
    spellings = {name: [_iso(cell, order) for cell in cells] for name, order in orders.items()}
    fewest = min(texts.count("") for texts in spellings.values())
    readings = {
        name: _iso_or_written_s(texts)
        for name, texts in spellings.items()
        if texts.count("") == fewest
    }
    best_s = min(readings.values(), key=lambda times_s: np.isnan(times_s).sum())
    _checked(rows, cells, best_s, "not a date and time")
    sound = {name: times_s for name, times_s in readings.items() if not np.isnan(times_s).any()}
    for times_s in sound.values():
        differs = abs((times_s - times_s[0]) - (best_s - best_s[0])) > 1
        if differs.any():
            first = differs.argmax()
            raise InputError(
                f"{rows[first].place}: {cells[first][:40]!r} may be {' or '.join(sound)}; "
                + _FORMAT_ADVICE
            )
    return best_s


def _without_shared_zone(rows: list[Row], cells: list[str]) -> list[str]:
    """Drop a zone that all times share, such as EDT, and refuse one that only some of them have."""
    zones = [match[1] if (match := _ZONE.search(cell)) else "" for cell in cells]
    if len(set(zones)) == 1:
        return [cell.removesuffix(zones[0]).strip() for cell in cells]
    is_timed = [":" in cell for cell in cells]
    for row, cell, zone in compress(zip(rows, cells, zones, strict=True), is_timed):
        if not zone:
            raise InputError(f"{row.place}: {cell[:40]!r} has no time zone, as others do; add it")
    return cells


def _iso(cell: str, order: tuple[int, int, int]) -> str:
    """The cell with its date as year, month and day; blank if it cannot be in that `order`."""
    cell = _YEAR_FIRST.sub(r"\1-\2-\3 ", cell) if _YEAR_FIRST.match(cell) else cell
    if not (date := _DATE.search(cell)):
        return " ".join(cell.split())
    year, month, day = map(int, date.group(*order))
    if month > 12 or day > 31:
        return ""
    clock = f"{cell[: date.start()]} {cell[date.end() :].removeprefix('T')}".strip(" ,")
    return f"{year if year > 99 else 2000 + year}-{month:02}-{day:02} {clock}".strip()


def _iso_or_written_s(cells: list[str]) -> Array:
    # The lenient parser would make a date of "5" or of "now".
    texts = np.array([cell if _YEAR_OR_MONTH.search(cell) else "" for cell in cells], object)
    moments = _moments(texts, "ISO8601")
    moments[np.isnat(moments)] = _moments(texts[np.isnat(moments)], "mixed")
    return _seconds(moments)


def _parse_s(cells: list[str], time_format: str) -> Array:
    try:
        return _seconds(_moments(np.array(cells, object), time_format))
    except (ValueError, re.error) as error:
        raise InputError(f"time_format cannot be used ({error}); {_FORMAT_ADVICE}") from None


def _moments(texts: Array, time_format: str) -> Array:
    import pandas as pd

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # each failure gets a message of ours
        moments = pd.to_datetime(texts, format=time_format, errors="coerce", utc=True)
    return moments.tz_localize(None).to_numpy("datetime64[us]", copy=True)


def _seconds(moments: Array) -> Array:
    known = moments[~np.isnat(moments)]
    start = known[0] if len(known) else np.datetime64(0, "us")
    seconds: Array = (moments - start) / np.timedelta64(1, "s")
    return seconds


def _checked(rows: list[Row], cells: list[str], times_s: Array, fault: str) -> Array:
    if np.isnan(times_s).any():
        first = np.isnan(times_s).argmax()
        raise InputError(f"{rows[first].place}: {cells[first][:40]!r}: {fault}; {_FORMAT_ADVICE}")
    return times_s
