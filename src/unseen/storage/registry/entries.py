"""The public functions that list and delete registry entries."""

import json
from typing import Any, TypedDict

import numpy as np

from unseen.exceptions import InputError
from unseen.storage.registry.database import mark_forgotten, open_transaction
from unseen.storage.registry.row_history import ROW_IN_TEST
from unseen.storage.registry.split_rules import delete_orphaned_rules
from unseen.storage.registry.table_versions import delete_version


class TableEntry(TypedDict):
    """One table in the output of `unseen.looks`."""

    id: str
    name: str
    met: str | None
    """When `select` first registered it. None if a study of it was only tested here."""
    rows: int
    sealed: int
    """The number of test rows."""
    reseals: int
    looks: list[dict[str, Any]]
    """The test evaluations: each has `id`, `time`, `model` and the score."""


def looks() -> list[TableEntry]:
    """List the tables in the test-set registry, with their test evaluations.

    Returns
    -------
    list of dict
        One for each table, oldest first, with the keys `id`, `name`, `met` (the registration
        time), `rows`, `sealed` (the number of test rows), `reseals` and `looks` (the evaluations).
    """
    entries: dict[str, TableEntry] = {}
    with open_transaction() as connection:
        query = "SELECT id, name, met, reseals, marks FROM tables ORDER BY rowid"
        for table_id, name, registration_time, resplit_count, blob in connection.execute(query):
            flags = np.frombuffer(blob, np.uint8)
            entries[table_id] = TableEntry(
                id=table_id,
                name=name,
                met=registration_time,
                rows=len(flags),
                sealed=int(np.count_nonzero(flags & ROW_IN_TEST)),
                reseals=resplit_count,
                looks=[],
            )
        query = "SELECT id, table_id, time, model, score FROM looks ORDER BY id"
        for evaluation_id, table_id, time, model, score in connection.execute(query):
            if table_id not in entries:
                entries[table_id] = TableEntry(
                    id=table_id, name="", met=None, rows=0, sealed=0, reseals=0, looks=[]
                )
            evaluation = {"id": evaluation_id, "time": time, "model": model, **json.loads(score)}
            entries[table_id]["looks"].append(evaluation)
    return list(entries.values())


def forget(entry: str | int) -> None:
    """Delete an entry from the test-set registry.

    Parameters
    ----------
    entry : int or str
        The number of one test evaluation, or the ID of a table, whose split and evaluations are
        all deleted. `unseen.looks` lists both.

    Raises
    ------
    InputError
        If the registry has no such entry.
    """
    entry = str(entry).strip()
    with open_transaction() as connection:
        query = "SELECT signature FROM looks WHERE id = :entry OR table_id = :entry"
        for (signature,) in connection.execute(query, {"entry": entry}).fetchall():
            mark_forgotten(connection, signature)
        if entry.isdecimal():
            connection.execute("DELETE FROM looks WHERE id = ?", [entry])
        else:
            query = "SELECT id FROM versions WHERE table_id = ?"
            for (version_id,) in connection.execute(query, [entry]).fetchall():
                delete_version(connection, version_id)
            for sql_table in ("looks", "aliases"):
                connection.execute(f"DELETE FROM {sql_table} WHERE table_id = ?", [entry])
            connection.execute("DELETE FROM tables WHERE id = ?", [entry])
        if not connection.total_changes:
            raise InputError("registry-entry-not-found", entry=entry)
        mark_forgotten(connection, entry)
        delete_orphaned_rules(connection)
