"""Table fingerprints: short hashes that identify a table and contain no names or values.

Stored registries depend on every constant and hash here, so a change needs a new format.
"""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import polars as pl

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.data.hashing import mix_hash

_MIN_COLUMNS = 32
_MAX_COLUMNS = 128
_TARGET_CELL_COUNT = 500_000
_DROPPED_BITS = np.uint64(36)  # This leaves five digits, which every file format preserves.
_BIN_COUNT = 4096
_VALUE_TOKEN_COUNT = 48
_TARGET_TOKEN_COUNT = 12
_ROW_TOKEN_COUNT = 8
_QUERIED_TOKENS_PER_STORED = 8
_QUERIED_ROW_TOKEN_COUNT = 1024
_MIN_TREND_PATTERNS = 10
_MIN_JUMP_DISTINCT_VALUES = 20


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """Hashes of a table's cells and columns. Column 0 is the target, and rows are in file order."""

    cell_hashes: IntArray
    """16 bits for each cell, shape (n_columns, n_rows)."""
    name_hashes: IntArray
    is_designed: BoolArray
    """Whether a column is a counter, a grid or balanced labels, as in unrelated tables too."""
    trend_hashes: IntArray
    """A hash of the signs of each column's differences, invariant to scaling; 0 if regular."""
    jump_hashes: IntArray
    """A hash of the rows of each column's largest rise and fall, invariant to rounding; or 0."""

    @property
    def row_count(self) -> int:
        return self.cell_hashes.shape[1]

    @property
    def column_count(self) -> int:
        return len(self.cell_hashes)

    @cached_property
    def bin_frequencies(self) -> FloatArray:
        """The distribution of each column's hashes over bins, shape (n_columns, n_bins)."""
        counts = [
            np.bincount(hashes % _BIN_COUNT, minlength=_BIN_COUNT) for hashes in self.cell_hashes
        ]
        return np.array(counts) / self.row_count

    @cached_property
    def collision_rates(self) -> FloatArray:
        """For each column, the probability that two random rows agree in it."""
        return np.einsum("ij,ij->i", self.bin_frequencies, self.bin_frequencies)

    @cached_property
    def entropies(self) -> FloatArray:
        """The collision entropy of each column, in nats: how well it distinguishes rows."""
        return -np.log(self.collision_rates)

    @cached_property
    def profiles(self) -> FloatArray:
        """Unit vectors whose dot product is the similarity of two columns' value distributions."""
        roots = np.sqrt(self.bin_frequencies)
        roots -= roots.mean(axis=1, keepdims=True)
        return roots / np.linalg.norm(roots, axis=1, keepdims=True)

    def hash_rows(self, columns: Iterable[int], rows: IntArray | slice = slice(None)) -> IntArray:
        """Return one hash for each of `rows`, of its cells in `columns`."""
        hashes = np.zeros(len(self.cell_hashes[0, rows]), dtype=np.uint64)
        for column in columns:
            hashes += self.cell_hashes[column, rows]
            hashes *= np.uint64(0x9FB21C651E98DF25)
        return mix_hash(hashes)


@dataclass(frozen=True)
class IndexTokens:
    """Hashes that two versions of a table probably have in common, for the inverted index."""

    stored: set[int]
    queried: set[int]
    """A superset of `stored`, because a table that has grown has its old tokens among new ones."""

    def add_smallest(self, hashes: IntArray, stored_count: int) -> None:
        """Add the smallest of `hashes`, as in MinHash."""
        queried_count = min(stored_count * _QUERIED_TOKENS_PER_STORED, len(hashes))
        smallest = np.sort(np.partition(hashes, queried_count - 1)[:queried_count])
        tokens = (smallest % np.uint64(2**32)).tolist()
        self.stored.update(tokens[:stored_count])
        self.queried.update(tokens)


