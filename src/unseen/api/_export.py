"""Writes a study's model as a directory that predicts without this library."""

import json
import os
import platform
import shutil
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from unseen._version import __version__
from unseen.exceptions import InputError
from unseen.reporting.model_card import render_model_card
from unseen.workflow.export import runtime
from unseen.workflow.export.serialization import get_pinned_versions, serialize_model
from unseen.workflow.export.sources import collect_sources, rename_module
from unseen.workflow.report_data import get_current_record
from unseen.workflow.state import StudyState

_PREDICT_SCRIPT = f'''\
"""Predict for new rows: python predict.py NEW.csv > predictions.csv"""

from pathlib import Path

from {rename_module(runtime.__name__)} import ExportedModel, run_command

DIRECTORY = Path(__file__).resolve().parent


def load_model() -> ExportedModel:
    """Return the model, which has `predict`, `predict_proba` and `predict_table`."""
    return ExportedModel.from_directory(DIRECTORY)


if __name__ == "__main__":
    run_command(DIRECTORY)
'''


def export_model(state: StudyState, output_directory: Path) -> Path:
    """Write the fitted model of `state` to `output_directory`, which must not exist."""
    if os.path.lexists(output_directory):
        raise InputError("export-directory-exists", path=str(output_directory))
    files = _build_files(state)
    try:
        _write_new_directory(output_directory, files)
    except OSError as error:
        reason = error.strerror or str(error)
        raise InputError(
            "output-write-failed", path=str(output_directory), reason=reason
        ) from error
    return output_directory


def _build_files(state: StudyState) -> dict[Path, bytes]:
    pipeline = state.get_model()
    columns = pipeline[0]
    model = serialize_model(pipeline)
    sources = collect_sources({runtime.__name__, *model.module_names})
    if columns.as_frame is True and find_spec("pandas"):
        sources.third_party_packages |= {"pandas", "pyarrow"}
    requirements = get_pinned_versions(sources.third_party_packages)
    versions = {"Python": platform.python_version(), "unseen": __version__} | requirements
    roles = {"id": state.roles.id, "time": state.roles.time, "group": state.roles.group}
    metadata = {"roles": roles, "columns": columns.kinds, "versions": versions}
    record = get_current_record(state)
    text_files = sources.files | {
        Path("predict.py"): _PREDICT_SCRIPT,
        Path("requirements.txt"): "".join(f"{name}=={pin}\n" for name, pin in requirements.items()),
        Path("README.md"): render_model_card(record, pipeline, model.training_data_kinds, versions),
        Path(runtime.METADATA_FILE_NAME): json.dumps(metadata, indent=2) + "\n",
    }
    files = {path: text.encode() for path, text in text_files.items()}
    return files | {Path(runtime.MODEL_FILE_NAME): model.content}


def _write_new_directory(directory: Path, files: Mapping[Path, bytes]) -> None:
    """Create `directory` with `files`, and remove it again if a write fails."""
    directory.mkdir(parents=True)
    try:
        for relative_path, content in files.items():
            path = directory / relative_path
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except BaseException:
        shutil.rmtree(directory, ignore_errors=True)
        raise
