"""A folder divided between two people: its splits are judged, and then mixed by how likely each is."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax

from models.people.labels import USUAL_SHARE, label_measures
from models.people.measures import folder_measures, place_measures, share_measures, split_measures, trip_measures
from models.people.reference import SHARE_LEVELS, TAILS, Net, Reference
from models.people.splits import HANDOVER, Clues, Splits, find_splits, fixed

SHARE_DRAWS = 200
LABEL_DOUBT = 0.03  # no split is surer than this of a trip
LABEL_WEIGHT = 0.7  # labelled trips are often of one journey, and so are not independent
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
        """The log ratio, and each split's weight. Trips confirmed as the named driver's can only lower the first."""
        by_kind = judge(self.measures).reshape(len(self.measures), -1, 2).astype(float)
        shared, right = (by_kind[:, 0] + by_kind[np.arange(len(by_kind)), 1 + self.splits.kind]).T
        log_ratio = np.logaddexp.reduce(shared + np.minimum(self.label_fit, 0))
        return float(log_ratio), softmax(right + self.label_fit)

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
    log_ratio, weights = search.judged(reference.judge)
    other, stranger = search.chances(search.trip_inputs(log_ratio, weights), reference.trip, reference.labelled_trip)
    errors = np.sort(reference.share(search.share_inputs(log_ratio, weights, other)))
    levels = (np.arange(SHARE_DRAWS) + 0.5) / SHARE_DRAWS

    handover = weights * (splits.kind == HANDOVER)
    since = new_places = -1
    if handover.sum() > 0.5:
        later = splits.chance[: clues.folder.timed] @ handover / handover.sum() > 0.5
        since = int(np.argmax(later != later[0])) if later.any() != later.all() else -1
    if search.change(reference.change) > 0.5:
        block = splits.chance[:, splits.new_places] > 0.5
        new_places = int(np.argmax(block != block[0]))
    tail = honest_tail(log_ratio, reference.honest(search.honest_inputs(reference.change)))
    return Division(
        log_ratio, tail, other, stranger, np.interp(logit(levels), logit(SHARE_LEVELS), errors), since, new_places
    )


def honest_tail(log_ratio: float, reached: np.ndarray) -> float:
    """Past the last of `TAILS` the tail falls as slowly as a true likelihood ratio allows, or as it last did."""
    reached = np.sort(reached)
    slope = min(1.0, np.log(TAILS[-4] / TAILS[-1]) / max(reached[-1] - reached[-4], 1e-6))
    log_tail = np.interp(log_ratio, reached, np.log(TAILS), left=0) - slope * max(log_ratio - reached[-1], 0)
    return float(np.exp(log_tail))
