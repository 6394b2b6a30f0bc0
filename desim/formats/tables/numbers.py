"""Numbers and coordinates as people write them: read right or refused, never guessed."""

import re
from collections.abc import Iterable
from itertools import islice

import numpy as np

from desim.core.errors import InputError
from desim.core.units import Array
from desim.formats.tables.rows import Rows, raw_cells

# Not NFKC, which would turn the footnote mark in 120² into a digit.
_PLAIN = str.maketrans("０１２３４５６７８９，．－−–’′″º˚٫٬", "0123456789,.---''\"°°.'")
_BLANKS = {"", "-", "--", "—", "?", "n/a", "#n/a", "na", "nan", "none", "null", "unknown", "不明"}
_PEOPLE = (
    "people|persons?|evacuees?|residents?|inhabitants?|individuals?|pax|personas?|habitantes|"
    "hab|personnes?|habitants?|pessoas?|persone|personen|einwohner|orang|jiwa|kişi|чел|人|名|명"
)
_GROUPED = r"[1-9]\d{0,2}(?P<group>[,. '])(?:\d{2,3}(?P=group))*\d{3}"  # India's 1,20,000 too
_COUNT = re.compile(
    rf"(?P<whole>{_GROUPED}|\d+)(?P<zeros>[.,]0+)? ?(?:(?:{_PEOPLE})\.?)?", re.IGNORECASE
)
_NUMBER = re.compile(
    rf"(?P<sign>[+-]?)(?P<whole>\d*|{_GROUPED})(?:(?P<point>[.,])(?P<part>\d*))?"
    r"(?P<power>[eE][+-]?\d{1,2})?"
)
_PART = r"\d+(?:[.,]\d+)?"
_SECONDS = rf"(?P<seconds>{_PART}) ?(?:\"|''|秒)?"
_ANGLE = re.compile(
    rf"(?P<before>[NSEW-]?) ?(?P<degrees>{_PART}) ?"
    rf"(?:[°:度 ] ?(?:(?P<minutes>{_PART}) ?(?:[':分 ] ?(?:{_SECONDS})?)?)?)?"
    r" ?(?P<after>[NSEW]?)"
)
_SIMPLE = re.compile(r"-?[0-9]{1,20}(\.[0-9]+)?")  # most cells, which need none of the above
_DOUBTFUL = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # a thousand times more, if it is grouped
_LONGEST = 40  # characters


def is_blank(cell: str) -> bool:
    """Whether the cell is empty, or says that its value is not known."""
    return cell.translate(_PLAIN).casefold() in _BLANKS


def head_count(cell: str, decimal_mark: str) -> int:
    """A whole number of people, from a file whose fractions follow `decimal_mark`."""
    text = cell.translate(_PLAIN)
    match = _COUNT.fullmatch(text) if len(text) <= _LONGEST else None
    if not match or (match["zeros"] or decimal_mark)[0] != decimal_mark:
        raise InputError(f"{cell[:_LONGEST]!r} is not a whole number of people; write digits alone")
    whole = match["whole"]
    if whole.count(decimal_mark) == 1:
        raise InputError(
            f"{cell!r} may be a fraction, as this file's decimal mark is {decimal_mark!r}; "
            "write a whole number in digits alone"
        )
    return int(re.sub(r"\D", "", whole))


def number(cell: str) -> float | None:
    """A number in which a lone point or comma is the decimal mark, or else None."""
    if _SIMPLE.fullmatch(cell):
        return float(cell)
    text = cell.translate(_PLAIN)
    match = _NUMBER.fullmatch(text) if len(text) <= _LONGEST else None
    if not match or not (match["whole"] or match["part"]):
        return None
    if match["group"] and match["group"] == match["point"]:
        return None
    whole = re.sub(r"\D", "", match["whole"])
    return float(f"{match['sign']}{whole}.{match['part'] or 0}{match['power'] or ''}")


def plain_numbers(rows: Rows, columns: list[str]) -> Array | None:
    """The numbers in some columns, if each cell is empty or written as a program writes numbers."""
    if _table_mark(rows) == ",":
        return None
    cells = np.column_stack([raw_cells(rows, column) for column in columns])
    try:
        values = np.where(cells == "", "nan", cells).astype(float)
    except ValueError:
        return None
    return None if np.isinf(values).any() else values


def read_numbers(rows: Rows, columns: list[str], unit: str = "") -> Array:
    """The numbers in some columns, with NaN for blanks. A cell may end in the pattern `unit`.

    The other cells show whether 1,234 has a decimal mark or a thousands separator.
    """
    if (plain := plain_numbers(rows, columns)) is not None:
        return plain
    cells = [row.cell(column) for row in rows for column in columns]
    ending = re.compile(f" ?({unit})$", re.IGNORECASE)
    distinct = {cell: ending.sub("", cell) for cell in dict.fromkeys(cells)}
    mark = _decimal_mark(distinct.values()) or _table_mark(rows)
    values = {}
    for cell, text in distinct.items():
        try:
            values[cell] = _measurement(text, mark)
        except InputError as error:
            row, column = divmod(cells.index(cell), len(columns))
            raise InputError(f"{rows[row].place}, {columns[column]}: {error}") from None
    return np.array([values[cell] for cell in cells]).reshape(len(rows), len(columns))


def _table_mark(rows: Rows) -> str | None:
    """The decimal mark that the first rows show, in any column."""
    return _decimal_mark(row.cell(column) for row in islice(rows, 100) for column in row.values)


def _decimal_mark(texts: Iterable[str]) -> str | None:
    """The one decimal mark that the numbers use, if they show it."""
    telling = (text for text in texts if len(text) <= _LONGEST and not _DOUBTFUL.fullmatch(text))
    matches = map(_NUMBER.fullmatch, telling)
    marks = {match["point"] for match in matches if match and match["part"]}
    return marks.pop() if len(marks) == 1 else None


def _measurement(text: str, decimal_mark: str | None) -> float:
    if doubtful := _DOUBTFUL.fullmatch(text):
        separator = doubtful[1]
        if decimal_mark is None and separator == ",":
            raise InputError(
                f"{text!r} may be a fraction or a thousand times that; "
                "save the numbers with a decimal point and no thousands separator"
            )
        if separator != (decimal_mark or "."):
            text = text.replace(separator, "")
    value = number(text)
    if value is None and not is_blank(text):
        raise InputError(f"{text[:_LONGEST]!r} is not a number; correct it, or leave it blank")
    return np.nan if value is None else value


def coordinate(cell: str, hemispheres: str) -> float:
    """A number, or an angle such as 37°02'54"N. `hemispheres` is "NS" or "EW"."""
    if (plain := number(cell)) is not None:
        return plain
    text = cell.translate(_PLAIN).upper()
    if len(text) <= _LONGEST and (match := _ANGLE.fullmatch(text)):
        side = match["before"] + match["after"]
        *leading, last = filter(None, match.group("degrees", "minutes", "seconds"))
        parts = [float(part.replace(",", ".")) for part in (*leading, last)]
        sound = all(map(str.isdecimal, leading)) and all(part < 60 for part in parts[1:])
        if sound and side in ("", "-", *hemispheres):
            angle = sum(part / 60**place for place, part in enumerate(parts))
            return -angle if side in ("-", hemispheres[1]) else angle
    kind = "latitude" if hemispheres == "NS" else "longitude"
    raise InputError(f"{cell[:_LONGEST]!r} is not a {kind}; write it like 37.0483")
