"""Estimators that impute, encode, expand and scale a matrix as the shared solvers do."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin

from unseen._typing import FloatArray, IntArray
from unseen.estimators.base import (
    AllowNanMixin,
    validate_features,
    validate_fit_inputs,
    validate_sample_weight,
)
from unseen.solvers.blocks import split_into_chunks
from unseen.solvers.least_squares.basis import Basis
from unseen.solvers.least_squares.encoding import ColumnStatistics, compute_cardinalities
from unseen.solvers.least_squares.polynomial import (
    EncodedRows,
    fit_polynomials,
    refine_coefficients,
)

# Extended precision has no fast matrix product, so only small fits are refined.
_MAX_REFINED_ROWS = 2_000
_MAX_REFINED_TERMS = 40
_MIN_CHUNK_ROWS = 256


class Encoder(AllowNanMixin, TransformerMixin, BaseEstimator):
    """Standardized monomials of mean-imputed columns, with missing-value and category indicators.

    Parameters
    ----------
    categorical : sequence of int, default=()
        The indices of the columns that hold category codes from `Columns`.
    degree : int, default=1
        The maximum degree of the monomials.
    strongest : int, optional
        Keep only this many terms: those with the largest fraction of between-class variance.

    Attributes
    ----------
    basis_ : Basis
        All terms, before selection and standardization.
    term_indices_ : ndarray of shape (n_outputs,)
        The terms of `basis_` that are output.
    mean_, scale_ : ndarray of shape (n_outputs,)
    """

    __metadata_request__fit: ClassVar = {"sample_weight": True}

    def __init__(
        self, categorical: Sequence[int] = (), degree: int = 1, strongest: int | None = None
    ):
        self.categorical = categorical
        self.degree = degree
        self.strongest = strongest

    def fit(self, X: FloatArray, y: Any = None, sample_weight: FloatArray | None = None) -> Self:
        """Learn the terms and their weighted means and scales. Only `strongest` requires `y`."""
        self.fit_transform(X, y, sample_weight)
        return self

    def fit_transform(
        self, X: FloatArray, y: Any = None, sample_weight: FloatArray | None = None
    ) -> FloatArray:
        """Fit and transform `X`, evaluating the terms once."""
        X = validate_features(self, X, reset=True)
        sample_weight = validate_sample_weight(sample_weight, len(X))
        cardinalities = compute_cardinalities(X, self.categorical)
        weights = np.ones(len(X)) if sample_weight is None else sample_weight
        statistics = ColumnStatistics.from_arrays(X, weights, cardinalities)
        basis = Basis.from_statistics(statistics, cardinalities, self.degree)
        normalized_weights = weights / weights.sum()
        terms = basis.evaluate_rows(X)
        mean = normalized_weights @ terms
        terms -= mean
        variance = np.einsum("i,ij,ij->j", normalized_weights, terms, terms)
        scale = basis.compute_scales(variance, np.abs(mean))
        indices = np.flatnonzero(basis.get_term_mask(statistics) & np.isfinite(scale))
        if self.strongest:
            between_variance = _compute_between_class_variance(terms, y, normalized_weights)
            # Rounded, so that the two indicators of a binary category tie in any row order.
            explained_fractions = (between_variance[indices] / variance[indices]).round(12)
            ranking = np.argsort(-explained_fractions, kind="stable")
            strongest_indices = indices.take(ranking[: self.strongest])
            indices = np.sort(strongest_indices)
        self._set_terms(basis, indices, mean, scale)
        output = terms[:, self.term_indices_]
        output /= self.scale_
        return output

    def fit_from_statistics(self, basis: Basis, mean: FloatArray, scale: FloatArray) -> Self:
        """Fit without data, from the `mean` and `scale` of every term of `basis`."""
        self._set_terms(basis, np.arange(1, basis.size), mean, scale)
        return self

    def transform(self, X: FloatArray) -> FloatArray:
        """Return the standardized terms, of shape (n_samples, n_outputs)."""
        X = validate_features(self, X)
        output = self.basis_.evaluate_rows(X)[:, self.term_indices_] - self.mean_
        output /= self.scale_
        return output

    def to_basis_coefficients(self, coefficients: FloatArray, intercept: float) -> FloatArray:
        """Convert a linear model of this transformer's output to coefficients on `basis_`."""
        basis_coefficients = np.zeros(self.basis_.size)
        basis_coefficients[self.term_indices_] = coefficients / self.scale_
        basis_coefficients[0] = intercept - self.mean_ @ basis_coefficients[self.term_indices_]
        return basis_coefficients

    def from_basis_coefficients(self, basis_coefficients: FloatArray) -> FloatArray:
        """Convert coefficients on `basis_`, along the last axis, to slopes on the output."""
        slopes = basis_coefficients[..., self.term_indices_] * self.scale_
        return np.where(self.term_indices_ > 0, slopes, 0)

    def _set_terms(
        self, basis: Basis, indices: IntArray, mean: FloatArray, scale: FloatArray
    ) -> None:
        self.basis_ = basis
        # If no term varies, the centered constant gives later steps one input column.
        self.term_indices_ = indices if indices.size else np.zeros(1, dtype=np.intp)
        self.mean_ = mean[self.term_indices_]
        self.scale_ = scale[self.term_indices_]


