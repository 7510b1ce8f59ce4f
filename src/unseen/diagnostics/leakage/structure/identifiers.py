"""Detection of columns that identify rows rather than describe them."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl

from unseen.diagnostics.leakage.column_name_heuristics import is_key_column_name
from unseen.diagnostics.leakage.dataset import AuditDataset, ValueCounts
from unseen.estimators.preprocessing.text import is_free_text

type IdentifierType = Literal["counter", "unique-key"]

_MIN_KEY_ROWS = 20
_MIN_DISTINCT_FRACTION = 0.95
# Random integers have about one tie for every two steps of 1, so each tie raises this minimum.
_MIN_UNIT_STEPS = 29
_UNIT_STEPS_PER_TIE = 20


def find_identifiers(
    frame: pl.DataFrame, dataset: AuditDataset, columns: Sequence[str]
) -> dict[str, IdentifierType]:
    """Return the identifiers among `columns`. `frame` is the table that `dataset` views."""
    identifiers: dict[str, IdentifierType] = {}
    for name in columns:
        if dataset.schema[name] == "date":
            continue
        if frame[name].dtype == pl.String:
            if _is_text_key(frame[name], dataset):
                identifiers[name] = "unique-key"
        elif identifier_type := _classify_numeric_identifier(dataset, name):
            identifiers[name] = identifier_type
    return identifiers


def find_counters(dataset: AuditDataset, columns: Sequence[str]) -> list[str]:
    """Return the `columns` that are row numbers."""
    return [
        name
        for name in columns
        if dataset.schema[name] == "number"
        and _classify_numeric_identifier(dataset, name) == "counter"
    ]


def _is_text_key(column: pl.Series, dataset: AuditDataset) -> bool:
    for subset in (dataset.subsample, dataset):  # The subsample rejects most columns cheaply.
        distinct_count = column.gather(subset.row_indices).drop_nulls().n_unique()
        if distinct_count < _MIN_DISTINCT_FRACTION * len(subset):
            return False
    return len(dataset) >= _MIN_KEY_ROWS and not is_free_text(column.gather(dataset.row_indices))


def _classify_numeric_identifier(dataset: AuditDataset, column: str) -> IdentifierType | None:
    subsample_counts = dataset.subsample.count_values(column)
    if len(subsample_counts) < _MIN_DISTINCT_FRACTION * len(dataset.subsample):
        return None
    if not subsample_counts.is_integer:
        return None
    row_count = len(dataset)
    value_counts = dataset.count_values(column)
    unit_step_count = np.count_nonzero(np.diff(value_counts.values) == 1)
    tie_count = value_counts.observed_count - len(value_counts)
    is_full_range = value_counts.values[0] in (0, 1) and unit_step_count == row_count - 1
    if is_full_range or unit_step_count >= _MIN_UNIT_STEPS + _UNIT_STEPS_PER_TIE * tie_count:
        return "counter"
    if len(value_counts) < _MIN_DISTINCT_FRACTION * row_count or row_count < _MIN_KEY_ROWS:
        return None
    return "unique-key" if is_key_column_name(column) or _is_random_id(value_counts) else None


def _is_random_id(value_counts: ValueCounts) -> bool:
    """Return whether the values are uniform over all n-digit integers, as no measurement is."""
    values = value_counts.values
    digit_count = len(f"{values[-1]:.0f}")
    lower_bound = 10.0 ** (digit_count - 1)
    if digit_count < 6 or len(values) < 100 or values[0] < lower_bound:
        return False
    quantiles = (values - lower_bound) / (10.0**digit_count - lower_bound)
    ks_statistic = np.abs(quantiles - np.linspace(0, 1, len(values))).max()
    covers_range = max(quantiles[0], 1 - quantiles[-1]) < 6 / len(values)
    return bool(covers_range and ks_statistic < 2 / len(values) ** 0.5)
