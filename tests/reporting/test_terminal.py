"""The wording of each terminal screen, rendered from fixed records.

Set UPDATE_SNAPSHOTS=1 to rewrite the files in snapshots/.
"""

import os
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from unseen.messages import Message, use_interface
from unseen.messages.formatting import format_rounded
from unseen.messages.rendering import format_option
from unseen.reporting.terminal.diagnosis import build_diagnosis_screen
from unseen.reporting.terminal.findings import build_audit_screen
from unseen.reporting.terminal.registry import build_registry_screen
from unseen.reporting.terminal.results import (
    build_finalize_screen,
    build_split_screen,
    build_test_screen,
)
from unseen.reporting.terminal.selection import build_selection_screen, format_next_command
from unseen.reporting.terminal.text import build_labeled_grid, escape_text, render_to_string

SNAPSHOT_DIRECTORY = Path(__file__).with_name("snapshots")


def make_entry(family, params, validation, *, tied=False, **fields):
    scores = {"train": 4.5, "validation": validation, "se": 0.25}
    return {"family": family, "params": params, "tied": tied, **scores, **fields}


# Text in angle brackets represents a message that a lower layer supplies.
SPLIT = {"kind": "group", "group": "student", "time": None, "reason": "<test set reason>"}
FINDINGS = [
    {
        "code": "strong-predictor",
        "columns": ["hours"],
        "action": "went on",
        "message": "<finding 1>",
    },
    {
        "code": "duplicate-rows",
        "columns": [],
        "action": "reported it",
        "message": "<finding 2>",
        "rows": list(range(8)),
    },
]
CHECKS = {
    "ran": ["strong-predictor", "duplicate-rows"],
    "not_run": {"time-order": "<reason>", "oversampled": "<reason>"},
}
ESTIMATE = {"value": 5.476, "low": 4.684, "high": 6.402}
DIAGNOSIS = {
    "verdict": "balanced",
    "summary": "<summary>",
    "evidence": ["<evidence 1>", "<evidence 2>"],
    "cautions": ["<caution>"],
    "next_step": {"message": "<advice>"},
}
SELECTED_PARAMS = {"degree": 2, "alpha": 9.52}
STUDY_RECORD = {
    "metric": "rmse",
    "study": "my study.unseen",
    "rows": {"read": 402, "development": 320, "test": 80, "unused": 2},
    "split": SPLIT,
    "target": "score",
    "classes": None,
    "cv": {"scheme": "kfold", "folds": 5, "repeats": 1, "reason": "<fold reason>"},
    "notes": ["<note 1>", "<note 2>"],
    "findings": FINDINGS,
    "checks": CHECKS,
    "skipped": {"svm": "<reason>", "knn": "<reason>"},
    "reused": 1200,
    "leaderboard": [
        make_entry("baseline", {}, 13.66),
        make_entry("ridge", SELECTED_PARAMS, 5.418, tied=True),
        make_entry("forest", {"min_split": 5}, 5.354, tied=True),
        make_entry("boosting", {"rounds": 50}, None, partial_validation=7.1),
    ],
    "feature_path": [
        {"action": "add", "column": "hours", "size": 1, "validation": 6.2, "chosen": False},
        {"action": "add", "column": "sleep", "size": 2, "validation": 5.418, "chosen": True},
    ],
    "feature_frequency": {"hours": 1.0, "sleep": 0.8},
    "chosen": {
        "family": "ridge",
        "params": SELECTED_PARAMS,
        "features": ["sleep", "hours"],
        "reason": "<selection reason>",
        "formula": "<formula>",
    },
    "estimate": ESTIMATE,
    "baseline": 13.66,
    "beats_baseline": False,
    "diagnosis": DIAGNOSIS,
    "fit": "development",
}
TEST_SCORE = {"metric": "rmse", "value": 4.17, "low": 3.521, "high": 4.6}
FIRST_EVALUATION = TEST_SCORE | {"id": 1, "model": "baseline", "time": "2025-01-02 10:00"}
TEST_RESULT = TEST_SCORE | {"rows": 80, "looks": 2, "first": FIRST_EVALUATION, "notes": ["<note>"]}
TESTED_RECORD = STUDY_RECORD | {"test": TEST_RESULT}
FINALIZED_RECORD = TESTED_RECORD | {"fit": "all"}
CLASSIFICATION_RECORD = STUDY_RECORD | {
    "metric": "log_loss",
    "target": "Class",
    "classes": ["bad", "good"],
    "positive": "bad",
    "class_frequencies": {"bad": 0.0521, "good": 0.9479},
    "split": {"kind": "random", "group": None, "time": None, "reason": ""},
    "findings": [{"code": "identifier", "columns": ["id"], "action": "left it out"}],
    "notes": [],
    "beats_baseline": True,
    "leaderboard": [
        make_entry("baseline", {}, 0.2061, se=0.0171),
        make_entry("logistic", {"C": 1.0}, 0.1862, se=0.0162, tied=True),
        make_entry("forest", {}, 0.1812, se=0.0161, tied=True),
    ],
    "chosen": {"family": "forest", "params": {}, "features": ["rate", "income", "state"]},
    "estimate": {
        "value": 0.18234,
        "low": 0.15012,
        "high": 0.21498,
        "by_group": {
            "column": "state",
            "known": {"value": 0.18234, "low": 0.15012, "high": 0.21498},
            "new": {"value": 0.2512, "low": 0.2, "high": 0.3},
        },
    },
    "scores": {"auc": 0.76123, "accuracy": 0.9412, "log_loss": 0.1812},
    "score_intervals": {"auc": [0.73, 0.79], "accuracy": [0.92, 0.96]},
    "threshold": {
        "value": 0.11,
        "precision": 0.171,
        "recall": 0.332,
        "flagged_fraction": 0.1,
        "rule": "f1",
    },
    "importance": [
        {"column": "income", "value": 0.01, "direction": "decreasing"},
        {"column": "rate", "value": 0.03, "direction": "increasing"},
        {"column": "state", "value": -0.001, "direction": None},
    ],
    "comparisons": [
        {"name": "mine", "difference": 0.021, "low": 0.005, "high": 0.037},
        {"name": "other", "difference": 0.01, "low": -0.02, "high": 0.04},
    ],
    "unused_columns": [{"column": "country", "reason": "constant"}],
}
del CLASSIFICATION_RECORD["feature_frequency"]
AUDIT_RECORD = STUDY_RECORD | {"rows": {"read": 402, "scored": 320}}
SPLIT_SUMMARY = STUDY_RECORD | {
    "rows": {"read": 402, "train": 320, "test": 80, "unused": 2},
    "files": {"train": "train.csv", "test": "test.csv"},
}
DIAGNOSED_MODEL = DIAGNOSIS | {
    "model": "Ridge()",
    "metric": "r2",
    "rows": 320,
    "sealed": 80,
    "folds": "<fold reason>",
    "estimate": {"value": 0.8, "low": 0.75, "high": 0.85},
    "twice_the_rows": {"rows": 640, "value": 0.82, "low": 0.77, "high": 0.87},
}
REGISTRY_ENTRIES = [
    {
        "id": "3f2a9c",
        "name": "students.csv",
        "met": "2025-01-01",
        "rows": 402,
        "sealed": 80,
        "reseals": 1,
        "looks": [FIRST_EVALUATION],
    },
    {"id": "77b0e1", "met": None, "looks": []},
]


