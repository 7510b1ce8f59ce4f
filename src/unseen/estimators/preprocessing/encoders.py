"""Encoders of a typed polars frame with text, dates and categories of any cardinality."""

from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

from unseen._typing import FloatArray, IntArray
from unseen.data.numeric import convert_to_floats
from unseen.estimators.fitting import FoldContext
from unseen.estimators.preprocessing.dates import (
    compute_cyclic_terms,
    compute_date_differences,
    extract_calendar_parts,
)
from unseen.estimators.preprocessing.text import NgramEncoder, is_free_text
from unseen.exceptions import InputError

_KNOT_COUNT = 8
# A number is clipped this fraction of its training range beyond that range.
_EXTRAPOLATION_MARGIN = 0.5
_MAX_DENSE_INDICATORS = 12
_MAX_ENCODED_CLASSES = 10
_INNER_FOLD_COUNT = 5
_LEVEL_PRIOR_WEIGHT = 3.0
_TEXT_PENALTY = 2.0


class _Indicators:
    """Sparse one-hot encoding. A missing value is a level, and an unknown level is all zeros."""

    def __init__(self, column: pl.Series):
        if is_free_text(column):  # A unique document is no level, and must not be stored.
            column = column.filter(column.is_duplicated())
        self.levels = column.cast(pl.String).drop_nulls().unique().sort().to_list()

    def transform(self, column: pl.Series) -> sparse.csr_array:
        codes = convert_to_floats(column.cast(pl.String), self.levels).astype(np.intp)
        row_indices = np.flatnonzero(codes >= 0)
        entries = np.ones(len(row_indices)), (row_indices, codes[row_indices])
        return sparse.csr_array(entries, shape=(len(column), len(self.levels) + 1))


class _NumberScaler:
    """Imputes, clips and standardizes the columns of a matrix, and drops the constant ones."""

    def __init__(self, values: FloatArray):
        missing_mask = np.isnan(values)
        self.has_missing = missing_mask.any(axis=0) & ~missing_mask.all(axis=0)
        self.means = np.nansum(values, axis=0) / np.maximum((~missing_mask).sum(axis=0), 1)
        imputed = np.where(missing_mask, self.means, values)
        margins = _EXTRAPOLATION_MARGIN * np.ptp(imputed, axis=0)
        self.bounds = imputed.min(axis=0) - margins, imputed.max(axis=0) + margins
        self.is_varying = margins > 1e-12 * np.abs(self.means)
        self.scales = imputed.std(axis=0)[self.is_varying]

    def transform(self, values: FloatArray) -> FloatArray:
        """Return the standardized columns, followed by the missing-value indicators."""
        centered = np.nan_to_num(np.clip(values, *self.bounds) - self.means)
        standardized = centered[:, self.is_varying] / self.scales
        return np.hstack([standardized, np.isnan(values[:, self.has_missing])])


class _BaseFrameEncoder(TransformerMixin, BaseEstimator):
    def fit(self, X: pl.DataFrame, y: Any = None, **fit_params: Any) -> Self:
        """Fit on a typed frame, as ``Columns(as_frame="polars")`` outputs it."""
        self.fit_transform(X, y, **fit_params)
        return self

    def _fit_columns(self, X: pl.DataFrame) -> list[sparse.csr_array]:
        """Assign each column to its encodings, and return the TF-IDF of each text column."""
        self.dates_ = [column.name for column in X if column.dtype.is_temporal()]
        self.numbers_ = [column.name for column in X if column.dtype.is_numeric()]
        categories = [column for column in X if column.name not in (*self.dates_, *self.numbers_)]
        self.indicators_ = {column.name: _Indicators(column) for column in categories}
        self.ngrams_ = {
            column.name: NgramEncoder() for column in categories if is_free_text(column)
        }
        return [encoder.fit_transform(X[name]) for name, encoder in self.ngrams_.items()]

    def _encode_text(self, X: pl.DataFrame) -> list[sparse.csr_array]:
        return [encoder.transform(X[name]) for name, encoder in self.ngrams_.items()]

    def _encode_categories(self, X: pl.DataFrame) -> list[sparse.csr_array]:
        return [encoder.transform(X[name]) for name, encoder in self.indicators_.items()]

    def _extract_numbers(self, X: pl.DataFrame) -> list[FloatArray]:
        numbers = [convert_to_floats(X[name]) for name in (*self.numbers_, *self.dates_)]
        return numbers + compute_date_differences([X[name] for name in self.dates_])

    def _extract_calendar_parts(self, X: pl.DataFrame) -> list[pl.Series]:
        return [part for name in self.dates_ for part in extract_calendar_parts(X[name])]

    def _compute_cyclic_terms(self, X: pl.DataFrame) -> list[FloatArray]:
        return [term for name in self.dates_ for term in compute_cyclic_terms(X[name])]


