"""For each type of leak, the two validation setups that measure its score inflation.

Each function takes a description of the leak, the rows that may be scored, and the feature names.
"""

from dataclasses import replace

import numpy as np

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.data.splitting.ordering import renumber_by_appearance
from unseen.diagnostics.leakage.dataset import AuditDataset
from unseen.diagnostics.leakage.impact import (
    MAX_SCORED_ROWS,
    LeakageComparison,
    ReferenceModels,
    ValidationSetup,
    make_forward_and_shuffled_folds,
    make_grouped_folds,
)
from unseen.diagnostics.leakage.structure.groups import DetectedGroup

_MIN_SCORED_GROUPS = 100


def compare_without_columns(
    columns: list[str], dataset: AuditDataset, features: list[str], *, try_boosting: bool = False
) -> LeakageComparison:
    """Compare the models with and without `columns`, on the same folds."""
    models = ReferenceModels(dataset, features, columns)
    return LeakageComparison(
        leaky=ValidationSetup(models, models.random_folds),
        leak_free=ValidationSetup(models, models.random_folds, excluded_columns=columns),
        try_boosting=try_boosting,
    )


def compare_without_rows(
    table_mask: BoolArray, dataset: AuditDataset, features: list[str]
) -> LeakageComparison:
    """Compare `dataset` with and without the table's rows in `table_mask`."""
    combined_mask = table_mask.copy()
    combined_mask[dataset.row_indices] = True
    return _compare_on_random_folds(
        leaky=ReferenceModels(dataset.select_shuffled(combined_mask), features),
        leak_free=ReferenceModels(dataset.select_shuffled(combined_mask & ~table_mask), features),
    )


def compare_without_imputation(
    fill_values: dict[str, list[float]], dataset: AuditDataset, features: list[str]
) -> LeakageComparison:
    """Compare `dataset` with a version in which each column's `fill_values` are missing."""

    def get_masked_column(name: str) -> FloatArray:
        values = dataset.get_table_column(name)
        return np.where(np.isin(values, fill_values.get(name, [])), np.nan, values)

    masked_dataset = replace(dataset, get_table_column=get_masked_column)
    return _compare_on_random_folds(
        leaky=ReferenceModels(dataset, features, list(fill_values)),
        leak_free=ReferenceModels(masked_dataset, features, list(fill_values)),
    )


def compare_grouped_duplicates(
    table_codes: IntArray, dataset: AuditDataset, features: list[str]
) -> LeakageComparison:
    """Compare random folds with folds that keep rows of equal `table_codes` together."""
    subsample = _subsample_groups(dataset, table_codes[dataset.row_indices])
    models = ReferenceModels(subsample, features)
    # Each duplicate moves to the fold of its first row. No other row moves, so that sampling
    # noise affects both scores alike.
    codes = table_codes[models.dataset.row_indices]
    _, first_indices, dense_codes = np.unique(codes, return_index=True, return_inverse=True)
    return LeakageComparison(
        leaky=ValidationSetup(models, models.random_folds),
        leak_free=ValidationSetup(models, make_grouped_folds(first_indices[dense_codes])),
        try_boosting=True,
    )


def compare_grouped_folds(
    group: DetectedGroup, dataset: AuditDataset, features: list[str]
) -> LeakageComparison:
    """Compare random folds with folds of disjoint groups, which also exclude any group ID."""
    models = ReferenceModels(
        _subsample_groups(dataset, group.compute_codes(dataset)),
        features,
        suspect_columns=group.columns[:1],
        id_column=group.columns[0] if group.is_id else None,
    )
    grouped_folds = make_grouped_folds(renumber_by_appearance(group.compute_codes(models.dataset)))
    return LeakageComparison(
        leaky=ValidationSetup(models, models.random_folds),
        leak_free=ValidationSetup(models, grouped_folds, group.columns if group.is_id else ()),
        try_boosting=True,
    )


def compare_forward_folds(
    time_column: str, dataset: AuditDataset, features: list[str]
) -> LeakageComparison:
    """Compare shuffled folds with folds that train only on earlier rows."""
    timed_rows = dataset.take_rows(~np.isnan(dataset[time_column]))
    models = ReferenceModels(timed_rows, features, [time_column])
    forward_folds, shuffled_folds = make_forward_and_shuffled_folds(models.dataset[time_column])
    return LeakageComparison(
        leaky=ValidationSetup(models, shuffled_folds),
        leak_free=ValidationSetup(models, forward_folds),
        try_boosting=True,
    )


def _compare_on_random_folds(
    leaky: ReferenceModels, leak_free: ReferenceModels
) -> LeakageComparison:
    return LeakageComparison(
        leaky=ValidationSetup(leaky, leaky.random_folds),
        leak_free=ValidationSetup(leak_free, leak_free.random_folds),
        try_boosting=True,
    )


def _subsample_groups(dataset: AuditDataset, group_codes: IntArray) -> AuditDataset:
    """Return whole groups with about `MAX_SCORED_ROWS` rows, or more rows if groups are large.

    `ReferenceModels` truncates the shuffled rows, which keeps a part of each large group.
    """
    group_ranks = renumber_by_appearance(group_codes)
    proportional_count = (group_ranks.max() + 1) * MAX_SCORED_ROWS // len(dataset)
    return dataset.take_rows(group_ranks < max(_MIN_SCORED_GROUPS, proportional_count))
