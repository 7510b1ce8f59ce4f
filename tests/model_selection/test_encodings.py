"""Frames with missing values and categories: each fold gets its own imputers and encoders."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from model_selection.sklearn_comparison import (
    compare_searches,
    get_reasons,
    make_dataset,
    make_uneven_folds,
)
from numpy.testing import assert_allclose
from sklearn import model_selection as sklearn_ms
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

import unseen
from unseen import model_selection as unseen_ms

pytestmark = pytest.mark.filterwarnings("ignore")

FLAWS = ["none", "constant", "outlier", "far from zero", "rare flag"]
STRATEGIES = ["mean", "median", "most_frequent", "constant"]
ENCODER_PARAMS = [{"handle_unknown": "ignore"}, {"drop": "first"}, {"drop": "if_binary"}, {}]


def make_mixed_frame(seed=0, town_count=3, flaw="none", cat_fraction=0.8, row_count=120):
    X, y = make_dataset(seed, row_count, flaw=flaw)
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(X.round(1), columns=list("abcd"), index=np.arange(row_count)[::-1])
    frame["town"] = rng.choice(list("abcdefghijklmnopqrst")[:town_count], row_count)
    frame["pet"] = rng.choice(["cat", "dog"], row_count, p=[cat_fraction, 1 - cat_fraction])
    frame.loc[::7, "a"] = np.nan
    frame.loc[::11, "b"] = np.nan
    frame.loc[::9, "pet"] = np.nan
    if flaw == "rare flag":
        frame.loc[5, "town"] = "a singleton"
    return frame, pd.Series(y + (frame["town"] < "c"), index=frame.index)


def build_pipeline(
    estimator, strategy="mean", encoder_params=ENCODER_PARAMS[0], sparse_threshold=0.3
):
    one_hot = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(**encoder_params)
    )
    transformer = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy=strategy), StandardScaler()), ["a", "c"]),
        (SimpleImputer(strategy=strategy), ["b"]),
        (one_hot, make_column_selector(dtype_exclude="number")),
        remainder="passthrough",
        sparse_threshold=sparse_threshold,
    )
    return Pipeline([("encode", transformer), ("model", estimator)])


def compare_encoded_frame(model, seed, **frame_options):
    X, y = make_mixed_frame(seed, **frame_options)
    return compare_searches(model, {}, X, y, cv=make_uneven_folds(120, seed), refit=False).route


@pytest.mark.parametrize("flaw", FLAWS)
@pytest.mark.parametrize(
    ("strategy", "encoder_params"), list(zip(STRATEGIES, ENCODER_PARAMS, strict=True))
)
def test_encoded_frame_takes_expected_route(flaw, strategy, encoder_params):
    model = build_pipeline(Ridge(0.01), strategy, encoder_params)
    route = compare_encoded_frame(model, seed=0, flaw=flaw)
    assert route.name == "shared statistics"
    # The rare category is absent from one fold, and the outlier dominates an imputed mean.
    expects_refits = flaw == "rare flag" or (flaw, strategy) == ("outlier", "mean")
    assert list(get_reasons(route)) == (["fast-path-unsolved-fits"] if expects_refits else [])


@settings(max_examples=24)
@given(
    st.integers(0, 10**6),
    st.sampled_from(FLAWS),
    st.sampled_from([0.5, 0.8]),  # At 0.5, the most frequent category differs between folds.
    st.sampled_from(STRATEGIES),
    st.sampled_from(ENCODER_PARAMS),
    st.sampled_from([Ridge(0.01), Ridge(20), LinearRegression()]),
)
def test_encoded_frame_matches_sklearn_on_random_data(
    seed, flaw, cat_fraction, strategy, encoder_params, estimator
):
    model = build_pipeline(estimator, strategy, encoder_params)
    compare_encoded_frame(model, seed, flaw=flaw, cat_fraction=cat_fraction)


@pytest.mark.parametrize(("sparse_threshold", "tolerance"), [(0, 1e-9), (0.3, 1e-6)])
def test_sparse_ridge_stops_where_sklearn_stops(sparse_threshold, tolerance):
    model = build_pipeline(Ridge(), sparse_threshold=sparse_threshold)
    X, y = make_mixed_frame(town_count=20)
    search = compare_searches(model, {"model__alpha": [0.1, 10]}, X, y, tolerance, cv=3)
    assert search.route == unseen_ms.Route(("shared statistics",))
    assert list(search.feature_names_in_) == [*"abcd", "town", "pet"]


@pytest.mark.parametrize(
    ("transformers", "estimator", "expected_route"),
    [
        ([SimpleImputer()], Lasso(tol=1e-12), "shared statistics"),
        ([SimpleImputer(strategy="median"), StandardScaler()], Ridge(), "shared statistics"),
        ([SimpleImputer(), PolynomialFeatures(), StandardScaler()], Ridge(), "ridge path"),
        ([SimpleImputer(add_indicator=True)], Ridge(), "ridge path"),
    ],
)
def test_array_with_missing_values_matches_sklearn(transformers, estimator, expected_route):
    frame, y = make_mixed_frame()
    X = frame[list("abcd")].to_numpy()
    model = Pipeline([("prepare", make_pipeline(*transformers)), ("model", estimator)])
    search = compare_searches(
        model, {"model__alpha": [0.01, 0.3]}, X, y, cv=3, return_train_score=True
    )
    assert search.route.name == expected_route


def test_validation_row_does_not_leak_into_its_fold():
    X, y = make_mixed_frame()
    model = build_pipeline(Ridge())
    before = unseen_ms.cross_val_predict(model, X, y, cv=3)
    assert_allclose(before, sklearn_ms.cross_val_predict(model, X, y, cv=3), rtol=1e-9)
    X.iloc[0] = [50, -9, 7, 3, "elsewhere", "dog"]
    after = unseen_ms.cross_val_predict(model, X, y, cv=3)
    assert unseen_ms.last_route() == unseen_ms.Route(("shared statistics",))
    assert_allclose(after[1:40], before[1:40], rtol=1e-9)
    assert not np.allclose(after[40:], before[40:])


def test_select_shares_statistics_for_encoding_pipeline():
    X, y = make_mixed_frame()
    X["pet"] = X["pet"].fillna("none")
    model = build_pipeline(Ridge(), "median")
    study = unseen.select(X, y, models={"custom": model}, cv=3, metric="mse")
    (entry,) = study.to_dict()["leaderboard"]
    expected = sklearn_ms.cross_val_predict(model, X, y, cv=study.folds)
    assert entry["route"] == "shared statistics"
    assert entry["validation"] == pytest.approx(np.mean((expected - y) ** 2), rel=1e-9)
