"""Runs one proxy model's search on all rows, and again on each fold's training rows alone.

A candidate is then a model on "the k features that the search selects", and no row that validates
it has influenced that selection.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from time import monotonic

import numpy as np

from unseen._typing import IntArray
from unseen.data.splitting import Fold, Folds, SplitConstraints, make_folds
from unseen.evaluation.candidate import OutOfFoldPredictions, subsample_training_rows
from unseen.evaluation.cross_validation import cross_validate_pipelines
from unseen.evaluation.executor import Executor
from unseen.evaluation.scoring import CandidateResult, OutOfFoldScorer
from unseen.exceptions import InputError
from unseen.feature_selection.linear_fits import FoldOutcome, iter_linear_predictions
from unseen.feature_selection.proxy_models import ProxyModel
from unseen.feature_selection.stepwise import (
    MAX_STEPS_WITHOUT_IMPROVEMENT,
    SelectionPath,
    StepwiseSearch,
    SubsetScorer,
)
from unseen.feature_selection.subset_candidates import (
    FamilyCandidate,
    replace_candidate_subsets,
    restrict_to_subset,
)
from unseen.search.families import ModelFamily, SearchContext
from unseen.solvers.stepwise import Subset

# The search on all rows uses the study's own folds, unless there are more than this.
_MAX_REUSED_FOLDS = 100
_MIN_ROWS_FOR_FEWER_FOLDS = 2_000
_FEWER_FOLD_COUNT = 3
_MIN_ROWS_FOR_HOLDOUT = 10_000
_MIN_INITIAL_STEPS = 8
_ROWS_PER_INITIAL_STEP = 20
_MAX_SCORED_TRAINING_ROWS = 2_000


@dataclass(frozen=True)
class FeatureSearchResult:
    """The outcome of one proxy model's nested search.

    Attributes
    ----------
    proxy_model : ProxyModel
    path : SelectionPath
        The search on all rows, which gives the features of the final model.
    fold_subsets : list of dict
        For each fold, the subset that its own search selected at each size.
    results : list of (ModelFamily, CandidateResult)
    """

    proxy_model: ProxyModel
    path: SelectionPath
    fold_subsets: list[dict[int, Subset]]
    results: list[tuple[ModelFamily, CandidateResult]]


@dataclass
class NestedFeatureSearch:
    """Cross-validates a feature search together with the candidates that use it.

    Attributes
    ----------
    proxy_model : ProxyModel
    context : SearchContext
    constraints : SplitConstraints
        The inner folds obey them too.
    folds : Folds
    scorer : OutOfFoldScorer
    executor : Executor
        Its `on_progress` receives the completed fraction of the whole search.
    was_truncated : bool
        Whether the time budget ended the search early.
    """

    proxy_model: ProxyModel
    context: SearchContext
    constraints: SplitConstraints
    folds: Folds
    scorer: OutOfFoldScorer
    executor: Executor
    was_truncated: bool = False

    def run_search(
        self, stepwise_search: StepwiseSearch, get_remaining_seconds: Callable[[], float]
    ) -> FeatureSearchResult:
        """Search up to a size limit, and double the limit while the out-of-fold score improves.

        With many features and few rows, the search's own score keeps improving on noise, so it
        cannot decide when to stop.
        """
        step_count = max(_MIN_INITIAL_STEPS, len(self.context.dataset) // _ROWS_PER_INITIAL_STEP)
        size_limit = len(stepwise_search.forced_features) + step_count
        while True:
            start_time = monotonic()
            max_features = min(size_limit, stepwise_search.max_features)
            limited_search = replace(stepwise_search, max_features=max_features)
            result = self._run_limited_search(limited_search, get_remaining_seconds)
            is_exhaustive = (
                stepwise_search.direction == "backward"
                or size_limit >= stepwise_search.max_features
            )
            if is_exhaustive or not self._is_improving_at_limit(result, size_limit):
                return result
            if 2 * (monotonic() - start_time) > get_remaining_seconds():
                self.was_truncated = True
                return result
            size_limit *= 2

    def _is_improving_at_limit(self, search_result: FeatureSearchResult, size_limit: int) -> bool:
        eligible = [result for _, result in search_result.results if result.is_eligible]
        if not eligible or max(search_result.path.best_steps) < size_limit:
            return False
        mean_losses = self.scorer.collect_block_losses(eligible).means.min(axis=1)
        best_size = get_feature_count(eligible[int(mean_losses.argmin())])
        return best_size > size_limit - MAX_STEPS_WITHOUT_IMPROVEMENT

    def _run_limited_search(
        self, stepwise_search: StepwiseSearch, get_remaining_seconds: Callable[[], float]
    ) -> FeatureSearchResult:
        all_rows = np.arange(len(self.context.dataset))
        path = self._search_all_rows(stepwise_search, all_rows, get_remaining_seconds)
        family_candidates = self._generate_candidates(path)
        candidates = [candidate for _, candidate in family_candidates]
        if not any(map(self.proxy_model.covers_candidate, candidates)):
            return FeatureSearchResult(self.proxy_model, path, fold_subsets=[], results=[])

        fold_search = replace(stepwise_search, max_features=max(path.subsets))
        fold_subsets = []
        for stage, fold in enumerate(self.folds, start=1):
            inner_folds = self._make_inner_folds(fold.train_indices)
            subset_scorer = self._build_subset_scorer(fold.train_indices, inner_folds)
            fold_path = fold_search.find_path(subset_scorer, partial(self._report_progress, stage))
            fold_subsets.append(fold_path.subsets)

        training_fold = Fold(all_rows, subsample_training_rows(all_rows, _MAX_SCORED_TRAINING_ROWS))
        out_of_fold = self._predict_all_folds(
            family_candidates, [*fold_subsets, path.subsets], [*self.folds, training_fold]
        )
        families = [family for family, _ in family_candidates]
        scored = self.scorer.score_candidates(candidates, out_of_fold)
        results = list(zip(families, scored, strict=True))
        return FeatureSearchResult(self.proxy_model, path, fold_subsets, results)

    def _search_all_rows(
        self,
        stepwise_search: StepwiseSearch,
        all_rows: IntArray,
        get_remaining_seconds: Callable[[], float],
    ) -> SelectionPath:
        start_time = monotonic()
        reuses_folds = len(self.folds) <= _MAX_REUSED_FOLDS
        inner_folds = self.folds if reuses_folds else self._make_inner_folds(all_rows)
        subset_scorer = self._build_subset_scorer(all_rows, inner_folds)

        def should_stop(path: SelectionPath) -> bool:
            # Every fold has yet to search as far, and then to fit its subsets.
            required_seconds = 2 * len(self.folds) * (monotonic() - start_time)
            self.was_truncated |= required_seconds > get_remaining_seconds()
            return self.was_truncated or path.has_stalled(subset_scorer.baseline_loss)

        on_progress = partial(self._report_progress, 0)
        return stepwise_search.find_path(subset_scorer, on_progress, should_stop)

    def _generate_candidates(self, path: SelectionPath) -> list[FamilyCandidate]:
        feature_names = self.context.dataset.feature_names
        family_candidates = []
        for subset in path.subsets.values():
            subset_context = restrict_to_subset(self.context, subset)
            family_candidates += self.proxy_model.generate_candidates(subset_context, feature_names)
        return family_candidates

    def _build_subset_scorer(self, train: IntArray, inner_folds: Sequence[Fold]) -> SubsetScorer:
        return self.proxy_model.build_scorer(self.context, train, inner_folds, self._inner_executor)

    @cached_property
    def _inner_executor(self) -> Executor:
        """Reports no progress, and predicts only validation rows."""
        return replace(
            self.executor, on_progress=lambda fraction: None, return_train_predictions=False
        )

    def _report_progress(self, stage: int, stage_fraction: float) -> None:
        # Each fold, and the set of all rows, has one stage to search and one to fit.
        stage_count = 2 * (len(self.folds) + 1)
        self.executor.on_progress((stage + stage_fraction) / stage_count)

    def _make_inner_folds(self, train: IntArray) -> Sequence[Fold]:
        constraints = self.constraints.take_rows(train)
        cv: int | str
        if len(train) >= _MIN_ROWS_FOR_HOLDOUT:
            cv = "holdout"
        elif constraints.timestamps is not None:
            cv = "auto"
        elif len(train) >= _MIN_ROWS_FOR_FEWER_FOLDS:
            cv = min(_FEWER_FOLD_COUNT, constraints.unit_count)
        else:
            cv = min(self.proxy_model.inner_fold_count, constraints.unit_count)
        try:
            return make_folds(constraints, cv, seed=self.context.seed, allow_singleton_classes=True)
        except InputError:
            # One group or one timestamp cannot be split. The outer fold still validates the result.
            positions = np.arange(len(train))
            return [Fold(positions, positions)]

    def _predict_all_folds(
        self,
        family_candidates: list[FamilyCandidate],
        fold_subsets: list[dict[int, Subset]],
        folds: list[Fold],
    ) -> OutOfFoldPredictions:
        """Predict with each fold's own subsets. The last of `folds` gives the training error."""
        offsets = np.cumsum([0, *(len(fold.validation_indices) for fold in folds)])
        classes = self.context.dataset.classes
        output_shape = () if classes is None else classes.shape
        predictions = np.full((len(family_candidates), offsets[-1], *output_shape), np.nan)
        failures: dict[int, str] = {}
        for fold_index, (fold, subsets) in enumerate(zip(folds, fold_subsets, strict=True)):
            rows = slice(offsets[fold_index], offsets[fold_index + 1])
            for index, outcome in self._iter_fold_predictions(family_candidates, subsets, fold):
                if isinstance(outcome, str):
                    failures.setdefault(index, outcome)
                else:
                    predictions[index, rows] = outcome
            self._report_progress(len(folds) + fold_index, 1)
        routes = [self.proxy_model.route] * len(family_candidates)
        validation, training = np.split(predictions, [offsets[-2]], axis=1)
        training_rows = folds[-1].validation_indices
        return OutOfFoldPredictions(validation, training, training_rows, routes, failures)

    def _iter_fold_predictions(
        self, family_candidates: list[FamilyCandidate], subsets: dict[int, Subset], fold: Fold
    ) -> Iterator[tuple[int, FoldOutcome]]:
        dataset = self.context.dataset
        shared = {
            index: candidate
            for index, (family, candidate) in enumerate(family_candidates)
            if family.tags.shares_feature_search
        }
        yield from iter_linear_predictions(shared, subsets, dataset, fold)
        refit_indices = [index for index in range(len(family_candidates)) if index not in shared]
        if not refit_indices:
            return
        candidates = replace_candidate_subsets(
            [family_candidates[index] for index in refit_indices], self.context, subsets
        )
        out_of_fold = cross_validate_pipelines(candidates, dataset, [fold], self._inner_executor)
        for position, index in enumerate(refit_indices):
            yield index, out_of_fold.failures.get(position, out_of_fold.validation[position])


def get_feature_count(result: CandidateResult) -> int:
    """Return the subset size of a candidate of a feature search, or 0 for the baseline."""
    return result.candidate.params.get("features", 0)
