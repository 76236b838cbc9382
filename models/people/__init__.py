"""Who the people in a folder are, which trips are whose, since when, and how sure that is. See `docs/people.md`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from features.trips.tripset import TripSet
from models.people.division import EVEN_SHARE, SHARE_DRAWS, Division, divide
from models.people.folder import Folder, Style
from models.people.reference import Reference, load_reference
from models.people.space import StyleSpace, learn_style_space
from models.people.splits import Clues

__all__ = ["People", "StyleSpace", "find_people", "learn_style_space"]

FEWEST_TRIPS = 10  # fewer cannot show two regular drivers
FEWEST_LABELLED = 4  # once labels name a second driver
SHARES_UNSEEN = (0.1, 0.5)  # of a second driver, where the trips say nothing
CONFIRMED_LOG_RATIO, CONFIRMED_TAIL = 20.0, 0.0  # labels name a second person
FOUND_TAIL = 0.02  # a third person is looked for only once the second is this clear
FURTHER_TAIL = 0.005  # and is reported only when clearer still
FURTHER_TRIPS = 25  # among fewer of one person's trips nobody further is looked for
MOST_FURTHER = 2
COMPARED_TRIPS = 5  # of one logger on each side of a change, to say that the style is the old


@dataclass(frozen=True)
class People:
    log_ratio: float  # the log likelihood ratio of a second regular driver against none
    honest_tail: float  # the share of honest folders of this size and kind that score as high
    # (trips, people), given that the folder is shared; rows sum to 1. Column 0 is the named driver, a labelled
    # person has the column of their number, and people who were found come last. There are at least two.
    membership: np.ndarray
    # (trips,): the chance that a trip is after all none of these people's, where a few in a hundred are a stranger's
    unknown: np.ndarray
    ambiguous: bool  # two drive about equally, and nothing tells which is the named driver
    since: int  # given that the folder is shared, the row of the first trip after a handover, or -1
    new_places: int  # the row from which places are new, whoever drove, or -1
    moved: int  # the same where style was compared and is the old, or else -1
    share_draws: np.ndarray  # rising quantiles of the share of trips that are not the named driver's, if shared


def find_people(
    trips: TripSet,
    styles: Sequence[tuple[StyleSpace, np.ndarray, np.ndarray]],
    instant_s: np.ndarray,
    labels: np.ndarray,
) -> People:
    """The people of one folder's distinct usable trips.

    `styles` holds, for each kind of logger, its space, its trips (row numbers or a mask) and their embeddings.
    `instant_s` is (trips, 2): start and end, NaN if unknown. `labels` is -1, or a person's number; 0 is the named one.
    """
    seconds = np.max([trips.track_cm.lengths, *(channel.lengths for channel in trips.recorded.values())], axis=0)
    ends_m = np.where(trips.located[:, None, None], trips.ends_m, np.nan)
    embedded = [
        Style(space, np.arange(len(trips))[rows], np.asarray(embedding, np.float32))
        for space, rows, embedding in styles
        if len(space.between)
    ]
    return people_of(
        Folder(seconds, trips.cells, ends_m, trips.week_hour, instant_s, embedded), labels, load_reference()
    )


def people_of(folder: Folder, labels: np.ndarray, reference: Reference) -> People:
    if not len(folder):
        return _unseen(labels)
    order = folder.order()
    folder, labels, back = folder.take(order), labels[order], np.argsort(order)
    clues = Clues.of(folder)
    confirmed = np.unique(labels[labels > 0])
    if len(folder) < (FEWEST_LABELLED if len(confirmed) else FEWEST_TRIPS) or not (
        clues.styles or clues.habits.known.any()
    ):
        return _unseen(labels[back])

    division = divide(clues, labels.clip(max=1), reference)
    membership = _by_person(clues, labels, division, reference)
    if len(confirmed) or division.honest_tail < FOUND_TAIL:
        membership = _with_further_people(folder, labels, membership, reference)
    shares = membership.mean(axis=0)
    unnamed = (labels < 0).all() and division.since < 0
    if unnamed and len(shares) > 2:  # the larger half may have been two people
        membership, shares = membership[:, np.argsort(-shares, kind="stable")], -np.sort(-shares)
    one_style = division.log_ratio < 0 and not len(confirmed)
    moved = one_style and _compared(clues, division.new_places)
    row = np.r_[order, -1].tolist()
    return People(
        log_ratio=CONFIRMED_LOG_RATIO if len(confirmed) else division.log_ratio,
        honest_tail=CONFIRMED_TAIL if len(confirmed) else division.honest_tail,
        membership=membership[back],
        unknown=division.stranger[back],
        ambiguous=bool(unnamed and shares[1:].max() > EVEN_SHARE * (shares[0] + shares[1:].max())),
        since=row[division.since],
        new_places=row[division.new_places],
        moved=row[division.new_places] if moved else -1,
        share_draws=_within_labels(expit(logit(1 - shares[0]) + division.share_errors), labels),
    )


def _unseen(labels: np.ndarray) -> People:
    """Nothing to go on but the labels."""
    others = np.unique(labels[labels > 0])
    membership = np.zeros((len(labels), max(labels.max(initial=0), 1) + 1))
    membership[:, others if len(others) else 1] = np.mean(SHARES_UNSEEN) / max(len(others), 1)
    membership[:, 0] = 1 - np.mean(SHARES_UNSEEN)
    evidence = (CONFIRMED_LOG_RATIO, CONFIRMED_TAIL) if len(others) else (0.0, 1.0)
    draws = _within_labels(np.linspace(*SHARES_UNSEEN, SHARE_DRAWS), labels)
    return People(*evidence, _held(membership, labels), np.zeros(len(labels)), False, -1, -1, -1, draws)


def _held(membership: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.where(labels[:, None] >= 0, labels[:, None] == np.arange(membership.shape[1]), membership)


def _within_labels(shares: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return shares.clip(np.mean(labels > 0), np.mean(labels != 0)) if len(labels) else shares


def _by_person(clues: Clues, labels: np.ndarray, division: Division, reference: Reference) -> np.ndarray:
    """Several labelled people share what is not the named driver's, by how well each stands out from all the rest."""
    others = np.unique(labels[labels > 0]) if (labels > 0).any() else np.array([1])
    fits = np.ones((len(labels), len(others)))
    if len(others) > 1:
        for column, person in enumerate(others):
            fits[:, column] = divide(clues, np.where(labels < 0, -1, labels == person), reference).other + 1e-9
    membership = np.zeros((len(labels), others[-1] + 1))
    membership[:, 0] = 1 - division.other
    membership[:, others] = division.other[:, None] * fits / fits.sum(axis=1, keepdims=True)
    return _held(membership, labels)


def _with_further_people(
    folder: Folder, labels: np.ndarray, membership: np.ndarray, reference: Reference
) -> np.ndarray:
    """Each person's trips are searched as a folder of their own."""
    most, person = membership.shape[1] + MOST_FURTHER, 0
    while person < membership.shape[1] < most:
        rows = np.flatnonzero(membership[:, person] > 0.5)
        if len(rows) >= FURTHER_TRIPS:
            division = divide(Clues.of(folder.take(rows)), labels[rows].clip(max=0), reference)
            if division.honest_tail < FURTHER_TAIL and division.log_ratio > 0:
                further = np.zeros(len(labels))
                further[rows] = membership[rows, person] * division.other
                membership[:, person] -= further
                membership = np.c_[membership, further]
        person += 1
    return membership


def _compared(clues: Clues, row: int) -> bool:
    return any(COMPARED_TRIPS <= np.searchsorted(m.rows, row) <= len(m.rows) - COMPARED_TRIPS for m in clues.styles)
