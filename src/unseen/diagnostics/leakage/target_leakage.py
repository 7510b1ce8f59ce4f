"""Target leaks, which determine the target when the other columns cannot, and strong predictors."""

from collections.abc import Collection, Sequence

import numpy as np

from unseen.diagnostics.leakage.dataset import MIN_AUDIT_ROWS, AuditDataset
from unseen.diagnostics.leakage.impact import ReferenceModels, ValidationSetup
from unseen.diagnostics.leakage.target_formulas import find_target_formula
from unseen.diagnostics.leakage.univariate_tests import (
    MAX_UNEXPLAINED_EXACT,
    MAX_UNEXPLAINED_STRONG,
    TargetAssociation,
    compute_undirected_auc,
    find_column_associations,
)
from unseen.messages import Message

# Columns that leave more than this fraction of the variance unexplained have no signal.
_NO_SIGNAL_FRACTION = 0.93
# An error is clearly lower than another if their ratio is below this.
_CLEAR_IMPROVEMENT_RATIO = 0.7
_MIN_ROWS_PER_CLASS = 50
_MAX_EXTRA_ROWS = 6 * _MIN_ROWS_PER_CLASS


def find_target_associations(
    dataset: AuditDataset, features: Sequence[str], exempt_columns: Collection[str]
) -> list[TargetAssociation]:
    """Test each column and each formula against the target, without fitting a model.

    The result is empty if the target is a formula of all `features`: that formula is the model.
    """
    if len(features) < 2 or not np.ptp(dataset.y):
        return []
    associations = list(find_column_associations(dataset, features, exempt_columns))
    while True:
        suspects = [association for association in associations if association.is_suspect]
        formula = find_target_formula(dataset, _exclude_columns(features, suspects))
        if formula is None:
            return associations
        if len(formula.columns) == len(features):
            return []
        evidence = Message(
            "association-formula", expression=formula.expression, fraction=formula.match_fraction
        )
        associations.append(TargetAssociation(formula.columns, evidence, "exact"))


def find_target_leaks(
    dataset: AuditDataset,
    features: Sequence[str],
    exempt_columns: Collection[str],
    is_unnamed_array: bool,
) -> tuple[list[TargetAssociation], list[TargetAssociation]]:
    """Find the `features` that leak the target, and those that are only strong predictors.

    Parameters
    ----------
    dataset : AuditDataset
        Development rows only.
    features : sequence of str
    exempt_columns : collection of str
        Columns of which only the missingness is tested.
    is_unnamed_array : bool
        Whether the input was a plain array, in which an exact relation may be the intended model.

    Returns
    -------
    leaks, strong_predictors : list of TargetAssociation
    """
    dataset = _subsample_with_rare_classes(dataset)
    features = dataset.find_varying_columns(features)
    associations = find_target_associations(dataset, features, exempt_columns)
    if not associations:
        return [], []
    suspects = [association for association in associations if association.is_suspect]
    suspect_columns = _collect_columns(suspects)
    models = ReferenceModels(dataset, features, suspect_columns)
    other_count = len(features) - len(suspect_columns)
    leaks = _confirm_leaks(models, suspects, other_count, is_unnamed_array) if suspects else []
    leaking_columns = _collect_columns(leaks)
    strong_predictors = [
        association
        for association in associations
        if _exclude_columns(association.columns, leaks)
        and _is_strong_predictor(models, association, leaking_columns)
    ]
    return leaks, strong_predictors


def _subsample_with_rare_classes(dataset: AuditDataset) -> AuditDataset:
    """Return the subsample, with extra rows of the classes that are too rare to appear in it."""
    if not dataset.is_classification or dataset.subsample is dataset:
        return dataset.subsample
    size = len(dataset.subsample)
    is_rare_class = np.bincount(dataset.y) * size < _MIN_ROWS_PER_CLASS * len(dataset)
    extra_indices = size + np.flatnonzero(is_rare_class[dataset.y[size:]])[:_MAX_EXTRA_ROWS]
    if not len(extra_indices):
        return dataset.subsample
    return dataset.take_rows(np.concatenate([extra_indices, np.arange(size)]))


