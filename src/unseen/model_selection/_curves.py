"""Training and validation scores against a parameter, and against the number of training rows."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.utils import check_random_state

from unseen._typing import IntArray
from unseen.evaluation.fast_paths.base import is_random_state
from unseen.evaluation.metrics.sklearn_scorers import build_scorers
from unseen.evaluation.route import record_route
from unseen.model_selection._dispatch import make_drop_in
from unseen.model_selection._inputs import check_options, check_single_scorer, make_argument_error
from unseen.model_selection._plan import EvaluationPlan
from unseen.model_selection._score_table import ScoringConfig
from unseen.model_selection._validation import report_outcome


@make_drop_in(model_selection.validation_curve)
def validation_curve(
    estimator: Any,
    X: Any,
    y: Any,
    param_name: Any,
    param_range: Any,
    groups: Any,
    scoring: Any,
    **options: Any,
) -> Callable[[], tuple[np.ndarray, ...]]:
    config = _build_scoring_config(estimator, scoring, options)
    if not isinstance(param_name, str):
        raise make_argument_error("param_name", param_name)
    if not isinstance(param_range, list | tuple | range | np.ndarray) or not len(param_range):
        raise make_argument_error("param_range", param_range)
    candidates = [{param_name: value} for value in param_range]
    plan = EvaluationPlan(estimator, candidates, X, y, options["params"], options["n_jobs"])

    def compute_curve() -> tuple[np.ndarray, ...]:
        table = plan.score_candidates(plan.make_splits(options["cv"], groups), config)
        # Like scikit-learn's, this function does not report failed fits.
        table.report_rank_truncations()
        record_route(table.route_names, table.reasons)
        return table.get_scores("train"), table.get_scores("test")

    return compute_curve


@make_drop_in(model_selection.learning_curve)
def learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    groups: Any,
    train_sizes: Any,
    scoring: Any,
    random_state: Any,
    **options: Any,
) -> Callable[[], tuple[np.ndarray, ...]]:
    config = _build_scoring_config(estimator, scoring, options)
    sizes = np.asarray(train_sizes)
    if not _is_valid_train_sizes(sizes):
        raise make_argument_error("train_sizes", train_sizes)
    if options["exploit_incremental_learning"]:
        raise make_argument_error("exploit_incremental_learning", True)
    if not is_random_state(random_state):
        raise make_argument_error("random_state", random_state)
    plan = EvaluationPlan(estimator, [{}], X, y, options["params"], options["n_jobs"])

    def compute_curve() -> tuple[np.ndarray, ...]:
        splits = list(plan.make_splits(options["cv"], groups))
        first_train, _ = splits[0]
        row_counts = _convert_to_row_counts(sizes, len(first_train))
        if options["shuffle"]:
            rng = check_random_state(random_state)
            splits = [(rng.permutation(train), test) for train, test in splits]
        subset_splits = [(train[:count], test) for train, test in splits for count in row_counts]
        table = plan.score_candidates(subset_splits, config)
        report_outcome(table)
        results = [table.get_scores("train"), table.get_scores("test")]
        if options["return_times"]:
            results += [table.fit_time, table.score_time]
        return row_counts, *(values.reshape(len(splits), -1).T for values in results)

    return compute_curve


def _build_scoring_config(estimator: Any, scoring: Any, options: dict[str, Any]) -> ScoringConfig:
    check_options(options)
    check_single_scorer(scoring)
    scorers = build_scorers(estimator, scoring)
    return ScoringConfig(scorers, options["error_score"], return_train_score=True)


def _is_valid_train_sizes(sizes: np.ndarray) -> bool:
    if sizes.ndim != 1 or not sizes.size or sizes.dtype.kind not in "if":
        return False
    return sizes.min() > 0 and (sizes.dtype.kind == "i" or sizes.max() <= 1)


def _convert_to_row_counts(sizes: np.ndarray, max_rows: int) -> IntArray:
    """Callers match the exact text of scikit-learn's error and warning."""
    if sizes.dtype.kind == "f":
        sizes = np.maximum((sizes * max_rows).astype(int), 1)
    elif sizes.max() > max_rows:
        raise ValueError(
            "train_sizes has been interpreted as absolute numbers of training samples and must be "
            f"within (0, {max_rows}], but is within [{sizes.min()}, {sizes.max()}]."
        )
    row_counts = np.unique(sizes)
    if len(row_counts) < len(sizes):
        warnings.warn(
            "Removed duplicate entries from 'train_sizes'. Number of ticks will be less than the "
            f"size of 'train_sizes': {len(row_counts)} instead of {len(sizes)}.",
            RuntimeWarning,
            stacklevel=4,
        )
    return row_counts
