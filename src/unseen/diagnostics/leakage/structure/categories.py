"""Tells subjects, of which new ones will come, from categories, whose levels will recur."""

import numpy as np
import polars as pl

from unseen.diagnostics.leakage.dataset import AuditDataset
from unseen.diagnostics.leakage.structure.groups import DetectedGroup

_MAX_CODE_FRACTION = 0.5
_MIN_CONTINUING_FRACTION = 0.9
_PANEL_EDGE_QUANTILE = 0.2


def has_word_labels(column: pl.Series) -> bool:
    """Return whether most levels of `column` are words, rather than codes with digits."""
    if column.dtype != pl.String:
        return False
    is_code = column.drop_nulls().unique().str.contains(r"\d")
    return bool(is_code.sum() < _MAX_CODE_FRACTION * len(is_code))


def is_continuing_panel(dataset: AuditDataset, group: DetectedGroup, time_column: str) -> bool:
    """Return whether nearly all of the latest rows belong to groups of the earliest rows."""
    times = dataset[time_column]
    early, late = np.nanquantile(times, [_PANEL_EDGE_QUANTILE, 1 - _PANEL_EDGE_QUANTILE])
    codes = group.compute_codes(dataset)
    is_continuing = np.isin(codes[times >= late], codes[times <= early])
    return bool(early < late and is_continuing.mean() >= _MIN_CONTINUING_FRACTION)
