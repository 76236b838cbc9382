"""Format 2: one SQLite file. It is always written anew, so nothing that was removed lingers in it."""

import hashlib
import json
import operator
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from features.trips.recordings import Recordings
from features.trips.tripset import TripSet
from models.comparison import Plan
from models.verdicts import Cutoffs, Standards
from pipeline.fleet.drivers import Driver, DriverFit
from pipeline.fleet.fitting import Fitted
from pipeline.fleet.folders import IndexedFolder, Listing
from pipeline.fleet.regions import Region
from pipeline.runtime.digests import code_digest
from pipeline.runtime.files import replacing
from pipeline.runtime.kept import Kept
from pipeline.runtime.protected import FLEET_APPLICATION_ID
from pipeline.runtime.records import decoded, encoded
from pipeline.runtime.workers import Workers
from pipeline.store.contents import FORMAT, GivenFolder, Stored, check_format, reading
from pipeline.store.trips import trips_from_bytes, trips_to_bytes

SCHEMA = f"""
PRAGMA application_id = {FLEET_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE folders (number INTEGER PRIMARY KEY, driver TEXT, named INTEGER, scored INTEGER, trips TEXT);
CREATE TABLE labels (driver TEXT, trip TEXT, person TEXT);
CREATE TABLE given (name TEXT PRIMARY KEY, content BLOB);
CREATE TABLE derived (name TEXT PRIMARY KEY, content BLOB);
"""
CATALOGUE = "catalogue"

Blob = tuple[str, str, bytes]  # its table, its name and its content


@dataclass(frozen=True)
class Catalogue:
    """`Fitted`, with names in place of handles. Lists follow the table of folders."""

    plan: Plan
    standards: Standards
    cutoffs: Cutoffs
    fewest_negatives: int
    trips_when_fitted: int
    regions: list[tuple[str, np.ndarray]]
    listings: list[Listing]
    drivers: list[tuple[int, int, str]]  # group, region and fit


@dataclass(frozen=True)
class InStore:
    """A derived record. Its name is a digest, so it is never mistaken for one of a later version of the file."""

    path: Path
    name: str

    def load(self) -> Any:
        with reading(self.path):
            return decoded(self.content("derived"))

    def recordings(self) -> Recordings:
        with reading(self.path):
            return trips_from_bytes(self.content("given"))

    def __call__(self) -> TripSet:
        """A folder's trips, whose two parts have this name."""
        return TripSet(**self.recordings().columns(), **self.load())

    def content(self, table: str) -> bytes:
        with reading(self.path), _opened(self.path) as database:
            row = database.execute(f"SELECT content FROM {table} WHERE name = ?", (self.name,)).fetchone()
            if not row:
                raise KeyError("a part is missing")
        return bytes(row[0])


def read_database(path: Path) -> Stored:
    with _opened(path) as database:
        check_format(path, database.execute("PRAGMA user_version").fetchone()[0])
        facts, labels = dict(database.execute("SELECT name, value FROM facts")), defaultdict[str, dict[str, str]](dict)
        for driver, trip, person in database.execute("SELECT driver, trip, person FROM labels"):
            labels[driver][trip] = person
        rows = database.execute("SELECT driver, named, scored, trips FROM folders ORDER BY number").fetchall()
        catalogue = database.execute("SELECT content FROM derived WHERE name = ?", (CATALOGUE,)).fetchone()
    folders = [
        GivenFolder(
            driver, bool(named), bool(scored), name, InStore(path, name).recordings, labels[driver] if scored else {}
        )
        for driver, named, scored, name in rows
    ]
    fresh = facts["derived_by"] == code_digest() and catalogue
    derived = _derived(path, folders, decoded(catalogue[0])) if fresh else None
    return Stored(path, facts["revision"], json.loads(facts["settings"]), folders, derived)


