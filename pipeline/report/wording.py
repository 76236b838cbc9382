"""Figures, times and places as a reader should see them."""

import math
from datetime import date

import numpy as np

from features.trips.earth import latitude_and_longitude, on_grid
from features.trips.recordings import local_clock

MAP = "https://www.openstreetmap.org/?mlat={0:.5f}&mlon={1:.5f}#map=17/{0:.5f}/{1:.5f}"
# The least ratio that earns each word: the scale that is usual in forensic reports.
SUPPORT = ((1000, "strong"), (100, "moderately strong"), (10, "moderate"), (2, "weak"))


def probability(prob: float) -> str:
    """Never 0.00 or 1.00, which would claim a certainty that no score has."""
    return "" if math.isnan(prob) else "<0.01" if prob < 0.01 else ">0.99" if prob > 0.99 else f"{prob:.2f}"


def percent(share: float) -> str:
    if 0 < share < 0.001 or 0.995 <= share < 1:
        return "under 0.1%" if share < 0.5 else "over 99%"
    return f"{share:.1%}".replace(".0%", "%") if share < 0.095 else f"{share:.0%}"


def about(count: float) -> str:
    """Of an expected number."""
    return "under 0.1" if count < 0.1 else f"about {count:,.{1 if count < 9.95 else 0}f}"


def ratio_in_words(ratio: float, bounds: tuple[float, float], first: str, second: str) -> str:
    """`ratio` is the chance of the evidence if `first` is so, over that if `second` is."""
    bounded = min(max(ratio, bounds[0]), bounds[1])
    times = float(f"{max(bounded, 1 / bounded):.2g}")
    figure = f"{float(f'{bounded:.2g}'):,g}"
    limit = f", the {'highest' if ratio > 1 else 'lowest'} that whodrove states" * (
        not bounds[0] * 1.001 < ratio < bounds[1] / 1.001
    )
    opening = f"Likelihood ratio {figure}{limit}."
    strength = next((words for least, words in SUPPORT if times >= least), "")
    if not strength:
        return f"{opening} The evidence is about as likely if {first} as if {second}, and supports neither."
    likelier, other = (first, second) if ratio > 1 else (second, first)
    comparison = f"The evidence is {times:,g} times as likely if {likelier} as if {other}"
    return f"{opening} {comparison}, which is {strength} support."


def day(when: date) -> str:
    return f"{when.day} {when:%b %Y}"


def period(instant_s: np.ndarray, utc_offset_s: np.ndarray) -> str:
    """From trips' starts. Empty if none is known."""
    if not np.isfinite(instant_s).any():
        return ""
    clocks = (local_clock(instant_s[i], utc_offset_s[i]) for i in (np.nanargmin(instant_s), np.nanargmax(instant_s)))
    return " to ".join(dict.fromkeys(day(clock) for clock in clocks if clock))


def clock_text(instant_s: float, utc_offset_s: float, *, on_earth: bool) -> str:
    """Only latitude and longitude tell which zone is the local one."""
    if not (clock := local_clock(instant_s, utc_offset_s)):
        return ""
    text = f"{clock:%a} {day(clock)}, {clock:%H:%M}"
    if clock.tzinfo is None:
        return f"{text} (as written, with no zone)"
    zone = f"UTC{clock.isoformat()[-6:]}".replace("-", "−")
    return f"{text} local time ({zone})" if on_earth else f"{text} ({zone}, which may not be local time)"


def clock_kind(origin_m: np.ndarray) -> str:
    """Of the times of trips that start at these places."""
    known = origin_m[np.isfinite(origin_m[:, 0])]
    return "in local time" if len(known) and not on_grid(known).any() else "in the data's time, which may not be local"


def places(places_m: np.ndarray) -> list[tuple[str, str]]:
    """For each of (n, 3) places: its coordinates, and the address of a map. Either is empty where unknown."""
    found = []
    for place_m, known, grid in zip(places_m, np.isfinite(places_m[:, 0]), on_grid(places_m), strict=True):
        if not known or grid:
            found.append((f"x {place_m[0]:.0f} m, y {place_m[1]:.0f} m" if known else "", ""))
            continue
        latitude, longitude = map(math.degrees, latitude_and_longitude(place_m))
        found.append((f"{latitude:.5f}, {longitude:.5f}", MAP.format(latitude, longitude)))
    return found


def duration(seconds: int) -> str:
    return f"{seconds} s" if seconds < 90 else f"{seconds / 60:,.0f} min"


def numbers(values: np.ndarray, decimals: int = 0) -> list[float | None]:
    """For a page's data, which has no NaN."""
    known = np.isfinite(values)
    rounded = np.where(known, values, 0).astype(float).round(decimals)
    cells = (rounded if decimals else rounded.astype(np.int64)).astype(object)
    cells[~known] = None
    return list(cells)


def local_minutes(instant_s: np.ndarray, utc_offset_s: np.ndarray) -> list[float | None]:
    """Since 1970 on the trip's own clock, which is how a page's script gets times: it knows nothing of zones."""
    return numbers(np.floor((instant_s + np.nan_to_num(utc_offset_s)) / 60))
