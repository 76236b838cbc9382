"""Regions of a fleet, each with a bounded pool of trips from which its drivers' negatives are drawn."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from features.trips.tripset import TripSet, shuffled_keys
from models.comparison import like
from models.people import learn_style_space
from models.pool import Lessons, LoggerSpace, Pool, few_and_long, styled, with_lessons
from models.ranks import Ranks, favouring_the_telling, learn_ranks
from models.scorers.style import style_rows
from pipeline.fleet.folders import IndexedFolder
from pipeline.runtime.digests import digest
from pipeline.runtime.kept import Kept, latest, shared
from pipeline.runtime.session import Session

# A pool must hold enough trips of each small town, or else of enough different drivers.
MOST_LOCATED_DRIVERS, MOST_DRIVERS = 200, 700
POOL_OVER_NEGATIVES = 4  # so that drivers do not all meet the same strangers
SMALLEST_POOL = 2000  # the features' ranks are read from it too
SPACE_DRIVERS, SPACE_TRIPS = 120, 150  # that people's differences in style are learned from
MOST_SPACES = 12


@dataclass(frozen=True)
class Member:
    """A folder of the fleet or of the background, and its driver's group. Nobody in particular has None."""

    folder: IndexedFolder
    group: int | None
    scored: bool


@dataclass(frozen=True)
class Region:
    pool: Kept[Pool]
    centre_m: np.ndarray  # NaN where places are unknown

    def load(self) -> Pool:
        return latest("pool", self.pool)


def members_of(folders: Sequence[IndexedFolder], background: Sequence[IndexedFolder]) -> list[Member]:
    """A background driver may be one of the fleet's."""
    groups = {folder.driver: folder.group for folder in folders}
    others = [Member(f, groups.get(f.driver, f.group) if f.named else None, False) for f in background]
    return [Member(folder, groups[folder.driver], True) for folder in folders] + others


