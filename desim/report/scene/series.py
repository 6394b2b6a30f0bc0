"""Values that change in steps during a run: those that nodes recorded, and some that follow."""

from typing import Any

import numpy as np
import pandas as pd

from desim.core.units import Array
from desim.report.scene.scene import Scene

MOST_SERIES = 24  # that a report draws
_DELAY_BINS = 60


def time_series(scene: Scene) -> dict[str, pd.DataFrame]:
    """Each chart's rows, by its name. A `value` holds from `time_s` until its `node`'s next row."""
    charts = {}
    if len(slots := scene.user_slots):
        covered = 100 * slots.groupby("start_s")["covered"].mean()
        charts["users_covered_pct"] = _rows({"all users": covered})
    for link, rows in scene.area.table("offered", "link", "time_s", "rate_mbps").groupby("link"):
        charts[f"{link} offered_mbps"] = _rows({link: rows.set_index("time_s")["rate_mbps"]})
    if len(messages := scene.messages):
        events = {"created": messages["created_s"], "delivered": messages["delivered_s"]}
        counts = {name: _so_far(times_s.value_counts()) for name, times_s in events.items()}
        charts["messages_so_far"] = _rows(counts)
        bin_s = scene.end_s / _DELAY_BINS
        delays_s = messages.groupby(messages["created_s"] // bin_s * bin_s)["latency_s"]
        lines = {"mean": delays_s.mean(), "longest": delays_s.max()}
        charts["delay_by_time_of_creation_s"] = _rows(lines)
    slots = scene.table("backhaul").reindex(columns=["time_s", "choice", "carried_mbit"])
    if len(slots := slots[slots["carried_mbit"] > 0].set_index("time_s")):
        nodes = slots["choice"].mask(
            slots["choice"].isin(scene.with_role("satellite")), "satellites"
        )
        by_node = slots["carried_mbit"].groupby(nodes.to_numpy())
        charts["backhaul_so_far_mbit"] = _rows({node: _so_far(mbit) for node, mbit in by_node})
    if len(recorded := scene.table("series")):
        charts |= {str(name): rows.drop(columns="name") for name, rows in recorded.groupby("name")}
    return charts


def _so_far(amounts: pd.Series[Any]) -> pd.Series[Any]:
    """The running total from 0, of amounts by their time."""
    from_zero: pd.Series[Any] = pd.concat([pd.Series([0], [0.0]), amounts])
    return from_zero.groupby(level=0).sum().cumsum()


def _rows(lines: dict[Any, pd.Series[Any]]) -> pd.DataFrame:
    values: pd.Series[Any] = pd.concat(lines, names=["node", "time_s"])
    return values.rename("value").reset_index()


def message_path(scene: Scene, message: int) -> Array:
    """East and north of a message's holder, at both ends of each hop that is on the map."""
    hops = scene.table("hops").query(f"message == {message}")
    ends = hops[["sender", "start_s", "receiver", "end_s"]].to_numpy().reshape(-1, 2)
    on_map = [(node, time_s) for node, time_s in ends if node in scene.on_ground]
    return np.array([scene.trace.position(*end)[:2] for end in on_map]).reshape(-1, 2)
