"""The subset scorer of a streamed feature search, from Gram matrices instead of rows."""

import numpy as np

from unseen._typing import BoolArray, FloatArray
from unseen.data.splitting import Fold
from unseen.evaluation.streaming.fitting import StreamingFitter
from unseen.feature_selection.linear_scorers import LeastSquaresScorer
from unseen.feature_selection.terms import FeatureTerms, find_term_features

_VALIDATION_FRACTION = 0.25


def build_streamed_scorer(
    fitter: StreamingFitter, cell_mask: BoolArray, degree: int, penalty: float
) -> LeastSquaresScorer:
    """Return a scorer that validates on the last quarter of the selected cells.

    Those are the latest rows under a time split, and otherwise random ones.

    Parameters
    ----------
    fitter : StreamingFitter
    cell_mask : ndarray of shape (n_cells,)
        The training cells of one fit.
    degree : int
    penalty : float
        The ridge penalty, in units of the mean row weight.
    """
    statistics = fitter.statistics
    column_statistics = statistics.merge_column_statistics(cell_mask)
    gram = statistics.sum_grams(cell_mask)
    terms, _, _ = fitter.problem.build_normal_equations(gram, column_statistics)
    # Maps the basis and the target to the constant, the standardized terms and the target.
    term_map = np.pad(terms.build_basis_map(degree), (0, 1))
    term_map[-1, -1] = 1

    cell_weights = statistics.cell_statistics.target_sums[0] * cell_mask
    total_weight = cell_weights.sum()
    is_early = np.cumsum(cell_weights) <= (1 - _VALIDATION_FRACTION) * total_weight
    inner_masks = [cell_mask & is_early, cell_mask & ~is_early]
    if not cell_weights[is_early].any():
        inner_masks = [cell_mask, cell_mask]
    inner_grams = [term_map.T @ statistics.sum_grams(mask) @ term_map for mask in inner_masks]

    rows = np.vstack([_build_sigma_points(inner_gram) for inner_gram in inner_grams])
    rows_per_set = len(rows) // 2
    set_weights = [inner_gram[0, 0] for inner_gram in inner_grams]
    sample_weight = np.repeat(set_weights, rows_per_set) / rows_per_set
    feature_indices = np.arange(len(fitter.basis.cardinalities))
    used_columns = terms.used_columns[: terms.count_terms(degree)]
    term_features = find_term_features(fitter.basis, feature_indices, used_columns, degree)
    return LeastSquaresScorer(
        terms=FeatureTerms(rows[:, :-1], term_features, feature_indices),
        targets=rows[:, -1:],
        sample_weight=sample_weight,
        folds=[Fold(np.arange(rows_per_set), np.arange(rows_per_set, len(rows)))],
        penalty=penalty * total_weight / column_statistics.row_count / sample_weight.mean(),
    )


def _build_sigma_points(gram: FloatArray) -> FloatArray:
    """Return 2p rows with exactly the means and covariances of the rows behind `gram`.

    `gram` has shape (p + 1, p + 1), and its first column is the constant.
    """
    total_weight = gram[0, 0]
    mean = gram[0, 1:] / total_weight
    covariance = gram[1:, 1:] / total_weight - np.outer(mean, mean)
    # Scale by the root mean square: the variance of a category without rows is rounding error.
    scale = np.sqrt(np.maximum(gram.diagonal()[1:] / total_weight, 1e-300))
    eigenvalues, eigenvectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    offsets = (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0) * len(mean))).T * scale
    return mean + np.vstack([offsets, -offsets])
