"""Order-preserving conversion of typed columns to floats."""

import numpy as np
import polars as pl

from unseen._typing import FloatArray
from unseen.data.categories import match_categories

_MICROSECONDS_PER_DAY = 86_400e6


def convert_to_floats(column: pl.Series, categories: list[str] | None = None) -> FloatArray:
    """Convert a typed column to floats that sort in the same order.

    Parameters
    ----------
    column : polars.Series
        A column of a `Table`.
    categories : list of str, optional
        The known categories, in code order. The default is the sorted values of `column`.

    Returns
    -------
    ndarray of shape (n_rows,)
        Numbers as they are and dates as days since 1970, with NaN for missing values. Categories
        are coded from 1, with 0 for a missing value and -1 for an unknown category.
    """
    if column.dtype.is_numeric():
        return column.to_numpy().astype(np.float64, copy=False)
    if column.dtype.is_temporal():
        return column.dt.epoch("us").to_numpy() / _MICROSECONDS_PER_DAY
    text = column.cast(pl.String)
    if categories is None:
        categories = text.drop_nulls().unique().sort().to_list()
    encoded = text.cast(pl.Enum(categories), strict=False)
    if encoded.null_count() > text.null_count():
        encoded = match_categories(text, categories).cast(pl.Enum(categories), strict=False)
    codes = encoded.to_physical().cast(pl.Float64) + 1
    return np.where(text.is_null().to_numpy(), 0, codes.fill_null(-1).to_numpy())
