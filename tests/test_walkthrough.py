"""The walk-through's own commands run, and write what the page says they do."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from pipeline.cli import main

PAGE = (Path(__file__).parents[1] / "docs/walkthrough.md").read_text("utf-8")


@pytest.mark.skipif(not (shutil.which("sh") and shutil.which("awk")), reason="needs sh and awk")
def test_the_pages_commands_lead_from_a_csv_to_a_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WHODROVE_CACHE", str(tmp_path / "cache"))
    # On so small a fleet, starting Python for each command and worker would take longer than the work.
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.setattr("signal.signal", lambda *_: None)
    for line in "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)).splitlines():
        if line.startswith("python run.py "):
            assert main(shlex.split(line)[2:]) == 0, line
        else:
            subprocess.run(["sh", "-c", line], check=True)

    assert [path for path in re.findall(r"`(walk/[^`]*)`", PAGE) if not (tmp_path / path).exists()] == []
    walk = tmp_path / "walk"
    verdicts = pd.read_csv(walk / "verdicts.csv")
    assert (
        verdicts["referred"][0]
        and pd.read_json(walk / "truth.json").set_index("driver")["second_driver"][verdicts["driver"][0]]
    )
    assert f"```text\n{','.join(pd.read_csv(walk / 'trips.csv', nrows=0))}\n" in PAGE
    assert set(re.findall(r"^\| `(\w+)`", PAGE, re.MULTILINE)) <= {*pd.read_csv(walk / "details.csv"), *verdicts}
    for scores, report in (("scores.csv", "report"), ("new-scores.csv", "new-report")):
        trips = pd.read_csv(walk / scores).merge(pd.read_csv(walk / "truth.csv"))
        mean_prob = trips.groupby("own")["prob"].mean()
        assert mean_prob[0] < mean_prob[1] - 0.1
        assert re.search(r"Scored [\d,]+ (new )?trips of 16 drivers", (walk / report / "index.html").read_text("utf-8"))
