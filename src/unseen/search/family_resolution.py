"""Which families take part in a search, and the order of their candidates."""

from collections.abc import Callable, Mapping
from typing import Any

from unseen._validation import validate_choice
from unseen.evaluation.candidate import Candidate
from unseen.evaluation.scoring import CandidateResult
from unseen.exceptions import InputError
from unseen.search.families import (
    BASELINE_FAMILY,
    ENSEMBLE_FAMILY_NAME,
    FAMILIES,
    ModelFamily,
    SearchContext,
    UserEstimatorFamily,
)


def get_requested_families(models: Any) -> list[ModelFamily]:
    """Convert the `models` option to families, without duplicates.

    Parameters
    ----------
    models : None, str, estimator, (estimator, grid), a collection of those, or dict
        A dict maps display names to estimators or (estimator, grid) pairs. It may also be an item
        of the collection, as may "default".

    Returns
    -------
    list of ModelFamily
        Without the families that None or "default" stands for.
    """
    if models is None:
        return []
    families: list[ModelFamily] = []
    for item in _list_specifications(models):
        if isinstance(item, Mapping):
            families += [UserEstimatorFamily(str(name), model) for name, model in item.items()]
        elif not _is_default_keyword(item):
            families.append(_convert_to_family(item))
    has_defaults = includes_default_models(models)
    if not families and not has_defaults:
        raise InputError("models-empty")
    # Results are identified by family name, so one name cannot stand for two families.
    reserved_names = {family.name for family in families if family in FAMILIES.values()}
    if has_defaults:
        reserved_names = {*FAMILIES, ENSEMBLE_FAMILY_NAME}
    for family in families:
        if isinstance(family, UserEstimatorFamily) and family.name in reserved_names:
            raise InputError("model-name-reserved", model=family.name)
    return list(dict.fromkeys(families))


def includes_default_models(models: Any) -> bool:
    """Return whether the `models` option asks for the default search, alone or with others."""
    return models is None or any(map(_is_default_keyword, _list_specifications(models)))


def resolve_families(
    requested: list[ModelFamily], context: SearchContext, add_defaults: bool = False
) -> tuple[list[ModelFamily], dict[str, str]]:
    """Return the families to evaluate, and by name why other applicable ones are skipped.

    If `requested` is empty or `add_defaults` is true, every built-in family that supports the task
    is considered.
    """
    task = context.dataset.task
    applicable = [family for family in FAMILIES.values() if task in family.tags.tasks]
    for family in requested:
        if task not in family.tags.tasks:
            choices = [other.name for other in applicable]
            raise InputError(
                "model-task-unsupported", model=family.name, task=task, choices=choices
            )
    if not context.dataset.feature_names and requested != [BASELINE_FAMILY]:
        raise InputError("no-feature-columns-left")
    if requested and not add_defaults:
        return sorted(requested, key=_get_registry_index), {}
    optional = [family for family in applicable if family not in requested]
    skip_reasons = {
        family.name: reason for family in optional if (reason := family.get_skip_reason(context))
    }
    defaults = [family for family in optional if family.name not in skip_reasons]
    return sorted([*defaults, *requested], key=_get_registry_index), skip_reasons


def sort_by_complexity[Item](
    items: list[Item], get_candidate: Callable[[Item], tuple[ModelFamily, Candidate]]
) -> list[Item]:
    """Sort `items` stably by candidate complexity, and then by the order of the families.

    Thus any degree-1 model precedes any degree-2 model, whatever their penalties.
    """

    def get_sort_key(item: Item) -> tuple[tuple[float, ...], int]:
        family, candidate = get_candidate(item)
        return candidate.complexity, _get_registry_index(family)

    return sorted(items, key=get_sort_key)


def sort_in_grid_order(
    results: list[CandidateResult], grid: list[Candidate]
) -> list[CandidateResult]:
    """Sort `results` that arrived in separate batches by their candidates' index in `grid`."""
    grid_indices = {id(candidate): index for index, candidate in enumerate(grid)}
    return sorted(results, key=lambda result: grid_indices[id(result.candidate)])


def _get_registry_index(family: ModelFamily) -> int:
    """Users' estimators come after every built-in family."""
    built_in = list(FAMILIES.values())
    return built_in.index(family) if family in built_in else len(built_in)


def _list_specifications(models: Any) -> list[Any]:
    """Return the items of `models`. An (estimator, grid) pair is one item."""
    if not isinstance(models, list | set | tuple):
        return [models]
    items = list(models)
    if len(items) != 2 or isinstance(items[0], str | tuple | Mapping):
        return items
    if isinstance(items[1], Mapping):
        # A grid maps names to sequences of values; named models are estimators or pairs.
        return items if any(map(_is_model, items[1].values())) else [models]
    return [models] if isinstance(items[1], list) else items


def _is_model(value: Any) -> bool:
    is_pair = isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], dict | list)
    return hasattr(value[0] if is_pair else value, "fit")


def _is_default_keyword(item: Any) -> bool:
    return isinstance(item, str) and item == "default"


def _convert_to_family(model: object) -> ModelFamily:
    if isinstance(model, str):
        validate_choice("model", model, FAMILIES)
        return FAMILIES[model]
    estimator = model[0] if isinstance(model, tuple | list) else model
    return UserEstimatorFamily(type(estimator).__name__, model)
