"""Figures over all runs: the ranking, learning curves, distributions and sweeps."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from desim.core.errors import InputError, unknown
from desim.core.names import setting_text
from desim.core.units import Array
from desim.experiments.results import ResultTables
from desim.report.charts import LineChart, learning_curves, user_distributions
from desim.report.figures.drawing import Key, add_key, add_titles, scale_axis
from desim.report.figures.lettering import lettered, width_ems
from desim.report.style import FAINT, Look, policy_look
from desim.report.words import Case, case_name, label

BAND: dict[str, Any] = {"alpha": 0.16, "linewidth": 0}
_EARLY_STEPS = 9  # their bands can be huge, so they do not set the scale
GROUPS_IN_A_ROW = 2
_MOST_TICKS = 12
_MOST_GROUP_TITLES = 4
_MOST_BANDS = 60
_AXIS_EMS = 20  # the room for upright tick labels


def draw_ranking(ax: Axes, results: ResultTables, case: Case) -> None:
    """Each policy's headline metric with its interval, best at the top."""
    metric = results.headline
    is_lower_better = results.lower_is_better(metric)
    summary = results.table("summary", **case)
    rows = summary[summary["metric"] == metric]
    rows = rows.sort_values("mean", ascending=is_lower_better, kind="stable")
    colours = [policy_look(policy).colour for policy in rows["policy"]]
    margins = rows["ci_high"] - rows["mean"]
    y = np.arange(len(rows))
    ax.barh(y, rows["mean"], 0.62, color=colours, xerr=margins, error_kw={"lw": 0.7, "capsize": 2})
    names, properties = lettered(rows["policy"], most_ems=11)
    ax.set_yticks(y, names, **properties)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x")
    add_titles(ax, case_name(case), x=label(metric) + ", lower is better" * is_lower_better)


def draw_curve(ax: Axes, results: ResultTables, metric: str | None, case: Case) -> None:
    """A metric against slot or visit, with each policy's 95 % band."""
    charts = learning_curves(results, results.whole(case))
    metric = _chosen_metric(results, metric, list(charts), "learning curves")
    draw_lines(ax, charts[metric], case_name(case))


def draw_users(ax: Axes, results: ResultTables, metric: str | None, case: Case) -> None:
    """For each policy, the share of the users who get at most each value of a metric."""
    charts = user_distributions(results, results.whole(case))
    metric = _chosen_metric(results, metric, list(charts), "table of several users")
    draw_lines(ax, charts[metric], case_name(case))


def draw_lines(ax: Axes, chart: LineChart, title: str = "", looks: Iterable[Look] = ()) -> None:
    """Each line, in its band if it has one. Without `looks`, the lines are policies."""
    key: Key = {}
    shown: list[float] = [0]  # the values that set the scale
    looks = looks or map(policy_look, chart.lines)
    for (policy, (x, y, *band)), look in zip(chart.lines.items(), looks, strict=False):
        marker = look.marker if band and len(x) < 20 else ""
        (key[policy],) = ax.plot(x, y, marker=marker, label=policy, **look.line)
        shown.extend(y)
        if band:
            ax.fill_between(x, *band, color=look.colour, **BAND)
            ax.locator_params(axis="x", integer=True, min_n_ticks=1)
            shown.extend(band[1][_EARLY_STEPS:])
    top = np.nanmax(shown) or 1
    ax.set_ylim(np.nanmin(shown) - 0.02 * top, 1.04 * top)
    ax.margins(x=0.01)
    ax.grid(axis="y")
    scale_axis(ax.yaxis, chart.y_unit)
    add_titles(ax, title, chart.x_title, chart.y_title)
    add_key(ax, key)


def _chosen_metric(results: ResultTables, metric: str | None, metrics: list[str], of: str) -> str:
    """`metric`, if it is among `metrics`. By default it is the headline, or else the first."""
    if not metrics:
        raise InputError(f"these results have no {of}")
    if metric is None:
        return results.headline if results.headline in metrics else metrics[0]
    if metric not in metrics:
        raise unknown("metric", metric, metrics)
    return metric


def arrange_sweep(results: ResultTables) -> tuple[str, dict[str, list[Case]]]:
    """The setting with most values, and its cases in order for each combination of the others."""
    varied: dict[str, list[Any]] = results.manifest["varied"]
    if not varied:
        raise InputError("no setting was varied; run with vary={...} or --vary to get a sweep")
    along = max(varied, key=lambda name: (len(varied[name]), _are_numbers(varied[name])))
    values = sorted(varied[along]) if _are_numbers(varied[along]) else varied[along]
    groups: dict[str, list[Case]] = {}
    for case in results.cases:
        others = {name: value for name, value in case.items() if name != along}
        groups[case_name(others)] = [others | {along: value} for value in values]
    return along, groups


