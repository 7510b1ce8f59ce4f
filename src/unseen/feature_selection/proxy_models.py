"""Proxy models: the model that scores a search's steps, and the candidates that use its subsets."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting import Fold
from unseen.evaluation.candidate import Candidate
from unseen.evaluation.dataset import Dataset
from unseen.evaluation.executor import Executor
from unseen.evaluation.fast_paths import FastPathUnsupportedError
from unseen.feature_selection.linear_scorers import LeastSquaresScorer, LogisticScorer
from unseen.feature_selection.refit_scorer import RefitScorer
from unseen.feature_selection.stepwise import SubsetScorer
from unseen.feature_selection.subset_candidates import FamilyCandidate, generate_subset_candidates
from unseen.feature_selection.supported_estimators import extract_linear_model
from unseen.feature_selection.terms import EncodedFeatureTerms
from unseen.search.families import ModelFamily, SearchContext, UserEstimatorFamily

# With more terms than this, the search uses squares but no products of different features.
_MAX_INTERACTION_TERMS = 150
_MAX_REQUESTED_INTERACTION_TERMS = 450
_HIGHER_DEGREES = (3, 4)
_MAX_HIGHER_DEGREE_TERMS = 100
# The subset size does most of the regularization, so a few penalties are enough.
_PENALTIES_PER_SUBSET = 5


class ProxyModel(ABC):
    """Scores the steps of one search on behalf of `families`.

    Attributes
    ----------
    name : str
        Names the search in progress reports and notes.
    families : tuple of ModelFamily
    inner_fold_count : int
    route : str
        The route of its candidates on the leaderboard.
    """

    name: str
    families: tuple[ModelFamily, ...]
    inner_fold_count = 5
    route = "shared search"

    @abstractmethod
    def build_scorer(
        self, context: SearchContext, train: IntArray, folds: Sequence[Fold], executor: Executor
    ) -> SubsetScorer:
        """Return a scorer on the rows `train`. `folds` hold positions in `train`."""

    def generate_candidates(
        self, subset_context: SearchContext, all_feature_names: list[str]
    ) -> list[FamilyCandidate]:
        """Return the candidates to evaluate on the features of `subset_context`."""
        return [
            (family, candidate)
            for family in self.families
            for candidate in generate_subset_candidates(family, subset_context, all_feature_names)
        ]

    def covers_candidate(self, candidate: Candidate) -> bool:
        """Return whether `candidate` may be selected with the subsets of this search."""
        return True


class RefitProxyModel(ProxyModel):
    """A family that scores its own steps, by refitting."""

    inner_fold_count = 3
    route = "refitted search"

    def __init__(self, family: ModelFamily):
        self.name = family.name
        self.families = (family,)

    def build_scorer(
        self, context: SearchContext, train: IntArray, folds: Sequence[Fold], executor: Executor
    ) -> SubsetScorer:
        return RefitScorer(self.families[0], context, train, folds, executor)


class UserLinearProxyModel(ProxyModel):
    """A user's least squares, ridge or logistic regression, whose steps need no refits.

    Raises `FastPathUnsupportedError` for any other estimator.
    """

    def __init__(self, family: UserEstimatorFamily):
        self.name = family.name
        self.families = (family,)
        models = [extract_linear_model(estimator) for estimator in family.estimators]
        self._model = models[(len(models) - 1) // 2]
        if not self._model.estimator.fit_intercept:
            raise FastPathUnsupportedError("selector-intercept-required")

    def build_scorer(
        self, context: SearchContext, train: IntArray, folds: Sequence[Fold], executor: Executor
    ) -> SubsetScorer:
        dataset = context.dataset
        features = range(len(dataset.feature_names))
        terms = EncodedFeatureTerms.from_dataset(dataset, train, features, degree=1)
        y = dataset.y[train]
        sample_weight = dataset.get_weights(train)
        if dataset.classes is not None:
            return LogisticScorer(terms, y, sample_weight, folds)
        penalty = self._convert_penalty(terms, dataset, train)
        return LeastSquaresScorer(terms, y[:, None], sample_weight, folds, penalty)

    def _convert_penalty(
        self, terms: EncodedFeatureTerms, dataset: Dataset, train: IntArray
    ) -> FloatArray:
        """Convert alpha from the units of the estimator's input to those of each term."""
        variance_ratios = terms.values.var(axis=0)
        if not self._model.is_scaled:
            is_numeric = ~terms.is_indicator
            raw_values = dataset.X[np.ix_(train, terms.term_features[is_numeric, 0])]
            variance_ratios[terms.is_indicator] = 1
            variance_ratios[is_numeric] /= np.nanvar(raw_values, axis=0)
        return getattr(self._model.estimator, "alpha", 0) * variance_ratios


