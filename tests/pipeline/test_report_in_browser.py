"""The pages in Chromium, as an analyst meets them: from a file, offline, on paper and on a phone."""

import json
import os
import shutil
import subprocess

import pandas as pd
import pytest

import pipeline
from pipeline.report.pages import driver_page

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")
MARKUP = '</script><img src=x onerror="alert(1)"> & #é' + "long" * 15
ROWS = "tbody tr"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("pages")


@pytest.fixture(scope="module")
def book(home, quick):
    """Eight cars in one town, one of them shared. That one's name and its trips' names look like markup."""
    cases = {"shared_cars": 1 / 8, "clean_cars": 7 / 8, "foreign_share": 0.044, "speed": True, "plain": True}
    pipeline.simulate(home / "book", drivers=8, trips=80, layout="table", **cases, **quick)
    truth = pd.read_csv(home / "book/truth.csv")
    (shared,) = truth.loc[truth["own"] == 0, "driver_trip"].str.split("_").str[0].unique()
    table = pd.read_csv(home / "book/trips.csv", dtype={"driver": str, "trip": str})
    table.loc[table["driver"] == shared, "trip"] += " <b>&amp;#+"
    table.assign(driver=table["driver"].replace(shared, MARKUP)).to_parquet(home / "book.parquet")
    return home / "book.parquet"


@pytest.fixture(scope="module")
def scores(home, book, quick):
    found = pipeline.write_report(book, home / "report", simulated=True, **quick)
    trip = found.trips.query("driver == @MARKUP").sort_values("prob")["trip"].iloc[0]
    pipeline.write_report(book, home / "trip.html", only=MARKUP, trip=trip, **quick)
    pipeline.write_report(book, home / "driver.html", only=MARKUP, **quick)
    return found


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        as_root = hasattr(os, "geteuid") and os.geteuid() == 0
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", *["--no-sandbox"] * as_root])


@pytest.fixture
def page(browser, home, scores):
    """Every test also shows that nothing outside is asked for, and that no script or picture fails."""
    page = browser.new_context(offline=True, timezone_id="Asia/Tokyo").new_page()
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.set_default_timeout(20_000)
    yield page
    page.context.close()
    assert requests and all(url.startswith(home.as_uri()) for url in requests)
    assert not complaints


def visit(page, address):
    page.goto(address if isinstance(address, str) else address.as_uri())
    page.wait_for_selector("body.ready")


def follow(page, link):
    link.click()
    page.wait_for_selector("body.ready #trip:not([hidden]), body.ready #overview:not([hidden])")


def column(page, section, title):
    return page.locator(f'#{section} td[data-title="{title}"]').all_text_contents()


def printed(page, path, paper):
    """The text of each sheet."""
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext")
    page.pdf(path=path, format=paper)
    text = subprocess.run(["pdftotext", "-raw", path, "-"], check=True, capture_output=True, text=True).stdout
    return [" ".join(sheet.split()) for sheet in text.split("\f")[:-1]]


def test_the_shared_car_comes_first_and_its_name_stays_text(home, page, scores):
    visit(page, home / "report/index.html")
    assert page.locator("h1").inner_text() == "1 of 8 drivers is referred for a second regular driver"
    assert column(page, "drivers", "Driver") == scores.drivers["driver"].tolist()
    assert column(page, "drivers", "Driver")[0] == MARKUP
    assert page.locator("img, td b").count() == 0
    follow(page, page.locator(".first a"))
    assert page.locator("#overview h1").inner_text() == f"Driver {MARKUP}"
    assert page.locator("#people figure .mark").count() == 80 and page.locator("#people figure .p1").count() > 10
    assert page.locator("img, #trips td b").count() == 0


def test_a_clean_fleet_says_that_nobody_stands_out(home, book, page, quick):
    pipeline.write_report(pd.read_parquet(book).query("driver < '5' and driver != @MARKUP"), home / "clean", **quick)
    visit(page, home / "clean/index.html")
    assert page.locator("h1").inner_text() == "Nobody stands out"
    assert page.locator("#drivers .alert, .first").count() == 0


