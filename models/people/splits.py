"""Ways in which a folder might divide between two people: by places, by style and by time."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.special import expit, logit

from models.people.folder import Folder
from models.people.habits import END_DISTRICT, ROUTE, START_DISTRICT, Habits
from models.people.reference import Net
from models.people.style import StyleModel, style_models

# A second person with places of their own; with the same places; from some trip on; for a while.
APART, HOUSEHOLD, HANDOVER, SPELL = KINDS = range(4)
ROUNDS = 3  # more let a split drift from two people to two parts of town
TRUST = 0.5  # in a trip's evidence, which takes the other trips' sides for certain
KEPT = 0.25  # of the last round's chances, or trips would swap sides back and forth
SHARES = (0.12, 0.88)  # the prior share of a side stays within these, or the smaller would die out
MODES, PLACE_CUTS, HUBS, STYLE_CUTS = 8, 3, 3, 2
FEWEST_IN_SPELL = 5
MOST_BOUNDS = 250  # of a spell that are tried
LONGEST_LOG_ODDS = 12.0


@dataclass(frozen=True)
class Clues:
    """A folder in `order`, ready to be split."""

    folder: Folder
    habits: Habits
    styles: list[StyleModel]

    @classmethod
    def of(cls, folder: Folder) -> "Clues":
        habits = Habits.of(folder)
        return cls(folder, habits, style_models(folder, habits.alike[ROUTE]))

    def style_evidence(self, groups: np.ndarray) -> np.ndarray:
        evidence = np.zeros_like(groups)
        for model in self.styles:
            evidence[model.rows] += model.evidence(groups)
        return evidence.clip(-LONGEST_LOG_ODDS, LONGEST_LOG_ODDS)


@dataclass(frozen=True)
class Splits:
    kind: np.ndarray
    chance: np.ndarray  # (trips, splits) that a trip is the second person's, before its own label is looked at
    by_habit: np.ndarray  # (trips, splits): the evidence for that from places and hours
    by_style: np.ndarray
    new_places: int  # the split that is the block of time with the most different places, or -1


def find_splits(clues: Clues, side: np.ndarray, habit: Net) -> Splits:
    """`side` is 0 or 1 for a labelled trip, and otherwise -1."""
    links = clues.habits.links()
    by_style = _style_seeds(clues)
    by_labels = [np.full(len(side), 0.3)] * bool((side == 1).any() or not by_style)
    apart = [*_place_seeds(clues, links), *by_style, *by_labels] if links.any() else []
    household = [*by_style, *by_labels]
    kinds = np.repeat([APART, HOUSEHOLD], [len(apart), len(household)])
    chance = _facing_labels(np.array([*apart, *household], np.float32).T, side)
    chance = refined(clues, chance, side, habit, with_habits=len(apart))
    if (side < 0).all():
        chance = np.where(chance.mean(axis=0) > 0.5, 1 - chance, chance)

    new_places = -1
    if clues.folder.timed >= max(2 * FEWEST_IN_SPELL, len(side) / 2):
        in_time = _time_splits(clues, links, habit)
        new_places = len(kinds) + 3 if links.any() else -1
        kinds = np.r_[kinds, np.where(in_time[clues.folder.timed - 1] > 0.5, HANDOVER, SPELL)]
        chance = np.c_[chance, _facing_labels(in_time, side)]
    groups = fixed(chance, side)
    return Splits(kinds, chance, clues.habits.evidence(groups, habit), clues.style_evidence(groups), new_places)


def refined(
    clues: Clues,
    chance: np.ndarray,
    side: np.ndarray,
    habit: Net,
    with_habits: int,
    rounds: int = ROUNDS,
    trust: float = TRUST,
) -> np.ndarray:
    """Each trip leans toward the side that it fits. Only the first `with_habits` splits heed places and hours."""
    for _ in range(rounds):
        groups = fixed(chance, side)
        evidence = clues.style_evidence(groups)
        if with_habits:
            evidence[:, :with_habits] += clues.habits.evidence(groups[:, :with_habits], habit)
        chance = KEPT * chance + (1 - KEPT) * _chance(clues.folder, groups, trust * evidence)
    return chance


def fixed(chance: np.ndarray, side: np.ndarray) -> np.ndarray:
    return np.where(side[:, None] >= 0, side[:, None].astype(np.float32), chance)


def _chance(folder: Folder, groups: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    return expit(logit(groups.mean(axis=0).clip(*SHARES)) + folder.by_outing(evidence, 0.3))


def _facing_labels(chance: np.ndarray, side: np.ndarray) -> np.ndarray:
    """Each split, turned round if the labels fit clearly better so."""
    agreement = (2 * side[side >= 0] - 1) @ (2 * chance[side >= 0] - 1)
    return np.where(agreement < -0.5, 1 - chance, chance)


def _cut(values: np.ndarray) -> np.ndarray:
    """The smaller side of the cut that leaves the least variance."""
    rising = np.sort(values - values.mean())
    below = np.arange(1, len(values))
    best = np.argmax(np.cumsum(rising)[:-1] ** 2 / (below * below[::-1]))
    above = values - values.mean() > rising[best]
    return above if above.mean() <= 0.5 else ~above


def _place_seeds(clues: Clues, links: np.ndarray) -> list[np.ndarray]:
    """The graph's weakest cuts, those of its cuts that differ most in style, and the trips of each much used place."""
    size = len(links)
    joined = links + np.float32(0.1 / size)  # or a lone trip would be the weakest cut
    root = np.sqrt(joined.sum(axis=1))
    top = (max(size - MODES - 1, 0), size - 2)
    modes = eigh(joined / root / root[:, None], subset_by_index=top, check_finite=False)[1][:, ::-1] / root[:, None]
    seeds = [_cut(mode) for mode in modes.T[:PLACE_CUTS]]
    if clues.styles:
        moved = np.hstack([modes[m.rows].T @ m.weighted * np.sqrt(m.telling) for m in clues.styles])
        seeds += [_cut(modes @ mix) for mix in np.linalg.eigh(moved @ moved.T)[1].T[-STYLE_CUTS:]]
    near = clues.habits.alike[START_DISTRICT : END_DISTRICT + 1].reshape(-1, size)
    unseen = np.ones(size, np.float32)
    for hub in range(HUBS + 1):
        visitors = near[np.argmax(near @ unseen)]
        unseen *= 1 - visitors
        seeds.append(visitors > 0.3 if hub else unseen > 0.7)
    return seeds


