"""Tests of the association between a single column and the target."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.stats import rankdata

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.diagnostics.leakage.additive_model import select_correlated_columns
from unseen.diagnostics.leakage.dataset import AuditDataset, standardize_columns
from unseen.messages import Message

type AssociationType = Literal["copy", "exact", "near-exact", "strong", "partial"]
"""How a column relates to the target, from the most suspicious to the least.

copy
    The target itself, its bins, or missingness that follows it. It can hardly be a cause.
exact
    A leak, unless the relation is the intended model.
near-exact
    A leak or a dominant cause.
strong, partial
    At most worth a warning. A partial association determines the target in some rows only.
"""
_TYPES_BY_SEVERITY: list[AssociationType] = ["copy", "exact", "near-exact", "strong", "partial"]

# Upper bounds on the fraction of the target's variance that one column leaves unexplained.
MAX_UNEXPLAINED_EXACT = 1e-6
_MAX_UNEXPLAINED_TRANSFORM = 0.003
_MAX_UNEXPLAINED_NOISY_COPY = 0.015
_MAX_UNEXPLAINED_SEPARATION = 0.04
MAX_UNEXPLAINED_STRONG = 0.2

_MIN_STRONG_AUC = 0.85
_MAX_DISCRETE_VALUES = 20
_DENSITY_WINDOW = 10
_MAX_COMPLETE_NUMERIC_COLUMNS = 100
_MIN_MINORITY_ROWS = 8


@dataclass(frozen=True)
class TargetAssociation:
    """A relation between the target and one column, or a formula of several."""

    columns: list[str]
    evidence: Message
    type: AssociationType
    unexplained_fraction: float = 0
    """The fraction of the target's variance that the columns leave unexplained."""

    @property
    def is_suspect(self) -> bool:
        """Whether it is strong enough to be a leak."""
        return self.type in ("copy", "exact", "near-exact")


def find_column_associations(
    dataset: AuditDataset, features: Sequence[str], exempt_columns: Collection[str]
) -> Iterator[TargetAssociation]:
    """Yield the most suspicious association of each feature that has one.

    Of `exempt_columns`, only the missingness is tested.
    """
    target_ranks = rankdata(dataset.y)
    target_order = np.argsort(dataset.y, kind="stable")
    skipped_columns = _find_weakly_correlated_columns(dataset, features)
    for column in features:
        if column in skipped_columns:
            continue
        values = dataset[column]
        is_observed = ~np.isnan(values)
        associations = [_check_missingness(dataset, column, ~is_observed)]
        if column not in exempt_columns and is_observed.sum() >= max(0.2 * len(dataset), 10):
            x = values[is_observed]
            y = dataset.y[is_observed]
            if dataset.is_classification:
                associations.append(_check_class_separation(dataset, column, x, y))
            elif np.ptp(x) and np.ptp(y):
                associations.append(
                    _check_numeric_relation(dataset, column, x, y, target_ranks[is_observed])
                    or _check_function_of_target(dataset, column, values[target_order])
                )
        if found := [association for association in associations if association]:
            yield min(found, key=lambda association: _TYPES_BY_SEVERITY.index(association.type))


def compute_undirected_auc(scores: FloatArray, y: IntArray) -> float:
    """Return max(AUC, 1 - AUC) of `scores` for the binary labels `y`."""
    positive_count = int(y.sum())
    pair_count = positive_count * (len(y) - positive_count)
    u_statistic = rankdata(scores) @ y - positive_count * (positive_count + 1) / 2
    auc = u_statistic / max(pair_count, 1)
    return float(max(auc, 1 - auc))


def _make_association(
    code: str,
    column: str,
    association_type: AssociationType,
    unexplained_fraction: float = 0,
    **message_values: Any,
) -> TargetAssociation:
    evidence = Message(code, column=column, **message_values)
    return TargetAssociation([column], evidence, association_type, unexplained_fraction)


def _find_weakly_correlated_columns(dataset: AuditDataset, features: Sequence[str]) -> set[str]:
    """Return the complete numeric columns to skip, if there are too many to test."""
    columns = [
        name
        for name in features
        if dataset.schema[name] == "number"
        and dataset.count_values(name).observed_count == len(dataset)
    ]
    selected = select_correlated_columns(dataset, columns, _MAX_COMPLETE_NUMERIC_COLUMNS)
    return set(columns) - set(selected)


