"""A fixed basis. Every fold's imputed, encoded and expanded design matrix is a linear map of it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.solvers.least_squares.encoding import ColumnStatistics, take_numeric_columns
from unseen.solvers.least_squares.monomials import Monomials, get_monomials

# A term whose standard deviation is under this fraction of its magnitude is constant.
_MIN_RELATIVE_STD = 1e-10


@dataclass(frozen=True)
class Basis:
    """Columns in this order: the constant, the category indicators, the monomials by degree.

    Attributes
    ----------
    cardinalities : ndarray of shape (n_features,)
        The number of codes of each categorical feature, and 0 for a numeric one.
    category_masks : tuple of ndarray
        For each categorical feature, the categories that have an indicator.
    center, spread : ndarray of shape (n_numeric,)
        A numeric feature x enters the monomials as (x - center) / spread.
    max_powers : ndarray of shape (n_numeric,)
    has_missing : ndarray of shape (n_numeric,)
    degree : int
    """

    cardinalities: IntArray
    category_masks: tuple[BoolArray, ...]
    center: FloatArray
    spread: FloatArray
    max_powers: IntArray
    has_missing: BoolArray
    degree: int

    @classmethod
    def from_statistics(
        cls,
        statistics: ColumnStatistics,
        cardinalities: IntArray,
        degree: int,
        category_masks: tuple[BoolArray, ...] | None = None,
    ) -> Self:
        """Return the basis of the summarized rows, by default with their own categories."""
        if category_masks is None:
            category_masks = statistics.category_masks
        value_range = np.maximum(statistics.maximum - statistics.minimum, 0)
        return cls(
            cardinalities=cardinalities,
            category_masks=tuple(mask & (degree > 0) for mask in category_masks),
            center=statistics.center,
            # Dividing by a power of two keeps high powers in range and adds no rounding error.
            spread=np.ldexp(0.5, np.frexp(value_range)[1]),
            max_powers=statistics.max_powers,
            has_missing=statistics.has_missing,
            degree=degree,
        )

    @property
    def monomials(self) -> Monomials:
        return get_monomials(self.max_powers, self.has_missing, self.degree)

    @cached_property
    def category_count(self) -> int:
        """The number of category indicators."""
        return int(sum(mask.sum() for mask in self.category_masks))

    @cached_property
    def size(self) -> int:
        """The number of columns."""
        return self.category_count + len(self.monomials)

    @cached_property
    def degrees(self) -> IntArray:
        """The degree of each column, in ascending order."""
        return self._insert_category_entries(self.monomials.degrees, 1)

    @cached_property
    def is_indicator(self) -> BoolArray:
        """Whether each column indicates a category or an observed value."""
        return self._insert_category_entries(self.monomials.is_indicator, True)

    def evaluate_rows(
        self, X: FloatArray, dtype: DTypeLike = np.float64, extra_columns: int = 0
    ) -> FloatArray:
        """Return the basis at each row of the encoded matrix `X`. O(n size).

        The shape is (n_rows, size + extra_columns), and the extra columns are uninitialized.
        """
        monomials = self.monomials
        linear_start = 1 + self.category_count
        is_column_major = self.degree > 1 or X.strides[0] < X.strides[1]
        shape = (len(X), self.size + extra_columns)
        values = np.empty(shape, dtype=dtype, order="F" if is_column_major else "C")
        values[:, 0] = 1
        values[:, 1:linear_start] = 0
        for codes, mask, columns in zip(
            X.T[self.cardinalities > 0],
            self.category_masks,
            self._get_category_columns(),
            strict=True,
        ):
            row_indices = np.flatnonzero(np.isin(codes, np.flatnonzero(mask)))
            indicator_of_code = np.cumsum(mask) - 1
            values[row_indices, columns[indicator_of_code[codes[row_indices].astype(np.intp)]]] = 1

        numeric = take_numeric_columns(X, self.cardinalities)
        varying = monomials.variables[monomials.variables < monomials.feature_count]
        incomplete = monomials.variables[len(varying) :] - monomials.feature_count
        observed_start = linear_start + len(varying)
        varying_values = numeric if len(varying) == monomials.feature_count else numeric[:, varying]
        centered = values[:, linear_start:observed_start]
        np.subtract(varying_values, self.center[varying], out=centered, dtype=values.dtype)
        centered /= self.spread[varying]
        np.copyto(centered, 0, where=np.isnan(varying_values))
        is_observed = ~np.isnan(numeric[:, incomplete])
        values[:, observed_start : observed_start + len(incomplete)] = is_observed
        monomials.fill_products(values[:, linear_start - 1 :])
        return values

    def get_term_mask(self, statistics: ColumnStatistics) -> BoolArray:
        """Mark the columns that a model of the summarized rows uses, excluding the constant."""
        monomial_mask = self.monomials.get_term_mask(statistics.max_powers, statistics.has_missing)
        mask_pairs = zip(statistics.category_masks, self.category_masks, strict=True)
        indicator_masks = [fold_mask[basis_mask] for fold_mask, basis_mask in mask_pairs]
        return np.concatenate([np.zeros(1, dtype=bool), *indicator_masks, monomial_mask[1:]])

    def find_complete_indicator_sets(self, statistics: ColumnStatistics) -> list[IntArray]:
        """Return the columns of each feature whose indicators sum to 1 on every summarized row."""
        features = zip(
            self._get_category_columns(),
            self.category_masks,
            statistics.category_masks,
            statistics.category_frequencies,
            strict=True,
        )
        return [
            columns[fold_mask[basis_mask]]
            for columns, basis_mask, fold_mask, frequencies in features
            if frequencies[fold_mask & basis_mask].sum() == statistics.row_count
        ]

    def compute_scales(self, variance: FloatArray, magnitude: FloatArray) -> FloatArray:
        """Return the divisor of each column: the standard deviation, or 1 for an indicator.

        Scaling the indicator of a rare category would almost exempt it from the penalty. A
        monomial that is constant relative to `magnitude` gets infinity, which removes it.
        """
        std = np.sqrt(np.maximum(variance, 0))
        monomial_scales = np.where(std > _MIN_RELATIVE_STD * magnitude, std, np.inf)
        return np.where(self.is_indicator, 1, monomial_scales)

    def compute_shift_entries(self, centers: FloatArray) -> tuple[IntArray, IntArray, FloatArray]:
        """Return the sparse maps from the basis to the terms about each of `centers`.

        Parameters
        ----------
        centers : ndarray of shape (n_centers, n_numeric)

        Returns
        -------
        columns, terms : ndarray of shape (n_entries,)
            The source and the destination of each entry, common to all the maps.
        values : ndarray of shape (n_centers, n_entries)
        """
        pattern = self.monomials.shift_pattern
        values = self.monomials.compute_shift_values((centers - self.center) / self.spread)
        indicators = np.arange(1, 1 + self.category_count)
        columns = pattern.monomials + self.category_count * (pattern.monomials > 0)
        terms = pattern.terms + self.category_count * (pattern.terms > 0)
        return (
            np.concatenate([indicators, columns]),
            np.concatenate([indicators, terms]),
            np.concatenate([np.ones((len(centers), len(indicators))), values], axis=1),
        )

    def build_shift_matrix(self, center: FloatArray) -> sparse.csr_array:
        """Return M such that `evaluate_rows(X) @ M.T` holds the terms about `center`."""
        columns, terms, values = self.compute_shift_entries(center[None])
        return sparse.csr_array((values[0], (terms, columns)), shape=(self.size, self.size))

    def convert_to_raw_units(self, coefficients: FloatArray) -> FloatArray:
        """Express a polynomial, of shape (size,), in the raw features, with missing values as 0."""
        origin = np.zeros((1, len(self.center)), dtype=np.longdouble)
        # Relative to an origin at zero, the terms are centered at `center`: the inverse shift.
        columns, terms, values = self.compute_shift_entries(origin + 2 * self.center)
        uncentered = np.zeros(self.size, dtype=np.longdouble)
        np.add.at(uncentered, columns, values[0] * coefficients[terms])
        variable_units = np.concatenate([self.spread, np.ones(len(self.spread))])
        products = self.monomials.products
        units = np.array([variable_units[list(product)].prod() for product in products])
        return (uncentered / self._insert_category_entries(units, 1)).astype(np.float64)

    def get_column_names(
        self, feature_names: list[str], category_names: list[list[str]]
    ) -> list[str]:
        """Return a formula for each column, given the names of each feature and its categories."""
        numeric_names = [feature_names[index] for index in np.flatnonzero(self.cardinalities == 0)]
        variable_names = [*numeric_names, *(f"[{name} is known]" for name in numeric_names)]
        categorical_features = np.flatnonzero(self.cardinalities)
        indicator_names = [
            f"[{feature_names[feature]} = {category_names[feature][code]}]"
            for feature, mask in zip(categorical_features, self.category_masks, strict=True)
            for code in np.flatnonzero(mask)
        ]
        product_names = [
            _format_product(product, variable_names) for product in self.monomials.products[1:]
        ]
        return ["1", *indicator_names, *product_names]

    def _get_category_columns(self) -> list[IntArray]:
        """Return the indicator columns of each categorical feature."""
        boundaries = np.cumsum([1, *(mask.sum() for mask in self.category_masks)])
        return [np.arange(start, stop) for start, stop in pairwise(boundaries)]

    def _insert_category_entries(self, monomial_values: np.ndarray, fill_value: int) -> np.ndarray:
        """Extend one value per monomial to one per column."""
        category_values = np.full(self.category_count, fill_value, monomial_values.dtype)
        return np.insert(monomial_values, 1, category_values)


def _format_product(product: tuple[int, ...], variable_names: list[str]) -> str:
    factors = []
    for variable in dict.fromkeys(product):
        name = variable_names[variable]
        power = product.count(variable)
        factors.append(f"{name}^{power}" if power > 1 else name)
    return "·".join(factors)
