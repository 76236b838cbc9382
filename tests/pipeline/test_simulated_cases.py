"""The hard cases of a simulated table, each found again in the rows that were written."""

import numpy as np
import pandas as pd
import pytest
from pyproj import Geod

from pipeline.readers import open_folders
from pipeline.simulator import simulate

QUIET = {"layout": "table", "jobs": 1, "progress": False}
GEOD = Geod(ellps="WGS84")
DOORSTEP_M = 60


class Simulated:
    def __init__(self, folder, **settings):
        self.folder = simulate(folder / "fleet", **QUIET | settings)
        self.drivers = pd.read_json(self.folder / "truth.json").set_index("driver")
        self.fixes = pd.read_csv(self.folder / "trips.csv", engine="pyarrow")
        by_trip = self.fixes.groupby(["driver", "trip"])
        self.trips = by_trip.first().join(by_trip[["lat", "lon"]].last().add_prefix("end_"))
        self.trips["person"] = self.drivers.people.explode().to_numpy()

    def of_kind(self, kind):
        drivers = self.drivers[self.drivers.kind == kind]
        assert len(drivers)
        return [(truth, self.trips.loc[driver]) for driver, truth in drivers.iterrows()]


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    return Simulated(tmp_path_factory.mktemp("book"), drivers=20, trips=60)


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    return Simulated(tmp_path_factory.mktemp("honest"), drivers=3, trips=140, foreign_share=0, life_changes=1)


def ends(trips):
    return np.r_[trips[["lon", "lat"]], trips[["end_lon", "end_lat"]]]


def metres_from(place, places):
    return GEOD.inv(*np.broadcast_to(place, places.shape).T, *places.T)[2]


def home(trips):
    places = ends(trips)
    return max(places, key=lambda place: (metres_from(place, places) < DOORSTEP_M).sum())


def share_at(place, trips):
    return (metres_from(place, ends(trips)) < DOORSTEP_M).reshape(2, -1).any(axis=0).mean()


def local_dates(truth, trips):
    return trips.time.dt.tz_convert(truth.zone).dt.strftime("%Y-%m-%d")


def test_the_cases_come_in_their_shares_and_the_two_truths_agree(book):
    counts = {"shared": 4, "handover": 2, "strangers": 6, "clean": 4, "move": 1, "new_job": 2, "holiday": 1}
    assert book.drivers.kind.value_counts().to_dict() == counts
    own = pd.read_csv(book.folder / "truth.csv").own
    assert own.tolist() == (book.trips.person == "owner").tolist()
    assert 1 - own.mean() == pytest.approx(book.drivers.foreign_share.mean()) == pytest.approx(0.1, abs=0.005)
    assert book.drivers.second_driver.tolist() == ["second" in people for people in book.drivers.people]


def test_the_truth_is_not_read_as_trips(book, tmp_path):
    assert len(open_folders(book.folder, workspace=tmp_path)) == 20


def test_towns_lie_far_apart_and_some_have_one_customer(book):
    assert book.drivers.town.value_counts().tolist() == [9, 5, 4, 1, 1]
    places = book.trips.groupby("driver")[["lon", "lat"]].median().to_numpy()
    for place, town in zip(places, book.drivers.town, strict=True):
        near = book.drivers.town.to_numpy() == town
        assert metres_from(place, places[near]).max() < 25_000 and metres_from(place, places[~near]).min() > 300_000


def test_times_are_utc_and_people_drive_by_their_own_clocks(book):
    assert str(book.fixes.time.dt.tz) == "UTC" and book.drivers.zone.nunique() == 5
    assert not book.fixes.duplicated(["driver", "time"]).any()
    for driver, zone in book.drivers.zone.items():
        assert book.trips.loc[driver].time.dt.tz_convert(zone).dt.hour.between(4, 21).mean() > 0.9


def test_strangers_are_local_and_some_leave_from_the_doorstep(book):
    at_home = {"doorstep": [], "stranger": []}
    for _, trips in book.of_kind("strangers"):
        address = home(trips[trips.person == "owner"])
        assert metres_from(address, ends(trips)).max() < 45_000
        for person, theirs in trips[trips.person != "owner"].groupby("person"):
            at_home[person] += [share_at(address, theirs)] * len(theirs)
    assert np.mean(at_home["doorstep"]) > 0.85  # a long way home is cut off
    assert np.mean(at_home["stranger"]) < 0.1