def test_search_filter_sort_and_save(home, page, scores):
    visit(page, home / "report/index.html")
    page.get_by_role("button", name="Foreign trips").click()
    shares = [int(text.replace("<1", "0").split("%")[0]) for text in column(page, "drivers", "Foreign trips")]
    assert shares == sorted(shares) and shares[0] < shares[-1]
    page.get_by_role("button", name="Foreign trips").click()
    assert column(page, "drivers", "Driver")[0] == MARKUP
    page.get_by_label("Which drivers").select_option("not referred")
    assert len(column(page, "drivers", "Driver")) == 7

    page.get_by_label("Search trips").fill("<IMG 17")
    page.wait_for_selector("#trips [role=status]:has-text('Showing 1 of 1.')")
    assert column(page, "trips", "Trip") == ["17 <b>&amp;#+"]
    start = scores.trips.set_index("trip").loc["17 <b>&amp;#+", "start"]
    assert column(page, "trips", "Started") == [start[:16].replace("T", " ")]
    page.get_by_label("Search trips").fill("")
    page.locator("#trips").get_by_role("button", name="Show more").click()
    page.wait_for_selector("#trips [role=status]:has-text('Showing 550 of 640.')")
    page.get_by_label("Which trips").select_option("likely another driver")
    assert page.locator(f"#trips {ROWS}").count() == scores.summary["flagged"] > 0

    with page.expect_download() as saving:
        page.get_by_role("link", name="Save the verdicts").click()
    assert pd.read_csv(saving.value.path(), dtype=str)["driver"].tolist() == scores.drivers["driver"].tolist()


def test_a_saved_link_opens_the_same_trip_after_the_fleet_has_changed(home, book, page, scores, quick):
    folder = shutil.copytree(home / "report", home / "rerun")
    driver = scores.drivers["driver"].iloc[-1]
    trip, other = scores.trips.query("driver == @driver and finding == ''")["trip"].iloc[:2]
    visit(page, folder / driver_page(driver))
    page.get_by_label("Search trips").fill(trip)
    follow(page, page.locator("#trips").get_by_role("link", name=trip, exact=True))
    link, started = page.url, page.locator("[data-field=when]").inner_text()
    assert page.locator("#pictures figure").count() == 2 and page.locator(".for li").count() > 0
    assert page.get_by_role("link", name="open map").count() == 2

    fewer = pd.read_parquet(book, filters=[("driver", "in", scores.drivers["driver"].tolist()[-2:])])
    pipeline.write_report(fewer[fewer["trip"] != other], folder, **quick)
    visit(page, folder / "index.html")
    visit(page, link)
    assert page.locator("#trip h1").inner_text() == f"Trip {trip} of driver {driver}"
    assert page.locator("[data-field=when]").inner_text() == started
    page.goto(link.replace(f"trip={trip}", f"trip={other}"))
    page.wait_for_selector("#missing")
    assert page.locator("#trip").is_hidden()


def test_on_a_phone_nothing_is_off_the_screen(home, page):
    def assert_fits():
        right = (
            "Math.max(...[...document.querySelectorAll('main *:not(svg *)')].map(e => e.getBoundingClientRect().right))"
        )
        assert page.evaluate(right) <= 390 and page.evaluate("document.documentElement.scrollWidth") <= 390

    page.set_viewport_size({"width": 390, "height": 800})
    for name in ("trip.html", "driver.html", f"report/{driver_page(MARKUP)}", "report/index.html"):
        visit(page, home / name)
        assert_fits()
    first = page.locator(f"#trips {ROWS}").first
    assert first.locator(".alert").is_visible() and first.locator('[data-title="Probability own"]').is_visible()
    follow(page, first.get_by_role("link"))
    assert page.locator("#trip [data-field=name]").inner_text().endswith(" <b>&amp;#+")
    assert_fits()


def test_it_follows_dark_mode_but_not_onto_paper(home, page):
    def ink(**media):
        page.emulate_media(**media)
        return sum(json.loads(f"[{page.evaluate('getComputedStyle(document.body).color')[4:-1]}]")) / 3

    visit(page, home / "trip.html")
    assert ink(color_scheme="light") < 80 and ink(color_scheme="dark") > 200 and ink(media="print") < 80


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_on_paper_findings_are_whole_and_a_trips_case_takes_two_sheets(home, page, tmp_path, paper):
    visit(page, home / "report" / driver_page(MARKUP))
    page.evaluate("document.querySelector('#trips .alert').textContent = 'usual roads, unusual driving'")  # the longest
    findings, text = pd.Series(column(page, "trips", "Finding")), " ".join(printed(page, tmp_path / "d.pdf", paper))
    assert all(text.count(finding) >= count for finding, count in findings[findings != ""].value_counts().items())

    visit(page, home / "trip.html")
    sheets, sentences = printed(page, tmp_path / "t.pdf", paper), page.locator("li, .answer").all_inner_texts()
    assert len(sheets) <= 2
    assert [s for s in sentences if "".join(s.split()) not in "".join(sheets).replace(" ", "")] == []
