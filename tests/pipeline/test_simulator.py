import errno
import hashlib
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from pyproj import Geod
from scipy.spatial import cKDTree
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

from pipeline import simulator
from pipeline.errors import InputError
from pipeline.simulator import driving, logger, roads, simulate
from pipeline.simulator.book import Book, Car
from pipeline.simulator.cars import draw_folder
from pipeline.simulator.towns import OPEN_TOWN

SMALL = {"drivers": 3, "trips": 20, "jobs": 1, "progress": False}
TRIPS = 200


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def points(path_m):
    return np.c_[path_m.real, path_m.imag]


def speed_mps(path_m):
    return np.abs(np.diff(path_m))


def draw_folders(kind):
    """Six folders of a plain fleet, a fifth foreign: strangers' trips, or a housemate's."""
    cases = dict.fromkeys(["towns", "shared_cars", "handovers", "clean_cars", "life_changes", "doorstep_share"], 0)
    book = Book(6, TRIPS, 0, 0.2, plain=True, household=True, mixed_loggers=0, speed=False, **cases)
    car = Car(1, kind, 0.2, OPEN_TOWN, (logger.FINEST, logger.FINEST))
    return [draw_folder(book, car, np.random.default_rng(number)) for number in range(6)]


def shares_road(folder):
    """For each trip, whether 500 m of it run along another trip of the folder's driver."""
    cells = [set((trip.fixes_m / 50).round().tolist()) for trip in folder]
    own = [mine for mine, trip in zip(cells, folder, strict=True) if trip.own]
    return [any(len(mine & other) >= 10 for other in own if other is not mine) for mine in cells]


def sharing_by_truth(folders):
    shared = pd.Series([flag for folder in folders for flag in shares_road(folder)])
    return shared.groupby([trip.own for folder in folders for trip in folder]).mean()


@pytest.fixture(scope="module")
def folders():
    return draw_folders("strangers")


@pytest.fixture(scope="module")
def drives(folders):
    return [trip for folder in folders for trip in folder]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    root = tmp_path_factory.mktemp("fleets")
    return {layout: simulate(root / layout, layout=layout, plain=True, **SMALL) for layout in ("folders", "table")}


def test_folders_have_the_competitions_format(written):
    truth = pd.read_csv(written["folders"] / "truth.csv")
    files = contents(written["folders"])
    assert list(truth) == ["driver_trip", "own"]
    assert set(files) == {"truth.csv", *(f"drivers/{name.replace('_', '/')}.csv" for name in truth.driver_trip)}
    assert truth.own.groupby(truth.driver_trip.str.split("_").str[0]).sum().tolist() == [18, 18, 18]
    for path in written["folders"].glob("drivers/*/*.csv"):
        assert path.read_text().startswith("x,y\n0,0\n")
        xy_m = np.loadtxt(path, delimiter=",", skiprows=1)
        assert len(xy_m) > 120 and np.array_equal(xy_m, xy_m.round(1))


def test_the_plain_table_is_the_same_fleet_undisguised(written):
    files = contents(written["table"])
    assert set(files) == {"trips.csv", "truth.csv", "truth.json"}
    assert files["truth.csv"] == (written["folders"] / "truth.csv").read_bytes()
    table = pd.read_csv(written["table"] / "trips.csv", parse_dates=["time"])
    assert list(table) == ["driver", "trip", "time", "lat", "lon"]
    assert not table.duplicated(["driver", "time"]).any()
    assert table.groupby(["driver", "trip"]).ngroups == 60
    for (driver, number), trip in table.groupby(["driver", "trip"]):
        assert trip.time.is_monotonic_increasing
        true_mps = np.array(Geod(ellps="WGS84").line_lengths(trip.lon, trip.lat))
        xy_m = np.loadtxt(written["folders"] / f"drivers/{driver}/{number}.csv", delimiter=",", skiprows=1)
        disguised_mps = np.hypot(*np.diff(xy_m, axis=0).T)
        stretches = np.lib.stride_tricks.sliding_window_view(true_mps, len(disguised_mps))
        assert np.abs(stretches - disguised_mps).max(axis=1).min() < 0.3


def test_the_competitions_fleet_stays_as_it_was_released(written):
    truth = (written["folders"] / "truth.csv").read_bytes()
    assert hashlib.sha256(truth).hexdigest()[:16] == "30a2be66f188cbcd"
    assert (written["folders"] / "drivers/3/20.csv").read_text().splitlines()[-1] == "-355.5,-525.4"


def test_bytes_depend_on_the_seed_and_not_on_jobs(written, tmp_path):
    expected = contents(written["folders"])
    assert contents(simulate(tmp_path / "pool", **SMALL | {"jobs": 2})) == expected
    other = contents(simulate(tmp_path / "other", seed=1, **SMALL))
    assert all(other[name] != expected[name] for name in expected)


@pytest.mark.parametrize(
    "setting",
    [
        {"drivers": 0},
        {"trips": -1},
        {"foreign_share": -0.1},
        {"foreign_share": 10},
        {"foreign_share": float("nan")},
        {"layout": "zip"},
        {"seed": -1},
        {"jobs": 0},
        {"towns": 4},
        {"speed": True},
        {"handovers": 1.5},
        {"shared_cars": 0.6, "clean_cars": 0.6},
        {"household": True, "shared_cars": 0.1},
    ],
)
def test_senseless_settings_are_refused(tmp_path, setting):
    with pytest.raises(InputError, match="fleet: cannot simulate with .* Give"):
        simulate(tmp_path / "fleet", **SMALL | setting)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("output", "cause"),
    [("", "holds notes.txt"), ("notes.txt", "not a folder"), ("notes.txt/fleet", "cannot write")],
)
def test_the_users_files_are_never_replaced(tmp_path, output, cause):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=cause):
        simulate(tmp_path / output, **SMALL)
    assert contents(tmp_path) == {"notes.txt": b"mine"}


