"""Element sets as CelesTrak and Space-Track publish them.

They are two-line sets (TLE), with or without a line for the name, or orbit mean-elements
messages (OMM) as CSV, JSON, XML or lines of keywords (KVN).
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice
from textwrap import shorten
from typing import NamedTuple
from xml.etree import ElementTree

from sgp4.api import SGP4_ERRORS, Satrec
from sgp4.earth_gravity import wgs72
from sgp4.io import compute_checksum, twoline2rv

from desim.core.errors import InputError, require
from desim.core.names import unique
from desim.formats.tables.files import FilePath, clean, is_json, parse_json, read_text, within
from desim.formats.tables.numbers import number
from desim.formats.tables.rows import Row, Table
from desim.formats.tables.table import check_length, csv_table, records_table
from desim.models.orbits import MAX_SATELLITES, Constellation, Elements, sgp4_days

_DECAYED = 6  # among SGP4's errors
_LINE = re.compile(r"^[^\S\n]*[12]\s[ \dA-Z]{4}\d[UCS ]\s.{20}", re.MULTILINE)
_WIDTH = 69
_CATALOGUE = slice(2, 7)
_DRAG = slice(53, 61)
_EPHEMERIS_TYPE = 62
_RANGES = {
    "MEAN_MOTION": (0.01, 20),
    "ECCENTRICITY": (0, 0.9999999),
    "INCLINATION": (0, 180),
    "RA_OF_ASC_NODE": (-360, 360),
    "ARG_OF_PERICENTER": (-360, 360),
    "MEAN_ANOMALY": (-360, 360),
    "BSTAR": (-100, 100),
}
_NEEDED = "EPOCH", *_RANGES
_FOR_SGP4 = {  # what each field must be, if it is there
    "MEAN_ELEMENT_THEORY": ("SGP4", "SGP/SGP4", "TLE"),
    "REF_FRAME": ("TEME",),
    "TIME_SYSTEM": ("UTC",),
    "CENTER_NAME": ("EARTH",),
}
_KVN_START = re.compile(r"^[^\S\n]*CCSDS_OMM_VERS\s*=", re.MULTILINE)
_KVN_FIELD = re.compile(r"^[^\S\n]*(\w+)[^\S\n]*=(.*)", re.MULTILINE)
_KVN_UNIT = re.compile(r"(?<=[\d.]) ?\[[\w/*]+\]$")


class ElementSet(NamedTuple):
    """One satellite's elements, or the reason why SGP4 cannot use them."""

    name: str
    catalogue: str
    satrec: Satrec | None
    obstacle: str = ""


def read_orbits(path: FilePath) -> Constellation:
    """Read a file of TLE or OMM. Sets that SGP4 cannot use are left out, and named in `notes`."""
    with within(path):
        text = read_text(path, None, "save it as plain text in UTF-8")
        found = _tle_sets(text) if _LINE.search(text) else _omm_sets(path, text)
        sets = list(islice(found, MAX_SATELLITES + 1))
        check_length(sets, MAX_SATELLITES)
        if not sets:
            raise InputError("no element sets in the file")
        usable = [one for one in sets if not _obstacle(one)]
        left_out = [f"{one.name} ({_obstacle(one)})" for one in sets if _obstacle(one)]
        listing = shorten(", ".join(left_out), 400)
        if not usable:
            raise InputError(
                f"no element set can be used: {listing}; "
                "download sets for SGP4, of satellites that are in orbit"
            )
    notes = _repeats(usable)
    if left_out:
        notes.append(f"{len(left_out):,} of {len(sets):,} element sets left out: {listing}")
    names = unique(one.name for one in usable)
    satrecs = tuple(one.satrec for one in usable)
    return Constellation(tuple(names), satrecs, notes=tuple(notes))


def _obstacle(element_set: ElementSet) -> str:
    """Why SGP4 cannot use the set, or nothing if it can."""
    if element_set.satrec is None:
        return element_set.obstacle
    error = element_set.satrec.error
    return "decayed" if error == _DECAYED else str(SGP4_ERRORS.get(error, ""))


def _repeats(sets: list[ElementSet]) -> list[str]:
    counts = Counter(one.catalogue for one in sets if one.catalogue)
    repeated = shorten(", ".join(number for number, count in counts.items() if count > 1), 200)
    note = f"each element set counts as a satellite, though catalogue numbers repeat: {repeated}"
    return [note] if repeated else []


def _other_theory(ephemeris_type: str) -> str:
    """What an ephemeris type stands for, or nothing if that is SGP4."""
    kind = number(ephemeris_type.strip() or "0")
    if kind in (0, 2):
        return ""
    return "SGP4-XP" if kind == 4 else f"ephemeris type {ephemeris_type[:20]}"


def _tle_sets(text: str) -> Iterator[ElementSet]:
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
            element_set = _tle_set(name, first, second)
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


