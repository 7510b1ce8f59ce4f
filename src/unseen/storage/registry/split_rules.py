"""The stored holdout rules of streamed tables."""

import json
from sqlite3 import Connection

from unseen.storage.registry.database import ensure_rules_table
from unseen.storage.schemas import StoredRegisteredSplit

# A table that was merged into another keeps its rule.
_KNOWN_TABLE_IDS = "SELECT id FROM tables UNION SELECT id FROM aliases"


def read_rules(connection: Connection) -> dict[int, StoredRegisteredSplit]:
    """Return the rules by ID, newest first."""
    ensure_rules_table(connection)
    query = f"SELECT id, rule FROM rules WHERE table_id IN ({_KNOWN_TABLE_IDS}) ORDER BY id DESC"
    return {rule_id: json.loads(text) for rule_id, text in connection.execute(query)}


def has_rule(connection: Connection, table_id: str) -> bool:
    """Return whether `table_id` was streamed, so that only a sample of its rows is registered."""
    ensure_rules_table(connection)
    query = """SELECT 1 FROM rules WHERE table_id = :id
               OR table_id IN (SELECT id FROM aliases WHERE table_id = :id)"""
    return connection.execute(query, {"id": table_id}).fetchone() is not None


def write_rule(
    connection: Connection, rule_id: int | None, table_id: str, rule: StoredRegisteredSplit
) -> None:
    """Replace the rule `rule_id`, or add a rule if that is None."""
    ensure_rules_table(connection)
    connection.execute("REPLACE INTO rules VALUES (?, ?, ?)", [rule_id, table_id, json.dumps(rule)])


def delete_orphaned_rules(connection: Connection) -> None:
    """Delete the rules of tables that are no longer registered."""
    ensure_rules_table(connection)
    connection.execute(f"DELETE FROM rules WHERE table_id NOT IN ({_KNOWN_TABLE_IDS})")
