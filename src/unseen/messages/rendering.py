"""Template rendering, with options and commands spelled for the current interface.

A template is a format string with these additions:

========================  ==========================  ============================
Field                     Command line                Python
========================  ==========================  ============================
``{--cv}``                ``--cv``                    ``cv=``
``{--cv 3}``              ``--cv 3``                  ``cv=3``
``{--drop $column}``      ``--drop 'unit price'``     ``drop="unit price"``
``{--$option}``           the option named by the value ``option``
``{--reseal}``            ``--reseal``                ``reseal=True``
``{@test}``               ```unseen test```           ``study.test()``
``{column:quoted}``       ``"age"``
``{columns:list}``        ``"age", "sex" and 3 more``; ``{columns:list 5}`` sets the limit
``{codes:join}``          ``a, b, c``
``{total:count row}``     ``1,200 rows``; ``{total:count class/classes}`` sets the plural
``{score:number}``        four significant digits
========================  ==========================  ============================

A template may instead be a function from the values to such a string.
"""

import json
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

type Interface = Literal["python", "cli"]
type Template = str | Callable[..., str]

_FIELD_PATTERN = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")
_NUMBER_PATTERN = re.compile(r"-?\d+(\.\d+)?")
_BOOLEAN_OPTIONS = frozenset({"again", "overwrite", "reseal", "strict", "verbose"})
_STUDY_METHODS = frozenset({"export", "finalize", "predict", "report", "test"})
_DEFAULT_LIST_LIMIT = 10

# Process-wide rather than a context variable, because worker threads create messages too.
_interface: Interface = "python"


@contextmanager
def use_interface(interface: Interface) -> Iterator[None]:
    """Spell options and commands for `interface` within the block."""
    global _interface
    previous_interface = _interface
    _interface = interface
    try:
        yield
    finally:
        _interface = previous_interface


def get_interface() -> Interface:
    """Return the interface for which options and commands are currently spelled."""
    return _interface


def render_template(template: Template, values: Mapping[str, Any]) -> str:
    """Substitute `values` into `template`. Substituted text is never parsed again."""
    if not isinstance(template, str):
        template = template(**values)

    def render_field(match: re.Match[str]) -> str:
        field = match[1]
        if field is None:
            return match[0][0]
        if field.startswith("--"):
            return _render_option(field.removeprefix("--"), values)
        if field.startswith("@"):
            return format_command(field.removeprefix("@"))
        name, _, format_spec = field.partition(":")
        return _format_value(values[name], format_spec)

    return _FIELD_PATTERN.sub(render_field, template)


def format_option(name: str, value: object = None) -> str:
    """Return option `name`, with `value` if given, as a flag or as a keyword argument."""
    if _interface == "cli":
        flag = f"--{name.replace('_', '-')}"
        if value is None:
            return flag
        # Without "=", a value that starts with a dash would be parsed as another option.
        separator = "=" if str(value).startswith("-") else " "
        return f"{flag}{separator}{shlex.quote(str(value))}"
    keyword = name.replace("-", "_")
    if value is None:
        return f"{keyword}=True" if keyword in _BOOLEAN_OPTIONS else f"{keyword}="
    literal = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else str(value)
    return f"{keyword}={literal}"


def format_command(name: str) -> str:
    """Return subcommand `name` as a shell command or as a Python call."""
    if _interface == "cli":
        return f"`unseen {name}`"
    return f"study.{name}()" if name in _STUDY_METHODS else f"unseen.{name}()"


def format_number(value: float | None) -> str:
    """Return `value` with four significant digits, or "-" for None."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if 1_000 <= abs(value) < 1e12 else f"{value:.4g}"


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """Return `count` followed by `noun` in the singular or the plural."""
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def format_names(names: Iterable[object], limit: int = _DEFAULT_LIST_LIMIT) -> str:
    """Return the first `limit` of `names` in quotes, and the count of the rest."""
    quoted_names = [f'"{name}"' for name in names]
    omitted_count = len(quoted_names) - limit
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(quoted_names[:limit]) + suffix


def _render_option(field: str, values: Mapping[str, Any]) -> str:
    name, _, argument = field.partition(" ")
    if name.startswith("$"):
        name = values[name[1:]]
    if argument.startswith("$"):
        return format_option(name, values[argument[1:]])
    if _NUMBER_PATTERN.fullmatch(argument):
        return format_option(name, json.loads(argument))
    return format_option(name, argument or None)


def _format_value(value: Any, format_spec: str) -> str:
    match format_spec.split(" ", 1):
        case ["quoted"]:
            return f'"{value}"'
        case ["number"]:
            return format_number(value)
        case ["join"]:
            return ", ".join(map(str, value))
        case ["list", *limit]:
            return format_names(value, *map(int, limit))
        case ["count", nouns]:
            return format_count(value, *nouns.split("/"))
        case _:
            return format(value, format_spec)
