"""A run's summary: the figures that the JSON file holds, and the same in words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from models.fusion.judge import clean_auc
from models.fusion.shares import Share
from models.verdicts import FALSE_FINDINGS
from pipeline import VERSION
from pipeline.fleet.fitting import Fitted
from pipeline.fleet.folders import IndexedFolder
from pipeline.fleet.reading import NAMED_EXAMPLES
from pipeline.fleet.tables import BY_STYLE, FINDINGS, FOREIGN, NO_EVIDENCE, UNUSUAL_DRIVING, Tables
from pipeline.readers import Account, account_lines
from pipeline.settings import Settings

REGULAR_MISFIT = 0.3  # how far the share of second drivers' trips may be out, as a part of itself
NOT_CLEARED = "That clears nobody: without a recorded speed, most of them are missed."
FEW_STRANGERS = (
    "Most negatives are of one driver, or name none. Unless they come from many drivers, real strangers will be "
    "harder to spot than these figures say; name more drivers in --background."
)


def run_summary(tables: Tables, folders: Sequence[IndexedFolder], settings: Settings, fitted: Fitted) -> dict[str, Any]:
    """What is counted in any run."""
    findings: Counter[str] = Counter()
    by_chance, examples = 0.0, list[str]()
    for found in tables.outcomes:
        said = FINDINGS[tables.findings(found)]
        findings.update(said.tolist())
        by_chance += found.trips["cautious_prob"][said == FOREIGN].sum(dtype=float)
        for row in np.flatnonzero(said == NO_EVIDENCE)[: NAMED_EXAMPLES - len(examples)]:
            examples.append(f"{found.driver}/{found.listing.names[row]} ({tables.notes(found)[row]})")
    drivers = tables.drivers()
    honest = (1 - drivers["second_driver_prob"]).sum()
    return {
        "version": VERSION,
        "settings": settings.of_groups("model", "random", "verdicts", "input"),
        "evidence": list(fitted.plan.scorers),
        "drivers": len(folders),
        "trips": findings.total(),
        "scored_drivers": int(drivers["scored"].sum()),
        "referred": int(drivers["referred"].sum()),
        "referred_examples": drivers["driver"][drivers["referred"]].head(NAMED_EXAMPLES).tolist(),
        "referred_by_chance": round(float(honest * tables.false_referrals), 2),
        "foreign_share": round(tables.share, 4),
        "flagged": findings[FOREIGN],
        "flagged_below": round(tables.cutoffs.prob, 4),
        "flagged_by_chance": round(by_chance, 1),
        "false_finding_rate": FALSE_FINDINGS,
        "unusual_driving": sum(findings[finding] for finding in BY_STYLE),
        "unusual_driving_on_usual_roads": findings[UNUSUAL_DRIVING],
        "no_evidence": findings[NO_EVIDENCE],
        "no_evidence_examples": examples,
        "cleaned_fixes": dict(sorted(sum((folder.cleaned for folder in folders), Counter()).items())),
        **Account.total(folder.account for folder in folders).summary(),
    }


def fleet_estimates(tables: Tables, fitted: Fitted) -> dict[str, Any]:
    """What a whole fleet says of itself, with no labels."""
    estimates = fitted.standards.judge.estimates
    share = estimates.share.plus(_regular_share(tables))
    figures = {name: round(value, 4) for name, value in asdict(share).items()}
    strangers = tables.share if estimates.is_bound else estimates.share.estimate
    return {
        "estimated_auc": round(estimates.filed_auc, 4),
        "estimated_auc_if_clean": round(clean_auc(estimates.filed_auc, min(strangers, 0.5)), 4),
        "strangers": "other drivers of the fleet" if estimates.is_bound else "local strangers",
        "bound_holds": estimates.trusted,
        "signal": estimates.signal,
        "foreign_share_estimate": None if estimates.is_bound else figures,
        "foreign_share_at_most": figures if estimates.is_bound else figures | {"estimate": figures["high"]},
        "roc": estimates.roc,
        "fewest_negatives": fitted.fewest_negatives,
    }


def _regular_share(tables: Tables) -> Share:
    """Of trips by second regular drivers. Each folder has one or has not; and weak evidence may hide many."""
    overall = [found.overall for found in tables.outcomes if found.overall]
    weights = np.array([each.drives for each in overall]) / sum(each.drives for each in overall)
    shares, shared = np.array([(o.verdict.regular_share, o.verdict.second_driver_prob) for o in overall]).T
    variance = np.sum((weights * shares) ** 2 * (1 - shared) / np.maximum(shared, 1e-9))
    share = float(weights @ shares)
    reach = float(np.hypot(1.96 * np.sqrt(variance), REGULAR_MISFIT * share))
    at_worst = float(weights @ [each.verdict.regular_share_high for each in overall])
    return Share(share, max(share - reach, 0), min(max(share + reach, at_worst), 1))


def summary_lines(summary: dict[str, Any]) -> list[str]:
    s, asked = summary, summary["settings"]["negatives"]
    scored = f"{counted(s['trips'] - s['no_evidence'], 'trip')} of {counted(s['scored_drivers'], 'driver')}"
    lines = [f"Scored {scored} with {s['settings']['model']}."]
    if 0 < s.get("fewest_negatives", asked) < asked:
        lines += [f"Asked for {asked:,} negatives; used all that there were, as few as {s['fewest_negatives']:,}."]
    lines += account_lines(s)
    if s["cleaned_fixes"]:
        lines += ["Fixes cleaned: " + ", ".join(f"{n:,} {kind}" for kind, n in s["cleaned_fixes"].items()) + "."]
    if "estimated_auc" in s:
        lines += _estimate_lines(s)
    lines += _finding_lines(s)
    if unknown := s.get("unknown_drivers"):
        lines += [f"Not in the stored fleet, and not scored: {counted(len(unknown), 'driver')}: {_some(unknown)}"]
    if s["no_evidence"]:
        prior, examples = 1 - s["foreign_share"], _some(s["no_evidence_examples"], s["no_evidence"])
        lines += [f"{counted(s['no_evidence'], 'trip')} gave no evidence and got the prior, {prior:.3f}: {examples}"]
    return lines


def _estimate_lines(s: dict[str, Any]) -> list[str]:
    filed, clean, estimate = s["estimated_auc"], s["estimated_auc_if_clean"], s["foreign_share_estimate"]
    share = "{estimate:.1%} (95% interval {low:.1%} to {high:.1%})".format(**estimate or s["foreign_share_at_most"])
    if estimate:
        lines = [f"Estimated AUC: {clean:.3f} (own trips against local strangers', no labels)."]
        share = f"Foreign share: about {share}."
    else:
        pull = f"by about {max(clean - filed, 0):.3f} if {s['foreign_share']:.1%} are foreign"
        lines = [
            f"Estimated AUC: {filed:.3f} (folder trips against other drivers' held-out trips, no labels).",
            f"Foreign trips in the folders pull this down, {pull}.",
        ]
        share = f"Foreign share: at most {share}, if strangers differ as other drivers do."
    if not s["signal"]:
        return [*lines, "Found no signal: the folders cannot be told from strangers, so these scores say nothing."]
    return [*lines, share] + [FEW_STRANGERS] * (not s["bound_holds"])


def _finding_lines(s: dict[str, Any]) -> list[str]:
    referred = f"No driver is referred for a second regular driver. {NOT_CLEARED}"
    if s["referred"]:
        names, rate = _some(s["referred_examples"], s["referred"]), s["settings"]["false_referrals"]
        referred = f"Referred for a second regular driver: {counted(s['referred'], 'driver')} ({names})."
        referred += f" Up to {rate:.1%} of honest drivers are: here about {s['referred_by_chance']:.1f} by chance."
    flagged, rate = f'No trip is "{FOREIGN}".', f"Up to {s['false_finding_rate']:.0%} of own trips are"
    if s["flagged"]:
        flagged = f'"{FOREIGN.capitalize()}": {counted(s["flagged"], "trip")}, of prob under {s["flagged_below"]:.2f}.'
        flagged += f" {rate}: here about {s['flagged_by_chance']:.0f} by chance."
    by_style = (
        f"Flagged by style alone: {s['unusual_driving']:,} more, {s['unusual_driving_on_usual_roads']:,} of them "
        f'"{UNUSUAL_DRIVING}". {rate}.'
    )
    return [referred, flagged] + [by_style] * bool(s["unusual_driving"])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _some(names: Sequence[str], total: int = 0) -> str:
    return ", ".join(names[:NAMED_EXAMPLES]) + ", ..." * (max(total, len(names)) > NAMED_EXAMPLES)
