import json
import struct
from datetime import timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.errors import InputError
from pipeline.readers.values import distinct, numbers
from tests.pipeline.readers.drives import XY, assert_is_the_drive, drive, gpx, names, read, read_text, write

ROWS = drive(driver="007", trip="01")
TEXT = ROWS.to_csv(index=False)
HEADER, BODY = TEXT.split("\n", 1)
SEEDED = settings(max_examples=60, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + ROWS.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n"),
        ROWS.to_csv(sep="\t", quoting=1, lineterminator="\r"),
        ROWS.assign(note='a "long",\nstory').to_csv(index=False),
        "Trip report, lat and lon\nPeriod:,March\n,,,,\n\n" + TEXT + ",,,,\n\nTotal,,,0,630\nEnd of report\n",
        HEADER + "\n" + BODY.replace("\n", ",\n"),
        TEXT.replace(",", ", "),
        TEXT.replace("\n007", '\n"007', 1),
        TEXT.encode("utf-16"),
        TEXT + HEADER + "\n",
        TEXT + ",,Total,0,63\n",
        HEADER + "\n-,[-],,deg,deg\n" + BODY,
        "User ID,TripNo,GPS Time (UTC),Latitude [deg],LONGITUDE_deg\n" + BODY,
        "uid,tid,datetime,lat,lng\n" + BODY,
        "user_id,tripleg_id,tracked_at,latitude,longitude\n" + BODY,
        "obj_id,traj_id,t,lat,lon\n" + BODY,
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    fleet = read(write(tmp_path, {"log.csv": text}) / "log.csv")
    assert list(fleet) == ["007"] and list(fleet["007"]) == ["01"]
    assert_is_the_drive(fleet["007"]["01"])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "-1.234,5", "1 234,5", "n/a"], [1.5, -1234.5, 1234.5, np.nan]),
        (["1,234.5", "1,234", "2.5", "\u22121e1"], [1234.5, 1234, 2.5, -10]),
        (["999", "1,001"], [999, 1001]),
        (["48,101", "48,102"], [48.101, 48.102]),
        (["48,101", "48,1", "48"], [48.101, 48.1, 48]),
        (["11.5 W", "48.1°N", "S3", ""], [-11.5, 48.1, -3, np.nan]),
    ],
)
def test_numbers(cells, expected):
    np.testing.assert_array_equal(numbers(pa.array(cells)), expected)


def test_ids_of_other_types():
    assert distinct(pa.array([7.0, np.nan]))[1] == ["7", ""]
    assert distinct(pa.array([bytes(15) + b"\7"], pa.uuid()))[1][0] == "00000000-0000-0000-0000-000000000007"


