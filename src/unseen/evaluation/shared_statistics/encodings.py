"""Imputers, scalers and one-hot encoders as one fixed matrix, and a linear map for each fold.

The steps are fitted once, on all rows. That leaks nothing into a fold: whatever they learn is
either undone by the map, or checked to equal what they would learn from the fold's own rows.
"""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import _safe_indexing  # Public despite its name.

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.estimators.fitting import flatten_pipeline
from unseen.evaluation.fast_paths import FastPathUnsupportedError, find_unknown_parameter
from unseen.evaluation.fast_paths.base import convert_to_dense, is_one_of
from unseen.solvers.least_squares.moments import Moments, take_matrix_rows
from unseen.solvers.least_squares.polynomial_terms import FoldMoments


def _compute_mode(values: np.ndarray) -> Any:
    distinct_values, counts = np.unique(values, return_counts=True)
    return distinct_values[counts.argmax()]


_IMPUTATION_STATISTICS: dict[str, Callable[[FloatArray], Any]] = {
    "mean": np.mean,
    "median": np.median,
    "most_frequent": _compute_mode,
}


class _ImputedColumn(NamedTuple):
    column_index: int
    missing_mask: BoolArray
    compute_statistic: Callable[[FloatArray], Any]


def is_supported_encoding(steps: Sequence[Any]) -> bool:
    """Whether `steps` are one supported branch, or a `ColumnTransformer` of such branches."""
    if len(steps) != 1 or type(steps[0]) is not ColumnTransformer:
        return bool(steps) and _is_supported_branch(steps)
    transformer = steps[0]
    if transformer.transformer_weights or transformer.verbose:
        return False
    branches: list[Any] = [*transformer.transformers, ("", transformer.remainder, [])]
    return all(
        _is_supported_branch([step])
        and (type(columns) is make_column_selector or not callable(columns))
        for _, step, columns in branches
    )


class EncodedTerms:
    """The output of the encoding steps, then a missing indicator for each imputed column.

    It has the interface of `PolynomialTerms`.

    Parameters
    ----------
    steps : sequence of transformers
        Unfitted steps for which `is_supported_encoding` is true.
    X : array-like
        All rows.

    Raises
    ------
    FastPathUnsupportedError
        If `X` is sparse, or if a step warns or fails on it.
    """

    degree = 1
    is_fixed = False
    offset = 0.0

    def __init__(self, steps: Sequence[Any], X: Any):
        if sparse.issparse(X):
            raise FastPathUnsupportedError("fast-path-encoding-sparse")
        self._imputed_columns: list[_ImputedColumn] = []
        self._fold_checks: list[Callable[[Moments, IntArray], bool]] = []
        self._sparse_threshold = 0.0
        try:
            # A step that warns must do so in each fold.
            with warnings.catch_warnings(action="error"):
                encoded = self._fit_steps([clone(step) for step in steps], X)
        except Exception as error:  # The refit raises it again, and applies `error_score`.
            raise FastPathUnsupportedError(
                "fast-path-encoding-raised", error_type=type(error).__name__
            ) from error
        self._term_count = encoded.shape[1]
        self.dtype = encoded.dtype
        missing_masks = [column.missing_mask for column in self._imputed_columns]
        self.X = np.column_stack([encoded, *missing_masks]) if missing_masks else encoded

    def count_terms(self, degree: int) -> int:
        return self._term_count

    def evaluate_rows(self, row_indices: IntArray) -> FloatArray:
        return take_matrix_rows(self.X, row_indices)

    def compute_fold_moments(self, moments: Moments, train_indices: IntArray) -> FoldMoments | None:
        """Map `moments` of `X` to those of the fold's own encoding, or None if no map exists."""
        if not all(check(moments, train_indices) for check in self._fold_checks):
            return None
        imputed = self._apply_fold_imputation(moments, train_indices)
        if imputed is None:
            return None
        is_scaled = self._is_scaled & imputed.moments.is_varying[:-1]
        scaled = imputed.scale_terms(np.where(is_scaled, imputed.moments.std[:-1], 1))
        # `ColumnTransformer` counts other columns as dense, and absent categories have no column.
        densities = np.where(self._is_indicator, moments.mean[: self._term_count], 1)
        density = densities.sum() / np.count_nonzero(densities > 0.5 / moments.row_count)
        if self._sparse_threshold and abs(density - self._sparse_threshold) < 1e-9:
            return None
        return scaled._replace(is_sparse=density < self._sparse_threshold)

    def _apply_fold_imputation(
        self, moments: Moments, train_indices: IntArray
    ) -> FoldMoments | None:
        """Replace each global fill value with the fold's, by adding a multiple of its indicator."""
        if not self._imputed_columns:
            return FoldMoments(moments)
        linear_map = sparse.lil_array(sparse.eye_array(self._term_count, self.X.shape[1]))
        for offset, (column, missing_mask, compute_statistic) in enumerate(self._imputed_columns):
            observed_values = self.X[train_indices[~missing_mask[train_indices]], column]
            if not observed_values.size:
                return None
            global_fill_value = self.X[missing_mask.argmax(), column]
            correction = compute_statistic(observed_values) - global_fill_value
            linear_map[column, self._term_count + offset] = correction
        return FoldMoments.from_linear_map(moments, linear_map.tocsr())

    def _fit_steps(self, steps: list[Any], X: Any) -> FloatArray:
        if type(steps[0]) is ColumnTransformer:
            transformer = steps[0]
            encoded = convert_to_dense(transformer.fit_transform(X))
            sparse_threshold = transformer.sparse_threshold
            branches: list[tuple[list[Any], Any, Callable[[], Any]]] = [
                (
                    [step],
                    transformer.output_indices_[name],
                    partial(_safe_indexing, X, columns, axis=1),
                )
                for name, step, columns in transformer.transformers_
            ]
        else:
            pipeline = Pipeline([(str(index), step) for index, step in enumerate(steps)])
            encoded = convert_to_dense(pipeline.fit_transform(X))
            sparse_threshold = np.inf
            branches = [(steps, slice(0, encoded.shape[1]), lambda: X)]
        self._is_scaled = np.zeros(encoded.shape[1], dtype=bool)
        self._is_indicator = np.zeros(encoded.shape[1], dtype=bool)
        for branch_steps, output_slice, get_input in branches:
            if output_slice.stop > output_slice.start:
                self._register_branch(
                    _flatten_steps(branch_steps), output_slice, get_input, sparse_threshold
                )
        return encoded

    def _register_branch(
        self,
        steps: list[Any],
        output_slice: slice,
        get_input: Callable[[], Any],
        sparse_threshold: float,
    ) -> None:
        """Record what each fold must undo or check for one fitted branch."""
        first_step, last_step = steps[0], steps[-1]
        is_one_hot = type(last_step) is OneHotEncoder
        self._is_scaled[output_slice] = type(last_step) is StandardScaler and last_step.with_std
        if is_one_hot:
            self._is_indicator[output_slice] = True
            if last_step.sparse_output:
                self._sparse_threshold = sparse_threshold
            if last_step.drop is not None or last_step.handle_unknown == "error":
                self._fold_checks.append(
                    partial(_has_every_category, last_step, output_slice.start)
                )
        if type(first_step) is not SimpleImputer or first_step.strategy == "constant":
            return

        values = np.asarray(get_input())
        is_numeric_object = values.dtype.kind == "O" and not is_one_hot
        is_missing = np.isnan(values.astype(float)) if is_numeric_object else values != values
        for column in np.flatnonzero(is_missing.any(axis=0)).tolist():
            missing_mask = is_missing[:, column]
            if not is_one_hot:
                statistic = _IMPUTATION_STATISTICS[first_step.strategy]
                self._imputed_columns.append(
                    _ImputedColumn(output_slice.start + column, missing_mask, statistic)
                )
            elif first_step.strategy == "most_frequent":
                codes = np.full(len(values), -1)
                _, codes[~missing_mask] = np.unique(
                    values[~missing_mask, column], return_inverse=True
                )
                mode = _compute_mode(codes[codes >= 0])
                self._fold_checks.append(partial(_has_same_mode, codes, mode))
            else:
                raise FastPathUnsupportedError("fast-path-encoding-imputed-category")


