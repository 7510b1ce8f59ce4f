"""scikit-learn's searches, sharing work among their fits wherever that changes no result."""

import warnings
from copy import deepcopy
from time import perf_counter
from typing import Any, Self

import numpy as np
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.model_selection import ParameterGrid, ParameterSampler, check_cv
from sklearn.utils import check_random_state

from unseen.evaluation.fast_paths import FastPathUnsupportedError
from unseen.evaluation.fast_paths.base import is_boolean, is_positive_integer, is_random_state
from unseen.evaluation.metrics.sklearn_scorers import build_scorers, is_multimetric
from unseen.evaluation.metrics.vectorized_scores import CLASSIFICATION_SCORES, REGRESSION_SCORES
from unseen.evaluation.route import Route, record_route
from unseen.evaluation.shared_statistics.linear_models import Splits
from unseen.messages import Message
from unseen.model_selection._inputs import check_options, make_argument_error
from unseen.model_selection._plan import EvaluationPlan
from unseen.model_selection._results import build_cv_results
from unseen.model_selection._score_table import ScoreTable, ScoringConfig

_OPTION_NAMES = ("cv", "n_jobs", "verbose", "pre_dispatch", "error_score", "return_train_score")
# Within this relative difference, rounding decides which of two candidates ranks first.
_NEAR_TIE_TOLERANCE = 1e-14


class _FastSearchMixin:
    _route: Route

    # With no trailing underscore, so that the fitted attributes are exactly scikit-learn's.
    @property
    def route(self) -> Route:
        """The fast paths that the last `fit` used, and the reasons for any fallback."""
        return self._route

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the search as scikit-learn's `fit` does. `route` then tells how it was computed.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), optional
        **params
            Passed to the estimator's `fit`, the scorer and the splitter, as in scikit-learn.

        Returns
        -------
        self
        """
        fit_params = {name: value for name, value in params.items() if name != "groups"}
        try:
            plan, scoring = plan_search(self, X, y, fit_params)
        except FastPathUnsupportedError as error:
            # The fallback runs outside this block, so that its errors are not chained to this one.
            reason = error.message
        else:
            _run_search(self, plan, scoring, params.get("groups"), fit_params)
            return self
        super().fit(X, y, **params)  # type: ignore[misc]
        self._route = record_route([], [reason])
        return self


class GridSearchCV(_FastSearchMixin, model_selection.GridSearchCV):
    __doc__ = model_selection.GridSearchCV.__doc__


class RandomizedSearchCV(_FastSearchMixin, model_selection.RandomizedSearchCV):
    __doc__ = model_selection.RandomizedSearchCV.__doc__


_DROP_IN_BY_SKLEARN_CLASS: dict[type, Any] = {
    model_selection.GridSearchCV: GridSearchCV,
    model_selection.RandomizedSearchCV: RandomizedSearchCV,
}


def is_drop_in_search(estimator: Any) -> bool:
    """Whether `estimator` is exactly one of this module's searches, and not a subclass."""
    return type(estimator) in (GridSearchCV, RandomizedSearchCV)


def convert_to_drop_in(estimator: Any) -> Any:
    """Return a scikit-learn search as the equivalent drop-in, and anything else unchanged."""
    drop_in_class = _DROP_IN_BY_SKLEARN_CLASS.get(type(estimator))
    if drop_in_class is None:
        return estimator
    search = drop_in_class.__new__(drop_in_class)
    vars(search).update(vars(estimator))
    return search


def plan_search(
    search: Any, X: Any, y: Any, fit_params: dict[str, Any]
) -> tuple[EvaluationPlan, ScoringConfig]:
    """Plan `search`, or raise `FastPathUnsupportedError`. Draws no split and no random number."""
    if not is_drop_in_search(search):
        parent = GridSearchCV if isinstance(search, GridSearchCV) else RandomizedSearchCV
        raise FastPathUnsupportedError(
            "fast-path-subclass", estimator=type(search).__name__, parent=parent.__name__
        )
    attribute_names = [*vars(search), *getattr(search.estimator, "__dict__", ())]
    if any("callback" in name for name in attribute_names):
        raise FastPathUnsupportedError("fast-path-callbacks")
    check_options({name: getattr(search, name) for name in _OPTION_NAMES}, max_verbose=1)
    scorers = build_scorers(search.estimator, search.scoring)
    if not _is_valid_refit(search.refit, list(scorers), is_multimetric(search.scoring)):
        raise make_argument_error("refit", search.refit)
    candidates = _preview_candidates(search)
    plan = EvaluationPlan(search.estimator, candidates, X, y, fit_params, search.n_jobs)

    # scikit-learn passes weights to the scorers only under exactly this name.
    scorer_weights = plan.data.sample_weight if "sample_weight" in fit_params else None
    scorer_names = {scorer.get_name(is_classifier(search.estimator)) for scorer in scorers.values()}
    if scorer_weights is not None and not scorer_names <= {
        *REGRESSION_SCORES,
        *CLASSIFICATION_SCORES,
    }:
        raise FastPathUnsupportedError("fast-path-scorer-weights")
    return plan, ScoringConfig(
        scorers, search.error_score, search.return_train_score, scorer_weights
    )


def _is_valid_refit(refit: Any, scorer_names: list[str], has_multiple_metrics: bool) -> bool:
    if callable(refit):
        return True
    if has_multiple_metrics:
        return refit is False or (isinstance(refit, str) and refit in scorer_names)
    return is_boolean(refit) or isinstance(refit, str)


