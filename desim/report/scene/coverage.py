"""Where on the map the users were covered."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from desim.report.scene.tracks import TracedPath

_CELLS_ACROSS = 24
_LEAST_CELL_M = 10.0


class Coverage(NamedTuple):
    """The squares that users were in: `x_m` and `y_m` of each centre, and the covered `share`."""

    cell_m: float
    cells: pd.DataFrame


def map_coverage(slots: pd.DataFrame, tracks: Mapping[str, TracedPath]) -> Coverage:
    """From a row for each user's slot, which says whether it was `covered`."""
    times_s = slots["start_s"].to_numpy(float)
    points_m = np.zeros((len(slots), 2))
    for user, rows in slots.groupby("node").indices.items():
        points_m[rows] = tracks[str(user)].at(times_s[rows]).points
    cell_m = max(np.ptp(points_m, axis=0).max() / _CELLS_ACROSS, _LEAST_CELL_M)
    centres_m = pd.DataFrame((points_m // cell_m + 0.5) * cell_m, columns=["x_m", "y_m"])
    covered = centres_m.assign(share=slots["covered"].to_numpy(float))
    return Coverage(float(cell_m), covered.groupby(["x_m", "y_m"], as_index=False).mean())


def uncovered_spells(slots: pd.DataFrame) -> pd.DataFrame:
    """`node`, `start_s` and `end_s` of each unbroken spell without coverage."""
    slots = slots.sort_values(["node", "start_s"])
    state = slots[["node", "covered"]]
    spell = (state != state.shift()).any(axis="columns").cumsum()
    spells = slots[slots["covered"] == 0].groupby(spell)
    return spells.agg({"node": "first", "start_s": "first", "end_s": "last"})
