"""Message templates of the scikit-learn estimators."""

from unseen.messages.rendering import Template

# scikit-learn's estimator checks match some of this wording.
TEMPLATES: dict[str, Template] = {
    "auto-single-class": (
        "y has only one class, {label:quoted}, among the rows with a positive weight. "
        "Give rows of at least two classes."
    ),
    "estimator-target-missing": "{estimator} requires y to be passed, but the target y is None.",
    "sample-weight-shape": (
        "sample_weight has shape {shape}, but there are {row_count:count row}. "
        "Give one weight for each row."
    ),
    "sample-weight-values": (
        "sample_weight ranges from {minimum:number} to {maximum:number}. Give no negative weight, "
        "and at least one weight above zero."
    ),
}
