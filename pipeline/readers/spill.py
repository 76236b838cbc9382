"""Long tables, dealt out to one file a driver so that no process holds them whole.

A spill is a directory named for its input. Each driver's file holds fixes and then, in JSON, their fields and
labels; `index.json` lists the files with their SHA-256. It is built under another name and renamed when whole.
"""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from features.trips.trip import Trip
from pipeline.errors import InputError
from pipeline.readers.account import Account
from pipeline.readers.cleaning import check_folder_size, clean_trips
from pipeline.readers.cleaning.fixes import FIX, Label, fix_type
from pipeline.readers.folder import BACKGROUND_TRIPS, Contents, blaming
from pipeline.readers.sources import natural
from pipeline.runtime.digests import digest
from pipeline.runtime.scratch import scratch_beside

if TYPE_CHECKING:
    from pipeline.readers.rows import Rows
    from pipeline.readers.values import Ids

BUFFER_FIXES = 6_000_000  # 200 MB: enough for one write a driver to be worth opening the file
MAX_DRIVERS = 500_000  # more means that the column numbers the rows


@dataclass(frozen=True)
class SpillFolder:
    driver: str
    named: bool
    path: Path
    fix_bytes: int
    sha256: str
    pause_s: float

    def fingerprint(self) -> str:
        return digest(self.driver, self.pause_s, self.sha256)

    def intact(self) -> bool:
        with self.path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest() == self.sha256

    def read(self) -> Contents:
        content = b""
        with suppress(FileNotFoundError):
            content = self.path.read_bytes()
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise InputError(f"{self.path}: the working copy of the table changed or is out of reach; run again")
        runs, labels, problems, account = json.loads(content[self.fix_bytes :])
        with blaming(f"driver {self.driver}"):
            known = {code: Label(*label) for code, label in labels}
            known |= {-2 - i: Label.of_file(name) for i, name in enumerate(problems)}
            trips, fates = clean_trips(_fixes(content, runs), known, self.pause_s)
        trips += [Trip(name, problem=problem) for name, problem in problems.items()]
        return Contents(
            sorted(trips, key=lambda trip: natural(trip.name)),
            Account.total([Account(fates), Account.from_json(account)]),
        )


def optional_fields(fixes: np.ndarray) -> tuple[str, ...]:
    return (fixes.dtype.names or ())[len(FIX.descr) :]


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Fixes end to end. A field that only some parts have is NaN in the others."""
    kind = fix_type(name for part in parts for name in optional_fields(part))
    records = [np.empty(0, f"V{kind.itemsize}")]
    for part in parts:
        wide = part if part.dtype == kind else np.empty(len(part), kind)
        for name in (kind.names or ()) if wide is not part else ():
            wide[name] = part[name] if name in (part.dtype.names or ()) else np.nan
        records.append(wide.view(records[0].dtype))  # numpy copies bytes faster than fields
    return (records[1] if len(parts) == 1 else np.concatenate(records)).view(kind)


def _fixes(content: bytes, runs: list[tuple[int, tuple[str, ...]]]) -> np.ndarray:
    parts, offset = [], 0
    for count, fields in runs:
        parts.append(np.frombuffer(content, fix_type(fields), count, offset))
        offset += parts[-1].nbytes
    return joined(parts)


@dataclass
class _Share:
    """What has been written of one driver's file."""

    driver: str
    path: Path
    runs: list[tuple[int, tuple[str, ...]]] = field(default_factory=list)  # so many fixes, with these optional fields
    trips: set[int] = field(default_factory=set)
    problems: dict[str, str] = field(default_factory=dict)
    digest: Any = field(default_factory=hashlib.sha256)

    def append(self, fixes: np.ndarray) -> None:
        fields = optional_fields(fixes)
        earlier = self.runs.pop()[0] if self.runs and self.runs[-1][1] == fields else 0
        self.runs.append((earlier + len(fixes), fields))
        trip = fixes["trip"]
        self.trips.update(trip[1:][trip[1:] != trip[:-1]].tolist(), [int(trip[0])])
        with blaming(f"driver {self.driver or '(unnamed)'}"):
            check_folder_size(len(self.trips), sum(count for count, _ in self.runs))
        self.write(fixes.view(np.uint8).data)

    def write(self, content: bytes | memoryview) -> None:
        self.digest.update(content)
        with self.path.open("ab") as stream:
            stream.write(content)