def _style_seeds(clues: Clues) -> list[np.ndarray]:
    """Both ends of the directions along which the trips spread most, in the space that has most of them."""
    if not clues.styles:
        return []
    model = max(clues.styles, key=lambda model: len(model.rows))
    scale = np.sqrt(model.telling)
    axes = np.linalg.eigh(scale[:, None] * (model.scores.T @ model.weighted) * scale)[1][:, -STYLE_CUTS:]
    along = np.zeros((len(clues.folder), axes.shape[1]))
    along[model.rows] = model.weighted * scale @ axes
    along /= along[model.rows].std(axis=0) + 1e-9
    return list(expit(3 * (np.c_[along, -along].T - 0.7)))


def _time_splits(clues: Clues, links: np.ndarray, habit: Net) -> np.ndarray:
    """Five columns: the best handover by places, by style and by both, and the best spell by places and by both."""
    size, timed = len(links), clues.folder.timed
    bounds = np.unique(np.linspace(0, timed, MOST_BOUNDS).round().astype(int))
    by_places = _block_contrast(links[:timed, :timed], bounds)
    by_style = np.zeros_like(by_places)
    for model in clues.styles:
        by_style += _block_gain(model, bounds)
    trips = bounds - bounds[:, None]
    allowed = (trips >= FEWEST_IN_SPELL) & (trips <= timed - FEWEST_IN_SPELL) & (bounds[:, None] > 0)
    places, style, both = (np.where(allowed, by, -np.inf) for by in (by_places, by_style, by_places + by_style))
    handovers = [(by[:, -1].argmax(), -1) for by in (places, style, both)]
    spells = [np.unravel_index(by.argmax(), by.shape) for by in (places, both)]
    first, last = bounds[np.array([*handovers, *spells]).T]
    row = np.arange(size)[:, None]
    groups = np.where(row < timed, (row >= first) & (row < last), (last - first) / timed).astype(np.float32)

    evidence = clues.style_evidence(groups) + clues.habits.evidence(groups, habit) * np.array([1, 0, 1, 1, 1], "f4")
    chance = _chance(clues.folder, groups, TRUST * evidence)
    chance[:timed] = groups[:timed]
    # No trip may rule out a handover by itself: it could be a stranger's.
    from_here = np.cumsum(evidence[:timed, :3].clip(-4, 4)[::-1] * 0.7, axis=0)[::-1]
    from_here[: FEWEST_IN_SPELL - 1] = from_here[timed - FEWEST_IN_SPELL + 2 :] = -np.inf
    begins = np.exp(from_here - from_here.max(axis=0))
    chance[:timed, :3] = np.cumsum(begins / begins.sum(axis=0), axis=0).clip(0, 1)
    return chance


def _block_sums(matrix: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """[a, b] is the sum of a symmetric matrix over the rows and columns from bounds[a] up to bounds[b]."""
    corner = np.zeros((len(matrix) + 1, len(matrix) + 1))
    corner[1:, 1:] = matrix.cumsum(axis=0, dtype=float).cumsum(axis=1)
    corner = corner[bounds][:, bounds]
    return corner.diagonal() + corner.diagonal()[:, None] - 2 * corner


def _block_contrast(links: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """How many fewer links leave each block than chance would have, on about the scale of a log likelihood ratio."""
    degree = np.r_[0, links.sum(axis=1, dtype=float).cumsum()][bounds]
    inside = np.abs(degree - degree[:, None])
    expected = inside * (degree[-1] - inside) / (degree[-1] + 1e-9)
    leaving = np.maximum(inside - _block_sums(links, bounds), 0)
    kept = (leaving + 0.5) / (expected + 0.5)
    return 3 * expected * np.where(kept < 1, 1 - kept + kept * np.log(kept), 0)


def _block_gain(model: StyleModel, bounds: np.ndarray) -> np.ndarray:
    """`StyleModel.gains` for every block, with each direction weighted as in a block of typical size."""
    own_bounds = np.searchsorted(model.rows, bounds)
    variance = np.maximum(_block_sums(model.precision, own_bounds), 0)
    sums = np.cumsum(np.r_[model.weighted[:1] * 0, model.weighted], axis=0)[own_bounds]
    apart = 2 * model.between
    weight = apart / (1 + 12 * apart)
    products = (sums * weight) @ sums.T
    squares = products.diagonal() + products.diagonal()[:, None] - 2 * products
    typical = np.median(apart)
    return (squares - weight.sum() * variance) * (1 + 12 * typical) / (1 + variance * typical) / 2
