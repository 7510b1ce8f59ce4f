"""The HTML report of a study."""

import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from browser import PHONE_VIEWPORT, get_plotly_traces, has_horizontal_overflow
from hypothesis import given
from hypothesis import strategies as st
from message_codes import find_messages, raises_code
from rich.cells import cell_len
from samples import TEN_STUDENTS, mixed_table
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

import unseen
from unseen.messages.formatting import format_interval, format_score, format_score_interval
from unseen.messages.rendering import format_number
from unseen.reporting.html.labels import mark_up_text, truncate_labels

MARKUP_NAMES = [
    "</script><script>alert(1)</script>",
    "<b>[bold]%{x}&amp;",
    "<img src=//a.b>",
    "$a$",
]
DARK_VALIDATION_COLOR = "#f0a830"
PRINT_VALIDATION_COLOR = "#d97a00"


def read_embedded_traces(html, chart_id):
    return json.loads(re.search(f'data-chart="{chart_id}">(.*?)</script>', html)[1])["data"]


def render_report(study, output_directory):
    return study.report(output_directory / "report.html").read_text()


def is_test_evaluated(html):
    return json.loads(re.search('data-evaluated="(.*?)"', html)[1])


def test_grouped_regression_report_shows_record_values(open_page, tmp_path):
    table = mixed_table(240).assign(pupil=np.arange(240) // 3)
    study = unseen.select(table, target="y", group="pupil", models=["ridge"], features="forward")
    record = study.to_dict()
    diagnosis = record["diagnosis"]
    page = open_page(study.report(tmp_path / "report.html"), color_scheme="dark")
    summary = page.inner_text("#summary")
    assert format_score(record["estimate"]) in summary
    assert format_interval(record["estimate"]) in summary
    assert diagnosis["next_step"]["message"] in summary
    assert format_number(record["chosen"]["validation"]) in page.inner_text("tr.selected")

    training, validation, band, _ = get_plotly_traces(page, "learning-curve")
    forecast = diagnosis["twice_the_rows"]
    assert training["y"] == diagnosis["learning_curve"]["train"]
    assert validation["y"] == diagnosis["learning_curve"]["validation"]
    assert band["y"][1:3] == [forecast["low"], forecast["high"]]
    for index, curve in enumerate(diagnosis["flexibility"]):
        assert get_plotly_traces(page, f"validation-curve-{index}")[1]["y"] == curve["validation"]
    path_scores = [step["validation"] for step in record["feature_path"]]
    assert get_plotly_traces(page, "feature-path")[0]["x"] == path_scores
    points = get_plotly_traces(page, "predicted")[0]
    residuals = np.subtract(points["x"], points["y"])
    assert np.sqrt(np.mean(residuals**2)) == pytest.approx(record["chosen"]["validation"])

    chart = "document.getElementById('learning-curve')"
    assert validation["line"]["color"] == DARK_VALIDATION_COLOR
    page.emulate_media(media="print")
    page.wait_for_function(f"{chart}.data[1].line.color == '{PRINT_VALIDATION_COLOR}'")
    page.emulate_media(media="screen")
    page.set_viewport_size(PHONE_VIEWPORT)
    page.wait_for_function(f"{chart}.layout.width < innerWidth")
    assert not has_horizontal_overflow(page)


def test_markup_in_names_is_escaped_in_notebook_and_terminal(open_page, tmp_path):
    target, *feature_names = MARKUP_NAMES
    class_labels = feature_names[:2]
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(120, 3)), columns=feature_names)
    table[target] = np.where(table.sum(axis=1) > rng.normal(size=120), *class_labels)
    study = unseen.select(table, target=target, models=["logistic"], degrees=[1], cv=3)
    assert feature_names[0] in study.summary(verbose=True)

    notebook_path = tmp_path / "notebook.html"
    notebook_path.write_text(
        f"<meta charset=utf-8><style>h1{{display:none}}</style>{study._repr_html_()}"
    )
    frame = open_page(notebook_path).frames[1]
    frame.wait_for_selector("#calibration .xtitle")
    assert frame.inner_text("h1") == f"Predicting {target}"
    tick_labels = frame.locator("#importance .ytick text").all_text_contents()
    assert {label.strip() for label in tick_labels} == set(feature_names)
    assert frame.locator("#confusion tbody th").all_text_contents() == sorted(class_labels)
    assert frame.locator("img, main b").count() == 0


def test_time_split_diagram_is_chronological(open_page, tmp_path):
    table = mixed_table(240).assign(born=pd.date_range("2020-01-01", periods=240))
    study = unseen.select(table, target="y", time="born", gap=5, models=["ridge"], degrees=[1])
    page = open_page(study.report(tmp_path / "report.html"), viewport=PHONE_VIEWPORT)
    bars = page.eval_on_selector_all(
        ".fold-bars .stacked-bar",
        """bars => bars.map(bar => [...bar.children].map(
            segment => [segment.className, Number(segment.style.flexGrow)]
        ))""",
    )
    for segments, (train, validation) in zip(bars, study.folds, strict=True):
        expected = [["train", len(train)], ["unused", 5], ["validation", len(validation)]]
        assert segments[:3] == expected
        assert segments[-1] == ["test", len(study.sealed_rows)]
    first_validation_date = table["born"][study.folds[0][1][0]].date()
    assert get_plotly_traces(page, "time-series")[0]["x"][0] == str(first_validation_date)
    assert not has_horizontal_overflow(page)


