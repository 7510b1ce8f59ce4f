"""A family's candidates for a subset of the features."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer

from unseen._typing import FloatArray
from unseen.estimators import Encoder
from unseen.estimators.fitting import flatten_pipeline
from unseen.evaluation.candidate import Candidate
from unseen.evaluation.dataset import Dataset
from unseen.search.families import ModelFamily, SearchContext, UserEstimatorFamily
from unseen.search.families.base import MAX_TERMS
from unseen.solvers.stepwise import Subset

type FamilyCandidate = tuple[ModelFamily, Candidate]


@dataclass(frozen=True, kw_only=True)
class _SubsetDataset(Dataset):
    """Takes its matrix from `full_dataset`, instead of encoding the frame again."""

    full_dataset: Dataset
    subset: Subset

    @cached_property
    def X(self) -> FloatArray:
        return self.full_dataset.X[:, list(self.subset)]


def restrict_to_subset(context: SearchContext, subset: Subset) -> SearchContext:
    """Return `context` with only the features in `subset`, and the degrees that they allow.

    A resulting model reads only those columns of a table, but a plain array must have all columns.
    """
    dataset = context.dataset
    column_types = list(dataset.columns.kinds.items())
    columns = copy(dataset.columns)
    columns.kinds = dict(column_types[feature] for feature in subset)
    columns.positions = dataset.columns.positions or dataset.feature_names
    field_values = {field.name: getattr(dataset, field.name) for field in fields(Dataset)}
    field_values["columns"] = columns
    subset_dataset = _SubsetDataset(**field_values, full_dataset=dataset, subset=subset)
    subset_context = replace(context, dataset=subset_dataset)
    if not context.degrees or not subset:
        return subset_context
    degrees = [
        degree
        for degree in context.degrees
        if degree == 1 or (degree and subset_context.count_terms(degree) <= MAX_TERMS)
    ]
    return replace(subset_context, degrees=degrees or [1])


def generate_subset_candidates(
    family: ModelFamily, subset_context: SearchContext, all_feature_names: list[str]
) -> list[Candidate]:
    """Return candidates that select their own columns, with their number as parameter "features".

    `subset_context` comes from `restrict_to_subset`.
    """
    selected_names = subset_context.dataset.feature_names
    candidates = family.generate_candidates(subset_context)
    for candidate in candidates:
        if candidate.columns is not None:
            _restrict_column_transformer(candidate.steps[0][1], all_feature_names, selected_names)
    return [
        replace(
            candidate,
            params={"features": len(selected_names), **candidate.params},
            columns=candidate.columns or subset_context.dataset.columns,
        )
        for candidate in candidates
    ]


def replace_candidate_subsets(
    family_candidates: list[FamilyCandidate], context: SearchContext, subsets: Mapping[int, Subset]
) -> list[Candidate]:
    """Return the same models, each on the subset of its size in `subsets`."""
    contexts = {size: restrict_to_subset(context, subset) for size, subset in subsets.items()}
    # A user's pipeline may name columns, so it is generated again for the new subset.
    user_grids: dict[tuple[ModelFamily, int], list[Candidate]] = {}
    candidates = []
    for family, candidate in family_candidates:
        size = candidate.params["features"]
        if not isinstance(family, UserEstimatorFamily):
            candidates.append(_replace_input_columns(candidate, contexts[size].dataset))
            continue
        if (family, size) not in user_grids:
            user_grids[family, size] = generate_subset_candidates(
                family, contexts[size], context.dataset.feature_names
            )
        grid = user_grids[family, size]
        candidates.append(next(other for other in grid if other.params == candidate.params))
    return candidates


def _replace_input_columns(candidate: Candidate, dataset: Dataset) -> Candidate:
    steps = []
    for name, step in candidate.steps:
        if isinstance(step, Encoder):
            step = clone(step).set_params(categorical=dataset.categorical_indices)
        steps.append((name, step))
    return replace(candidate, steps=steps, columns=dataset.columns)


def _restrict_column_transformer(
    estimator: Any, all_names: list[str], selected_names: list[str]
) -> None:
    """If `estimator` starts with a `ColumnTransformer`, drop its unselected columns in place."""
    _, first_step = flatten_pipeline(estimator)[0]
    if isinstance(first_step, ColumnTransformer):
        first_step.transformers = [
            (name, step, _restrict_column_selector(selector, all_names, selected_names))
            for name, step, selector in first_step.transformers
        ]


def _restrict_column_selector(
    selector: Any, all_names: list[str], selected_names: list[str]
) -> Any:
    """Convert any column specification of a `ColumnTransformer` to the selected names in it."""
    if callable(selector):
        return selector
    if isinstance(selector, slice):
        start, stop = selector.start, selector.stop
        if isinstance(start, str):
            start = all_names.index(start)
        if isinstance(stop, str):
            stop = all_names.index(stop) + 1
        selector = all_names[start : stop : selector.step]
    names = np.atleast_1d(selector)
    if names.dtype.kind in "biu":
        names = np.array(all_names)[names]
    remaining_names = [name for name in names.tolist() if name in selected_names]
    # A scalar, unlike a list of one name, passes a one-dimensional column to its step.
    return remaining_names[0] if remaining_names and np.ndim(selector) == 0 else remaining_names
