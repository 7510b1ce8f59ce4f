"""Linear regression with an L1 penalty, which sets some coefficients to zero."""

import numpy as np
from sklearn.linear_model import ElasticNet, Lasso

from unseen.estimators import Encoder
from unseen.evaluation.candidate import Candidate
from unseen.messages import Message
from unseen.search.families.base import (
    ModelFamily,
    SearchContext,
    make_geometric_grid,
    thin_penalty_paths,
)
from unseen.search.families.metadata import ALPHA_SPEC, DEGREE_SPEC, FamilyTags

_ALPHA_COUNT = 12
_MAX_DEFAULT_TERMS = 150


class LassoFamily(ModelFamily):
    """The lasso path at degrees 1 and 2."""

    name = "lasso"
    display_name = "Lasso regression"
    complexity_tier = 1
    tags = FamilyTags(tasks=("regression",), is_linear=True, streams=True)
    hyperparameters = frozendict(degree=DEGREE_SPEC, alpha=ALPHA_SPEC)
    path_parameter = "alpha"

    def generate_candidates(self, context: SearchContext) -> list[Candidate]:
        dataset = context.dataset
        target_std = float(np.std(dataset.y))
        # On standardized terms, an L1 penalty above the target's standard deviation sets every
        # coefficient to zero.
        max_alpha = target_std / self._get_l1_ratio(target_std)
        min_alpha = max_alpha / (100 if _has_more_terms_than_rows(context) else 2000)
        alphas = make_geometric_grid(max_alpha / 2, min_alpha, _ALPHA_COUNT)
        candidates = []
        for degree in context.select_degrees(2, min(len(dataset), _MAX_DEFAULT_TERMS)):
            encoder = Encoder(dataset.categorical_indices, degree)
            precompute = context.count_terms(degree) < len(dataset) / 2
            for alpha in alphas if degree else alphas[:1]:
                model = self._build_estimator(target_std)
                model.set_params(alpha=alpha, precompute=precompute, tol=1e-6, max_iter=20_000)
                params = {"degree": degree, "alpha": alpha}
                steps = [("encode", encoder), ("model", model)]
                candidates.append(self.build_candidate(params, steps, degree=degree))
        return candidates

    def get_skip_reason(self, context: SearchContext) -> str | None:
        if context.count_terms(1) <= 3:
            return Message("family-skipped-too-few-columns")
        return None

    def get_priority(self, context: SearchContext) -> float:
        """Run later if there are many rows per term, because ridge is then equally accurate."""
        has_many_rows_per_term = len(context.dataset) > 50 * context.count_terms(1)
        return self.complexity_tier + 1 if has_many_rows_per_term else self.complexity_tier

    def is_useful_reference(self, context: SearchContext) -> bool:
        return context.count_terms(1) > len(context.dataset) / 10

    def thin_reference_grid(
        self, candidates: list[Candidate], context: SearchContext
    ) -> list[Candidate]:
        # With more terms than rows, weak penalties are both slow and inaccurate.
        stop = 5 if _has_more_terms_than_rows(context) else None
        return thin_penalty_paths(candidates, stop)

    def _get_l1_ratio(self, target_std: float) -> float:
        return 1.0

    def _build_estimator(self, target_std: float) -> ElasticNet:
        return Lasso()


class ElasticNetFamily(LassoFamily):
    """The lasso's grid with an equal mix of L1 and L2 penalties."""

    name = "elastic-net"
    display_name = "Elastic-net regression"

    def is_useful_reference(self, context: SearchContext) -> bool:
        return False

    def _get_l1_ratio(self, target_std: float) -> float:
        """Return the equivalent of 0.5 on a standardized target, so that units have no effect."""
        return target_std / (target_std + 1)

    def _build_estimator(self, target_std: float) -> ElasticNet:
        return ElasticNet(l1_ratio=self._get_l1_ratio(target_std))


def _has_more_terms_than_rows(context: SearchContext) -> bool:
    return context.count_terms(1) > len(context.dataset)
