"""Detects duplicates, groups and time order, and derives the constraints of every split.

The rows are first sorted by content, so that no split depends on the order of the input.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from unseen._typing import BoolArray, IntArray
from unseen.data.numeric import convert_to_floats
from unseen.data.splitting import SplitConstraints, compute_canonical_order
from unseen.diagnostics.leakage.dataset import AuditDataset
from unseen.diagnostics.leakage.findings import (
    LeakageFinding,
    build_overlap_finding,
    build_structure_findings,
)
from unseen.diagnostics.leakage.overlap import (
    find_duplicate_overlap,
    find_group_overlap,
    find_time_overlap,
)
from unseen.diagnostics.leakage.structure.detection import DetectedStructure, detect_structure
from unseen.diagnostics.leakage.structure.groups import DetectedGroup
from unseen.diagnostics.leakage.structure.groups_and_time import DeclaredColumns
from unseen.exceptions import InputError
from unseen.messages import Message, join_messages
from unseen.results import Finding, Task
from unseen.workflow.config import SelectionConfig
from unseen.workflow.inputs.loading import ColumnRoles, LoadedTable
from unseen.workflow.inputs.target import encode_classes

_MAX_REPORTED_ROWS = 100
_MIN_IDENTIFIER_DISTINCT_FRACTION = 0.95


@dataclass(frozen=True)
class RowStructure:
    """What `analyze_row_structure` found.

    Attributes
    ----------
    constraints : SplitConstraints
        Of the rows that the table has after the analysis.
    detected : DetectedStructure
    findings : list of LeakageFinding
    input_indices : ndarray
        The index in the input of each row of ``detected.table``.
    """

    constraints: SplitConstraints
    detected: DetectedStructure
    findings: list[LeakageFinding]
    input_indices: IntArray

    def export_finding(self, finding: LeakageFinding, impact: str = "") -> Finding:
        """Return `finding` as a record stores it. `impact` describes its score inflation."""
        exported = Finding(
            code=finding.code,
            columns=finding.columns,
            action=finding.action,
            message=join_messages([finding.evidence, impact, finding.advice]),
        )
        if finding.row_indices is not None:
            exported["rows"] = self.input_indices[finding.row_indices[:_MAX_REPORTED_ROWS]].tolist()
        return exported

    def export_findings(self) -> list[Finding]:
        """Return all findings as a record stores them, without their score inflation."""
        return [self.export_finding(finding) for finding in self.findings]


class _OverlapResult(NamedTuple):
    findings: list[LeakageFinding]
    duplicate_codes: IntArray
    """No code occurs both in the test rows and outside them."""
    excluded_mask: BoolArray


def resolve_constraints(
    table: LoadedTable, task: Task | None, config: SelectionConfig
) -> SplitConstraints:
    """Run `analyze_row_structure`, and add its findings to `table` without score inflation."""
    structure = analyze_row_structure(table, task, config)
    table.findings += structure.export_findings()
    return structure.constraints


def analyze_row_structure(
    table: LoadedTable,
    task: Task | None,
    config: SelectionConfig,
    *,
    compare_test_target: bool = False,
) -> RowStructure:
    """Detect undeclared structure and, unless ``config.split`` is "random", apply it.

    Parameters
    ----------
    table : LoadedTable
        Modified in place: its rows are reordered or dropped, and its roles are completed.
    task : str or None
    config : SelectionConfig
    compare_test_target : bool
        Given test rows are only compared with the other rows. This includes their target in the
        comparison.

    Returns
    -------
    RowStructure
    """
    roles = table.roles
    check_time_column(table)
    if roles.group and (missing_count := table.frame[roles.group].null_count()):
        table.notes.append(
            Message("missing-group-values", column=roles.group, row_count=missing_count)
        )
    _sort_by_content(table)
    detected = _detect_structure(table, task)
    if detected.category_column:
        table.notes.append(Message("levels-assumed-to-recur", column=detected.category_column))
    input_indices = table.input_indices
    row_count = len(input_indices)
    apply_structure = config.split == "auto"
    # Leave-one-out and repeats were requested explicitly, and cannot follow a time order.
    apply_time_order = apply_structure and config.cv != "loo" and not config.has_repeats

    findings = list(build_structure_findings(detected, apply_structure, apply_time_order))
    duplicate_codes = detected.combined_duplicate_codes
    excluded_mask = detected.oversampled_mask
    test_mask = table.given_test_mask
    if test_mask is not None and 0 < test_mask.sum() < row_count:
        overlap = _find_overlap(detected, test_mask, apply_structure, compare_test_target)
        findings += overlap.findings
        duplicate_codes = overlap.duplicate_codes
        excluded_mask = overlap.excluded_mask

    group_codes = _apply_detected_roles(table, detected, apply_structure, apply_time_order)
    row_indices = np.arange(row_count)
    if apply_structure and excluded_mask is not None:
        row_indices = np.flatnonzero(~excluded_mask)
    if (roles.group, roles.time) != (detected.declared.group, detected.declared.time):
        # Sorting again makes a detected role give the same split as a declared one.
        sort_keys = (convert_to_floats(table.frame[name])[row_indices] for name in roles.columns)
        row_indices = row_indices[compute_canonical_order(sort_keys)]
    if len(row_indices) < row_count or (np.diff(row_indices) < 0).any():
        table.keep_rows(row_indices)

    kept_codes = None
    if apply_structure and duplicate_codes is not None:
        kept_codes = duplicate_codes[row_indices]
    constraints = build_constraints(table.frame, roles, task, kept_codes)
    if group_codes is not None:
        constraints = replace(constraints, groups=group_codes[row_indices])
    return RowStructure(constraints, detected, findings, input_indices)


def build_constraints(
    frame: pl.DataFrame, roles: ColumnRoles, task: Task | None, duplicate_codes: IntArray | None
) -> SplitConstraints:
    """Return the split constraints that the role columns of `frame` imply."""
    target = classes = groups = timestamps = None
    if roles.target and task == "classification":
        labels, target = encode_classes(frame[roles.target])
        classes = tuple(map(str, labels))
    elif roles.target:
        target = frame[roles.target].fill_null(strategy="mean").to_numpy().astype(np.float64)
    if roles.group:
        groups = frame[roles.group].rank("dense").fill_null(0).to_numpy()
    if roles.time:
        # A detected time column can have missing values. Those rows count as the earliest.
        timestamps = convert_to_floats(frame[roles.time].fill_null(strategy="min"))
    role_columns = {"target": roles.target, "group": roles.group, "time": roles.time}
    return SplitConstraints(
        row_count=frame.height,
        target=target,
        classes=classes,
        groups=groups,
        duplicate_codes=duplicate_codes,
        timestamps=timestamps,
        gap=roles.gap,
        column_names={role: name for role, name in role_columns.items() if name},
    )


def check_time_column(table: LoadedTable) -> None:
    """Raise an `InputError` if the declared time column does not order the rows."""
    name = table.roles.time
    if name is None:
        return
    column = table.frame[name]
    if column.null_count():
        raise InputError(
            "time-value-missing",
            column=name,
            row_number=int(table.input_indices[column.is_null().to_numpy()].min()) + 1,
            missing_count=column.null_count(),
        )
    if table.schema[name] == "category":
        raise InputError("time-column-is-text", column=name, value=str(column[0]))


def _sort_by_content(table: LoadedTable) -> None:
    """Features of distinct values are the last sort keys, because they may be row numbers."""
    frame = table.frame
    is_given_test = table.given_test_mask
    if is_given_test is None:
        is_given_test = np.zeros(frame.height, dtype=bool)
    features = sorted(
        table.roles.features,
        key=lambda name: _is_identifier_like(frame[name].filter(~is_given_test)),
    )
    key_columns = replace(table.roles, features=features).columns
    table.keep_rows(compute_canonical_order(convert_to_floats(frame[name]) for name in key_columns))


def _is_identifier_like(column: pl.Series) -> bool:
    if column.dtype.is_float():
        return False
    return column.n_unique() >= _MIN_IDENTIFIER_DISTINCT_FRACTION * len(column)


def _detect_structure(table: LoadedTable, task: Task | None) -> DetectedStructure:
    """Detect from the rows outside a given test set."""
    roles, frame = table.roles, table.frame
    examined_mask = np.ones(frame.height, dtype=bool)
    if table.given_test_mask is not None and not table.given_test_mask.all():
        examined_mask = ~table.given_test_mask
    if roles.target and frame[roles.target].null_count():  # Only `split` keeps such rows.
        frame = frame.with_columns(frame[roles.target].fill_null(strategy="mean").fill_null(0))
    schema = {name: table.schema[name] for name in frame.columns}
    dataset = AuditDataset.from_frame(frame, schema, roles.target, task == "classification")
    declared = DeclaredColumns(
        list(roles.features), table.kept_columns, roles.group, roles.time, roles.id
    )
    return detect_structure(frame, dataset, examined_mask, declared)


def _find_overlap(
    detected: DetectedStructure, test_mask: BoolArray, apply_structure: bool, compare_target: bool
) -> _OverlapResult:
    """Compare the given test rows with the training rows."""
    overlap_codes, duplicate_overlap = find_duplicate_overlap(detected, test_mask, compare_target)
    train_codes = detected.combined_duplicate_codes
    if train_codes is None:
        train_codes = np.arange(len(test_mask))
    excluded_mask = detected.oversampled_mask
    if excluded_mask is None:
        excluded_mask = np.zeros(len(test_mask), dtype=bool)

    findings = []
    if duplicate_overlap:
        is_train_duplicate = duplicate_overlap.row_mask & ~test_mask
        drop_duplicates = apply_structure and bool(
            is_train_duplicate.sum() <= (~test_mask).sum() / 2
        )
        findings.append(build_overlap_finding(duplicate_overlap, drop_duplicates))
        if drop_duplicates:
            excluded_mask = excluded_mask | is_train_duplicate
    for find_overlap in (find_group_overlap, find_time_overlap):
        if overlap := find_overlap(detected, test_mask):
            findings.append(build_overlap_finding(overlap))
    duplicate_codes = np.where(test_mask, train_codes.max() + 1 + overlap_codes, train_codes)
    return _OverlapResult(findings, duplicate_codes, excluded_mask)


def _apply_detected_roles(
    table: LoadedTable, detected: DetectedStructure, apply_structure: bool, apply_time_order: bool
) -> IntArray | None:
    """Update the roles of `table`, and return the group code of each row if a group was applied."""
    roles = table.roles
    non_features = list(detected.identifiers)
    group_codes = None
    roles.id = roles.id or next(iter(non_features), None)
    if detected.drift and apply_time_order:
        roles.time = detected.drift.column
        non_features = [name for name in non_features if name != roles.time]
    if detected.group and apply_structure:
        group_codes = detected.group.compute_codes(detected.table)
        roles.group = _ensure_group_column(table, detected.group, group_codes)
        if detected.group.is_id:
            non_features += detected.group.columns
    roles.features = [name for name in roles.features if name not in non_features]
    return group_codes


def _ensure_group_column(table: LoadedTable, group: DetectedGroup, group_codes: IntArray) -> str:
    """Return the name of a single column that identifies the groups, adding one if necessary."""
    if len(group.columns) == 1:
        return group.columns[0]
    if group.cluster_codes is None:
        name = " + ".join(group.columns)
        texts = [table.frame[column].cast(pl.String).fill_null("") for column in group.columns]
        column = pl.select(pl.concat_str(texts, separator=" + ")).to_series()
    else:
        name = "cluster"
        column = pl.Series(group_codes).cast(pl.String)
    while name in table.schema:
        name += "_"
    table.frame = table.frame.with_columns(column.alias(name))
    table.schema[name] = "category"
    return name
