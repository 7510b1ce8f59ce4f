"""Explains the predictions of a study's selected model in terms of the input columns."""

import warnings
from numbers import Integral

import numpy as np
import polars as pl

from unseen.data.splitting.incremental_split import DEVELOPMENT
from unseen.diagnostics.explanations.contributions import compute_contributions, select_background
from unseen.diagnostics.explanations.effects import measure_column_effects
from unseen.diagnostics.explanations.response import ModelResponse
from unseen.exceptions import InputError
from unseen.results import ColumnEffect
from unseen.workflow.inputs.loading import take_frame_rows
from unseen.workflow.state import StudyState

_BASE_COLUMN = "base"


def measure_importance(state: StudyState) -> list[ColumnEffect]:
    """Return the effect of each column on the selected model, for the development rows."""
    # Validation has already reported the model's warnings.
    with warnings.catch_warnings(action="ignore"):
        return measure_column_effects(_build_response(state), _take_development_rows(state))


def explain_rows(state: StudyState, frame: pl.DataFrame) -> pl.DataFrame:
    """Return `base` and each feature's contribution. Features that the model omits have zeros."""
    base, contributions = _compute_contributions(state, frame)
    zeros = np.zeros(frame.height)
    columns = {_BASE_COLUMN: base}
    for name in state.roles.features:
        columns[_name_contribution(name, state.roles.features)] = contributions.get(name, zeros)
    return pl.DataFrame(columns)


def append_reasons(
    state: StudyState, table: pl.DataFrame, frame: pl.DataFrame, reason_count: int
) -> pl.DataFrame:
    """Add the `reason_count` largest contributions to `table`, the prediction table of `frame`."""
    if not isinstance(reason_count, Integral) or reason_count < 1:
        raise InputError("explain-count-invalid", count=repr(reason_count))
    base, contributions = _compute_contributions(state, frame)
    columns = {_BASE_COLUMN: pl.Series(base)}
    if contributions:
        names = pl.Series(list(contributions))
        values = np.column_stack(list(contributions.values()))
        order = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :reason_count]
        for rank, indices in enumerate(order.T, start=1):
            columns[f"reason_{rank}"] = names.gather(indices)
            columns[f"contribution_{rank}"] = pl.Series(values[np.arange(len(values)), indices])
    # Only the ID column can have one of the new names.
    table = table.rename(dict.fromkeys(columns, "id"), strict=False)
    return table.with_columns(**columns)


def _compute_contributions(
    state: StudyState, frame: pl.DataFrame
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    response = _build_response(state)
    outputs = np.zeros(frame.height, dtype=np.intp)
    if state.record["classes"] and state.record["positive"] is None and frame.height:
        outputs = np.searchsorted(response.model.classes_, response.model.predict(frame))
    background = select_background(response, _take_development_rows(state))
    base, contributions = compute_contributions(response, frame, background, outputs)
    return base, dict(zip(response.schema, contributions.T, strict=True))


def _build_response(state: StudyState) -> ModelResponse:
    return ModelResponse(state.get_model(), state.record["positive"])


def _take_development_rows(state: StudyState) -> pl.DataFrame:
    return take_frame_rows(state.frame, state.get_row_indices(DEVELOPMENT))


def _name_contribution(feature: str, features: list[str]) -> str:
    """Return `feature`, with underscores appended if it collides with the base column."""
    name = feature
    while feature == _BASE_COLUMN and name in features:
        name += "_"
    return name
