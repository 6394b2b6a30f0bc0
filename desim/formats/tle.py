"""Two-line element sets, with or without a line for the name."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sgp4.api import Satrec
from sgp4.earth_gravity import wgs72
from sgp4.io import compute_checksum, twoline2rv

from desim.core.errors import InputError
from desim.formats.tables.files import clean, within
from desim.formats.tables.numbers import number
from desim.models.orbits import Elements

_LINE = re.compile(r"^[^\S\n]*[12]\s[ \dA-Z]{4}\d[UCS ]\s.{20}", re.MULTILINE)
_WIDTH = 69
_CATALOGUE = slice(2, 7)
_DRAG = slice(53, 61)
_EPHEMERIS_TYPE = 62


class ElementSet(NamedTuple):
    """One satellite's elements, or the reason why SGP4 cannot use them."""

    name: str
    catalogue: str
    satrec: Satrec | None
    obstacle: str = ""


def other_theory(ephemeris_type: str) -> str:
    """What an ephemeris type stands for, or nothing if that is SGP4."""
    kind = number(ephemeris_type.strip() or "0")
    if kind in (0, 2):
        return ""
    return "SGP4-XP" if kind == 4 else f"ephemeris type {ephemeris_type[:20]}"


def is_tle(text: str) -> bool:
    """Whether the text has a line of elements."""
    return bool(_LINE.search(text))


def tle_sets(text: str) -> Iterator[ElementSet]:
    """Each set in the text. A corrupt one is an error that names the satellite and the line."""
    stripped = (line.replace("\xa0", " ").strip() for line in text.split("\n"))
    lines = ((at, line) for at, line in enumerate(stripped, 1) if line and line[0] != "#")
    name = ""
    name_at = 0
    has_begun = False
    for at, first in lines:
        if not _LINE.match(first) and not re.match(r"[12] .{45}", first):
            if name and has_begun:  # before the first set, it was a title
                break
            name = clean(first).removeprefix("0 ")
            name_at = at
            continue
        has_begun = True
        name = name or f"NORAD {first[_CATALOGUE].strip()}"
        second_at, second = next(lines, (at + 1, ""))
        with within(f"line {at}, {name[:80]}"):
            _check_line("1", first)
        with within(f"line {second_at}, {name[:80]}"):
            _check_line("2", second)
        with within(f"lines {at} and {second_at}, {name[:80]}"):
            element_set = _element_set(name, first, second)
        yield element_set
        name = ""
    if name:
        raise InputError(f"line {name_at}, {name[:80]}: no element lines follow; remove the line")


def _check_line(kind: str, line: str) -> None:
    if not line.startswith(f"{kind} "):
        fault = f"TLE line {kind} is missing"
    elif len(line) < _WIDTH or not line.isascii():
        fault = f"a TLE line has {_WIDTH} ASCII characters, and this one has been changed"
    elif line[_WIDTH - 1] != str(compute_checksum(line)):
        fault = "the checksum is wrong"
    else:
        return
    raise InputError(f"{fault}; download the set again, or remove it")


def _element_set(name: str, first: str, second: str) -> ElementSet:
    if first[_CATALOGUE] != second[_CATALOGUE]:
        raise InputError("the lines belong to different satellites; download them again")
    catalogue = first[_CATALOGUE].strip()
    if theory := other_theory(first[_EPHEMERIS_TYPE]):
        return ElementSet(name, catalogue, None, theory)
    # An exponent of two digits pushes the field one place left, and sgp4 misreads it.
    tiny_drag = re.fullmatch(r"([+-]?)(\d+)(-\d\d)", first[_DRAG].strip())
    if tiny_drag:
        first = f"{first[: _DRAG.start]} 00000-0{first[_DRAG.stop :]}"
    try:
        twoline2rv(first, second, wgs72)  # checks each field, which the fast parser does not
    except ValueError, ArithmeticError, TypeError:
        raise InputError("a field is out of place or no number; download the set again") from None
    satrec = Satrec.twoline2rv(first, second)
    if tiny_drag:
        drag = float(tiny_drag.expand(r"\1.\2e\3"))
        satrec = Elements.of(satrec)._replace(drag=drag).satrec()
    return ElementSet(name, catalogue, satrec)
