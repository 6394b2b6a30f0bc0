"""A column of times as people write them: read right or refused, never guessed."""

import re
import warnings
from collections.abc import Callable
from functools import cache
from itertools import compress

import numpy as np

from desim.core.errors import InputError
from desim.core.units import Array
from desim.formats.tables.columns import TIME, Fit, Role, named_column
from desim.formats.tables.numbers import is_blank, number
from desim.formats.tables.rows import Rows, Table, check_rows, counted, drop_total, picked, texts
from desim.formats.tables.units import SECONDS, read_measures

_DAY_S = 86_400
_FIRST_DAY_S = -2_208_988_800  # 1900-01-01, the date of a time that has none
_DATED_S = 1e8  # three years: a time further from 0 is counted from 1970
_EPOCH_UNITS_S = (1e17, 1e-9), (1e14, 1e-6), (1e11, 1e-3)  # by the size of a time since 1970
_SPREADSHEET_DAYS = 30_000, 80_000  # 1982 to 2119
_SPREADSHEET_1970 = 25_569

_DATE = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_YEAR_FIRST = re.compile(r"(\d{4})[/.年] ?(\d\d?)[/.月] ?(\d\d?)日?")
_YEAR_OR_MONTH = re.compile(r"\d{4}|[A-Za-z]{3}\W\d\d\b")
_ZONE = re.compile(r":\d\d(?:[.,]\d+)?(?: ?[AP]M)? ?(Z|[A-Z]{3,4}|[+-]\d\d(?::?\d\d)?)$")
_FROM_GMT = re.compile(r" ?(?:GMT|UTC) ?([+−-])(\d\d?):?(\d\d)?(?: \(.*\))?$")  # as JavaScript's
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d)?([.,]\d+)?( ?[AaPp]\.?[Mm]\.?)?Z?")
_ORDERS = {"day first": (4, 3, 1), "month first": (4, 1, 3), "year first": (1, 3, 4)}
_FORMAT_ADVICE = "set time_format, such as time_format='%d/%m/%Y %H:%M:%S'"


def time_columns(table: Table, chosen: str | None, role: Role = TIME) -> list[str]:
    """The column of times, or the two that hold the date and the time of day."""
    if chosen is not None and "," in chosen and chosen not in table.columns:
        return [named_column(table, role.setting, name) for name in chosen.split(",")]
    likely = [column for column, fit in role.fits(table).items() if fit >= Fit.USUAL]
    if chosen is None and len(likely) == 2:
        for date, clock in (likely, likely[::-1]):
            row = next((row for row in table.rows if row.cell(date) and row.cell(clock)), None)
            if row and _CLOCK.fullmatch(row.cell(clock)) and ":" not in _day(row.cell(date)):
                return [date, clock]
    column = role.find(table, chosen)
    if column is None:
        raise InputError(f"no column of times; set time_column; {table.listed()}")
    return [column]


def timed_rows(table: Table, columns: list[str], notes: list[str]) -> Rows:
    """The rows that have a time."""
    notes += drop_total(table.rows)
    is_untimed = np.fromiter(map(cache(is_blank), texts(table.rows, columns[-1])), bool)
    if is_untimed.all():
        raise InputError(f"no row has a time in {columns[-1]}")
    first = table.rows[0]
    if is_untimed[0] and re.fullmatch(r"\D+", "".join(map(first.cell, table.columns))):
        raise InputError(f"{first.place} has no numbers; put any units in the headings")
    if is_untimed.any():
        notes.append(f"skipped {counted(picked(table.rows, is_untimed))} without a time")
    return picked(table.rows, ~is_untimed)


def in_time_order(
    rows: Rows, times_s: Array, owners: Array, agree: Callable[[int, int], bool], notes: list[str]
) -> Array:
    """The indices that sort rows by owner and time, with one row for each time of an owner.

    Two rows at one time must `agree`, and the first is kept.
    """
    order = np.lexsort((times_s, owners))
    is_same_owner = np.diff(owners[order], prepend=-1) == 0
    if (is_same_owner & (np.diff(order, prepend=0) < 0)).any():
        notes.append("the rows were out of order, and are sorted by time")
    is_repeat = is_same_owner & (np.diff(times_s[order], prepend=0) == 0)
    for at in np.flatnonzero(is_repeat):
        earlier, later = order[at - 1 : at + 1]
        if not agree(earlier, later):
            raise InputError(
                f"{rows[earlier].place} and {rows[later].place} have the same time; give one row "
                "for each time, and check that no spreadsheet has dropped the seconds"
            )
    if is_repeat.any():
        notes.append(f"skipped {counted(picked(rows, order[is_repeat]))} whose time is a repeat")
    return np.asarray(order[~is_repeat])