@pytest.mark.parametrize(
    ("command", "build_screen", "record"),
    [
        ("select", build_selection_screen, STUDY_RECORD),
        ("select-classification", build_selection_screen, CLASSIFICATION_RECORD),
        ("select-verbose", partial(build_selection_screen, verbose=True), STUDY_RECORD),
        ("test", build_test_screen, TESTED_RECORD),
        ("finalize", build_finalize_screen, FINALIZED_RECORD),
        ("audit", build_audit_screen, AUDIT_RECORD),
        ("split", build_split_screen, SPLIT_SUMMARY),
        ("diagnose", build_diagnosis_screen, DIAGNOSED_MODEL),
        ("looks", build_registry_screen, REGISTRY_ENTRIES),
    ],
)
def test_screen_matches_snapshot(command, build_screen, record):
    with use_interface("cli"):
        actual = render_to_string(build_screen(record)) + "\n"
    snapshot_path = SNAPSHOT_DIRECTORY / f"{command}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot_path.write_text(actual, encoding="utf-8")
    assert actual == snapshot_path.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("record", "expected_call"),
    [
        (STUDY_RECORD, "study.test()"),
        (TESTED_RECORD, "study.finalize()"),
        (FINALIZED_RECORD, "study.predict(new)"),
        (STUDY_RECORD | {"fit": "all"}, "study.predict(new)"),
        (STUDY_RECORD | {"rows": {"test": 0}}, "study.predict(new)"),
    ],
)
def test_next_command_is_method_call_in_python(record, expected_call):
    assert format_next_command(record) == expected_call


