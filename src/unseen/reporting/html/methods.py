"""The report's methods paragraph, with the details that a publication needs."""

from unseen.messages import join_messages
from unseen.messages.formatting import METRIC_DISPLAY_NAMES, describe_split, format_model_name
from unseen.results import StudyRecord


def describe_methods(record: StudyRecord) -> str:
    """Return a paragraph on the split, the search, the selection and the software versions."""
    row_counts = record["rows"]
    selected = record["chosen"]
    entries = record["leaderboard"]
    test_rows = f"{row_counts['test']:,}" if row_counts["test"] else "none"
    candidates = f"{len(entries):,} candidates were" if len(entries) > 1 else "1 candidate was"
    families = ", ".join(dict.fromkeys(entry["family"] for entry in entries))
    pruned_count = sum("partial_validation" in entry for entry in entries)
    model_name = format_model_name(selected["family"], selected["params"])
    fitted_rows = "all rows" if record["fit"] == "all" else "all development rows"
    versions = ", ".join(f"{name} {version}" for name, version in record["run"]["versions"].items())
    sentences = [
        f"Of {row_counts['read']:,} rows, {test_rows} were held out as a test set, "
        f"and {row_counts['development']:,} were used for model selection.",
        f"Rows were split {describe_split(record['split'])}.",
        f"Validation: {record['cv']['reason']}",
        f"{candidates} scored by {METRIC_DISPLAY_NAMES[record['metric']]} ({families}), "
        "with all preprocessing fitted inside each fold.",
        f"Of them, {pruned_count:,} were pruned before the last fold." if pruned_count else None,
        f"The selected model was {model_name}: {selected['reason']}.",
        f"It was refitted on {fitted_rows}.",
        f"The estimated score and its 95% interval come from {record['estimate']['method']}.",
        f"The seed was {record['seed']}. Versions: {versions}.",
    ]
    return join_messages(sentences)
