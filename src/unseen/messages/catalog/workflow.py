"""Message templates: options, input loading, the audit, the search setup and predictions."""

from unseen.messages.rendering import Template, format_option


def _describe_option_range(is_integer: bool, limit: int | None, **_: object) -> str:
    noun = "an integer" if is_integer else "a number"
    upper_bound = ", below {limit:,}" if limit else ""
    remedy = f"Give {noun} of {{minimum}} or more{upper_bound}."
    return "Invalid value {value} for {--$option}. " + remedy


def _describe_column_types(**columns: list[str]) -> str:
    headings = {"numbers": "Numbers", "categories": "Categories", "dates": "Dates"}
    return " ".join(
        f"{heading}: {{{name}:list 12}}." for name, heading in headings.items() if columns[name]
    )


def _describe_non_numeric_column(
    example: str | None, numeric_columns: list[str], **_: object
) -> str:
    content = "is empty" if example is None else "holds values such as {example:quoted}"
    hint = " Numeric columns include {numeric_columns:list}." if numeric_columns else ""
    fact = "A polynomial fit needs numbers, and column {column:quoted} " + content
    return fact + ". Name another column with {--$option}." + hint


def _describe_invalid_fractions(fractions: dict[str, float]) -> str:
    options = ", ".join(format_option(name, round(value, 6)) for name, value in fractions.items())
    return (
        f"Cannot split with {options}. Give fractions that sum to 1, such as 0.6, 0.2 and 0.2, "
        "with rows both for training and to hold out."
    )


def _describe_rows_out_of_range(
    row_count: int, is_truncated: bool, is_clipped: bool, **_: object
) -> str:
    verb = "lies" if row_count == 1 else "lie"
    locations = "{locations:join}, …" if is_truncated else "{locations:join}"
    clipping = " The model clips values far outside it." if is_clipped else ""
    return (
        f"{{row_count:count row}} {verb} outside the training range ({locations}), "
        f"where the model's scores do not apply.{clipping}"
    )


_OPTIONS: dict[str, Template] = {
    "unknown-choice": lambda suggestion, **_: (
        "Unknown {noun} {value:quoted}."
        + (" Did you mean {suggestion:quoted}?" if suggestion else "")
        + " Choose from: {choices:join}."
    ),
    "option-value-noun": "{--$option} value",
    "fold-count-placeholder": "a number of folds",
    "reseal-not-boolean": "reseal is {value}. Give True or False.",
    "feature-options-without-search": (
        "{--max-features} and {--force} apply only to a feature search. Add {--features forward}."
    ),
    "test-options-conflict": (
        "{--test-size}, {--test} and {--test-where} each set the test rows. Give only one."
    ),
    "gap-option-without-time": "{--gap} is measured along a time column. Name one with {--time}.",
    "option-out-of-range": _describe_option_range,
    "repeats-above-limit": "{--repeats $value} is too large. Give up to {maximum:,}.",
    "test-size-not-integer": (
        "Cannot use {--test-size $value}. Give a fraction below 1, or a whole number of rows."
    ),
    "degrees-invalid": (
        "Invalid value {value} for {--degrees}. Give integers from 0 to {maximum}, "
        "as in 2, 1-9 or 1,2,4."
    ),
    "split-fractions-invalid": _describe_invalid_fractions,
}

