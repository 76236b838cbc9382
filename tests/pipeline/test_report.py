"""The report and the case file on small simulated fleets: what they say, and where they are written."""

import json
import re
import shutil
import sys
import zlib
from base64 import b64decode
from html import unescape
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import pipeline
from features.trips.describe import describe
from features.trips.earth import EQUATOR_M, to_world
from features.trips.trip import Trip
from models.scorers import SCORERS
from models.scorers.scorer import Scorer
from pipeline.errors import InputError
from pipeline.fleet.tables import FOREIGN, UNUSUAL_DRIVING
from pipeline.report import wording
from pipeline.report.case import trip_rates
from pipeline.report.index import stands_out
from pipeline.report.maps import UNIT_M, drawings, overlay_by_shape
from pipeline.report.pages import driver_page

ZONE = "Etc/GMT+2"  # of the plain fleet's town, in mid-Atlantic


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("report")


@pytest.fixture(scope="module")
def table(home, fixes):
    chosen = fixes[fixes["driver"].isin(list("12345"))]
    chosen = chosen.assign(time=pd.to_datetime(chosen["time"], utc=True))
    chosen.assign(driver="holder-" + chosen["driver"], trip="drive-" + chosen["trip"]).to_parquet(home / "t.parquet")
    return pd.read_parquet(home / "t.parquet")


@pytest.fixture(scope="module")
def report(home, quick):
    return lambda data, output, **how: pipeline.write_report(data, output, cache_dir=home / "cache", **quick, **how)


@pytest.fixture(scope="module")
def usual(home, table, report):
    return report(home / "t.parquet", home / "usual")


@pytest.fixture(scope="module")
def is_new(table):
    return table["trip"].str.removeprefix("drive-").astype(int) > 38


@pytest.fixture(scope="module")
def stored(home, table, is_new, quick):
    pipeline.fit(table[~is_new & (table["driver"] != "holder-5")], home / "stored.fleet", **quick)
    return home / "stored.fleet"


def read(path):
    """A page's words, and its data by id."""
    page = path.read_text("utf-8")
    blocks = re.findall(r'<script type="application/octet-stream" id="([\w-]+)">(.*?)</script>', page)
    data = {name: json.loads(zlib.decompress(b64decode(text))) for name, text in blocks}
    words = re.sub(r"<[^>]*>", "", re.sub(r"(?s)<(script|style).*?</\1>", "", page))
    assert not re.search(r"\b(nan|inf|None)\b|\b1 (trips|drivers)\b(?<!\d1 trips)", words + json.dumps(data))
    return " ".join(unescape(words).split()), data


def entries(folder, scores):
    """Check that the pages have every trip as the details do. Gives the scored ones, beside their details."""
    pages = {name: read(folder / driver_page(name))[1]["data"] for name in scores.drivers["driver"]}
    shown = pd.DataFrame([trip | {"driver": name} for name, data in pages.items() for trip in data["trips"]])
    found = shown.rename(columns={"name": "trip"}).merge(scores.trips, on=["driver", "trip"], suffixes=("_shown", ""))
    assert len(found) == len(shown) == len(scores.trips)
    assert found["finding_shown"].tolist() == found["finding"].tolist()
    scored = found[found["finding"] != "no evidence"]
    np.testing.assert_allclose(scored["prob_shown"].astype(float), scored["prob"], rtol=1e-5)
    assert found["prob_shown"].notna().sum() == len(scored)
    return scored.assign(said=(scored["against"] + scored["for"] + scored["neither"]).str.join(" "))


def lowest(scores):
    return scores.trips.loc[scores.trips["prob"].idxmin()]