def _confirm_leaks(
    models: ReferenceModels,
    suspects: list[TargetAssociation],
    other_column_count: int,
    is_unnamed_array: bool,
) -> list[TargetAssociation]:
    """Return the `suspects` that the other columns cannot replace."""
    dataset = models.dataset
    if len(dataset) < MIN_AUDIT_ROWS:
        return []
    suspect_columns = _collect_columns(suspects)
    unexplained_by_others = _estimate_unexplained_fraction(models, suspect_columns)
    if dataset.is_classification and models.supports_boosting:
        setup = ValidationSetup(models, models.random_folds, suspect_columns)
        unexplained_by_boosting = setup.estimate_unexplained_fraction(use_boosting=True)
        unexplained_by_others = min(unexplained_by_others, unexplained_by_boosting)
    # If no other column has any signal, the suspect is in effect the only feature.
    is_only_signal = unexplained_by_others > _NO_SIGNAL_FRACTION
    if is_only_signal and (is_unnamed_array or not other_column_count):
        return []
    # Several near-exact columns are more likely measurements, like the petal sizes of an iris.
    near_exact_count = sum(suspect.type == "near-exact" for suspect in suspects)

    def is_leak(suspect: TargetAssociation) -> bool:
        unexplained = suspect.unexplained_fraction
        if suspect.type == "copy":
            return unexplained_by_others > max(MAX_UNEXPLAINED_EXACT, 2 * unexplained)
        if suspect.type == "exact":
            if is_only_signal and other_column_count == 1:
                return False
            regression_bound = np.clip(50 * unexplained, MAX_UNEXPLAINED_EXACT, 0.1)
            lower_bound = 0.05 if dataset.is_classification else regression_bound
            return unexplained_by_others > max(lower_bound, 2 * unexplained)
        if is_only_signal or near_exact_count != 1:
            return False
        if dataset.is_classification:
            return unexplained_by_others > 2 * MAX_UNEXPLAINED_STRONG
        # The other columns improve on a dominant cause, but add nothing to a leak.
        model = models.additive_model
        other_columns = _exclude_columns(models.columns, suspects)
        unexplained_by_suspects = model.estimate_unexplained_fraction(other_columns)
        unexplained_by_all = model.estimate_unexplained_fraction()
        return (
            unexplained_by_others > 5 * unexplained
            and unexplained_by_all > _CLEAR_IMPROVEMENT_RATIO * unexplained_by_suspects
        )

    return [suspect for suspect in suspects if is_leak(suspect)]


def _is_strong_predictor(
    models: ReferenceModels, association: TargetAssociation, leaking_columns: Sequence[str]
) -> bool:
    """Return whether the association alone clearly beats all other leak-free columns together."""
    if association.type == "partial":
        return True
    dataset = models.dataset
    excluded_columns = [*association.columns, *leaking_columns]
    column = association.columns[0]
    is_binary = dataset.is_classification and dataset.y.max() == 1
    if is_binary and association.type == "strong" and dataset.schema[column] != "category":
        values = dataset[column]
        is_observed = ~np.isnan(values)
        column_auc = compute_undirected_auc(values[is_observed], dataset.y[is_observed])
        setup = ValidationSetup(models, models.random_folds, excluded_columns)
        probabilities = setup.predict_out_of_fold(use_boosting=False)[:, -1]
        others_auc = compute_undirected_auc(probabilities, setup.y_true)
        return 1 - column_auc < _CLEAR_IMPROVEMENT_RATIO * (1 - others_auc)
    unexplained = association.unexplained_fraction
    unexplained_by_others = _estimate_unexplained_fraction(models, excluded_columns)
    # A moderately strong column resembles an early outcome only if it repeats the others' signal.
    is_notable = (
        unexplained <= MAX_UNEXPLAINED_STRONG / 2
        or unexplained_by_others < _CLEAR_IMPROVEMENT_RATIO
    )
    return is_notable and max(unexplained, 0.01) < _CLEAR_IMPROVEMENT_RATIO * unexplained_by_others


def _estimate_unexplained_fraction(
    models: ReferenceModels, excluded_columns: Collection[str]
) -> float:
    if models.dataset.is_classification:
        setup = ValidationSetup(models, models.random_folds, excluded_columns)
        return setup.estimate_unexplained_fraction(use_boosting=False)
    return models.additive_model.estimate_unexplained_fraction(excluded_columns)


def _collect_columns(associations: Sequence[TargetAssociation]) -> list[str]:
    return [name for association in associations for name in association.columns]


def _exclude_columns(
    columns: Sequence[str], associations: Sequence[TargetAssociation]
) -> list[str]:
    excluded_columns = set(_collect_columns(associations))
    return [name for name in columns if name not in excluded_columns]
