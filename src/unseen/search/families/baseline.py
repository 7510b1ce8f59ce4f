"""The constant model, which ignores the features and which any other model must outperform."""

from collections.abc import Hashable

from sklearn.dummy import DummyClassifier, DummyRegressor

from unseen.estimators import PolynomialRegression
from unseen.evaluation.candidate import Candidate
from unseen.evaluation.cross_validation import cross_validate_pipelines
from unseen.evaluation.least_squares import cross_validate_least_squares
from unseen.search.families.base import CrossValidationFunction, ModelFamily, SearchContext
from unseen.search.families.metadata import FamilyTags


class BaselineFamily(ModelFamily):
    """Predicts the mean, the median (for MAE) or the class priors."""

    name = "baseline"
    display_name = "Baseline that ignores the features"
    complexity_tier = 0
    tags = FamilyTags(is_baseline=True, streams=True)

    def generate_candidates(self, context: SearchContext) -> list[Candidate]:
        if _predicts_mean(context):
            model = PolynomialRegression(context.dataset.categorical_indices, degree=0)
        elif context.dataset.task == "regression":
            model = DummyRegressor(strategy="median")
        else:
            model = DummyClassifier(strategy="prior")
        return [self.build_candidate({}, [("model", model)])]

    def get_cross_validator(self, context: SearchContext) -> CrossValidationFunction:
        return cross_validate_least_squares if _predicts_mean(context) else cross_validate_pipelines

    def get_ensemble_group(self, candidate: Candidate) -> Hashable:
        return self.name


def _predicts_mean(context: SearchContext) -> bool:
    return context.dataset.task == "regression" and context.metric.name != "mae"
