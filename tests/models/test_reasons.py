"""Reasons name what the model held against a trip, and not merely what is most unusual about it."""

import re
from dataclasses import replace

import numpy as np
import pytest

from features.families.table import feature_columns
from features.trips.describe import describe
from features.trips.trip import Trip
from models.case import Case, Forest
from models.evidence import SOURCES, fit_evidence, score_evidence
from models.ranks import normal_scores, rank_knots
from models.reasons import MOST_HABITS, Explainer, habit_features, kind_of
from models.rows import Rows
from models.scorers.convnet.evidence import TRUNKS
from models.verdicts import fit_view, views

NAMES = np.array(list(feature_columns()))
BRAKING, JERK = (np.char.find(NAMES, word) >= 0 for word in ("deceleration", "_jerk_mps3"))
OWN, STRANGERS = 60, 200
HOME_M, MONDAY_8AM = np.array([1000.0, 1000.0, 0.0]), 8.0


def trips(count, rng, *, at_home):
    """Eastward drives whose features are noise about 2, so that a test can plant each difference itself."""
    made = []
    for i in range(count):
        xy_m = np.c_[np.arange(120) * 12.0, np.zeros(120)]
        start_m = HOME_M + np.r_[rng.normal(0, 10 if at_home else 20_000, 2), 0]
        made.append(Trip(str(i), xy_m, np.ones(120, bool), start_m + np.c_[xy_m, np.zeros(120)]))
    hours = MONDAY_8AM + rng.normal(0, 0.2, count) if at_home else rng.uniform(0, 168, count)
    return replace(describe(made), features=rng.normal(2, 0.1, (count, len(NAMES))).astype("f4"), week_hour=hours)


def explain(sources, change, *, by_style=False):
    """The reasons for one trip of a driver who differs from strangers by gentle braking, home and hour."""
    rng = np.random.default_rng(0)
    own, strangers, suspect = (trips(n, rng, at_home=n != STRANGERS) for n in (OWN, STRANGERS, 1))
    suspect.features[:] = 2
    for driven in (own, suspect):
        driven.features[:, BRAKING] -= 0.2
    suspect = change(suspect) or suspect
    knots = rank_knots(np.r_[own.features, strangers.features])

    def prepared(part):
        style = normal_scores(part.features, knots)
        return replace(part, style=style, embedding=np.stack([style[:, BRAKING]] * TRUNKS, axis=1))

    case = Case(prepared(own), prepared(strangers), STRANGERS, Forest(60, 6, 3), 0)
    columns, state = fit_evidence(case, sources)
    rows = Rows(np.zeros(case.scored, int), case.is_own)
    fusions = {view: fit_view(columns, rows, names, 0)[1] for view, names in views(sources).items()}
    explainer = Explainer(case, {name: values[:OWN] for name, values in columns.items()}, sources, fusions)
    evidence = score_evidence(case, sources, state, prepared(suspect))
    return explainer.reasons(prepared(suspect), evidence, np.array([by_style]))[0]


def brakes_like_a_stranger(trip):
    trip.features[:, BRAKING] = 2.1
    trip.features[:, JERK] = 2.9  # nine deviations out to braking's three, but it tells no driver from another


def far_away(trip):
    cells = trips(1, np.random.default_rng(1), at_home=False).cells
    return replace(trip, cells=cells, ends_m=trip.ends_m + [0, 5000, 0])


@pytest.mark.parametrize("source", ["kernel", "logistic", "rf", "lightgbm"])
def test_the_first_reason_is_the_models_and_not_the_largest_deviation(source):
    reasons = explain([source], brakes_like_a_stranger)
    assert re.fullmatch(r"brakes at 2.1 m/s².*, usually 1.[67] to (1.9|2.0)", reasons[0].text)
    assert all(reason.from_model for reason in reasons)
    assert sum("brakes" in reason.text for reason in reasons) == 1
    assert len(reasons) <= MOST_HABITS


def test_a_convnet_gives_its_score_and_the_rest_is_marked_as_description():
    score, *described = explain(["convnet"], brakes_like_a_stranger)
    assert score.from_model and "ConvNet" in score.text
    assert described and not any(reason.from_model for reason in described)


def test_places_are_named_when_they_counted_and_ordinary_driving_is_not():
    texts = {reason.kind: reason.text for reason in explain(["kernel", "places"], far_away)}
    assert texts["ends"].startswith("starts 5.0 km and ends 5.0 km from")
    assert texts["roads"].startswith("has 0% of its road in common")
    assert texts.keys() == {"ends", "roads"}


def test_an_odd_hour_is_named():
    reasons = explain(["kernel", "places"], lambda trip: replace(trip, week_hour=np.array([6 * 24 + 3.25])))
    assert f"starts on a Sunday at 03:15; 0 of {OWN} usual trips start near that time" in [r.text for r in reasons]


def test_a_trip_flagged_for_its_driving_alone_gets_only_driving_reasons():
    reasons = explain(["kernel", "places"], lambda t: brakes_like_a_stranger(t) or far_away(t), by_style=True)
    assert {reason.kind for reason in reasons} == {"driving"}


def test_a_blank_feature_is_never_quoted():
    def blank(trip):
        trip.features[:, BRAKING] = np.nan

    assert [reason.detail.endswith("no one habit is named") for reason in explain(["kernel"], blank)] == [True]


def test_every_feature_belongs_to_one_habit():
    assert sorted(np.concatenate(habit_features())) == list(range(len(NAMES)))


@pytest.mark.parametrize(
    ("source", "kinds"),
    [("kernel", {"driving"}), ("convnet", {"convnet"}), ("routes", {"roads"}), ("places", {"roads", "ends", "hour"})],
)
def test_evidence_is_put_down_to_the_right_kinds(source, kinds):
    assert set(map(kind_of, SOURCES[source].evidence)) == kinds
