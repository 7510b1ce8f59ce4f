"""The operations of a finished study that stream its table again."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline

from unseen._typing import IntArray
from unseen.data.categories import match_categories
from unseen.data.limits import check_memory
from unseen.data.schema.casting import cast_to_text
from unseen.data.splitting.incremental_split import TEST
from unseen.data.streaming.partitions import Partition
from unseen.evaluation.streaming.passes import SelectedRows
from unseen.messages import Message
from unseen.workflow.backends.base import HoldoutPredictions, predict_with_scores
from unseen.workflow.backends.in_memory import InMemoryTable
from unseen.workflow.backends.streaming.stored_stream import StreamState
from unseen.workflow.state import FittedModel, StudyState

_BYTES_PER_TEST_ROW = 200


@dataclass(frozen=True)
class StreamedTable:
    """The `StudyTable` of a study whose state holds a sample.

    If the selected model has no streamed fit, it trains on the sample.
    """

    state: StudyState
    stream: StreamState

    def get_fold_indices(self) -> list[tuple[IntArray, IntArray]]:
        return self.stream.get_fold_indices()

    def get_test_indices(self) -> IntArray:
        input_indices, subsets, _ = self.stream.assign_rows()
        return input_indices[subsets == TEST]

    def get_training_values(self, name: str) -> pl.Series:
        if self.stream.streamed_fit is None:
            return InMemoryTable(self.state).get_training_values(name)
        return self.stream.get_training_values(self.state.unfitted_pipeline[0], name)

    def fit_model(self) -> FittedModel:
        pipeline = self.stream.build_fitted_model(self.state.unfitted_pipeline)
        if pipeline is None:
            return InMemoryTable(self.state).fit_model()
        return FittedModel(pipeline, fit_seconds=0.0)

    def include_test_rows(self) -> None:
        state, stream = self.state, self.stream
        if stream.streamed_fit is not None:
            stream.refit_model(
                stream.open_passes(),
                state.unfitted_pipeline,
                state.frame,
                state.record["classes"],
                holdout_rule=None,
            )

    def predict_all_test_rows(self, stored: HoldoutPredictions) -> HoldoutPredictions:
        state, roles = self.state, self.state.roles
        required_bytes = _BYTES_PER_TEST_ROW * state.record["rows"]["test"]
        check_memory(required_bytes, Message("memory-subject-test-scoring"))
        model = state.get_model()
        gathered = self.stream.open_passes().gather_rows(
            "testing", _predict_partition, (self.stream, model, roles.time)
        )
        # Sorting makes the result independent of the row order of the input.
        outputs = gathered.frame.sort("unit", "scores")

        target_name = state.record["target"]
        columns = {target_name: _convert_target(outputs["target"], state.frame[target_name])}
        for name, source in ((roles.group, "unit"), (roles.weight, "weight"), (roles.time, "time")):
            if name:
                columns[name] = outputs[source]
        unit_codes = outputs["unit"].rank("dense").to_numpy().astype(np.intp)
        scores = outputs["scores"].to_numpy()
        if stored.class_scores is None:
            return HoldoutPredictions(pl.DataFrame(columns), unit_codes, scores, None)
        labels = model.classes_[outputs["class_index"].to_numpy()]
        return HoldoutPredictions(pl.DataFrame(columns), unit_codes, labels, scores)


def _convert_target(values: pl.Series, sample_target: pl.Series) -> pl.Series:
    """Give `values` the type and the spelling of the sample's target."""
    if sample_target.dtype == pl.String:
        values = match_categories(cast_to_text(values), sample_target.unique().to_list())
    return values.cast(sample_target.dtype)


def _predict_partition(
    argument: tuple[StreamState, Pipeline, str | None], partition: Partition
) -> SelectedRows:
    """Return the role columns, the unit hash and the model's outputs for each test row."""
    stream, model, time_column = argument
    schema, row_filter, grouping = stream.schema, stream.row_filter, stream.fold_rule.grouping
    split_columns = [*row_filter.columns, *stream.holdout_rule.grouping.columns]
    all_columns = [*split_columns, *grouping.columns, *model[0].kinds]
    role_columns = {"target": row_filter.target, "weight": row_filter.weight, "time": time_column}
    selected = SelectedRows()
    for raw_batch in schema.iter_raw_batches(partition, all_columns):
        usable = row_filter.filter_batch(schema.convert_batch(raw_batch, split_columns))
        test_indices = usable.row_indices[stream.holdout_rule.assign_subsets(usable) == TEST]
        if not len(test_indices):
            continue
        is_test = np.isin(raw_batch.row_indices, test_indices)
        batch = schema.convert_batch(raw_batch.filter(is_test), all_columns)
        predictions, class_scores = predict_with_scores(model, batch.frame)
        outputs = {"unit": grouping.key.compute_hashes(batch), "scores": predictions}
        if class_scores is not None:
            outputs["scores"] = class_scores
            outputs["class_index"] = np.searchsorted(model.classes_, predictions)
        columns = {role: batch.frame[name] for role, name in role_columns.items() if name}
        selected.add_rows(pl.DataFrame({**columns, **outputs}), batch.row_indices)
    return selected
