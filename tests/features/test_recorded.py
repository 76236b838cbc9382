from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from features.families.table import feature_columns, feature_weights, recorded_table
from features.paper.heatmap import heatmap
from features.paper.urban import urban_windows, window_signals
from features.trips.describe import describe
from features.trips.driving import driving_signals
from features.trips.ragged import Ragged
from features.trips.series import channels
from features.trips.trip import POSITION, SPEED, Trip


def table(channel, *trips):
    """Each trip is (speeds, the channel's readings)."""
    speeds, readings = (Ragged.of([np.asarray(part, np.float32) for part in side]) for side in zip(*trips, strict=True))
    return recorded_table(channel, {channel: readings, SPEED: speeds})


def named(channel, speeds, readings=()):
    return dict(zip(feature_columns(channel), table(channel, (speeds, readings))[0], strict=True))


def drive(seed, seconds=300):
    rng = np.random.default_rng(seed)
    speeds = np.clip(6 + 8 * np.sin(np.arange(seconds) / 9) + rng.normal(0, 0.3, seconds), 0, None)
    return speeds.astype(np.float32), rng.normal(0, 1, seconds).cumsum()


def test_pulling_away_and_stopping_worked_by_hand():
    found = named(SPEED, np.r_[np.zeros(5), 1:13, np.full(20, 12), 10.5:0:-1.5, np.zeros(5)])
    assert found["recorded_mean_speed_3s_after_start_mps"] == 3
    assert found["recorded_mean_speed_2s_before_stop_mps"] == 3
    assert found["recorded_mean_push_at_6_to_8_mps2"] == 1
    assert found["recorded_mean_braking_at_6_to_8_mps2"] == 1.5
    assert np.isnan(found["recorded_mean_push_at_20_to_25_mps2"])


def test_a_channel_worked_by_hand():
    found = named("pedal", [0] * 21 + [10] * 40, [7] * 21 + [20, 24] * 20)
    assert (found["pedal_mean_level_at_rest"], found["pedal_sd_level_at_rest"]) == (7, 0)
    assert found["pedal_mean_level_change_steady"] == found["pedal_median_level_fall"] == 4
    assert found["pedal_mean_level_ripple_1s_steady"] == 2
    assert found["pedal_evenness_level_change_steady"] == found["pedal_share_reversals_level_change_steady"] == 1
    assert found["pedal_level_change_steady_autocorrelation_1"] == -1
    assert found["pedal_mean_level_at_peaks"] == 24


def test_a_pedal_leads_the_acceleration_that_it_causes():
    pedal = np.random.default_rng(0).uniform(-1, 1, 200)
    found = named("pedal", 30 + np.roll(pedal, 2).cumsum(), 50 + 40 * pedal)
    assert found["pedal_acceleration_correlation_2"] == pytest.approx(1, abs=1e-4)
    assert abs(found["pedal_acceleration_correlation_1"]) < 0.2


def test_a_missing_or_dead_channel_is_blank():
    speeds, readings = drive(0)
    trips = [(speeds, []), (speeds, np.full(300, 4)), (speeds, np.full(300, np.nan)), ([], readings), drive(0)]
    assert np.isnan(table("pedal", *trips)).all(axis=1).tolist() == [True] * 4 + [False]
    assert np.isnan(table(SPEED, ([], []))).all()


@given(st.sampled_from([SPEED, "pedal"]), st.integers(0, 999), st.integers(0, 40))
def test_a_trip_owes_nothing_to_its_neighbours(channel, seed, seconds):
    trip, other = drive(seed), drive(seed + 1, seconds)
    np.testing.assert_array_equal(table(channel, other, trip, other)[1], table(channel, trip)[0])


@given(st.sampled_from([2.0**-10, 2.0**12]), st.integers(0, 999))
def test_a_channels_unit_changes_no_order_of_trips(scale, seed):
    trips = [drive(seed + i) for i in range(4)]
    plain, scaled = table("pedal", *trips), table("pedal", *((speeds, scale * level) for speeds, level in trips))
    np.testing.assert_array_equal(plain.argsort(axis=0, kind="stable"), scaled.argsort(axis=0, kind="stable"))


def test_every_column_has_its_own_name_and_a_weight():
    names = []
    for channel in (POSITION, SPEED, "acceleration_mps2", "recorded", "pedal {0} %"):
        assert len(feature_weights(channel)) == len(feature_columns(channel))
        names += feature_columns(channel)
    assert len(set(names)) == len(names)
    assert all("pedal {0} %" in column.meaning for column in feature_columns("pedal {0} %").values())


@pytest.fixture
def mixed(trip_at):
    """One drive round a circle: by positions alone, with a recorded speed as well, and by that speed alone."""
    tracked, speeds = trip_at(50 * np.exp(0.2j * np.arange(300))), np.full(300, 4, np.float32)
    return describe([tracked, replace(tracked, recorded={SPEED: speeds}), Trip("log", recorded={SPEED: speeds})])


def test_recorded_speed_is_preferred_and_positions_give_the_turning(mixed):
    s = driving_signals(mixed)
    middle = s.offsets[:-1] + 100
    np.testing.assert_allclose(s.speed_mps[middle], [100 * np.sin(0.1), 4, 4], atol=0.02)
    np.testing.assert_allclose(s.centripetal_mps2[middle], [2, 0.8, np.nan], atol=0.02)
    assert np.isnan(s.acceleration_mps2[s.offsets[:-1]]).all()


def test_a_trip_without_recorded_speed_is_read_as_if_none_had_it(mixed):
    alone = channels(driving_signals(replace(mixed, recorded={})))
    together = channels(driving_signals(mixed))
    np.testing.assert_array_equal(together[0], alone[0])
    assert together.lengths.tolist() == [297] * 3 and np.isfinite(together.values).all()


def test_the_papers_views_need_no_positions(mixed):
    s = driving_signals(mixed.take(np.array([2])))
    windows = urban_windows(s)
    np.testing.assert_allclose(windows.series, np.broadcast_to([14.4, 0, 0], (1, 180, 3)))
    assert heatmap(s).max() == 1
    assert window_signals(s, windows.seconds).speed_mps[1:].tolist() == [4] * 180
