"""Clock times, as people type them and as we show them. All count from today's midnight."""

import re
import unicodedata
import warnings
from contextlib import suppress
from datetime import date
from functools import lru_cache

from desim.core.errors import InputError

DAY_S = 86_400

_DAYS = {"": 0, "today": 0, "yesterday": -1, "tomorrow": 1}
_TIME = re.compile(
    r"""(?<![\d.])(?P<hours>\d\d?)
    (?: (?: : | [ ]?[h時][ ]? | (?<=^\d\d)(?=\d\d$) )  # 8:20, 8h20, or 0820 alone
        (?P<minutes>[0-5]\d)分? (?: :(?P<seconds>[0-5]\d)(?:\.\d+)? )?
      | [h時] | (?=[ ]?[ap]\.?m\b)  # 8h, or 8 pm
    )
    (?: [ ]?(?P<half>[ap])\.?m\b\.? )? (?!\d)""",
    re.VERBOSE,
)


def time_of_day(time_s: float) -> str:
    """As in `08:20` or `22:10 yesterday`, rounded down. `read_time_s` reads it back."""
    days, minutes = divmod(int(round(time_s, 3) // 60), 24 * 60)
    day = next((word for word, offset in _DAYS.items() if offset == days), f"{days:+} days")
    return f"{minutes // 60:02}:{minutes % 60:02} {day}".strip()


def read_time_s(text: str, today: date | None = None) -> float:
    """Read `8:20`, `0820`, `8h20` or `8:20 pm`, with a date or a word such as `yesterday`."""
    time_s, day = split_time(text)
    if day in _DAYS:
        return time_s + DAY_S * _DAYS[day]
    if offset := re.fullmatch(r"([+-]\d{1,5}) days", day):
        return time_s + DAY_S * int(offset[1])
    offsets = [(one - (today or date.today())).days for one in read_dates(day)]
    # Of a day and a month that could be swapped, a reading long after today is no rival.
    likely = [days for days in offsets if days <= 1] or [min(offsets)]
    if len(likely) > 1:
        raise InputError(f"{text!r} could be either of two days; write it like 2024-01-11 08:20")
    return time_s + DAY_S * likely[0]


def split_time(text: str) -> tuple[int, str]:
    """The seconds since midnight, and whatever the text says besides of the day."""
    plain = unicodedata.normalize("NFKC", text[:80]).casefold().strip()
    plain = plain.replace("noon", "12:00")
    found = _TIME.search(plain)
    # A spreadsheet shows a date without a time as its midnight.
    if not found or plain.endswith(" 00:00:00"):
        raise InputError(f"{text[:40]!r} does not give one time of day; write it like 08:20")
    hours, minutes, seconds = (int(found[part] or 0) for part in ("hours", "minutes", "seconds"))
    if hours > (12 if found["half"] else 23):
        raise InputError(f"{text!r} is no time of day; write one from 00:00 to 23:59")
    if found["half"]:
        hours = hours % 12 + 12 * (found["half"] == "p")
    after = plain[found.end() :].strip()
    if re.fullmatch(r"z|[a-z]{2,3}t|(utc|gmt)? ?([+-][\d:]+)?", after) and after:
        raise InputError(f"{text!r} has a time zone; give the local time without one")
    before = re.sub(r"(?<=\d)t$|\bat $", "", plain[: found.start()])
    return 3600 * hours + 60 * minutes + seconds, f"{before} {after}".strip(" ,")


@lru_cache(256)
def read_dates(text: str) -> set[date]:
    """Each day that the text could mean."""
    import pandas as pd

    numbers = re.findall(r"\d+", text)
    with suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
        if len(numbers) == 3 and len(numbers[0]) == 4:
            return {date(*map(int, numbers))}
        if len(numbers) > 1 and len(numbers[-1]) == 4:
            return {pd.to_datetime(text, dayfirst=first).date() for first in (True, False)}
    raise InputError(f"{text!r} does not give one day; write it like 2024-01-11 08:20")
