"""Why a trip scored low, asked of the models that scored it.

Each question has one form: how far does the score rise if this part of the trip is set to the driver's usual value?
The fusion is asked about kinds of evidence, and the style model about habits and then about single features.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from features.families.table import feature_columns
from features.paper.urban import KMH_PER_MPS
from features.trips.tripset import TripSet
from models.case import Case, Columns, State
from models.evidence import FEWEST_TRIPS, SOURCES, fit_evidence, narrowed, score_evidence
from models.verdicts import apply_view

USUAL_PERCENTILES = (10, 90)  # "usually" is this span of the driver's unflagged trips
MOST_HABITS = 3
SPARE_HABITS = 2  # tried as well, in case a habit has no single figure that the model objects to
MOST_WITNESSES = 4  # of a habit's readable features, the farthest from usual are put to the model
MINOR_SHARE = 0.15  # of the largest rise: a smaller one did not decide the verdict
CLEAR_MARGIN = 0.15  # of the usual span: a value nearer to it than this would not convince a reader
SCALE_PROBES = 20  # rises are only compared with each other, so the score's scale may be rough
NEW_PLACE_M = 250.0  # farther than anyone parks from a door
SAME_TIME_H = 1.0
RARE_TIME_SHARE = 0.1
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

# A feature belongs to the first habit whose pattern it matches. Correlated features move together, or each would
# cover for the others, and a habit gives one sentence at most. Features that match a phrase's pattern can be quoted:
# {0} is the value, and {1} and {2} are the pattern's groups.
HABITS: dict[str, dict[str, str]] = {
    "autocorrelation": {r"acceleration_autocorrelation_(\d+)": "holds the pedal over {1} s with a correlation of {0}"},
    "deceleration|braking|before_stop|^p(?:3|15)_acceleration_at": {
        r"(?:median|p75|p90|p97)_(?:smooth_)?deceleration": "brakes at {0}",
        r"mean_speed_([358])s_before_stop": "is at {0} with {1} s to go before a stop",
    },
    "radius|centripetal|cross|cornering": {
        r"median_speed_radius_(\d+)_to_(\d+)": "takes bends of radius {1} to {2} m at {0}",
        r"p(?:75|90|95|97)_centripetal": "corners at {0} sideways",
    },
    "side_jerk|turn": {
        r"p75_side_jerk": "steers with a sideways jerk of {0}",
        r"(?:median|p75)_turn": "changes heading by {0} a second",
    },
    "jerk": {r"(?:median|p75|p90)_jerk": "works the pedals with a jerk of {0}"},
    "acceleration|after_start": {
        r"(?:median|p75|p90|p97)_(?:smooth_)?acceleration(?!_at)": "speeds up at {0}",
        r"(?:median|p90)_smooth_acceleration": "speeds up at {0}",
        r"mean_speed_([358])s_after_start": "reaches {0} in {1} s from rest",
    },
    "speed_(?:first|last)": {r"mean_speed_(first|last)_(\d+)s": "averages {0} in its {1} {2} s"},
    "speed": {
        r"(?:median|p90)_cruising_speed": "cruises at {0}",
        r"mean_speed_mps": "averages {0} when moving",
        r"p97_speed_mps": "drives at up to {0}",
    },
    "jitter|hyperjumps": {r"mean_jitter": "has a GPS drift at rest of {0}", r"hyperjumps": "has {0} GPS jumps"},
    "stop": {r"stops_per_km": "stops {0} times a km", r"mean_stop_s": "waits {0} at each stop"},
    "duration|distance|displacement|directness|moving": {r"distance_m": "covers {0}", r"duration_s": "lasts {0}"},
}
SPEED_BAND = re.compile(r"_at_([\d.]+)_to_([\d.]+)_")
# Features that people read in another unit: its name, and the factor.
READ_AS = {"speed.*_mps$": ("km/h", KMH_PER_MPS), "^distance_m$": ("km", 1e-3), "^duration_s$": ("min", 1 / 60)}


@dataclass(frozen=True)
class Reason:
    kind: str  # "driving", "convnet", "roads", "ends" or "hour"
    text: str
    detail: str = ""  # exactly what was measured
    from_model: bool = True  # False for a difference that the model was not asked about


@dataclass(frozen=True)
class Explainer:
    """One driver's usual trips (`case.own`, with a row each in `usual_evidence`), and the run's models."""

    case: Case
    usual_evidence: Columns
    sources: Sequence[str]
    fusions: dict[str, State]

    def reasons(self, suspects: TripSet, evidence: Columns, by_style: np.ndarray) -> list[list[Reason]]:
        """For each suspect, the weightiest first. `by_style` marks those that only the style view flagged."""
        if len(self.case.own) < FEWEST_TRIPS:
            return [[] for _ in range(len(suspects))]
        kinds, rises = self._kind_rises(evidence, by_style)
        counted = rises > MINOR_SHARE * rises.max(axis=1, keepdims=True, initial=0)
        driving = self._driving(suspects)
        found = []
        for i in range(len(suspects)):
            row, reasons = {name: values[i] for name, values in evidence.items()}, []
            for kind in (kinds[k] for k in np.argsort(-rises[i], kind="stable") if counted[i, k]):
                if kind == "driving":
                    reasons += driving[i] or [self._style_score(kind, "style", "style model", row)]
                elif kind == "convnet":
                    reasons += [self._style_score(kind, "convnet", "ConvNet", row)]
                    reasons += [] if self._feature_sources else driving[i]
                elif kind == "roads":
                    reasons += [self._roads(row)]
                elif kind == "ends":
                    reasons += [self._ends(suspects.ends_m[i])]
                else:
                    reasons += self._hour(suspects.week_hour[i])
            found.append(reasons)
        return found

    def _kind_rises(self, evidence: Columns, by_style: np.ndarray) -> tuple[list[str], np.ndarray]:
        """The kinds of evidence, and for each trip and kind the rise in the log ratio of the view that flagged it."""
        names = [name for source in self.sources for name in SOURCES[source].evidence if name in evidence]
        kinds = list(dict.fromkeys(map(kind_of, names)))
        variants = {name: np.repeat(values[:, None], 1 + len(kinds), axis=1) for name, values in evidence.items()}
        for name in names:
            if len(usual := _finite(self.usual_evidence.get(name, np.empty(0)))):
                variants[name][np.isfinite(evidence[name]), 1 + kinds.index(kind_of(name))] = np.median(usual)
        log_ratio = np.full((len(by_style), 1 + len(kinds)), np.nan)
        for view, state in self.fusions.items():
            rows = np.isnan(log_ratio[:, 0]) & (~by_style | (view == "style"))
            columns = {name: values[rows].ravel() for name, values in variants.items()}
            log_ratio[rows] = apply_view(columns, log_ratio[rows].size, state).reshape(-1, 1 + len(kinds))
        return kinds, np.nan_to_num(log_ratio[:, 1:] - log_ratio[:, :1])

    @cached_property
    def _feature_sources(self) -> list[str]:
        return [name for name in self.sources if "style" in SOURCES[name].evidence]

    @cached_property
    def _style_case(self) -> Case:
        case = narrowed(self.case, SOURCES[self._feature_sources[0]])
        return replace(case, probes=min(len(case.strangers), SCALE_PROBES))

    @cached_property
    def _style_state(self) -> State:
        """Fitted without the suspects, which would otherwise vouch for themselves."""
        return fit_evidence(self._style_case, self._feature_sources)[1]

    @cached_property
    def _usual_style(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The median style, and the low and high ends of each readable feature's usual span (else NaN)."""
        styled = self.case.own.has_style
        features, span = self.case.own.features[styled], np.full((2, len(feature_columns())), np.nan)
        known = np.isfinite(features).sum(axis=0)
        for feature in _phrases():
            if known[feature] >= FEWEST_TRIPS:
                ordered = np.sort(features[:, feature])  # NaN last
                span[:, feature] = ordered[
                    np.round((known[feature] - 1) * np.array(USUAL_PERCENTILES) / 100).astype(int)
                ]
        return np.median(self.case.own.style[styled], axis=0), span[0], span[1]

    def _style_rises(self, trips: TripSet, questions: Sequence[tuple[int, np.ndarray]]) -> np.ndarray:
        """For each (trip, features), the rise in the style score when those features are made usual."""
        variants = trips.take(np.array([*range(len(trips)), *(trip for trip, _ in questions)]))
        style = variants.style.copy()
        for row, (_, features) in enumerate(questions, len(trips)):
            style[row, features] = self._usual_style[0][features]
        found = score_evidence(
            self._style_case, self._feature_sources, self._style_state, replace(variants, style=style)
        )
        scores = found.get("style", np.zeros(len(style)))
        return np.nan_to_num(scores[len(trips) :] - scores[[trip for trip, _ in questions]])

    def _driving(self, trips: TripSet) -> list[list[Reason]]:
        """For each trip, a sentence for each of the few habits that cost it most."""
        if self.case.own.has_style.sum() < FEWEST_TRIPS or not trips.has_style.any():
            return [[] for _ in range(len(trips))]
        usual, low, high = self._usual_style
        margin = CLEAR_MARGIN * (high - low)
        outside = ((trips.features < low - margin) | (trips.features > high + margin)) & trips.has_style[:, None]
        distance, habits, asked = np.abs(trips.style - usual) * outside, habit_features(), bool(self._feature_sources)
        if asked:
            questions = [(trip, features) for trip in range(len(trips)) for features in habits]
            weight = self._style_rises(trips, questions).reshape(len(trips), -1)
        else:
            weight = np.column_stack([distance[:, features].max(axis=1) for features in habits])

        witnesses = [
            (trip, habit, feature)
            for trip in range(len(trips))
            for habit in np.argsort(-weight[trip], kind="stable")[: MOST_HABITS + SPARE_HABITS]
            if weight[trip, habit] > MINOR_SHARE * weight[trip].max(initial=0)
            for feature in habits[habit][np.argsort(-distance[trip, habits[habit]], kind="stable")[:MOST_WITNESSES]]
            if distance[trip, feature] > 0
        ]
        questions = [(trip, np.array([feature])) for trip, _, feature in witnesses]
        rises = self._style_rises(trips, questions) if asked else [distance[t, f] for t, _, f in witnesses]
        best: list[dict[int, tuple[float, int]]] = [{} for _ in range(len(trips))]
        for (trip, habit, feature), rise in zip(witnesses, rises, strict=True):
            if rise > best[trip].get(habit, (0, 0))[0]:
                best[trip][habit] = rise, feature
        return [
            [_sentence(f, values[f], low[f], high[f], asked) for _, f in list(chosen.values())[:MOST_HABITS]]
            for chosen, values in zip(best, trips.features, strict=True)
        ]

    def _usual_span(self, name: str) -> np.ndarray:
        return np.percentile(_finite(self.usual_evidence[name]), USUAL_PERCENTILES)

    def _style_score(self, kind: str, name: str, model: str, row: dict[str, float]) -> Reason:
        low, high = self._usual_span(name)
        text = f"the {model} scores its driving {row[name]:.1f}, usually {low:.1f} to {high:.1f}"
        return Reason(kind, text, "in standard deviations above other drivers' trips; no one habit is named")

    def _roads(self, row: dict[str, float]) -> Reason:
        if "known_cells" in row and row["known_cells"] < (span := self._usual_span("known_cells"))[0] - 0.01:
            share, usually = f"{row['known_cells']:.0%}", f"usually {span[0]:.0%} to {span[1]:.0%}"
            text = f"has {share} of its road in common with the driver's other trips, {usually}"
            return Reason("roads", text)
        matched = _finite(self.usual_evidence["matched_trips"])
        if not row["matched_trips"] and matched.any():
            text = f"repeats none of the driver's routes; {np.mean(matched > 0):.0%} of the usual trips repeat one"
            return Reason("roads", text)
        return Reason("roads", "takes roads that are less particular to this driver than usual")

    def _ends(self, ends_m: np.ndarray) -> Reason:
        usual_m = self.case.own.ends_m[self.case.own.located].reshape(-1, 3)
        if len(usual_m) and np.isfinite(ends_m).all():
            gaps_m = np.linalg.norm(ends_m[:, None] - usual_m, axis=2).min(axis=1)
            far = [
                f"{verb} {m / 1000:.1f} km"
                for verb, m in zip(("starts", "ends"), gaps_m, strict=True)
                if m > NEW_PLACE_M
            ]
            if far:
                return Reason("ends", f"{' and '.join(far)} from any place where a usual trip starts or ends")
        return Reason("ends", "starts or ends at a place that is less particular to this driver than usual")

    def _hour(self, week_hour: float) -> list[Reason]:
        usual = _finite(self.case.own.week_hour)
        if np.isnan(week_hour) or not len(usual):
            return []
        day, minute = divmod(round(week_hour * 60), 24 * 60)
        hours_apart = 12 - np.abs((usual - week_hour) % 24 - 12)
        alike = np.sum((hours_apart <= SAME_TIME_H) & ((usual >= 5 * 24) == (day >= 5)))
        if alike > RARE_TIME_SHARE * len(usual):
            return []
        text = f"starts on a {DAYS[day]} at {minute // 60:02}:{minute % 60:02}"
        text += f"; {alike} of {len(usual)} usual trips start near that time"
        return [Reason("hour", text, f"within {SAME_TIME_H:g} h, on any {'weekend day' if day >= 5 else 'weekday'}")]