def test_escape_text_neutralizes_markup_and_control_characters():
    assert render_to_string(escape_text("[bold]a\x1b[2J\u202e")) == "[bold]a\\x1b[2J\\u202e"


def render_summary(**fields):
    with use_interface("cli"):
        return render_to_string(build_selection_screen(CLASSIFICATION_RECORD | fields))


def test_summary_with_every_optional_key_fits_one_screen():
    lines = render_summary().splitlines()
    assert len(lines) <= 25
    assert max(map(cell_len, lines)) <= 100


def test_summary_hides_routine_notes():
    notes = [
        Message("read-as-text", encoding="UTF-8", delimiter=";"),
        Message("read-as-parquet"),
        Message(
            "task-inferred", task="regression", reason=Message("task-reason-numeric", column="y")
        ),
        Message("metric-default", metric="RMSE", task="regression"),
    ]
    reason = Message("test-fraction-default", is_temporal=False, fraction=0.2)
    split = CLASSIFICATION_RECORD["split"] | {"reason": reason}
    assert render_summary(notes=notes, split=split) == render_summary()


def test_summary_keeps_notes_that_affect_trust():
    task_reason = Message("task-reason-class-codes", column="y", class_count=3)
    notes = [
        Message("missing-target-rows-dropped", row_count=3, column="y"),
        Message("task-inferred", task="classification", reason=task_reason),
        "A note that no pattern matches.",
    ]
    warning = Message("history-test-rows-used", row_count=12)
    reason = Message("test-fraction-default", is_temporal=False, fraction=0.2)
    split = CLASSIFICATION_RECORD["split"] | {"reason": f"{reason} {warning}"}
    summary = " ".join(render_summary(notes=notes, split=split).split())
    assert all(message in summary for message in [*notes, warning])


@pytest.mark.parametrize(("action", "has_scores"), [("went on", True), ("split by it", False)])
def test_summary_keeps_reference_scores_of_unresolved_findings(action, has_scores):
    scores = Message(
        "score-inflation",
        metric="RMSE",
        leaky_score=0.52,
        leaky_label=Message("leak-score-seen-groups"),
        leak_free_score=4.18,
        leak_free_label=Message("leak-score-new-groups"),
        is_leaky_worse=False,
    )
    finding = {"code": "hidden-group", "action": action, "message": f"Fact. {scores} Remedy."}
    summary = " ".join(render_summary(findings=[finding]).split())
    assert (finding["message"] if has_scores else "Fact. Remedy.") in summary


def test_long_next_command_is_not_wrapped():
    path = "long directory/" * 12 + "study"
    assert render_summary(study=path).endswith(f"unseen test '{path}'")


@given(
    prefix=st.text("ab 語", max_size=120),
    column=st.text("ab '-語", min_size=1, max_size=60),
    width=st.integers(40, 100),
    interface=st.sampled_from(["cli", "python"]),
)
def test_wrapping_preserves_text_and_options(prefix, column, width, interface):
    with use_interface(interface):
        option = format_option("drop", column)
    text = f"{prefix} use {option}. Done"
    output = render_to_string(build_labeled_grid([("", text)]), width)
    assert option in output
    assert "".join(output.split()) == "".join(text.split())
    assert all(cell_len(line) <= width for line in output.splitlines() if option not in line)


@pytest.mark.parametrize(
    ("value", "margin", "expected"),
    [
        (0.18234, 0.0125, "0.182"),
        (48_765.4, 1_500, "48,800"),
        (-0.5123, 0.3, "-0.51"),
        (0.01234, 5, "0.01"),
        (1.23456, 0, "1.235"),
        (1.23456e-15, 1e-16, "1.235e-15"),
        (None, 1, "-"),
    ],
)
def test_format_rounded_follows_margin(value, margin, expected):
    assert format_rounded(value, margin) == expected