def test_columns_can_be_named_or_ignored():
    text = "Fahrer,trip,Zeit,Breite,Länge\n" + BODY
    columns = (("time", "zeit"), ("lat", "Breite"), ("lon", "Länge"), ("trip", ""))
    (trip,) = read_text(text, columns=columns)
    assert trip.name == "20240314T081500"
    assert_is_the_drive(trip)
    assert len(read_text(XY, columns=columns)[0].xy_m) == 3
    with pytest.raises(InputError, match="driver=Farer names no column; found 'Fahrer'"):
        read_text(text, columns=(*columns, ("driver", "Farer")))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,rpm\n1,900\n", "needs columns for latitude and longitude.*found 'time', 'rpm'"),
        ("lat,lon\n1,2\n", "needs a time column"),
        ("time,lat,lon,lat\n1,2,3,4\n", "two columns called 'lat'"),
        ("time,lat,lon\n1,48,1,11,5\n", "more cells than the header"),
        ("time,lat,lon\n1,4806.1,1130.2\n", "latitude within 90"),
        ("time,lat,lon\nnoon,1,2\n", "cannot read 'noon'"),
        ("x,y\n11.5,48.1\n11.5001,48.1\n", "degrees"),
        (ROWS.assign(time="2024-03-14 08:15").to_csv(), "seconds"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(text, cause):
    with pytest.raises(InputError, match=rf"log\.csv: .*{cause}"):
        read_text(text)


def spelled(time_format):
    return drive().assign(time=lambda rows: rows.time.dt.strftime(time_format))


SECONDS = 1_710_404_100 + np.arange(21)


@pytest.mark.parametrize(
    ("rows", "start"),
    [
        (spelled("%Y-%m-%dT%H:%M:%S-05:30"), "13:45:00"),
        (spelled("%Y-%m-%d %H:%M:%S UTC"), "08:15:00"),
        (spelled("%Y%m%dT%H%M%SZ"), "08:15:00"),
        (spelled("%Y%m%d%H%M%S"), "08:15:00"),
        (spelled("%d.%m.%y %H:%M:%S,5"), "08:15:00.500000"),
        (spelled("%m/%d/%Y %I:%M:%S PM"), "20:15:00"),
        (spelled("%B %d, %Y %H:%M:%S"), "08:15:00"),
        (spelled("%a %b %d %H:%M:%S GMT+01:00 %Y"), "07:15:00"),
        (spelled("%H:%M:%S").assign(date="14-Mar-2024"), "08:15:00"),
        (spelled("8%M%S").assign(date="2024/03/14"), "08:15:00"),
        *((drive().assign(time=SECONDS * 1000**power), "08:15:00") for power in range(4)),
        (drive().assign(time=SECONDS / 86_400 + 25_569), "08:15:00"),
    ],
)
def test_spellings_of_time(rows, start):
    for trip in (*read_text(rows), *read(rows)["?table"].values()):
        assert trip.start.isoformat() == f"2024-03-14T{start}+00:00"
        assert_is_the_drive(trip)


def test_times_without_a_date():
    midnight = drive(start="2024-03-14 23:59:50").assign(time=lambda rows: rows.time.dt.time)
    stopwatch = drive().assign(time=1000 * np.arange(21))
    for rows in (midnight, stopwatch.rename(columns={"time": "Timestamp(ms)"})):
        (trip,) = read_text(rows)
        assert trip.start is None
        assert_is_the_drive(trip)
    dated = stopwatch.assign(date="2024-03-14", time=pd.to_timedelta(stopwatch.time, "ms"))
    assert names(dated) == {"?table": ["20240314T000000"]}
    with pytest.raises(InputError, match="milliseconds"):
        read_text(stopwatch)


def test_ambiguous_dates_are_settled_or_refused(tmp_path):
    unsure, sure = spelled("03/04/2024 %H:%M:%S"), spelled("13/04/2024 %H:%M:%S")
    with pytest.raises(InputError, match="'03/04/2024' could be day-first.*--time-format"):
        read_text(unsure)
    assert read_text(unsure, time_format="%m/%d/%Y %H:%M:%S")[0].start.month == 3
    assert read_text(unsure, time_format="%d/%m/%Y")[0].start.month == 4
    assert read(write(tmp_path / "a", {"ann/1.csv": unsure, "ann/2.csv": sure}))["ann"]["1"].start.month == 4
    tables = write(tmp_path / "b", {"1.csv": unsure.assign(driver="ann"), "2.csv": sure.assign(driver="bob")})
    assert names(tables)["ann"] == ["20240403T081500"]
    with pytest.raises(InputError, match="day-first and others"):
        read_text(pd.concat([sure, spelled("04/13/2024 %H:%M:%S")]))


@pytest.mark.parametrize("zone", ["Europe/Berlin", timezone(timedelta(hours=1))])
def test_a_frame_with_points_and_times_in_its_index(zone):
    rows = drive()
    points = [f"POINT ({row.lon} {row.lat})" for row in rows.itertuples()]
    index = pd.DatetimeIndex(rows.time.to_numpy()).tz_localize(zone)
    frame = pd.DataFrame({"geometry": points, "obj_id": pd.Categorical(["a"] * 21), "traj_id": 1.0}, index)
    trip = read(frame)["a"]["1"]
    assert trip.start.isoformat() == "2024-03-14T07:15:00+00:00"
    assert_is_the_drive(trip)


def test_geoparquet_in_a_projected_system(tmp_path):
    rows = drive()
    points = [struct.pack("<BIdd", 1, 1, 1e6 + 10 * t, 0) for t in range(21)]  # Mercator is true at the equator
    geo = json.dumps({"columns": {"geom": {"crs": "EPSG:3857"}}})
    pq.write_table(pa.table({"t": rows.time, "geom": points}, metadata={"geo": geo}), tmp_path / "a.parquet")
    (trip,) = read(tmp_path / "a.parquet")["?a"].values()
    assert_is_the_drive(trip)
    assert np.linalg.norm(trip.world_m[0]) == pytest.approx(6_378_137)


def test_an_untimed_gpx_track_is_reported():
    timed, untimed = read_text(gpx(drive(), drive().drop(columns="time")), "walk.gpx")
    assert_is_the_drive(timed)
    assert untimed.name == "walk-track2" and "no times" in untimed.problem


@SEEDED
@given(st.lists(st.tuples(*[st.integers(-99_999, 99_999)] * 2), min_size=1, max_size=20), st.sampled_from(";\t|"))
def test_the_fast_reader_agrees_with_the_general_one(tmp_path_factory, tenths, separator):
    rows = pd.DataFrame(tenths, columns=["x", "y"]) / 10
    files = {"1.csv": rows, "2.csv": rows.to_csv(index=False, sep=separator, decimal=",")}
    (trips,) = read(write(tmp_path_factory.mktemp("forms"), files)).values()
    for trip in trips.values():
        np.testing.assert_array_equal(trip.xy_m, rows - rows.iloc[0])


@SEEDED
@given(st.sampled_from([TEXT, XY, gpx(drive(3))]), st.data())
def test_no_damage_gets_past_as_a_crash(tmp_path_factory, text, data):
    content = text.encode()
    for _ in range(data.draw(st.integers(1, 4))):
        at, cut = data.draw(st.integers(0, len(content))), data.draw(st.integers(0, 9))
        junk = data.draw(st.binary(max_size=4) | st.sampled_from([b'"', b",", b"\n", b"e308", b"inf", b"9" * 20]))
        content = content[:at] + junk + content[at + cut :]
    root = write(tmp_path_factory.mktemp("damaged"), {f"drivers/1/1.{'gpx' if '<' in text else 'csv'}": content})
    trips = read(root)["1"].values()
    assert trips and all(trip.problem or (len(trip.xy_m) and np.isfinite(trip.xy_m).all()) for trip in trips)
