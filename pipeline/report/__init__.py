"""Offline pages that say which drivers and trips to look at, and why. See docs/report.md."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from shutil import move
from typing import Unpack
from uuid import uuid4

import numpy as np

from pipeline.errors import InputError
from pipeline.fleet.fitting import Fitted, uses_places
from pipeline.fleet.fleet import Fleet
from pipeline.fleet.outcomes import fleet_outcomes
from pipeline.fleet.reading import read_new
from pipeline.fleet.results import Scores
from pipeline.report.case import subject_of_case, write_case
from pipeline.report.driver import write_driver
from pipeline.report.index import write_index
from pipeline.report.pages import first_page, list_pages, pages_listed
from pipeline.report.profiles import profile
from pipeline.report.subjects import Run, Subject, subjects_of
from pipeline.runtime.cache import cache_root
from pipeline.runtime.files import check_writable, replacing, replacing_folder
from pipeline.runtime.kept import shared
from pipeline.runtime.session import Data, Session, open_session
from pipeline.settings import Options, Settings, with_keywords

FLEET_SAMPLE_TRIPS = 400  # about sixty hours, enough for smooth profiles


@with_keywords
def write_report(
    data: "Data | None",
    output: str | Path,
    *,
    background: "Data | None" = None,
    fleet: str | Path | None = None,
    labels: "Data | None" = None,
    only: object = None,
    trip: object = None,
    simulated: bool = False,
    **options: Unpack[Options],
) -> Scores:
    """Score `data` as `score` does, or with `fleet` as `predict` does, and write `output`/index.html and its pages.

    `output` is new, empty, or an earlier report, which is replaced. With `fleet`, `data` may be None: the report is
    then of the stored trips. With `only`, a driver, and perhaps one `trip` of theirs, one case file is written: to
    `output` if that ends in .html, and otherwise into that folder. The pages hold locations. `simulated` marks each
    page as showing invented trips.
    """
    if fleet is None and data is None:
        raise InputError("nothing to report on; give --data, --fleet or both")
    if fleet is not None and background is not None:
        raise InputError(f"{fleet}: already holds its negatives; leave out --background, or give it to `fit`")
    if fleet is not None and labels is not None:
        raise InputError(f"{fleet}: already holds its labels; leave out --labels, or add them with `update`")
    if trip is not None and only is None:
        raise InputError("--trip needs its driver; name them with --only")
    inputs, output = _Inputs(data, background, fleet, labels, simulated, options), Path(output).expanduser()
    if only is None:
        return _write_pages(inputs, output)
    return _write_case(inputs, output, str(only), None if trip is None else str(trip))


@dataclass(frozen=True)
class _Inputs:
    data: "Data | None"
    background: "Data | None"
    fleet: str | Path | None
    labels: "Data | None"
    simulated: bool
    options: Options

    @property
    def all(self) -> list["Data | None"]:
        return [self.data, self.background, self.fleet, self.labels]

    @contextmanager
    def scored(self) -> Iterator[tuple[Session, Fitted, Scores, Run, list[Subject]]]:
        fleet = Fleet(Settings(**self.options)) if self.fleet is None else Fleet.load(self.fleet)
        data, new = self.data, []
        stored = self.fleet is not None
        with fleet.session(self.options, data) if stored else open_session(fleet.settings, self.all) as session:
            if data is None:
                scores = fleet.scores_in(session)
            elif stored:
                scores = fleet.predict_in(session, new := read_new(session, data), data)
            else:
                scores = fleet.fit_in(session, data, self.background, self.labels, keep=False)
            fitted = fleet.fitted_in(session)
            standards = shared(session.scratch, uuid4().hex, replace(fitted, regions=[], drivers=[], background=[]))
            signal = fitted.standards.judge.estimates.signal
            run = Run(standards, replace(scores.tables, outcomes=[]), None, bool(new), self.simulated, signal)
            yield session, fitted, scores, run, subjects_of(scores, fitted, new)


def _write_pages(inputs: _Inputs, output: Path) -> Scores:
    cache = cache_root(Settings(**inputs.options))
    with (
        replacing_folder(output, inputs.all, cache, "report", pages_listed) as folder,
        inputs.scored() as (session, fitted, scores, run, subjects),
    ):
        pool = fitted.regions[0].load().trips
        run = replace(run, fleet_profile=profile(pool, np.arange(len(pool)), FLEET_SAMPLE_TRIPS))
        # Workers write to the scratch folder, which those on other machines can see too.
        for page in session.workers.map(partial(write_driver, session.scratch, run), subjects, "Writing pages"):
            move(page, folder)
        write_index(folder, scores, run)
        list_pages(folder)
    return scores


def _write_case(inputs: _Inputs, output: Path, driver: str, trip: str | None) -> Scores:
    path = first_page(output, driver, trip)
    check_writable(path, inputs.all, "--output")
    sources = [_name(source) for source in (inputs.data, inputs.fleet) if source is not None]
    with inputs.scored() as (session, fitted, scores, run, subjects):
        subject = replace(subject_of_case(subjects, driver, trip, sources[0]), resembles=[])
        facts = {
            "sources": sources,
            "settings": session.settings,
            "fleet_drivers": len(fitted.drivers),
            "by_reference": uses_places(fitted.plan.scorers),
        }
        outcomes = fleet_outcomes(fitted) if run.new else scores.tables.outcomes
        with replacing(path) as draft:
            write_case(draft, run, subject, trip, outcomes, facts)
    return scores


def _name(source: Data) -> str:
    """Without its folders, which are no business of whoever is handed the page."""
    return Path(source).expanduser().absolute().name if isinstance(source, str | Path) else "a DataFrame"
