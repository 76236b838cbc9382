"""Outcomes as the tables that users get: a row for each trip, and a row for each driver."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from features.trips.copies import SHARED_MARKS
from features.trips.recordings import joined_notes, local_clock
from models.comparison import FEWEST_TRIPS
from models.fusion.judge import ROUTE, STYLE
from models.scorers.scorer import BEST_MATCH
from models.verdicts import NOBODY_KNOWN, Cutoffs
from pipeline.fleet.folders import clock_texts
from pipeline.fleet.outcomes import Outcome

FOREIGN = "likely another driver"
UNUSUAL_DRIVING = "usual roads, unusual driving"
UNUSUAL_ELSEWHERE = "unusual driving"
BY_STYLE = [UNUSUAL_DRIVING, UNUSUAL_ELSEWHERE]  # style alone would flag these, and the other evidence outweighs it
NO_EVIDENCE = "no evidence"
FINDINGS = np.array(["", NO_EVIDENCE, FOREIGN, *BY_STYLE], object)
NOBODY = "nobody known"

TOO_FEW = f"fewer than {FEWEST_TRIPS} usable trips to compare with"
NO_STYLE = "style was not compared: too few other trips were logged alike"
STYLE_ALONE = "scored on style alone: no places to compare"
OTHER_LOGGER = "logged unlike most of this driver's trips, which is no evidence"
COPY = "the same drive as another trip of this driver, and scored as one with it"
COPY_ELSEWHERE = "the same drive is filed under another driver"
EVEN = "two people drive about equally, and the data cannot tell which is the named one"
MOVED = "new places with the old style, as after a move"
COUNTS = ("matched_trips", "shared_m")
DIGITS = 8  # significant; enough to keep the order of trips that are all nearly certain


@dataclass(frozen=True)
class Tables:
    outcomes: Sequence[Outcome]
    cutoffs: Cutoffs
    share: float  # of strangers, as assumed
    false_referrals: float
    both_views: bool  # the model has style and routes

    def findings(self, found: Outcome) -> np.ndarray:
        """Places in `FINDINGS`."""
        trips = found.trips
        unusual = trips[STYLE] < self.cutoffs.style
        usual_roads = found.details.get("matched_trips", 0) > 0
        cases = [~trips["has_evidence"], trips["prob"] < self.cutoffs.prob, unusual & usual_roads, unusual]
        return np.select(cases, range(1, len(FINDINGS)), 0)

    def submission(self, outcomes: Sequence[Outcome]) -> pd.DataFrame:
        ids = np.concatenate([np.char.add(f"{found.driver}_", found.listing.names) for found in outcomes])
        return pd.DataFrame({"driver_trip": ids, "prob": _rounded(np.concatenate([o.trips["prob"] for o in outcomes]))})

    def trips(self, outcomes: Sequence[Outcome]) -> pd.DataFrame:
        """The details of some of the folders."""
        parts = [self._columns(found) for found in outcomes]
        return pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})

    def _columns(self, found: Outcome) -> dict[str, np.ndarray]:
        trips, index, blank = found.trips, found.listing.index, np.full(len(found.trips), np.nan)
        columns = {"driver": np.full(len(trips), found.driver, object), "trip": found.listing.names}
        columns["prob"] = _rounded(trips["prob"])
        if self.both_views:
            columns |= {f"{view}_prob": _rounded(trips[view], 6) for view in (STYLE, ROUTE)}
        for name in self._detail_names:
            values = found.details.get(name, blank)
            if name == BEST_MATCH:
                columns[name] = np.append(found.match_names, "")[np.nan_to_num(values, nan=-1).astype(int)]
            else:
                columns[name] = np.nan_to_num(values).astype(int) if name in COUNTS else values.astype(float).round(3)
        columns["finding"] = FINDINGS[self.findings(found)]
        columns["likelihood_ratio"] = _rounded(trips["likelihood_ratio"], 3)
        people = np.array([*(found.overall.people if found.overall else ()), NOBODY], object)
        known = trips["has_evidence"]
        columns["person"] = np.where(known, people[np.where(known, trips["person"], NOBODY_KNOWN)], "")
        columns["person_prob"] = np.where(known, trips["person_prob"].astype(float).round(4), np.nan)
        return columns | (clock_texts(index) if self._timed else {}) | {"notes": self.notes(found)}

    def notes(self, found: Outcome) -> np.ndarray:
        trips, index, notes = found.trips, found.listing.index, found.listing.trip_notes()
        known, loggers = trips["has_evidence"], index["logger"][index["has_style"]]
        usual_logger = np.bincount(loggers).argmax() if len(loggers) else 0
        for applies, note in (
            (np.full(len(trips), bool(found.note)), found.note),
            (~known & index["usable"] & ~index["has_style"] & (notes == "") & (not found.note), TOO_FEW),
            (~known & index["has_style"] & (not found.note), TOO_FEW),
            (known & index["has_style"] & np.isnan(trips[STYLE]) & self.both_views, NO_STYLE),
            (np.isfinite(trips[STYLE]) & np.isnan(trips[ROUTE]) & self.both_views, STYLE_ALONE),
            (index["has_style"] & (index["logger"] != (found.usual_logger or usual_logger)), OTHER_LOGGER),
            (np.isin(np.arange(len(trips)), found.copies), COPY),
            (_marked(index["marks"], self._marks_of_several) & index["usable"], COPY_ELSEWHERE),
        ):
            notes[applies] = [joined_notes(old, note) for old in notes[applies]]
        return notes

    def drivers(self) -> pd.DataFrame:
        """The one ranking: referred drivers first, then by the chance of a second driver; last, those not scored."""
        table = pd.DataFrame([self._driver(found) for found in self.outcomes])
        order = ["scored", "referred", "second_driver_prob", "foreign_share"]
        table = table.sort_values(order, ascending=False, kind="stable", ignore_index=True)
        return table.assign(**table.select_dtypes(float).round(4).drop(columns="second_driver_prob"))

    def _driver(self, found: Outcome) -> dict[str, Any]:
        findings, overall = FINDINGS[self.findings(found)], found.overall
        verdict = overall.verdict if overall else None
        referred = bool(overall and (overall.confirmed or overall.verdict.honest_tail < self.false_referrals))
        shared = bool(referred or verdict and verdict.second_driver_prob > 0.5)
        row: dict[str, Any] = {"driver": found.driver, "trips": len(findings), "scored": bool(overall)}
        row["second_driver_prob"] = float(_rounded(np.array(verdict.second_driver_prob))) if verdict else np.nan
        row |= {"referred": referred, "people": overall.drivers_if_shared if overall and shared else int(bool(overall))}
        for name, share in (
            ("foreign_share", verdict and verdict.trips),
            ("foreign_distance", verdict and verdict.distance),
        ):
            figures = (share.estimate, share.low, share.high) if share else (np.nan,) * 3
            row |= dict(zip((name, f"{name}_low", f"{name}_high"), figures, strict=True))
        row["since"] = _date(overall.since) if overall and shared else ""
        row["moved"] = _date(overall.moved) if overall and not shared else ""
        row["flagged"], row["unusual_driving"] = (findings == FOREIGN).sum(), np.isin(findings, BY_STYLE).sum()
        row["expected_foreign"] = round((1 - found.trips["prob"]).sum(), 2) if overall else np.nan
        row["share_at_most"] = row["foreign_share_high"]
        row["share_at_most_low"], row["share_at_most_high"] = row["foreign_share_low"], row["foreign_share_high"]
        even = EVEN if overall and shared and overall.ambiguous else ""
        return row | {
            "notes": joined_notes(found.note or ("" if overall else TOO_FEW), even, MOVED * bool(row["moved"]))
        }

    @cached_property
    def _detail_names(self) -> list[str]:
        return list(dict.fromkeys(name for found in self.outcomes for name in found.details))

    @cached_property
    def _timed(self) -> bool:
        return any(np.isfinite(found.listing.index["instant_s"]).any() for found in self.outcomes)

    @cached_property
    def _marks_of_several(self) -> np.ndarray:
        """The marks that are found under more than one driver, in order."""
        marks = np.concatenate([np.unique(found.listing.index["marks"]) for found in self.outcomes])
        marks.sort()
        elsewhere = [found.marks_elsewhere for found in self.outcomes if found.marks_elsewhere is not None]
        return np.unique(np.concatenate([marks[1:][marks[1:] == marks[:-1]], *elsewhere]))


def _marked(marks: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """As `copies.among`, for marks that are in order."""
    return (np.searchsorted(wanted, marks, "right") > np.searchsorted(wanted, marks)).sum(axis=1) >= SHARED_MARKS


def _date(clock: tuple[float, float]) -> str:
    local = local_clock(*clock)
    return local.date().isoformat() if local else ""


def _rounded(values: np.ndarray, digits: int = DIGITS) -> np.ndarray:
    scale = 10.0 ** (digits - np.ceil(np.log10(np.clip(values.astype(float), 1e-12, None))))
    return np.round(values * scale) / scale
