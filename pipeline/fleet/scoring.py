"""The scoring path: folders in, held-out evidence from the workers, then fusion over the fleet."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from features.trips.drives import drive_numbers
from features.trips.tripset import TripSet
from models.calibration import USUAL_SHARE
from models.case import Case, Columns, Forest, State, prefixed, under
from models.evidence import FEWEST_TRIPS, fit_evidence, rows_matched, score_evidence, stack
from models.rows import Rows
from models.verdicts import Verdicts, assumed_shares, fit_view, verdicts, views
from pipeline.errors import InputError
from pipeline.fleet.folders import Filed
from pipeline.fleet.negatives import Pool, PoolFile, build_pool, with_groups
from pipeline.fleet.trunks import train_trunks
from pipeline.runtime.cache import Arrays, remembered
from pipeline.runtime.digests import digest
from pipeline.runtime.session import Session
from pipeline.settings import MODELS, Settings

# A model is fitted to this many of a folder's trips at most, and scores the rest as new ones: cost stays linear.
MOST_FITTED = 2000
# Probes cost as much as folder trips. A small fleet can afford more for each driver, and needs them.
FEWEST_PROBES, FLEET_PROBES = 250, 10_000


@dataclass(frozen=True)
class Plan:
    """All that decides a driver's evidence, besides the trips."""

    sources: tuple[str, ...]
    negatives: int
    probes: int
    forest: Forest
    seed: int

    @classmethod
    def of(cls, settings: Settings, sources: Sequence[str], probes: int) -> "Plan":
        forest = Forest(settings.trees, settings.depth, settings.leaf)
        return cls(tuple(sources), settings.negatives, probes, forest, settings.seed)

    def case(self, trips: TripSet, pool: Pool, fitted_rows: np.ndarray, negative_rows: np.ndarray) -> Case:
        probes = min(self.probes, len(negative_rows))
        return Case(trips.take(fitted_rows), pool.trips.take(negative_rows), probes, self.forest, self.seed)


@dataclass(frozen=True)
class Scoring:
    """A scored fleet. Evidence has a row for each distinct usable drive of each folder, and for each probe."""

    folders: Sequence[Filed]
    plan: Plan
    pool: PoolFile
    columns: Columns
    rows: Rows
    row_of_trip: list[np.ndarray]  # for each folder; -1 for a trip with no evidence
    negatives_used: np.ndarray  # for each folder
    bound_holds: bool
    fusions: dict[str, State]
    shares: dict[str, float]
    verdicts: Verdicts