class TestPages:
    def test_the_scores_are_those_of_score(self, home, usual, quick):
        expected = pipeline.score(home / "t.parquet", cache_dir=home / "cache", **quick)
        pd.testing.assert_frame_equal(usual.trips, expected.trips)

    def test_every_trip_has_reasons_and_a_flagged_one_has_some_against(self, home, usual):
        trips = entries(home / "usual", usual)
        assert (trips["said"] != "").all()
        against = trips.loc[trips["finding"] == FOREIGN, "against"]
        assert against.map(len).min() >= 1 and against.map(len).median() >= 3
        assert (trips.loc[trips["finding"] == UNUSUAL_DRIVING, "matchName"] != "").all()

    def test_a_trip_has_its_local_time_and_its_ends(self, home, table, usual):
        shown = entries(home / "usual", usual).set_index(["driver", "trip"])
        for trip, first in table.groupby(["driver", "trip"]).first().loc[shown.index[:20]].iterrows():
            local = first["time"].tz_convert(ZONE)
            assert shown.loc[trip, "when"].endswith(f"{local:%b %Y, %H:%M} local time (UTC−02:00)")
            place = list(map(float, shown.loc[trip, "start_shown"].split(", ")))
            assert place == pytest.approx([first["lat"], first["lon"]], abs=2e-4)

    def test_the_fleets_page_and_its_csv_have_the_one_ranking(self, home, usual):
        ranked = read(home / "usual/index.html")[1]["drivers-data"]["scored"]
        assert [row["driver"] for row in ranked] == usual.drivers["driver"].tolist()
        assert pd.read_csv(home / "usual/verdicts.csv")["driver"].tolist() == usual.drivers["driver"].tolist()

    def test_disguised_trips_show_their_matches_turned_to_fit(self, fleet, report, tmp_path):
        trips = entries(tmp_path, report(fleet / "drivers", tmp_path))
        assert trips["said"].str.contains("shape of its route matches [1-9]").eq(trips["matched_trips"] > 0).all()
        assert trips["turned"].notna().eq((trips["finding"] != "") & (trips["matched_trips"] > 0)).all()
        assert set(trips["startMap"]) == set(trips["when"]) == {""}

    def test_without_location_no_page_holds_a_place(self, table, report, tmp_path):
        trips = entries(tmp_path, report(table, tmp_path, location=False))
        assert set(trips["start_shown"]) == {""} and not trips["said"].str.contains("road|place").any()
        assert not any("mlat" in path.read_text("utf-8") for path in tmp_path.iterdir())

    def test_trips_with_no_positions(self, report, quick, tmp_path):
        folder = pipeline.simulate(
            tmp_path / "in", drivers=4, trips=30, layout="table", plain=True, speed=True, **quick
        )
        logs = pd.read_csv(folder / "trips.csv", dtype={"driver": str, "trip": str}).drop(columns=["lat", "lon"])
        trips = entries(tmp_path / "out", report(logs, tmp_path / "out"))
        assert trips["said"].str.contains("by recorded speed").any() and not trips["said"].str.contains("GPS").any()
        assert set(trips["speedSource"]) == {"as recorded"}

    def test_sparse_trips_and_drivers_with_no_evidence(self, table, report, tmp_path):
        sparse = table[table.groupby(["driver", "trip"]).cumcount() % 30 == 0]
        parked, lone = table[:100].assign(driver="parked", lat=45.0, lon=-30.0), table[:300].assign(driver="lone")
        entries(tmp_path, report(pd.concat([sparse, parked, lone]), tmp_path))
        unscored = read(tmp_path / "index.html")[1]["drivers-data"]["unscored"]
        assert {row["driver"] for row in unscored} == {"parked", "lone"}
        assert "Not scored: fewer than 3 usable trips" in read(tmp_path / driver_page("lone"))[0]

    def test_a_scorer_with_no_words_of_its_own_goes_by_its_name(self, table, report, tmp_path, monkeypatch):
        class Stamina(Scorer):
            def fit(self, comparison):
                seconds = np.r_[comparison.own.seconds, comparison.strangers.seconds][: comparison.scored]
                return {"score": np.log(seconds)}, None

            def score(self, comparison, fit, new):
                return {"score": np.log(new.seconds)}

        monkeypatch.setitem(sys.modules, "stamina", SimpleNamespace(SCORER=Stamina()))
        monkeypatch.setitem(SCORERS, "stamina", ("stamina", ("stamina",)))
        trips = entries(tmp_path, report(table, tmp_path, model="stamina"))
        assert trips["said"].str.contains("By the “stamina” score, it fits this driver").all()
        assert not trips["said"].str.contains("road|route").any()

    def test_labels_name_people_and_are_not_taken_for_evidence(self, home, usual, report, tmp_path):
        labels = pd.DataFrame({"driver": "holder-1", "trip": ["drive-1", "drive-2"], "person": ["holder-1", "niece"]})
        trips = entries(tmp_path, report(home / "t.parquet", tmp_path, labels=labels)).set_index(["driver", "trip"])
        assert trips.loc[("holder-1", "drive-2"), "against"][0] == "A label confirms that niece drove."
        assert "no likelihood ratio" in trips.loc[("holder-1", "drive-2"), "ratio"]
        assert "niece" in read(tmp_path / driver_page("holder-1"))[0]