def test_an_empty_folder_is_filled_unless_the_user_stands_in_it(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(InputError, match="current folder"):
        patch.chdir(tmp_path)
        simulate(".", **SMALL)
    simulate(tmp_path, drivers=1, trips=1, foreign_share=0, jobs=1, progress=False)
    assert (tmp_path / "truth.csv").read_text() == "driver_trip,own\n1_1,1\n"


def test_a_full_disk_leaves_nothing_behind(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(simulator, "finish", full_disk)
    with pytest.raises(InputError, match="No space left"):
        simulate(tmp_path / "fleet", **SMALL)
    assert not list(tmp_path.iterdir())


def test_trips_resemble_real_ones(drives):
    speeds_mps = [speed_mps(trip.fixes_m) for trip in drives]
    assert 400 < np.median([len(speed) for speed in speeds_mps]) < 650
    assert 2800 < np.median([speed.sum() for speed in speeds_mps]) < 5500
    assert 0.15 < np.median([np.mean(speed < 0.5) for speed in speeds_mps]) < 0.3
    assert 0.03 < np.mean([speed.max() > 50 for speed in speeds_mps]) < 0.08
    assert 0.015 < np.mean([np.abs(trip.fixes_m - trip.fixes_m[0]).max() < 100 for trip in drives]) < 0.05


def test_numbers_and_dates_tell_nothing(folders, drives):
    own = np.array([trip.own for trip in drives])
    assert roc_auc_score(own, np.tile(np.arange(TRIPS), len(folders))) == pytest.approx(0.5, abs=0.06)
    starts_s = np.array([trip.start for trip in drives]).astype(int)
    assert ks_2samp(starts_s[own], starts_s[~own]).pvalue > 0.01


def test_drivers_repeat_their_roads_and_strangers_seldom_use_them(folders):
    sharing = sharing_by_truth(folders)
    assert 0.65 < sharing[True] < 0.88
    assert 0.01 < sharing[False] < 0.15


def test_a_housemate_uses_the_same_roads_and_drives_differently():
    def typical_acceleration(trip):
        return np.quantile(np.diff(speed_mps(trip.fixes_m[::3])), 0.97)

    folders = draw_folders("shared")
    sharing = sharing_by_truth(folders)
    assert sharing[False] == pytest.approx(sharing[True], abs=0.1)
    aucs = [roc_auc_score([t.own for t in folder], [typical_acceleration(t) for t in folder]) for folder in folders]
    assert np.mean(np.abs(np.array(aucs) - 0.5)) > 0.15


def test_a_road_has_one_shape_in_both_directions():
    town, waypoints = roads.build_roads(0), ((1, 1), (9, 4), (6, 12))
    there, back = (roads.find_route(town, way).path_m for way in (waypoints, waypoints[::-1]))
    assert cKDTree(points(there)).query(points(back[10:-10]))[0].max() < roads.STEP_M
    assert abs(there[0] - town.junction_m[1, 1]) < 50 and abs(there[-1] - town.junction_m[6, 12]) < 50


@pytest.mark.parametrize("step", [(1, 1), (1, -1), (-1, 1), (-1, -1)])
def test_the_quickest_way_beats_every_other(step):
    limit_mps = roads.build_roads(0).limit_mps

    def time_s(junctions):
        axis, low = np.abs(np.diff(junctions[:, 1])), np.minimum(junctions[:-1], junctions[1:])
        return (roads.BLOCK_M / limit_mps[axis, low[:, 0], low[:, 1]]).sum()

    moves = [
        [(step[0], 0) if n in along_i else (0, step[1]) for n in range(7)] for along_i in combinations(range(7), 3)
    ]
    ways = [np.cumsum([(20, 20), *way], axis=0) for way in moves]
    assert np.array_equal(roads._quickest(limit_mps, 20, 20, *ways[0][-1]), min(ways, key=time_s))


@pytest.mark.parametrize(
    ("habit", "measure"),
    [
        ("speeding", lambda speed: speed.max()),
        ("acceleration_mps2", lambda speed: np.quantile(np.diff(speed), 0.98)),
        ("braking_mps2", lambda speed: -np.quantile(np.diff(speed), 0.02)),
        ("cornering_mps2", lambda speed: -len(speed)),
    ],
)
def test_each_habit_shows_in_the_driving(habit, measure):
    route = roads.find_route(roads.build_roads(0), ((20, 20), (28, 26)))
    usual = driving.Habits(*driving.TYPICAL)
    gentle = usual._replace(**{habit: getattr(usual, habit) / 2})
    paths_m = [driving.drive(route, habits, np.random.default_rng(0)) for habits in (gentle, usual)]
    assert measure(speed_mps(paths_m[0])) < measure(speed_mps(paths_m[1]))
    assert paths_m[0][-1] == paths_m[1][-1] == route.path_m[-1]


def test_the_disguise_trims_rotates_and_mirrors():
    rng, left_bend_m = np.random.default_rng(0), 1000 * np.exp(1j * np.linspace(0, 2, 300))
    trips_m = [logger.disguise(left_bend_m, rng) for _ in range(200)]
    assert len({len(trip) for trip in trips_m}) > 20
    assert abs(np.mean([trip[-1] / abs(trip[-1]) for trip in trips_m])) < 0.2
    assert 0.4 < np.mean([(trip[-1] / trip[100]).imag > 0 for trip in trips_m]) < 0.6
