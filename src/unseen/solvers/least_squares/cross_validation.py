"""Out-of-fold predictions of every polynomial and ridge candidate, from shared statistics."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.solvers.blocks import RowBlocks, sum_arrays
from unseen.solvers.least_squares.basis import Basis
from unseen.solvers.least_squares.encoding import ColumnStatistics, merge_category_masks
from unseen.solvers.least_squares.polynomial import (
    AlphasByDegree,
    EncodedRows,
    PolynomialFits,
    PolynomialProblem,
    find_unsolved_degrees,
    fit_polynomials,
)
from unseen.solvers.least_squares.ridge import merge_triangular_factors

# A basis of up to this size is shared even if it has more columns than a fold has rows.
_ALWAYS_SHARED_BASIS_SIZE = 200


@dataclass
class PolynomialPredictions:
    """The result of `cross_validate_polynomials`.

    Attributes
    ----------
    values : dict
        By degree and then by fold, predictions of shape (n_alphas, n_validation_rows).
    undetermined : dict
        By degree, the folds with too few rows for an unpenalized fit.
    routes : Counter
        How many pairs of a degree and a fold were solved by "gram", "qr" and "refit".
    """

    values: dict[int, dict[int, FloatArray]]
    undetermined: dict[int, set[int]]
    routes: Counter[str] = field(default_factory=Counter)

    def add_fold(
        self,
        fold_index: int,
        validation: IntArray,
        problem: PolynomialProblem,
        fits: PolynomialFits,
        route: str,
    ) -> None:
        """Record the predictions of `fits` for the rows `validation`."""
        if not fits.coefficients:
            return
        for degree, predictions in problem.predict_rows(validation, fits).items():
            self.values[degree][fold_index] = predictions
            self.routes[route] += 1
        for degree in fits.undetermined:
            self.undetermined[degree].add(fold_index)


def cross_validate_polynomials(
    data: EncodedRows,
    folds: Sequence[tuple[IntArray, IntArray]],
    alphas_by_degree: AlphasByDegree,
) -> PolynomialPredictions:
    """Predict the validation rows of every fold, for every degree and alpha.

    Each fold uses the cheapest route that is accurate for it: sums of the blocks' Gram matrices,
    then merged QR factors of the blocks, then a refit on its own rows. The first two cost
    O(n p^2) once and O(p^3) per fold and degree.

    Parameters
    ----------
    data : EncodedRows
    folds : sequence of (train, validation)
        Row indices.
    alphas_by_degree : mapping of int to ndarray

    Returns
    -------
    PolynomialPredictions
    """
    result = PolynomialPredictions(
        values={degree: {} for degree in alphas_by_degree},
        undetermined={degree: set() for degree in alphas_by_degree},
    )
    unsolved = dict.fromkeys(range(len(folds)), alphas_by_degree)
    training_sets = [train for train, _ in folds]
    for fold_index, problem, fits, route in _iter_shared_fits(data, training_sets, unsolved):
        result.add_fold(fold_index, folds[fold_index][1], problem, fits, route)
        unsolved[fold_index] = find_unsolved_degrees(unsolved[fold_index], fits)
    for fold_index, (train, validation) in enumerate(folds):
        if unsolved[fold_index]:
            fold_problem, fits = fit_polynomials(data.take_rows(train), unsolved[fold_index])
            problem = PolynomialProblem(data, fold_problem.basis)
            result.add_fold(fold_index, validation, problem, fits, "refit")
    return result


def _iter_shared_fits(
    data: EncodedRows, training_sets: list[IntArray], unsolved: dict[int, AlphasByDegree]
) -> Iterator[tuple[int, PolynomialProblem, PolynomialFits, str]]:
    """Yield the fits of each route in turn. The caller updates `unsolved` between items."""
    row_count = len(data.y)
    blocks = RowBlocks.from_row_sets([*training_sets, np.arange(row_count)], row_count)
    *fold_statistics, overall_statistics = blocks.iter_set_statistics(
        data.compute_column_statistics, ColumnStatistics.merge
    )
    basis = Basis.from_statistics(
        overall_statistics,
        data.cardinalities,
        degree=max(unsolved[0]),
        category_masks=merge_category_masks(fold_statistics),
    )
    if basis.size > max(_ALWAYS_SHARED_BASIS_SIZE, *map(len, training_sets)):
        return  # With more columns than rows, a fold's rows are smaller than their statistics.
    problem = PolynomialProblem(data, basis)
    for route, compute, merge, solve in (
        ("gram", problem.compute_gram, sum_arrays, problem.solve_from_gram),
        ("qr", problem.compute_factor, merge_triangular_factors, problem.solve_from_factor),
    ):
        fold_indices = [index for index, alphas_by_degree in unsolved.items() if alphas_by_degree]
        matrices = blocks.iter_set_statistics(compute, merge, fold_indices)
        for index, matrix in zip(fold_indices, matrices, strict=True):
            yield index, problem, solve(matrix, fold_statistics[index], unsolved[index]), route
