"""The policy that evaluates a few folds at a time, and prunes clearly worse candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from unseen.data.splitting import Fold, Folds
from unseen.evaluation.block_losses import BlockLosses
from unseen.evaluation.candidate import Candidate, OutOfFoldPredictions
from unseen.evaluation.scoring import CandidateResult, OutOfFoldScorer
from unseen.search.families import ModelFamily
from unseen.search.family_resolution import sort_by_complexity, sort_in_grid_order
from unseen.search.scheduling.base import CandidatesByFamily, ResultsByFamily, ScheduleResult
from unseen.search.scheduling.batch_evaluator import BatchEvaluator, EvaluationBatch
from unseen.search.scheduling.pruning import (
    compute_checkpoints,
    find_improving_paths,
    select_survivors,
)

# Later repeats validate the same rows again, but they can still change the ranking.
_MAX_VALIDATED_FRACTION = 0.9


@dataclass(frozen=True)
class RacingScheduler:
    """Evaluates all families in step, and prunes at each checkpoint."""

    evaluator: BatchEvaluator

    def evaluate_candidates(
        self,
        pending: CandidatesByFamily,
        completed: ResultsByFamily,
        *,
        is_interruptible: bool = False,
    ) -> ScheduleResult:
        return _Race(self.evaluator, completed, is_interruptible).run_stages(pending)


@dataclass
class _Trial:
    """A candidate's result on the folds so far. A completed one is compared but never pruned."""

    family: ModelFamily
    result: CandidateResult
    is_completed: bool = False


