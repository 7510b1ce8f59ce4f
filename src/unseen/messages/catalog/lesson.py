"""Message templates: split descriptions, HTML pages, the explorer and the exercise."""

from unseen.messages.rendering import Template

_GROUP_SPLIT = "by {group:quoted}, so that groups are disjoint between training and validation"
_TIME_SPLIT = "forward along {time:quoted}, so that no model is trained on future rows"

TEMPLATES: dict[str, Template] = {
    "split-phrase-group": _GROUP_SPLIT,
    "split-phrase-time": _TIME_SPLIT,
    "split-phrase-group-time": f"{_GROUP_SPLIT}, and {_TIME_SPLIT}",
    "split-phrase-random": "at random",
    "page-path-exists": (
        "{path:quoted} already exists, and unseen did not write it. "
        "Choose another output file, or move this one."
    ),
    "page-write-failed": "Cannot write {path:quoted}: {reason}. Choose another output file.",
    "explorer-rows-sampled": "The fits use a random sample of {row_count:count row}.",
    "explorer-leave-one-out-too-large": (
        "Leave-one-out is too slow for {row_count:count row}. Choose folds, or fewer rows."
    ),
    "exercise-write-failed": (
        "Cannot write the exercise in {directory:quoted}: {reason}. Choose another directory."
    ),
    "exercise-file-not-found": (
        "The file {path:quoted} does not exist. Pass the path of your validation.py, "
        "or create one with `unseen learn exercise DIR`."
    ),
    "exercise-timeout": "stopped after {timeout_seconds:g} seconds. Look for an infinite loop.",
    "lesson-data-empty": "Cannot compute the MSE: `data` is empty. Pass at least one (x, y) pair.",
    "lesson-fractions-invalid": (
        "Cannot split with train={train} and valid={valid}. "
        "Pass two non-negative fractions whose sum is at most 1."
    ),
    "lesson-models-empty": "Cannot choose a model: `models` is empty. Pass at least one model.",
}
