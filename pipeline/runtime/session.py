"""One run's cache and workers, and reading a source of trips through them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from threadpoolctl import threadpool_limits

from pipeline.errors import InputError
from pipeline.fleet.folders import Filed, file_folder
from pipeline.readers import Account, open_folders
from pipeline.runtime.cache import cache_root, open_cache
from pipeline.runtime.protected import check_outside
from pipeline.runtime.workers import Workers, open_workers
from pipeline.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

Data: TypeAlias = "str | Path | pd.DataFrame"
NAMED_EXAMPLES = 3


@dataclass(frozen=True)
class Session:
    settings: Settings
    cache: Path
    scratch: Path
    workers: Workers

    def read(self, data: "Data | None", *, background: bool = False, new: bool = False) -> list[Filed]:
        """Each driver's trips, described and cached. Fails if most of them cannot be read.

        Trips that are `new` to a stored fleet may lack its channels, as a background may.
        """
        if data is None:
            return []
        folders = open_folders(data, workspace=self.cache, options=self.settings.reading, background=background)
        task = partial(file_folder, self.cache, self.settings.location)
        filed = list(self.workers.map(task, folders, "Reading background" if background else "Reading"))
        unreadable = [(f.driver, trip) for f in filed for trip in f.index[f.index["unreadable"]]]
        if 2 * len(unreadable) > (trips := sum(map(len, filed))):
            examples = "".join(f"\n  {d}/{trip['name']}: {trip['note']}" for d, trip in unreadable[:NAMED_EXAMPLES])
            raise InputError(f"{label(data)}: {len(unreadable)} of {trips} trips cannot be read. The first:{examples}")
        if not (background or new):
            Account.total(f.account for f in filed).check_channels(self.settings.channels)
        return filed


@contextmanager
def open_session(settings: Settings, inputs: Sequence["Data | None"] = ()) -> Iterator[Session]:
    if settings.cache or settings.cache_dir:
        check_outside(cache_root(settings), inputs, "--cache-dir")
    with open_cache(settings) as (cache, scratch), open_workers(settings) as workers, threadpool_limits(1):
        yield Session(settings, cache, scratch, workers)


def label(data: "Data | None") -> str:
    return str(data) if isinstance(data, str | Path) else "the DataFrame"
