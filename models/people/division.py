"""A folder divided between two people: its splits are judged, and then mixed by how likely each is."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax

from models.people.folder import Folder
from models.people.labels import USUAL_SHARE, label_measures
from models.people.measures import folder_measures, place_measures, share_measures, split_measures, trip_measures
from models.people.reference import SHARE_LEVELS, TAILS, Net, Reference
from models.people.splits import HANDOVER, Clues, Splits, find_splits, fixed

SHARE_DRAWS = 200
LABEL_DOUBT = 0.03  # no split is surer than this of a trip
LABEL_WEIGHT = 0.7  # labelled trips are often of one journey, and so are not independent
MOST_JUDGED = 320  # trips. In more, one person's habits stand out further than in any folder that the reference saw
AGREEING = 0.25  # two splits are the same if they differ in at most this share of the smaller side
# The tail is at least this over the likelihood ratio, as it is for any test of fair power. So weak evidence refers
# nobody, however narrowly the reference's honest folders of that kind scored.
LEAST_TAIL_BY_RATIO = 0.1
EVEN_SHARE = 0.42  # above this, sampling alone could make either side the smaller


@dataclass(frozen=True)
class Search:
    """All that is measured of a folder before any split is judged."""

    clues: Clues
    side: np.ndarray  # 0 or 1 for a labelled trip, and otherwise -1
    splits: Splits
    measures: np.ndarray
    change_measures: np.ndarray | None
    without_splits: np.ndarray  # (trips, measures): what style alone says of a trip, and what labels say

    @classmethod
    def of(cls, clues: Clues, side: np.ndarray, habit: Net) -> "Search":
        splits = find_splits(clues, side, habit)
        change = None
        if splits.new_places >= 0:
            block = splits.chance[:, [splits.new_places]]
            change = place_measures(clues, block, splits.by_habit[:, [splits.new_places]])[0]
        direct = np.arcsinh(clues.style_evidence(fixed(np.full((len(side), 1), USUAL_SHARE, np.float32), side)))
        if (side == 1).any():
            direct = np.c_[direct, label_measures(clues, side, habit)]
        return cls(clues, side, splits, split_measures(clues, splits, side), change, direct)

    @property
    def label_fit(self) -> np.ndarray:
        """For each split, the log of how much better it foresees the labels than its share alone would."""
        chance = self.splits.chance.clip(LABEL_DOUBT, 1 - LABEL_DOUBT)
        share = chance.mean(axis=0)
        second, named = np.log(chance[self.side == 1] / share), np.log((1 - chance[self.side == 0]) / (1 - share))
        return LABEL_WEIGHT * (second.sum(axis=0) + named.sum(axis=0))

    def judged(self, judge: Net) -> tuple[float, np.ndarray]:
        """The folder's score, which labels can only lower, and each split's weight."""
        by_kind = judge(self.measures).reshape(len(self.measures), -1, 2).astype(float)
        shared, right = (by_kind[:, 0] + by_kind[np.arange(len(by_kind)), 1 + self.splits.kind]).T
        score = np.logaddexp.reduce(shared + np.minimum(self.label_fit, 0))
        return float(score), softmax(right + self.label_fit)

    def log_ratio(self, score: float, scale: Net) -> float:
        log_slope, offset = scale(folder_measures(self.clues))
        return float(np.exp(log_slope) * score + offset)

    def facing_one_way(self, weights: np.ndarray) -> Splits:
        """Of two even halves either may be called the second person, and a mix of both ways would say nothing."""
        splits, best = self.splits, self.splits.chance[:, weights.argmax()]
        opposed = (best - best.mean()) @ splits.chance < 0
        free = (splits.chance.mean(axis=0) > EVEN_SHARE) & (splits.kind != HANDOVER) & (self.side < 0).all()
        sign = np.where(opposed & free, np.float32(-1), np.float32(1))
        chance = 0.5 + sign * (splits.chance - 0.5)
        return Splits(splits.kind, chance, sign * splits.by_habit, sign * splits.by_style, splits.new_places)

    def trip_inputs(self, log_ratio: float, weights: np.ndarray) -> np.ndarray:
        of_splits = trip_measures(self.clues, self.facing_one_way(weights), weights, log_ratio)
        return np.hstack([of_splits, self.without_splits], dtype=np.float32)

    def chances(self, trip_inputs: np.ndarray, trip: Net, labelled_trip: Net) -> tuple[np.ndarray, np.ndarray]:
        """That each trip is the second person's and not the first's, and that it is neither's."""
        other, stranger = (labelled_trip if (self.side == 1).any() else trip)(trip_inputs).T.astype(float)
        pooled, vote = self.clues.folder.by_outing(np.c_[other, np.where(self.side < 0, 0, 2 * self.side - 1)], 1).T
        other = expit(np.where(vote == 0, pooled, -logit(LABEL_DOUBT) * np.sign(vote)))
        return np.where(self.side < 0, other, self.side), np.where(self.side < 0, expit(stranger), 0)

    def share_inputs(self, log_ratio: float, weights: np.ndarray, other: np.ndarray) -> np.ndarray:
        return share_measures(self.clues, self.splits, weights, log_ratio, other, bool((self.side == 1).any()))

    def change(self, net: Net) -> float:
        """The chance that some block of time has places of its own."""
        return 0.0 if self.change_measures is None else float(expit(net(self.change_measures)[0]))

    def honest_inputs(self, change: Net) -> np.ndarray:
        return np.r_[folder_measures(self.clues), self.change(change)].astype(np.float32)


