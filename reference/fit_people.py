"""Fit the reference of `models/people` on the Vehicle Energy Dataset. Needs the `convnet` extra, for torch.

    python -m reference.fit_people TRIPS SPEEDS

TRIPS is a Parquet table of driver, trip, time, lat and lon, with whole numbers for ids. SPEEDS has a row for each
trip: driver, trip and speed_kmh, a list with a value for each second.
"""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import logit

from models.people.division import EVEN_SHARE, Search
from models.people.habits import Habits
from models.people.measures import folder_measures
from models.people.reference import SHARE_LEVELS, SHIPPED, TAILS, Net, Reference
from models.people.splits import KINDS, Clues
from reference.merging import OWNER, STRANGER, Example, examples
from reference.training import fit_net, log_loss, mean_net, quantile_loss
from reference.ved import Vehicles, read_trips

FOLDERS = 14_000
HABIT_FOLDERS = 2_500
FOLDS = 4
JUDGE: dict[str, Any] = {"hidden": 32, "steps": 1800, "batch": 192, "decay": 8e-4, "noise": 0.35}
MOVER_WEIGHT = 0.35  # movers are drawn more often than they occur, so that their tail is known
DIRTY_FLEET = 0.5  # honest folders score lower among many shared ones, so the tail is taken from the other fleets
FLIPPED = 0.03  # the habit network meets groups that are partly wrong
ALSO_SHARED = 0.02  # a real vehicle may have had two drivers, and must not teach that two drivers are one


@dataclass(frozen=True)
class Case:
    example: Example
    search: Search

    @property
    def other(self) -> np.ndarray:
        return self.example.person > OWNER

    @property
    def labelled(self) -> bool:
        return bool((self.example.side >= 0).any())

    def other_as_in(self, chance: np.ndarray) -> np.ndarray:
        """Where nothing can tell which half is the named driver's, either way round is right."""
        either = self.other.mean() > EVEN_SHARE and self.example.times != "handover" and not self.labelled
        return ~self.other if either and (chance - chance.mean()) @ self.other < 0 else self.other


def fit_habit(folders: Iterable[Example], rng: np.random.Generator) -> Net:
    inputs, truths, priors = [], [], []
    for example in folders:
        other = example.person > OWNER
        if example.places in ("own", "same home") and np.isfinite(example.folder.week_hour).any():
            groups = np.abs(other - rng.uniform(0, 4 * FLIPPED) * rng.random(len(other))).astype(np.float32)
            inputs.append(Habits.of(example.folder).inputs(groups[:, None])[:, :, 0].swapaxes(0, 1))
            truths.append(other)
            priors.append(logit((groups.sum() - groups) / (len(groups) - 1)))

    def loss(sides: torch.Tensor, truth: torch.Tensor, prior: torch.Tensor) -> torch.Tensor:
        return log_loss(sides[:, 1, 0] - sides[:, 0, 0] + prior, truth).mean()

    targets = [np.concatenate(column, dtype=np.float32) for column in (truths, priors)]
    return fit_net(np.concatenate(inputs), targets, loss, outputs=1, hidden=16, steps=2000, batch=512)


def searched(example: Example, habit: Net) -> Case:
    """The large matrices are dropped once they have been measured."""
    search = Search.of(Clues.of(example.folder), example.side, habit)
    nothing = np.empty(0, int)
    folder = replace(example.folder, cells=example.folder.cells.take(nothing), styles=[])
    styles = [replace(model, scores=nothing, precision=nothing, weighted=nothing) for model in search.clues.styles]
    clues = Clues(folder, replace(search.clues.habits, alike=nothing), styles)
    return Case(replace(example, folder=folder), replace(search, clues=clues))


def _padded(arrays: Sequence[np.ndarray], blank: float) -> np.ndarray:
    padded = np.full((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]), blank, np.float32)
    for row, array in zip(padded, arrays, strict=True):
        row[: len(array)] = array
    return padded


