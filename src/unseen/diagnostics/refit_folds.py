"""The folds on which diagnostics refit a model."""

import numpy as np

from unseen.data.splitting import Fold, Folds

_MAX_FOLDS = 5


def make_refit_folds(folds: Folds) -> list[Fold]:
    """Return the first repeat of `folds`, merged into a few large folds if there are many.

    Forward folds are never merged, and the latest comes first.
    """
    if folds.train_masks is not None or folds.folds_per_repeat <= _MAX_FOLDS:
        return folds[: folds.folds_per_repeat][::-1]
    merged_labels = folds.labels[0] % _MAX_FOLDS
    return [
        Fold(np.flatnonzero(merged_labels != label), np.flatnonzero(merged_labels == label))
        for label in range(_MAX_FOLDS)
    ]
