"""Opens a large table, samples whole units of it, and derives its grouping from the sample."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from unseen.data.streaming.row_keys import RowKey, make_content_key, make_group_key
from unseen.data.streaming.size import StreamingUnsupportedError, get_max_cells_in_memory
from unseen.data.streaming.split_rules import GroupingRule
from unseen.data.streaming.table import RowBatch, infer_stream_schema, open_partitioned_table
from unseen.diagnostics.leakage.column_name_heuristics import is_key_column_name
from unseen.evaluation.executor import Executor, ProgressCallback
from unseen.evaluation.streaming.passes import PassExecutor
from unseen.evaluation.streaming.profiling import SamplingKeys, TableProfile, profile_table
from unseen.evaluation.streaming.scan import RowFilter
from unseen.exceptions import InputError
from unseen.messages import Message
from unseen.results import Finding, Task
from unseen.workflow.backends.streaming.stored_rules import RegisteredSplit
from unseen.workflow.config import ROLE_NAMES, SelectionConfig
from unseen.workflow.inputs.loading import LoadedTable, load_input, take_frame_rows
from unseen.workflow.inputs.reading import get_type_hints, list_identifier_columns
from unseen.workflow.inputs.row_structure import (
    RowStructure,
    analyze_row_structure,
    check_time_column,
)

type TargetPreparation = Callable[[LoadedTable, TableProfile], Task | None]

_MIN_SAMPLE_ROWS = 1_000
_MAX_CHECK_SAMPLE_ROWS = 100_000
_MAX_GROUP_CANDIDATES = 2
_MAX_SKETCH_FEATURES = 8
_MIN_REPEATED_VALUES = 3


@dataclass(frozen=True)
class AnalyzedSample:
    """A sample of a large table, loaded and analyzed like a table in memory."""

    profile: TableProfile
    table: LoadedTable
    """Its `input_indices` refer to the rows of ``profile.sample``."""
    task: Task | None
    structure: RowStructure

    def get_batch(self) -> RowBatch:
        """Return the current rows of `table`, with all columns of the input."""
        row_indices = self.table.input_indices
        sample = self.profile.sample
        return RowBatch(take_frame_rows(sample.frame, row_indices), sample.row_indices[row_indices])

    def renumber_findings(self, findings: list[Finding]) -> list[Finding]:
        """Return `findings` with their rows as indices in the whole table."""
        renumbered = [finding.copy() for finding in findings]
        for finding in renumbered:
            if "rows" in finding:
                finding["rows"] = self.profile.input_indices[finding["rows"]].tolist()
        return renumbered

    def describe_size(self) -> Message:
        return Message(
            "stream-sample",
            row_count=self.table.frame.height,
            is_grouped=self.table.roles.group is not None,
            has_whole_groups=self.profile.has_whole_units,
        )


class StreamSource:
    """A large table whose schema and column roles have been inferred from a few rows.

    Attributes
    ----------
    passes : PassExecutor
    schema : StreamSchema
    roles : ColumnRoles
        As declared. A sample may reveal more.
    content_key : RowKey
        Equal for duplicate rows.
    sketch_key : RowKey
        Its lowest hashes identify the table in the registry.
    """

    def __init__(
        self, data: Any, config: SelectionConfig, executor: Executor, on_progress: ProgressCallback
    ):
        self._config = config
        partitioned_table = open_partitioned_table(data, config.read_options)
        self.passes = PassExecutor(partitioned_table, executor, on_progress)
        self._preview, self.schema = infer_stream_schema(
            partitioned_table,
            config.read_options,
            list_identifier_columns(config),
            get_type_hints(config),
        )
        for role in ROLE_NAMES:
            if not isinstance(getattr(config, role), str | int | np.integer | None):
                raise StreamingUnsupportedError("stream-role-is-array", role=role)
        # Only the roles are needed here, and these few rows may contain no given test row.
        preview_table = load_input(self._preview, replace(config, test=None, test_where=None))
        self.roles = roles = preview_table.roles
        if roles.time and self.schema.column_types[roles.time] == "category":
            check_time_column(preview_table)
        if roles.weight and self.schema.column_types[roles.weight] != "number":
            raise InputError("weight-column-not-numeric", column=roles.weight)

        features = [name for name in roles.features if name != roles.id]
        self.content_key = make_content_key(self._preview.frame, features, roles.target)
        sketch_columns = set(self.content_key.columns)
        if len(self.content_key.columns) < 2:
            # Unrelated tables can easily agree in a row number and a class label.
            sketch_columns.update(features[:_MAX_SKETCH_FEATURES])
        if roles.target:
            sketch_columns.add(roles.target)
        self.sketch_key = RowKey(sorted(sketch_columns))

    def analyze_sample(
        self,
        row_filter: RowFilter,
        prepare_target: TargetPreparation,
        registered: RegisteredSplit | None = None,
        is_for_fitting: bool = False,
    ) -> tuple[AnalyzedSample, GroupingRule]:
        """Draw a sample, detect its row structure, and return it with the table's grouping.

        Parameters
        ----------
        row_filter : RowFilter
        prepare_target : callable
            Prepares the target of a loaded sample in place, and returns the task.
        registered : RegisteredSplit, optional
            The table's earlier split. It makes the sample the same as in that run.
        is_for_fitting : bool, default=False
            Whether models train on the sample, which is then as large as memory allows.
        """
        config = self._config
        sample_size = self._choose_sample_size(is_for_fitting)
        content_key, salt = self.content_key, 0
        if registered:
            content_key = registered.content_key
            salt = registered.holdout_rule.salt + config.reseal
        target_key = RowKey([row_filter.target] if row_filter.target else [])

        def draw_sample(group_key: RowKey | None) -> AnalyzedSample:
            keys = SamplingKeys(group_key, content_key, self.sketch_key, target_key)
            profile = profile_table(self.passes, self.schema, keys, sample_size, salt)
            profile = _filter_sample(profile, row_filter)
            table = load_input(replace(self._preview, frame=profile.sample.frame), config)
            task = prepare_target(table, profile)
            return AnalyzedSample(profile, table, task, analyze_row_structure(table, task, config))

        group_key = self._get_declared_group_key()
        if group_key is None and registered and not config.reseal:
            registered_grouping = registered.holdout_rule.grouping
            group_key = registered_grouping.key if registered_grouping.is_grouped else None
        sample = draw_sample(group_key)
        if group_key is None and config.split == "auto":
            sample = self._resample_by_hidden_group(sample, draw_sample)
        return sample, self._derive_grouping(sample, content_key)

    def _choose_sample_size(self, is_for_fitting: bool) -> int:
        row_count = get_max_cells_in_memory() * 4 // 5 // len(self.schema.column_types)
        if not is_for_fitting:
            row_count = min(row_count // 4, _MAX_CHECK_SAMPLE_ROWS)
        return max(row_count, _MIN_SAMPLE_ROWS)

    def _resample_by_hidden_group(
        self, row_sample: AnalyzedSample, draw_sample: Callable[[RowKey], AnalyzedSample]
    ) -> AnalyzedSample:
        """Return a sample of whole groups if it confirms a hidden group, or else `row_sample`.

        A group seldom occurs twice in a sample of rows, so its ID looks like a row identifier.
        """
        detected_key = self._get_detected_group_key(row_sample)
        keys = [detected_key] if detected_key else self._find_group_candidates(row_sample)
        for key in keys:
            group_sample = draw_sample(key)
            if self._get_detected_group_key(group_sample) == key:
                return group_sample
        return row_sample

    def _get_declared_group_key(self) -> RowKey | None:
        return RowKey([self.roles.group]) if self.roles.group else None

    def _get_detected_group_key(self, sample: AnalyzedSample) -> RowKey | None:
        group = sample.structure.detected.group
        if group is None or self._config.split != "auto":
            return None
        if group.cluster_codes is not None:
            raise StreamingUnsupportedError("stream-unnamed-clusters")
        return make_group_key(self._preview.frame, group.columns, separate_missing=True)

    def _find_group_candidates(self, sample: AnalyzedSample) -> list[RowKey]:
        """Return keys for the identifier-like columns in which a few values repeat."""
        frame, detected = sample.profile.sample.frame, sample.structure.detected
        duplicate_count = 0
        if detected.duplicate_codes is not None:
            distinct_count = len(np.unique(detected.duplicate_codes))
            duplicate_count = len(detected.duplicate_codes) - distinct_count

        def is_key_like(name: str) -> bool:
            is_category = self.schema.column_types[name] == "category"
            return name in detected.identifiers or is_category or is_key_column_name(name)

        names = [
            name
            for name in dict.fromkeys([*detected.identifiers, *detected.declared.features])
            if is_key_like(name)
            and name not in detected.declared.kept
            and _has_few_repeats(frame[name], duplicate_count)
        ]
        return [
            make_group_key(frame, [name], separate_missing=True)
            for name in names[:_MAX_GROUP_CANDIDATES]
        ]

    def _derive_grouping(self, sample: AnalyzedSample, content_key: RowKey) -> GroupingRule:
        detected, roles = sample.structure.detected, sample.table.roles
        if self._config.split == "auto":
            if detected.oversampled_mask is not None:
                raise StreamingUnsupportedError("stream-oversampled-rows")
            if detected.near_duplicate_codes is not None and roles.group is None:
                raise StreamingUnsupportedError("stream-near-duplicates")
        group_key = self._get_declared_group_key() or self._get_detected_group_key(sample)
        return GroupingRule(group_key or content_key, group_key is not None, roles.time, roles.gap)


def _filter_sample(profile: TableProfile, row_filter: RowFilter) -> TableProfile:
    sample = profile.sample
    is_usable = np.isin(sample.row_indices, row_filter.filter_batch(sample).row_indices)
    if not is_usable.any():
        raise StreamingUnsupportedError("stream-no-usable-sample")
    return replace(
        profile, sample=sample.filter(is_usable), input_indices=profile.input_indices[is_usable]
    )


def _has_few_repeats(column: pl.Series, duplicate_row_count: int) -> bool:
    """Return whether most values are distinct, but more repeat than duplicate rows explain."""
    if column.dtype.is_float():
        return False
    values = column.drop_nulls()
    max_distinct_count = len(values) - duplicate_row_count - _MIN_REPEATED_VALUES
    return len(values) / 2 < values.n_unique() <= max_distinct_count
