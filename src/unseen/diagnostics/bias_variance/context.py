"""The diagnosed model, with everything that its cross-validation has already produced."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting import Fold, Folds, SplitConstraints, assign_independent_blocks
from unseen.diagnostics.refit_folds import make_refit_folds
from unseen.estimators import PolynomialRegression
from unseen.evaluation.block_losses import BlockLosses
from unseen.evaluation.candidate import Candidate
from unseen.evaluation.cross_validation import cross_validate_pipelines
from unseen.evaluation.dataset import Dataset
from unseen.evaluation.executor import Executor, limit_threads
from unseen.evaluation.least_squares import refit_least_squares
from unseen.evaluation.metrics import Metric
from unseen.evaluation.scoring import CandidateResult, OutOfFoldScorer
from unseen.evaluation.thresholds import DecisionRule


@dataclass(frozen=True)
class DiagnosisContext:
    """The inputs of a diagnosis.

    An *OOF index* is an index into the out-of-fold predictions of the first repeat, which are
    concatenated in fold order.

    Attributes
    ----------
    result : CandidateResult
        The diagnosed candidate.
    fitted_pipeline : estimator
        Its pipeline, fitted on all rows.
    baseline : CandidateResult
    search_results : list of CandidateResult
        Every candidate that was validated with it.
    scorer : OutOfFoldScorer
    folds : Folds
    constraints : SplitConstraints
    executor : Executor
    seed : int
    oracle_predictions : ndarray of shape (n_rows[, n_classes]) or None
        The predictions of a perfect model, if a simulation provides them.
    """

    result: CandidateResult
    fitted_pipeline: Any
    baseline: CandidateResult
    search_results: list[CandidateResult]
    scorer: OutOfFoldScorer
    folds: Folds
    constraints: SplitConstraints
    executor: Executor = field(default_factory=Executor)
    seed: int = 0
    oracle_predictions: FloatArray | None = None

    @property
    def dataset(self) -> Dataset:
        return self.scorer.dataset

    @property
    def metric(self) -> Metric:
        return self.scorer.metric

    @property
    def has_time(self) -> bool:
        return self.constraints.timestamps is not None

    @property
    def predicts_labels_only(self) -> bool:
        """Whether the model is a classifier whose scores are not probabilities."""
        is_classifier = self.dataset.classes is not None
        return is_classifier and not hasattr(self.fitted_pipeline, "predict_proba")

    @cached_property
    def block_codes(self) -> IntArray:
        """The block of each row. The errors of different blocks are independent."""
        return assign_independent_blocks(self.constraints)

    @cached_property
    def validated_rows(self) -> IntArray:
        """The row index at each OOF index."""
        return self.scorer.row_indices[: np.count_nonzero(self.folds.labels[0] >= 0)]

    @cached_property
    def all_oof_indices(self) -> IntArray:
        return np.arange(len(self.validated_rows))

    @cached_property
    def oof_index_by_row(self) -> IntArray:
        """The OOF index of each row, or -1 if no fold validates it."""
        oof_indices = np.full(len(self.dataset), -1)
        oof_indices[self.validated_rows] = self.all_oof_indices
        return oof_indices

    @cached_property
    def refit_folds(self) -> list[Fold]:
        return make_refit_folds(self.folds)

    @cached_property
    def mean_train_size(self) -> float:
        """The mean number of training rows behind the out-of-fold predictions."""
        if self.folds.train_masks is not None:
            return float(self.folds.train_masks.sum(axis=1).mean())
        return len(self.dataset) - len(self.validated_rows) / self.folds.folds_per_repeat

    @cached_property
    def validation_loss(self) -> float:
        return self.get_validation_loss(self.result)

    @cached_property
    def baseline_loss(self) -> float:
        return self.get_validation_loss(self.baseline)

    def get_validation_loss(self, result: CandidateResult) -> float:
        """Return the validation loss of `result`, as in the leaderboard."""
        return float(self.scorer.collect_block_losses([result]).means.min())

    def compute_metric_losses(
        self, oof_indices: IntArray, predictions: FloatArray, decision: DecisionRule
    ) -> BlockLosses:
        """Return the metric's losses. `oof_indices` must be sorted, as AUC is computed per fold."""
        row_indices = self.validated_rows[oof_indices]
        target = self.dataset.get_target_values(row_indices)
        if self.metric.prediction_type == "ranks":
            fold_sizes = np.bincount(self.folds.labels[0][row_indices])
            target = target.with_fold_sizes(fold_sizes[fold_sizes > 0].tolist())
        thresholded = decision.apply_thresholds(predictions[None])
        (row_losses,) = self.metric.compute_row_losses(target, thresholded)
        block_codes = self.block_codes[row_indices]
        return BlockLosses.from_row_losses(row_losses, target.sample_weight, block_codes)

    def compute_squared_losses(self, oof_indices: IntArray, predictions: FloatArray) -> BlockLosses:
        """Return the squared errors, or the Brier scores of a classifier."""
        targets = self.encode_targets(self.validated_rows[oof_indices])
        return self.sum_by_block(oof_indices, self.compute_squared_distance(predictions, targets))

    def sum_by_block(self, oof_indices: IntArray, row_values: FloatArray) -> BlockLosses:
        """Return the weighted sums of `row_values` in each block."""
        row_indices = self.validated_rows[oof_indices]
        sample_weight = self.dataset.get_target_values(row_indices).sample_weight
        return BlockLosses.from_row_losses(row_values, sample_weight, self.block_codes[row_indices])

    def encode_targets(self, row_indices: IntArray) -> FloatArray:
        """Return the targets in the shape of predictions: numbers, or one-hot classes."""
        y = self.dataset.y[row_indices]
        classes = self.dataset.classes
        return y if classes is None else np.eye(len(classes))[y]

    def compute_squared_distance(self, first: FloatArray, second: FloatArray) -> FloatArray:
        """Return the squared distance per row. A binary probability is counted once."""
        squares = (first - second) ** 2
        classes = self.dataset.classes
        if classes is None:
            return squares
        return squares.sum(axis=-1) / (2 if len(classes) == 2 else 1)

    def harden_scores(self, predictions: FloatArray) -> FloatArray:
        """Return one-hot labels if the model's scores are not probabilities. NaN is preserved."""
        if not self.predicts_labels_only:
            return predictions
        one_hot = np.eye(predictions.shape[-1])[predictions.argmax(axis=-1)]
        return np.where(np.isfinite(predictions), one_hot, np.nan)

    def refit_and_predict(
        self, candidates: Sequence[Candidate], folds: Sequence[Fold]
    ) -> list[FloatArray]:
        """Return one array per fold, of shape (n_candidates, n_rows[, n_classes]).

        The predictions of a failed fit are NaN.
        """
        if all(map(is_least_squares, candidates)):
            with limit_threads(1):
                return refit_least_squares(candidates, self.dataset, folds)
        executor = replace(self.executor, return_train_predictions=False)
        predictions = cross_validate_pipelines(candidates, self.dataset, folds, executor).validation
        fold_ends = np.cumsum([len(fold.validation_indices) for fold in folds])
        return np.split(predictions, fold_ends[:-1], axis=1)


def is_least_squares(candidate: Candidate) -> bool:
    """Return whether `candidate` is a plain `PolynomialRegression`, which has a fast refit."""
    (_, first_step), *later_steps = candidate.steps
    is_polynomial = type(first_step) is PolynomialRegression
    return is_polynomial and not later_steps and candidate.columns is None
