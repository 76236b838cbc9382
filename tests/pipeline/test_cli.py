import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import pipeline
from pipeline.cli import main

PROJECT = Path(__file__).parents[2]


def test_the_main_job_from_a_zip(cli, fleet):
    shutil.make_archive("drivers", "zip", fleet, "drivers")
    for _ in range(2):
        code, printed = cli("--model", "rf", "--negatives", "1000", "--details", "details.csv")
    assert code == 0 and "Estimated AUC" in printed and "pull this down" in printed and "DEMO" not in printed
    first, second = sorted(Path("submissions").glob("*.csv"))
    assert first.read_bytes() == second.read_bytes()
    submission, record = pd.read_csv(first), json.loads(first.with_suffix(".json").read_text())
    assert list(submission) == ["driver_trip", "prob"]
    assert sorted(submission["driver_trip"]) == sorted(pd.read_csv(fleet / "truth.csv")["driver_trip"])
    assert (record["settings"]["model"], record["version"]) == ("rf", pipeline.VERSION)
    assert {"driver", "trip", "prob", "notes"} <= set(pd.read_csv("details.csv"))


def test_without_data_it_runs_a_demo_and_says_so(cli):
    code, printed = cli()
    assert code == 0 and "simulated" in printed and "Referred for a second regular driver" in printed
    assert [path.name[:5] for path in Path("submissions").iterdir()] == ["demo-"] * 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--data nowhere", "nowhere"),
        ("--data {} --model forest", "use one of rf"),
        ("--data {} --negatives 0", "--negatives is 0"),
        ("--data {} --foreign-share nan", "--foreign-share is nan"),
        ("--data {} --output {}/1/1.csv", "into the input"),
        ("--data {} --output a.csv --details a.csv", "two outputs"),
        ("--data {} --output a.csv --verdicts a.csv", "two outputs"),
        ("fit --data {} --output a --verdicts a", "two outputs"),
        ("--data {} --false-referrals 2", "--false-referrals is 2"),
        ("--data {} --labels nowhere.csv", "nowhere.csv"),
        ("--data {} --output .", "not a plain file"),
        ("--data {} --columns lat", "ROLE=NAME"),
        ("evaluate --submission a.csv", "--truth"),
        ("evaluate --data {} --contamination 2", "--contamination"),
        ("predict --data {} --fleet {}/1/1.csv", "not a whole stored fleet"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(cli, fleet, words, message):
    code, printed = cli(*(word.replace("{}", str(fleet / "drivers")) for word in words.split()))
    assert code == 1 and message in printed and printed.count("\n") == 1
    assert not list(Path().iterdir())


def test_names_that_look_like_formulas_stay_text(cli, fleet):
    shutil.copytree(fleet / "drivers", "drivers")
    Path("drivers/1").rename("drivers/=1+1")
    cli("--model", "kernel", "--output", "out.csv", "--details", "details.csv")
    assert "\n=" not in Path("out.csv").read_text() + Path("details.csv").read_text()
    Path("truth.csv").write_text((fleet / "truth.csv").read_text().replace("\n1_", "\n=1+1_"))
    assert pipeline.evaluate_submission("out.csv", "truth.csv").table["auc"][0] > 0.8


def test_evaluate_ranks_models_and_numbers_of_negatives(fleet, quick):
    board = pipeline.evaluate(fleet / "drivers", model=["logistic", "kernel"], negatives=[50, 1000], **quick)
    assert len(board.table) == 4 and board.table["auc"].is_monotonic_decreasing
    assert board.table.eval("0.6 < auc_low < auc < auc_high").all()
    assert "Planted 35 trips of 1 held-out" in str(board) and "best AUC possible" in str(board)


def test_one_folder_is_evaluated_against_a_background_of_few_drivers(fleet, tmp_path, quick):
    shutil.copytree(fleet / "drivers" / "1", tmp_path / "drivers" / "1")
    shutil.copytree(fleet / "drivers", tmp_path / "others", ignore=shutil.ignore_patterns("[1678]"))
    board = pipeline.evaluate(tmp_path / "drivers", tmp_path / "others", contamination=0.4, model="kernel", **quick)
    # Two in five trips by one stranger, and two drivers as negatives: from fleet to fleet the AUC is 0.4 to 0.8.
    assert "Planted 20 trips from the background" in str(board) and board.table.eval("auc_low < auc < auc_high")[0]


def test_a_submission_is_scored_as_people_save_it(tmp_path, capsys):
    (tmp_path / "truth.csv").write_text("driver_trip,own\n1_1,1\n1_2,0\n2_1,1\n2_2,0\n")
    (tmp_path / "mine.csv").write_text("\ufeffMy entry\n\nPROB;Driver Trip\n0,2;2_2\n0,9;1_1\n;\n0,6;1_2\n0,4;2_1\n")
    row = pipeline.evaluate_submission(tmp_path / "mine.csv", tmp_path / "truth.csv").table.iloc[0]
    assert (row["auc"], row["per_driver_auc"], row["foreign_precision"]) == pytest.approx((0.75, 1, 5 / 6))
    (tmp_path / "mine.csv").write_text("driver_trip,prob\n1_1,1\n")
    assert main(["evaluate", "--submission", str(tmp_path / "mine.csv"), "--truth", str(tmp_path / "truth.csv")]) == 1
    assert "lacks 3 trips" in capsys.readouterr().err


def test_every_feature_written_is_documented(cli, fleet):
    from features.families.table import feature_columns

    assert cli("features", "--data", fleet / "drivers" / "1", "--output", "features.csv")[0] == 0
    table, page = pd.read_csv("features.csv"), (PROJECT / "docs" / "features.md").read_text()
    assert len(table) == 50 and {"driver", "trip", "duration_s", "distance_m", "max_acceleration_mps2"} <= set(table)
    assert [name for name in table if f"`{name}`" not in page] == []
    assert [c.name for c in feature_columns().values() if f"| `{c.name}` | {c.meaning} |" not in page] == []


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", PROJECT / "run.py", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "simulate" in shown.stdout and "numpy" not in shown.stderr


def test_with_nowhere_to_keep_kernels_it_says_what_to_set(spawn):
    # This leaves numba one place to try, and gives it none.
    only = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    if not hasattr(pytest.importorskip("numba").config, "CACHE_LOCATOR_CLASSES"):
        pytest.skip("this numba cannot be told where to look")
    printed = spawn(env=os.environ | only).communicate()[0]
    assert "set NUMBA_CACHE_DIR" in printed and "Traceback" not in printed


def test_without_torch_a_convnet_says_what_to_install(cli, fleet, monkeypatch):
    monkeypatch.setattr("pipeline.fleet.lessons.find_spec", lambda _: None)
    code, printed = cli("--data", fleet / "drivers", "--model", "full")
    assert code == 1 and ".[convnet]" in printed


def test_outputs_follow_their_suffix_and_spare_other_files(cli, fleet):
    words = ["--data", fleet / "drivers", "--model", "kernel", "--details", "d.parquet", "--output"]
    assert cli(*words, "out.csv.gz")[0] == 0
    assert len(pd.read_csv("out.csv.gz")) == len(pd.read_parquet("d.parquet")) == 400
    Path("mine.json").write_text("{}")
    assert cli(*words, "mine.csv")[0] == 1 and Path("mine.json").read_text() == "{}"
