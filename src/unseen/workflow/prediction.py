"""Reads new rows, and builds the table that `predict` writes."""

from typing import Any

import numpy as np
import polars as pl

from unseen.data import ReadOptions, Table, read_table
from unseen.workflow.state import StudyState


def list_key_columns(state: StudyState) -> list[str]:
    """Return the columns that identify a prediction: the ID, and a forecast's time and group."""
    roles = state.roles
    names = [roles.id, roles.time, roles.group] if roles.time else [roles.id]
    return [name for name in dict.fromkeys(names) if name]


def read_new_rows(state: StudyState, data: Any, read_options: ReadOptions) -> Table:
    """Read the model's columns and the key columns from `data`.

    They are parsed as the study's table was, except where `read_options` overrides that.
    """
    columns = state.unfitted_pipeline[0]
    if isinstance(data, np.ndarray | list):
        return Table(columns.read_frame(data))
    extra_columns = [name for name in list_key_columns(state) if name not in columns.kinds]
    return read_table(
        data,
        read_options,
        schema=dict.fromkeys(extra_columns, "category") | columns.kinds,
        optional_columns=extra_columns,
        parsing_metadata=columns.habits,
        identifier_columns=extra_columns,
        allow_no_rows=True,
    )


def build_prediction_table(state: StudyState, frame: pl.DataFrame) -> pl.DataFrame:
    """Return the key columns that `frame` has, the prediction, and each class's probability."""
    model = state.get_model()
    predictions = np.ravel(model.predict(frame)).tolist() if frame.height else []
    columns = [pl.Series("prediction", predictions)]
    if hasattr(model, "predict_proba"):
        class_count = len(model.classes_)
        probabilities = model.predict_proba(frame) if frame.height else np.empty((0, class_count))
        for label, values in zip(model.classes_, probabilities.T, strict=True):
            columns.append(pl.Series(f"probability_{label}", values))
    output_names = {column.name for column in columns}
    roles = state.roles
    role_names = {roles.group: "group", roles.time: "time", roles.id: "id"}
    key_columns = [
        frame[name].alias(role_names[name] if name in output_names else name)
        for name in list_key_columns(state)
        if name in frame.columns
    ]
    return pl.DataFrame([*key_columns, *columns])
