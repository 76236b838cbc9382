"""Fitting a fleet: held-out evidence from the workers, then a judge that is learned from a sample of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from models.assessment import Assessment
from models.comparison import FEWEST_TRIPS, Forest, Plan
from models.fusion.judge import Judge
from models.fusion.sample import MANY_DRIVERS, Sample
from models.pool import Lessons
from models.scorers import models, scorer_named
from models.scorers.scorer import Available
from models.verdicts import Prevalence, Standards, shared_prevalence
from pipeline.errors import InputError
from pipeline.fleet.drivers import Driver, DriverFit, to_fit
from pipeline.fleet.folders import IndexedFolder
from pipeline.fleet.lessons import learn_lessons
from pipeline.fleet.regions import Region, build_region, members_of, split_by_region
from pipeline.runtime.kept import Kept
from pipeline.runtime.session import Session
from pipeline.settings import Settings

# Probes cost as much as folder trips. A small fleet can afford more for each driver, and needs them.
FEWEST_PROBES, FLEET_PROBES = 250, 10_000
JUDGED_ON_TRIPS, JUDGED_ON_DRIVERS = 30_000, 100  # the judge learns from drivers until it has this many of both


@dataclass(frozen=True)
class Fitted:
    """A fleet, and all that was learned from it."""

    plan: Plan
    regions: list[Region]
    drivers: list[Driver]
    background: list[IndexedFolder]
    standards: Standards
    fewest_negatives: int
    trips_when_fitted: int  # updates that leave the standards alone do not add to this


@dataclass(frozen=True)
class _Gist:
    """What the coordinator needs of every driver's fit."""

    judged: bool
    negatives: int
    held_out_by_driver: int
    standing: tuple[float, float] | None


def fit_fleet(
    session: Session,
    folders: Sequence[IndexedFolder],
    background: Sequence[IndexedFolder],
    *,
    keep: bool = False,
    lessons: Kept[Lessons] | None = None,
) -> Fitted:
    """With `keep`, each driver's fitted scorers are kept for new trips."""
    settings = session.settings
    _check_enough(folders, background)
    scorers = _scorers(settings, folders)
    if uses_places(scorers):
        check_one_frame([*folders, *background])
    forest, probes = Forest(settings.trees, settings.depth, settings.leaf), FLEET_PROBES // len(folders)
    plan = Plan(scorers, settings.negatives, max(FEWEST_PROBES, probes), forest, settings.seed)

    members = members_of(folders, background)
    lessons = lessons or learn_lessons(session, members, scorers)
    parts = split_by_region(members, settings.seed)
    regions = [build_region(session, part, lessons) for part in parts]
    by_name = {
        m.folder.driver: to_fit(session.cache, plan, regions, region, m.folder, m.folder.group, keep=keep)
        for region, part in enumerate(parts)
        for m in part
        if m.scored
    }
    for_judge = [] if uses_places(scorers) else ["models.fusion.by_probes", "lightgbm"]
    gists = list(session.workers.map(_gist, [driver.fit for driver in by_name.values()], "Scoring", for_judge))
    judged = [driver for driver, gist in zip(by_name.values(), gists, strict=True) if gist.judged]
    if not judged:
        raise InputError(_nothing_to_learn(scorers))

    # Otherwise probes are easier to tell from a folder than real strangers are.
    trusted = 2 * sum(gist.held_out_by_driver for gist in gists) > sum(gist.negatives for gist in gists)
    by_driver = len(judged) >= MANY_DRIVERS
    judge = _judge(session, plan, _sample(judged, by_driver), by_driver, trusted)
    prevalence = _prevalence(gists)
    fewest_negatives = min(gist.negatives for gist in gists if gist.judged)
    drivers, standards = [by_name[folder.driver] for folder in folders], Standards(judge, by_driver, prevalence)
    return Fitted(plan, regions, drivers, list(background), standards, fewest_negatives, sum(map(len, folders)))