class TestStoredFleet:
    def test_new_trips_are_scored_as_by_predict_and_an_unknown_driver_is_apart(
        self, table, is_new, stored, report, quick, tmp_path
    ):
        scores = report(table[is_new], tmp_path, fleet=stored)
        pd.testing.assert_frame_equal(scores.trips, pipeline.predict(stored, table[is_new], **quick).trips)
        assert (entries(tmp_path, scores)["said"] != "").all()
        words, data = read(tmp_path / "index.html")
        scored = (scores.trips["finding"] != "no evidence").sum()
        assert (
            scored <= 48 and f"Scored {scored} new trips of 4 drivers. {60 - scored} more trips could not be" in words
        )
        assert [set(row) for row in data["drivers-data"]["unscored"]] == [{"driver", "trips", "notes", "page"}]

    def test_it_needs_no_data(self, stored, report, tmp_path):
        scores = report(None, tmp_path, fleet=stored)
        assert len(scores.trips) == 4 * 38 and (entries(tmp_path, scores)["said"] != "").all()

    def test_trips_of_nobody_say_whom_they_resemble(self, table, is_new, stored, report, tmp_path):
        new = table[is_new & (table["driver"] == "holder-2")].drop(columns="driver")
        (nobody,) = report(new, tmp_path, fleet=stored).drivers["driver"]
        trips = read(tmp_path / driver_page(nobody))[1]["data"]["trips"]
        assert np.mean([trip["resembles"].startswith("holder-2 (") for trip in trips]) > 0.5

    @pytest.mark.parametrize("option", ["background", "labels", "seed"])
    def test_it_fixes_its_options(self, table, stored, report, tmp_path, option):
        with pytest.raises(InputError, match=option):
            report(table, tmp_path, fleet=stored, **{option: 1 if option == "seed" else table})


