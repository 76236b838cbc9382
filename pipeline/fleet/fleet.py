"""`Fleet`: fitted, stored or loaded, it is one type."""

import shutil
import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self, Unpack

from pandas.api.types import is_list_like

from features.trips.describe import derive
from features.trips.recordings import Recordings
from features.trips.tripset import TripSet
from models.scorers import scorer_named
from models.verdicts import Cutoffs, cutoffs
from pipeline.errors import InputError, naming_keywords
from pipeline.fleet.fitting import Fitted, fit_fleet
from pipeline.fleet.folders import IndexedFolder, Listing
from pipeline.fleet.ids import check_ids, original_ids
from pipeline.fleet.labels import labelled, read_labels
from pipeline.fleet.lessons import check_installed
from pipeline.fleet.outcomes import Outcome, fleet_outcomes
from pipeline.fleet.prediction import predict_outcomes, resemblance
from pipeline.fleet.reading import read_folders, read_new
from pipeline.fleet.results import Scores
from pipeline.fleet.summary import fleet_estimates, run_summary
from pipeline.fleet.tables import Tables
from pipeline.fleet.updating import Change, check_removals, updated
from pipeline.runtime.cache import clear_cache
from pipeline.runtime.digests import digest
from pipeline.runtime.files import replacing
from pipeline.runtime.kept import Cached
from pipeline.runtime.scratch import scratch_folder
from pipeline.runtime.session import Data, Session, open_session
from pipeline.settings import Options, Settings, VerdictOptions, flag, with_keywords
from pipeline.store import Stored, check_replaceable, open_store, write_database, writing_lock
from pipeline.store.contents import GivenFolder

FIXED = ("model", "random")  # the groups of settings that shape a fit


