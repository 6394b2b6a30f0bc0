"""Which policy did best: as a verdict in words, as a ranking, and as a table for LaTeX."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from desim.core.errors import unknown
from desim.core.names import setting_text
from desim.experiments.results import ResultTables
from desim.experiments.statistics import Estimate
from desim.report.words import Case, counted, label, noun_and_unit, number, plus_minus

_ESCAPES = str.maketrans(
    {
        **{sign: "\\" + sign for sign in "&%$#_{}"},
        **{sign: f"{{{sign}}}" for sign in "[*"},  # after \\, these would be read as its options
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "−": "$-$",
        "–": "--",
        "°": r"$^\circ$",
    }
)


class Verdict(NamedTuple):
    """The best policy, and how sure its lead over the next is."""

    best: str
    score: str
    headline: str
    detail: str
    runner_up: str | None = None
    lead: str = ""
    is_unclear: bool = False


class RankedPolicy(NamedTuple):
    """A row of the ranking, with the policy's paired `gap` to the best."""

    policy: str
    mean: float  # of the headline metric
    gap: str
    is_unclear: bool
    cells: dict[str, str]  # each metric's mean with its interval


def verdict(results: ResultTables, case: Case) -> Verdict:
    """No winner is named unless the paired interval of its lead leaves out 0."""
    metric = results.headline
    best, *others = results.ranking(**case)
    ours = results.estimate(metric, best, **case)
    score = plus_minus(ours.mean, ours.ci_high)
    noun, unit = noun_and_unit(metric)
    if math.isnan(ours.mean):
        return Verdict(best, score, f"No run gave a value for {noun}", "So nothing is ranked.")
    amount = _amount(ours.mean, noun, unit)
    if not others:
        detail = "This is one run, so there is no interval."
        if ours.runs > 1:
            detail = f"The mean of {ours.runs:,} runs{_interval(ours, ours.mean)}."
        detail += " There is no other policy to rank it against; add some with --policy."
        return Verdict(best, score, f"{best}: {amount}", detail)

    second = others[0]
    gap = results.difference(metric, best, second, **case)
    is_lower_better = results.lower_is_better(metric)
    lead = results.difference(metric, second, best, **case) if is_lower_better else gap
    digits = _digits(ours, lead)
    by = f"{number(lead.mean, ours.mean, digits)} {unit}".strip()
    theirs = ours.mean - gap.mean
    share = f" ({number(100 * lead.mean / theirs, digits=2)} %)" if theirs > 0 else ""
    detail = "Lower is better. " * is_lower_better + f"It leads {second} by {by}{share}"
    scores = results.values(metric, best, **case)
    tied = [other for other in others if (results.values(metric, other, **case) == scores).all()]
    if tied:
        headline = f"{', '.join([best, *tied[:-1]])} and {tied[-1]} tie"
        detail = "They score the same in every run."
    elif lead.runs == 0:
        headline = f"Only {best} can be ranked"
        detail = f"No run gave a value for both {best} and {second}."
    elif lead.runs == 1:
        headline = f"{best} came first in this one run"
        detail += ". One run gives no interval, so this may be chance; add --runs."
    else:
        headline = f"{best} did best"
        detail += f" over {lead.runs:,} paired runs{_interval(lead, ours.mean, digits)}."
        if lead.ci_low <= 0:
            headline = f"No clear winner: {best} is ahead"
            detail += " The interval includes 0, so these runs cannot tell the two apart."
    headline += f", with {amount}"
    is_unclear = bool(lead.ci_low <= 0)
    return Verdict(best, score, headline, detail, second, _gap_text(ours, lead), is_unclear)


def ranking_table(results: ResultTables, case: Case) -> list[RankedPolicy]:
    """Every policy against the best. Oracles come last."""
    ranking = results.ranking(**case)
    best = results.estimate(results.headline, ranking[0], **case)
    summary = results.table("summary", **case)
    rows: list[RankedPolicy] = []
    for policy in dict.fromkeys([*ranking, *results.policies]):
        gap = results.difference(results.headline, policy, ranking[0], **case)
        own = summary.loc[summary["policy"] == policy, ["metric", "mean", "ci_high"]]
        row = RankedPolicy(
            policy,
            mean=np.nan_to_num(results.estimate(results.headline, policy, **case).mean),
            gap=_gap_text(best, gap) if rows else "",
            is_unclear=bool(rows and gap.ci_low <= 0 <= gap.ci_high),
            cells={metric: plus_minus(mean, high) for metric, mean, high in own.to_numpy()},
        )
        rows.append(row)
    return rows


def _amount(mean: float, noun: str, unit: str) -> str:
    """As in `5.4 bit/s/Hz of throughput`, `210 requests served` or `coverage at 0.95`."""
    if unit:
        return f"{number(mean)} {unit} of {noun}"
    is_count = re.search(r"([^s]s|ed)\b", noun) and "share" not in noun
    return f"{number(mean)} {noun}" if is_count else f"{noun} at {number(mean)}"


def _digits(score: Estimate, gap: Estimate) -> int:
    """As many digits of the score as it takes to tell a small gap, and its bounds, from 0."""
    least = min((abs(value) for value in gap[:3] if abs(value) > 0), default=1)
    needed = math.ceil(math.log10(np.nan_to_num(abs(score.mean) / least) or 1)) + 1
    return max(4, min(needed, 8))


def _gap_text(score: Estimate, gap: Estimate) -> str:
    mean, low, high = (number(value, score.mean, _digits(score, gap)) for value in gap[:3])
    sign = "+" if gap.mean > 0 else ""
    return f"{sign}{mean} ({low} to {high})" if gap.runs > 1 else f"{sign}{mean}"


def _interval(estimate: Estimate, like: float, digits: int = 4) -> str:
    low = number(estimate.ci_low, like, digits)
    high = number(estimate.ci_high, like, digits)
    return f"; the 95 % interval is {low} to {high}"


def latex_table(results: ResultTables, metrics: str | Iterable[str] | None = None) -> str:
    """A `tabular` of "mean ± interval", with a row for each policy in each case."""
    if metrics is None:
        metrics = [results.headline, *results.key_metrics[:3]]
    metrics = [metrics] if isinstance(metrics, str) else list(metrics)
    known = list(results.summary["metric"].unique())
    for metric in metrics:
        if metric not in known:
            raise unknown("metric", metric, known)

    names = [*results.manifest["varied"], "policy"]
    runs = results.manifest["runs"]
    lines = [
        f"% Means of {counted(runs, 'run')}" + " with 95 % intervals" * (runs > 1) + ".",
        rf"\begin{{tabular}}{{{'l' * len(names)}{'r' * len(metrics)}}}",
        r"\hline",
        _row(map(label, names + metrics)),
    ]
    for case in results.cases:
        lines.append(r"\hline")
        for row in ranking_table(results, case):
            values = [row.cells.get(metric, "–") for metric in metrics]
            lines.append(_row([*map(setting_text, case.values()), row.policy, *values]))
    return "\n".join([*lines, r"\hline", r"\end{tabular}", ""])


def _row(cells: Iterable[str]) -> str:
    return " & ".join(" ".join(cell.split()).translate(_ESCAPES) for cell in cells) + r" \\"
