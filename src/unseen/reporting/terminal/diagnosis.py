"""Terminal rendering of the bias-variance diagnosis."""

from unseen.messages.formatting import format_score_interval
from unseen.messages.rendering import format_command
from unseen.reporting.descriptions import get_estimate_label
from unseen.reporting.terminal.text import LabeledGrid, LabeledLine, build_labeled_grid
from unseen.results import DiagnosedModel, DiagnosisRecord


def build_diagnosis_screen(result: DiagnosedModel) -> LabeledGrid:
    """Return the screen of `diagnose`."""
    metric = result["metric"]
    model = f"{result['model']} on {result['rows']:,} rows"
    if result["sealed"]:
        model += f", excluding the {result['sealed']:,} test rows of {format_command('select')}"
    estimate = format_score_interval(metric, result["estimate"])
    lines = [
        ("Model", f"{model}. {result['folds']}"),
        (get_estimate_label(metric), f"{estimate}. {result['evidence'][0]}"),
    ]
    if forecast := result["twice_the_rows"]:
        forecast_score = format_score_interval(metric, forecast)
        lines.append(("More rows", f"With {forecast['rows']:,}: {forecast_score}."))
    return build_labeled_grid([*lines, *build_diagnosis_lines(result)])


def build_diagnosis_lines(diagnosis: DiagnosisRecord) -> list[LabeledLine]:
    """Return the short form of `diagnosis`, which the screen of `select` also shows."""
    reasons = " ".join([diagnosis["summary"], *diagnosis["evidence"][1:], *diagnosis["cautions"]])
    return [
        ("Diagnosis", f"{diagnosis['verdict']}. {reasons}"),
        ("Advice", diagnosis["next_step"]["message"]),
    ]
