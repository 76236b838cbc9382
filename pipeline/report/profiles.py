"""How a set of trips spends its seconds: speed, acceleration and jerk profiles, and the v-a heatmap."""

from dataclasses import dataclass

import numpy as np

from features.paper.heatmap import ACCELERATION_EDGES_MPS2, SPEED_EDGES_KMH, heatmap
from features.paper.urban import KMH_PER_MPS
from features.trips.driving import driving_signals
from features.trips.signals import MOVING_MPS
from features.trips.tripset import TripSet
from pipeline.report.charts import Axis, Chart, cell_chart, line_chart, spaced

# Each profile's title, unit and bin edges. The signed ones have a bin centred on zero.
PROFILES = (
    ("Speed", "km/h", np.linspace(0, 140, 29)),
    ("Acceleration", "m/s²", np.linspace(-3.125, 3.125, 26)),
    ("Jerk", "m/s³", np.linspace(-3.125, 3.125, 26)),
)


@dataclass(frozen=True)
class Profile:
    percents: list[np.ndarray]  # of the moving seconds in each bin, for each of PROFILES
    heat: np.ndarray


def profile(trips: TripSet, most_trips: int) -> Profile | None:
    """From an even sample of the trips that were seen second by second; None if there are none."""
    styled = np.flatnonzero(trips.has_style)
    if not len(styled):
        return None
    s = driving_signals(trips.take(styled[spaced(len(styled), most_trips)]))
    moving = s.speed_mps >= MOVING_MPS
    signals = (
        values[moving & ~np.isnan(values)] for values in (s.speed_mps * KMH_PER_MPS, s.acceleration_mps2, s.jerk_mps3)
    )
    percents = [
        100 * np.histogram(values, edges)[0] / max(len(values), 1)
        for values, (_, _, edges) in zip(signals, PROFILES, strict=True)
    ]
    return Profile(percents, np.nan_to_num(heatmap(s)))


def profile_charts(profiles: dict[str, Profile]) -> dict[str, Chart]:
    """By title. `profiles` are by CSS class."""
    charts = {}
    for i, (title, unit, edges) in enumerate(PROFILES):
        centres = (edges[1:] + edges[:-1]) / 2
        lines = [(css, centres, found.percents[i]) for css, found in profiles.items()]
        closed = [
            (css, np.r_[x[0], x, x[-1]], np.r_[0, y, 0]) if css == "fleet" else (css, x, y) for css, x, y in lines
        ]
        y = Axis("% of moving time", 0, 1.08 * max(1, *(percents.max() for _, _, percents in lines)))
        charts[title] = line_chart(Axis(unit, edges[0], edges[-1]), y, closed)
    return charts


def heat_charts(driver: Profile, fleet: Profile) -> dict[str, Chart]:
    """By title; none if either side has no seconds on the map."""
    if not (driver.heat.any() and fleet.heat.any()):
        return {}
    x, y = Axis("km/h", *SPEED_EDGES_KMH[[0, -1]]), Axis("m/s²", *ACCELERATION_EDGES_MPS2[[0, -1]])
    most, difference = max(driver.heat.max(), fleet.heat.max()), driver.heat - fleet.heat
    return {
        "This driver": cell_chart(x, y, driver.heat / most),
        "The fleet": cell_chart(x, y, fleet.heat / most),
        "Driver minus fleet": cell_chart(x, y, difference / (np.abs(difference).max() or 1)),
    }
