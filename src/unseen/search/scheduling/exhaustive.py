"""The policy that evaluates every candidate on every fold."""

from dataclasses import dataclass

from unseen.search.scheduling.base import CandidatesByFamily, ResultsByFamily, ScheduleResult
from unseen.search.scheduling.batch_evaluator import BatchEvaluator, EvaluationBatch


@dataclass(frozen=True)
class ExhaustiveScheduler:
    """Evaluates each family in one batch, on all folds."""

    evaluator: BatchEvaluator

    def evaluate_candidates(
        self,
        pending: CandidatesByFamily,
        completed: ResultsByFamily,
        *,
        is_interruptible: bool = False,
    ) -> ScheduleResult:
        results: ResultsByFamily = {}
        unit_seconds = 0.0
        for family, candidates in pending.items():
            batch = EvaluationBatch(
                family, candidates, self.evaluator.folds, is_interruptible=is_interruptible
            )
            predictions, unit_seconds = self.evaluator.evaluate_batch(batch)
            results[family] = self.evaluator.scorer.score_candidates(candidates, predictions)
        return ScheduleResult(results, unit_seconds)
