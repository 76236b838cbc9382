"""The working copy of a long table: one file for each part, which holds its fixes sorted into segments by owner.

A segment is a line of JSON, with its fields and labels, and then fixes. The file ends with a summary that says where
each segment lies. Both have checksums, and a file gets its name only when it is whole.
"""

import hashlib
import json
import struct
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from pipeline.errors import InputError
from pipeline.readers.cleaning import check_folder_size
from pipeline.readers.cleaning.fixes import FIX, Label, fix_type
from pipeline.readers.folder import blaming
from pipeline.readers.sources import natural
from pipeline.runtime.scratch import scratch_folder

BUFFER_BYTES = 128 << 20  # holds a usual part whole, so that each driver has one segment in it
MAX_DRIVERS = 500_000  # more means that the column numbers the rows
CHECK_BYTES = 16
PACKED = struct.Struct(f"<IQII{CHECK_BYTES}s")  # a Segment
FOOTER = struct.Struct(f"<Q{CHECK_BYTES}s")  # the summary's size and checksum

TripKey = tuple[Label, str]  # with the device


class Owner(NamedTuple):
    """Whose fixes are kept together: a driver's or, in a background that names none, one trip's."""

    driver: str
    trip: str = ""
    device: str = ""


class Segment(NamedTuple):
    part: int
    offset: int
    size: int
    rows: int
    check: bytes


class Catalogue:
    """Each owner's segments, packed: there may be one for each part and driver. Refuses a table past the limits."""

    def __init__(self) -> None:
        self.packed: dict[Owner, bytearray] = defaultdict(bytearray)
        self.rows: Counter[Owner] = Counter()
        self.drivers: set[str] = set()

    def add(self, owner: Owner, packed: bytes, trips: int = 0) -> None:
        self.packed[owner] += packed
        self.rows[owner] += sum(segment.rows for segment in unpacked(packed))
        self.drivers.add(owner.driver)
        check_drivers(len(self.drivers))
        with blaming(f"driver {owner.driver or '(unnamed)'}"):
            check_folder_size(trips, self.rows[owner])


def check_drivers(count: int) -> None:
    if count > MAX_DRIVERS:
        raise InputError(f"has over {MAX_DRIVERS:,} drivers, which is the limit; check --columns driver=NAME")


def unpacked(packed: bytes) -> list[Segment]:
    """In the order of the table's rows, whichever part was finished first."""
    return sorted(map(Segment._make, PACKED.iter_unpack(packed)))


def _part_path(directory: Path, part: int) -> Path:
    return directory / f"{part}.fixes"


def _checksum(*contents: bytes | memoryview) -> bytes:
    digest = hashlib.sha256()
    for content in contents:
        digest.update(content)
    return digest.digest()[:CHECK_BYTES]


def _optional_fields(fixes: np.ndarray) -> tuple[str, ...]:
    return (fixes.dtype.names or ())[len(FIX.names or ()) :]


def joined(batches: Sequence[np.ndarray]) -> np.ndarray:
    """Fixes end to end. A field that only some batches have is NaN in the others."""
    kind = fix_type(name for batch in batches for name in _optional_fields(batch))
    records = [np.empty(0, f"V{kind.itemsize}")]
    for batch in batches:
        wide = batch if batch.dtype == kind else np.empty(len(batch), kind)
        for name in (kind.names or ()) if wide is not batch else ():
            wide[name] = batch[name] if name in (batch.dtype.names or ()) else np.nan
        records.append(wide.view(records[0].dtype))  # numpy copies bytes faster than fields
    return (records[1] if len(batches) == 1 else np.concatenate(records)).view(kind)


