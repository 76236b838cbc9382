"""How a set of trips spends its seconds: speed, acceleration and jerk profiles, and the v-a heatmap."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from features.paper.heatmap import ACCELERATION_EDGES_MPS2, SPEED_EDGES_KMH, heatmap
from features.paper.urban import KMH_PER_MPS
from features.trips.driving import driving_signals
from features.trips.signals import MOVING_MPS
from features.trips.tripset import TripSet
from pipeline.report.maps import spaced

# Each profile's title and bin edges. The signed ones have a bin centred on zero.
PROFILES = (
    ("Speed, km/h", np.linspace(0, 140, 29)),
    ("Acceleration, m/s²", np.linspace(-3.125, 3.125, 26)),
    ("Jerk, m/s³", np.linspace(-3.125, 3.125, 26)),
)


@dataclass(frozen=True)
class Profile:
    percents: list[np.ndarray]  # of the moving seconds in each bin, for each of PROFILES
    heat: np.ndarray


def profile(trips: TripSet, rows: np.ndarray, most_trips: int) -> Profile | None:
    """From an even sample of these rows' trips that were seen second by second; None if there are none."""
    styled = rows[trips.has_style[rows]]
    if not len(styled):
        return None
    s = driving_signals(trips.take(spaced(styled, most_trips)))
    moving = s.speed_mps >= MOVING_MPS
    # Smoothed, or the steps of a rounded speed would show as teeth.
    signals = s.smooth_speed_mps * KMH_PER_MPS, s.smooth_acceleration_mps2, s.smooth_jerk_mps3
    percents = []
    for values, (_, edges) in zip(signals, PROFILES, strict=True):
        known = values[moving & ~np.isnan(values)]
        percents.append(100 * np.histogram(known, len(edges) - 1, (edges[0], edges[-1]))[0] / max(len(known), 1))
    return Profile(percents, np.nan_to_num(heatmap(s)))


def profile_data(profiles: Mapping[str, Profile], names: Mapping[str, str]) -> dict[str, Any]:
    """For pictures.js. Both arguments are by CSS class."""
    lines = [
        {
            "title": title,
            "x": ((edges[1:] + edges[:-1]) / 2).tolist(),
            "y": {css: found.percents[i].round(1).tolist() for css, found in profiles.items()},
        }
        for i, (title, edges) in enumerate(PROFILES)
    ]
    most = max((found.heat.max() for found in profiles.values()), default=0)
    heat = [
        {"title": names[css], "css": css, "cells": (found.heat / most).round(2).tolist()}
        for css, found in profiles.items()
        if found.heat.any()
    ]
    frame = {"x": SPEED_EDGES_KMH[[0, -1]].tolist(), "y": ACCELERATION_EDGES_MPS2[[0, -1]].tolist()}
    return {"profiles": lines if profiles else [], "heat": heat, "heatFrame": frame}
