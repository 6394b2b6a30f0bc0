"""Runs tasks on a Dask cluster."""

import logging
import operator
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from desim.core.errors import DesimError, InputError
from desim.core.records import Record
from desim.experiments.task import Task
from desim.experiments.workers import Finished

if TYPE_CHECKING:
    from distributed import Client, Future

PATIENCE_S = 15.0  # for a scheduler that does not answer, or that has no workers
_TASKS_PER_THREAD = 4  # enough to keep a worker busy while its results travel


def run_on_cluster(tasks: Sequence[Task], address: str) -> Finished:
    """Each task with its records, as it finishes."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs the dask extra: pip install ".[dask]"') from None
    with _without_dasks_log():
        try:
            client = Client(address, timeout=PATIENCE_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
        with client:
            try:
                yield from _run(tasks, client, address)
            except DesimError:
                raise
            except Exception as error:
                is_lost = isinstance(error, CancelledError | OSError) or client.status != "running"
                what = "has gone away" if is_lost else f"failed with {error!r}"
                raise DesimError(
                    f"the Dask cluster at {address} {what}; once it is back, the same command "
                    "goes on from the finished work"
                ) from error


def _run(tasks: Sequence[Task], client: Client, address: str) -> Finished:
    from distributed import wait

    waiting = deque(tasks)
    running: dict[Future[dict[str, Record]], Task] = {}
    staffed_s = time.monotonic()
    while waiting or running:
        threads = sum(client.nthreads().values())
        if threads:
            staffed_s = time.monotonic()
        elif time.monotonic() - staffed_s > PATIENCE_S:
            raise DesimError(
                f"the Dask scheduler at {address} has no workers; start some with "
                f"`dask worker {address}`, and run the same command again"
            )
        while waiting and len(running) < _TASKS_PER_THREAD * max(2, threads):
            task = waiting.popleft()
            running[client.submit(operator.call, task, pure=False)] = task
        with client.as_current(), suppress(TimeoutError):
            wait(list(running), timeout=1, return_when="FIRST_COMPLETED")
        for future in [future for future in running if future.done()]:
            yield running.pop(future), future.result()


@contextmanager
def _without_dasks_log() -> Iterator[None]:
    """Dask's client logs a traceback for each failure that we put into one line."""
    log = logging.getLogger("distributed.client")
    was_disabled = log.disabled
    log.disabled = True
    try:
        yield
    finally:
        log.disabled = was_disabled
