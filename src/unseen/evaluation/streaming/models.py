"""Converts a streamed fit to plain data, and that to the pipeline that `fit` would produce."""

from dataclasses import replace

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline

from unseen._typing import FloatArray
from unseen.estimators import PolynomialRegression, Thresholded
from unseen.estimators.linear import set_linear_coefficients
from unseen.evaluation.streaming.fitting import StreamingFitter, predict_from_basis
from unseen.storage.schemas import StoredStreamedFit
from unseen.storage.stream_serialization import deserialize_basis, serialize_basis


def summarize_streamed_fit(
    fitter: StreamingFitter, degree: int, coefficients: FloatArray
) -> StoredStreamedFit:
    """Return the stored form of the fit of `degree` on all rows.

    `coefficients` has shape (n_outputs, n_terms), on the terms of `fitter.basis`.
    """
    category_masks = tuple(mask & (degree > 0) for mask in fitter.basis.category_masks)
    basis = replace(fitter.basis, degree=degree, category_masks=category_masks)
    all_cells = fitter.scan.fold_rule.fit_masks[-1]
    column_statistics = fitter.statistics.merge_column_statistics(all_cells)
    gram = fitter.statistics.sum_grams(all_cells)
    total_weight = gram[0, 0]
    mean = gram[0, : basis.size] / total_weight
    variance = gram.diagonal()[: basis.size] / total_weight - mean**2
    scale = basis.compute_scales(variance, np.abs(mean))
    return {
        "basis": serialize_basis(basis),
        "coefficients": coefficients[:, : basis.size].tolist(),
        "mean": mean.tolist(),
        "scale": np.where(np.isfinite(scale), scale, 1).tolist(),
        "classes": fitter.scan.classes,
        "ranges": np.nan_to_num([column_statistics.minimum, column_statistics.maximum]).T.tolist(),
    }


def build_streamed_pipeline(
    unfitted_pipeline: Pipeline, levels: dict[str, list[str]], fit: StoredStreamedFit
) -> Pipeline:
    """Return a clone of `unfitted_pipeline` that is fitted with the categories and `fit` given."""
    pipeline = clone(unfitted_pipeline)
    pipeline[0].fit_from_levels(levels)
    final_step = pipeline[-1]
    is_thresholded = isinstance(final_step, Thresholded)
    estimator = clone(final_step.estimator) if is_thresholded else final_step
    basis = deserialize_basis(fit["basis"])
    coefficients = np.array(fit["coefficients"])
    classes = None if fit["classes"] is None else np.array(fit["classes"])

    if isinstance(estimator, PolynomialRegression):
        estimator.fit_from_coefficients(basis, coefficients[0])
    elif isinstance(estimator, DummyRegressor):
        estimator.fit([[0]], coefficients[0])
    elif isinstance(estimator, DummyClassifier):
        constant_term = np.ones((1, 1))
        priors = predict_from_basis(coefficients[None], constant_term, is_classification=True)[0, 0]
        estimator.fit(np.zeros((len(priors), 1)), classes, sample_weight=priors)
    else:
        mean = np.array(fit["mean"])
        encoder = pipeline[1].fit_from_statistics(basis, mean, np.array(fit["scale"]))
        slopes = encoder.from_basis_coefficients(coefficients)
        set_linear_coefficients(estimator, slopes, coefficients @ mean, classes)

    if is_thresholded:
        final_step.fit_from_estimator(estimator)
    return pipeline
