"""A user's scikit-learn estimator, with an optional parameter grid."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import ParameterGrid
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.utils import get_tags

from unseen.estimators import Columns
from unseen.estimators.fitting import flatten_pipeline
from unseen.evaluation.candidate import Candidate, Steps
from unseen.evaluation.dataset import Dataset
from unseen.evaluation.user_estimators import cross_validate_user_estimators
from unseen.exceptions import InputError
from unseen.search.families.base import CrossValidationFunction, ModelFamily, SearchContext
from unseen.search.families.metadata import COMMON_HYPERPARAMETERS, FamilyTags
from unseen.solvers.least_squares.encoding import MAX_CATEGORIES


class UserEstimatorFamily(ModelFamily):
    """A family with one candidate for each point of a user's grid.

    Parameters
    ----------
    name : str
        The name in the leaderboard.
    model : estimator or (estimator, dict or list of dict)
        An unfitted estimator, optionally paired with a `ParameterGrid` specification.

    Attributes
    ----------
    estimator : estimator
        The estimator as given.
    grid : list of dict
        The parameter combinations, from the simplest to the most flexible.
    estimators : list of estimator
        One clone for each combination.
    """

    complexity_tier = 6

    def __init__(self, name: str, model: Any):
        self.name = name
        self.display_name = name
        has_grid = isinstance(model, tuple) and len(model) == 2
        self.estimator, param_grid = model if has_grid else (model, {})
        try:
            self.grid = sorted(ParameterGrid(param_grid or {}), key=_make_flexibility_key)
            self.estimators = [
                clone(self.estimator).set_params(**clone(params, safe=False))
                for params in self.grid
            ]
            self.tags = _infer_tags(self.estimator)
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError("model-invalid", model=name, error=str(error)) from error

    @property
    def has_predict_proba(self) -> bool:
        return all(hasattr(estimator, "predict_proba") for estimator in self.estimators)

    def can_read_text(self) -> bool:
        return self._encodes_raw_columns()

    def generate_candidates(self, context: SearchContext) -> list[Candidate]:
        dataset = context.dataset
        columns = None
        preprocessing_steps: Steps = []
        if self._encodes_raw_columns():
            columns = Columns(dataset.columns.kinds, dataset.columns.positions, as_frame=True)
        else:
            preprocessing_steps = self._build_preprocessing_steps(dataset)
        candidates = []
        for params, estimator in zip(self.grid, self.estimators, strict=True):
            displayed_params = {name: _convert_to_json(value) for name, value in params.items()}
            steps = [*preprocessing_steps, ("model", _clone_with_seed(estimator, context.seed))]
            candidate = self.build_candidate(displayed_params, steps)
            # ParameterGrid varies its last parameter fastest.
            path_parameter = next(reversed(params), None)
            candidates.append(replace(candidate, columns=columns, path_parameter=path_parameter))
        return candidates

    def get_cross_validator(self, context: SearchContext) -> CrossValidationFunction:
        return cross_validate_user_estimators

    def _encodes_raw_columns(self) -> bool:
        return any(
            isinstance(step, ColumnTransformer | FunctionTransformer)
            or not type(step).__module__.startswith("sklearn.")
            or get_tags(step).input_tags.categorical
            for _, step in flatten_pipeline(self.estimator)[:-1]
        )

    def _accepts_missing_values(self) -> bool:
        steps = [step for _, step in flatten_pipeline(self.estimator)]
        if any(type(step).__module__.startswith("sklearn.impute") for step in steps):
            return True
        return all(
            hasattr(step, "__sklearn_tags__") and get_tags(step).input_tags.allow_nan
            for step in steps
        )

    def _build_preprocessing_steps(self, dataset: Dataset) -> Steps:
        """Return only the steps that the estimator requires, so that its scores are unaffected."""
        needs_imputation = not self._accepts_missing_values() and np.isnan(dataset.X).any()
        if not dataset.categorical_indices and not needs_imputation:
            return []
        one_hot_encoder = OneHotEncoder(
            handle_unknown="ignore", sparse_output=False, max_categories=MAX_CATEGORIES + 1
        )
        remainder = SimpleImputer(keep_empty_features=True) if needs_imputation else "passthrough"
        transformers = [("levels", one_hot_encoder, list(dataset.categorical_indices))]
        return [("encode", ColumnTransformer(transformers, remainder=remainder))]


def _infer_tags(estimator: Any) -> FamilyTags:
    if is_classifier(estimator):
        return FamilyTags(tasks=("classification",))
    if is_regressor(estimator):
        return FamilyTags(tasks=("regression",))
    return FamilyTags()


def _make_flexibility_key(params: dict[str, Any]) -> list[float]:
    """Return a sort key. Parameters of unknown direction keep the order of the user's values."""
    unprefixed_params = {name.rpartition("__")[2]: value for name, value in params.items()}
    return [
        spec.flexibility_direction * _convert_to_magnitude(unprefixed_params.get(name, 0))
        for name, spec in COMMON_HYPERPARAMETERS.items()
        if spec.flexibility_direction
    ]


def _convert_to_magnitude(value: Any) -> float:
    if value is None:  # No limit, as in max_depth=None.
        return np.inf
    return 0 if isinstance(value, str) else float(np.mean(value))


def _clone_with_seed(estimator: Any, seed: int) -> Any:
    """Set every unset `random_state`, so that the final model is the one that was validated."""
    unset_parameters = [
        name
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unset_parameters, seed))


def _convert_to_json(value: Any) -> Any:
    """Return `value` if it is a JSON scalar, and else its repr."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return repr(value)
    return value if value is None or isinstance(value, str | int | float) else repr(value)
