"""Message templates: reading and storing streamed tables."""

from unseen.messages.rendering import Template

_RESTORE_REMEDY = "Restore it, or run {@select} again. {@predict} does not need it."

TEMPLATES: dict[str, Template] = {
    "stream-cells-invalid": (
        "UNSEEN_STREAM_CELLS is {value:quoted}. Set it to an integer of at least {minimum}."
    ),
    "stream-read-as-parquet": "Read as Parquet.",
    "stream-file-changed": (
        "{path:quoted} has changed since this run started. Run again when nothing is writing to "
        "it. On a cluster, every worker must see the same file."
    ),
    "stream-file-unreadable": (
        "Cannot read {path:quoted}: {reason}. Check the file. On a cluster, every worker must see "
        "it at this path."
    ),
    "stream-columns-differ": (
        "{path:quoted} has different columns from {first_path:quoted}. Give every file the same "
        "columns."
    ),
    "stream-table-missing": "The study's table is no longer at {path:quoted}. " + _RESTORE_REMEDY,
    "stream-table-modified": (
        "{path:quoted} has changed since the study was created. " + _RESTORE_REMEDY
    ),
    "stream-refit-failed": "Cannot refit the selected model: {reason}. Use lower {--degrees}.",
    # Clauses of StreamingUnsupportedError.
    "stream-hive-keys-inconsistent": "its partition directory names are inconsistent ({path})",
    "stream-columns-change": "its columns change after line {line:,}",
    "stream-header-irregular": "it does not start with one header line followed by data rows",
    "stream-quote-unclosed": "it has an unclosed quote, so its row boundaries are ambiguous",
    "stream-too-few-units": "it has too few groups or timestamps for {subset_count} subsets",
}
