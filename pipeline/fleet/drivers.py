"""The work on one driver: the evidence for each drive, and the people who made them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from features.trips.copies import representatives
from features.trips.tripset import TripSet
from models.assessment import Assessment, Assessor, Fit, rows_matched
from models.comparison import Plan, Strangers
from models.evidence import Evidence, stacked
from models.household import Household, find_household
from models.pool import Pool
from models.scorers.scorer import BEST_MATCH
from pipeline.fleet.folders import IndexedFolder
from pipeline.fleet.regions import Region
from pipeline.runtime.digests import digest
from pipeline.runtime.kept import Cached, Kept

# Scorers are fitted to this many of a folder's drives at most, and score the rest as new ones: cost stays linear.
MOST_FITTED = 2000


@dataclass(frozen=True)
class DriverFit:
    """Evidence and people have a row for each drive. `BEST_MATCH` counts the folder's trips."""

    drives: np.ndarray  # each drive's row among the trips
    drive_of_trip: np.ndarray  # -1 for a trip that cannot be used
    assessment: Assessment
    household: Household


@dataclass(frozen=True)
class Driver:
    folder: IndexedFolder
    group: int  # as the pool knows the driver. It stays when trips are added
    region: int
    fit: Kept[DriverFit]


def to_fit(
    cache: Path, plan: Plan, regions: Sequence[Region], region: int, folder: IndexedFolder, group: int, *, keep: bool
) -> Driver:
    """The fit is made, and cached, when it is first loaded. Only with `keep` does it hold the scorers' fits."""
    name = digest(
        folder.digest, folder.driver, sorted(folder.labels.items()), group, plan, regions[region].pool.name, keep
    )
    recipe = _Recipe(plan, regions[region], folder, group, keep)
    return Driver(folder, group, region, Cached(cache / "evidence", name, recipe))


@dataclass(frozen=True)
class _Recipe:
    plan: Plan
    region: Region
    folder: IndexedFolder
    group: int
    keep: bool

    def __call__(self) -> DriverFit:
        pool = self.region.load()
        trips = pool.prepared(self.folder.load())
        drives, drive_of_trip = representatives(trips)
        assessor = assessor_of(trips, drives, self.group, pool, self.plan)
        assessment, others = assessor.assess(), trips.take(drives[MOST_FITTED:])
        evidence = stacked([(assessment.evidence, len(assessor.own)), (assessor.score(others), len(others))])
        assessment = replace(assessment, evidence=by_trip(evidence, drives), fits=assessment.fits if self.keep else [])
        labels = drive_labels(self.folder.labels, trips.name, drive_of_trip)
        household = find_household(trips.take(drives), pool.spaces, self.folder.driver, labels)
        return DriverFit(drives, drive_of_trip, assessment, household)


def assessor_of(
    trips: TripSet, drives: np.ndarray, group: int, pool: Pool, plan: Plan, fits: Sequence[Fit] = ()
) -> Assessor:
    return Assessor(
        trips.take(drives[:MOST_FITTED]), Strangers.of(pool.trips, trips, group, plan.seed), plan, list(fits)
    )


def by_trip(evidence: Evidence, drives: np.ndarray) -> Evidence:
    """With best matches as rows of the folder's trips, and not of its drives."""
    matches = [name for name in evidence if name.endswith(f".{BEST_MATCH}")]
    return evidence | {name: rows_matched(evidence[name], drives).astype(np.float32) for name in matches}


def drive_labels(labels: Mapping[str, str], names: np.ndarray, drive_of_trip: np.ndarray) -> dict[int, str]:
    labelled = zip(names.tolist(), drive_of_trip.tolist(), strict=True) if labels else ()
    return {drive: labels[name] for name, drive in labelled if name in labels and drive >= 0}