def score_fleet(
    session: Session,
    folders: Sequence[Filed],
    background: Sequence[Filed],
    *,
    keep_fits: bool = False,
    trunks: State | None = None,
) -> Scoring:
    """Score every folder. With `keep_fits`, `driver_evidence` then finds each driver's fitted state in the cache."""
    settings = session.settings
    _check_enough(folders, background)
    fleet = with_groups(folders, background)
    sources = _sources(settings, folders, background)
    if "places" in sources:
        check_one_frame([*folders, *background])
    if "convnet" in sources and not trunks:
        trunks = train_trunks(session, fleet)
    pool = build_pool(session, fleet, trunks or {})
    plan = Plan.of(settings, sources, max(FEWEST_PROBES, FLEET_PROBES // len(folders)))
    found = list(session.workers.map(partial(_evidence, session.cache, plan, pool, keep_fits), folders, "Scoring"))

    order = sorted(range(len(folders)), key=lambda i: folders[i].group)
    sizes = [len(found[i]["is_own"]) for i in order]
    columns = stack([(under("evidence", found[i]), size) for i, size in zip(order, sizes, strict=True)])
    if not columns:
        raise InputError(_nothing_to_learn(sources))
    rows = Rows(np.repeat(np.arange(len(order)), sizes), np.concatenate([found[i]["is_own"] for i in order]))
    first_row = dict(zip(order, np.cumsum([0, *sizes]), strict=False))
    row_of_trip = [np.where(f["row_of_trip"] < 0, -1, f["row_of_trip"] + first_row[i]) for i, f in enumerate(found)]
    negatives_used = np.array([f["negatives_used"] for f in found])
    # Otherwise probes are easier to tell from a folder than real strangers are, and the bound may be too low.
    bound_holds = bool(2 * sum(f["held_out_by_driver"] for f in found) > negatives_used.sum())
    del found

    chosen = views(sources)
    with ThreadPoolExecutor(session.workers.jobs) as threads:  # the evidence is here, and too large to send
        fits = list(threads.map(partial(fit_view, columns, rows, seed=settings.seed), chosen.values()))
    log_ratios, fusions = (dict(zip(chosen, part, strict=True)) for part in zip(*fits, strict=True))
    share = USUAL_SHARE if settings.foreign_share is None and not bound_holds else settings.foreign_share
    shares = assumed_shares(log_ratios, rows, share)
    result = verdicts(log_ratios, shares)
    return Scoring(
        folders, plan, pool, columns, rows, row_of_trip, negatives_used, bound_holds, fusions, shares, result
    )


def driver_evidence(cache: Path, plan: Plan, pool_file: PoolFile, keep_fit: bool, folder: Filed) -> Arrays:
    """One driver's evidence, cached so that an interrupted run resumes."""

    def make() -> Arrays:
        pool = pool_file.load()
        trips = pool.prepared(folder.load())
        usable = np.flatnonzero(trips.usable)
        usable = usable[np.argsort(trips.key[usable], kind="stable")]
        _, first, copy_of = np.unique(drive_numbers(trips)[usable], return_index=True, return_inverse=True)
        fitted_rows, other_rows = usable[first[:MOST_FITTED]], usable[first[MOST_FITTED:]]
        negative_rows = pool.negatives(trips, folder.group, plan.negatives, plan.seed)
        case = plan.case(trips, pool, fitted_rows, negative_rows)
        columns, state = fit_evidence(case, plan.sources)
        others = score_evidence(case, plan.sources, state, trips.take(other_rows))
        columns = stack([(columns, case.scored), (others, len(other_rows))])
        if "best_match" in columns:
            columns["best_match"] = rows_matched(columns["best_match"], fitted_rows)
        row_of_trip = np.full(len(trips), -1)
        row_of_trip[usable] = np.where(copy_of < MOST_FITTED, copy_of, copy_of + case.probes)
        arrays = prefixed("evidence", columns) | {
            "is_own": np.r_[case.is_own[: case.scored], np.ones(len(other_rows), bool)],
            "row_of_trip": row_of_trip,
            "negatives_used": np.array(len(negative_rows)),
            "held_out_by_driver": case.held_out_by_driver.sum(),
        }
        fit = {"fitted_rows": fitted_rows, "negative_rows": negative_rows}
        return arrays | (fit | prefixed("state", state) | prefixed("trips", trips.to_arrays()) if keep_fit else {})

    return remembered(cache / "evidence" / f"{digest(folder.digest, plan, pool_file.digest, keep_fit)}.npz", make)


def fitted_case(fit: Arrays, plan: Plan, pool: Pool) -> tuple[TripSet, Case, State]:
    """A driver's trips, case and state, from what `driver_evidence` kept."""
    trips = TripSet.from_arrays(under("trips", fit))
    return trips, plan.case(trips, pool, fit["fitted_rows"], fit["negative_rows"]), under("state", fit)


def _evidence(cache: Path, plan: Plan, pool: PoolFile, keep_fit: bool, folder: Filed) -> Arrays:
    arrays = driver_evidence(cache, plan, pool, keep_fit, folder)
    return {name: array for name, array in arrays.items() if not name.startswith(("state/", "trips/"))}


def _sources(settings: Settings, folders: Sequence[Filed], background: Sequence[Filed]) -> list[str]:
    def mostly_located(filed: Sequence[Filed]) -> bool:
        return 2 * sum(f.index["located"].sum() for f in filed) > sum(f.index["usable"].sum() for f in filed)

    located = mostly_located(folders) and mostly_located(background if len(folders) == 1 else [*folders, *background])
    sources = [name for name in MODELS[settings.model] if settings.location or name != "routes"]
    return ["places" if name == "routes" and located else name for name in sources]


def check_one_frame(folders: Sequence[Filed], known_on_grid: Sequence[bool] = ()) -> None:
    frames = set(known_on_grid)
    for folder in folders:
        frames |= set(folder.index["on_grid"][folder.index["located"]])
        if len(frames) > 1:
            raise InputError(
                f"{folder.driver}: places on a grid in metres cannot be compared with latitudes and longitudes; "
                "give all trips in one of the two"
            )


def _check_enough(folders: Sequence[Filed], background: Sequence[Filed]) -> None:
    if not any(f.index["usable"].any() for f in folders):
        example = f"{folders[0].driver}/{folders[0].index['name'][0]}: {folders[0].index['note'][0]}"
        raise InputError(f"no trip can be scored ({example}); check that positions are metres, one a second")
    if len(folders) == 1 and not any(f.index["usable"].any() for f in background):
        raise InputError(
            f"{folders[0].driver} is the only driver, so there are no negatives to compare with; "
            "give other drivers' trips with --background"
        )


def _nothing_to_learn(sources: Sequence[str]) -> str:
    cause = f"no driver has {FEWEST_TRIPS} different usable trips, and {FEWEST_TRIPS} of other drivers to compare with"
    remedy = "add trips, or give other drivers' with --background"
    if {"routes", "places"} & set(sources):
        return f"{cause}; {remedy}"
    return f"{cause}, recorded often enough for style; {remedy}, or score places with --model ensemble"
