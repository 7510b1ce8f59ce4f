"""The terms of a linear model, each with the features that it is computed from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.estimators import Encoder
from unseen.evaluation.dataset import Dataset
from unseen.solvers.least_squares.basis import Basis
from unseen.solvers.stepwise import Subset


@dataclass(frozen=True)
class FeatureTerms:
    """Terms that are scaled independently, so a model on fewer features uses a subset of them.

    Attributes
    ----------
    values : ndarray of shape (n_training_rows, n_terms)
    term_features : ndarray of shape (n_terms, degree)
        The distinct features of each term, padded with -1.
    feature_indices : ndarray
        The features that were encoded, in ascending order.
    """

    values: FloatArray
    term_features: IntArray
    feature_indices: IntArray

    def find_subset_terms(self, selected: Subset) -> IntArray:
        """Return the indices of the terms that use only the features in `selected`."""
        return np.flatnonzero(~self._mark_unselected_features(selected).any(axis=1))

    def iter_term_groups(
        self, selected: Subset, features: list[int]
    ) -> Iterator[tuple[IntArray, IntArray]]:
        """Yield the terms that enter or leave with each of `features`, batched by their number.

        Yields
        ------
        indices : ndarray of shape (n_groups,)
            Positions in `features`.
        groups : ndarray of shape (n_groups, group_size)
            Term indices. The size is 0 for features that change no term.
        """
        is_unselected = self._mark_unselected_features(selected)
        if features[0] in selected:
            is_active_term = ~is_unselected.any(axis=1, keepdims=True)
            toggles_term = is_active_term & (self.term_features >= 0)
        else:
            lacks_one_feature = is_unselected.sum(axis=1, keepdims=True) == 1
            toggles_term = is_unselected & lacks_one_feature
        toggling_features = self.term_features[toggles_term]
        terms_by_feature = np.nonzero(toggles_term)[0][np.argsort(toggling_features, kind="stable")]
        term_counts = np.bincount(toggling_features, minlength=self.feature_indices[-1] + 1)
        group_starts = (np.cumsum(term_counts) - term_counts)[features]
        group_sizes = term_counts[features]
        for size in set(group_sizes.tolist()):
            indices = np.flatnonzero(group_sizes == size)
            yield indices, terms_by_feature[group_starts[indices, None] + np.arange(size)]

    def _mark_unselected_features(self, selected: Subset) -> BoolArray:
        """Return a mask shaped like `term_features`."""
        # The extra last entry is the one that the padding -1 looks up.
        is_unselected = np.ones(self.feature_indices[-1] + 2, dtype=bool)
        is_unselected[[*selected, -1]] = False
        return is_unselected[self.term_features]


@dataclass(frozen=True)
class EncodedFeatureTerms(FeatureTerms):
    """The terms of a fitted `Encoder`, which can also be evaluated on other rows."""

    encoder: Encoder

    @classmethod
    def from_dataset(
        cls, dataset: Dataset, train: IntArray, features: Sequence[int], degree: int
    ) -> Self:
        """Fit the terms of `features`, up to `degree`, on the rows `train`."""
        feature_indices = np.array(features)
        categorical = np.flatnonzero(np.isin(feature_indices, dataset.categorical_indices))
        encoder = Encoder(categorical.tolist(), degree)
        has_all_features = len(feature_indices) == dataset.X.shape[1]
        X = dataset.X[train] if has_all_features else dataset.X[np.ix_(train, feature_indices)]
        values = encoder.fit_transform(X, sample_weight=dataset.get_weights(train))
        term_features = find_term_features(
            encoder.basis_, feature_indices, encoder.term_indices_, degree
        )
        return cls(values, term_features, feature_indices, encoder)

    @property
    def is_indicator(self) -> BoolArray:
        """Whether each term indicates a category or an observed value."""
        return self.encoder.basis_.is_indicator[self.encoder.term_indices_]

    def evaluate_rows(self, dataset: Dataset, row_indices: IntArray) -> FloatArray:
        """Return the terms of other rows, of shape (len(row_indices), n_terms)."""
        return self.encoder.transform(dataset.X[np.ix_(row_indices, self.feature_indices)])

    def add_squares(self) -> FeatureTerms:
        """Return these terms of degree 1 and the square of each numeric one, without products."""
        basis = self.encoder.basis_
        features_with_square = self.feature_indices[basis.cardinalities == 0][basis.max_powers > 1]
        has_square = np.isin(self.term_features[:, 0], features_with_square) & ~self.is_indicator
        squares = (self.values[:, has_square] ** 2 - 1) / np.sqrt(2)
        return FeatureTerms(
            values=np.hstack([self.values, squares]),
            term_features=np.vstack([self.term_features, self.term_features[has_square]]),
            feature_indices=self.feature_indices,
        )


def find_term_features(
    basis: Basis, feature_indices: IntArray, used_columns: IntArray, degree: int
) -> IntArray:
    """Return `FeatureTerms.term_features` for `used_columns` of a basis of `feature_indices`."""
    numeric_features = feature_indices[basis.cardinalities == 0].tolist()
    categorical_features = feature_indices[basis.cardinalities > 0].tolist()
    # The indicators of observed values are numbered after all the numeric features.
    constant, *monomials = (
        {numeric_features[variable % len(numeric_features)] for variable in product}
        for product in basis.monomials.products
    )
    category_counts = [mask.sum() for mask in basis.category_masks]
    indicators = [{feature} for feature in np.repeat(categorical_features, category_counts)]
    column_features = [constant, *indicators, *monomials]
    used_features = (column_features[column] for column in used_columns)
    padded = [[*features, *[-1] * (degree - len(features))] for features in used_features]
    return np.array(padded, dtype=np.intp)