def test_report_does_not_depend_on_test_targets_before_evaluation(tmp_path, monkeypatch):
    table = mixed_table(200)
    reports = []
    for shift in (0, 3):
        monkeypatch.setenv("UNSEEN_HOME", str(tmp_path / f"home{shift}"))
        test_table = table[150:].assign(y=table["y"][150:] + shift)
        study = unseen.select(table[:150], target="y", test=test_table, models=["ridge"])
        reports.append(render_report(study, tmp_path))
    assert reports[0] == reports[1]
    assert not is_test_evaluated(reports[0])

    score = study.test()
    final_report = render_report(study.finalize(), tmp_path)
    assert is_test_evaluated(final_report)
    assert format_score_interval("rmse", score.to_dict()) in final_report
    expected_importance = read_embedded_traces(reports[0], "importance")
    assert read_embedded_traces(final_report, "importance") == expected_importance


def test_report_counts_later_test_evaluation_by_another_study(tmp_path):
    table = mixed_table(240)
    study = unseen.select(table, target="y", models=["ridge"], study=tmp_path / "study")
    study.test()
    unseen.select(table, target="y", models=["polynomial"], degrees=[1]).test(again=True)
    assert 'id="test-evaluation-count">2<' in render_report(study, tmp_path)
    study.finalize()


def test_confusion_matrix_counts_out_of_fold_labels(tmp_path):
    table = mixed_table(150, classes=3)
    study = unseen.select(table, target="y", models=["logistic"], degrees=[1], metric="f1", cv=3)
    y_pred = cross_val_predict(study.model, table, table["y"], cv=study.folds)
    counts = re.findall(r"<span>(\d+)</span><small>", render_report(study, tmp_path))
    assert list(map(int, counts)) == confusion_matrix(table["y"], y_pred).ravel().tolist()


@pytest.mark.parametrize("column_count", [3, 70])
@pytest.mark.parametrize("selects_by_name", [False, True])
def test_permutation_importance_matches_theory(column_count, selects_by_name, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, column_count))).add_prefix("c")
    last_column = f"c{column_count - 1}"
    table["y"] = 2 * table[last_column] + table["c1"] + rng.normal(size=600)
    steps = [LinearRegression()]
    if selects_by_name:
        steps.insert(0, make_column_transformer(("passthrough", [last_column, "c1"])))
    models = {"linear": make_pipeline(*steps)}
    study = unseen.select(
        table, target="y", models=models, metric="mse", cv=2, test_size=0, budget=0
    )
    (bars,) = read_embedded_traces(render_report(study, tmp_path), "importance")
    assert bars["customdata"][:2] == [last_column, "c1"]
    # Permuting a unit-variance column with coefficient b adds 2 * b**2 to the MSE.
    assert bars["x"][:3] == pytest.approx([2 * 2**2, 2 * 1**2, 0], rel=0.25, abs=0.1)


@pytest.mark.parametrize(
    "options",
    [
        {"models": ["baseline"]},
        {"models": ["polynomial"], "degrees": "0-9", "metric": "r2"},
        {"models": ["knn"], "cv": "holdout", "budget": 0},
    ],
    ids=str,
)
def test_minimal_study_report_has_no_undefined_values(options, tmp_path):
    html = render_report(unseen.select(TEN_STUDENTS, target="score", **options), tmp_path)
    body = html[html.index("<main>") : html.index("</main>")]
    assert 'id="methods"' in body
    assert not re.search(r"\b(nan|inf|None)\b", re.sub("<[^>]*>", " ", body))


def test_report_size_is_bounded_for_large_table(tmp_path):
    X = np.random.default_rng(0).normal(size=(60_000, 3))
    study = unseen.select(X[:, :2], X.sum(axis=1), models=["polynomial"], degrees=[1], budget=0)
    assert study.report(tmp_path / "report.html").stat().st_size < 5_200_000


def test_methods_command_reproduces_run(tmp_path, monkeypatch):
    def run_module(*arguments):
        command = [sys.executable, "-m", *arguments]
        return subprocess.run(command, capture_output=True, check=True, text=True).stdout

    monkeypatch.chdir(tmp_path)
    mixed_table(120).rename(columns={"age": "-my age"}).to_csv("my table.csv", index=False)
    options = {"models": ["polynomial", "ridge"], "degrees": range(1, 3), "drop": ["-my age"]}
    record = unseen.select("my table.csv", target="y", seed=3, **options).to_dict()
    reproduced = json.loads(run_module(*shlex.split(record["run"]["command"]), "--json"))
    assert reproduced["leaderboard"] == record["leaderboard"]
    assert run_module("unseen", "report", reproduced["study"]).split()[-1] == "my_table.y.html"
    page_source = (tmp_path / "my_table.y.html").read_text()
    assert "--seed 3" in re.sub(r"</?span[^>]*>", "", page_source)