def _check_missingness(
    dataset: AuditDataset, column: str, missing_mask: BoolArray
) -> TargetAssociation | None:
    if min(missing_mask.sum(), (~missing_mask).sum()) < _MIN_MINORITY_ROWS:
        return None
    if dataset.is_classification:
        return _check_missingness_by_class(column, missing_mask, dataset.y)
    indicator = missing_mask.astype(float)
    if _is_binning_of(indicator, dataset.y):
        return _make_association("association-missing-threshold", column, "copy", fraction=1.0)
    accuracy = _compute_best_threshold_accuracy(missing_mask, dataset.y)
    if accuracy < 1 - min(indicator.var() / 5, 0.03):
        return None
    # A cause would put the targets of the missing and the observed rows far apart.
    is_cause = _compute_linear_unexplained_fraction(indicator, dataset.y) <= MAX_UNEXPLAINED_STRONG
    return _make_association(
        "association-missing-threshold", column, "strong" if is_cause else "copy", fraction=accuracy
    )


def _check_missingness_by_class(
    column: str, missing_mask: BoolArray, y: IntArray
) -> TargetAssociation | None:
    class_sizes = np.bincount(y)
    missing_counts = np.bincount(y, missing_mask)
    # Relative to the variance of the missingness, which may mark only one of several classes.
    within_class_scatter = np.sum(missing_counts * (1 - missing_counts / class_sizes))
    unexplained = float(within_class_scatter / (len(y) * missing_mask.astype(float).var()))
    if unexplained <= MAX_UNEXPLAINED_STRONG:
        accuracy = float(np.maximum(missing_counts, class_sizes - missing_counts).sum() / len(y))
        return _make_association(
            "association-missing-class", column, "copy", unexplained, fraction=accuracy
        )
    observed_classes = np.unique(y[~missing_mask])
    if len(observed_classes) == 1:
        p_value = (class_sizes[observed_classes[0]] / len(y)) ** (~missing_mask).sum()
        if p_value < 1e-9:
            return _make_association("association-observed-in-one-class", column, "partial")
    return None


def _check_numeric_relation(
    dataset: AuditDataset, column: str, x: FloatArray, y: FloatArray, y_ranks: FloatArray
) -> TargetAssociation | None:
    is_equal = x == y
    equal_fraction = float(is_equal.mean())
    if equal_fraction >= 0.9 and is_equal[y != np.median(y)].mean() >= 0.9:
        return _make_association("association-equal", column, "copy", fraction=equal_fraction)
    if len(dataset.count_values(column)) <= _MAX_DISCRETE_VALUES and _is_binning_of(x, y):
        return _make_association("association-binned-target", column, "copy")

    # Rows that are close in x differ in y by what x cannot explain. The lag skips the
    # immediately adjacent rows, which may belong to one group.
    order = np.argsort(x, kind="stable")
    is_ordinal = dataset.schema[column] != "category"
    lag = 1 + len(y) // 300 if is_ordinal else 1
    unexplained = _compute_relative_semivariance(y[order], lag)
    rank_unexplained = _compute_relative_semivariance(y_ranks[order], lag)
    if is_ordinal and rank_unexplained <= MAX_UNEXPLAINED_STRONG and _is_monotonic(y_ranks[order]):
        return _make_association("association-monotonic", column, "exact")
    unexplained = min(
        unexplained,
        _compute_linear_unexplained_fraction(x, y) if is_ordinal else 1,
        rank_unexplained if rank_unexplained <= _MAX_UNEXPLAINED_TRANSFORM else 1,
    )

    association_type: AssociationType = "strong"
    # If the ranks are not explained too, a few extreme rows may carry the variance.
    if rank_unexplained <= MAX_UNEXPLAINED_STRONG:
        if is_ordinal and np.mean((x - y) ** 2) <= _MAX_UNEXPLAINED_NOISY_COPY * y.var():
            is_exact = unexplained <= _MAX_UNEXPLAINED_TRANSFORM
            association_type = "exact" if is_exact else "near-exact"
            return _make_association(
                "association-noisy-copy", column, association_type, unexplained
            )
        if unexplained <= MAX_UNEXPLAINED_EXACT:
            association_type = "exact"
        elif unexplained <= _MAX_UNEXPLAINED_TRANSFORM / 2:
            association_type = "near-exact"
    if unexplained <= MAX_UNEXPLAINED_STRONG:
        return _make_association(
            "association-variance", column, association_type, unexplained, fraction=1 - unexplained
        )
    return None


