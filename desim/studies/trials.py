"""Runs a study's many small experiments on one pool of workers, into a results folder."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jinja2 import FileSystemLoader, select_autoescape

from desim.core.errors import require
from desim.core.records import Record
from desim.core.units import Array
from desim.core.version import FOLDER_FORMAT, VERSION
from desim.experiments.experiment import Experiment
from desim.experiments.folder import Folder
from desim.experiments.runner import carry_out
from desim.experiments.scenario import load_scenario
from desim.experiments.task import Task
from desim.experiments.workers import Jobs
from desim.report.page.templates import HTML_FOLDER, templates
from desim.studies.verdicts import percent, with_interval

type Records = dict[str, Record]  # by policy

MOST_RUNS = 2_000  # a study holds every mission's own curve in memory

_templates = templates.overlay(
    loader=FileSystemLoader([Path(__file__).with_name("templates"), HTML_FOLDER]),
    autoescape=select_autoescape(),
)
_templates.filters |= {"percent": percent, "with_interval": with_interval}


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


@contextmanager
def study_folder(
    out: str | Path, name: str, files: list[str], runs: int | None, seed: int
) -> Iterator[Folder]:
    """Lock the folder, and publish what was staged unless the study fails."""
    if runs is not None:
        require("runs", runs, 2, MOST_RUNS)
    with Folder(Path(out)) as folder:
        folder.refuse_to_replace(files)
        yield folder
        about = {"study": name, "command": command(name, runs, seed), "runs": runs, "seed": seed}
        unused: dict[str, Any] = {"varied": {}, "policies": [], "headline": None, "tables": {}}
        versions = {"format": FOLDER_FORMAT, "versions": {"desim": VERSION}}
        folder.publish({"scenario": None} | about | unused | versions)


def command(name: str, runs: int | None, seed: int) -> str:
    """The command line that repeats a study."""
    return f"desim {name}{'' if runs is None else f' --runs {runs}'} --seed {seed}"


def write_page(path: Path, **context: object) -> None:
    """Write a file from the template of the same name."""
    path.write_text(_templates.get_template(path.name).render(context), "utf-8", newline="")
