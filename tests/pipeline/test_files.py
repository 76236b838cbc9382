import gzip
import os
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.runtime import files
from pipeline.runtime.cache import open_cache
from pipeline.runtime.files import DAY_S, replacing_folder, unescaped, write_table
from pipeline.settings import Settings


def aged(path, seconds, *, folder=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.mkdir(exist_ok=True) if folder else path.touch()
    os.utime(path, (time.time() - seconds,) * 2)
    return path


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


def test_what_a_killed_run_left_is_swept_and_a_living_runs_scratch_is_not(tmp_path):
    aged(tmp_path / ".out.killed.partial/new/driver-1.html", 100)
    aged(tmp_path / ".out.empty.partial", 2 * DAY_S, folder=True)
    aged(tmp_path / ".out.writing.partial/new/driver-1.html", 100)
    aged(tmp_path / ".out.writing.partial/new/driver-2.html", 1)
    aged(tmp_path / ".out.computing.partial", 3600, folder=True)
    aged(tmp_path / ".other.killed.partial", 100)
    with replacing_folder(tmp_path / "out", [], tmp_path / "cache", "report"):
        pass
    left = {".out.writing.partial", ".out.computing.partial", ".other.killed.partial", "out"}
    assert {path.name for path in tmp_path.iterdir()} == left


def test_the_cache_forgets_what_is_no_longer_used(tmp_path):
    root = tmp_path / "private"
    kept = [aged(root / "trips/a.npz", 29 * DAY_S), aged(root / "tables/a", 6 * DAY_S, folder=True)]
    aged(root / "trips/b.npz", 31 * DAY_S)
    aged(root / "tables/b/0.fixes", 0)
    aged(root / "tables/b", 8 * DAY_S, folder=True)
    with open_cache(Settings(cache_dir=tmp_path)):
        pass
    assert set(root.glob("*/*")) == set(kept)
