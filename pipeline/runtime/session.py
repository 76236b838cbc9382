"""One run's cache and workers."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from threadpoolctl import threadpool_limits

from pipeline.runtime.cache import cache_root, open_cache
from pipeline.runtime.protected import check_outside
from pipeline.runtime.workers import Workers, open_workers
from pipeline.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

Data: TypeAlias = "str | Path | pd.DataFrame"


@dataclass(frozen=True)
class Session:
    settings: Settings
    cache: Path
    scratch: Path
    workers: Workers


@contextmanager
def open_session(settings: Settings, inputs: Sequence["Data | None"] = ()) -> Iterator[Session]:
    if settings.cache is None:
        # Trips that were only in memory are not written anywhere lasting unless the user asks.
        in_files = all(data is None or isinstance(data, str | os.PathLike) for data in inputs)
        settings = replace(settings, cache=in_files or bool(settings.cache_dir))
    if settings.cache or settings.cache_dir:
        check_outside(cache_root(settings), inputs, "--cache-dir")
    with open_cache(settings) as (cache, scratch), open_workers(settings) as workers, threadpool_limits(1):
        yield Session(settings, cache, scratch, workers)


def label(data: "Data | None") -> str:
    return str(data) if isinstance(data, str | Path) else "the DataFrame"
