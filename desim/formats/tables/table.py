"""Named columns of text, from CSV, spreadsheets and JSON as people save them."""

import csv
import io
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise, starmap, zip_longest
from pathlib import Path
from textwrap import shorten
from typing import NamedTuple

import numpy as np

from desim.core.errors import InputError
from desim.core.names import unique
from desim.formats.tables.files import FilePath, clean, existing, is_json, parse_json, read_text
from desim.formats.tables.rows import Grid, Row, Table

SPREADSHEETS = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 50  # how far down the header may be
_MAX_COLUMNS = 2_000
_MAX_CELLS = 50_000_000

type Known = Callable[[list[str]], int]  # how many of these headings a reader can use
type Numbered = Iterator[tuple[int, list[str]]]  # the number and the cells of each row


class _Record(NamedTuple):
    """A row of a file, before the header is known."""

    line: int
    cells: list[str]

    @property
    def texts(self) -> list[str]:
        return [clean(cell) for cell in self.cells]


def read_table(
    path: FilePath, known: Known, limit: int, encoding: str | None, layer: str | None
) -> Table:
    """The table in a spreadsheet, a CSV file or a JSON array, of at most `limit` rows."""
    if Path(path).suffix.lower() in SPREADSHEETS:
        return sheet_table(path, known, limit, layer)
    refuse_layer(layer)
    text = read_text(path, encoding)
    if is_json(path, text):
        return json_table(parse_json(text), known, limit)
    return csv_table(text, known, limit)


def csv_table(text: str, known: Known, limit: int) -> Table:
    """A table whose separator and header are those that give the most `known` columns."""
    if text.lstrip().startswith("<"):
        raise InputError("a web page or XML, not a table; download the data itself, or save as CSV")

    def likeness(separator: str) -> tuple[int, ...]:
        top = _top(_csv_records(text[:100_000], separator, strict=False))
        return max((_likeness(record, known) for record in top), default=())

    separator = max(_SEPARATORS, key=likeness)
    return _table(_csv_records(text, separator, strict=True), known, limit, "line")


def json_table(document: object, known: Known, limit: int) -> Table:
    """A table from an array of objects, or from an array of rows under a header."""
    if isinstance(document, list) and all(isinstance(row, list) for row in document):
        return _table(_as_text(document), known, limit, "row")
    return records_table(document, "entry", limit)


def records_table(records: object, item: str, limit: int) -> Table:
    """A table from a list of JSON objects, each of which messages call an `item`."""
    if not isinstance(records, list) or not all(isinstance(one, dict) for one in records):
        raise InputError(f"expected a list with one JSON object for each {item}")
    check_length(records, limit)
    headings = {key: clean(key) for key in dict.fromkeys(chain.from_iterable(records))}
    rows = [
        Row(f"{item} {number}", {headings[key]: value for key, value in record.items()})
        for number, record in enumerate(records, 1)
    ]
    columns = list(dict.fromkeys(headings.values()))
    return Table(columns, rows, _tags(columns, columns))


def choose_layer(names: Sequence[str], likely: Sequence[str], layer: str | None) -> str:
    """The sheet or layer that the user named, or else the only one that is `likely`."""
    if layer is None and len(likely) == 1:
        return likely[0]
    for name in names:
        if layer is not None and clean(name).casefold() == clean(layer).casefold():
            return name
    problem = "several sheets or layers" if layer is None else f"no sheet or layer named {layer!r}"
    choices = likely if likely and layer is None else names
    raise InputError(f"{problem}; set layer to one of: {shorten(', '.join(choices), 600)}")


def refuse_layer(layer: str | None) -> None:
    """Refuse the choice of a sheet or layer, for a kind of file that has none."""
    if layer is not None:
        raise InputError(f"this kind of file has no sheets or layers; leave out layer={layer}")


def check_length(rows: Sequence[object], limit: int) -> None:
    """Refuse more than `limit` rows."""
    if len(rows) > limit:
        raise InputError(f"more than the limit of {limit:,} entries; keep only those you need")


def is_tag(cell: str) -> bool:
    """Whether the text is a tag of the Humanitarian Exchange Language, such as `#geo+lat`."""
    return bool(re.fullmatch(r"#[a-z]\w*( ?\+\w+)*", cell[:200], re.IGNORECASE))