_INPUT: dict[str, Template] = {
    "input-has-no-rows": "The table has no rows. Check that it is the right file or sheet.",
    "column-types": _describe_column_types,
    "role-array-shape": (
        "The {role} has {row_count:count row} and {column_count:count column}, but the table has "
        "{expected_row_count:count row}. Give one value for each row, or the name of a column."
    ),
    "column-roles-conflict": (
        "Column {column:quoted} is given for both {--$first} and {--$second}. Remove one."
    ),
    "test-where-syntax": "Cannot parse {--test-where $value}. Write it as COLUMN=VALUE.",
    "test-where-does-not-split": lambda matches_all, **_: (
        ("Every" if matches_all else "No")
        + " row has {column:quoted} equal to {value:quoted}, so {--test-where} cannot split the "
        "table. Its values include: {examples:join}."
    ),
    "test-value-not-boolean": (
        "Column {column:quoted} is boolean, but has the value {value:quoted} for the test rows. "
        "Write true or false."
    ),
    "weight-invalid": lambda value, **_: (
        "The weight column {column:quoted} has "
        + ("no value" if value is None else "{value:quoted}")
        + " in data row {row_number:,}. Every weight must be a number of 0 or more, and some must "
        "be above 0."
    ),
    "weight-column-not-numeric": (
        "The weight column {column:quoted} must hold numbers of 0 or more."
    ),
    "zero-weight-rows-dropped": "Dropped {row_count:count row} with a weight of 0.",
    "time-value-missing": lambda missing_count, **_: (
        "The time column {column:quoted} has no value in data row {row_number:,}"
        + (" ({missing_count:count row} in all)" if missing_count else "")
        + ", so the rows cannot be ordered. Fill in the missing values, or remove those rows."
    ),
    "time-column-is-text": (
        "The time column {column:quoted} holds text such as {value:quoted}, which has no order. "
        "Give dates (see {--date-format}) or numbers."
    ),
    "missing-group-values": (
        "One group is formed by the {row_count:count row} with no value for {column:quoted}."
    ),
    "text-features-dropped": (
        "Dropped the free text in {columns:list}, which none of these models can read. "
        "To use it, give {--models additive}."
    ),
    "constant-features-dropped": "Dropped constant or empty columns: {columns:list}.",
}

_TARGET: dict[str, Template] = {
    "target-all-missing": (
        "The target {column:quoted} is missing in every row. Name another column with {--target}."
    ),
    "missing-target-rows-dropped": (
        "Dropped {row_count:count row} with no value for {column:quoted}."
    ),
    "target-constant": (
        "The target {column:quoted} is {value} in every row, so there is nothing to predict. "
        "Name another column with {--target}, or add rows with other values."
    ),
    "development-target-constant": (
        "The target {column:quoted} is {value} in every row outside the test set. "
        "Hold out other rows, or none with {--test-size 0}."
    ),
    "target-is-date": "The target {column:quoted} holds dates. Convert them to a number of days.",
    "regression-target-is-text": (
        "Regression needs numbers, and the target {column:quoted} holds text such as "
        "{value:quoted}. Use {--task classification} with a classification metric and models."
    ),
    "target-class-limit": (
        "The target {column:quoted} has {class_count:,} classes, and the limit is {limit}. "
        "Merge rare classes or, for numbers, use {--task regression}."
    ),
    "target-singleton-class": (
        "Class {label:quoted} in column {column:quoted} has 1 row, so it cannot be in both "
        "training and validation. Merge it with another class, remove it, or add rows of it."
    ),
    "task-inferred": "Task: {task}, because {reason}.",
    "task-reason-categorical": "{column:quoted} is categorical",
    "task-reason-binary": "{column:quoted} has two values",
    "task-reason-class-codes": (
        "{column:quoted} looks like codes for {class_count} classes (see {--task})"
    ),
    "task-reason-numeric": "{column:quoted} is numeric",
    "task-reason-metric": "the metric is {metric}",
    "task-reason-model": "the model {model:quoted} was requested",
    "metric-default": "Metric: {metric}, the default for {task}.",
    "metric-default-without-probabilities": (
        "Metric: accuracy, because {model:quoted} predicts no probabilities."
    ),
    "metric-task-mismatch": (
        "{--metric $metric} does not score {task}. Choose from: {choices:join}."
    ),
    "metric-needs-probabilities": (
        "The metric needs probabilities, and the model {model:quoted} predicts none. "
        "Use {--metric accuracy} or {--metric auc}."
    ),
    "metric-averaged-over-classes": "{metric} is the mean over classes (see {--positive}).",
    "positive-class-default": (
        "The positive class for {metric} is {label:quoted}, the minority class (see {--positive})."
    ),
    "positive-class-unknown": (
        "{value:quoted} is not a class of {column:quoted}. "
        "Give {--positive} one of: {classes:join}."
    ),
}

