"""What no output may replace: an input, by whatever name it is reached, and a stored fleet."""

import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pipeline.errors import InputError

FLEET_MANIFEST = "whodrove-fleet.json"  # a member of every stored fleet of format 1
FLEET_APPLICATION_ID = 0x57484F44  # "WHOD": marks the SQLite database of later formats
SQLITE_MAGIC = b"SQLite format 3\0"
APPLICATION_ID_BYTES = slice(68, 72)  # of the database's header

Identity = tuple[int, int]


def check_outside(path: Path, inputs: Sequence[object], option: str, replaced: Sequence[Path] = ()) -> None:
    """Refuse a `path` that is an input or lies in one. `replaced` are other files that writing it would remove.

    Files are compared by identity and not by name, which sees through links, mounts and a file system's case.
    """
    target = Path(os.path.realpath(path))
    touched = {identity for place in (target, *target.parents, *replaced) if (identity := _identity(place))}
    hard_linked = any(file.is_file() and file.stat().st_nlink > 1 for file in (target, *replaced))
    for source in inputs:
        if isinstance(source, str | os.PathLike) and source != "":
            for way_in in _ways_in(Path(source).expanduser(), hard_linked):
                if _identity(way_in) in touched:
                    raise InputError(
                        f"{path}: would be written into the input {way_in}; name another place with {option}"
                    )


def check_not_a_fleet(path: Path, option: str) -> None:
    try:
        if is_stored_fleet(path):
            raise InputError(f"{path}: is a stored fleet, which would be lost; give {option} another name")
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}); give {option} another name") from None


def is_stored_fleet(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(APPLICATION_ID_BYTES.stop)
        if header.startswith(SQLITE_MAGIC):
            return int.from_bytes(header[APPLICATION_ID_BYTES], "big") == FLEET_APPLICATION_ID
        with suppress(zipfile.BadZipFile, NotImplementedError, ValueError), zipfile.ZipFile(file) as archive:
            return FLEET_MANIFEST in archive.namelist()
    return False


def _identity(path: str | Path) -> Identity | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _ways_in(source: Path, every_file: bool) -> Iterator[str]:
    """`source`, and the folders and links under it. A plain file is reached through its folder, unless hard-linked."""
    waiting, seen = [str(source)], set()
    while waiting:
        way_in = waiting.pop()
        if (identity := _identity(way_in)) in seen:
            continue
        seen.add(identity)
        yield way_in
        with suppress(OSError), os.scandir(way_in) as entries:  # a file, or a folder of which the reader will complain
            for entry in entries:
                hidden = entry.name.startswith(".")  # never read as trips
                if not hidden and (every_file or entry.is_symlink() or entry.is_dir()):
                    waiting.append(entry.path)
