"""Looks up the history of a table's rows in the registry, and updates it."""

import hashlib
from sqlite3 import Connection

import numpy as np

from unseen._typing import BoolArray, IntArray
from unseen.data.hashing import mix_hash
from unseen.storage.registry.database import resolve_table_id
from unseen.storage.registry.fingerprints import Fingerprint, IndexTokens, compute_row_tokens
from unseen.storage.registry.row_history import ROW_IN_TEST, RowHistory, read_history, write_history
from unseen.storage.registry.row_matching import UNMATCHED, argsort_stable, count_earlier_repeats
from unseen.storage.registry.split_rules import has_rule
from unseen.storage.registry.table_matching import TableMatch, is_possibly_derived, match_tables
from unseen.storage.registry.table_versions import (
    TableVersion,
    add_version,
    delete_version,
    iter_candidate_versions,
    read_version,
)
from unseen.storage.registry.verification import find_unverified_rows

_MAX_VERSIONS_WITH_SAME_ROWS = 4
# This bounds the cost of a lookup. Any number of versions may match.
_MAX_REJECTED_CANDIDATES = 8


class TableLookup:
    """The registry's information about one table. Arrays follow the fingerprint's row order.

    Parameters
    ----------
    connection : sqlite3.Connection
        An open registry transaction.
    fingerprint : Fingerprint
    tokens : IndexTokens

    Attributes
    ----------
    table_id : str
    row_ids : ndarray of shape (n_rows,)
        Persistent row IDs, inherited from matching versions.
    history : RowHistory
    flags : ndarray of shape (n_rows,)
        The stored flags of each row; 0 for a new row.
    related_flags : ndarray of shape (n_rows,)
        The rows' flags in tables with the same features and another target.
    """

    def __init__(self, connection: Connection, fingerprint: Fingerprint, tokens: IndexTokens):
        self._connection = connection
        self._fingerprint = fingerprint
        self._tokens = tokens
        self._rejected_versions: list[TableVersion] = []
        all_matches = self._find_matches()
        self._related_matches = [pair for pair in all_matches if not pair[1].same_target]
        self._matches = [(version, match) for version, match in all_matches if match.same_target]
        table_ids = list(dict.fromkeys(version.table_id for version, _ in self._matches))
        self._merged_table_ids = table_ids[1:]
        self.row_ids = _generate_row_ids(fingerprint)
        if table_ids:
            self.table_id = table_ids[0]
        else:
            self.table_id = resolve_table_id(connection, generate_table_id(self.row_ids))
        self._inherit_row_ids()
        self.history = read_history(connection, self.table_id)
        self._stored_resplit_counts = self._get_resplit_counts()
        for table_id in self._merged_table_ids:
            self._merge_history(read_history(connection, table_id))
        self.flags = self.history.get_flags(self.row_ids)
        self.related_flags = np.zeros_like(self.flags)
        for version, match in self._related_matches:
            flags = self._read_version_flags(version)[match.old_row_indices]
            self.related_flags |= flags * (match.old_row_indices != UNMATCHED)

    def find_unverified_rows(self, is_sample: bool = False) -> BoolArray:
        """Return the mask of the rows that may have had another subset than their flags state.

        `is_sample` means that the table is the sample of a streamed table, which follows its rule.
        """
        fingerprint = self._fingerprint
        unverified_mask = np.zeros(fingerprint.row_count, dtype=bool)
        verified_mask = np.zeros_like(unverified_mask)
        for version, match in self._matches:
            test_mask = (self._read_version_flags(version) & ROW_IN_TEST) > 0
            mask = find_unverified_rows(fingerprint, match, test_mask)
            unverified_mask |= mask
            verified_mask |= ~mask & (match.old_row_indices != UNMATCHED)
        is_new = self.flags == 0
        if is_new.any() and self._may_have_unmatched_history(is_sample):
            unverified_mask |= is_new
        return unverified_mask & ~verified_mask

    def save_flags(self, table_name: str, flags: IntArray) -> None:
        """Store the rows' new `flags`, merge the matching tables, and register this version."""
        connection = self._connection
        has_new_counts = self._get_resplit_counts() != self._stored_resplit_counts
        if (flags != self.flags).any() or has_new_counts or self._merged_table_ids:
            self.history.set_flags(self.row_ids, flags)
            write_history(connection, self.table_id, table_name, self.history)
        for merged_id in self._merged_table_ids:
            for sql_table in ("versions", "looks", "aliases"):
                query = f"UPDATE {sql_table} SET table_id = ? WHERE table_id = ?"
                connection.execute(query, [self.table_id, merged_id])
            connection.execute("INSERT INTO aliases VALUES (?, ?)", [merged_id, self.table_id])
            connection.execute("DELETE FROM tables WHERE id = ?", [merged_id])
        if not any(self._is_complete_match(match) for _, match in self._matches):
            self._delete_superseded_versions()
            add_version(connection, self.table_id, self._fingerprint, self._tokens, self.row_ids)

    def _read_version_flags(self, version: TableVersion) -> IntArray:
        return read_history(self._connection, version.table_id).get_flags(version.row_ids)

    def _may_have_unmatched_history(self, is_sample: bool) -> bool:
        """Return whether rows that match no version may have been split for this target."""
        table_ids = [self.table_id, *self._merged_table_ids]
        if not is_sample and any(has_rule(self._connection, table_id) for table_id in table_ids):
            return True
        new = self._fingerprint
        for version, _ in self._related_matches:
            old_names = version.fingerprint.name_hashes
            # Unless one table has the other's target as a feature, it may be a transformed target.
            is_other_column = (
                old_names[0] in new.name_hashes[1:] or new.name_hashes[0] in old_names[1:]
            )
            if not (is_other_column or self._matches):
                return True
        return any(
            is_possibly_derived(version.fingerprint, new)
            for version in self._rejected_versions
            if not (is_sample and version.table_id in table_ids)
        )

    def _get_resplit_counts(self) -> tuple[int, int]:
        return self.history.resplit_count, self.history.forced_resplit_count

    def _find_matches(self) -> list[tuple[TableVersion, TableMatch]]:
        """Versions with more common columns come first, because they distinguish rows best."""
        matches: list[tuple[TableVersion, TableMatch]] = []
        compared_ids: set[int] = set()
        is_pending = np.ones(self._fingerprint.row_count, dtype=bool)
        tokens = self._tokens.queried | compute_row_tokens(
            self._fingerprint, np.flatnonzero(is_pending)
        )
        # Each further query is for the rows that are still unmatched.
        while new_matches := self._compare_candidates(tokens, compared_ids):
            matches += new_matches
            for _, match in new_matches:
                if match.same_target:
                    is_pending &= match.old_row_indices == UNMATCHED
            tokens = compute_row_tokens(self._fingerprint, np.flatnonzero(is_pending))
        return sorted(matches, key=lambda pair: (-pair[1].common_column_count, -pair[0].id))

    def _compare_candidates(
        self, tokens: set[int], compared_ids: set[int]
    ) -> list[tuple[TableVersion, TableMatch]]:
        """Match the versions that have any of `tokens`, and add their IDs to `compared_ids`."""
        matches = []
        rejected_count = 0
        row_count = self._fingerprint.row_count
        for version_id in iter_candidate_versions(self._connection, tokens, row_count):
            if version_id in compared_ids:
                continue
            compared_ids.add(version_id)
            version = read_version(self._connection, version_id)
            match = match_tables(version.fingerprint, self._fingerprint)
            if match is None:
                self._rejected_versions.append(version)
            else:
                matches.append((version, match))
                if self._is_complete_match(match):
                    break
            rejected_count += match is None or not match.same_target
            if rejected_count == _MAX_REJECTED_CANDIDATES:
                break
        return matches

    def _is_complete_match(self, match: TableMatch) -> bool:
        """Return whether the matched version contains every row and column of this table."""
        has_all_columns = match.common_column_count == self._fingerprint.column_count
        return match.same_target and has_all_columns and bool(match.is_unedited.all())

    def _inherit_row_ids(self) -> None:
        """Take the IDs of matched rows, preferring unedited ones."""
        is_pending = np.ones(len(self.row_ids), dtype=bool)
        for allow_edits in (False, True):
            for version, match in self._matches:
                is_matched = (
                    match.old_row_indices != UNMATCHED if allow_edits else match.is_unedited
                )
                inherits_id = is_pending & is_matched
                self.row_ids[inherits_id] = version.row_ids[match.old_row_indices[inherits_id]]
                is_pending &= ~inherits_id

    def _merge_history(self, other: RowHistory) -> None:
        """Merge another table into this one. A test row of either stays a test row."""
        self.history.set_flags(other.row_ids, other.flags | self.history.get_flags(other.row_ids))
        self.history.resplit_count += other.resplit_count
        self.history.forced_resplit_count += other.forced_resplit_count

    def _delete_superseded_versions(self) -> None:
        """Delete versions whose rows are all in this one, except a few that have other columns."""
        ids_with_other_columns = []
        for version, match in self._matches:
            if match.is_unedited.sum() < version.fingerprint.row_count:
                continue
            if match.common_column_count == version.fingerprint.column_count:
                delete_version(self._connection, version.id)
            else:
                ids_with_other_columns.append(version.id)
        for version_id in sorted(ids_with_other_columns)[_MAX_VERSIONS_WITH_SAME_ROWS - 1 :]:
            delete_version(self._connection, version_id)


def _generate_row_ids(fingerprint: Fingerprint) -> IntArray:
    """Derive row IDs from the content. They are distinct even for equal rows."""
    hashes = fingerprint.hash_rows(range(fingerprint.column_count))
    order = argsort_stable(hashes)
    hashes[order] += count_earlier_repeats(hashes[order]).astype(np.uint64)
    # Mixing in the whole table keeps a new row from taking the ID of an equal, registered row.
    return mix_hash(hashes + hashes.sum()).view(np.int64)


def generate_table_id(row_ids: IntArray) -> str:
    """Derive the ID of a table from the IDs of its rows."""
    digest = hashlib.sha256(np.sort(row_ids).astype("<i8").tobytes()).hexdigest()
    return f"t{digest[:11]}"