def split_by_region(members: Sequence[Member], seed: int) -> list[list[Member]]:
    """Halve the fleet at wide gaps between homes until each part is small. Parts with nothing to score are dropped."""
    homes_m = np.array([member.folder.listing.home_m for member in members])
    located = np.isfinite(homes_m[:, 0])
    draws = shuffled_keys(np.array([member.folder.group for member in members], np.uint64), seed)
    order = np.argsort(draws, kind="stable")
    if 2 * located.sum() <= len(members):
        scored = [members[i] for i in order if members[i].scored]
        count, background = -(-len(scored) // MOST_DRIVERS), [m for m in members if not m.scored]
        return [scored[i::count] + background for i in range(count)]
    homes_m[~located] = np.nanmedian(homes_m, axis=0)
    waiting, parts = [order], []
    while waiting:
        rows = waiting.pop()
        if len(rows) <= MOST_LOCATED_DRIVERS:
            parts.append([members[i] for i in rows])
            continue
        along_m = homes_m[rows, homes_m[rows].std(axis=0).argmax()]
        by_place, margin = np.argsort(along_m, kind="stable"), len(rows) // 4
        cut = margin + 1 + np.diff(along_m[by_place])[margin:-margin].argmax()
        waiting += np.split(rows[by_place], [cut])
    return [part for part in parts if any(member.scored for member in part)]


def nearest_region(regions: Sequence[Region], folder: IndexedFolder) -> int:
    away_m = np.linalg.norm(np.array([region.centre_m for region in regions]) - folder.listing.home_m, axis=1)
    return int(np.nanargmin(away_m)) if np.isfinite(away_m).any() else folder.group % len(regions)


def build_region(session: Session, members: Sequence[Member], lessons: Kept[Lessons]) -> Region:
    seed = session.settings.seed
    members = sorted(members, key=lambda member: (member.folder.group, member.group or 0))
    for_pool = _pool_sample(members, session.settings.negatives, seed)
    teachers = [i for i, m in enumerate(members) if m.group is not None and m.folder.index["has_style"].any()]
    teachers = teachers[:SPACE_DRIVERS]
    items = [(m, rows, i in teachers) for i, (m, rows) in enumerate(zip(members, for_pool, strict=True))]
    items = [(member, rows, teaches) for member, rows, teaches in items if len(rows) or teaches]
    gathered = list(session.workers.map(partial(_gather, lessons), items, "Sampling negatives"))

    trips = TripSet.join([part for part, _ in gathered])
    order = np.lexsort((trips.group, trips.key))
    trips = trips.take(order[np.unique(trips.key[order], return_index=True)[1]])
    ranks = {name: _ranks(trips, name) for name, kinds in trips.logger.items() if np.isfinite(kinds).any()}
    in_parts = any(few_and_long(m.folder.index["seconds"][m.folder.index["usable"]]) for m in members if m.scored)
    blank = np.full(len(trips), "")
    trips = replace(styled(trips, ranks, in_parts=in_parts), features={}, name=blank, note=blank)
    spaces = _spaces([styled(folder, ranks, in_parts=False) for _, folder in gathered if folder is not None])

    facts = [(m.folder.digest, m.group, rows.tobytes(), teaches) for m, rows, teaches in items]
    pool = shared(session.scratch, digest(facts, lessons.name, in_parts), Pool(trips, ranks, spaces, lessons.load()))
    homes_m = np.array([m.folder.listing.home_m for m in members if np.isfinite(m.folder.listing.home_m[0])])
    return Region(pool, np.median(homes_m, axis=0) if len(homes_m) else np.full(3, np.nan))


def _ranks(pool: TripSet, channel: str) -> Ranks:
    kinds, features = pool.logger[channel], pool.features[channel]
    ranks = learn_ranks(features[np.isfinite(kinds)], channel)
    # Among one kind of logger alone, or the features that show the logger would seem to tell drivers apart.
    usual = (kinds == np.bincount(kinds[np.isfinite(kinds)].astype(int)).argmax()) & (pool.group != pool.key)
    return favouring_the_telling(ranks, features[usual], pool.group[usual])


def _pool_sample(members: Sequence[Member], negatives: int, seed: int) -> list[np.ndarray]:
    """Rows of each folder: a random sample of all, topped up so that a rare kind of logger has its negatives too."""
    candidates = []
    for member in members:
        usable = np.flatnonzero(member.folder.index["usable"])
        draws, first = np.unique(shuffled_keys(member.folder.index["key"][usable], seed), return_index=True)
        # No driver may fill the pool, or that driver would find too few strangers in it.
        most = len(draws) if member.group is None else negatives
        candidates.append((usable[first[:most]], draws[:most], member.folder.index["logger"][usable[first[:most]]]))
    _, draws, loggers = map(np.concatenate, zip(*candidates, strict=True))
    order, size = np.argsort(draws, kind="stable"), max(POOL_OVER_NEGATIVES * negatives, SMALLEST_POOL)
    chosen = np.zeros(len(draws), bool)
    chosen[order[:size]] = True
    for logger, _ in Counter(loggers[order].tolist()).most_common(MOST_SPACES):
        chosen[order[loggers[order] == logger][:negatives]] = True
    masks = np.split(chosen, np.cumsum([len(rows) for rows, _, _ in candidates])[:-1])
    return [rows[mask] for (rows, _, _), mask in zip(candidates, masks, strict=True)]


def _gather(lessons: Kept[Lessons], item: tuple[Member, np.ndarray, bool]) -> tuple[TripSet, TripSet | None]:
    """The folder's part of the pool; and, if it teaches, the features of many of its trips."""
    member, rows, teaches = item
    trips = member.folder.load()
    part = with_lessons(trips.take(rows), latest("lessons", lessons))
    part = replace(part, group=part.key if member.group is None else np.full(len(part), member.group, np.uint64))
    shown = np.flatnonzero(trips.has_style)
    lesson_rows = shown[np.unique(trips.key[shown], return_index=True)[1][:SPACE_TRIPS]]
    return part, trips.without_seconds().take(lesson_rows) if teaches else None


def _spaces(folders: Sequence[TripSet]) -> list[LoggerSpace]:
    """One for each common way of logging. Those with more channels come first, as they tell more."""
    ways: Counter[tuple[tuple[str, float], ...]] = Counter()
    for trips in folders:
        channels = sorted(trips.style)
        for kinds in np.unique(np.nan_to_num([trips.logger[name] for name in channels], nan=-1), axis=-1).T.tolist():
            ways[tuple((name, kind) for name, kind in zip(channels, kinds, strict=True) if kind >= 0)] += 1
    spaces = []
    for way in sorted((way for way, drivers in ways.most_common(MOST_SPACES) if way and drivers > 1), key=len)[::-1]:
        loggers = dict(way)
        alike = [(trips, like(trips, loggers)) for trips in folders]
        styles = [style_rows(trips, list(loggers)).values[rows] for trips, rows in alike if rows.any()]
        spaces.append(LoggerSpace(loggers, learn_style_space(styles)))
    return spaces
