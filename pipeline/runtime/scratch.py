"""Private working folders. They hold positions, so one whose run was killed goes with the next run.

A run holds a lock on each of its folders. The system drops the lock when the run ends, however it ends.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

NAME = re.compile(r"\.?whodrove-\w{8}\.partial")
LOCK = "lock"
WORK = "work"  # made once the lock is held, so a folder that has it and is not locked is abandoned
ELSEWHERE = "scratch-elsewhere"  # names another folder in which the run had scratch


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """An empty folder that only its owner can open, in `parent` or among the system's temporary files."""
    folder = Path(tempfile.mkdtemp(".partial", ".whodrove-" if parent else "whodrove-", parent))
    try:
        with FileLock(folder / LOCK, thread_local=False):
            (folder / WORK).mkdir(0o700)
            yield folder / WORK
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A folder in which to build what will be renamed to `path`. The next run finds it, wherever that one writes."""
    sweep(path.parent)
    sweep()
    with scratch_folder() as pointer:
        (pointer / ELSEWHERE).write_bytes(os.fsencode(path.parent.absolute()))
        with scratch_folder(path.parent) as scratch:
            yield scratch


def sweep(parent: Path | None = None) -> None:
    """Remove the scratch that killed runs left in `parent`, or among the system's temporary files."""
    for folder in _abandoned(parent or Path(tempfile.gettempdir())):
        with suppress(OSError, ValueError):
            for other in _abandoned(Path(os.fsdecode((folder / WORK / ELSEWHERE).read_bytes()))):
                shutil.rmtree(other, ignore_errors=True)
        shutil.rmtree(folder, ignore_errors=True)


def _abandoned(parent: Path) -> list[Path]:
    found = []
    with suppress(OSError):  # no such folder yet
        for folder in [entry for entry in parent.iterdir() if NAME.fullmatch(entry.name)]:
            with suppress(OSError):  # another user's, or locked: filelock's Timeout is an OSError too
                if not folder.is_symlink() and (folder / WORK).is_dir():
                    with FileLock(folder / LOCK, blocking=False):
                        found.append(folder)
    return found
