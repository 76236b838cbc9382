import errno
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from pipeline.errors import InputError
from pipeline.readers import open_folders, parts, rows, segments, tables, text
from tests.pipeline.readers.drives import account, assert_is_the_drive, drive, names, read, write

TABLE = pd.concat([drive(driver=driver, trip=trip) for driver in ("007", "7", "../x") for trip in "ab"])


@pytest.fixture
def reopen(tmp_path):
    write(tmp_path, {"all.csv": TABLE})
    return lambda: open_folders(tmp_path / "all.csv", workspace=tmp_path / "work")


@pytest.mark.parametrize("name", ["all.csv", "all.parquet", None])
def test_shuffled_rows_in_many_batches(tmp_path, monkeypatch, name):
    monkeypatch.setattr(tables, "BATCH_ROWS", 11)
    monkeypatch.setattr(text, "BATCH_CHARACTERS", 200)
    monkeypatch.setattr(text, "HEADER_LINES", 3)
    monkeypatch.setattr(segments, "BUFFER_BYTES", 1000)
    table = TABLE.sample(frac=1, random_state=0)
    fleet = read(write(tmp_path, {name: table}) / name if name else table)
    assert sorted(fleet) == ["../x", "007", "7"]
    for trips in fleet.values():
        assert_is_the_drive(trips["a"])
        assert_is_the_drive(trips["b"])


def test_a_rerun_parses_nothing(reopen, monkeypatch):
    first = reopen()
    monkeypatch.setattr(rows, "file_cells", None)
    assert reopen() == first


def test_new_rows_change_only_their_drivers_fingerprint(reopen, tmp_path):
    before = {folder.driver: folder.fingerprint() for folder in reopen()}
    write(tmp_path, {"all.csv": pd.concat([TABLE, drive(driver="7", trip="c")])})
    assert [folder.driver for folder in reopen() if folder.fingerprint() != before[folder.driver]] == ["7"]


def test_a_changed_frame_is_read_again(tmp_path):
    frames = (drive(), drive(), drive().assign(lat=1.0))
    first, same, changed = (open_folders(frame, workspace=tmp_path)[0].fingerprint() for frame in frames)
    assert first == same != changed


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b.replace(b"a", b"b", 1), lambda b: b"", None])
def test_a_damaged_part_is_rebuilt(reopen, damage):
    folders = reopen()
    path = folders[0].directory / "0.fixes"
    whole = path.read_bytes()
    path.write_bytes(damage(whole)) if damage else path.unlink()
    assert reopen() == folders and path.read_bytes() == whole


def test_damage_during_a_run_is_noticed(reopen):
    folder = reopen()[0]
    (folder.directory / "0.fixes").write_bytes(b"")
    with pytest.raises(InputError, match="run again"):
        folder.read()


def test_a_full_disk_leaves_nothing(reopen, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(segments.PartWriter, "_write", full)
    with pytest.raises(InputError, match="No space left"):
        reopen()
    assert not list(tmp_path.glob("work/tables/*/*"))


def test_runs_share_a_private_workspace_and_sweep_it(reopen, tmp_path):
    directory = reopen()[0].directory
    (work := directory / ".whodrove-killed00.partial/work").mkdir(parents=True)
    (directory / "0.fixes").rename(work / "0.fixes")
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: reopen(), range(3)))
    assert results[0] == results[1] == results[2] and all(folder.read().trips for folder in results[0])
    assert sorted(path.name for path in directory.iterdir()) == ["0.fixes", "readable"]
    assert directory.stat().st_mode & 0o077 == 0


def swiped_fleet():
    """Two vans at once. Drivers swipe once, notes hold line breaks, and only the last date is clearly day-first."""
    drives = []
    for day in (3, 4, 25):
        for van, driver in (("v1", "ann"), ("v2", "bob"))[:: 1 if day % 2 else -1]:
            rows = drive(200, f"2024-03-{day:02} 08:15:00", vehicle=van, driver="", note="")
            rows.loc[0, "driver"] = driver
            rows.loc[::7, "note"] = 'a "long",\nnote'
            drives.append(rows)
    table = pd.concat(drives).sort_values("time", kind="stable")
    return table.assign(time=table["time"].dt.strftime("%d/%m/%Y %H:%M:%S"))