class TestCase:
    @pytest.mark.parametrize("of_trip", [True, False])
    def test_it_is_one_whole_page_with_nothing_of_anyone_else(self, home, table, usual, report, tmp_path, of_trip):
        trip = lowest(usual)
        report(home / "t.parquet", tmp_path / "case.html", only=trip["driver"], trip=trip["trip"] if of_trip else None)
        words, data = read(tmp_path / "case.html")
        assert list(tmp_path.iterdir()) == [tmp_path / "case.html"]
        assert set(re.findall(r"holder-\d", words + json.dumps(data))) == {trip["driver"]}
        assert len(data["data"]["drawings"]) <= 50 and '"fleet"' not in json.dumps(data) and str(home) not in words
        assert not re.search(r'href="(?!https://www.openstreetmap.org/)', (tmp_path / "case.html").read_text("utf-8"))
        for part in (
            "From t.parquet: 50 trips",
            pipeline.VERSION,
            "Likelihood ratio",
            "of 4 other drivers",
            "cannot show",
        ):
            assert part in words
        if of_trip:
            assert float(re.search(r"ratio ([\d.]*\d)", words)[1]) == pytest.approx(trip["likelihood_ratio"], rel=0.05)
            assert all(text in words for text in data["data"]["trips"][0]["against"])

    def test_a_trip_with_no_finding_is_not_among_those_it_is_compared_with(self, home, usual, report, tmp_path):
        trip = usual.trips.loc[usual.trips["prob"].idxmax()]
        report(home / "t.parquet", tmp_path / "case.html", only=trip["driver"], trip=trip["trip"])
        words, data = read(tmp_path / "case.html")
        (entry,) = data["data"]["trips"]
        assert "Findingnone" in words and entry["for"] and entry["row"] not in data["data"]["usual"]

    def test_from_a_stored_fleet_of_a_stored_trip_or_a_new_one(self, table, is_new, stored, report, tmp_path):
        report(None, tmp_path, fleet=stored, only="holder-2", trip="drive-3")
        report(table[is_new], tmp_path, fleet=stored, only="holder-2", trip="drive-40")
        questions = {re.search(r"Did driver .*?\?", read(path)[0])[0] for path in tmp_path.glob("case-*.html")}
        assert questions == {f"Did driver holder-2 drive trip drive-{number}?" for number in (3, 40)}

    @pytest.mark.parametrize(
        ("case", "message"),
        [
            ({"only": "nobody"}, "no such driver; give one like holder-"),
            ({"only": "holder-1", "trip": "drive-99"}, "no such trip of driver holder-1"),
            ({"only": "holder-5"}, "was not scored .*not in the stored fleet"),
            ({"trip": "drive-40"}, "needs its driver"),
        ],
    )
    def test_what_is_no_case_is_refused(self, table, is_new, stored, report, tmp_path, case, message):
        with pytest.raises(InputError, match=message):
            report(table[is_new], tmp_path / "out/case.html", fleet=stored, **case)
        assert not list(tmp_path.iterdir())

    def test_the_command(self, stored, cli, tmp_path):
        files = "--output", "a.html", "--details", "d.csv", "--verdicts", "v.csv"
        code, printed = cli("report", "--fleet", stored, "--only", "holder-1", "--trip", "drive-2", *files)
        assert code == 0 and "Open a.html" in printed
        assert {path.name for path in tmp_path.iterdir()} == set(files[1::2])

    def test_rates_count_each_trip_toward_both_kinds(self):
        trips = {"likelihood_ratio": np.repeat([0.1, 5.0, 0.1], 100), "prob": np.repeat([0.2, 0.9, 0.5], 100)}
        index = {"seconds": np.repeat([600, 900, 5000], 100), "has_style": np.ones(300, bool)}
        fleet = [SimpleNamespace(trips=trips, listing=SimpleNamespace(index=index))]
        rates = trip_rates(fleet, 0.1, 600, True)
        assert (rates.own, rates.foreign, rates.trips) == pytest.approx((20 / 110, 80 / 90, 200))
        trips["prob"][:] = 0.99
        assert trip_rates(fleet, 5.0, 600, True).foreign is None


class TestWording:
    @pytest.mark.parametrize(
        ("ratio", "words"),
        [
            (0.125, "ratio 0.12. The evidence is 8 times as likely if B as if A, which is weak support."),
            (347, "ratio 350. The evidence is 350 times as likely if A as if B, which is moderately strong support."),
            (1.3, "ratio 1.3. The evidence is about as likely if A as if B, and supports neither."),
            (0.001, "ratio 0.02, the lowest that whodrove states. The evidence is 50 times"),
        ],
    )
    def test_ratios(self, ratio, words):
        assert words in wording.ratio_in_words(ratio, (1 / 50, 1000), "A", "B")

    def test_a_time_is_only_called_local_where_that_is_known(self):
        assert wording.clock_text(3600, -18000, on_earth=True) == "Wed 31 Dec 1969, 20:00 local time (UTC−05:00)"
        assert wording.clock_text(3600, 0, on_earth=False).endswith("01:00 (UTC+00:00, which may not be local time)")
        assert wording.clock_text(3600, np.nan, on_earth=False).endswith("01:00 (as written, with no zone)")

    @pytest.mark.parametrize(
        ("referred", "flagged", "expected"), [([0.2] * 12, 520, False), ([0.2] * 20, 600, True), ([0.9], 600, True)]
    )
    def test_what_chance_gives_does_not_stand_out(self, referred, flagged, expected):
        summary = {"scored_drivers": 1000, "settings": {"false_referrals": 0.01}, "false_finding_rate": 0.005}
        summary |= {"trips": 100_000, "no_evidence": 0, "flagged": flagged}
        assert stands_out(summary, np.array(referred)) == {"drivers": expected, "trips": expected}


