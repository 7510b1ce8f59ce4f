"""The integer hash behind stored fingerprints and streamed splits. Its output must not change."""

import numpy as np

from unseen._typing import IntArray

_MURMUR_SHIFT = np.uint64(33)
_MURMUR_FACTORS = (np.uint64(0xFF51AFD7ED558CCD), np.uint64(0xC4CEB9FE1A85EC53))


def mix_hash(bits: IntArray) -> IntArray:
    """Apply the 64-bit finalizer of MurmurHash3 to each element of the uint64 array `bits`."""
    mixed = bits ^ (bits >> _MURMUR_SHIFT)
    for factor in _MURMUR_FACTORS:
        mixed *= factor
        mixed ^= mixed >> _MURMUR_SHIFT
    return mixed
