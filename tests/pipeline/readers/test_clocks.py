from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from pipeline.readers.cleaning.fixes import LOCAL
from tests.pipeline.readers.logs import DETROIT, PATH, START_S, T, assert_is_the_drive, cleaned, one_trip

SPRING_S = datetime(2024, 3, 10, 7, tzinfo=UTC).timestamp()  # when Detroit changed its clocks
AUTUMN_S = datetime(2024, 11, 3, 6, tzinfo=UTC).timestamp()


def on_the_wall(instants_s):
    local = pd.to_datetime(instants_s, unit="s", utc=True).tz_convert("America/Detroit").tz_localize(None)
    return ((local - pd.Timestamp(0)) / pd.Timedelta(seconds=1)).to_numpy()


def spelled_locally(instants_s, path, order=lambda wall_s: slice(None), **options):
    wall_s = on_the_wall(instants_s)
    return cleaned(wall_s[order(wall_s)], path[order(wall_s)], zone=LOCAL, start_s=0, place=DETROIT, **options).trips


def assert_same(trips, others):
    for trip, other in zip(trips, others, strict=True):
        assert (trip.name, str(trip.start), str(trip.end)) == (other.name, str(other.start), str(other.end))
        np.testing.assert_array_equal(trip.xy_m, other.xy_m)


def test_a_trip_has_the_clock_of_its_place_however_it_was_spelled():
    trips = cleaned(T, PATH, place=DETROIT).trips
    assert (trips[0].name, trips[0].start.isoformat()) == ("20240314T040000", "2024-03-14T04:00:00-04:00")
    assert_same(cleaned(T, PATH, place=DETROIT, zone=330).trips, trips)
    assert_same(spelled_locally(START_S + T, PATH), trips)


def test_with_no_place_the_time_stays_as_written():
    speed = 10 + np.sin(T / 9)
    assert one_trip(T, speed_mps=speed, zone=330).start.isoformat() == "2024-03-14T13:30:00+05:30"
    assert one_trip(T, speed_mps=speed, zone=LOCAL).start.isoformat() == "2024-03-14T08:00:00"


@pytest.mark.parametrize("order", [lambda s: slice(None), lambda s: slice(None, None, -1), np.argsort])
@pytest.mark.parametrize("change_s", [SPRING_S, AUTUMN_S])
@pytest.mark.parametrize(
    ("before_s", "duration_s"), [(300, 600), (3900, 600), (-3300, 600), (4000, 8000), (2400, 4800)]
)
def test_local_times_survive_the_changes_of_the_clocks(order, change_s, before_s, duration_s):
    time_s = np.arange(0, duration_s + 1, 5.0)
    instants_s, path = change_s - before_s + time_s, 12 * time_s + 300j * np.sin(time_s / 100)
    trips = spelled_locally(instants_s, path, order)
    assert_same(trips, cleaned(instants_s, path, start_s=0, place=DETROIT).trips)
    assert [trip.end - trip.start for trip in trips] == [timedelta(seconds=duration_s)]


@pytest.mark.parametrize("change_s", [SPRING_S, AUTUMN_S])
@pytest.mark.parametrize("after_s", [1500, 5100])
def test_a_clock_that_never_changes_is_not_made_to(change_s, after_s):
    start_s = on_the_wall([change_s - 1800])[0] + after_s
    assert_is_the_drive(one_trip(T, PATH, zone=LOCAL, start_s=start_s, place=DETROIT))


@pytest.mark.parametrize("hours", [1, 5, 24, 72])
@pytest.mark.parametrize("zone", [0, LOCAL])
def test_whole_hours_between_two_drives_are_no_jump_of_the_clock(hours, zone):
    first, second = cleaned(T + 3600 * hours * (T > 300), PATH, zone=zone).trips
    assert second.start - first.end == timedelta(hours=hours, seconds=1)


@pytest.mark.parametrize("hours", [1, -1])
def test_a_clock_of_no_known_place_may_jump_by_an_hour(hours):
    trip = one_trip(T + 3600 * hours * (T > 400), speed_mps=10 + np.sin(T / 9), zone=LOCAL)
    assert trip.end - trip.start == timedelta(seconds=600) and trip.cleaned == {"clock mended": 200}


def test_a_date_that_does_not_turn_at_midnight():
    trip = one_trip(T - 86_400 * (T >= 400), PATH, start_s=START_S + 16 * 3600 - 400)
    assert_is_the_drive(trip)
    assert trip.cleaned == {"clock mended": 201}
