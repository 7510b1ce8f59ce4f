"""Out-of-fold predictions of any pipelines. Equal preprocessing is fitted once per fold."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unseen._typing import FloatArray
from unseen.data.splitting import Fold
from unseen.estimators import Columns, Encoder
from unseen.estimators.fitting import (
    FoldContext,
    convert_to_class_scores,
    expand_to_all_classes,
    get_response_method,
)
from unseen.evaluation.candidate import Candidate, OutOfFoldPredictions, subsample_training_rows
from unseen.evaluation.dataset import Dataset
from unseen.evaluation.executor import Executor
from unseen.evaluation.fast_paths import REFIT, PredictFunction, group_by_fast_path, make_cache_key
from unseen.evaluation.fold_evaluator import EstimatorGroup, FoldEvaluator, PreprocessedFold
from unseen.evaluation.pipeline_steps import group_by_preprocessing
from unseen.messages import Message

# Lower than for least squares, because neighbours and kernels are slow to predict.
_MAX_TRAINING_ROWS_SCORED = 2_000
# Below this, a cluster gains more from smaller tasks than from shared preprocessing.
_MIN_TASKS_PER_WORKER = 16
_MAX_ERROR_LENGTH = 200

type _Outcome = tuple[int, FloatArray | str]
"""A candidate's index, and its predictions or its error message."""


@dataclass(frozen=True)
class _Branch:
    """Candidates that differ only in their final estimator."""

    transformers: list[Any]
    estimators: dict[int, Any]
    refit_indices: frozenset[int] = frozenset()
    """The candidates whose fast path failed verification."""

    def make_groups(self) -> list[EstimatorGroup]:
        # Groups hold closures, so a cluster worker receives the branch and rebuilds them.
        groups = []
        for fast_path, indices in group_by_fast_path(self.estimators):
            estimators = {index: self.estimators[index] for index in indices}
            if self.refit_indices.isdisjoint(indices):
                groups.append(EstimatorGroup(fast_path, estimators))
            else:
                groups += [EstimatorGroup(REFIT, {index: estimators[index]}) for index in indices]
        return groups


class _Batch:
    """Branches with the same input, which one task evaluates on one fold.

    `shared_transformers` run before those of every branch.
    """

    def __init__(
        self,
        X: Any,
        columns: Columns | None,
        shared_transformers: list[Any],
        branches: list[_Branch],
    ):
        self.X = X
        self.columns = columns
        self.shared_transformers = shared_transformers
        self.branches = branches
        self.groups = [branch.make_groups() for branch in branches]
        self.indices = [index for branch in branches for index in branch.estimators]

    def with_branches(self, branches: list[_Branch]) -> _Batch:
        return _Batch(self.X, self.columns, self.shared_transformers, branches)

    def split_by_group(self) -> Iterator[_Batch]:
        for branch, groups in zip(self.branches, self.groups, strict=True):
            for group in groups:
                yield self.with_branches([replace(branch, estimators=group.estimators)])

    def verify_fast_paths(self, dataset: Dataset, fold: Fold) -> _Batch:
        """Return the batch without the fast paths that a user's solver would stop short of."""
        branches = []
        for branch, groups in zip(self.branches, self.groups, strict=True):
            refit_indices: set[int] = set()
            # The built-in families, which all begin with an `Encoder`, set solvers to converge.
            if not any(isinstance(step, Encoder) for step in branch.transformers):
                for group in groups:
                    if group.fast_path.verify and not self._is_verified(
                        dataset, fold, branch, group
                    ):
                        refit_indices.update(group.estimators)
            branches.append(replace(branch, refit_indices=frozenset(refit_indices)))
        has_changed = any(branch.refit_indices for branch in branches)
        return self.with_branches(branches) if has_changed else self

    def predict_fold(self, dataset: Dataset, fold: Fold, indices: set[int]) -> Iterator[_Outcome]:
        """Yield the outcomes of the candidates in `indices`, and of those fitted with them."""
        try:
            shared_fold = self._preprocess_fold(dataset, fold)
        except Exception as error:  # A user's step may raise anything.
            yield from dict.fromkeys(indices, _describe_error(error)).items()
            return
        for branch, groups in zip(self.branches, self.groups, strict=True):
            branch_indices = indices.intersection(branch.estimators)
            if not branch_indices:
                continue
            try:
                collector = _PredictionCollector(dataset, shared_fold, branch.transformers)
            except Exception as error:
                yield from dict.fromkeys(branch_indices, _describe_error(error)).items()
                continue
            for group in groups:
                if not indices.isdisjoint(group.estimators):
                    yield from collector.evaluate_group(group)

    def _preprocess_fold(self, dataset: Dataset, fold: Fold) -> PreprocessedFold:
        context = dataset.context.take_rows(fold.train_indices)
        raw_fold = PreprocessedFold(
            self.X, dataset.labels, fold.train_indices, fold.validation_indices, context
        )
        return raw_fold.apply_transformers(self.shared_transformers)

    def _is_verified(
        self, dataset: Dataset, fold: Fold, branch: _Branch, group: EstimatorGroup
    ) -> bool:
        if len(group.estimators) == 1:  # Verification would cost as much as the fit.
            return False
        try:
            shared_fold = self._preprocess_fold(dataset, fold)
            collector = _PredictionCollector(dataset, shared_fold, branch.transformers)
            collector.fit_fast_path(group, verify=True)
        except Exception:  # Unsupported, or an error that the refit will raise and report.
            return False
        return True


