"""The scripts that fit the shipped references still run, and give networks of the shipped shapes."""

import numpy as np
import pytest

import pipeline
from models.fusion.reference import shipped_reference
from models.people.reference import load_reference
from pipeline.readers import open_folders

pytest.importorskip("torch")
from reference import fit_people, fit_strangers, stranger_cases, training, ved  # noqa: E402


@pytest.fixture(scope="module")
def vehicles(tmp_path_factory, quick):
    folder = tmp_path_factory.mktemp("vehicles")
    options = {"drivers": 44, "trips": 24, "layout": "table", "plain": True, "speed": True, "foreign_share": 0}
    table = pipeline.simulate(folder / "fleet", **options, **quick) / "trips.csv"
    return {f.driver: [t for t in f.read().trips if not t.problem] for f in open_folders(table, workspace=folder)}


def test_the_people_reference_can_be_fitted(vehicles, monkeypatch):
    monkeypatch.setattr(fit_people, "fit_net", lambda *given, **how: training.fit_net(*given, **how | {"steps": 20}))
    fitted = fit_people.fit(ved.Vehicles.of(list(vehicles.values())), np.arange(len(vehicles)), 120)
    for name, net in vars(load_reference()).items():
        assert getattr(fitted, name).to_hidden.shape == net.to_hidden.shape, name
        assert np.isfinite(getattr(fitted, name).to_hidden).all(), name


def test_the_strangers_reference_can_be_fitted(vehicles, monkeypatch):
    monkeypatch.setattr(fit_strangers, "STEPS", 20)
    stock = stranger_cases.Stock.of(vehicles, np.random.default_rng(0))
    fitted = fit_strangers.fit_reference(fit_strangers.cases_of_half(stock, 0, 12))
    assert fitted.names.tolist() == shipped_reference().names.tolist()
    assert all(np.isfinite(layer).all() for layer in fitted.weights)
