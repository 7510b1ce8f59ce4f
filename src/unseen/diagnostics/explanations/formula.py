"""The coefficients of a fitted linear model, in the units of the original columns."""

import numpy as np
from sklearn.linear_model import ElasticNet, LogisticRegression
from sklearn.pipeline import Pipeline

from unseen.estimators import Encoder, PolynomialRegression, Thresholded

_MAX_COEFFICIENTS = 200
_MAX_FORMULA_TERMS = 10
# The name of the missing category in the keys of a record's coefficients.
_MISSING_CATEGORY_NAME = "gap"


def extract_coefficients(model: Pipeline) -> dict[str, float] | None:
    """Return the intercept, under the key "1", and the nonzero coefficients by term name.

    For a binary classifier, they give the log-odds of the second class. The result is None if
    `model` is not linear, is multiclass, or has too many coefficients.
    """
    columns = model[0]
    encoder = model.named_steps.get("encode")
    estimator = model[-1]
    if isinstance(estimator, Thresholded):
        estimator = estimator.estimator_
    if isinstance(estimator, PolynomialRegression):
        basis = estimator.basis_
        basis_coefficients = estimator.get_basis_coefficients()
    elif (
        isinstance(encoder, Encoder)
        and isinstance(estimator, ElasticNet | LogisticRegression)
        and np.size(estimator.intercept_) == 1
    ):
        basis = encoder.basis_
        intercept = np.ravel(estimator.intercept_)[0]
        basis_coefficients = encoder.to_basis_coefficients(np.ravel(estimator.coef_), intercept)
    else:
        return None
    if np.count_nonzero(basis_coefficients) > _MAX_COEFFICIENTS:
        return None
    schema = columns.kinds
    category_names = [[_MISSING_CATEGORY_NAME, *columns.levels_.get(name, [])] for name in schema]
    column_names = [f"days({name})" if schema[name] == "date" else name for name in schema]
    term_names = basis.get_column_names(column_names, category_names)
    coefficients = basis.convert_to_raw_units(basis_coefficients).tolist()
    intercept_term, *other_terms = zip(term_names, coefficients, strict=True)
    return dict([intercept_term, *((name, value) for name, value in other_terms if value)])


def format_formula(response_name: str, coefficients: dict[str, float]) -> str | None:
    """Return an equation such as "y = 1.5 - 2·x", or None if it has too many terms."""
    if len(coefficients) > _MAX_FORMULA_TERMS:
        return None
    (_, intercept), *other_terms = coefficients.items()
    formula = f"{response_name} = {intercept:.6g}"
    for name, value in other_terms:
        sign = "-" if value < 0 else "+"
        formula += f" {sign} {abs(value):.6g}·{name}"
    return formula
