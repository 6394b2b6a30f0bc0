"""The movement and event files of the ONE simulator, as tables."""

import io
import re
from collections.abc import Sequence
from itertools import starmap
from pathlib import Path

from desim.core.errors import InputError, require
from desim.formats.tables.files import FilePath, read_text, within
from desim.formats.tables.rows import Table
from desim.formats.tables.table import SPREADSHEETS, Numbered, grid, refuse_layer

_BOUNDS = r"([+-]?\d++\.?\d*+(?:[eE][+-]?\d+)?(?: |$)){6,8}$"  # of time, x, y and perhaps z
_EVENT = r"[\d.eE+]+ (C|CONN|S|DE|A|DR|R) \S+ "


def movement_table(
    path: FilePath, limit: int, encoding: str | None, layer: str | None
) -> tuple[Table, list[float]] | None:
    """An external movement file, with the time, x and y that the ONE counts from; or else None."""
    if not (lines := _lines(path, _BOUNDS, encoding, layer)):
        return None
    _, bounds = next(lines)
    columns = ["time_s", "node", "x_m", "y_m"]
    rows = grid(((line, fields[:4]) for line, fields in lines), columns, limit, "line")
    return Table(columns, rows), list(map(float, bounds[:6:2]))


def events_table(
    path: FilePath, nodes: Sequence[str], limit: int, encoding: str | None, layer: str | None
) -> Table | None:
    """The messages that an external events file creates; None for any other file."""
    if not (lines := _lines(path, _EVENT, encoding, layer)):
        return None
    columns = ["time_s", "source", "destination", "size_bytes"]
    hosts = set(nodes)

    def node(host: str) -> str:
        """The ONE numbers its hosts from 0, and ignores a prefix such as the p of p12."""
        address = re.fullmatch(r"(\D*)(\d{1,9})", host)
        if not address or (address[1] and host in hosts):
            return host
        require(f"host {host}", int(address[2]), 0, len(nodes) - 1)
        return nodes[int(address[2])]

    def message(line: int, fields: list[str]) -> tuple[int, list[str]]:
        with within(f"line {line}"):
            match fields:
                case [time, "C", _, source, destination, size, *reply] if reply in ([], ["0"]):
                    size += "B" * size.endswith(("k", "M", "G"))
                    return line, [time, node(source), node(destination), size]
                case [_, "C", _, _, _, _, _]:
                    raise InputError("desim sends no replies; remove the reply's size")
                case [_, kind, *_] if kind != "C":
                    raise InputError(
                        f"{kind[:20]} lines cannot be obeyed, as desim works out contacts, "
                        "transfers and drops itself; keep only the C lines"
                    )
            raise InputError("not an event; write it like 30 C M1 p0 p7 500k")

    return Table(columns, grid(starmap(message, lines), columns, limit, "line"))


def _lines(path: FilePath, first: str, encoding: str | None, layer: str | None) -> Numbered | None:
    """The fields of each line but for comments, if the first line fits the pattern `first`."""
    if Path(path).suffix.lower() in SPREADSHEETS:
        return None
    text = read_text(path, encoding)
    opening = re.search(r"(?m)^[ \t]*[^#\s].*", text)
    if not (opening and re.match(first, " ".join(opening[0][:500].split()))):
        return None
    refuse_layer(layer)
    lines = enumerate(map(str.split, io.StringIO(text)), 1)
    return ((line, fields) for line, fields in lines if fields and fields[0][0] != "#")
