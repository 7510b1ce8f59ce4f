"""Conversion of numbers and arrays to the forms that the pages embed."""

from base64 import b64encode
from typing import TypedDict

import numpy as np


class PackedArray(TypedDict):
    """An array of little-endian floats, as `unpackArray` in interactive.js reads it."""

    shape: tuple[int, ...]
    item_size: int
    base64: str


def format_positional(value: float) -> str:
    """Format `value` without an exponent or trailing zeros: 0.0001, 16.5, 1,000,000."""
    return f"{value:,.9f}".rstrip("0").rstrip(".")


def pack_array(values: np.ndarray, item_size: int = 8) -> PackedArray:
    """Encode `values` as floats of `item_size` bytes, which load faster than decimal text."""
    content = np.ascontiguousarray(values, dtype=f"<f{item_size}").tobytes()
    return PackedArray(shape=values.shape, item_size=item_size, base64=b64encode(content).decode())
