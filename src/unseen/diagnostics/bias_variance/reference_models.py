"""The models that the diagnosed model is compared with."""

from dataclasses import dataclass

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting import Fold
from unseen.diagnostics.bias_variance.context import DiagnosisContext
from unseen.evaluation.candidate import Candidate, subsample_training_rows
from unseen.evaluation.scoring import CandidateResult
from unseen.evaluation.thresholds import DecisionRule
from unseen.results import Params
from unseen.search.families import FAMILIES, ModelFamily, SearchContext

_ORACLE_FAMILY = "the known truth"  # Stored in records.
_TARGET_VALIDATION_ROWS = 750
_MAX_VALIDATION_ROWS = 3_000
# Reference models should cost little next to a search that was narrowed for speed.
_MIN_TRAIN_ROWS = 1_000
_MAX_TRAIN_ROWS = 20_000
_MAX_TRAIN_CELLS = 200_000


@dataclass(frozen=True, kw_only=True)
class ComparisonModel:
    """A model's `predictions` for the rows at `oof_indices`."""

    family: str
    params: Params
    oof_indices: IntArray
    predictions: FloatArray
    decision: DecisionRule
    loss: float
    """Comparable with the losses in the leaderboard."""

    @property
    def is_oracle(self) -> bool:
        return self.family == _ORACLE_FAMILY


def collect_searched_models(context: DiagnosisContext) -> list[ComparisonModel]:
    """Return the diagnosed model, followed by the best candidate of each searched family."""
    eligible_results = [result for result in context.search_results if result.is_eligible]
    worst_first = sorted(
        eligible_results, key=lambda result: result.loss_sums.sum(axis=-1).min(), reverse=True
    )
    best_by_family = {result.candidate.family: result for result in worst_first}
    others = [result for result in best_by_family.values() if result is not context.result]
    return [_convert_search_result(context, result) for result in (context.result, *others)]


def fit_reference_models(context: DiagnosisContext) -> list[ComparisonModel]:
    """Return, for each family, the best of its reference candidates that the search omitted."""
    folds = _make_reference_folds(context)
    row_indices = np.concatenate([fold.validation_indices for fold in folds])
    oof_indices = context.oof_index_by_row[row_indices]
    order = np.argsort(oof_indices)
    oof_indices = oof_indices[order]
    references = []
    for family in FAMILIES.values():
        candidates = _generate_unsearched_candidates(context, family)
        if not candidates:
            continue
        fold_predictions = context.refit_and_predict(candidates, folds)
        candidate_predictions = np.concatenate(fold_predictions, axis=1)[:, order]
        models = [
            _score_reference(context, candidate.family, candidate.params, oof_indices, predictions)
            for candidate, predictions in zip(candidates, candidate_predictions, strict=True)
            if np.isfinite(predictions).all()
        ]
        if finite_models := [model for model in models if np.isfinite(model.loss)]:
            references.append(min(finite_models, key=lambda model: model.loss))
    return references


def score_oracle(context: DiagnosisContext) -> ComparisonModel | None:
    """Return `context.oracle_predictions` as a model, or None if they were not given."""
    if context.oracle_predictions is None:
        return None
    predictions = context.oracle_predictions[context.validated_rows]
    return _score_reference(context, _ORACLE_FAMILY, {}, context.all_oof_indices, predictions)


def _convert_search_result(context: DiagnosisContext, result: CandidateResult) -> ComparisonModel:
    return ComparisonModel(
        family=result.candidate.family,
        params=result.candidate.params | result.decision.params,
        oof_indices=context.all_oof_indices,
        predictions=result.predictions[: len(context.all_oof_indices)],
        decision=result.decision,
        loss=context.get_validation_loss(result),
    )


def _score_reference(
    context: DiagnosisContext,
    family: str,
    params: Params,
    oof_indices: IntArray,
    predictions: FloatArray,
) -> ComparisonModel:
    decisions = context.scorer.decisions
    losses = [
        float(context.compute_metric_losses(oof_indices, predictions, decision).means)
        for decision in decisions
    ]
    best_index = int(np.argmin(losses))
    # These rows may be easier or harder than the rest. The better of the diagnosed model and the
    # baseline measures that most stably.
    anchor = min(context.result, context.baseline, key=context.get_validation_loss)
    anchor_losses = context.compute_metric_losses(
        oof_indices, anchor.predictions[oof_indices], anchor.decision
    )
    subset_loss = float(anchor_losses.means)
    scale = context.get_validation_loss(anchor) / subset_loss if subset_loss > 0 else 1
    return ComparisonModel(
        family=family,
        params=params | decisions[best_index].params,
        oof_indices=oof_indices,
        predictions=predictions,
        decision=decisions[best_index],
        loss=losses[best_index] * scale,
    )


def _make_reference_folds(context: DiagnosisContext) -> list[Fold]:
    cumulative_sizes = np.cumsum([len(fold.validation_indices) for fold in context.refit_folds])
    fold_count = np.searchsorted(cumulative_sizes, _TARGET_VALIDATION_ROWS) + 1
    row_budget = _MAX_TRAIN_CELLS / max(len(context.dataset.feature_names), 1)
    max_train_rows = int(np.clip(row_budget, _MIN_TRAIN_ROWS, _MAX_TRAIN_ROWS))
    return [
        Fold(
            subsample_training_rows(train_indices, max_train_rows),
            subsample_training_rows(validation_indices, _MAX_VALIDATION_ROWS),
        )
        for train_indices, validation_indices in context.refit_folds[:fold_count]
    ]


def _generate_unsearched_candidates(
    context: DiagnosisContext, family: ModelFamily
) -> list[Candidate]:
    """Return the reference candidates of `family`, except at the degrees already searched."""
    searched_degrees = {
        result.candidate.params.get("degree")
        for result in context.search_results
        if result.candidate.family == family.name
    }
    search_context = SearchContext(context.dataset, context.metric, seed=context.seed)
    return [
        candidate
        for candidate in family.generate_reference_candidates(search_context)
        if candidate.params.get("degree") not in searched_degrees
    ]
