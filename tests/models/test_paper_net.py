import numpy as np
import pytest

torch = pytest.importorskip("torch")
paper_net = pytest.importorskip("models.paper_net")


def windows(trips, seed):
    """Two drivers, of whom the second is three times as rough on the pedals."""
    random, driver = np.random.default_rng(seed), np.arange(trips) % 2
    series = random.uniform([2, -0.7, 0], [50, 0.7, 0.5], (trips, 180, 3))
    series[driver == 1, :, 1] *= 3
    return series, driver


def test_shapes_and_parameters_are_listing_3s():
    x, listing = torch.zeros(1, 3, 1, 180), []
    for name, layer in paper_net.network(3).named_children():
        x = layer(x)
        if not name.startswith("tanh"):
            listing.append((tuple(x.squeeze().shape)[::-1], sum(p.numel() for p in layer.parameters())))
    convolutions = [((176, 12), 192), ((58, 12), 0), ((54, 10), 610), ((18, 10), 0), ((14, 8), 408)]
    assert listing == [*convolutions, ((8,), 0), ((8,), 0), ((3,), 27)]
    assert sum(count for _, count in listing) == 1237


def test_output_is_that_of_listing_2_written_plainly():
    weights = {name: w.numpy() + 0.01 for name, w in paper_net.network(3).state_dict().items()}
    series = windows(1, 0)[0]
    v, a, angle = series[0].T
    x = np.c_[2 * v / 50 - 1, a / 3, 2 * angle / 0.5 - 1]
    for i in (1, 2, 3):
        kernel, bias = weights[f"conv{i}.weight"][:, :, 0], weights[f"conv{i}.bias"]
        x = np.tanh([(kernel * x[t : t + 5].T).sum(axis=(1, 2)) + bias for t in range(len(x) - 4)])
        x = np.array([x[t : t + 3].max(axis=0) for t in range(0, len(x) - 2, 3)]) if i < 3 else x.max(axis=0)
    odds = np.exp(weights["dense.weight"] @ x + weights["dense.bias"])
    np.testing.assert_allclose(paper_net.probabilities(weights, series)[0], odds / odds.sum(), atol=1e-5)


def test_first_weights_are_glorot_uniform_and_biases_zero():
    layer = paper_net.network(3).conv2
    assert 0.95 < layer.weight.abs().max() / (6 / (5 * 12 + 5 * 10)) ** 0.5 <= 1
    assert not layer.bias.any()


def test_a_step_is_kerass_rmsprop():
    layer = torch.nn.Linear(2, 1, bias=False)
    torch.nn.init.zeros_(layer.weight)
    layer.weight.grad = torch.tensor([[2.0, 1e-7]])
    paper_net.optimiser(layer).step()
    # 0.001 g / (sqrt(0.1) g + 1e-7)
    assert layer.weight[0].tolist() == pytest.approx([-0.00316228, -0.00075975], rel=1e-4)


def test_the_shortest_window_is_61_seconds():
    net = paper_net.network(2)
    assert net(torch.zeros(1, 3, 1, paper_net.SHORTEST_S)).shape == (1, 2)
    with pytest.raises(RuntimeError):
        net(torch.zeros(1, 3, 1, paper_net.SHORTEST_S - 1))


def test_training_tells_unseen_trips_apart():
    weights, curves = paper_net.train(*windows(40, 0), seed=0)
    series, driver = windows(100, 1)
    assert curves.shape == (300, 4)
    assert (paper_net.probabilities(weights, series).argmax(axis=1) == driver).mean() >= 0.9


def test_weights_follow_the_seed_and_not_the_validation_rows(monkeypatch):
    monkeypatch.setattr(paper_net, "EPOCHS", 3)
    series, driver = windows(20, 0)
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    first = paper_net.train(series, driver, 1)[0]["conv1.weight"]
    series[18:] = 0
    assert np.array_equal(first, paper_net.train(series, driver, 1)[0]["conv1.weight"])
    assert not np.array_equal(first, paper_net.train(series, driver, 2)[0]["conv1.weight"])
    assert torch.equal(state, torch.get_rng_state()) and threads == torch.get_num_threads()