class SparseEncoder(_BaseFrameEncoder):
    """Encodes a typed frame as the sparse terms of an additive model.

    A number gives a linear term and a linear spline on quantile knots. A category gives one
    indicator per level. A date also gives calendar indicators, cyclic terms and its differences
    from other dates. Free text also gives the TF-IDF of its n-grams.
    """

    def fit_transform(self, X: pl.DataFrame, y: Any = None) -> sparse.csr_array:
        """Fit on `X`, and return shape (n_rows, n_terms)."""
        text_blocks = self._fit_columns(X)
        numbers = self._extract_numbers(X)
        self.scaler_ = _NumberScaler(_stack_columns(numbers, X.height))
        quantiles = np.linspace(0, 1, _KNOT_COUNT)
        self.knots_ = [
            np.unique(np.quantile(values, quantiles, method="nearest"))
            for values in self.scaler_.transform(_stack_columns(numbers, X.height)).T
        ]
        self.calendar_indicators_ = [_Indicators(part) for part in self._extract_calendar_parts(X)]
        return self._build_terms(X, text_blocks)

    def transform(self, X: pl.DataFrame) -> sparse.csr_array:
        """Return shape (n_rows, n_terms)."""
        return self._build_terms(X, self._encode_text(X))

    def _build_terms(
        self, X: pl.DataFrame, text_blocks: list[sparse.csr_array]
    ) -> sparse.csr_array:
        numbers = self.scaler_.transform(_stack_columns(self._extract_numbers(X), X.height))
        cyclic_terms = np.nan_to_num(_stack_columns(self._compute_cyclic_terms(X), X.height))
        splines = [
            _compute_linear_spline(values, knots)
            for values, knots in zip(numbers.T, self.knots_, strict=True)
            if len(knots) > 2
        ]
        calendar_parts = zip(
            self.calendar_indicators_, self._extract_calendar_parts(X), strict=True
        )
        blocks = [
            sparse.csr_array(np.hstack([numbers, cyclic_terms]) / 2),
            *splines,
            *(indicators.transform(part) for indicators, part in calendar_parts),
            *self._encode_categories(X),
            *text_blocks,
        ]
        return sparse.csr_array(sparse.hstack(blocks))


class FeatureEncoder(_BaseFrameEncoder):
    """Encodes a typed frame as a few standardized columns for trees.

    A date gives calendar parts, cyclic terms and its differences from other dates. A category
    with few levels gives indicators; any other gives its frequency and its smoothed target mean.
    Free text also gives a ridge regression's prediction from the TF-IDF of its n-grams.

    `fit_transform` cross-fits the columns that depend on the target, on inner folds that obey
    groups and time order, so it differs from `fit` followed by `transform`.

    Parameters
    ----------
    is_classification : bool, default=False
        Whether the target holds class labels.
    """

    __metadata_request__fit: ClassVar = {"fold_context": True}

    def __init__(self, is_classification: bool = False):
        self.is_classification = is_classification

    # Metadata routing reads the parameter names, so `**fit_params` cannot stand in for them.
    def fit(  # type: ignore[override]
        self, X: pl.DataFrame, y: Any = None, fold_context: FoldContext | None = None
    ) -> Self:
        """Fit on `X` and `y`. `fold_context` gives the weights and the inner folds."""
        return super().fit(X, y, fold_context=fold_context)

    def fit_transform(
        self, X: pl.DataFrame, y: Any = None, fold_context: FoldContext | None = None
    ) -> FloatArray:
        """Fit, and return columns in which no row's encoding used its own target."""
        context = fold_context or FoldContext()
        text_blocks = self._fit_columns(X)
        dense_blocks, level_blocks = self._partition_categories(X)
        targets = self._build_targets(np.asarray(y))
        weights = np.ones(X.height) if context.sample_weight is None else context.sample_weight
        weights = weights / weights.mean()

        self.level_counts_ = [block.sum(axis=0) for block in level_blocks]
        self.target_model_ = _TargetModel(level_blocks, text_blocks, targets, weights)
        encodings = np.zeros((X.height, self.target_model_.output_count))
        inner_folds = _make_inner_folds(context, X.height) if encodings.size else []
        for train_indices, validation_indices in inner_folds:
            model = _TargetModel(
                [block[train_indices] for block in level_blocks],
                [block[train_indices] for block in text_blocks],
                targets[train_indices],
                weights[train_indices],
            )
            encodings[validation_indices] = model.predict(
                [block[validation_indices] for block in level_blocks],
                [block[validation_indices] for block in text_blocks],
            )
        features = self._build_features(X, dense_blocks, level_blocks, encodings, own_row_count=1)
        self.scaler_ = _NumberScaler(features)
        return self._scale_features(features)

    def transform(self, X: pl.DataFrame) -> FloatArray:
        """Return shape (n_rows, n_columns)."""
        dense_blocks, level_blocks = self._partition_categories(X)
        encodings: FloatArray = np.zeros((X.height, 0))
        if self.target_model_.output_count:
            encodings = self.target_model_.predict(level_blocks, self._encode_text(X))
        features = self._build_features(X, dense_blocks, level_blocks, encodings, own_row_count=0)
        return self._scale_features(features)

    def _scale_features(self, features: FloatArray) -> FloatArray:
        scaled = self.scaler_.transform(features)
        return scaled if scaled.shape[1] else np.zeros((len(features), 1))  # Trees need a column.

    def _partition_categories(
        self, X: pl.DataFrame
    ) -> tuple[list[sparse.csr_array], list[sparse.csr_array]]:
        """Return the indicators of the categories with few levels, and those of the others."""
        blocks = self._encode_categories(X)
        return (
            [block for block in blocks if block.shape[1] <= _MAX_DENSE_INDICATORS],
            [block for block in blocks if block.shape[1] > _MAX_DENSE_INDICATORS],
        )

    def _build_targets(self, y: np.ndarray) -> FloatArray:
        """Return the centered target, or centered indicators of the most frequent classes."""
        if self.is_classification:
            classes, counts = np.unique(y, return_counts=True)
            output_count = 1 if len(classes) <= 2 else _MAX_ENCODED_CLASSES
            y = y[:, None] == classes[np.argsort(-counts, kind="stable")[:output_count]]
        targets = y.astype(float).reshape(len(y), -1)
        return targets - targets.mean(axis=0)

    def _build_features(
        self,
        X: pl.DataFrame,
        dense_blocks: list[sparse.csr_array],
        level_blocks: list[sparse.csr_array],
        encodings: FloatArray,
        own_row_count: int,
    ) -> FloatArray:
        """`own_row_count` is 1 for training rows, which their level's frequency must exclude."""
        frequencies = [
            np.log1p(np.maximum(block @ counts - own_row_count, 0))
            for block, counts in zip(level_blocks, self.level_counts_, strict=True)
        ]
        columns = [
            *self._extract_numbers(X),
            *map(convert_to_floats, self._extract_calendar_parts(X)),
            *self._compute_cyclic_terms(X),
            *frequencies,
        ]
        indicators = [block.toarray() for block in dense_blocks]
        return np.hstack([_stack_columns(columns, X.height), *indicators, encodings])