class TestDrawing:
    @staticmethod
    def one_trip(path_m, start_m=None):
        xy_m = np.c_[path_m.real, path_m.imag]
        return describe(
            [Trip("1", xy_m, np.ones(len(xy_m), bool), None if start_m is None else to_world(start_m, xy_m))]
        )

    @pytest.mark.parametrize("mirrored", [False, True])
    def test_a_turned_copy_is_laid_back_over_the_trip(self, mirrored):
        headings = np.repeat(np.random.default_rng(0).uniform(-0.6, 0.6, 15), 20)
        path_m = np.r_[0, np.cumsum(10 * np.exp(1j * headings))]
        copy_m = (path_m.conj() if mirrored else path_m) * np.exp(2j)
        overlay = overlay_by_shape(self.one_trip(path_m), self.one_trip(copy_m), 3000)
        assert np.abs(overlay.trip[:290] - overlay.match[:290]).max() < 10
        assert overlay.shared.mean() > 0.9

    @pytest.mark.parametrize(("anchor_m", "away_m"), [([EQUATOR_M, 0, 1], [0, 300, 400]), ([5, 5, 0], [300, 400, 0])])
    def test_a_trip_is_drawn_east_and_north_of_the_anchor(self, anchor_m, away_m):
        trips = self.one_trip(np.arange(101) * 10 + 0j, np.add(anchor_m, away_m, dtype=float))
        drawn = drawings(trips, np.array([0]), np.array(anchor_m, float))[0]
        points_m = np.reshape(drawn["path"], (-1, 2)).cumsum(axis=0) * UNIT_M
        assert points_m[[0, -1]].tolist() == [[300, 400], [1300, 400]]
        assert set(drawn["speed"][1:-1]) == {36}


class TestFolder:
    @pytest.fixture
    def earlier(self, home, usual, tmp_path):
        return shutil.copytree(home / "usual", tmp_path / "out")

    def test_it_is_private_and_names_stay_out_of_paths(self, home, usual):
        assert (home / "usual").stat().st_mode & 0o077 == 0
        assert not list((home / "usual").glob("*holder*"))

    def test_an_earlier_report_is_replaced_whole(self, table, report, earlier):
        report(table[table["driver"].isin(["holder-3", "holder-4"])], earlier)
        assert {path.name for path in earlier.glob("driver-*")} == {driver_page("holder-3"), driver_page("holder-4")}

    def test_a_failure_leaves_the_earlier_report(self, stored, report, earlier, monkeypatch):
        def full_disk(*_):
            raise OSError(28, "No space left on device")

        before = {path: path.read_bytes() for path in earlier.iterdir()}
        monkeypatch.setattr("pipeline.report.write_index", full_disk)
        with pytest.raises(InputError, match="No space left"):
            report(None, earlier, fleet=stored)
        assert {path: path.read_bytes() for path in earlier.iterdir()} == before
        assert list(earlier.parent.iterdir()) == [earlier]

    def test_a_users_file_is_kept_and_refused_before_any_reading(self, report, earlier):
        (earlier / "notes.html").write_text("mine")
        with pytest.raises(InputError, match="holds notes.html, which would be lost"):
            report("no such data", earlier)
        assert (earlier / "notes.html").read_text() == "mine"

    @pytest.mark.parametrize(
        ("output", "message"),
        [
            ("usual/out", "into the input"),
            ("stored.fleet", "not a folder"),
            ("stored.fleet/out", "cannot write"),
            ("cache", "cannot be replaced"),
        ],
    )
    def test_unsafe_places_are_refused(self, home, usual, stored, report, output, message):
        with pytest.raises(InputError, match=message):
            report(home / "usual", home / output)
