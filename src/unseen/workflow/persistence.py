"""Saves the state of a study to its directory, and loads it."""

from collections.abc import Collection
from io import BytesIO

import polars as pl
from sklearn.pipeline import Pipeline

from unseen.data.splitting import Folds
from unseen.data.splitting.incremental_split import TEST
from unseen.estimators import Columns
from unseen.messages import Message
from unseen.storage.migrations import migrate_manifest
from unseen.storage.model_cache import dump_model, get_library_versions, load_model
from unseen.storage.registry.study_history import export_evaluations
from unseen.storage.schemas import StoredManifest, StoredRoles
from unseen.storage.serialization import deserialize_estimator, serialize_estimator
from unseen.storage.study_directory import StudyDirectory
from unseen.workflow.inputs.loading import ColumnRoles
from unseen.workflow.state import StudyState
lazy from unseen.workflow.backends.streaming.stored_stream import StreamState

# Importing skops, which reads a cached model, takes about this long.
MIN_CACHED_FIT_SECONDS = 0.7
_CORRUPTION_ERRORS = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    RecursionError,
    pl.exceptions.PolarsError,
)


def save_state(state: StudyState, directory: StudyDirectory) -> None:
    """Replace the study in `directory`. The caller must hold `directory.lock_for_writing`."""
    row_metadata = {
        "position": state.input_indices,
        "part": state.parts,
        "unit": state.units,
        "id": state.row_ids,
    }
    files = {
        "rows.parquet": _encode_parquet(state.frame),
        "places.parquet": _encode_parquet(pl.DataFrame(row_metadata)),
        "folds.parquet": _encode_parquet(pl.DataFrame(state.folds.to_arrays())),
        "predictions.parquet": _encode_parquet(pl.DataFrame(state.out_of_fold, orient="row")),
    }
    is_slow_fit = state.fitted_pipeline is not None and state.fit_seconds > MIN_CACHED_FIT_SECONDS
    if is_slow_fit and (signed_model := dump_model(state.fitted_pipeline)):
        files["model.skops"] = signed_model
    manifest: StoredManifest = {
        "record": state.record,
        "table_id": state.table_id,
        "roles": _serialize_roles(state.roles),
        "recipe": serialize_estimator(state.unfitted_pipeline),
        "fit_seconds": state.fit_seconds,
        "versions": get_library_versions(),
    }
    test_row_ids = state.row_ids[state.get_row_indices(TEST)]
    if evaluations := export_evaluations(state.table_id, test_row_ids):
        manifest["evaluations"] = evaluations
    if state.stream:
        manifest["stream"] = state.stream.to_dict()
        if state.stream.frame is not None:
            files["table.parquet"] = _encode_parquet(state.stream.frame)
    directory.write(manifest, files)


def load_state(directory: StudyDirectory, trusted: Collection[str]) -> StudyState:
    """Load a study of any supported format, accepting the names in `trusted` in its recipe."""
    manifest, files = directory.read()
    try:
        return _build_state(migrate_manifest(manifest), files, str(directory.path), trusted)
    except _CORRUPTION_ERRORS as error:
        raise directory.make_corruption_error(error) from error


def _build_state(
    manifest: StoredManifest, files: dict[str, bytes], path: str, trusted: Collection[str]
) -> StudyState:
    pipeline = deserialize_estimator(manifest["recipe"], trusted)
    if not (isinstance(pipeline, Pipeline) and isinstance(pipeline[0], Columns)):
        raise ValueError(Message("study-recipe-invalid"))
    record = manifest["record"].copy()
    record["study"] = path
    row_metadata = pl.read_parquet(files["places.parquet"])
    fold_columns = pl.read_parquet(files["folds.parquet"])
    folds = Folds.from_arrays(
        {column.name: column.to_numpy() for column in fold_columns},
        scheme=record["cv"]["scheme"],
        reason=record["cv"]["reason"],
    )
    has_valid_cache = "model.skops" in files and manifest["versions"] == get_library_versions()
    stream = None
    if "stream" in manifest:
        has_file = manifest["stream"]["path"]
        frame = None if has_file else pl.read_parquet(files["table.parquet"])
        stream = StreamState.from_dict(manifest["stream"], frame)
    return StudyState(
        record=record,
        roles=_deserialize_roles(manifest["roles"]),
        frame=pl.read_parquet(files["rows.parquet"]),
        input_indices=row_metadata["position"].to_numpy(),
        parts=row_metadata["part"].to_numpy(),
        units=row_metadata["unit"].to_numpy(),
        table_id=manifest["table_id"],
        row_ids=row_metadata["id"].to_numpy(),
        folds=folds,
        unfitted_pipeline=pipeline,
        fitted_pipeline=load_model(files["model.skops"]) if has_valid_cache else None,
        fit_seconds=manifest["fit_seconds"],
        out_of_fold=pl.read_parquet(files["predictions.parquet"]).to_numpy(),
        stream=stream,
    )


def _serialize_roles(roles: ColumnRoles) -> StoredRoles:
    return {
        "features": roles.features,
        "target": roles.target,
        "group": roles.group,
        "time": roles.time,
        "id": roles.id,
        "weight": roles.weight,
        "gap": roles.gap,
    }


def _deserialize_roles(stored: StoredRoles) -> ColumnRoles:
    return ColumnRoles(
        features=stored["features"],
        target=stored["target"],
        group=stored["group"],
        time=stored["time"],
        id=stored["id"],
        weight=stored["weight"],
        gap=stored["gap"],
    )


def _encode_parquet(frame: pl.DataFrame) -> bytes:
    buffer = BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()
