"""One traced run: its schedule, its energy timelines, and any node's state at any time."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from desim.core.errors import require, unknown
from desim.core.units import Array


class State(NamedTuple):
    """A node at one moment."""

    activities: tuple[str, ...]
    place: str
    available: bool
    battery_j: float
    x_m: float
    y_m: float
    z_m: float


class Trace:
    """`table(name)` gives this run's rows of any traced table, such as `choices` or `tracks`."""

    def __init__(self, policy: str, run: int, table: Callable[[str], pd.DataFrame]) -> None:
        self.policy = policy
        self.run = run
        self.table = cache(table)
        self._track = cache(self._read_track)

    @property
    def nodes(self) -> list[str]:
        """The names of the run's nodes."""
        return self.table("nodes")["node"].tolist()

    @cached_property
    def end_s(self) -> float:
        """When the run ended."""
        return float(self.table("nodes")["end_s"].max())

    def schedule(self, node: str | None = None) -> pd.DataFrame:
        """A row per activity, of one node or of all."""
        return self.table("schedule") if node is None else self._of("schedule", node)

    def energy(self, node: str) -> pd.DataFrame:
        """The energy timeline: `time_s`, `battery_j`, and a column `<activity>_w` per activity.

        The charge is linear between rows. The power holds until the next row, and is negative
        while it charges. Energy that is taken at an instant gives two rows of the same time.
        """
        rows = self.schedule(node)
        battery = self._of("nodes", node).iloc[0]
        start_s = rows["start_s"].to_numpy(float)
        end_s = rows["end_s"].to_numpy(float)
        joules = (rows["energy_j"] - rows["charged_j"]).to_numpy(float)
        is_instant = start_s == end_s
        watts = np.divide(joules, end_s - start_s, out=np.zeros(len(rows)), where=~is_instant)

        times_s = np.unique(np.concatenate([[0, self.end_s], start_s, end_s]))
        starts = times_s.searchsorted(start_s)
        ends = times_s.searchsorted(end_s)

        def sum_at(moments: Array, values: Array) -> Array:
            return np.bincount(moments, values, len(times_s))

        def sum_in_progress(values: Array) -> Array:
            return (sum_at(starts, values) - sum_at(ends, values)).cumsum()

        def power_w(watts: Array) -> Array:
            is_on = sum_in_progress(watts != 0) > 0  # else rounding would leave a trickle
            return np.where(is_on, sum_in_progress(watts), 0.0)

        powers = {
            f"{activity}_w": power_w(watts * (rows["activity"] == activity).to_numpy(bool))
            for activity in rows["activity"][watts != 0].unique()
        }
        instant_j = sum_at(starts, joules * is_instant)
        since_last_j = np.append(0, power_w(watts)[:-1] * np.diff(times_s))
        battery_j = battery["initial_j"] - (since_last_j + instant_j).cumsum()
        after = pd.DataFrame({"time_s": times_s, "battery_j": battery_j, **powers})
        before = after.assign(battery_j=battery_j + instant_j)[instant_j != 0]
        timeline = pd.concat([before, after]).sort_index(kind="stable").reset_index(drop=True)
        timeline["battery_j"] = timeline["battery_j"].clip(0, battery["capacity_j"])
        return timeline

    def position(self, node: str, time_s: float) -> tuple[float, float, float]:
        """Metres east, north and up, interpolated along the stored track."""
        require("time_s", time_s, 0, self.end_s)
        times_s, *axes = self._track(node)
        x, y, z = (float(np.interp(time_s, times_s, axis)) for axis in axes)
        return x, y, z

    def state(self, node: str, time_s: float) -> State:
        """What a node is doing at a moment, where it is, and its charge."""

        def current(name: str) -> pd.DataFrame:
            rows = self._of(name, node)
            return rows[(rows["start_s"] <= time_s) & (time_s < rows["end_s"])]

        position = self.position(node, time_s)
        timeline = self.energy(node)
        doing = current("schedule")
        is_available = current("outages").empty
        place = next(filter(None, doing["place"]), "")
        battery_j = float(np.interp(time_s, timeline["time_s"], timeline["battery_j"]))
        return State(tuple(doing["activity"]), place, is_available, battery_j, *position)

    def _read_track(self, node: str) -> Array:
        rows = self._of("tracks", node).sort_values("time_s", kind="stable")
        return rows[["time_s", "x_m", "y_m", "z_m"]].to_numpy(float).T.copy()

    def _of(self, name: str, node: str) -> pd.DataFrame:
        if node not in self.nodes:
            raise unknown("node", node, self.nodes)
        frame = self.table(name)
        return frame[frame["node"] == node].reset_index(drop=True)
