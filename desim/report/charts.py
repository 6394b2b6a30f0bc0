"""The line charts of a case. The figures and the page draw them from the same numbers."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from desim.core.records import thinned
from desim.core.units import Array
from desim.experiments.results import ResultTables
from desim.report.words import Case, curve_label, label

_MOST_STEPS = 1_000


class LineChart(NamedTuple):
    """A line for each policy, as rows of x and y and, if it has a band, of its low and high."""

    x_title: str
    y_title: str
    lines: dict[str, Array]
    y_unit: float = 1  # the size of the title's unit, such as 1,000 for kJ


def learning_curves(results: ResultTables, case: Case) -> dict[str, LineChart]:
    """For each metric that has one, its mean against slot or visit, with the 95 % band."""
    if not results.has("curves"):
        return {}
    step = results.manifest["step"]
    charts = {}
    for metric, rows in results.table("curves", **case).groupby("metric", sort=False):
        lines = {
            str(policy): own[[step, "mean", "ci_low", "ci_high"]].to_numpy(float).T
            for policy, own in rows.groupby("policy", sort=False)
        }
        title, unit = curve_label(str(metric), rows["mean"].max())
        charts[str(metric)] = LineChart(label(step), title, lines, unit)
    return charts


def user_distributions(results: ResultTables, case: Case) -> dict[str, LineChart]:
    """How throughput and coverage are distributed among the users, if there are several."""
    if not results.has("users"):
        return {}
    users = results.table("users", **case)
    charts = {}
    for metric in users.filter(regex="^(throughput|coverage)").columns:
        by_policy = users.dropna(subset=metric).groupby("policy", sort=False)[metric]
        lines = {str(policy): _staircase(values) for policy, values in by_policy}
        if lines and metric not in case and users["user"].nunique() > 1:
            charts[metric] = LineChart(label(metric), "Users with at most this (%)", lines)
    return charts


def latency_distribution(results: ResultTables, case: Case) -> dict[str, LineChart]:
    """The share of the traced runs' messages that arrive within each time, if any arrive."""
    if not results.has("messages"):
        return {}
    messages = results.table("messages", **case)
    latencies_s = messages["delivered_s"] - messages["created_s"]
    by_policy = latencies_s.groupby(messages["policy"], sort=False)
    lines = {str(policy): _staircase(values) for policy, values in by_policy if values.count()}
    chart = LineChart("Latency (s)", "Messages delivered within this (%)", lines)
    return {"latency_s": chart} if lines else {}


def _staircase(values: pd.Series[float]) -> Array:
    """The corners of a cumulative distribution, in per cent. A NaN is beyond every value."""
    kept = thinned(values.count(), _MOST_STEPS)
    percents = np.r_[0, 100 * (kept + 1) / len(values)]
    return np.array([np.sort(values)[kept].repeat(2), percents.repeat(2)[1:-1]])
