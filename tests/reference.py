"""A slow reference for polynomial least squares: scikit-learn's parts, refitted in every fold."""

import numpy as np
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from unseen.solvers.least_squares.polynomial import EncodedRows

MAX_CATEGORIES = 50


def mixed_rows(seed, rows=60, numbers=3, categories=1, gaps=0.1, weighted=False, levels=4):
    """Return numeric and categorical columns. Half of the numeric ones have missing values."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, numbers)) * rng.uniform(0.1, 50, numbers) + rng.normal(size=numbers)
    codes = rng.integers(0, levels, (rows, categories))
    scaled = X / X.std(axis=0)
    y = scaled.sum(axis=1) + scaled[:, 0] ** 2 + codes.sum(axis=1) + rng.normal(size=rows)
    incomplete_column_count = (numbers + 1) // 2
    missing_mask = rng.random((rows, incomplete_column_count)) < gaps
    X[:, :incomplete_column_count][missing_mask] = np.nan
    sample_weight = rng.uniform(0.2, 3, rows) if weighted else None
    cardinalities = np.array([0] * numbers + [levels] * categories)
    return EncodedRows(np.hstack([X, codes]), y, sample_weight, cardinalities)


def build_design_matrix(data, train_indices, degree):
    """Return every row's terms, with all preprocessing fitted on `train_indices`."""
    if degree == 0:
        return np.zeros((len(data.y), 0))
    sample_weight = None if data.sample_weight is None else data.sample_weight[train_indices]

    def standardize(values):
        scaler = StandardScaler().fit(values[train_indices], sample_weight=sample_weight)
        return scaler.transform(values)

    numeric = data.X[:, data.cardinalities == 0]
    distinct_counts = np.array([len(np.unique(x[~np.isnan(x)])) for x in numeric[train_indices].T])
    missing_mask = np.isnan(numeric)
    has_indicator = missing_mask[train_indices].any(axis=0) & (distinct_counts > 0)
    column_blocks = [missing_mask[:, has_indicator]]
    is_varying = distinct_counts > 1
    if is_varying.any():
        expansion = PolynomialFeatures(degree, include_bias=False)
        terms = expansion.fit_transform(np.nan_to_num(standardize(numeric[:, is_varying])))
        is_binary = distinct_counts[is_varying] == 2
        is_independent = (expansion.powers_[:, is_binary] < 2).all(axis=1)
        column_blocks.append(standardize(terms[:, is_independent]))
    for codes in data.X[:, data.cardinalities > 0].T:
        categories, counts = np.unique(codes[train_indices], return_counts=True)
        most_frequent = categories[np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]]
        column_blocks.append(codes[:, None] == most_frequent)
    return np.hstack(column_blocks).astype(float)


def refit(data, train_indices, validation_indices, degree, alpha):
    """Fit weighted ridge regression by `lstsq`, and predict `validation_indices`."""
    weights = np.ones(len(data.y)) if data.sample_weight is None else data.sample_weight
    weights = weights[train_indices]
    terms = build_design_matrix(data, train_indices, degree)
    terms = terms - np.average(terms[train_indices], axis=0, weights=weights)
    y_mean = np.average(data.y[train_indices], weights=weights)
    term_count = terms.shape[1]
    weighted_terms = terms[train_indices] * np.sqrt(weights)[:, None]
    weighted_y = (data.y[train_indices] - y_mean) * np.sqrt(weights)
    augmented_terms = np.vstack([weighted_terms, np.sqrt(alpha) * np.eye(term_count)])
    augmented_y = np.append(weighted_y, np.zeros(term_count))
    coefficients = np.linalg.lstsq(augmented_terms, augmented_y, rcond=1e-11)[0]
    return y_mean + terms[validation_indices] @ coefficients
