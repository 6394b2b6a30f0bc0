"""Where nodes were, where satellites stood in the sky, and where users were covered."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from desim.core.units import Array

_SKY_STEP_S = 30  # a satellite's path is all but straight over this long
_ARC_POINTS = 161
_CELLS_ACROSS = 24
_LEAST_CELL_M = 10.0


class TracedPath(NamedTuple):
    """A node's positions, and the height of the ground below. All are linear between times."""

    time_s: Array
    x_m: Array
    y_m: Array
    z_m: Array
    ground_m: Array

    @property
    def points(self) -> Array:
        """A row of east and north for each time."""
        return np.column_stack([self.x_m, self.y_m])

    @property
    def height_m(self) -> Array:
        """The height over the ground."""
        return np.asarray(self.z_m - self.ground_m)

    @property
    def moves(self) -> bool:
        """Whether the node is ever somewhere else than where it starts."""
        return bool(np.ptp([self.x_m, self.y_m, self.z_m], axis=1).any())

    def at(self, times_s: Array) -> TracedPath:
        """The same track at other times."""
        return TracedPath(
            times_s, *(np.interp(times_s, self.time_s, values) for values in self[1:])
        )

    def until(self, end_s: float) -> TracedPath:
        """The track up to its first point at or after a time."""
        count = self.time_s.searchsorted(end_s) + 1
        return TracedPath(*(values[:count] for values in self))


class Pass(NamedTuple):
    """A satellite's track during one spell in which it is available."""

    satellite: str
    track: TracedPath


class Arc(NamedTuple):
    """A path across the sky."""

    time_s: Array
    azimuth_rad: Array
    elevation_deg: Array


def read_tracks(table: pd.DataFrame) -> dict[str, TracedPath]:
    """Each node's track. Where the table has no ground, that is level at 0 m."""
    values = table.reindex(columns=TracedPath._fields).to_numpy(float).T
    values = np.nan_to_num(values)
    rows_of = table.groupby("node", sort=False).indices
    return {name: TracedPath(*values[:, rows_of[name]]) for name in table["node"].unique()}


def find_passes(
    satellites: dict[str, TracedPath], outages: pd.DataFrame, end_s: float
) -> list[Pass]:
    """The spells between the satellites' outages, in order of rising."""
    away_s = outages[["start_s", "end_s"]].to_numpy(float)
    rows_of = outages.groupby("node").indices
    passes = []
    for name, track in satellites.items():
        changes_s = np.r_[0, away_s[rows_of.get(name, [])].ravel(), end_s]
        for rise_s, set_s in changes_s.reshape(-1, 2):
            if set_s > rise_s:
                between_s = track.time_s[(track.time_s > rise_s) & (track.time_s < set_s)]
                _, kept = np.unique(between_s // _SKY_STEP_S, return_index=True)
                passes.append(Pass(name, track.at(np.r_[rise_s, between_s[kept], set_s])))
    return sorted(passes, key=lambda one: one.track.time_s[0])


def sky_arc(track: TracedPath) -> Arc:
    """A track as seen from the map's origin, dense enough to draw smooth."""
    even_s = np.linspace(track.time_s[0], track.time_s[-1], _ARC_POINTS)
    dense = track.at(np.union1d(track.time_s, even_s))
    elevation_rad = np.arctan2(dense.z_m, np.hypot(dense.x_m, dense.y_m))
    return Arc(dense.time_s, np.arctan2(dense.x_m, dense.y_m), np.degrees(elevation_rad))


def map_coverage(
    slots: pd.DataFrame, tracks: Mapping[str, TracedPath]
) -> tuple[float, pd.DataFrame]:
    """The side of a square, and `x_m`, `y_m` and the covered `share` of each that users were in.

    `slots` has a row for each user's slot, which says whether it was `covered`.
    """
    times_s = slots["start_s"].to_numpy(float)
    points_m = np.zeros((len(slots), 2))
    for user, rows in slots.groupby("node").indices.items():
        points_m[rows] = tracks[str(user)].at(times_s[rows]).points
    cell_m = max(np.ptp(points_m, axis=0).max() / _CELLS_ACROSS, _LEAST_CELL_M)
    centres_m = pd.DataFrame((points_m // cell_m + 0.5) * cell_m, columns=["x_m", "y_m"])
    covered = centres_m.assign(share=slots["covered"].to_numpy(float))
    return float(cell_m), covered.groupby(["x_m", "y_m"], as_index=False).mean()


def uncovered_spells(slots: pd.DataFrame) -> pd.DataFrame:
    """`node`, `start_s` and `end_s` of each unbroken spell without coverage."""
    slots = slots.sort_values(["node", "start_s"])
    state = slots[["node", "covered"]]
    spell = (state != state.shift()).any(axis="columns").cumsum()
    spells = slots[slots["covered"] == 0].groupby(spell)
    return spells.agg({"node": "first", "start_s": "first", "end_s": "last"})
