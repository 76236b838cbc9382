import numpy as np
import pytest

import pipeline
from features.trips.describe import describe
from features.trips.trip import POSITION

pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def brief_training(monkeypatch):
    monkeypatch.setattr("models.scorers.convnet.training.MOST_STEPS", 50)


def test_no_trunk_trains_on_a_trip_that_it_scores(fleet, quick, monkeypatch, true_auc):
    from models.scorers.convnet import training

    seen, train = [], training.train
    monkeypatch.setattr(
        training, "train", lambda *a: seen.append({a[0][i].tobytes() for i in range(len(a[0]))}) or train(*a)
    )
    assert true_auc(pipeline.score(fleet / "drivers", model="convnet", cache=False, **quick)) > 0.7
    everything = set.union(*seen)
    assert len(everything) > 350 and {sum(trip in trunk for trunk in seen) for trip in everything} == {len(seen) - 1}


def test_full_is_stored_and_scores_as_it_did(fleet, tmp_path, quick, true_auc):
    first = pipeline.fit(fleet / "drivers", tmp_path / "a.fleet", model="full", **quick)
    assert first.summary["evidence"] == ["kernel", "convnet", "routes"] and true_auc(first) > 0.9
    assert true_auc(pipeline.predict(tmp_path / "a.fleet", fleet / "drivers", **quick)) > 0.9
    assert true_auc(pipeline.update(tmp_path / "a.fleet", remove=["1"], **quick)) > 0.9


def test_training_repeats_from_the_seed_and_any_length_is_embedded(trip_at, monkeypatch):
    from features.trips.driving import driving_signals
    from features.trips.series import channels
    from models.scorers.convnet.training import train
    from models.scorers.convnet.trunk import embeddings

    monkeypatch.setattr("models.scorers.convnet.training.MOST_STEPS", 25)
    rng = np.random.default_rng(0)
    trips = describe([trip_at(np.cumsum(rng.uniform(8, 10, n) + 0j)) for n in (2, 5, 40, 200, 3000)])
    long = trips.take(trips.has_style)
    runs = [
        train(
            channels(driving_signals(long)),
            np.nan_to_num(long.features[POSITION]).clip(-3, 3),
            np.array([0, 1, -1]),
            seed,
            iter,
        )
        for seed in (0, 0, 1)
    ]
    found = [embeddings(trips, [run] * 4) for run in runs]
    assert np.isfinite(found).all() and np.array_equal(found[0], found[1]) and not np.array_equal(found[0], found[2])