def _flatten_steps(steps: Sequence[Any]) -> list[Any]:
    """Unpack plain pipelines, and drop "passthrough" and "drop". A subclass stays whole."""
    flat_steps = []
    for step in steps:
        if type(step) is Pipeline or isinstance(step, str):
            flat_steps += [leaf for _, leaf in flatten_pipeline(step)]
        else:
            flat_steps.append(step)
    return flat_steps


def _is_supported_branch(steps: Sequence[Any]) -> bool:
    """Whether `steps` are an optional imputer, then an optional scaler or one-hot encoder."""
    flat_steps = _flatten_steps(steps)
    if any(map(find_unknown_parameter, [*steps, *flat_steps])):
        return False
    if flat_steps and type(flat_steps[0]) is SimpleImputer:
        imputer, *flat_steps = flat_steps
        if not _is_supported_imputer(imputer):
            return False
    if len(flat_steps) != 1:
        return not flat_steps
    step = flat_steps[0]
    return (
        _is_supported_encoder(step) if type(step) is OneHotEncoder else type(step) is StandardScaler
    )


def _is_supported_imputer(imputer: SimpleImputer) -> bool:
    imputes_nan = isinstance(imputer.missing_values, float) and np.isnan(imputer.missing_values)
    has_known_strategy = is_one_of(imputer.strategy, *_IMPUTATION_STATISTICS, "constant")
    return bool(imputes_nan) and has_known_strategy and not imputer.add_indicator


def _is_supported_encoder(encoder: OneHotEncoder) -> bool:
    keeps_all_categories = encoder.min_frequency is None and encoder.max_categories is None
    may_warn = is_one_of(encoder.handle_unknown, "warn")
    return keeps_all_categories and not may_warn and is_one_of(encoder.categories, "auto")


def _has_every_category(
    encoder: Any, start: int, moments: Moments, train_indices: IntArray
) -> bool:
    """Whether the training rows hold each category of `encoder`, whose output begins at `start`."""
    for feature_index, categories in enumerate(encoder.categories_):
        drops_one = encoder.drop_idx_ is not None and encoder.drop_idx_[feature_index] is not None
        stop = start + len(categories) - int(drops_one)
        counts = moments.row_count * moments.mean[start:stop]
        lacks_dropped_category = drops_one and counts.sum() > moments.row_count - 0.5
        if (counts < 0.5).any() or lacks_dropped_category:
            return False
        start = stop
    return True


def _has_same_mode(codes: IntArray, mode: int, moments: Moments, train_indices: IntArray) -> bool:
    """Whether `mode` is the most frequent of the training rows' `codes`, where -1 is missing."""
    counts = np.bincount(codes[train_indices] + 1, minlength=2)[1:]
    return bool(counts.any() and counts.argmax() == mode)
