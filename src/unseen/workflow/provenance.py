"""What is needed to reproduce a run: the command or call, and the library versions."""

import os
import platform
import shlex
from collections.abc import Mapping
from functools import cache
from numbers import Real
from typing import Any

from unseen.results import RunProvenance
from unseen.storage.model_cache import get_library_versions

_COMMA_SEPARATED_OPTIONS = ("models", "degrees", "costs")
# A second run with one of these would not reproduce the first.
_NON_REPEATABLE_OPTIONS = ("reseal",)
_DATA_OPTIONS = ("group", "time", "id", "weight", "test")
_MAX_VALUE_LENGTH = 400


def describe_run(data: Any, y: Any, options: Mapping[str, Any]) -> RunProvenance:
    """Return the shell command that reproduces a run, or the Python call if there is none.

    Parameters
    ----------
    data, y : object
        The positional arguments of `select`.
    options : mapping
        Its keyword arguments.

    Returns
    -------
    RunProvenance
    """
    options = {
        name: list(value) if isinstance(value, range | tuple) and _has_cli_form(value) else value
        for name, value in options.items()
        if value is not None and value is not False and name not in _NON_REPEATABLE_OPTIONS
    }
    is_path = isinstance(data, str | os.PathLike)
    if is_path and y is None and all(map(_has_cli_form, options.values())):
        flags = [word for name, value in options.items() for word in _format_flag(name, value)]
        command = shlex.join(["unseen", "select", os.fspath(data), *flags])
    else:
        data_argument = repr(os.fspath(data)) if is_path else "data"
        arguments = [data_argument] if y is None else ["X", "y"]
        arguments += [f"{name}={_format_literal(name, value)}" for name, value in options.items()]
        command = f"unseen.select({', '.join(arguments)})"
    return RunProvenance(command=command, versions=dict(_get_versions()))


@cache
def _get_versions() -> dict[str, str]:
    return get_library_versions() | {"Python": platform.python_version()}


def _has_cli_form(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(isinstance(item, str) for item in (*value, *value.values()))
    if isinstance(value, list | range | tuple):
        return all(isinstance(item, str | int | float) for item in value)
    return isinstance(value, str | Real | os.PathLike)


def _format_flag(name: str, value: Any) -> list[str]:
    flag = f"--{name.replace('_', '-')}"
    if value is True and name != "positive":
        return [flag]
    if name == "types":
        return _format_flag("type", list(map("=".join, value.items())))
    texts = list(map(str, value)) if isinstance(value, list) else [str(value)]
    if name in _COMMA_SEPARATED_OPTIONS:
        texts = [",".join(texts)]
    words = []
    for text in texts:
        words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return words


def _format_literal(name: str, value: Any) -> str:
    """An array or a table is written as the option's name, so that no data enters the record."""
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if name in _DATA_OPTIONS and not isinstance(value, str | int):
        return name
    text = " ".join(repr(value).split())
    return text if len(text) <= _MAX_VALUE_LENGTH else name
