"""Runs the structure checks before any split: identifiers, duplicates, groups and drift."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from unseen._typing import BoolArray, IntArray
from unseen.data.splitting import find_duplicate_rows
from unseen.data.splitting.ordering import compute_min_by_code
from unseen.diagnostics.leakage.dataset import MIN_AUDIT_ROWS, AuditDataset
from unseen.diagnostics.leakage.structure.categories import has_word_labels
from unseen.diagnostics.leakage.structure.drift import Drift
from unseen.diagnostics.leakage.structure.groups import DetectedGroup
from unseen.diagnostics.leakage.structure.groups_and_time import (
    DeclaredColumns,
    GroupAndTimeDetector,
)
from unseen.diagnostics.leakage.structure.identifiers import IdentifierType, find_identifiers
from unseen.diagnostics.leakage.structure.near_duplicates import (
    MIN_CONTINUOUS_COLUMNS,
    are_duplicates_coincidental,
    find_near_duplicates,
)
from unseen.diagnostics.leakage.structure.oversampling import (
    find_interpolated_rows,
    find_oversampled_duplicates,
)
from unseen.messages import Message


@dataclass
class DetectedStructure:
    """How the rows of a table relate. Arrays have an entry for every row, examined or not.

    Attributes
    ----------
    table : AuditDataset
    declared : DeclaredColumns
    identifiers : dict of str to IdentifierType
    duplicate_codes : ndarray or None
        Equal for exact duplicates.
    near_duplicate_codes : ndarray or None
        Equal for near-duplicates, and for exact duplicates too.
    oversampled_mask : ndarray or None
        The rows that were synthesized to enlarge a class.
    is_interpolated : bool
        Whether those rows were interpolated between real rows, rather than copied.
    group : DetectedGroup or None
    drift : Drift or None
    category_column : str or None
        A column that resembles a group, but whose levels are assumed to recur in new rows.
    skipped_checks : dict of str to str
        The reason for each finding code that could not be checked.
    """

    table: AuditDataset
    declared: DeclaredColumns
    identifiers: dict[str, IdentifierType] = field(default_factory=dict)
    duplicate_codes: IntArray | None = None
    near_duplicate_codes: IntArray | None = None
    oversampled_mask: BoolArray | None = None
    is_interpolated: bool = False
    group: DetectedGroup | None = None
    drift: Drift | None = None
    category_column: str | None = None
    skipped_checks: dict[str, str] = field(default_factory=dict)

    @property
    def features(self) -> list[str]:
        """The declared features, without the identifiers."""
        return [name for name in self.declared.features if name not in self.identifiers]

    @property
    def content_columns(self) -> list[str]:
        """The columns in which a duplicate equals its original."""
        columns = [self.table.target, self.declared.group, self.declared.time, *self.features]
        return [name for name in dict.fromkeys(columns) if name and name != self.declared.id]

    @property
    def combined_duplicate_codes(self) -> IntArray | None:
        """Codes that are equal for exact or near-duplicates, or None if there are neither."""
        if self.near_duplicate_codes is None:
            return self.duplicate_codes
        return self.near_duplicate_codes


def detect_structure(
    frame: pl.DataFrame, table: AuditDataset, examined_mask: BoolArray, declared: DeclaredColumns
) -> DetectedStructure:
    """Detect identifiers, duplicates, oversampling, groups and drift.

    Parameters
    ----------
    frame : polars.DataFrame
    table : AuditDataset
        A view of all rows of `frame`.
    examined_mask : ndarray of shape (n_rows,)
        The only rows that are read.
    declared : DeclaredColumns
    """
    structure = DetectedStructure(table, declared)
    dataset = table.select_shuffled(examined_mask)
    _record_identifiers(structure, frame, dataset)
    distinct = _remove_duplicates(structure, dataset)
    if distinct is not dataset:  # An identifier may be unique only after deduplication.
        _record_identifiers(structure, frame, distinct)
    if len(distinct) < MIN_AUDIT_ROWS or not distinct.find_varying_columns(structure.features):
        reason = Message("leak-skipped-too-few-distinct-rows", min_row_count=MIN_AUDIT_ROWS)
        for code in ("near-duplicates", "oversampled", "hidden-group", "time-order"):
            structure.skipped_checks[code] = reason
        return structure

    distinct = _remove_oversampled_rows(structure, dataset, distinct)
    deduplicated = _remove_near_duplicates(structure, distinct)
    examined_rows = dataset.subsample.row_indices
    word_columns = [
        name for name in structure.features if has_word_labels(frame[name].gather(examined_rows))
    ]
    detector = GroupAndTimeDetector(deduplicated, declared, structure.identifiers, word_columns)
    if len(deduplicated) < 0.6 * len(distinct):
        # So many near-duplicates may be the repeated measurements of groups.
        full_detector = GroupAndTimeDetector(
            distinct, declared, structure.identifiers, word_columns
        )
        if full_detector.explains_near_duplicates(len(deduplicated), len(table)):
            detector = full_detector
            deduplicated = distinct
            structure.near_duplicate_codes = None
    if not detector.time_columns:
        structure.skipped_checks["time-order"] = Message("leak-skipped-no-time-column")
    if len(deduplicated) >= MIN_AUDIT_ROWS:
        structure.group, structure.drift = detector.find_group_and_drift(len(table))
        structure.category_column = detector.category_column
    return structure


def _record_identifiers(
    structure: DetectedStructure, frame: pl.DataFrame, dataset: AuditDataset
) -> None:
    """Record the identifiers, unless no feature would remain: the user wants a model of those."""
    declared = structure.declared
    columns = [name for name in structure.features if name not in (*declared.kept, declared.time)]
    identifiers = find_identifiers(frame, dataset, columns)
    if len(identifiers) < len(dataset.find_varying_columns(structure.features)):
        structure.identifiers |= identifiers


def _remove_duplicates(structure: DetectedStructure, dataset: AuditDataset) -> AuditDataset:
    """Record exact duplicates in `structure`, and return `dataset` without them."""
    columns = structure.content_columns
    if not columns:
        return dataset
    # One column of distinct values rules out duplicates, and most tables have such a column.
    continuous_columns = dataset.find_continuous_columns(columns)
    if continuous_columns and len(dataset.count_values(continuous_columns[0])) == len(dataset):
        return dataset
    duplicates = find_duplicate_rows([dataset[name] for name in columns])
    if not duplicates.duplicate_count or are_duplicates_coincidental(dataset, columns):
        return dataset
    structure.duplicate_codes = _expand_codes(duplicates.codes, dataset, len(structure.table))
    return _keep_first_per_code(dataset, duplicates.codes)


def _remove_oversampled_rows(
    structure: DetectedStructure, dataset: AuditDataset, distinct: AuditDataset
) -> AuditDataset:
    """Record the oversampled rows of `dataset`, and return `distinct` without them."""
    if not dataset.is_classification:
        structure.skipped_checks["oversampled"] = Message("leak-skipped-not-classification")
        return distinct
    oversampled_mask = np.zeros(len(structure.table), dtype=bool)
    if len(distinct.find_continuous_columns(structure.features)) >= MIN_CONTINUOUS_COLUMNS:
        is_interpolated = find_interpolated_rows(distinct, structure.features)
        oversampled_mask[distinct.row_indices] = is_interpolated
        structure.is_interpolated = bool(is_interpolated.any())
    else:
        structure.skipped_checks["oversampled"] = Message(
            "leak-skipped-too-few-continuous-features"
        )
    codes = structure.duplicate_codes
    if codes is not None and structure.is_interpolated:
        oversampled_mask = np.isin(codes, codes[oversampled_mask])
    elif codes is not None:
        original_mask = np.isin(dataset.row_indices, distinct.row_indices)
        oversampled_mask[dataset.row_indices] = find_oversampled_duplicates(dataset, original_mask)
    if not oversampled_mask.any():
        return distinct
    structure.oversampled_mask = oversampled_mask
    structure.skipped_checks.pop("oversampled", None)
    return distinct.take_rows(~oversampled_mask[distinct.row_indices])


def _remove_near_duplicates(structure: DetectedStructure, dataset: AuditDataset) -> AuditDataset:
    """Record near-duplicates in `structure`, and return `dataset` without them."""
    if len(dataset.find_continuous_columns(structure.content_columns)) < MIN_CONTINUOUS_COLUMNS:
        structure.skipped_checks["near-duplicates"] = Message(
            "leak-skipped-too-few-continuous-columns"
        )
        return dataset
    codes = find_near_duplicates(dataset, structure.content_columns)
    if codes is None:
        return dataset
    table_row_count = len(structure.table)
    exact_codes = structure.duplicate_codes
    if exact_codes is None:
        structure.near_duplicate_codes = _expand_codes(codes, dataset, table_row_count)
    else:  # Each exact duplicate takes the code of its original.
        near_code_by_exact_code = np.arange(2 * table_row_count) + table_row_count
        near_code_by_exact_code[exact_codes[dataset.row_indices]] = codes
        structure.near_duplicate_codes = near_code_by_exact_code[exact_codes]
    return _keep_first_per_code(dataset, codes)


def _expand_codes(codes: IntArray, dataset: AuditDataset, table_row_count: int) -> IntArray:
    """Return `codes` for the whole table, with a unique code for each row outside `dataset`."""
    table_codes = table_row_count + np.arange(table_row_count)
    table_codes[dataset.row_indices] = codes
    return table_codes


def _keep_first_per_code(dataset: AuditDataset, codes: IntArray) -> AuditDataset:
    """Keep, for each code, the row that comes first in the table."""
    first_rows = compute_min_by_code(codes, dataset.row_indices)
    return dataset.take_rows(first_rows[codes] == dataset.row_indices)
