"""The yardstick: a 77th-place recipe from the competition, written the obvious way.

Histograms of each trip; then, for each driver, 500 trees on the folder against 1,000 other trips, which score the
trips that they were trained on.

    python benchmarks/plain_forest.py DRIVERS SUBMISSION [--background TRIPS] [--jobs N]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier

NEGATIVES = 1000


def histogram(values: np.ndarray, top: float, bins: int) -> np.ndarray:
    return np.histogram(values.clip(0, top), bins, (0, top))[0] / max(len(values), 1)


def describe(path: Path) -> np.ndarray:
    position = np.loadtxt(path, delimiter=",", skiprows=1) @ np.array([1, 1j])
    velocity = np.diff(position)
    velocity = velocity[np.abs(velocity) < 50]  # faster steps are GPS jumps
    speed = np.abs(velocity)
    acceleration = np.diff(speed)
    turn = velocity[1:] * velocity[:-1].conj()
    angle, moving = np.abs(np.angle(turn)), speed[1:] > 0
    signals = [
        (speed[speed > 0], 32, 32),
        (acceleration[acceleration > 0], 3, 20),
        (-acceleration[acceleration < 0], 3, 20),
        (np.abs(np.diff(acceleration)), 3, 15),
        (angle[moving], np.pi / 2, 18),
        ((angle * speed[1:])[moving], 3, 24),
        (np.abs(turn.imag)[moving], 40, 10),
    ]
    stops = np.count_nonzero((speed[1:] == 0) & (speed[:-1] > 0))
    row = [speed.sum(), abs(position[-1] - position[0]), len(speed), moving.sum(), (~moving).sum(), stops]
    for values, top, bins in signals:
        row += [values.mean(), values.std(), values.max()] if len(values) else [0, 0, 0]
        row += list(histogram(values, top, bins))
    return np.array(row)


def score_folder(folder: np.ndarray, others: np.ndarray) -> np.ndarray:
    labels = np.arange(len(folder) + len(others)) < len(folder)
    forest = RandomForestClassifier(n_estimators=500, max_depth=12, min_samples_leaf=5, random_state=0)
    return forest.fit(np.r_[folder, others], labels).predict_proba(folder)[:, 1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("drivers", type=Path)
    parser.add_argument("submission", type=Path)
    parser.add_argument("--background", type=Path)
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()

    paths = sorted(arguments.drivers.glob("*/*.csv"))
    trips = pd.DataFrame({"driver": [p.parent.name for p in paths], "trip": [p.stem for p in paths]})
    paths += sorted(arguments.background.glob("*.csv")) if arguments.background else []
    rng, folders = np.random.default_rng(0), list(trips.groupby("driver").indices.values())
    with Parallel(arguments.jobs) as pool:
        table = np.array(pool(delayed(describe)(path) for path in paths))
        strangers = (rng.permutation(np.delete(np.arange(len(table)), rows))[:NEGATIVES] for rows in folders)
        scores = pool(delayed(score_folder)(table[a], table[b]) for a, b in zip(folders, strangers, strict=True))
    prob = pd.Series(np.concatenate(scores), np.concatenate(folders))
    submission = pd.DataFrame({"driver_trip": trips["driver"] + "_" + trips["trip"], "prob": prob})
    submission.to_csv(arguments.submission, index=False)


if __name__ == "__main__":
    main()