def _check_function_of_target(
    dataset: AuditDataset, column: str, values_sorted_by_target: FloatArray
) -> TargetAssociation | None:
    """Detect a non-invertible transform of the target, such as its square."""
    x = values_sorted_by_target[~np.isnan(values_sorted_by_target)]
    is_discrete = len(dataset.count_values(column)) <= _MAX_DISCRETE_VALUES
    if is_discrete or _compute_relative_semivariance(x, lag=1) > 0.5:
        return None
    if _compute_relative_semivariance(rankdata(x), lag=1) <= _MAX_UNEXPLAINED_TRANSFORM:
        return _make_association("association-function", column, "exact")
    return None


def _check_class_separation(
    dataset: AuditDataset, column: str, x: FloatArray, y: IntArray
) -> TargetAssociation | None:
    class_sizes = np.bincount(y)
    if len(y) - class_sizes.max() < _MIN_MINORITY_ROWS:
        return None
    # The row count times the Gini impurity: the expected errors of guessing from the priors.
    chance_errors = float(len(y) - class_sizes @ class_sizes / len(y))
    value_counts = dataset.count_values(column)
    if len(value_counts) <= max(_MAX_DISCRETE_VALUES // 2, len(class_sizes)):
        x_codes = np.searchsorted(value_counts.values, x)
        association, unexplained = _check_contingency_table(column, x_codes, y, chance_errors)
        if association:
            return association
    else:
        run_count = np.count_nonzero(np.diff(y[np.argsort(x, kind="stable")])) + 1
        unexplained = float((run_count - np.count_nonzero(class_sizes)) / chance_errors)
        if unexplained <= _MAX_UNEXPLAINED_SEPARATION:
            return _make_association(
                "association-separates-almost" if unexplained else "association-separates",
                column,
                "exact" if _is_derived_from_classes(x, y) else "near-exact",
                unexplained,
            )
    if len(class_sizes) == 2 and dataset.schema[column] != "category" and unexplained < 0.95:
        # With few rows, the best of many noise columns also has a high AUC.
        chance_margin = (1 + np.sqrt(2 * np.log(len(dataset.schema)))) / np.sqrt(6 * chance_errors)
        auc = compute_undirected_auc(x, y)
        if auc >= max(_MIN_STRONG_AUC, 0.5 + chance_margin):
            return _make_association("association-auc", column, "strong", unexplained, auc=auc)
    if unexplained <= MAX_UNEXPLAINED_STRONG:
        return _make_association("association-separates-mostly", column, "strong", unexplained)
    return None


def _check_contingency_table(
    column: str, x_codes: IntArray, y: IntArray, chance_errors: float
) -> tuple[TargetAssociation | None, float]:
    """Return any association of a discrete column with the classes, and the unexplained part."""
    level_count = x_codes.max() + 1
    class_count = y.max() + 1
    counts = np.bincount(x_codes * class_count + y, minlength=level_count * class_count)
    table = counts.reshape(level_count, class_count)
    level_sizes = table.sum(axis=1, keepdims=True)
    errors = len(y) - np.sum(table**2 / level_sizes)
    residual_dof = max(len(y) - len(table), 1)
    unexplained = float(errors / chance_errors * len(y) / residual_dof)
    has_one_level_per_class = np.count_nonzero(table, axis=0).max() == 1
    if has_one_level_per_class and len(y) - level_sizes.max() >= _MIN_MINORITY_ROWS:
        return _make_association("association-one-value-per-class", column, "copy"), unexplained
    if unexplained <= 2 * MAX_UNEXPLAINED_STRONG:
        association = _make_association(
            "association-class-accuracy",
            column,
            "exact" if unexplained <= MAX_UNEXPLAINED_STRONG else "strong",
            unexplained,
            fraction=float(table.max(axis=1).sum() / len(y)),
        )
        return association, unexplained
    return None, unexplained


def _is_derived_from_classes(x: FloatArray, y: IntArray) -> bool:
    """Return whether a column that separates the classes looks derived rather than measured.

    It does if the classes are its bins, if it is constant in one class, or if it is the class
    code plus noise.
    """
    values_by_class = [x[y == code] for code in np.unique(y)]
    mean_steps = np.abs(np.diff([values.mean() for values in values_by_class]))
    is_noisy_code = bool((mean_steps.round(1) == 1).all())
    has_constant_class = not all(map(np.ptp, values_by_class))
    return _is_binning_of(y.astype(float), x) or has_constant_class or is_noisy_code


def _is_binning_of(labels: FloatArray, values: FloatArray) -> bool:
    """Return whether each label covers one interval of `values`, and the intervals touch.

    A cause with a large effect also gives disjoint intervals, but they are far apart.
    """
    order = np.argsort(values, kind="stable")
    cuts = np.flatnonzero(np.diff(labels[order]))
    _, label_counts = np.unique(labels, return_counts=True)
    if len(cuts) != len(label_counts) - 1 or len(labels) - label_counts.max() < _MIN_MINORITY_ROWS:
        return False
    distinct_values = np.unique(values)
    if len(distinct_values) < 2 * len(label_counts):
        return False
    sorted_values = values[order]
    resolution = np.diff(distinct_values).min()
    last_below = sorted_values[cuts]
    first_above = sorted_values[cuts + 1]
    window_starts = np.maximum(cuts - _DENSITY_WINDOW, 0)
    window_ends = np.minimum(cuts + 1 + _DENSITY_WINDOW, len(values) - 1)
    width_below = last_below - sorted_values[window_starts]
    width_above = sorted_values[window_ends] - first_above
    # The number of rows that would fit between two bins, at the density of the sparser side.
    margins = first_above - last_below - resolution
    margin_rows = margins * _DENSITY_WINDOW / (np.maximum(width_below, width_above) + resolution)
    # Two tails that barely separate are sparser at the cut than either bin is at its center.
    central_spacing = max(
        (np.ptp(np.quantile(bin_values, [0.25, 0.75])) + resolution) * 2 / len(bin_values)
        for bin_values in np.split(sorted_values, cuts + 1)
    )
    cut_spacing = np.median(width_below + width_above) / (2 * _DENSITY_WINDOW)
    is_dense_at_cuts = cut_spacing <= max(2 * central_spacing, resolution)
    is_point_mass = len(cuts) == 1 and last_below[0] == sorted_values[0]  # Such as "amount is 0".
    return bool((np.median(margin_rows) <= 7 and is_dense_at_cuts) or is_point_mass)


def _is_monotonic(values: FloatArray) -> bool:
    signs = np.sign(np.diff(values))
    return bool(abs(signs.sum()) == np.count_nonzero(signs) >= _MIN_MINORITY_ROWS)


def _compute_best_threshold_accuracy(mask: BoolArray, y: FloatArray) -> float:
    """Return the best accuracy with which one threshold on `y` predicts `mask`."""
    order = np.argsort(y, kind="stable")
    true_below = np.cumsum(mask[order])
    false_below = np.arange(1, len(y) + 1) - true_below
    false_above = len(y) - true_below[-1] - false_below
    is_valid_cut = np.diff(y[order]) > 0
    correct_counts = (true_below + false_above)[:-1][is_valid_cut]
    return float(max(correct_counts.max(), len(y) - correct_counts.min()) / len(y))


def _compute_relative_semivariance(values: FloatArray, lag: int) -> float:
    """Return the semivariance at `lag` over the variance: 0 if smooth, and about 1 for noise."""
    return float(np.mean((values[lag:] - values[:-lag]) ** 2) / (2 * values.var() + 1e-300))


def _compute_linear_unexplained_fraction(x: FloatArray, y: FloatArray) -> float:
    correlation = np.mean(standardize_columns(x) * standardize_columns(y))
    return float(1 - correlation**2)
