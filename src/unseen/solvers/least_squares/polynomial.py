"""Polynomial and ridge fits of every degree and alpha from one Gram matrix or QR factor.

The model imputes missing values with the mean and adds their indicators, one-hot encodes frequent
categories, centers, expands to monomials, scales those to unit variance, and minimizes
squared error + alpha * |coefficients|^2.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.solvers.blocks import make_chunk_slices, split_into_chunks, sum_arrays
from unseen.solvers.least_squares.basis import Basis
from unseen.solvers.least_squares.encoding import ColumnStatistics
from unseen.solvers.least_squares.ridge import (
    compute_triangular_factor,
    merge_triangular_factors,
    solve_ridge_from_rows,
    solve_ridge_path,
)

type AlphasByDegree = Mapping[int, FloatArray]

# A Gram matrix squares the condition number. Above this, scores are no longer accurate to 1e-9.
_MAX_GRAM_CONDITION = 1e8
_MAX_FACTOR_CANCELLATION = 1e4
_REFINEMENT_ITERATIONS = 3


@dataclass(frozen=True)
class EncodedRows:
    """An encoded matrix (see `encoding`) with its target and weights.

    Attributes
    ----------
    X : ndarray of shape (n_rows, n_features)
    y : ndarray of shape (n_rows,)
    sample_weight : ndarray of shape (n_rows,) or None
    cardinalities : ndarray of shape (n_features,)
        The number of codes of each categorical feature, and 0 for a numeric one.
    """

    X: FloatArray
    y: FloatArray
    sample_weight: FloatArray | None
    cardinalities: IntArray

    def take_rows(self, row_indices: IntArray | slice) -> EncodedRows:
        """Return a subset of the rows."""
        weight = None if self.sample_weight is None else self.sample_weight[row_indices]
        return EncodedRows(self.X[row_indices], self.y[row_indices], weight, self.cardinalities)

    def get_weights_or_ones(self) -> FloatArray:
        """Return `sample_weight`, or ones if there is none."""
        return np.ones(len(self.y)) if self.sample_weight is None else self.sample_weight

    def compute_column_statistics(self, row_indices: IntArray | None = None) -> ColumnStatistics:
        """Summarize the rows `row_indices`, by default all of them, one chunk at a time."""
        if row_indices is None:
            row_indices = np.arange(len(self.y))
        chunks = map(self.take_rows, split_into_chunks(row_indices, self.X.shape[1], 256))
        parts = [
            ColumnStatistics.from_arrays(chunk.X, chunk.sample_weight, self.cardinalities)
            for chunk in chunks
        ]
        return ColumnStatistics.merge(parts)


@dataclass
class PolynomialFits:
    """The solutions for one set of training rows.

    Attributes
    ----------
    coefficients : dict
        By degree, coefficients on the basis, of shape (basis.size, n_alphas).
    undetermined : set of int
        The degrees with too few rows for an unpenalized fit.
    """

    coefficients: dict[int, FloatArray] = field(default_factory=dict)
    undetermined: set[int] = field(default_factory=set)


class PolynomialProblem:
    """Least squares on subsets of `data`, in one `basis`.

    Its Gram matrices and factors have the columns of the basis, followed by the target minus
    `offset`. The offset, by default the median, avoids cancellation.
    """

    def __init__(self, data: EncodedRows, basis: Basis, offset: float | None = None):
        self.data = data
        self.basis = basis
        self.offset = float(np.median(data.y)) if offset is None else offset

    def build_weighted_rows(self, row_indices: IntArray | slice) -> FloatArray:
        """Return the basis and the target times sqrt(weight), of shape (n_rows, size + 1)."""
        subset = self.data.take_rows(row_indices)
        values = self.basis.evaluate_rows(subset.X, extra_columns=1)
        values[:, -1] = subset.y - self.offset
        if subset.sample_weight is not None:
            values *= np.sqrt(subset.sample_weight)[:, None]
        return values

    def compute_gram(self, row_indices: IntArray) -> FloatArray:
        """Return the Gram matrix of `build_weighted_rows`. O(n p^2)."""
        chunks = split_into_chunks(row_indices, self.basis.size, 1024)
        return sum_arrays(values.T @ values for values in map(self.build_weighted_rows, chunks))

    def compute_factor(self, row_indices: IntArray) -> FloatArray:
        """Return the triangular QR factor of `build_weighted_rows`. O(n p^2)."""
        chunks = split_into_chunks(row_indices, self.basis.size, 8 * self.basis.size)
        factors = [compute_triangular_factor(self.build_weighted_rows(chunk)) for chunk in chunks]
        return merge_triangular_factors(factors)

    def predict_rows(self, row_indices: IntArray, fits: PolynomialFits) -> dict[int, FloatArray]:
        """Return predictions by degree, of shape (n_alphas, len(row_indices))."""
        predictions: dict[int, FloatArray] = {
            degree: np.empty((path.shape[1], len(row_indices)))
            for degree, path in fits.coefficients.items()
        }
        for chunk in make_chunk_slices(len(row_indices), self.basis.size, 256):
            values = self.basis.evaluate_rows(self.data.X[row_indices[chunk]])
            for degree, path in fits.coefficients.items():
                size = np.searchsorted(self.basis.degrees, degree, side="right")
                predictions[degree][:, chunk] = path[:size].T @ values[:, :size].T
        return predictions

    def build_normal_equations(
        self, gram: FloatArray, statistics: ColumnStatistics
    ) -> tuple[StandardizedTerms, FloatArray, FloatArray]:
        """Map the Gram matrix of some rows to the normal equations of their own terms.

        Returns
        -------
        terms : StandardizedTerms
        scatter : ndarray of shape (n_terms, n_terms)
        xty : ndarray of shape (n_terms,)
            The products of the terms with the centered target.
        """
        terms = StandardizedTerms(self, statistics, np.diag(gram)[:-1])
        total_weight = terms.total_weight
        left_shifted = terms.shift @ gram[:-1]
        scatter = terms.shift @ left_shifted[:, :-1].T
        xty = left_shifted[:, -1]
        mean = scatter[0] / total_weight
        target_mean = xty[0] / total_weight
        terms.set_moments(mean, target_mean, variance=np.diag(scatter) / total_weight - mean**2)
        used = terms.used_columns
        scale = terms.scale[used]
        xty = (xty - total_weight * mean * target_mean)[used] / scale
        scatter = scatter[used][:, used] - np.outer(total_weight * mean[used], mean[used])
        scatter /= np.outer(scale, scale)
        return terms, scatter, xty

    def solve_from_gram(
        self, gram: FloatArray, statistics: ColumnStatistics, alphas_by_degree: AlphasByDegree
    ) -> PolynomialFits:
        """Solve the degrees at which `gram` is accurate enough. O(p^3) per degree."""
        terms, scatter, xty = self.build_normal_equations(gram, statistics)
        # A complete set of indicators sums to the constant. Adding curvature in that null
        # direction changes no penalized solution, and selects the minimum-norm unpenalized one.
        for columns in terms.complete_indicator_sets:
            indices = np.searchsorted(terms.used_columns, columns)
            scatter[np.ix_(indices, indices)] += terms.total_weight / len(columns)
        fits = PolynomialFits()
        for degree, alphas in alphas_by_degree.items():
            size = terms.count_terms(degree)
            max_condition = _MAX_GRAM_CONDITION / terms.compute_cancellation_ratio(degree) ** 2
            independent_count = size - len(terms.complete_indicator_sets)
            if max_condition > 1 and independent_count < statistics.row_count:
                path = solve_ridge_path(scatter[:size, :size], xty[:size], alphas, max_condition)
                if path is not None:
                    fits.coefficients[degree] = terms.convert_to_basis(path)
        return fits

    def solve_from_factor(
        self, factor: FloatArray, statistics: ColumnStatistics, alphas_by_degree: AlphasByDegree
    ) -> PolynomialFits:
        """Solve the degrees at which the rows are near enough the basis center. O(p^3) each."""
        terms = StandardizedTerms(self, statistics, np.einsum("ij,ij->j", factor, factor)[:-1])
        total_weight = terms.total_weight
        shifted = terms.shift @ factor[:, :-1].T
        constant = factor[:, 0]
        target = factor[:, -1]
        mean = shifted @ constant / total_weight
        target_mean = target @ constant / total_weight
        shifted -= np.outer(mean, constant)
        variance = np.einsum("ij,ij->i", shifted, shifted) / total_weight
        terms.set_moments(mean, target_mean, variance)
        design = (shifted[terms.used_columns] / terms.scale[terms.used_columns, None]).T
        centered_target = target - target_mean * constant
        fits = PolynomialFits()
        for degree, alphas in alphas_by_degree.items():
            if (
                terms.has_basis_center
                or terms.compute_cancellation_ratio(degree) < _MAX_FACTOR_CANCELLATION
            ):
                size = terms.count_terms(degree)
                path, rank = solve_ridge_from_rows(design[:, :size], centered_target, alphas)
                fits.coefficients[degree] = terms.convert_to_basis(path)
                if statistics.row_count - 1 <= rank < size - len(terms.complete_indicator_sets):
                    fits.undetermined.add(degree)
        return fits


class StandardizedTerms:
    """The standardized terms of one training set, as a linear map of the basis.

    The methods require `set_moments`, whose arguments the caller computes with `shift`.

    Attributes
    ----------
    shift : sparse array of shape (basis.size, basis.size)
        Maps the basis to the terms about the center of the training set.
    magnitude : ndarray of shape (basis.size,)
        The size of the numbers that each shifted term is computed from.
    used_columns : ndarray of shape (n_terms,)
        The columns that are terms of the model and are not constant.
    """

    def __init__(
        self, problem: PolynomialProblem, statistics: ColumnStatistics, sums_of_squares: FloatArray
    ):
        self.basis = problem.basis
        self.offset = problem.offset
        center = np.where(statistics.observed_counts > 0, statistics.center, self.basis.center)
        self.has_basis_center = np.array_equal(center, self.basis.center)
        self.shift = self.basis.build_shift_matrix(center)
        self.total_weight = sums_of_squares[0]
        self.magnitude = abs(self.shift) @ np.sqrt(sums_of_squares / self.total_weight)
        self.term_mask: BoolArray = self.basis.get_term_mask(statistics) & (self.magnitude > 0)
        self.complete_indicator_sets = self.basis.find_complete_indicator_sets(statistics)

    def set_moments(self, mean: FloatArray, target_mean: float, variance: FloatArray) -> None:
        """Fix the standardization, given the `mean` and `variance` of each shifted column."""
        self.mean = mean
        self.target_mean = target_mean
        self.scale = self.basis.compute_scales(variance, self.magnitude)
        self.used_columns = np.flatnonzero(self.term_mask & np.isfinite(self.scale))

    def count_terms(self, degree: int) -> int:
        """Return the number of terms of at most `degree`. They come first."""
        return int(np.searchsorted(self.basis.degrees[self.used_columns], degree, side="right"))

    def compute_cancellation_ratio(self, degree: int) -> float:
        """Return the largest magnitude / scale among the terms of at most `degree`."""
        mask = self.term_mask & (self.basis.degrees <= degree)
        if np.isinf(self.scale[mask]).any():
            return np.inf
        return float((self.magnitude[mask] / self.scale[mask]).max(initial=1))

    def build_basis_map(self, degree: int) -> FloatArray:
        """Return the constant and each term on the basis, of shape (basis.size, 1 + n_terms)."""
        term_count = self.count_terms(degree)
        basis_map = self.convert_to_basis(np.eye(term_count, term_count + 1, 1))
        basis_map[0] -= self.offset + self.target_mean
        basis_map[0, 0] = 1
        return basis_map

    def convert_to_basis(self, path: FloatArray) -> FloatArray:
        """Map coefficients of shape (n_terms, k) to shape (basis.size, k), with intercepts."""
        used = self.used_columns[: len(path)]
        coefficients = np.zeros((self.basis.size, path.shape[1]))
        coefficients[used] = path / self.scale[used, None]
        coefficients[0] = self.offset + self.target_mean - self.mean @ coefficients
        return self.shift.T @ coefficients


def fit_polynomials(
    data: EncodedRows, alphas_by_degree: AlphasByDegree
) -> tuple[PolynomialProblem, PolynomialFits]:
    """Fit every degree and alpha on all of `data`: by Gram matrix if accurate, otherwise by QR."""
    statistics = data.compute_column_statistics()
    row_indices = np.arange(len(data.y))
    basis = Basis.from_statistics(statistics, data.cardinalities, max(alphas_by_degree))
    problem = PolynomialProblem(data, basis)
    fits = PolynomialFits()
    if basis.size <= len(row_indices):
        gram = problem.compute_gram(row_indices)
        fits = problem.solve_from_gram(gram, statistics, alphas_by_degree)
    if unsolved := find_unsolved_degrees(alphas_by_degree, fits):
        factor = problem.compute_factor(row_indices)
        factor_fits = problem.solve_from_factor(factor, statistics, unsolved)
        coefficients = fits.coefficients | factor_fits.coefficients
        fits = PolynomialFits(coefficients, factor_fits.undetermined)
    return problem, fits


def find_unsolved_degrees(alphas_by_degree: AlphasByDegree, fits: PolynomialFits) -> AlphasByDegree:
    """Return the items of `alphas_by_degree` that have no coefficients in `fits`."""
    return {
        degree: alphas
        for degree, alphas in alphas_by_degree.items()
        if degree not in fits.coefficients
    }


def refine_coefficients(data: EncodedRows, basis: Basis, coefficients: FloatArray) -> FloatArray:
    """Apply iterative refinement to unpenalized `coefficients`, of shape (basis.size,).

    With large residuals, a double-precision fit loses digits even if its method is stable. The
    gradient is computed in extended precision, where the processor has it. O(n p^2).
    """
    used = np.flatnonzero((coefficients != 0) | (basis.degrees == 0))
    values = basis.evaluate_rows(data.X, dtype=np.longdouble)[:, used]
    sample_weight = data.get_weights_or_ones()
    design = values.astype(np.float64) * np.sqrt(sample_weight)[:, None]
    norms = np.linalg.norm(design, axis=0)
    pseudoinverse = np.linalg.pinv(design / norms, rtol=1e-8) / norms[:, None]
    refined = coefficients.astype(np.longdouble)
    for _ in range(_REFINEMENT_ITERATIONS):
        negative_gradient = (sample_weight * (data.y - values @ refined[used])) @ values
        refined[used] += pseudoinverse @ (pseudoinverse.T @ negative_gradient.astype(np.float64))
    return refined
