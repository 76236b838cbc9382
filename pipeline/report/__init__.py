"""Offline pages that show which trips to look at, and why. See docs/report.md."""

from functools import partial
from pathlib import Path
from shutil import move
from typing import Any

from pipeline.errors import InputError
from pipeline.fleet.prediction import read_new
from pipeline.fleet.results import Scores
from pipeline.fleet.trunks import check_torch
from pipeline.report.driver import write_driver
from pipeline.report.index import write_index
from pipeline.report.pages import list_pages, pages_listed
from pipeline.report.subjects import predicted, scored
from pipeline.runtime.cache import cache_root
from pipeline.runtime.files import replacing_folder
from pipeline.runtime.session import Data, open_session
from pipeline.settings import Settings
from pipeline.store import open_store


def write_report(
    data: Data,
    output: str | Path,
    *,
    background: "Data | None" = None,
    fleet: str | Path | None = None,
    simulated: bool = False,
    **options: Any,
) -> Scores:
    """Score `data` as `score` does, or with `fleet` as `predict` does, and write `output`/index.html and its pages.

    `output` is new, empty, or an earlier report, which is replaced. The pages hold locations. `simulated` marks
    each page as showing invented trips.
    """
    if fleet is not None and background is not None:
        raise InputError(f"{fleet}: already holds its negatives; leave out --background, or give it to `fit`")
    store = None if fleet is None else open_store(fleet)
    settings = check_torch(store[0].with_options(options) if store else Settings(**options))
    with (
        replacing_folder(
            Path(output), [data, background, fleet], cache_root(settings), "report", pages_listed
        ) as folder,
        open_session(settings, [data, background]) as session,
    ):
        folders = read_new(session, data) if store else session.read(data)
        if store:
            scores, run, subjects = predicted(session, folders, store[0], store[1], simulated)
        else:
            scores, run, subjects = scored(session, folders, session.read(background, background=True), simulated)
        # Workers write to the scratch folder, which those on other machines can see too.
        for pages in session.workers.map(partial(write_driver, session.scratch, run), subjects, "Writing pages"):
            for page in pages:
                move(page, folder)
        write_index(folder, scores, run, {s.folder.driver for s in subjects if store and not s.member})
        list_pages(folder)
    return scores
