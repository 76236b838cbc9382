import gzip
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pipeline
from pipeline.errors import InputError
from pipeline.readers import archive, text
from pipeline.runtime.files import write_table
from tests.pipeline.readers.drives import XY, account, assert_is_the_drive, drive, names, read, read_text, write

HEADER, *LINES = drive(40, memo="ok").to_csv(index=False).splitlines()
BAD_LINES = [
    "",
    "\0" * 140_000,
    "x" * 140_000,
    '"',
    'a,"b',
    "1,2,3,4,5,6",
    ",,,",
    HEADER,
    "Total,,,9",
    ",Total,7,9",
    "\xff\1\2",
    LINES[3],
]


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(st.integers(5, 40), st.sampled_from(BAD_LINES), max_size=5), st.booleans(), st.booleans())
def test_every_row_has_one_fate_and_a_bad_line_costs_no_other(tmp_path_factory, bad, in_folder, small_batches):
    lines = [each for i, line in enumerate(LINES) for each in ([bad[i], line] if i in bad else [line])]
    root = write(tmp_path_factory.mktemp("rows"), {"drivers/ann/1.csv": "\n".join([HEADER, *lines, ""])})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "SAMPLE_CHARACTERS", 300 if small_batches else text.SAMPLE_CHARACTERS)
        rows = account(root if in_folder else root / "drivers/ann/1.csv").rows
    assert rows.total() == len(lines) and rows["used"] == len(LINES)


@pytest.mark.parametrize(
    "memos",
    [{5: '"late', 30: '"early'}, {5: '"a', 6: 'b"'}, {9: "y" * 2_000_000}, {9: "4 Elm Way, Northam"}]
    + [dict.fromkeys(range(41), "12, Elm Way, Northam")],
    ids=["stray quotes", "on neighbours", "huge cell", "one address", "all addresses"],
)
@pytest.mark.parametrize("order", [["memo", "time", "lat", "lon"], ["time", "lat", "lon", "memo"]])
def test_odd_text_in_an_unused_column_costs_nothing(memos, order):
    rows = drive(40).assign(memo=[memos.get(i, "ok") for i in range(41)])[order].astype(str)
    (trip,) = read_text("\n".join(map(",".join, [order, *rows.to_numpy()])))
    assert_is_the_drive(trip, 40)


def test_decimal_commas_are_not_taken_for_an_address():
    with pytest.raises(InputError, match="more cells"):
        read_text("time,lat,lon,place\n1,48,1,11,5,Elm\n2,48,2,11,6,Elm\n")


def test_bare_positions_are_counted(tmp_path):
    write(tmp_path, {"ann/1.csv": XY, "ann/2.csv": XY + "\n9.0,12.0\n"})
    assert account(tmp_path).rows == {"used": 7, "empty": 1}


def test_files_that_hold_no_trips_are_named(tmp_path):
    shaking = pd.DataFrame({"time": range(30), "x": np.sin(range(30)), "y": np.cos(range(30)), "z": 9.8})
    files = {"a.csv": drive(), "b.txt": drive(), "accel.csv": shaking, "notes.txt": "ring back", "c.json": "[{}]"}
    write(tmp_path / "drivers/ann", files)
    assert names(tmp_path) == {"ann": ["a", "b"]}
    passed = {file.rpartition("/")[2]: why for file, why in account(tmp_path).passed_over}
    assert passed.keys() == {"accel.csv", "notes.txt", "c.json"}
    assert "sensor" in passed["accel.csv"] and passed["c.json"] == "is JSON"


@pytest.mark.parametrize(("log", "kind"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")])
def test_a_table_that_keeps_deleted_rows_is_refused(tmp_path, log, kind):
    with pytest.raises(InputError, match=kind):
        read(write(tmp_path, {"part.parquet": drive(), log: "{}"}))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[{"lat": 1}]', "is JSON; export"),
        ("$GPRMC,081500,A,4806.0,N\n", "NMEA"),
        ('<?xml version="1.0"?><kml>', "KML"),
        (drive().to_csv(header=False), "no header"),
        ('time,route\n1,"[[1,2],[3,4]]"\n', "one row a fix"),
    ],
)
def test_an_unsupported_file_is_named_for_what_it_is(content, cause):
    with pytest.raises(InputError, match=cause):
        read_text(content, "export.dat")


def test_a_name_is_one_driver_however_it_is_encoded(tmp_path):
    rows = drive(driver="Jürgen Voß")
    parts = {
        "a.csv": rows[:5].to_csv(index=False).encode("cp1252"),
        "b.csv": rows[5:10].to_csv(index=False).encode("utf-16"),
        "c.csv": rows[10:].assign(driver="Ju\u0308rgen\xa0Voß\xa0"),
    }
    (trip,) = read(write(tmp_path, parts))["Jürgen Voß"].values()
    assert_is_the_drive(trip)


