"""Binary and multinomial logistic regression with an L2 penalty."""

from sklearn.linear_model import LogisticRegression

from unseen.estimators import Encoder
from unseen.evaluation.candidate import Candidate
from unseen.messages import Message
from unseen.search.families.base import (
    ModelFamily,
    SearchContext,
    make_geometric_grid,
    thin_penalty_paths,
)
from unseen.search.families.metadata import (
    DEGREE_SPEC,
    INVERSE_PENALTY_SPEC,
    FamilyTags,
    HyperparameterSpec,
)

# Newton's method is faster while the Hessian, with one row per coefficient, is this small.
_MAX_NEWTON_COEFFICIENTS = 400
_MAX_DEFAULT_TERMS = 80
_MIN_TERMS_FOR_SCREENING = 30
_SUFFICIENT_ROWS_PER_TERM = 10
_SCREENED_TERM_COUNTS = (2, 4, 8, 16, 32, 64)


class LogisticFamily(ModelFamily):
    """The regularization path at degrees 1 and 2."""

    name = "logistic"
    display_name = "Logistic regression"
    complexity_tier = 1
    tags = FamilyTags(
        tasks=("classification",), is_linear=True, shares_feature_search=True, streams=True
    )
    hyperparameters = frozendict(degree=DEGREE_SPEC, C=INVERSE_PENALTY_SPEC)
    path_parameter = "C"

    def generate_candidates(self, context: SearchContext) -> list[Candidate]:
        dataset = context.dataset
        candidates = []
        for degree in context.select_degrees(2, min(len(dataset) / 5, _MAX_DEFAULT_TERMS)):
            term_count = context.count_terms(degree)
            for C in _make_c_grid(context):
                steps = [
                    ("encode", Encoder(dataset.categorical_indices, degree)),
                    ("model", _build_estimator(context, term_count, C)),
                ]
                params = {"degree": degree, "C": C}
                candidates.append(self.build_candidate(params, steps, degree=degree))
        return candidates

    def is_useful_reference(self, context: SearchContext) -> bool:
        return True

    def thin_reference_grid(
        self, candidates: list[Candidate], context: SearchContext
    ) -> list[Candidate]:
        return thin_penalty_paths(candidates)


class ScreenedLogisticFamily(ModelFamily):
    """Logistic regression on the most discriminative terms, which each fold selects anew."""

    name = "screened-logistic"
    display_name = "Logistic regression on the strongest columns"
    complexity_tier = 1
    tags = FamilyTags(tasks=("classification",))
    hyperparameters = frozendict(
        terms=HyperparameterSpec(flexibility_direction=1),
        C=INVERSE_PENALTY_SPEC,
    )
    path_parameter = "C"

    def generate_candidates(self, context: SearchContext) -> list[Candidate]:
        categorical_indices = context.dataset.categorical_indices
        max_terms = max(2, context.count_terms(1) / 2)
        return [
            self.build_candidate(
                {"terms": term_count, "C": C},
                [
                    ("encode", Encoder(categorical_indices, strongest=term_count)),
                    ("model", _build_estimator(context, term_count, C)),
                ],
            )
            for term_count in _SCREENED_TERM_COUNTS
            if term_count <= max_terms
            for C in _make_c_grid(context)[2:-1]
        ]

    def get_skip_reason(self, context: SearchContext) -> str | None:
        supported_terms = len(context.dataset) / _SUFFICIENT_ROWS_PER_TERM
        if context.count_terms(1) <= max(_MIN_TERMS_FOR_SCREENING, supported_terms):
            return Message("family-skipped-screening-unnecessary")
        return None


def _make_c_grid(context: SearchContext) -> list[float]:
    total_weight = len(context.dataset) * context.dataset.mean_weight
    return make_geometric_grid(0.3 / total_weight, 10_000 / total_weight, 10)


def _build_estimator(context: SearchContext, term_count: float, C: float) -> LogisticRegression:
    coefficient_count = term_count * context.dataset.y.max()
    solver = "newton-cholesky" if coefficient_count <= _MAX_NEWTON_COEFFICIENTS else "lbfgs"
    return LogisticRegression(alpha=1 / C, solver=solver, tol=1e-8, max_iter=2_000)
