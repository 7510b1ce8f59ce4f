"""Subset scorers for linear models, which score all moves of a step in all inner folds together."""

from collections.abc import Sequence

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting import Fold
from unseen.feature_selection.terms import FeatureTerms
from unseen.solvers.stepwise import Subset
from unseen.solvers.stepwise.least_squares import StepwiseLeastSquares
from unseen.solvers.stepwise.logistic import (
    LogisticProblems,
    build_class_indicators,
    build_design_columns,
    compute_class_probabilities,
    compute_logits,
)
from unseen.solvers.stepwise.scatter import FoldScatters, build_fold_weights

# A fraction of a term's sum of squares: too small to move a fit, but enough for dependent terms.
_RELATIVE_JITTER = 1e-9
_MIN_SHORTLIST_SIZE = 2
_MAX_MULTIPLICATIONS_PER_STEP = 2e6
_NEWTON_TOLERANCE = 1e-3
# Log loss has a curvature of at most 1/4, so this matches the logistic penalty of 1.
_SCREENING_PENALTY = 4
_MIN_PROBABILITY = 1e-16


class LeastSquaresScorer:
    """A `SubsetScorer` by squared error. See `StepwiseLeastSquares` for the cost.

    Parameters
    ----------
    terms : FeatureTerms
    targets : ndarray of shape (n_rows, n_targets)
    sample_weight : ndarray of shape (n_rows,) or None
    folds : sequence of Fold
    penalty : float or ndarray of shape (n_terms,)
        The ridge penalty.
    """

    def __init__(
        self,
        terms: FeatureTerms,
        targets: FloatArray,
        sample_weight: FloatArray | None,
        folds: Sequence[Fold],
        penalty: FloatArray | float,
    ):
        self._terms = terms
        self._scatters = scatters = FoldScatters(terms.values, targets, folds, sample_weight)
        term_squares = scatters.training.diagonal[:, : len(terms.term_features)]
        jitter = _RELATIVE_JITTER * np.maximum(term_squares, scatters.total_weights[:, None])
        self._penalty = jitter + penalty
        self.baseline_loss = float(scatters.validation.diagonal[:, scatters.target_columns].sum())

    def score_moves(self, selected: Subset, features: list[int]) -> FloatArray:
        selected_terms = self._terms.find_subset_terms(selected)
        fit = StepwiseLeastSquares(self._scatters, self._penalty, selected_terms)
        is_removal = features[0] in selected
        compute_errors = fit.compute_removal_errors if is_removal else fit.compute_addition_errors
        losses = np.full(len(features), fit.errors.sum())
        for indices, groups in self._terms.iter_term_groups(selected, features):
            if groups.size:
                losses[indices] = compute_errors(groups).sum(axis=0)
        return losses


class LogisticScorer:
    """A `SubsetScorer` by log loss, with C = 1.

    Where fitting every move would be slow, least squares on the class indicators makes a
    shortlist, and the other moves get an infinite loss.
    """

    def __init__(
        self,
        terms: FeatureTerms,
        class_codes: IntArray,
        sample_weight: FloatArray | None,
        folds: Sequence[Fold],
    ):
        self._terms = terms
        present_classes, self._class_codes = np.unique(class_codes, return_inverse=True)
        class_count = max(len(present_classes), 2)
        if sample_weight is not None:
            sample_weight = sample_weight / sample_weight.mean()
        screening_targets = np.eye(class_count)[self._class_codes]
        if class_count == 2:
            screening_targets = screening_targets[:, 1:]
        self._screening_scorer = LeastSquaresScorer(
            terms, screening_targets, sample_weight, folds, _SCREENING_PENALTY
        )
        training_weights, self._validation_weights = build_fold_weights(
            folds, len(class_codes), sample_weight
        )
        self._problems = LogisticProblems(
            columns=build_design_columns(terms.values),
            indicators=build_class_indicators(self._class_codes, class_count),
            weights=training_weights,
            penalties=np.ones(len(folds)),
        )
        self.baseline_loss = float(self._validation_weights.sum())
        # The previous step's coefficients by their columns. One is the next step's warm start.
        self._previous_fits: dict[bytes, FloatArray] = {}

    def score_moves(self, selected: Subset, features: list[int]) -> FloatArray:
        # Column 0 is the intercept, so term j is column j + 1.
        current_columns = np.append(0, self._terms.find_subset_terms(selected) + 1)
        key = current_columns.tobytes()
        problems = self._problems
        start = np.zeros((len(problems.weights), len(problems.indicators), len(problems.columns)))
        if key not in self._previous_fits:
            self._fit_and_score(current_columns[None], start)
        start[..., current_columns] = self._previous_fits[key]
        self._previous_fits = {key: start[..., current_columns]}
        shortlist = self._screen_features(selected, features, len(current_columns))
        shortlisted_features = [features[index] for index in shortlist]
        losses = np.full(len(features), np.inf)
        for indices, groups in self._terms.iter_term_groups(selected, shortlisted_features):
            subsets = np.array(
                [np.setxor1d(current_columns, group + 1, assume_unique=True) for group in groups]
            )
            losses[shortlist[indices]] = self._fit_and_score(subsets, start)
        return losses

    def _screen_features(
        self, selected: Subset, features: list[int], column_count: int
    ) -> IntArray:
        """Return the positions in `features` of the moves to fit."""
        hessian_size = (column_count + 4) * len(self._problems.indicators)
        fit_cost = self._validation_weights.size * hessian_size**2
        shortlist_size = max(_MIN_SHORTLIST_SIZE, int(_MAX_MULTIPLICATIONS_PER_STEP / fit_cost))
        indices = np.arange(len(features))
        if shortlist_size >= len(features):
            return indices
        scorer = self._screening_scorer
        losses = (scorer.score_moves(selected, features) / scorer.baseline_loss).round(9)
        # As in the search, ties add the first feature and remove the last.
        tie_breakers = -indices if features[0] in selected else indices
        return np.lexsort((tie_breakers, losses))[:shortlist_size]

    def _fit_and_score(self, subsets: IntArray, start: FloatArray) -> FloatArray:
        """Return the validation loss of each subset of columns, and store its coefficients."""
        subset_starts = np.moveaxis(start[..., subsets], 2, 0)
        coefficients, _ = self._problems.fit_subsets(subsets, subset_starts, _NEWTON_TOLERANCE)
        for subset, fit in zip(subsets, coefficients, strict=True):
            self._previous_fits[subset.tobytes()] = fit
        logits = compute_logits(self._problems.columns[subsets], coefficients)
        probabilities = compute_class_probabilities(logits)
        likelihoods = probabilities[:, :, np.arange(len(self._class_codes)), self._class_codes]
        log_likelihoods = np.log(np.maximum(likelihoods, _MIN_PROBABILITY))
        return -np.einsum("csn,sn->c", log_likelihoods, self._validation_weights)
