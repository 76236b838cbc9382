"""A made-up drive with a known speed, and a way to clean any rows."""

from datetime import UTC, datetime

import numpy as np

from pipeline.readers.cleaning import clean_trips
from pipeline.readers.cleaning.fixes import Label, fix_type

START_S = datetime(2024, 3, 14, 8, tzinfo=UTC).timestamp()
MUNICH, DETROIT = (11.5, 48.1), (-83.1, 42.4)
METRES_PER_DEGREE = 111_200
T = np.arange(601.0)


def speed_at(time_s):
    """Ten minutes from rest to rest, never accelerating at more than 0.8 m/s²."""
    return (12 + 5 * np.sin(time_s / 23) + 2 * np.sin(time_s / 9)) * np.clip(
        np.minimum(time_s, 600 - time_s) / 40, 0, 1
    )


def path_at(time_s):
    """Metres east + i north."""
    fine_s = np.arange(0, 600.05, 0.1)
    path = np.cumsum(0.1 * speed_at(fine_s) * np.exp(1j * np.sin(fine_s / 80)))
    return np.interp(time_s, fine_s + 0.05, path)


PATH = path_at(T)
LENGTH_M = np.abs(np.diff(PATH)).sum()


def cleaned(time_s, path=np.nan, *, label="", zone=0, start_s=START_S, place=MUNICH, decimals=7, **fields):
    """Any field but a speed or an accuracy is a channel."""
    own = ("speed", "speed_mps", "accuracy_m")
    fields = {name if name in own else f"channel:{name}": values for name, values in fields.items()}
    fixes, path = np.zeros(len(time_s), fix_type(fields)), np.asarray(path, complex)
    fixes["time_ms"], fixes["zone"], fixes["degrees"] = np.round(1000 * (start_s + np.asarray(time_s))), zone, 1
    fixes["x"] = np.round(place[0] + path.real / METRES_PER_DEGREE / np.cos(np.radians(place[1])), decimals)
    fixes["y"] = np.where(np.isnan(path), np.nan, np.round(place[1] + path.imag / METRES_PER_DEGREE, decimals))
    for name, values in fields.items():
        fixes[name] = values
    result = clean_trips(fixes, {0: Label.of_column(label)}, 300)
    assert result.fates.total() == len(fixes)
    return result


def one_trip(*args, **options):
    (trip,) = cleaned(*args, **options).trips
    return trip


def steps_m(trip):
    return np.hypot(*np.diff(trip.xy_m, axis=0).T)


def assert_is_the_drive(trip, most_mps2=1.5):
    assert abs(steps_m(trip).sum() / LENGTH_M - 1) < 0.015 and abs(len(trip.xy_m) - 601) < 18
    hardest_mps2 = np.abs(np.diff(steps_m(trip)))[trip.observed[:-2] & trip.observed[1:-1]].max(initial=0)
    assert hardest_mps2 < most_mps2, hardest_mps2


def noise(size, deviation, seed=0):
    return np.random.default_rng(seed).normal(0, deviation, 2 * size).view(complex)
