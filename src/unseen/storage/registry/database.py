"""The registry's SQLite file. Every access is one transaction, which blocks other processes."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from platformdirs import user_data_path

from unseen.exceptions import StudyError
lazy from unseen.storage.registry.migration import migrate_format_1

REGISTRY_FORMAT = 2
_LOCK_TIMEOUT_SECONDS = 600
# The SQL names are part of the format. In the code, "marks" are row flags, "clues" are index
# tokens, "looks" are test evaluations, "reseals" are resplits, and "met" is the registration time.
_SCHEMA = """
CREATE TABLE tables (
    id TEXT PRIMARY KEY, name TEXT NOT NULL, met TEXT NOT NULL,
    reseals INTEGER NOT NULL, forced INTEGER NOT NULL, rows BLOB NOT NULL, marks BLOB NOT NULL
);
CREATE TABLE aliases (id TEXT PRIMARY KEY, table_id TEXT NOT NULL);
CREATE TABLE versions (
    id INTEGER PRIMARY KEY AUTOINCREMENT, table_id TEXT NOT NULL,
    columns TEXT NOT NULL, clues TEXT NOT NULL, rows BLOB NOT NULL
);
CREATE INDEX versions_by_table ON versions (table_id);
CREATE TABLE cells (
    version INTEGER, place INTEGER, hashes BLOB NOT NULL, PRIMARY KEY (version, place)
);
CREATE TABLE clues (clue INTEGER, version INTEGER, PRIMARY KEY (clue, version)) WITHOUT ROWID;
CREATE TABLE looks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, table_id TEXT NOT NULL, time TEXT NOT NULL,
    model TEXT NOT NULL, score TEXT NOT NULL, signature TEXT NOT NULL, rows BLOB NOT NULL
);
CREATE INDEX looks_by_table ON looks (table_id)
"""
_RULES_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS rules (id INTEGER PRIMARY KEY, table_id TEXT, rule TEXT)"
)
_FORGOTTEN_SCHEMA = "CREATE TABLE IF NOT EXISTS forgotten (key TEXT PRIMARY KEY)"


def get_registry_path() -> Path:
    """Return the path of the registry: in `UNSEEN_HOME`, or in the user's data directory."""
    home = os.environ.get("UNSEEN_HOME") or user_data_path("unseen", appauthor=False)
    return Path(home).expanduser() / "ledger.sqlite"


@contextmanager
def open_transaction(durable: bool = False) -> Iterator[sqlite3.Connection]:
    """Yield a connection. Commit if the block succeeds, and otherwise roll back.

    Every commit survives a process crash. A `durable` one, which takes twice as long, also survives
    an immediate power failure.
    """
    path = get_registry_path()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
    except OSError as error:
        raise StudyError("registry-unusable", path=str(path), reason=error.strerror) from error
    try:
        connection = sqlite3.connect(path, timeout=_LOCK_TIMEOUT_SECONDS, isolation_level=None)
        with closing(connection):
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("PRAGMA journal_mode = TRUNCATE")
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            connection.execute("BEGIN IMMEDIATE")
            _ensure_schema(connection)
            yield connection
            connection.execute("COMMIT")
    except sqlite3.Error as error:
        raise StudyError("registry-unusable", path=str(path), reason=str(error)) from error


def format_current_time() -> str:
    """Return the current UTC time as the registry stores it."""
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")


def resolve_table_id(connection: sqlite3.Connection, table_id: str) -> str:
    """Return the ID of the table that `table_id` was merged into, or else `table_id`."""
    alias = connection.execute("SELECT table_id FROM aliases WHERE id = ?", [table_id]).fetchone()
    return alias[0] if alias else table_id


def ensure_rules_table(connection: sqlite3.Connection) -> None:
    """Create the `rules` table, which is optional in the format."""
    connection.execute(_RULES_SCHEMA)


def mark_forgotten(connection: sqlite3.Connection, key: str) -> None:
    """Record that the user deleted `key`, so that no study directory restores it."""
    connection.execute(_FORGOTTEN_SCHEMA)
    connection.execute("REPLACE INTO forgotten VALUES (?)", [key])


def is_forgotten(connection: sqlite3.Connection, key: str) -> bool:
    """Return whether the user deleted `key`: a table ID, or the signature of an evaluation."""
    connection.execute(_FORGOTTEN_SCHEMA)
    query = "SELECT 1 FROM forgotten WHERE key = ?"
    return connection.execute(query, [key]).fetchone() is not None


def _ensure_schema(connection: sqlite3.Connection) -> None:
    (stored_format,) = connection.execute("PRAGMA user_version").fetchone()
    if stored_format > REGISTRY_FORMAT:
        raise StudyError(
            "registry-format-too-new",
            path=str(get_registry_path()),
            format=stored_format,
            max_format=REGISTRY_FORMAT,
        )
    if not stored_format:
        for statement in _SCHEMA.split(";"):
            connection.execute(statement)
    elif stored_format == 1:
        migrate_format_1(connection)
    if stored_format != REGISTRY_FORMAT:
        connection.execute(f"PRAGMA user_version = {REGISTRY_FORMAT}")
