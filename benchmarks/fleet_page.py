"""Time the report's fleet page in Chromium, for a fleet of any size made by repeating a small one's results.

Run it as: python benchmarks/fleet_page.py [DRIVERS]. It needs playwright and Chromium.
"""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
from playwright.sync_api import Page, sync_playwright

import pipeline
from pipeline.fleet.outcomes import Outcome
from pipeline.report.index import write_index

MODELS = 8  # drivers who are really scored
OPENINGS = 5
YEAR_S = 365 * 86_400


@contextmanager
def chromium(**context: Any) -> Iterator[Page]:
    with sync_playwright() as playwright:
        options = ["--disable-gpu", *["--no-sandbox"] * (os.geteuid() == 0)]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options).new_page(**context)


def made_up(model: Outcome, number: int) -> Outcome:
    """With other names, times and probabilities, so that the page compresses no better than a real one."""
    rng, trips, index = np.random.default_rng(number), model.trips.copy(), model.listing.index.copy()
    trips["prob"] **= rng.uniform(0.5, 2, len(trips))
    index["instant_s"] += rng.uniform(0, YEAR_S, (len(index), 1))
    names = rng.integers(10**9, size=len(index)).astype(str)
    return replace(model, driver=f"P{number:06}", trips=trips, listing=replace(model.listing, names=names, index=index))


def main(drivers: int) -> None:
    with tempfile.TemporaryDirectory() as name, chromium() as page:
        folder = Path(name)
        fleet = pipeline.simulate(folder / "fleet", drivers=MODELS, layout="table", jobs=1, progress=False)
        scores = pipeline.score(fleet / "trips.csv", jobs=1, progress=False, cache=False)
        outcomes = [made_up(scores.tables.outcomes[number % MODELS], number) for number in range(drivers)]
        started = time.process_time()
        run = cast(Any, SimpleNamespace(new=False, simulated=True, signal=True))
        write_index(folder, replace(scores, tables=replace(scores.tables, outcomes=outcomes)), run)
        size_mb, trips = (folder / "index.html").stat().st_size / 1e6, sum(len(found.trips) for found in outcomes)
        print(f"{drivers:,} drivers, {trips:,} trips: {size_mb:.1f} MB, {time.process_time() - started:.1f} CPU-s")

        for _ in range(OPENINGS):
            page.goto("about:blank")
            page.goto((folder / "index.html").as_uri(), wait_until="commit")
            times_s = []
            for selector in ("#drivers tbody tr", "body.ready"):
                page.wait_for_selector(selector)
                times_s.append(page.evaluate("performance.now()") / 1000)
            started = time.perf_counter()
            page.get_by_label("Search trips").fill("P000017")
            page.wait_for_selector("#trips [role=status]:has-text('of 200.')")
            times_s.append(time.perf_counter() - started)
            print("drivers after {:.2f} s, trips after {:.2f} s; the first search takes {:.2f} s".format(*times_s))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2736)
