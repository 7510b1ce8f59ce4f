"""The learning curve: refits on subsets of the rows, each scored on rows outside its subset."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting import Fold, draw_nested_subsets
from unseen.data.splitting.deterministic_random import derive_seed
from unseen.diagnostics.bias_variance.context import DiagnosisContext
from unseen.evaluation.candidate import subsample_training_rows
from unseen.evaluation.metrics import Metric
from unseen.results import LearningCurve

_SIZE_COUNT = 3
_MAX_TRAIN_ROWS = 25_000
_MAX_SCORED_VALIDATION_ROWS = 1_500
_MAX_SCORED_TRAIN_ROWS = 500
_SEED_STREAM = "learning {repeat}"


class LearningPoint(NamedTuple):
    train_size: float
    train_loss: float
    validation_loss: float


class _Subset(NamedTuple):
    size_index: int
    train_indices: IntArray
    oof_indices: IntArray
    """The validation rows."""


class _RefitLosses(NamedTuple):
    train_size: int
    train_loss: float
    validation_loss: float
    full_model_loss: float
    """The out-of-fold loss of the diagnosed model on the same validation rows."""


def compute_learning_points(
    context: DiagnosisContext, repeat_count: int, min_train_size: int
) -> list[LearningPoint]:
    """Return losses by increasing training size. The last point is the model's own validation."""
    full_size = context.mean_train_size
    if context.has_time:
        used_folds = context.refit_folds[: repeat_count or 1]
        full_size = float(np.mean([len(fold.train_indices) for fold in used_folds]))
    points = [LearningPoint(full_size, context.result.training_loss, context.validation_loss)]
    subsets = [
        subset
        for repeat in range(repeat_count)
        for subset in _draw_subsets(context, repeat, min_train_size)
        if len(subset.train_indices) >= min_train_size
    ]
    if not subsets:
        return points

    folds = [_make_fold(context, subset) for subset in subsets]
    fold_predictions = context.refit_and_predict([context.result.candidate], folds)
    losses_by_size: list[list[_RefitLosses]] = [[] for _ in range(_SIZE_COUNT)]
    for subset, fold, (predictions,) in zip(subsets, folds, fold_predictions, strict=True):
        if np.isfinite(predictions).all():
            losses = _score_refit(context, fold, subset.oof_indices, predictions)
            losses_by_size[subset.size_index].append(losses)
    for refit_losses in filter(None, reversed(losses_by_size)):
        point = _average_refits(context.metric, refit_losses, context.validation_loss)
        if np.isfinite(point.validation_loss) and point.train_size < 0.9 * points[0].train_size:
            points.insert(0, point)
    return points


def build_learning_curve(metric: Metric, points: list[LearningPoint]) -> LearningCurve:
    """Convert the losses of `points` to scores, for the record."""

    def convert_to_score(loss: float) -> float | None:
        return float(metric.convert_to_score(max(loss, 0))) if np.isfinite(loss) else None

    return LearningCurve(
        rows=[round(point.train_size) for point in points],
        train=[convert_to_score(point.train_loss) for point in points],
        validation=[convert_to_score(point.validation_loss) for point in points],
    )


def _draw_subsets(context: DiagnosisContext, repeat: int, min_train_size: int) -> list[_Subset]:
    """Draw nested subsets of one fold's training rows: normally an eighth, a quarter and a half."""
    pool, validation_indices = context.refit_folds[repeat % len(context.refit_folds)]
    constraints = context.constraints.take_rows(pool)
    if constraints.classes is None:
        # A real sample is not stratified on a numeric target.
        constraints = replace(constraints, target=None)
    max_fraction = float(np.clip(_MAX_TRAIN_ROWS / len(pool), 1 / 8, 1 / 2))
    min_fraction = min(max(max_fraction / 4, min_train_size / len(pool)), 1)
    max_fraction = max(max_fraction, min_fraction**0.5)
    fractions = np.geomspace(min_fraction, max_fraction, _SIZE_COUNT).clip(max=1).tolist()
    seed = derive_seed(context.seed, _SEED_STREAM.format(repeat=repeat))
    subsets = []
    for size_index, pool_indices in enumerate(draw_nested_subsets(constraints, fractions, seed)):
        unseen_indices = validation_indices
        if not context.has_time:  # The unused training rows can validate the refit too.
            unseen_indices = np.concatenate([validation_indices, np.delete(pool, pool_indices)])
        oof_indices = np.sort(context.oof_index_by_row[unseen_indices])
        oof_indices = oof_indices[oof_indices >= 0]
        oof_indices = subsample_training_rows(oof_indices, _MAX_SCORED_VALIDATION_ROWS)
        subsets.append(_Subset(size_index, pool[pool_indices], oof_indices))
    return subsets


def _make_fold(context: DiagnosisContext, subset: _Subset) -> Fold:
    """Return a fold that predicts the validation rows, followed by a sample of training rows."""
    scored_train_indices = subsample_training_rows(subset.train_indices, _MAX_SCORED_TRAIN_ROWS)
    validation_indices = context.validated_rows[subset.oof_indices]
    return Fold(subset.train_indices, np.concatenate([validation_indices, scored_train_indices]))


def _score_refit(
    context: DiagnosisContext, fold: Fold, oof_indices: IntArray, predictions: FloatArray
) -> _RefitLosses:
    decision = context.result.decision
    validation_count = len(oof_indices)
    train_target = context.dataset.get_target_values(fold.validation_indices[validation_count:])
    train_predictions = decision.apply_thresholds(predictions[None, validation_count:])

    def compute_validation_loss(validation_predictions: FloatArray) -> float:
        losses = context.compute_metric_losses(oof_indices, validation_predictions, decision)
        return float(losses.means)

    return _RefitLosses(
        train_size=len(fold.train_indices),
        train_loss=context.metric.compute_loss(train_target, train_predictions)[0],
        validation_loss=compute_validation_loss(predictions[:validation_count]),
        full_model_loss=compute_validation_loss(context.result.predictions[oof_indices]),
    )


def _average_refits(
    metric: Metric, refit_losses: list[_RefitLosses], full_validation_loss: float
) -> LearningPoint:
    """Average refits of one size. Pairing each with the full model cancels the sampling noise."""
    train_sizes, train_losses, validation_losses, full_model_losses = np.array(refit_losses).T
    if metric.is_bounded or not (full_model_losses > 0).all():
        loss = full_validation_loss + np.mean(validation_losses - full_model_losses)
        loss = np.clip(loss, 0, 1 if metric.is_bounded else None)
    else:  # A geometric mean, so that one diverging refit does not dominate.
        loss = full_validation_loss * np.exp(np.mean(np.log(validation_losses / full_model_losses)))
    return LearningPoint(float(train_sizes.mean()), float(train_losses.mean()), float(loss))