class _PredictionCollector(FoldEvaluator[_Outcome]):
    """Predicts a fold's validation rows: values, or scores for all classes of the dataset."""

    def __init__(self, dataset: Dataset, shared_fold: PreprocessedFold, transformers: list[Any]):
        fold = shared_fold.apply_transformers(transformers)
        super().__init__(fold, fold.y_train, fold.context or FoldContext())
        self._X_test = fold.transform_subset("test")
        self._classes = dataset.classes
        self._fitted_classes = np.unique(
            np.asarray(fold.y_train if dataset.classes is not None else [])
        )

    def evaluate_group(self, group: EstimatorGroup, verify: bool = False) -> Iterator[_Outcome]:
        if len(self._fitted_classes) != 1:
            return super().evaluate_group(group, verify)
        # An early period may hold one class only, which learners reject or are overconfident in.
        train_count, test_count = len(self.fold.indices["train"]), len(self.fold.indices["test"])
        smoothed_counts = 1 + train_count * (self._classes == self._fitted_classes[0])
        probabilities = np.tile(smoothed_counts / smoothed_counts.sum(), (test_count, 1))
        return ((index, probabilities) for index in group.estimators)

    def fit_estimator(self, estimator: Any) -> Any:
        return self.make_fold_data().fit_estimator(estimator)

    def handle_shared_fit(
        self, group: EstimatorGroup, predict: PredictFunction, fit_time: float
    ) -> tuple[list[int], list[_Outcome]]:
        method = self._get_method(next(iter(group.estimators.values())))
        outcomes: list[_Outcome] = [
            (index, self._convert_response(responses[method], method))
            for index, responses in zip(
                group.estimators, predict(self._X_test, [method]), strict=True
            )
            if responses is not None
        ]
        return [index for index, _ in outcomes], outcomes

    def handle_single_fit(self, index: int, model: Any, fit_time: float) -> _Outcome:
        method = self._get_method(model)
        try:
            response = getattr(model, method)(self._X_test)
        except Exception as error:
            return index, _describe_error(error)
        return index, self._convert_response(response, method)

    def handle_fit_error(self, index: int, error: Exception, fit_time: float) -> _Outcome:
        return index, _describe_error(error)

    def _get_method(self, estimator: Any) -> str:
        return "predict" if self._classes is None else get_response_method(estimator)

    def _convert_response(self, response: np.ndarray, method: str) -> FloatArray:
        if self._classes is None:
            return np.ravel(response)
        scores = convert_to_class_scores(response, method, self._fitted_classes)
        return expand_to_all_classes(scores, self._fitted_classes, self._classes)


def cross_validate_pipelines(
    candidates: Sequence[Candidate], dataset: Dataset, folds: Sequence[Fold], executor: Executor
) -> OutOfFoldPredictions:
    """Fit every candidate on every fold, through fast paths where they apply.

    Parameters
    ----------
    candidates : sequence of Candidate
    dataset : Dataset
    folds : sequence of Fold
        Indices into `dataset`.
    executor : Executor
        Runs the tasks, and supplies the prediction cache.

    Returns
    -------
    OutOfFoldPredictions
        An error in one candidate is recorded in `failures`, and does not affect the others.
    """
    predictions, largest_fold_index = allocate_predictions(
        len(candidates), dataset, folds, executor
    )
    batches = [
        batch.verify_fast_paths(dataset, folds[largest_fold_index])
        for batch in _make_batches(candidates, dataset)
    ]

    def run_task(task: tuple[_Batch, int]) -> dict[int, FloatArray | str]:
        batch, fold_index = task
        fold = folds[fold_index]
        if fold_index == largest_fold_index:
            fold = Fold(
                fold.train_indices,
                np.concatenate([fold.validation_indices, predictions.training_rows]),
            )
        return _load_or_predict(batch, candidates, dataset, fold, executor)

    tasks = _make_tasks(batches, len(folds), executor)
    fold_bounds = np.cumsum([0, *(len(fold.validation_indices) for fold in folds)])
    for (_, fold_index), outcomes in zip(tasks, executor.map(run_task, tasks), strict=True):
        start, stop = fold_bounds[fold_index : fold_index + 2]
        for index, outcome in outcomes.items():
            if isinstance(outcome, str):
                predictions.failures.setdefault(index, outcome)
                continue
            predictions.validation[index, start:stop] = outcome[: stop - start]
            if fold_index == largest_fold_index:
                predictions.training[index] = outcome[stop - start :]
    for batch in batches:
        for group in (group for groups in batch.groups for group in groups):
            for index in group.estimators:
                predictions.routes[index] = group.fast_path.name
    return predictions


