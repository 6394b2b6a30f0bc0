"""Units that a heading or a cell states: each is obeyed or refused, never ignored."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from desim.core.errors import InputError
from desim.core.units import Array
from desim.formats.tables.crs import FOOT_M
from desim.formats.tables.numbers import plain_numbers, read_numbers
from desim.formats.tables.rows import Rows, check_rows, texts

_WORD = r"(?:(?<![^\W\d_])|(?-i:(?<=[a-z])(?=[A-Z])))(?:{})(?![^\W_])"  # in camelCase too
_DATA = (  # the G of "5G bps" is no prefix
    r"(?P<prefix>[kmgt]i?|[km] |(?:kilo|mega|giga|tera)[ _-]?|kibi|mebi|gibi|)"
    r"(?P<base>bits?|bytes?|octets?|b|(?<=[kmgi])o)"
)
_PER_SECOND = r"(?:p|[ _]?/[ _]?|[ _](?:per[ _])?|per)s(?:ec(?:ond)?)?"
_ASIDE = r"[(\[](?!utc|gmt|local|unix|epoch|a?msl|a[gs]l|east|north|up)([^\W\d_]+)[)\]]\s*$"


class Units(NamedTuple):
    """The units of one quantity."""

    pattern: str
    factor: Callable[[re.Match[str]], float]  # from a unit that matches to desim's own

    def search(self, text: str) -> re.Match[str] | None:
        """The first of these units that is a word of the text."""
        return re.search(_WORD.format(self.pattern), text[:200], re.IGNORECASE)

    def stated(self, text: str) -> float | None:
        """The factor of the unit that a heading or a cell states, if it does."""
        match = self.search(text)
        return self.factor(match) if match else None

    def removed(self, text: str) -> str:
        """The text without its unit."""
        match = self.search(text)
        return text[: match.start()] + text[match.end() :] if match else text


def _listed(factors: dict[str, float]) -> Units:
    """Units from a pattern for each."""

    def factor(match: re.Match[str]) -> float:
        return next(factors[unit] for unit in factors if re.fullmatch(f"(?i){unit}", match[0]))

    return Units("|".join(factors), factor)


def _mbit(match: re.Match[str]) -> float:
    """B is a byte and b a bit, but only where the letter's case can be trusted."""
    unit, prefix, base = match[0], match["prefix"].lower(), match["base"]
    if base == "b" and not re.search("(?i)p|/", unit):  # size_kb and rate_mb_s mostly mean bytes
        raise InputError(f"{unit!r} may be bits or bytes; write it like Mbit or MB")
    is_bits = base == "b" or base.lower().startswith("bit") or unit.endswith("BPS")
    step = 1024 if prefix.endswith("i") else 1000
    power = " kmgt".index(prefix[:1])
    return float(step**power * (1 if is_bits else 8) / 1e6)


MBIT = Units(_DATA, _mbit)
MBIT_S = Units(_DATA + _PER_SECOND, _mbit)
METRES = _listed(
    {
        "m|met(?:er|re)s?": 1.0,
        "km|kilomet(?:er|re)s?": 1e3,
        "cm": 1e-2,
        "mm": 1e-3,
        "ft|feet": FOOT_M,
        "mi|miles": 1_609.344,
    }
)
SECONDS = _listed(
    {
        "ns|nsec|nanos(?:econds)?": 1e-9,
        "[uµ]s|usec|micros(?:econds)?": 1e-6,
        "ms|msec|millis(?:econds)?": 1e-3,
        "s|secs?|seconds?": 1.0,
        "mins?|minutes?": 60.0,
        "h|hrs?|hours?": 3_600.0,
        "d|(?<!of.)days?": 86_400.0,
    }
)


def read_measures(rows: Rows, columns: list[str], units: Units, usual: float = 1.0) -> Array:
    """Some columns in desim's unit, with NaN for blanks.

    A cell's own unit outranks its heading's. Where neither has one the factor is `usual`, or
    the cell is refused if that is NaN.
    """
    for column in columns if units is not MBIT_S else ():  # a link's name may have any brackets
        if (aside := re.search(_ASIDE, column, re.IGNORECASE)) and not units.stated(column):
            raise InputError(f"column {column!r} is in {aside[1]!r}, an unknown unit; convert it")
    factors = np.tile([units.stated(column) or usual for column in columns], (len(rows), 1))
    numbers = plain_numbers(rows, columns)
    if numbers is None:
        numbers = read_numbers(rows, columns, units.pattern)
        own = np.array([list(map(units.stated, texts(rows, name))) for name in columns], float).T
        factors = np.where(np.isnan(own), factors, own)
    for column, is_bare in zip(columns, (np.isnan(factors) & ~np.isnan(numbers)).T, strict=True):
        check_rows(rows, column, is_bare, "has no unit; give one, as in size_bytes or life_min")
    values: Array = numbers * factors
    return values