def refit_drivers(session: Session, fitted: Fitted) -> Fitted:
    """Make the fits of drivers who have changed. Of the standards, only how common second drivers are follows."""
    drivers = sorted(fitted.drivers, key=lambda driver: driver.region)
    gists = session.workers.map(_gist, [driver.fit for driver in drivers], "Scoring")
    prevalence = _prevalence(gists)
    return replace(fitted, standards=replace(fitted.standards, prevalence=prevalence))


def uses_places(scorers: Sequence[str]) -> bool:
    return not all(scorer_named(name).probed for name in scorers)


def check_one_frame(folders: Sequence[IndexedFolder], known_on_grid: Sequence[bool] = ()) -> None:
    frames = set(known_on_grid)
    for folder in folders:
        frames |= set(folder.index["on_grid"][folder.index["located"]].tolist())
        if len(frames) > 1:
            raise InputError(
                f"{folder.driver}: places on a grid in metres cannot be compared with latitudes and longitudes; "
                "give all trips in one of the two"
            )


def _gist(kept: Kept[DriverFit]) -> _Gist:
    fit = kept.load()
    found = fit.assessment
    return _Gist(bool(found.evidence), found.negatives, found.held_out_by_driver, fit.household.standing)


def _prevalence(gists: Iterable[_Gist]) -> Prevalence:
    return shared_prevalence(*np.reshape(sorted(gist.standing for gist in gists if gist.standing), (-1, 2)).T)


def _sample(drivers: Sequence[Driver], by_driver: bool) -> Sample:
    folders: list[tuple[int, int, Assessment]] = []
    trips = 0
    for driver in sorted(drivers, key=lambda driver: driver.group):
        if trips >= JUDGED_ON_TRIPS and len(folders) >= JUDGED_ON_DRIVERS:
            break
        fit = driver.fit.load()
        folders.append((driver.group, len(fit.drives), fit.assessment))
        trips += len(fit.drives)
    return Sample.of(folders, by_driver)


def _judge(session: Session, plan: Plan, sample: Sample, by_driver: bool, trusted: bool) -> Judge:
    share = session.settings.foreign_share
    if uses_places(plan.scorers):
        from models.fusion.by_reference import fit_reference_judge

        return fit_reference_judge(sample, plan.scorers, share)
    from models.fusion.by_probes import fit_probe_judge

    jobs = session.workers.jobs
    return fit_probe_judge(sample, plan.scorers, share, by_driver=by_driver, trusted=trusted, seed=plan.seed, jobs=jobs)


def _scorers(settings: Settings, folders: Sequence[IndexedFolder]) -> tuple[str, ...]:
    def most_have(column: str) -> bool:
        having = sum((f.index[column] & f.index["usable"]).sum() for f in folders)
        return settings.location and bool(2 * having > sum(f.index["usable"].sum() for f in folders))

    available = Available(positions=most_have("has_positions"), places=most_have("located"))
    return tuple(name for name in models()[settings.model] if scorer_named(name).suits(available))


def _check_enough(folders: Sequence[IndexedFolder], background: Sequence[IndexedFolder]) -> None:
    if not any(f.index["usable"].any() for f in folders):
        example = f"{folders[0].driver}/{folders[0].names[0]}: {folders[0].listing.trip_notes()[0]}"
        raise InputError(f"no trip can be scored ({example}); check that positions are metres, one a second")
    if len(folders) == 1 and not any(f.index["usable"].any() for f in background):
        raise InputError(
            f"{folders[0].driver} is the only driver, so there are no negatives to compare with; "
            "give other drivers' trips with --background"
        )


def _nothing_to_learn(scorers: Sequence[str]) -> str:
    cause = f"no driver has {FEWEST_TRIPS} different usable trips, and {FEWEST_TRIPS} of other drivers to compare with"
    remedy = "add trips, or give other drivers' with --background"
    if any(scorer_named(name).view == "route" for name in scorers):
        return f"{cause}; {remedy}"
    return f"{cause}, logged alike and often enough for style; {remedy}, or score places with --model ensemble"
