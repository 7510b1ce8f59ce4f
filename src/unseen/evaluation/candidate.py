"""The input and the output of cross-validation."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.estimators import Columns
from unseen.estimators.fitting import flatten_pipeline
from unseen.results import Params

type Steps = list[tuple[str, Any]]

_MAX_TRAINING_ROWS_SCORED = 5_000


@dataclass(frozen=True)
class Candidate:
    """One unfitted pipeline of a model family.

    Parameters
    ----------
    family : str
        The name of the family.
    params : dict
        The hyperparameters that identify the candidate within its family.
    steps : list of (str, estimator)
        The unfitted steps. The first receives `Dataset.X`, unless `columns` is set.
    columns : Columns, optional
        A replacement for `Dataset.columns`. With `Dataset.raw_columns`, the first of `steps` is a
        preprocessor of the raw typed polars frame, with dense or sparse output. It is fitted once
        per fold for all candidates that begin with an equal one.
    members : tuple of Candidate
        The averaged candidates, if this is a blend.
    path_parameter : str, optional
        The key of `params` along which candidates form a path and can share fits.
    complexity : tuple of float
        A sort key within the family: smaller is simpler. Candidates may tie.
    relative_cost : float, default=1.0
        The fit time relative to the family's other candidates.
    """

    family: str
    params: Params
    steps: Steps
    columns: Columns | None = None
    members: tuple[Candidate, ...] = ()
    path_parameter: str | None = None
    complexity: tuple[float, ...] = ()
    relative_cost: float = 1.0

    @property
    def path_key(self) -> Hashable:
        """A key that is equal for candidates that differ only in `path_parameter`."""
        values = (value for name, value in self.params.items() if name != self.path_parameter)
        return self.family, *values

    @property
    def has_raw_input(self) -> bool:
        """Whether the first step receives the raw typed polars frame."""
        return self.columns is not None and self.columns.as_frame == "polars"

    def flatten_steps(self) -> list[Any]:
        """Return the transformers and then the final estimator, with nested pipelines unpacked."""
        return [leaf for _, step in self.steps for _, leaf in flatten_pipeline(step)]


@dataclass
class OutOfFoldPredictions:
    """Predictions of shape (n_candidates, n_rows), or (n_candidates, n_rows, n_classes).

    Attributes
    ----------
    validation : ndarray
        For the validation rows of all folds, concatenated in fold order.
    training : ndarray
        For `training_rows`, from a fit that included them.
    training_rows : ndarray of int
    routes : list of str
        For each candidate, the name of its fast path, or "refit".
    failures : dict
        The error message of each failed candidate, by index.
    """

    validation: FloatArray
    training: FloatArray
    training_rows: IntArray
    routes: list[str]
    failures: dict[int, str] = field(default_factory=dict)


def subsample_training_rows(
    train_indices: IntArray, max_rows: int = _MAX_TRAINING_ROWS_SCORED
) -> IntArray:
    """Return at most `max_rows` evenly spaced `train_indices`, to bound the cost of scoring."""
    row_count = min(len(train_indices), max_rows)
    return train_indices[np.linspace(0, len(train_indices) - 1, row_count).astype(np.intp)]
