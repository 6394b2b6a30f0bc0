"""What figures against time share: the axis, the script's events, boxes and named rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from desim.core.units import Array, Values
from desim.report.figures.drawing import NUMBERS_NOTE, Key, scale_axis
from desim.report.figures.lettering import lettered
from desim.report.scene.scene import Scene
from desim.report.style import ALERT, GREY, INK

MOST_VECTOR_SHAPES = 4000  # more are drawn as an image, which keeps a PDF light
TIME_BINS = 200  # each is about as wide as a hairline, at a column's width
_MOST_HATCHED_OUTAGES = 60  # of one node; more are too narrow for hatching
_MOST_NAMED_MOMENTS = 8
_MOST_EVENT_LINES = 20  # more would hide the chart, and are only ticks along its top
_UNAVAILABLE: dict[str, Any] = {"fc": "none", "ec": "#aab3bc", "hatch": "//////", "lw": 0}
_EVENT_TAG = {"boxstyle": "round,pad=0.12", "facecolor": "white", "edgecolor": ALERT, "lw": 0.5}


def time_axis(ax: Axes, end_s: float) -> None:
    """The data stay in seconds, whichever unit the ticks are in."""
    size, unit = (3600, "h") if end_s > 7200 else (1, "s")
    ax.set_xlim(0, end_s)
    scale_axis(ax.xaxis, size)
    ax.set_xlabel(f"Time ({unit})")


def mark_events(ax: Axes, scene: Scene, end_s: float) -> Key:
    """Draw a numbered line at each time at which the timed script acts, and return their key."""
    moments = {time_s: words for time_s, words in scene.events.moments().items() if time_s <= end_s}
    if not moments:
        return {}
    across = ax.get_xaxis_transform()
    bottom = 0 if len(moments) <= _MOST_EVENT_LINES else 0.95
    lines = ax.vlines(list(moments), bottom, 1, ALERT, (0, (3, 2)), transform=across, linewidth=0.6)
    key: Key = {"timed event": lines}
    if len(moments) <= _MOST_NAMED_MOMENTS:
        for number, (time_s, happened) in enumerate(moments.items(), 1):
            place: dict[str, Any] = {"transform": across, "ha": "center", "va": "top"}
            ax.text(time_s, 0.995, str(number), size=7, bbox=_EVENT_TAG, **place)
            key[f"{number}: {'; '.join(happened)}"] = None
    return key


def binned(rows: pd.DataFrame, edges_s: Array, amount: str | None = None) -> Array:
    """How much of the rows' time, or of an amount spread evenly over it, falls in each bin."""
    start_s = rows["start_s"].to_numpy(float)
    end_s = rows["end_s"].to_numpy(float)
    rates = np.ones(len(rows))
    if amount:
        rates = np.nan_to_num(rows[amount].to_numpy(float)) / np.maximum(end_s - start_s, 1e-9)
    changes_s = np.r_[0, start_s, end_s]
    order = changes_s.argsort(kind="stable")
    return integrate(changes_s[order], np.r_[0, rates, -rates][order].cumsum(), edges_s)


def integrate(times_s: Array, rates: Array, edges_s: Array) -> Array:
    """The total between each pair of edges, of rates that each hold until the next time."""
    so_far = np.r_[0, (rates[:-1] * np.diff(times_s)).cumsum()]
    return np.diff(np.interp(edges_s, times_s, so_far))


def add_boxes(ax: Axes, *sides: Values, **style: Any) -> None:
    """Draw rectangles by their left, right, top and bottom. Snapping would change their areas."""
    corners = _corners(*sides)
    boxes = PolyCollection(list(corners), snap=False, linewidth=0, **style)
    boxes.set_rasterized(len(corners) > MOST_VECTOR_SHAPES)
    ax.add_collection(boxes, autolim=False)


def _corners(*sides: Any) -> Array:
    left, right, top, bottom = np.broadcast_arrays(*sides)
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float)
    return corners.transpose(2, 0, 1)


def shade_outages(ax: Axes, scene: Scene, bands: Mapping[str, tuple[float, float]]) -> Key:
    """Hatch each node's band while it is unavailable. Many brief outages are a shade instead."""
    outages = scene.trace.table("outages")
    edges_s = np.linspace(0, scene.end_s, TIME_BINS + 1)
    key: Key = {}
    for node, spells in outages[outages["node"].isin(bands)].groupby("node"):
        top, bottom = bands[str(node)]
        if len(spells) <= _MOST_HATCHED_OUTAGES:
            corners = _corners(spells["start_s"], spells["end_s"], top, bottom)
            outline = Path.make_compound_path_from_polys(corners)
            ax.add_artist(PathPatch(outline, **_UNAVAILABLE))  # as one shape, hatched once
            key["unavailable"] = Patch(**_UNAVAILABLE)
        else:
            shares = (binned(spells, edges_s) / edges_s[1]).clip(0, 1)
            shades = to_rgba_array([GREY] * TIME_BINS, shares)
            add_boxes(ax, edges_s[:-1], edges_s[1:], top, bottom, facecolor=shades)
            key["unavailable (paler: less)"] = Patch(color=GREY)
    return key


def name_rows(ax: Axes, scene: Scene, y: Array, names: list[str]) -> Key:
    """Put names on the y axis. Returns a note if any had to give way to its number."""
    substitutes = scene.substitutes(names)
    texts, properties = lettered(names, substitutes, most_ems=11)
    ax.set_yticks(y, texts, color=INK, size=8 if len(names) < 20 else 7, **properties)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    return {NUMBERS_NOTE: None} if set(texts) & set(substitutes) - set(names) else {}
