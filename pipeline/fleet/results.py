"""What a run found, as tables and in words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from models.calibration import auc, has_signal, roc, share_bound
from models.case import Columns
from models.evidence import FEWEST_TRIPS
from models.verdicts import FLAG_BELOW, Verdicts
from pipeline.fleet.folders import Filed
from pipeline.fleet.scoring import Scoring
from pipeline.readers import Account, account_lines
from pipeline.runtime.session import NAMED_EXAMPLES
from pipeline.settings import Settings
from pipeline.version import VERSION

FOREIGN = "likely another driver"
UNUSUAL_DRIVING = "usual roads, unusual driving"
UNUSUAL_ELSEWHERE = "unusual driving"
BY_STYLE = [UNUSUAL_DRIVING, UNUSUAL_ELSEWHERE]  # style alone would flag these, and the other evidence outweighs it
NO_EVIDENCE = "no evidence"
TOO_FEW = f"fewer than {FEWEST_TRIPS} usable trips to compare with"
FEW_STRANGERS = (
    "Most negatives are of one driver, or name none. Unless they come from many drivers, real strangers will be "
    "harder to spot than these figures say; name more drivers in --background."
)
STYLE_ALONE = "scored on style alone: no places to compare"
DIGITS = 8  # significant; enough to keep the order of trips that are all nearly certain
ROC_POINTS = 201


@dataclass(frozen=True)
class Scores:
    """`trips` has a row for each input trip, and `drivers` one for each driver, the most suspect first.

    `prob` is the probability that the trip is its folder's driver's. `summary` is what the JSON file holds.
    """

    trips: pd.DataFrame
    drivers: pd.DataFrame
    summary: dict[str, Any]

    @property
    def submission(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"driver_trip": self.trips["driver"] + "_" + self.trips["trip"], "prob": self.trips["prob"]}
        )

    def __str__(self) -> str:
        return "\n".join(summary_lines(self.summary))


def fleet_scores(scoring: Scoring, settings: Settings) -> Scores:
    folders, row = scoring.folders, np.concatenate(scoring.row_of_trip)
    trips = trip_table(folders, [f.index["name"] for f in folders], row, scoring.columns, scoring.verdicts)

    known = np.isfinite(scoring.verdicts.log_ratio)
    log_ratio, rows = scoring.verdicts.log_ratio[known], scoring.rows.take(known)
    bound, estimated_auc = share_bound(log_ratio, rows, len(folders)), auc(log_ratio, rows.is_own, rows.weights)
    place = np.argsort(np.argsort([folder.group for folder in folders], kind="stable"))
    drivers = driver_table(trips)
    drivers[["share_at_most", "share_at_most_low", "share_at_most_high"]] = bound.drivers[place].round(4)
    drivers["scored"] = drivers["driver"].isin(trips["driver"][trips["finding"] != NO_EVIDENCE])
    drivers = drivers.sort_values(["scored", "share_at_most", "expected_foreign"], ascending=False, ignore_index=True)
    del drivers["scored"]

    share = scoring.verdicts.share
    steps = np.linspace(0, 1, ROC_POINTS)
    estimates = {
        "estimated_auc": round(estimated_auc, 4),
        # Foreign trips score as probes do, so the figure is (1 - share) * AUC + share / 2.
        "estimated_auc_if_clean": round(min((estimated_auc - share / 2) / (1 - share), 1), 4),
        "bound_holds": scoring.bound_holds,
        "signal": has_signal(estimated_auc, rows),
        "foreign_share_at_most": dict(zip(("estimate", "low", "high"), bound.fleet.round(4).tolist(), strict=True)),
        "roc": np.interp(steps, *roc(log_ratio, rows.is_own, rows.weights)).round(4).tolist(),
    }
    summary = run_summary(trips, folders, settings, scoring.plan.sources, share) | estimates
    return Scores(trips, drivers, summary | {"fewest_negatives": int(scoring.negatives_used.min())})


def trip_table(
    folders: Sequence[Filed], match_names: Sequence[np.ndarray], row: np.ndarray, columns: Columns, verdicts: Verdicts
) -> pd.DataFrame:
    """`row` is each trip's row of evidence, or -1. `match_names` names, for each folder, what `best_match` counts."""

    def of_trips(values: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
        return np.r_[values, otherwise][row]

    index, sizes = np.concatenate([folder.index for folder in folders]), [len(folder) for folder in folders]
    table = pd.DataFrame({"driver": np.repeat([folder.driver for folder in folders], sizes), "trip": index["name"]})
    table["prob"] = _rounded(of_trips(verdicts.prob, 1 - verdicts.share))
    for view, prob in verdicts.by_view.items():
        table[f"{view}_prob"] = _rounded(of_trips(prob))
    if "route" in verdicts.by_view:
        blank = np.full(len(verdicts.prob), np.nan)
        matched, best, shared_m = (of_trips(columns.get(n, blank)) for n in ("matched_trips", "best_match", "shared_m"))
        bests = np.split(np.nan_to_num(best, nan=-1).astype(int), np.cumsum(sizes)[:-1])
        table["matched_trips"] = np.nan_to_num(matched).astype(int)
        table["best_match"] = np.concatenate([np.append(n, "")[b] for n, b in zip(match_names, bests, strict=True)])
        table["shared_m"] = np.nan_to_num(shared_m).astype(int)
    unscored = np.isnan(of_trips(verdicts.log_ratio))
    unusual = table.get("style_prob", table["prob"]) < FLAG_BELOW
    usual_roads = (table.get("matched_trips", 0) > 0) | (table.get("route_prob", 0) > 1 - verdicts.share)
    findings = [unscored, table["prob"] < FLAG_BELOW, unusual & usual_roads, unusual]
    table["finding"] = np.select(findings, [NO_EVIDENCE, FOREIGN, *BY_STYLE], "")
    if index["start"].any():
        table["start"], table["end"] = index["start"], index["end"]
    placeless = table.get("route_prob", table["prob"]).isna()
    table["notes"] = np.select([index["note"] != "", unscored, placeless], [index["note"], TOO_FEW, STYLE_ALONE], "")
    return table


def driver_table(trips: pd.DataFrame) -> pd.DataFrame:
    counts = {
        "trips": 1,
        "flagged": trips["finding"] == FOREIGN,
        "unusual_driving": trips["finding"].isin(BY_STYLE),
        "expected_foreign": 1 - trips["prob"],
    }
    return trips[["driver"]].assign(**counts).groupby("driver", sort=False).sum().round(2).reset_index()


def run_summary(
    trips: pd.DataFrame, folders: Sequence[Filed], settings: Settings, sources: Sequence[str], share: float
) -> dict[str, Any]:
    findings, unscored = Counter(trips["finding"]), trips[trips["finding"] == NO_EVIDENCE]
    return {
        "version": VERSION,
        "settings": settings.of_groups("model", "random", "input"),
        "evidence": list(sources),
        "drivers": len(folders),
        "trips": len(trips),
        "foreign_share": round(share, 4),
        "flagged": findings[FOREIGN],
        "unusual_driving": sum(findings[finding] for finding in BY_STYLE),
        "unusual_driving_on_usual_roads": findings[UNUSUAL_DRIVING],
        "no_evidence": len(unscored),
        "no_evidence_examples": [f"{t.driver}/{t.trip} ({t.notes})" for t in unscored[:NAMED_EXAMPLES].itertuples()],
        "cleaned_fixes": dict(sorted(sum((folder.cleaned for folder in folders), Counter()).items())),
        **Account.total(folder.account for folder in folders).summary(),
    }


def summary_lines(summary: dict[str, Any]) -> list[str]:
    s, share, asked = summary, summary["foreign_share"], summary["settings"]["negatives"]
    lines = [f"Scored {s['trips']:,} trips of {s['drivers']:,} drivers with {s['settings']['model']}."]
    if s.get("fewest_negatives", asked) < asked:
        lines += [f"Asked for {asked:,} negatives; used all that there were, as few as {s['fewest_negatives']:,}."]
    lines += account_lines(s)
    if s["cleaned_fixes"]:
        lines += ["Fixes cleaned: " + ", ".join(f"{n:,} {kind}" for kind, n in s["cleaned_fixes"].items()) + "."]
    if "estimated_auc" in s:
        lines += [f"Estimated AUC: {s['estimated_auc']:.3f} (folder trips against held-out strangers, no labels)."]
        pull, bound = s["estimated_auc_if_clean"] - s["estimated_auc"], s["foreign_share_at_most"]
        lines += [
            f"Foreign trips in the folders pull this down, by about {max(pull, 0):.3f} if {share:.1%} are foreign."
        ]
        if s["signal"]:
            lines += [
                "Foreign share, by strangers: at most {estimate:.1%} (95% interval {low:.1%} to {high:.1%}).".format(
                    **bound
                )
            ]
            if not s["bound_holds"]:
                lines += [FEW_STRANGERS]
        else:
            lines += ["Found no signal: the folders cannot be told from strangers, so these scores say nothing."]
    lines += [
        f"{s['flagged']:,} trips are likely another driver's (prob under {FLAG_BELOW}), if {share:.1%} are foreign."
    ]
    if {"routes", "places"} & set(s["evidence"]):
        lines += [
            f"{s['unusual_driving']:,} more are flagged by style alone; {s['unusual_driving_on_usual_roads']:,} "
            f'of them are "{UNUSUAL_DRIVING}", as with a second driver in the same car.'
        ]
    if unknown := s.get("unknown_drivers"):
        names = ", ".join(unknown[:NAMED_EXAMPLES]) + ", ..." * (len(unknown) > NAMED_EXAMPLES)
        lines += [f"{len(unknown):,} drivers are not in the stored fleet and were not scored: {names}"]
    if s["no_evidence"]:
        more = ", ..." * (s["no_evidence"] > len(s["no_evidence_examples"]))
        examples = ", ".join(s["no_evidence_examples"]) + more
        lines += [f"{s['no_evidence']:,} trips gave no evidence and got the prior, {1 - share:.3f}: {examples}"]
    return lines


def _rounded(prob: np.ndarray) -> np.ndarray:
    scale = 10.0 ** (DIGITS - np.ceil(np.log10(np.clip(prob, 1e-12, 1))))
    return np.round(prob * scale) / scale
