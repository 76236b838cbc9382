import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pipeline
from features.families import table
from pipeline import Fleet, InputError
from pipeline.store import open_store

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


def probs(scores):
    return scores.submission.set_index("driver_trip")["prob"].sort_index()


def sql(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


def stored_keys(path):
    fitted = open_store(path).derived[0]
    folders = [*(driver.folder for driver in fitted.drivers), *fitted.background]
    return set(
        np.concatenate([f.load().key for f in folders] + [r.pool.load().trips.key for r in fitted.regions]).tolist()
    )


def test_new_trips_are_scored_as_score_would(store, fixes, earlier, quick, true_auc):
    found = pipeline.predict(store, fixes[~earlier], **quick)
    assert true_auc(found) > 0.9
    assert found.trips["prob"].mean() == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("model", ["rf", "ensemble"])
def test_a_stored_trip_keeps_its_probability(fleet, tmp_path, quick, model):
    first = pipeline.fit(fleet / "drivers", tmp_path / "a.fleet", model=model, **quick)
    again = pipeline.predict(tmp_path / "a.fleet", fleet / "drivers", **quick)
    pd.testing.assert_series_equal(probs(first), probs(again))


def test_a_held_fleet_is_the_stored_one(store, fixes, earlier, tmp_path, quick):
    held, new = Fleet.fit(fixes[earlier], **quick), fixes[~earlier]
    held.save(tmp_path / "held.fleet")
    assert (tmp_path / "held.fleet").read_bytes() == store.read_bytes()
    loaded = Fleet.load(store, **quick)
    pd.testing.assert_frame_equal(held.scores.trips, loaded.scores.trips)
    pd.testing.assert_frame_equal(held.predict(new).trips, pipeline.predict(store, new, **quick).trips)
    loaded.update(new, remove=[8])
    assert (tmp_path / "held.fleet").read_bytes() == store.read_bytes() and len(loaded.scores.trips) == 400 - 35
    loaded.save(store)
    assert Fleet.load(store).drivers == loaded.drivers and repr(loaded) == "<Fleet: 8 drivers, ensemble>"


def test_saving_does_not_undo_another_writers_change(store, quick):
    held = Fleet.load(store, **quick)
    held.update(remove="1")
    pipeline.update(store, remove="2", **quick)
    with pytest.raises(InputError, match="was changed after"):
        held.save(store)


def test_two_removals_at_once_both_hold(store, spawn):
    runs = [spawn("update", "--fleet", store, "--remove", driver, "--jobs", 1) for driver in "12"]
    assert [run.wait(200) for run in runs] == [0, 0] and Fleet.load(store).drivers == list("345678")


def test_unknown_drivers_get_a_note_and_unlabelled_trips_a_likeness(store, fixes, earlier, quick):
    new = fixes[~earlier & (fixes["driver"] == "3")]
    unknown = pipeline.predict(store, new.assign(driver="nobody"), **quick)
    assert unknown.trips["notes"].str.contains("not in the stored fleet").all() and "resembles" not in unknown.trips
    assert unknown.trips["prob"].nunique() == 1 and "nobody" in str(unknown) and "Scored 0 trips" in str(unknown)
    assert not unknown.drivers["scored"].any() and unknown.drivers["second_driver_prob"].isna().all()
    assert (pipeline.predict(store, new.drop(columns="driver"), **quick).trips["resembles"] == "3").mean() > 0.6


def test_removal_leaves_nothing_in_the_store_an_unnamed_background_or_the_cache(fleet, tmp_path, quick):
    (tmp_path / "others").mkdir()
    for name, path in enumerate([*fleet.glob("drivers/2/*.csv"), fleet / "drivers/3/1.csv", fleet / "drivers/4/1.csv"]):
        lines = path.read_text().splitlines(keepends=True)
        (tmp_path / "others" / f"{name}.csv").write_text("".join(lines[:-5] if len(lines) > 200 else lines))
    options, path = quick | {"cache_dir": tmp_path / "cache"}, tmp_path / "a.fleet"
    pipeline.fit(fleet / "drivers", path, tmp_path / "others", model="kernel", **options)
    theirs = next(d.folder for d in open_store(path).derived[0].drivers if d.folder.driver == "2")
    given, keys = theirs.load.content("given")[-2000:-1960], set(theirs.index["key"].tolist())
    assert given in path.read_bytes() and keys <= stored_keys(path) and list((tmp_path / "cache").rglob("*.zip"))

    assert len(pipeline.update(path, remove=["2"], remove_trips=["3_1"], **options).trips) == 400 - 51
    assert given not in path.read_bytes() and not keys & stored_keys(path)
    assert [folder.index["usable"].sum() for folder in open_store(path).derived[0].background] == [1]
    assert not [file for file in (tmp_path / "cache").rglob("*") if file.is_file()]


def test_updating_a_small_fleet_equals_fitting_on_everything(store, fixes, earlier, quick):
    updated = pipeline.update(store, fixes[~earlier | (fixes["trip"] == "1")], **quick)
    pd.testing.assert_series_equal(probs(updated), probs(pipeline.score(fixes, **quick)))


def test_a_nightly_update_fits_only_the_drivers_that_changed(store, fixes, earlier, quick, monkeypatch):
    monkeypatch.setattr("pipeline.fleet.updating.SMALL_FLEET_TRIPS", 0)
    new = fixes[~earlier & (fixes["driver"] == "3")]

    def fits():
        return {driver.folder.driver: driver.fit.name for driver in open_store(store).derived[0].drivers}

    before, nightly = fits(), probs(pipeline.update(store, new, **quick))
    assert [driver for driver, name in fits().items() if name != before[driver]] == ["3"]
    whole = probs(pipeline.update(store, refit=True, **quick))
    assert not fits().items() & before.items() and (nightly - whole).abs().mean() < 0.02


@pytest.mark.parametrize("ids", [["driver", "trip"], ["driver"]])
def test_a_trip_that_arrives_in_two_parts_is_completed(fixes, earlier, quick, ids):
    rows = fixes[earlier][[*ids, "time", "lat", "lon"]]
    trip = fixes.index[(fixes["driver"] == "3") & (fixes["trip"] == "35")]
    fleet, late = Fleet.fit(rows.drop(trip[len(trip) // 2 :]), **quick), rows.loc[trip[len(trip) // 2 :]]
    updated, whole = fleet.update(late).trips, pipeline.score(rows, **quick).trips
    pd.testing.assert_frame_equal(
        updated[["driver", "trip", "start", "end"]], whole[["driver", "trip", "start", "end"]]
    )
    assert updated["notes"].str.contains("joined from parts").sum() == 1
    assert len(fleet.update(late).trips) == len(whole)


def test_refusals_leave_the_store_as_it_was(store, fixes, tmp_path, quick):
    before = store.read_bytes()
    for change, message in [
        ({"remove": ["x"]}, "no driver 'x'"),
        ({"remove_trips": ["1_x"]}, "no trip '1_x'"),
        ({"remove": list("12345678")}, "no drivers left"),
        ({"data": fixes[fixes["trip"] == "40"].assign(trip="1")}, "already has a different trip named 1"),
        ({"model": "rf", "refit": True}, "`model` was fixed"),
    ]:
        with pytest.raises(InputError, match=message):
            pipeline.update(store, **change, **quick)
    assert store.read_bytes() == before
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not a stored fleet"):
        pipeline.fit(fixes, tmp_path / "notes.txt", **quick)


def test_a_later_format_and_a_damaged_file_are_refused(store, fixes, quick):
    content = store.read_bytes()
    sql(store, "PRAGMA user_version = 99")
    with pytest.raises(InputError, match="upgrade"):
        open_store(store)
    store.write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match="not a whole stored fleet"):
        pipeline.predict(store, fixes, **quick)


def test_what_other_code_derived_is_built_again_and_the_file_left_alone(store, fixes, earlier, quick, monkeypatch):
    expected = probs(pipeline.predict(store, fixes[~earlier], **quick))
    sql(store, "UPDATE facts SET value = 'another release' WHERE name = 'derived_by'")
    before = store.read_bytes()
    monkeypatch.setattr(table, "POSITION_FAMILIES", dict(reversed(table.POSITION_FAMILIES.items())))
    monkeypatch.setattr("models.ranks.feature_weights", table.feature_weights.__wrapped__)
    assert (probs(pipeline.predict(store, fixes[~earlier], **quick)) - expected).abs().mean() < 0.01
    assert store.read_bytes() == before


@pytest.mark.parametrize("name", ["format-1-routes", "format-1-places", "format-2-speed"])
def test_every_format_opens_whole(name, tmp_path, quick):
    """Simulated fleets, as releases stored them. If this fails, write a migration; never make them again."""
    store, kind = shutil.copy(STORED / f"{name}.fleet", tmp_path), name.split("-")[-1]
    new, expected = STORED / f"new-{kind}.csv.gz", pd.read_csv(STORED / f"expected-{kind}.csv")
    found = pipeline.predict(store, new, **quick)
    assert found.submission["driver_trip"].tolist() == expected["driver_trip"].tolist()
    assert ((found.submission["prob"] > 0.5) == (expected["prob"] > 0.5)).all() and found.trips[
        "style_prob"
    ].notna().all()
    assert Path(store).read_bytes() == (STORED / f"{name}.fleet").read_bytes()

    before = [folder.load() for folder in open_store(store).folders]
    assert pipeline.update(store, new, **quick).summary["trips"] == 24 + len(expected)
    assert sql(store, "PRAGMA user_version") == [(2,)]
    for old, folder in zip(before, open_store(store).folders, strict=True):
        kept = folder.load().take(np.arange(len(old)))
        for column in ("name", "instant_s", "utc_offset_s", "origin_m"):
            np.testing.assert_array_equal(getattr(kept, column), getattr(old, column))
        np.testing.assert_array_equal(kept.track_cm.values, old.track_cm.values)
        assert sorted(old.recorded) == ["pedal", "speed_mps"] * (kind == "speed")
        assert folder.labels == ({"1": "Partner"} if (kind, folder.driver) == ("speed", "2") else {})


def test_a_drive_exported_again_does_not_vouch_for_itself(store, fixes, earlier, quick):
    stored = pipeline.predict(store, fixes[earlier], **quick).trips
    recut = fixes[earlier].round(5).groupby(["driver", "trip"]).tail(-40).groupby(["driver", "trip"]).head(-3)
    again = pipeline.predict(store, recut, **quick).trips.merge(stored, on=["driver", "trip"], suffixes=("", "_stored"))
    again = again[again["finding"] != "no evidence"]
    assert (again["prob_stored"] < 0.5).any() and again["prob"].equals(again["prob_stored"])
    assert again["notes"].str.contains("the same drive as another trip").all()


def test_a_lone_file_is_not_the_driver_of_its_name(fleet, tmp_path, quick):
    pipeline.fit(fleet / "drivers", tmp_path / "a.fleet", model="kernel", **quick)
    assert pipeline.predict(tmp_path / "a.fleet", fleet / "drivers" / "3" / "2.csv", **quick).trips["driver"][0] == "3"
    with pytest.raises(InputError, match="name no driver"):
        pipeline.update(tmp_path / "a.fleet", shutil.copy(fleet / "drivers" / "3" / "2.csv", tmp_path), **quick)


def test_removal_reaches_through_a_link_and_into_the_background(fleet, tmp_path, quick):
    pipeline.fit(fleet / "drivers", tmp_path / "a.fleet", fleet / "drivers" / "1", model="kernel", **quick)
    (tmp_path / "link").symlink_to(tmp_path / "a.fleet")
    pipeline.update(tmp_path / "link", remove=["1"], **quick)
    assert [folder.driver for folder in open_store(tmp_path / "a.fleet").folders] == list("2345678")


def test_a_grid_is_not_compared_with_latitudes(store, fixes, quick):
    grid = fixes.assign(x=5e5 + (fixes["lon"] + 30) * 78_000, y=fixes["lat"] * 111_000).drop(columns=["lat", "lon"])
    with pytest.raises(InputError, match="cannot be compared"):
        pipeline.predict(store, grid, **quick)
