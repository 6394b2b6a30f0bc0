"""Runs tasks in this process, on this machine's cores, or on both."""

import operator
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from multiprocessing import resource_tracker
from pickle import PicklingError
from queue import SimpleQueue
from typing import Literal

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
    if jobs == "auto":
        return _Pool(tasks, is_helping=True).run(processes - 1)
    if processes > 1:
        return _Pool(tasks, is_helping=False).run(processes)
    return ((task, task()) for task in tasks)


class _Pool:
    """Worker processes that each take the next waiting task. A thread attends to each."""

    def __init__(self, tasks: Sequence[Task], is_helping: bool) -> None:
        self._tasks = tasks
        self._is_helping = is_helping  # then the calling process takes tasks too
        self._waiting = deque(tasks)
        self._finished: SimpleQueue[tuple[Task, Future[dict[str, Record]]]] = SimpleQueue()
        self._closed: Future[dict[str, Record]] = Future()

    def run(self, workers: int) -> Finished:
        threads = [threading.Thread(target=self._attend, daemon=True) for _ in range(workers)]
        for thread in threads:
            thread.start()
        try:
            for _ in self._tasks:
                if self._is_helping and self._finished.empty() and (task := self._take()):
                    yield task, task()
                else:
                    task, future = self._finished.get()
                    yield task, future.result()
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
            self._closed.set_result({})
            for thread in threads:
                thread.join()

    def _take(self) -> Task | None:
        try:
            return self._waiting.popleft()
        except IndexError:
            return None

    def _attend(self) -> None:
        if self._is_helping and wait([self._closed], _WORK_ALONE_S).done:
            return
        with closing(_Worker()) as worker:
            if self._is_helping and not self._succeeds(worker.submit(_load, self._tasks[0])):
                return
            while task := self._take():
                future = worker.submit(operator.call, task)
                has_succeeded = self._succeeds(future)
                self._finished.put((task, future))
                if not has_succeeded:
                    return

    def _succeeds(self, future: Future[dict[str, Record]]) -> bool:
        """Wait for a worker, but not beyond the end of the work."""
        wait([future, self._closed], return_when=FIRST_COMPLETED)
        return not self._closed.done() and future.exception() is None


class _Worker:
    """One new process. It is never reused, since it would keep old modules and an old folder."""

    def __init__(self) -> None:
        self._executor: ProcessPoolExecutor | None = None

    def submit(
        self, function: Callable[[Task], dict[str, Record]], task: Task
    ) -> Future[dict[str, Record]]:
        """Start work. Any failure, even to start the process, is in the future."""
        future: Future[dict[str, Record]] = Future()
        try:
            self._executor = self._executor or _start_process()
            future = self._executor.submit(function, task)
            # loky fails with a traceback if it is stopped before it has taken the work up.
            while not (future.running() or future.done()):
                time.sleep(0.001)
        except Exception as error:
            future.set_exception(error)
        return future

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)


def _start_process() -> ProcessPoolExecutor:
    limits = {name: os.environ.get(name, "1") for name in _THREAD_LIMITS}
    executor = ProcessPoolExecutor(1, initializer=_set_up, initargs=(os.getpid(),), env=limits)
    # Ctrl-C reaches every process of a terminal, and only the parent should answer it. The child
    # inherits this thread's mask, which covers it while it is still importing.
    if hasattr(signal, "pthread_sigmask"):
        resource_tracker.ensure_running()  # now, since starting it clears the mask
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    return executor


def _load(task: Task) -> dict[str, Record]:
    """Has a worker import what tasks need, and show that it can, before any is entrusted to it."""
    task.sources.check_code()
    return {}


def _set_up(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end this worker if the parent is killed."""

    def watch() -> None:
        while os.getppid() == first_parent:
            time.sleep(0.5)
        os._exit(1)

    first_parent = parent if os.name == "posix" else os.getppid()  # Windows has a launcher between
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
