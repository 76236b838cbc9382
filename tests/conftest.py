import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import pipeline
from features.trips.trip import Trip

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")

RUN = [sys.executable, str(Path(__file__).parents[1] / "run.py")]


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    os.environ["WHODROVE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    """Eight simulated drivers of 50 trips, as `drivers/` and `truth.csv`. Copy it before changing it."""
    return pipeline.simulate(tmp_path_factory.mktemp("fleet") / "fleet", drivers=8, trips=50, jobs=1, progress=False)


@pytest.fixture(scope="session")
def fixes(tmp_path_factory):
    """The same fleet as a DataFrame of latitudes and longitudes."""
    folder = tmp_path_factory.mktemp("table") / "fleet"
    pipeline.simulate(folder, drivers=8, trips=50, layout="table", plain=True, jobs=1, progress=False)
    return pd.read_csv(folder / "trips.csv", dtype={"driver": str, "trip": str})


@pytest.fixture(scope="session")
def quick():
    """Options for the API that keep a test in its own process."""
    return {"jobs": 1, "progress": False}


@pytest.fixture(scope="session")
def true_auc(fleet):
    from sklearn.metrics import roc_auc_score

    own = pd.read_csv(fleet / "truth.csv", index_col=0)["own"]
    return lambda scores: roc_auc_score(own[scores.submission["driver_trip"]], scores.submission["prob"])


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder; gives its exit code and all that it printed."""
    from pipeline.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*words):
        return main([*map(str, words), "--jobs", "1", "--no-progress"]), "".join(capsys.readouterr())

    return run


@pytest.fixture
def spawn(tmp_path):
    """Start run.py as a process of its own."""

    def start(*words, **how):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([*RUN, *map(str, words), "--no-progress"], cwd=tmp_path, **pipes, **how)

    return start


@pytest.fixture(scope="session")
def trip_at():
    """A trip through positions given as x + iy."""
    return lambda z, name="t": Trip(name, np.c_[np.real(z - z[0]), np.imag(z - z[0])], np.ones(len(z), bool))
