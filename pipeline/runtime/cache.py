"""Arrays kept on disk under a digest of all that they were made from, the code included."""

import io
import os
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np

from pipeline.errors import InputError
from pipeline.runtime.files import DAY_S, remove, replacing
from pipeline.settings import Settings

Arrays = dict[str, np.ndarray]
DAMAGE = (OSError, ValueError, EOFError, KeyError, NotImplementedError, RuntimeError, zipfile.BadZipFile)
# How long each part outlives its last use. A table that grows daily leaves a copy for each day, and only a killed run
# leaves scratch.
KEPT_DAYS = {"trips": 30, "evidence": 30, "trunks": 30, "tables": 7, "scratch": 2}


def cache_root(settings: Settings) -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(settings.cache_dir or os.environ.get("WHODROVE_CACHE") or home / "whodrove").expanduser().resolve()


@contextmanager
def open_cache(settings: Settings) -> Iterator[tuple[Path, Path]]:
    """The cache and this run's scratch folder, both private. Without a cache, one temporary folder is both."""
    # The user may name a folder that holds other things, so everything goes in a folder of our own inside it.
    root = cache_root(settings) / "private"
    shared = settings.cache or settings.cache_dir or settings.scheduler
    if shared:
        try:
            root.mkdir(0o700, parents=True, exist_ok=True)
            root.chmod(0o700)
            (root / "scratch").mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(
                f"{root.parent}: cannot hold the cache ({error.strerror}); use --cache-dir or --no-cache"
            ) from None
        _prune(root)
    with tempfile.TemporaryDirectory(prefix="whodrove-", dir=root / "scratch" if shared else None) as scratch:
        yield (root if settings.cache else Path(scratch)), Path(scratch)


def _prune(root: Path) -> None:
    for part, days in KEPT_DAYS.items():
        for path in (root / part).glob("*"):
            with suppress(FileNotFoundError):  # another run may be pruning too
                if time.time() - path.stat().st_mtime > DAY_S * (1 if path.suffix == ".partial" else days):
                    remove(path)


def remembered(path: Path, make: Callable[[], Arrays]) -> Arrays:
    """The arrays at `path`. If they are missing, or fail their checksums, they are made and kept."""
    with suppress(*DAMAGE):
        arrays = read_arrays(path)
        os.utime(path)
        return arrays
    arrays = make()
    write_arrays(path, arrays)
    return arrays


def read_arrays(source: Path | IO[bytes]) -> Arrays:
    with np.load(source, allow_pickle=False) as archive:
        if list(archive["contents"]) != archive.files[1:]:  # a zip's own list of members has no checksum
            raise ValueError("arrays are missing")
        return {name: archive[name] for name in archive.files[1:]}


def array_bytes(arrays: Arrays) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, contents=np.array(list(arrays), str), **arrays)  # type: ignore[arg-type]
    return buffer.getvalue()


def write_arrays(path: Path, arrays: Arrays) -> None:
    content = array_bytes(arrays)
    with replacing(path, durable=False) as scratch:  # checksums catch what a power cut leaves
        scratch.write_bytes(content)
