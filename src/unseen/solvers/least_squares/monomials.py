"""The monomials of features with missing values, and their expansion about another center.

Let u be a centered feature with its missing values set to 0, and o the indicator that it is
observed. Shifting the center, and with it the imputed value, by d turns u into u - d*o. Monomials
in u and o are closed under that shift, so one matrix of them serves every fold.
"""

from collections import Counter
from functools import cached_property, lru_cache
from math import comb
from typing import NamedTuple

import numpy as np

from unseen._typing import BoolArray, FloatArray, IntArray

type Product = tuple[int, ...]
"""The variables of a monomial in ascending order, each repeated as often as its power."""


class ShiftPattern(NamedTuple):
    """The binomial expansion of each shifted term, with one entry per summand.

    Attributes
    ----------
    monomials, terms : ndarray of shape (n_entries,)
        The entry adds a multiple of this monomial to this term.
    multipliers : ndarray of shape (n_entries,)
        The product of its binomial coefficients.
    shifted_features : ndarray of shape (n_entries, degree)
        The features whose negated shifts multiply it, padded with `feature_count`.
    """

    monomials: IntArray
    terms: IntArray
    multipliers: FloatArray
    shifted_features: IntArray


class Monomials:
    """All products of up to `degree` variables, by ascending degree, starting with the constant.

    With m features, variable j < m is the feature u_j, and variable m + j is its indicator o_j.

    Attributes
    ----------
    products : list of tuple
    degrees : ndarray of shape (n_monomials,)
    variables : ndarray
        The variables in use, in the order of the monomials of degree 1.
    is_indicator : ndarray of shape (n_monomials,)
        Whether the monomial is a single indicator.
    is_term : ndarray of shape (n_monomials,)
        False for a product that contains an indicator: the shift needs it, but no model does.
    """

    def __init__(self, max_powers: tuple[int, ...], has_missing: tuple[bool, ...], degree: int):
        self.feature_count = feature_count = len(has_missing)
        self.has_missing = has_missing
        self.degree = degree
        variables = [feature for feature, power in enumerate(max_powers) if power]
        variables += [feature_count + j for j in range(feature_count) if has_missing[j]]
        power_limits = (*max_powers, *[1] * feature_count)
        self.products: list[Product] = [()]
        previous_degree = self.products[:]
        for _ in range(degree):
            previous_degree = [
                (*parent, variable)
                for parent in previous_degree
                for variable in variables
                if (not parent or variable >= parent[-1])
                and parent.count(variable) < power_limits[variable]
                and variable - feature_count not in parent  # u * o equals u.
            ]
            self.products += previous_degree
        self._indices = {product: index for index, product in enumerate(self.products)}
        self.degrees = np.array([len(product) for product in self.products])
        self.variables = np.array(variables if degree else [], dtype=np.intp)
        has_indicator = np.array(
            [bool(product) and product[-1] >= feature_count for product in self.products]
        )
        self.is_indicator: BoolArray = has_indicator & (self.degrees == 1)
        self.is_term: BoolArray = ~has_indicator | self.is_indicator

    def __len__(self) -> int:
        return len(self.products)

    def fill_products(self, values: FloatArray) -> None:
        """Complete `values`, of shape (n_rows, n_monomials), from its columns of degree 1."""
        for index in range(1 + len(self.variables), len(self)):
            product = self.products[index]
            parent = self._indices[product[:-1]]
            last_factor = self._indices[product[-1:]]
            np.multiply(values[:, parent], values[:, last_factor], out=values[:, index])

    def get_term_mask(self, max_powers: IntArray, has_missing: BoolArray) -> BoolArray:
        """Mark the terms that remain for rows with fewer distinct values or no missing values."""
        power_limits = np.concatenate([max_powers, has_missing, [self.degree]])
        variables, powers = self._padded_factors
        return self.is_term & (powers <= power_limits[variables]).all(axis=1)

    def compute_shift_values(self, shifts: FloatArray) -> FloatArray:
        """Evaluate `shift_pattern`, from shape (n_shifts, n_features) to (n_shifts, n_entries)."""
        pattern = self.shift_pattern
        padding = np.ones_like(shifts, shape=(len(shifts), 1))
        factors = np.concatenate([-shifts, padding], axis=1)
        values = np.tile(pattern.multipliers.astype(shifts.dtype), (len(shifts), 1))
        for features in pattern.shifted_features.T:
            values *= factors[:, features]
        return values

    @cached_property
    def shift_pattern(self) -> ShiftPattern:
        """Each shifted term as a sum of monomials."""
        entries = [
            (self._indices[tuple(sorted(variables))], term, multiplier, shifted)
            for term in np.flatnonzero(self.is_term)
            for variables, multiplier, shifted in self._expand_product(self.products[term])
        ]
        monomials, terms, multipliers, shifted_features = zip(*entries, strict=True)
        padded = [self._pad_product(shifted, self.feature_count) for shifted in shifted_features]
        return ShiftPattern(
            monomials=np.array(monomials),
            terms=np.array(terms),
            multipliers=np.array(multipliers, dtype=float),
            shifted_features=np.array(padded, dtype=np.intp),
        )

    def _expand_product(self, product: Product) -> list[tuple[Product, int, Product]]:
        """Return the summands of the shifted product: (variables, multiplier, shifted features)."""
        if product and product[0] >= self.feature_count:
            return [(product, 1, ())]
        summands: list[tuple[Product, int, Product]] = [((), 1, ())]
        for feature, power in Counter(product).items():
            indicator = (self.feature_count + feature,) if self.has_missing[feature] else ()
            binomial_terms = [
                ((feature,) * k or indicator, comb(power, k), (feature,) * (power - k))
                for k in range(power + 1)
            ]
            summands = [
                (variables + new_variables, multiplier * new_multiplier, shifted + new_shifted)
                for variables, multiplier, shifted in summands
                for new_variables, new_multiplier, new_shifted in binomial_terms
            ]
        return summands

    @cached_property
    def _padded_factors(self) -> tuple[IntArray, IntArray]:
        """The variables of each product and their powers, both of shape (n_monomials, degree)."""
        padded = [self._pad_product(product, 2 * self.feature_count) for product in self.products]
        variables = np.array(padded, dtype=np.intp)
        powers = (variables[:, :, None] == variables[:, None, :]).sum(axis=2)
        return variables, powers

    def _pad_product(self, product: Product, fill_value: int) -> Product:
        return product + (fill_value,) * (self.degree - len(product))


_build_cached_monomials = lru_cache(maxsize=64)(Monomials)


def get_monomials(max_powers: IntArray, has_missing: BoolArray, degree: int) -> Monomials:
    """Return the cached `Monomials` of features with these `max_powers` and missing values."""
    powers = np.minimum(max_powers, degree)
    return _build_cached_monomials(tuple(powers.tolist()), tuple(has_missing.tolist()), degree)


def count_monomials(max_powers: IntArray, has_missing: BoolArray, degree: int) -> float:
    """Return the length of `get_monomials` from a generating function. O(p degree^2)."""
    counts_by_degree = np.zeros(degree + 1)
    counts_by_degree[0] = 1
    for max_power, has_indicator in zip(max_powers, has_missing, strict=True):
        feature_counts = np.zeros(degree + 2)
        feature_counts[: max_power + 1] = 1
        feature_counts[1] += has_indicator
        counts_by_degree = np.convolve(counts_by_degree, feature_counts)[: degree + 1]
    return float(counts_by_degree.sum())
