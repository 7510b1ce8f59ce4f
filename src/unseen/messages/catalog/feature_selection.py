"""Message templates: feature selection, and linear fits on a streamed table."""

from unseen.messages.rendering import Template


def _describe_unconverged_fits(count: int, is_out_of_time: bool) -> str:
    if is_out_of_time:
        return (
            "{count:count logistic fit} stopped before convergence, because the time budget ran "
            "out. Increase {--budget}."
        )
    return "{count:count logistic fit} stopped before convergence."


TEMPLATES: dict[str, Template] = {
    # Why SequentialFeatureSelector falls back to scikit-learn. Each is a clause of `route_`.
    "selector-preprocessing-unsupported": (
        "a step other than one StandardScaler precedes the estimator"
    ),
    "selector-intercept-required": "fit_intercept=False has no fast path for this estimator",
    "selector-scoring-unsupported": "scoring={scoring} has no fast path",
    "selector-scoring-binary-only": "scoring={scoring:quoted} has a fast path only for two classes",
    "selector-positive-label-missing": (
        "scoring={scoring:quoted} has a fast path only for the labels 0 and 1, or -1 and 1"
    ),
    "selector-cv-invalid": "cv is not valid",
    "selector-cv-nondeterministic": "the splitter may return different folds on each call",
    "selector-target-missing": "y is None",
    "selector-metadata-routed": "fit parameters are given, or metadata routing is enabled",
    "selector-parameter-invalid": "{parameter} is not valid",
    "selector-no-features-left": "no feature would be left",
    "selector-features-not-dense": "X is not a dense numeric array",
    "selector-target-not-vector": "y is not one finite value per row",
    "selector-target-not-numeric": "y is not numeric",
    "selector-target-not-classes": "y does not hold two or more class labels",
    "selector-labels-not-strings": "the class labels are objects other than strings",
    "selector-fold-indices-invalid": "a fold is empty, or contains a row twice",
    "selector-fold-target-constant": "R² is undefined on a fold with a constant target",
    "selector-fold-class-missing": "a fold lacks a class",
    # Linear fits on a streamed table.
    "streamed-terms-collinear": (
        "its terms are too nearly collinear in a fold to be solved from streamed statistics"
    ),
    "streamed-logistic-not-converged": _describe_unconverged_fits,
}
