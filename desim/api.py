"""Run an experiment, store it, and open it again."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from desim.core.errors import InputError
from desim.experiments.experiment import Experiment, Traced
from desim.experiments.folder import Folder
from desim.experiments.results import is_report_file, read_manifest
from desim.experiments.runner import carry_out
from desim.experiments.scenario import Scenario, load_scenario
from desim.experiments.tables import tabulate
from desim.experiments.workers import Jobs, cores_for
from desim.report.result import Result
from desim.report.write import write_report

_USUAL_FILES = "summary.csv", "runs.csv", "curves.csv"


def run(
    scenario: Scenario | str | Path,
    settings: Mapping[str, Any] | None = None,
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    policies: str | Iterable[str] | None = None,
    runs: int | None = None,
    seed: int = 0,
    trace: Traced = (0,),
    jobs: Jobs = 1,
    scheduler: str | None = None,
    out: str | Path | None = None,
    report: bool = True,
) -> Result:
    """Run a scenario, given as a built-in name, a script's path or a `Scenario`.

    With `out`, the results are written to that folder, and a broken run goes on where it stopped.
    `jobs="auto"` brings in the machine's other cores once the work has lasted a moment.
    """
    experiment = Experiment(
        load_scenario(scenario), settings or {}, vary or {}, policies, runs, seed, trace
    )

    def simulate(checkpoints: Path | None) -> Result:
        records = carry_out(list(experiment.tasks()), jobs, scheduler, checkpoints)
        result = Result(experiment.manifest(records), tabulate(experiment, records))
        result.manifest["answers"] = experiment.answers(result)
        return result

    if out is None:
        return simulate(None)
    with Folder(Path(out)) as folder:
        folder.refuse_to_replace([*_USUAL_FILES, "report.html"] if report else _USUAL_FILES)
        result = simulate(folder.checkpoints)
        exports = experiment.exports(result)
        result.manifest["exports"] = sorted(exports)
        folder.stage(exports)
        result.write_tables(folder.staging)
        if report:
            write_report(result, folder.staging, cores_for(jobs))
        folder.publish(result.manifest)
    return result


def load(folder: str | Path) -> Result:
    """The results in a folder. Each table is read when it is first used."""
    result = Result(read_manifest(Path(folder)), {}, Path(folder).resolve())
    if study := result.manifest.get("study"):
        raise InputError(
            f"{folder} was written by `desim {study}` and is no single experiment; open its CSV "
            f"file with pandas, or write it anew with `desim {study}`"
        )
    return result


def redraw(folder: str | Path, jobs: Jobs = 1) -> Path:
    """Draw a folder's figures and page again from its files, and return the page's path."""
    load(folder)  # refuses a folder without results before anything is written to it
    with Folder(Path(folder)) as locked:
        result = load(folder)
        keep = [name for name in result.manifest["files"] if not is_report_file(name)]
        keep += result.manifest["exports"]
        locked.refuse_to_replace(["report.html"], keep)
        write_report(result, locked.staging, cores_for(jobs))
        locked.publish(result.manifest, keep)
    return locked.path / "report.html"