def _fit_of_splits(case: Case) -> np.ndarray:
    """For each split, the log likelihood of the truth, scaled as if the folder had a set number of trips."""
    chance = case.search.splits.chance.clip(0.05, 0.95)
    fits = [np.log(np.where(case.other_as_in(column), column, 1 - column)).mean() for column in chance.T]
    return 25 * np.array(fits)


def _verdicts(cases: Sequence[Case]) -> np.ndarray:
    """Three rows: whether each folder is shared, the log odds of that in its fleet, and its weight."""
    shared = np.array([case.other.any() for case in cases])
    movers = np.array([case.example.times in ("move", "holiday") for case in cases])
    weight = np.where(movers, MOVER_WEIGHT, [not case.labelled for case in cases])
    prior = logit([case.example.prevalence for case in cases]) + np.log(weight[shared].mean() / weight[~shared].mean())
    return np.array([shared, prior, weight], np.float32)


def _verdict_loss(log_ratio: torch.Tensor, shared: torch.Tensor, prior: torch.Tensor) -> torch.Tensor:
    if_honest = torch.logaddexp(torch.tensor(np.log(1 - ALSO_SHARED)), np.log(ALSO_SHARED) + log_ratio)
    return log_loss(log_ratio + prior, shared) - (1 - shared) * if_honest


def fit_judges(cases: Sequence[Case], fold: np.ndarray) -> list[Net]:
    """One for each fold of owners, fitted on the other folds."""
    inputs = _padded([case.search.measures for case in cases], np.nan)
    shared, prior, weight = _verdicts(cases)
    label_fit = _padded([case.search.label_fit for case in cases], -1e4)
    fits = _padded([_fit_of_splits(case) if case.other.any() else np.zeros(1) for case in cases], -1e4)
    kinds = _padded([case.search.splits.kind for case in cases], 0).astype(int)

    def loss(said: torch.Tensor, *wanted: torch.Tensor) -> torch.Tensor:
        shared, prior, weight, kinds, label_fit, fits = wanted
        by_kind = said.unflatten(2, (-1, 2))
        scores = by_kind[:, :, 0] + by_kind.take_along_dim(1 + kinds[..., None, None], dim=2)[:, :, 0]
        log_ratio = (scores[..., 0] + label_fit).logsumexp(dim=1)
        chosen = -(fits.softmax(dim=1) * (scores[..., 1] + label_fit).log_softmax(dim=1)).sum(dim=1)
        return (weight * _verdict_loss(log_ratio, shared, prior) + shared * chosen).mean()

    targets = shared, prior, weight, kinds, label_fit, fits
    return [
        fit_net(inputs[fold != k], [t[fold != k] for t in targets], loss, outputs=2 + 2 * len(KINDS), seed=k, **JUDGE)
        for k in range(FOLDS)
    ]


def fit_scale(cases: Sequence[Case], scores: Sequence[float]) -> Net:
    def loss(said: torch.Tensor, *wanted: torch.Tensor) -> torch.Tensor:
        score, shared, prior, weight = wanted
        return (weight * _verdict_loss(said[:, 0].exp() * score + said[:, 1], shared, prior)).mean()

    inputs = np.array([folder_measures(case.search.clues) for case in cases])
    targets = np.array(scores, np.float32), *_verdicts(cases)
    return fit_net(inputs, targets, loss, outputs=2, hidden=4, steps=800, batch=1024, decay=2e-3)


def fit_change(cases: Sequence[Case]) -> Net:
    seen = [
        (case.search.change_measures, case.example.new_places)
        for case in cases
        if case.search.change_measures is not None
    ]
    inputs, truth = (np.array(column, np.float32) for column in zip(*seen, strict=True))
    return fit_net(
        inputs,
        [truth],
        lambda said, truth: log_loss(said[:, 0], truth).mean(),
        outputs=1,
        hidden=12,
        steps=1000,
        decay=3e-4,
    )


