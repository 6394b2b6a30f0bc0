"""Runs an experiment's tasks, and resumes from checkpoints where there are any."""

import pickle
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from desim.core.records import Record
from desim.experiments.cluster import run_on_cluster
from desim.experiments.task import Task
from desim.experiments.workers import Jobs, run_tasks


class _Progress(tqdm):  # type: ignore[type-arg]
    monitor_interval = 0  # its thread would outlive the bar, and keep the report from forking


def carry_out(
    tasks: Sequence[Task],
    jobs: Jobs = 1,
    scheduler: str | None = None,
    checkpoints: Path | None = None,
) -> list[dict[str, Record]]:
    """Each case's record of each policy. Batches are added in order, wherever they ran."""
    saved = {path.stem: path for path in checkpoints.glob("*.done")} if checkpoints else {}
    to_do = [task for task in tasks if task.key not in saved]
    finished = run_on_cluster(to_do, scheduler) if scheduler else run_tasks(to_do, jobs)
    early: dict[int, dict[str, Record]] = {}  # by a task's id: batches that are ahead of their turn
    records = [defaultdict[str, Record](Record) for _ in range(tasks[-1].case + 1)]
    progress = _Progress(
        total=_runs(tasks),
        initial=_runs(tasks) - _runs(to_do),
        unit="run",
        delay=1,
        leave=False,
        disable=None,
    )

    def batch_of(task: Task) -> dict[str, Record]:
        if task.key in saved:
            return _restore(saved[task.key], task)
        while id(task) not in early:
            done, batch = next(finished)
            early[id(done)] = batch
            progress.update(len(done.batch.runs))
            if checkpoints:
                partial = checkpoints / f"{done.key}.partial"
                partial.write_bytes(pickle.dumps(batch))
                partial.replace(partial.with_suffix(".done"))
        return early.pop(id(task))

    with progress, closing(finished):
        for task in tasks:
            for policy, record in batch_of(task).items():
                records[task.case][policy].extend(record)
    return [dict(by_policy) for by_policy in records]


def _runs(tasks: Sequence[Task]) -> int:
    return sum(len(task.batch.runs) for task in tasks)


def _restore(path: Path, task: Task) -> dict[str, Record]:
    try:
        return dict(pickle.loads(path.read_bytes()))
    except pickle.UnpicklingError, EOFError:  # a power cut can leave a file short
        return task()
