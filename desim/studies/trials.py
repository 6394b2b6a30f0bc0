"""Runs a study's many small experiments on one pool of workers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from desim.core.records import Record
from desim.core.units import Array
from desim.experiments.experiment import Experiment
from desim.experiments.runner import carry_out
from desim.experiments.scenario import load_scenario
from desim.experiments.task import Task
from desim.experiments.workers import Jobs

type Records = dict[str, Record]  # by policy


@dataclass(frozen=True)
class Trial:
    """One case of a scenario. Make it with `trial`, so that equal cases are run once."""

    scenario: str
    policies: tuple[str, ...]
    runs: int
    settings: tuple[tuple[str, Any], ...]
    followed: str = ""  # a metric whose curve is kept for each run; see `curves_by_run`

    def experiment(self, seed: int) -> Experiment:
        """The experiment of this one case, without traces."""
        scenario = load_scenario(self.scenario)
        return Experiment(scenario, dict(self.settings), {}, self.policies, self.runs, seed, ())


def trial(scenario: str, policies: Iterable[str], runs: int, /, **settings: Any) -> Trial:
    """A built-in scenario with these settings."""
    changed = load_scenario(scenario).settings.parse(settings).model_dump(exclude_defaults=True)
    return Trial(scenario, tuple(policies), runs, tuple(changed.items()))


def simulate(
    trials: Iterable[Trial], seed: int, jobs: Jobs, checkpoints: Path | None = None
) -> dict[Trial, Records]:
    """Each trial's records. Run n meets the same draws in every trial of a scenario."""
    distinct = list(dict.fromkeys(trials))
    tasks = list(_tasks(distinct, seed))
    return dict(zip(distinct, carry_out(tasks, jobs, None, checkpoints), strict=True))


def curves_by_run(record: Record) -> list[Array]:
    """Each run's own curve of the metric that its trial followed."""
    return [tables["followed"]["curve"] for tables in record.traces.values()]


def _tasks(trials: list[Trial], seed: int) -> Iterator[Task]:
    """The trials' tasks end to end, each trial as one case."""
    for number, each in enumerate(trials):
        for task in each.experiment(seed).tasks():
            numbered = replace(task, case=number, key=f"study-{each.followed}-{task.key}")
            yield _RunByRun(**vars(numbered), metric=each.followed) if each.followed else numbered


@dataclass(frozen=True)
class _RunByRun(Task):
    """Keeps each run's own curve, which a paired interval at a given step needs."""

    metric: str

    def __call__(self) -> Records:
        records: defaultdict[str, Record] = defaultdict(Record)
        for run in self.batch.runs:
            alone = replace(self, batch=replace(self.batch, runs=range(run, run + 1)))
            for policy, record in Task.__call__(alone).items():
                sums, _ = record.curves[self.metric]
                record.traces[run] = {"followed": {"curve": sums}}
                records[policy].extend(record)
        return dict(records)
