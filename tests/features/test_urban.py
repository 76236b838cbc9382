import numpy as np
import pytest

from features.paper.heatmap import heatmap
from features.paper.urban import capped_series, urban_windows, window_signals, window_statistics
from features.trips.ragged import Ragged
from features.trips.signals import signals


def track(speeds_mps, headings_deg=0):
    steps = np.asarray(speeds_mps) * np.exp(1j * np.radians(headings_deg))
    position = np.r_[0, steps.cumsum()]
    return np.c_[position.real, position.imag]


def driven(*tracks, unobserved=()):
    xy_m = Ragged.of(tracks)
    return signals(xy_m, ~np.isin(np.arange(len(xy_m.values)), unobserved))


def test_acceleration_and_angle_are_capped_as_in_the_paper():
    series = capped_series(driven(track([5, 5, 9, 8, 4, 2], [0, -10, 35, 205, 205, 295])))
    assert np.isnan(series[:2]).all()
    expected = [[18, 0, 0.173648], [32.4, 3, 0.5], [28.8, -1, 0.5], [14.4, -3, 0], [7.2, -2, 0]]
    np.testing.assert_allclose(series[2:], expected, atol=1e-6)


def test_pulling_away_from_rest_is_no_turn():
    assert capped_series(driven(track([0, 0, 3.5], 225)))[-1].tolist() == pytest.approx([12.6, 3, 0])


def test_listing_1_drops_idling_and_fast_seconds_and_flattens_those_at_the_cap():
    # 1.8 km/h is idling, 50.4 km/h is at the cap, and 54 km/h is too fast.
    windows = urban_windows(driven(track([0, 0.5, 1, 5, 10, 14, 15, 13, 12, 11], [0] * 5 + [10] * 5)), 5)
    assert windows.seconds.tolist() == [[3, 4, 5, 6, 8]]
    expected = [[3.6, 0.5, 0], [18, 3, 0], [36, 3, 0], [50, 0, 0], [46.8, -2, 0]]
    np.testing.assert_allclose(windows.series[0], expected, atol=1e-6)


def test_a_window_needs_180_urban_seconds_of_one_trip():
    # A trip's first step has no acceleration, so 180 steps are one too few.
    windows = urban_windows(driven(track([10] * 180), track([10] * 181), track([20] * 400), track([5] * 400)))
    assert windows.trips.tolist() == [1, 3]
    assert windows.series.shape == (2, 180, 3)
    assert windows.series[:, :, 0].mean(axis=1).tolist() == [36, 18]


def test_filled_in_seconds_are_not_driving():
    assert urban_windows(driven(track([10] * 12), unobserved=[4, 5]), 5).seconds.tolist() == [[2, 3, 8, 9, 10]]


def test_means_and_sample_deviations():
    series = np.array([[[10, -1, 0], [20, 0, 0], [30, 1, 0.3]]])
    np.testing.assert_allclose(window_statistics(series), [[20, 0, 0.1, 10, 1, 0.03**0.5]])


def test_a_windows_signals_hold_its_own_steps_and_no_jolt_at_a_cut():
    s = driven(track([9, 10, 11, 16, 20, 16, 13, 12, 7, 7], [0, 0, 0, 20, 40, 60, 90, 90, 90, 90]))
    alone = window_signals(s, urban_windows(s, 4).seconds)
    nan = np.nan
    np.testing.assert_allclose(alone.speed_mps, [nan, 10, 11, nan, nan, 13, 12])
    np.testing.assert_allclose(alone.acceleration_mps2, [nan, nan, 1, nan, nan, nan, -1])
    assert np.nanmax(np.abs(alone.turn_rad)) == 0


def test_heatmap_shares_the_seconds_between_5_and_20_kmh():
    # On the map: 7.2 km/h steady twice, 11.2 km/h at +1.1 m/s², and 14.4 km/h at -4, capped to -3.
    shares = heatmap(driven(track([2, 2, 2, 3.1, 8, 4, 1])))
    assert shares.shape == (15, 21)
    assert {tuple(cell): shares[tuple(cell)] for cell in np.argwhere(shares)} == {
        (2, 10): 0.5,
        (6, 14): 0.25,
        (9, 0): 0.25,
    }


def test_heatmap_is_blank_without_slow_driving():
    assert np.isnan(heatmap(driven(track([20] * 50)))).all()
