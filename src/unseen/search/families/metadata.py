"""The metadata that a family declares, so that other packages need not know its name."""

from dataclasses import dataclass
from math import inf
from typing import Literal

from unseen.results import Task


@dataclass(frozen=True, kw_only=True)
class FamilyTags:
    """The capabilities of a model family.

    Attributes
    ----------
    tasks : tuple of {"regression", "classification"}
        The supported tasks.
    is_baseline : bool
        Whether the family ignores the features.
    is_linear : bool
        Whether it is a generalized linear model on every polynomial term of the features. Its
        candidates have a "degree" parameter, and a linear proxy model can select its features.
    is_penalized : bool
        Whether its fit is regularized. Read only for linear families.
    is_nonparametric : bool
        Whether it has no formula, and predicts near the range of the training targets.
    shares_feature_search : bool
        Whether a feature search shares its fits between subsets. A feature search uses only
        such families by default.
    streams : bool
        Whether it can be fitted on a table that does not fit in memory.
    """

    tasks: tuple[Task, ...] = ("regression", "classification")
    is_baseline: bool = False
    is_linear: bool = False
    is_penalized: bool = True
    is_nonparametric: bool = False
    shares_feature_search: bool = False
    streams: bool = False


@dataclass(frozen=True, kw_only=True)
class HyperparameterSpec:
    """How a hyperparameter affects a model.

    Attributes
    ----------
    flexibility_direction : {1, -1, 0}
        1 if a larger value is more flexible, -1 if it is simpler, 0 if neither is known.
    lower_bound : float
        The smallest value that is valid or worth trying.
    is_penalty : bool
        Whether it sets the regularization strength.
    is_postprocessing : bool
        Whether it only converts scores to probabilities or labels.
    display_name : str or None
        An axis label, if the parameter name alone is unclear.
    """

    flexibility_direction: Literal[1, -1, 0] = 0
    lower_bound: float = -inf
    is_penalty: bool = False
    is_postprocessing: bool = False
    display_name: str | None = None


DEGREE_SPEC = HyperparameterSpec(flexibility_direction=1, lower_bound=1)
ALPHA_SPEC = HyperparameterSpec(
    flexibility_direction=-1, lower_bound=0, is_penalty=True, display_name="penalty λ (alpha)"
)
INVERSE_PENALTY_SPEC = HyperparameterSpec(flexibility_direction=1, is_penalty=True)

COMMON_HYPERPARAMETERS: dict[str, HyperparameterSpec] = {
    "degree": DEGREE_SPEC,
    "C": INVERSE_PENALTY_SPEC,
    "gamma": HyperparameterSpec(flexibility_direction=1),
    "max_depth": HyperparameterSpec(flexibility_direction=1, lower_bound=1),
    "max_leaf_nodes": HyperparameterSpec(flexibility_direction=1),
    "num_leaves": HyperparameterSpec(flexibility_direction=1, lower_bound=2),
    "n_estimators": HyperparameterSpec(flexibility_direction=1),
    "n_components": HyperparameterSpec(flexibility_direction=1),
    "k": HyperparameterSpec(flexibility_direction=1, lower_bound=1),
    "alpha": ALPHA_SPEC,
    "ccp_alpha": HyperparameterSpec(flexibility_direction=-1, lower_bound=0, is_penalty=True),
    "n_neighbors": HyperparameterSpec(flexibility_direction=-1, lower_bound=1),
    "min_samples_leaf": HyperparameterSpec(flexibility_direction=-1, lower_bound=1),
    "min_samples_split": HyperparameterSpec(lower_bound=2),
    "min_leaf": HyperparameterSpec(lower_bound=1),
    "min_split": HyperparameterSpec(lower_bound=2),
    "leaves": HyperparameterSpec(lower_bound=2),
}
"""Conventional parameter names of users' estimators, in the order in which they sort a grid."""
