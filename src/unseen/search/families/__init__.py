"""Model families. To add one, write its module and list it in `registry.FAMILIES`."""

from unseen.search.families.base import ModelFamily, SearchContext
from unseen.search.families.metadata import FamilyTags, HyperparameterSpec
from unseen.search.families.registry import (
    BASELINE_FAMILY,
    ENSEMBLE_FAMILY_NAME,
    FAMILIES,
    get_display_name,
    get_extrapolation_degree,
    get_family_tags,
    get_hyperparameter_spec,
)
from unseen.search.families.user_estimator import UserEstimatorFamily

__all__ = [
    "BASELINE_FAMILY",
    "ENSEMBLE_FAMILY_NAME",
    "FAMILIES",
    "FamilyTags",
    "HyperparameterSpec",
    "ModelFamily",
    "SearchContext",
    "UserEstimatorFamily",
    "get_display_name",
    "get_extrapolation_degree",
    "get_family_tags",
    "get_hyperparameter_spec",
]
