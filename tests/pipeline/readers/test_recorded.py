"""Recorded speed and other channels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from features.trips.trip import SPEED
from pipeline.readers.cleaning.fixes import ELAPSED, LOCAL
from tests.pipeline.readers.logs import PATH, T, cleaned, one_trip, path_at, speed_at

TRUE_MPS = speed_at(T)
KMH = np.round(3.6 * TRUE_MPS)


def every(interval_s, values=PATH):
    return np.where(T % interval_s == 0, values, np.nan)


@pytest.mark.parametrize("per_mps", [1, 3.6, 2.23694, 1.94384])
@pytest.mark.parametrize("interval_s", [1, 3, 30])
def test_the_positions_show_the_unit(per_mps, interval_s):
    trip = one_trip(T, every(interval_s), speed=per_mps * TRUE_MPS)
    np.testing.assert_allclose(trip.recorded[SPEED], TRUE_MPS, atol=1e-3)


def test_speed_is_kept_whole_among_sparse_positions():
    (trip,), fates = cleaned(T, np.where((T > 40) & (T < 590), every(30), np.nan), speed_mps=KMH / 3.6)
    np.testing.assert_allclose(trip.recorded[SPEED], KMH / 3.6, atol=1e-5)
    assert len(trip.xy_m) == len(trip.observed) == 601 and (trip.end - trip.start).seconds == 600
    assert trip.notes == (
        "positions about every 30 s are too sparse for cornering; style comes from the recorded speed",
    )
    assert fates == {"used": 601} and not trip.cleaned
    assert (trip.logging[SPEED].interval_s, trip.logging[SPEED].resolution) == (1, pytest.approx(1 / 3.6, rel=0.01))


@pytest.mark.parametrize(
    ("speed_mps", "cause"),
    [
        (0 * T, "never changes"),
        (1.6 * TRUE_MPS, "is 1.6 times"),
        (TRUE_MPS[T.astype(int) // 30 * 30], "only every 30 s"),
        (np.roll(TRUE_MPS, 60), "positions"),
        (np.where(T < 100, TRUE_MPS, 0), "disagrees"),
    ],
)
def test_an_unfit_speed_is_set_aside(speed_mps, cause):
    (trip,), fates = cleaned(T, every(3), speed_mps=speed_mps)
    assert not trip.recorded and cause in trip.notes[0] and len(trip.xy_m) == 601
    assert fates == {"used": 201, "reading set aside": 400}


def test_a_lagging_and_optimistic_speed_is_kept():
    assert SPEED in one_trip(T, every(3), speed_mps=1.06 * speed_at(T - 3)).recorded


@pytest.mark.parametrize(("first", "end", "value"), [(200, 290, 0), (200, 201, 255 / 3.6), (200, 204, -1)])
def test_bad_readings_become_gaps(first, end, value):
    bad = (first <= T) & (end > T)
    speed_mps = one_trip(T, PATH, speed_mps=np.where(bad, value, TRUE_MPS)).recorded[SPEED]
    assert np.isnan(speed_mps[bad]).all() and np.isnan(speed_mps).sum() <= bad.sum() + 2


def test_a_held_speed_is_no_staircase():
    trip = one_trip(T, PATH, speed_mps=speed_at(T // 3 * 3))
    np.testing.assert_allclose(trip.recorded[SPEED][3:], TRUE_MPS[3:], atol=0.4)
    assert trip.logging[SPEED].interval_s == 3


def test_fast_speed_on_rows_of_its_own():
    fast_s = np.arange(0, 600, 0.1) + 0.03
    nothing = np.full(len(fast_s), np.nan)
    trip = one_trip(np.r_[T, fast_s], np.r_[PATH, nothing], speed_mps=np.r_[nothing[:601], speed_at(fast_s)])
    np.testing.assert_allclose(trip.recorded[SPEED], TRUE_MPS, atol=0.15)
    assert trip.logging[SPEED].interval_s == 0.1


def test_a_trip_needs_no_positions():
    kept = (T < 100) | (T > 119)
    trip = one_trip(T[kept], speed_mps=TRUE_MPS[kept], zone=ELAPSED, start_s=0, label="a")
    assert (trip.problem, trip.start, trip.xy_m.shape, len(trip.observed)) == ("", None, (0, 2), 0)
    np.testing.assert_allclose(trip.recorded[SPEED], np.where(kept, TRUE_MPS, np.nan), atol=1e-5)
    assert "speed_kmh" in one_trip(T, speed=KMH).problem
    assert "faster than a car" in one_trip(T, speed_mps=100 * KMH).problem


@pytest.mark.parametrize("placed", [True, False])
def test_speed_shows_a_long_stop(placed):
    speed_mps = np.r_[TRUE_MPS, np.zeros(900), TRUE_MPS]
    path = np.r_[PATH, np.full(900, np.nan), PATH + PATH[-1]] if placed else np.nan
    trips, fates = cleaned(np.arange(len(speed_mps)), path, speed_mps=speed_mps)
    assert [len(trip.recorded[SPEED]) for trip in trips] == pytest.approx([610, 610], abs=15) and fates["parked"] > 850


def test_speed_carries_a_trip_through_a_long_tunnel():
    assert len(one_trip(T, np.where(abs(T - 300) < 200, np.nan, PATH), speed_mps=TRUE_MPS).xy_m) == 601


def test_channels_come_to_one_value_a_second():
    time_s = np.arange(0, 60_001) / 100
    pedal = np.where(abs(time_s - 305) < 5.5, np.nan, time_s + np.sin(20 * np.pi * time_s))
    path = np.where(time_s % 1 == 0, path_at(time_s), np.nan)
    trip = one_trip(time_s, path, pedal=pedal, dead=3, missing=np.nan, slow=np.where(time_s % 10 == 0, time_s, np.nan))
    assert trip.recorded.keys() == {"pedal", "slow"} and trip.logging["pedal"].interval_s == 0.01
    np.testing.assert_allclose(trip.recorded["pedal"][1:299], T[1:299], atol=0.01)
    assert np.isnan(trip.recorded["pedal"][301:311]).all()
    np.testing.assert_allclose(trip.recorded["slow"], T)


@pytest.mark.parametrize("names", [("acc_x", "acc_y", "acc_z"), ("accX", "accY", "accZ"), ("x_acc", "y_acc", "z_acc")])
@pytest.mark.parametrize("gravity", [9.81, 0])
def test_it_does_not_matter_how_a_phone_lies(names, gravity):
    time_s = np.arange(0, 6001) / 10
    felt = np.c_[2 * np.cos(np.pi * time_s), 2 * np.sin(np.pi * time_s), np.full(6001, gravity)]
    felt[:, :2] *= 1 + 0.05 * (time_s[:, None] > 500)
    axes = Rotation.from_rotvec([1, 2, 0.5]).apply(felt).T
    recorded = one_trip(time_s, path_at(time_s), **dict(zip(names, axes, strict=True))).recorded
    expected = {"acc_vertical": 0, "acc_horizontal": 2} if gravity else {"acc_magnitude": 2}
    assert {name: np.median(values) for name, values in recorded.items()} == pytest.approx(expected, abs=0.02)


ROW = st.tuples(
    st.sampled_from([0, 0.01, 0.4, 1, 1, 1, 1, 30, 60, 400, -1, -3599, 3601, 1e9]),
    st.sampled_from([0, 0, 1, 10, 10, -10, 500]),
    st.sampled_from([0, 0, 0, np.nan]),
    st.sampled_from([np.nan, 0, 0, 3, 10, 11, 12, -1, 1e30, np.inf]),
    st.sampled_from([np.nan, 1, 2, np.inf]),
    st.sampled_from([np.nan, 5, 5, 5, 5, 900, np.inf]),
    st.sampled_from([1, 1, 1, 30]),
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@pytest.mark.filterwarnings("error")
@given(st.lists(ROW, min_size=1, max_size=25), st.sampled_from(["", "a"]), st.sampled_from([0, LOCAL]), st.booleans())
def test_any_rows_are_accounted_for_and_aligned(rows, label, zone, unit_known):
    step_s, step_m, lost, speed, pedal, accuracy_m = np.repeat(np.array(rows)[:, :-1], [row[-1] for row in rows], 0).T
    fields = {"speed_mps" if unit_known else "speed": speed, "pedal": pedal, "accuracy_m": accuracy_m}
    time_s = step_s.cumsum() % 3e9
    trips, fates = cleaned(time_s, step_m.cumsum() + lost, label=label, zone=zone, start_s=1_729_990_000, **fields)
    assert trips and ("used" in fates) == any(not trip.problem for trip in trips)
    for trip in trips:
        lengths = {len(values) for values in (trip.xy_m, trip.observed, *trip.recorded.values())} - {0}
        assert len(lengths) == (0 if trip.problem else 1) and np.isfinite(trip.xy_m).all()
