"""The policy that evaluates only what a time budget allows."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from unseen.evaluation.candidate import Candidate
from unseen.evaluation.scoring import CandidateResult
from unseen.messages import Message
from unseen.search.families import ModelFamily
from unseen.search.family_resolution import sort_in_grid_order
from unseen.search.scheduling.base import (
    CandidatesByFamily,
    ResultsByFamily,
    Scheduler,
    ScheduleResult,
)
from unseen.search.scheduling.batch_evaluator import BatchEvaluator
from unseen.search.scheduling.budget import BudgetExceededError, TimeBudget


@dataclass(frozen=True)
class TimeBudgetScheduler:
    """Runs families by priority, and finishes each batch before it starts the next.

    It never raises `BudgetExceededError`: an interrupted batch is omitted from the results.

    Attributes
    ----------
    evaluator : BatchEvaluator
    batch_scheduler : Scheduler
        Evaluates the candidates that are forecast to fit in the budget.
    """

    evaluator: BatchEvaluator
    batch_scheduler: Scheduler

    @property
    def _budget(self) -> TimeBudget:
        return self.evaluator.execution.budget

    def evaluate_candidates(
        self,
        pending: CandidatesByFamily,
        completed: ResultsByFamily,
        *,
        is_interruptible: bool = False,
    ) -> ScheduleResult:
        completed = dict(completed)
        notes: list[str] = []
        context = self.evaluator.context
        for family in sorted(pending, key=lambda family: family.get_priority(context)):
            grid = pending[family]
            batches = family.group_into_batches(grid)
            finished_batch_count = 0
            for batch in batches:
                with suppress(BudgetExceededError):
                    if self._evaluate_batch(family, batch, completed):
                        finished_batch_count += 1
            if not completed.get(family):
                continue
            completed[family] = sort_in_grid_order(completed[family], grid)
            if finished_batch_count < len(batches):
                note = Message(
                    "budget-truncated-family",
                    family=family.name,
                    evaluated_count=len(completed[family]),
                    candidate_count=len(grid),
                )
                notes.append(note)
        results = {family: completed[family] for family in pending if family in completed}
        return ScheduleResult(results, notes=notes)

    def _evaluate_batch(
        self, family: ModelFamily, batch: list[Candidate], completed: ResultsByFamily
    ) -> bool:
        """Evaluate what the forecast allows, and then what the measured time allows too.

        Adds the results to `completed`. Returns False if the budget truncated the batch.
        """
        candidates = self._select_by_trial_fits(family, batch, _has_only_baseline(completed))
        if _has_only_baseline(completed) and not self.evaluator.execution.allow_pruning:
            # The baseline may not be competing, and some model has to be selected.
            candidates = candidates or batch[:1]
        while candidates:
            schedule = self.batch_scheduler.evaluate_candidates(
                {family: candidates}, completed, is_interruptible=not _has_only_baseline(completed)
            )
            results = schedule.results[family]
            completed[family] = [*completed.get(family, []), *results]
            eligible_results = [result for result in results if result.is_eligible]
            if eligible_results:
                max_cost = max(result.candidate.relative_cost for result in eligible_results)
                self._budget.reserve_refit_time(schedule.unit_seconds * max_cost)

            last = candidates[-1]
            costlier = [other for other in batch if other.relative_cost > last.relative_cost]
            if last is batch[-1] or (costlier and self._has_passed_minimum(last, eligible_results)):
                return True
            candidates = self._select_affordable(
                costlier, schedule.unit_seconds, _has_only_baseline(completed)
            )
        return False

    def _has_passed_minimum(self, last: Candidate, results: list[CandidateResult]) -> bool:
        """Return whether a cheaper candidate than `last` is best, so that the path may stop."""
        if not (self.evaluator.execution.allow_pruning and results):
            return False
        best = min(results, key=lambda result: result.loss_sums.sum(axis=1).min())
        return best.candidate is not last

    def _select_by_trial_fits(
        self, family: ModelFamily, batch: list[Candidate], is_first_model: bool
    ) -> list[Candidate]:
        """Return the affordable part. If all cost the same and too much, try the simpler half."""
        while batch and self._budget.has_time_for_trial(is_first_model):
            min_cost = min(candidate.relative_cost for candidate in batch)
            cheapest = [candidate for candidate in batch if candidate.relative_cost == min_cost]
            run_trial = partial(self.evaluator.run_trial_fit, family, cheapest)
            for seconds in self._budget.iter_forecasts(self.evaluator.folds[-1], run_trial):
                if affordable := self._select_affordable(batch, seconds / min_cost, is_first_model):
                    return affordable
            batch = batch[: len(batch) // 2] if len(cheapest) == len(batch) else []
        return []

    def _select_affordable(
        self, candidates: list[Candidate], unit_seconds: float, is_first_model: bool
    ) -> list[Candidate]:
        round_count = self.evaluator.count_parallel_rounds(len(self.evaluator.folds))
        max_cost = self._budget.get_max_relative_cost(round_count, unit_seconds, is_first_model)
        return [candidate for candidate in candidates if candidate.relative_cost <= max_cost]


def _has_only_baseline(completed: ResultsByFamily) -> bool:
    return all(family.tags.is_baseline for family in completed)
