"""The data files of a folder or a zip, listed compactly, and their bytes."""

import gzip
import hashlib
import io
import lzma
import os
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, cast

from pipeline.errors import InputError
from pipeline.readers import archive
from pipeline.readers.folder import NotTripsError

# Trips may be in KML and the like too, so such a file is reported as an unreadable trip and not passed over.
DATA_SUFFIX = re.compile(
    r"(?i)\.(csv|tsv|gpx|parquet|pq|xls[xmb]?|ods|kml|kmz|fit|tcx|nmea|geojson|txt|log|dat)(\.gz)?$"
)
MAYBE_NOTES = ("txt", "log", "dat")
ABOUT = re.compile(r"(?i)(meta(data)?|annotations?|notes?|summary)\.\w+$")
STRAY = re.compile(
    r"(?i)\.|~\$|__MACOSX$|_temporary$|_SUCCESS$|_(common_)?metadata$|_committed_|_started_|thumbs\.db$|desktop\.ini$"
    r"|(truth|readme|sample_?submission)\.\w+(\.gz)?$|readme$"
)
# These keep deleted and replaced rows in their files, and only their logs say which.
VERSIONED = re.compile(r"(?P<Delta>_delta_log)|(?P<Hudi>\.hoodie)|(?P<Iceberg>v?\d+[-\w]*\.metadata\.json)")
MOST_DEFLATION = 1032  # no gzip file expands by more
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)


class _Gunzipped(gzip.GzipFile):
    """Stops at the limit on expansion."""

    def __init__(self, stream: IO[bytes], packed_bytes: int) -> None:
        super().__init__(fileobj=stream, mode="rb")
        self.packed_bytes = packed_bytes
        if packed_bytes * MOST_DEFLATION > archive.ALWAYS_ALLOWED_BYTES:  # look ahead: unpacking is quick, parsing slow
            while self.tell() <= archive.ALWAYS_ALLOWED_BYTES and super().read(1 << 20):
                archive.check_expansion(self.tell(), stream.tell())
            self.rewind()

    def read(self, size: int | None = -1) -> bytes:
        archive.check_expansion(self.tell(), self.packed_bytes)
        return super().read(size)

    def read1(self, size: int = -1) -> bytes:
        archive.check_expansion(self.tell(), self.packed_bytes)
        return super().read1(size)


@dataclass(frozen=True)
class File:
    root: Path  # a directory or a zip
    name: str  # from there, with forward slashes
    entry: bytes = b""  # where it is in the zip

    def __str__(self) -> str:
        return str(self.root / self.name)

    @property
    def kind(self) -> str:
        suffix = DATA_SUFFIX.search(self.name)
        kind = suffix[1].lower() if suffix else "csv"
        return {"tsv": "csv", "pq": "parquet"}.get(kind, kind)

    def packed_bytes(self) -> int:
        return archive.ENTRY.unpack(self.entry)[1] if self.entry else (self.root / self.name).stat().st_size

    @contextmanager
    def open(self, *, gunzip: bool = True) -> Iterator[IO[bytes]]:
        """A failure to read, then or later, becomes an InputError."""
        try:
            with ExitStack() as stack:
                path = self.root if self.entry else f"{self.root}/{self.name}"
                stream: IO[bytes] = stack.enter_context(open(path, "rb"))  # noqa: PTH123 (a Path costs a tenth of a trip)
                if self.entry:
                    stream = stack.enter_context(archive.open_member(stream, self.name, self.entry))
                if gunzip and cast(io.BufferedReader, stream).peek(2).startswith(b"\x1f\x8b"):
                    stream = cast(IO[bytes], stack.enter_context(_Gunzipped(stream, self.packed_bytes())))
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


def holds_no_trips(file: File, fault: InputError) -> bool:
    """Whether a file that could not be read is a note or another sensor's log, and not a trip that is lost."""
    return isinstance(fault, NotTripsError) or file.kind in MAYBE_NOTES or bool(ABOUT.search(file.name))


@dataclass
class Listing:
    """The files of one directory, packed: half a million File objects would take hundreds of megabytes."""

    root: Path
    directory: str  # from the root: empty, or ending in a slash
    names: bytearray = field(default_factory=bytearray)
    entries: bytearray = field(default_factory=bytearray)

    @classmethod
    def of(cls, files: Sequence[File]) -> "Listing":
        """Of files in one directory."""
        listing = cls(files[0].root, "".join(files[0].name.rpartition("/")[:2])) if files else cls(Path(), "")
        for file in files:
            listing.add(file.name.rpartition("/")[2], file.entry)
        return listing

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
    return printable(DATA_SUFFIX.sub("", name))


def printable(name: str) -> str:
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def tidy(name: str) -> str:
    """An id without what cannot be seen: padding, odd kinds of space, and the two ways to write an accent."""
    if not name.isascii():
        name = re.sub(r"\s", " ", re.sub("[\u200b\u200e\u200f\u2060\ufeff]", "", unicodedata.normalize("NFC", name)))
    return name.strip("\0 ")


def _check_not_versioned(root: Path, names: Iterable[str]) -> None:
    for match in filter(None, map(VERSIONED.fullmatch, names)):
        raise InputError(
            f"{root}: holds a table of {match.lastgroup} format, whose files keep deleted rows; "
            "export its current rows as plain Parquet or CSV"
        )


def list_directory(
    root: Path, others: list[File], directory: str = "", above: frozenset[Path] = frozenset()
) -> Iterator[Listing]:
    """Every directory under `root` that has data files; the rest join `others`. Links are followed, not in circles."""
    listing, here = Listing(root, directory), (root / directory).resolve()
    if here in above:
        return
    with os.scandir(root / directory) as entries:
        for entry in entries:
            if not (is_data := DATA_SUFFIX.search(entry.name)):
                _check_not_versioned(root / directory, [entry.name])
            if STRAY.match(entry.name):
                continue
            if entry.is_dir():
                yield from list_directory(root, others, f"{directory}{entry.name}/", above | {here})
            elif is_data and (entry.is_file() or entry.is_symlink()):
                listing.add(entry.name)
            elif entry.is_file():
                others.append(File(root, directory + entry.name))
    if listing.names:
        yield listing


def list_zip(path: Path, others: list[File]) -> Iterator[Listing]:
    listings: dict[str, Listing] = {}
    for member, entry in archive.members(path):
        *parents, name = re.sub(r"^(\.?/)+", "", member.replace("\\", "/")).split("/")
        if not (is_data := DATA_SUFFIX.search(name)):
            _check_not_versioned(path, [*parents, name])
        if name and not any(map(STRAY.match, [*parents, name])):
            directory = "".join(f"{parent}/" for parent in parents)
            if not is_data:
                others.append(File(path, directory + name, entry))
                continue
            if directory not in listings:
                listings[directory] = Listing(path, directory)
            listings[directory].add(name, entry)
    return iter(listings.values())
