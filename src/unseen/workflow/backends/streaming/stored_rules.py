"""The holdout splits of streamed tables in the registry.

A streamed table has too many rows to list, so the registry stores its split rule.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unseen._typing import IntArray
from unseen.data.streaming.row_keys import RowKey
from unseen.data.streaming.split_rules import SplitRule
from unseen.data.streaming.table import StreamSchema
from unseen.evaluation.streaming.passes import PassExecutor
from unseen.evaluation.streaming.profiling import compute_min_hashes
from unseen.storage.registry.database import open_transaction
from unseen.storage.registry.split_rules import read_rules, write_rule
from unseen.storage.schemas import StoredRegisteredSplit
from unseen.storage.stream_serialization import (
    deserialize_row_key,
    deserialize_split_rule,
    serialize_row_key,
    serialize_split_rule,
)

_MAX_SKETCH_SIZE = 256
_MIN_OVERLAP = 0.1


@dataclass(frozen=True)
class RegisteredSplit:
    """A holdout rule, with a MinHash sketch that identifies its table."""

    holdout_rule: SplitRule
    content_key: RowKey
    sketch_key: RowKey
    min_hashes: list[int]
    """The smallest row hashes under `sketch_key`, in ascending order."""
    rule_id: int | None = None
    """None until the split is registered."""

    @classmethod
    def from_dict(cls, stored: StoredRegisteredSplit, rule_id: int) -> Self:
        return cls(
            holdout_rule=deserialize_split_rule(stored["seal"]),
            content_key=deserialize_row_key(stored["content"]),
            sketch_key=deserialize_row_key(stored["mark"]),
            min_hashes=stored["marks"],
            rule_id=rule_id,
        )

    def to_dict(self) -> StoredRegisteredSplit:
        return {
            "seal": serialize_split_rule(self.holdout_rule),
            "content": serialize_row_key(self.content_key),
            "mark": serialize_row_key(self.sketch_key),
            "marks": self.min_hashes[:_MAX_SKETCH_SIZE],
            "number": self.rule_id,
        }


def find_registered_split(
    passes: PassExecutor, schema: StreamSchema, target: str
) -> RegisteredSplit | None:
    """Return the newest split of a table that has many rows in common with this one, if any.

    It costs one pass for each distinct sketch key that includes `target` and fits `schema`.
    """
    with open_transaction() as connection:
        stored_rules = read_rules(connection)
    sketches: dict[tuple[str, ...], IntArray] = {}
    for rule_id, stored in stored_rules.items():
        split = RegisteredSplit.from_dict(stored, rule_id)
        names = tuple(split.sketch_key.columns)
        if target not in names or not set(names) <= set(schema.column_types):
            continue
        if names not in sketches:
            sketches[names] = compute_min_hashes(passes, schema, split.sketch_key)
        if _has_overlap(sketches[names], np.array(split.min_hashes, dtype=np.uint64)):
            return split
    return None


def register_split(split: RegisteredSplit, table_id: str) -> None:
    """Store `split` for `table_id`, replacing the rule with the same `rule_id`."""
    with open_transaction() as connection:
        write_rule(connection, split.rule_id, table_id, split.to_dict())


def _has_overlap(current: IntArray, stored: IntArray) -> bool:
    # Only hashes in the range of both sketches could be in both.
    comparable_count = min(np.sum(current <= stored[-1]), np.sum(stored <= current[-1]))
    return bool(len(np.intersect1d(current, stored)) > _MIN_OVERLAP * comparable_count)
