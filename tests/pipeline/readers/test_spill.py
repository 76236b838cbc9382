import errno
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from pipeline.errors import InputError
from pipeline.readers import open_folders, rows, spill, tables, text
from tests.pipeline.readers.drives import assert_is_the_drive, drive, read, write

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
    monkeypatch.setattr(spill, "BUFFER_FIXES", 30)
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


@pytest.mark.parametrize("victim", ["0.fixes", "index.json"])
@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b.replace(b"0", b"1"), None])
def test_a_damaged_spill_is_rebuilt(reopen, victim, damage):
    folders = reopen()
    path = folders[0].path.with_name(victim)
    whole = path.read_bytes()
    path.write_bytes(damage(whole)) if damage else path.unlink()
    assert reopen() == folders and path.read_bytes() == whole


def test_damage_during_a_run_is_noticed(reopen):
    folder = reopen()[0]
    folder.path.write_bytes(b"")
    with pytest.raises(InputError, match="run again"):
        folder.read()


def test_a_full_disk_leaves_nothing(reopen, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(spill._Share, "write", full)
    with pytest.raises(InputError, match="No space left"):
        reopen()
    assert not list((tmp_path / "work/tables").iterdir())


def test_runs_share_a_private_workspace_and_sweep_it(reopen, tmp_path):
    spilled = reopen()[0].path.parent
    parent, killed = spilled.parent, spilled.with_name(".whodrove-killed00.partial")
    killed.mkdir()
    spilled.rename(killed / "work")
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: reopen(), range(3)))
    assert results[0] == results[1] == results[2] and all(folder.intact() for folder in results[0])
    (directory,) = parent.iterdir()
    assert directory.stat().st_mode & 0o077 == 0