class _Race:
    """The state of one call of `RacingScheduler.evaluate_candidates`."""

    def __init__(
        self, evaluator: BatchEvaluator, completed: ResultsByFamily, is_interruptible: bool
    ):
        self._evaluator = evaluator
        self._is_interruptible = is_interruptible
        self._completed_trials = [
            _Trial(family, result, is_completed=True)
            for family, results in completed.items()
            for result in results
        ]
        self._trials: dict[ModelFamily, list[_Trial]] = {}
        self._unit_seconds = 0.0

    def run_stages(self, pending: CandidatesByFamily) -> ScheduleResult:
        folds = self._evaluator.folds
        full_scorer = self._evaluator.scorer
        for start, end in pairwise([0, *_get_checkpoints(folds)]):
            is_last_stage = end == len(folds)
            scorer = full_scorer if is_last_stage else full_scorer.restrict_to_folds(folds[:end])
            if start == 0:
                self._run_first_stage(pending, folds[:end], scorer)
            else:
                for family in self._trials:
                    self._extend_trials(family, folds[start:end], scorer)
            if not is_last_stage:
                self._prune_trials(scorer, fold_count=end)
        results = {
            family: [trial.result for trial in trials] for family, trials in self._trials.items()
        }
        return ScheduleResult(results, self._unit_seconds)

    def _run_first_stage(
        self, pending: CandidatesByFamily, folds: list[Fold], scorer: OutOfFoldScorer
    ) -> None:
        """Evaluate the cheap candidates, and then the costly ones on paths that still improve."""
        deferred: CandidatesByFamily = {}
        for family, grid in pending.items():
            # Under a time budget, the cheap candidates may have run in an earlier call.
            max_cost = 1 if grid[0].relative_cost <= 1 else np.inf
            initial = [candidate for candidate in grid if candidate.relative_cost <= max_cost]
            deferred[family] = [other for other in grid if other.relative_cost > max_cost]
            results = self._evaluate_new_candidates(family, initial, folds, scorer)
            self._trials[family] = [_Trial(family, result) for result in results]

        active_trials, losses = self._compare_active_trials(scorer)
        active = [trial.result.candidate for trial in active_trials]
        if losses is None:
            improving_keys = {candidate.path_key for candidate in active}
        else:
            improving_keys = find_improving_paths(active, losses)

        for family, grid in pending.items():
            promising = [other for other in deferred[family] if other.path_key in improving_keys]
            results = [trial.result for trial in self._trials[family]]
            results += self._evaluate_new_candidates(family, promising, folds, scorer)
            results = sort_in_grid_order(results, grid)
            self._trials[family] = [_Trial(family, result) for result in results]

    def _evaluate_new_candidates(
        self,
        family: ModelFamily,
        candidates: list[Candidate],
        folds: list[Fold],
        scorer: OutOfFoldScorer,
    ) -> list[CandidateResult]:
        if not candidates:
            return []
        predictions = self._predict(family, candidates, folds, return_train_predictions=True)
        return scorer.score_candidates(candidates, predictions)

    def _extend_trials(
        self, family: ModelFamily, folds: list[Fold], scorer: OutOfFoldScorer
    ) -> None:
        """Evaluate the family's surviving candidates on `folds`, and rescore all folds so far."""
        active_trials = [trial for trial in self._trials[family] if trial.result.is_eligible]
        if not active_trials:
            return
        earlier_results = [trial.result for trial in active_trials]
        candidates = [result.candidate for result in earlier_results]
        predictions = self._predict(family, candidates, folds, return_train_predictions=False)
        earlier_predictions = [result.predictions for result in earlier_results]
        combined = replace(
            predictions,
            validation=np.hstack([earlier_predictions, predictions.validation]),
            training=np.array([result.training_predictions for result in earlier_results]),
            training_rows=earlier_results[0].training_rows,
        )
        results = scorer.score_candidates(candidates, combined)
        for trial, result in zip(active_trials, results, strict=True):
            trial.result = result

    def _predict(
        self,
        family: ModelFamily,
        candidates: list[Candidate],
        folds: Sequence[Fold],
        *,
        return_train_predictions: bool,
    ) -> OutOfFoldPredictions:
        batch = EvaluationBatch(
            family,
            candidates,
            folds,
            return_train_predictions=return_train_predictions,
            is_interruptible=self._is_interruptible,
        )
        predictions, self._unit_seconds = self._evaluator.evaluate_batch(batch)
        return predictions

    def _compare_active_trials(
        self, scorer: OutOfFoldScorer
    ) -> tuple[list[_Trial], BlockLosses | None]:
        """Return the eligible trials from the simplest, and their losses if those can rank them."""
        pending_trials = [trial for trials in self._trials.values() for trial in trials]
        active_trials = sort_by_complexity(
            [
                trial
                for trial in self._completed_trials + pending_trials
                if trial.result.is_eligible
            ],
            lambda trial: (trial.family, trial.result.candidate),
        )
        # One group or period gives no evidence about the others.
        if not active_trials or scorer.has_one_block:
            return active_trials, None
        predictions = [trial.result.predictions for trial in active_trials]
        losses = scorer.compute_block_losses(predictions).select_best_decisions()
        # AUC is undefined on folds that lack a class.
        return active_trials, losses if np.isfinite(losses.sums).all() else None

    def _prune_trials(self, scorer: OutOfFoldScorer, fold_count: int) -> None:
        active_trials, losses = self._compare_active_trials(scorer)
        if losses is None:
            return
        folds_per_repeat = self._evaluator.folds.folds_per_repeat
        validated_fraction = min(fold_count / folds_per_repeat, _MAX_VALIDATED_FRACTION)
        candidates = [trial.result.candidate for trial in active_trials]
        survivor_mask = select_survivors(candidates, losses, validated_fraction)
        for trial, is_survivor in zip(active_trials, survivor_mask, strict=True):
            if not is_survivor and not trial.is_completed:
                trial.result = replace(trial.result, pruned_after_folds=fold_count)


def _get_checkpoints(folds: Folds) -> list[int]:
    # Early forward folds have few training rows, which would unfairly favor simple models.
    if folds.scheme != "kfold":
        return [len(folds)]
    return compute_checkpoints([len(fold.validation_indices) for fold in folds])
