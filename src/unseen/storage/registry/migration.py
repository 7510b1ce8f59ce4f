"""Migrates a registry of format 1, which could hold unrelated tables under one ID."""

import json
from sqlite3 import Connection

import numpy as np

from unseen._typing import IntArray
from unseen.storage.registry.fingerprints import compute_name_tokens
from unseen.storage.registry.lookup import generate_table_id
from unseen.storage.registry.row_history import RowHistory, read_history, write_history
from unseen.storage.registry.table_matching import match_tables
from unseen.storage.registry.table_versions import TableVersion, read_version


def migrate_format_1(connection: Connection) -> None:
    """Index the column names, and separate the versions that do not match. Nothing is deleted."""
    for table_id, name in connection.execute("SELECT id, name FROM tables").fetchall():
        query = "SELECT id FROM versions WHERE table_id = ? ORDER BY id"
        version_ids = connection.execute(query, [table_id]).fetchall()
        versions = [read_version(connection, version_id) for (version_id,) in version_ids]
        for version in versions:
            _index_column_names(connection, version)
        groups = _group_matching_versions(versions)
        if len(groups) > 1:
            _separate_groups(connection, table_id, name, groups)


def _index_column_names(connection: Connection, version: TableVersion) -> None:
    query = "SELECT clues FROM versions WHERE id = ?"
    (stored_json,) = connection.execute(query, [version.id]).fetchone()
    tokens = compute_name_tokens(version.fingerprint).union(json.loads(stored_json))
    parameters = [json.dumps(sorted(tokens)), version.id]
    connection.execute("UPDATE versions SET clues = ?1 WHERE id = ?2", parameters)
    connection.execute("REPLACE INTO clues SELECT value, ?2 FROM json_each(?1)", parameters)


def _group_matching_versions(versions: list[TableVersion]) -> list[list[TableVersion]]:
    """Return the connected components of the match relation, oldest first."""
    groups: list[list[TableVersion]] = []
    for version in versions:
        matching_groups = [
            group
            for group in groups
            if any(match_tables(other.fingerprint, version.fingerprint) for other in group)
        ]
        groups = [group for group in groups if all(group is not item for item in matching_groups)]
        groups.append([*(other for group in matching_groups for other in group), version])
    return sorted(groups, key=lambda group: min(version.id for version in group))


def _separate_groups(
    connection: Connection, table_id: str, name: str, groups: list[list[TableVersion]]
) -> None:
    """Give each group but the first its own ID, with the flags and evaluations of its rows."""
    history = read_history(connection, table_id)
    group_rows = [np.unique(np.concatenate([item.row_ids for item in group])) for group in groups]
    table_ids = [table_id]
    for group, row_ids in zip(groups[1:], group_rows[1:], strict=True):
        new_id = generate_table_id(np.append(row_ids, group[0].id))
        table_ids.append(new_id)
        write_history(connection, new_id, name, RowHistory(row_ids, history.get_flags(row_ids)))
        query = "UPDATE versions SET table_id = ? WHERE id = ?"
        connection.executemany(query, [(new_id, version.id) for version in group])
    query = "SELECT id, rows FROM looks WHERE table_id = ?"
    for evaluation_id, row_blob in connection.execute(query, [table_id]).fetchall():
        owner_id = table_ids[_find_largest_overlap(np.frombuffer(row_blob, "<i8"), group_rows)]
        connection.execute("UPDATE looks SET table_id = ? WHERE id = ?", [owner_id, evaluation_id])


def _find_largest_overlap(row_ids: IntArray, group_rows: list[IntArray]) -> int:
    return int(np.argmax([np.isin(row_ids, rows).sum() for rows in group_rows]))
