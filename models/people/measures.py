"""What the reference's networks read: numbers that describe a folder, each of its splits, and each of its trips.

A change to any of them needs a new fit of the reference.
"""

import numpy as np
from scipy.special import logit, xlogy

from models.people.habits import END, END_DISTRICT, HOUR, HOUR_AND_PLACE, NOBODY, ROADS, ROUTE, START, START_DISTRICT
from models.people.splits import HANDOVER, KINDS, Clues, Splits, fixed

TINY = 1e-3
TOP_DIRECTIONS, LEADING_DIRECTIONS = 6, 16
USUAL_TELLING = 2.0  # between that of positions alone and that with recorded speed


def folder_measures(clues: Clues) -> np.ndarray:
    """How much there is to go on: trips, places, hours, order and style."""
    size = len(clues.folder)
    shares = np.array([len(model.rows) / size for model in clues.styles])
    directions = [len(model.between) for model in clues.styles]
    of_spaces = shares @ np.reshape([(model.novelty, model.mixing) for model in clues.styles], (-1, 2))
    of_style = shares.sum(), shares.max(initial=0), _telling(clues), np.log1p(shares @ directions), *of_spaces
    return np.array([np.log(size), *clues.habits.known.mean(axis=1), clues.folder.timed / size, *of_style], np.float32)


def _telling(clues: Clues) -> float:
    """How well this fleet's style tells people apart."""
    each = (len(m.rows) * np.log1p(2 * (m.between - m.between.min())).sum() for m in clues.styles)
    return float(np.log1p(sum(each) / len(clues.folder)))


def _variety(clues: Clues) -> np.ndarray:
    """How varied the places and hours are. Two lives are more varied than one, even where no split shows them."""
    located, timed = clues.habits.known > 0
    if not located.any():
        return np.zeros(8)
    totals, size = clues.habits.totals[:, located], located.sum()
    usual = np.log(totals / size + TINY).mean(axis=1) - np.log(0.03)
    alone = np.exp(-100 * totals / size).mean(axis=1)
    if_timed = timed.mean() * np.array([usual[HOUR], usual[HOUR_AND_PLACE], alone[HOUR_AND_PLACE]])
    return np.r_[usual[[START, END, END_DISTRICT, ROUTE]], alone[END], if_timed]


def _style_signs(clues: Clues) -> np.ndarray:
    """Signs of two styles that need no split: spread where people differ, and style that goes with places."""
    signs, alike = np.zeros(14), clues.habits.alike
    for model in clues.styles:
        weights = np.c_[model.between / (1 + model.between), np.arange(len(model.between)) < TOP_DIRECTIONS]
        weights /= weights.sum(axis=0)
        padded = np.zeros((len(clues.folder), len(weights)), np.float32)
        padded[model.rows] = model.weighted
        spreads = [(model.scores * other).mean(axis=0) @ weights for other in (model.scores, model.weighted)]
        found = [*np.log(np.concatenate(spreads) + TINY), np.log(model.scatter)]
        for kernels in ([START, END], [ROUTE], [HOUR_AND_PLACE]):
            totals = clues.habits.totals[kernels].sum(axis=0)
            neighbours = sum(alike[kernel] @ padded for kernel in kernels) / (totals[:, None] + 1)
            found += list(
                np.arcsinh(10 * (padded * neighbours).sum(axis=0) @ weights / ((totals / (totals + 1)).sum() + 5))
            )
        far = model.scores**2 @ weights[:, 0] + 0.1
        found.append(
            np.log(np.mean(far**2) / np.mean(far) ** 2)
        )  # high for a few strangers, less so for a second driver
        trust = len(model.between) / (
            len(model.between) + LEADING_DIRECTIONS
        )  # a few folders do not show what is usual
        found += [trust * np.log(model.distinctness[:top].mean() + 0.1) for top in (TOP_DIRECTIONS, LEADING_DIRECTIONS)]
        signs += np.array(found) * len(model.rows) / len(clues.folder)
    return signs


