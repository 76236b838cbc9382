import numpy as np
import pytest

import pipeline
from pipeline.evaluation.planting import plant
from pipeline.fleet.reading import read_folders
from pipeline.runtime.session import open_session


def test_planted_drivers_supply_no_negatives(fleet, quick):
    with open_session(pipeline.Settings(**quick)) as session:
        folders = read_folders(session, fleet / "drivers")
        contest = plant(session, folders, folders, [], contamination=0.1, shared_cars=None)
    (held_out,) = {f.driver for f in folders} - {f.driver for f in contest.folders}
    assert held_out not in {f.driver for f in contest.background}
    theirs = next(f for f in folders if f.driver == held_out).index["key"]
    assert [key not in theirs for f in contest.folders for key in f.load().key] == (contest.kinds == "").tolist()


@pytest.fixture(scope="module")
def town_each(tmp_path_factory, quick):
    options = {"drivers": 12, "trips": 80, "layout": "table", "plain": True, "towns": 12, "foreign_share": 0}
    return pipeline.simulate(tmp_path_factory.mktemp("towns") / "fleet", speed=True, **options, **quick) / "trips.csv"


def test_guests_come_to_the_drivers_town_doorstep_and_weeks(town_each, quick):
    with open_session(pipeline.Settings(**quick)) as session:
        contest = plant(session, read_folders(session, town_each), [], [], contamination=0.1, shared_cars=None)
    assert set(contest.kinds) == {"", "town", "doorstep", "regular", "handover"}
    from_doorsteps_m = []
    for folder, kinds in zip(contest.folders, np.split(contest.kinds, len(contest.folders)), strict=True):
        trips = folder.load()
        trips, kinds = trips.take(trips.located), kinds[trips.located]
        own = kinds == ""
        gap_m = np.linalg.norm(trips.ends_m[:, :, None, None] - trips.ends_m[own], axis=4).min(axis=(1, 2, 3))
        from_doorsteps_m += list(gap_m[kinds == "doorstep"])
        assert gap_m.max() < 30_000
        assert (trips.instant_s[kinds == "handover", 0] > trips.instant_s[own, 0].max()).all()
    assert np.quantile(from_doorsteps_m, 0.7) < 100  # the rest took the place of a trip to somewhere new


def test_evaluate_reports_on_each_case_and_on_drivers(town_each, quick):
    board = pipeline.evaluate(town_each, **quick)
    row = board.table.iloc[0]
    assert row["town_auc"] > 0.85 and row["doorstep_auc"] > 0.7 and row["own_flagged"] < 0.02
    assert row["second_driver_auc"] > 0.7 and "brought from other towns" in str(board) and "rows:" in str(board)