def fit_trip(cases: Sequence[Case], inputs: Sequence[np.ndarray]) -> Net:
    """Honest folders teach only what a stranger's trip is like."""
    targets = []
    for case, measures in zip(cases, inputs, strict=True):
        stranger, unlabelled = case.example.person == STRANGER, case.example.side < 0
        weight = unlabelled * (100 / max(len(stranger), 50))
        targets.append(np.c_[case.other_as_in(measures[:, 1]), stranger, weight * ~stranger * case.other.any(), weight])

    def loss(said: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
        return (log_loss(said, wanted[:, :2]) * wanted[:, 2:]).mean()

    wanted = np.concatenate(targets, dtype=np.float32)
    return fit_net(
        np.concatenate(inputs), [wanted], loss, outputs=2, hidden=24, steps=2000, batch=1024, decay=1e-4, noise=0.3
    )


def _fit_quantiles(inputs: Sequence[np.ndarray], truth: Sequence[float], levels: np.ndarray, hidden: int) -> Net:
    targets = [np.array(truth, np.float32)]
    return fit_net(
        np.array(inputs),
        targets,
        quantile_loss(levels),
        outputs=len(levels),
        hidden=hidden,
        steps=1500,
        batch=1024,
        decay=1e-4,
    )


def fit_rest(cases: Sequence[Case], habit: Net) -> Reference:
    """Whatever builds on the judge sees its scores for owners that it was not fitted on."""
    fold = np.unique([case.example.owner for case in cases], return_inverse=True)[1] % FOLDS
    judges, change = fit_judges(cases, fold), fit_change(cases)
    judged = [case.search.judged(judges[k]) for case, k in zip(cases, fold, strict=True)]
    scale = fit_scale(cases, [score for score, _ in judged])
    judged = [
        (case.search.log_ratio(score, scale), weights) for case, (score, weights) in zip(cases, judged, strict=True)
    ]
    trip_inputs = [case.search.trip_inputs(*verdict) for case, verdict in zip(cases, judged, strict=True)]
    unlabelled, labelled = ([i for i, case in enumerate(cases) if case.labelled == has] for has in (False, True))
    trip, labelled_trip = (
        fit_trip([cases[i] for i in some], [trip_inputs[i] for i in some]) for some in (unlabelled, labelled)
    )

    share_inputs, share_errors, honest_inputs, honest_ratios = [], [], [], []
    for case, (log_ratio, weights), inputs in zip(cases, judged, trip_inputs, strict=True):
        if case.other.any():
            other = case.search.chances(inputs, trip, labelled_trip)[0]
            share_inputs.append(case.search.share_inputs(log_ratio, weights, other))
            share_errors.append(logit(case.other.mean()) - logit(other.mean()))
        elif case.example.prevalence < DIRTY_FLEET:
            honest_inputs.append(case.search.honest_inputs(change))
            honest_ratios.append(log_ratio)
    share = _fit_quantiles(share_inputs, share_errors, SHARE_LEVELS, hidden=16)
    honest = _fit_quantiles(honest_inputs, honest_ratios, 1 - TAILS, hidden=6)
    return Reference(habit, mean_net(judges), scale, change, trip, labelled_trip, share, honest)


def fit(data: Vehicles, vehicles: np.ndarray, folders: int) -> Reference:
    rng = np.random.default_rng(0)
    habit = fit_habit(examples(data, vehicles, min(folders, HABIT_FOLDERS), rng), rng)
    return fit_rest([searched(example, habit) for example in examples(data, vehicles, folders, rng)], habit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trips", type=Path)
    parser.add_argument("speeds", type=Path)
    parser.add_argument("--leave-out", nargs="+", default=[], metavar="DRIVER", help="vehicles to keep for a test")
    parser.add_argument("--folders", type=int, default=FOLDERS, help="how many to merge")
    parser.add_argument("--out", type=Path, default=SHIPPED)
    args = parser.parse_args()
    torch.set_num_threads(1)
    trips = read_trips(args.trips, args.speeds)
    data = Vehicles.of([own for driver, own in trips.items() if driver not in args.leave_out])
    fit(data, np.arange(len(data.rows)), args.folders).save(args.out)


if __name__ == "__main__":
    main()
