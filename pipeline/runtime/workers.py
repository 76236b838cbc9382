"""Running one function over many drivers: on a joblib pool, or on a dask cluster."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from pipeline.errors import InputError
from pipeline.settings import Settings

Result = TypeVar("Result")
CONNECT_TIMEOUT_S = 10
WORKER_WAIT_S = 60
RESUME = "Run the same command again: it resumes from the cache."


class Workers:
    def __init__(self, settings: Settings, client: Any = None) -> None:
        self.jobs, self.progress, self.client = effective_n_jobs(settings.jobs), settings.progress, client

    def map(self, task: Callable[[Any], Result], items: Sequence[Any], label: str = "") -> Iterator[Result]:
        """Results in the order of `items`. A `label` shows a progress bar."""
        results = self._on_cluster(task, items) if self.client else self._on_pool(task, items)
        yield from tqdm(results, label, len(items), leave=False, mininterval=0.5, disable=not (self.progress and label))

    def _on_pool(self, task: Callable[[Any], Result], items: Sequence[Any]) -> Iterator[Result]:
        # joblib replaces a worker whose memory has grown, as it does on loading the pool. No work is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        warnings.filterwarnings("ignore", r"\d+ tasks", module="joblib")  # dropped after an error, which is reported
        jobs = self.jobs if len(items) > 1 else 1
        with parallel_config("loky", inner_max_num_threads=1, initializer=_follow_parent, initargs=(os.getpid(),)):
            pool = Parallel(jobs, return_as="generator", max_nbytes=None, batch_size=1)
        try:
            yield from pool(delayed(_on_one_thread)(task, item) for item in items)
        except BrokenExecutor as error:
            raise InputError(f"a worker was killed, perhaps for lack of memory (try fewer --jobs). {RESUME}") from error

    def _on_cluster(self, task: Callable[[Any], Result], items: Sequence[Any]) -> Iterator[Result]:
        from distributed import KilledWorker

        futures = [self.client.submit(_on_one_thread, task, item, pure=False) for item in items][::-1]
        try:
            while futures:
                yield futures.pop().result()  # dropping the future frees the worker's copy
        except KilledWorker as error:
            raise InputError(f"one driver killed several workers, perhaps for lack of memory. {RESUME}") from error


@contextmanager
def open_workers(settings: Settings) -> Iterator[Workers]:
    if not settings.scheduler:
        yield Workers(settings)
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs dask. In the project\'s folder, run: pip install ".[cluster]"') from None
    try:
        client = Client(settings.scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {settings.scheduler}: no answer; start `dask scheduler` there") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_WAIT_S)
        except TimeoutError:
            raise InputError(f"--scheduler {settings.scheduler}: it has no workers; start `dask worker`") from None
        yield Workers(settings, client)


def _on_one_thread(task: Callable[[Any], Result], item: Any) -> Result:
    """Sums split over threads round differently, and results must not depend on --jobs."""
    with threadpool_limits(1):
        return task(item)


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even by kill -9."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
