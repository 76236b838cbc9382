"""Running tasks on a dask cluster, where the loss of the scheduler or of every worker ends in one message."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from pipeline.errors import InputError

Result = TypeVar("Result")
CONNECT_TIMEOUT_S = 10
PATIENCE_S = 60.0  # for a worker to start or come back, and for a busy scheduler to answer
CHECK_EVERY_S = 1.0
RESUME = "Run the same command again: it resumes from the cache."


class Cluster:
    def __init__(self, address: str, client: Any) -> None:
        self.address, self.client = address, client

    def map(self, task: Callable[[Any], Result], items: Sequence[Any]) -> Iterator[Result]:
        from distributed import KilledWorker

        with self._reaching_scheduler():
            futures = [self.client.submit(task, item, pure=False) for item in items][::-1]
        while futures:
            future = futures.pop()  # dropping the future frees the worker's copy
            with self._reaching_scheduler():
                self._wait_for(future)
                failure = future.exception() if future.status == "error" else None
                result: Any = None if failure else future.result()
            if isinstance(failure, KilledWorker):
                raise InputError(f"one driver killed several workers, perhaps for lack of memory. {RESUME}")
            if failure:
                raise failure.with_traceback(future.traceback())
            yield result

    def _wait_for(self, future: Any) -> None:
        last_worker_s = time.monotonic()
        while not future.done():
            try:
                future.exception(timeout=CHECK_EVERY_S)
            except TimeoutError:
                if self.client.nthreads(callback_timeout=PATIENCE_S):
                    last_worker_s = time.monotonic()
                elif time.monotonic() - last_worker_s > PATIENCE_S:
                    raise InputError(
                        f"--scheduler {self.address}: it has no workers; start `dask worker`. {RESUME}"
                    ) from None

    @contextmanager
    def _reaching_scheduler(self) -> Iterator[None]:
        """dask tells of a lost scheduler in many ways, by what the client was doing at the time."""
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError | CancelledError) or self.client.status != "running":
                raise InputError(
                    f"--scheduler {self.address}: it no longer answers; start `dask scheduler` again. {RESUME}"
                ) from error
            raise


@contextmanager
def open_cluster(address: str) -> Iterator[Cluster]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs dask. In the project\'s folder, run: pip install ".[cluster]"') from None
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address}: no answer; start `dask scheduler` there") from error
    log = logging.getLogger("distributed.client")
    log.addFilter(_nothing)  # it logs a traceback for each attempt to reconnect
    try:
        yield Cluster(address, client)
    finally:
        with suppress(OSError):
            client.close(timeout=CONNECT_TIMEOUT_S)
        log.removeFilter(_nothing)


def _nothing(_: logging.LogRecord) -> bool:
    return False
