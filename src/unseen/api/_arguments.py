"""Argument handling that the public functions share."""

import json
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter, signature
from typing import Any

from unseen.exceptions import InputError

type ColumnOrValues = Any
"""A column's name or position, or an array-like with one value for each row."""
type ColumnNames = str | int | Sequence[str | int]


def collect_options(function: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keyword-only `arguments` of `function` that differ from their defaults."""
    return {
        name: arguments[name]
        for name, parameter in signature(function).parameters.items()
        if parameter.kind is Parameter.KEYWORD_ONLY
        if not _is_default(arguments[name], parameter.default)
    }


def resolve_target(y: Any, target: Any) -> Any:
    """Return whichever of `y` and `target` was given."""
    if (y is None) == (target is None):
        raise InputError("target-not-specified")
    return target if y is None else y


def copy_as_json[Record](record: Record) -> Record:
    """Return a deep copy of `record` that holds built-in types only."""
    return json.loads(json.dumps(record))


def _is_default(value: Any, default: Any) -> bool:
    # Comparing types first keeps arrays and frames away from `==`.
    return value is None or (type(value) is type(default) and value == default)
