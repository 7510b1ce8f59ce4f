"""Validation errors, in all folds, of every least-squares fit one step away from a given fit."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from unseen._typing import FloatArray, IntArray
from unseen.solvers.stepwise.scatter import FoldScatters


class _ColumnResiduals(NamedTuple):
    """Every column, regressed on the selected columns. Axes 0 and 1 are the fold and the column.

    Attributes
    ----------
    whitened : ndarray of shape (n_folds, n_columns, n_selected)
        Its training products with the orthonormalized selected columns.
    projections : ndarray of shape (n_folds, n_columns, n_selected)
        Its regression coefficients.
    half_cross_products : ndarray of shape (n_folds, n_columns, n_selected)
        With C = projections @ half_cross_products', the validation scatter of the residuals is
        that of the columns minus C + C'.
    training_xty, validation_xty : ndarray of shape (n_folds, n_columns, n_targets)
        The products of its residual with the residuals of the targets.
    """

    whitened: FloatArray
    projections: FloatArray
    half_cross_products: FloatArray
    training_xty: FloatArray
    validation_xty: FloatArray


class StepwiseLeastSquares:
    """A ridge fit in every fold, with the errors after adding or removing columns.

    An error is a sum of squares over a fold's validation rows and all targets. With s of p columns
    selected, scoring all steps costs O(s^2 p) per fold, independent of the number of rows. Nothing
    is updated from step to step, so rounding error does not accumulate.

    The methods take `groups` of shape (n_groups, group_size): each row lists columns that are added
    or removed together.

    Parameters
    ----------
    scatters : FoldScatters
    penalty : ndarray of shape (n_folds, n_columns)
    selected : ndarray of shape (n_selected,)
        Column indices in ascending order.

    Attributes
    ----------
    coefficients : ndarray of shape (n_folds, n_selected, n_targets)
    errors : ndarray of shape (n_folds,)

    Raises
    ------
    numpy.linalg.LinAlgError
        If the selected columns are linearly dependent.
    """

    def __init__(self, scatters: FoldScatters, penalty: FloatArray, selected: IntArray):
        self.scatters = scatters
        self.penalty = penalty
        self.selected = selected
        self._targets = targets = scatters.target_columns
        self._training_rows = scatters.training.get_rows(selected)
        self._validation_rows = scatters.validation.get_rows(selected)
        self._validation_gram = self._validation_rows[:, :, selected]
        system = _add_to_diagonals(self._training_rows[:, :, selected], penalty[:, selected])
        factors = np.linalg.cholesky(system)
        self._whitener = factors  # The inverse of each factor. An empty one is its own inverse.
        if len(selected):
            self._whitener = np.array([lapack.dtrtri(factor.T)[0].T for factor in factors])
        whitened_targets = self._whitener @ self._training_rows[:, :, targets]
        self.coefficients = self._whitener.mT @ whitened_targets
        validation_xty = self._validation_rows[:, :, targets]
        self._negative_gradient = validation_xty - self._validation_gram @ self.coefficients
        total_squares = scatters.validation.diagonal[:, targets].sum(axis=1)
        explained_squares = np.einsum(
            "fst,fst->f", self.coefficients, validation_xty + self._negative_gradient
        )
        self.errors = total_squares - explained_squares

    @cached_property
    def inflation(self) -> FloatArray:
        """Each fold's sum of variance inflation factors, by which rounding errors grow."""
        selected_diagonal = self._penalized_diagonal[:, self.selected]
        return np.einsum("fis,fis,fs->f", self._whitener, self._whitener, selected_diagonal)

    def compute_addition_errors(self, groups: IntArray) -> FloatArray:
        """Return the errors after adding each group, of shape (n_folds, n_groups).

        By the Frisch-Waugh theorem, a new column acts through its residual on the selected ones.
        """
        residuals = self._column_residuals
        whitened = residuals.whitened[:, groups]
        schur_complements = self.scatters.training.get_blocks(groups) - whitened @ whitened.mT
        systems = _add_to_diagonals(schur_complements, self.penalty[:, groups])
        new_coefficients = _solve_systems(systems, residuals.training_xty[:, groups])
        cross = residuals.projections[:, groups] @ residuals.half_cross_products[:, groups].mT
        validation_scatter = self.scatters.validation.get_blocks(groups) - cross - cross.mT
        slopes = validation_scatter @ new_coefficients - 2 * residuals.validation_xty[:, groups]
        return self.errors[:, None] + np.einsum("fgwt,fgwt->fg", new_coefficients, slopes)

    def compute_addition_inflation(self, columns: IntArray) -> FloatArray:
        """Return `inflation` after adding each column alone, of shape (n_folds, len(columns))."""
        whitened = self._column_residuals.whitened[:, columns]
        projections = self._column_residuals.projections[:, columns]
        diagonal = self._penalized_diagonal[:, columns]
        selected_diagonal = self._penalized_diagonal[:, self.selected]
        pivots = diagonal - np.einsum("fcs,fcs->fc", whitened, whitened)
        projection_norms = np.einsum("fcs,fcs,fs->fc", projections, projections, selected_diagonal)
        increase = np.where(pivots > 0, (diagonal + projection_norms) / pivots, np.inf)
        return self.inflation[:, None] + increase

    def compute_removal_errors(self, groups: IntArray) -> FloatArray:
        """Return the errors after removing each group, of shape (n_folds, n_groups).

        Constraining its coefficients to zero moves the others along the rows of the inverse.
        """
        indices = np.searchsorted(self.selected, groups)
        inverse_blocks = self._inverse[:, indices[:, :, None], indices[:, None, :]]
        multipliers = _solve_systems(inverse_blocks, self.coefficients[:, indices])
        changes = np.einsum("fgwt,fgws->fgts", multipliers, self._inverse[:, indices])
        curvature = changes.reshape(len(changes), -1, len(self.selected)) @ self._validation_gram
        slopes = curvature.reshape(changes.shape) + 2 * self._negative_gradient.mT[:, None]
        return self.errors[:, None] + np.einsum("fgts,fgts->fg", changes, slopes)

    def compute_step_residuals(
        self, fold_index: int, row_indices: IntArray, columns: IntArray
    ) -> FloatArray:
        """Return the first target's residuals after adding, or removing, each column alone.

        The shape is (len(row_indices), len(columns)).
        """
        values = self.scatters.center_rows(fold_index, row_indices)
        selected_values = values[:, self.selected]
        coefficients = self.coefficients[fold_index, :, 0]
        if columns[0] in self.selected:
            indices = np.searchsorted(self.selected, columns)
            inverse = self._inverse[fold_index]
            multipliers = (coefficients / inverse.diagonal())[indices]
            changes = selected_values @ inverse[:, indices] * multipliers
        else:
            whitened = self._column_residuals.whitened[fold_index, columns]
            projections = self._column_residuals.projections[fold_index, columns]
            xty = self._column_residuals.training_xty[fold_index, columns, 0]
            diagonal = self._penalized_diagonal[fold_index, columns]
            pivots = diagonal - np.einsum("cs,cs->c", whitened, whitened)
            changes = (selected_values @ projections.T - values[:, columns]) * (xty / pivots)
        residuals = values[:, self._targets[0]] - selected_values @ coefficients
        return residuals[:, None] + changes

    @cached_property
    def _penalized_diagonal(self) -> FloatArray:
        return self.scatters.training.diagonal[:, : self._targets[0]] + self.penalty

    @cached_property
    def _inverse(self) -> FloatArray:
        return self._whitener.mT @ self._whitener

    @cached_property
    def _column_residuals(self) -> _ColumnResiduals:
        whitened = self._training_rows.mT @ self._whitener.mT
        projections = whitened @ self._whitener
        training_xty = self.scatters.training.get_rows(self._targets).mT
        validation_xty = self.scatters.validation.get_rows(self._targets).mT
        validation_xty = validation_xty - self._validation_rows.mT @ self.coefficients
        return _ColumnResiduals(
            whitened=whitened,
            projections=projections,
            half_cross_products=self._validation_rows.mT - projections @ self._validation_gram / 2,
            training_xty=training_xty - whitened @ whitened[:, self._targets].mT,
            validation_xty=validation_xty - projections @ self._negative_gradient,
        )


def _add_to_diagonals(matrices: FloatArray, increments: FloatArray) -> FloatArray:
    """Add `increments` to the diagonals of a stack of `matrices` in place, and return the stack."""
    np.einsum("...ii->...i", matrices)[...] += increments
    return matrices


def _solve_systems(matrices: FloatArray, right_sides: FloatArray) -> FloatArray:
    if matrices.shape[-1] == 1:
        return right_sides / matrices
    return np.linalg.solve(matrices, right_sides)
