import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from features.trips.trip import SPEED
from pipeline.errors import InputError
from pipeline.readers import segments, tables
from tests.pipeline.readers.drives import account, assert_is_the_drive, drive, gpx, names, read, read_text, write

D = drive(40)
LATER = drive(40, start="2024-03-14 10:15:00")
BESIDE = D.assign(lat=0.01)
DELAY = pd.to_timedelta(np.arange(41) % 5, "s")
PLACES = D[["lat", "lon"]]
FIRST, SECOND = "20240314T081500", "20240314T101500"
MERCATOR = shapely.points(1e6 + 10 * np.arange(41), 0)  # true to scale at the equator
FEET = {"x": 1e6 + 32.8 * np.arange(41), "y": np.zeros(41)}


@pytest.mark.parametrize(
    "rows",
    [
        D.assign(**{"Trip (km)": D.index // 10}),
        D.assign(trip=D.index / 100),
        D.assign(trip=10 * D.index),
        D.assign(x=np.sin(D.index), y=np.cos(D.index)),
        D.assign(start_time=D.time[0], start_lat=1.0, start_lon=2.0),
        PLACES.assign(timestamp=D.time + DELAY, gps_time=D.time),
        PLACES.assign(serverTime=D.time + DELAY, devicetime=D.time),
        PLACES.assign(timestamp=D.time + DELAY, sample_time=D.time),
        PLACES.assign(timestamp=D.time[0], t=D.time),
        PLACES.assign(
            timestamp=D.time + DELAY, server_date="2024-03-15", gps_date="2024-03-14", gps_time=D.time.dt.time
        ),
        D.assign(time=D.time.dt.strftime("%d.%m.%Y %H.%M.%S")),
        D.assign(time=D.time.dt.strftime("%d/%m/%Y %I:%M:%S a.\xa0m.")),
        D.rename(columns={"time": "bus.timestamp", "lat": "bus.position.latitude", "lon": "bus.position.longtitude"}),
        D[["time"]].assign(latitudeE7=0, longitudeE7=D.lon * 1e7),
        D[["time"]].assign(Coordinates=[f"0.0, {lon:.9f}" for lon in D.lon]),
        D[["time"]].assign(lat="0°0'0\"N", lon=[f"3°0'{(lon - D.lon[0]) * 3600:.6f}\"E" for lon in D.lon]),
        D.assign(lon=60 - D.lon, **{"E/W": "W"}),
        D[["time"]].assign(**FEET, geom=[f"SRID=3857;{point.wkt}" for point in MERCATOR]),
        D[["time"]].assign(**FEET, geom=shapely.to_wkb(shapely.set_srid(MERCATOR, 3857), hex=True, include_srid=True)),
    ],
    ids=lambda rows: ",".join(rows),
)
def test_a_role_needs_the_name_and_the_values(rows):
    (trip,) = read_text(rows)
    assert trip.name == FIRST and trip.start.second == 0
    assert_is_the_drive(trip, 40)


@pytest.mark.parametrize("encoding", ["WKB", "point"])
def test_a_geometry_with_its_system_beats_bare_x_and_y(tmp_path, encoding):
    points = shapely.to_wkb(MERCATOR) if encoding == "WKB" else [{"x": p.x, "y": p.y} for p in MERCATOR]
    geo = json.dumps({"columns": {"g": {"encoding": encoding, "crs": "EPSG:3857"}}})
    pq.write_table(pa.table({"time": D.time, **FEET, "g": points}, metadata={"geo": geo}), tmp_path / "a.parquet")
    assert_is_the_drive(*read(tmp_path / "a.parquet")["?a"].values(), 40)


@pytest.mark.parametrize("spelling", ["%M:%S.0", "%H%M%S"])
def test_clocks_that_roll_over(spelling):
    rows = drive(200, start="2024-03-14 10:58:00")
    assert_is_the_drive(*read_text(rows.assign(time=rows.time.dt.strftime(spelling))), 200)


@pytest.mark.parametrize(
    ("written", "time_format"),
    [
        ("%d/%m/%Y %H:%M:%S Europe/Berlin", "%d/%m/%Y %H:%M:%S %Z"),
        ("%d/%m/%Y %H:%M:%S CET", "%d/%m/%Y %H:%M:%S %Z"),
        ("%b %d %H:%M:%S +0100 %Y", "%b %d %H:%M:%S %z %Y"),
    ],
)
def test_a_format_with_a_zone_shifts_nothing(written, time_format):
    rows = D.assign(time=[f"{time:{written}}" for time in D.time], lat=48.0, lon=D.lon - D.lon[0] + 11)
    (trip,) = read_text(rows, time_format=time_format)
    assert trip.start == datetime(2024, 3, 14, 7, 15, tzinfo=UTC) and trip.start.hour == 8


def swiped(rows, tag, at=0):
    return rows.assign(driver=np.where(rows.index == at, tag, ""))


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([D.assign(trip="NULL"), LATER.assign(trip="NULL")], {"?log": [FIRST, SECOND]}),
        ([D.assign(user="a", tid="JP"), LATER.assign(user="a", tid="JP")], {"a": [FIRST, SECOND]}),
        *(([D.assign(**{name: "a"}), BESIDE.assign(**{name: "b"})], {"a": [FIRST], "b": [FIRST]})
          for name in ("PolicyNo", "customer_ref", "License Plate", "driverUniqueId", "fleet_driver_id")),
        ([D.assign(driver="NA", driver_score=3)], {"NA": [FIRST]}),
        ([swiped(D, "ann", 9).assign(van="v"), LATER.assign(van="v", driver="NULL")], {"ann": [FIRST], "v": [SECOND]}),
        ([swiped(D, "ann").assign(van="v"), swiped(BESIDE, "bob").assign(van="w")], {"ann": [FIRST], "bob": [FIRST]}),
        ([swiped(D, "7").assign(van=1), LATER.assign(van=7, driver="")], {"7": [FIRST], "vehicle 7": [SECOND]}),
        ([swiped(D, "ann").assign(trip=np.where(D.index == 0, "t", ""))], {"ann": ["t"]}),
        ([D.assign(user="a", device=1), BESIDE.assign(user="a", device=2)], {"a": [FIRST, f"{FIRST}-2"]}),
    ],
)  # fmt: skip
def test_whose_the_rows_are(tmp_path, parts, expected):
    path = write(tmp_path, {"log.csv": pd.concat(parts).sort_values("time", kind="stable")}) / "log.csv"
    assert names(path) == expected
    for trips in read(path).values():
        for trip in trips.values():
            assert_is_the_drive(trip, 40)