class _TargetModel:
    """Smoothed target means of each category, and one ridge regression on all the text."""

    def __init__(
        self,
        level_blocks: list[sparse.csr_array],
        text_blocks: list[sparse.csr_array],
        targets: FloatArray,
        weights: FloatArray,
    ):
        # Deviations from these rows' own mean, so that an unknown level is 0 in every fold.
        deviations = targets - np.average(targets, axis=0, weights=weights)
        self.level_means = [
            block.T
            @ (deviations * weights[:, None])
            / (block.T @ weights + _LEVEL_PRIOR_WEIGHT)[:, None]
            for block in level_blocks
        ]
        self.text_model = None
        if any(block.shape[1] for block in text_blocks):
            self.text_model = Ridge(alpha=_TEXT_PENALTY, solver="lsqr", tol=1e-3)
            self.text_model.fit(sparse.hstack(text_blocks, format="csr"), deviations, weights)
        self.output_count = targets.shape[1] * (len(level_blocks) + (self.text_model is not None))

    def predict(
        self, level_blocks: list[sparse.csr_array], text_blocks: list[sparse.csr_array]
    ) -> FloatArray:
        columns = [
            block @ means for block, means in zip(level_blocks, self.level_means, strict=True)
        ]
        if self.text_model is not None:
            columns.append(self.text_model.predict(sparse.hstack(text_blocks, format="csr")))
        return np.column_stack(columns)


def _make_inner_folds(context: FoldContext, row_count: int) -> list[tuple[IntArray, IntArray]]:
    """Return (train_indices, validation_indices) pairs that validate every row.

    Forward folds never validate the earliest rows, so those are encoded from the later ones.
    """
    try:
        inner_cv = context.inner_cv
    except InputError:  # The rows have too few groups or periods to be split again.
        inner_cv = None
    if inner_cv is None:
        if row_count < _INNER_FOLD_COUNT:
            return []
        return list(KFold(_INNER_FOLD_COUNT, shuffle=True, random_state=0).split(range(row_count)))
    folds = [(fold.train_indices, fold.validation_indices) for fold in inner_cv]
    validated_indices = np.concatenate([indices for _, indices in folds])
    remaining_indices = np.setdiff1d(np.arange(row_count), validated_indices)
    return [*folds, (validated_indices, remaining_indices)] if len(remaining_indices) else folds


def _stack_columns(columns: list[FloatArray], row_count: int) -> FloatArray:
    return np.array(columns, dtype=float).reshape(len(columns), row_count).T


def _compute_linear_spline(values: FloatArray, knots: FloatArray) -> sparse.csr_array:
    """Return the degree-1 B-spline basis on `knots`, which is constant outside them."""
    basis = [np.interp(values, knots, unit_vector) for unit_vector in np.eye(len(knots))]
    return sparse.csr_array(np.column_stack(basis))
