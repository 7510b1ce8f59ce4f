"""Message templates for splits and folds."""

from typing import Any

from unseen.messages.rendering import Template

_NO_TEST_SET_ENDING = "so the whole selection is cross-validated instead."


def _format_column_clause(column: str | None) -> str:
    return " in column {column:quoted}" if column else ""


def _describe_groups(column: str | None, is_merged: bool, **_: Any) -> str:
    merging = ", after merging those that share a duplicate row" if is_merged else ""
    return "{count:count group}" + _format_column_clause(column) + merging


def _describe_timestamps(column: str | None, gap: float, units: str | None, **_: Any) -> str:
    template = "{count:count distinct time}" + _format_column_clause(column)
    if gap:
        template += ", with a gap of {gap:g}"
    if units:
        template += ", and {units} to keep disjoint"
    return template


def _describe_fold_design(
    scheme: str,
    repeat_count: int,
    is_stratified: bool,
    is_temporal: bool,
    is_grouped: bool,
    has_duplicates: bool,
    **_: Any,
) -> str:
    template = {
        "loo": "Leave-one-out",
        "holdout": "One hold-out of the latest period" if is_temporal else "One hold-out",
        "kfold": "{fold_count} stratified folds" if is_stratified else "{fold_count} folds",
        "forward": "{fold_count:count forward fold}",
    }[scheme]
    if is_grouped:
        template += " with disjoint groups"
    elif has_duplicates:
        template += " with duplicate rows kept together"
    if repeat_count > 1:
        template += ", repeated {repeat_count} times"
    return template


def _describe_too_few_forward_folds(
    fold_count: int | None, max_folds: int, gap: float, **_: Any
) -> str:
    folds = "forward folds" if fold_count is None else "{fold_count} forward folds"
    remedies = {0: "Add rows from other times", 1: 'Use "holdout"'}
    remedy = remedies.get(max_folds, "Use {max_folds} folds")
    ending = ", or shorten the gap." if gap else "."
    return "Cannot make " + folds + ": the table has only {times}. " + remedy + ending


TEMPLATES: dict[str, Template] = {
    # Phrases that other messages include.
    "units-rows": "{count:count row}",
    "units-distinct-rows": "{count:count distinct row}",
    "units-groups": _describe_groups,
    "units-timestamps": _describe_timestamps,
    # The default test set.
    "no-test-set-few-rows": (
        "No test set: the table has fewer than {min_rows} rows, " + _NO_TEST_SET_ENDING
    ),
    "no-test-set-few-units": "No test set: the table has only {units}, " + _NO_TEST_SET_ENDING,
    "test-fraction-sufficient": lambda is_temporal, **_: (
        ("Held out the latest " if is_temporal else "Held out ")
        + "{fraction:.1%} of the rows for testing, enough to estimate the error within 0.5%."
    ),
    "test-fraction-default": lambda is_temporal, **_: (
        ("Held out the latest " if is_temporal else "Held out ")
        + "{fraction:.0%} of the rows for testing, the default at this size."
    ),
    # The reason for the folds, and its rationales.
    "fold-reason": "{design}, {rationale}.",
    "fold-design": _describe_fold_design,
    "folds-as-requested": "as requested",
    "folds-default-count": "the default number at this size",
    "folds-for-large-table": "which is precise enough with {row_count:,} rows",
    "folds-for-small-table": "to make the most of only {row_count} rows",
    "folds-for-time-order": "because the rows are in time order",
    "folds-limited-by-budget": "to leave time in the budget for more models",
    "folds-limited-by-units": "because the table has only {units}",
    # Invalid constraints.
    "split-length-mismatch": (
        "There are {value_count:,} {role} values for {row_count:,} rows. Give one for each row."
    ),
    "split-timestamps-missing": lambda column: (
        "Cannot order the rows: some times"
        + _format_column_clause(column)
        + " are missing. Fill them in, or remove those rows."
    ),
    "split-gap-negative": "The gap is {gap:g}. Give a gap of zero or more.",
    "split-gap-without-time": "A gap of {gap:g} needs a time column. Name one, or omit the gap.",
    # Impossible splits.
    "split-weights-invalid": (
        "Cannot split by the fractions {fractions:join}. "
        "Give fractions of zero or more, not all zero."
    ),
    "split-too-few-units": (
        "Cannot split the rows into {subset_count} subsets: the table has only {units}. "
        "Request fewer subsets, or add data."
    ),
    "split-too-few-times": lambda gap, **_: (
        "Cannot split the rows into {period_count} periods: the table has {times}. "
        + ("Request fewer subsets, shorten the gap" if gap else "Request fewer subsets")
        + " or add rows from other times."
    ),
    "subset-fraction-invalid": (
        "Cannot sample a fraction of {fraction:g}. Give one above 0 and at most 1."
    ),
    # Impossible folds.
    "fold-scheme-invalid": (
        'Cannot validate with {--cv $cv}. Use "auto", "holdout", "loo", '
        "or a count of 2 or more folds."
    ),
    "fold-repeats-invalid": (
        "Cannot repeat the folds with {--repeats $repeats}. Give an integer of 1 or more."
    ),
    "holdout-fraction-invalid": (
        "Cannot hold out a fraction of {fraction:g}. Give one between 0 and 1."
    ),
    "loo-with-time-order": lambda column: (
        "Leave-one-out would train on the future, against the time order"
        + _format_column_clause(column)
        + '. Use a count of forward folds, or "holdout".'
    ),
    "repeats-with-time-order": lambda column, **_: (
        "Cannot repeat the folds {repeats} times: the time order"
        + _format_column_clause(column)
        + " determines them. Omit {--repeats}, or use more folds."
    ),
    "repeats-with-loo": (
        "Cannot repeat leave-one-out {repeats} times: it gives the same folds each time. "
        "Omit {--repeats}, or use a count of folds."
    ),
    "validation-too-few-units": lambda is_grouped, **_: (
        "Cannot validate: the table has only {units}. "
        + ("Add groups, or do not split by them." if is_grouped else "Add data.")
    ),
    "folds-exceed-units": (
        "Cannot make {fold_count} folds: the table has only {units}. Use at most {max_folds} folds."
    ),
    "folds-singleton-class": lambda column, other_count, **_: (
        "Cannot validate: class {class_name:quoted}"
        + _format_column_clause(column)
        + (" has 1 row, like {other_count:,} more," if other_count else " has 1 row,")
        + " so it cannot be in both a training and a validation set. "
        "Merge the rare classes, remove their rows or add more."
    ),
    "forward-folds-too-few-times": _describe_too_few_forward_folds,
}