@dataclass(frozen=True)
class Division:
    log_ratio: float
    honest_tail: float
    other: np.ndarray
    stranger: np.ndarray
    share_errors: np.ndarray  # quantiles of the error in the log odds of the mean of `other`
    since: int
    new_places: int


def divide(clues: Clues, side: np.ndarray, reference: Reference) -> Division:
    search = Search.of(clues, side, reference.habit)
    splits = search.splits
    score, weights = search.judged(reference.judge)
    sample = search
    if len(side) > MOST_JUDGED:
        rows = _judged_rows(clues.folder, side)
        sample = Search.of(Clues.of(clues.folder.take(rows)), side[rows], reference.habit)
        score = sample.judged(reference.judge)[0]
    log_ratio = sample.log_ratio(score, reference.scale)
    other, stranger = search.chances(search.trip_inputs(log_ratio, weights), reference.trip, reference.labelled_trip)
    errors = np.sort(reference.share(search.share_inputs(log_ratio, weights, other)))
    levels = (np.arange(SHARE_DRAWS) + 0.5) / SHARE_DRAWS

    new_places = -1
    if search.change(reference.change) > 0.5:
        block = splits.chance[:, splits.new_places] > 0.5
        new_places = int(np.argmax(block != block[0]))
    since = _since(splits, weights, clues.folder.timed)
    tail = honest_tail(log_ratio, reference.honest(sample.honest_inputs(reference.change)))
    return Division(
        log_ratio, tail, other, stranger, np.interp(logit(levels), logit(SHARE_LEVELS), errors), since, new_places
    )


def _judged_rows(folder: Folder, side: np.ndarray) -> np.ndarray:
    """The newest trips, so that a recent handover shows, some labelled ones, and an even sample of all."""
    newest, labelled = np.arange(folder.timed)[-MOST_JUDGED // 8 :], np.flatnonzero(side >= 0)
    kept = np.union1d(newest, labelled[:: 8 * len(labelled) // MOST_JUDGED + 1])
    return np.union1d(kept, np.linspace(0, len(folder) - 1, MOST_JUDGED - len(kept)).astype(int))


def _since(splits: Splits, weights: np.ndarray, timed: int) -> int:
    """A split that was found by places or by style may turn out to be a handover too."""
    handover = weights * (splits.kind == HANDOVER)
    if not handover.sum():
        return -1
    later = splits.chance[:timed] @ handover / handover.sum() > 0.5
    wrong = np.sum((splits.chance[:timed] > 0.5) != later[:, None], axis=0)
    agreeing = np.minimum(wrong, timed - wrong) <= AGREEING * min(later.sum(), timed - later.sum())
    is_handover = weights @ (agreeing | (splits.kind == HANDOVER)) > 0.5
    return int(np.argmax(later != later[0])) if is_handover and later.any() != later.all() else -1


def honest_tail(log_ratio: float, reached: np.ndarray) -> float:
    """Past the last of `TAILS` the tail falls as slowly as a true likelihood ratio allows, or as it last did."""
    reached = np.sort(reached)
    slope = min(1.0, np.log(TAILS[-4] / TAILS[-1]) / max(reached[-1] - reached[-4], 1e-6))
    log_tail = np.interp(log_ratio, reached, np.log(TAILS), left=0) - slope * max(log_ratio - reached[-1], 0)
    return float(np.exp(min(max(log_tail, np.log(LEAST_TAIL_BY_RATIO) - log_ratio), 0)))