def _preview_candidates(search: Any) -> list[dict[str, Any]]:
    """Return the candidates that the search will draw, using a copy of its random state."""
    random_state = getattr(search, "random_state", 0)
    if not is_random_state(random_state):
        raise make_argument_error("random_state", random_state)
    if random_state is None:
        random_state = check_random_state(None)
    with warnings.catch_warnings(action="ignore"):
        candidates = _list_candidates(search, deepcopy(random_state))
    if not candidates:
        raise FastPathUnsupportedError("fast-path-empty-grid")
    return candidates


def _list_candidates(search: Any, random_state: Any) -> list[dict[str, Any]]:
    is_grid = isinstance(search, GridSearchCV)
    argument = "param_grid" if is_grid else "param_distributions"
    space = getattr(search, argument)
    if not isinstance(space, dict | list):
        raise FastPathUnsupportedError(
            "fast-path-input-type", argument=argument, type_name=type(space).__name__
        )
    if not is_grid and not is_positive_integer(search.n_iter):
        raise make_argument_error("n_iter", search.n_iter)
    try:
        if is_grid:
            return list(ParameterGrid(space))
        return list(ParameterSampler(space, search.n_iter, random_state=random_state))
    except (TypeError, ValueError) as error:
        raise FastPathUnsupportedError("fast-path-invalid-grid", error=str(error)) from error


def _run_search(
    search: Any,
    plan: EvaluationPlan,
    scoring: ScoringConfig,
    groups: Any,
    fit_params: dict[str, Any],
) -> None:
    """Set the fitted attributes of `search`. The printed and raised texts are scikit-learn's."""
    X, y = plan.data.X, plan.data.y
    cv = check_cv(search.cv, y, classifier=is_classifier(search.estimator))
    search.n_splits_ = cv.get_n_splits(X, y, groups=groups)
    # Drawn before the splits, in case both use the same random state.
    candidates = _list_candidates(search, getattr(search, "random_state", None))
    splits = plan.make_splits(cv, groups)
    if len(splits) != search.n_splits_:
        raise ValueError(
            "cv.split and cv.get_n_splits return inconsistent results. "
            f"Expected {search.n_splits_} splits, got {len(splits)}"
        )
    if search.verbose:
        print(
            f"Fitting {len(splits)} folds for each of {len(candidates)} candidates, "
            f"totalling {len(candidates) * len(splits)} fits"
        )
    if not splits:
        raise ValueError(
            "No fits were performed. Was the CV iterator empty? Were there no candidates?"
        )

    table = plan.score_candidates(splits, scoring)
    table.report_failures()
    search.multimetric_ = is_multimetric(search.scoring)
    refit_metric = search.refit if search.multimetric_ else "score"
    if isinstance(refit_metric, str):
        _refit_near_ties(plan, splits, table, refit_metric)
    table.report_rank_truncations()
    results = build_cv_results(candidates, table)

    if search.refit or not search.multimetric_:
        search.best_index_ = _select_best_index(search.refit, refit_metric, results)
        if not callable(search.refit):
            search.best_score_ = results[f"mean_test_{refit_metric}"][search.best_index_]
        search.best_params_ = candidates[search.best_index_]
    if search.refit:
        _refit_best_estimator(search, X, y, fit_params)
    sklearn_scorers = {name: scorer.sklearn_scorer for name, scorer in scoring.scorers.items()}
    search.scorer_ = sklearn_scorers if search.multimetric_ else sklearn_scorers["score"]
    search.cv_results_ = results
    search._route = record_route(table.route_names, table.reasons)


def _refit_near_ties(plan: EvaluationPlan, splits: Splits, table: ScoreTable, metric: str) -> None:
    """Rescore near ties with scikit-learn's own fits, so that the best candidate is the same."""
    mean_scores = table.get_scores("test", metric).mean(axis=1)
    solvers = [solver for solver in plan.linear_solvers if solver.is_closed_form]
    if not solvers or np.isnan(mean_scores).all():
        return
    best_score = np.nanmax(mean_scores)
    tied_indices = [
        index
        for solver in solvers
        for index in solver.candidate_indices
        if best_score - mean_scores[index] <= _NEAR_TIE_TOLERANCE * abs(best_score)
    ]
    if len(set(mean_scores[tied_indices])) > 1:
        table.is_pending[tied_indices] = True
        table.reasons.append(Message("fast-path-near-ties", candidate_count=len(tied_indices)))
        plan.score_pending(splits, table, refit_indices=set(tied_indices))


def _select_best_index(refit: Any, metric: Any, results: dict[str, Any]) -> Any:
    if not callable(refit):
        return results[f"rank_test_{metric}"].argmin()
    index = refit(results)
    if not isinstance(index, int | np.integer):
        raise TypeError("best_index_ returned is not an integer")
    if not 0 <= index < len(results["params"]):
        raise IndexError("best_index_ index out of range")
    return index


def _refit_best_estimator(search: Any, X: Any, y: Any, fit_params: dict[str, Any]) -> None:
    model = clone(search.estimator).set_params(**clone(search.best_params_, safe=False))
    search.best_estimator_ = model
    start_time = perf_counter()
    if y is None:
        model.fit(X, **fit_params)
    else:
        model.fit(X, y, **fit_params)
    search.refit_time_ = perf_counter() - start_time
    if hasattr(model, "feature_names_in_"):
        search.feature_names_in_ = model.feature_names_in_
