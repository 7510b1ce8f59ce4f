"""Row hashes that depend only on a row's group or content, not on the file or the row order.

Stored splits depend on these hashes, so a change needs a new format.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from unseen._typing import FloatArray, IntArray
from unseen.data.categories import normalize_categories
from unseen.data.hashing import mix_hash
from unseen.data.numeric import convert_to_floats
from unseen.data.splitting import find_duplicate_rows
from unseen.data.splitting.deterministic_random import derive_seed
from unseen.data.streaming.table import RowBatch

_MAX_SHORT_KEY_COLUMNS = 3
_MIN_IDENTIFIER_UNIQUENESS = 0.9
_NEGLIGIBLE_DUPLICATE_FRACTION = 0.001
# A hash shared by more than this fraction of the rows is a common value, not a duplicated row.
_POINT_MASS_FRACTION = 0.01
_MIN_POINT_MASS_ROWS = 10


@dataclass(frozen=True)
class RowKey:
    """Rows that are equal in `columns` have the same hash, and so stay in the same subset."""

    columns: list[str]
    ignored_hashes: list[int] = field(default_factory=list)
    """Hashes that do not imply that rows are related. Those rows are hashed by their index."""

    @property
    def uses_row_index(self) -> bool:
        """Whether every row is hashed by its index."""
        return not self.columns

    def compute_hashes(self, batch: RowBatch) -> IntArray:
        """Return a uint64 hash for each row of `batch`."""
        hashes: IntArray = np.zeros(len(batch.row_indices), dtype=np.uint64)
        for name in self.columns:
            hashes = mix_hash(hashes + _encode_cells(batch.frame[name]) + np.uint64(1))
        if self.ignored_hashes or self.uses_row_index:
            is_ignored = np.isin(hashes, np.array(self.ignored_hashes, dtype=np.uint64))
            is_unrelated = is_ignored | self.uses_row_index
            row_indices = batch.row_indices[is_unrelated].astype(np.uint64)
            hashes[is_unrelated] = mix_hash(row_indices + np.uint64(1))
        return hashes


def hash_to_uniform(hashes: IntArray, purpose: str, seed: int = 0) -> FloatArray:
    """Map `hashes` uniformly to [0, 1), independently for each `purpose` and `seed`."""
    mixed = mix_hash(hashes ^ np.uint64(derive_seed(seed, purpose)))
    return (mixed >> np.uint64(11)) * 2.0**-53


def make_content_key(sample: pl.DataFrame, features: Sequence[str], target: str | None) -> RowKey:
    """Return a key of as few columns as distinguish the rows of `sample`.

    Duplicate rows are equal in all columns, and therefore have the same hash under any key.
    """
    row_count = sample.height
    batch = RowBatch(sample, np.arange(row_count))
    uniqueness = {name: sample[name].n_unique() / row_count for name in features}
    # A possible row identifier would separate duplicates that were numbered after being copied.
    content_names = [
        name
        for name in features
        if uniqueness[name] < _MIN_IDENTIFIER_UNIQUENESS or _has_fractional_values(sample[name])
    ]
    ranked_names = sorted(content_names, key=lambda name: (-round(uniqueness[name], 1), name))
    short_key = RowKey(sorted(ranked_names[:_MAX_SHORT_KEY_COLUMNS]))
    short_key_count = _count_distinct_hashes(short_key, batch) if short_key.columns else None
    if short_key_count == row_count:
        return short_key

    full_key = RowKey(sorted({*content_names, *filter(None, [target])}))
    distinct_count = _count_distinct_hashes(full_key, batch)
    has_duplicates = distinct_count < (1 - _NEGLIGIBLE_DUPLICATE_FRACTION) * row_count
    if has_duplicates and _has_coincidental_duplicates(full_key, batch):
        # New rows would repeat these just as often, so keeping them together would bias the score.
        identifier_names = [name for name in features if name not in content_names]
        return RowKey(identifier_names[:1])

    key = short_key if short_key_count == distinct_count else full_key
    hashes, counts = np.unique(key.compute_hashes(batch), return_counts=True)
    is_point_mass = counts > max(_POINT_MASS_FRACTION * row_count, _MIN_POINT_MASS_ROWS)
    return RowKey(key.columns, hashes[is_point_mass].tolist())


def make_group_key(sample: pl.DataFrame, columns: list[str], separate_missing: bool) -> RowKey:
    """Return the key of the group `columns`.

    With `separate_missing`, each row that is missing in all of them is a group by itself.
    """
    key = RowKey(columns)
    if not separate_missing:
        return key
    missing_row = sample.select(sample[name].clear(1) for name in columns)
    missing_hash = key.compute_hashes(RowBatch(missing_row, np.zeros(1, np.intp)))
    return RowKey(columns, missing_hash.tolist())


def _has_coincidental_duplicates(key: RowKey, batch: RowBatch) -> bool:
    row_hashes = key.compute_hashes(batch)
    hashes, counts = np.unique(row_hashes, return_counts=True)
    is_rare = np.isin(row_hashes, hashes[counts <= _POINT_MASS_FRACTION * len(row_hashes)])
    if is_rare.mean() <= 0.1:
        return True
    columns = [convert_to_floats(batch.frame[name])[is_rare] for name in key.columns]
    duplicates = find_duplicate_rows(columns)
    return duplicates is None or duplicates.coincidental_count > duplicates.duplicate_count


def _has_fractional_values(column: pl.Series) -> bool:
    return column.dtype.is_float() and bool((column % 1 != 0).any())


def _count_distinct_hashes(key: RowKey, batch: RowBatch) -> int:
    return pl.Series(key.compute_hashes(batch)).n_unique()


def _encode_cells(column: pl.Series) -> IntArray:
    """Return 64 bits for each cell that do not depend on the file format."""
    if column.dtype == pl.String:
        return _encode_text_cells(column)
    numbers = column
    if column.dtype.is_temporal():
        numbers = column.dt.epoch("us")
    elif column.dtype == pl.Boolean:
        numbers = column.cast(pl.Int8)
    values = numbers.to_numpy().astype(np.float64)
    values[np.isnan(values)] = np.inf
    # Every file format preserves single precision. Integers stay exact.
    if column.dtype == pl.Float64:
        with np.errstate(over="ignore"):
            values = np.where(values == np.rint(values), values, values.astype(np.float32))
    return (values + 0.0).view(np.uint64)  # Adding zero removes negative zero.


def _encode_text_cells(column: pl.Series) -> IntArray:
    encoded = column.to_arrow().dictionary_encode(null_encoding="encode")
    categories = normalize_categories(pl.Series(encoded.dictionary))
    text_hashes = np.array(
        [zlib.crc32(text.encode()) for text in categories.fill_null("").to_list()], np.uint64
    )
    # A number has the same hash whether or not other cells made the column text.
    numbers = categories.cast(pl.Float64, strict=False)
    is_text = (numbers.is_null() & categories.is_not_null()).to_numpy()
    return np.where(is_text, text_hashes, _encode_cells(numbers))[encoded.indices.to_numpy()]
