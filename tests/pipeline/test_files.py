import gzip
import io
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.errors import InputError
from pipeline.runtime import files
from pipeline.runtime.cache import DAY_S, OWN_FOLDER, clear_cache, open_cache
from pipeline.runtime.files import check_writable, replacing_folder, unescaped, write_table
from pipeline.runtime.terminal import say, visible
from pipeline.runtime.workers import Workers
from pipeline.settings import Settings

A, B = "a" * 40, "b" * 40  # digests
TRIP = "x,y\n" + "".join(f"{10 * second},0\n" for second in range(60))


def aged(path, days=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    for touched in (path, path.parent):
        os.utime(touched, (time.time() - days * DAY_S,) * 2)
    return path


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """The system's temporary folder, for this test alone."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return tmp_path / "tmp"


@pytest.mark.parametrize(("name", "unpacked"), [("t.csv", bytes), ("t.CSV.GZ", gzip.decompress)])
def test_a_table_in_several_batches(tmp_path, monkeypatch, name, unpacked):
    monkeypatch.setattr(files, "BATCH_CELLS", 8)
    cells = {"trip": ["007", "=1+1", None], "a,b": np.float32([0.1, np.nan, -2]), 3: [1, 2, 3], "ok": True}
    write_table(pd.DataFrame(cells), tmp_path / name)
    expected = b'trip,"a,b",3,ok\n007,0.1,1,True\n\'=1+1,,2,True\n,-2,3,True\n'
    assert unpacked((tmp_path / name).read_bytes()) == expected


@given(st.lists(st.tuples(st.text('a,"\n\r =-ü', max_size=4), st.floats(allow_nan=False)), max_size=5))
def test_a_table_reads_back_as_it_was(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    write_table(pd.DataFrame(rows, columns=["name", "value"]), path)
    back = pd.read_csv(path, dtype=str, keep_default_na=False)
    assert list(zip(unescaped(back["name"]), map(float, back["value"]), strict=True)) == rows


@pytest.mark.parametrize(
    ("data", "output"),
    [
        ("drivers", "kept/7/1.csv"),
        ("drivers", "kept/7/new.csv"),
        ("drivers", "kept/table.csv"),
        ("drivers", "hard.csv"),
        ("drivers/table.csv", "kept/table.csv"),
        ("kept/table.csv", "drivers/table.csv"),
        ("drivers/1/1.csv", "hard.csv"),
    ],
)
@pytest.mark.parametrize(
    "words", ["--output", "--details", "features --output", "fit --output", "report --output", "study --output"]
)
def test_no_output_replaces_an_input_through_a_link(cli, tmp_path, words, data, output):
    for name in ("drivers/1/1.csv", "kept/7/1.csv", "kept/table.csv"):
        aged(tmp_path / name).write_text(TRIP)
    Path("drivers/7").symlink_to("../kept/7")
    Path("drivers/table.csv").symlink_to("../kept/table.csv")
    Path("hard.csv").hardlink_to("drivers/1/1.csv")
    code, printed = cli(*words.split(), output, "--data", data)
    assert code == 1 and "into the input" in printed
    assert {path.read_text() for path in files_in(tmp_path)} == {TRIP}


def test_links_that_go_in_circles_or_nowhere_do_not_hinder_an_output(tmp_path):
    driver = aged(tmp_path / "drivers/1/1.csv").parent
    for name, target in [("up", ".."), ("itself", "itself"), ("gone", "nowhere")]:
        (driver / name).symlink_to(target)
    check_writable(aged(tmp_path / "out.csv"), [driver.parent], "--output")
    with pytest.raises(InputError, match="not a plain file"):
        check_writable(driver / "itself", [], "--output")


def test_an_earlier_output_that_is_now_an_input_keeps_its_folder(tmp_path):
    table = aged(tmp_path / "out/table.csv")
    replaced = replacing_folder(table.parent, [table], tmp_path / "cache", "study", lambda _: ["table.csv"])
    with pytest.raises(InputError, match="into the input"), replaced:
        pass


def zip_with(path, member):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(member, "{}")


def database_with(path, application_id):
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"PRAGMA application_id = {application_id}")


@pytest.mark.parametrize(
    ("write", "ours", "other"), [(zip_with, "whodrove-fleet.json", "a.csv"), (database_with, 0x57484F44, 1)]
)
def test_a_stored_fleet_is_known_by_its_content(cli, tmp_path, write, ours, other):
    aged(tmp_path / "drivers/1/1.csv").write_text(TRIP)
    write(tmp_path / "book.csv", ours)
    shutil.copy("book.csv", "run.json")
    for words in ("--output book.csv", "--details book.csv", "--output run.csv", "features --output book.csv"):
        code, printed = cli(*words.split())
        assert code == 1 and "is a stored fleet" in printed
    check_writable(tmp_path / "book.csv", [], "--output", may_replace_fleet=True)
    write(tmp_path / "other", other)
    check_writable(tmp_path / "other", [], "--output")


HOLDS_SCRATCH = """
import sys
from pathlib import Path
from pipeline.runtime.cache import open_cache
from pipeline.runtime.files import replacing, replacing_folder
from pipeline.settings import Settings

home = Path(sys.argv[1])
with (
    open_cache(Settings(cache=False)) as (_, uncached),
    open_cache(Settings(cache_dir=home / "cache")) as (cache, cached),
    replacing(home / "scores" / "details.csv") as details,
    replacing_folder(home / "pages" / "report", [], cache, "report") as report,
):
    for path in (uncached / "a", cached / "a", details, report / "a"):
        path.write_text("positions")
    print(flush=True)
    sys.stdin.read()
"""


def test_a_killed_runs_scratch_goes_with_the_next_run_and_a_live_runs_stays(tmp_path, temporary):
    def positions():
        return [path for path in files_in(tmp_path) if path.read_text() == "positions"]

    settings, mine = Settings(cache_dir=tmp_path / "cache"), aged(temporary / "whodrove-notes/work/a", 99)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": Path(__file__).parents[2]}
    with subprocess.Popen([sys.executable, "-c", HOLDS_SCRATCH, tmp_path], **pipes) as run:
        run.stdout.readline()
        clear_cache(settings)
        with open_cache(settings):
            assert len(positions()) == 4
        run.kill()
    assert len(positions()) == 4
    with open_cache(settings):
        assert not positions()
    assert files_in(tmp_path) == {mine} and not list(tmp_path.rglob("*.partial"))


def test_the_cache_forgets_what_is_no_longer_used(tmp_path):
    own = tmp_path / OWN_FOLDER
    kept = {aged(own / f"trips/{A}.npz", 29), aged(own / f"tables/{A}/0.fixes", 6)}
    aged(own / f"trips/{B}.npz", 31)
    aged(own / f"tables/{B}/0.fixes", 8)
    with open_cache(Settings(cache_dir=tmp_path)):
        pass
    assert files_in(tmp_path) == kept


def test_the_cache_leaves_the_users_files_and_modes_alone(tmp_path):
    names = [f"private/trips/{A}.npz", "private/tables/2019/a.csv", "private/scratch/a", f"{OWN_FOLDER}/trips/a.txt"]
    mine = {aged(tmp_path / name, 99) for name in names}
    for folder in (tmp_path, tmp_path / "private"):
        folder.chmod(0o755)
    with open_cache(Settings(cache_dir=tmp_path)):
        clear_cache(Settings(cache_dir=tmp_path))
    assert files_in(tmp_path) == mine
    assert {folder.stat().st_mode & 0o777 for folder in (tmp_path, tmp_path / "private")} == {0o755}


def test_what_the_first_release_left_in_the_default_cache_goes(tmp_path, monkeypatch):
    monkeypatch.delenv("WHODROVE_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for name in (
        f"trips/{A}.npz",
        f"trunks/{A}-0.npz",
        f"tables/.{A}.abcd_123.partial/a",
        "scratch/whodrove-abcd_123/a",
    ):
        aged(tmp_path / "whodrove/private" / name)
    with open_cache(Settings()):
        assert not (tmp_path / "whodrove/private").exists()


def test_clearing_the_cache_spares_only_a_live_runs_scratch(tmp_path):
    with open_cache(Settings(cache_dir=tmp_path)) as (cache, scratch):
        live = aged(scratch / "pool.npz")
        for name in (f"trips/{A}.npz", f"evidence/{A}.npz", f"learned/{A}-0.npz", f"tables/{A}/0.fixes"):
            aged(cache / name, -1)  # written by a machine whose clock is ahead
        clear_cache(Settings(cache_dir=tmp_path, cache=False))
        assert files_in(tmp_path) == {live, scratch.with_name("lock")}


def test_control_codes_are_spelled_out_and_other_text_is_not(monkeypatch):
    assert visible("a\x1b[2J\r\x07\x9b\u202e\udcff") == r"a\x1b[2J\r\x07\x9b\u202e\udcff"
    assert visible("Müller\n李\u200c\xa0\\") == "Müller\n李\u200c\xa0\\"
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    say("Müller", 1)
    assert sys.stdout.buffer.getvalue() == b"M\\xfcller\n1\n"


def test_no_name_reaches_the_terminal_raw(cli, tmp_path, capsys):
    name = "\x1b[2J"
    aged(tmp_path / "drivers/1/1.csv").write_text(TRIP)
    printed = [cli("--data", name)[1], cli("features", "--output", name)[1]]
    with pytest.raises(SystemExit):
        cli("features", "--output", "out.csv", name)
    printed.append(capsys.readouterr().err)
    list(Workers(Settings(jobs=1)).map(abs, [1], name))
    printed.append(capsys.readouterr().err)
    assert all(r"\x1b[2J" in text and name not in text for text in printed)
