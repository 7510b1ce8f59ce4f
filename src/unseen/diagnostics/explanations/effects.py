"""How a fitted model's output responds to each column: its size, direction and curve."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from unseen._typing import FloatArray
from unseen.data.numeric import convert_to_floats
from unseen.data.splitting.deterministic_random import draw_permutation
from unseen.diagnostics.explanations.response import ModelResponse
from unseen.results import ColumnEffect, EffectDirection

_MAX_ROWS = 200
_MIN_ROWS = 20
_MAX_PREDICTIONS = 3_000
_MAX_COLUMNS = 300
# The fraction of the total change that must have one sign for the effect to have a direction.
_MIN_AGREEMENT = 0.85
_CURVE_ROWS = 60
_CURVE_QUANTILES = np.linspace(0.02, 0.98, 17)
_MAX_CURVE_CATEGORIES = 12


class EffectCurve(NamedTuple):
    """The partial dependence of the output on one column."""

    column: str
    kind: str
    values: list[Any]
    """Numbers, days since 1970 for dates, or the most frequent categories."""
    predictions: list[float]


def measure_column_effects(response: ModelResponse, frame: pl.DataFrame) -> list[ColumnEffect]:
    """Return the mean absolute change of output when a column takes another row's value.

    The target is not used, so `frame` may hold training rows. The list is in decreasing order, and
    is empty for a model with over 300 columns.
    """
    schema = response.schema
    if not 0 < len(schema) <= _MAX_COLUMNS:
        return []
    row_count = int(np.clip(_MAX_PREDICTIONS // len(schema), _MIN_ROWS, _MAX_ROWS))
    order = draw_permutation(frame.height, seed=0)
    sample = pl.DataFrame([frame[name] for name in schema])
    donors = sample[np.roll(order, len(order) // 2)[:row_count]]
    sample = sample[order[:row_count]]
    variants = [sample, *(sample.with_columns(donors[name]) for name in schema)]
    outputs = response.predict_outputs(pl.concat(variants, rechunk=True))
    original, *changed = outputs.reshape(len(variants), sample.height, -1)

    effects = []
    for (name, kind), changes in zip(schema.items(), changed - original, strict=True):
        is_multiclass = changes.shape[1] > 1
        direction = None
        if kind not in ("category", "text") and not is_multiclass:
            steps = convert_to_floats(donors[name]) - convert_to_floats(sample[name])
            direction = _find_direction(np.nan_to_num(np.sign(steps)) * changes[:, 0])
        # Probability that one class loses another gains, which must not count twice.
        value = np.abs(changes).sum(axis=1).mean() / (2 if is_multiclass else 1)
        if np.isfinite(value):
            effects.append(ColumnEffect(column=name, value=float(value), direction=direction))
    return sorted(effects, key=lambda effect: -effect["value"])


def compute_effect_curve(
    response: ModelResponse, frame: pl.DataFrame, column: str
) -> EffectCurve | None:
    """Average the output over rows of `frame`, with `column` set to each of some of its values.

    Return None for text, for a multiclass target, and for a column with fewer than two values.
    """
    kind = response.schema[column]
    observed = frame[column].drop_nulls()
    if kind == "text" or observed.n_unique() < 2:
        return None
    if kind == "category":
        counts = observed.alias("value").value_counts()
        counts = counts.sort("count", "value", descending=[True, False])
        grid = counts["value"].head(_MAX_CURVE_CATEGORIES).alias(column)
        values = grid.cast(pl.String).to_list()
    else:
        ranks = np.round(_CURVE_QUANTILES * (len(observed) - 1)).astype(np.intp)
        grid = observed.sort().gather(ranks).unique(maintain_order=True)
        values = convert_to_floats(grid).tolist()
    sample_rows = draw_permutation(frame.height, seed=0)[:_CURVE_ROWS]
    grid_indices = np.repeat(np.arange(len(grid)), len(sample_rows))
    variants = frame[np.tile(sample_rows, len(grid))].with_columns(grid.gather(grid_indices))
    outputs = response.predict_outputs(variants)
    if outputs.shape[1] > 1 or len(grid) < 2:
        return None
    return EffectCurve(column, kind, values, outputs.reshape(len(grid), -1).mean(axis=1).tolist())


def _find_direction(changes: FloatArray) -> EffectDirection | None:
    """`changes` are those of the output when the column increases."""
    total = np.abs(changes).sum()
    if not total > 0:
        return None
    increasing_fraction = np.maximum(changes, 0).sum() / total
    if increasing_fraction >= _MIN_AGREEMENT:
        return "increasing"
    return "decreasing" if increasing_fraction <= 1 - _MIN_AGREEMENT else "mixed"
