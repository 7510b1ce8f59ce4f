"""The whole search, from a dataset and its folds to an unfitted selected pipeline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from unseen._typing import IntArray
from unseen.data.splitting import Folds
from unseen.estimators import Thresholded
from unseen.evaluation.block_losses import BlockLosses
from unseen.evaluation.dataset import Dataset
from unseen.evaluation.executor import Executor
from unseen.evaluation.metrics import Metric
from unseen.evaluation.scoring import CandidateResult, OutOfFoldScorer
from unseen.results import Estimate
from unseen.search.families import ModelFamily, SearchContext
from unseen.search.family_resolution import resolve_families
from unseen.search.generalization_estimate import (
    compute_generalization_estimate,
    is_better_than_baseline,
)
from unseen.search.leaderboard import Leaderboard, build_leaderboard
from unseen.search.scheduling.batch_evaluator import ExecutionContext
from unseen.search.scheduling.budget import TimeBudget
from unseen.search.selection_rule import RuleName, SelectionRule
from unseen.search.validation import ValidationResult, validate_families

type Validator = Callable[[OutOfFoldScorer], tuple[ValidationResult, OutOfFoldScorer]]
"""Evaluates the candidates, and returns them with the scorer by which to rank them."""

# Losses below this fraction of the baseline loss are rounding error.
_EXACT_FIT_FRACTION = 1e-20


@dataclass(frozen=True)
class SearchConfig:
    """What to search, and how to select.

    Attributes
    ----------
    metric : Metric
        The metric that ranks the candidates.
    families : sequence of ModelFamily or None
        The families to evaluate. By default, every built-in family that suits the dataset.
    degrees : sequence of int or None
        The polynomial degrees. By default, each family sizes its own.
    seed : int
        The seed of randomized estimators and of the estimate's resamples.
    rule : {"simplest", "lowest"}
        The one-standard-error rule, or the lowest validation loss.
    allow_ensemble : bool
        Whether an average of tied candidates may compete. It also requires
        `ExecutionContext.allow_pruning`, and time to refit the members.
    available_seconds : float
        The time budget by which families size their grids.
    """

    metric: Metric
    families: Sequence[ModelFamily] | None = None
    degrees: Sequence[int] | None = None
    seed: int = 0
    rule: RuleName = "simplest"
    allow_ensemble: bool = True
    available_seconds: float = inf


@dataclass(frozen=True, kw_only=True)
class SearchResult:
    """The outcome of `run_search`.

    Attributes
    ----------
    validation : ValidationResult
        Every candidate's result, including the ensemble's.
    leaderboard : Leaderboard
        The scores and the selection.
    scorer : OutOfFoldScorer
        The scorer that ranked the candidates.
    baseline_losses : BlockLosses
        Shape (1, n_decisions, n_blocks).
    baseline_loss_ratio : float
        The baseline's validation loss divided by the selected candidate's.
    estimate : Estimate
        The score on new rows, corrected for selection bias, with a 95% interval.
    beats_baseline : bool
        Whether the estimate is significantly better than the baseline.
    unfitted_pipeline : Pipeline
        The selected model. It takes the raw feature columns.
    """

    validation: ValidationResult
    leaderboard: Leaderboard
    scorer: OutOfFoldScorer
    baseline_losses: BlockLosses
    baseline_loss_ratio: float
    estimate: Estimate
    beats_baseline: bool
    unfitted_pipeline: Pipeline

    @property
    def selected(self) -> CandidateResult:
        """The result of the selected candidate."""
        return self.leaderboard.results[self.leaderboard.selected_index]


def run_search(
    dataset: Dataset,
    folds: Folds,
    config: SearchConfig,
    *,
    block_ids: IntArray,
    execution: ExecutionContext | None = None,
    validator: Validator | None = None,
) -> SearchResult:
    """Cross-validate the candidates, select one and estimate its generalization error.

    It does not access the disk, the test-set registry or the terminal. Caching and progress
    reporting happen only through the objects in `execution`.

    Parameters
    ----------
    dataset : Dataset
        The development rows.
    folds : Folds
        The cross-validation folds of `dataset`.
    config : SearchConfig
        The metric, the families and the selection rule.
    block_ids : ndarray of shape (n_rows,)
        Each row's independent block, from `assign_independent_blocks`.
    execution : ExecutionContext, optional
        By default: all cores, no time budget, and pruning unless `config.families` is given.
    validator : callable, optional
        Replaces the cross-validation of `config.families`, as streaming and feature search do.

    Returns
    -------
    SearchResult

    Raises
    ------
    InputError
        If a requested family is too large for the dataset, or if every candidate fails.
    """
    if execution is None:
        execution = ExecutionContext(
            executor=Executor(),
            budget=TimeBudget(None),
            progress=lambda stage, fraction: None,
            allow_pruning=config.families is None,
        )
    scorer = OutOfFoldScorer(dataset, folds, block_ids, config.metric)
    if validator is None:
        validation = _validate_configured_families(dataset, folds, config, scorer, execution)
    else:
        validation, scorer = validator(scorer)

    baseline_losses = scorer.collect_block_losses([validation.baseline])
    baseline_loss = baseline_losses.means.min()
    rule = SelectionRule(config.rule, tolerance=_EXACT_FIT_FRACTION * float(baseline_loss))
    budget = execution.budget
    has_time_for_ensemble = budget.get_remaining_seconds() > 2 * budget.refit_seconds
    allow_ensemble = config.allow_ensemble and execution.allow_pruning and has_time_for_ensemble
    leaderboard = build_leaderboard(validation.results, scorer, rule, allow_ensemble)

    estimate = compute_generalization_estimate(config.metric, leaderboard.selector, config.seed)
    selected_losses = leaderboard.selected_losses
    beats_baseline = is_better_than_baseline(
        config.metric, estimate, selected_losses, baseline_losses.select_best_decisions()[0]
    )
    selected = leaderboard.results[leaderboard.selected_index]
    return SearchResult(
        validation=replace(validation, results=leaderboard.results),
        leaderboard=leaderboard,
        scorer=scorer,
        baseline_losses=baseline_losses,
        baseline_loss_ratio=float(
            baseline_loss / np.maximum(selected_losses.means, rule.tolerance)
        ),
        estimate=estimate,
        beats_baseline=beats_baseline,
        unfitted_pipeline=_build_unfitted_pipeline(selected, dataset),
    )


def _validate_configured_families(
    dataset: Dataset,
    folds: Folds,
    config: SearchConfig,
    scorer: OutOfFoldScorer,
    execution: ExecutionContext,
) -> ValidationResult:
    context = SearchContext(
        dataset, config.metric, config.degrees, config.seed, config.available_seconds
    )
    if config.families is not None:
        return validate_families(list(config.families), context, folds, scorer, execution)
    families, skip_reasons = resolve_families([], context)
    validation = validate_families(families, context, folds, scorer, execution)
    return replace(validation, skipped=skip_reasons | validation.skipped)


def _build_unfitted_pipeline(result: CandidateResult, dataset: Dataset) -> Pipeline:
    *preprocessing_steps, (final_name, final_estimator) = result.candidate.steps
    thresholds = result.decision.thresholds
    if thresholds is not None and dataset.classes is not None:
        classes = dataset.classes.tolist()
        final_estimator = Thresholded(final_estimator, classes, thresholds.tolist())
    columns = result.candidate.columns or dataset.columns
    steps = [("columns", columns), *preprocessing_steps, (final_name, final_estimator)]
    return clone(Pipeline(steps))
