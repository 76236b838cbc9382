"""The data files of a folder or a zip, listed compactly, and their bytes."""

import gzip
import hashlib
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, cast

from pipeline.errors import InputError
from pipeline.readers import archive

DATA_SUFFIX = re.compile(r"(?i)\.(csv|tsv|gpx|parquet|pq)(\.gz)?$")
# Trips may be in these too, so they are reported and not passed over.
FOREIGN_SUFFIX = re.compile(r"(?i)\.(xlsx?|ods|kml|kmz|fit|tcx|nmea|geojson)$")
STRAY = re.compile(r"(?i)\.|~\$|__MACOSX$|_temporary$|_delta_log$|(truth|readme|sample_?submission)\.\w+(\.gz)?$")
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)


@dataclass(frozen=True)
class File:
    root: Path  # a directory or a zip
    name: str  # from there, with forward slashes
    entry: bytes = b""  # where it is in the zip

    def __str__(self) -> str:
        return str(self.root / self.name)

    @property
    def kind(self) -> str:
        suffix = DATA_SUFFIX.search(self.name) or FOREIGN_SUFFIX.search(self.name)
        kind = suffix[1].lower() if suffix else "csv"
        return {"tsv": "csv", "pq": "parquet"}.get(kind, kind)

    @contextmanager
    def open(self, *, gunzip: bool = True) -> Iterator[IO[bytes]]:
        """A failure to read, then or later, becomes an InputError."""
        try:
            with ExitStack() as stack:
                stream: IO[bytes] = stack.enter_context((self.root if self.entry else self.root / self.name).open("rb"))
                if self.entry:
                    stream = stack.enter_context(archive.open_member(stream, self.name, self.entry))
                if gunzip and self.name.lower().endswith(".gz"):
                    stream = cast(IO[bytes], stack.enter_context(gzip.open(stream)))
                yield stream
        except DAMAGE as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"cannot be read ({cause}); check its permissions, or copy or export it again") from None

    def digest(self) -> str:
        digest = hashlib.sha256()
        try:
            with self.open(gunzip=False) as stream:
                while block := stream.read(1 << 16):
                    digest.update(block)
        except InputError as error:
            return str(error)
        return digest.hexdigest()


@dataclass
class Listing:
    """The files of one directory, packed: half a million File objects would take hundreds of megabytes."""

    root: Path
    directory: str  # from the root: empty, or ending in a slash
    names: bytearray = field(default_factory=bytearray)
    entries: bytearray = field(default_factory=bytearray)

    def __len__(self) -> int:
        return self.names.count(0)

    def add(self, name: str, entry: bytes = b"") -> None:
        self.names += name.encode(errors="surrogateescape") + b"\0"
        self.entries += entry

    def file_names(self) -> list[str]:
        return self.names.decode(errors="surrogateescape").split("\0")[:-1]

    def files(self) -> list[File]:
        size = archive.ENTRY.size
        files = [
            File(self.root, self.directory + name, bytes(self.entries[i * size : (i + 1) * size]))
            for i, name in enumerate(self.file_names())
        ]
        return sorted(files, key=lambda file: natural(file.name))


def natural(name: str) -> tuple[str, str]:
    """A sort key that puts 2 before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name


def stem(name: str) -> str:
    """A file's name without its suffix, as text that can be written out whatever bytes it held."""
    bare = FOREIGN_SUFFIX.sub("", name) if FOREIGN_SUFFIX.search(name) else DATA_SUFFIX.sub("", name)
    return printable(bare)


def printable(name: str) -> str:
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _is_data(name: str) -> bool:
    return bool(DATA_SUFFIX.search(name) or FOREIGN_SUFFIX.search(name)) and not STRAY.match(name)


def list_directory(root: Path, directory: str = "", above: frozenset[Path] = frozenset()) -> Iterator[Listing]:
    """Every directory under `root` that has data files. Links are followed, but not in circles."""
    listing, here = Listing(root, directory), (root / directory).resolve()
    if here in above:
        return
    with os.scandir(root / directory) as entries:
        for entry in entries:
            if entry.is_dir() and not STRAY.match(entry.name):
                yield from list_directory(root, f"{directory}{entry.name}/", above | {here})
            elif _is_data(entry.name) and (entry.is_file() or entry.is_symlink()):
                listing.add(entry.name)
    if listing.names:
        yield listing


def list_zip(path: Path) -> Iterator[Listing]:
    listings: dict[str, Listing] = {}
    for member, entry in archive.members(path):
        *parents, name = re.sub(r"^(\.?/)+", "", member.replace("\\", "/")).split("/")
        if _is_data(name) and not any(map(STRAY.match, parents)):
            directory = "".join(f"{parent}/" for parent in parents)
            if directory not in listings:
                listings[directory] = Listing(path, directory)
            listings[directory].add(name, entry)
    return iter(listings.values())