def kind_of(evidence: str) -> str:
    """The kind that a column of evidence counts toward. Without true places, ends are only known as parts of routes."""
    patterns = {"driving": "^style", "convnet": "^convnet", "ends": "place", "hour": "hour"}
    return next((kind for kind, pattern in patterns.items() if re.search(pattern, evidence)), "roads")


@cache
def habit_features() -> list[np.ndarray]:
    """For each habit, its features' column numbers."""
    habits = np.array([_habit(name) for name in feature_columns()])
    return [np.flatnonzero(habits == habit) for habit in HABITS if habit in habits]


def _habit(feature: str) -> str:
    return next((habit for habit in HABITS if re.search(habit, feature)), "")


@cache
def _phrases() -> dict[int, str]:
    """For each feature that can be quoted, its phrase with {} for the value."""
    phrases = {}
    for feature, name in enumerate(feature_columns()):
        for pattern, phrase in HABITS.get(_habit(name), {}).items():
            if match := re.match(pattern, name):
                phrases[feature] = phrase.format("{}", *match.groups())
                if band := SPEED_BAND.search(name):
                    low, high = (float(mps) * KMH_PER_MPS for mps in band.groups())
                    phrases[feature] += f" when doing {low:.0f} to {high:.0f} km/h"
    return phrases


def _sentence(feature: int, value: float, low: float, high: float, from_model: bool) -> Reason:
    column = list(feature_columns().values())[feature]
    unit, factor = next((how for name, how in READ_AS.items() if re.search(name, column.name)), (column.unit, 1))
    figures = np.array([value, low, high]) * factor
    # Two figures' worth of decimals, or more where the value would otherwise seem to lie in the span.
    fewest = int(np.clip(1 - np.floor(np.log10(np.abs(figures).max())), 0, 2)) if (figures % 1).any() else 0
    for decimals in range(fewest, fewest + 3):
        shown, *span = (f"{figure:z.{decimals}f}" for figure in figures)
        if shown not in span:
            break
    amount = f"{shown}{'' if unit in ('', '°') else ' '}{unit}"
    text = f"{_phrases()[feature].format(amount)}, usually {' to '.join(dict.fromkeys(span))}"
    return Reason("driving", text, column.meaning, from_model)


def _finite(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)]
