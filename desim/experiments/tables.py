"""Lays an experiment's records out as the tables of the results folder."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from desim.core.records import Record, Table, join, row_count, table, thinned
from desim.experiments.experiment import Case, Experiment
from desim.experiments.statistics import Estimate, estimate, estimate_from_sums


class _Rows(NamedTuple):
    """Some rows of one table."""

    table: str
    labels: dict[str, Any]  # the same in all the rows, such as the policy
    columns: Table


def tabulate(
    experiment: Experiment, records: Sequence[Mapping[str, Record]]
) -> dict[str, pd.DataFrame]:
    """The tables by name, from each case's record of each policy."""
    as_text = {
        name
        for name, values in experiment.varied.items()
        if any(isinstance(value, str) for value in values)
    }
    pieces: defaultdict[str, list[tuple[dict[str, Any], _Rows]]] = defaultdict(list)
    for case, by_policy in zip(experiment.cases, records, strict=True):
        varied = case.varied | {name: str(case.varied[name]) for name in as_text}
        for rows in _rows_of_case(case, by_policy, experiment.runs):
            pieces[rows.table].append((varied, rows))
    return {name: _frame(*zip(*pieces.pop(name), strict=True)) for name in list(pieces)}


def _rows_of_case(case: Case, by_policy: Mapping[str, Record], runs: int) -> Iterator[_Rows]:
    for policy, record in by_policy.items():
        labels = {"policy": policy}
        yield _Rows("summary", labels, _estimates(record.metrics))
        yield _Rows("runs", labels, {"run": np.arange(runs), **record.metrics})
        for metric in record.curves:
            curve = _curve(record, metric, case.world.step, runs)
            yield _Rows("curves", labels | {"metric": metric}, curve)
        for name, columns in case.world.summarise(record.sums, runs).items():
            yield _Rows(name, labels, columns)
        for name, parts in record.rows.items():
            yield _Rows(name, labels, join(parts))
        for run, traced in sorted(record.traces.items()):
            for name, columns in traced.items():
                yield _Rows(name, labels | {"run": run}, columns)
    for (policy, ours), (versus, theirs) in itertools.combinations(by_policy.items(), 2):
        paired = {
            metric: values - theirs.metrics[metric]
            for metric, values in ours.metrics.items()
            if metric in theirs.metrics
        }
        yield _Rows("differences", {"policy": policy, "versus": versus}, _estimates(paired))
    for name, columns in case.world.tables.items():
        yield _Rows(name, {}, columns)


def _curve(record: Record, metric: str, step: str, runs: int) -> Table:
    kept = thinned(len(record.steps))
    sums, squares = record.curves[metric]
    mean, low, high = estimate_from_sums(sums[kept], squares[kept], runs)
    return {step: record.steps[kept], "mean": mean, "ci_low": low, "ci_high": high}


def _estimates(metrics: Table) -> Table:
    rows = [(name, *estimate(values)) for name, values in metrics.items()]
    return table(("metric", *Estimate._fields), rows)


def _frame(cases: Sequence[dict[str, Any]], pieces: Sequence[_Rows]) -> pd.DataFrame:
    """The pieces one under another, after the varied settings of each one's case."""
    counts = [row_count(piece.columns) for piece in pieces]
    columns = join([piece.columns for piece in pieces])
    labels = pieces[0].labels
    data: dict[str, Any] = {}
    for setting in cases[0]:
        column = f"{setting}_setting" if setting in columns or setting in labels else setting
        data[column] = pd.Series([case[setting] for case in cases]).array.repeat(counts)
    for label in labels:
        data[label] = pd.Series([piece.labels[label] for piece in pieces]).array.repeat(counts)
    return pd.DataFrame(data | columns, copy=False)
