"""Line charts of one run: values against time, and the ground between a site and its cell."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from desim.core.errors import unknown
from desim.report.charts import LineChart
from desim.report.figures.drawing import Key, add_key, add_titles
from desim.report.figures.metrics import draw_lines
from desim.report.figures.timeline import mark_events, time_axis
from desim.report.scene.scene import Scene
from desim.report.scene.series import time_series
from desim.report.style import BLUE, LINE_LOOKS, RELIEF_TINTS
from desim.report.words import label


def draw_series(ax: Axes, scene: Scene, name: str) -> None:
    """One of the run's `time_series`. Of many nodes, those with the highest peaks are drawn."""
    charts = time_series(scene)
    if name not in charts:
        raise unknown("series", name, charts)
    by_node = charts[name].groupby("node")
    nodes = [scene.only] if scene.only else by_node["value"].max().nlargest(len(LINE_LOOKS)).index
    lines = {}
    for node in sorted(set(charts[name]["node"]) & set(nodes)):
        rows = by_node.get_group(node)
        edges_s = np.r_[rows["time_s"], scene.end_s]
        lines[node] = np.array([edges_s.repeat(2)[1:-1], rows["value"].repeat(2)])
    draw_lines(ax, LineChart("", label(name), lines), scene.title, LINE_LOOKS)
    time_axis(ax, scene.end_s)
    add_key(ax, mark_events(ax, scene, scene.end_s))
    if len(lines) < len(by_node):
        add_key(ax, {f"These are {len(lines)} of {len(by_node):,} nodes.": None})


def draw_profile(ax: Axes, profile: pd.DataFrame) -> None:
    """One site's rows of `profiles`."""
    distances_m, ground_m, ray_m = profile[["distance_m", "ground_m", "ray_m"]].to_numpy(float).T
    key: Key = {"line of sight": ax.plot(distances_m, ray_m, color=BLUE)[0]}
    floor_m = np.nanmin([ground_m, ray_m]) - 10
    key["ground"] = ax.fill_between(distances_m, floor_m, ground_m, color=RELIEF_TINTS[-1])
    ax.margins(0)
    title = " to ".join(profile[["place", "cell"]].iloc[0])
    add_titles(ax, title, "Distance (m)", "Above the sea (m)")
    add_key(ax, key)
