"""One fold's predictions for linear candidates of every subset size, encoding once per degree."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting import Fold
from unseen.estimators.fitting import expand_to_all_classes
from unseen.evaluation.candidate import Candidate
from unseen.evaluation.dataset import Dataset
from unseen.evaluation.least_squares import UNDETERMINED
from unseen.feature_selection.terms import EncodedFeatureTerms
from unseen.solvers.least_squares.ridge import (
    compute_triangular_factor,
    solve_ridge_from_rows,
    solve_ridge_path,
)
from unseen.solvers.stepwise import Subset
from unseen.solvers.stepwise.logistic import (
    LogisticProblems,
    build_class_indicators,
    build_design_columns,
    compute_class_probabilities,
    compute_logits,
)

type FoldOutcome = FloatArray | str
"""A candidate's predictions for the validation rows, or the reason why its fit failed."""

_MAX_GRAM_CONDITION = 1e7
_NEWTON_TOLERANCE = 1e-8


def iter_linear_predictions(
    candidates: Mapping[int, Candidate], subsets: Mapping[int, Subset], dataset: Dataset, fold: Fold
) -> Iterator[tuple[int, FoldOutcome]]:
    """Fit least-squares, ridge or logistic candidates on one fold.

    Parameters
    ----------
    candidates : mapping of int to Candidate
        By index. Each has the parameters "degree" and "features", which is its subset size.
    subsets : mapping of int to Subset
        The features to use at each size.
    dataset : Dataset
    fold : Fold

    Yields
    ------
    index : int
    outcome : FoldOutcome
    """
    groups: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, candidate in candidates.items():
        groups[candidate.params["degree"]][candidate.params["features"]].append(index)
    fitter_class = _RidgeSubsetFitter if dataset.classes is None else _LogisticSubsetFitter
    for degree, indices_by_size in groups.items():
        features = sorted({feature for size in indices_by_size for feature in subsets[size]})
        terms = EncodedFeatureTerms.from_dataset(dataset, fold.train_indices, features, degree)
        fitter = fitter_class(terms, dataset, fold)
        for size, indices in indices_by_size.items():
            term_indices = terms.find_subset_terms(subsets[size])
            outcomes = fitter.fit_predict(term_indices, [candidates[index] for index in indices])
            yield from zip(indices, outcomes, strict=True)


class _RidgeSubsetFitter:
    """Solves every subset of the terms from one Gram matrix, or from one QR factor."""

    def __init__(self, terms: EncodedFeatureTerms, dataset: Dataset, fold: Fold):
        y = dataset.y[fold.train_indices]
        sample_weight = dataset.get_weights(fold.train_indices)
        self._target_mean = np.average(y, weights=sample_weight)
        self._rows = np.column_stack([terms.values, y - self._target_mean])
        if sample_weight is not None:
            self._rows *= np.sqrt(sample_weight)[:, None]
        self._gram = self._rows.T @ self._rows
        self._validation_values = terms.evaluate_rows(dataset, fold.validation_indices)

    @cached_property
    def _factor(self) -> FloatArray:
        return compute_triangular_factor(self._rows)

    def fit_predict(
        self, term_indices: IntArray, candidates: Sequence[Candidate]
    ) -> list[FoldOutcome]:
        term_count = len(term_indices)
        if not term_count:
            return [np.full(len(self._validation_values), self._target_mean) for _ in candidates]
        alphas = np.array([float(candidate.params.get("alpha", 0)) for candidate in candidates])
        path = None
        rank = term_count
        if term_count > 1:
            gram = self._gram[np.ix_(term_indices, term_indices)]
            path = solve_ridge_path(gram, self._gram[term_indices, -1], alphas, _MAX_GRAM_CONDITION)
        if path is None:
            factor = self._factor
            path, rank = solve_ridge_from_rows(factor[:, term_indices], factor[:, -1], alphas)
        needs_penalty = len(self._rows) - 1 <= rank < term_count
        path_predictions = self._target_mean + path.T @ self._validation_values[:, term_indices].T
        return [
            UNDETERMINED if alpha == 0 and needs_penalty else predictions
            for alpha, predictions in zip(alphas, path_predictions, strict=True)
        ]


class _LogisticSubsetFitter:
    """Fits all penalties of a subset together, starting from the previous subset's solution."""

    def __init__(self, terms: EncodedFeatureTerms, dataset: Dataset, fold: Fold):
        y = dataset.y[fold.train_indices]
        self._training_classes, class_codes = np.unique(y, return_inverse=True)
        self._all_classes = np.arange(dataset.y.max() + 1)
        self._indicators = build_class_indicators(class_codes, len(self._training_classes))
        sample_weight = dataset.get_weights(fold.train_indices)
        self._sample_weight = np.ones(len(y)) if sample_weight is None else sample_weight
        self._training_columns = build_design_columns(terms.values)
        validation_values = terms.evaluate_rows(dataset, fold.validation_indices)
        self._validation_columns = build_design_columns(validation_values)
        self._warm_starts: dict[bytes, FloatArray] = {}  # By the grid of penalties.

    def fit_predict(
        self, term_indices: IntArray, candidates: Sequence[Candidate]
    ) -> list[FoldOutcome]:
        if len(self._training_classes) < 2:
            return [self._predict_smoothed_priors() for _ in candidates]
        penalties = np.array([1 / candidate.params["C"] for candidate in candidates])
        problems = LogisticProblems(
            columns=self._training_columns,
            indicators=self._indicators,
            weights=np.tile(self._sample_weight, (len(penalties), 1)),
            penalties=penalties,
        )
        columns = np.append(0, term_indices + 1)
        solution = np.zeros((len(penalties), len(self._indicators), len(self._training_columns)))
        start = self._warm_starts.get(penalties.tobytes(), solution)[None][..., columns]
        coefficients, _ = problems.fit_subsets(columns[None], start, _NEWTON_TOLERANCE)
        solution[..., columns] = coefficients[0]
        self._warm_starts[penalties.tobytes()] = solution
        logits = compute_logits(self._validation_columns[None, columns], coefficients)
        probabilities = compute_class_probabilities(logits)[0]
        return list(expand_to_all_classes(probabilities, self._training_classes, self._all_classes))

    def _predict_smoothed_priors(self) -> FloatArray:
        """Predict as the other families do when a fold, such as an early period, has one class."""
        is_training_class = self._all_classes == self._training_classes[0]
        counts = np.where(is_training_class, 1 + len(self._sample_weight), 1)
        return np.tile(counts / counts.sum(), (self._validation_columns.shape[1], 1))
