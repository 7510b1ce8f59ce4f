"""A search of linear models inside a cross-validation, with all inner splits solved together."""

from copy import deepcopy
from itertools import batched
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit, check_cv

from unseen.evaluation.fast_paths import FastPathUnsupportedError
from unseen.evaluation.metrics.sklearn_scorers import build_scorers, is_multimetric
from unseen.evaluation.metrics.vectorized_scores import REGRESSION_SCORES
from unseen.evaluation.shared_statistics.linear_models import Splits
from unseen.model_selection._results import rank_scores
from unseen.model_selection._score_table import ScoreTable, ScoringConfig
from unseen.model_selection._search import GridSearchCV, plan_search

# These splitters read only the number of rows.
_POSITIONAL_SPLITTERS = (KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit)
# Bounds the memory of the inner splits that are held at once.
_MAX_STORED_INDICES = 20_000_000


class NestedSearchPlan:
    """The cross-validation of a whole search.

    Raises `FastPathUnsupportedError` unless the search's selection on a subset of the rows
    depends only on the statistics of those rows.
    """

    def __init__(self, search: Any, X: Any, y: Any, scoring: Any):
        is_deterministic = type(search) is GridSearchCV or isinstance(search.random_state, int)
        has_positional_cv = search.cv is None or type(search.cv) in (int, *_POSITIONAL_SPLITTERS)
        refits_best = search.refit and not callable(search.refit)
        if not (is_deterministic and has_positional_cv and refits_best) or search.verbose:
            raise FastPathUnsupportedError("fast-path-nested-search")
        self.plan, search_scoring = plan_search(search, X, y, {})
        refit_metric = search.refit if is_multimetric(search.scoring) else "score"
        refit_scorer = search_scoring.scorers[refit_metric]
        linear_count = sum(len(solver.candidate_indices) for solver in self.plan.linear_solvers)
        is_vectorized = refit_scorer.get_name(is_classification=False) in REGRESSION_SCORES
        if linear_count < len(self.plan.step_lists) or not is_vectorized:
            raise FastPathUnsupportedError("fast-path-nested-search")

        self.scorers = {"score": refit_scorer}
        if scoring is not None:
            self.scorers = build_scorers(search, scoring)
            if any(scorer.scoring is None for scorer in self.scorers.values()):
                raise FastPathUnsupportedError("fast-path-nested-default-scorer")
        self._inner_cv = check_cv(search.cv)
        self._inner_scoring = ScoringConfig({"score": refit_scorer}, error_score="raise")

    def score_search(self, outer_splits: Splits, scoring: ScoringConfig) -> ScoreTable:
        """Return a table with one candidate: the search's best on each outer split."""
        candidate_count = len(self.plan.step_lists)
        inner_count = self._inner_cv.get_n_splits()
        batch_size = max(1, _MAX_STORED_INDICES // (inner_count * self.plan.data.row_count))
        best_indices = []
        inner_reasons = []
        for batch in batched(outer_splits, batch_size, strict=False):
            inner_table = self.plan.score_candidates(
                self._make_inner_splits(batch), self._inner_scoring
            )
            scores = inner_table.get_scores("test").reshape(candidate_count, -1, inner_count)
            best_indices += [int(rank_scores(means).argmin()) for means in scores.mean(axis=2).T]
            inner_reasons += inner_table.reasons
        is_best = np.arange(candidate_count)[:, None] == best_indices
        table = self.plan.score_candidates(outer_splits, scoring, is_required=is_best)
        table.collapse_candidates(best_indices)
        table.reasons += inner_reasons
        return table

    def _make_inner_splits(self, outer_splits: Splits) -> Splits:
        """Return the inner splits of each outer training set, as indices into all rows."""
        inner_splits = []
        for outer_train, _ in outer_splits:
            row_indices = np.arange(self.plan.data.row_count)[outer_train]
            # Each outer split runs a clone of the search, with its own copy of the splitter.
            for train, test in deepcopy(self._inner_cv).split(row_indices):
                inner_splits.append((row_indices[train], row_indices[test]))
        return inner_splits
