"""Charts with rows against time: each node's schedule, and which option was chosen when."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch

from desim.core.errors import unknown
from desim.core.units import Array
from desim.report.figures.drawing import Key, add_key, add_titles, say_nothing_to_draw
from desim.report.figures.timeline import (
    TIME_BINS,
    add_boxes,
    binned,
    mark_events,
    name_rows,
    shade_outages,
    time_axis,
)
from desim.report.scene.decisions import MOST_NAMED_OPTIONS, Decisions
from desim.report.scene.lanes import Lane
from desim.report.scene.scene import Scene
from desim.report.style import policy_look
from desim.report.words import number

Box = tuple[float, float, float, float, str]  # left, right, top, bottom and activity
_FAINTEST = 0.2  # so that a single choice among many can still be seen
_HALF_ROW = 0.4


def lane_height(lane: Lane) -> float:
    """In units of a plain lane."""
    return min(0.5 * lane.levels + 0.3, 7) if lane.is_shared else 1 + 0.35 * (lane.levels - 1)


def draw_schedule(ax: Axes, scene: Scene, end_s: float | None = None) -> None:
    """Each node's activities up to `end_s`. Every colour's area is its share of the time."""
    end_s = end_s or scene.end_s
    lanes, bars = scene.gantt
    bars = bars[bars["start_s"] < end_s]
    edges = np.r_[0, np.cumsum([lane_height(lane) for lane in lanes])]
    boxes: list[Box] = []
    for _, rows in bars.groupby(["lane", "level"]):
        lane = rows["lane"].iloc[0]
        top, bottom = edges[lane] + np.array(_band(lanes[lane], rows["level"].iloc[0]))
        if len(rows) > TIME_BINS:
            boxes += _shares(rows, top, bottom, end_s)
        else:
            spells = rows[["start_s", "end_s", "activity"]].to_numpy()
            boxes += [(left, right, top, bottom, name) for left, right, name in spells]
    if boxes:
        *sides, activities = map(np.array, zip(*boxes, strict=True))
        add_boxes(ax, *sides, facecolor=[scene.colours[name] for name in activities])
    else:
        say_nothing_to_draw(ax, "No activity")

    key: Key = {name: Patch(color=scene.colours[name]) for name in bars["activity"].unique()}
    bands = {lane.name: (edges[n] + 0.05, edges[n + 1] - 0.05) for n, lane in enumerate(lanes)}
    key |= shade_outages(ax, scene, bands)
    key |= name_rows(ax, scene, (edges[:-1] + edges[1:]) / 2, [lane.name for lane in lanes])
    events = mark_events(ax, scene, end_s)
    if scene.nodes_without_lane:
        key[f"{scene.nodes_without_lane:,} more nodes are not shown."] = None
    ax.set_ylim(edges[-1] or 1, -0.7 if events else 0)
    time_axis(ax, end_s)
    add_titles(ax, scene.title)
    add_key(ax, key | events)


def _band(lane: Lane, level: int) -> tuple[float, float]:
    """The top and the bottom of a level, from the top of its lane."""
    if lane.is_shared:
        pitch = (lane_height(lane) - 0.3) / lane.levels
        return 0.15 + level * pitch, 0.15 + (level + 0.8) * pitch
    return (0.55 + 0.35 * level, 0.85 + 0.35 * level) if level else (0.15, 0.85)


def _shares(rows: pd.DataFrame, top: float, bottom: float, end_s: float) -> list[Box]:
    """Bars too many to tell apart, as a stack in each bin of the activities' shares of it."""
    edges_s = np.linspace(0, end_s, TIME_BINS + 1)
    floors = np.full(TIME_BINS, bottom)
    boxes: list[Box] = []
    for activity, doing in rows.groupby("activity"):
        roofs = floors - (bottom - top) * binned(doing, edges_s) / edges_s[1]
        boxes += [
            (edges_s[n], edges_s[n + 1], roofs[n], floors[n], str(activity))
            for n in np.flatnonzero(roofs < floors - 1e-9)
        ]
        floors = roofs
    return boxes


def draw_choices(ax: Axes, scene: Scene, agent: str | None = None) -> None:
    """A row for each option, marked while it is the one chosen. By default, the first agent's."""
    time_axis(ax, scene.end_s)
    add_titles(ax, scene.title)
    charts = {decisions.agent: decisions for decisions in scene.decisions}
    if agent is not None and agent not in charts:
        raise unknown("agent", agent, charts)
    if not charts:
        say_nothing_to_draw(ax, "Nothing was chosen")
        return
    decisions = charts[agent or next(iter(charts))]
    options = decisions.options
    key = _mark_choices(ax, decisions, policy_look(scene.trace.policy).colour, scene.end_s)
    if len(options) <= MOST_NAMED_OPTIONS:
        bands = {name: (row - _HALF_ROW, row + _HALF_ROW) for row, name in enumerate(options)}
        key |= shade_outages(ax, scene, bands)
        key |= name_rows(ax, scene, np.arange(len(options)), options)
    else:
        ax.set(yticks=[], ylabel=f"{len(options):,} options, in order of first pick")
    events = mark_events(ax, scene, scene.end_s)
    ax.set_ylim(len(options) - 0.4, -1.3 if events else -0.6)
    ax.grid(axis="y")
    add_key(ax, key | events)


def _mark_choices(ax: Axes, decisions: Decisions, colour: str, end_s: float) -> Key:
    choices = decisions.choices
    edges_s = np.linspace(0, end_s, TIME_BINS + 1)

    def grid(amount: str | None) -> Array:
        cells = np.zeros((len(decisions.options), TIME_BINS))
        for _, chosen in choices.groupby("row"):
            cells[chosen["row"].iloc[0]] = binned(chosen, edges_s, amount)
        return cells

    shares = grid(None) / edges_s[1] / choices["node"].nunique()
    row, column = np.nonzero(shares > 1e-9)
    spans_s = edges_s[column], edges_s[column + 1]
    half = max(_HALF_ROW, len(decisions.options) / 200)
    strength = _FAINTEST + (1 - _FAINTEST) * shares[row, column].clip(max=1)
    strength *= _FAINTEST if decisions.has_traffic else 1  # the traffic is drawn over it
    shades = to_rgba_array([colour] * len(row), strength)
    add_boxes(ax, *spans_s, row - half, row + half, facecolor=shades)
    if not decisions.has_traffic:
        return {"chosen (paler: less)": Patch(color=colour)}

    carried_mbps = grid("carried_mbit")[row, column] / edges_s[1]
    peak_mbps = carried_mbps.max(initial=0)
    top = row + half - 2 * half * carried_mbps / (peak_mbps or 1)
    add_boxes(ax, *spans_s, top, row + half, facecolor=colour)
    carried_mbit = decisions.totals["carried_mbit"]
    return {
        "chosen": Patch(color=colour, alpha=_FAINTEST, linewidth=0),
        f"carried, to {number(peak_mbps, digits=2)} Mbit/s": Patch(color=colour),
        **{f"{name}: {mbit:,.0f} Mbit": None for name, mbit in carried_mbit.items() if mbit > 0},
    }
