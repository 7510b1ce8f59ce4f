"""Cross-validates every family's candidates under the applicable scheduling policy."""

import warnings
from collections import Counter
from dataclasses import dataclass, field

from sklearn.exceptions import ConvergenceWarning

from unseen.data.splitting import Folds
from unseen.evaluation.candidate import Candidate
from unseen.evaluation.least_squares import cross_validate_least_squares
from unseen.evaluation.scoring import CandidateResult, OutOfFoldScorer
from unseen.messages import Message
from unseen.search.families import BASELINE_FAMILY, ModelFamily, SearchContext, UserEstimatorFamily
from unseen.search.family_resolution import sort_by_complexity
from unseen.search.resource_limits import apply_resource_limits
from unseen.search.scheduling.base import CandidatesByFamily, ResultsByFamily, Scheduler
from unseen.search.scheduling.batch_evaluator import (
    BatchEvaluator,
    EvaluationBatch,
    ExecutionContext,
)
from unseen.search.scheduling.budget_scheduler import TimeBudgetScheduler
from unseen.search.scheduling.exhaustive import ExhaustiveScheduler
from unseen.search.scheduling.racing import RacingScheduler

_MAX_WARNING_SUMMARIES = 3
_MAX_WARNING_LENGTH = 160


@dataclass
class ValidationResult:
    """The cross-validation results of a search.

    Attributes
    ----------
    results : list of CandidateResult
        From the simplest candidate to the most flexible.
    baseline : CandidateResult
        The model that ignores the features, whether or not it is in `results`.
    skipped : dict of str to str
        Why a family was not evaluated, by name.
    notes : list of str
    """

    results: list[CandidateResult]
    baseline: CandidateResult
    skipped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def validate_families(
    families: list[ModelFamily],
    context: SearchContext,
    folds: Folds,
    scorer: OutOfFoldScorer,
    execution: ExecutionContext,
) -> ValidationResult:
    """Cross-validate and score the candidates of `families`.

    The baseline is always scored, but it competes only if it is in `families`.
    """
    candidates = {
        family: family.generate_candidates(context) for family in [BASELINE_FAMILY, *families]
    }
    candidates, skip_reasons = apply_resource_limits(
        candidates, context, folds, execution.executor.worker_count, execution.allow_pruning
    )
    candidate_count = sum(map(len, candidates.values()))
    evaluator = BatchEvaluator(context, folds, scorer, execution, candidate_count)
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")
        completed = _evaluate_cheap_families(candidates, evaluator)
        pending = {family: grid for family, grid in candidates.items() if family not in completed}
        # A user's estimator is compared on every fold, so it runs first and is never pruned.
        user_grids: dict[ModelFamily, list[Candidate]] = {
            family: grid
            for family, grid in pending.items()
            if execution.allow_pruning and isinstance(family, UserEstimatorFamily)
        }
        user_schedule = build_scheduler(evaluator, allow_pruning=False).evaluate_candidates(
            user_grids, completed
        )
        other_grids = {family: pending[family] for family in pending if family not in user_grids}
        schedule = build_scheduler(evaluator, execution.allow_pruning).evaluate_candidates(
            other_grids, completed
        )
    completed |= user_schedule.results | schedule.results

    pairs = [(family, result) for family in families for result in completed.get(family, [])]
    pairs = sort_by_complexity(pairs, lambda pair: (pair[0], pair[1].candidate))
    for family in pending:
        if family not in completed:
            skip_reasons[family.name] = Message("family-skipped-budget")
    notes = [*user_schedule.notes, *schedule.notes, *summarize_warnings(caught_warnings)]
    if scorer.has_one_block:
        notes.append(Message("single-validation-block"))
    return ValidationResult(
        results=[result for _, result in pairs],
        baseline=completed[BASELINE_FAMILY][0],
        skipped=skip_reasons,
        notes=notes,
    )


def build_scheduler(evaluator: BatchEvaluator, allow_pruning: bool) -> Scheduler:
    """Return the scheduling policy for `allow_pruning` and the evaluator's time budget."""
    execution = evaluator.execution
    scheduler: Scheduler = (
        RacingScheduler(evaluator) if allow_pruning else ExhaustiveScheduler(evaluator)
    )
    return TimeBudgetScheduler(evaluator, scheduler) if execution.budget.is_limited else scheduler


def summarize_warnings(caught_warnings: list[warnings.WarningMessage]) -> list[str]:
    """Return one note, with a count, for each of the most frequent warnings."""
    counts = Counter(map(_describe_warning, caught_warnings))
    return [
        Message("warnings-summary", count=count, warning=text)
        for text, count in counts.most_common(_MAX_WARNING_SUMMARIES)
    ]


def _describe_warning(warning: warnings.WarningMessage) -> str:
    if issubclass(warning.category, ConvergenceWarning):
        return Message("warning-not-converged")
    return " ".join(str(warning.message).split())[:_MAX_WARNING_LENGTH]


def _evaluate_cheap_families(
    candidates: CandidatesByFamily, evaluator: BatchEvaluator
) -> ResultsByFamily:
    """Evaluate the baseline and the least-squares families, which no policy prunes or skips."""
    least_squares = {
        family: grid
        for family, grid in candidates.items()
        if family.get_cross_validator(evaluator.context) is cross_validate_least_squares
    }
    completed = _evaluate_in_one_batch(least_squares, evaluator) if least_squares else {}
    if BASELINE_FAMILY not in completed:
        baseline_grid = candidates[BASELINE_FAMILY]
        completed |= _evaluate_in_one_batch({BASELINE_FAMILY: baseline_grid}, evaluator)
    return completed


def _evaluate_in_one_batch(
    candidates: CandidatesByFamily, evaluator: BatchEvaluator
) -> ResultsByFamily:
    """The families must have the same cross-validator, which shares its statistics among them."""
    combined = [candidate for grid in candidates.values() for candidate in grid]
    batch = EvaluationBatch(list(candidates)[-1], combined, evaluator.folds)
    predictions = evaluator.evaluate_batch(batch).predictions
    results = iter(evaluator.scorer.score_candidates(combined, predictions))
    return {family: [next(results) for _ in grid] for family, grid in candidates.items()}
