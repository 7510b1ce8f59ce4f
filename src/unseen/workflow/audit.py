"""The leakage checks that read the target, and the score inflation of each finding.

Both use only the development rows.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from unseen._typing import IntArray
from unseen.data.splitting import SplitConstraints, choose_test_fraction, partition_rows
from unseen.diagnostics.leakage.dataset import MIN_AUDIT_ROWS, AuditDataset
from unseen.diagnostics.leakage.findings import (
    LeakageFinding,
    build_preprocessing_findings,
    build_target_finding,
)
from unseen.diagnostics.leakage.structure.detection import DetectedStructure
from unseen.diagnostics.leakage.target_leakage import find_target_leaks
from unseen.evaluation.metrics import Metric
from unseen.exceptions import DecisionNeeded, InputError
from unseen.messages import Message
from unseen.results import FINDING_CODES, AuditRecord, Finding, LeakageChecks, SplitKind
from unseen.workflow.config import SelectionConfig
from unseen.workflow.holdout import find_registered_test_rows
from unseen.workflow.inputs.development_data import prepare_weights
from unseen.workflow.inputs.loading import LoadedTable, load_input
from unseen.workflow.inputs.row_structure import RowStructure, analyze_row_structure
from unseen.workflow.inputs.target import TaskSpec, prepare_target, resolve_task_spec

_MIN_SCORED_ROWS = 20
_MAX_MEASURED_FINDINGS = 8
_TARGET_CHECKS = ("target-leak", "strong-predictor")
_PREPROCESSING_CHECKS = ("pre-scaled", "pre-imputed")


def run_audit(data: Any, config: SelectionConfig) -> AuditRecord:
    """Run the leakage checks of `select`, without selecting a model or registering a split.

    Parameters
    ----------
    data : path, data frame or array
    config : SelectionConfig

    Returns
    -------
    AuditRecord
    """
    table = load_input(data, config)
    prepare_weights(table)
    is_test_unlabeled = _fill_unlabeled_test_rows(table)
    task = prepare_target(table, config, [])
    structure = analyze_row_structure(
        table, task, config, compare_test_target=not is_test_unlabeled
    )
    development_indices = _select_auditable_rows(table, structure.constraints, config.seed)
    target = table.target_column.gather(development_indices)
    task_spec = resolve_task_spec(task, target, config, [], table.notes)
    checks = run_leakage_checks(table, structure, development_indices, task_spec, config)
    roles = table.roles
    return AuditRecord(
        target=str(roles.target),
        task=task,
        rows={"read": table.input_row_count, "scored": len(development_indices)},
        split=SplitKind(kind=structure.constraints.split_type, group=roles.group, time=roles.time),
        findings=table.findings,
        checks=checks,
        notes=table.notes,
    )


def run_leakage_checks(
    table: LoadedTable,
    structure: RowStructure,
    development_indices: IntArray,
    task_spec: TaskSpec,
    config: SelectionConfig,
) -> LeakageChecks:
    """Add all findings to ``table.findings``, and return which checks ran."""
    detected = structure.detected
    is_development = np.zeros(table.input_row_count, dtype=bool)
    is_development[table.input_indices[development_indices]] = True
    dataset = detected.table.select_shuffled(is_development[structure.input_indices])
    features = dataset.find_varying_columns(table.roles.features)
    has_enough_rows = len(dataset) >= _MIN_SCORED_ROWS
    findings = list(structure.findings)
    skipped_checks = dict(detected.skipped_checks)

    leaking_columns: list[str] = []
    if len(features) < 2:
        skipped_checks |= dict.fromkeys(_TARGET_CHECKS, Message("check-skipped-single-feature"))
    elif not has_enough_rows:
        reason = Message("check-skipped-row-count", minimum=_MIN_SCORED_ROWS)
        skipped_checks |= dict.fromkeys(_TARGET_CHECKS, reason)
    else:
        leaking_columns, target_findings = _check_target_leakage(
            table, detected, dataset, features, config
        )
        findings = target_findings + findings
    if len(dataset) < MIN_AUDIT_ROWS:
        reason = Message("check-skipped-row-count", minimum=MIN_AUDIT_ROWS)
        skipped_checks |= dict.fromkeys(_PREPROCESSING_CHECKS, reason)
    else:
        all_rows = detected.table.select_shuffled(np.ones(len(detected.table), dtype=bool))
        findings += build_preprocessing_findings(all_rows, dataset, features)

    estimator = _InflationEstimator(
        structure=structure,
        dataset=dataset,
        features=[name for name in features if name not in leaking_columns],
        metric=task_spec.metric,
        positive_code=_encode_positive_label(table, structure, task_spec.positive_label),
    )
    measured_count = _MAX_MEASURED_FINDINGS if has_enough_rows else 0
    table.findings += map(estimator.measure_finding, findings[:measured_count])
    table.findings += map(structure.export_finding, findings[measured_count:])
    return _summarize_checks(table, detected, skipped_checks)


def raise_on_target_leaks(findings: list[Finding]) -> None:
    """Raise `DecisionNeeded` if any of `findings` is a target leak."""
    messages = [finding["message"] for finding in findings if finding["code"] == "target-leak"]
    if messages:
        raise DecisionNeeded("target-leak-found", findings=messages)


@dataclass(frozen=True)
class _InflationEstimator:
    """Scores a reference model with and without the cause of a finding."""

    structure: RowStructure
    dataset: AuditDataset
    features: list[str]
    metric: Metric
    positive_code: float | None

    def measure_finding(self, finding: LeakageFinding) -> Finding:
        """Export `finding`, with its score inflation if that can be measured."""
        scores = None
        if finding.build_comparison:
            comparison = finding.build_comparison(self.dataset, self.features)
            scores = comparison.compute_scores(self.metric, self.positive_code)
        if not scores:
            return self.structure.export_finding(finding)
        leaky_score, leak_free_score = scores
        leaky_label, leak_free_label = finding.score_labels
        sign = 1 if self.metric.higher_is_better else -1
        impact = Message(
            "score-inflation",
            metric=self.metric.display_name,
            leaky_score=leaky_score,
            leaky_label=leaky_label,
            leak_free_score=leak_free_score,
            leak_free_label=leak_free_label,
            is_leaky_worse=bool(sign * leaky_score < sign * leak_free_score),
        )
        exported = self.structure.export_finding(finding, impact)
        exported["price"] = {
            "metric": self.metric.name,
            "with": leaky_score,
            "without": leak_free_score,
        }
        return exported


def _fill_unlabeled_test_rows(table: LoadedTable) -> bool:
    """If no given test row has a target, fill in a placeholder and return True.

    The placeholder keeps those rows from being dropped, and is never read.
    """
    target = table.target_column
    test_mask = table.given_test_mask
    if test_mask is None or target.filter(test_mask).count() or not target.count():
        return False
    filled = target.fill_null(target.drop_nulls().min())
    table.frame = table.frame.with_columns(filled.zip_with(pl.Series(test_mask), target))
    table.notes.append(Message("test-rows-unlabeled"))
    return True


def _check_target_leakage(
    table: LoadedTable,
    detected: DetectedStructure,
    dataset: AuditDataset,
    features: list[str],
    config: SelectionConfig,
) -> tuple[list[str], list[LeakageFinding]]:
    """Return the leaking columns, and the findings on them and on strong predictors.

    Columns that the user keeps are omitted from both.
    """
    exempt_columns = [table.roles.time or ""]
    if not dataset.is_classification:
        exempt_columns += [name for name in features if table.schema[name] == "date"]
    if detected.group:
        exempt_columns += detected.group.columns
    leaks, strong_predictors = find_target_leaks(
        dataset, features, exempt_columns, _is_plain_array(table, config)
    )

    def remove_kept(columns: list[str]) -> list[str]:
        return [name for name in columns if name not in table.kept_columns]

    leaking_columns = [name for leak in leaks for name in remove_kept(leak.columns)]
    findings = [
        build_target_finding(replace(association, columns=columns), leaking_columns)
        for association in leaks + strong_predictors
        if (columns := remove_kept(association.columns))
    ]
    return leaking_columns, findings


def _select_auditable_rows(
    table: LoadedTable, constraints: SplitConstraints, seed: int
) -> IntArray:
    """Exclude the rows that `select` has held out, or would: their targets must stay unseen."""
    test_mask = find_registered_test_rows(table)
    if table.given_test_mask is not None:
        test_mask |= table.given_test_mask
    if test_mask.all():
        raise InputError("audit-only-test-rows")
    if test_mask.any():
        return np.flatnonzero(~test_mask)
    test_fraction, _ = choose_test_fraction(constraints)
    if not test_fraction:
        return np.arange(constraints.row_count)
    subsets = partition_rows(constraints, [1 - test_fraction, test_fraction], seed)
    return np.flatnonzero(subsets == 0)


def _is_plain_array(table: LoadedTable, config: SelectionConfig) -> bool:
    default_names = [f"x{index}" for index in range(len(table.array_columns))]
    return not isinstance(config.target, str) and table.array_columns == default_names


def _encode_positive_label(table: LoadedTable, structure: RowStructure, label: Any) -> float | None:
    """Return the code of class `label` in the audit dataset."""
    if label is None:
        return None
    dataset = structure.detected.table
    input_index = table.input_indices[table.target_column.index_of(label)]
    return float(dataset[str(dataset.target)][structure.input_indices == input_index][0])


def _summarize_checks(
    table: LoadedTable, detected: DetectedStructure, skipped_checks: dict[str, str]
) -> LeakageChecks:
    reasons = dict(skipped_checks)
    if detected.declared.group:
        reasons["hidden-group"] = Message("check-skipped-group-given")
    if detected.declared.time:
        reasons["time-order"] = Message("check-skipped-time-given")
    if table.given_test_mask is None:
        reasons["train-test-overlap"] = Message("check-skipped-no-test-set")
    return LeakageChecks(
        ran=[code for code in FINDING_CODES if code not in reasons],
        not_run={code: reasons[code] for code in FINDING_CODES if code in reasons},
    )
