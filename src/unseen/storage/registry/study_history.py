"""Copies test rows and evaluations between a study directory and the test-set registry."""

from sqlite3 import Connection

import numpy as np
import polars as pl

from unseen._typing import IntArray
from unseen.exceptions import StudyError
from unseen.storage.registry.database import is_forgotten, open_transaction, resolve_table_id
from unseen.storage.registry.evaluations import find_evaluations, import_evaluation
from unseen.storage.registry.fingerprints import compute_fingerprint, select_fingerprint_columns
from unseen.storage.registry.row_history import read_history, update_flags, write_history
from unseen.storage.registry.table_versions import add_version
from unseen.storage.schemas import StoredEvaluation, StoredManifest
from unseen.storage.study_directory import StudyDirectory


def export_evaluations(table_id: str, row_ids: IntArray) -> list[StoredEvaluation]:
    """Return the registry's evaluations of any of `row_ids`."""
    with open_transaction() as registry:
        return [item.to_dict() for item in find_evaluations(registry, table_id, row_ids)]


def import_study_history(directory: StudyDirectory | None) -> None:
    """Register the split and the evaluations of the study in `directory`, if it has one."""
    if directory is None:
        return
    try:
        manifest, files = directory.read()
    except StudyError:  # `select` may replace a missing, unfinished or corrupted study.
        return
    with open_transaction() as registry:
        table_id = resolve_table_id(registry, manifest["table_id"])
        if not ("stream" in manifest or is_forgotten(registry, table_id)):
            _import_split(registry, table_id, directory.path.name, manifest, files)
        for evaluation in manifest.get("evaluations", []):
            import_evaluation(registry, table_id, evaluation)


def _import_split(
    registry: Connection,
    table_id: str,
    name: str,
    manifest: StoredManifest,
    files: dict[str, bytes],
) -> None:
    """Register the study's rows. Those that the registry knows keep their flags."""
    row_metadata = pl.read_parquet(files["places.parquet"])
    row_ids = row_metadata["id"].to_numpy()
    history = read_history(registry, table_id)
    flags = history.get_flags(row_ids)
    if flags.all():
        return
    study_flags = update_flags(flags, row_metadata["part"].to_numpy())
    history.set_flags(row_ids, np.where(flags, flags, study_flags))
    write_history(registry, table_id, name, history)
    input_order = np.argsort(row_metadata["position"].to_numpy())
    frame = pl.read_parquet(files["rows.parquet"])[input_order]
    names = select_fingerprint_columns(frame.columns, [manifest["record"]["target"]], frame.height)
    fingerprint, tokens = compute_fingerprint([frame[column_name] for column_name in names])
    add_version(registry, table_id, fingerprint, tokens, row_ids[input_order])
