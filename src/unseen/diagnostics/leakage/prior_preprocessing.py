"""Detection of scaling and imputation that were fitted before any rows were held out."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.diagnostics.leakage.dataset import AuditDataset

type ScalingMethod = Literal["standard", "centered", "min-max"]

_MIN_DISTINCT_VALUES = 16
_MIN_SPIKE_COUNT = 5
_MIN_SPIKE_RATIO = 3  # Relative to the counts of the adjacent values.
_ADJACENT_VALUES_PER_SIDE = 4
_MAX_CLASSES = 10


def find_scaled_columns(
    dataset: AuditDataset, columns: Sequence[str]
) -> tuple[list[str], ScalingMethod] | None:
    """Return the `columns` that were scaled on exactly the rows of `dataset`, and the method."""
    float_columns = _find_float_columns(dataset, columns)
    row_count = len(dataset)
    tolerance = 0.02 / row_count**0.5  # One fiftieth of the standard error of the mean.
    centered_stds = {}
    min_max_columns = []
    for name in float_columns:
        distinct_values = dataset.subsample.count_values(name).values
        if distinct_values[0] >= 0 and distinct_values[-1] <= 1:
            if _is_min_max_scaled(dataset[name]) and not _is_evenly_spaced(distinct_values):
                min_max_columns.append(name)
        elif distinct_values[0] < 0 < distinct_values[-1]:
            values = dataset[name]
            values = values[~np.isnan(values)]
            mean = values.sum() / len(values)
            is_centered = mean**2 < tolerance**2 * (values @ values) / len(values)
            if is_centered and not _is_evenly_spaced(distinct_values):
                centered_stds[name] = values.std()

    min_column_count = max(min(2, len(float_columns)), len(float_columns) // 10, 1)
    ddof_allowance = 0.6 / row_count  # The scaler may have used the sample standard deviation.
    standardized_columns = [
        name
        for name, std in centered_stds.items()
        if -tolerance - ddof_allowance < std - 1 < tolerance
    ]
    if len(standardized_columns) >= min_column_count:
        return standardized_columns, "standard"
    if len(centered_stds) >= max(min_column_count, 3):
        return list(centered_stds), "centered"
    if len(min_max_columns) >= max(min_column_count, 2):
        return min_max_columns, "min-max"
    return None


def find_imputed_values(dataset: AuditDataset, columns: Sequence[str]) -> dict[str, list[float]]:
    """Return the fill value of each column with a spike at the mean or median of the rest."""
    return {
        name: [fill_value]
        for name in columns
        if dataset.schema[name] == "number"
        and (fill_value := _find_fill_value(dataset, name, is_subset=False)) is not None
    }


def find_imputed_values_by_class(
    dataset: AuditDataset, columns: Sequence[str]
) -> dict[str, list[float]]:
    """Return the fill values of each column that was imputed per class, which reveals the class."""
    if not dataset.is_classification or dataset.y.max() >= _MAX_CLASSES:
        return {}
    spiked_columns = [
        name
        for name in columns
        if dataset.schema[name] == "number" and _find_spike_value(dataset, name) is not None
    ]
    if not spiked_columns:
        return {}
    class_subsets = [dataset.take_rows(dataset.y == code) for code in range(dataset.y.max() + 1)]
    fill_values_by_column = {}
    for name in spiked_columns:
        candidates = {_find_fill_value(subset, name, is_subset=True) for subset in class_subsets}
        fill_values = sorted(value for value in candidates if value is not None)
        if len(fill_values) > 1:
            fill_values_by_column[name] = fill_values
    return fill_values_by_column


def _is_min_max_scaled(values: FloatArray) -> bool:
    """A proportion attains 0 and 1 repeatedly, but a scaled column attains each about once."""
    max_count = 2 + len(values) // 100
    return all(1 <= np.sum(np.abs(values - bound) < 1e-12) <= max_count for bound in (0, 1))


def _find_spike_value(dataset: AuditDataset, column: str) -> float | None:
    """Return the mode of `column` if it is far more frequent than the adjacent values."""
    value_counts = dataset.subsample.count_values(column)
    if len(value_counts) < _MIN_DISTINCT_VALUES:
        return None
    # The second largest count, because the largest may be the spike of another class.
    background = np.sort(_get_counts_near_mode(value_counts.counts))[-2]
    poisson_bound = background + 5 * background**0.5
    min_count = max(_MIN_SPIKE_COUNT, _MIN_SPIKE_RATIO * background, poisson_bound)
    mode_index = int(value_counts.counts.argmax())
    if value_counts.counts[mode_index] < min_count:
        return None
    return float(value_counts.values[mode_index])


def _get_counts_near_mode(counts: IntArray) -> IntArray:
    mode_index = int(counts.argmax())
    start = max(mode_index - _ADJACENT_VALUES_PER_SIDE, 0)
    window = counts[start : mode_index + _ADJACENT_VALUES_PER_SIDE + 1]
    return np.delete(window, mode_index - start)


def _find_fill_value(dataset: AuditDataset, column: str, *, is_subset: bool) -> float | None:
    """Return the spike value of `column` if it is the mean or median of the other values."""
    spike = _find_spike_value(dataset, column)
    if spike is None:
        return None
    values = dataset[column]
    other_values = values[(values != spike) & ~np.isnan(values)]
    std = other_values.std()
    if spike == 0:  # Zero is frequent for many reasons, so only an exact mean counts.
        return spike if abs(other_values.mean()) < 1e-6 * std else None
    value_counts = dataset.subsample.count_values(column)
    # The mean and median of a subset differ slightly from those that the imputer saw.
    sampling_error = 2 / len(other_values) ** 0.5 if is_subset else 0
    rounding_error = min(0.51 * np.median(np.diff(value_counts.values)), 0.02 * std)
    is_mean = abs(other_values.mean() - spike) <= rounding_error + sampling_error * std
    # About as many rows had this value before imputation as have an adjacent value.
    adjacent_count = _get_counts_near_mode(value_counts.counts).max()
    original_count = adjacent_count * len(dataset) / len(dataset.subsample)
    imbalance = abs(np.sign(other_values - spike).sum())
    is_median = imbalance <= 1.5 * original_count + sampling_error * len(other_values)
    return spike if is_mean or is_median else None


def _find_float_columns(dataset: AuditDataset, columns: Sequence[str]) -> list[str]:
    value_counts = {
        name: dataset.subsample.count_values(name)
        for name in columns
        if dataset.schema[name] == "number"
    }
    return [
        name
        for name, counts in value_counts.items()
        if len(counts) >= _MIN_DISTINCT_VALUES and not counts.is_integer
    ]


def _is_evenly_spaced(sorted_values: FloatArray) -> bool:
    steps = np.diff(sorted_values)
    return bool(np.ptp(steps) < 1e-6 * steps.max())
