"""Which figures a result gets, and how each is laid out."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from desim.experiments.csv_files import write_csv
from desim.experiments.results import ResultTables
from desim.report.charts import latency_distribution, learning_curves, user_distributions
from desim.report.figures.drawing import PaperFigure, add_key, add_titles, paper_style, save_figure
from desim.report.figures.energy import draw_charge, draw_power
from desim.report.figures.gantt import draw_choices, draw_schedule, lane_height
from desim.report.figures.maps import draw_map, draw_message, draw_passes
from desim.report.figures.metrics import (
    GROUPS_IN_A_ROW,
    arrange_sweep,
    draw_lines,
    draw_ranking,
    draw_sweep,
)
from desim.report.figures.series import draw_profile, draw_series
from desim.report.figures.timeline import mark_events
from desim.report.forks import share_out
from desim.report.pictures import file_name, swept_metrics
from desim.report.scene.decisions import MOST_NAMED_OPTIONS
from desim.report.scene.scene import Scene
from desim.report.scene.series import MOST_SERIES, time_series
from desim.report.words import Case, case_name

Figures = dict[str, Callable[[], PaperFigure]]  # what draws each figure, by its files' name

_CLOSE_UP_BARS = 16
_MOST_SWEEP_ROWS = 6


def write_figures(results: ResultTables, folder: Path, cores: int) -> None:
    """Write `figures/`. All but the sweeps show the first case, and its best policy's first run."""
    figures = case_figures(results, results.cases[0])
    if results.manifest["traced"]:
        scene = Scene(results, results.cases[0])
        figures |= run_figures(scene)
        names = [*scene.area.places["place"], *scene.nodes.index]
        key = pd.DataFrame({"number": scene.substitutes(names), "name": names})
        write_csv(key, folder / "figures" / "key.csv")  # explains numbers that stand for names
    for metric in swept_metrics(results):
        figures[file_name("sweep", metric)] = partial(_sweep, results, metric)

    def save(name: str) -> None:
        save_figure(figures[name](), folder, name)

    with paper_style():
        share_out([partial(save, name) for name in figures], cores)


def case_figures(results: ResultTables, case: Case) -> Figures:
    """The figures over all runs of one case."""
    figures: Figures = {}
    if len(results.policies) > 1:
        height_in = 0.6 + 0.16 * len(results.policies)
        figures["ranking"] = partial(_single, height_in, draw_ranking, results, case)
    for kind, charts in (
        ("curve", learning_curves),
        ("users", user_distributions),
        ("messages", latency_distribution),
    ):
        for metric, chart in charts(results, case).items():
            figure = partial(_single, 2.1, draw_lines, chart, case_name(case))
            figures[file_name(kind, metric)] = figure
    return figures


def run_figures(scene: Scene) -> Figures:
    """The figures of one traced run."""
    figures: Figures = {}
    if scene.powered:
        figures["energy"] = partial(_energy, scene, scene.powered[0])
    for agent, options, *_ in scene.decisions:
        name = "backhaul" if agent == "backhaul" else "choices"
        name = file_name("choices", agent) if name in figures else name
        rows = len(options) if len(options) <= MOST_NAMED_OPTIONS else 16
        row_in = 0.2 if agent == "backhaul" else 0.115  # its bars' heights must be read
        figures[name] = partial(_single, max(1.5, 0.6 + row_in * rows), draw_choices, scene, agent)
    if scene.has_map or scene.passes:
        figures["map"] = partial(_single, 3.7, draw_map, scene)
    figures["schedule"] = partial(_schedule, scene)
    for name in list(time_series(scene))[:MOST_SERIES]:
        figures[file_name("series", name)] = partial(_single, 1.8, draw_series, scene, name)
    if scene.has_map and len(scene.messages) and scene.messages["hops"].max() > 0:
        farthest = scene.messages.set_index("message")["hops"].idxmax()
        figures["message"] = partial(_single, 3.7, draw_message, scene, farthest)
    if scene.area.coverage:  # `map` shows it restored
        for stage in "before", "after":
            figures[f"map_{stage}"] = partial(_single, 3.7, draw_map, scene, stage)
        profiles = scene.area.profiles
        hours_lost = profiles["place"].map(scene.table("service").set_index("place")["hours_lost"])
        if len(profiles):
            worst = profiles[profiles["place"] == profiles["place"].iloc[hours_lost.argmax()]]
            figures["profile"] = partial(_single, 1.8, draw_profile, worst)
    if scene.results.has("passes"):
        figures["passes"] = partial(_single, 1.8, draw_passes, scene)
    return figures


def _single(height_in: float, draw: Callable[..., None], *what: object) -> PaperFigure:
    figure = PaperFigure(height_in)
    draw(figure.subplots(), *what)
    return figure


def _sweep(results: ResultTables, metric: str) -> PaperFigure:
    groups = len(arrange_sweep(results)[1])
    rows = min(math.ceil(groups / GROUPS_IN_A_ROW), _MOST_SWEEP_ROWS)
    in_a_row = math.ceil(groups / rows)
    starts = range(0, groups, in_a_row)
    figure = PaperFigure(0.2 + 1.9 * len(starts))
    axes = figure.subplots(len(starts), sharey=True, squeeze=False)[:, 0]
    for ax, start in zip(axes, starts, strict=True):
        draw_sweep(ax, results, metric, np.s_[start : start + in_a_row])
    return figure


def _energy(scene: Scene, node: str) -> PaperFigure:
    has_battery = scene.has_battery(node)
    figure = PaperFigure(2.5 if has_battery else 1.6)
    axes = figure.subplots(1 + has_battery, squeeze=False)[:, 0]
    add_titles(axes[0], f"{node}: {scene.title}")
    if has_battery:
        add_key(axes[0], draw_charge(axes[0], scene, node))
        axes[0].set(xlabel="", xticks=[])
    add_key(axes[-1], draw_power(axes[-1], scene, node))
    add_key(axes[0], mark_events(axes[0], scene, scene.end_s))
    return figure


def _schedule(scene: Scene) -> PaperFigure:
    """A long flight also gets a close-up of its start, where single turns can be seen."""
    lanes, bars = scene.gantt
    starts_s = np.sort(bars["start_s"][(bars["lane"] == 0) & (bars["energy_j"] > 0)])
    has_close_up = len(starts_s) > 8 * _CLOSE_UP_BARS and len(lanes) <= 8
    height_in = 0.55 + max(0.16 * sum(map(lane_height, lanes)), 0.5)
    figure = PaperFigure(height_in * (1 + has_close_up))
    axes = figure.subplots(1 + has_close_up, squeeze=False)[:, 0]
    draw_schedule(axes[0], scene)
    if has_close_up:
        draw_schedule(axes[1], scene, starts_s[_CLOSE_UP_BARS])
        add_titles(axes[1], "The start, close up")
    return figure
