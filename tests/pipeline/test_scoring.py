import shutil

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline import InputError


@pytest.fixture(scope="module")
def scores(fleet, quick):
    return pipeline.score(fleet / "drivers", **quick)


@pytest.fixture
def drivers(fleet, tmp_path):
    return shutil.copytree(fleet / "drivers", tmp_path / "drivers")


@pytest.mark.parametrize("model", ["rf", "lightgbm", "logistic", "kernel"])
def test_style_finds_foreign_trips(fleet, quick, true_auc, model):
    assert true_auc(pipeline.score(fleet / "drivers", model=model, **quick)) > 0.8


def test_the_default_is_accurate_and_its_estimate_honest(scores, true_auc):
    assert true_auc(scores) > 0.92
    assert scores.summary["estimated_auc"] < true_auc(scores)
    assert scores.summary["estimated_auc_if_clean"] == pytest.approx(true_auc(scores), abs=0.04)
    assert scores.trips["prob"].mean() == pytest.approx(0.9, abs=0.03)
    assert "used all that there were" in str(scores)


def test_names_order_and_jobs_change_nothing(drivers, scores):
    for path in list(drivers.glob("*/*.csv")):
        path.rename(path.with_stem(f"t{999 - int(path.stem)}"))
    for folder in list(drivers.iterdir()):
        folder.rename(folder.with_name(f"d{99 - int(folder.name)}"))
    again = pipeline.score(drivers, jobs=2, cache=False, progress=False).trips.set_index(["driver", "trip"])["prob"]
    renamed = [(f"d{99 - int(t.driver)}", f"t{999 - int(t.trip)}") for t in scores.trips.itertuples()]
    assert again[renamed].tolist() == scores.trips["prob"].tolist()


def test_style_stays_visible_so_routes_cannot_hide_a_second_driver(tmp_path, quick):
    home = pipeline.simulate(tmp_path / "home", drivers=6, trips=80, household=True, **quick) / "drivers"
    default, kernel = (
        pipeline.score(home, model=model, foreign_share=0.1, **quick).trips for model in ("ensemble", "kernel")
    )
    assert (kernel["finding"] == "likely another driver").any()
    assert default["style_prob"].corr(kernel["prob"]) > 0.9
    assert (default["finding"] == "usual roads, unusual driving").any()


def test_bad_trips_get_the_prior_and_a_note(drivers, quick):
    bad = {"empty": "", "garbage": "\0\1\2", "short": "x,y\n0,0\n9,0\n", "parked": "x,y\n" + "0,0\n" * 99}
    for name, content in bad.items():
        (drivers / "1" / f"{name}.csv").write_text(content)
    (drivers / "newcomer").mkdir()
    (drivers / "2" / "1.csv").rename(drivers / "newcomer" / "only.csv")
    (drivers / "1" / ".DS_Store").write_text("stray")
    found = pipeline.score(drivers, model="kernel", foreign_share=0.2, **quick).trips
    unscored = found[found["trip"].isin([*bad, "only"])]
    assert (len(found), len(unscored)) == (404, 5)
    assert (unscored["prob"] == 0.8).all() and (unscored["notes"] != "").all()


def test_mostly_unreadable_input_fails(drivers, quick):
    for path in list(drivers.glob("*/*.csv"))[:250]:
        path.write_text("nonsense")
    with pytest.raises(InputError, match="250 of 400 trips cannot be read"):
        pipeline.score(drivers, **quick)


def test_a_copy_of_a_trip_does_not_vouch_for_it(drivers, scores, quick):
    suspect = scores.trips.loc[scores.trips["prob"].idxmin()]
    shutil.copy(drivers / suspect["driver"] / f"{suspect['trip']}.csv", drivers / suspect["driver"] / "copy.csv")
    assert pipeline.score(drivers, **quick).trips.query("trip == 'copy'")["prob"].item() == suspect["prob"]


def test_one_folder_needs_a_background(drivers, tmp_path, quick, true_auc):
    (tmp_path / "one").mkdir()
    (drivers / "1").rename(tmp_path / "one" / "1")
    with pytest.raises(InputError, match="with `background`"):
        pipeline.score(tmp_path / "one", **quick)
    assert true_auc(pipeline.score(tmp_path / "one", drivers, **quick)) > 0.85


