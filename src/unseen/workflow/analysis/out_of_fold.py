"""The development rows of a study that have an out-of-fold prediction."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting import SplitConstraints
from unseen.data.splitting.incremental_split import DEVELOPMENT
from unseen.workflow.inputs.development_data import get_sample_weight
from unseen.workflow.inputs.loading import take_frame_rows
from unseen.workflow.inputs.row_structure import build_constraints
from unseen.workflow.state import StudyState


@dataclass(frozen=True)
class OutOfFoldRows:
    """Some validated rows of `state`, given as `indices` among its development rows."""

    state: StudyState
    indices: IntArray

    @classmethod
    def from_state(cls, state: StudyState) -> OutOfFoldRows:
        """Return all validated rows."""
        return cls(state, np.flatnonzero(np.isfinite(state.out_of_fold).all(axis=1)))

    def take_rows(self, row_indices: IntArray) -> OutOfFoldRows:
        return OutOfFoldRows(self.state, self.indices[row_indices])

    @cached_property
    def frame(self) -> pl.DataFrame:
        return take_frame_rows(self.state.frame, self._frame_indices)

    @cached_property
    def constraints(self) -> SplitConstraints:
        state = self.state
        unit_codes = state.units[self._frame_indices]
        return build_constraints(self.frame, state.roles, state.record["task"], unit_codes)

    @property
    def labels(self) -> np.ndarray:
        """The target values, as numbers or class labels."""
        return self.frame[self.state.record["target"]].to_numpy()

    @property
    def sample_weight(self) -> FloatArray:
        weights = get_sample_weight(self.frame, self.state.roles)
        return np.ones(len(self.indices)) if weights is None else weights

    @property
    def predictions(self) -> FloatArray:
        """Of shape (n_rows, n_outputs)."""
        return self.state.out_of_fold[self.indices]

    @property
    def fold_labels(self) -> IntArray:
        return self.state.folds.labels[0, self.indices]

    @property
    def input_indices(self) -> IntArray:
        return self.state.input_indices[self._frame_indices]

    @cached_property
    def _frame_indices(self) -> IntArray:
        return self.state.get_row_indices(DEVELOPMENT)[self.indices]
