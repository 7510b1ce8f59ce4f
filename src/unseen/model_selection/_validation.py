"""Cross-validated scores and predictions of one estimator."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import clone
from sklearn.utils import _safe_indexing as take_rows  # Public despite its name.

from unseen.estimators.fitting import flatten_pipeline
from unseen.evaluation.fast_paths import FastPathUnsupportedError
from unseen.evaluation.metrics.sklearn_scorers import build_scorers
from unseen.evaluation.route import record_route
from unseen.evaluation.shared_statistics.linear_models import SharedLinearSolver, Splits
from unseen.evaluation.shared_statistics.splits import (
    LeaveOneOutSplits,
    has_valid_indices,
    predict_out_of_fold,
)
from unseen.messages import Message
from unseen.model_selection._dispatch import make_drop_in
from unseen.model_selection._inputs import check_options, check_single_scorer, make_argument_error
from unseen.model_selection._nested import NestedSearchPlan
from unseen.model_selection._plan import EvaluationPlan
from unseen.model_selection._score_table import (
    ScoreTable,
    ScoringConfig,
    find_rank_truncation,
    warn_of_rank_truncations,
)
from unseen.model_selection._search import is_drop_in_search


def report_outcome(table: ScoreTable) -> None:
    """Emit the warnings of a completed `table`, and record its route."""
    table.report_failures()
    table.report_rank_truncations()
    record_route(table.route_names, table.reasons)


def _plan_cross_validation(
    estimator: Any, X: Any, y: Any, groups: Any, scoring: Any, **options: Any
) -> Callable[[], dict[str, Any]]:
    check_options(options)
    if options.get("return_estimator"):
        raise make_argument_error("return_estimator", options["return_estimator"])
    score_splits: Callable[[Splits, ScoringConfig], ScoreTable]
    if is_drop_in_search(estimator) and not options["params"]:
        nested_plan = NestedSearchPlan(estimator, X, y, scoring)
        plan = nested_plan.plan
        scorers = nested_plan.scorers
        score_splits = nested_plan.score_search
    else:
        plan = EvaluationPlan(estimator, [{}], X, y, options["params"], options["n_jobs"])
        scorers = build_scorers(estimator, scoring)
        score_splits = plan.score_candidates
    config = ScoringConfig(
        scorers, options["error_score"], options.get("return_train_score", False)
    )

    def compute_results() -> dict[str, Any]:
        splits = plan.make_splits(options["cv"], groups)
        table = score_splits(splits, config)
        report_outcome(table)
        results: dict[str, Any] = {"fit_time": table.fit_time[0], "score_time": table.score_time[0]}
        if options.get("return_indices"):
            train_indices, test_indices = zip(*splits, strict=True)
            results["indices"] = {"train": train_indices, "test": test_indices}
        for scorer_name in scorers:
            for subset in config.subsets:
                results[f"{subset}_{scorer_name}"] = table.get_scores(subset, scorer_name)[0]
        return results

    return compute_results


cross_validate = make_drop_in(model_selection.cross_validate)(_plan_cross_validation)


@make_drop_in(model_selection.cross_val_score)
def cross_val_score(**arguments: Any) -> Callable[[], np.ndarray]:
    check_single_scorer(arguments["scoring"])
    compute_results = _plan_cross_validation(**arguments)
    return lambda: compute_results()["test_score"]


@make_drop_in(model_selection.cross_val_predict)
def cross_val_predict(
    estimator: Any, X: Any, y: Any, groups: Any, method: Any, **options: Any
) -> Callable[[], np.ndarray]:
    check_options(options)
    plan = EvaluationPlan(estimator, [{}], X, y, options["params"], options["n_jobs"])
    if method != "predict" or not plan.linear_solvers:
        raise FastPathUnsupportedError("fast-path-no-shared-work")
    return lambda: _predict_splits(plan, plan.make_splits(options["cv"], groups), options)


def _predict_splits(plan: EvaluationPlan, splits: Splits, options: dict[str, Any]) -> np.ndarray:
    (solver,) = plan.linear_solvers
    X, y = plan.data.X, plan.data.y
    try:
        predictions = _predict_in_row_order(solver, splits, plan.data.row_count)
    except FastPathUnsupportedError as error:
        record_route([], [error])
        # The splitter has been consumed, so scikit-learn receives its splits.
        return model_selection.cross_val_predict(plan.estimator, X, y, **options | {"cv": splits})

    is_unsolved = np.isnan(predictions)
    reasons: list[str] = []
    if is_unsolved.any():
        models = []
        for train, test in splits:
            if is_unsolved[test].any():
                params = {
                    name: np.asarray(value)[train]
                    for name, value in (options["params"] or {}).items()
                }
                model = clone(plan.estimator).fit(
                    take_rows(X, train), take_rows(y, train), **params
                )
                predictions[test] = model.predict(take_rows(X, test))
                _, final_step = flatten_pipeline(model)[-1]
                models.append(final_step)
        reasons.append(Message("fast-path-unsolved-fits", fit_count=len(models)))
        reasons += warn_of_rank_truncations(list(filter(None, map(find_rank_truncation, models))))
    is_leave_one_out = isinstance(splits, LeaveOneOutSplits)
    route_name = solver.leave_one_out_route_name if is_leave_one_out else solver.route_name
    record_route([] if is_unsolved.all() else [route_name], reasons)
    return predictions


def _predict_in_row_order(solver: SharedLinearSolver, splits: Splits, row_count: int) -> np.ndarray:
    """Return one prediction for each row, with NaN where a refit is needed."""
    if not has_valid_indices(splits, row_count):
        raise FastPathUnsupportedError("fast-path-invalid-splits")
    if isinstance(splits, LeaveOneOutSplits):
        test_indices = np.arange(row_count)
    else:
        test_indices = np.hstack([test for _, test in splits])
    if len(test_indices) != row_count or not np.bincount(test_indices, minlength=row_count).all():
        raise FastPathUnsupportedError("fast-path-not-partition")
    predictions = np.empty(row_count, solver.terms.dtype)
    predictions[test_indices] = predict_out_of_fold(solver, splits)[0]
    return predictions
