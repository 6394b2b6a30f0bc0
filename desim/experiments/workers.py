"""Runs tasks in this process, on this machine's cores, or on both."""

import os
import signal
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing import resource_tracker
from pickle import PicklingError
from queue import SimpleQueue
from typing import Any, Literal

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from desim.core.errors import DesimError, InputError, require
from desim.core.records import Record
from desim.experiments.task import Task

type Jobs = int | Literal["auto"]
type Finished = Generator[tuple[Task, dict[str, Record]]]  # in any order

MOST_JOBS = 1024
_WORK_ALONE_S = 0.2  # shorter work would be over before a worker had started
_THREAD_LIMITS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"


def cores_for(jobs: Jobs) -> int:
    """How many of this machine's cores `jobs` allows."""
    if jobs == "auto":
        return int(cpu_count())
    require("jobs", jobs, 1, MOST_JOBS)
    return min(int(jobs), max(2, int(cpu_count())))


def run_tasks(tasks: Sequence[Task], jobs: Jobs) -> Finished:
    """Each task with its records, as it finishes.

    With "auto", this process starts at once, and a worker on each other core joins in if the work
    lasts. Nothing is lost if a worker cannot start: the work then stays here.
    """
    processes = min(cores_for(jobs), len(tasks))
    works_here = jobs == "auto" or processes < 2
    workers = range(processes - works_here)
    waiting = iter(tasks)
    finished: SimpleQueue[tuple[Task, dict[str, Record]] | BaseException] = SimpleQueue()
    over: Future[None] = Future()

    def feed_a_worker() -> None:
        """Runs in a thread, and hands one worker a task at a time."""
        is_relied_on = not works_here
        try:
            if works_here and wait([over], _WORK_ALONE_S).done:
                return
            with _new_worker() as worker:
                _result(worker.submit(_load, tasks[0]), over)
                is_relied_on = True
                for task in waiting:
                    finished.put((task, _result(worker.submit(task), over)))
        except BaseException as error:
            if is_relied_on:
                finished.put(error)

    threads = [threading.Thread(target=feed_a_worker, daemon=True) for _ in workers]
    for thread in threads:
        thread.start()
    try:
        for _ in tasks:
            if works_here and finished.empty() and (task := next(waiting, None)):
                yield task, task()
            elif isinstance(outcome := finished.get(), BaseException):
                raise outcome
            else:
                yield outcome
    except BrokenProcessPool as error:
        raise DesimError(
            "a worker was killed or could not load the scenario; run the same command again "
            "to go on, or use --jobs 1"
        ) from error
    except PicklingError as error:
        raise InputError(
            "the scenario refers to something that cannot be sent to a worker, such as an "
            "open file; make it inside build(), or use --jobs 1"
        ) from error
    finally:
        over.set_result(None)
        for thread in threads:
            thread.join()


def _result(future: Future[Any], over: Future[None]) -> Any:
    """Wait for a worker's answer. Raises `TimeoutError` if the experiment is over first."""
    while not (future.running() or future.done()):  # stopped sooner, loky prints a traceback
        time.sleep(0.001)
    wait([future, over], return_when=FIRST_COMPLETED)
    return future.result(timeout=0)


@contextmanager
def _new_worker() -> Iterator[ProcessPoolExecutor]:
    """A new process. One from an earlier experiment would have old modules and an old folder."""
    limits = {name: os.environ.get(name, "1") for name in _THREAD_LIMITS}
    worker = ProcessPoolExecutor(1, initializer=_set_up, initargs=(os.getpid(),), env=limits)
    # Ctrl-C reaches every process of a terminal, and only the parent should answer it. The child
    # inherits this thread's mask, which covers it while it is still importing.
    if hasattr(signal, "pthread_sigmask"):
        resource_tracker.ensure_running()  # now, since starting it clears the mask
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield worker
    finally:
        worker.shutdown(kill_workers=True)


def _load(task: Task) -> None:
    """Check that a worker can import the scenario, before it is given a task."""
    task.sources.check_code()


def _set_up(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end this worker if the parent is killed."""

    def watch() -> None:
        while os.getppid() == first_parent:
            time.sleep(0.5)
        os._exit(1)

    first_parent = parent if os.name == "posix" else os.getppid()  # Windows has a launcher between
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
