from dataclasses import replace

import numpy as np
import pytest

from features.families.table import feature_columns
from features.trips.describe import describe
from features.trips.trip import Trip
from models.calibration import auc
from models.case import Case, Forest
from models.evidence import fit_evidence, score_evidence
from models.ranks import normal_scores, rank_knots
from models.scorers.style.kernel import RIDGE, held_out_ridge

SCORERS = ["rf", "lightgbm", "logistic", "kernel"]


def trips(rng, count, shift):
    blank = describe([Trip("t")]).take(np.zeros(count, int))
    style = (rng.normal(size=(count, 100)) + shift).astype(np.float32)
    yes, keys = np.ones(count, bool), rng.integers(2**62, size=count).astype(np.uint64)
    return replace(blank, style=style, has_style=yes, usable=yes, key=keys, group=keys % np.uint64(40))


def case(rng, shift):
    return Case(trips(rng, 100, shift), trips(rng, 400, 0), 400, Forest(100, 12, 5), 0)


@pytest.mark.parametrize("scorer", SCORERS)
def test_a_scorer_never_sees_the_trip_it_scores(scorer):
    noise = case(np.random.default_rng(0), 0)
    assert auc(fit_evidence(noise, [scorer])[0]["style"], noise.is_own) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("scorer", SCORERS)
def test_new_trips_score_as_held_out_ones_do(scorer):
    rng = np.random.default_rng(1)
    fitted = case(rng, 0.3)
    columns, state = fit_evidence(fitted, [scorer])
    assert auc(columns["style"], fitted.is_own) > 0.85
    for shift, side in ((0.3, fitted.is_own), (0, ~fitted.is_own)):
        new = score_evidence(fitted, [scorer], state, trips(rng, 300, shift))["style"]
        assert new.mean() == pytest.approx(columns["style"][side].mean(), abs=0.5)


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
    scores = normal_scores(np.r_[features[[159, 500, 841]], features[:1] * np.nan], rank_knots(features))
    np.testing.assert_allclose(scores[:, 0], [-1, 0, 1, 0], atol=0.02)
