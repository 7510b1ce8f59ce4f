"""Message templates of the public functions and the command line."""

from unseen.messages.rendering import Template

TEMPLATES: dict[str, Template] = {
    "target-not-specified": (
        "Give exactly one target: a column name as {--target}, or the values as y."
    ),
    "model-without-probabilities": (
        "The selected model does not predict class probabilities. Use {@predict}."
    ),
    "study-changed-since-loading": (
        "The study {path} has changed since it was loaded. Load it again."
    ),
    "explore-without-table": (
        "Columns or options were given without a table. Give the table as the first argument."
    ),
    "explore-without-columns": (
        "Exploring a table needs two columns. Name the feature with {--x} and the target with "
        "{--target}."
    ),
    "audit-blocked": "The audit needs a decision on: {codes:join}.",
    "option-only-for-lesson": "{--out} applies to the lesson, not to `{subcommand}`. Remove it.",
    "output-file-exists": "{path} already exists. Give another {--out}, or add {--overwrite}.",
    "output-write-failed": "Cannot write {path}: {reason}. Write it to another location.",
    "memory-exhausted": (
        "Out of memory. Use fewer rows or columns, a lower {--jobs}, or a larger machine."
    ),
}
