"""Each candidate's loss on every validation row of a streamed table, summed by block."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.data.streaming.partitions import Partition
from unseen.evaluation.block_losses import BlockLosses
from unseen.evaluation.metrics import METRICS, Metric, TargetValues
from unseen.evaluation.metrics.losses import linearize_ratio
from unseen.evaluation.scoring import CandidateResult
from unseen.evaluation.streaming.fitting import predict_from_basis
from unseen.evaluation.streaming.statistics import StatisticsRequest, StreamedStatistics

ADDITIVE_METRICS = ("rmse", "mse", "mae", "r2", "log_loss")
"""The metrics that are functions of sums over rows."""
# A sum of squares this far below the products that it was computed from has lost too many digits.
_MAX_CANCELLATION = 1e6


@dataclass(frozen=True)
class StreamedLosses:
    """Weighted loss sums, of shape (n_models, n_cells).

    `validation_sums` are out of fold, and `training_sums` are of the fit on all rows.
    """

    statistics: StreamedStatistics
    metric: Metric
    validation_sums: FloatArray
    training_sums: FloatArray

    @classmethod
    def from_coefficients(
        cls, statistics: StreamedStatistics, metric: Metric, coefficients: FloatArray
    ) -> Self:
        """Score `StreamedFits.coefficients`: from the Gram matrices if possible, else in a pass."""
        summed_metric = "mse" if metric.name == "r2" else metric.name
        sums = None
        if summed_metric in ("mse", "rmse"):
            sums = _compute_squared_errors_from_grams(statistics, coefficients)
        if sums is None:
            shared = statistics.request, summed_metric, coefficients
            sums = statistics.passes.sum_partitions("scoring", _compute_partition_losses, shared)
        return cls(statistics, metric, validation_sums=sums[0], training_sums=sums[1])

    @property
    def block_weights(self) -> FloatArray:
        """The total weight of each block of validation rows."""
        return self._build_block_losses(self.validation_sums[0], self._cell_folds >= 0).weights

    def rescore_result(self, model_index: int, result: CandidateResult) -> CandidateResult:
        """Return `result`, scored on the sample, with its losses on the whole table instead."""
        cell_folds = self._cell_folds
        validation_sums = self.validation_sums[model_index]
        fold_losses = [
            self._build_block_losses(validation_sums, cell_folds == fold_index).means
            for fold_index in range(cell_folds.max() + 1)
        ]
        all_cells = np.ones(len(cell_folds), dtype=bool)
        training_losses = self._build_block_losses(self.training_sums[model_index], all_cells)
        return replace(
            result,
            loss_sums=self._build_block_losses(validation_sums, cell_folds >= 0).sums[None],
            training_loss=float(training_losses.means),
            fold_losses=np.array(fold_losses),
        )

    @property
    def _cell_folds(self) -> IntArray:
        """The fold that validates each cell, or -1 for none."""
        return np.array(self.statistics.request.scan.fold_rule.validation_folds)

    def _build_block_losses(self, loss_sums: FloatArray, cell_mask: BoolArray) -> BlockLosses:
        all_target_sums = self.statistics.cell_statistics.target_sums
        cell_mask = cell_mask & (all_target_sums[0] > 0)
        weights, target_sums, target_squares = all_target_sums[:, cell_mask]
        mean_losses = loss_sums[cell_mask] / weights
        if self.metric.name == "r2":
            mean = target_sums.sum() / weights.sum()
            baseline_losses = (target_squares - 2 * mean * target_sums) / weights + mean**2
            cell_target = TargetValues.from_arrays(mean_losses, weights)
            mean_losses = linearize_ratio(cell_target, mean_losses, baseline_losses)
        blocks = self.statistics.request.scan.fold_rule.cell_blocks[cell_mask]
        return BlockLosses.from_row_losses(mean_losses, weights, blocks)


def _compute_squared_errors_from_grams(
    statistics: StreamedStatistics, coefficients: FloatArray
) -> FloatArray | None:
    """Return sums of shape (2, n_models, n_cells), or None if they would be inaccurate.

    A squared error is a quadratic form in the cell's Gram matrix: O(p^2) per model and cell.
    """
    request = statistics.request
    if not request.has_cell_grams:
        return None
    grams = statistics.cell_statistics.grams
    residual_maps = np.insert(coefficients[:, :, 0], request.basis.size, -1, axis=2)
    residual_maps[:, :, 0] -= request.offset
    sums = np.zeros((2, residual_maps.shape[1], len(grams)))
    magnitudes = np.zeros_like(sums)
    for cell, fold_index in enumerate(request.scan.fold_rule.validation_folds):
        cell_maps = residual_maps[[fold_index, -1]]
        sums[:, :, cell] = np.einsum("smi,smi->sm", cell_maps @ grams[cell], cell_maps)
        magnitudes[:, :, cell] = (np.abs(cell_maps) @ np.sqrt(grams[cell].diagonal())) ** 2
    is_accurate = (_MAX_CANCELLATION * sums.sum(axis=2) > magnitudes.sum(axis=2)).all()
    return sums if is_accurate else None


def _compute_partition_losses(
    shared: tuple[StatisticsRequest, str, FloatArray], partition: Partition
) -> FloatArray:
    """Return the loss sums of one partition, of shape (2, n_models, n_cells)."""
    request, metric_name, coefficients = shared
    cell_folds = request.scan.fold_rule.validation_folds
    is_classification = bool(request.scan.classes)
    _, model_count, output_count, basis_size = coefficients.shape
    sums = np.zeros((2 * model_count, len(cell_folds)))
    for batch in request.scan.iter_segments(partition):
        # The out-of-fold models, followed by the models fitted on all rows.
        batch_coefficients = np.concatenate(coefficients[[cell_folds[batch.cells[0]], -1]])
        for chunk in batch.iter_chunks(max(basis_size, 2 * model_count * output_count)):
            target = TargetValues.from_arrays(chunk.data.y, chunk.data.sample_weight)
            values = request.basis.evaluate_rows(chunk.data.X)
            predictions = predict_from_basis(batch_coefficients, values, is_classification)
            row_losses = METRICS[metric_name].compute_row_losses(target, predictions)
            cell_losses = BlockLosses.from_row_losses(row_losses, target.sample_weight, chunk.cells)
            sums[:, np.unique(chunk.cells)] += cell_losses.sums
    return sums.reshape(2, model_count, -1)
