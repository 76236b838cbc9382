import numpy as np
import pytest

import pipeline
from features.trips.describe import describe
from features.trips.driving import driving_signals
from features.trips.ragged import Ragged
from features.trips.series import CHANNELS, channels, speed_mps
from features.trips.trip import POSITION
from models.scorers.convnet.evidence import SCORER, TRUNKS, unseen_by

torch = pytest.importorskip("torch")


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
    from models.scorers.convnet.training import train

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
    found = [SCORER.prepare(trips, [run] * TRUNKS, new=False) for run in runs]
    assert np.isfinite(found).all() and np.array_equal(found[0], found[1]) and not np.array_equal(found[0], found[2])
    own_trunk = np.arange(len(trips)), unseen_by(trips.key)
    as_new = SCORER.prepare(trips, [runs[0]] * TRUNKS, new=True)
    np.testing.assert_allclose(as_new[own_trunk], found[0][own_trunk], atol=0.01)


def one_trip_plainly(trunk, values):
    """The embedding and habits of a trip on its own, through the trunk as it was trained."""
    from models.scorers.convnet.trunk import LAYERS

    activations = []
    hooks = [norm.register_forward_hook(lambda *call: activations.append(call[2])) for norm in trunk.norms]
    embedding = trunk(torch.from_numpy(values[None]))[0].numpy()
    for hook in hooks:
        hook.remove()
    band, second = np.digitize(speed_mps(values), (0.5, 6, 13)), np.arange(len(values))
    habits = []
    for mask in [*(band == each for each in range(4)), second < 30, second >= len(values) - 30]:
        for layer, signal, stride in zip(LAYERS, activations, (1, 2, 2, 4, 4), strict=True):
            steps = signal[0, :, 0].float().relu().numpy().T[mask[::stride]]
            if layer.habits:
                habits.append(steps.mean(0) if len(steps) * stride > 4 else np.full(layer.width, np.nan))
    return embedding / np.linalg.norm(embedding), np.concatenate(habits)


@pytest.mark.parametrize(("native_bfloat16", "tolerance"), [(False, 1e-4), (True, 0.05)])
def test_trips_laid_end_to_end_are_embedded_as_each_alone(monkeypatch, native_bfloat16, tolerance):
    from models.scorers.convnet import embedding
    from models.scorers.convnet.trunk import Trunk, repeatable

    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native_bfloat16})
    monkeypatch.setattr(embedding, "PASS_S", 128)  # so that trips straddle passes
    rng = np.random.default_rng(0)
    series = Ragged.of([rng.normal(size=(n, CHANNELS)).astype(np.float16) for n in (37, 1, 0, 64, 700, 6, 131)])
    with repeatable(0), torch.no_grad():
        trunk = Trunk()
        for _ in range(30):  # gives the normalisations something to fold in
            trunk(torch.randn(8, 32, CHANNELS) + 0.5)
        embedded, habits = embedding._pooled(trunk.folded(), embedding._Tape.of(series), torch.device("cpu"))
        for trip in np.flatnonzero(series.lengths):
            expected, expected_habits = one_trip_plainly(trunk.eval(), series[trip].astype(np.float32))
            np.testing.assert_allclose(embedded[trip], expected, atol=tolerance)
            np.testing.assert_allclose(habits[trip] ** 2, expected_habits, atol=tolerance)
    assert np.isfinite(embedded[2]).all() and np.isnan(habits[2]).all()


def test_the_gradient_of_the_moments_is_right(monkeypatch):
    from models.scorers.convnet.trunk import _Moments

    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    signal = torch.linspace(-1, 2, 30).reshape(2, 3, 1, 5).requires_grad_()
    plainly = signal.mean((2, 3)), signal.square().mean((2, 3))
    found, expected = (
        torch.autograd.grad((mean.sin() + square.sqrt()).sum(), signal)
        for mean, square in (_Moments.apply(signal), plainly)
    )
    torch.testing.assert_close(found, expected)
