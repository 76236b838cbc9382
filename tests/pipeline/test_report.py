"""The report, on small simulated fleets: its content, its folder, and its pages in a browser."""

import re
import shutil
from html import escape, unescape

import numpy as np
import pandas as pd
import pytest

import pipeline
from features.trips.describe import describe
from features.trips.trip import Trip
from pipeline.errors import InputError
from pipeline.fleet.results import BY_STYLE, FOREIGN
from pipeline.report.charts import path_data
from pipeline.report.driver import MOST_CARDS, paged
from pipeline.report.maps import overlay_by_shape, placed
from pipeline.report.pages import MOST_ROWS

SCRIPT, CLIMBER = "<script>", '../"><img src=x onerror=alert(1)>' + "long" * 20
QUIET = {"jobs": 1, "progress": False}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("report")


@pytest.fixture(scope="module")
def fixes(home):
    pipeline.simulate(home / "fleet", drivers=5, trips=40, foreign_share=0.15, layout="table", plain=True, **QUIET)
    table = pd.read_csv(home / "fleet/trips.csv", dtype={"driver": str}, parse_dates=["time"])
    return table.assign(driver=table["driver"].replace({"1": SCRIPT, "2": CLIMBER}))


@pytest.fixture(scope="module")
def report(home):
    def write(data, output, **options):
        scores = pipeline.write_report(data, output, cache_dir=home / "cache", **QUIET, **options)
        return scores, pages_in(output)

    return write


@pytest.fixture(scope="module")
def usual(home, fixes, report):
    return report(fixes, home / "usual", simulated=True, foreign_share=0.15)


@pytest.fixture(scope="module")
def stored(home, fixes):
    old = fixes[(fixes["trip"] <= 28) & (fixes["driver"] != "5")]
    pipeline.fit(old, home / "stored.fleet", foreign_share=0.15, cache_dir=home / "cache", **QUIET)
    return home / "stored.fleet"


def pages_in(folder):
    return {path.name: path.read_text("utf-8") for path in folder.glob("*.html")}


def page_of(driver, scores, pages):
    return pages[f"driver-{list(scores.drivers['driver']).index(driver) + 1}.html"]


def cards(page):
    return re.findall(r"<article.*?</article>", page, re.DOTALL)


def assert_whole(scores, pages):
    """Every suspect has a card, every link leads somewhere, and no blank number shows."""
    suspects = scores.trips[scores.trips["finding"].isin([FOREIGN, *BY_STYLE])]
    shown = [
        (unescape(re.search("<h1>Driver (.*)</h1>", page)[1]), re.search("<h3>Trip (.*)</h3>", card)[1])
        for page in pages.values()
        for card in cards(page)
    ]
    assert sorted(shown) == sorted(zip(suspects["driver"], suspects["trip"], strict=True))
    for name, page in pages.items():
        assert not re.search(r"\b(nan|inf|None)\b", page)
        for target, anchor in re.findall(r'href="([^"#]*)#?([^"]*)"', page):
            assert f'id="{anchor}"' in pages[target or name] or not anchor