class Fleet:
    """Drivers' trips, and what was learned from them. Make one with `Fleet.fit` or `Fleet.load`.

    Its trips lie in a file: the one that it was loaded from, or a private one that goes when the object does.
    Methods that take a `Session` are the project's own, and last only as long as that session.
    """

    def __init__(self, settings: Settings, stored: Stored | None = None) -> None:
        check_installed(settings.model)
        self.settings, self._stored = settings, stored
        self._derived: tuple[Fitted, Cutoffs] | None = stored.derived if stored else None
        self._scores: Scores | None = None
        self._origin = (stored.path.resolve(), stored.revision) if stored else None
        self._private = ExitStack()
        weakref.finalize(self, self._private.close)

    @classmethod
    @with_keywords
    def fit(
        cls, data: Data, background: "Data | None" = None, *, labels: "Data | None" = None, **options: Unpack[Options]
    ) -> Self:
        """Score a fleet as `score` does, and keep what is needed for new trips. The scores are in `.scores`."""
        fleet = cls(Settings(**options))
        with open_session(fleet.settings, [data, background]) as session:
            fleet.fit_in(session, data, background, labels, keep=True)
            fleet.store(session)
        return fleet

    @classmethod
    @with_keywords
    def load(cls, path: str | Path, **options: Unpack[VerdictOptions]) -> Self:
        """A fleet that any release stored. If another release derived its fits, they are made again when needed."""
        stored = open_store(path)
        return cls(_with_options(Settings(**stored.settings), options, stored.path), stored)

    @property
    def drivers(self) -> list[str]:
        return [folder.driver for folder in self._store.folders if folder.scored]

    @property
    def scores(self) -> Scores:
        """Of the fleet's own trips."""
        if not self._scores:
            with self.session({}) as session:
                self._held(session)
                self._scores = self.scores_in(session)
        return self._scores

    @with_keywords
    def predict(self, data: Data, *, identify: bool = False, **options: Unpack[VerdictOptions]) -> Scores:
        """Score new trips, and judge each driver on them and the stored ones together. The fleet stays as it is."""
        with self.session(options, data) as session:
            self._held(session)
            return self.predict_in(session, read_new(session, data), data, identify=identify)

    @with_keywords
    def update(
        self,
        data: "Data | None" = None,
        *,
        labels: "Data | None" = None,
        remove: Sequence[object] = (),
        remove_trips: Sequence[str] = (),
        refit: bool = False,
        **options: Unpack[VerdictOptions],
    ) -> Scores:
        """Remove drivers and trips, then add trips and labels. Returns the scores of the whole fleet."""
        return self.update_to(None, data, labels, remove, remove_trips, refit, options)

    def save(self, path: str | Path) -> None:
        """Write the fleet to one file, which holds its trips' positions."""
        path = Path(path).expanduser()
        with naming_keywords(()):
            check_replaceable(path, [], "it")
        with writing_lock(path):
            origin, revision = self._origin or (None, "")
            if origin == path.resolve() and path.exists() and open_store(path).revision != revision:
                raise InputError(f"{path}: was changed after this fleet was read from it; load it and update again")
            if not self._derived:
                with self.session({}) as session:
                    self._held(session)
            with replacing(path) as scratch:
                shutil.copyfile(self._store.path, scratch)
                if open_store(scratch).revision != self._store.revision:
                    raise InputError(
                        f"{self._store.path}: was changed after this fleet was read from it; load it again"
                    )
        self._origin = path.resolve(), self._store.revision

    def __repr__(self) -> str:
        return f"<Fleet: {len(self.drivers):,} drivers, {self.settings.model}>"

    def session(self, options: Any, *inputs: "Data | None") -> AbstractContextManager[Session]:
        """Options for reading describe the data at hand, and so do not carry over from call to call."""
        settings = replace(self.settings, **Settings().of_groups("input"))
        return open_session(_with_options(settings, options, self._name), inputs)

    def fit_in(
        self, session: Session, data: Data, background: "Data | None", labels: "Data | None", *, keep: bool
    ) -> Scores:
        confirmed = read_labels(labels)
        session.workers.warm(fit_fleet.__module__)
        folders = labelled(read_folders(session, data), confirmed)
        check_ids(folders)
        fitted = fit_fleet(session, folders, read_folders(session, background, background=True), keep=keep)
        return self.adopt(session, fitted, data)

    def fitted_in(self, session: Session) -> Fitted:
        """If the store's derived part is stale, it is made again for this session. The store is left alone."""
        if not self._derived:
            found = list(session.workers.map(partial(_described, session.cache), self._store.folders, "Rebuilding"))
            drivers = len(self.drivers)
            self.adopt(session, fit_fleet(session, found[:drivers], found[drivers:], keep=True))
        assert self._derived
        return self._derived[0]

    def scores_in(self, session: Session) -> Scores:
        fitted = self.fitted_in(session)
        return self.adopt(session, fitted)

    def predict_in(
        self, session: Session, folders: Sequence[IndexedFolder], data: Data, *, identify: bool = False
    ) -> Scores:
        check_ids(folders)
        fitted = self.fitted_in(session)
        outcomes = predict_outcomes(session, fitted, folders, identify)
        tables = self._tables(session, outcomes)
        known = {driver.folder.driver for driver in fitted.drivers}
        summary = run_summary(tables, folders, session.settings, fitted)
        summary["unknown_drivers"] = [
            folder.driver for folder in folders if folder.named and folder.driver not in known
        ]
        return Scores(
            tables, summary, original_ids(data, folders), resemblance(session, fitted, folders, outcomes, identify)
        )

    def update_to(
        self,
        path: Path | None,
        data: "Data | None",
        labels: "Data | None",
        remove: Sequence[object],
        remove_trips: Sequence[str],
        refit: bool,
        options: Any,
    ) -> Scores:
        """If anything fails, the fleet is as it was."""
        drivers, trips = _texts(remove), _texts(remove_trips)
        if data is None and labels is None and not (drivers or trips or refit):
            raise InputError("nothing to update; give --data, --labels, --remove, --remove-trips or --refit")
        # Without the cache, so that no copy of the store's positions outlives a later removal.
        with self.session({**options, "cache": False}, data) as session:
            draft = Fleet(self.settings, self._store)
            change = Change(read_new(session, data), read_labels(labels), drivers, trips, refit)
            check_removals(fitted := draft.fitted_in(session), change.remove, change.remove_trips, self._name)
            fitted = updated(session, fitted, change)
            check_ids([driver.folder for driver in fitted.drivers])
            scores = draft.adopt(session, fitted, data)
            if change.remove or change.remove_trips:
                clear_cache(session.settings)
            self.store(session, path, draft._derived)
        self._scores = scores
        return scores

    def store(self, session: Session, path: Path | None = None, derived: tuple[Fitted, Cutoffs] | None = None) -> None:
        """Write the fleet to `path`, or to a private file, and from now on read it from there."""
        derived, settings = derived or self._derived, self.settings.of_groups(*FIXED, "verdicts")
        assert derived
        with ExitStack() as private:
            # Workers on other machines see the cache's home, and not this machine's temporary folder.
            home = session.scratch.parents[1] if session.settings.scheduler else None
            path = path or private.enter_context(scratch_folder(home)) / "fleet"
            write_database(path, session.workers, settings, *derived)
            self._stored = open_store(path)
            self._derived = self._stored.derived
            self._private.close()
            self._private.enter_context(private.pop_all())

    def _held(self, session: Session) -> None:
        """Keep what had to be derived again, so that it outlasts the session."""
        if not self._derived:
            draft = Fleet(self.settings, self._store)
            draft.fitted_in(session)
            self.store(session, None, draft._derived)

    def adopt(self, session: Session, fitted: Fitted, data: "Data | None" = None) -> Scores:
        outcomes, folders = fleet_outcomes(fitted), [driver.folder for driver in fitted.drivers]
        self._derived = fitted, cutoffs(found.trips for found in outcomes)
        tables = self._tables(session, outcomes)
        summary = run_summary(tables, folders, session.settings, fitted) | fleet_estimates(tables, fitted)
        self._scores = Scores(tables, summary, original_ids(data, folders))
        return self._scores

    def _tables(self, session: Session, outcomes: list[Outcome]) -> Tables:
        assert self._derived
        fitted, limits = self._derived
        both_views = len({scorer_named(name).view for name in fitted.plan.scorers}) > 1
        return Tables(outcomes, limits, fitted.standards.judge.share, session.settings.false_referrals, both_views)

    @property
    def _store(self) -> Stored:
        assert self._stored
        return self._stored

    @property
    def _name(self) -> object:
        return self._origin[0] if self._origin else "the fleet"


def _with_options(settings: Settings, options: Any, name: object) -> Settings:
    if fixed := sorted(options.keys() & settings.of_groups(*FIXED).keys()):
        raise InputError(f"{flag(fixed[0])} was fixed when {name} was fitted; leave it out, or `fit` again")
    return replace(settings, **options)


def _texts(ids: Sequence[object]) -> list[str]:
    """One id by itself is as good as a list of them."""
    return [str(each) for each in (ids if is_list_like(ids) else [ids])]


def _described(cache: Path, given: GivenFolder) -> IndexedFolder:
    entry = Cached(cache / "trips", digest(given.name), partial(_derived_from, given.load))
    return IndexedFolder(given.driver, given.named, Listing.of(entry.load()), entry.load, entry.name, given.labels)


def _derived_from(load: Callable[[], Recordings]) -> TripSet:
    return derive(load())
