"""Logistic regressions of every penalty from one regularization path."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_class_weight

from unseen._typing import FloatArray
from unseen.evaluation.fast_paths.base import (
    FastPath,
    FastPathUnsupportedError,
    FoldData,
    PredictFunction,
    Responses,
    convert_to_dense,
    is_boolean,
    is_nonnegative_number,
    is_one_of,
    is_positive_integer,
    is_positive_number,
    is_random_state,
    make_choice_check,
)
from unseen.evaluation.fast_paths.convergence import (
    check_same_predictions,
    fit_to_convergence,
    is_tight_tolerance,
)
from unseen.solvers.logistic.path import estimate_logistic_path_cost, solve_logistic_path
from unseen.solvers.logistic.warm_start import WarmStart

# scikit-learn's input validation takes about as long as this many of its iterations.
_VALIDATION_COST_IN_ITERATIONS = 8


def uses_c(model: Any) -> bool:
    """Whether a `LogisticRegression` sets the deprecated parameter `C`."""
    return not is_one_of(getattr(model, "C", "deprecated"), "deprecated")


def has_alpha_and_c(model: Any) -> bool:
    """Whether a `LogisticRegression` sets both `alpha` and `C`, which its `fit` rejects."""
    return uses_c(model) and not (is_nonnegative_number(model.alpha) and model.alpha == 1)


def get_alpha(model: Any) -> float:
    """Return the penalty strength of a `LogisticRegression`: `1 / C` if `C` is set."""
    return 1 / model.C if uses_c(model) else model.alpha


def warn_if_c_is_used(models: Sequence[Any]) -> None:
    """Emit scikit-learn's own `FutureWarning` for `C`, which only a call of `fit` does."""
    if any(map(uses_c, models)):
        LogisticRegression(C=1.0).fit([[0.0], [1.0]], [0, 1])


def _fit_logistic_path(estimators: Sequence[Any], fold: FoldData) -> PredictFunction:
    template = estimators[0]
    classes, class_codes = np.unique(fold.y, return_inverse=True)
    if len(classes) < 2:
        raise FastPathUnsupportedError("fast-path-single-class")
    weights = fold.sample_weight
    if template.class_weight is not None:
        class_weights = compute_class_weight(
            template.class_weight, classes=classes, y=fold.y, sample_weight=weights
        )
        weights = (
            class_weights[class_codes] if weights is None else weights * class_weights[class_codes]
        )
    alphas, alpha_indices = np.unique(list(map(get_alpha, estimators)), return_inverse=True)
    state = fold.shared_state
    warm_start = None if state is None else state.get("warm_start", WarmStart())
    coefficients, intercepts = solve_logistic_path(
        convert_to_dense(fold.X), class_codes, weights, alphas, template.fit_intercept, warm_start
    )
    if state is not None:
        is_useful = warm_start is not None and not warm_start.is_empty
        state.setdefault("warm_start", warm_start if is_useful else None)

    def predict(X: Any, methods: Collection[str]) -> list[Responses | None]:
        stacked_coefficients = coefficients.reshape(-1, coefficients.shape[-1])
        logits = (stacked_coefficients @ convert_to_dense(X).T).reshape(*intercepts.shape, -1)
        logits += intercepts[..., None]
        stacked_responses = _convert_logits(logits, classes, methods)
        return [
            None
            if np.isnan(intercepts[index, 0])
            else {method: values[index] for method, values in stacked_responses.items()}
            for index in alpha_indices
        ]

    return predict


def _convert_logits(logits: FloatArray, classes: np.ndarray, methods: Collection[str]) -> Responses:
    """Convert shape (n_alphas, n_outputs, n_rows) to responses stacked by alpha."""
    is_binary = len(classes) == 2
    responses = {"decision_function": logits[:, 0] if is_binary else logits.swapaxes(1, 2)}
    if "predict" in methods:
        class_codes = (logits[:, 0] > 0).astype(np.intp) if is_binary else logits.argmax(axis=1)
        responses["predict"] = classes[class_codes]
    if "predict_proba" in methods:
        if is_binary:
            positive_probabilities = expit(logits)
            probabilities = np.concatenate(
                [1 - positive_probabilities, positive_probabilities], axis=1
            )
        else:
            probabilities = softmax(logits, axis=1)
        responses["predict_proba"] = probabilities.swapaxes(1, 2)
    return responses


def _verify_logistic_path(
    estimators: Sequence[Any], fold: FoldData, predict: PredictFunction
) -> None:
    weakest_index = int(np.argmin([get_alpha(estimator) for estimator in estimators]))
    if not uses_c(estimators[weakest_index]):  # Otherwise its own fit warns.
        warn_if_c_is_used(estimators)
    model = fit_to_convergence(estimators[weakest_index], fold)
    refit_cost = (model.n_iter_.max() + _VALIDATION_COST_IN_ITERATIONS) * len(estimators)
    path_cost = estimate_logistic_path_cost(
        len(fold.y), model.n_features_in_, len(model.classes_), len(estimators)
    )
    if path_cost > refit_cost:
        raise FastPathUnsupportedError("fast-path-logistic-slower")
    check_same_predictions(model, weakest_index, fold, predict)


LOGISTIC_PATH = FastPath(
    name="logistic path",
    path_parameters=("alpha", "C"),
    fit=_fit_logistic_path,
    parameter_checks={
        "alpha": is_positive_number,
        "C": lambda C: is_one_of(C, "deprecated") or is_positive_number(C),
        "l1_ratio": lambda l1_ratio: is_nonnegative_number(l1_ratio) and l1_ratio == 0,
        # liblinear penalizes the intercept, and the stochastic solvers stop unpredictably.
        # With l1_ratio=0, "auto" selects "lbfgs".
        "solver": make_choice_check("auto", "lbfgs", "newton-cg", "newton-cholesky"),
        "tol": is_tight_tolerance,
        "max_iter": is_positive_integer,
        "fit_intercept": is_boolean,
        "random_state": is_random_state,
        "verbose": make_choice_check(0, False),
    },
    verify=_verify_logistic_path,
)

FAST_PATHS: dict[type, FastPath] = {LogisticRegression: LOGISTIC_PATH}
