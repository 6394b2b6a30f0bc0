"""Shares the writing of files among the cores.

A fork starts with the results and the libraries already in memory. A fresh worker would take
longer to load them than the drawing takes. Forking is safe only on Linux and without other
threads, so otherwise the tasks run in turn.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

Task = Callable[[], object]  # what it returns is lost, so it must write files


@contextmanager
def alongside(task: Task, cores: int) -> Iterator[None]:
    """Do a task while the block runs, or after it if there is only one core."""
    if cores < 2 or sys.platform != "linux" or threading.active_count() > 1:
        yield
        task()
        return
    child = os.fork()
    if child == 0:
        try:
            task()
            os._exit(0)
        finally:
            os._exit(1)
    try:
        yield
        os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
    except BaseException:
        os.kill(child, signal.SIGINT)
        raise
    finally:
        _, status = os.waitpid(child, 0)
    if status:
        task()  # again, so that the caller gets its error


def share_out(tasks: Sequence[Task], cores: int) -> None:
    """Deal the tasks out to the cores, and wait until all are done."""
    cores = max(min(cores, len(tasks)), 1)
    with ExitStack() as others:
        for core in range(1, cores):
            others.enter_context(alongside(partial(_in_turn, tasks[core::cores]), cores))
        _in_turn(tasks[::cores])


def _in_turn(tasks: Sequence[Task]) -> None:
    for task in tasks:
        task()
