"""Stores a fitted pipeline with skops, under the module names of the exported package."""

import io
import json
import sys
import zipfile
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from importlib.metadata import packages_distributions, version
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
lazy import skops.io

from unseen.estimators import Columns, ForestClassifier, ForestRegressor
from unseen.exceptions import StudyError
from unseen.workflow.export.sources import LIBRARY_PACKAGE, get_package_name, rename_module

_SCHEMA_FILE_NAME = "schema.json"
# The attributes in which this library's and scikit-learn's estimators keep training data.
_TRAINING_DATA_ATTRIBUTES = {
    "rows": {"train_X_", "_fit_X", "support_vectors_", "X_train_", "X_fit_", "component_indices_"},
    "vocabulary": {"vocabulary_"},
}


@dataclass(frozen=True)
class SerializedModel:
    """A skops archive, the original modules of its types, and the kinds of training data in it."""

    content: bytes
    module_names: set[str]
    training_data_kinds: set[str]


def serialize_model(pipeline: Pipeline) -> SerializedModel:
    """Serialize a copy of `pipeline` without the state that prediction does not read."""
    try:
        pipeline = deepcopy(pipeline)
        for estimator in _iter_estimators(pipeline, set()):
            is_forest = isinstance(estimator, ForestClassifier | ForestRegressor)
            if is_forest and hasattr(estimator, "node_values_"):  # Parameters are unfitted.
                estimator.prune_trees()
            if isinstance(estimator, Columns) and hasattr(estimator, "levels_"):
                estimator.remove_documents()
        content = skops.io.dumps(pipeline)
    except Exception as error:  # A user's estimator may hold any object.
        raise StudyError("export-serialization-failed", error=str(error)) from error
    renamed_content, module_names = _rename_archive_modules(content)
    for module_name in sorted(module_names):
        if not _is_distributed(get_package_name(module_name)):
            raise StudyError("export-local-code", module=module_name)
    try:
        skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))
    except Exception as error:  # skops writes some objects that it cannot read.
        raise StudyError("export-serialization-failed", error=str(error)) from error
    attributes = {name for each in _iter_estimators(pipeline, set()) for name in vars(each)}
    kinds = {kind for kind, names in _TRAINING_DATA_ATTRIBUTES.items() if names & attributes}
    return SerializedModel(renamed_content, module_names, kinds)


def get_pinned_versions(package_names: Iterable[str]) -> dict[str, str]:
    """Return the installed version of each distribution that provides one of `package_names`."""
    distributions = _get_distributions_by_package()
    names = {name for package in package_names for name in distributions.get(package, [])}
    return {name: version(name) for name in sorted(names, key=str.lower)}


@cache
def _get_distributions_by_package() -> dict[str, list[str]]:
    return dict(packages_distributions())


def _is_distributed(package_name: str) -> bool:
    return (
        package_name == LIBRARY_PACKAGE
        or package_name in sys.stdlib_module_names
        or package_name in _get_distributions_by_package()
    )


def _rename_archive_modules(content: bytes) -> tuple[bytes, set[str]]:
    """Return the archive with its modules renamed, and their original names."""
    module_names = set()

    def rename_node(node: dict[str, Any]) -> dict[str, Any]:
        # The values of a user's dictionary are nodes, so a key with this name is not renamed.
        if isinstance(module_name := node.get("__module__"), str):
            module_names.add(module_name)
            node["__module__"] = rename_module(module_name)
        return node

    output = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as source,
        zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as destination,
    ):
        for name in source.namelist():
            member = source.read(name)
            if name == _SCHEMA_FILE_NAME:
                member = json.dumps(json.loads(member, object_hook=rename_node)).encode()
            destination.writestr(name, member)
    return output.getvalue(), module_names


def _iter_estimators(value: Any, visited_ids: set[int]) -> Iterator[BaseEstimator]:
    """Yield `value` if it is an estimator, and every estimator nested in it."""
    if id(value) in visited_ids:
        return
    children: Iterable[Any]
    if isinstance(value, BaseEstimator):
        yield value
        children = vars(value).values()
    elif get_package_name(type(value).__module__) == LIBRARY_PACKAGE:
        children = getattr(value, "__dict__", {}).values()
    elif isinstance(value, dict):
        children = value.values()
    elif isinstance(value, list | tuple):
        children = value
    elif isinstance(value, np.ndarray) and value.dtype == object:
        children = value.flat
    else:
        return
    visited_ids.add(id(value))
    for child in children:
        yield from _iter_estimators(child, visited_ids)
