"""Flags that record whether each row of a table has been a test or a development row."""

from dataclasses import dataclass
from sqlite3 import Connection

import numpy as np

from unseen._typing import IntArray
from unseen.data.splitting.incremental_split import DEVELOPMENT, TEST
from unseen.storage.registry.database import format_current_time

# The bits of a row's flags. The values are stored.
ROW_SEEN = 1
ROW_IN_TEST = 2
ROW_EVER_IN_DEVELOPMENT = 4
ROW_EVER_IN_TEST = 8
ROW_UNVERIFIED = 16
"""The row may be a row of an earlier split, in which it had the other subset."""


@dataclass
class RowHistory:
    """The flags of a table's rows, sorted by row ID, and how often its split was replaced."""

    row_ids: IntArray
    flags: IntArray
    resplit_count: int = 0
    """New splits that the user requested."""
    forced_resplit_count: int = 0
    """New splits that a change of the group or time column forced."""

    def get_flags(self, row_ids: IntArray) -> IntArray:
        """Return the flags of `row_ids`; 0 for an unknown row."""
        flags = np.zeros(len(row_ids), dtype=np.uint8)
        if len(self.row_ids):
            order = np.argsort(row_ids)  # Searching in sorted order is cache-friendly.
            indices = np.searchsorted(self.row_ids, row_ids[order]) % len(self.row_ids)
            is_known = self.row_ids[indices] == row_ids[order]
            flags[order] = self.flags[indices] * is_known
        return flags

    def set_flags(self, row_ids: IntArray, flags: IntArray) -> None:
        """Add or replace the flags of `row_ids`."""
        self.row_ids, first_indices = np.unique(np.append(row_ids, self.row_ids), return_index=True)
        self.flags = np.append(flags, self.flags)[first_indices].astype(np.uint8)


def update_flags(flags: IntArray, subsets: IntArray) -> IntArray:
    """Return the rows' flags after a split into `subsets`."""
    flags = flags | ROW_SEEN
    is_development = subsets == DEVELOPMENT
    flags[subsets == TEST] |= ROW_IN_TEST | ROW_EVER_IN_TEST
    flags[is_development] &= ~np.uint8(ROW_IN_TEST)
    flags[is_development] |= ROW_EVER_IN_DEVELOPMENT
    return flags


def read_history(connection: Connection, table_id: str) -> RowHistory:
    """Return the history of `table_id`, which is empty for an unknown table."""
    query = "SELECT rows, marks, reseals, forced FROM tables WHERE id = ?"
    stored = connection.execute(query, [table_id]).fetchone() or (b"", b"", 0, 0)
    id_blob, flag_blob, resplit_count, forced_resplit_count = stored
    return RowHistory(
        row_ids=np.frombuffer(id_blob, "<i8"),
        flags=np.frombuffer(flag_blob, np.uint8),
        resplit_count=resplit_count,
        forced_resplit_count=forced_resplit_count,
    )


def write_history(
    connection: Connection, table_id: str, table_name: str, history: RowHistory
) -> None:
    """Store `history`. A known table keeps its name and its registration time."""
    connection.execute(
        """INSERT INTO tables VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET
           reseals = excluded.reseals, forced = excluded.forced,
           rows = excluded.rows, marks = excluded.marks""",
        [
            table_id,
            table_name,
            format_current_time(),
            history.resplit_count,
            history.forced_resplit_count,
            history.row_ids.astype("<i8").data,
            history.flags.data,
        ],
    )
