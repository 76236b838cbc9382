from dataclasses import replace

import numpy as np
import pytest

from features.families.table import feature_columns
from features.trips.describe import describe
from features.trips.trip import POSITION, SPEED, Trip
from features.trips.tripset import TripSet
from models.assessment import Assessor
from models.comparison import Forest, Plan, Strangers, logger_groups
from models.fusion.curves import auc
from models.ranks import learn_ranks, normal_scores
from models.scorers.style.kernel import RIDGE, held_out_ridge

SCORERS = ["rf", "lightgbm", "logistic", "kernel"]


def trips(rng, count, shift=0, logger=None, away_m=np.nan):
    blank = describe([Trip("t")]).take(np.zeros(count, int))
    logger = {name: np.broadcast_to(np.float32(kind), count) for name, kind in (logger or {POSITION: 11}).items()}
    style = {name: (rng.normal(size=(count, 100)) + shift).astype(np.float32) for name in logger}
    keys = rng.integers(2**62, size=count).astype(np.uint64)
    facts = {"key": keys, "marks": np.tile(keys[:, None], 4), "group": keys % np.uint64(40) + np.uint64(1)}
    ends_m = np.zeros((count, 2, 3)) + np.reshape(away_m, (-1, 1, 1))
    return replace(blank, style=style, logger=logger, usable=np.ones(count, bool), ends_m=ends_m, **facts)


def assessor(own, pool, *scorers):
    return Assessor(own, Strangers.of(pool, own, 0, 0), Plan(scorers, 400, 400, Forest(100, 12, 5), 0))


def held_out_auc(found, column):
    own, probes = found.evidence[column], found.probes[column]
    return auc(np.r_[own, probes], np.arange(len(own) + len(probes)) < len(own))


@pytest.mark.parametrize("scorer", SCORERS)
def test_a_scorer_never_sees_the_trip_it_scores(scorer):
    rng = np.random.default_rng(0)
    found = assessor(trips(rng, 100), trips(rng, 400), scorer).assess()
    assert held_out_auc(found, f"{scorer}.score") == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("scorer", SCORERS)
def test_new_trips_score_as_held_out_ones_do(scorer):
    rng, column = np.random.default_rng(1), f"{scorer}.score"
    fitted = assessor(trips(rng, 100, 0.3), trips(rng, 400), scorer)
    found = fitted.assess()
    assert held_out_auc(found, column) > 0.85
    for shift, side in ((0.3, found.evidence), (0, found.probes)):
        assert fitted.score(trips(rng, 300, shift))[column].mean() == pytest.approx(side[column].mean(), abs=0.5)


def test_two_style_scorers_keep_their_own_columns():
    rng = np.random.default_rng(1)
    own, pool = trips(rng, 50, 0.3), trips(rng, 200)
    both = assessor(own, pool, "kernel", "logistic").assess().evidence
    for scorer in ("kernel", "logistic"):
        np.testing.assert_array_equal(
            both[f"{scorer}.score"], assessor(own, pool, scorer).assess().evidence[f"{scorer}.score"]
        )


def test_a_logger_is_not_a_person():
    """The folder's logger shifts every feature, and it has no style of its own."""
    rng = np.random.default_rng(3)
    pool = TripSet.join([trips(rng, 200, 1, {POSITION: 32}), trips(rng, 800)])
    found = assessor(trips(rng, 100, 1, {POSITION: 32}), pool, "kernel").assess()
    assert found.negatives == 200 and held_out_auc(found, "kernel.score") == pytest.approx(0.5, abs=0.1)


def test_a_trip_is_compared_on_the_channels_that_both_sides_logged_alike():
    rng, both = np.random.default_rng(4), {POSITION: 11, SPEED: 11}
    own = TripSet.join([trips(rng, 40, 0, both), trips(rng, 40)])
    strangers = Strangers.of(trips(rng, 300, 0, both), own, 0, 0)
    for logged, compared in [
        (both, both),
        ({POSITION: 11}, {POSITION: 11}),
        ({POSITION: 12, SPEED: 11}, {SPEED: 11}),
        ({POSITION: 12}, {}),
    ]:
        assert [loggers for loggers, _ in logger_groups(trips(rng, 1, 0, logged), own, strangers)] == [compared]


def test_negatives_are_of_the_region_where_it_has_enough():
    rng = np.random.default_rng(5)
    own = trips(rng, 10, away_m=0)
    for near, negatives, neighbours in ((300, 300, 300), (20, 800, 0)):
        strangers = Strangers.of(trips(rng, 800, away_m=np.where(np.arange(800) < near, 2e3, 2e5)), own, 0, 0)
        assert (len(strangers.negatives({POSITION: 11}, 1000)), len(strangers.neighbours(1000))) == (
            negatives,
            neighbours,
        )


def test_held_out_ridge_equals_refitting():
    rng = np.random.default_rng(2)
    x, target, groups = rng.normal(size=(30, 5)), rng.normal(size=30), np.r_[np.arange(12), 12 + np.arange(18) // 3]
    gram, slow = x @ x.T, np.zeros(30)
    for group in groups:
        seen = groups != group
        weights = np.linalg.solve(gram[seen][:, seen] + RIDGE * np.eye(seen.sum()), target[seen])
        slow[~seen] = gram[~seen][:, seen] @ weights
    fast, _ = held_out_ridge(gram.astype(np.float32), target.astype(np.float32), groups, 30)
    np.testing.assert_allclose(fast, slow, atol=1e-4)


def test_normal_scores_follow_rank_and_blanks_are_middling():
    features = np.tile(np.exp(np.arange(1000.0) / 50)[:, None], len(feature_columns()))
    scores = normal_scores(np.r_[features[[159, 500, 841]], features[:1] * np.nan], learn_ranks(features))
    np.testing.assert_allclose(scores[:, 0], [-1, 0, 1, 0], atol=0.02)
