"""A stored fleet: one zip of JSON and plain arrays, with no pickles. `docs/stored-fleets.md` gives the format."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from features.families.table import feature_columns
from features.trips.tripset import TripSet
from models.case import Forest, State, prefixed, under
from pipeline.errors import InputError
from pipeline.fleet.folders import Filed
from pipeline.fleet.negatives import Pool, pool_from
from pipeline.fleet.scoring import Plan, Scoring, driver_evidence
from pipeline.readers.archive import members, open_member
from pipeline.runtime.cache import DAMAGE, Arrays, array_bytes, read_arrays
from pipeline.runtime.digests import digest
from pipeline.runtime.files import replacing
from pipeline.runtime.session import Session
from pipeline.settings import Settings, flag

FORMAT_VERSION = 1
MANIFEST = "whodrove-fleet.json"


@dataclass(frozen=True)
class Member:
    """A stored driver, or a part of the background."""

    driver: str
    named: bool
    file: str


@dataclass(frozen=True)
class StoredFleet:
    """A handle, small enough to send with every task. Member names hold a digest, so a replaced store is noticed."""

    path: Path
    settings: dict[str, Any]  # the options that shaped the model
    plan: Plan
    shares: dict[str, float]
    shared_file: str

    def with_options(self, options: dict[str, Any]) -> Settings:
        if fixed := sorted(options.keys() & self.settings.keys()):
            raise InputError(f"{flag(fixed[0])} was fixed when {self.path} was fitted; leave it out, or `fit` again")
        return Settings(**self.settings, **options)

    def read(self, file: str) -> Arrays:
        return _arrays(self.path, file)

    def trips(self, file: str) -> TripSet:
        """A member's trips, without what the fleet's model added to them."""
        trips = TripSet.from_arrays(under("trips", self.read(file)))
        return replace(trips, style=trips.style[:, :0], embedding=trips.embedding[:, :0, :0])

    def filed(self, member: Member) -> Filed:
        load = partial(self.trips, member.file)
        return Filed.of(member.driver, member.named, load(), load, digest(member.file))

    @property
    def pool(self) -> Pool:
        return _shared(self.path, self.shared_file)[0]

    @property
    def fusions(self) -> dict[str, State]:
        return {view: under(view, _shared(self.path, self.shared_file)[1]) for view in self.shares}


def open_store(path: str | Path) -> tuple[StoredFleet, dict[str, Member], list[Member]]:
    """The fleet, its drivers by name, and its background."""
    path = Path(path).expanduser().absolute()
    with _reading(path):
        manifest = json.loads(_content(path, MANIFEST))
        if manifest["format"] > FORMAT_VERSION:
            raise InputError(f"{path}: has format {manifest['format']}, from a later whodrove; upgrade to read it")
        plan = manifest["plan"] | {
            "sources": tuple(manifest["plan"]["sources"]),
            "forest": Forest(**manifest["plan"]["forest"]),
        }
        fleet = StoredFleet(path, manifest["settings"], Plan(**plan), manifest["shares"], manifest["shared"])
        drivers, background = ([Member(**member) for member in manifest[part]] for part in ("drivers", "background"))
    return fleet, {member.driver: member for member in drivers}, background


def write_store(path: Path, session: Session, scoring: Scoring, background: Sequence[Filed]) -> None:
    manifest: dict[str, Any] = {
        "format": FORMAT_VERSION,
        "settings": session.settings.of_groups("model", "random"),
        "plan": asdict(scoring.plan),
        "shares": scoring.shares,
        "features": list(feature_columns()),
    }
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:

        def add(stem: str, arrays: Arrays) -> str:
            content = array_bytes(arrays)
            name = f"{stem}-{zlib.crc32(content):08x}.npz"
            archive.writestr(zipfile.ZipInfo(name), content)  # undated, so the same fit gives the same bytes
            return name

        shared = prefixed("pool", read_arrays(scoring.pool.path))
        for view, state in scoring.fusions.items():
            shared |= prefixed(f"fusion/{view}", state)
        manifest["shared"] = add("shared", shared)
        fit_of = partial(driver_evidence, session.cache, scoring.plan, scoring.pool, True)
        for part, folders, arrays_of in (
            ("drivers", scoring.folders, fit_of),
            ("background", background, _trip_arrays),
        ):
            manifest[part] = [
                asdict(Member(f.driver, f.named, add(f"{part}/{i}", arrays_of(f)))) for i, f in enumerate(folders)
            ]
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest, indent=1))


def check_replaceable(path: Path) -> None:
    if path.exists() and path.stat().st_size:
        try:
            with _reading(path):
                _content(path, MANIFEST)
        except InputError:
            raise InputError(
                f"{path}: exists and is not a stored fleet; remove it, or give --output a new name"
            ) from None


def _trip_arrays(folder: Filed) -> dict[str, np.ndarray]:
    return prefixed("trips", folder.load().to_arrays())


def _arrays(path: Path, file: str) -> Arrays:
    with _reading(path):
        return read_arrays(io.BytesIO(_content(path, file)))


def _content(path: Path, file: str) -> bytes:
    status = path.stat()
    with path.open("rb") as stream:
        return open_member(stream, file, _directory(path, status.st_ino, status.st_ctime_ns)[file]).read()


@lru_cache(maxsize=1)
def _directory(path: Path, *_version: int) -> dict[str, bytes]:
    """Listed once for each version of the file: to list it for each driver would take quadratic time."""
    try:
        return dict(members(path))
    except InputError:  # whose remedy is for a zip of trips
        raise zipfile.BadZipFile("it cannot be read as a zip") from None


@lru_cache(maxsize=1)
def _shared(path: Path, file: str) -> tuple[Pool, Arrays]:
    arrays = _arrays(path, file)
    return pool_from(under("pool", arrays)), under("fusion", arrays)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    if not path.is_file():
        raise InputError(f"{path}: no such file; give --fleet a file that `fit` wrote")
    try:
        yield
    except InputError:
        raise
    except (*DAMAGE, TypeError, zlib.error) as error:
        raise InputError(
            f"{path}: is not a whole stored fleet, or was replaced during the run ({error}); "
            "run again, restore it or `fit` anew"
        ) from None
