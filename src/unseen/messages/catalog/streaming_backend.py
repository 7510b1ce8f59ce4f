"""Message templates: the workflow for a streamed table."""

from unseen.messages.rendering import Template

_RESEAL_ADVICE = "Add {--reseal} to make a new split; the output will then say so."


def _describe_sample(is_grouped: bool, has_whole_groups: bool, **_: object) -> str:
    text = "a sample of {row_count:count row}"
    if not is_grouped:
        return text
    return text + (", in whole groups" if has_whole_groups else ", from subsampled groups")


TEMPLATES: dict[str, Template] = {
    # Why a table cannot be streamed. Each is a clause that follows "because".
    "stream-test-rows-given": "the test rows are given with {--test} or {--test-where}",
    "stream-repeats": "{--repeats} assigns the folds more than once",
    "stream-fold-limit": "{--cv} asks for more than {limit} folds",
    "stream-role-is-array": "the {role} is given as values rather than as a column name",
    "stream-no-usable-sample": "too few of its rows have a target and a weight",
    "stream-class-too-rare": "a class of {column:quoted} is too rare to be sampled",
    "stream-label-not-sampled": "its class {label:quoted} is too rare to be in the sample",
    "stream-class-only-in-test": "a class of {column:quoted} occurs only in the test set",
    "stream-sample-subset-empty": "its sample has no development rows or no test rows",
    "stream-fold-empty": "its groups and timestamps leave a fold empty",
    "stream-unnamed-clusters": (
        "its rows form clusters that no column identifies (see {--group}, {--split})"
    ),
    "stream-oversampled-rows": "some of its rows were made by oversampling (see {--split})",
    "stream-near-duplicates": "it has near-duplicate rows (see {--group}, {--split})",
    "stream-groups-and-time": "with both groups and time, streaming would leave more rows unused",
    # The fallback.
    "stream-fallback": "Loaded into memory rather than streamed, because {cause}.",
    "stream-fallback-exceeds-memory": (
        "The table cannot be streamed, because {cause}. In memory, it needs {shortfall}.\n"
        "Remove that cause, or use fewer rows or a larger machine."
    ),
    "stream-no-longer-possible": (
        "This table was streamed and split before. Now it cannot be streamed, because {cause}, "
        "and in memory it would be split differently. " + _RESEAL_ADVICE
    ),
    # The split.
    "stream-split-column-missing": (
        "This table was split before by its column {column:quoted}, which is missing. Restore it, "
        "with {--drop $column} if it is not to be used. Or: " + _RESEAL_ADVICE
    ),
    "stream-split-violates-structure": (
        "The earlier split of this table violates its groups or time order. " + _RESEAL_ADVICE
    ),
    "stream-split-conflict": (
        "Some of these rows were split differently before, as part of another table or in memory, "
        "so a test score could be optimistically biased. " + _RESEAL_ADVICE
    ),
    "stream-holdout-reused": (
        "This table was split before, so its rows keep their subsets. {--reseal} makes a new split."
    ),
    "stream-test-size-given": "The size of the test set was given, and streaming approximates it.",
    "stream-test-fraction-sufficient": lambda is_temporal, **_: (
        ("Held out the latest " if is_temporal else "Held out ")
        + "{fraction:.2%} of the rows for testing, enough to estimate the error within 0.5%."
    ),
    # The run.
    "stream-sample": _describe_sample,
    "stream-selection": "Streamed. The checks and the diagnosis used {sample}.",
    "stream-split": "Streamed. The checks used {sample}.",
    "stream-trained-on-all-rows": "Trained on all training rows: {families:join}.",
    "stream-trained-on-sample": "Trained on the sample: {families:join}.",
    "stream-validated-on-all-rows": "All candidates were compared on all validation rows.",
    "stream-validated-on-sample": "All candidates were compared on the sample's validation rows.",
    "stream-rows-filtered": "Dropped {row_count:count row} with no target or a weight of 0.",
    "stream-feature-search-linear-only": (
        "The feature search used only linear terms, because polynomial terms in so many columns "
        "cannot be streamed."
    ),
    "stream-table-changed-during-read": (
        "{path:quoted} changed while it was being read. Run {@select} again."
    ),
    "memory-subject-test-scoring": "Scoring the test rows",
}