def test_report_replaces_only_generated_page(tmp_path):
    study = unseen.select(TEN_STUDENTS, target="score", models=["ridge"])
    user_file = tmp_path / "notes.html"
    user_file.write_text("<html>mine</html>")
    with raises_code("page-path-exists"):
        study.report(user_file)
    assert user_file.read_text() == "<html>mine</html>"
    path = study.report(tmp_path / "new" / "report.html")
    assert study.report(path) == path


def test_binary_report_leads_with_test_score_on_phone(open_page, tmp_path):
    table = mixed_table(300, classes=2)
    study = unseen.select(table, target="y", models=["logistic"], degrees=[1], cv=3)
    score = study.test().to_dict()
    record = study.to_dict()
    page = open_page(study.report(tmp_path / "report.html"), viewport=PHONE_VIEWPORT)
    assert format_interval(score) in page.inner_text("#headline .big")
    assert page.inner_text("#test-evaluation-count") == "1"
    displayed_auc = float(re.search(r"AUC (\d\.\d+)", page.inner_text("#headline"))[1])
    assert displayed_auc == pytest.approx(score["scores"]["auc"], abs=0.006)
    headline = page.locator("#headline").bounding_box()
    assert headline["y"] + headline["height"] <= PHONE_VIEWPORT["height"]
    assert not has_horizontal_overflow(page)

    threshold_cells = page.locator("#thresholds .selected td").all_inner_texts()
    recall = float(threshold_cells[-1].rstrip("%")) / 100
    assert recall == pytest.approx(record["threshold"]["recall"], abs=0.005)
    curve = get_plotly_traces(page, "roc")[0]
    assert np.trapezoid(curve["y"], curve["x"]) == pytest.approx(record["scores"]["auc"], abs=0.02)


def test_calibration_chart_includes_every_validated_row(tmp_path):
    rng = np.random.default_rng(0)
    labels = np.arange(150) % 3
    table = pd.DataFrame({"x": 4 * labels + rng.normal(size=150), "y": np.array([*"abc"])[labels]})
    study = unseen.select(table, target="y", models=["logistic"], degrees=[1], cv=3, test_size=0)
    curve, _ = read_embedded_traces(render_report(study, tmp_path), "calibration")
    assert min(curve["customdata"]) < 7
    assert sum(curve["customdata"]) == len(table)


def test_report_explains_unused_rows(tmp_path):
    table = mixed_table(240).assign(born=pd.date_range("2020-01-01", periods=240))
    table["w"] = np.arange(240) % 40
    options = {"time": "born", "gap": 5, "weight": "w", "degrees": [1], "cv": 2}
    study = unseen.select(table, target="y", models=["polynomial"], **options)
    paragraph = re.search('id="unused-rows">(.*?)</p>', render_report(study, tmp_path), re.DOTALL)[
        1
    ]
    assert "gap of 5" in paragraph
    assert "zero-weight-rows-dropped" in find_messages(paragraph)


@given(middles=st.lists(st.text("a語", max_size=30), max_size=6), affix=st.text("a語", max_size=30))
def test_truncated_labels_are_distinct_and_narrow(middles, affix):
    names = [f"{affix}{middle}{affix}" for middle in middles]
    labels = truncate_labels(names)
    assert len(set(labels)) == len(set(names))
    assert all(cell_len(label) <= 26 for label in labels)


def test_truncated_labels_show_the_differing_part():
    names = [f"customer_satisfaction_{year}_survey_total_score" for year in (2019, 2020)]
    first, second = truncate_labels(names)
    assert "2019" in first
    assert "2020" in second


def test_markup_isolates_right_to_left_names_and_escapes_text():
    assert mark_up_text("<b> 2·שעות לימוד + 3·גיל, --drop") == (
        '&lt;b&gt; 2·<bdi>שעות לימוד</bdi> + 3·<bdi>גיל</bdi>, <span class="option">--drop</span>'
    )


def test_partial_dependence_chart_has_the_true_slope(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=200), "b": rng.choice(["p", "q"], 200)})
    table["y"] = 3 * table["a"] + 2 * (table["b"] == "q") + rng.normal(size=200)
    study = unseen.select(table, target="y", models=["polynomial"], degrees=[1], cv=2)
    html = render_report(study, tmp_path)
    (curve,) = read_embedded_traces(html, "effect-0")
    assert np.polyfit(curve["x"], curve["y"], 1)[0] == pytest.approx(3, abs=0.3)
    (levels,) = read_embedded_traces(html, "effect-1")
    assert np.ptp(levels["x"]) == pytest.approx(2, abs=0.5)