def place_measures(clues: Clues, groups: np.ndarray, by_habit: np.ndarray) -> np.ndarray:
    """Shape (splits, measures): how closely each side keeps to its own places and hours. Style has no part."""
    sides = np.stack([1 - groups, groups])
    sizes = sides.sum(axis=1) + TINY
    # [a, b, kernel, split]: the mean over side a of the log of the share of side b that is like a trip.
    shares = np.log(clues.habits.counts(groups) / (sizes + 1)[:, None, None] + NOBODY / 10)
    likeness = np.einsum("ats,bkts->abks", sides, shares) / sizes[:, None, None]
    columns = [np.log(sizes.min(axis=0) + 1), logit((sizes[1] / len(groups)).clip(0.01, 0.99))]
    for side in (0, 1):
        kept = likeness[side, side] - likeness[side, 1 - side]
        columns += [kept[START] + kept[END], kept[START_DISTRICT] + kept[END_DISTRICT], kept[ROADS], kept[HOUR]]
    return np.array([*columns, *_by_side(np.tanh(by_habit / 3), groups)], np.float32).T


def split_measures(clues: Clues, splits: Splits, side: np.ndarray) -> np.ndarray:
    """Shape (splits, measures). Labels may have turned a split round; it is measured as if they had not."""
    groups = fixed(splits.chance, side)
    timed = clues.folder.timed
    turned = np.where(splits.kind == HANDOVER, splits.chance[0] > splits.chance[timed - 1], groups.mean(axis=0) > 0.5)
    groups, sign = np.where(turned, 1 - groups, groups), np.where(turned, np.float32(-1), np.float32(1))
    by_habit, by_style = splits.by_habit * sign, splits.by_style * sign
    doubt = -(xlogy(groups, groups) + xlogy(1 - groups, 1 - groups)).sum(axis=0)
    share = groups.mean(axis=0).clip(TINY, 1 - TINY)
    choices = -len(groups) * (xlogy(share, share) + xlogy(1 - share, 1 - share))
    gain, *of_style = _style_measures(clues, groups, by_style)
    steps = np.abs(np.diff(groups[: max(timed, 1)], axis=0)).sum(axis=0)
    shuffled_steps = np.abs(np.diff(groups[: max(timed, 1)][_scattered(max(timed, 1))], axis=0)).sum(axis=0)
    columns = [
        *(splits.kind == kind for kind in KINDS),
        doubt / (choices + 1),
        np.arcsinh(gain / 5),
        np.arcsinh((gain + doubt - choices) / 5),
        np.arcsinh(4 * gain / (choices + 1)),
        *of_style,
        _correlation(np.tanh(by_habit / 3), np.tanh(by_style / 3)),
        np.log((steps + 1) / (shuffled_steps + 1)),
    ]
    signs, strength = _style_signs(clues), np.tanh(_telling(clues) - USUAL_TELLING)
    columns += [strength * np.arcsinh(gain / 5), *(strength * np.array(of_style))]
    of_folder = np.tile(np.r_[_variety(clues), signs, strength * signs, folder_measures(clues)], (len(share), 1))
    return np.hstack([place_measures(clues, groups, by_habit), np.array(columns).T, of_folder], dtype=np.float32)


def _scattered(size: int) -> np.ndarray:
    """An order in which neighbours come from far apart."""
    return np.argsort(np.arange(size) * 0.618034 % 1)


