"""Contributions sum to the prediction, and importances and curves follow the true effects."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from message_codes import raises_code
from quick_selection import select_quickly
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import unseen
from unseen.workflow.report_data import collect_report_data


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    up, down, curved, base, noise = rng.normal(size=(5, 400))
    kind = rng.choice(["a", "b"], 400)
    y = 5 * up - 3 * down + curved**2 + (kind == "a") + 0.1 * noise
    columns = {"up": up, "down": down, "curved": curved, "base": base, "kind": kind}
    return pl.DataFrame(columns | {"y": y})


def test_importance_and_curves_follow_the_true_effects(table):
    study = select_quickly(table, degrees=[2])
    directions = {item["column"]: item["direction"] for item in study.to_dict()["importance"]}
    expected = {"up": "increasing", "down": "decreasing", "curved": "mixed", "kind": None}
    assert list(directions.items())[:4] == list(expected.items())
    curves = {
        curve.column: curve for curve in collect_report_data(study._state).importances.effects
    }
    slope, _ = np.polyfit(curves["down"].values, curves["down"].predictions, 1)
    assert slope == pytest.approx(-3, abs=0.1)
    by_kind = dict(zip(curves["kind"].values, curves["kind"].predictions, strict=True))
    assert by_kind["a"] - by_kind["b"] == pytest.approx(1, abs=0.1)


def test_linear_contributions_are_proportional_to_the_coefficients(table):
    study = select_quickly(table)
    new = table.head(20)
    explanation = study.explain(new)
    assert explanation.columns == ["base", "up", "down", "curved", "base_", "kind"]
    slope, _ = np.polyfit(new["up"], explanation["up"], 1)
    assert slope == pytest.approx(study.to_dict()["chosen"]["coefficients"]["up"])
    np.testing.assert_allclose(explanation["up"][:1], study.explain(new.head(1))["up"])

    ((reasons, _),) = study.predict_in_pieces(new, explain=2)
    largest = np.abs(explanation.drop("base").to_numpy()).max(axis=1)
    np.testing.assert_allclose(reasons["contribution_1"].abs(), largest)
    assert reasons.columns[-2:] == ["reason_2", "contribution_2"]
    with raises_code("explain-count-invalid"):
        list(study.predict_in_pieces(new, explain=0))


@pytest.mark.parametrize("class_count", [0, 2, 3])
def test_contributions_sum_to_the_output(table, class_count):
    offsets = np.random.default_rng(1).integers(300, size=400).tolist()
    table = table.with_columns(
        day=pl.Series([date(2020, 1, 1) + timedelta(offset) for offset in offsets]),
        flag=pl.col("curved") > 0,
    )
    tree = DecisionTreeRegressor(max_depth=5)
    if class_count:
        tree = DecisionTreeClassifier(max_depth=3)
        labels = pl.col("y").rank("ordinal") * class_count // 401
        table = table.with_columns(y=pl.format("class {}", labels))
    study = unseen.select(table, target="y", models={"tree": (tree, {})}, cv=2, split="random")
    new = table.head(30).with_columns(kind=pl.lit("new"), down=pl.lit(None, pl.Float64))
    if class_count:
        probabilities = study.predict_proba(new)
        positive = study.classes_ == study.to_dict()["positive"]
        expected = probabilities @ positive if class_count == 2 else probabilities.max(axis=1)
    else:
        expected = study.predict(new)
    np.testing.assert_allclose(study.explain(new).to_numpy().sum(axis=1), expected, atol=1e-9)
    assert study.to_dict()["importance"][0]["column"] == "up"


def test_baseline_has_no_contributions(table):
    study = unseen.select(table, target="y", models=["baseline"], cv=2)
    explanation = study.explain(table.head(3))
    np.testing.assert_allclose(explanation["base"], study.predict(table.head(3)))
    assert not explanation.drop("base").to_numpy().any()
