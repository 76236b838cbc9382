import json
import pickle
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from pipeline.errors import InputError
from pipeline.runtime.workers import Workers
from pipeline.simulator import simulate
from pipeline.study import METHODS, run_study, summary_lines
from pipeline.study.components import decompose

needs_torch = pytest.mark.skipif(find_spec("torch") is None, reason="needs PyTorch")
ODD_NAMES = ["=1+1", r"$\nosuch$ 司机"]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Four simulated drivers, and a fifth with one motorway trip."""
    home = tmp_path_factory.mktemp("study")
    simulate(home / "fleet", drivers=4, trips=40, foreign_share=0, jobs=1, progress=False)
    write_trips(home / "fleet/drivers/fast", 1, speed_mps=30)
    return home


@pytest.fixture(scope="module")
def run(home):
    def run(data, output, **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("models.paper_net.EPOCHS", 10)  # the network's own tests train it in full
            return run_study(data, output, jobs=1, progress=False, cache_dir=home / "cache", **options)

    return run


@pytest.fixture(scope="module")
def summary(home, run):
    return run(home / "fleet/drivers", home / "out")


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("pipeline.study.output.write_figures", lambda found, folder: None)


def write_trips(folder, count, speed_mps):
    folder.mkdir(parents=True)
    for i in range(count):
        pd.DataFrame({"x": np.arange(300 + i) * speed_mps, "y": 0}).to_csv(folder / f"{i}.csv", index=False)


def table(folder, name):
    return pd.read_csv(folder / f"{name}.csv", dtype=dict.fromkeys(["driver", "predicted", "archetype", "trip"], str))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def pair(home, folder, names=("1", "2")):
    for source, name in zip("12", names, strict=True):
        shutil.copytree(home / "fleet/drivers" / source, folder / name)
    return folder


def fake_drivers(deviations):
    return [SimpleNamespace(name=i, urban_trips=50, statistics=np.r_[1.0, 1, 1, d]) for i, d in enumerate(deviations)]


def test_without_torch_it_says_what_to_install_before_any_work(tmp_path):
    code = (
        "import sys; sys.modules['torch'] = None; from pipeline.study import run_study; "
        "run_study('nowhere', sys.argv[1])"
    )
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", code, tmp_path / "out"], capture_output=True, text=True, cwd=root)
    assert "InputError: study needs PyTorch" in done.stderr and "pip install" in done.stderr
    assert not list(tmp_path.iterdir())


def test_components_of_heatmaps_that_differ_in_one_way():
    # Standardised, the three cells are (z, -z, z) for z = -1.22, 0 and 1.22: one component, of length 3.
    found = decompose(np.array([[[0.1, 0.8, 0.1]], [[0.2, 0.6, 0.2]], [[np.nan] * 3], [[0.3, 0.4, 0.3]]]))
    np.testing.assert_allclose(found.singular_values, [3])
    np.testing.assert_allclose(found.vectors, np.array([[[1, -1, 1]]]) / 3**0.5)
    np.testing.assert_allclose(found.scores[:, 0], [-(4.5**0.5), 0, np.nan, 4.5**0.5], atol=1e-9)
    assert decompose(np.full((2, 1, 3), np.nan)).scores.shape == (2, 0)


@needs_torch
class TestChoices:
    @pytest.mark.parametrize(("drivers", "ranks"), [(416, [9, 207, 406]), (5, [0, 2, 4]), (3, [0, 1, 2]), (2, [0, 1])])
    def test_archetypes_are_low_median_and_high_in_deviation_of_acceleration(self, drivers, ranks):
        from pipeline.study.choice import archetypes

        fleet = fake_drivers([(0, rank, 0) for rank in range(drivers)])
        assert [driver.name for driver in archetypes(fleet[::-1])] == ranks

    def test_each_kind_of_triple_is_found(self):
        from pipeline.study.choice import other_triples

        same_pedals = [(0, 50, 0), (90, 50, 45), (30, 50, 90)]
        same_but_pedals = [(60, 0, 20), (60, 35, 20), (60, 99, 20)]
        all_same = [(10, 70, 70), (11, 71, 71), (12, 72, 72)]
        chosen = other_triples(fake_drivers(same_pedals + same_but_pedals + all_same))
        assert {kind: [driver.name for driver in group] for kind, group in chosen.items()} == {
            "alike_in_acceleration": [0, 1, 2],
            "alike_in_speed_and_angle": [3, 4, 5],
            "alike_in_everything": [6, 7, 8],
        }

    def test_a_large_fleet_is_cut_into_groups_of_the_same_twelve_drivers(self):
        from pipeline.study.choice import random_groups

        groups = random_groups(fake_drivers([(0, i, 0) for i in range(3000)]), seed=0)
        assert [len(group) for group in groups] == [2] * 6 + [3] * 4 + [6] * 2 + [12]
        assert len({driver.name for group in groups for driver in group}) == 12

    def test_one_of_every_five_neighbours_in_speed_is_for_testing(self):
        from pipeline.study.trial import stratified_test

        speed = np.array([10, 30, 11, 31, 12, 32, 13, 33, 14, 34])
        assert speed[stratified_test(speed, np.array([3, 9, 2, 8, 0, 7, 1, 5, 4, 6]))].tolist() == [12, 33]


@needs_torch
class TestStudy:
    def test_the_folder_holds_what_the_summary_lists(self, home, summary):
        files = contents(home / "out")
        assert json.loads(files["summary.json"]) == summary and sorted(files) == summary["files"]
        assert sum(data.startswith(b"\x89PNG") for data in files.values()) == 14
        assert summary["parameters"] == 1237 and len(summary["other_triples"]) == 3
        assert f"{summary['accuracy']['paper']:.1%} right for the paper's network" in "\n".join(summary_lines(summary))

    def test_every_method_is_tested_on_the_same_fifth(self, home, summary):
        split, accuracy, confusion = (
            table(home / "out", name).query("triple == 'main'") for name in ("split", "accuracy", "confusion")
        )
        test = split[split["sample"] == "test"]
        assert accuracy["test_trips"].tolist() == (accuracy["trips"] / 5).round().tolist()
        assert not split.duplicated(["driver", "trip"]).any()
        for method in METHODS:
            assert split[method].notna().equals(split["sample"] == "test")
            right = (test[method] == test["driver"].astype(int)).sum()
            assert right == confusion.query("driver == predicted")[method].sum()
            assert right == len(test) - accuracy[f"{method}_misclassified"].sum()
            assert summary["accuracy"][method] == right / len(test)
        assert summary["accuracy"]["same_windows"] >= 0.55 and summary["accuracy"]["whole_trips"] >= 0.8  # chance: 1/3

    def test_every_driver_has_a_row_for_pricing(self, home, summary):
        drivers = table(home / "out", "drivers").set_index("driver")
        shares = drivers[[f"share_{name}" for name in summary["drivers"]]]
        assert drivers.loc["fast"].dropna().to_dict() == {"trips": 1, "urban_trips": 0}
        np.testing.assert_allclose(shares.drop("fast").sum(axis=1), 1, atol=1e-5)
        np.testing.assert_allclose(drivers[["pc1", "pc2", "pc3"]].sum(), 0, atol=1e-5)
        assert drivers["sd_acceleration_mps2"].dropna().sort_values().index[[0, 1, 3]].tolist() == summary["drivers"]
        allocated = table(home / "out", "trips")["archetype"].value_counts().reindex(summary["drivers"], fill_value=0)
        assert table(home / "out", "allocation")["trips"].tolist() == allocated.tolist()
        assert allocated.sum() == drivers["urban_trips"].sum()

    def test_the_curves_share_the_main_split(self, home, summary):
        by_seconds = table(home / "out", "accuracy_by_seconds").set_index("seconds")
        assert by_seconds.loc[:180, "test_trips"].tolist() == [summary["test_trips"]] * 4
        assert by_seconds.loc[:180, "paper"].isna().tolist() == [True, False, False, False]
        assert by_seconds.loc[180, list(METHODS)].to_dict() == pytest.approx(summary["accuracy"], abs=1e-6)
        assert table(home / "out", "accuracy_by_drivers")["drivers"].tolist() == [2, 3, 4]

    def test_numbers_owe_nothing_to_names_copies_or_the_order_of_work(
        self, home, run, summary, tmp_path, monkeypatch, no_figures
    ):
        def backwards(self, task, items):
            return [pickle.loads(pickle.dumps(task))(pickle.loads(pickle.dumps(item))) for item in items[::-1]][::-1]

        monkeypatch.setattr(Workers, "_on_pool", backwards)
        for driver in range(1, 5):
            (folder := tmp_path / f"in/{9 - driver}").mkdir(parents=True)
            for trip in range(1, 41):
                shutil.copy(home / f"fleet/drivers/{driver}/{trip}.csv", folder / f"{41 - trip}.csv")
            shutil.copy(folder / "1.csv", folder / "41.csv")
        again = run(tmp_path / "in", tmp_path / "out")
        assert again["drivers"] == [str(9 - int(name)) for name in summary["drivers"]]
        for name in ("learning_curves", "accuracy_by_seconds", "accuracy_by_drivers", "singular_values"):
            assert (tmp_path / f"out/{name}.csv").read_bytes() == (home / f"out/{name}.csv").read_bytes()

    def test_two_oddly_named_drivers_replace_an_earlier_study(self, home, run, summary, tmp_path):
        output = shutil.copytree(home / "out", tmp_path / "out")
        two = run(pair(home, tmp_path / "in", ODD_NAMES), output, drivers=ODD_NAMES)
        assert two["drivers"] == ODD_NAMES and two["parameters"] == 1237 - 9
        assert {"other_triples", "accuracy_by_drivers", "component_plots"} <= set(two["skipped"])
        assert sorted(contents(output)) == two["files"] and "accuracy_by_drivers.csv" not in two["files"]
        assert table(output, "allocation")["archetype"].tolist() == ["'=1+1", ODD_NAMES[1]]
        assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]

    def test_a_failed_write_leaves_the_earlier_study(self, home, run, summary, tmp_path, monkeypatch):
        def full_disk(found, folder):
            raise OSError(28, "No space left on device")

        monkeypatch.setattr("pipeline.study.output.write_figures", full_disk)
        output = shutil.copytree(home / "out", tmp_path / "out")
        with pytest.raises(InputError, match="No space left"):
            run(pair(home, tmp_path / "in"), output)
        assert contents(output) == contents(home / "out")
        assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]

    @pytest.mark.parametrize("name", ["notes.txt", "summary.json"])
    def test_a_users_file_is_never_replaced(self, home, run, summary, tmp_path, name):
        output = shutil.copytree(home / "out", tmp_path / "out")
        (output / name).write_text("[1, 2]")
        with pytest.raises(InputError, match="which would be lost"):
            run(home / "fleet/drivers", output)
        assert (output / name).read_text() == "[1, 2]"

    @pytest.mark.parametrize(
        ("output", "message"),
        [
            ("fleet/drivers/out", "into the input"),
            ("fleet/truth.csv", "not a folder"),
            ("fleet/truth.csv/out", "cannot write"),
            ("cache", "cannot be replaced"),
        ],
    )
    def test_unsafe_outputs_are_refused(self, home, run, output, message):
        with pytest.raises(InputError, match=message):
            run(home / "fleet/drivers", home / output)

    @pytest.mark.parametrize(
        ("drivers", "message"),
        [
            (["1", "9"], "has no driver '9'"),
            (["1", "2", "1"], "'1' more than once"),
            (["1"], "two or more"),
            (["1", "fast"], "needs 10 trips with 180 s .* 'fast' has 0"),
        ],
    )
    def test_bad_names_get_one_message(self, home, run, tmp_path, drivers, message):
        with pytest.raises(InputError, match=message):
            run(home / "fleet/drivers", tmp_path / "out", drivers=drivers)
        assert not list(tmp_path.iterdir())

    def test_one_driver_with_enough_trips_is_too_few(self, run, tmp_path):
        write_trips(tmp_path / "in/a", 10, speed_mps=10)
        write_trips(tmp_path / "in/b", 9, speed_mps=8)
        with pytest.raises(InputError, match="needs two drivers .* 1 of its 2"):
            run(tmp_path / "in", tmp_path / "out")

    def test_sparse_fixes_are_named_as_the_cause(self, run, tmp_path):
        rows = [(d, trip, t, t * (8 + d), trip) for d in (1, 2) for trip in range(12) for t in range(0, 900, 30)]
        with pytest.raises(InputError, match="too far apart"):
            run(pd.DataFrame(rows, columns=["driver", "trip", "time", "x", "y"]), tmp_path / "out")
