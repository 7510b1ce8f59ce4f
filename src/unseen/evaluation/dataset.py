"""The rows on which candidates are cross-validated."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from unseen._typing import FloatArray, IntArray
from unseen.data import ColumnType
from unseen.data.splitting import SplitConstraints
from unseen.estimators import Columns
from unseen.estimators.fitting import FoldContext
from unseen.evaluation.metrics import TargetValues
from unseen.results import Task
from unseen.solvers.least_squares.encoding import ColumnStatistics, compute_cardinalities
from unseen.solvers.least_squares.polynomial import EncodedRows


@dataclass(frozen=True)
class Dataset:
    """Raw typed columns, a target and the metadata of the rows.

    Parameters
    ----------
    frame : polars.DataFrame
        The typed columns. It may hold others besides the features.
    columns : Columns
        The unfitted step that selects the features.
    y : ndarray of shape (n_rows,)
        Numbers, or indices into `classes`.
    sample_weight : ndarray of shape (n_rows,) or None
    classes : ndarray or None
        The sorted class labels. None for regression.
    positive_class : int, optional
        The index into `classes` of a binary target's positive class.
    constraints : SplitConstraints, optional
        The groups, duplicates and time order of the rows.
    """

    frame: pl.DataFrame
    columns: Columns
    y: np.ndarray
    sample_weight: FloatArray | None
    classes: np.ndarray | None
    positive_class: int | None = None
    constraints: SplitConstraints | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    @property
    def output_count(self) -> int:
        """The number of values that a model computes per row: 1, or one per class if multiclass."""
        return 1 if self.classes is None or len(self.classes) == 2 else len(self.classes)

    @property
    def schema(self) -> Mapping[str, ColumnType]:
        """The type of each feature column, by name."""
        return self.columns.kinds

    @property
    def feature_names(self) -> list[str]:
        return list(self.schema)

    @cached_property
    def categorical_indices(self) -> tuple[int, ...]:
        """The columns of `X` that hold category codes."""
        column_types = enumerate(self.schema.values())
        return tuple(index for index, column_type in column_types if column_type == "category")

    @cached_property
    def raw_columns(self) -> Columns:
        """The value of `Candidate.columns` that passes the typed polars frame to the first step."""
        return clone(self.columns).set_params(as_frame="polars")

    @cached_property
    def X(self) -> FloatArray:
        """The features as a dense matrix of shape (n_rows, n_features).

        Categories are coded once for all folds. That leaks nothing: the codes only keep the order.
        """
        return self.encode_features(self.columns)

    @cached_property
    def encoded_rows(self) -> EncodedRows:
        """`X`, `y` and the weights in the form that the least-squares solvers take."""
        cardinalities = compute_cardinalities(self.X, self.categorical_indices)
        return EncodedRows(self.X, self.y, self.sample_weight, cardinalities)

    @cached_property
    def column_statistics(self) -> ColumnStatistics:
        return self.encoded_rows.compute_column_statistics()

    @cached_property
    def labels(self) -> np.ndarray:
        """The target with the original class labels in place of their indices."""
        return self.y if self.classes is None else self.classes[self.y]

    @property
    def mean_weight(self) -> float:
        return 1.0 if self.sample_weight is None else float(self.sample_weight.mean())

    @property
    def context(self) -> FoldContext:
        """The metadata for a fit on all rows. Its `take_rows` gives that of a fold."""
        return FoldContext(self.sample_weight, self.constraints)

    @property
    def groups(self) -> IntArray | None:
        return self.context.groups

    @property
    def timestamps(self) -> FloatArray | None:
        return self.context.timestamps

    def take_rows(self, row_indices: IntArray) -> Dataset:
        """Return the rows at `row_indices`, with the same features and `classes`."""
        context = self.context.take_rows(row_indices)
        return Dataset(
            frame=self.frame[row_indices],
            columns=self.columns,
            y=self.y[row_indices],
            sample_weight=context.sample_weight,
            classes=self.classes,
            positive_class=self.positive_class,
            constraints=context.constraints,
        )

    def encode_features(self, columns: Columns | None) -> Any:
        """Return the output of `columns` for all rows, or the cached `X` if it is None."""
        if columns is None:
            return self.X
        return clone(columns).fit_frame(self.frame).encode_frame(self.frame)

    def get_weights(self, row_indices: IntArray) -> FloatArray | None:
        return None if self.sample_weight is None else self.sample_weight[row_indices]

    def get_target_values(self, row_indices: IntArray) -> TargetValues:
        weights = self.get_weights(row_indices)
        return TargetValues.from_arrays(self.y[row_indices], weights, self.positive_class)
