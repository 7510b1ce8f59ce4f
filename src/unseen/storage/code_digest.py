"""Detects changes to the code of a user-defined class or function between two runs."""

import hashlib
import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

_INSTALLATION_DIRECTORIES = {"site-packages", "dist-packages"}


def compute_code_digest(definition: Any) -> str:
    """Hash the source file of `definition`, the user modules it imports, and library versions."""
    components = set(_iter_components(definition, visited_ids=set()))
    return hashlib.sha256("\n".join(sorted(components)).encode()).hexdigest()


def _iter_components(value: Any, visited_ids: set[int]) -> Iterator[str]:
    """Yield a string for each version, file and code object that `value` depends on."""
    if id(value) in visited_ids:
        return
    visited_ids.add(id(value))
    is_module = isinstance(value, ModuleType)
    module_name = value.__name__ if is_module else str(getattr(value, "__module__", None))
    module = sys.modules.get(module_name)
    package = module_name.partition(".")[0]
    if module is None or package in sys.stdlib_module_names:
        return
    file = Path(getattr(module, "__file__", None) or "")
    if package == "unseen" or _INSTALLATION_DIRECTORIES.intersection(file.parts):
        yield f"{package} {getattr(sys.modules[package], '__version__', '')}"
    elif value is not module:
        # The file may have been edited since it was imported, and a notebook has no file.
        yield from _iter_bytecode_components(value, visited_ids, has_file=file.is_file())
        yield from _iter_components(module, visited_ids)
    elif file.is_file():
        yield f"{module_name} {hashlib.sha256(file.read_bytes()).hexdigest()}"
        for member in filter(_is_definition, list(vars(module).values())):
            yield from _iter_components(member, visited_ids)


def _iter_bytecode_components(value: Any, visited_ids: set[int], has_file: bool) -> Iterator[str]:
    if isinstance(value, type):
        bases = {f"base {index}": base for index, base in enumerate(value.__bases__)}
        references = dict(vars(value)) | bases
    elif isinstance(value, FunctionType):
        references = {}
        for code in _iter_nested_code(value.__code__):
            constants = [
                constant
                for constant in code.co_consts
                if not isinstance(constant, CodeType | frozenset)
            ]
            yield f"{code.co_qualname} {code.co_code.hex()} {code.co_names} {constants}"
            references |= {name: value.__globals__.get(name) for name in code.co_names}
        references["defaults"] = value.__defaults__
    else:
        return
    for name, reference in references.items():
        member = reference.fget if isinstance(reference, property) else inspect.unwrap(reference)
        if _is_definition(member):
            yield from _iter_components(member, visited_ids)
        elif not has_file and isinstance(member, str | int | float | tuple):
            yield f"{value.__qualname__} {name} {member!r}"


def _iter_nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_nested_code(constant)


def _is_definition(value: Any) -> bool:
    return isinstance(value, type | FunctionType | ModuleType)