def write_database(path: Path, workers: Workers, settings: dict[str, Any], fitted: Fitted, cutoffs: Cutoffs) -> None:
    folders = [*(driver.folder for driver in fitted.drivers), *fitted.background]
    catalogue = Catalogue(
        fitted.plan,
        fitted.standards,
        cutoffs,
        fitted.fewest_negatives,
        fitted.trips_when_fitted,
        [(region.pool.name, region.centre_m) for region in fitted.regions],
        [folder.listing for folder in folders],
        [(driver.group, driver.region, driver.fit.name) for driver in fitted.drivers],
    )
    rows = [(f.driver, f.named, i < len(fitted.drivers), f.digest) for i, f in enumerate(folders)]
    labels = [(f.driver, *label) for f in folders for label in sorted(f.labels.items())]
    content = encoded(catalogue, compress=True)
    revision = hashlib.sha256(repr((settings, rows, labels)).encode() + content).hexdigest()
    facts = {"settings": json.dumps(settings), "derived_by": code_digest(), "revision": revision}

    with replacing(path) as scratch, _writing(scratch) as database:
        database.executemany("INSERT INTO facts VALUES (?, ?)", facts.items())
        database.executemany("INSERT INTO folders (driver, named, scored, trips) VALUES (?, ?, ?, ?)", rows)
        database.executemany("INSERT INTO labels VALUES (?, ?, ?)", labels)
        database.execute("INSERT INTO derived VALUES (?, ?)", (CATALOGUE, content))
        for table, name, blob in _blobs(workers, fitted, folders):
            database.execute(f"INSERT OR IGNORE INTO {table} VALUES (?, ?)", (name, blob))


def _blobs(workers: Workers, fitted: Fitted, folders: list[IndexedFolder]) -> Iterator[Blob]:
    """What is stored already is copied as it is. The workers pack the rest."""
    records: list[Kept[Any]] = [*(region.pool for region in fitted.regions), *(driver.fit for driver in fitted.drivers)]
    tasks: list[Callable[[], list[Blob]]] = []
    for record in records:
        if isinstance(record, InStore):
            yield "derived", record.name, record.content("derived")
        else:
            tasks.append(partial(_packed_record, record))
    for folder in folders:
        if isinstance(folder.load, InStore):
            yield from ((table, folder.digest, folder.load.content(table)) for table in ("given", "derived"))
        else:
            tasks.append(partial(_packed_trips, folder.digest, folder.load))
    for blobs in workers.map(operator.call, tasks, "Storing"):
        yield from blobs


def _packed_record(kept: Kept[Any]) -> list[Blob]:
    record = kept.load()
    if isinstance(record, DriverFit):  # the judge has learned from the probes, and nothing else needs them
        record = replace(record, assessment=replace(record.assessment, probes={}))
    return [("derived", kept.name, encoded(record, compress=True))]


def _packed_trips(name: str, load: Callable[[], TripSet]) -> list[Blob]:
    trips = load()
    return [("given", name, trips_to_bytes(trips.given())), ("derived", name, encoded(trips.derived, compress=True))]


def _derived(path: Path, given: list[GivenFolder], catalogue: Catalogue) -> tuple[Fitted, Cutoffs]:
    folders = [
        IndexedFolder(each.driver, each.named, listing, InStore(path, each.name), each.name, each.labels)
        for each, listing in zip(given, catalogue.listings, strict=True)
    ]
    drivers = [
        Driver(folder, group, region, InStore(path, fit))
        for folder, (group, region, fit) in zip(folders, catalogue.drivers, strict=False)
    ]
    regions = [Region(InStore(path, name), centre_m) for name, centre_m in catalogue.regions]
    sizes = catalogue.fewest_negatives, catalogue.trips_when_fitted
    return Fitted(
        catalogue.plan, regions, drivers, folders[len(drivers) :], catalogue.standards, *sizes
    ), catalogue.cutoffs


def _opened(path: Path) -> closing[sqlite3.Connection]:
    # A store is only ever replaced whole, so SQLite need lock nothing, and write nothing beside it.
    return closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True))


@contextmanager
def _writing(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path)) as database:
            database.executescript(SCHEMA)
            yield database
            database.commit()
    except sqlite3.OperationalError as error:  # a full disk, as a rule
        raise OSError(str(error)) from None
