"""A source of trips to indexed folders, through the workers and the cache."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from features.trips.describe import describe
from features.trips.tripset import TripSet
from pipeline.errors import InputError
from pipeline.fleet.folders import IndexedFolder, Listing
from pipeline.readers import Account, Folder, open_folders
from pipeline.readers.sources import printable
from pipeline.runtime.digests import digest
from pipeline.runtime.kept import Cached
from pipeline.runtime.session import Data, Session, label

NAMED_EXAMPLES = 3


@dataclass(frozen=True)
class Read:
    trips: TripSet
    cleaned: Counter[str]
    account: Account


def read_folders(session: Session, data: "Data | None", *, background: bool = False) -> list[IndexedFolder]:
    """Each driver's trips, described and cached. Fails if most of them cannot be read."""
    folders = _read(session, data, background)
    if folders and not background:
        Account.total(folder.account for folder in folders).check_channels(session.settings.channels)
    return folders


def read_new(session: Session, data: "Data | None") -> list[IndexedFolder]:
    """Trips for a fitted fleet, which may lack its channels.

    A lone file with no driver column is filed under its folder: its own name may be a trip's number.
    """
    folders = _read(session, data, background=False)
    path = Path(data).expanduser().absolute() if isinstance(data, str | Path) else None
    if path and path.is_file() and path.suffix.lower() != ".zip":
        return [f if f.named else replace(f, driver=printable(path.parent.name)) for f in folders]
    return folders


def remade(cache: Path, folder: IndexedFolder, make: Callable[[], TripSet], *facts: object) -> IndexedFolder:
    """The folder with the trips that `make` gives. `facts` are all that those depend on, besides the folder."""
    entry = Cached(cache / "trips", digest(folder.digest, *facts), make)
    return replace(folder, listing=Listing.of(entry.load()), load=entry.load, digest=entry.name)


def _read(session: Session, data: "Data | None", background: bool) -> list[IndexedFolder]:
    if data is None:
        return []
    session.workers.warm(__name__)
    options, run = session.settings.reading, partial(session.workers.map, label="Sorting the table")
    sources = open_folders(data, workspace=session.cache, options=options, background=background, run=run)
    task = partial(_indexed, session.cache, session.settings.location)
    folders = list(session.workers.map(task, sources, "Reading background" if background else "Reading"))
    unreadable, trips = sum(int((f.index["seconds"] == 0).sum()) for f in folders), sum(map(len, folders))
    if 2 * unreadable > trips:
        examples = (
            f"\n  {f.driver}/{name}: {note}"
            for f in folders
            for name, note, seconds in zip(f.names, f.listing.trip_notes(), f.index["seconds"], strict=True)
            if not seconds
        )
        first = "".join(next(examples, "") for _ in range(NAMED_EXAMPLES))
        raise InputError(f"{label(data)}: {unreadable} of {trips} trips cannot be read. The first:{first}")
    return folders


def _indexed(cache: Path, location: bool, source: Folder) -> IndexedFolder:
    fingerprint = source.fingerprint()
    entry = Cached(cache / "trips", digest(fingerprint, location), partial(_described, source, fingerprint, location))
    read = entry.load()
    listing, load = Listing.of(read.trips), partial(_trips_of, entry)
    return IndexedFolder(source.driver, source.named, listing, load, entry.name, {}, read.cleaned, read.account)


def _trips_of(entry: Cached[Read]) -> TripSet:
    return entry.load().trips


def _described(source: Folder, fingerprint: str, location: bool) -> Read:
    trips, account = source.read()
    if source.fingerprint() != fingerprint:
        raise InputError(f"the files of {source.driver} changed during the run; run the same command again")
    cleaned = sum((Counter(trip.cleaned) for trip in trips if trip.cleaned), Counter[str]())
    return Read(describe(trips, location=location), cleaned, account)
