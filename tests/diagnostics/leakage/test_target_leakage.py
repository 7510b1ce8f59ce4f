"""The distinction between a target leak and a legitimate predictor."""

import numpy as np
import pandas as pd
import pytest
from diagnostics.leakage.audit_helpers import FAST_OPTIONS
from message_codes import find_messages, raises_code
from sklearn.datasets import load_iris

import unseen
from unseen.messages import Message, use_interface

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 4))
NOISE = RNG.normal(size=200)
A, B, C = RNG.uniform(1, 9, (3, 200))
Y = X[:, :3].sum(axis=1) + NOISE
CLASSES = np.digitize(Y, [-1, 1])


def make_table(features=X, **columns):
    return pd.DataFrame(features).add_prefix("f").assign(**columns)


def find_leaking_columns(data, target="y"):
    findings = unseen.audit(data, target=target).findings
    leaks = [finding for finding in findings if finding["code"] == "target-leak"]
    return sorted(name for leak in leaks for name in leak["columns"])


@pytest.mark.parametrize(
    ("y", "column"),
    [
        (Y, Y**2),
        (Y, np.where(X[:, 3] > 0, Y, np.nan)),
        (Y, Y > 0.3),
        (Y, np.where((Y > 0) ^ (np.arange(200) < 3), A, np.nan)),
        (np.maximum(Y, 0), Y > 0),
        (Y > 0, np.where(Y > 0, A, 0)),
        (Y > 0, (Y > 0) + 0.1 * X[:, 3]),
        (Y > 0, np.where(Y > 0, pd.date_range("2020", periods=200).astype(str), None)),
        (CLASSES, CLASSES == 2),
        (CLASSES, np.array(["z", "a", "b"])[CLASSES]),
    ],
)
def test_column_derived_from_target_is_leak(y, column):
    assert find_leaking_columns(make_table(y=y, k=column)) == ["k"]


@pytest.mark.parametrize(
    ("y", "expected_columns"),
    [
        (A - B, ["a", "b"]),
        (100 * A / B, ["a", "b"]),
        (A / B**2, ["a", "b"]),
        (A * B - C, ["a", "b", "c"]),
        (C / (A + B), ["a", "b", "c"]),
    ],
)
def test_formula_is_found_despite_rounding(y, expected_columns):
    assert find_leaking_columns(make_table(a=A, b=B, c=C, y=y.round(3))) == expected_columns


def test_formula_is_found_in_wide_table():
    features = np.random.default_rng(1).normal(size=(200, 150))
    table = make_table(features, y=features[:, 70] - 0.1 * A, a=0.1 * A)
    assert find_leaking_columns(table) == ["a", "f70"]


def test_two_leaks_do_not_mask_each_other():
    assert find_leaking_columns(make_table(y=Y, a=2 * Y, b=np.exp(Y))) == ["a", "b"]


@pytest.mark.parametrize(
    "table",
    [
        make_table(X[:, :1], y=X[:, 0]),
        make_table(X[:, :1], row=range(200), y=X[:, 0]),
        make_table(X[:, :2] * [1e6, 0.1], y=X[:, 1]),
        make_table(X[:, :2], y=X[:, 0] * X[:, 1]),
        make_table(X[:, :3], y=X[:, :3].sum(axis=1)),
        make_table(y=2 * X[:, 0] - 3 * X[:, 1]),
        make_table(y=X[:, 0] + X[:, 1] + 0.1 * NOISE),
        make_table(y=3 * X[:, 0] + 0.1 * NOISE),
        make_table(y=50 * (X[:, 3] > 0) + Y, k=X[:, 3] > 0),
        make_table(y=Y, k=Y).head(20),
        make_table(load_iris().data, y=load_iris().target == 0),
    ],
)
def test_legitimate_relation_is_not_leak(table):
    assert find_leaking_columns(table) == []


def test_unnamed_array_has_leak_only_if_other_columns_have_signal():
    assert find_leaking_columns(X, target=X[:, 0] + X[:, 1]) == []
    assert find_leaking_columns(np.c_[X, 3 * Y], target=Y) == ["x4"]


def test_select_stops_until_leak_is_dropped_or_kept():
    table = make_table(y=Y, **{"paid out": 2 * Y})
    with raises_code("target-leak-found", unseen.DecisionNeeded) as raised:
        unseen.select(table, **FAST_OPTIONS)
    advice = find_messages(str(raised.value))["leak-target-advice"]
    assert advice.values == {"columns": ["paid out"]}
    dropped = unseen.select(table, **FAST_OPTIONS, drop="paid out").to_dict()
    kept = unseen.select(table, **FAST_OPTIONS, keep="paid out").to_dict()
    assert kept["estimate"]["value"] < 0.05
    assert dropped["estimate"]["value"] > 0.8
    assert kept["findings"] == []
    assert dropped["findings"] == []


@pytest.mark.parametrize(
    ("interface", "columns", "expected_options"),
    [
        ("cli", ["paid out"], ["--drop 'paid out'", "--keep 'paid out'"]),
        ("cli", ["a", "{b}"], ["--drop a --drop '{b}'", "--keep a --keep '{b}'"]),
        ("python", ["paid out"], ['drop="paid out"', 'keep="paid out"']),
        ("python", ["a", "{b}"], ["drop=['a', '{b}']", "keep=['a', '{b}']"]),
    ],
)
def test_leak_advice_spells_options_for_interface(interface, columns, expected_options):
    with use_interface(interface):
        advice = Message("leak-target-advice", columns=columns)
    for option in expected_options:
        assert option in advice


def test_strong_predictor_is_reported_and_used():
    record = unseen.select(make_table(y=Y, k=Y + A / 5), **FAST_OPTIONS).to_dict()
    (finding,) = record["findings"]
    assert finding["code"] == "strong-predictor"
    assert finding["columns"] == ["k"]
    assert "leak-strong-predictor-advice" in find_messages(finding["message"])
    assert "k" in record["chosen"]["features"]
    assert finding["price"]["with"] < 0.6
    assert finding["price"]["without"] > 0.9


@pytest.mark.parametrize(
    ("metric", "perfect_score"), [("log_loss", 0), ("accuracy", 1), ("auc", 1), ("f1", 1)]
)
def test_score_inflation_uses_requested_metric(metric, perfect_score):
    table = make_table(y=np.where(Y > 1, "up", "down"), k=Y > 1)
    inflation = unseen.audit(table, target="y", metric=metric).findings[0]["price"]
    assert inflation["metric"] == metric
    assert abs(inflation["with"] - perfect_score) < 0.02
    assert 0.05 < abs(inflation["without"] - perfect_score) < 0.6