class PartWriter:
    """Takes batches of fixes in any order, and writes them sorted by owner."""

    def __init__(self, stream: IO[bytes], part: int) -> None:
        self.stream, self.part, self.catalogue = stream, part, Catalogue()
        self.trips: dict[TripKey, int] = {}
        self.owners: dict[Owner, int] = {}
        self.waiting: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, fixes: np.ndarray, trips: Sequence[TripKey], owner: np.ndarray, owners: Sequence[Owner]) -> None:
        """Each fix's `trip` is a place in `trips`, and its `owner` one in `owners`."""
        codes = np.array([self.trips.setdefault(trip, len(self.trips)) for trip in trips], np.int32)
        fixes["trip"] = codes[fixes["trip"]]
        numbers = np.array([self.owners.setdefault(each, len(self.owners)) for each in owners])
        # numpy sorts 16-bit keys in linear time.
        self.waiting.append((numbers.astype(np.min_scalar_type(len(self.owners)))[owner], fixes))
        if sum(batch.nbytes for _, batch in self.waiting) >= BUFFER_BYTES:
            self._flush()

    def finish(self, facts: Any) -> "PartSummary":
        self._flush()
        summary = PartSummary([(*owner, packed.hex()) for owner, packed in self.catalogue.packed.items()], facts)
        content = json.dumps(summary).encode()
        self.stream.write(content + FOOTER.pack(len(content), _checksum(content)))
        return summary

    def _flush(self) -> None:
        if not self.waiting:
            return
        numbers = np.concatenate([numbers for numbers, _ in self.waiting])
        fixes, self.waiting = joined([fixes for _, fixes in self.waiting]), []
        records, trips = fixes.view(f"V{fixes.itemsize}"), list(self.trips)
        ends = np.cumsum(np.bincount(numbers, minlength=len(self.owners)))
        for owner, rows in zip(self.owners, np.split(np.argsort(numbers, kind="stable"), ends[:-1]), strict=True):
            if len(rows):
                self._write(owner, records.take(rows).view(fixes.dtype), trips)

    def _write(self, owner: Owner, fixes: np.ndarray, trips: list[TripKey]) -> None:
        trip = fixes["trip"]
        codes = sorted({int(trip[0]), *trip[1:][trip[1:] != trip[:-1]].tolist()})
        heading = json.dumps([_optional_fields(fixes), codes, [trips[code] for code in codes]]).encode() + b"\n"
        content, offset = fixes.view(np.uint8).data, self.stream.tell()
        size = self.stream.write(heading) + self.stream.write(content)
        packed = PACKED.pack(self.part, offset, size, len(fixes), _checksum(heading, content))
        self.catalogue.add(owner, packed, len(codes))


@contextmanager
def writing_part(directory: Path, part: int) -> Iterator[PartWriter]:
    with scratch_folder(directory) as scratch:
        with _part_path(scratch, part).open("wb") as stream:
            yield PartWriter(stream, part)
        _part_path(scratch, part).replace(_part_path(directory, part))


class PartSummary(NamedTuple):
    entries: list[tuple[str, str, str, str]]  # an Owner's fields, and its packed segments in hex
    facts: Any  # whatever the writer had to say, in JSON's types

    def segments(self) -> Iterator[tuple[Owner, bytes]]:
        return ((Owner(*owner), bytes.fromhex(packed)) for *owner, packed in self.entries)


def intact_part(directory: Path, part: int) -> PartSummary | None:
    """The summary of a part that was finished and is undamaged."""
    with suppress(OSError, ValueError, OverflowError, InputError), _part_path(directory, part).open("rb") as stream:
        end = stream.seek(-FOOTER.size, 2)
        size, check = FOOTER.unpack(stream.read())
        stream.seek(end - size)
        if _checksum(content := stream.read(size)) == check:
            summary = PartSummary(*json.loads(content))
            for _ in _contents(directory, unpacked(b"".join(packed for _, packed in summary.segments()))):
                pass
            return summary
    return None


def _contents(directory: Path, segments: Iterable[Segment]) -> Iterator[tuple[Segment, bytes]]:
    for part, its_segments in groupby(segments, lambda segment: segment.part):
        path = _part_path(directory, part)
        damaged = f"{path}: the working copy of the table changed or is out of reach; run again"
        try:
            with path.open("rb") as stream:
                for segment in its_segments:
                    stream.seek(segment.offset)
                    if _checksum(content := stream.read(segment.size)) != segment.check:
                        raise InputError(damaged)
                    yield segment, content
        except OSError:
            raise InputError(damaged) from None


def read_segments(directory: Path, packed: bytes) -> tuple[np.ndarray, list[TripKey]]:
    """Fixes, and the trips that they point to. Those are in order of name, so that the table's cuts do not show."""
    batches, codes = [], [np.empty(0, np.int32)]
    seen: dict[TripKey, int] = {}
    for segment, content in _contents(directory, unpacked(packed)):
        start = content.index(b"\n") + 1
        fields, its_codes, its_trips = json.loads(content[:start])
        batches.append(np.frombuffer(content, fix_type(fields), segment.rows, start))
        places = np.array(
            [seen.setdefault((Label(*label), device), len(seen)) for label, device in its_trips], np.int32
        )
        codes.append(places[np.searchsorted(np.array(its_codes, np.int32), batches[-1]["trip"])])
    trips = sorted(seen, key=lambda trip: (natural(trip[0].name), trip[0], natural(trip[1])))
    fixes = np.require(joined(batches), requirements="W")
    fixes["trip"] = np.argsort([seen[trip] for trip in trips])[np.concatenate(codes)]
    return fixes, trips