def test_a_tag_lasts_from_one_batch_into_the_next(monkeypatch):
    monkeypatch.setattr(tables, "BATCH_ROWS", 7)
    assert names(swiped(D, "ann").assign(van="v")) == {"ann": [FIRST]}


def test_two_gpx_tracks_at_once_are_two_trips():
    for trip in (trips := read_text(gpx(D, BESIDE), "two.gpx")):
        assert_is_the_drive(trip, 40)
    assert len(trips) == 2


@pytest.mark.parametrize("marks", [{"valid": ("true", "false")}, {"provider": ("gps", "network")}, {"hdop": (1, 99)}])
def test_a_fix_marked_as_bad_is_left_out(marks):
    ((name, (good, bad)),) = marks.items()
    rows = D.assign(lat=np.where(D.index == 9, 0.0002, 0), **{name: np.where(D.index == 9, bad, good)})
    assert account(rows).rows["used"] == 40
    assert_is_the_drive(*read_text(rows), 40)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (D.assign(lat=4806 + D.index / 100), "degrees and minutes"),
        (D.assign(lat=[f"481.000.{i:03}" for i in D.index]), "decimal point"),
        (D.assign(imei="3.59E+14"), "rounded by a spreadsheet"),
        (D[["time"]].assign(x=np.sin(D.index), y=np.cos(D.index)), "sensor"),
        (D[["time"]].assign(position=[f"[1.5, {lon:.7f}]" for lon in D.lon]), "latitude or longitude first"),
        (D[["time"]].assign(speed_kmh=36, Breite=D.lon + 18, Länge=D.lon), "'Breite', 'Länge' may be positions"),
    ],
)
def test_what_is_ambiguous_is_refused(rows, cause):
    with pytest.raises(InputError, match=cause):
        read_text(rows)


@pytest.mark.parametrize(
    ("name", "unit_mps", "ending"),
    [("speed_kmh", 1 / 3.6, ""), ("Vehicle Speed[km/h]", 1 / 3.6, ""), ("GPS Speed (Meters/second)", 1, "")]
    + [("speedMph", 0.44704, ""), ("Speed", 1 / 3.6, " km/h"), ("sog_knots", 0.514444, "")],
)
def test_speed_alone_takes_its_unit_from_the_name(name, unit_mps, ending):
    speed_mps = 10 + np.arange(41) / 4
    rows = pd.DataFrame({"time": range(41), "speed_limit": 50, "engine_speed": 90 * speed_mps})
    (trip,) = read_text(rows.assign(**{name: [f"{value}{ending}" for value in speed_mps / unit_mps]}))
    assert not len(trip.xy_m)
    np.testing.assert_allclose(trip.recorded[SPEED], speed_mps, atol=1e-3)


def test_speed_beside_positions_in_every_form():
    t = np.arange(121)
    speed_mps = 10 + 5 * np.sin(t / 9)
    x_m = 10 * t - 45 * np.cos(t / 9) + 45
    rows = drive(120).assign(lon=30 + x_m / 111_319.49, speed=3.6 * speed_mps)
    own_rows = rows.assign(lat=rows.lat.where(t % 3 == 0), lon=rows.lon.where(t % 3 == 0))
    track = gpx(rows).split("</trkpt>")
    extended = [f"{p}<extensions><speed>{v}</speed></extensions>" for p, v in zip(track, speed_mps, strict=False)]
    bare = pd.DataFrame({"x": x_m, "y": 0, "speed": speed_mps})
    for content in (rows, own_rows, bare, "</trkpt>".join([*extended, track[-1]])):
        np.testing.assert_allclose(read_text(content)[0].recorded[SPEED], speed_mps, atol=0.05)


def test_channels_that_only_some_files_have(tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "BUFFER_BYTES", 1000)
    pedal = np.arange(41) % 7
    files = {"a.csv": D.assign(driver="ann", trip=1), "b.csv": LATER.assign(driver="ann", trip=2, Pedal=pedal)}
    for root in (write(tmp_path / "tables", files), write(tmp_path / "drivers/ann", files).parent):
        without, with_pedal = read(root, channels=("pedal",))["ann"].values()
        assert not without.recorded
        np.testing.assert_array_equal(with_pedal.recorded["pedal"], pedal)
