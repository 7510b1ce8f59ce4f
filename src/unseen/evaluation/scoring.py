"""Converts out-of-fold predictions to each candidate's losses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting import Fold, Folds
from unseen.data.splitting.deterministic_random import draw_permutation
from unseen.evaluation.block_losses import BlockLosses, find_best_decisions
from unseen.evaluation.candidate import Candidate, OutOfFoldPredictions
from unseen.evaluation.dataset import Dataset
from unseen.evaluation.metrics import Metric
from unseen.evaluation.thresholds import DecisionRule, generate_decision_rules
from unseen.messages import Message
from unseen.solvers.blocks import make_chunk_slices

_MAX_ROW_BLOCKS = 2000
_MAX_FOLD_SCORES = 200


@dataclass(frozen=True)
class CandidateResult:
    """One candidate's cross-validation result. Undefined losses are NaN.

    Attributes
    ----------
    candidate : Candidate
    decision : DecisionRule
        Its best decision rule, to which `training_loss` and `fold_losses` refer.
    route : str
        The fast path, or the fallback, that computed its predictions.
    failure : str or None
        Why it could not be validated.
    loss_sums : ndarray of shape (n_decisions, n_blocks)
    training_loss : float
    fold_losses : ndarray of shape (n_folds,) or None
        None if there are too many folds to list.
    predictions : ndarray
        Out of fold, for `OutOfFoldScorer.row_indices`.
    training_predictions : ndarray
        For `training_rows`, from a fit that included them.
    training_rows : ndarray
    pruned_after_folds : int or None
        If it was pruned, the number of folds that this result covers.
    """

    candidate: Candidate
    decision: DecisionRule
    route: str
    failure: str | None
    loss_sums: FloatArray
    training_loss: float
    fold_losses: FloatArray | None
    predictions: FloatArray
    training_predictions: FloatArray
    training_rows: IntArray
    pruned_after_folds: int | None = None

    @property
    def is_eligible(self) -> bool:
        """Whether it can still be selected."""
        return self.failure is None and self.pruned_after_folds is None


class OutOfFoldScorer:
    """Scores predictions for the concatenated validation rows of `folds`.

    Parameters
    ----------
    dataset : Dataset
    folds : sequence of Fold
    block_ids : ndarray of shape (n_rows,)
        Each row's independent block.
    metric : Metric

    Attributes
    ----------
    row_indices : ndarray of shape (n_predictions,)
        The dataset row of each prediction.
    target : TargetValues
        The targets of `row_indices`.
    decisions : list of DecisionRule
        The rules at which each candidate is scored.
    block_ids : ndarray of shape (n_predictions,)
        The independent block of each prediction.
    block_weights : ndarray of shape (n_blocks,)
    has_one_block : bool
        Whether all validated rows are in one group or period.
    """

    def __init__(
        self, dataset: Dataset, folds: Sequence[Fold], block_ids: IntArray, metric: Metric
    ):
        self.dataset = dataset
        self.folds = folds
        self.metric = metric
        self._dataset_block_ids = block_ids

        all_rows = np.arange(len(dataset))
        if isinstance(folds, Folds) and folds.is_row_wise_loo:
            self.row_indices = all_rows
            fold_sizes = [1] * len(dataset)
        else:
            validation_indices = [fold.validation_indices for fold in folds]
            self.row_indices = np.concatenate(validation_indices)
            fold_sizes = [len(indices) for indices in validation_indices]
        self.target = dataset.get_target_values(self.row_indices).with_fold_sizes(fold_sizes)
        has_few_folds = len(fold_sizes) <= _MAX_FOLD_SCORES
        self._fold_targets = self.target.split_by_fold() if has_few_folds else []

        self.block_ids = block_ids[self.row_indices]
        self.has_one_block = not np.ptp(self.block_ids)
        if self.has_one_block:  # One block has no variance, so random sets of rows replace it.
            permutation = draw_permutation(len(dataset), seed=0)
            self.block_ids = permutation[self.row_indices] % _MAX_ROW_BLOCKS
        self.block_weights = self._sum_by_block(np.zeros(len(self.row_indices))).weights
        self.decisions = generate_decision_rules(metric, dataset.get_target_values(all_rows))

    def restrict_to_folds(self, folds: Sequence[Fold]) -> OutOfFoldScorer:
        """Return a scorer of the same dataset for `folds`."""
        return OutOfFoldScorer(self.dataset, folds, self._dataset_block_ids, self.metric)

    def collect_block_losses(self, results: list[CandidateResult]) -> BlockLosses:
        """Stack the losses of `results` into shape (n_candidates, n_decisions, n_blocks)."""
        return BlockLosses(np.array([result.loss_sums for result in results]), self.block_weights)

    def compute_block_losses(self, predictions: Sequence[FloatArray]) -> BlockLosses:
        """Return shape (n_candidates, n_decisions, n_blocks). Later folds' rows are ignored."""
        row_count = len(self.row_indices)
        truncated = np.array([values[:row_count] for values in predictions])
        with np.errstate(all="ignore"):
            return BlockLosses(self._compute_loss_sums(truncated), self.block_weights)

    def score_candidates(
        self, candidates: list[Candidate], predictions: OutOfFoldPredictions
    ) -> list[CandidateResult]:
        """Return the result of each of `candidates`, in order."""
        values_per_candidate = len(self.row_indices) * len(self.decisions)
        results = []
        # A diverged or failed candidate may overflow. That is reported as its failure.
        with np.errstate(all="ignore"):
            for chunk in make_chunk_slices(len(candidates), values_per_candidate):
                results += self._score_chunk(chunk, candidates, predictions)
        return results

    def _score_chunk(
        self, chunk: slice, candidates: list[Candidate], predictions: OutOfFoldPredictions
    ) -> list[CandidateResult]:
        loss_sums = self._compute_loss_sums(predictions.validation[chunk])
        decision_indices = find_best_decisions(BlockLosses(loss_sums, self.block_weights).means)
        decisions = [self.decisions[index] for index in decision_indices]
        validation = self._apply_decisions(decisions, predictions.validation[chunk])
        training = self._apply_decisions(decisions, predictions.training[chunk])
        training_target = self.dataset.get_target_values(predictions.training_rows)
        training_losses = self.metric.compute_loss(training_target, training)
        fold_losses = np.array(
            [
                self.metric.compute_loss(fold_target, validation[:, rows])
                for rows, fold_target in self._fold_targets
            ]
        )

        results = []
        for offset, index in enumerate(range(len(candidates))[chunk]):
            failure = predictions.failures.get(index)
            has_finite_predictions = np.isfinite(predictions.validation[index]).all()
            has_finite_variance = np.isfinite(loss_sums[offset] ** 2).all()
            if not failure and not (has_finite_predictions and has_finite_variance):
                failure = Message("candidate-not-finite")
            has_training_loss = np.isfinite(predictions.training[index]).all()
            result = CandidateResult(
                candidate=candidates[index],
                decision=decisions[offset],
                route=predictions.routes[index],
                failure=failure or None,
                loss_sums=loss_sums[offset],
                training_loss=float(training_losses[offset]) if has_training_loss else np.nan,
                fold_losses=fold_losses[:, offset] if self._fold_targets else None,
                predictions=predictions.validation[index],
                training_predictions=predictions.training[index],
                training_rows=predictions.training_rows,
            )
            results.append(result)
        return results

    def _apply_decisions(
        self, decisions: list[DecisionRule], predictions: FloatArray
    ) -> FloatArray:
        """Convert each candidate's probabilities by its own rule, if the metric needs labels."""
        if self.metric.prediction_type != "labels":
            return predictions
        pairs = zip(decisions, predictions, strict=True)
        return np.array([decision.apply_thresholds(values) for decision, values in pairs])

    def _compute_loss_sums(self, predictions: FloatArray) -> FloatArray:
        sums_by_decision = []
        for decision in self.decisions:
            decided = decision.apply_thresholds(predictions)
            row_losses = self.metric.compute_row_losses(self.target, decided)
            sums_by_decision.append(self._sum_by_block(row_losses).sums)
        return np.stack(sums_by_decision, axis=1)

    def _sum_by_block(self, row_losses: FloatArray) -> BlockLosses:
        return BlockLosses.from_row_losses(row_losses, self.target.sample_weight, self.block_ids)