class TestContent:
    def test_the_scores_are_those_of_score(self, home, fixes, usual):
        expected = pipeline.score(fixes, foreign_share=0.15, cache_dir=home / "cache", **QUIET)
        pd.testing.assert_frame_equal(usual[0].trips, expected.trips)

    def test_every_suspect_has_reasons_a_path_and_a_speed_trace(self, usual):
        assert_whole(*usual)
        found = [card for page in usual[1].values() for card in cards(page)]
        assert len(found) >= 10
        assert all('class="reasons"' in card and "<use" in card and "Speed trace" in card for card in found)
        assert any(re.search(r"\d m/s².*, usually [\d.]+ to [\d.]+", card) for card in found)

    def test_the_index_ranks_the_drivers_and_has_the_curve(self, usual):
        scores, pages = usual
        names = re.findall(r'href="driver-\d+.html">(.*?)</a>', pages["index.html"])
        assert list(map(unescape, names)) == list(scores.drivers["driver"])
        assert f"AUC {scores.summary['estimated_auc']:.3f}" in pages["index.html"]
        assert all("Simulated data" in page and "never proof" in page for page in pages.values())

    @pytest.mark.parametrize("options", [{"model": "rf", "trees": 30}, {"model": "logistic"}, {"location": False}])
    def test_style_alone(self, fixes, report, tmp_path, options):
        scores, pages = report(fixes, tmp_path / "out", foreign_share=0.3, **options)
        assert_whole(scores, pages)
        text = "".join(pages.values())
        assert "Routes were not compared" in text and "Simulated" not in text
        assert ("North is up" in text) == options.get("location", True)

    def test_a_household_on_disguised_trips_shows_matches_turned_to_fit(self, report, tmp_path):
        pipeline.simulate(tmp_path / "in", drivers=5, trips=50, household=True, foreign_share=0.2, **QUIET)
        scores, pages = report(tmp_path / "in/drivers", tmp_path / "out", foreign_share=0.3)
        assert_whole(scores, pages)
        assert any("Turned to fit" in page for page in pages.values())

    def test_sparse_trips_and_drivers_with_no_evidence(self, fixes, report, tmp_path):
        sparse = fixes[fixes.groupby(["driver", "trip"]).cumcount() % 30 == 0]
        parked = fixes[:100].assign(driver="parked", lat=45.0, lon=-30.0)
        lone = fixes[(fixes["driver"] == "3") & (fixes["trip"] == 2)].assign(driver="lone")
        scores, pages = report(pd.concat([sparse, parked, lone]), tmp_path / "out", foreign_share=0.3)
        assert_whole(scores, pages)
        assert any("Too few fixes for a speed trace" in page for page in pages.values())
        assert "no evidence" in page_of("parked", scores, pages)
        assert "No trip of this driver was flagged" in page_of("lone", scores, pages)

    def test_new_trips_against_a_stored_fleet(self, home, fixes, stored, report, tmp_path):
        new = fixes[fixes["trip"] > 24]
        scores, pages = report(new, tmp_path / "out", fleet=stored)
        assert_whole(scores, pages)
        pd.testing.assert_frame_equal(scores.trips, pipeline.predict(stored, new, cache=False, **QUIET).trips)
        assert any('class="reasons"' in page for page in pages.values())
        assert "usual ones from the stored fleet" in page_of(SCRIPT, scores, pages)
        assert "were not scored" in page_of("5", scores, pages)
        assert "There is none for new trips" in pages["index.html"]

    def test_unlabelled_trips_say_whom_they_resemble(self, fixes, stored, report, tmp_path):
        new = fixes[(fixes["driver"] == SCRIPT) & (fixes["trip"] > 30)].drop(columns="driver")
        assert escape(SCRIPT) + " (" in report(new, tmp_path / "out", fleet=stored)[1]["driver-1.html"]

    @pytest.mark.parametrize(("options", "message"), [({"background": "x"}, "--background"), ({"seed": 1}, "--seed")])
    def test_a_stored_fleet_fixes_its_options(self, fixes, stored, report, tmp_path, options, message):
        with pytest.raises(InputError, match=message):
            report(fixes, tmp_path / "out", fleet=stored, **options)

    def test_long_lists_run_over_linked_pages(self, fixes, report, tmp_path, monkeypatch):
        for limit in ("driver.MOST_CARDS", "driver.MOST_ROWS", "index.MOST_ROWS", "index.FIRST_TRIPS"):
            monkeypatch.setattr(f"pipeline.report.{limit}", 3)
        scores, pages = report(fixes, tmp_path / "out", foreign_share=0.15)
        assert_whole(scores, pages)
        assert "index-2.html" in pages and max(len(cards(page)) for page in pages.values()) == 3

    @pytest.mark.parametrize(("trips", "suspects"), [(1, 0), (200, MOST_CARDS), (5000, 0), (5000, 900), (100, 100)])
    def test_no_page_is_too_long(self, trips, suspects):
        pages = paged(np.arange(trips), suspects)
        assert np.concatenate(pages).tolist() == list(range(trips))
        assert all(0 < len(rows) <= MOST_ROWS and (rows < suspects).sum() <= MOST_CARDS for rows in pages)


