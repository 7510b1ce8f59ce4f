"""Message templates: leakage findings, and the reasons why a check was skipped."""

from typing import Any

from unseen.messages.rendering import Template, format_option, get_interface

_SCALING_DESCRIPTIONS = {
    "standard": "mean 0 and standard deviation 1",
    "centered": "a mean of exactly 0",
    "min-max": "a range of exactly 0 to 1",
}
_DRIFT_DESCRIPTIONS = {
    "features": "the distribution of the other columns changes",
    "residuals": "the residuals of a model on the other columns change",
    "target": "the target changes",
    "slopes": "the effect of the other columns changes",
}


def _inflect(columns: list[str], singular: str, plural: str) -> str:
    return singular if len(columns) == 1 else plural


def _format_columns_option(option: str, columns: list[str]) -> str:
    """Return template text for `option` applied to all `columns`."""
    if get_interface() == "cli" or len(columns) == 1:
        text = " ".join(format_option(option, column) for column in columns)
    else:
        text = format_option(option, list(columns))
    return text.replace("{", "{{").replace("}", "}}")


def _with_percentage(template: str) -> Template:
    """Return `template` with "{fraction}" as a percentage that is not rounded up to 100%."""

    def build_template(fraction: float, **_: Any) -> str:
        percentage = "100%" if fraction >= 1 - 1e-6 else f"{min(fraction, 0.999):.1%}"
        return template.replace("{fraction}", percentage)

    return build_template


def _build_target_leak_advice(columns: list[str]) -> str:
    return (
        f"If {_inflect(columns, 'it is', 'they are')} known only after the outcome, use "
        f"{_format_columns_option('drop', columns)}. "
        f"If known beforehand, use {_format_columns_option('keep', columns)}."
    )


def _build_strong_predictor_advice(columns: list[str]) -> str:
    return (
        f"{_inflect(columns, 'Is it', 'Are they')} known at prediction time? "
        f"If not, use {_format_columns_option('drop', columns)}."
    )


def _build_scaling_evidence(columns: list[str], method: str, **_: Any) -> str:
    return (
        f"{{columns:list 6}} {_inflect(columns, 'has', 'have')} {_SCALING_DESCRIPTIONS[method]} "
        "over all {row_count:count row}, so the scaler was also fitted on held-out rows."
    )


def _build_group_evidence(
    columns: list[str], constant_columns: list[str], has_target: bool, **_: Any
) -> str:
    verb = _inflect(columns, "identifies", "together identify")
    similarity = "have similar targets" if has_target else "are similar in the other columns"
    template = f"{{columns:list 6}} {verb} {{group_count:count group}} whose rows {similarity}."
    if constant_columns:
        verb = _inflect(constant_columns, "is", "are")
        template += f" {{constant_columns:list 6}} {verb} constant within each group."
    return template


