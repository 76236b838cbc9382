import inspect
import os
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest

import pipeline
import whodrove
from pipeline.settings import Options


def test_both_names_give_one_api():
    assert {"Fleet", "score", "inspect", "write_report"} <= set(dir(whodrove))
    assert all(getattr(whodrove, name) is getattr(pipeline, name) for name in pipeline.__all__)


def test_options_are_keywords_that_show_and_that_errors_name(fixes):
    assert Options.__annotations__.keys() == {option.name for option in fields(whodrove.Settings)}
    assert inspect.signature(whodrove.score).parameters["negatives"].default == 1000
    assert "model" not in inspect.signature(whodrove.Fleet.predict).parameters
    with pytest.raises(TypeError, match=r"score\(\) got an unexpected keyword argument 'negativs'"):
        whodrove.score(fixes, negativs=5)
    with pytest.raises(whodrove.InputError, match="^`foreign_share` is 3"):
        whodrove.score(fixes, foreign_share=3)


def test_ids_come_back_as_they_came_and_a_frame_leaves_nothing_in_the_cache(fixes, quick, tmp_path, monkeypatch):
    monkeypatch.setenv("WHODROVE_CACHE", str(tmp_path))
    frame = fixes.assign(driver=pd.Categorical("<b>" + fixes["driver"]), trip=fixes["trip"].astype("int32"))
    scores = whodrove.score(frame, model="kernel", **quick)
    assert scores.trips.dtypes[["driver", "trip"]].equals(frame.dtypes[["driver", "trip"]])
    assert len(frame.merge(scores.trips).merge(scores.drivers, on="driver")) == len(frame)
    assert len(repr(scores)) < 80 and "<table" in scores._repr_html_() and "<b>" not in scores._repr_html_()
    assert not list(tmp_path.iterdir())
    whodrove.trip_features(frame, cache=True, **quick)
    assert list(tmp_path.rglob("*.zip"))


def test_beside_a_users_models_file_the_import_says_why_not(tmp_path):
    (tmp_path / "models.py").write_text("raise SystemExit('imported')")
    environment = os.environ | {"PYTHONPATH": str(Path(whodrove.__file__).parent)}
    run = subprocess.run(
        [sys.executable, "-c", "import whodrove"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert "models.py hides whodrove's own package `models`" in run.stderr.splitlines()[-1]
