"""Folds, stored as one label per row and converted to indices on demand."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, overload

import numpy as np

from unseen._typing import BoolArray, IntArray

# The prefixes of the column names in a stored study.
_LABELS_PREFIX = "validation_"
_TRAIN_MASK_PREFIX = "train_"


class Fold(NamedTuple):
    """The sorted row indices of one training set and its validation set."""

    train_indices: IntArray
    validation_indices: IntArray


@dataclass(frozen=True, eq=False, repr=False)
class Folds(Sequence[Fold]):
    """A sequence of folds, repeat by repeat. Within a repeat no row is validated twice.

    Attributes
    ----------
    scheme : {"holdout", "kfold", "loo", "forward"}
    reason : str
        The description of the scheme and why it was chosen.
    labels : ndarray of shape (n_repeats, n_rows)
        The fold of each repeat that validates each row, or -1.
    train_masks : ndarray of shape (n_folds, n_rows) or None
        The training rows of each fold. None if a fold trains on all that it does not validate.
    """

    scheme: str
    reason: str
    labels: IntArray
    train_masks: BoolArray | None = None

    def __post_init__(self) -> None:
        self.labels.setflags(write=False)
        if self.train_masks is not None:
            self.train_masks.setflags(write=False)

    @property
    def repeat_count(self) -> int:
        return self.labels.shape[0]

    @property
    def row_count(self) -> int:
        return self.labels.shape[1]

    @cached_property
    def folds_per_repeat(self) -> int:
        return int(self.labels[0].max()) + 1

    @cached_property
    def is_row_wise_loo(self) -> bool:
        """Whether this is ungrouped leave-one-out, in which fold i validates row i."""
        return self.scheme == "loo" and np.array_equal(self.labels[0], np.arange(self.row_count))

    def __len__(self) -> int:
        return self.repeat_count * self.folds_per_repeat

    @overload
    def __getitem__(self, index: int) -> Fold: ...
    @overload
    def __getitem__(self, index: slice) -> list[Fold]: ...
    def __getitem__(self, index: int | slice) -> Fold | list[Fold]:
        resolved_index = range(len(self))[index]
        if isinstance(resolved_index, range):
            return [self[fold_index] for fold_index in resolved_index]
        repeat_index, label = divmod(resolved_index, self.folds_per_repeat)
        validation_mask = self.labels[repeat_index] == label
        if self.train_masks is None:
            train_mask = ~validation_mask
        else:
            train_mask = self.train_masks[resolved_index]
        return Fold(np.flatnonzero(train_mask), np.flatnonzero(validation_mask))

    def __repr__(self) -> str:
        return (
            f"Folds({self.scheme}, folds_per_repeat={self.folds_per_repeat}, "
            f"repeat_count={self.repeat_count}, row_count={self.row_count})"
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return named arrays of shape (n_rows,), from which `from_arrays` rebuilds the folds."""
        arrays: dict[str, np.ndarray] = {}
        for repeat_index, labels in enumerate(self.labels):
            arrays[f"{_LABELS_PREFIX}{repeat_index}"] = labels
        if self.train_masks is not None:
            for fold_index, train_mask in enumerate(self.train_masks):
                arrays[f"{_TRAIN_MASK_PREFIX}{fold_index}"] = train_mask
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], *, scheme: str, reason: str) -> Self:
        """Rebuild folds from the result of `to_arrays`."""

        def collect_arrays(prefix: str) -> list[np.ndarray]:
            count = sum(name.startswith(prefix) for name in arrays)
            return [arrays[f"{prefix}{index}"] for index in range(count)]

        labels = np.array(collect_arrays(_LABELS_PREFIX), dtype=np.int32)
        masks = collect_arrays(_TRAIN_MASK_PREFIX)
        return cls(scheme, reason, labels, np.array(masks, dtype=bool) if masks else None)
