"""The table of scored candidates, and the selection among them."""

from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np

from unseen.evaluation.block_losses import BlockLosses
from unseen.evaluation.metrics import Metric
from unseen.evaluation.scoring import CandidateResult, OutOfFoldScorer
from unseen.exceptions import InputError
from unseen.messages import Message
from unseen.results import LeaderboardEntry
from unseen.search.ensemble import EnsembleSelector, build_ensemble_pool
from unseen.search.selection_rule import SelectionRule, Selector

_MAX_FAILURE_REASONS = 3


@dataclass(frozen=True, kw_only=True)
class Leaderboard:
    """Every candidate's scores, and the selected one.

    Attributes
    ----------
    entries : list of LeaderboardEntry
        From the simplest candidate to the most flexible. An ensemble is last.
    results : list of CandidateResult
        The result behind each entry.
    selector : Selector
        The selection procedure, on the eligible candidates only.
    selected_index : int
        An index into `entries` and `results`.
    selected_losses : BlockLosses
        The selected candidate's losses, shape (n_blocks,).
    reason : str
        Why it was selected.
    """

    entries: list[LeaderboardEntry]
    results: list[CandidateResult]
    selector: Selector
    selected_index: int
    selected_losses: BlockLosses
    reason: str


def build_leaderboard(
    results: list[CandidateResult],
    scorer: OutOfFoldScorer,
    rule: SelectionRule,
    allow_ensemble: bool = False,
) -> Leaderboard:
    """Tabulate the candidates' scores, and select one.

    Parameters
    ----------
    results : list of CandidateResult
        From the simplest candidate to the most flexible.
    scorer : OutOfFoldScorer
        The scorer of `results`.
    rule : SelectionRule
        How to select.
    allow_ensemble : bool, default=False
        Whether to add the average of tied candidates.

    Returns
    -------
    Leaderboard

    Raises
    ------
    InputError
        If no candidate is eligible.
    """
    if not any(result.is_eligible for result in results):
        raise InputError("all-candidates-failed", summary=summarize_failures(results))
    eligible_indices = [index for index, result in enumerate(results) if result.is_eligible]
    eligible_results = [results[index] for index in eligible_indices]
    pool = build_ensemble_pool(eligible_results, scorer, rule) if allow_ensemble else None
    if pool is not None:
        ensemble_result = pool.build_ensemble_result()
        eligible_indices.append(len(results))
        eligible_results = [*eligible_results, ensemble_result]
        results = [*results, ensemble_result]

    block_losses = scorer.collect_block_losses(eligible_results)
    family_names = [result.candidate.family for result in eligible_results]
    base_selector = rule.build_selector(block_losses, family_names)
    selector: Selector = base_selector if pool is None else EnsembleSelector(base_selector, pool)
    selection = selector.select_model()

    losses = block_losses.select_best_decisions()
    selected = eligible_results[selection.candidate_index]
    has_lowest_loss = selection.candidate_index == losses.means.argmin()
    return Leaderboard(
        entries=_build_entries(results, eligible_indices, losses, scorer, rule),
        results=results,
        selector=selector,
        selected_index=eligible_indices[selection.candidate_index],
        selected_losses=selection.losses,
        reason=_explain_selection(selected, bool(has_lowest_loss), rule, scorer.metric),
    )


def summarize_failures(results: list[CandidateResult]) -> str | None:
    """Return one message with the most common failure reasons, or None if nothing failed."""
    reason_counts = Counter(result.failure for result in results if result.failure)
    if not reason_counts:
        return None
    reasons = [
        Message("candidate-failure-count", count=count, reason=reason.rstrip("."))
        for reason, count in reason_counts.most_common(_MAX_FAILURE_REASONS)
    ]
    return Message(
        "candidates-failed",
        failed_count=reason_counts.total(),
        candidate_count=len(results),
        reasons="; ".join(reasons),
    )


def _explain_selection(
    selected: CandidateResult, has_lowest_loss: bool, rule: SelectionRule, metric: Metric
) -> str:
    if rule.name == "simplest" and selected.candidate.members:
        return Message("selected-ensemble")
    if rule.name == "lowest" or has_lowest_loss:
        return Message("selected-best-score", metric=metric.display_name)
    return Message("selected-within-standard-error")


def _build_entries(
    results: list[CandidateResult],
    eligible_indices: list[int],
    losses: BlockLosses,
    scorer: OutOfFoldScorer,
    rule: SelectionRule,
) -> list[LeaderboardEntry]:
    """`losses` has shape (n_eligible, n_blocks)."""
    metric = scorer.metric
    entries = [_build_entry(result, metric, rule.tolerance) for result in results]
    tied_mask = rule.find_tied_candidates(losses)
    for index, loss, standard_error, is_tied in zip(
        eligible_indices, losses.means, losses.standard_errors, tied_mask, strict=True
    ):
        entry = entries[index]
        entry["validation"] = _convert_to_score(metric, loss, rule.tolerance)
        entry["se"] = float(metric.convert_standard_error(loss, standard_error))
        entry["tied"] = bool(is_tied)
    get_partial_scorer = cache(lambda count: scorer.restrict_to_folds(scorer.folds[:count]))
    for index, result in enumerate(results):
        if fold_count := result.pruned_after_folds:
            loss = _compute_partial_loss(result, get_partial_scorer(fold_count))
            entries[index]["partial_validation"] = _convert_to_score(metric, loss, rule.tolerance)
            entries[index]["partial_folds"] = fold_count
    return entries


def _build_entry(result: CandidateResult, metric: Metric, tolerance: float) -> LeaderboardEntry:
    entry = LeaderboardEntry(
        family=result.candidate.family,
        params=result.candidate.params | result.decision.params,
        train=_convert_to_score(metric, result.training_loss, tolerance),
        validation=None,
        se=None,
        tied=False,
        route=result.route,
    )
    if result.failure:
        entry["reason"] = result.failure
    elif result.pruned_after_folds:
        entry["reason"] = Message("candidate-pruned", fold_count=result.pruned_after_folds)
    elif result.fold_losses is not None:
        scores = metric.convert_to_score(result.fold_losses).tolist()
        entry["fold_scores"] = [score if abs(score) < np.inf else None for score in scores]
    return entry


def _compute_partial_loss(result: CandidateResult, partial_scorer: OutOfFoldScorer) -> float:
    return float(partial_scorer.compute_block_losses([result.predictions]).means.min())


def _convert_to_score(metric: Metric, loss: float, tolerance: float) -> float | None:
    """Return None for a non-finite `loss`, and treat one within `tolerance` as zero."""
    if not np.isfinite(loss):
        return None
    return float(metric.convert_to_score(loss if loss > tolerance else 0.0))
