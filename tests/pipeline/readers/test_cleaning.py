from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.readers.cleaning import clean_trips, untimed_trip
from pipeline.readers.cleaning.fixes import FIX, Label

START_S = datetime(2024, 3, 14, 8, tzinfo=UTC).timestamp()
EAST_M = 500_000
YEAR_S = 365 * 86_400
T = np.arange(61.0)
SEEDED = settings(max_examples=80, derandomize=True, deadline=None, database=None)


def cleaned_rows(time_s, x, y=0.0, *, label="", degrees=False, pause_s=300):
    fixes = np.zeros(len(time_s), FIX)
    fixes["time_ms"], fixes["degrees"] = np.round(1000 * (START_S + np.asarray(time_s))), degrees
    fixes["x"], fixes["y"] = np.asarray(x) + (0 if degrees else EAST_M), y
    return clean_trips(fixes, {0: Label.of_column(label)}, pause_s)


def clean(*args, **options):
    return cleaned_rows(*args, **options).trips


def changed(values, where, to):
    values = values.copy()
    values[where] = to
    return values


@pytest.mark.parametrize("label", ["", "a"])
@pytest.mark.parametrize(
    ("time_s", "x", "cleaned"),
    [
        (T, 10 * T, {}),
        (T[::5], 10 * T[::5], {}),
        (T + 0.08 * (T % 7 == 3), 10 * T, {}),
        (T[::-1], 10 * T[::-1], {"out of order": 60}),
        (T.repeat(2), 10 * T.repeat(2), {"repeated": 61}),
        (T, 30 * (T // 3), {"stale": 40}),
        (T, changed(10 * T, slice(21, 24), 200), {"stale": 3}),
        (T, changed(10 * T, 30, np.nan), {"no position": 1}),
        (changed(T, 30, np.nan), 10 * T, {"no time": 1}),
        (T, changed(10 * T, 30, 350), {"far off": 1}),
        (T, changed(10 * T, 30, 1e9), {"far off": 1}),
        (T, changed(10 * T, slice(30, 33), 9000 + T[:3]), {"far off": 3}),
        (changed(T, 30, 8 * YEAR_S), 10 * T, {"clock mended": 1}),
        (changed(T, 30, 5000), 10 * T, {"wrongly dated": 1}),
        (changed(T, slice(15), T[:15] - START_S), 10 * T, {"clock mended": 15}),
    ],
)
def test_faults_are_mended_and_counted(time_s, x, cleaned, label):
    (trip,) = clean(time_s, x, label=label)
    np.testing.assert_allclose(trip.xy_m, np.c_[10 * T, 0 * T], atol=1e-6)
    assert trip.cleaned == cleaned and trip.observed.all()
    assert (trip.name, trip.start.timestamp()) == (label or "20240314T080000", START_S)


def test_a_gap_and_a_lasting_jump_are_not_observed():
    kept = (T <= 20) | (T >= 30)
    assert np.flatnonzero(~clean(T[kept], 10 * T[kept])[0].observed).tolist() == list(range(21, 30))
    for jump_m in (50, 500):
        assert np.flatnonzero(~clean(T, 10 * T + jump_m * (T > 30))[0].observed).tolist() == [30]


def test_a_sparse_trip_keeps_its_route_only():
    (trip,) = clean(T[::30], 10 * T[::30])
    assert len(trip.world_m) == 61 and not trip.observed.any() and "every 30 s" in trip.notes[0]
    assert len(clean(600 * T[:5], 6000 * T[:5])) == 1


@pytest.mark.parametrize("writes_at_rest", [True, False])
def test_standing_still_is_observed(writes_at_rest):
    x = np.where(T < 10, 100 - (10 - T) ** 2, 100 + np.maximum(T - 50, 0) ** 2)  # 2 m/s² down, 40 s at rest, and up
    kept = writes_at_rest | (np.diff(x, prepend=-1) > 0)
    (trip,) = clean(T[kept], x[kept])
    np.testing.assert_allclose(trip.xy_m[:, 0], x, atol=0.05)
    assert trip.observed.all() and not trip.cleaned


@pytest.mark.parametrize("interval_s", [2, 3, 4, 5])
def test_steady_acceleration_survives_resampling(interval_s):
    (trip,) = clean(T[::interval_s], (5 * T + T**2 / 4)[::interval_s])
    np.testing.assert_allclose(np.diff(trip.xy_m[:, 0], 2)[interval_s:-interval_s], 0.5, atol=1e-6)


def test_pauses_end_trips_unless_they_have_ids():
    time_s, x = np.r_[T, 1000 + T], np.r_[10 * T, 600 + 10 * T]
    assert [trip.name for trip in clean(time_s, x)] == ["20240314T080000", "20240314T081640"]
    assert len(clean(time_s, x, pause_s=1000)) == 1
    (trip,) = clean(time_s, x, label="a")
    assert len(trip.xy_m) == 1061 and not trip.observed[61:990].any()
    first, second = clean(np.r_[T, YEAR_S + 99 + T], x, label="a")
    assert (first.name, second.name) == ("a", "a-20250314T080139") and "split into 2" in first.notes[0]


def test_a_logger_left_on_while_parked():
    time_s = np.arange(2000.0)
    x = 10 * (np.clip(time_s, 400, 500) + np.clip(time_s, 1500, 1600)) + np.random.default_rng(0).normal(0, 1, 2000)
    trips = clean(time_s, x)
    assert [trip.xy_m[-1, 0] for trip in trips] == pytest.approx([1000, 1000], abs=5)
    assert all(100 < len(trip.xy_m) < 125 for trip in trips)
    assert sum(len(trip.xy_m) + trip.cleaned["parked"] for trip in trips) == 2000


@pytest.mark.parametrize("fixes_at_home", [1, 3, 10, 100])
def test_a_device_left_at_home_makes_no_trip(fixes_at_home):
    fixes = np.zeros(61 + fixes_at_home, FIX)
    fixes["time_ms"] = 1000 * (START_S + np.r_[T, 60 * np.arange(fixes_at_home)])
    fixes["x"], fixes["x"][:61], fixes["trip"][61:] = EAST_M, EAST_M + 10 * T, 1
    labels = dict.fromkeys((0, 1), Label.of_column(""))
    trips, fates = clean_trips(fixes, labels, 300)
    assert len(trips) == 1 and fates == {"used": 61, "parked": fixes_at_home}
    assert len(clean_trips(fixes[61:], labels, 300).trips) == 1


def test_a_round_trip_is_not_taken_for_parking_or_a_clock_jump():
    there_and_back = 300 - 10 * np.abs(T - 30)
    trips = clean(np.r_[7200 + T, 70 + T], np.tile(there_and_back, 2), pause_s=3000)
    assert [trip.xy_m[:, 0].max() for trip in trips] == [300, 300]


def test_degrees_across_the_antimeridian():
    (trip,) = clean(T, (179.999 + T / 10_000 + 180) % 360 - 180, 60.0, degrees=True)
    np.testing.assert_allclose(trip.xy_m[-1], [334.8, 0], atol=0.05)  # a degree is 55,800 m at 60° north
    (trip,) = clean(T, 10 + 0 * T, T / 10_000, degrees=True)
    np.testing.assert_allclose(trip.xy_m[-1], [0, 663.45], atol=0.05)  # and 110,574 m northward at the equator


def test_only_a_shared_grid_is_a_place():
    assert clean(T, 10 * T, 7.0)[0].world_m[1].tolist() == [EAST_M + 10, 7, 0]
    assert clean(T, 10 * T - EAST_M)[0].world_m is None


@pytest.mark.parametrize(
    ("time_s", "x", "cause"),
    [
        (T, 10 * T + 9000 * (T % 2), "several vehicles"),
        (T.repeat(2), 10 * T.repeat(2) + [0, 9000] * 61, "several vehicles"),
        (60 * (T // 30), 10 * T, "seconds"),
        (T * 3000, T * 9000, "50 hours, over the limit of 48"),
        (T, 10 * T + 1e9 * (T > 30), "km, over the limit of 10,000"),
    ],
)
def test_problems(time_s, x, cause):
    (trip,) = clean(time_s, x, label="a")
    assert cause in trip.problem and not len(trip.xy_m)


def test_untimed_rows_keep_their_jumps_and_bridge_lost_seconds():
    def trip(*x):
        return untimed_trip("a", np.array([x, np.multiply(x, 0)], float))

    assert trip(5, 15, 900, 35).xy_m[:, 0].tolist() == [0, 10, 895, 30]
    assert trip(0, 10, np.nan, 20).xy_m[:, 0].tolist() == [0, 10, 20]
    lost = trip(0, 10, np.nan, 30)
    assert lost.xy_m[:, 0].tolist() == [0, 10, 20, 30] and lost.observed.tolist() == [True, True, False, True]


@SEEDED
@given(st.integers(0, 2**32), st.floats(0, 6.3))
def test_neither_row_order_nor_heading_matters(seed, angle):
    rng = np.random.default_rng(seed)
    time_s = np.cumsum(rng.choice([1, 2, 3, 5, 40], 50))
    path = 200 * np.exp(1j * time_s / 30) + 3 * time_s
    turned, order = path * np.exp(1j * angle), rng.permutation(50)
    (plain,), (other,) = (
        clean(time_s, path.real, path.imag),
        clean(time_s[order], turned.real[order], turned.imag[order]),
    )
    np.testing.assert_allclose(other.xy_m @ [1, 1j], plain.xy_m @ [1, 1j] * np.exp(1j * angle), atol=1e-6)
    np.testing.assert_array_equal(other.observed, plain.observed)


STEPS_S = st.sampled_from([0, 0.1, 1, 1, 1, 3, 7, 400, -1, -3599, 3601, 20 * YEAR_S, -20 * YEAR_S])
STEPS_M = st.sampled_from([0, 0, 1, 10, 10, 30, -30, 500, 1e9, -1e9])


@SEEDED
@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(STEPS_S, STEPS_M), min_size=1, max_size=40), st.sampled_from(["", "a"]))
def test_any_fixes_give_whole_trips_or_problems(moves, label):
    trips, fates = cleaned_rows(*np.cumsum(moves, axis=0).T, label=label)
    assert fates.total() == len(moves) and min(fates.values()) > 0
    assert ("used" in fates) == any(not trip.problem for trip in trips)
    assert trips and len({trip.name for trip in trips}) == len(trips)
    for trip in trips:
        assert len(trip.xy_m) == len(trip.observed) <= 48 * 3600 + 1
        assert trip.problem or (np.isfinite(trip.xy_m).all() and not trip.xy_m[0].any())
