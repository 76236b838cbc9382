"""What a real book has: towns far apart, mixed loggers, recorded channels, and second drivers. All simulated."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import pipeline
from models import scorers
from models.scorers.scorer import Scorer
from pipeline import Fleet, InputError


def simulated(factory, quick, **options):
    folder = pipeline.simulate(factory.mktemp("book") / "book", layout="table", plain=True, **options, **quick)
    own = pd.read_csv(folder / "truth.csv", index_col=0)["own"]
    cars = pd.DataFrame(json.loads((folder / "truth.json").read_text())).set_index("driver")
    fixes = pd.read_csv(folder / "trips.csv")
    fixes["time"] = pd.to_datetime(fixes["time"], utc=True)
    return SimpleNamespace(
        fixes=fixes, cars=cars, own=lambda scores: own[scores.submission["driver_trip"]].to_numpy() == 1
    )


@pytest.fixture(scope="module")
def towns(tmp_path_factory, quick):
    return simulated(tmp_path_factory, quick, drivers=10, trips=60, towns=10, doorstep_share=0.5, speed=True)


@pytest.fixture(scope="module")
def town_scores(towns, quick):
    return pipeline.score(towns.fixes, **quick)


@pytest.fixture(scope="module")
def shared(tmp_path_factory, quick):
    options = {"shared_cars": 0.25, "handovers": 0.17, "clean_cars": 0.58, "speed": True}
    return simulated(tmp_path_factory, quick, drivers=12, trips=80, towns=3, foreign_share=0.13, **options)


def test_with_a_town_each_the_printed_figures_are_true(towns, town_scores):
    own, summary = towns.own(town_scores), town_scores.summary
    true_auc = roc_auc_score(own, town_scores.trips["prob"])
    assert true_auc > 0.85 and summary["estimated_auc_if_clean"] < true_auc + 0.04
    assert summary["foreign_share_estimate"]["low"] <= 1 - own.mean() <= summary["foreign_share_estimate"]["high"]
    assert (town_scores.trips["finding"][own] == "likely another driver").mean() <= 0.012
    assert town_scores.trips["likelihood_ratio"].dropna().between(1 / 50, 1000).all()


def test_the_likelihood_ratio_is_free_of_the_assumed_share(towns, town_scores, quick):
    other = pipeline.score(towns.fixes, foreign_share=0.4, **quick).trips
    assert other["prob"].mean() < town_scores.trips["prob"].mean() - 0.03
    assert other["likelihood_ratio"].equals(town_scores.trips["likelihood_ratio"])


def test_how_time_is_spelled_changes_nothing(towns, town_scores, quick):
    detroit = towns.fixes.assign(time=towns.fixes["time"].dt.tz_convert("America/Detroit"))
    pd.testing.assert_frame_equal(pipeline.score(detroit, **quick).trips, town_scores.trips)
    new = towns.fixes["trip"] > 50
    fleet = Fleet.fit(towns.fixes[~new], **quick)
    pd.testing.assert_frame_equal(fleet.predict(detroit[new]).trips, fleet.predict(towns.fixes[new]).trips)


@pytest.mark.parametrize("change", ["five decimals", "every 3 s", "no speed"])
def test_a_new_logger_is_noted_and_accuses_nobody(towns, quick, change):
    new = towns.fixes[towns.fixes["trip"] > 40]
    fleet = Fleet.fit(towns.fixes.drop(new.index), **quick)
    relogged = {
        "five decimals": new.round({"lat": 5, "lon": 5}),
        "every 3 s": new[::3],
        "no speed": new.drop(columns="speed_kmh"),
    }
    before, after = fleet.predict(new), fleet.predict(relogged[change])
    own = towns.own(before)
    assert after.trips["notes"].str.contains("logged unlike").mean() > 0.9
    findings = [scores.trips["finding"][own].str.contains("another|unusual").sum() for scores in (before, after)]
    assert findings[1] <= findings[0] + 2


def test_one_folder_with_a_background_from_elsewhere(towns, quick):
    one = towns.fixes["driver"] == 1
    scores = pipeline.score(towns.fixes[one], towns.fixes[~one], **quick)
    assert roc_auc_score(towns.own(scores), scores.trips["prob"]) > 0.8 and scores.trips["prob"].min() < 0.5


def test_regions_are_fitted_apart(towns, quick, monkeypatch, tmp_path):
    monkeypatch.setattr("pipeline.fleet.regions.MOST_LOCATED_DRIVERS", 6)
    scores = pipeline.fit(towns.fixes, tmp_path / "a.fleet", **quick)
    assert len(pipeline.store.open_store(tmp_path / "a.fleet").derived[0].regions) > 1
    assert roc_auc_score(towns.own(scores), scores.trips["prob"]) > 0.8


def test_a_drive_under_two_drivers_is_noted(towns, quick):
    copy = towns.fixes.query("driver == 1 and trip == 1").iloc[4:].assign(driver=2, trip=99)
    trips = pipeline.score(pd.concat([towns.fixes, copy]), **quick).trips
    noted = trips[trips["notes"].str.contains("under another driver")]
    assert noted[["driver", "trip"]].to_numpy().tolist() == [[1, 1], [2, 99]]


def test_logs_with_no_positions_and_a_channel(towns, quick):
    logs = towns.fixes.drop(columns=["lat", "lon"]).dropna()
    fleet = Fleet.fit(logs[logs["trip"] <= 45], **quick)
    plain = fleet.predict(logs[logs["trip"] > 45])
    assert fleet.scores.summary["evidence"] == ["kernel"] and roc_auc_score(towns.own(plain), plain.trips["prob"]) > 0.7

    # Each owner rests a foot on the pedal in their own way, and strangers in any way.
    ids = logs.groupby(["driver", "trip"]).ngroup().to_numpy()
    own, rng = towns.own(pipeline.score(logs, **quick)), np.random.default_rng(0)
    tremor = np.where(own[ids], 1.4 ** logs["driver"], 1.4 ** rng.uniform(1, 10, len(own))[ids])
    scores = [
        pipeline.score(logs.assign(pedal=tremor * rng.normal(size=len(logs)), dead=1), channels=channels, **quick)
        for channels in ([], ["dead"], ["pedal"])
    ]
    assert scores[0].trips["prob"].equals(scores[1].trips["prob"])
    assert roc_auc_score(own, scores[2].trips["prob"]) > roc_auc_score(own, scores[0].trips["prob"]) + 0.02


def test_few_long_trips_are_learned_from_their_parts(towns, town_scores, quick, monkeypatch):
    own = town_scores.trips[["driver", "trip"]][towns.own(town_scores)]
    logs = towns.fixes.merge(own).drop(columns=["lat", "lon"]).dropna()
    logs["trip"] = logs.groupby("driver").cumcount() // 1800
    logs["time"] = logs.groupby(["driver", "trip"]).cumcount()
    new = logs[logs["trip"].between(3, 8)]
    claims = pd.concat(new.assign(trip=new["trip"] + 100 * new["driver"], driver=name) for name in (1, 2, 3, 4))

    def claims_auc():
        trips = Fleet.fit(logs[logs["trip"] < 3], **quick).predict(claims).trips
        return roc_auc_score(trips["trip"] // 100 == trips["driver"], trips["kernel_score"])

    in_parts = claims_auc()
    monkeypatch.setattr("models.pool.FEW_TRIPS", 0)
    assert in_parts > max(0.9, claims_auc())


def test_shared_cars_are_referred_and_their_trips_are_not_cleared_by_each_other(shared, quick):
    scores = pipeline.score(shared.fixes, false_referrals=0.05, **quick)
    drivers = scores.drivers.set_index("driver").merge(shared.cars, on="driver", suffixes=("", "_true"))
    dirty, own = drivers["second_driver"], shared.own(scores)
    assert drivers["referred"][dirty].mean() >= 0.6 and drivers["referred"][~dirty].sum() <= 1
    assert drivers["referred"].is_monotonic_decreasing and drivers["second_driver"].iloc[0]
    covered = drivers.eval("foreign_share_low - 0.02 <= foreign_share_true <= foreign_share_high + 0.02")
    assert covered[drivers["referred"] | ~dirty].mean() >= 0.85  # a second driver who drives like the owner is missed
    theirs = scores.trips[~own & scores.trips["driver"].isin(drivers.index[drivers["second_driver_prob"] > 0.9])]
    assert (theirs["prob"] < 0.5).mean() > 0.7 and (theirs["person"] == "person 2").mean() > 0.7
    sold = drivers[(drivers["kind"] == "handover") & drivers["referred"]]
    assert (
        len(sold)
        and (pd.to_datetime(sold["since"]) - pd.to_datetime(sold["since_true"].str[:10])).abs().max().days <= 7
    )


def test_labels_name_the_people_of_a_policy(shared, tmp_path, quick):
    car = shared.cars.index[shared.cars["second_driver"] & (shared.cars["kind"] != "handover")][0]
    old, new = shared.fixes[shared.fixes["trip"] <= 55], shared.fixes.query("trip > 55 and driver == @car")
    fleet = Fleet.fit(old, **quick)
    theirs = fleet.scores.trips.assign(own=shared.own(fleet.scores)).query(
        "driver == @car and finding != 'no evidence'"
    )
    labels = theirs.groupby("own").head(4).assign(person=lambda rows: np.where(rows["own"], str(car), "Partner"))
    sheet = labels[["person", "trip", "driver"]].rename(columns=str.upper).to_csv(sep=";", index=False)
    (tmp_path / "labels.csv").write_text(f"Confirmed by phone\n\n{sheet}")

    scores = fleet.update(labels=tmp_path / "labels.csv")
    found = scores.trips.loc[theirs.index]
    assert found["prob"][labels.index].tolist() == labels["own"].tolist() and scores.drivers["driver"][0] == str(car)
    assert (found["person"] == np.where(theirs["own"], str(car), "Partner")).mean() > 0.8
    assert set(fleet.predict(new, identify=True).trips["resembles"]) <= {str(car), "Partner", ""}
    with pytest.raises(InputError, match="has no trip '999'"):
        fleet.update(labels=labels.assign(trip=999).head(1))
    with pytest.raises(InputError, match="given to two people"):
        fleet.update(labels=labels.assign(trip=1))


def test_an_update_does_not_learn_the_intruder(shared, quick):
    car = shared.cars.index[shared.cars["kind"] == "handover"][0]
    scores = pipeline.score(shared.fixes, **quick)
    foreign = scores.trips[~shared.own(scores)][["driver", "trip"]]
    buyers = foreign["trip"][foreign["driver"] == car].tolist()
    marked = shared.fixes.merge(foreign, how="left", indicator=True)
    fleet, theirs = (
        Fleet.fit(shared.fixes[(marked["_merge"] == "left_only").to_numpy()], **quick),
        shared.fixes.query("driver == @car"),
    )
    first, rest = (theirs[theirs["trip"].isin(part)] for part in (buyers[:10], buyers[10:]))
    fleet.update(first)
    assert (fleet.predict(rest).trips["prob"] < 0.5).mean() >= 0.6


class Length(Scorer):
    """A toy: how usual a trip's length is for the folder."""

    def fit(self, comparison):
        usual_m = float(np.median(comparison.own.distance_m))
        scored = np.r_[comparison.own.distance_m, comparison.strangers.distance_m][: comparison.scored]
        return {"score": -np.abs(np.log(scored / usual_m))}, usual_m

    def score(self, comparison, fit, new):
        return {"score": -np.abs(np.log(new.distance_m / fit))}


@pytest.mark.parametrize("view", ["style", "route"])
@pytest.mark.parametrize("places", [True, False])
def test_a_scorer_is_one_file_and_one_line(fleet, fixes, tmp_path, quick, monkeypatch, view, places):
    monkeypatch.setitem(sys.modules, "toy", SimpleNamespace(SCORER=type("Toy", (Length,), {"view": view})()))
    monkeypatch.setitem(scorers.SCORERS, f"toy_{view}", ("toy", ("ensemble",)))
    data = fixes if places else fleet / "drivers"
    first = pipeline.fit(data, tmp_path / "a.fleet", cache=False, **quick).trips
    again = pipeline.predict(tmp_path / "a.fleet", data, cache=False, **quick).trips
    assert first[f"toy_{view}_score"].notna().mean() > 0.9 and first[f"toy_{view}_score"].equals(
        again[f"toy_{view}_score"]
    )
    assert not first[f"toy_{view}_score"].equals(first["kernel_score"])