TEMPLATES: dict[str, Template] = {
    "levels-assumed-to-recur": (
        "The column {column:quoted} is a feature, and the score assumes that new rows have the "
        "same levels. To score new levels only, name it in {--group}."
    ),
    # Associations between columns and the target.
    "association-auc": "{column:quoted} alone gives an AUC of {auc:.3f}.",
    "association-binned-target": "{column:quoted} is a binned copy of the target.",
    "association-class-accuracy": _with_percentage(
        "{column:quoted} alone predicts the class in {fraction} of the rows."
    ),
    "association-equal": _with_percentage(
        "{column:quoted} equals the target in {fraction} of the rows."
    ),
    "association-formula": _with_percentage(
        "{expression} gives the target in {fraction} of the rows."
    ),
    "association-function": "{column:quoted} is a function of the target.",
    "association-missing-class": _with_percentage(
        "Whether {column:quoted} is missing matches the class in {fraction} of the rows."
    ),
    "association-missing-threshold": _with_percentage(
        "Whether {column:quoted} is missing matches a threshold on the target in {fraction} of "
        "the rows."
    ),
    "association-monotonic": "{column:quoted} is a monotonic function of the target.",
    "association-noisy-copy": "{column:quoted} equals the target except for a little noise.",
    "association-observed-in-one-class": "{column:quoted} has values in only one class.",
    "association-one-value-per-class": "{column:quoted} has one value for each class.",
    "association-separates": "{column:quoted} alone separates the classes without error.",
    "association-separates-almost": (
        "{column:quoted} alone separates the classes almost without error."
    ),
    "association-separates-mostly": "{column:quoted} alone nearly separates the classes.",
    "association-variance": _with_percentage(
        "{column:quoted} alone explains {fraction} of the target's variance."
    ),
    # Target leaks and strong predictors.
    "leak-target": "{association} The other columns cannot predict the target this well.",
    "leak-target-advice": _build_target_leak_advice,
    "leak-strong-predictor-advice": _build_strong_predictor_advice,
    # Identifiers.
    "leak-row-counter": "{column:quoted} is a row number.",
    "leak-unique-key": "{column:quoted} is unique in nearly every row.",
    "leak-identifier-dropped": "It is dropped. Use {--keep $column} to make it a feature.",
    # Duplicates and oversampling.
    "leak-duplicates": "Found {row_count:count duplicate row}.",
    "leak-near-duplicates": (
        "Found {row_count:count near-duplicate row}, equal to another row except for a little "
        "noise or one cell."
    ),
    "leak-duplicates-grouped": "Every split keeps duplicates in the same subset.",
    "leak-duplicates-ignored": (
        "With {--split random}, duplicates may fall in both training and validation."
    ),
    "leak-oversampled-copies": (
        "{row_count:,} rows duplicate other rows of a minority class, while the majority class "
        "has almost no duplicates."
    ),
    "leak-oversampled-smote": (
        "{row_count:,} rows are interpolated between two other rows of their class, as by SMOTE."
    ),
    "leak-oversampled-dropped": (
        "They are excluded from fitting and scoring. Use {--split random} to keep them."
    ),
    "leak-oversampled-ignored": "With {--split random}, they are used like real rows.",
    # Groups and drift.
    "leak-groups": _build_group_evidence,
    "leak-groups-split-by-id": (
        "Every split keeps each group in one subset, and the column is not a feature. "
        "If new rows will come from these same groups, use {--keep $column}."
    ),
    "leak-groups-split-by-values": (
        "Every split keeps each group in one subset. "
        "If new rows will come from these same groups, use {--split random}."
    ),
    "leak-groups-ignored": (
        "With {--split random}, scores are valid only for new rows of these same groups."
    ),
    "leak-drift": lambda quantity, **_: (
        f"Along {{column:quoted}}, {_DRIFT_DESCRIPTIONS[quantity]}."
    ),
    "leak-drift-time-split": (
        "Models are trained on earlier rows and validated on later ones. "
        "If new rows will not come later, use {--keep $column}."
    ),
    "leak-drift-ignored": (
        "The requested split ignores time order, so scores are valid only within the same period. "
        "Use {--time $column} to validate on later rows."
    ),
    # Preprocessing before the split.
    "leak-scaled": _build_scaling_evidence,
    "leak-scaled-advice": (
        "The built-in models rescale in each fold, so their scores are unaffected. "
        "New rows need the same scaling; raw values would be safer."
    ),
    "leak-imputed": (
        "Many values of {columns:list 6} equal the mean or median of the other rows, as if "
        "missing values were imputed before any split."
    ),
    "leak-imputed-by-class": (
        "Many values of {columns:list 6} equal the mean or median of their class, as if missing "
        "values were imputed before any split."
    ),
    "leak-imputed-advice": (
        "Pass the table with its missing values, which are then imputed within each fold."
    ),
    # Overlap with a supplied test set.
    "leak-overlap-duplicates": (
        "{row_count:,} of the {test_row_count:,} test rows duplicate or nearly duplicate a "
        "training row."
    ),
    "leak-overlap-groups": (
        "By {columns:list 6}, {row_count:,} of the {test_row_count:,} test rows belong to a group "
        "in the training set."
    ),
    "leak-overlap-time": (
        "{row_count:,} of the {test_row_count:,} test rows are no later in {column:quoted} than "
        "the last training row."
    ),
    "leak-overlap-advice": (
        "The test score would be optimistically biased. Split the table again with {@split}."
    ),
    "leak-overlap-dropped": (
        "Those training rows are excluded. Use {--split random} to keep them."
    ),
    # Phrases that follow the reference model's score with a leak and without it.
    "leak-score-with-columns": lambda columns: _inflect(
        columns, "with the column", "with the columns"
    ),
    "leak-score-with-rows": "with those rows",
    "leak-score-without": "without",
    "leak-score-duplicates-split": "when duplicates cross folds",
    "leak-score-duplicates-grouped": "when they share a fold",
    "leak-score-seen-groups": "on groups in the training set",
    "leak-score-new-groups": "on new groups",
    "leak-score-shuffled-rows": "on shuffled rows",
    "leak-score-later-rows": "on later rows",
    "leak-score-imputed": "with the imputed values",
    "leak-score-not-imputed": "with those values missing",
    # Why a check was skipped.
    "leak-skipped-no-time-column": "no column is a date or a counter",
    "leak-skipped-not-classification": "the target has no classes",
    "leak-skipped-too-few-continuous-columns": "fewer than two columns are continuous",
    "leak-skipped-too-few-continuous-features": "fewer than two features are continuous",
    "leak-skipped-too-few-distinct-rows": (
        "there are fewer than {min_row_count} distinct rows, or no features"
    ),
}
