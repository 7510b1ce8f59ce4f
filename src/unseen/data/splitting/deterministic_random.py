"""Random draws hashed from an index and a seed, so that no NumPy release can change a split."""

import zlib

import numpy as np

from unseen._typing import FloatArray, IntArray

GOLDEN_RATIO_STEP = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio.

# The names of the random streams. `derive_seed` hashes them, so changing a value changes splits.
BOUNDARY_JITTER_STREAM = "trade"
EXCHANGE_POOL_STREAM = "offers"
LARGE_UNIT_STREAM = "bulky"
LOW_DISCREPANCY_OFFSET_STREAM = "turn"
REPEAT_STREAM_TEMPLATE = "repeat {index}"
ROUND_ROBIN_STREAM = "turns"
STRATIFIED_ORDER_STREAM = "spread"
UNIT_ORDER_STREAM = "order"


def derive_seed(seed: int, stream: str) -> int:
    """Return the seed of the named `stream`, which is independent of the others from `seed`."""
    stream_hash = zlib.crc32(stream.encode())
    return int(_hash_indices(1, int(seed) + (stream_hash << 32))[0])


def draw_uniform(count: int, seed: int) -> FloatArray:
    """Draw `count` floats from [0, 1)."""
    return (_hash_indices(count, seed) >> np.uint64(11)) * 2.0**-53


def draw_permutation(count: int, seed: int) -> IntArray:
    """Draw a permutation of ``range(count)``."""
    # With the index in its low bits every key is unique, so all sorting algorithms agree.
    index_bits = np.uint64((1 << int(count).bit_length()) - 1)
    keys = (_hash_indices(count, seed) & ~index_bits) | np.arange(count, dtype=np.uint64)
    return (np.sort(keys) & index_bits).astype(np.intp)


def argsort_with_random_ties(codes: IntArray, seed: int) -> IntArray:
    """Return the indices that sort the small non-negative `codes`, with ties in random order."""
    count = len(codes)
    permutation = draw_permutation(count, seed)
    keys = codes[permutation].astype(np.int64) * count + np.arange(count)
    return permutation[np.sort(keys) % max(count, 1)]


def _hash_indices(count: int, seed: int) -> IntArray:
    offset = _mix_bits(np.array([int(seed) % 2**64], dtype=np.uint64) + GOLDEN_RATIO_STEP)
    return _mix_bits(np.arange(count, dtype=np.uint64) * GOLDEN_RATIO_STEP + offset)


def _mix_bits(state: IntArray) -> IntArray:
    """Apply the finalizer of SplitMix64."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))
