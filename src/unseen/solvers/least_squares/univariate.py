"""The model of `polynomial` for one feature, vectorized over many small folds and many targets.

On a few dozen rows, the interpreter's overhead exceeds a fold's arithmetic. Here all folds form one
stack of matrices, and all targets share each decomposition.
"""

import numpy as np

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.solvers.blocks import split_into_chunks
from unseen.solvers.least_squares.ridge import RANK_TOLERANCE


def predict_univariate_folds(
    x: FloatArray,
    targets: FloatArray,
    training_masks: BoolArray,
    x_new: FloatArray,
    fold_indices: IntArray,
    max_degree: int,
    alphas: FloatArray,
) -> FloatArray:
    """Predict each point of `x_new` from its fold's fits. O(n_folds n max_degree^2).

    Parameters
    ----------
    x : ndarray of shape (n_rows,)
    targets : ndarray of shape (n_rows, n_targets)
    training_masks : ndarray of shape (n_folds, n_rows)
    x_new : ndarray of shape (n_points,)
    fold_indices : ndarray of shape (n_points,)
        The fold that predicts each point.
    max_degree : int
    alphas : ndarray of shape (n_alphas,)

    Returns
    -------
    ndarray of shape (n_targets, n_alphas, max_degree + 1, n_points)
        NaN for an unpenalized fit whose fold has too few distinct values to determine it.
    """
    predictions = np.empty((targets.shape[1], len(alphas), max_degree + 1, len(x_new)))
    for folds in split_into_chunks(np.arange(len(training_masks)), len(x) * max_degree):
        is_in_chunk = np.isin(fold_indices, folds)
        predictions[..., is_in_chunk] = _predict_fold_chunk(
            x=x,
            targets=targets,
            training_masks=training_masks[folds],
            x_new=x_new[is_in_chunk],
            fold_indices=fold_indices[is_in_chunk] - folds[0],
            max_degree=max_degree,
            alphas=alphas,
        )
    return predictions


def _predict_fold_chunk(
    x: FloatArray,
    targets: FloatArray,
    training_masks: BoolArray,
    x_new: FloatArray,
    fold_indices: IntArray,
    max_degree: int,
    alphas: FloatArray,
) -> FloatArray:
    row_counts = training_masks.sum(axis=1)
    weights = training_masks / row_counts[:, None]
    sorted_x = np.sort(np.where(training_masks, x, np.nan))
    distinct_counts = 1 + (np.diff(sorted_x) > 0).sum(axis=1)
    center = weights @ x
    spread = np.ptp(x) or 1.0

    # The axes of `terms` are degree, fold and row.
    terms = _compute_powers((x - center[:, None]) / spread, max_degree)
    mean = np.einsum("dfr,fr->df", terms, weights)
    terms -= mean[..., None]
    terms *= training_masks
    scale = np.sqrt(np.einsum("dfr,dfr->df", terms, terms) / row_counts)
    # A constant feature has no terms, and the powers of a two-valued one are redundant.
    max_powers = np.where(distinct_counts > 2, max_degree, distinct_counts - 1)
    scale[np.arange(max_degree)[:, None] >= max_powers] = np.inf
    terms /= scale[..., None]
    new_terms = _compute_powers((x_new - center[fold_indices]) / spread, max_degree)
    new_terms = ((new_terms - mean[:, fold_indices]) / scale[:, fold_indices]).T

    # The triangular factor of each lower degree is a leading block of this one.
    orthogonal, factor = np.linalg.qr(terms.transpose(1, 2, 0))
    rotated_targets = orthogonal.mT @ (targets - targets.mean(axis=0))
    intercepts = weights @ targets
    predictions = np.zeros((max_degree + 1, len(x_new), len(alphas), targets.shape[1]))
    for degree in range(1, max_degree + 1):
        left_vectors, singular_values, right_vectors = np.linalg.svd(
            factor[:, :degree, :degree], full_matrices=False
        )
        is_nonzero = singular_values > RANK_TOLERANCE * singular_values[:, :1]
        singular_values = np.where(is_nonzero, singular_values, np.inf)[:, None]
        filter_factors = 1 / (singular_values + alphas[:, None] / singular_values)
        scores = new_terms[:, None, :degree] @ right_vectors.mT[fold_indices]
        projections = left_vectors.mT @ rotated_targets[:, :degree]
        predictions[degree] = (scores * filter_factors[fold_indices]) @ projections[fold_indices]
        is_undetermined = distinct_counts[fold_indices] <= degree
        predictions[degree][np.ix_(is_undetermined, alphas == 0)] = np.nan
    return (predictions + intercepts[fold_indices, None]).transpose(3, 2, 0, 1)


def _compute_powers(values: FloatArray, max_degree: int) -> FloatArray:
    """Stack the powers 1 to `max_degree` of `values` along a new first axis."""
    powers = np.empty((max_degree, *values.shape))
    powers[0] = values
    for index in range(1, max_degree):
        np.multiply(powers[index - 1], values, out=powers[index])
    return powers
