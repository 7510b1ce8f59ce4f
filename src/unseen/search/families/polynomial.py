"""Polynomial least squares, with and without a ridge penalty."""

import numpy as np

from unseen.estimators import PolynomialRegression
from unseen.evaluation.candidate import Candidate
from unseen.evaluation.least_squares import cross_validate_least_squares
from unseen.messages import Message
from unseen.search.families.base import (
    CrossValidationFunction,
    ModelFamily,
    SearchContext,
    make_geometric_grid,
    thin_penalty_paths,
)
from unseen.search.families.metadata import ALPHA_SPEC, DEGREE_SPEC, FamilyTags

_MAX_DEFAULT_TERMS = 300
_ALPHA_COUNT = 20


class _LeastSquaresFamily(ModelFamily):
    """A family whose candidates are all cross-validated from the same sufficient statistics."""

    complexity_tier = 1

    def get_cross_validator(self, context: SearchContext) -> CrossValidationFunction:
        return cross_validate_least_squares


class PolynomialFamily(_LeastSquaresFamily):
    """Ordinary least squares at increasing degrees."""

    name = "polynomial"
    display_name = "Least-squares regression"
    tags = FamilyTags(
        tasks=("regression",),
        is_linear=True,
        is_penalized=False,
        shares_feature_search=True,
        streams=True,
    )
    hyperparameters = frozendict(degree=DEGREE_SPEC)
    path_parameter = "degree"

    def generate_candidates(self, context: SearchContext) -> list[Candidate]:
        candidates = []
        for degree in _select_degrees(context, min_rows_per_term=3):
            steps = [("model", PolynomialRegression(context.dataset.categorical_indices, degree))]
            candidates.append(self.build_candidate({"degree": degree}, steps, degree=degree))
        return candidates

    def get_skip_reason(self, context: SearchContext) -> str | None:
        if context.count_terms(1) >= len(context.dataset):
            return Message("family-skipped-underdetermined")
        return None


class RidgeFamily(_LeastSquaresFamily):
    """The ridge path at increasing degrees."""

    name = "ridge"
    display_name = "Ridge regression"
    tags = FamilyTags(
        tasks=("regression",), is_linear=True, shares_feature_search=True, streams=True
    )
    hyperparameters = frozendict(degree=DEGREE_SPEC, alpha=ALPHA_SPEC)
    path_parameter = "alpha"

    def generate_candidates(self, context: SearchContext) -> list[Candidate]:
        dataset = context.dataset
        # A standardized term's sum of squares is the total weight, so penalties scale with it.
        total_weight = len(dataset) * dataset.mean_weight
        width_factor = max(1, context.count_terms(1) / len(dataset))
        alphas = make_geometric_grid(
            10 * total_weight * width_factor, 1e-5 * total_weight * width_factor, _ALPHA_COUNT
        )
        return [
            self.build_candidate(
                {"degree": degree, "alpha": alpha},
                [("model", PolynomialRegression(dataset.categorical_indices, degree, alpha))],
                degree=degree,
            )
            for degree in _select_degrees(context, min_rows_per_term=1)
            for alpha in (alphas if degree else alphas[:1])
        ]

    def is_useful_reference(self, context: SearchContext) -> bool:
        return True

    def thin_reference_grid(
        self, candidates: list[Candidate], context: SearchContext
    ) -> list[Candidate]:
        return thin_penalty_paths(candidates)


def _select_degrees(context: SearchContext, min_rows_per_term: float) -> list[int]:
    row_count = len(context.dataset)
    if context.count_terms(1) <= 2:
        return context.select_degrees(max_degree=9, max_terms=row_count)
    # Only columns with more than two distinct values have powers above 1.
    nonbinary_column_count = np.count_nonzero(context.dataset.column_statistics.max_powers > 1)
    max_degree = {1: 9, 2: 5}.get(int(nonbinary_column_count), 4)
    max_terms = min(row_count / min_rows_per_term, _MAX_DEFAULT_TERMS)
    return context.select_degrees(max_degree, max_terms)