def sheet_table(path: FilePath, known: Known, limit: int, layer: str | None) -> Table:
    """The table on the sheet named `layer`, or else on the one sheet that has `known` columns."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    sheets = {}
    try:
        with CalamineWorkbook.from_path(existing(path)) as book:
            for about in book.sheets_metadata:
                if about.typ == SheetTypeEnum.WorkSheet:  # and not a chart
                    sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
                    rows = sheet.to_python(skip_empty_area=False)
                    sheets[about.name] = list(_as_text(rows))
    except (CalamineError, OSError) as error:
        raise InputError(f"not a spreadsheet that opens ({clean(error)}); save it again") from None
    scores = {
        name: max(known(cells) for _, cells in records[:_TITLE_ROWS])
        for name, records in sheets.items()
        if records
    }
    if not scores:
        raise InputError("the file is empty")
    enough = min(2, max(scores.values()))  # a page of notes may have one word that fits
    likely = [name for name, score in scores.items() if score >= enough]
    return _table(iter(sheets[choose_layer(list(sheets), likely, layer)]), known, limit, "row")


def _as_text(rows: Iterable[Sequence[object]]) -> Numbered:
    """The rows of a sheet or a JSON array that are not empty."""
    for line, values in enumerate(rows, 1):
        if any(cells := list(map(clean, values))):
            yield line, cells


def _csv_records(text: str, separator: str, *, strict: bool) -> Numbered:
    """The rows that are not empty, each with the line that it starts on."""
    lines = io.StringIO(text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(map(clean, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: not valid CSV ({error}); check its quotes") from None


def _top(records: Numbered) -> list[_Record]:
    """The rows that could be the header."""
    top = list(starmap(_Record, islice(records, _TITLE_ROWS)))
    for line, cells in top:
        if len(cells) > _MAX_COLUMNS:
            raise InputError(f"row {line}: over the limit of {_MAX_COLUMNS:,} columns")
    return top


def _table(records: Numbered, known: Known, limit: int, unit: str) -> Table:
    """The rows under the header. Messages call each of them a `unit`."""
    top = _top(records)
    header = _find_header(top, known)
    below = [record for record in top if record.line > header.line]
    columns = unique(name or f"column {number}" for number, name in enumerate(header.texts, 1))
    tags = below.pop(0) if below and _is_tag_row(below[0]) else header
    body = (record for record in chain(below, records) if record[1] != header.cells)
    rows = grid(body, columns, limit, unit)
    return Table(columns, rows, _tags(columns, tags.texts) if _is_tag_row(tags) else {})


def grid(records: Numbered, columns: list[str], limit: int, unit: str) -> Grid:
    """Numbered rows under known columns. Refuses one that an unquoted 2,024 has shifted."""
    width = len(columns)
    lines = array("q")
    widths = array("q")
    overflowing = []
    flat: list[str] = []
    for line, cells in islice(records, limit + 1):
        widths.append(len(cells))
        if len(cells) != width:
            if any(map(clean, cells[width:])):
                overflowing.append(len(lines))
            check_length(flat, _MAX_CELLS)
            cells = (cells + [""] * width)[:width]
        lines.append(line)
        flat += cells
    check_length(lines, limit)
    # Empty cells past the header are harmless only if every row has as many.
    is_shifted = np.array(widths) > max(width, min(widths, default=0))
    is_shifted[overflowing] = True
    for index in np.flatnonzero(is_shifted):
        raise InputError(
            f"{unit} {lines[index]}: {widths[index]} cells under a header of {width}; "
            "put quotes round any value that contains the separator"
        )
    return Grid(columns, np.array(flat, object).reshape(-1, width), np.array(lines), unit)


def _find_header(top: list[_Record], known: Known) -> _Record:
    if not top:
        raise InputError("no header row; the first row must name the columns")
    best = max(top, key=lambda record: _likeness(record, known))
    for upper, lower in pairwise(top):
        if lower is best and _is_tag_row(lower) and len(upper.cells) == len(lower.cells):
            return upper
        if best in (upper, lower):  # a header of two rows, as merged cells leave it
            pairs = zip_longest(upper.texts, lower.texts, fillvalue="")
            both = _Record(lower.line, [low or high for high, low in pairs])
            if known(both.texts) > known(best.texts) and not _is_tag_row(lower):
                return both
    return best


def _likeness(record: _Record, known: Known) -> tuple[int, ...]:
    """Ranks rows by how much they look like the header."""
    texts = record.texts
    words = sum(bool(re.match(r"[^\W\d]", text)) for text in texts)
    return sum(map(bool, texts)) > 1, known(texts), words, -record.line


def _is_tag_row(record: _Record) -> bool:
    texts = record.texts
    return sum(map(is_tag, texts)) > 1 and not any(text[:1].isdigit() for text in texts)


def _tags(columns: list[str], cells: list[str]) -> dict[str, str]:
    return {column: cell for column, cell in zip(columns, cells, strict=False) if is_tag(cell)}
