"""Detection of time columns, and of drift along them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtr

from unseen._typing import FloatArray, IntArray
from unseen.diagnostics.leakage.additive_model import (
    MAX_MODEL_COLUMNS,
    AdditiveModel,
    select_correlated_columns,
)
from unseen.diagnostics.leakage.anova import (
    RepeatedLevels,
    center_within_levels,
    compute_joint_codes,
)
from unseen.diagnostics.leakage.column_name_heuristics import (
    is_birth_date_column_name,
    is_time_column_name,
)
from unseen.diagnostics.leakage.dataset import (
    MAX_SUBSAMPLE_ROWS,
    AuditDataset,
    ValueCounts,
    standardize_and_clip,
    standardize_columns,
)

type TimeColumnType = Literal["date", "counter", "ambiguous"]
"""An ambiguous column may be an ordinary number, so a smooth effect of it is not drift."""
type DriftingQuantity = Literal["features", "residuals", "target", "slopes"]

_MIN_DISTINCT_TIMES = 6
_MAX_MISSING_FRACTION = 0.1
_MAX_COLUMNS_PER_TYPE = 5
_MAX_SLOPE_COLUMNS = 8
_SIGNIFICANCE_LEVEL = 5e-4  # For each test.
_MIN_EFFECT_SIZE = 0.015
_PERIOD_COUNT = 12
_MAX_DISCRETE_VALUES = 12
_WINDOW_COUNT = 40
_TREND_DEGREE = 5
_MAX_DAYS_PER_MONTH = 31
_BIRTH_DATE_SPAN_DAYS = 25 * 365
_MIN_UNIX_SECONDS = 6e8
_MAX_UNIX_SECONDS = 2.2e9


@dataclass(frozen=True)
class Drift:
    """A change of `quantity` along the time column `column`."""

    column: str
    quantity: DriftingQuantity
    effect_size: float


def find_time_columns(
    dataset: AuditDataset, columns: Sequence[str], counters: Collection[str]
) -> dict[str, TimeColumnType]:
    """Return the `columns` that could be a time axis. The target is not read."""
    time_columns: dict[str, TimeColumnType] = {}
    for name in columns:
        if name in counters:
            time_columns[name] = "counter"
        elif time_type := _classify_time_column(dataset, name):
            time_columns[name] = time_type
    return time_columns


def find_drift(
    dataset: AuditDataset,
    time_columns: Mapping[str, TimeColumnType],
    features: Sequence[str],
    group_codes: Mapping[str, IntArray | None],
) -> Drift | None:
    """Return the strongest drift along a date, or else a counter, or else an ambiguous column.

    `group_codes` gives, for each time column, the groups whose differences are not drift.
    """
    other_features = [name for name in features if name not in time_columns]
    for time_type in ("date", "counter", "ambiguous"):
        columns = [name for name in time_columns if time_columns[name] == time_type]
        results = [
            _find_column_drift(dataset, name, time_columns[name], other_features, group_codes[name])
            for name in columns[:_MAX_COLUMNS_PER_TYPE]
        ]
        if drifts := [drift for drift in results if drift]:
            return max(drifts, key=lambda drift: drift.effect_size)
    return None


def _classify_time_column(dataset: AuditDataset, column: str) -> TimeColumnType | None:
    if dataset.schema[column] == "category":
        return None
    subsample_counts = dataset.subsample.count_values(column)
    min_observed = (1 - _MAX_MISSING_FRACTION) * len(dataset.subsample)
    if (
        len(subsample_counts) < _MIN_DISTINCT_TIMES
        or subsample_counts.observed_count < min_observed
    ):
        return None
    if dataset.schema[column] != "date":
        return _classify_numeric_time_column(dataset, column)
    has_long_span = np.ptp(subsample_counts.values) > _BIRTH_DATE_SPAN_DAYS
    is_scattered = has_long_span and not _is_regularly_spaced(dataset.count_values(column))
    return "ambiguous" if is_scattered or is_birth_date_column_name(column) else "date"


def _classify_numeric_time_column(dataset: AuditDataset, column: str) -> TimeColumnType | None:
    subsample_counts = dataset.subsample.count_values(column)
    first, last = subsample_counts.values[[0, -1]]
    has_time_name = is_time_column_name(column)
    for ticks_per_second in (1, 1e3):
        if (
            _MIN_UNIX_SECONDS
            < first / ticks_per_second
            < last / ticks_per_second
            < _MAX_UNIX_SECONDS
        ):
            return "date" if has_time_name or last < 1.25 * first else None
    has_many_values = len(subsample_counts) > _MAX_DAYS_PER_MONTH
    if has_time_name:
        is_year = subsample_counts.is_integer and 1800 < first < last < 2200
        if (has_many_values or is_year) and _is_regularly_spaced(dataset.count_values(column)):
            return "date"
        return "ambiguous" if has_many_values else None
    if not (has_many_values and subsample_counts.is_integer):
        return None
    value_counts = dataset.count_values(column)
    # The counts of an ordinary number have a variance of at least their mean.
    counts = value_counts.counts
    has_even_counts = counts.min() > 1 and counts.var() < 0.3 * counts.mean()
    return "ambiguous" if has_even_counts and _is_regularly_spaced(value_counts) else None


def _is_regularly_spaced(value_counts: ValueCounts) -> bool:
    steps = np.diff(value_counts.values)
    return bool(np.mean(np.abs(steps / np.median(steps) - 1) < 0.11) >= 0.7)


def _find_column_drift(
    dataset: AuditDataset,
    column: str,
    time_type: TimeColumnType,
    features: list[str],
    group_codes: IntArray | None,
) -> Drift | None:
    order = _subsample_in_time_order(dataset[column])
    ordered = dataset.take_rows(order)
    groupings = [] if group_codes is None else [group_codes[order]]
    if dataset.target is None:
        if time_type != "date":
            return None
        values = standardize_columns(ordered.get_matrix(features[:MAX_MODEL_COLUMNS]))
        return _check_stationarity(column, "features", values, groupings)
    if time_type != "date" and _is_sorted(ordered.y, ordered.is_classification):
        return None
    features = select_correlated_columns(ordered, features, MAX_MODEL_COLUMNS)
    if time_type == "counter":
        # In a sorted file, the row number follows the sort key.
        sort_keys = [
            name for name in features if _is_sorted(ordered[name], _is_discrete(ordered, name))
        ]
        if ordered.find_continuous_columns(sort_keys) or any(map(_is_contiguous, groupings)):
            return None
        if sort_keys:
            groupings.append(compute_joint_codes(ordered.get_matrix(sort_keys)))
    return _find_target_drift(ordered, column, time_type, features, groupings)


def _find_target_drift(
    ordered: AuditDataset,
    column: str,
    time_type: TimeColumnType,
    features: list[str],
    groupings: list[IntArray],
) -> Drift | None:
    """Test the residuals, then the target itself, then the slopes of the numeric `features`."""
    model_columns = [*features, column] if time_type == "ambiguous" else features
    residuals = AdditiveModel(ordered, model_columns).compute_residuals()
    if residuals.var() < 1e-8 * ordered.target_matrix.var():
        return None
    if time_type == "ambiguous":
        detrended = _detrend_time_means(ordered[column], residuals, groupings)
        return _check_stationarity(column, "residuals", detrended, [])
    drift = _check_stationarity(column, "residuals", residuals, groupings)
    if not drift and time_type == "date":
        drift = _check_stationarity(column, "target", ordered.target_matrix, groupings)
    if drift or (time_type == "counter" and groupings):
        return drift
    numeric_features = [name for name in features if ordered.schema[name] == "number"]
    numeric_features = select_correlated_columns(ordered, numeric_features, _MAX_SLOPE_COLUMNS)
    X = standardize_and_clip(ordered.get_matrix(numeric_features))
    slope_terms = X * standardize_and_clip(residuals[:, :1])
    return _check_stationarity(column, "slopes", slope_terms, groupings)


def _detrend_time_means(
    sorted_times: FloatArray, values: FloatArray, groupings: list[IntArray]
) -> FloatArray:
    """Return the mean of `values` at each distinct time, less a polynomial trend.

    Averaging prevents rows with the same time from counting as autocorrelation.
    """
    for codes in groupings:
        values = center_within_levels(codes, values)
    times, starts, counts = np.unique(sorted_times, return_index=True, return_counts=True)
    means = np.add.reduceat(values, starts) / counts[:, None]
    design = np.vander(standardize_columns(times), _TREND_DEGREE + 1)
    coefficients = np.linalg.lstsq(design, means)[0]
    return means - design @ coefficients


def _subsample_in_time_order(times: FloatArray) -> IntArray:
    """Return indices sorted by time. A long table is reduced to evenly spaced windows of rows."""
    order = np.argsort(times, kind="stable")[: np.count_nonzero(~np.isnan(times))]
    if len(order) <= MAX_SUBSAMPLE_ROWS:
        return order
    window_size = MAX_SUBSAMPLE_ROWS // _WINDOW_COUNT
    starts = np.linspace(0, len(order) - window_size, _WINDOW_COUNT).astype(int)
    return order[(starts[:, None] + np.arange(window_size)).ravel()]


def _check_stationarity(
    column: str, quantity: DriftingQuantity, values: FloatArray, groupings: list[IntArray]
) -> Drift | None:
    """Test for a linear trend, period effects and lag-1 autocorrelation, within `groupings`.

    `values` has shape (n_rows, n_columns) and is in time order.
    """
    if not values.size:
        return None
    total_variance = values.var(axis=0)
    for codes in groupings:
        values = center_within_levels(codes, values)
    is_varying = values.var(axis=0) > 1e-9 * total_variance
    values = standardize_and_clip(values * is_varying)
    row_count, column_count = values.shape

    # The standard errors are heteroscedasticity-robust, since the variance may change over time.
    time = standardize_columns(np.arange(row_count, dtype=float))
    trend = time @ values / row_count
    trend_error = np.sqrt(time**2 @ values**2) / row_count + 1e-12
    lag_products = values[1:] * values[:-1]
    autocorrelation = lag_products.mean(axis=0)
    product_norms = np.sqrt((lag_products**2).sum(axis=0))
    autocorrelation_error = np.maximum(product_norms, row_count**0.5) / row_count
    periods = np.arange(row_count) * min(_PERIOD_COUNT, row_count // 8) // row_count
    anova = RepeatedLevels(periods).compute_anova(values)

    effect_sizes = np.array([trend**2, anova.intraclass_correlation, autocorrelation / 4])
    trend_p_values = 2 * ndtr(-np.abs(trend) / trend_error)
    autocorrelation_p_values = ndtr(-autocorrelation / autocorrelation_error)
    p_values = np.array([trend_p_values, anova.p_values, autocorrelation_p_values])
    is_significant = p_values * column_count < _SIGNIFICANCE_LEVEL
    is_drifting = is_significant & (effect_sizes >= _MIN_EFFECT_SIZE)
    if not is_drifting.any():
        return None
    return Drift(column, quantity, float(effect_sizes[is_drifting].sum()))


def _is_discrete(dataset: AuditDataset, column: str) -> bool:
    return (
        dataset.schema[column] == "category"
        or len(dataset.count_values(column)) <= _MAX_DISCRETE_VALUES
    )


def _is_sorted(values: FloatArray, is_discrete: bool) -> bool:
    """Return whether `values` are sorted, either overall or within a few blocks."""
    values = values[~np.isnan(values)]
    signs = np.sign(np.diff(values))
    change_count = np.count_nonzero(signs)
    _, counts = np.unique(values, return_counts=True)
    if is_discrete or len(counts) <= _MAX_DISCRETE_VALUES:
        changes_if_shuffled = len(values) - counts @ counts / max(len(values), 1)
        max_changes = min(10 * len(counts), max(changes_if_shuffled / 5, len(counts)))
        return bool(0 < change_count <= max_changes)
    return bool(abs(signs.sum()) >= 0.8 * change_count)


def _is_contiguous(codes: IntArray) -> bool:
    """Return whether the rows of each code are mostly consecutive."""
    return bool(np.count_nonzero(np.diff(codes)) < 1.5 * len(np.unique(codes)))
