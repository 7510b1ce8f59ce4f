"""Per-row contributions of the input columns: Shapley values, estimated by sampling orders."""

import numpy as np
import polars as pl

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting.deterministic_random import draw_permutation
from unseen.diagnostics.explanations.response import ModelResponse

_BACKGROUND_ROWS = 32
_MAX_CANDIDATE_ROWS = 2_000
_MAX_BATCH_CELLS = 2_000_000


def select_background(response: ModelResponse, frame: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of `frame` at evenly spaced quantiles of the model's output."""
    candidates = frame[draw_permutation(frame.height, seed=0)[:_MAX_CANDIDATE_ROWS]]
    outputs = response.predict_outputs(candidates)
    order = np.lexsort([outputs.max(axis=1), outputs.argmax(axis=1)])
    row_count = min(_BACKGROUND_ROWS, len(order))
    ranks = (2 * np.arange(row_count) + 1) * len(order) // (2 * row_count)
    return candidates[order[ranks]]


def compute_contributions(
    response: ModelResponse, frame: pl.DataFrame, background: pl.DataFrame, outputs: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Split each row's output into a base and one contribution for each column.

    Each background row is changed into the explained row one column at a time, in its own order,
    and each column receives the change of output at its step. The steps telescope, so the sum is
    exact. It takes n_background * (n_columns + 1) predictions per row.

    Parameters
    ----------
    response : ModelResponse
    frame, background : polars.DataFrame
        The rows to explain, and those that they are compared with.
    outputs : ndarray of shape (n_rows,)
        For each row, the index of the output to explain.

    Returns
    -------
    base : ndarray of shape (n_rows,)
        The mean output for `background`.
    contributions : ndarray of shape (n_rows, n_columns)
        In the order of `response.schema`.
    """
    names = list(response.schema)
    base = response.predict_outputs(background).mean(axis=0)[outputs]
    contributions = np.zeros((frame.height, len(names)))
    if not names:
        return base, contributions
    steps = np.arange(len(names) + 1)
    batch_size = max(_MAX_BATCH_CELLS // len(steps) ** 2, 1)
    source = pl.concat([frame.select(names), background.select(names)], how="vertical_relaxed")
    all_ranks = _draw_column_ranks(background.height, len(names))
    # A path is one explained row with one background row.
    path_count = frame.height * background.height
    for start in range(0, path_count, batch_size):
        paths = np.arange(start, min(start + batch_size, path_count))
        rows, background_rows = np.divmod(paths, background.height)
        ranks = all_ranks[background_rows]
        is_changed = ranks.T[:, :, None] < steps
        source_rows = np.where(is_changed, rows[:, None], frame.height + background_rows[:, None])
        mixed = pl.DataFrame(
            [source[name].gather(source_rows[index].ravel()) for index, name in enumerate(names)]
        )
        values = response.predict_outputs(mixed).reshape(len(paths), len(steps), -1)
        changes = np.diff(values[np.arange(len(paths)), :, outputs[rows]], axis=1)
        np.add.at(contributions, rows, np.take_along_axis(changes, ranks, axis=1))
    return base, contributions / background.height


def _draw_column_ranks(order_count: int, column_count: int) -> IntArray:
    """Return each column's step in each order. Every second order reverses the one before it."""
    ranks = np.array([draw_permutation(column_count, index // 2) for index in range(order_count)])
    ranks[1::2] = column_count - 1 - ranks[1::2]
    return ranks
