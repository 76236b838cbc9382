"""The cache's folder: opening it, and removing from it what whodrove wrote there."""

import math
import os
import re
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pipeline.errors import InputError
from pipeline.runtime.scratch import scratch_folder, sweep
from pipeline.settings import Settings

DAY_S = 86_400
# The user may name a folder that holds other things, so everything goes in a folder of our own inside it.
OWN_FOLDER = "whodrove-private"
# How long each part outlives its last use. A table that grows daily leaves a copy for each day.
KEPT_DAYS = {"trips": 30, "evidence": 30, "learned": 30, "tables": 7}
FORMER_PARTS = ("trips", "evidence", "trunks", "tables", "scratch")  # of release 0.1.0, in the folder private/
# Only what is named for a digest is ever removed. The second form is release 0.1.0's scratch.
ENTRY = re.compile(r"\.?[0-9a-f]{40}(-\w+)?(\.npz|\.zip)?(\.\w{8}\.partial)?|whodrove-\w{8}")


def cache_root(settings: Settings) -> Path:
    return Path(settings.cache_dir or os.environ.get("WHODROVE_CACHE") or _default_root()).expanduser().resolve()


def _default_root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "whodrove"


@contextmanager
def open_cache(settings: Settings) -> Iterator[tuple[Path, Path]]:
    """The cache and this run's scratch folder, both private. Without a cache, one temporary folder is both."""
    own, lasting = cache_root(settings) / OWN_FOLDER, settings.cache is not False
    _prune(own, KEPT_DAYS if lasting else dict.fromkeys(KEPT_DAYS, math.inf))
    shared = lasting or settings.cache_dir or settings.scheduler
    with ExitStack() as stack:
        try:
            if shared:
                own.mkdir(0o700, parents=True, exist_ok=True)
            scratch = stack.enter_context(scratch_folder(own if shared else None))
        except OSError as error:
            if not shared:
                raise
            raise InputError(
                f"{own.parent}: cannot hold the cache ({error.strerror}); use --cache-dir or --no-cache"
            ) from None
        yield (own if lasting else scratch), scratch


def clear_cache(settings: Settings) -> None:
    """Remove every entry, since any may hold something of a given driver. Only live runs' scratch is spared.

    The cache is cleared even if `settings` would not use it.
    """
    own = cache_root(settings) / OWN_FOLDER
    _prune(own, dict.fromkeys(KEPT_DAYS, -math.inf), strict=True)


def _prune(own: Path, kept_days: Mapping[str, float], *, strict: bool = False) -> None:
    """Remove entries unused for so long, killed runs' scratch, and what release 0.1.0 left in the default cache."""
    sweep()
    sweep(own)
    for part, days in kept_days.items():
        sweep(own / part)
        _remove_entries(own / part, days, strict)
    if own.parent == _default_root().resolve():  # anywhere else, a folder of this name may be the user's
        former = own.with_name("private")
        for part in FORMER_PARTS:
            _remove_entries(former / part, -math.inf, strict)
            with suppress(OSError):
                (former / part).rmdir()
        with suppress(OSError):
            former.rmdir()


def _remove_entries(part: Path, kept_days: float, strict: bool) -> None:
    for entry in list(part.iterdir()) if os.access(part, os.R_OK) and part.is_dir() else ():
        try:
            if ENTRY.fullmatch(entry.name) and time.time() - entry.stat().st_mtime > kept_days * DAY_S:
                if entry.is_dir():
                    shutil.rmtree(entry)
                else:
                    entry.unlink()
        except FileNotFoundError:  # another run is pruning too
            pass
        except OSError as error:
            if strict:
                raise InputError(f"{entry}: cannot be cleared from the cache ({error.strerror}); delete it") from None
