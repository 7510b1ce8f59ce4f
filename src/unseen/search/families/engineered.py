"""Families that encode text, dates and high-cardinality categories from the raw columns."""

from dataclasses import replace
from itertools import product

from sklearn.linear_model import LogisticRegression

from unseen.estimators import AdditiveRegressor, FeatureEncoder, SparseEncoder
from unseen.estimators.preprocessing.text import is_free_text
from unseen.evaluation.candidate import Candidate
from unseen.messages import Message
from unseen.search.families.base import ModelFamily, SearchContext
from unseen.search.families.boosting import BoostingFamily
from unseen.search.families.metadata import (
    ALPHA_SPEC,
    INVERSE_PENALTY_SPEC,
    FamilyTags,
    HyperparameterSpec,
)
from unseen.solvers.least_squares.encoding import MAX_CATEGORIES

_ALPHAS = (30.0, 8.0, 2.0, 0.5, 0.1)
_C_VALUES = (0.1, 0.5, 2.5, 12.0)
_MIN_ROWS = 50


class _RawColumnFamily(ModelFamily):
    """A family that runs by default only if `Encoder` would lose part of a column."""

    min_rows = _MIN_ROWS

    def can_read_text(self) -> bool:
        return True

    def get_skip_reason(self, context: SearchContext) -> str | None:
        dataset = context.dataset
        for name, column_type in dataset.schema.items():
            column = dataset.frame[name]
            has_many_levels = column_type == "category" and column.n_unique() > MAX_CATEGORIES
            if column_type == "date" or has_many_levels or is_free_text(column):
                return super().get_skip_reason(context)
        return Message("family-skipped-plain-columns")


class AdditiveFamily(_RawColumnFamily):
    """Ridge or logistic regression on splines, indicators, calendar terms and TF-IDF."""

    name = "additive"
    display_name = "Additive model of splines, levels and words"
    complexity_tier = 2
    tags = FamilyTags(is_nonparametric=True)
    hyperparameters = frozendict(
        target=HyperparameterSpec(), alpha=ALPHA_SPEC, C=INVERSE_PENALTY_SPEC
    )

    def generate_candidates(self, context: SearchContext) -> list[Candidate]:
        dataset = context.dataset
        encoder_step = ("encode", SparseEncoder())
        candidates = []
        if dataset.task == "regression":
            path_parameter = "alpha"
            scales = ("linear", "log") if dataset.y.min() >= 0 else ("linear",)
            for scale, alpha in product(scales, _ALPHAS):
                steps = [encoder_step, ("model", AdditiveRegressor(alpha, scale == "log"))]
                candidates.append(self.build_candidate({"target": scale, "alpha": alpha}, steps))
        else:
            path_parameter = "C"
            for C in _C_VALUES:
                model = LogisticRegression(
                    alpha=dataset.mean_weight / C, solver="newton-cg", tol=1e-6
                )
                candidates.append(self.build_candidate({"C": C}, [encoder_step, ("model", model)]))
        return [
            replace(candidate, columns=dataset.raw_columns, path_parameter=path_parameter)
            for candidate in candidates
        ]

    def get_priority(self, context: SearchContext) -> float:
        return 1.2  # Before boosting, which cannot read these columns.


class FeatureBoostingFamily(_RawColumnFamily, BoostingFamily):
    """The boosting grid on calendar parts, target encodings and a prediction from the text."""

    name = "feature-boosting"
    display_name = "Gradient-boosted trees on engineered features"
    complexity_tier = 5

    def generate_candidates(self, context: SearchContext) -> list[Candidate]:
        dataset = context.dataset
        encoder_step = ("encode", FeatureEncoder(dataset.task == "classification"))
        return [
            replace(
                candidate, steps=[encoder_step, candidate.steps[-1]], columns=dataset.raw_columns
            )
            for candidate in super().generate_candidates(context)
        ]

    def get_priority(self, context: SearchContext) -> float:
        return 1.4

    def get_extrapolation_degree(self, candidate: Candidate) -> int:
        return 0  # The encoder clips each column near its training range.

    def is_useful_reference(self, context: SearchContext) -> bool:
        return False
