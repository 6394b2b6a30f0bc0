"""Packs data into the page: rounded, compressed, and each distinct part only once."""

import base64
import json
import math
import zlib

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from desim.report.charts import LineChart
from desim.report.style import policy_look

_TICKS_PER_S = 10_000


class Payloads:
    """Data by number, for `unpack` in the page's script."""

    def __init__(self) -> None:
        self.packed: list[str] = []
        self._numbers: dict[str, int] = {}

    @property
    def size(self) -> int:
        """The bytes that the payloads add to the page."""
        return sum(map(len, self.packed))

    def add(self, content: object) -> int:
        """The number of the payload that holds this."""
        text = json.dumps(content, separators=(",", ":"), allow_nan=False)
        if text not in self._numbers:
            self._numbers[text] = len(self.packed)
            self.packed.append(base64.b64encode(zlib.compress(text.encode())).decode())
        return self._numbers[text]


def pack_chart(chart: LineChart, is_lower_better: bool = False) -> dict[str, object]:
    """A line chart, with the look of each policy's line."""
    lines = []
    for policy, rows in chart.lines.items():
        names = "x", "mean", "low", "high"
        columns = {name: pack_numbers(row, 6) for name, row in zip(names, rows, strict=False)}
        lines.append({"policy": policy, **policy_look(policy)._asdict(), **columns})
    titles = {"x": chart.x_title, "y": chart.y_title}
    return titles | {"size": chart.y_unit, "lines": lines, "is_lower_better": is_lower_better}


def pack_table(frame: pd.DataFrame, digits: int = 7) -> dict[str, object]:
    """A table by columns, for `rowsOf` in the page's script."""
    columns: dict[str, object] = {}
    for name, column in frame.items():
        if not pd.api.types.is_numeric_dtype(column):
            codes, texts = pd.factorize(column)
            columns[str(name)] = {"texts": list(map(str, texts)), "codes": codes.tolist()}
        elif name in ("time_s", "start_s", "end_s"):
            columns[str(name)] = pack_times(column)
        else:
            columns[str(name)] = pack_numbers(column, digits)
    return columns


def pack_times(times_s: ArrayLike) -> dict[str, object]:
    """As steps from one to the next, which compress far better."""
    ticks = (np.asarray(times_s, float) * _TICKS_PER_S).round().astype(np.int64)
    return {"steps": np.diff(ticks, prepend=0).tolist(), "per_s": _TICKS_PER_S}


def pack_numbers(values: ArrayLike, digits: int = 7) -> list[float | None]:
    """Rounded to significant digits, with None for what is not finite."""
    distinct, where = np.unique(np.asarray(values, float), return_inverse=True)
    rounded = np.array([_rounded(value, digits) for value in distinct.tolist()], object)
    return list(rounded[where])


def _rounded(value: float, digits: int) -> float | None:
    if value.is_integer():
        return int(value)
    return float(f"{value:.{digits}g}") if math.isfinite(value) else None
