import io
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pipeline
from features.families.table import feature_columns
from pipeline import InputError
from pipeline.store import MANIFEST, open_store

STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module")
def earlier(fixes):
    return fixes["trip"].astype(int) <= 35


@pytest.fixture(scope="module")
def fitted(fixes, earlier, tmp_path_factory, quick):
    path = tmp_path_factory.mktemp("store") / "a.fleet"
    pipeline.fit(fixes[earlier], path, **quick)
    return path


@pytest.fixture
def store(fitted, tmp_path):
    return shutil.copy(fitted, tmp_path / "a.fleet")


def test_new_trips_are_scored_as_score_would(store, fixes, earlier, quick, true_auc):
    found = pipeline.predict(store, fixes[~earlier], **quick)
    assert true_auc(found) > 0.9
    assert found.trips["prob"].mean() == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("model", ["rf", "ensemble"])
def test_a_stored_trip_does_not_vouch_for_itself(fleet, tmp_path, quick, model):
    first = pipeline.fit(fleet / "drivers", tmp_path / "a.fleet", model=model, **quick).trips
    again = pipeline.predict(tmp_path / "a.fleet", fleet / "drivers", **quick).trips
    assert (first["prob"] - again["prob"]).abs().mean() < 0.02


def test_unknown_drivers_get_a_note_and_unlabelled_trips_a_likeness(store, fixes, earlier, quick):
    new = fixes[~earlier & (fixes["driver"] == "3")]
    unknown = pipeline.predict(store, new.assign(driver="nobody"), **quick)
    assert unknown.trips["notes"].str.contains("not in the stored fleet").all() and "resembles" not in unknown.trips
    assert unknown.trips["prob"].nunique() == 1 and "nobody" in str(unknown)
    assert (pipeline.predict(store, new.drop(columns="driver"), **quick).trips["resembles"] == "3").mean() > 0.6


def test_removal_leaves_nothing_of_the_driver(store, quick):
    fleet, drivers, _ = open_store(store)
    theirs = fleet.trips(drivers["2"].file).take(fleet.trips(drivers["2"].file).usable)
    traces = [
        part.tobytes()
        for i in range(len(theirs))
        for part in (theirs.track_cm[i], theirs.features[i], theirs.ends_m[i])
    ]
    before = store.read_bytes()
    assert all(trace in before for trace in traces)
    pipeline.update(store, remove=["2"], **quick)
    after = store.read_bytes()
    assert not any(trace in after for trace in traces) and "2" not in open_store(store)[1]


def test_updating_equals_fitting_on_everything(store, fixes, earlier, quick):
    new = fixes[~earlier | (fixes["trip"] == "1")]
    updated = pipeline.update(store, new, **quick).submission.set_index("driver_trip")["prob"]
    whole = pipeline.score(fixes, **quick).submission.set_index("driver_trip")["prob"]
    assert updated.sort_index().tolist() == whole.sort_index().tolist()


def test_refusals_leave_the_store_as_it_was(store, fixes, tmp_path, quick):
    before = store.read_bytes()
    with pytest.raises(InputError, match="no driver 'x'"):
        pipeline.update(store, remove=["x"], **quick)
    with pytest.raises(InputError, match="already has a different trip named 1"):
        pipeline.update(store, fixes[fixes["trip"] == "40"].assign(trip="1"), **quick)
    with pytest.raises(InputError, match="--model was fixed"):
        pipeline.predict(store, fixes, model="rf")
    assert store.read_bytes() == before
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not a stored fleet"):
        pipeline.fit(fixes, tmp_path / "notes.txt", **quick)


def test_the_store_holds_no_pickles_and_a_later_format_is_refused(store, tmp_path):
    with zipfile.ZipFile(store) as archive, zipfile.ZipFile(tmp_path / "later.fleet", "w") as later:
        for name in set(archive.namelist()) - {MANIFEST}:
            assert all(a.dtype != object for a in np.load(io.BytesIO(archive.read(name)), allow_pickle=False).values())
        later.writestr(MANIFEST, json.dumps({"format": 99}))
    with pytest.raises(InputError, match="upgrade"):
        open_store(tmp_path / "later.fleet")


@pytest.mark.parametrize("kind", ["routes", "places"])
def test_format_1_still_gives_its_results(kind, tmp_path, quick):
    """These simulated fleets were stored by 0.1.0. If this fails, write a migration; never make them again."""
    with zipfile.ZipFile(STORED / f"format-1-{kind}.fleet") as archive:
        assert json.loads(archive.read(MANIFEST))["features"] == list(feature_columns())
    new, expected = STORED / f"new-{kind}.csv.gz", pd.read_csv(STORED / f"expected-{kind}.csv")
    found = pipeline.predict(STORED / f"format-1-{kind}.fleet", new, **quick).submission
    pd.testing.assert_frame_equal(found, expected, atol=1e-3, check_dtype=False)
    copy = shutil.copy(STORED / f"format-1-{kind}.fleet", tmp_path)
    assert pipeline.update(copy, new, **quick).summary["trips"] == 24 + len(expected)


def test_a_drive_exported_again_does_not_vouch_for_itself(store, fixes, earlier, quick):
    stored = pipeline.predict(store, fixes[earlier], **quick).trips
    recut = fixes[earlier].round(5).groupby(["driver", "trip"]).head(-3)
    suspects = stored["prob"] < 0.5
    assert suspects.any() and (pipeline.predict(store, recut, **quick).trips["prob"][suspects] < 0.5).all()


def test_a_lone_file_is_not_the_driver_of_its_name(fleet, tmp_path, quick):
    pipeline.fit(fleet / "drivers", tmp_path / "a.fleet", model="kernel", **quick)
    assert pipeline.predict(tmp_path / "a.fleet", fleet / "drivers" / "3" / "2.csv", **quick).trips["driver"][0] == "3"
    with pytest.raises(InputError, match="name no driver"):
        pipeline.update(tmp_path / "a.fleet", shutil.copy(fleet / "drivers" / "3" / "2.csv", tmp_path), **quick)


def test_removal_reaches_through_a_link_and_into_the_background(fleet, tmp_path, quick):
    pipeline.fit(fleet / "drivers", tmp_path / "a.fleet", fleet / "drivers" / "1", model="kernel", **quick)
    (tmp_path / "link").symlink_to(tmp_path / "a.fleet")
    pipeline.update(tmp_path / "link", remove=["1"], **quick)
    _, drivers, background = open_store(tmp_path / "a.fleet")
    assert "1" not in drivers and not background


def test_a_grid_is_not_compared_with_latitudes(store, fixes, quick):
    grid = fixes.assign(x=5e5 + (fixes["lon"] + 30) * 78_000, y=fixes["lat"] * 111_000).drop(columns=["lat", "lon"])
    with pytest.raises(InputError, match="cannot be compared"):
        pipeline.predict(store, grid, **quick)
