"""What is read is a drive that a car could make."""

import numpy as np
import pytest

from features.trips.trip import POSITION, Logging
from pipeline.readers.cleaning import untimed_trip
from tests.pipeline.readers.logs import PATH, T, assert_is_the_drive, cleaned, noise, one_trip, path_at, steps_m


def there_and_back(parked_s, wander):
    time_s = np.r_[T[::5], 600 + parked_s, 605 + parked_s[-1] + T[::5]]
    return time_s, np.r_[PATH[::5], PATH[-1] + wander, PATH[::-5]]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("masts", [0, 0.05])
@pytest.mark.parametrize(("interval_s", "wander_m"), [(1, 5), (10, 25), (60, 10), (60, 40), (600, 25), (3600, 25)])
def test_a_parked_tracker_makes_no_trips(interval_s, wander_m, masts, seed):
    parked_s = np.arange(interval_s, 8 * 3600, interval_s)
    wander = noise(len(parked_s), wander_m, seed)
    at_mast = np.random.default_rng(seed).random(len(wander)) < masts
    wander[at_mast] = np.resize([1500, 900j, -700 - 2000j], at_mast.sum())
    trips, fates = cleaned(*there_and_back(parked_s, wander))
    assert len(trips) == 2 and fates["parked"] > 0.95 * len(parked_s)
    assert [len(trip.xy_m) for trip in trips] == pytest.approx([601, 601], abs=40)


def test_a_mast_that_is_held_makes_no_trip():
    parked_s = np.arange(60, 7200, 60)
    assert len(cleaned(*there_and_back(parked_s, noise(119, 10) + 1500 * (abs(parked_s - 3000) < 500))).trips) == 2


def test_wander_within_one_named_trip_is_not_driving():
    parked_s = np.arange(5, 1200, 5)
    (trip,), fates = cleaned(*there_and_back(parked_s, noise(239, 10)), label="a")
    assert fates["parked"] > 230 and not trip.observed[620:1780].any()
    assert cleaned(*there_and_back(parked_s, np.zeros(239)), label="a").fates == {"used": 481}


def test_a_log_that_only_wanders_is_no_trip():
    trips, fates = cleaned(10 * T[:200], noise(200, 25), label="a")
    assert "parked" in trips[0].problem and fates == {"parked": 200}


def test_a_jam_and_a_short_errand_are_driving():
    time_s = np.arange(0, 3000.0, 5)
    assert len(one_trip(time_s, np.interp(time_s, [0, 300, 2700, 3000], [0, 3000, 3600, 6600])).xy_m) == 2996
    errand = np.interp(time_s, [1400, 1450, 1500], [0, 500, 0])
    assert steps_m(one_trip(time_s, errand)).sum() == pytest.approx(1000, rel=0.02)


@pytest.mark.parametrize(("accuracy_m", "fault"), [(np.inf, "invalid"), (900, "inaccurate"), (8, "far off")])
def test_mast_fixes_in_a_sparse_track(accuracy_m, fault):
    at_mast = np.isin(T[::30], [150, 390])
    trips, fates = cleaned(T[::30], PATH[::30] + 1500j * at_mast, accuracy_m=np.where(at_mast, accuracy_m, 8))
    assert fates == {"used": 19, fault: 2}
    assert steps_m(trips[0]).sum() == pytest.approx(np.abs(np.diff(PATH)).sum(), rel=0.02)


def test_accuracy_is_judged_against_the_receivers_best():
    assert cleaned(T, PATH, accuracy_m=65).fates == {"used": 601}
    assert "invalid" in one_trip(T, PATH, accuracy_m=np.inf).problem


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("late_s", "tick_s"), [(0.2, 0.001), (0.9, 0.001), (1.4, 0.001), (0.3, 1)])
def test_uneven_stamps_are_no_braking(late_s, tick_s, seed):
    stamps_s = np.maximum.accumulate(T + 0.85 + np.random.default_rng(seed).uniform(0, late_s, len(T)))
    trip = one_trip(stamps_s // tick_s * tick_s, PATH)
    assert_is_the_drive(trip)
    assert trip.observed.mean() > 0.95 and trip.logging[POSITION].interval_s == 1


@pytest.mark.parametrize("extra_s", [-0.15, 0.15, 0.45])
def test_an_extra_fix_among_late_stamps(extra_s):
    time_s = np.sort(np.r_[T, 200 + extra_s])
    assert_is_the_drive(one_trip(time_s + np.random.default_rng(0).uniform(0, 0.14, 602), path_at(time_s)), 1)


@pytest.mark.parametrize("tick_s", [0.001, 1])
@pytest.mark.parametrize("row_s", [0.3, 0.6, 0.9, 1.1, 1.3, 2.2])
def test_an_app_that_writes_the_latest_fix_at_its_own_pace(row_s, tick_s):
    stamps_s = np.cumsum(row_s * np.random.default_rng(0).uniform(0.9, 1.1, int(600 / row_s)))
    trip = one_trip(stamps_s // tick_s * tick_s, (PATH + noise(601, 0.05))[stamps_s.astype(int).clip(max=600)])
    assert_is_the_drive(trip, 2.5)
    assert trip.observed.mean() > 0.9


def test_fixes_at_truly_uneven_times_keep_them():
    time_s = np.r_[0, np.cumsum(np.random.default_rng(0).uniform(0.6, 1.4, 590)).round(3)]
    np.testing.assert_allclose(steps_m(one_trip(time_s, path_at(time_s)))[:570], np.abs(np.diff(PATH))[:570], atol=0.15)


@pytest.mark.parametrize(("decimals", "interval_s"), [(4, 1), (4, 2), (4, 3), (4, 5), (5, 1)])
def test_coarse_positions_are_no_braking(decimals, interval_s):
    trip = one_trip(T[::interval_s], PATH[::interval_s], decimals=decimals)
    assert_is_the_drive(trip)
    assert trip.observed.mean() > 0.9


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("noise_m", "while_driving"), [(0.3, 0), (1, 0), (0.3, 1), (1.5, 1)])
def test_noise_at_a_standstill_is_one_stop(noise_m, while_driving, seed):
    path = np.r_[PATH, np.full(120, PATH[-1]), PATH[-1] + PATH]
    shaken = np.r_[np.full(601, while_driving), np.ones(120), np.full(601, while_driving)]
    moving = steps_m(one_trip(np.arange(len(path)), path + shaken * noise(len(path), noise_m, seed))) > 0.5
    assert not moving[606:716].any() and moving[20:580].all() and moving[740:-20].all()


def test_clean_positions_stay_as_they_are():
    np.testing.assert_allclose(steps_m(one_trip(T, PATH)), np.abs(np.diff(PATH)), rtol=0.004, atol=0.02)


@pytest.mark.parametrize(("decimals", "step_m"), [(4, 11), (5, 1.1), (6, 0.11), (12, 0)])
@pytest.mark.parametrize("interval_s", [0.1, 1, 3, 10])
def test_how_positions_were_logged(interval_s, decimals, step_m):
    time_s = np.arange(100, 160, interval_s)
    late_s = np.random.default_rng(0).uniform(0, interval_s / 20, len(time_s))
    logging = one_trip(time_s + late_s, 3 * path_at(time_s), decimals=decimals).logging[POSITION]
    assert logging.resolution == step_m and (logging.interval_s == interval_s or step_m > 30 * interval_s)


def test_how_untimed_positions_were_logged():
    assert untimed_trip("a", np.array([PATH.real, PATH.imag]).round(1)).logging == {POSITION: Logging(1, 0.1)}