def read_times_s(
    rows: Rows, columns: list[str], time_format: str | None, *, in_sequence: bool = True
) -> Array:
    """Each row's time in seconds. Dates count from 1970, and plain numbers stay as they are.

    Times of day can run past midnight only if the rows are `in_sequence`.
    """
    cells = texts(rows, columns[-1])
    if len(columns) > 1:
        days = map(_day, texts(rows, columns[0]))
        cells = [f"{day} {clock}" for day, clock in zip(days, cells, strict=True)]
    if time_format is not None:
        times_s = _parse_s(cells, time_format)
        _checked(rows, cells, times_s, f"{time_format!r} does not fit")
    elif _CLOCK.fullmatch(cells[0]):
        times_s = _clock_s(rows, cells)
    elif number(SECONDS.removed(cells[0]).strip() or "0") is not None and not _is_compact(cells[0]):
        return _counted_s(rows, columns[0])
    else:
        return _dated_s(rows, cells)
    if times_s.max() < _FIRST_DAY_S + _DAY_S and (abs(np.diff(times_s)) > _DAY_S / 2).any():
        if not in_sequence:
            raise InputError("the times of day may run past midnight; add the date to each")
        return np.unwrap(times_s, period=_DAY_S)
    return times_s


def origin_of(times_s: Array) -> float:
    """Where a run's clock starts: at the earliest of dates, but at 0 for plain seconds."""
    first_s = float(times_s.min())
    return first_s if abs(first_s) > _DATED_S else 0.0


def _day(cell: str) -> str:
    return cell.removesuffix(" 00:00:00")  # a spreadsheet's date is its midnight


def _is_compact(cell: str) -> bool:
    """Whether digits spell a date, as 20230404 and 20230404100714 do."""
    return bool(re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d( ?\d{4}(\d\d(\.\d+)?)?)?", cell))


def _counted_s(rows: Rows, column: str) -> Array:
    """Plain numbers: in their stated unit, or else in the unit that their size shows."""
    values: Array = read_measures(rows, [column], SECONDS)[:, 0]
    check_rows(rows, column, np.isnan(values), "is no time")
    if SECONDS.search(f"{column} {rows[0].cell(column)}"):
        return values
    for size, unit_s in _EPOCH_UNITS_S:
        if values.min() > size:
            return np.asarray(values * unit_s)
    steps = np.diff(np.unique(values))
    are_days = _SPREADSHEET_DAYS[0] < values.min() and values.max() < _SPREADSHEET_DAYS[1]
    if are_days and len(steps) and np.median(steps) < 0.009:  # under 100 Hz, if seconds
        return np.asarray((values - _SPREADSHEET_1970) * _DAY_S).round(2)
    return values


def _clock_s(rows: Rows, cells: list[str]) -> Array:
    """Times of day, without a date."""
    if re.fullmatch(r"\d+:\d+([.,]\d+)?", cells[0]):
        raise InputError(
            f"{rows[0].place}: {cells[0]!r} may be hours or minutes; "
            "set time_format=%H:%M, %M:%S or %M:%S.%f"
        )
    times_s = _iso_or_written_s([f"1900-01-01 {cell}" for cell in cells])
    return _checked(rows, cells, times_s, "not a time of day")


def _dated_s(rows: Rows, cells: list[str]) -> Array:
    """Dates with times. Day and month may be in doubt only where it makes no difference."""
    cells = _without_shared_zone(rows, [_FROM_GMT.sub(_offset, cell) for cell in cells])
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


def _offset(match: re.Match[str]) -> str:
    """GMT+2 as +02:00. The lenient parser would read it as POSIX does, two hours behind."""
    sign, hours, minutes = match.groups("00")
    return f"{sign.replace('−', '-')}{hours:0>2}:{minutes}"


def _without_shared_zone(rows: Rows, cells: list[str]) -> list[str]:
    """Drop a name that all times share, such as EDT, and refuse a zone that only some have."""
    zones = [match[1] if (match := _ZONE.search(cell)) else "" for cell in cells]
    if len(set(zones)) == 1 and not zones[0][-1:].isdigit():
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
    seconds: Array = (moments - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    return seconds


def _checked(rows: Rows, cells: list[str], times_s: Array, fault: str) -> Array:
    if np.isnan(times_s).any():
        first = np.isnan(times_s).argmax()
        raise InputError(f"{rows[first].place}: {cells[first][:40]!r}: {fault}; {_FORMAT_ADVICE}")
    return times_s
