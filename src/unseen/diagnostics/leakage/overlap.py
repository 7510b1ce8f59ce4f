"""Rows, groups and times that a user-supplied test set shares with the training rows."""

from dataclasses import dataclass

import numpy as np

from unseen._typing import BoolArray, IntArray
from unseen.data.splitting import find_duplicate_rows
from unseen.diagnostics.leakage.dataset import MIN_AUDIT_ROWS
from unseen.diagnostics.leakage.structure.detection import DetectedStructure
from unseen.diagnostics.leakage.structure.groups import DetectedGroup
from unseen.diagnostics.leakage.structure.near_duplicates import (
    MIN_CONTINUOUS_COLUMNS,
    find_near_duplicates,
)
from unseen.messages import Message


@dataclass(frozen=True)
class TrainTestOverlap:
    columns: list[str]
    evidence: Message
    row_mask: BoolArray
    """The affected rows of the table, both training and test."""


def find_duplicate_overlap(
    structure: DetectedStructure, test_mask: BoolArray, compare_target: bool
) -> tuple[IntArray, TrainTestOverlap | None]:
    """Find test rows that duplicate or nearly duplicate a training row.

    Returns
    -------
    codes : ndarray of shape (n_rows,)
        Equal for duplicates and near-duplicates, over both subsets.
    overlap : TrainTestOverlap or None
    """
    table = structure.table
    columns = [name for name in structure.content_columns if compare_target or name != table.target]
    if len(columns) < (1 if compare_target else 2):
        return np.arange(len(table)), None
    codes = find_duplicate_rows([table[name] for name in columns]).codes
    _, first_indices = np.unique(codes, return_index=True)
    first_mask = np.zeros(len(table), dtype=bool)
    first_mask[first_indices] = True
    distinct = table.select_shuffled(first_mask)
    if (
        len(distinct) >= MIN_AUDIT_ROWS
        and len(distinct.find_continuous_columns(columns)) >= MIN_CONTINUOUS_COLUMNS
        and (near_codes := find_near_duplicates(distinct, columns)) is not None
    ):
        near_code_by_exact_code = near_codes[np.argsort(codes[distinct.row_indices])]
        codes = near_code_by_exact_code[codes]
    row_mask = _mask_shared_codes(codes, test_mask)
    if not row_mask.any():
        return codes, None
    evidence = Message("leak-overlap-duplicates", **_count_test_rows(row_mask, test_mask))
    return codes, TrainTestOverlap([], evidence, row_mask)


def find_group_overlap(
    structure: DetectedStructure, test_mask: BoolArray
) -> TrainTestOverlap | None:
    """Find test rows whose group or identifier also occurs in the training rows.

    Row numbers are ignored, because each file may restart them.
    """
    declared = structure.declared
    table = structure.table
    id_columns = [declared.group] if declared.group else []
    id_columns += [name for name, type_ in structure.identifiers.items() if type_ != "counter"]
    if declared.id and table.schema[declared.id] == "category":
        id_columns.append(declared.id)
    groups = [structure.group] if structure.group else []
    groups += [DetectedGroup([name], is_id=True) for name in id_columns if name]
    for group in groups:
        row_mask = _mask_shared_codes(group.compute_codes(table), test_mask)
        if row_mask.any():
            counts = _count_test_rows(row_mask, test_mask)
            evidence = Message("leak-overlap-groups", columns=group.columns, **counts)
            return TrainTestOverlap(group.columns, evidence, row_mask)
    return None


def find_time_overlap(
    structure: DetectedStructure, test_mask: BoolArray
) -> TrainTestOverlap | None:
    """Find test rows that are no later than the last training row."""
    column = structure.declared.time or (structure.drift and structure.drift.column)
    if not column:
        return None
    timestamps = structure.table[column]
    train_timestamps = timestamps[~test_mask]
    is_restarted_counter = (
        column in structure.identifiers
        and np.isin(timestamps[test_mask], train_timestamps).mean() > 0.5
    )
    row_mask = test_mask & (timestamps <= np.nanmax(train_timestamps))
    if is_restarted_counter or not row_mask.any():
        return None
    evidence = Message("leak-overlap-time", column=column, **_count_test_rows(row_mask, test_mask))
    return TrainTestOverlap([column], evidence, row_mask)


def _mask_shared_codes(codes: IntArray, test_mask: BoolArray) -> BoolArray:
    """Return a mask of the rows whose code occurs in both subsets."""
    test_counts = np.bincount(codes, test_mask)
    is_shared = (test_counts > 0) & (test_counts < np.bincount(codes))
    return is_shared[codes]


def _count_test_rows(row_mask: BoolArray, test_mask: BoolArray) -> dict[str, int]:
    return {"row_count": int(np.sum(row_mask & test_mask)), "test_row_count": int(test_mask.sum())}
