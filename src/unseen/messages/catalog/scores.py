"""Message templates of metrics, decision thresholds and comparisons within a study."""

from unseen.messages.rendering import Template

TEMPLATES: dict[str, Template] = {
    "metric-needs-non-negative-target": (
        "{--metric $metric} needs a target of at least 0, and column {column:quoted} holds "
        "{value:number}. Use {--metric rmse} or {--metric mae}."
    ),
    "model-name-reserved": (
        "The name {model:quoted} belongs to a built-in model in this search. Give your estimator "
        "another name."
    ),
    "threshold-invalid": "{--threshold} must be a probability above 0 and below 1, not {value}.",
    "costs-invalid": (
        "{--costs} must be two positive numbers within a factor of 1e12 of each other, not "
        "{value}. Give the cost of a false positive, then that of a false negative."
    ),
    "threshold-and-costs": "{--threshold} and {--costs} both set the threshold. Give only one.",
    "threshold-needs-two-classes": (
        "{--threshold} and {--costs} need a target with two classes, and column {column:quoted} "
        "has {value_count:,} distinct values in a {task} task. Remove the option."
    ),
    "threshold-needs-probabilities": (
        "{--threshold} and {--costs} need probabilities, and the model {model:quoted} predicts "
        "none. Remove the option, or wrap the model in CalibratedClassifierCV."
    ),
    "threshold-with-label-metric": (
        "{--metric $metric} tunes its own threshold, which {--threshold} or {--costs} would "
        "replace. Remove one of them, or use {--metric log_loss}."
    ),
    "threshold-best-f1": (
        "The most probable class would identify under a tenth of the minority class, so the model "
        "predicts {label:quoted} above a probability of {value:number}, which has the best F1 for "
        "the minority class. Change that with {--threshold} or {--costs}."
    ),
}
