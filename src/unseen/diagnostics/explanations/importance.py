"""Permutation importance: how much the validation score degrades when one column is shuffled."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting import Fold, Folds
from unseen.data.splitting.deterministic_random import derive_seed
from unseen.diagnostics.explanations.effects import EffectCurve, compute_effect_curve
from unseen.diagnostics.explanations.response import ModelResponse
from unseen.diagnostics.refit_folds import make_refit_folds
from unseen.estimators.fitting import expand_to_all_classes, fit_pipeline, predict_class_scores
from unseen.evaluation.block_losses import BlockLosses
from unseen.evaluation.candidate import subsample_training_rows
from unseen.evaluation.dataset import Dataset
from unseen.evaluation.metrics import Metric

_MAX_COLUMNS = 60
_MAX_PREDICTIONS = 40_000
_MAX_VALIDATION_ROWS = 2_000
_MAX_TRAIN_ROWS = 50_000
_MAX_PERMUTATIONS = 5
_MAX_EFFECT_CURVES = 6
_SEED_STREAM = "importance"


class ColumnImportance(NamedTuple):
    column: str
    score_degradation: float
    """How much worse the score gets, in the units of the metric."""
    standard_error: float


@dataclass(frozen=True)
class PermutationImportances:
    columns: list[ColumnImportance]
    """In decreasing order of importance."""
    row_count: int
    """The number of validation rows that were scored."""
    skipped_column_count: int
    """In a wide table, the columns least correlated with the predictions are not permuted."""
    effects: list[EffectCurve] = field(default_factory=list)
    """The curves of the most important columns."""


def compute_permutation_importance(
    unfitted_pipeline: Pipeline,
    dataset: Dataset,
    folds: Folds,
    block_codes: IntArray,
    metric: Metric,
    seed: int,
) -> PermutationImportances:
    """Refit `unfitted_pipeline` on a few folds and permute each column of their validation rows.

    Parameters
    ----------
    unfitted_pipeline : Pipeline
        Its first step is a `Columns` transformer. It is cloned for each fit.
    dataset : Dataset
    folds : Folds
    block_codes : ndarray of shape (n_rows,)
        Sets of rows with independent errors, from which standard errors are computed.
    metric : Metric
    seed : int
    """
    column_count = min(len(dataset.feature_names), _MAX_COLUMNS)
    if not column_count:
        return PermutationImportances([], row_count=0, skipped_column_count=0)
    max_validation_rows = min(_MAX_VALIDATION_ROWS, _MAX_PREDICTIONS // column_count)
    refit_folds = list(_subsample_folds(folds, max_validation_rows))
    row_indices = np.concatenate([fold.validation_indices for fold in refit_folds])
    fold_sizes = [len(fold.validation_indices) for fold in refit_folds]
    target = dataset.get_target_values(row_indices).with_fold_sizes(fold_sizes)
    affordable_permutations = _MAX_PREDICTIONS // (column_count * len(row_indices))
    permutation_count = int(np.clip(affordable_permutations, 1, _MAX_PERMUTATIONS))
    rng = np.random.default_rng(derive_seed(seed, _SEED_STREAM))

    importances = []
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        models = [_FoldModel(unfitted_pipeline, dataset, fold, metric) for fold in refit_folds]
        columns = models[0].select_correlated_columns(column_count)
        predictions = np.concatenate([model.predict_unpermuted() for model in models])
        original_row_losses = metric.compute_row_losses(target, predictions[None])[0]
        original_loss = float(target.average(original_row_losses))
        for column in columns:
            permuted = [model.predict_permuted(column, permutation_count, rng) for model in models]
            row_losses = metric.compute_row_losses(target, np.concatenate(permuted, axis=1))
            row_increases = row_losses.mean(axis=0) - original_row_losses
            loss_increase = BlockLosses.from_row_losses(
                row_increases, target.sample_weight, block_codes[row_indices]
            )
            importance = _convert_loss_increase(column, original_loss, loss_increase, metric)
            if np.isfinite(importance.score_degradation + importance.standard_error):
                importances.append(importance)
        importances.sort(key=lambda importance: -importance.score_degradation)
        leading_columns = [importance.column for importance in importances[:_MAX_EFFECT_CURVES]]
        effects = models[-1].compute_effect_curves(leading_columns)
    return PermutationImportances(
        importances,
        row_count=len(row_indices),
        skipped_column_count=len(dataset.feature_names) - column_count,
        effects=effects,
    )


def _convert_loss_increase(
    column: str, original_loss: float, loss_increase: BlockLosses, metric: Metric
) -> ColumnImportance:
    permuted_loss = max(original_loss + float(loss_increase.means), 0)
    score_change = metric.convert_to_score(permuted_loss) - metric.convert_to_score(original_loss)
    degradation = -score_change if metric.higher_is_better else score_change
    error = metric.convert_standard_error(permuted_loss, float(loss_increase.standard_errors))
    return ColumnImportance(column, float(degradation), error)


def _subsample_folds(folds: Folds, max_validation_rows: int) -> Iterator[Fold]:
    """Yield folds with at most `max_validation_rows` validation rows in total."""
    remaining_rows = max_validation_rows
    for train_indices, validation_indices in make_refit_folds(folds):
        yield Fold(
            subsample_training_rows(train_indices, _MAX_TRAIN_ROWS),
            subsample_training_rows(validation_indices, remaining_rows),
        )
        remaining_rows -= len(validation_indices)
        if remaining_rows < len(validation_indices) / 2:
            return


class _FoldModel:
    """A pipeline fitted on the training rows of `fold`, with that fold's validation rows."""

    def __init__(self, unfitted_pipeline: Pipeline, dataset: Dataset, fold: Fold, metric: Metric):
        self._dataset = dataset
        self._metric = metric
        train_indices, validation_indices = fold
        self._pipeline = clone(unfitted_pipeline)
        fit_pipeline(
            self._pipeline,
            dataset.frame[pl.Series(train_indices)],
            dataset.labels[train_indices],
            dataset.context.take_rows(train_indices),
        )
        self._frame = dataset.frame[pl.Series(validation_indices)]
        self._encoded = self._pipeline[0].encode_frame(self._frame)

    def predict_unpermuted(self) -> FloatArray:
        """Return predictions of shape (n_rows[, n_classes])."""
        return self._predict_encoded(self._encoded)

    def predict_permuted(
        self, column: str, permutation_count: int, rng: np.random.Generator
    ) -> FloatArray:
        """Return predictions of shape (permutation_count, n_rows[, n_classes])."""
        row_count = len(self._frame)
        source_rows = np.concatenate([rng.permutation(row_count) for _ in range(permutation_count)])
        if isinstance(self._encoded, np.ndarray):
            column_index = self._dataset.feature_names.index(column)
            encoded = np.tile(self._encoded, (permutation_count, 1))
            encoded[:, column_index] = self._encoded[source_rows, column_index]
        else:
            tiled_frame = pl.concat([self._frame] * permutation_count)
            permuted_frame = tiled_frame.with_columns(self._frame[column].gather(source_rows))
            encoded = self._pipeline[0].encode_frame(permuted_frame)
        predictions = self._predict_encoded(encoded)
        return predictions.reshape(permutation_count, -1, *predictions.shape[1:])

    def compute_effect_curves(self, columns: list[str]) -> list[EffectCurve]:
        """Return the curves of those `columns` that have one, over all development rows."""
        classes, positive_class = self._dataset.classes, self._dataset.positive_class
        label = None if classes is None or positive_class is None else classes[positive_class]
        response = ModelResponse(self._pipeline, label)
        curves = (compute_effect_curve(response, self._dataset.frame, name) for name in columns)
        return [curve for curve in curves if curve is not None]

    def select_correlated_columns(self, max_count: int) -> list[str]:
        """Return the `max_count` columns most correlated with the predictions."""
        columns = self._dataset.feature_names
        if len(columns) <= max_count:
            return columns
        predictions = self.predict_unpermuted().reshape(len(self._frame), -1)
        X = clone(self._dataset.columns).fit_frame(self._frame).encode_frame(self._frame)
        X = np.nan_to_num((X - np.nanmean(X, axis=0)) / np.nanstd(X, axis=0))
        covariances = np.abs(X.T @ (predictions - predictions.mean(axis=0))).max(axis=1)
        return [columns[index] for index in np.argsort(-covariances, kind="stable")[:max_count]]

    def _predict_encoded(self, encoded: Any) -> FloatArray:
        model = self._pipeline[1:]
        classes = self._dataset.classes
        if classes is None:
            return np.ravel(model.predict(encoded))
        if self._metric.prediction_type == "labels":
            return np.searchsorted(classes, model.predict(encoded))
        return expand_to_all_classes(predict_class_scores(model, encoded), model.classes_, classes)
