"""Decide whether a call can share any work, before a split is drawn, and then score it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from sklearn import config_context, get_config
from sklearn.base import is_classifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed

from unseen._typing import BoolArray
from unseen.evaluation.executor import Executor
from unseen.evaluation.fast_paths import (
    REFIT,
    FastPathUnsupportedError,
    find_fast_path,
    group_by_fast_path,
    has_fast_path,
)
from unseen.evaluation.fold_evaluator import EstimatorGroup
from unseen.evaluation.pipeline_steps import build_step_lists, group_by_preprocessing
from unseen.evaluation.shared_statistics.linear_models import (
    SharedLinearSolver,
    Splits,
    build_linear_solvers,
)
from unseen.evaluation.shared_statistics.splits import LeaveOneOutSplits, has_valid_indices
from unseen.evaluation.shared_statistics.supported_pipelines import parse_linear_pipeline
from unseen.messages import Message
from unseen.model_selection._fold_scoring import score_split
from unseen.model_selection._inputs import validate_input
from unseen.model_selection._linear_scores import score_linear_models
from unseen.model_selection._score_table import ScoreTable, ScoringConfig, SplitScores

_MIN_TASKS_PER_PROCESS = 2


class _Task(NamedTuple):
    split_index: int
    transformers: list[Any]
    groups: list[EstimatorGroup]


class EvaluationPlan:
    """The candidates and the data of one call.

    Parameters
    ----------
    estimator : estimator
    candidates : sequence of dict
        The parameter settings of `estimator`.
    X, y : array-like
    params : dict or None
        The keyword arguments of `fit`.
    n_jobs : int or None

    Raises
    ------
    FastPathUnsupportedError
        If the fits can share no work.
    """

    def __init__(
        self,
        estimator: Any,
        candidates: Sequence[Mapping[str, Any]],
        X: Any,
        y: Any,
        params: Mapping[str, Any] | None,
        n_jobs: int | None,
    ):
        if type(estimator) is not Pipeline and not has_fast_path(type(estimator)):
            raise _explain_missing_fast_path(estimator)
        self.estimator = estimator
        self.n_jobs = n_jobs
        self.step_lists = dict(enumerate(build_step_lists(estimator, candidates)))
        self._final_steps = [steps[-1] for steps in self.step_lists.values()]
        self._fallback_errors: list[FastPathUnsupportedError] = []
        linear_step_lists = {
            index: steps for index, steps in self.step_lists.items() if parse_linear_pipeline(steps)
        }
        if not linear_step_lists:
            # Checked before the data, to keep the cost of a fallback negligible.
            self._check_shared_work(is_target_supported=True)

        self.data = validate_input(estimator, self._final_steps, X, y, params)
        target = self.data.target
        self.linear_solvers: list[SharedLinearSolver] = []
        if linear_step_lists and target is not None:
            self.linear_solvers = build_linear_solvers(
                linear_step_lists, X, target, self.data.sample_weight
            )
        if not self.linear_solvers and (linear_step_lists or target is None):
            self._check_shared_work(is_target_supported=target is not None)

    def make_splits(self, cv: Any, groups: Any) -> Splits:
        row_count = self.data.row_count
        cv = check_cv(cv, self.data.y, classifier=is_classifier(self.estimator))
        if type(cv) is LeaveOneOut and groups is None and row_count > 1:
            return LeaveOneOutSplits(row_count, range(row_count))
        return list(cv.split(self.data.X, self.data.y, groups=groups))

    def score_candidates(
        self, splits: Splits, scoring: ScoringConfig, is_required: BoolArray | None = None
    ) -> ScoreTable:
        """Score every candidate on every split, or at least the entries of `is_required`."""
        table = ScoreTable(scoring, len(self.step_lists), len(splits))
        if is_required is not None:
            table.is_pending &= is_required
        solvers = self.linear_solvers if has_valid_indices(splits, self.data.row_count) else []
        for solver in solvers:
            try:
                score_linear_models(solver, splits, table)
            except FastPathUnsupportedError as error:
                table.reasons.append(error.message)
                continue
            if unsolved_count := int(table.is_pending[solver.candidate_indices].sum()):
                table.reasons.append(Message("fast-path-unsolved-fits", fit_count=unsolved_count))
        # Where shared statistics failed, the fast path of a single fold would fail too.
        attempted_indices = {index for solver in solvers for index in solver.candidate_indices}
        self.score_pending(splits, table, refit_indices=attempted_indices)
        return table

    def score_pending(self, splits: Splits, table: ScoreTable, refit_indices: set[int]) -> None:
        """Fill the pending entries split by split. `refit_indices` use no fast path."""
        pending_indices = np.flatnonzero(table.is_pending.any(axis=1)).tolist()
        pending_step_lists = {index: self.step_lists[index] for index in pending_indices}
        score = partial(score_split, self.data, table.scoring)
        tasks = []
        for indices in group_by_preprocessing(pending_step_lists):
            transformers = self.step_lists[indices[0]][:-1]
            groups = self._make_groups(indices, self.data.target is not None, refit_indices)
            split_indices = np.flatnonzero(table.is_pending[indices].any(axis=0)).tolist()
            if any(group.fast_path.verify for group in groups):
                # The first split runs alone: it decides the fast paths of all the others.
                first_index = split_indices.pop(0)
                for result in score(transformers, groups, splits[first_index], verify=True):
                    table.add_scores(first_index, result)
            for split_index in split_indices:
                pending_groups = _select_pending(groups, table.is_pending[:, split_index])
                tasks.append(_Task(split_index, transformers, pending_groups))
        for task, results in self._run_tasks(score, tasks, splits):
            for result in results:
                table.add_scores(task.split_index, result)
        table.reasons += [error.message for error in self._fallback_errors]

    def _check_shared_work(self, is_target_supported: bool) -> None:
        # LinearRegression is always evaluated here, so that a rank truncation is reported.
        if any(type(step) is LinearRegression for step in self._final_steps):
            return
        for indices in group_by_preprocessing(self.step_lists):
            has_transformers = len(self.step_lists[indices[0]]) > 1
            if len(indices) > 1 and has_transformers:
                return
            if any(group.is_shared for group in self._make_groups(indices, is_target_supported)):
                return
        if self._fallback_errors:
            raise self._fallback_errors[0]
        raise FastPathUnsupportedError("fast-path-no-shared-work")

    def _make_groups(
        self, indices: list[int], is_target_supported: bool, refit_indices: Collection[int] = ()
    ) -> list[EstimatorGroup]:
        """Return a group for each fast path with several estimators, then one for all refits."""
        eligible = {
            index: self._final_steps[index] for index in indices if index not in refit_indices
        }
        groups = []
        for fast_path, path_indices in group_by_fast_path(eligible):
            if fast_path is REFIT:
                self._fallback_errors.append(_explain_missing_fast_path(eligible[path_indices[0]]))
            elif not is_target_supported:
                self._fallback_errors.append(FastPathUnsupportedError("fast-path-target-type"))
            elif len(path_indices) > 1:
                estimators = {index: eligible[index] for index in path_indices}
                groups.append(EstimatorGroup(fast_path, estimators, shared_state={}))
        shared_indices = {index for group in groups for index in group.estimators}
        refits = {
            index: self._final_steps[index] for index in indices if index not in shared_indices
        }
        return [*groups, EstimatorGroup(REFIT, refits)] if refits else groups

    def _run_tasks(
        self, score: Callable[..., list[SplitScores]], tasks: list[_Task], splits: Splits
    ) -> Iterator[tuple[_Task, list[SplitScores]]]:
        worker_count = effective_n_jobs(self.n_jobs) if tasks else 1
        config = get_config()

        def run_task(task: _Task) -> list[SplitScores]:
            with config_context(**config):  # scikit-learn's configuration is thread-local.
                return score(task.transformers, task.groups, splits[task.split_index])

        results: Iterable[list[SplitScores]]
        if worker_count == 1:
            results = map(run_task, tasks)
        elif all(group.is_shared for task in tasks for group in task.groups):
            results = Executor(worker_count).map(run_task, tasks)
        else:
            # An unknown estimator may hold the GIL, so it runs in processes.
            part_count = ceil(_MIN_TASKS_PER_PROCESS * worker_count / len(tasks))
            tasks = [part for task in tasks for part in _split_task(task, part_count)]
            results = Parallel(n_jobs=self.n_jobs)(
                delayed(score)(task.transformers, task.groups, splits[task.split_index])
                for task in tasks
            )
        return zip(tasks, results, strict=True)


def _explain_missing_fast_path(estimator: Any) -> FastPathUnsupportedError:
    error = find_fast_path(estimator)
    assert isinstance(error, FastPathUnsupportedError)
    return error


def _select_pending(groups: list[EstimatorGroup], is_pending: BoolArray) -> list[EstimatorGroup]:
    pending_groups = []
    for group in groups:
        estimators = {index: each for index, each in group.estimators.items() if is_pending[index]}
        if estimators:
            pending_groups.append(replace(group, estimators=estimators))
    return pending_groups


def _split_task(task: _Task, part_count: int) -> list[_Task]:
    """Split `task` into at most `part_count`, so that a few splits still occupy every worker."""
    groups = [group for group in task.groups if group.is_shared]
    for group in task.groups:
        if not group.is_shared:
            groups += [
                EstimatorGroup(REFIT, {index: each}) for index, each in group.estimators.items()
            ]
    return [
        task._replace(groups=groups[offset::part_count])
        for offset in range(min(part_count, len(groups)))
    ]