def _style_measures(clues: Clues, groups: np.ndarray, by_style: np.ndarray) -> np.ndarray:
    """The gain from two means, then whether it is broad, whether a side is merely odd trips, and what trips say."""
    gain, broad, information = np.zeros((3, groups.shape[1]))
    oddness, loose = np.zeros((len(groups), 1), np.float32), np.zeros((2, groups.shape[1]))
    for model in clues.styles:
        gains = model.gains(groups)
        gain += gains.sum(axis=1)
        broad += np.tanh(gains / 2).sum(axis=1)
        information += model.contrast(groups)[1][:, 0]
        oddness[model.rows, 0] = np.log(model.oddness)
        scores = model.scores * np.sqrt(model.telling / model.telling.sum())
        for side, inside in enumerate((1 - groups[model.rows], groups[model.rows])):
            size = inside.sum(axis=0) + TINY
            squares = (scores**2).sum(axis=1) @ inside - ((inside.T @ scores) ** 2).sum(axis=1) / size
            loose[side] += np.log((np.maximum(squares, 0) + 2) / (size + 1)) * len(model.rows) / len(groups)
    spread = np.sqrt(np.maximum(_by_side(by_style**2, groups) - _by_side(by_style, groups) ** 2, 0))
    apart = np.diff(_by_side(by_style, groups), axis=0) / (spread.mean(axis=0) + 0.3)
    return np.vstack(
        [
            [gain, np.arcsinh(broad), np.arcsinh(gain / (information + 1)), np.log1p(information)],
            _by_side(oddness, groups),
            loose,
            _by_side(np.tanh(by_style / 3), groups),
            np.arcsinh(apart),
        ]
    )


def trip_measures(clues: Clues, splits: Splits, weights: np.ndarray, log_ratio: float) -> np.ndarray:
    """Shape (trips, measures): what the splits say of a trip, each by its weight, and how usual a trip it is."""
    size, chance = len(clues.folder), splits.chance
    mixed = chance @ weights
    oddness, styled = np.zeros((2, size))
    for model in clues.styles:
        oddness[model.rows], styled[model.rows] = np.log(model.oddness), 1
    of_kinds = np.bincount(splits.kind, weights, len(KINDS))
    in_time = weights * (splits.kind >= HANDOVER)
    said = [
        logit(mixed.clip(TINY, 1 - TINY)),
        mixed,
        chance[:, splits.kind < HANDOVER].mean(axis=1),
        (2 * chance - 1) @ in_time,
        *(
            np.arcsinh(evidence) @ of_some
            for evidence in (splits.by_habit, splits.by_style)
            for of_some in (weights, in_time)
        ),
    ]
    sure = np.tanh(log_ratio / 4)
    usual = np.log(clues.habits.totals + 0.1)
    usual = (usual - usual.mean(axis=1, keepdims=True)) * clues.habits.known.min(axis=0)
    of_folder = np.r_[sure, of_kinds, mixed.mean(), folder_measures(clues)]
    columns = [
        *said,
        *(sure * np.array(said)),
        *usual,
        oddness,
        styled,
        clues.folder.located,
        np.log(clues.folder.seconds + 1),
    ]
    return np.hstack([np.array(columns).T, np.tile(of_folder, (size, 1))], dtype=np.float32)


def share_measures(
    clues: Clues, splits: Splits, weights: np.ndarray, log_ratio: float, other: np.ndarray, labelled: bool
) -> np.ndarray:
    shares = logit(splits.chance.mean(axis=0).clip(0.01, 0.99))
    share = other.mean().clip(0.01, 0.99)
    unsure = np.mean(other * (1 - other)) / (share * (1 - share))
    spread = np.sqrt(weights @ (shares - weights @ shares) ** 2)
    of_kinds = np.bincount(splits.kind, weights, len(KINDS))
    said = [
        logit(share),
        weights @ shares - logit(share),
        spread,
        unsure,
        np.log(unsure + TINY),
        np.tanh(log_ratio / 4),
        labelled,
    ]
    return np.r_[said, of_kinds, folder_measures(clues)].astype(np.float32)


def _by_side(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Shape (2, splits): the mean outside and inside."""
    return np.array([(side * values).sum(axis=0) / (side.sum(axis=0) + TINY) for side in (1 - groups, groups)])


def _correlation(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    one, other = one - one.mean(axis=0), other - other.mean(axis=0)
    return (one * other).sum(axis=0) / (np.sqrt((one**2).sum(axis=0) * (other**2).sum(axis=0)) + 0.1)
