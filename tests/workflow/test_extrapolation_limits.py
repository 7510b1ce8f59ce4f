"""A default search clips a polynomial's inputs outside the training range."""

import numpy as np
import pandas as pd
import pytest
from samples import predict_by_refitting
from sklearn.metrics import root_mean_squared_error

import unseen


def make_quadratic_table(noise, row_count=300, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"size": rng.uniform(0, 4, row_count), "b": rng.uniform(0, 4, row_count)})
    return table.assign(
        y=(table["size"] - 2) ** 2 + table["b"] + noise * rng.normal(size=row_count)
    )


def predict_at(study, size):
    return study.predict({"size": [size], "b": [0.0]})[0]


@pytest.mark.parametrize("options", [{}, {"features": "forward"}])
def test_outlier_input_is_clipped_before_prediction(options):
    table = make_quadratic_table(noise=1)
    study = unseen.select(table, target="y", cv=3, test_size=0, **options)
    chosen = study.to_dict()["chosen"]
    assert chosen["params"]["degree"] == 2
    assert 4 < chosen["limits"]["size"][1] < 5
    assert predict_at(study, 35) == predict_at(study, chosen["limits"]["size"][1]) < 10
    _, out_of_range = study.predict_and_check({"size": [35], "b": [0]})
    assert out_of_range.is_clipped
    if not options:  # A feature search selects different columns in each fold.
        expected = root_mean_squared_error(table["y"], predict_by_refitting(study, table))
        assert chosen["validation"] == pytest.approx(expected, rel=1e-6)


def test_limits_widen_as_fit_improves():
    close, exact = (
        unseen.select(make_quadratic_table(noise, 40), target="y") for noise in (1e-3, 0)
    )
    assert predict_at(close, 12) == pytest.approx(100, rel=0.01)
    assert predict_at(close, 1_000) < 10_000
    assert predict_at(exact, 1_002) == pytest.approx(1e6)


@pytest.mark.parametrize("options", [{"models": ["polynomial"]}, {"degrees": [2]}])
def test_requested_polynomial_is_not_clipped(options):
    study = unseen.select(make_quadratic_table(noise=0.3, row_count=40), target="y", **options)
    assert "limits" not in study.to_dict()["chosen"]
    assert predict_at(study, 102) == pytest.approx(10_000, rel=0.2)


def test_linear_model_is_not_clipped():
    table = make_quadratic_table(noise=0.1, row_count=40).assign(
        y=lambda t: t["y"] - (t["size"] - 2) ** 2 + t["size"]
    )
    assert predict_at(unseen.select(table, target="y"), 1_000) == pytest.approx(1_000, rel=0.1)


def test_finalize_extends_limits_to_test_rows(tmp_path):
    table = make_quadratic_table(noise=1)
    test_table = pd.DataFrame({"size": [8.0, 9], "b": 0.0, "y": [36.0, 49]})
    unseen.select(table, target="y", test=test_table, cv=3, study=tmp_path / "s")
    study = unseen.load(tmp_path / "s")
    assert predict_at(study, 9) < 10
    study.test()
    assert predict_at(study.finalize(), 9) == predict_at(study, 90) == pytest.approx(49, rel=0.1)


def test_boosting_linear_init_clips_extrapolation():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(600, 8))
    y = 2 * X.sum(axis=1) + 2 * (X[:, 0] > 0.5) * (X[:, 1] > 0.5) + rng.normal(0, 0.3, 600)
    study = unseen.select(X, y, cv=3, test_size=0)
    chosen = study.to_dict()["chosen"]
    assert "linear" in [model["params"].get("start") for model in chosen.get("members", [chosen])]
    assert study.predict(np.full((1, 8), 100.0))[0] < 50  # Unclipped, it would be 1,600.
