import os
import pickle
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline.errors import InputError
from pipeline.readers import ReadOptions, open_folders
from tests.pipeline.readers.drives import XY, drive, gpx, names, read, write

FLEET = {"drivers/7/10.csv": XY, "drivers/7/2.csv": XY, "drivers/007/a b.CSV": XY}
STRAYS = dict.fromkeys(["drivers/.DS_Store", "drivers/7/._2.csv", "drivers/7/README.md", "__MACOSX/7/1.csv"], "?")
STRAYS |= {"truth.csv": "driver_trip,own\n7_2,1\n", "drivers/list.csv": "driver,age\n7,40\n"}
START = "20240314T081500"


def zipped(path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize("where", ["", "drivers", "fleet.zip", "wrapped.ZIP"])
def test_competition_layout(tmp_path, where):
    write(tmp_path, FLEET | STRAYS | {"background/1.csv": XY})
    zipped(tmp_path / "fleet.zip", FLEET | STRAYS)
    zipped(tmp_path / "wrapped.ZIP", {name.replace("drivers", "export/fleet"): XY for name in FLEET})
    fleet = read(tmp_path / where)
    assert {driver: list(trips) for driver, trips in fleet.items()} == {"007": ["a b"], "7": ["2", "10"]}
    trip = fleet["7"]["2"]
    assert trip.xy_m.tolist() == [[0, 0], [3, 4], [6, 8]]
    assert trip.observed.all() and trip.world_m is None and trip.start is None


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"1.csv": XY, "2.gpx": gpx(drive())}, {"?data": ["1", "2"]}),
        ({"ann/1.csv": XY}, {"ann": ["1"]}),
        ({"ann/1.csv": XY, "bob/may/1.csv": XY, "2.csv": XY}, {"ann": ["1"], "bob": ["may/1"], "?data": ["2"]}),
        ({"ann/1.csv": drive(vehicle_id="van"), "bob/1.csv": drive(vehicle_id="van")}, {"ann": ["1"], "bob": ["1"]}),
        ({"ann/1.csv": drive(driver="ann", trip=0), "ann/2.csv": drive(driver="ann", trip=0)}, {"ann": ["1", "2"]}),
        ({"north/1.csv": drive(driver="ann"), "south/1.csv": drive(driver="bob")}, {"ann": [START], "bob": [START]}),
        ({"2024/1.csv": drive(vehicle_id="van")}, {"van": [START]}),
        ({"2024-03-14/log.csv": drive()}, {"?data": [START]}),
        ({"ann/all.csv": pd.concat([drive(trip="a"), drive(trip="b")])}, {"ann": ["a", "b"]}),
        ({"a.csv": pd.concat([drive(driver="ann", trip=1), drive(driver="", trip=2)])}, {"?data": ["2"], "ann": ["1"]}),
    ],
)
def test_whose_the_files_are(tmp_path, files, expected):
    assert names(write(tmp_path / "data", files)) == expected


def test_every_form_gives_the_same_arrays(tmp_path):
    rows = drive(40).assign(lat=lambda d: (48 + np.sin(d.index / 9) / 1000).round(7))[::2]
    table = rows.assign(driver="007", trip="1")
    forms = {
        "files": {"007/1.csv": rows},
        "gpx": {"007/1.gpx": gpx(rows)},
        "gzip": {"all.csv.gz": table},
        "parquet": {"all.parquet": table},
        "parts": {"b.csv": table[:9], "a.parquet": table[9:]},
        "hive": {f"driver=007/n={n}/part.parquet": rows[n::2].assign(trip=1) for n in (0, 1)} | {"_SUCCESS": ""},
    }
    sources = [write(tmp_path / form, files) for form, files in forms.items()]
    sources += [shutil.make_archive(str(source), "zip", source) for source in sources]
    expected = read(table)["007"]["1"]
    for source in sources:
        (trip,) = read(source)["007"].values()
        for field in ("name", "xy_m", "observed", "world_m"):
            np.testing.assert_array_equal(getattr(trip, field), getattr(expected, field), err_msg=str(source))


