"""Unfitted estimators as JSON recipes: public class names with every constructor parameter.

An object is stored as ``{"class": name, "params": ..., "defaults": [...]}``. All parameters are
stored, so that a changed default cannot change the model. "defaults" names those that had their
default value; they are omitted on loading if the installed class has removed or deprecated them.

Deserialization calls constructors only, and only those that the allowlist accepts.
"""

import json
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from unseen.exceptions import StudyError
from unseen.storage.allowlist import check_params, import_allowed_name

# scikit-learn's placeholder defaults: for a deprecated parameter, and for a changing default.
_DEPRECATED_DEFAULT = "deprecated"
_PLACEHOLDER_DEFAULTS = (_DEPRECATED_DEFAULT, "warn")


def serialize_estimator(value: Any) -> Any:
    """Return the JSON-compatible recipe of an unfitted estimator or of a parameter value.

    Raises
    ------
    StudyError
        If `value` cannot be rebuilt from importable names and parameters.
    """
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | range):
        return [serialize_estimator(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": serialize_estimator(list(value))}
    if isinstance(value, dict):
        return {"dict": [serialize_estimator(list(item)) for item in value.items()]}
    if isinstance(value, slice):
        return {"slice": serialize_estimator([value.start, value.stop, value.step])}
    if isinstance(value, np.random.RandomState):
        return {"random_state": serialize_estimator(value.get_state(legacy=False))}
    if isinstance(value, type) or hasattr(value, "__name__"):
        return {"name": _get_public_name(value)}
    if hasattr(value, "tolist"):  # An array, or the column index of a pandas frame.
        return {"array": serialize_estimator(value.tolist())}
    return _serialize_object(value)


def deserialize_estimator(recipe: Any, trusted: Collection[str] = ()) -> Any:
    """Build the estimator or value that `recipe` describes.

    Parameters
    ----------
    recipe : JSON value
        The output of `serialize_estimator`.
    trusted : collection of str
        Qualified names to accept in addition to the allowlist.
    """
    match recipe:
        case list():
            return [deserialize_estimator(item, trusted) for item in recipe]
        case {"float": text}:
            return float(text)
        case {"array": items}:
            return np.array(deserialize_estimator(items, trusted))
        case {"tuple": items}:
            return tuple(deserialize_estimator(items, trusted))
        case {"dict": items}:
            return dict(deserialize_estimator(items, trusted))
        case {"slice": items}:
            return slice(*deserialize_estimator(items, trusted))
        case {"random_state": state}:
            generator = np.random.RandomState(0)
            generator.set_state(deserialize_estimator(state, trusted))
            return generator
        case {"name": name}:
            return import_allowed_name(name, trusted, is_constructor=False)
        case {"class": _}:
            return _deserialize_object(recipe, trusted)
    return recipe


def iter_qualified_names(recipe: Any) -> Iterator[str]:
    """Yield the name of every class and function in `recipe`."""
    if isinstance(recipe, dict):
        yield from (recipe[key] for key in ("class", "name") if key in recipe)
        yield from iter_qualified_names(list(recipe.values()))
    elif isinstance(recipe, list):
        for item in recipe:
            if isinstance(item, dict | list):
                yield from iter_qualified_names(item)


def _serialize_object(value: Any) -> dict[str, Any]:
    value_class: type = type(value)
    class_name = _get_public_name(value_class)
    params = _get_constructor_params(value)
    if class_name.startswith("sklearn.") and "memory" in params:
        params["memory"] = None  # The cache directory is not part of the model.
    signature_params = _get_signature_params(value_class)
    items = []
    default_names = []
    for name, param in params.items():
        try:
            stored = serialize_estimator(param)
        except StudyError:
            # A default such as a lambda cannot be stored, and the constructor supplies it.
            if name in signature_params and param is signature_params[name].default:
                continue
            raise
        items.append([name, stored])
        if _is_installed_default(value_class, name, stored):
            default_names.append(name)
    recipe = {"class": class_name, "params": {"dict": items}, "defaults": default_names}
    # `clone` preserves `set_output`, but no public attribute exposes it.
    if output := getattr(value, "_sklearn_output_config", {}).get("transform"):
        recipe["output"] = output
    return recipe


def _deserialize_object(recipe: dict[str, Any], trusted: Collection[str]) -> Any:
    class_name = recipe["class"]
    constructor = import_allowed_name(class_name, trusted, is_constructor=True)
    default_names = recipe.get("defaults", ())
    params = {}
    for name, stored in recipe["params"]["dict"]:
        # The constructor supplies its own defaults, which therefore need no trust.
        if _is_installed_default(constructor, name, stored):
            continue
        if name in default_names and _is_obsolete_default(constructor, name, stored):
            continue
        params[name] = deserialize_estimator(stored, trusted)
    check_params(class_name, params, trusted)
    try:
        instance = constructor(**params)
    except TypeError as error:
        raise StudyError("recipe-params-rejected", name=class_name, reason=str(error)) from error
    return instance.set_output(transform=recipe["output"]) if "output" in recipe else instance


def _get_constructor_params(value: Any) -> dict[str, Any]:
    if hasattr(value, "get_params") and not isinstance(value, FrozenEstimator):
        return dict(value.get_params(deep=False))
    names = _get_signature_params(value.__class__)
    if names and not hasattr(value, "fit") and all(hasattr(value, name) for name in names):
        return {name: getattr(value, name) for name in names}
    raise StudyError("recipe-not-serializable", value=repr(value))


@cache
def _get_signature_params(constructor: type) -> Mapping[str, Parameter]:
    try:
        return signature(constructor).parameters
    except ValueError:  # Some classes written in C have no signature.
        return {}


@cache
def _serialize_defaults(constructor: type) -> dict[str, str]:
    """Return each serializable default as JSON text, in which 1, 1.0 and True differ."""
    defaults = {}
    for name, param in _get_signature_params(constructor).items():
        if param.default is not Parameter.empty:
            with suppress(StudyError):
                defaults[name] = json.dumps(serialize_estimator(param.default))
    return defaults


def _is_installed_default(constructor: type, name: str, stored: Any) -> bool:
    default = _serialize_defaults(constructor).get(name)
    return default is not None and default == json.dumps(stored)


def _is_obsolete_default(constructor: type, name: str, stored: Any) -> bool:
    """Return whether a former default is a placeholder, or its parameter removed or deprecated."""
    return (
        stored in _PLACEHOLDER_DEFAULTS
        or name not in _get_signature_params(constructor)
        or _is_installed_default(constructor, name, _DEPRECATED_DEFAULT)
    )


def _get_public_name(value: Any) -> str:
    """Return the shortest importable name of `value`. Private modules move between releases."""
    name = value.__name__
    if defining_module := getattr(value, "__module__", None):
        parts = str(defining_module).split(".")
        module_names = [".".join(parts[: end + 1]) for end in range(len(parts))]
    else:  # Functions written in C do not record their module.
        module_names = ["numpy", "scipy.special"]
    for module_name in module_names:
        module = sys.modules.get(module_name)
        if module is not None and vars(module).get(name) is value:
            return f"{module_name}.{name}"
    raise StudyError("recipe-not-serializable", value=repr(value))
