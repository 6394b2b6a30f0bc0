"""One node's energy: its charge, its power by activity, and where the joules went."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from desim.core.units import Array
from desim.report.figures.drawing import Key, add_key, add_titles, say_nothing_to_draw
from desim.report.figures.timeline import integrate, mark_events, time_axis
from desim.report.scene.scene import Scene, power_columns
from desim.report.style import ALERT, GREY, INK
from desim.report.words import energy_text, number

_MOST_EXACT_STEPS = 300
_POWER_BINS = 100


def draw_energy(ax: Axes, scene: Scene) -> None:
    """The charge on `ax`, over the power on a second scale. Without a battery, only the power."""
    if not scene.powered:
        say_nothing_to_draw(ax, "No battery, and no energy used")
        return
    node = scene.powered[0]
    if scene.has_battery(node):
        behind = ax.twinx()
        behind.spines["right"].set_visible(True)
        ax.set(zorder=behind.get_zorder() + 1, facecolor="none")
        key = draw_charge(ax, scene, node) | draw_power(behind, scene, node, alpha=0.55)
        for axes in (ax, behind):
            axes.grid(False)
    else:
        key = draw_power(ax, scene, node)
    add_titles(ax, f"{node}: {scene.title}")
    add_key(ax, key | mark_events(ax, scene, scene.end_s))


def draw_charge(ax: Axes, scene: Scene, node: str) -> Key:
    """The charge in joules, with ticks in per cent too."""
    timeline = scene.trace.energy(node)
    capacity_j = scene.nodes["capacity_j"][node]
    reserve_j = scene.nodes["reserve_j"][node]
    key: Key = {}
    (key["charge"],) = ax.plot(timeline["time_s"], timeline["battery_j"], color=INK, label="charge")
    if reserve_j > 0:
        key["reserve"] = ax.axhline(reserve_j, color=ALERT, linewidth=0.8, linestyle="-.")
    ticks = {share * capacity_j: f"{100 * share:.0f} %" for share in (0.5, 1)}
    texts = [f"{percent}\n{energy_text(joules)}" for joules, percent in ticks.items()]
    ax.set_yticks([0, *ticks], ["0", *texts])
    ax.set(ylim=(0, 1.15 * capacity_j), ylabel="Charge")
    ax.grid(axis="y")
    time_axis(ax, scene.end_s)
    return key


def draw_power(ax: Axes, scene: Scene, node: str, alpha: float = 1) -> Key:
    """Power stacked by activity, with charging below zero. The key says where the joules went."""
    timeline = scene.trace.energy(node)
    is_exact = len(timeline) <= _MOST_EXACT_STEPS
    edges_s = np.linspace(0, scene.end_s, _POWER_BINS + 1)
    if is_exact:
        edges_s = np.unique(timeline["time_s"])
    above_w = np.zeros(len(edges_s) - 1)
    below_w = np.zeros(len(edges_s) - 1)
    signs: Key = {}
    for column in power_columns(timeline):
        activity = column.removesuffix("_w")
        watts = mean_power_w(timeline, column, edges_s)
        base_w = np.where(watts < 0, below_w, above_w)
        signs[activity] = ax.fill_between(
            edges_s.repeat(2)[1:-1],
            base_w.repeat(2),
            (base_w + watts).repeat(2),
            color=scene.colours[activity],
            alpha=alpha,
            linewidth=0,
        )
        above_w = above_w + watts.clip(min=0)
        below_w = below_w + watts.clip(max=0)
    key = _joules_key(scene, node, signs)

    peak_w = above_w.max(initial=0)
    charging_w = -below_w.min(initial=0)
    is_cut = 0 < 2 * peak_w < charging_w  # fast charging would flatten all the rest
    ax.set_ylim(-0.4 * peak_w if is_cut else -1.1 * charging_w, 1.1 * peak_w or 1)
    if is_cut:
        key[f"Charging reaches −{number(charging_w, digits=3)} W."] = None
    if not is_exact:
        key[f"Power is the mean over {number(edges_s[1], digits=2)} s."] = None
    ax.axhline(0, color=GREY, linewidth=0.5)
    ax.set_ylabel("Power (W)")
    ax.grid(axis="y")
    time_axis(ax, scene.end_s)
    return key


def mean_power_w(timeline: pd.DataFrame, column: str, edges_s: Array) -> Array:
    """The mean between each pair of edges, so that no joule is lost from the picture."""
    joules = integrate(timeline["time_s"].to_numpy(), timeline[column].to_numpy(), edges_s)
    return np.asarray(joules / np.diff(edges_s))


def _joules_key(scene: Scene, node: str, signs: Key) -> Key:
    used_j = scene.joules(node)
    total_j = sum(used_j.values())
    key: Key = {}
    for activity, joules in used_j.items():
        words = f"{activity} {energy_text(joules)} ({100 * joules / total_j:.1f} %)"
        key[words] = signs.get(activity) or Patch(color=scene.colours[activity])
    return key | {activity: sign for activity, sign in signs.items() if activity not in used_j}
