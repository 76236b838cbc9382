import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from models.fusion.by_probes import own_probability
from models.fusion.curves import auc
from models.fusion.sample import UNSEEN, Sample, folds_of
from models.fusion.shares import least_share, mixture_weights, share_bound
from models.fusion.trees import fit_fusion
from models.verdicts import DRIVE, FALSE_FINDINGS, cutoffs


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
    evidence = {"signal": score, "noise": rng.normal(size=len(score))}
    folds = np.concatenate([folds_of(i, len(part[0]), len(parts) >= 20) for i, part in enumerate(parts)])
    return Sample(evidence, driver, filed, np.ones(len(own)), folds).take(np.arange(len(own))), own, score, log_ratio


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
    fusion, log_ratio = fit_fusion(rows, ["signal", "noise"], [], [], 0)
    np.testing.assert_allclose(fusion.log_ratio(rows.evidence, rows.folds), log_ratio)
    for found in (log_ratio, fusion.log_ratio(rows.evidence, np.full(len(rows), UNSEEN))):
        prob, truth = own_probability(found, 0.1)[rows.is_own], own[rows.is_own]
        assert auc(prob, truth) > auc(score[rows.is_own], truth) - 0.01
        assert np.mean([abs(np.mean((prob - truth)[part])) for part in np.array_split(np.argsort(prob), 10)]) < 0.03


def test_a_hard_folder_does_not_pass_for_a_dirty_fleet():
    rows, _, _, log_ratio = fleet(
        *zip((4, 0.25, 4), (200, 0.05, 0.2), (200, 0.4, 4), *[(200, 0.05, 4)] * 20, strict=True)
    )
    assert 0.067 <= share_bound(log_ratio, rows).estimate < 0.1  # the truth is 0.067


@pytest.mark.parametrize("share", [0, 0.1])
def test_the_share_lies_between_its_least_and_its_bound(share):
    rows, _, score, _ = fleet([200] * 50, [share] * 50, [1.8] * 50)
    bound = share_bound(score, rows)
    assert least_share(bound, 0.898) <= share < bound.estimate  # the AUC of a gap of 1.8


def test_mixture_weights_by_hand():
    """Three cases that only the first kind explains, two that only the second does, and a quarter imagined of each."""
    likelihoods = np.array([[1.0, 0], [2, 0], [5, 0], [0, 3]])
    assert mixture_weights(likelihoods, np.array([1, 1, 1, 2])) == pytest.approx([3.25 / 5.5, 2.25 / 5.5])


def test_findings_stop_at_the_stated_rate_of_false_ones():
    rng = np.random.default_rng(0)
    own = rng.random(200_000) > 0.1
    drives = np.zeros(len(own), DRIVE)
    drives["prob"] = drives["cautious_prob"] = 1 / (1 + np.exp(2 - 2 * rng.normal(2 * own)) / 9)
    drives["has_evidence"], drives["style"] = True, np.nan
    limits = cutoffs([drives])
    assert (drives["prob"][own] < limits.prob).mean() == pytest.approx(FALSE_FINDINGS, rel=0.1)
    assert limits.prob < limits.style == 0.5
