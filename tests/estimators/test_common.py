"""scikit-learn's estimator checks, and the constructors that fit without data."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

from unseen import estimators

# These read named, typed columns, and the checks pass arbitrary arrays.
FRAME_TRANSFORMERS = {"Columns", "FeatureEncoder", "SparseEncoder"}
ESTIMATORS = [
    estimators.AdditiveRegressor(),
    estimators.BlendClassifier(
        [estimators.NeighboursClassifier(), estimators.ForestClassifier(trees=3)]
    ),
    estimators.BlendRegressor(
        [estimators.NeighboursRegressor(), estimators.PolynomialRegression()]
    ),
    estimators.BoostedClassifier(rounds=20, min_leaf=2),
    estimators.BoostedRegressor(rounds=20, min_leaf=2),
    estimators.Encoder(),
    estimators.ForestClassifier(trees=5),
    estimators.ForestRegressor(trees=5),
    estimators.NeighboursClassifier(),
    estimators.NeighboursRegressor(),
    estimators.PolynomialRegression(),
    estimators.SoftSVC(),
    estimators.Thresholded(estimators.NeighboursClassifier(), [0, 1], [0.5, 0.5]),
]

WEIGHT_EQUIVALENT_CLASSES = (
    estimators.Encoder,
    estimators.ForestClassifier,
    estimators.PolynomialRegression,
)


def get_expected_failures(estimator):
    if isinstance(estimator, WEIGHT_EQUIVALENT_CLASSES):
        return {}
    # scikit-learn exempts its own forests, boosting and SVC from this check too.
    reason = "integer weights are not equivalent to repeated rows"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def test_scikit_learn_estimator_checks(estimator):
    # One test for each estimator, because pytest takes minutes to format hundreds of xfails.
    expected_failures = get_expected_failures(estimator)
    with threadpool_limits(1):  # LightGBM's threads make tiny fits slow on a busy machine.
        results = check_estimator(estimator, expected_failed_checks=expected_failures, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) >= 30


def test_estimator_checks_cover_every_public_class():
    checked_names = {type(estimator).__name__ for estimator in ESTIMATORS}
    assert checked_names == set(estimators.__all__) - FRAME_TRANSFORMERS


@pytest.fixture
def X():
    return np.random.default_rng(0).normal(size=(50, 2))


def test_encoder_fit_from_statistics_matches_fit(X):
    fitted = estimators.Encoder(degree=2).fit(X)
    terms = fitted.basis_.evaluate_rows(X)
    restored = clone(fitted).fit_from_statistics(
        fitted.basis_, terms.mean(axis=0), terms.std(axis=0)
    )
    assert_allclose(restored.transform(X), fitted.transform(X), atol=1e-12)


def test_encoder_coefficient_conversions_are_inverses(X):
    encoder = estimators.Encoder(degree=2).fit(X)
    slopes = np.arange(1.0, 6.0)
    basis_coefficients = encoder.to_basis_coefficients(slopes, intercept=3.0)
    assert_allclose(encoder.from_basis_coefficients(basis_coefficients), slopes)


def test_polynomial_fit_from_coefficients_matches_fit(X):
    fitted = estimators.PolynomialRegression(degree=2).fit(X, X[:, 0] ** 2 + X[:, 1])
    restored = clone(fitted).fit_from_coefficients(fitted.basis_, fitted.get_basis_coefficients())
    assert_array_equal(restored.predict(X), fitted.predict(X))


def test_columns_fit_from_levels_matches_fit():
    frame = pl.DataFrame({"color": ["red", None, "blue"], "size": [1.0, 2.0, None]})
    columns = estimators.Columns({"color": "category", "size": "number"})
    restored = clone(columns).fit_from_levels({"color": ["blue", "red"], "unused": ["x"]})
    assert_array_equal(restored.transform(frame), columns.fit_transform(frame))
    assert restored.levels_ == columns.levels_


def test_columns_clips_numbers_in_a_polars_frame():
    columns = estimators.Columns({"x": "number"}, as_frame="polars", limits={"x": [0.0, 2.5]})
    columns.fit(pl.DataFrame({"x": [1, 2]}))
    assert columns.transform(pl.DataFrame({"x": [-4, None, 9]}))["x"].to_list() == [0, None, 2.5]
