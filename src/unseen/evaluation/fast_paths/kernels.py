"""Support vector machines for every `C` from one kernel matrix."""

from collections.abc import Collection, Sequence
from copy import copy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.svm import SVC, SVR

from unseen._typing import FloatArray
from unseen.estimators import SoftSVC
from unseen.estimators.fitting import convert_logits_to_probabilities, fit_pipeline
from unseen.evaluation.fast_paths.base import (
    REFIT,
    FastPath,
    FastPathUnsupportedError,
    FoldData,
    PredictFunction,
    Responses,
    build_responses,
    call_prediction_methods,
    convert_to_dense,
    is_one_of,
    is_positive_number,
    make_choice_check,
)
from unseen.solvers.blocks import split_into_chunks

# A kernel matrix of this many rows takes 512 MB.
_MAX_KERNEL_ROWS = 8_000
# Prediction uses chunks this many times larger than the default, to amortize each call's overhead.
_CHUNK_SIZE_FACTOR = 20


def _compute_kernel(svm: Any, gamma: float, X: FloatArray, Y: FloatArray) -> FloatArray:
    """Return the kernel matrix of shape (len(X), len(Y)), from one matrix product."""
    if svm.kernel != "rbf":
        return _apply_kernel_function(svm, gamma, X @ Y.T)
    # -gamma * |x - y|^2 = (2 gamma x, -gamma |x|^2, 1) . (y, 1, -gamma |y|^2)
    x_norms = -gamma * np.einsum("ij,ij->i", X, X)
    y_norms = -gamma * np.einsum("ij,ij->i", Y, Y)
    X_augmented = np.column_stack([2 * gamma * X, x_norms, np.ones(len(X))])
    Y_augmented = np.column_stack([Y, np.ones(len(Y)), y_norms])
    exponents = X_augmented @ Y_augmented.T
    return np.exp(exponents, out=exponents)


def _apply_kernel_function(svm: Any, gamma: float, products: FloatArray) -> FloatArray:
    """Map dot products to a linear, sigmoid or polynomial kernel. Overwrites `products`."""
    if svm.kernel == "linear":
        return products
    products *= gamma
    products += svm.coef0
    if svm.kernel == "sigmoid":
        return np.tanh(products, out=products)
    # Exponentiation by squaring, as in libsvm.
    power = np.ones_like(products)
    for bit in reversed(f"{svm.degree:b}"):
        if bit == "1":
            power *= products
        products *= products
    return power


def _compute_training_kernel(svm: Any, gamma: float, X: FloatArray) -> FloatArray:
    """Return the kernel of `X` with itself, with the diagonal exactly as libsvm computes it.

    libsvm rounds all other entries to float32. It therefore takes the same steps as without a
    precomputed kernel, and stops at the same point.
    """
    kernel = _compute_kernel(svm, gamma, X, X)
    diagonal = 1 if svm.kernel == "rbf" else _apply_kernel_function(svm, gamma, np.vecdot(X, X))
    np.fill_diagonal(kernel, diagonal)
    return kernel


def _resolve_gamma(gamma: str | float, X: FloatArray) -> float:
    if not isinstance(gamma, str):
        return gamma
    feature_count = X.shape[1]
    variance = 1 if gamma == "auto" else X.var() or 1 / feature_count
    return 1 / (feature_count * variance)


def _fit_shared_kernel(estimators: Sequence[Any], fold: FoldData) -> PredictFunction:
    if len(fold.y) > _MAX_KERNEL_ROWS or sparse.issparse(fold.X):
        raise FastPathUnsupportedError("fast-path-kernel-input", max_rows=_MAX_KERNEL_ROWS)
    if len(estimators) == 1:
        return REFIT.fit(estimators, fold)
    template = estimators[0]
    X_train = np.ascontiguousarray(convert_to_dense(fold.X), np.float64)
    gamma = _resolve_gamma(template.gamma, X_train)
    training_kernel = _compute_training_kernel(template, gamma, X_train)
    models = [copy(estimator) for estimator in estimators]
    with config_context(assume_finite=True):
        for model in models:
            model.kernel = "precomputed"
            fit_pipeline(model, training_kernel, fold.y, fold.context)

    def predict(X: Any, methods: Collection[str]) -> list[Responses]:
        X = convert_to_dense(X).astype(np.float64, copy=False)
        responses_by_chunk = []
        for chunk in split_into_chunks(np.arange(len(X)), len(X_train) // _CHUNK_SIZE_FACTOR):
            kernel = _compute_kernel(template, gamma, X[chunk], X_train)
            with config_context(assume_finite=True):
                responses = [call_prediction_methods(model, kernel, methods) for model in models]
            responses_by_chunk.append(responses)
        return [
            {method: np.concatenate([chunk[method] for chunk in chunks]) for method in methods}
            for chunks in zip(*responses_by_chunk, strict=True)
        ]

    return predict


def _fit_soft_svcs(estimators: Sequence[Any], fold: FoldData) -> PredictFunction:
    """Fit one `SVC` for each `C`. The `sharpness` only rescales its decision function."""
    c_values = sorted({estimator.C for estimator in estimators})
    classes = np.unique(fold.y)
    fit = _fit_shared_kernel if len(fold.y) <= _MAX_KERNEL_ROWS else REFIT.fit
    predict_svcs = fit([SVC(C=C, gamma=estimators[0].gamma) for C in c_values], fold)

    def predict(X: Any, methods: Collection[str]) -> list[Responses]:
        svc_responses: Any = predict_svcs(X, ["decision_function"])
        all_responses = []
        for estimator in estimators:
            margins = svc_responses[c_values.index(estimator.C)]["decision_function"]
            probabilities = convert_logits_to_probabilities(estimator.sharpness * margins)
            all_responses.append(build_responses(probabilities, classes))
        return all_responses

    return predict


_KERNEL_PATH = FastPath(
    name="one kernel",
    path_parameters=("C", "epsilon", "class_weight"),
    fit=_fit_shared_kernel,
    parameter_checks={
        "kernel": make_choice_check("rbf", "linear", "poly", "sigmoid"),
        "gamma": lambda gamma: is_one_of(gamma, "scale", "auto") or is_positive_number(gamma),
        "max_iter": make_choice_check(-1),
        "probability": make_choice_check(False, "deprecated"),
    },
)

FAST_PATHS: dict[type, FastPath] = {
    SVC: _KERNEL_PATH,
    SVR: _KERNEL_PATH,
    SoftSVC: FastPath("one kernel", ("C", "sharpness"), _fit_soft_svcs),
}