class TestDrawing:
    @staticmethod
    def one_trip(path_m, start_m=None):
        xy_m = np.c_[path_m.real, path_m.imag]
        world_m = None if start_m is None else np.c_[xy_m, np.zeros(len(xy_m))] + start_m
        return describe([Trip("1", xy_m, np.ones(len(xy_m), bool), world_m)])

    @pytest.mark.parametrize("mirrored", [False, True])
    def test_a_turned_copy_is_laid_back_over_the_trip(self, mirrored):
        headings = np.repeat(np.random.default_rng(0).uniform(-0.6, 0.6, 15), 20)
        path_m = np.r_[0, np.cumsum(10 * np.exp(1j * headings))]
        copy_m = (path_m.conj() if mirrored else path_m) * np.exp(2j)
        overlay = overlay_by_shape(self.one_trip(path_m), self.one_trip(copy_m), 3000)
        assert np.abs(overlay.trip[:290] - overlay.match[:290]).max() < 10
        assert overlay.shared.mean() > 0.9

    def test_a_trip_is_placed_east_and_north_of_the_anchor(self):
        path_m, equator_m = np.arange(100) * 10 + 0j, np.array([6_378_137.0, 0, 1])
        on_earth, on_grid = self.one_trip(path_m, equator_m + [0, 300, 400]), self.one_trip(path_m, [800, 900, 0])
        assert placed(on_earth, 0, equator_m)[0] == pytest.approx(300 + 400j, abs=1)
        assert placed(on_grid, 0, np.array([500.0, 500, 0]))[0] == pytest.approx(300 + 400j)

    def test_a_gap_is_not_drawn(self):
        assert path_data(np.array([0, 1 + 2j, np.nan, 5 + 5j, 6 + 4j])) == "M0 0l1 2M5 5l1-1"


class TestFolder:
    @pytest.fixture
    def earlier(self, home, usual, tmp_path):
        return shutil.copytree(home / "usual", tmp_path / "out")

    def test_it_is_private_and_names_stay_out_of_paths(self, home, usual):
        assert (home / "usual").stat().st_mode & 0o077 == 0
        assert set(usual[1]) == {"index.html", *(f"driver-{rank}.html" for rank in range(1, 6))}

    def test_an_earlier_report_is_replaced_whole(self, fixes, report, earlier):
        pages = report(fixes[fixes["driver"].isin(["3", "4"])], earlier)[1]
        assert set(pages) == {"index.html", "driver-1.html", "driver-2.html"}

    def test_a_failure_leaves_the_earlier_report(self, fixes, usual, report, earlier, monkeypatch):
        def full_disk(*_):
            raise OSError(28, "No space left on device")

        monkeypatch.setattr("pipeline.report.write_index", full_disk)
        with pytest.raises(InputError, match="No space left"):
            report(fixes, earlier)
        assert pages_in(earlier) == usual[1]
        assert list(earlier.parent.iterdir()) == [earlier]

    def test_a_users_file_is_kept_and_refused_before_any_reading(self, report, earlier):
        (earlier / "notes.html").write_text("mine")
        with pytest.raises(InputError, match="holds notes.html, which would be lost"):
            report("no such data", earlier)
        assert (earlier / "notes.html").read_text() == "mine"

    @pytest.mark.parametrize(
        ("output", "message"),
        [
            ("fleet/out", "into the input"),
            ("stored.fleet", "not a folder"),
            ("stored.fleet/out", "cannot write"),
            ("cache", "cannot be replaced"),
        ],
    )
    def test_unsafe_places_are_refused(self, home, stored, report, output, message):
        with pytest.raises(InputError, match=message):
            report(home / "fleet", home / output)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
@pytest.mark.parametrize("width", [1200, 360])
def test_in_a_browser_names_stay_text_and_nothing_is_requested(home, usual, width):
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_context(viewport={"width": width, "height": 800}, offline=True).new_page()
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))  # bad SVG, or a blocked request
        page.goto((home / "usual/index.html").as_uri())
        for name in (SCRIPT, CLIMBER):
            page.locator("#drivers").get_by_role("link", name=name, exact=True).click()
            assert page.locator("h1").inner_text() == f"Driver {name}"
            assert page.locator("#habits svg").count() == 6
            assert page.locator("article use").first.bounding_box()["width"] > 0
            for _ in ("the driver's page", "the index"):
                assert page.locator("script, img").count() == 0
                assert page.evaluate("document.documentElement.scrollWidth") <= width
                page.get_by_role("link", name="whodrove report").click()
        browser.close()
    assert requests and all(url.startswith((home / "usual").as_uri()) for url in requests)
    assert not complaints