@dataclass
class LinearProxyModel(ProxyModel):
    """One search for all linear families: for their candidates of degree 1, or for the others.

    With `squares_only`, the search has no products of different features, as they are too many.
    """

    name: str
    families: tuple[ModelFamily, ...]
    degree: int
    squares_only: bool = False

    @property
    def relative_penalty(self) -> float:
        """The ridge penalty of the search in units of the mean row weight: 1, or 0 for none."""
        return float(all(family.tags.is_penalized for family in self.families))

    def build_scorer(
        self, context: SearchContext, train: IntArray, folds: Sequence[Fold], executor: Executor
    ) -> SubsetScorer:
        dataset = context.dataset
        features = range(len(dataset.feature_names))
        encoded_degree = 1 if self.squares_only else self.degree
        encoded = EncodedFeatureTerms.from_dataset(dataset, train, features, encoded_degree)
        terms = encoded.add_squares() if self.squares_only else encoded
        y = dataset.y[train]
        sample_weight = dataset.get_weights(train)
        if dataset.classes is not None:
            return LogisticScorer(terms, y, sample_weight, folds)
        penalty = self.relative_penalty * dataset.mean_weight
        return LeastSquaresScorer(terms, y[:, None], sample_weight, folds, penalty)

    def generate_candidates(
        self, subset_context: SearchContext, all_feature_names: list[str]
    ) -> list[FamilyCandidate]:
        """Return a few penalties of each covered degree.

        If the subset allows no covered degree, one other candidate gives the path a score there.
        """
        all_candidates = super().generate_candidates(subset_context, all_feature_names)
        max_degree = _find_max_degree(subset_context)
        candidates: list[FamilyCandidate] = []
        for (_, degree), group in groupby(all_candidates, _get_family_and_degree):
            grid = list(group)
            _, first_candidate = grid[0]
            if degree <= max_degree and self.covers_candidate(first_candidate):
                stride = max(1, len(grid) // _PENALTIES_PER_SUBSET)
                candidates += reversed(grid[::-stride])  # This always includes the last penalty.
        return candidates or all_candidates[-1:]

    def covers_candidate(self, candidate: Candidate) -> bool:
        return (candidate.params["degree"] > 1) == (self.degree > 1)


def build_proxy_models(families: list[ModelFamily], context: SearchContext) -> list[ProxyModel]:
    """Return up to two proxy models for all linear `families`, and one for each other family."""
    linear_families = tuple(family for family in families if family.tags.is_linear)
    proxy_models = _build_linear_proxy_models(linear_families, context) if linear_families else []
    return proxy_models + [
        _build_family_proxy_model(family)
        for family in families
        if not (family.tags.is_linear or family.tags.is_baseline)
    ]


def _build_linear_proxy_models(
    families: tuple[ModelFamily, ...], context: SearchContext
) -> list[ProxyModel]:
    has_quadratic_terms = context.count_terms(2) > context.count_terms(1)
    degrees = context.degrees or ([1, 2] if has_quadratic_terms else [1])
    proxy_models: list[ProxyModel] = []
    if 1 in degrees:
        proxy_models.append(LinearProxyModel("linear terms", families, degree=1))
    if higher_degrees := [degree for degree in degrees if degree > 1]:
        degree = min(higher_degrees)
        max_terms = _MAX_REQUESTED_INTERACTION_TERMS if context.degrees else _MAX_INTERACTION_TERMS
        squares_only = context.count_terms(degree) > min(max_terms, len(context.dataset) / 2)
        proxy_models.append(LinearProxyModel("polynomial terms", families, degree, squares_only))
    return proxy_models


def _build_family_proxy_model(family: ModelFamily) -> ProxyModel:
    if isinstance(family, UserEstimatorFamily):
        with suppress(FastPathUnsupportedError):
            return UserLinearProxyModel(family)
    return RefitProxyModel(family)


def _find_max_degree(context: SearchContext) -> int:
    """Return the highest requested degree, or else the highest with few enough terms."""
    if context.degrees:
        return max(context.degrees)
    affordable_degrees = (
        degree
        for degree in _HIGHER_DEGREES
        if context.count_terms(degree) <= _MAX_HIGHER_DEGREE_TERMS
    )
    return max(affordable_degrees, default=2)


def _get_family_and_degree(family_candidate: FamilyCandidate) -> tuple[ModelFamily, int]:
    family, candidate = family_candidate
    return family, candidate.params["degree"]
