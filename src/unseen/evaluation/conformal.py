"""Conformal prediction intervals from out-of-fold residuals, with widths that depend on the row.

A small model predicts the absolute residual of a row: its scale. Residuals divided by their scale,
which is predicted out of fold too, give the asymmetry of the intervals and the conformity scores.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy import lightgbm

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting import Fold, SplitConstraints, assign_independent_blocks
from unseen.data.splitting.deterministic_random import draw_permutation
from unseen.exceptions import InputError

_FOLD_COUNT = 5
_TREE_COUNT = 60
_MIN_LEAF_ROWS = 20
_MIN_LEAF_FRACTION = 0.01
_MAX_SCALE_ROWS = 50_000
_MIN_RELATIVE_SCALE = 0.02
# The asymmetry is that of the shortest interval with this coverage, among these lower tails.
_SHAPE_COVERAGE = 0.9
_LOWER_TAILS = np.array([0.01, 0.02, 0.035, 0.05, 0.065, 0.08, 0.09])
_MIN_SIDE_FRACTION = 0.1
_MIN_UNITS_FOR_ASYMMETRY = 200
_MIN_UNITS_PER_BIN = 500
_MAX_BINS = 5


class _ScaleModel:
    """Predicts absolute residuals from `X`, by boosting with a log link."""

    def __init__(
        self,
        X: FloatArray,
        residuals: FloatArray,
        sample_weight: FloatArray,
        categorical_indices: Sequence[int],
    ):
        self._mean = float(np.average(np.abs(residuals), weights=sample_weight))
        self._booster: lightgbm.Booster | None = None
        if len(X) < 2 * _MIN_LEAF_ROWS or not self._mean:
            return
        rows = draw_permutation(len(X), seed=0)[:_MAX_SCALE_ROWS]
        min_leaf_rows = max(_MIN_LEAF_ROWS, int(_MIN_LEAF_FRACTION * len(rows)))
        parameters = {
            "objective": "gamma",
            "learning_rate": 0.06,
            "num_leaves": 8,
            "min_data_in_leaf": min_leaf_rows,
            "lambda_l2": 20,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": 1,
            "verbosity": -1,
        }
        dataset = lightgbm.Dataset(
            X[rows],
            np.maximum(np.abs(residuals[rows]) / self._mean, _MIN_RELATIVE_SCALE),
            weight=sample_weight[rows] / sample_weight.mean(),
            categorical_feature=list(categorical_indices),
        )
        self._booster = lightgbm.train(parameters, dataset, _TREE_COUNT)

    def predict_scales(self, X: FloatArray) -> FloatArray:
        if self._booster is None:
            return np.full(len(X), self._mean)
        return self._mean * np.asarray(self._booster.predict(X, num_threads=1))


@dataclass(frozen=True)
class _IntervalShape:
    """The negative and the positive offset, in units of the scale, at some predictions."""

    predictions: FloatArray
    offsets: FloatArray

    def interpolate_offsets(self, predictions: FloatArray) -> FloatArray:
        """Return shape (n_rows, 2)."""
        sides = [np.interp(predictions, self.predictions, side) for side in self.offsets.T]
        return np.column_stack(sides)


class ConformalCalibration:
    """Converts a regressor's predictions to intervals. Those of different levels are nested.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_features)
        The features, with categories as codes and missing values as NaN.
    y, predictions : ndarray of shape (n_rows,)
        The target and its out-of-fold predictions.
    sample_weight : ndarray of shape (n_rows,)
    constraints : SplitConstraints
        The groups, duplicates and time order of the rows.
    categorical_indices : sequence of int, default=()
        The columns of `X` that hold category codes.
    """

    def __init__(
        self,
        X: FloatArray,
        y: FloatArray,
        predictions: FloatArray,
        sample_weight: FloatArray,
        constraints: SplitConstraints,
        categorical_indices: Sequence[int] = (),
    ):
        X = np.column_stack([X, predictions])
        residuals = y - predictions
        self._is_nonnegative = bool(y.min() >= 0)
        self._min_scale = _MIN_RELATIVE_SCALE * float(np.abs(residuals).mean()) or 1e-300

        def fit_scale_model(rows: IntArray) -> _ScaleModel:
            return _ScaleModel(X[rows], residuals[rows], sample_weight[rows], categorical_indices)

        all_rows = np.arange(len(y))
        folds = make_calibration_folds(constraints)
        if folds:
            self._scale_model = fit_scale_model(all_rows)
            rows = np.concatenate([fold.validation_indices for fold in folds])
            scales = np.concatenate(
                [fit_scale_model(train).predict_scales(X[held_out]) for train, held_out in folds]
            )
        else:  # Without a held-out row, only a constant scale can be calibrated.
            self._scale_model = _ScaleModel(np.zeros_like(X), residuals, sample_weight, ())
            rows = all_rows
            scales = self._scale_model.predict_scales(X)
        normalized = residuals[rows] / np.maximum(scales, self._min_scale)

        self._weights = sample_weight[rows]
        self._unit_count, shape_unit_count = _count_units(constraints.take_rows(rows))
        self._shape = _fit_shape(predictions[rows], normalized, self._weights, shape_unit_count)
        offsets = self._shape.interpolate_offsets(predictions[rows])
        self._scores = (normalized[:, None] / offsets).max(axis=1)

    def predict_bounds(self, X: FloatArray, predictions: FloatArray, level: float) -> FloatArray:
        """Return the lower and upper bounds, of shape (n_rows, 2), that cover `level` of rows."""
        multiplier = self._compute_multiplier(level)
        if not len(predictions):
            return np.empty((0, 2))
        scales = self._scale_model.predict_scales(np.column_stack([X, predictions]))
        scales = np.maximum(scales, self._min_scale)
        offsets = multiplier * scales[:, None] * self._shape.interpolate_offsets(predictions)
        bounds = predictions[:, None] + offsets
        if self._is_nonnegative:
            bounds[:, 0] = np.maximum(bounds[:, 0], np.minimum(predictions, 0))
        return bounds

    def _compute_multiplier(self, level: float) -> float:
        row_count = len(self._scores)
        minimum = math.ceil(round(level / (1 - level), 9))
        if row_count < minimum:
            raise InputError(
                "interval-too-few-rows", level=level, minimum=minimum, row_count=row_count
            )
        # The finite-sample correction counts groups or timestamps, whose rows are dependent.
        corrected_level = level * (1 + 1 / self._unit_count)
        return float(_compute_quantiles(self._scores, min(corrected_level, 1), self._weights))


def make_calibration_folds(constraints: SplitConstraints) -> list[Fold]:
    """Return folds that keep groups together or, with a time order, train on earlier rows only."""
    if constraints.timestamps is None:
        unit_order = draw_permutation(constraints.unit_count, seed=0)
        labels = unit_order[constraints.unit_codes] % _FOLD_COUNT
        masks = [(labels != label, labels == label) for label in range(_FOLD_COUNT)]
    else:
        timestamps = constraints.timestamps
        cuts = np.quantile(timestamps, np.arange(1, _FOLD_COUNT) / _FOLD_COUNT, method="higher")
        labels = np.searchsorted(cuts, timestamps, side="right")
        masks = [
            (timestamps < cut - constraints.gap, labels == label)
            for label, cut in enumerate(cuts, start=1)
        ]
        if constraints.groups is not None:
            units = constraints.unit_codes
            masks = [(train & ~np.isin(units, units[later]), later) for train, later in masks]
    return [
        Fold(np.flatnonzero(train_mask), np.flatnonzero(validation_mask))
        for train_mask, validation_mask in masks
        if train_mask.any() and validation_mask.any()
    ]


def _count_units(constraints: SplitConstraints) -> tuple[int, int]:
    """Return the sample sizes for the finite-sample correction, and for the asymmetry.

    With a time order the first counts timestamps. The second counts periods, because a drift biases
    all residuals of a period in one direction, which need not persist.
    """
    if constraints.split_type == "time" and constraints.timestamps is not None:
        period_count = len(np.unique(assign_independent_blocks(constraints)))
        return len(np.unique(constraints.timestamps)), period_count
    return constraints.unit_count, constraints.unit_count


def _fit_shape(
    predictions: FloatArray, normalized: FloatArray, weights: FloatArray, unit_count: int
) -> _IntervalShape:
    """Find the offsets of the `normalized` residuals in equal-sized bins of the predictions."""
    if unit_count < _MIN_UNITS_FOR_ASYMMETRY:
        return _IntervalShape(np.zeros(1), np.array([[-1.0, 1.0]]))
    bin_count = int(np.clip(unit_count // _MIN_UNITS_PER_BIN, 1, _MAX_BINS))
    # Rows arrive sorted by the target, so tied predictions are ordered at random.
    order = np.lexsort([draw_permutation(len(predictions), seed=0), predictions])
    bins = np.array_split(order, bin_count)
    centers = [np.median(predictions[rows]) for rows in bins]
    offsets = [_find_shortest_offsets(normalized[rows], weights[rows]) for rows in bins]
    return _IntervalShape(np.array(centers), np.array(offsets))


def _find_shortest_offsets(normalized: FloatArray, weights: FloatArray) -> tuple[float, float]:
    lows = _compute_quantiles(normalized, _LOWER_TAILS, weights)
    highs = _compute_quantiles(normalized, _LOWER_TAILS + _SHAPE_COVERAGE, weights)
    index = np.argmin(highs - lows)
    low, high = float(lows[index]), float(highs[index])
    min_side = _MIN_SIDE_FRACTION * max(high - low, 1)
    return min(low, -min_side), max(high, min_side)


def _compute_quantiles(
    values: FloatArray, levels: FloatArray | float, weights: FloatArray
) -> FloatArray:
    return np.asarray(np.quantile(values, levels, weights=weights, method="inverted_cdf"))
