"""Detection of a target that is the sum, difference, product or ratio of two or three columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.diagnostics.leakage.additive_model import select_correlated_columns
from unseen.diagnostics.leakage.dataset import AuditDataset

type BinaryOperation = Callable[[FloatArray, FloatArray], FloatArray]

_MAX_COLUMNS = 50
_PROBE_ROW_COUNT = 32
_MAX_VERIFIED_ROWS = 1_000
_MAX_CANDIDATES_PER_FORM = 3
_TOLERANCE = 2e-3  # In standard deviations of the target.
_MIN_MATCH_FRACTION = 0.9
_MIN_OBSERVED_FRACTION = 0.8


class _OuterOperation(NamedTuple):
    """An operation that combines a pair of columns with a third column."""

    template: str
    combine: BinaryOperation
    """Maps (pair, third) to the target."""
    solve_for_pair: BinaryOperation
    """Maps (target, third) to the pair."""

    @property
    def is_additive(self) -> bool:
        return self.combine in (np.add, np.subtract)


def _divide_reversed(denominator: FloatArray, numerator: FloatArray) -> FloatArray:
    return numerator / denominator


_PAIR_OPERATIONS: dict[str, BinaryOperation] = {
    "+": np.add,
    "-": np.subtract,
    "×": np.multiply,
    "/": np.divide,
}
_OUTER_OPERATIONS = (
    _OuterOperation("{pair} + {third}", np.add, np.subtract),
    _OuterOperation("{pair} - {third}", np.subtract, np.add),
    _OuterOperation("({pair}) × {third}", np.multiply, np.divide),
    _OuterOperation("({pair}) / {third}", np.divide, np.multiply),
    _OuterOperation("{third} / ({pair})", _divide_reversed, _divide_reversed),
)


class _Expression(NamedTuple):
    operator: str
    """A key of `_PAIR_OPERATIONS`, applied to the first two columns."""
    column_indices: list[int]
    outer: _OuterOperation | None = None


@dataclass(frozen=True)
class TargetFormula:
    columns: list[str]
    expression: str
    match_fraction: float
    """The fraction of rows in which the expression equals the target."""


def find_target_formula(dataset: AuditDataset, columns: Sequence[str]) -> TargetFormula | None:
    """Find a formula of `columns` that gives the target, up to a factor, an offset and rounding.

    All formulas are screened together on a few probe rows, in O(n_columns^3). The best are then
    verified on more rows.
    """
    target = str(dataset.target)
    columns = [name for name in columns if _is_valid_operand(dataset, name)]
    if len(columns) < 2 or dataset.schema[target] != "number":
        return None
    columns = select_correlated_columns(dataset, columns, _MAX_COLUMNS)
    dataset = dataset.take_rows(slice(_MAX_VERIFIED_ROWS))
    target_counts = dataset.count_values(target)
    y = dataset[target]
    target_std = y.std()
    # Many formulas hold by accident in the rows where the target is its mode, such as 0.
    row_indices = np.flatnonzero(y != target_counts.values[target_counts.counts.argmax()])
    X = dataset.get_matrix(columns)[row_indices]
    y = y[row_indices]
    unusable_cell_counts = np.isnan(X).sum(axis=1) + (y == 0)
    probe_indices = np.argsort(unusable_cell_counts, kind="stable")[:_PROBE_ROW_COUNT]
    if len(probe_indices) < _PROBE_ROW_COUNT // 2 or len(target_counts) < 3:
        return None
    resolution = np.diff(target_counts.values).min()
    rounding_error = 0.51 * resolution if resolution < target_std / 10 else 0
    tolerance = float(max(_TOLERANCE * target_std, rounding_error))
    with np.errstate(all="ignore"):
        for expression in _screen_expressions(X[probe_indices].T, y[probe_indices]):
            if formula := _verify_expression(expression, X, y, columns, tolerance):
                return formula
    return None


def _is_valid_operand(dataset: AuditDataset, column: str) -> bool:
    if dataset.schema[column] != "number":
        return False
    value_counts = dataset.count_values(column)
    is_mostly_observed = value_counts.observed_count >= _MIN_OBSERVED_FRACTION * len(dataset)
    return len(value_counts) > 1 and is_mostly_observed


def _verify_expression(
    expression: _Expression, X: FloatArray, y: FloatArray, columns: list[str], tolerance: float
) -> TargetFormula | None:
    operator, column_indices, outer = expression
    operands = X[:, column_indices]
    pair = _PAIR_OPERATIONS[operator](operands[:, 0], operands[:, 1])
    if outer is None:
        predictions, factor = _fit_trimmed_line(pair, y)
    else:
        fitted_pair, factor = _fit_trimmed_line(pair, outer.solve_for_pair(y, operands[:, 2]))
        predictions = outer.combine(fitted_pair, operands[:, 2])
    is_complete = ~np.isnan(operands).any(axis=1)
    match_fraction = float(np.mean(np.abs(predictions - y)[is_complete] <= tolerance))
    # A sum with unequal weights is a linear model rather than an accounting identity.
    is_sum = outer is not None and outer.is_additive and operator in "+-"
    is_weighted_sum = is_sum and abs(abs(factor) - 1) > 0.01
    if match_fraction >= _MIN_MATCH_FRACTION and not is_weighted_sum:
        used_columns = [columns[index] for index in sorted(set(column_indices))]
        text = _format_expression(expression, factor, columns)
        return TargetFormula(used_columns, text, match_fraction)
    return None


def _format_expression(expression: _Expression, factor: float, columns: list[str]) -> str:
    operands = [f'"{columns[index]}"' for index in expression.column_indices]
    pair = f"{operands[0]} {expression.operator} {operands[1]}"
    if abs(factor - 1) >= 0.01:
        pair = f"{factor:.4g} × ({pair})"
    if expression.outer is None:
        return pair
    return expression.outer.template.format(pair=pair, third=operands[2])


def _screen_expressions(columns: FloatArray, y: FloatArray) -> Iterator[_Expression]:
    """Yield the expressions that correlate best with `y`, the shorter ones first.

    `columns` has shape (n_columns, n_probes), and `y` has shape (n_probes,).
    """
    unordered_pairs = np.array(np.triu_indices(len(columns), 1))
    ordered_pairs = np.hstack([unordered_pairs, unordered_pairs[::-1]])
    operands = {
        operator: ordered_pairs if operator == "/" else unordered_pairs
        for operator in _PAIR_OPERATIONS
    }
    operators = np.repeat(list(operands), [pairs.shape[1] for pairs in operands.values()])
    first, second = np.hstack(list(operands.values()))
    pair_values = [
        _PAIR_OPERATIONS[operator](columns[left], columns[right])
        for operator, (left, right) in operands.items()
    ]
    unit_pairs, _ = _normalize_rows(np.vstack(pair_values))
    (unit_y,), y_norm = _normalize_rows(y[None])
    for pair in _find_smallest_below(1 - (unit_pairs @ unit_y) ** 2, threshold=0.2):
        yield _Expression(operators[pair], [first[pair], second[pair]])

    pair_indices = np.arange(len(unit_pairs))
    for outer in _OUTER_OPERATIONS:
        unit_solutions, solution_norms = _normalize_rows(outer.solve_for_pair(y, columns))
        unexplained = 1 - (unit_pairs @ unit_solutions.T) ** 2  # Shape (n_pairs, n_columns).
        if outer.is_additive:
            # A third column of large scale correlates with similar columns for any target.
            unexplained = np.abs(unexplained) * np.maximum(solution_norms / y_norm, 1) ** 2
        if outer.combine is np.divide:  # A squared denominator, as in the body mass index.
            by_square = np.where(operators == "/", unexplained[pair_indices, second], 1)
            for pair in _find_smallest_below(by_square, threshold=0.05):
                yield _Expression(operators[pair], [first[pair], second[pair], second[pair]], outer)
        unexplained[pair_indices, first] = 1
        unexplained[pair_indices, second] = 1
        for flat_index in _find_smallest_below(unexplained.ravel(), threshold=0.05):
            pair, third = divmod(flat_index, len(columns))
            yield _Expression(operators[pair], [first[pair], second[pair], third], outer)


def _find_smallest_below(values: FloatArray, threshold: float) -> IntArray:
    indices = np.flatnonzero(values < threshold)
    return indices[np.argsort(values[indices], kind="stable")[:_MAX_CANDIDATES_PER_FORM]]


def _normalize_rows(rows: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return centered unit-norm rows, with 0 for non-finite entries, and the original norms."""
    is_finite = np.isfinite(rows)
    rows = np.where(is_finite, rows, 0)
    means = rows.sum(axis=1, keepdims=True) / is_finite.sum(axis=1, keepdims=True)
    centered = (rows - means) * is_finite
    norms = np.linalg.norm(centered, axis=1)
    return np.nan_to_num(centered / norms[:, None]), norms


def _fit_trimmed_line(x: FloatArray, y: FloatArray) -> tuple[FloatArray, float]:
    """Return the fitted values and slope of `y` on `x`, ignoring the worst 15% of the rows."""
    inlier_mask = np.isfinite(x) & np.isfinite(y)
    predictions = x
    slope = 1.0
    if inlier_mask.sum() <= 8:
        return predictions, slope
    for _ in range(3):
        centered_x = x - x[inlier_mask].mean()
        x_inliers = centered_x[inlier_mask]
        y_inliers = y[inlier_mask]
        slope = x_inliers @ y_inliers / (x_inliers @ x_inliers)
        predictions = y_inliers.mean() + slope * centered_x
        errors = np.nan_to_num(np.abs(predictions - y), nan=np.inf)
        cutoff_rank = int(0.85 * np.isfinite(errors).sum())
        inlier_mask = errors <= np.partition(errors, cutoff_rank)[cutoff_rank]
    return predictions, float(slope)
