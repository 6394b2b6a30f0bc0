"""Tables as CSV files that come back exactly, and whose text a spreadsheet will not run."""

import csv
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from desim.core.errors import InputError

_FORMULA = re.compile(r"\s*[=+\-@'\t\r]")  # with the guard itself, so that reading can undo it
_CHUNK_ROWS = 50_000


def column_types(frame: pd.DataFrame) -> dict[str, str]:
    """What `read_csv` needs to give each column its type again."""
    return {
        str(name): "text" if _is_text(column) else str(column.dtype)
        for name, column in frame.items()
    }


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a table. Formatting each distinct value once is three times as fast as `to_csv`."""
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(map(_text_cell, frame)) + "\n")
        for start in range(0, len(frame), _CHUNK_ROWS):
            chunk = frame.iloc[start : start + _CHUNK_ROWS]
            columns = [_cells(column) for _, column in chunk.items()]
            file.write("\n".join(map(",".join, zip(*columns, strict=True))) + "\n")


def read_csv(path: Path, types: Mapping[str, str], rows: int) -> pd.DataFrame:
    """Read a table that must have these columns and this many rows."""
    text = [name for name, kind in types.items() if kind == "text"]
    dtypes: dict[Any, Any] = {name: str if name in text else kind for name, kind in types.items()}
    blanks: dict[Any, Any] = {name: [""] for name in types if name not in text}
    try:
        frame: pd.DataFrame = pd.read_csv(
            path, dtype=dtypes, keep_default_na=False, na_values=blanks
        )
        if list(frame) != list(types) or len(frame) != rows:
            raise ValueError("its columns or its number of rows differ from the manifest's")
    except (ValueError, csv.Error) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{path} is not as desim wrote it ({cause}); run the experiment again"
        ) from None
    for name in text:
        if any(value.startswith("'") for value in frame[name].unique()):
            frame[name] = frame[name].str.removeprefix("'")
    return frame


def _is_text(column: pd.Series[Any]) -> bool:
    return not pd.api.types.is_numeric_dtype(column)


def _cells(column: pd.Series[Any]) -> list[str]:
    codes, values = pd.factorize(column.to_numpy())
    format_value: Callable[[Any], str] = _text_cell if _is_text(column) else str
    plain = values if values.dtype == np.float32 else values.tolist()  # keeps singles short
    cells: list[str] = np.array([*map(format_value, plain), ""], object)[codes].tolist()
    return cells


def _text_cell(value: object) -> str:
    text = str(value)
    text = "'" + text if _FORMULA.match(text) else text
    return '"' + text.replace('"', '""') + '"' if re.search('[,;"\t\r\n]', text) else text