def draw_sweep(ax: Axes, results: ResultTables, metric: str | None, part: slice = np.s_[:]) -> None:
    """A metric against one setting, with `part` of the groups side by side."""
    along, groups = arrange_sweep(results)
    metric = _chosen_metric(results, metric, list(results.summary["metric"].unique()), "metrics")
    names = list(groups)[part]
    cases = [case for name in names for case in groups[name]]
    values = [case[along] for case in groups[names[0]]]
    is_numeric = _are_numbers(values)
    if is_numeric and len(groups) == 1:
        x = np.array(values, float)
        _number_axis(ax, x)
    else:
        x = np.arange(len(cases), dtype=float)
        _category_axis(ax, values, names)

    gaps = np.arange(len(values), len(cases), len(values))  # a line breaks between groups
    count = len(results.policies)
    key: Key = {}
    for number, policy in enumerate(results.policies):
        means, lows, highs = _estimates(results, metric, policy, cases).T
        look = policy_look(policy)
        at = x if is_numeric else x + 0.6 * (number - (count - 1) / 2) / count
        ax.vlines(at, lows, highs, color=look.colour, linewidth=0.7)
        ax.scatter(np.r_[at, at], np.r_[lows, highs], 10, look.colour, marker="_", linewidth=0.7)
        (key[policy],) = ax.plot(
            np.insert(at, gaps, np.nan),
            np.insert(means, gaps, np.nan),
            marker=look.marker if len(x) <= 40 or not is_numeric else "",
            label=policy,
            **(look.line if is_numeric else look.line | {"linestyle": "none"}),
        )
    ax.grid(axis="y")
    add_titles(ax, "Lower is better" * (results.lower_is_better(metric) and len(groups) == 1))
    add_titles(ax, x=label(along), y=label(metric))
    add_key(ax, key)


def _estimates(results: ResultTables, metric: str, policy: str, cases: list[Case]) -> Array:
    """Mean, low and high in each case; NaN in a case that does not have the metric."""
    varied = results.manifest["varied"]
    is_text = {name: any(isinstance(value, str) for value in varied[name]) for name in varied}

    def as_stored(case: Any) -> tuple[object, ...]:
        return tuple(str(case[name]) if is_text[name] else case[name] for name in varied)

    summary = results.summary
    rows = summary[(summary["metric"] == metric) & (summary["policy"] == policy)]
    found = {
        as_stored(row): (row["mean"], row["ci_low"], row["ci_high"])
        for row in rows.to_dict("records")
    }
    return np.array([found.get(as_stored(case), (math.nan,) * 3) for case in cases])


def _number_axis(ax: Axes, values: Array) -> None:
    steps = np.diff(values)
    if len(steps) > 1 and values[0] > 0 and steps.max() > 6 * steps.min():
        ax.set_xscale("log")
        ax.minorticks_off()
    if len(values) <= 6:
        ax.set_xticks(values, [f"{value:,.10g}" for value in values])


def _category_axis(ax: Axes, values: Sequence[object], groups: list[str]) -> None:
    count = len(values) * len(groups)
    stride = math.ceil(count / _MOST_TICKS)
    ticks = [tick for tick in range(count) if tick % len(values) % stride == 0]
    ticks = ticks[:: math.ceil(len(groups) / _MOST_TICKS)]
    texts = [setting_text(values[tick % len(values)]) for tick in ticks]
    texts, properties = lettered(texts, most_ems=10)
    if len(texts) * max(map(width_ems, texts)) > _AXIS_EMS:
        properties |= {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(ticks, texts, **properties)
    ax.set_xlim(-0.5, count - 0.5)

    has_groups = groups != [""]
    band = len(values) if has_groups else 1
    if count / band <= _MOST_BANDS:
        for start in np.arange(band, count, 2 * band) - 0.5:
            ax.axvspan(start, start + band, color=FAINT, alpha=0.45, linewidth=0, zorder=0)
    if has_groups:
        _title_groups(ax, groups, band)


def _title_groups(ax: Axes, groups: list[str], width: int) -> None:
    above = ax.get_xaxis_transform()
    for number in range(0, len(groups), math.ceil(len(groups) / _MOST_GROUP_TITLES)):
        settings, properties = lettered(groups[number].split(", "), most_ems=14)
        title = "\n".join(settings)
        if len(groups) > GROUPS_IN_A_ROW:
            title = title.replace("=", "\n= ")
        centre = (number + 0.5) * width - 0.5
        ax.text(centre, 1.02, title, transform=above, ha="center", size="small", **properties)


def _are_numbers(values: Sequence[object]) -> bool:
    return all(type(value) in (int, float) for value in values)