class Dealer:
    """Takes batches of rows in any order and appends each driver's to their file."""

    def __init__(self, directory: Path, background: bool, pause_s: float) -> None:
        self.directory, self.background, self.pause_s = directory, background, pause_s
        self.account = Account()
        self.labels: dict[tuple[Label, str], int] = {}  # with the device
        self.numbers: dict[tuple[str, int], int] = {}
        self.shares: list[_Share] = []
        self.waiting: list[tuple[np.ndarray, np.ndarray]] = []

    def _number(self, driver: str, part: int = 0) -> int:
        if (driver, part) not in self.numbers:
            if len(self.shares) >= MAX_DRIVERS:
                raise InputError(f"has over {MAX_DRIVERS:,} drivers, which is the limit; check --columns driver=NAME")
            self.numbers[driver, part] = len(self.shares)
            self.shares.append(_Share(driver, self.directory / f"{len(self.shares)}.fixes"))
        return self.numbers[driver, part]

    def add(self, rows: "Rows", drivers: "Ids", unlabelled: Label) -> None:
        """`unlabelled` stands in where the rows name no trip."""
        labels = ((Label.of_column(name) if name else unlabelled, device) for name, device in rows.trips)
        codes = np.array([self.labels.setdefault(label, len(self.labels)) for label in labels], np.int32)
        rows.fixes["trip"] = codes[rows.fixes["trip"]]
        share = np.array([self._number(name) for name in drivers.names], np.int32)[drivers.codes]
        if self.background and (unnamed := share == self._number("")).any():
            parts, part = np.unique(rows.fixes["trip"][unnamed] // BACKGROUND_TRIPS, return_inverse=True)
            share[unnamed] = np.array([self._number("", number) for number in parts.tolist()])[part]
        self.waiting.append((share, rows.fixes))
        if sum(fixes.nbytes for _, fixes in self.waiting) >= BUFFER_FIXES * FIX.itemsize:
            self._flush()

    def add_problem(self, trip: str, problem: str) -> None:
        self.shares[self._number("")].problems[trip] = problem

    def _flush(self) -> None:
        if not self.waiting:
            return
        numbers = np.concatenate([share for share, _ in self.waiting])
        fixes = joined([fixes for _, fixes in self.waiting])
        records = fixes.view(f"V{fixes.itemsize}")
        self.waiting = []
        # numpy sorts 16-bit keys in linear time.
        order = np.argsort(numbers.astype(np.min_scalar_type(len(self.shares))), kind="stable")
        ends = np.cumsum(np.bincount(numbers, minlength=len(self.shares)))
        for share, rows in zip(self.shares, np.split(order, ends[:-1]), strict=True):
            if len(rows):
                share.append(records.take(rows).view(fixes.dtype))

    def _divide_log(self, code: int) -> None:
        """Deal a background's fixes of no driver and no trip again, cut at pauses, now that all are in."""
        share = self.shares[self._number("", code // BACKGROUND_TRIPS)]
        if code in share.trips:
            fixes = _fixes(share.path.read_bytes(), share.runs)
            time_ms = np.where(fixes["trip"] == code, fixes["time_ms"], np.nan)
            ordered_ms = np.sort(time_ms)
            cuts_ms = ordered_ms[1:][np.diff(ordered_ms) > 1000 * self.pause_s][
                BACKGROUND_TRIPS - 1 :: BACKGROUND_TRIPS
            ]
            numbers = np.array([self._number("", -1 - part) for part in range(len(cuts_ms) + 1)])
            share.path.unlink()
            share.runs, share.trips, share.digest = [], set(), hashlib.sha256()
            self.waiting.append((numbers[np.searchsorted(cuts_ms, time_ms, "right")], fixes))
            self._flush()

    def finish(self) -> None:
        self._flush()
        if self.background and (code := self.labels.get((Label.of_column(""), ""))) is not None:
            self._divide_log(code)
        labels, entries = [label for label, _ in self.labels], []
        shares = sorted((s for s in self.shares if s.runs or s.problems), key=lambda share: natural(share.driver))
        for share in shares:
            fix_bytes = sum(count * fix_type(fields).itemsize for count, fields in share.runs)
            own = [(code, labels[code]) for code in sorted(share.trips)]
            account = self.account if share is shares[0] else Account()
            share.write(json.dumps([share.runs, own, share.problems, account.to_json()]).encode())
            entries.append((share.driver, share.path.name, fix_bytes, share.digest.hexdigest()))
        index = json.dumps(entries)
        (self.directory / "index.json").write_text(json.dumps([index, digest(index)]))


def _load(directory: Path, name: str, pause_s: float) -> list[SpillFolder] | None:
    with suppress(OSError, ValueError, TypeError):
        index, check = json.loads((directory / "index.json").read_bytes())
        if check == digest(index):
            return [
                SpillFolder(driver or name, bool(driver), directory / file, fix_bytes, sha256, pause_s)
                for driver, file, fix_bytes, sha256 in json.loads(index)
            ]
    return None


def _load_intact(directory: Path, name: str, pause_s: float) -> list[SpillFolder] | None:
    with suppress(OSError):
        if (folders := _load(directory, name, pause_s)) and all(folder.intact() for folder in folders):
            return folders
    return None


def spilled(
    directory: Path,
    deal: Callable[[Dealer], None],
    check: Callable[[list[SpillFolder]], None],
    *,
    name: str,
    pause_s: float,
    background: bool,
) -> list[SpillFolder]:
    """The spill at `directory`. If it is absent or damaged, `deal` fills a new one, which must pass `check`."""
    with suppress(OSError):
        os.utime(directory)
    if folders := _load_intact(directory, name, pause_s):
        return folders
    try:
        directory.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with scratch_beside(directory) as scratch:
            draft = scratch / "new"
            draft.mkdir(mode=0o700)
            dealer = Dealer(draft, background, pause_s)
            deal(dealer)
            dealer.finish()
            check(_load(draft, name, pause_s) or [])
            if not _load_intact(directory, name, pause_s):  # or another run got there first, with the same bytes
                with suppress(FileNotFoundError):
                    directory.rename(scratch / "damaged")
                with suppress(OSError):
                    draft.rename(directory)
        if folders := _load(directory, name, pause_s):
            return folders
        raise OSError("it vanished")
    except OSError as error:
        raise InputError(
            f"{directory.parent}: cannot write a working copy of the table ({error.strerror or error}); "
            f"it needs {FIX.itemsize} or more bytes a row: free some space, or move the cache"
        ) from None
