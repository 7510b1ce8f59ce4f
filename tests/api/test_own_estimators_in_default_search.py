"""`models=["default", {...}]`, and the paired comparisons in the record."""

import numpy as np
import pytest
from message_codes import raises_code
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.tree import DecisionTreeRegressor

import unseen
from unseen.search.family_resolution import get_requested_families, includes_default_models


def make_table():
    x, noise = np.random.default_rng(0).normal(size=(2, 120))
    return {"x": x, "y": 3 * x + noise}


def test_weak_estimator_is_validated_in_full_and_compared():
    models = ["default", {"mine": (DecisionTreeRegressor(), {"max_depth": [1, 2]})}]
    record = unseen.select(make_table(), target="y", cv=3, models=models).to_dict()
    own_scores = [row["validation"] for row in record["leaderboard"] if row["family"] == "mine"]
    assert len(own_scores) == 2
    assert None not in own_scores
    assert len({entry["family"] for entry in record["leaderboard"]}) > 3
    [comparison] = record["comparisons"]
    assert comparison["name"] == "mine"
    expected = min(own_scores) - record["chosen"]["validation"]
    assert comparison["difference"] == pytest.approx(expected)
    assert 0 < comparison["low"] < expected < comparison["high"]


def test_selected_estimator_is_compared_with_best_built_in_model():
    models = ["baseline", {"mine": LinearRegression()}]
    record = unseen.select(make_table(), target="y", cv=3, models=models).to_dict()
    own, built_in = record["comparisons"]
    assert own == {"name": "mine", "difference": 0, "low": 0, "high": 0}
    assert built_in["name"] == "baseline"
    assert built_in["low"] > 0


def test_estimator_joins_default_feature_search():
    models = ["default", {"mine": LinearRegression()}]
    study = unseen.select(make_table(), target="y", cv=2, models=models, features="forward")
    assert {"mine", "polynomial"} <= {entry["family"] for entry in study.to_dict()["leaderboard"]}


@pytest.mark.parametrize(
    ("models", "expected_names", "has_defaults"),
    [
        ("default", [], True),
        (["default", Ridge()], ["Ridge"], True),
        (("default", {"a": Ridge()}), ["a"], True),
        ([{"a": Ridge()}, "default"], ["a"], True),
        ((Ridge(), {"alpha": (1, 2)}), ["Ridge"], False),
        ([Ridge(), {"a": (Ridge(), {"alpha": [1]})}], ["Ridge", "a"], False),
    ],
)
def test_models_option_is_parsed(models, expected_names, has_defaults):
    assert [family.name for family in get_requested_families(models)] == expected_names
    assert includes_default_models(models) == has_defaults


def test_built_in_name_is_refused():
    with raises_code("model-name-reserved", model="ridge"):
        get_requested_families(["default", {"ridge": Ridge()}])
