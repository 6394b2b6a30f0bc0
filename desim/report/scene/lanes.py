"""Lays a schedule out in lanes, and spreads overlapping bars over levels so that none is hidden."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from desim.core.units import Array

_MARGIN_S = 1e-6  # bars that only touch do not overlap
_SIDE_ACTIVITIES = "transmit", "backhaul", "storm", "fade"  # these go below a node's main work


class Lane(NamedTuple):
    """A row of the Gantt chart."""

    name: str
    levels: int
    is_shared: bool  # by a whole constellation


def arrange(
    schedule: pd.DataFrame, nodes: Sequence[str], satellites: Collection[str]
) -> tuple[list[Lane], pd.DataFrame]:
    """The lanes, and the schedule's rows with the `lane` and `level` of each.

    Each of `nodes` gets a lane, `satellites` share one, and other nodes are left out.
    """
    rows_of = schedule.groupby("node").indices
    start_s = schedule["start_s"].to_numpy(float)
    end_s = schedule["end_s"].to_numpy(float)
    activity = schedule["activity"].to_numpy()
    lane = np.full(len(schedule), -1)
    level = np.zeros(len(schedule), int)
    lanes: list[Lane] = []

    def add_lane(name: str, rows: Array, levels: Array, is_shared: bool) -> None:
        lane[rows] = len(lanes)
        level[rows] = levels
        lanes.append(Lane(name, int(levels.max(initial=0)) + 1, is_shared))

    for name in nodes:
        rows = np.asarray(rows_of.get(name, []), int)
        levels = _levels_by_activity(start_s[rows], end_s[rows], activity[rows])
        add_lane(name, rows, levels, is_shared=False)
    if satellites:
        rows = np.flatnonzero(schedule["node"].isin(satellites))
        levels = _first_free_levels(start_s[rows], end_s[rows])
        add_lane(f"{len(satellites)} satellites", rows, levels, is_shared=True)
    return lanes, schedule.assign(lane=lane, level=level)[lane >= 0]


def _levels_by_activity(start_s: Array, end_s: Array, activity: Array) -> Array:
    """Each activity keeps to one level: the first that is free, the longest choosing first."""
    level = np.full(len(activity), -1)
    codes, names = pd.factorize(activity)
    is_side = np.array([name in _SIDE_ACTIVITIES for name in names], bool)
    total_s = np.bincount(codes, end_s - start_s)
    for code in np.lexsort((-total_s, is_side)):
        ours = codes == code
        free = 0
        while _overlap(start_s, end_s, ours, level == free):
            free += 1
        level[ours] = free
    return level


def _overlap(start_s: Array, end_s: Array, ours: Array, theirs: Array) -> bool:
    begun = np.sort(start_s[theirs]).searchsorted(end_s[ours] - _MARGIN_S)
    ended = np.sort(end_s[theirs]).searchsorted(start_s[ours] + _MARGIN_S)
    return bool((begun > ended).any())


def _first_free_levels(start_s: Array, end_s: Array) -> Array:
    """Each bar takes the first level that is free when it starts."""
    level = np.zeros(len(start_s), int)
    busy_until_s: dict[int, float] = {}
    for row in np.argsort(start_s, kind="stable"):
        free = (number for number, until_s in busy_until_s.items() if until_s <= start_s[row])
        level[row] = next(free, len(busy_until_s))
        busy_until_s[level[row]] = end_s[row]
    return level
