from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from features.families.summaries import Series
from features.families.table import feature_columns, feature_table
from features.trips.describe import describe
from features.trips.path import paths
from features.trips.ragged import Ragged
from features.trips.signals import signals, steps
from features.trips.trip import POSITION, Trip


def named(*trips):
    """From exact positions: `describe` keeps them to a centimetre."""
    s = signals(Ragged.of([trip.xy_m for trip in trips]), np.concatenate([trip.observed for trip in trips]))
    return dict(zip(feature_columns(), feature_table(s)[-1], strict=True))


def along(speeds):
    return np.r_[0, np.cumsum(speeds)] + 0j


def wander(seed, seconds=300):
    rng = np.random.default_rng(seed)
    speed = np.clip(8 + np.cumsum(rng.normal(0, 0.8, seconds)), 0, 35)
    return np.cumsum(speed * np.exp(1j * np.cumsum(rng.normal(0, 0.06, seconds))))


def test_totals_worked_by_hand(trip_at):
    found = named(trip_at(along([2, 4, 6] + [6] * 30 + [3, 0, 0, 0, 0, 2, 4])))
    assert (found["duration_s"], found["distance_m"], found["displacement_m"]) == (40, 201, 201)
    assert (found["moving_s"], found["stopped_s"], found["stops"]) == (36, 4, 1)
    assert (found["max_acceleration_mps2"], found["max_deceleration_mps2"]) == (2, 3)
    assert found["share_speed_from_6_mps"] == pytest.approx(31 / 36)


def test_cornering_on_a_circle(trip_at):
    found = named(trip_at(50 * np.exp(0.2j * np.arange(60))))
    speed = 100 * np.sin(0.1)
    assert found["median_turn_deg"] == pytest.approx(np.degrees(0.2), rel=1e-4)
    assert found["median_centripetal_mps2"] == pytest.approx(0.2 * speed, rel=1e-4)
    assert found["median_cross_m2ps2"] == pytest.approx(speed**2 * np.sin(0.2), rel=1e-4)
    assert found["median_speed_radius_30_to_60_mps"] == pytest.approx(speed, rel=1e-4)


def test_a_jump_is_filtered_and_hard_braking_is_not(trip_at):
    z = along([27] * 40 + [18, 9, 0, 0])
    z[20] += 300j
    found = named(trip_at(z))
    assert (found["hyperjumps"], found["max_speed_mps"], found["max_deceleration_mps2"]) == (2, 27, 9)
    assert found["distance_m"] == 27 * 40 + 27


@given(st.lists(st.sampled_from([0, 5, 12, 30, 80]), max_size=9))
def test_jumps_match_the_plain_rule(speeds):
    around = [speeds[max(i - 2, 0) : i + 3] for i in range(len(speeds))]
    plain = [v > 75 or 2 * sum(v - u > 10 for u in near) > len(near) for v, near in zip(speeds, around, strict=True)]
    z = along(speeds)
    assert steps(Ragged.of([np.c_[z.real, z.imag]] * 2))[2].tolist() == [False, *plain] * 2


def test_a_filled_gap_is_distance_but_not_driving(trip_at):
    trip = trip_at(along([10] * 100))
    found = named(replace(trip, observed=(np.arange(101) < 30) | (np.arange(101) > 70)))
    assert (found["distance_m"], found["moving_s"]) == (1000, 58)


@given(st.integers(0, 999), st.floats(0, 6.28), st.booleans(), st.floats(-1e4, 1e4))
def test_features_ignore_rotation_mirroring_and_translation(seed, angle, mirror, shift):
    z = wander(seed)
    moved = (z.conj() if mirror else z) * np.exp(1j * angle) + shift
    first, second = (named(Trip("t", np.c_[v.real, v.imag], np.ones(len(z), bool))) for v in (z, moved))
    for name in first:
        assert first[name] == pytest.approx(second[name], abs=1e-3, rel=1e-4, nan_ok=True), name


@given(st.integers(0, 999), st.integers(0, 40))
def test_a_trip_owes_nothing_to_its_neighbours(trip_at, seed, seconds):
    trip, before = trip_at(wander(seed)), trip_at(wander(seed + 1, seconds + 1))
    together = describe([before, Trip("unreadable", problem="no"), trip, before]).features[POSITION][2]
    np.testing.assert_array_equal(together, describe([trip]).features[POSITION][0])


@given(st.lists(st.lists(st.floats(0, 9, width=32) | st.just(np.nan), max_size=12), min_size=1, max_size=4))
def test_summaries_match_numpy(items):
    ragged = Ragged.of([np.array(item, float) for item in items])
    series = Series("s", "s", "", ragged.values, ragged.offsets)
    (quantile,), shares = series.quantiles(30), np.array([c.values for c in series.profile([0, 2, 5])])
    for i, item in enumerate(items):
        if len(known := [v for v in item if not np.isnan(v)]) < 3:
            assert np.isnan(quantile.values[i])
            continue
        assert quantile.values[i] == pytest.approx(np.quantile(known, 0.3))
        assert next(series.means()).values[i] == pytest.approx(np.mean(known))
        assert shares[:, i] == pytest.approx(np.histogram(known, [0, 2, 5, 99])[0] / len(known))


@given(st.integers(0, 999))
def test_path_matches_plain_interpolation(seed):
    rng = np.random.default_rng(seed)
    z = np.cumsum(rng.uniform(7, 15, 80) * np.exp(1j * np.cumsum(rng.normal(0, 0.2, 80))))
    metres = np.r_[0, np.cumsum(np.abs(np.diff(z)))]
    found = paths(Ragged.of([np.c_[z.real, z.imag]]))[0]["at_m"]
    np.testing.assert_allclose(found, np.interp(np.arange(0, metres[-1], 10), metres, z), atol=1e-3)


def test_a_far_jump_adds_no_road():
    z = along([10] * 50 + [5e6] + [10] * 50)
    assert len(paths(Ragged.of([np.c_[z.real, z.imag]]))[0]) == 100


def test_short_and_parked_trips_are_unusable(trip_at):
    jitter = np.random.default_rng(0).normal(0, 2, 300) + 0j
    jitter[100] += 500
    trips = describe([trip_at(along([10] * 5)), trip_at(jitter), trip_at(along([10] * 40))])
    assert trips.usable.tolist() == [False, False, True]
    assert [note.split(":")[0] for note in trips.note] == ["too short", "parked", ""]
