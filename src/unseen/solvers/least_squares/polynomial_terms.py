"""Polynomial features in scikit-learn's order, of columns that may be standardized first."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from unseen._typing import FloatArray, IntArray
from unseen.solvers.least_squares.moments import Moments, take_matrix_rows
from unseen.solvers.least_squares.monomials import Monomials, get_monomials

# A term whose standard deviation is under this fraction of its summands' has lost too many digits.
_MIN_RELATIVE_STD = 1e-2
_MAX_CENTER_DISTANCE_IN_STDS = 100


class FoldMoments(NamedTuple):
    """The moments of one training set's own terms: the shared terms @ `shift.T`, plus constants.

    Attributes
    ----------
    moments : Moments
    shift : sparse array of shape (n_terms, n_shared_terms) or None
        None stands for the identity.
    is_sparse : bool
        Whether an estimator would receive the terms as a sparse matrix.
    """

    moments: Moments
    shift: sparse.csr_array | None = None
    is_sparse: bool = False

    @classmethod
    def from_linear_map(
        cls, shared: Moments, shift: sparse.csr_array, constants: FloatArray | float = 0
    ) -> FoldMoments | None:
        """Map the `shared` moments, or return None if that would lose too many digits."""
        left_shifted = shift @ shared.scatter[:-1]
        size = len(left_shifted) + 1
        scatter = np.empty((size, size))
        scatter[:-1, :-1] = shift @ left_shifted[:, :-1].T
        scatter[-1, :-1] = scatter[:-1, -1] = left_shifted[:, -1]
        scatter[-1, -1] = shared.scatter[-1, -1]
        mean = np.append(shift @ shared.mean[:-1] + constants, shared.mean[-1])
        moments = Moments(shared.row_count, shared.total_weight, mean, scatter)
        summand_std = abs(shift) @ (shared.std * shared.is_varying)[:-1]
        if (moments.std[:-1] < _MIN_RELATIVE_STD * summand_std).any():
            return None
        return cls(moments, shift)

    def scale_terms(self, scale: FloatArray) -> FoldMoments:
        """Divide the terms by `scale`, of shape (n_terms,)."""
        divisors = np.append(scale, 1)
        moments = Moments(
            row_count=self.moments.row_count,
            total_weight=self.moments.total_weight,
            mean=self.moments.mean / divisors,
            scatter=self.moments.scatter / np.outer(divisors, divisors),
        )
        scaling = sparse.diags_array(1 / scale, format="csr")
        return FoldMoments(moments, scaling if self.shift is None else scaling @ self.shift)


class PolynomialTerms:
    """The monomials of `X` up to `degree`, by ascending degree, without the constant.

    Attributes
    ----------
    is_fixed : bool
        Whether the terms are the same in every fold, because no scaler precedes them.
    offset : float
        The largest |mean| / std among the standardized columns, which measures cancellation.
    dtype : dtype
        The type of `X` as it was given.
    """

    def __init__(self, X: FloatArray, degree: int, interaction_only: bool, is_standardized: bool):
        self.X = X
        self.degree = degree
        self.is_fixed = not is_standardized
        self.dtype = X.dtype
        self.offset = 0.0
        if is_standardized:
            varying = X[:, np.ptp(X, axis=0) > 0].astype(np.float64)
            mean = varying.mean(axis=0)
            std = varying.std(axis=0)
            self.offset = np.abs(mean / std).max(initial=0)
            self.X = (varying - mean) / std
        self._max_powers = np.full(self.X.shape[1], 1 if interaction_only else degree)

    @cached_property
    def _monomials(self) -> Monomials:
        has_missing = np.zeros(len(self._max_powers), dtype=bool)
        return get_monomials(self._max_powers, has_missing, self.degree)

    def count_terms(self, degree: int) -> int:
        """Return the number of terms of at most `degree`."""
        if degree == 1:
            return self.X.shape[1]
        return int(np.searchsorted(self._monomials.degrees, degree, side="right")) - 1

    def evaluate_rows(self, row_indices: IntArray) -> FloatArray:
        """Return the shared terms, of shape (len(row_indices), n_terms)."""
        if self.degree == 1:
            return take_matrix_rows(self.X, row_indices)
        values = np.empty((len(row_indices), len(self._monomials)), order="F")
        values[:, 1 : 1 + self.X.shape[1]] = take_matrix_rows(self.X, row_indices)
        self._monomials.fill_products(values)
        return values[:, 1:]

    def compute_fold_moments(self, moments: Moments, train: IntArray) -> FoldMoments | None:
        """Map `moments` of the shared terms to those of a scaler fitted on `train` alone.

        Returns None if the result would be inaccurate.
        """
        if self.is_fixed:
            return FoldMoments(moments)
        feature_count = self.X.shape[1]
        mean = moments.mean[:feature_count]
        std = moments.std[:feature_count]
        # An outlier in another fold leaves this one far from the shared center.
        is_near_center = np.abs(mean) < _MAX_CENTER_DISTANCE_IN_STDS * std
        if not feature_count or not (is_near_center & moments.is_varying[:feature_count]).all():
            return None
        monomials = self._monomials
        units = np.ones((1, len(monomials)))
        units[0, 1 : 1 + feature_count] = std
        monomials.fill_products(units)
        pattern = monomials.shift_pattern
        entries = monomials.compute_shift_values(mean[None])[0] / units[0, pattern.terms]
        affine_map = sparse.csr_array((entries, (pattern.terms, pattern.monomials)))[1:]
        constants = affine_map[:, [0]].toarray()[:, 0]
        return FoldMoments.from_linear_map(moments, affine_map[:, 1:], constants)