_AUDIT: dict[str, Template] = {
    "target-leak-found": lambda findings: "\n".join(
        [
            "The table probably leaks its target.",
            *(finding.replace("{", "{{").replace("}", "}}") for finding in findings),
        ]
    ),
    "score-inflation": lambda is_leaky_worse, **_: (
        "A reference model scores {metric} {leaky_score:number} {leaky_label}, and "
        "{leak_free_score:number} {leak_free_label}."
        + (" So the score of that model was not inflated." if is_leaky_worse else "")
    ),
    "test-rows-unlabeled": "The test rows have no target, so only their features are compared.",
    "audit-only-test-rows": (
        "Every row is a held-out or a given test row, so none can be audited. "
        "Audit the table that holds the training rows."
    ),
    "check-skipped-single-feature": "there are fewer than two features",
    "check-skipped-row-count": "there are fewer than {minimum} rows",
    "check-skipped-group-given": "the group was given",
    "check-skipped-time-given": "the time column was given",
    "check-skipped-no-test-set": "no test set was given",
}

_SEARCH: dict[str, Template] = {
    "auc-folds-single-class": (
        "AUC compares classes within a fold, and no validation fold has two classes. "
        "Use fewer folds, such as {--cv 5}, or another {--metric}."
    ),
    "family-skipped-in-feature-search": (
        "a feature search refits it many times, so it runs only if named in {--models}"
    ),
    "folds-for-small-feature-search": (
        "so that with only {row_count} rows each fold's feature search sees different ones"
    ),
    "feature-search-skipped-by-budget": "The budget left no time for a feature search for {model}.",
    "feature-search-truncated-by-budget": "The budget ended the feature search for {model} early.",
    "forced-features-exceed-limit": (
        "{--force} names {forced_count} columns, and {--max-features} allows {limit}. "
        "Force fewer, or allow more."
    ),
    "forced-feature-unknown": (
        "Cannot force column {column:quoted}: it is not among the features, which are "
        "{features:list 40}. If the column was dropped, add {--keep $column}."
    ),
    "backward-search-too-wide": lambda term_count, row_count, **_: (
        "Backward search starts from all {feature_count:,} columns, which need {term_count:,} "
        "coefficients, and "
        + (
            "{row_count:,} rows cannot determine so many"
            if term_count >= row_count
            else "the limit is {limit}"
        )
        + ". Use {--features forward} or {--features floating}."
    ),
    "final-fit-failed": (
        "Cannot fit the selected model: {error}\n"
        "Run {@select} again, with other {--models} if this recurs."
    ),
    "formula-log-odds": "log-odds of {label}",
    "diagnose-only-test-rows": (
        "An earlier {@select} held out all these rows, and only {@test} may score them. "
        "Diagnose the model on its training rows."
    ),
    "diagnose-fit-failed": (
        "Cannot diagnose the {estimator}, because {reason}. "
        "Check that it can be fitted on these columns, and on 90% of these rows."
    ),
    "diagnose-truth-invalid": lambda task, **_: (
        "truth must be finite numbers of shape {shape}. Give "
        + ("the noise-free target" if task == "regression" else "the probability of each class")
        + " for every row, or omit it."
    ),
}

_PREDICTION: dict[str, Template] = {
    "no-rows-out-of-range": "No row lies outside the training range.",
    "rows-out-of-range": _describe_rows_out_of_range,
    "out-of-range-location": lambda other_count, **_: (
        "{column:quoted} in row {row_number:,}"
        + (" and {other_count:,} more" if other_count else "")
    ),
}

_EXPLORATION: dict[str, Template] = {
    "explore-x-is-target": (
        "Column {column:quoted} is given for both {--x} and {--target}. Name two different columns."
    ),
    "explore-column-not-numeric": _describe_non_numeric_column,
    "explore-too-few-rows": (
        "A polynomial fit needs {minimum} rows or more, and {column:quoted} has a value in "
        "{row_count} outside the test set. Add rows, or name another column."
    ),
    "explore-column-constant": (
        "Column {column:quoted} is {value:g} in every row outside the test set, so there is "
        "nothing to fit. Name another column."
    ),
    "explore-would-release-rows": (
        "This split would show {row_count:count row} that an earlier run held out for testing. "
        "Give the same {--group} and {--time} as then, or change the split with {@select}."
    ),
    "explore-row-counts": "Of {input_count:,} rows, {row_count:,} are used here.",
    "explore-test-rows-hidden": "{row_count:,} are held out for testing, and are not in this page.",
    "explore-missing-x": "Dropped {row_count:,} with no value for {column:quoted}.",
    "explore-split": "Rows are split {description}.",
}

TEMPLATES: dict[str, Template] = (
    _OPTIONS | _INPUT | _TARGET | _AUDIT | _SEARCH | _PREDICTION | _EXPLORATION
)
