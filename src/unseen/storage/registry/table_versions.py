"""The stored fingerprint of each version of a table, and the inverted index that finds them."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from sqlite3 import Connection

import numpy as np

from unseen._typing import IntArray
from unseen.storage.registry.fingerprints import Fingerprint, IndexTokens
from unseen.storage.schemas import StoredColumnTraits

# This bounds the cost of a lookup, however many tables have a token in common.
_MAX_VERSIONS_PER_TOKEN = 4
# A version is skipped if it exceeds both limits.
_MAX_ROW_COUNT_RATIO = 100
_ALWAYS_COMPARED_ROW_COUNT = 50_000


@dataclass(frozen=True)
class TableVersion:
    """One registered form of a table."""

    id: int
    table_id: str
    fingerprint: Fingerprint
    row_ids: IntArray
    """The persistent ID of each row."""


def iter_candidate_versions(
    connection: Connection, tokens: set[int], row_count: int
) -> Iterator[int]:
    """Yield version IDs, ranked by common tokens. A token of several versions has less weight."""
    postings = connection.execute(
        """SELECT (SELECT group_concat(version) FROM (
               SELECT version FROM clues WHERE clue = token.value ORDER BY version DESC LIMIT ?
           )) AS version_ids FROM json_each(?) AS token WHERE version_ids NOT NULL""",
        [_MAX_VERSIONS_PER_TOKEN, json.dumps(sorted(tokens))],
    )
    scores: Counter[int] = Counter()
    for (posting,) in postings:
        version_ids = [int(text) for text in posting.split(",")]
        weight = _MAX_VERSIONS_PER_TOKEN**2 // len(version_ids) ** 2
        scores.update(dict.fromkeys(version_ids, weight))
    max_row_count = max(_MAX_ROW_COUNT_RATIO * row_count, _ALWAYS_COMPARED_ROW_COUNT)
    size_query = "SELECT length(rows) / 8 <= ? FROM versions WHERE id = ?"
    yield from (
        version_id
        for version_id, _ in scores.most_common()
        if connection.execute(size_query, [max_row_count, version_id]).fetchone()[0]
    )


def read_version(connection: Connection, version_id: int) -> TableVersion:
    """Load the version `version_id`."""
    query = "SELECT table_id, columns, rows FROM versions WHERE id = ?"
    table_id, traits_json, id_blob = connection.execute(query, [version_id]).fetchone()
    query = "SELECT hashes FROM cells WHERE version = ? ORDER BY place"
    columns = [np.frombuffer(blob, "<u2") for (blob,) in connection.execute(query, [version_id])]
    traits: StoredColumnTraits = json.loads(traits_json)
    fingerprint = Fingerprint(
        cell_hashes=np.array(columns),
        name_hashes=np.array(traits["names"]),
        is_designed=np.array(traits["designed"]),
        trend_hashes=np.array(traits["courses"]),
        jump_hashes=np.array(traits["jumps"]),
    )
    return TableVersion(version_id, table_id, fingerprint, np.frombuffer(id_blob, "<i8"))


def add_version(
    connection: Connection,
    table_id: str,
    fingerprint: Fingerprint,
    tokens: IndexTokens,
    row_ids: IntArray,
) -> None:
    """Store a version of `table_id`, and index it under `tokens.stored`."""
    traits: StoredColumnTraits = {
        "names": fingerprint.name_hashes.tolist(),
        "designed": fingerprint.is_designed.tolist(),
        "courses": fingerprint.trend_hashes.tolist(),
        "jumps": fingerprint.jump_hashes.tolist(),
    }
    tokens_json = json.dumps(sorted(tokens.stored))
    version_id = connection.execute(
        "INSERT INTO versions VALUES (NULL, ?, ?, ?, ?)",
        [table_id, json.dumps(traits), tokens_json, row_ids.astype("<i8").tobytes()],
    ).lastrowid
    connection.executemany(
        "INSERT INTO cells VALUES (?, ?, ?)",
        (
            (version_id, index, hashes.astype("<u2").tobytes())
            for index, hashes in enumerate(fingerprint.cell_hashes)
        ),
    )
    query = "INSERT INTO clues SELECT value, ? FROM json_each(?)"
    connection.execute(query, [version_id, tokens_json])


def delete_version(connection: Connection, version_id: int) -> None:
    """Delete a version, its cell hashes and its index entries."""
    for statement in (
        """DELETE FROM clues WHERE version = :id AND clue IN (
               SELECT value FROM json_each((SELECT clues FROM versions WHERE id = :id)))""",
        "DELETE FROM cells WHERE version = :id",
        "DELETE FROM versions WHERE id = :id",
    ):
        connection.execute(statement, {"id": version_id})