def _tle_set(name: str, first: str, second: str) -> ElementSet:
    if first[_CATALOGUE] != second[_CATALOGUE]:
        raise InputError("the lines belong to different satellites; download them again")
    catalogue = first[_CATALOGUE].strip()
    if theory := _other_theory(first[_EPHEMERIS_TYPE]):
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


def _omm_sets(path: FilePath, text: str) -> Iterator[ElementSet]:
    """Each set in the text. A corrupt one is an error that names the satellite and its place."""
    table = _omm_table(path, text)
    fields = {_field(column): column for column in table.columns}
    for row in table.rows:
        cells = {field: row.cell(column) for field, column in fields.items()}
        catalogue = cells.get("NORAD_CAT_ID", "")
        name = cells.get("OBJECT_NAME") or f"NORAD {catalogue or 'unknown'}"
        if obstacle := _not_for_sgp4(cells):
            yield ElementSet(name, catalogue, None, obstacle)
        else:
            _check_fields(fields)
            yield ElementSet(name, catalogue, _omm_satrec(row, name, cells))
    if fields and not table.rows:
        _check_fields(fields)


def _omm_table(path: FilePath, text: str) -> Table:
    records: object
    if is_json(path, text):
        document = parse_json(text)
        records = [document] if isinstance(document, dict) else document
    elif text.lstrip().startswith("<"):
        records = _xml_records(text)
    elif _KVN_START.search(text):
        records = [
            {key: _KVN_UNIT.sub("", value.strip()) for key, value in _KVN_FIELD.findall(message)}
            for message in _KVN_START.split(text)[1:]
        ]
    else:
        return csv_table(text, _count_fields, MAX_SATELLITES)
    return records_table(records, "entry", MAX_SATELLITES)


def _xml_records(text: str) -> list[dict[str, str | None]]:
    try:
        segments = ElementTree.fromstring(text.lstrip()).iterfind(".//{*}segment")
    except ElementTree.ParseError as error:
        raise InputError(f"not an OMM in XML ({error}); download the orbits again") from None
    return [
        {field.tag.rpartition("}")[2]: field.text for field in segment.iter()}
        for segment in segments
    ]


def _field(heading: str) -> str:
    return re.sub(r"[ -]", "_", heading.upper())


def _count_fields(headings: list[str]) -> int:
    return sum(_field(heading) in _NEEDED for heading in headings)


def _check_fields(fields: dict[str, str]) -> None:
    if missing := [field for field in _NEEDED if field not in fields]:
        raise InputError(
            f"neither TLE nor OMM, as it has no {', '.join(missing)}; "
            "download the orbits as TLE, or as OMM in CSV, JSON, XML or KVN"
        )


def _not_for_sgp4(cells: dict[str, str]) -> str:
    """Why these are no elements for SGP4, or nothing if they are."""
    for field, allowed in _FOR_SGP4.items():
        if (value := cells.get(field)) and value.upper() not in allowed:
            return f"{field} is {value[:40]}"
    return _other_theory(cells.get("EPHEMERIS_TYPE", ""))


def _omm_satrec(row: Row, name: str, cells: dict[str, str]) -> Satrec:
    with within(f"{row.place}, {name[:80]}"):
        values = {field: _value(field, cells[field]) for field in _RANGES}
        epoch = _epoch(cells["EPOCH"])
    elements = Elements(
        number=0,  # SGP4 uses neither this nor the derivatives of the mean motion
        epoch_days=sgp4_days(epoch),
        drag=values["BSTAR"],
        motion_dot=0.0,
        motion_ddot=0.0,
        eccentricity=values["ECCENTRICITY"],
        perigee_rad=math.radians(values["ARG_OF_PERICENTER"]),
        inclination_rad=math.radians(values["INCLINATION"]),
        anomaly_rad=math.radians(values["MEAN_ANOMALY"]),
        motion_rad_min=values["MEAN_MOTION"] * math.tau / 1440,
        node_rad=math.radians(values["RA_OF_ASC_NODE"]),
    )
    return elements.satrec()


def _value(field: str, cell: str) -> float:
    value = number(cell)
    if value is None:
        raise InputError(f"{field} must be a number, not {cell[:40]!r}")
    require(field, value, *_RANGES[field])
    return value


def _epoch(cell: str) -> datetime:
    text = cell.upper()
    try:
        if by_day := re.fullmatch(r"((?:19|20)\d\d)-([0-3]\d\d)(T\d\d:\d\d:\d\d.*)", text):
            year, day, clock = by_day.groups()
            return datetime.fromisoformat(f"{year}-01-01{clock}") + timedelta(int(day) - 1)
        # A spreadsheet may drop the seconds, and each of them is 7 km of orbit.
        if re.match(r"(19|20)\d\d-\d\d-\d\d[T ]\d\d:\d\d:\d\d", text):
            return datetime.fromisoformat(text)
    except ValueError:
        pass
    raise InputError(f"EPOCH must be a time like 2024-05-09T08:48:19.9, not {cell[:40]!r}")