def test_names_in_a_zip_from_windows(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "fleet.zip", "w") as packed:
        for name in ("M1ller", "M2ller"):
            packed.writestr(f"{name}/1.csv", XY)
    path.write_bytes(path.read_bytes().replace(b"M1ll", b"M\x81ll").replace(b"M2ll", b"M\x94ll"))
    assert names(path) == {"Möller": ["1"], "Müller": ["1"]}


def test_a_workbook_with_a_cover_sheet(tmp_path):
    def sheet(name, rows):
        cell = '<t:table-cell o:value-type="string"><x:p>{}</x:p></t:table-cell>'
        body = "".join(f"<t:table-row>{''.join(map(cell.format, row))}</t:table-row>" for row in rows)
        return f'<t:table t:name="{name}">{body}</t:table>'

    rows = drive(driver="007")
    body = sheet("Cover", [["Route report"]]) + sheet("Fixes", [list(rows), *rows.to_numpy()])
    for short, prefix in (("t:", "table:"), ("o:", "office:"), ("x:", "text:")):
        body = (
            body.replace(f"<{short}", f"<{prefix}")
            .replace(f"</{short}", f"</{prefix}")
            .replace(f" {short}", f" {prefix}")
        )
    with zipfile.ZipFile(path := tmp_path / "report.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f"<office:spreadsheet>{body}</office:spreadsheet>")
    assert_is_the_drive(read(path)["007"]["20240314T081500"])
    assert [file for file, _ in account(path).passed_over] == ["report.ods, sheet Cover"]


def test_packed_files_have_a_limit_on_expansion(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "ALWAYS_ALLOWED_BYTES", 100_000)
    monkeypatch.setattr(text, "BATCH_CHARACTERS", 50_000)
    write(tmp_path, {"a.csv.gz": gzip.compress(b"x,y\n" + b"0,0\n" * 500_000)})
    pq.write_table(pa.table({"x": np.zeros(500_000), "y": np.zeros(500_000)}), tmp_path / "rows.parquet")
    words = pa.DictionaryArray.from_arrays(np.zeros(1000, np.int32), ["a" * 10_000])
    pq.write_table(pa.table({"x": range(1000), "y": range(1000), "trip": words}), tmp_path / "words.parquet")
    for name in ("a.csv.gz", "rows.parquet", "words.parquet"):
        with pytest.raises(InputError, match=f"{name}: expands to over 200 times"):
            read(tmp_path / name)


@pytest.mark.parametrize("name", ["s.csv", "s.csv.gz", "s.gz", "s.parquet", "s.PARQUET", "s.xlsx", "s.gpx", "s"])
def test_a_submission_is_read_as_it_was_written(tmp_path, name):
    ids = ["=a_1", "Müller, J_2", 'b"\nc_3', "007_4"]
    write_table(pd.DataFrame({"driver_trip": ids, "prob": [0.9, 0.8, 0.1, 0.85]}), tmp_path / name)
    write_table(pd.DataFrame({"driver_trip": ids, "own": [1, 1, 0, 0]}), tmp_path / "truth.csv")
    assert pipeline.evaluate_submission(tmp_path / name, tmp_path / "truth.csv").table["auc"][0] == 0.75


def test_a_column_that_may_name_the_driver_is_noticed():
    two = pd.concat([drive(Fahrer="a", gear=[1, 2, 3] * 7), drive(start="2024-03-15", Fahrer="b", gear=2)])
    with pytest.raises(InputError, match="'Fahrer' may; say which with --columns driver=NAME"):
        account(two).check_no_driver_column(2, ["1", "2"])
    with pytest.raises(InputError, match="'Nr' may"):
        account(drive(Nr=17)).check_no_driver_column(1, ["17"])
    account(drive(Fahrer="z", ignition=1)).check_no_driver_column(1, ["1"])
    account(two, columns=(("driver", ""),)).check_no_driver_column(2, ["a"])


def test_inspect_shows_how_a_table_is_read(tmp_path):
    rows = drive(40, driver="ann", pedal=np.arange(41) % 7, colour="red")[::2]
    write(tmp_path, {"log.csv": rows.to_csv(index=False) + "\n"})
    seen = pipeline.inspect(tmp_path / "log.csv", jobs=1, cache=False)
    assert (seen.drivers, seen.trips, seen.interval_s, seen.rows) == (["ann"], 1, {2: 1}, {"used": 21, "empty": 1})
    assert (seen.roles["time"], seen.unused, seen.possible_channels) == (["time"], ["colour", "pedal"], ["pedal"])
    assert "22: 21 used, 1 empty" in str(seen) and "written with no zone" in str(seen)
    with pytest.raises(InputError, match="channels. brake: .*'pedal'"):
        pipeline.inspect(tmp_path / "log.csv", channels=["brake"], jobs=1, cache=False)
