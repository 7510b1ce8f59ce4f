"""Assembles the sections of the report."""

from unseen.charts import Page, render_page
from unseen.diagnostics.report_data import ReportData
from unseen.messages.formatting import (
    METRIC_DISPLAY_NAMES,
    describe_split,
    format_interval,
    format_model_name,
    format_score,
    format_score_interval,
)
from unseen.messages.rendering import format_count, format_number
from unseen.reporting.descriptions import (
    compare_test_to_estimate,
    describe_class_frequencies,
    describe_comparisons,
    describe_row_counts,
    describe_test_result,
    format_percentage,
)
from unseen.reporting.html.curves import build_learning_curve_panel, build_validation_curve_panels
from unseen.reporting.html.feature_charts import (
    build_effect_panels,
    build_feature_path_panel,
    build_importance_panel,
)
from unseen.reporting.html.findings import get_action_label, get_finding_title, get_inflation_labels
from unseen.reporting.html.labels import mark_up_text
from unseen.reporting.html.leaderboard import build_leaderboard_view
from unseen.reporting.html.methods import describe_methods
from unseen.reporting.html.predictions import build_confusion_matrix, build_prediction_panels
from unseen.reporting.html.split import build_split_diagram
from unseen.reporting.html.summary import build_report_summary, build_threshold_rows
from unseen.results import StudyRecord

_TEMPLATE_HELPERS = {
    "METRIC_DISPLAY_NAMES": METRIC_DISPLAY_NAMES,
    "compare_test_to_estimate": compare_test_to_estimate,
    "describe_class_frequencies": describe_class_frequencies,
    "describe_row_counts": describe_row_counts,
    "describe_split": describe_split,
    "describe_test_result": describe_test_result,
    "format_count": format_count,
    "format_interval": format_interval,
    "format_model_name": format_model_name,
    "format_number": format_number,
    "format_percentage": format_percentage,
    "format_score": format_score,
    "format_score_interval": format_score_interval,
    "get_action_label": get_action_label,
    "get_finding_title": get_finding_title,
    "get_inflation_labels": get_inflation_labels,
    "mark_up_text": mark_up_text,
}


def render_report_page(record: StudyRecord, report_data: ReportData) -> Page:
    """Render the report of a study.

    Parameters
    ----------
    record : StudyRecord
        The study's results.
    report_data : ReportData
        The folds, out-of-fold predictions and permutation importances of the development rows.

    Returns
    -------
    Page
    """
    return render_page(
        "unseen.reporting.html",
        "report.html",
        f"Predicting {record['target']}",
        record=record,
        diagnosis=record["diagnosis"],
        metric_name=METRIC_DISPLAY_NAMES[record["metric"]],
        summary=build_report_summary(record),
        split_diagram=build_split_diagram(report_data),
        leaderboard=build_leaderboard_view(record),
        validation_curve_panels=build_validation_curve_panels(record),
        learning_curve_panel=build_learning_curve_panel(record),
        feature_path_panel=build_feature_path_panel(record),
        importance_panel=build_importance_panel(record, report_data.importances),
        effect_panels=build_effect_panels(record, report_data.importances),
        prediction_panels=build_prediction_panels(record, report_data),
        confusion=build_confusion_matrix(record, report_data),
        comparisons=describe_comparisons(record),
        threshold_rows=build_threshold_rows(record),
        methods=describe_methods(record),
        **_TEMPLATE_HELPERS,
    )
