from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Transformer

from features.trips.copies import among, drive_numbers, representatives
from features.trips.describe import describe
from features.trips.earth import from_world, to_world
from features.trips.splicing import spliced
from features.trips.trip import SPEED, Trip

START = datetime(2024, 3, 4, 8, tzinfo=UTC)
TO_EARTH = Transformer.from_pipeline("+proj=cart +ellps=WGS84")
HOME_M = np.array(TO_EARTH.transform(-83.7, 42.3, 0))


def path(seed, seconds=600):
    rng = np.random.default_rng(seed)
    speed = 12 + 5 * np.sin(np.arange(seconds) / 17 + rng.normal(0, 0.1, seconds).cumsum())
    return np.cumsum(speed * np.exp(1j * rng.normal(0, 0.03, seconds).cumsum()))


def located(z, first=0, last=None, late_s=0):
    world_m = to_world(HOME_M, np.c_[z.real, z.imag][first:last])
    start = START + timedelta(seconds=first + late_s)
    seen = np.ones(len(world_m), bool)
    return Trip("t", from_world(world_m[0], world_m), seen, world_m, start, start + timedelta(seconds=len(seen) - 1))


@given(st.integers(0, 250), st.integers(400, 600), st.floats(0, 6), st.sampled_from([0, 1]))
def test_a_trimmed_turned_and_rounded_shape_is_a_copy(trip_at, first, last, angle, decimals):
    copy = (path(0)[first:last] * np.exp(1j * angle)).round(decimals)
    numbers = drive_numbers(describe([trip_at(z) for z in (path(0), path(1), copy, path(2))]))
    assert numbers[0] == numbers[2] and len(set(numbers)) == 3


def test_a_log_of_speed_is_a_copy_too_and_steady_cruises_are_not():
    speed = np.abs(np.diff(path(0))).astype(np.float32)
    logs = [speed, speed[100:], np.full(500, 30, np.float32), np.full(400, 30, np.float32)]
    numbers = drive_numbers(describe([Trip("t", recorded={SPEED: log}) for log in logs]))
    assert numbers[0] == numbers[1] and len(set(numbers)) == 3


def test_a_drive_cut_elsewhere_is_one_drive_and_its_longest_copy_stands_for_it():
    trips = describe([located(path(0), 0, 200), located(path(0), 150), located(path(1), late_s=50)])
    rows, drive = representatives(trips)
    assert sorted(rows) == [1, 2] and drive[0] == drive[1] != drive[2]


def test_marks_find_a_trimmed_copy_but_not_the_next_car_on_the_road():
    marks = describe([located(path(0)), located(path(0), 7, 590), located(path(0), late_s=20), located(path(1))]).marks
    assert among(marks[1:], marks[0]).tolist() == [True, False, False]


@pytest.mark.parametrize(("cut", "resumed"), [(300, 300), (300, 250), (300, 310)])
def test_parts_are_spliced_into_the_whole(cut, resumed):
    whole, first, second = (describe([located(path(0), *part)]).given() for part in ((), (0, cut), (resumed,)))
    joined = spliced(second, first, 60)
    seen = joined.observed.values
    assert (~seen).sum() == max(resumed - cut, 0) and (joined.instant_s == whole.instant_s).all()
    assert np.abs(joined.track_cm.values - whole.track_cm.values)[seen].max() < 300  # north turns a little on the way
    assert spliced(first, replace(second, instant_s=second.instant_s + 3600), 60) is None
    assert spliced(first, replace(second, origin_m=to_world(HOME_M, np.array([[9e4, 0]]))), 60) is None


@pytest.mark.parametrize(("lat", "lon"), [(42.3, -83.7), (-36.8, 174.8), (0, 0)])
def test_metres_from_an_origin_agree_with_the_ellipsoid(lat, lon):
    world_m = np.column_stack(
        TO_EARTH.transform(lon + np.array([0, 0.4, -0.2]), lat + np.array([0, 0.1, 0.5]), np.zeros(3))
    )
    np.testing.assert_allclose(to_world(world_m[0], from_world(world_m[0], world_m)), world_m, atol=3)