def test_a_large_folder_is_fitted_in_part_and_scored_whole(fleet, quick, true_auc, monkeypatch):
    monkeypatch.setattr("pipeline.fleet.drivers.MOST_FITTED", 35)
    found = pipeline.score(fleet / "drivers", cache=False, **quick)
    assert true_auc(found) > 0.9
    assert found.trips["notes"][found.trips["finding"] == "no evidence"].str.match("parked|too short").all()


def test_colliding_ids_are_refused(drivers, quick):
    (drivers / "1").rename(drivers / "a_b")
    (drivers / "2").rename(drivers / "a")
    (drivers / "a" / "1.csv").rename(drivers / "a" / "b_1.csv")
    with pytest.raises(InputError, match="both be a_b_1"):
        pipeline.score(drivers, **quick)


def test_places_are_used_where_known_and_can_be_turned_off(fixes, quick, true_auc):
    found, blind = pipeline.score(fixes, **quick), pipeline.score(fixes, location=False, **quick)
    assert (found.summary["evidence"], blind.summary["evidence"]) == (["kernel", "places"], ["kernel"])
    assert true_auc(found) > max(0.92, true_auc(blind))
    assert "route_prob" not in blind.trips


def test_sparse_data_is_scored_on_places(fixes, quick, true_auc):
    found = pipeline.score(fixes[::30], **quick)
    assert true_auc(found) > 0.85
    assert found.trips["style_prob"].isna().all() and (found.trips["notes"] != "").all()
    with pytest.raises(InputError, match="often enough for style"):
        pipeline.score(fixes[::30], model="kernel", **quick)


def test_trips_dealt_at_random_show_no_signal(fleet, tmp_path, quick):
    source = pipeline.simulate(tmp_path / "source", drivers=24, trips=50, **quick)
    for i, path in enumerate(np.random.default_rng(0).permutation(sorted(source.glob("drivers/*/*.csv")))):
        (tmp_path / "dealt" / str(i % 30)).mkdir(parents=True, exist_ok=True)
        path.rename(tmp_path / "dealt" / str(i % 30) / f"{i}.csv")
    board = pipeline.evaluate(tmp_path / "dealt", contamination=0.25, negatives=300, **quick)
    assert board.table["auc"][0] == pytest.approx(0.5, abs=0.06)
    assert "no signal" in str(board)


def test_a_changed_or_damaged_entry_is_never_served(drivers, tmp_path, quick):
    def distance():
        table = pipeline.trip_features(drivers / "1", cache_dir=tmp_path / "cache", **quick)
        return pd.Series(table["distance_m"].to_numpy(), table["trip"])["1"]

    for step in (10, 20):
        (drivers / "1" / "1.csv").write_text("x,y\n" + "".join(f"{step * i:04},0\n" for i in range(41)))
        assert distance() == 40 * step
    for entry in (tmp_path / "cache").rglob("*.zip"):
        content = bytearray(entry.read_bytes())
        content[len(content) // 2] ^= 1
        entry.write_bytes(content)
    assert distance() == 800
    assert (tmp_path / "cache" / "whodrove-private").stat().st_mode & 0o077 == 0


def test_another_model_on_cached_features_parses_nothing(fleet, scores, quick, monkeypatch):
    monkeypatch.setattr("pipeline.fleet.reading.describe", None)
    assert len(pipeline.score(fleet / "drivers", model="logistic", seed=5, **quick).trips) == 400
    monkeypatch.setattr("pipeline.runtime.digests.code_digest", lambda: "other feature code")
    with pytest.raises(TypeError):
        pipeline.score(fleet / "drivers", **quick)


def test_two_drivers_do_not_pass_for_a_clean_fleet(fixes, quick):
    two, three = (pipeline.score(fixes[fixes["driver"] <= last], model="kernel", **quick) for last in "23")
    assert (two.summary["bound_holds"], three.summary["bound_holds"]) == (False, True)
    assert two.summary["foreign_share"] == 0.1 and "harder to spot" in str(two)
