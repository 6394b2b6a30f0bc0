"""Both papers' figures, from our runs."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from desim.api import run
from desim.core.records import Record
from desim.core.units import Array
from desim.experiments.statistics import estimate, estimate_from_sums
from desim.report.charts import LineChart
from desim.report.figures.drawing import PaperFigure, add_key, add_titles
from desim.report.figures.metrics import BAND, draw_lines
from desim.report.style import BLUE, FAINT, GREEN, GREY, INDIGO, INK, OLIVE, RED, policy_look
from desim.report.words import label
from desim.studies.mission_paper import (
    ABSTRACT_POLICY,
    ACCESS,
    CONVERGED_VISITS,
    LEADS,
    NOMA,
    NOMA_PA,
    OMA,
    POLICIES,
    SIC_RESIDUALS,
    SWEEPS,
    MissionPaper,
    served,
)
from desim.studies.selection_paper import DVS_FORMS, PULLS, WINDOW, SelectionPaper
from desim.studies.trials import Records

_MARKS = {
    "satellite": ("*", INK),
    "uav": ("^", BLUE),
    "bs": ("s", GREEN),
    "user": ("o", RED),
}
_AXES = {"visits": "Visit", "power_dbm": "Transmit power (dBm)", "clusters": "Clusters"}
_FIGURES = {  # by the paper's number: the axis, and the two schemes
    2: ("visits", OMA, NOMA),
    3: ("power_dbm", OMA, NOMA),
    4: ("clusters", OMA, NOMA),
    5: ("clusters", NOMA, NOMA_PA),
    6: ("visits", NOMA, NOMA_PA),
    7: ("power_dbm", NOMA, NOMA_PA),
}
_CAPTIONS = {
    "visits": "Served so far.",
    "power_dbm": "Served in a mission, by transmit power. The paper's curves rise.",
    "clusters": "Served in a mission, by number of clusters. In the paper's fig. 4 it rises.",
}


def figures(
    selection: SelectionPaper, mission: MissionPaper
) -> Iterator[tuple[str, str, PaperFigure]]:
    """The name of each figure's files, its caption and the figure."""
    scene = selection.scene()
    steps = "Fig. 3. Cumulative regret. It steps up where the user passes a base station."
    yield "selection_fig2", "Fig. 2. The scene from above; marks are starting points.", _scene()
    yield "selection_fig3", steps, _curves(scene, "regret")
    yield "selection_fig4", "Fig. 4. Average regret.", _curves(scene, "regret", per_slot=True)
    throughput = _curves(scene, "throughput_bps_hz")
    yield "selection_fig5", "Fig. 5. Average throughput so far.", throughput
    bars = _bars({"defaults": scene, "reward_cap=100": selection.scene(reward_cap=100)})
    yield "selection_fig6", "Fig. 6. Average throughput after 1,000 slots.", bars
    growth = _growth(selection)
    yield "selection_theorem1", "Theorem 1. The slope is taken in the grey window.", growth

    for number, (axis, worse, better) in _FIGURES.items():
        caption = f"Fig. {number}, {better} against {worse}. {_CAPTIONS[axis]}"
        yield f"mission_fig{number}", caption, _served(mission, axis, worse, better)
    yield "mission_sic_residual", f"NOMA's lead with {ABSTRACT_POLICY}.", _leads(mission)


def _scene() -> PaperFigure:
    figure = PaperFigure()
    ax = figure.subplots()
    tracks = run("node_selection", policies="random", runs=1).tracks
    for name, track in tracks.groupby("node", sort=False):
        kind = str(name).rstrip("0123456789")
        marker, colour = _MARKS[kind]
        x_m = track["x_m"]
        y_m = track["y_m"]
        ax.plot(x_m, y_m, color=colour, linewidth=0.8)
        words = {"uav": "UAV", "bs": "base station"}.get(kind, kind)
        ax.plot(x_m[:1], y_m[:1], marker, color=colour, markersize=7, label=words, zorder=3)
    ax.set_aspect("equal", "datalim")
    _finish(ax, "East (m)", "North (m)")
    return figure


def _curves(records: Records, metric: str, per_slot: bool = False) -> PaperFigure:
    lines = {}
    for policy, record in records.items():
        curve = _mean_curve(record, metric) / (record.steps if per_slot else 1)
        lines[policy] = np.vstack([record.steps, curve])
    title = "Regret per slot (bit/s/Hz)" if per_slot else label(metric)
    figure = PaperFigure()
    draw_lines(figure.subplots(), LineChart("Slot", title, lines))
    return figure