def allocate_predictions(
    candidate_count: int, dataset: Dataset, folds: Sequence[Fold], executor: Executor
) -> tuple[OutOfFoldPredictions, int]:
    """Return predictions filled with NaN, and the index of the fold for the training error."""
    largest_fold_index = int(np.argmax([len(fold.train_indices) for fold in folds]))
    max_rows = _MAX_TRAINING_ROWS_SCORED if executor.return_train_predictions else 0
    training_rows = subsample_training_rows(folds[largest_fold_index].train_indices, max_rows)
    validation_row_count = sum(len(fold.validation_indices) for fold in folds)
    class_axis = () if dataset.classes is None else (len(dataset.classes),)
    predictions = OutOfFoldPredictions(
        validation=np.full((candidate_count, validation_row_count, *class_axis), np.nan),
        training=np.full((candidate_count, len(training_rows), *class_axis), np.nan),
        training_rows=training_rows,
        routes=[""] * candidate_count,
    )
    return predictions, largest_fold_index


def _make_batches(candidates: Sequence[Candidate], dataset: Dataset) -> list[_Batch]:
    step_lists = {index: candidate.flatten_steps() for index, candidate in enumerate(candidates)}
    distinct_columns = {id(candidate.columns): candidate.columns for candidate in candidates}
    keys_by_id = {key: make_cache_key(columns) for key, columns in distinct_columns.items()}
    input_keys = {index: keys_by_id[id(each.columns)] for index, each in enumerate(candidates)}
    # A batch shares its candidates' raw-frame preprocessor, or else all their transformers.
    indices_by_batch: dict[Hashable, list[list[int]]] = defaultdict(list)
    for indices in group_by_preprocessing(step_lists, input_keys):
        transformers = step_lists[indices[0]][:-1]
        if candidates[indices[0]].has_raw_input:
            transformers = transformers[:1]
        indices_by_batch[input_keys[indices[0]], make_cache_key(transformers)].append(indices)

    batches = []
    for branch_indices in indices_by_batch.values():
        first_index = branch_indices[0][0]
        first_candidate = candidates[first_index]
        shared_count = 1 if first_candidate.has_raw_input else 0
        branches = [
            _Branch(
                transformers=step_lists[indices[0]][shared_count:-1],
                estimators={index: step_lists[index][-1] for index in indices},
            )
            for indices in branch_indices
        ]
        X = dataset.encode_features(first_candidate.columns)
        shared_transformers = step_lists[first_index][:-1][:shared_count]
        batches.append(_Batch(X, first_candidate.columns, shared_transformers, branches))
    return batches


def _make_tasks(
    batches: list[_Batch], fold_count: int, executor: Executor
) -> list[tuple[_Batch, int]]:
    if executor.cluster and len(batches) * fold_count < _MIN_TASKS_PER_WORKER * executor.slot_count:
        batches = [part for batch in batches for part in batch.split_by_group()]
    return [(batch, fold_index) for batch in batches for fold_index in range(fold_count)]


def _load_or_predict(
    batch: _Batch, candidates: Sequence[Candidate], dataset: Dataset, fold: Fold, executor: Executor
) -> dict[int, FloatArray | str]:
    cache = executor.cache
    outcomes: dict[int, FloatArray | str] = {}
    if cache is not None:
        for index in batch.indices:
            cached_predictions = cache.load_predictions(dataset, candidates[index], fold)
            if cached_predictions is not None:
                outcomes[index] = cached_predictions
    missing_indices = set(batch.indices) - outcomes.keys()
    if not missing_indices:
        return outcomes

    new_outcomes: Iterable[tuple[int, FloatArray | str]]
    if executor.cluster:
        batch_parts = batch.columns, batch.shared_transformers, batch.branches
        new_outcomes = executor.cluster.call_on_worker(
            _predict_on_worker, dataset, batch_parts, fold, missing_indices
        )
    else:
        new_outcomes = batch.predict_fold(dataset, fold, missing_indices)
    for index, outcome in new_outcomes:
        outcomes[index] = outcome
        if cache is not None and not isinstance(outcome, str):
            cache.store_predictions(dataset, candidates[index], fold, outcome)
    return outcomes


def _predict_on_worker(
    dataset: Dataset,
    batch_parts: tuple[Columns | None, list[Any], list[_Branch]],
    fold: Fold,
    indices: set[int],
) -> list[_Outcome]:
    """Rebuild the batch from the dataset that the worker holds, and predict `fold`."""
    columns, shared_transformers, branches = batch_parts
    batch = _Batch(dataset.encode_features(columns), columns, shared_transformers, branches)
    return list(batch.predict_fold(dataset, fold, indices))


def _describe_error(error: Exception) -> Message:
    detail = " ".join(str(error).split())[:_MAX_ERROR_LENGTH]
    return Message("candidate-fit-raised", error_type=type(error).__name__, detail=detail)
