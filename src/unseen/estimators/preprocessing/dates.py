"""Calendar parts, cyclic terms and differences of date columns."""

from itertools import combinations

import numpy as np
import polars as pl

from unseen._typing import FloatArray
from unseen.data.numeric import convert_to_floats

_DAYS_PER_YEAR = 365.2425
_HARMONICS = (1, 2)
_MAX_DIFFERENCED_COLUMNS = 6


def extract_calendar_parts(column: pl.Series) -> list[pl.Series]:
    """Return the weekday, month, day of the month and hour of a date `column`."""
    times = column.cast(pl.Datetime("us")).dt
    return [times.weekday(), times.month(), times.day(), times.hour()]


def compute_cyclic_terms(column: pl.Series) -> list[FloatArray]:
    """Return sines and cosines of the time of year and the time of day."""
    days = convert_to_floats(column)
    return [
        function(2 * np.pi * harmonic * (days / period % 1))
        for period in (_DAYS_PER_YEAR, 1)
        for harmonic in _HARMONICS
        for function in (np.sin, np.cos)
    ]


def compute_date_differences(columns: list[pl.Series]) -> list[FloatArray]:
    """Return the days between each pair of the first few date `columns`."""
    days = map(convert_to_floats, columns[:_MAX_DIFFERENCED_COLUMNS])
    return [second - first for first, second in combinations(days, 2)]