class PolynomialRegression(AllowNanMixin, RegressorMixin, BaseEstimator):
    """Least squares or ridge regression on the terms of `Encoder`.

    It truncates no rank that the data determine. Predictions use a centered form of the
    polynomial, which is better conditioned than `coef_`.

    Parameters
    ----------
    categorical : sequence of int, default=()
        The indices of the columns that hold category codes from `Columns`.
    degree : int, default=1
        The maximum degree of the monomials.
    alpha : float, default=0.0
        The ridge penalty on the standardized terms.

    Attributes
    ----------
    basis_ : Basis
    intercept_ : float
    coef_ : ndarray of shape (n_terms - 1,)
        In the units of the input columns, lowest degree first.
    """

    def __init__(self, categorical: Sequence[int] = (), degree: int = 1, alpha: float = 0.0):
        self.categorical = categorical
        self.degree = degree
        self.alpha = alpha

    def fit(self, X: FloatArray, y: FloatArray, sample_weight: FloatArray | None = None) -> Self:
        """Fit the polynomial. A small unpenalized fit is refined in extended precision."""
        X, y, weights = validate_fit_inputs(self, X, y, sample_weight)
        cardinalities = compute_cardinalities(X, self.categorical)
        rows = EncodedRows(X, y, weights, cardinalities)
        problem, fits = fit_polynomials(rows, {self.degree: np.array([self.alpha])})
        basis = problem.basis
        coefficients = fits.coefficients[self.degree][:, 0]
        is_small = len(X) <= _MAX_REFINED_ROWS and basis.size <= _MAX_REFINED_TERMS
        if self.alpha == 0 and is_small:
            coefficients = refine_coefficients(rows, basis, coefficients)
        return self.fit_from_coefficients(basis, coefficients)

    def fit_from_coefficients(self, basis: Basis, coefficients: FloatArray) -> Self:
        """Fit without data, from one coefficient for each term of `basis`."""
        self.basis_ = basis
        # A sum of two doubles stores extended precision portably.
        self.coef_high_ = coefficients.astype(np.float64)
        self.coef_low_ = (coefficients - self.coef_high_).astype(np.float64)
        return self

    def predict(self, X: FloatArray) -> FloatArray:
        """Evaluate the polynomial at each row of `X`."""
        X = validate_features(self, X)
        coefficients = self.get_basis_coefficients()
        predictions = np.empty(len(X))
        for rows in split_into_chunks(np.arange(len(X)), self.basis_.size, _MIN_CHUNK_ROWS):
            terms = self.basis_.evaluate_rows(X[rows], coefficients.dtype)
            predictions[rows] = terms @ coefficients
        return predictions

    def get_basis_coefficients(self) -> FloatArray:
        """Return the coefficients on `basis_`, in extended precision if they were refined."""
        if self.coef_low_.any():
            return self.coef_high_.astype(np.longdouble) + self.coef_low_
        return self.coef_high_

    @property
    def intercept_(self) -> float:
        return float(self.basis_.convert_to_raw_units(self.get_basis_coefficients())[0])

    @property
    def coef_(self) -> FloatArray:
        return self.basis_.convert_to_raw_units(self.get_basis_coefficients())[1:]


def _compute_between_class_variance(
    centered_terms: FloatArray, y: Any, normalized_weights: FloatArray
) -> FloatArray:
    weights_by_class = (np.asarray(y) == np.unique(y)[:, None]) * normalized_weights
    class_sums = weights_by_class @ centered_terms
    return (class_sums**2).T @ (1 / weights_by_class.sum(axis=1))