def save(table, root, form):
    root.mkdir()
    if form == "parquet":
        table.to_parquet(root / "all.parquet", index=False, row_group_size=50)
        return root / "all.parquet"
    if form == "csv":
        return write(root, {"all.csv": table}) / "all.csv"
    return write(root, {f"{start}.csv": table[start : start + 150] for start in range(0, len(table), 150)})


def cut_finely(monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 100)
    monkeypatch.setattr(parts, "PART_BYTES", 6000)
    monkeypatch.setattr(text, "CELL_LINES", 4)


def backward(task, items):
    """As workers might: each with its own copy, and the last part first."""
    return [pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(task))(item))) for item in items[::-1]][::-1]


def contents(folders):
    read = [(folder.driver, *folder.read()) for folder in folders]
    return [(driver, [(t.name, t.start, t.world_m.tobytes()) for t in trips], rows) for driver, trips, rows in read]


@pytest.mark.parametrize("form", ["parquet", "csv", "files"])
@pytest.mark.parametrize("swiped", [True, False])
def test_cuts_and_workers_change_nothing(tmp_path, monkeypatch, form, swiped):
    table = swiped_fleet()
    source = save(table if swiped else table.drop(columns="driver"), tmp_path / "data", form)
    whole = contents(open_folders(source, workspace=tmp_path / "whole"))
    assert [(driver, len(trips)) for driver, trips, _ in whole] == [
        (driver, 3) for driver in (("ann", "bob") if swiped else ("v1", "v2"))
    ]
    cut_finely(monkeypatch)
    folders = open_folders(source, workspace=tmp_path / "cut", run=backward)
    assert len(list(folders[0].directory.glob("*.fixes"))) > 4
    assert contents(folders) == whole


def test_parts_that_order_their_dates_differently_are_refused(tmp_path, monkeypatch):
    cut_finely(monkeypatch)
    table = drive(199, driver="ann")
    table["time"] = np.repeat(["14/03/2024 ", "03/14/2024 "], 100) + table["time"].dt.strftime("%H:%M:%S")
    with pytest.raises(InputError, match="only be day-first"):
        read(save(table, tmp_path / "data", "parquet"))


def test_an_interrupted_table_resumes(tmp_path, monkeypatch):
    def interrupted(task, items):
        yield from map(task, items[:2])
        raise KeyboardInterrupt

    cut_finely(monkeypatch)
    source = save(drive(399, driver="ann"), tmp_path / "data", "parquet")
    with pytest.raises(KeyboardInterrupt):
        open_folders(source, workspace=tmp_path / "work", run=interrupted)
    spans, file_cells = [], rows.file_cells
    monkeypatch.setattr(rows, "file_cells", lambda *args: spans.append(args[-1]) or file_cells(*args))
    (folder,) = open_folders(source, workspace=tmp_path / "work")
    assert spans == [(4, 6), (6, 8)]
    assert_is_the_drive(folder.read().trips[0], 399)


@pytest.mark.parametrize(
    ("ids", "second_start", "expected"),
    [
        ((0, 0), "08:35", ["20240314T081500", "20240314T083500"]),
        (("t", "t"), "10:15", ["20240314T081500", "20240314T101500"]),
        (("t", "t"), "08:35", ["t"]),
        ((0, 1), "08:35", ["0", "1"]),
    ],
)
def test_an_id_that_never_changes_is_no_trip_id(ids, second_start, expected):
    drives = [drive(60, trip_id=ids[0]), drive(60, f"2024-03-14 {second_start}", trip_id=ids[1])]
    assert names(pd.concat(drives)) == {"?table": expected}


def test_a_drivers_only_trip_keeps_its_id_among_others():
    table = pd.concat([drive(60, driver="a", trip=0), drive(60, "2024-03-14 10:15", driver="a", trip=0)])
    assert names(pd.concat([table, drive(driver="b", trip=1)])) == {"a": ["0"], "b": ["1"]}


def test_duplicated_rows_with_a_speed_are_not_used():
    table = drive(100).assign(speed_mps=10 + np.arange(101) % 2 / 10)
    table.loc[1::2, ["lat", "lon"]] = np.nan
    assert +account(pd.concat([table, table[10:40]])).rows == {"used": 101, "repeated": 30}


def test_a_feed_that_takes_numbered_drivers_in_turn():
    table = pd.concat([drive(driver=number, trip=100 + number) for number in range(30)])
    assert names(table.sort_values("time", kind="stable")) == {str(n): [str(100 + n)] for n in range(30)}
