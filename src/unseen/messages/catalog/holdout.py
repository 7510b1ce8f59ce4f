"""Message templates: the test set, its history in the registry, and its evaluation."""

from unseen.messages.rendering import Template


def _describe_reused_split(
    added_count: int, new_split_count: int | None, excluded_count: int, **_: object
) -> str:
    text = "This table was split before, so its rows keep their subsets: "
    text += "{kept_count:count earlier test row}"
    if added_count:
        text += ", and {added_count:,} more"
    if new_split_count is not None:
        text += ", not the {new_split_count:,} that a new split would hold out"
    text += "."
    if excluded_count:
        text += " Excluded {excluded_count:count row} now too close to test rows to train on."
    return text + " {--reseal} makes a new split."


def _describe_repeated_test(row_count: int, evaluated_count: int, **_: object) -> str:
    subject = "These" if evaluated_count == row_count else "{evaluated_count:,} of these"
    return subject + (
        " {row_count:,} test rows have already had {evaluation_count:count evaluation}, with other "
        "predictions than this model's. The first, on {first_time}, was of {first_model}: "
        "{first_score}.\n"
        "Testing one model after another turns a test set into a validation set, and the best "
        "score on it is optimistically biased.\n"
        "Report the first result, or test on new rows. Or continue with {--again}: every later "
        "output will then show the number of evaluations and the first result.\n"
        "Too few test rows are new for a score of their own. {@finalize} can refit without one."
    )


def _describe_few_blocks(block_count: int, units: str | None) -> str:
    text = "it has only {units}" if units else "it has only {block_count:count period}"
    return text + (", and the interval applies to no other" if block_count == 1 else "")


TEMPLATES: dict[str, Template] = {
    # The split.
    "test-rows-given": "The test rows were given.",
    "test-size-given": "The size of the test set was given.",
    "test-size-from-holdout-cv": "Hold-out validation splits the rows 60/20/20.",
    "test-size-covers-all-rows": (
        "{--test-size} is {value:g}, which would hold out all {row_count:,} rows. "
        "Give a smaller count, or a fraction such as 0.2."
    ),
    "given-test-rows-lack-target": "No row in the given test set has a target. Check that column.",
    "training-rows-lack-target": (
        "No row outside the given test set has a target. Check that column."
    ),
    "given-test-rows-used-in-selection": (
        "An earlier selection used {used_count:,} of the {test_count:,} given test rows, so a "
        "score on them could be optimistically biased. Give other test rows, or add {--reseal} to "
        "use these; the output will then say so."
    ),
    "no-development-rows": (
        "No development row is left: these rows were held out for testing before, or belong with "
        "rows that were. Use {@predict} on them, or release them with {--reseal}."
    ),
    "holdout-reused": _describe_reused_split,
    "holdout-partly-reused": (
        "This table was split before, and the split follows the earlier one where it can, but "
        "some rows may have changed subsets."
    ),
    "split-follows-registry": "The test subset has the rows that {@select} held out before.",
    "split-ignores-registry": (
        "The test rows that {@select} held out before do not suit this split, so the training "
        "subset may include them."
    ),
    "holdout-follows-related-table": (
        "These rows were split before with another target, and this split follows that one."
    ),
    "holdout-resplit-forced": (
        "The earlier split of this table violates its groups or time order, which forced a new one."
    ),
    "holdout-too-few-unused-rows": (
        "No test set: an earlier selection used {used_count:,} of these rows, which leaves too few "
        "to hold out. {--reseal} makes a new split."
    ),
    "holdout-period-moved": (
        "Held out the latest rows that no selection has used. Newer rows moved the test period, "
        "which released {released_count:count test row} for development: {column:quoted} from "
        "{start} to {end}."
    ),
    "holdout-rows-withheld": lambda row_count: (
        "Excluded {row_count:count other earlier test row}; {--reseal} would release "
        + ("it." if row_count == 1 else "them.")
    ),
    # Its history.
    "history-rows-unverified": (
        "The test set may have been seen: this table resembles an earlier one, and the earlier "
        "use of {row_count:count row} could not be verified."
    ),
    "history-resplit": "This table was split again with {--reseal} {count:count time}.",
    "history-resplit-forced": (
        "A change of group or time column has forced a new split {count:count time}."
    ),
    "history-test-rows-used": (
        "Earlier selections used {row_count:,} of the test rows, so the test score may be "
        "optimistically biased."
    ),
    "history-test-rows-released": "Earlier test rows released for development: {row_count:,}.",
    "history-evaluation-count": "Rows of this test set have had {count:count evaluation}.",
    # The evaluation.
    "study-has-no-test-rows": (
        "This study held out no rows, so there is nothing to test. {reason} Report its estimate; "
        "to hold out rows, run {@select} with {--test-size} and {--reseal}."
    ),
    "finalize-before-test": (
        "The test set has not been evaluated, and a refit on all rows would use it up. "
        "Run {@test} first."
    ),
    "test-rows-already-evaluated": _describe_repeated_test,
    "test-new-rows-only": (
        "Scored {scored_count:,} of the {row_count:,} test rows: other models have been evaluated "
        "on the rest."
    ),
    "test-after-finalize": (
        "This model was refitted on all rows, so it has no test rows left. Run {@select} again."
    ),
    "test-metric-undefined": (
        "{metric} is not defined on these {row_count:,} test rows: their target does not vary "
        "enough. Run {@select} with another {--metric}, or with a larger {--test-size} and "
        "{--reseal}."
    ),
    "test-predictions-not-finite": (
        "{metric} is not defined on these {row_count:,} test rows: some predictions are not "
        "finite. Select from other {--models}."
    ),
    "test-set-too-small": "The test set is too small to be informative: {reason}.",
    "test-set-few-rows": "it has only {row_count:count row}",
    "test-set-few-blocks": _describe_few_blocks,
    "test-set-rare-class": "its rarest class has only {row_count:count row}",
    "test-set-wide-interval": (
        "its margin of error exceeds the model's whole improvement over the baseline"
    ),
}