def _bars(panels: dict[str, Records]) -> PaperFigure:
    figure = PaperFigure()
    axes = figure.subplots(1, len(panels), sharex=True, sharey=True)
    for ax, (title, records) in zip(axes, panels.items(), strict=True):
        estimates = [estimate(record.metrics["throughput_bps_hz"]) for record in records.values()]
        means, _, highs, _ = np.transpose(estimates)
        colours = [policy_look(policy).colour for policy in records]
        bars = ax.barh(list(records), means, 0.62, color=colours, xerr=highs - means, capsize=2)
        ax.bar_label(bars, fmt="%.2f", padding=3)
        ax.margins(x=0.17)
        _finish(ax, label("throughput_bps_hz"), "", title, legend=False)
        ax.grid(False)
    axes[0].invert_yaxis()
    return figure


def _growth(paper: SelectionPaper) -> PaperFigure:
    figure = PaperFigure()
    fixed, moving = figure.subplots(1, 2)
    for policy in DVS_FORMS:
        estimates = list(map(estimate, paper.fixed_arms[policy]))
        _draw_band(fixed, PULLS, estimates, **policy_look(policy).line)
    for policy, record in paper.long_scene().items():
        regret = _mean_curve(record, "regret").T
        _draw_band(moving, record.steps, regret, label=policy, **policy_look(policy).line)
    for ax, least in (fixed, 10), (moving, 50):
        ax.axvspan(*WINDOW, color=FAINT, linewidth=0, zorder=0)
        ax.set(xscale="log", yscale="log", xlim=(100, WINDOW[1]))
        ax.set_ylim(bottom=least)
    _finish(fixed, "Pull", "Cumulative regret", "Fixed arms", legend=False)
    _finish(moving, "Slot", label("regret"), "Moving scene")
    return figure


def _leads(paper: MissionPaper) -> PaperFigure:
    """NOMA's lead as cancellation gets worse."""
    figure = PaperFigure()
    ax = figure.subplots()
    ax.axhline(0, color=GREY, linewidth=0.6)
    for noma, oma in LEADS:
        _draw_band(
            ax,
            SIC_RESIDUALS,
            [paper.lead(noma, oma, residual) for residual in SIC_RESIDUALS],
            label=f"{noma} over {oma}",
            color=INDIGO if noma == ACCESS[NOMA_PA] else OLIVE,
            linestyle="-" if oma == ACCESS[OMA] else "--",
            marker="o" if noma == ACCESS[NOMA_PA] else "s",
        )
    _finish(ax, "sic_residual", "NOMA's lead in requests served (%)")
    return figure


def _served(paper: MissionPaper, axis: str, worse: str, better: str) -> PaperFigure:
    figure = PaperFigure()
    ax = figure.subplots()
    x = range(0, CONVERGED_VISITS + 1, 5) if axis == "visits" else SWEEPS[axis]
    for scheme, policy in itertools.product((better, worse), POLICIES):
        look = policy_look(policy)
        line: dict[str, Any] = {"color": look.colour, "marker": look.marker}
        if scheme == worse:
            line |= {"linestyle": "--", "markerfacecolor": "white"}
        if axis == "visits":
            runs = [served(paper.flown(ACCESS[scheme])[policy], visits) for visits in x]
            line["markevery"] = 2 * POLICIES.index(policy), 6  # in turn, as the lines coincide
        else:
            runs = [served(paper.flown(ACCESS[scheme], **{axis: n})[policy]) for n in x]
            line["markersize"] = 7 - 2 * POLICIES.index(policy)  # nested, for the same reason
            ax.set_xticks(x)
        means = list(map(estimate, runs))
        _draw_band(ax, x, means, label=f"{policy}, {scheme}", **line)
    ax.set_ylim(0, 1.05 * ax.get_ylim()[1])
    _finish(ax, _AXES[axis], label("served"))
    return figure


def _mean_curve(record: Record, metric: str) -> Array:
    """A metric's mean over the runs at each step, and below it the band's low and high."""
    sums, squares = record.curves[metric]
    return estimate_from_sums(sums, squares, len(record.metrics[metric]))


def _draw_band(ax: Axes, x: Any, estimates: Any, **line: Any) -> None:
    """Means in their 95 % band, from an estimate for each x."""
    means, lows, highs, *_ = np.transpose(estimates)
    ax.fill_between(x, lows, highs, color=line["color"], **BAND)
    ax.plot(x, means, **line)


def _finish(ax: Axes, x: str, y: str, title: str = "", legend: bool = True) -> None:
    """Add the grid, the titles and the key."""
    ax.grid(axis="y")
    add_titles(ax, title, x, y)
    if legend:
        handles, names = ax.get_legend_handles_labels()
        add_key(ax, dict(zip(names, handles, strict=True)))
