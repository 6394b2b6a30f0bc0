"""Orbit mean-elements messages (OMM), as CSV, JSON, XML or lines of keywords (KVN)."""

import math
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from xml.etree import ElementTree

from sgp4.api import Satrec

from desim.core.errors import InputError, require
from desim.formats.tables.files import FilePath, is_json, parse_json, within
from desim.formats.tables.numbers import number
from desim.formats.tables.table import Row, Table, csv_table, records_table
from desim.formats.tle import ElementSet, other_theory
from desim.models.orbits import MAX_SATELLITES, Elements, sgp4_days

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


def omm_sets(path: FilePath, text: str) -> Iterator[ElementSet]:
    """Each set in the text. A corrupt one is an error that names the satellite and its place."""
    table = _table(path, text)
    fields = {_field(column): column for column in table.columns}
    for row in table.rows:
        cells = {field: row.cell(column) for field, column in fields.items()}
        catalogue = cells.get("NORAD_CAT_ID", "")
        name = cells.get("OBJECT_NAME") or f"NORAD {catalogue or 'unknown'}"
        if obstacle := _obstacle(cells):
            yield ElementSet(name, catalogue, None, obstacle)
        else:
            _check_fields(fields)
            yield ElementSet(name, catalogue, _satrec(row, name, cells))
    if fields and not table.rows:
        _check_fields(fields)


def _table(path: FilePath, text: str) -> Table:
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


def _obstacle(cells: dict[str, str]) -> str:
    """Why these are no elements for SGP4, or nothing if they are."""
    for field, allowed in _FOR_SGP4.items():
        if (value := cells.get(field)) and value.upper() not in allowed:
            return f"{field} is {value[:40]}"
    return other_theory(cells.get("EPHEMERIS_TYPE", ""))


def _satrec(row: Row, name: str, cells: dict[str, str]) -> Satrec:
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
