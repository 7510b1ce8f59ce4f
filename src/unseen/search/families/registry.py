"""The built-in families, and lookup of their metadata by family name."""

from unseen.evaluation.candidate import Candidate
from unseen.evaluation.thresholds import DECISION_PARAMETERS
from unseen.search.families.base import ModelFamily
from unseen.search.families.baseline import BaselineFamily
from unseen.search.families.boosting import BoostingFamily
from unseen.search.families.engineered import AdditiveFamily, FeatureBoostingFamily
from unseen.search.families.forest import ForestFamily
from unseen.search.families.knn import NearestNeighborsFamily
from unseen.search.families.lasso import ElasticNetFamily, LassoFamily
from unseen.search.families.logistic import LogisticFamily, ScreenedLogisticFamily
from unseen.search.families.metadata import COMMON_HYPERPARAMETERS, FamilyTags, HyperparameterSpec
from unseen.search.families.polynomial import PolynomialFamily, RidgeFamily
from unseen.search.families.svm import SupportVectorFamily

BASELINE_FAMILY = BaselineFamily()

FAMILIES: dict[str, ModelFamily] = {
    family.name: family
    for family in (
        BASELINE_FAMILY,
        PolynomialFamily(),
        RidgeFamily(),
        LassoFamily(),
        ElasticNetFamily(),
        LogisticFamily(),
        ScreenedLogisticFamily(),
        AdditiveFamily(),
        NearestNeighborsFamily(),
        SupportVectorFamily(),
        ForestFamily(),
        BoostingFamily(),
        FeatureBoostingFamily(),
    )
}
"""By name, from the simplest to the most flexible. The order breaks ties in complexity."""

ENSEMBLE_FAMILY_NAME = "blend"
"""The `family` of a candidate that averages other candidates."""

_ENSEMBLE_DISPLAY_NAME = "Ensemble of several models"


def get_family_tags(family_name: str) -> FamilyTags:
    """Return the tags of a built-in family, or the default tags for any other name."""
    family = FAMILIES.get(family_name)
    return FamilyTags() if family is None else family.tags


def get_display_name(family_name: str) -> str | None:
    """Return the title of a built-in family or of the ensemble, or None for any other name."""
    if family_name == ENSEMBLE_FAMILY_NAME:
        return _ENSEMBLE_DISPLAY_NAME
    family = FAMILIES.get(family_name)
    return None if family is None else family.display_name


def get_hyperparameter_spec(family_name: str, parameter: str) -> HyperparameterSpec:
    """Return what is known about a key of a leaderboard entry's `params`.

    Parameters
    ----------
    family_name : str
        The name of a built-in family or of a user's estimator.
    parameter : str
        A parameter name, optionally with a pipeline prefix such as "model__".

    Returns
    -------
    HyperparameterSpec
        The family's own declaration, else the scikit-learn convention for the name, else a
        spec with default values.
    """
    family = FAMILIES.get(family_name)
    if family is not None and parameter in family.hyperparameters:
        return family.hyperparameters[parameter]
    if parameter in DECISION_PARAMETERS:
        return HyperparameterSpec(is_postprocessing=True)
    unprefixed_name = parameter.rpartition("__")[2]
    return COMMON_HYPERPARAMETERS.get(unprefixed_name, HyperparameterSpec())


def get_extrapolation_degree(candidate: Candidate) -> int:
    """Return the degree at which predictions grow outside the training range; 0 if bounded.

    For an ensemble, it is the highest degree among the members.
    """
    if candidate.members:
        return max(map(get_extrapolation_degree, candidate.members))
    family = FAMILIES.get(candidate.family)
    return 0 if family is None else family.get_extrapolation_degree(candidate)
