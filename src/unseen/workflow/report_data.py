"""Collects what a report shows, from the development rows only."""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from unseen.data.splitting.incremental_split import DEVELOPMENT
from unseen.diagnostics.explanations.importance import compute_permutation_importance
from unseen.diagnostics.report_data import ReportData
from unseen.estimators import Columns, Thresholded
from unseen.evaluation.metrics import METRICS
from unseen.results import StudyRecord
from unseen.workflow.final_evaluation import refresh_evaluation_count
from unseen.workflow.inputs.development_data import build_dataset
from unseen.workflow.inputs.loading import take_frame_rows
from unseen.workflow.inputs.row_structure import build_constraints
from unseen.workflow.state import StudyState


def get_current_record(state: StudyState) -> StudyRecord:
    """Return a copy of the record that counts later evaluations of its test rows."""
    state_copy = replace(state, record=deepcopy(state.record))
    refresh_evaluation_count(state_copy)
    return state_copy.record


def collect_report_data(state: StudyState) -> ReportData:
    """Return the folds, predictions and permutation importances of the selected model."""
    record, roles, pipeline = state.record, state.roles, state.unfitted_pipeline
    development_indices = state.get_row_indices(DEVELOPMENT)
    frame = take_frame_rows(state.frame, development_indices)
    unit_codes = state.units[development_indices]
    constraints = build_constraints(frame, roles, record["task"], unit_codes)
    dataset = build_dataset(
        frame,
        Columns(pipeline[0].kinds),
        roles,
        constraints,
        is_classification=record["task"] == "classification",
        positive_label=record["positive"],
    )
    final_step = pipeline[-1]
    return ReportData(
        folds=state.folds,
        groups=unit_codes if "group" in record["split"]["kind"] else None,
        timestamps=constraints.timestamps,
        time_is_date=roles.time is not None and frame[roles.time].dtype.is_temporal(),
        y_true=dataset.y,
        oof_predictions=state.out_of_fold,
        thresholds=np.array(final_step.thresholds) if isinstance(final_step, Thresholded) else None,
        has_probabilities=hasattr(pipeline, "predict_proba"),
        importances=compute_permutation_importance(
            pipeline, dataset, state.folds, unit_codes, METRICS[record["metric"]], record["seed"]
        ),
    )
