import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from models.calibration import auc, own_probability, share_bound
from models.fusion import apply_fusion, fit_fusion
from models.rows import Rows


def fleet(sizes, shares, separations, seed=0):
    """Scores of N(separation, 1) for own trips and N(0, 1) for foreign ones and probes, with the exact log r."""
    rng, parts = np.random.default_rng(seed), []
    for driver, (size, share, gap) in enumerate(zip(sizes, shares, separations, strict=True)):
        row = np.arange(size + 300)
        own = row < round(size * (1 - share))
        score = rng.normal(size=len(row)) + gap * own
        log_ratio = np.log(share + (1 - share) * np.exp(gap * score - gap**2 / 2))
        parts.append((np.full(len(row), driver), row < size, own, score, log_ratio))
    driver, filed, own, score, log_ratio = map(np.concatenate, zip(*parts, strict=True))
    return Rows(driver, filed), own, score, log_ratio


def test_probability_is_one_less_share_over_r_and_keeps_order_below_the_floor():
    assert own_probability(np.log([1, 2, 10]), 0.1) == pytest.approx([0.9, 0.95, 0.99], abs=1e-4)
    assert (np.diff(own_probability(np.linspace(-8, 8, 50), 0.1), prepend=0) > 0).all()


def test_auc_matches_scikit_learn_with_ties_and_weights():
    rng = np.random.default_rng(0)
    scores, positive, weights = rng.integers(9, size=200), rng.random(200) < 0.3, rng.random(200)
    assert auc(scores, positive, weights) == pytest.approx(roc_auc_score(positive, scores, sample_weight=weights))


@pytest.mark.parametrize("drivers", [3, 30])
def test_fusion_is_calibrated_without_labels_and_ignores_noise(drivers):
    rows, own, score, _ = fleet([6000 // drivers] * drivers, [0.1] * drivers, [2.5] * drivers)
    columns = {"signal": score, "noise": np.random.default_rng(1).normal(size=len(score))}
    log_ratio, state = fit_fusion(columns, rows, list(columns), [], [], 0)
    for found in (log_ratio, apply_fusion(columns, state)):
        prob, truth = own_probability(found, 0.1)[rows.is_own], own[rows.is_own]
        assert auc(prob, truth) > auc(score[rows.is_own], truth) - 0.01
        assert np.mean([abs(np.mean((prob - truth)[part])) for part in np.array_split(np.argsort(prob), 10)]) < 0.03


def test_only_the_dirty_folder_reads_as_dirty():
    small, hard, dirty = (4, 0.25, 4), (200, 0.05, 0.2), (200, 0.4, 4)
    rows, _, _, log_ratio = fleet(*zip(small, hard, dirty, *[(200, 0.05, 4)] * 20, strict=True))
    bound = share_bound(log_ratio, rows, 23)
    assert 0.067 <= bound.fleet[0] < 0.1  # the truth is 0.067
    assert bound.drivers[:2, 0].max() < 0.15 < bound.drivers[2, 1]
