"""Leakage findings: a code, messages, and the comparison that measures the score inflation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from unseen._typing import BoolArray, IntArray
from unseen.data.splitting.ordering import renumber_by_appearance
from unseen.diagnostics.leakage import comparisons
from unseen.diagnostics.leakage.dataset import AuditDataset
from unseen.diagnostics.leakage.impact import (
    LeakageComparison,
)
from unseen.diagnostics.leakage.overlap import TrainTestOverlap
from unseen.diagnostics.leakage.prior_preprocessing import (
    find_imputed_values,
    find_imputed_values_by_class,
    find_scaled_columns,
)
from unseen.diagnostics.leakage.structure.detection import DetectedStructure
from unseen.diagnostics.leakage.structure.drift import Drift
from unseen.diagnostics.leakage.structure.groups import DetectedGroup
from unseen.diagnostics.leakage.structure.identifiers import IdentifierType
from unseen.diagnostics.leakage.univariate_tests import TargetAssociation
from unseen.messages import Message

type ComparisonBuilder = Callable[[AuditDataset, list[str]], LeakageComparison]
"""Takes the rows that may be scored, and the feature names."""

# The values of a finding's "action" key. They are stored in records, so they must not change.
_ACTION_STOPPED = "stopped"
_ACTION_CONTINUED = "went on"
_ACTION_REPORTED = "reported it"
_ACTION_COLUMN_DROPPED = "left it out"
_ACTION_ROWS_DROPPED = "left those rows out"
_ACTION_TRAINING_DUPLICATES_DROPPED = "left the training copies out"
_ACTION_DUPLICATES_GROUPED = "kept copies on one side"
_ACTION_GROUPED_SPLIT = "split by it"
_ACTION_TIME_SPLIT = "validated forward in time"


@dataclass(frozen=True, kw_only=True)
class LeakageFinding:
    """One detected leak.

    Attributes
    ----------
    code : str
        One of `unseen.results.FINDING_CODES`.
    columns : list of str
    action : str
        What the run does about it.
    evidence, advice : Message
    build_comparison : callable or None
        Builds the comparison that measures the score inflation, if it can be measured.
    score_labels : tuple of str
        The phrases that follow the score with the leak and the score without it.
    row_indices : ndarray or None
        The affected rows, as indices into the audited table.
    """

    code: str
    columns: list[str]
    action: str
    evidence: Message
    advice: Message
    build_comparison: ComparisonBuilder | None = None
    score_labels: tuple[str, str] = ("", "")
    row_indices: IntArray | None = None


def build_structure_findings(
    structure: DetectedStructure, is_applied: bool, is_time_applied: bool
) -> Iterator[LeakageFinding]:
    """Yield the findings about how rows relate. No message contains a statistic of the target.

    Parameters
    ----------
    structure : DetectedStructure
    is_applied : bool
        Whether the split accounts for duplicates, oversampling and groups.
    is_time_applied : bool
        Whether the split accounts for drift.
    """
    time_column = structure.drift.column if structure.drift and is_time_applied else None
    group_columns = structure.group.columns if structure.group else []
    for column, identifier_type in structure.identifiers.items():
        if column != time_column and group_columns != [column]:
            yield _build_identifier_finding(column, identifier_type)
    exact_codes = structure.duplicate_codes
    if exact_codes is not None:
        yield _build_duplicate_finding(
            "duplicate-rows", "leak-duplicates", exact_codes, None, is_applied
        )
    if (near_codes := structure.near_duplicate_codes) is not None:
        yield _build_duplicate_finding(
            "near-duplicates", "leak-near-duplicates", near_codes, exact_codes, is_applied
        )
    if structure.oversampled_mask is not None:
        yield _build_oversampling_finding(
            structure.oversampled_mask, structure.is_interpolated, is_applied
        )
    if structure.group:
        yield _build_group_finding(structure.table, structure.group, is_applied)
    if structure.drift:
        yield _build_drift_finding(structure.drift, is_time_applied)


def build_target_finding(
    association: TargetAssociation, leaking_columns: Sequence[str]
) -> LeakageFinding:
    """Return a "target-leak" if `association` is in `leaking_columns`, or a "strong-predictor"."""
    columns = association.columns
    if columns[0] in leaking_columns:
        return LeakageFinding(
            code="target-leak",
            columns=columns,
            action=_ACTION_STOPPED,
            evidence=Message("leak-target", association=association.evidence),
            advice=Message("leak-target-advice", columns=columns),
            build_comparison=partial(
                comparisons.compare_without_columns, columns, try_boosting=True
            ),
            score_labels=_label_column_scores(columns),
        )
    return LeakageFinding(
        code="strong-predictor",
        columns=columns,
        action=_ACTION_CONTINUED,
        evidence=association.evidence,
        advice=Message("leak-strong-predictor-advice", columns=columns),
        build_comparison=partial(comparisons.compare_without_columns, columns),
        score_labels=_label_column_scores(columns),
    )


def build_preprocessing_findings(
    all_rows: AuditDataset, development_rows: AuditDataset, features: list[str]
) -> Iterator[LeakageFinding]:
    """Yield findings about prior scaling and imputation. Only development targets are read."""
    if scaling := find_scaled_columns(all_rows, features):
        columns, method = scaling
        yield LeakageFinding(
            code="pre-scaled",
            columns=columns,
            action=_ACTION_REPORTED,
            evidence=Message(
                "leak-scaled", columns=columns, method=method, row_count=len(all_rows)
            ),
            advice=Message("leak-scaled-advice"),
        )
    fill_values_by_class = find_imputed_values_by_class(development_rows, features)
    other_features = [name for name in features if name not in fill_values_by_class]
    if fill_values := find_imputed_values(all_rows, other_features):
        yield _build_imputation_finding("leak-imputed", fill_values)
    if fill_values_by_class:
        yield _build_imputation_finding("leak-imputed-by-class", fill_values_by_class)


def build_overlap_finding(overlap: TrainTestOverlap, is_dropped: bool = False) -> LeakageFinding:
    """Return a "train-test-overlap". `is_dropped` says whether its training rows are excluded."""
    return LeakageFinding(
        code="train-test-overlap",
        columns=overlap.columns,
        action=_ACTION_TRAINING_DUPLICATES_DROPPED if is_dropped else _ACTION_REPORTED,
        evidence=overlap.evidence,
        advice=Message("leak-overlap-dropped" if is_dropped else "leak-overlap-advice"),
        row_indices=np.flatnonzero(overlap.row_mask),
    )


def _build_identifier_finding(column: str, identifier_type: IdentifierType) -> LeakageFinding:
    is_counter = identifier_type == "counter"
    return LeakageFinding(
        code="identifier",
        columns=[column],
        action=_ACTION_COLUMN_DROPPED,
        evidence=Message("leak-row-counter" if is_counter else "leak-unique-key", column=column),
        advice=Message("leak-identifier-dropped", column=column),
        build_comparison=partial(comparisons.compare_without_columns, [column]),
        score_labels=_label_column_scores([column]),
    )


def _build_duplicate_finding(
    finding_code: str,
    evidence_code: str,
    codes: IntArray,
    reported_codes: IntArray | None,
    is_applied: bool,
) -> LeakageFinding:
    """`reported_codes` are finer sets of duplicates that another finding already covers."""
    if reported_codes is None:
        reported_codes = np.arange(len(codes))
    set_sizes = np.bincount(codes)
    reported_sizes = np.bincount(reported_codes)
    duplicate_count = int(np.count_nonzero(reported_sizes) - np.count_nonzero(set_sizes))
    row_indices = np.flatnonzero(set_sizes[codes] > reported_sizes[reported_codes])
    set_order = np.argsort(renumber_by_appearance(codes[row_indices]), kind="stable")
    return LeakageFinding(
        code=finding_code,
        columns=[],
        action=_ACTION_DUPLICATES_GROUPED if is_applied else _ACTION_REPORTED,
        evidence=Message(evidence_code, row_count=duplicate_count),
        advice=Message("leak-duplicates-grouped" if is_applied else "leak-duplicates-ignored"),
        build_comparison=partial(comparisons.compare_grouped_duplicates, codes),
        score_labels=(
            Message("leak-score-duplicates-split"),
            Message("leak-score-duplicates-grouped"),
        ),
        row_indices=row_indices[set_order],
    )


def _build_oversampling_finding(
    oversampled_mask: BoolArray, is_interpolated: bool, is_applied: bool
) -> LeakageFinding:
    evidence_code = "leak-oversampled-smote" if is_interpolated else "leak-oversampled-copies"
    return LeakageFinding(
        code="oversampled",
        columns=[],
        action=_ACTION_ROWS_DROPPED if is_applied else _ACTION_REPORTED,
        evidence=Message(evidence_code, row_count=int(oversampled_mask.sum())),
        advice=Message("leak-oversampled-dropped" if is_applied else "leak-oversampled-ignored"),
        build_comparison=partial(comparisons.compare_without_rows, oversampled_mask),
        score_labels=(Message("leak-score-with-rows"), Message("leak-score-without")),
        row_indices=np.flatnonzero(oversampled_mask),
    )


def _build_group_finding(
    table: AuditDataset, group: DetectedGroup, is_applied: bool
) -> LeakageFinding:
    evidence = Message(
        "leak-groups",
        columns=group.columns,
        group_count=int(group.compute_codes(table).max()) + 1,
        constant_columns=group.constant_columns,
        has_target=table.target is not None,
    )
    if not is_applied:
        advice = Message("leak-groups-ignored")
    elif group.is_id:
        advice = Message("leak-groups-split-by-id", column=group.columns[0])
    else:
        advice = Message("leak-groups-split-by-values")
    return LeakageFinding(
        code="hidden-group",
        columns=[*group.columns] if group.is_id else [*group.columns, *group.constant_columns],
        action=_ACTION_GROUPED_SPLIT if is_applied else _ACTION_REPORTED,
        evidence=evidence,
        advice=advice,
        build_comparison=partial(comparisons.compare_grouped_folds, group),
        score_labels=(Message("leak-score-seen-groups"), Message("leak-score-new-groups")),
    )


def _build_drift_finding(drift: Drift, is_applied: bool) -> LeakageFinding:
    advice_code = "leak-drift-time-split" if is_applied else "leak-drift-ignored"
    return LeakageFinding(
        code="time-order",
        columns=[drift.column],
        action=_ACTION_TIME_SPLIT if is_applied else _ACTION_REPORTED,
        evidence=Message("leak-drift", column=drift.column, quantity=drift.quantity),
        advice=Message(advice_code, column=drift.column),
        build_comparison=partial(comparisons.compare_forward_folds, drift.column),
        score_labels=(Message("leak-score-shuffled-rows"), Message("leak-score-later-rows")),
    )


def _build_imputation_finding(
    evidence_code: str, fill_values: dict[str, list[float]]
) -> LeakageFinding:
    return LeakageFinding(
        code="pre-imputed",
        columns=list(fill_values),
        action=_ACTION_REPORTED,
        evidence=Message(evidence_code, columns=list(fill_values)),
        advice=Message("leak-imputed-advice"),
        build_comparison=partial(comparisons.compare_without_imputation, fill_values),
        score_labels=(Message("leak-score-imputed"), Message("leak-score-not-imputed")),
    )


def _label_column_scores(columns: list[str]) -> tuple[str, str]:
    return Message("leak-score-with-columns", columns=columns), Message("leak-score-without")
