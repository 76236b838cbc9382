"""Running one function over many drivers: in this process, on a joblib pool, or on a dask cluster."""

import importlib
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager
from functools import lru_cache, partial
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from pipeline.errors import InputError
from pipeline.runtime.cluster import RESUME, Cluster, open_cluster
from pipeline.runtime.terminal import visible
from pipeline.settings import Settings

Result = TypeVar("Result")
_WARMING: list[Generator[None, None, None]] = []  # one list, as joblib keeps one pool for the whole process


class Workers:
    def __init__(self, settings: Settings, cluster: Cluster | None = None) -> None:
        self.jobs, self.progress, self.cluster = effective_n_jobs(settings.jobs), settings.progress, cluster

    def map(
        self, task: Callable[[Any], Result], items: Sequence[Any], label: str = "", meanwhile: Sequence[str] = ()
    ) -> Iterator[Result]:
        """Results in the order of `items`. A `label` shows a progress bar.

        This process imports the modules `meanwhile` while the pool works.
        """
        task = partial(_on_one_thread, task)
        if self.cluster:
            results = self.cluster.map(task, items)
        elif self.jobs > 1 and len(items) > 1:
            results = self._on_pool(task, items, meanwhile)
        else:
            results = (task(item) for item in items)
        if self.progress and label:
            results = tqdm(results, visible(label), len(items), leave=False, mininterval=0.5)
        yield from results

    def warm(self, *modules: str) -> None:
        """Start the pool and have it import `modules`, while this process gets on with something else."""
        if self.jobs > 1 and not self.cluster:
            _WARMING.append(self._start(_import, [modules] * self.jobs))

    def close(self) -> None:
        """Stop a pool that is still warming up for work that never came, so that nobody waits for it."""
        while _WARMING:
            _WARMING.pop().close()

    def _on_pool(
        self, task: Callable[[Any], Result], items: Sequence[Any], meanwhile: Sequence[str]
    ) -> Iterator[Result]:
        try:
            while _WARMING:
                list(_WARMING.pop())
            with closing(self._start(task, items)) as results:
                _import(meanwhile)
                yield from results
        except BrokenExecutor as error:
            raise InputError(f"a worker was killed, perhaps for lack of memory (try fewer --jobs). {RESUME}") from error

    def _start(self, task: Callable[[Any], Result], items: Sequence[Any]) -> Generator[Result, None, None]:
        """Hand out the first tasks now. joblib keeps the same processes from one call to the next."""
        # joblib replaces a worker whose memory has grown, as it does on loading the pool. No work is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        warnings.filterwarnings("ignore", r"\d+ tasks", module="joblib")  # dropped after an error, which is reported
        with parallel_config("loky", inner_max_num_threads=1, initializer=_follow_parent, initargs=(os.getpid(),)):
            pool = Parallel(self.jobs, return_as="generator", max_nbytes=None, batch_size=1)
        with _hang_up_deferred():
            return pool(delayed(task)(item) for item in items)


@contextmanager
def open_workers(settings: Settings) -> Iterator[Workers]:
    if settings.scheduler:
        with open_cluster(settings.scheduler) as cluster:
            yield Workers(settings, cluster)
    else:
        with closing(Workers(settings)) as workers:
            yield workers


@contextmanager
def head_start(settings: Settings, *modules: str) -> Iterator[None]:
    """A command's pool imports `modules` while the command itself still imports its own."""
    with closing(Workers(settings)) as workers:
        if not settings.scheduler:
            workers.warm(*modules)
        yield


def _on_one_thread(task: Callable[[Any], Result], item: Any) -> Result:
    """Sums split over threads round differently, and results must not depend on --jobs."""
    with _thread_pools(len(sys.modules)).limit(limits=1):
        return task(item)


@lru_cache(maxsize=1)
def _thread_pools(modules_imported: int) -> ThreadpoolController:
    """Finding the loaded libraries takes milliseconds, so it is done again only after an import."""
    return ThreadpoolController()


@contextmanager
def _hang_up_deferred() -> Iterator[None]:
    """Processes started in here leave a closed terminal to their parent, and so live to tidy up."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _import(modules: Sequence[str]) -> None:
    for module in modules:
        importlib.import_module(module)


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even by kill -9."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":  # where an orphan keeps its parent's id
        threading.Thread(target=watch, daemon=True).start()