def select_fingerprint_columns(
    names: Sequence[str], role_names: Sequence[str], row_count: int
) -> list[str]:
    """Return `role_names`, then the other columns.

    Of a wide table, it keeps the first columns and equally many that are sampled by name hash.
    """
    other_names = [name for name in names if name not in role_names]
    max_columns = int(np.clip(_TARGET_CELL_COUNT // row_count, _MIN_COLUMNS, _MAX_COLUMNS))
    half_count = max_columns // 2
    sampled_names = sorted(other_names[half_count:], key=_hash_text)[:half_count]
    selected_names = {*other_names[:half_count], *sampled_names}
    return [*dict.fromkeys(role_names), *(name for name in other_names if name in selected_names)]


def compute_fingerprint(columns: Sequence[pl.Series]) -> tuple[Fingerprint, IndexTokens]:
    """Return the fingerprint and the index tokens of `columns`, of which the target is first."""
    cell_hashes = np.empty((len(columns), len(columns[0])), dtype=np.uint16)
    is_designed = []
    trend_hashes = []
    jump_hashes = []
    tokens = IndexTokens(stored=set(), queried=set())
    for index, column in enumerate(columns):
        is_text = column.dtype == pl.String
        values = _convert_to_numbers(column)
        rounded_values = _round_values(values)
        hashes = mix_hash(rounded_values.view(np.uint64))
        cell_hashes[index] = hashes >> np.uint64(48)
        distinct_values, counts = np.unique(rounded_values, return_counts=True)
        is_designed.append(_is_designed_column(distinct_values, counts, is_text))
        is_ordered = not is_text or len(distinct_values) <= 2
        trend_hash = _hash_trend(values) if is_ordered else 0
        trend_hashes.append(trend_hash)
        has_jumps = trend_hash and len(distinct_values) >= _MIN_JUMP_DISTINCT_VALUES
        jump_hashes.append(_hash_jumps(values) if has_jumps else 0)
        min_token_count = _TARGET_TOKEN_COUNT if index == 0 else 1
        token_count = max(_VALUE_TOKEN_COUNT // len(columns), min_token_count)
        tokens.add_smallest(mix_hash(distinct_values.view(np.uint64)), token_count)
        tokens.add_smallest(hashes.sum(keepdims=True), 1)
    fingerprint = Fingerprint(
        cell_hashes=cell_hashes,
        name_hashes=np.array([_hash_text(column.name) % 2**16 for column in columns]),
        is_designed=np.array(is_designed),
        trend_hashes=np.array(trend_hashes),
        jump_hashes=np.array(jump_hashes),
    )
    # If every column has few distinct values, only whole rows identify the table.
    tokens.add_smallest(np.sort(fingerprint.hash_rows(range(len(columns)))), _ROW_TOKEN_COUNT)
    column_tokens = {*trend_hashes, *jump_hashes, *compute_name_tokens(fingerprint)} - {0}
    tokens.stored.update(column_tokens)
    tokens.queried.update(column_tokens)
    return fingerprint, tokens


def compute_row_tokens(fingerprint: Fingerprint, row_indices: IntArray) -> set[int]:
    """Return the tokens that find the versions with the same columns and any of `row_indices`."""
    hashes = np.sort(fingerprint.hash_rows(range(fingerprint.column_count), row_indices))
    return set((hashes[:_QUERIED_ROW_TOKEN_COUNT] % np.uint64(2**32)).tolist())


def compute_name_tokens(fingerprint: Fingerprint) -> set[int]:
    """Return the hashes of the column names, except those that are generated for an array."""
    return set(fingerprint.name_hashes.tolist()) - _hash_generated_names()


@cache
def _hash_generated_names() -> set[int]:
    names = ["y", *(f"x{index}" for index in range(2 * _MAX_COLUMNS))]
    return {_hash_text(name) % 2**16 for name in names}


def _convert_to_numbers(column: pl.Series) -> FloatArray:
    """Return a number for each cell that depends on neither the other cells nor the dtype."""
    if column.dtype.is_temporal():
        return np.round(column.dt.epoch("ms").to_numpy() / 1000)
    if column.dtype != pl.String:
        return column.cast(pl.Float64).to_numpy()
    encoded = column.to_arrow().dictionary_encode(null_encoding="encode")
    categories = pl.Series(encoded.dictionary)
    numbers = categories.cast(pl.Float64, strict=False).to_numpy()
    text_codes = [np.nan if text is None else _encode_text(text) for text in categories.to_list()]
    return np.where(np.isfinite(numbers), numbers, text_codes)[encoded.indices.to_numpy()]


def _encode_text(text: str) -> int:
    text = text.strip().lower()
    return int(text == "true") if text in ("true", "false") else _hash_text(text)


def _hash_text(text: str) -> int:
    return zlib.crc32(text.encode())


def _round_values(values: FloatArray) -> FloatArray:
    """Round all but integers. Missing values become infinity, which no table contains."""
    half_unit = np.uint64(1) << (_DROPPED_BITS - np.uint64(1))
    rounded_bits = (values.view(np.uint64) + half_unit) >> _DROPPED_BITS << _DROPPED_BITS
    rounded = rounded_bits.view(np.float64)
    is_integer = (values == np.rint(values)) & (np.abs(values) < 1e15)
    np.copyto(rounded, values, where=is_integer)
    rounded[np.isnan(values)] = np.inf
    return rounded + 0.0  # Adding zero removes negative zero.


def _is_designed_column(distinct_values: FloatArray, counts: IntArray, is_text: bool) -> bool:
    """Return whether the values are about evenly spaced, and nearly all equally frequent."""
    if np.mean(counts == counts[len(counts) // 2]) < 0.9:
        return False
    steps = np.diff(distinct_values[np.isfinite(distinct_values)] / 2)
    return is_text or not len(steps) or bool(steps.mean() / 4 < steps.min())


def _hash_trend(values: FloatArray) -> int:
    increases = np.packbits(values[1:] > values[:-1])
    decreases = np.packbits(values[1:] < values[:-1])
    if len(set(increases[:512].tolist())) < _MIN_TREND_PATTERNS:
        return 0
    # Sorted, so that negating the column does not change the hash.
    patterns = sorted([increases.tobytes(), decreases.tobytes()])
    return zlib.crc32(b"".join(patterns), len(values))


def _hash_jumps(values: FloatArray) -> int:
    steps = np.nan_to_num(np.diff(values / 2))
    row_indices = np.sort([steps.argmin(), steps.argmax()]).astype("<i8")
    return zlib.crc32(row_indices.tobytes(), len(values))
