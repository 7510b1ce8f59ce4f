"""The subset scorer for any model, which refits it for each move and inner fold, in parallel."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import batched

import numpy as np
from sklearn.base import clone

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting import Fold
from unseen.evaluation.candidate import Candidate
from unseen.evaluation.cross_validation import cross_validate_pipelines
from unseen.evaluation.executor import Executor
from unseen.feature_selection.stepwise import toggle_feature
from unseen.feature_selection.subset_candidates import (
    generate_subset_candidates,
    restrict_to_subset,
)
from unseen.search.families import ModelFamily, SearchContext
from unseen.solvers.stepwise import Subset

# Each subset gets a copy of its columns, so only this many are in memory at a time.
_SUBSETS_PER_WORKER = 8


class RefitScorer:
    """A `SubsetScorer` by the squared error of values or probabilities, or absolute for MAE.

    `folds` hold positions in `train`.
    """

    def __init__(
        self,
        family: ModelFamily,
        context: SearchContext,
        train: IntArray,
        folds: Sequence[Fold],
        executor: Executor,
    ):
        self._family = family
        self._context = context
        self._executor = executor
        self._folds = [
            Fold(train[fold.train_indices], train[fold.validation_indices]) for fold in folds
        ]
        dataset = context.dataset
        row_indices = np.concatenate([fold.validation_indices for fold in self._folds])
        y = dataset.y[row_indices]
        self._target = dataset.get_target_values(row_indices)
        self._outputs = y[:, None] if dataset.classes is None else np.eye(len(dataset.classes))[y]
        baseline_predictions = self._outputs.mean(axis=0, keepdims=True)[None]
        self.baseline_loss = float(self._compute_losses(baseline_predictions)[0])
        self._loss_cache: dict[Subset, float] = {(): self.baseline_loss}

    def score_moves(self, selected: Subset, features: list[int]) -> FloatArray:
        subsets = [toggle_feature(selected, feature) for feature in features]
        unscored = [subset for subset in subsets if subset not in self._loss_cache]
        batch_size = _SUBSETS_PER_WORKER * self._executor.worker_count
        for batch in batched(unscored, batch_size, strict=False):
            candidates = [self._build_proxy_candidate(subset) for subset in batch]
            out_of_fold = cross_validate_pipelines(
                candidates, self._context.dataset, self._folds, self._executor
            )
            predictions = out_of_fold.validation.reshape(len(batch), *self._outputs.shape)
            self._loss_cache.update(
                zip(batch, self._compute_losses(predictions).tolist(), strict=True)
            )
        return np.array([self._loss_cache[subset] for subset in subsets])

    def _compute_losses(self, predictions: FloatArray) -> FloatArray:
        """Return the mean loss of `predictions`, of shape (n_subsets, n_rows, n_outputs)."""
        power = 1 if self._context.metric.name == "mae" else 2
        row_losses = (np.abs(predictions - self._outputs) ** power).sum(axis=2)
        return self._target.average(row_losses)

    def _build_proxy_candidate(self, subset: Subset) -> Candidate:
        """Return the middle candidate of the family's grid, which represents all of them."""
        subset_context = restrict_to_subset(self._context, subset)
        feature_names = self._context.dataset.feature_names
        grid = generate_subset_candidates(self._family, subset_context, feature_names)
        candidate = grid[(len(grid) - 1) // 2]
        if not self._family.subset_scoring_params:
            return candidate
        *transformers, (name, estimator) = candidate.steps
        cheap_estimator = clone(estimator).set_params(**self._family.subset_scoring_params)
        return replace(candidate, steps=[*transformers, (name, cheap_estimator)])
