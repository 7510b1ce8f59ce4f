"""The explorer's fits and folds for samples that share their x values."""

from typing import Any, TypedDict, cast

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting import Folds, SplitConstraints, make_folds
from unseen.exceptions import InputError
from unseen.lesson.simulation.fits import (
    compute_out_of_fold_errors,
    compute_squared_errors,
    find_best_index,
    fit_curves,
)
from unseen.lesson.simulation.serialization import PackedArray, pack_array
from unseen.messages import Message

PENALTIES = np.array([0, 1e-4, 0.01, 1, 10, 100, 1e6])
CV_BY_SCHEME_LABEL: dict[str, str | int] = {
    "Hold-out": "holdout",
    "5 folds": 5,
    "10 folds": 10,
    "Leave-one-out": "loo",
}
MAX_DISPLAYED_ROWS = 400
# Leave-one-out is quadratic in the row count here.
MAX_LEAVE_ONE_OUT_ROWS = 1_000


class RowLayout(TypedDict):
    """The x values of the displayed rows, ascending, and their folds under each scheme."""

    grid: FloatArray
    """The x values at which curves are evaluated. They include those of the displayed rows."""
    grid_indices: IntArray
    schemes: list[dict[str, Any]]


class SampleFits(TypedDict):
    """All fits to one sample. Packed arrays are indexed by penalty, then by degree."""

    layout_index: int
    y: FloatArray
    curves: PackedArray
    coefficients: PackedArray
    squared_errors: PackedArray
    training_mse: PackedArray
    validation_mse: list[PackedArray | None]
    """By scheme; None if the scheme is unavailable."""
    best_degrees: list[IntArray | None]
    """By scheme, then by penalty: the degree with the lowest validation error."""


class FixedDesign:
    """Rows with fixed x values, and their folds under each validation scheme.

    Parameters
    ----------
    x : ndarray of shape (n_rows,)
    grid : ndarray
        The x values at which to evaluate curves, besides those of the displayed rows.
    constraints : SplitConstraints
        The groups, duplicates and time order that the folds must respect.
    seed : int, default=0
        The seed of the folds.
    """

    def __init__(
        self, x: FloatArray, grid: FloatArray, constraints: SplitConstraints, seed: int = 0
    ):
        self.x = x
        displayed_count = min(len(x), MAX_DISPLAYED_ROWS)
        ranks = np.linspace(0, len(x) - 1, displayed_count).round().astype(np.intp)
        self.displayed_indices = np.argsort(x, kind="stable")[ranks]
        self.grid = np.union1d(grid, x[self.displayed_indices])
        self.grid_indices = np.searchsorted(self.grid, x[self.displayed_indices])
        self.folds_by_scheme = [
            _try_make_folds(constraints, cv, seed) for cv in CV_BY_SCHEME_LABEL.values()
        ]

    def build_layout(self) -> RowLayout:
        """Return the data that all samples of this design share."""
        schemes = [self._serialize_folds(folds) for folds in self.folds_by_scheme]
        return RowLayout(grid=self.grid, grid_indices=self.grid_indices, schemes=schemes)

    def fit_samples(
        self, targets: FloatArray, layout_index: int, item_size: int = 8
    ) -> list[SampleFits]:
        """Fit each row of `targets`. The large arrays use `item_size` bytes per value."""
        curves = fit_curves(self.x, targets, PENALTIES, self.grid)
        mse_by_scheme = [
            self._compute_validation_mse(targets, folds) for folds in self.folds_by_scheme
        ]
        samples = []
        for index, y in enumerate(targets[:, self.displayed_indices]):
            y_pred = curves.predictions[index][..., self.grid_indices]
            sample_mse = [None if mse is None else mse[index] for mse in mse_by_scheme]
            sample = SampleFits(
                layout_index=layout_index,
                y=y,
                curves=pack_array(curves.predictions[index], item_size),
                coefficients=pack_array(curves.coefficients[index], item_size),
                squared_errors=pack_array(compute_squared_errors(y_pred, y), item_size),
                training_mse=pack_array(curves.training_mse[index]),
                validation_mse=[None if mse is None else pack_array(mse) for mse in sample_mse],
                best_degrees=[None if mse is None else find_best_index(mse) for mse in sample_mse],
            )
            samples.append(sample)
        return samples

    def _compute_validation_mse(self, targets: FloatArray, folds: Folds | str) -> FloatArray | None:
        if isinstance(folds, str):
            return None
        return compute_out_of_fold_errors(self.x, targets, PENALTIES, folds).mean(axis=-1)

    def _serialize_folds(self, folds: Folds | str) -> dict[str, Any]:
        if isinstance(folds, str):
            return {"unavailable_reason": folds}
        training_masks = None
        if folds.train_masks is not None:
            training_masks = folds.train_masks[:, self.displayed_indices].astype(int)
        return {
            "fold_count": len(folds),
            "fold_labels": folds.labels[0, self.displayed_indices],
            "training_masks": training_masks,
            "description": cast(Message, folds.reason).values["design"],
        }


def _try_make_folds(constraints: SplitConstraints, cv: str | int, seed: int) -> Folds | str:
    """Return the folds, or the reason why `cv` is unavailable."""
    if cv == "loo" and constraints.unit_count * constraints.row_count > MAX_LEAVE_ONE_OUT_ROWS**2:
        return Message("explorer-leave-one-out-too-large", row_count=constraints.row_count)
    try:
        return make_folds(constraints, cv, seed=seed, allow_singleton_classes=True)
    except InputError as error:
        return error.message
