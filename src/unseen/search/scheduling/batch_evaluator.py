"""Runs the batches that a scheduler requests, and reports their progress and duration."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from math import ceil
from typing import Any, NamedTuple

from unseen.data.splitting import Fold, Folds
from unseen.evaluation.candidate import Candidate, OutOfFoldPredictions
from unseen.evaluation.executor import Executor, ProgressCallback
from unseen.evaluation.least_squares import cross_validate_least_squares
from unseen.evaluation.scoring import OutOfFoldScorer
from unseen.search.families import ModelFamily, SearchContext
from unseen.search.scheduling.budget import TimeBudget


@dataclass(frozen=True)
class ExecutionContext:
    """How a search is run.

    Attributes
    ----------
    executor : Executor
        The threads or cluster, and the prediction cache.
    budget : TimeBudget
        The time limit, and the clock.
    progress : callable
        Called with the name of the current stage and the completed fraction.
    allow_pruning : bool
        Whether weak candidates may stop early. It is false if the user named the models.
    """

    executor: Executor
    budget: TimeBudget
    progress: ProgressCallback
    allow_pruning: bool


@dataclass(frozen=True)
class EvaluationBatch:
    """Candidates to evaluate on some folds.

    Attributes
    ----------
    family : ModelFamily
        Provides the cross-validator, and the name in progress reports.
    candidates : list of Candidate
    folds : sequence of Fold
    return_train_predictions : bool
        Only a candidate's first batch needs predictions for training rows.
    is_interruptible : bool
        Whether to raise `BudgetExceededError` instead of exceeding the time budget.
    """

    family: ModelFamily
    candidates: list[Candidate]
    folds: Sequence[Fold]
    _: KW_ONLY
    return_train_predictions: bool = True
    is_interruptible: bool = False


class BatchResult(NamedTuple):
    """A batch's predictions, and its seconds per parallel round at a relative cost of 1.

    A parallel round is as many folds as the executor runs at the same time.
    """

    predictions: OutOfFoldPredictions
    unit_seconds: float


class BatchEvaluator:
    """Evaluates the batches of one search. `candidate_count` is the total for progress reports."""

    def __init__(
        self,
        context: SearchContext,
        folds: Folds,
        scorer: OutOfFoldScorer,
        execution: ExecutionContext,
        candidate_count: int,
    ):
        self.context = context
        self.folds = folds
        self.scorer = scorer
        self.execution = execution
        self._completed_fit_count = 0
        self._total_fit_count = candidate_count * len(folds)

    def count_parallel_rounds(self, fold_count: int) -> int:
        """Return the number of sequential rounds that `fold_count` folds take."""
        return ceil(fold_count / self.execution.executor.slot_count)

    def evaluate_batch(self, batch: EvaluationBatch) -> BatchResult:
        """Compute the out-of-fold predictions of `batch`, and time it."""
        budget = self.execution.budget
        fit_count = len(batch.folds) * len(batch.candidates)

        def report_progress(batch_fraction: float) -> None:
            completed_count = self._completed_fit_count + batch_fraction * fit_count
            self.execution.progress(batch.family.name, completed_count / self._total_fit_count)
            if batch.is_interruptible and batch_fraction < 1:
                budget.raise_if_exceeded()

        report_progress(0)
        start_time = budget.clock()
        executor = replace(
            self.execution.executor,
            on_progress=report_progress,
            return_train_predictions=batch.return_train_predictions,
        )
        predictions = self._cross_validate(batch.family, batch.candidates, batch.folds, executor)
        elapsed_seconds = budget.clock() - start_time
        self._completed_fit_count += fit_count
        max_cost = max(candidate.relative_cost for candidate in batch.candidates)
        work_units = self.count_parallel_rounds(len(batch.folds)) * max_cost
        return BatchResult(predictions, elapsed_seconds / work_units)

    def run_trial_fit(self, family: ModelFamily, candidates: list[Candidate], fold: Fold) -> None:
        """Run one parallel round of copies of `fold` without the cache, for the caller to time."""
        executor = replace(self.execution.executor, cache=None, return_train_predictions=False)
        copy_count = min(executor.slot_count, len(self.folds))
        self._cross_validate(family, candidates, [fold] * copy_count, executor)

    def _cross_validate(
        self, family: ModelFamily, candidates: list[Candidate], folds: Any, executor: Executor
    ) -> OutOfFoldPredictions:
        cross_validator = family.get_cross_validator(self.context)
        dataset = self.context.dataset
        compute = partial(cross_validator, candidates, dataset, folds, executor)
        # Least-squares fits all finish together, so they are cached as one batch.
        if cross_validator is cross_validate_least_squares and executor.cache is not None:
            return executor.cache.get_or_compute_batch(compute, dataset, candidates, folds)
        return compute()