def test_a_second_driver_shares_the_home_and_repeats_places_of_their_own(tmp_path):
    fleet = Simulated(tmp_path, drivers=2, trips=160, shared_cars=1, foreign_share=0.4, mixed_loggers=0)
    for _, trips in fleet.of_kind("shared"):
        owner, second = trips[trips.person == "owner"], trips[trips.person == "second"]
        assert len(owner) + len(second) == 160 and share_at(home(owner), second) > 0.4
        visits = [(share_at(place, second), share_at(place, owner)) for place in ends(second)]
        assert any(theirs > 0.08 and owners == 0 for theirs, owners in visits)


def test_after_a_handover_the_owner_drives_no_more(book):
    for truth, trips in book.of_kind("handover"):
        assert ((local_dates(truth, trips) >= truth.since) == (trips.person == "second")).all()


@pytest.mark.parametrize(("kind", "same_home"), [("move", False), ("new_job", True), ("holiday", False)])
def test_a_change_of_life_brings_new_places_and_no_other_driver(honest, kind, same_home):
    for truth, trips in honest.of_kind(kind):
        days = (pd.to_datetime(local_dates(truth, trips)) - pd.Timestamp(truth.since)).dt.days
        before, after = trips[days < 0], trips[days.between(0, 6 if kind == "holiday" else 999)]
        assert set(trips.person) == {"owner"}
        assert (share_at(home(before), after) > 0.2) == same_home
        assert any(share_at(place, after) > 0.1 and share_at(place, before) == 0 for place in ends(after))
        if kind == "holiday":
            assert share_at(home(before), trips[days >= 14]) > 0.2


def test_loggers_differ_and_some_change_halfway(book):
    assert book.drivers.loggers.map(len).value_counts().to_dict() == {1: 17, 2: 3}
    for driver, fixes in book.fixes.groupby("driver"):
        found = []
        for _, trip in fixes.sort_values("time").groupby("trip", sort=False):
            decimals = 5 if trip.lat.round(5).equals(trip.lat) else 6
            found.append({"interval_s": trip.time.diff().median().seconds, "decimals": decimals})
        changes = [now for last, now in zip([None, *found], found, strict=False) if now != last]
        assert changes == book.drivers.loggers[driver]


def test_the_recorded_speed_agrees_with_the_positions(book):
    assert book.fixes.speed_kmh.dtype == int and 0.1 < (book.fixes.speed_kmh == 0).mean() < 0.35
    for _, fixes in book.fixes.groupby("driver"):
        seconds = fixes.time.diff().dt.total_seconds().to_numpy()[1:]
        speed_kmh = fixes.speed_kmh.rolling(2).mean().to_numpy()[1:]
        moving = (np.diff(fixes.trip) == 0) & (speed_kmh > 20)
        ratio = speed_kmh[moving] / (3.6 * GEOD.line_lengths(fixes.lon, fixes.lat) / seconds)[moving]
        assert np.median(ratio) == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize(
    ("settings", "shares"),
    [
        ({"household": True}, [0.1] * 4),
        ({"household": True, "shared_cars": 0.5}, [0, 0, 0.2, 0.2]),
        ({"household": True, "clean_cars": 0.75}, [0, 0, 0, 0.4]),
        ({"foreign_share": 0}, [0] * 4),
        ({"foreign_share": 0.5}, [0.5] * 4),
    ],
)
def test_the_foreign_share_is_the_fleets(tmp_path, settings, shares):
    fleet = Simulated(tmp_path, drivers=4, trips=10, **settings)
    assert sorted(fleet.drivers.foreign_share) == pytest.approx(shares)
    assert "household" not in settings or set(fleet.trips.person) == {"owner", "second"}


def test_every_case_can_be_turned_off_from_the_command_line(cli, tmp_path):
    shares = ["--shared-cars", "--handovers", "--clean-cars", "--life-changes", "--doorstep-share", "--mixed-loggers"]
    off = [word for flag in shares for word in (flag, 0)] + ["--towns", 1, "--no-speed"]
    assert cli("simulate", "--drivers", 6, "--trips", 10, "--layout", "table", "--output", "fleet", *off)[0] == 0
    drivers = pd.read_json(tmp_path / "fleet" / "truth.json")
    assert set(drivers.people.explode()) == {"owner", "stranger"} and drivers.town.nunique() == 1
    assert drivers.loggers.tolist() == [[{"interval_s": 1, "decimals": 6}]] * 6
    assert list(pd.read_csv(tmp_path / "fleet" / "trips.csv")) == ["driver", "trip", "time", "lat", "lon"]
