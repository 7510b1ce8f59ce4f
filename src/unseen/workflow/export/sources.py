"""Copies the modules that a model needs into a package of another name.

An exported model thus runs the code that the study ran, and needs no exporter for its family.
"""

import ast
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

LIBRARY_PACKAGE = "unseen"
RUNTIME_PACKAGE = "model_runtime"

_LIBRARY_DIRECTORY = Path(__file__).parents[2]
_IMPORT_PATTERN = re.compile(rf"^(\s*(?:lazy )?from ){LIBRARY_PACKAGE}\b", re.MULTILINE)


@dataclass
class RuntimeSources:
    """The source code by relative path, and the third-party packages that it imports."""

    files: dict[Path, str] = field(default_factory=dict)
    third_party_packages: set[str] = field(default_factory=set)


def get_package_name(module_name: str) -> str:
    """Return the top-level package of `module_name`."""
    return module_name.partition(".")[0]


def rename_module(module_name: str) -> str:
    """Return the name by which an exported model imports `module_name`."""
    if get_package_name(module_name) != LIBRARY_PACKAGE:
        return module_name
    return RUNTIME_PACKAGE + module_name.removeprefix(LIBRARY_PACKAGE)


def collect_sources(module_names: Iterable[str]) -> RuntimeSources:
    """Return the library's modules among `module_names`, and all those that they import."""
    sources = RuntimeSources()
    # The library's own `__init__` imports the whole API.
    sources.files[Path(RUNTIME_PACKAGE, "__init__.py")] = '"""The code of an exported model."""\n'
    pending_names = set(module_names)
    visited_names = {LIBRARY_PACKAGE}
    while pending_names := pending_names - visited_names:
        module_name = pending_names.pop()
        visited_names.add(module_name)
        package_name = get_package_name(module_name)
        if package_name != LIBRARY_PACKAGE:
            if package_name not in sys.stdlib_module_names:
                sources.third_party_packages.add(package_name)
        elif path := _find_source_path(module_name):
            source = _remove_annotation_imports(path.read_text(encoding="utf-8"))
            exported_path = RUNTIME_PACKAGE / path.relative_to(_LIBRARY_DIRECTORY)
            sources.files[exported_path] = _IMPORT_PATTERN.sub(rf"\1{RUNTIME_PACKAGE}", source)
            pending_names.add(module_name.rpartition(".")[0])
            pending_names.update(_find_imported_names(source))
    return sources


def _find_source_path(name: str) -> Path | None:
    """Return the file of the module `name`, or None if `name` is an attribute of a module."""
    path = _LIBRARY_DIRECTORY.joinpath(*name.split(".")[1:])
    for candidate in (path / "__init__.py", path.with_suffix(".py")):
        # The listing keeps a class from matching a module on a case-insensitive file system.
        if candidate.is_file() and path.name in {each.stem for each in path.parent.iterdir()}:
            return candidate
    return None


def _find_imported_names(source: str) -> set[str]:
    names: set[str] = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.add(node.module)
            names.update(f"{node.module}.{alias.name}" for alias in node.names)
    return names


def _remove_annotation_imports(source: str) -> str:
    """Remove the library imports that only annotate the parameters of top-level functions.

    Such annotations are never evaluated, and their modules can import the rest of the library.
    Those of methods are kept, because scikit-learn inspects their signatures.
    """
    tree = ast.parse(source)
    annotation_names: set[str] = set()
    for function in tree.body:
        if isinstance(function, ast.FunctionDef) and not function.decorator_list:
            for parameter in (*function.args.args, *function.args.kwonlyargs):
                annotation_names |= _find_names(parameter.annotation)
                parameter.annotation = None
    removable_names = annotation_names - _find_names(tree)
    lines = source.split("\n")
    for node in reversed(tree.body):
        if (
            isinstance(node, ast.ImportFrom)
            and get_package_name(node.module or "") == LIBRARY_PACKAGE
            and all((alias.asname or alias.name) in removable_names for alias in node.names)
        ):
            del lines[node.lineno - 1 : node.end_lineno]
    return "\n".join(lines)


def _find_names(tree: ast.AST | None) -> set[str]:
    nodes = [] if tree is None else ast.walk(tree)
    return {node.id for node in nodes if isinstance(node, ast.Name)}