def test_a_bad_file_is_a_trip_with_a_problem(tmp_path):
    bad = {
        "empty.csv": ("", "empty"),
        "header.csv": ("x,y\n", "no rows"),
        "binary.csv": (bytes(range(256)), "not text"),
        "words.csv": ("x,y\na,b\n", "no usable position"),
        "cut.csv.gz": (b"\x1f\x8b\x08", "cannot be read"),
        "broken.gpx": ("<gpx><trk>", "not valid GPX"),
        "sheet.xlsx": ("PK\3\4", "save it as CSV"),
        "part.parquet": ("PAR1", "Parquet"),
        "far.csv": ("x,y\n0.0,0.0\n1000000000.0,0.0\n", "1,000,000 km"),
        "two.csv": (pd.concat([drive(driver="a"), drive(driver="b")]), "several drivers"),
    }
    write(tmp_path / "drivers/1", {"good.csv": XY} | {name: content for name, (content, _) in bad.items()})
    (tmp_path / "drivers/1/link.csv").symlink_to("gone.csv")
    trips = read(tmp_path)["1"]
    assert not trips["good"].problem and "cannot be read" in trips["link"].problem
    for name, (_, cause) in bad.items():
        assert cause in trips[name.partition(".")[0]].problem


def test_a_bad_table_stops_the_run_unless_each_file_is_one_trip(tmp_path):
    files = {"1.csv": drive(driver="ann"), "2.csv": "driver,time,Breite\nbob,1,2\n"}
    assert "Breite" in read(write(tmp_path / "trips", files))["?trips"]["2"].problem
    files["3.csv"] = pd.concat([drive(driver="bob"), drive(driver="cat")])
    with pytest.raises(InputError, match=r"2\.csv: needs columns"):
        read(write(tmp_path / "tables", files))


def test_refusals(tmp_path):
    write(tmp_path, {"twins/1/1.csv": XY, "twins/1/1.CSV": XY, "none/README": "", "cut.zip": "PK\3\4"})
    zipped(tmp_path / "bomb.zip", {"1/1.csv": bytes(101 << 20)})
    causes = {"twins": "both be trip 1", "none": "holds no CSV", "cut.zip": "damaged", "bomb.zip": "expands"}
    for name, cause in (causes | {"typo": "no such file"}).items():
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            open_folders(tmp_path / name, workspace=tmp_path / "work")


def test_a_folder_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.readers.cleaning.fixes.MAX_FOLDER_TRIPS", 1)
    for source in (write(tmp_path, FLEET), pd.concat([drive(trip=1), drive(trip=2)])):
        with pytest.raises(InputError, match="more than 1 trips"):
            read(source)


def test_zip64_and_a_damaged_member(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    path = zipped(tmp_path / "fleet.zip", FLEET, zipfile.ZIP_STORED)
    path.write_bytes(path.read_bytes().replace(b"3.0,4.0", b"3.0,5.0", 1))
    trips = read(path)["7"]
    assert "CRC" in trips["10"].problem and len(trips["2"].xy_m) == 3


def test_a_background_comes_in_parts(tmp_path):
    flat = write(tmp_path / "flat", {f"{n}.csv": XY for n in range(401)})
    table = pd.DataFrame({"trip": np.arange(401).repeat(2), "x": [0, 100] * 401, "y": 0})
    log = table.assign(time=1_700_000_000 + 1000 * table.trip + table.x // 20, y=1000 * table.trip).drop(columns="trip")
    for source in (flat, table, log):
        folders = open_folders(source, workspace=tmp_path / "work", background=True)
        assert [(folder.named, len(folder.read().trips)) for folder in folders] == [
            (False, 200),
            (False, 200),
            (False, 1),
        ]


def test_fingerprint_follows_bytes_names_and_options(tmp_path):
    def fingerprint(**options):
        return open_folders(tmp_path, workspace=tmp_path / ".work", options=ReadOptions(**options))[0].fingerprint()

    file = write(tmp_path, {"1/1.csv": XY}) / "1/1.csv"
    seen, stat = [fingerprint(), fingerprint(pause_s=9)], file.stat()
    assert fingerprint() == seen[0]
    file.write_text(XY.replace("3", "2"))
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    seen.append(fingerprint())
    file.rename(file.with_name("2.csv"))
    assert len({*seen, fingerprint()}) == 4


def test_a_worker_elsewhere_needs_only_numpy(tmp_path, monkeypatch):
    root = Path(__file__).parents[3]
    monkeypatch.chdir(write(tmp_path, {"drivers/1/1.csv": XY, "drivers/1/2.csv": "x,y\r\n0,0\r\n1.25,2\r\n"}))
    code = (
        "import pickle, sys; folder = pickle.load(sys.stdin.buffer); folder.fingerprint();"
        "print([len(t.xy_m) for t in folder.read().trips], {'pandas', 'pyarrow', 'pyproj', 'scipy'} & set(sys.modules))"
    )
    handle = pickle.dumps(open_folders("drivers", workspace=tmp_path / "work")[0])
    assert subprocess.check_output([sys.executable, "-c", code], input=handle, cwd=root).strip() == b"[3, 2] set()"
