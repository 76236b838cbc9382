"""Draw docs/images/report.png: the page of the first driver in the report on a simulated fleet.

Run it as: python benchmarks/report_picture.py. It needs playwright and Chromium.
"""

import tempfile
from pathlib import Path

from fleet_page import chromium

import pipeline
from pipeline.report.pages import driver_page

PICTURE = Path(__file__).parents[1] / "docs/images/report.png"
WIDTH = 1100


def main() -> None:
    with tempfile.TemporaryDirectory() as name, chromium(viewport={"width": WIDTH, "height": 800}) as page:
        folder = Path(name)
        fleet = pipeline.simulate(folder / "fleet", drivers=16, trips=120, layout="table", jobs=1, progress=False)
        scores = pipeline.write_report(fleet / "trips.csv", folder / "report", simulated=True, jobs=1, cache=False)
        page.goto((folder / "report" / driver_page(scores.drivers["driver"][0])).as_uri())
        page.wait_for_selector("body.ready")
        height = page.evaluate("document.querySelector('.pair').getBoundingClientRect().bottom")
        page.screenshot(path=PICTURE, full_page=True, clip={"x": 0, "y": 0, "width": WIDTH, "height": height})


if __name__ == "__main__":
    main()
