"""A numeric view of the audited rows, in an order that depends only on their content."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
import polars as pl

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.data import ColumnType
from unseen.data.numeric import convert_to_floats
from unseen.data.splitting.deterministic_random import draw_permutation
from unseen.data.splitting.ordering import compute_dense_ranks

# With fewer rows, no finding is reliable enough to stop the run or to change the split.
MIN_AUDIT_ROWS = 30
MAX_SUBSAMPLE_ROWS = 6_000
_MIN_SUBSAMPLE_ROWS = 400
_MAX_SUBSAMPLE_CELLS = 300_000
_MAX_INDICATOR_CLASSES = 6
_MAX_CONTINUOUS_TIE_PROBABILITY = 0.05


@dataclass(frozen=True)
class ValueCounts:
    """The sorted distinct values of a column and their counts, excluding missing values."""

    values: FloatArray
    counts: IntArray

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def observed_count(self) -> int:
        """The number of non-missing values."""
        return int(self.counts.sum())

    @cached_property
    def is_integer(self) -> bool:
        return bool((self.values == np.rint(self.values)).all())

    @cached_property
    def std(self) -> float:
        return float(np.repeat(self.values, self.counts).std())

    @cached_property
    def tie_probability(self) -> float:
        """The probability that two randomly drawn rows have the same value."""
        if not self.observed_count:
            return 1.0
        return float(self.counts @ self.counts) / self.observed_count**2


@dataclass(frozen=True, eq=False)
class AuditDataset:
    """A subset of a table's rows, with every column encoded as floats.

    After `select_shuffled`, any prefix of the rows is a random sample, and a stable sort breaks
    ties at random.

    Attributes
    ----------
    get_table_column : callable
        Returns a column for all rows of the table. Categories are codes; missing values are NaN.
    schema : mapping of str to ColumnType
    row_indices : ndarray of shape (n_rows,)
        The rows of the table that belong to this subset.
    target : str or None
        The name of the target column.
    is_classification : bool
    """

    get_table_column: Callable[[str], FloatArray]
    schema: Mapping[str, ColumnType]
    row_indices: IntArray
    target: str | None
    is_classification: bool
    _value_counts: dict[str, ValueCounts] = field(default_factory=dict, init=False)

    @classmethod
    def from_frame(
        cls,
        frame: pl.DataFrame,
        schema: Mapping[str, ColumnType],
        target: str | None,
        is_classification: bool,
    ) -> Self:
        """Return a view of all rows of `frame`. Each column is encoded on first use."""

        @cache
        def encode_column(name: str) -> FloatArray:
            values = convert_to_floats(frame[name])
            if frame[name].dtype in (pl.String, pl.Boolean):
                return np.where(values == 0, np.nan, values)  # Code 0 is a missing value.
            return values

        return cls(encode_column, schema, np.arange(frame.height), target, is_classification)

    def __len__(self) -> int:
        return len(self.row_indices)

    def __getitem__(self, name: str) -> FloatArray:
        return self.get_table_column(name)[self.row_indices]

    def select_shuffled(self, table_mask: BoolArray) -> Self:
        """Return the table's rows in `table_mask`, shuffled independently of the other rows."""
        row_indices = np.flatnonzero(table_mask)
        permutation = draw_permutation(len(row_indices), seed=0)
        return replace(self, row_indices=row_indices[permutation])

    def take_rows(self, selection: IntArray | BoolArray | slice) -> Self:
        """Return the rows at `selection`, which indexes this subset rather than the table."""
        return replace(self, row_indices=self.row_indices[selection])

    @cached_property
    def subsample(self) -> AuditDataset:
        """A prefix of bounded size, or this same object if it is small enough."""
        row_budget = _MAX_SUBSAMPLE_CELLS // len(self.schema)
        max_rows = int(np.clip(row_budget, _MIN_SUBSAMPLE_ROWS, MAX_SUBSAMPLE_ROWS))
        return self if len(self) <= max_rows else self.take_rows(slice(max_rows))

    def get_matrix(self, columns: Sequence[str]) -> FloatArray:
        """Return a new column-major array of shape (n_rows, len(columns))."""
        return np.array([self[name] for name in columns]).reshape(len(columns), len(self)).T

    def count_values(self, column: str) -> ValueCounts:
        """Return the value counts of `column`, which are cached."""
        if column not in self._value_counts:
            values = self[column]
            distinct_values, counts = np.unique(values[~np.isnan(values)], return_counts=True)
            self._value_counts[column] = ValueCounts(distinct_values, counts)
        return self._value_counts[column]

    def find_varying_columns(self, columns: Sequence[str]) -> list[str]:
        """Return the `columns` that vary in the subsample. Missing counts as a distinct value."""
        return [name for name in dict.fromkeys(columns) if self.subsample._is_varying(name)]

    def _is_varying(self, column: str) -> bool:
        value_counts = self.count_values(column)
        has_missing = value_counts.observed_count < len(self)
        return len(value_counts) > (0 if has_missing else 1)

    def find_continuous_columns(self, columns: Sequence[str]) -> list[str]:
        """Return the numeric `columns` in which ties are rare, by increasing tie probability."""
        tie_probabilities = {
            name: self.subsample.count_values(name).tie_probability
            for name in columns
            if self.schema[name] == "number"
        }
        continuous_columns = [
            name
            for name, probability in tie_probabilities.items()
            if probability <= _MAX_CONTINUOUS_TIE_PROBABILITY
        ]
        return sorted(continuous_columns, key=tie_probabilities.__getitem__)

    @cached_property
    def y(self) -> np.ndarray:
        """The numeric target, or dense class codes."""
        values = self[str(self.target)]
        return compute_dense_ranks(values) if self.is_classification else values

    @cached_property
    def target_matrix(self) -> FloatArray:
        """Shape (n_rows, n_outputs): the numeric target, or indicators of the largest classes.

        A binary target has one indicator, for its minority class.
        """
        if not self.is_classification:
            return self.y[:, None]
        classes_by_size = np.argsort(-np.bincount(self.y), kind="stable")
        is_binary = len(classes_by_size) <= 2
        classes = classes_by_size[-1:] if is_binary else classes_by_size[:_MAX_INDICATOR_CLASSES]
        return (self.y[:, None] == classes).astype(float)


def standardize_columns(values: FloatArray) -> FloatArray:
    """Scale each column to mean 0 and variance 1. Missing values and constant columns become 0."""
    missing_mask = np.isnan(values)
    if missing_mask.any():
        means = np.nansum(values, axis=0) / np.maximum((~missing_mask).sum(axis=0), 1)
        values = np.where(missing_mask, means, values)
    centered = values - values[:1]
    centered -= centered.mean(axis=0)
    std = np.sqrt(np.einsum("i...,i...->...", centered, centered) / len(centered))
    centered /= np.where(std > 0, std, 1)
    return centered


def standardize_and_clip(values: FloatArray) -> FloatArray:
    """Standardize, clip at 3 standard deviations and rescale, so that outliers decide no test."""
    return standardize_columns(np.clip(standardize_columns(values), -3, 3))
