"""The explorer for a user's table."""

import html
import json
import re
import sys
import webbrowser

import numpy as np
import pandas as pd
import pytest
from browser import PHONE_VIEWPORT, has_horizontal_overflow
from interactive_pages import (
    approx_displayed,
    find_output,
    parse_number,
    read_number,
    read_table,
)
from message_codes import find_messages, raises_code
from samples import TEN_STUDENTS, entry_for, mixed_table

import unseen
from unseen.lesson.explorer import fixed_design, page_data

EXERCISE_CONTROLS_SCRIPT = """() => {
    const setSlider = (name, value) => {
        const slider = document.getElementById(`explorer-${name}`);
        slider.value = value;
        slider.dispatchEvent(new Event("input"));
    };
    setSlider("degree", 9);
    setSlider("size", 0);
    setSlider("size", 9);
    for (const radio of document.querySelectorAll("[type=radio]")) radio.click();
    setSlider("degree", 0);
}"""


def read_explorer_data(page):
    return json.loads(re.search(r'id="explorer-data">(.*?)</script>', page.html, re.DOTALL)[1])


def collect_embedded_targets(page):
    samples_by_size = read_explorer_data(page)["samples"]
    return {y for (samples,) in samples_by_size for sample in samples for y in sample["y"]}


def find_note_messages(page):
    return find_messages(html.unescape(re.search('<p class="lead">(.*?)</p>', page.html)[1]))


@pytest.mark.parametrize("is_select_first", [True, False])
@pytest.mark.parametrize("options", [{}, {"time": "born"}, {"group": "set", "seed": 3}])
def test_page_excludes_test_rows(options, is_select_first):
    table = mixed_table().assign(set=np.arange(240) % 60)
    if is_select_first:
        study = unseen.select(table, target="y", models=["polynomial"], **options)
        page = unseen.explore(table, "size", "y", **options)
    else:
        page = unseen.explore(table, "size", "y", **options)
        study = unseen.select(table, target="y", models=["polynomial"], **options)
    assert len(study.sealed_rows) > 40
    assert collect_embedded_targets(page) == set(table.y.drop(study.sealed_rows))


def test_explored_rows_never_become_test_rows():
    table = mixed_table()
    explored_targets = collect_embedded_targets(unseen.explore(table, "size", "y"))
    study = unseen.select(table, target="y", models=["polynomial"], seed=5, drop=["colour"])
    assert len(study.sealed_rows) == 48
    assert explored_targets.isdisjoint(table.y[study.sealed_rows])


def test_explore_never_changes_test_split():
    table = mixed_table()
    expected = collect_embedded_targets(unseen.explore(table, "size", "y"))
    with raises_code("explore-would-release-rows", unseen.DecisionNeeded):
        unseen.explore(table, "size", "y", time="born")
    assert collect_embedded_targets(unseen.explore(table, "size", "y", test_size=0)) == expected


def test_page_does_not_depend_on_test_targets():
    table = mixed_table(60)
    test_table = mixed_table(20, seed=1)
    original = unseen.explore(table, "size", "y", test=test_table)
    shifted = unseen.explore(table, "size", "y", test=test_table.assign(y=test_table.y + 1e3))
    assert read_explorer_data(original) == read_explorer_data(shifted)


def test_displayed_errors_match_select(run_command, open_page, tmp_path):
    mixed_table()[["size", "y"]].to_csv("table.csv", index=False)
    result = run_command("explore", "table.csv", "--x", "SIZE", "--target", "y")
    assert result.out.split()[-1] == "explore.html"
    options = {"models": ["polynomial"], "degrees": "0-9", "metric": "mse"}
    page = open_page(tmp_path / "explore.html")
    for cv, label in [(10, "10 folds"), ("loo", "Leave-one-out")]:
        record = unseen.select("table.csv", target="y", cv=cv, **options).to_dict()
        page.get_by_role("radio", name=label).check()
        for degree in (0, 2, 9):
            page.get_by_role("slider", name="Degree").fill(str(degree))
            entry = entry_for(record, degree=degree)
            assert read_number(page, "training") == approx_displayed(entry["train"])
            assert read_number(page, "validation") == approx_displayed(entry["validation"])


def test_leave_one_out_marks_and_error_ratio(open_page, tmp_path):
    page = open_page(unseen.explore(mixed_table(100), "size", "y").write(tmp_path / "page.html"))
    page.get_by_role("radio", name="Leave-one-out").check()
    marks = find_output(page, "folds").locator("circle")
    y_coordinates = marks.evaluate_all("marks => marks.map(mark => mark.cy.baseVal.value)")
    assert len(set(y_coordinates)) == len(y_coordinates) > 50
    descriptions = page.evaluate("[102, 150, 600000].map(mse => describeErrorRatio(mse, 100))")
    assert descriptions == ["within 5% of that: a near tie", "50% higher", "6,000 times as high"]


def test_new_sample_button_draws_other_rows(open_page, tmp_path):
    page = open_page(unseen.explore(mixed_table(), "size", "y").write(tmp_path / "explore.html"))
    page.get_by_role("slider", name="Rows").fill("0")
    first_rows = read_table(page, "rows")
    page.get_by_role("button", name="New sample").click()
    assert len(first_rows) == 10
    assert read_table(page, "rows") != first_rows
    assert find_output(page, "fit").locator(".previous").count() == 1


@pytest.mark.parametrize("initial_style", ["", "width: 0", "display: none"])
def test_page_works_in_notebook_frame(open_page, tmp_path, initial_style):
    notebook_path = tmp_path / "notebook.html"
    output = unseen.explore(TEN_STUDENTS, "hours", "score")._repr_html_()
    notebook = f'<meta charset="utf-8"><div style="{initial_style}">{output}</div>'
    notebook_path.write_text(notebook, encoding="utf-8")
    page = open_page(notebook_path)
    page.evaluate("document.querySelector('div').removeAttribute('style')")
    frame = page.frame_locator("iframe")
    frame.get_by_role("slider", name="Degree").fill("2")
    assert read_number(frame, "training") == 15.16
    assert read_number(frame, "validation") == 36.31


def generate_edge_cases():
    x = np.arange(40.0)
    noise = np.random.default_rng(0).normal(size=40)
    yield pytest.param(x[:3], noise[:3] + 0.5, {}, id="three rows")
    yield pytest.param((x == 3) * 1.0, noise, {}, id="nearly constant x")
    yield pytest.param(1.7e9 + x / 2, 1e9 + noise, {}, id="large offset")
    yield pytest.param(x * 1e-40, noise * 1e-12, {}, id="tiny scale")
    yield pytest.param(np.append(noise[1:], 1e6), x + noise, {}, id="outlier")
    yield pytest.param(x, np.where(x % 7, noise, np.nan), {"time": "x"}, id="time, missing targets")


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("x", "y", "options"), list(generate_edge_cases()))
def test_page_renders_edge_case(open_page, tmp_path, x, y, options):
    output_path = tmp_path / "explore.html"
    unseen.explore({"x": x, "y": y}, "x", "y", out=output_path, **options)
    page = open_page(output_path, PHONE_VIEWPORT)
    page.evaluate(EXERCISE_CONTROLS_SCRIPT)
    expected = y[~np.isnan(x + y)]
    assert read_number(page, "training") == pytest.approx(expected.var(), rel=0.01)
    displayed = sorted(parse_number(row[1]) for row in read_table(page, "rows"))
    np.testing.assert_allclose(displayed, sorted(expected), atol=expected.std() / 100, rtol=0)
    assert not has_horizontal_overflow(page)


def test_rows_with_missing_x_are_dropped_and_counted():
    table = mixed_table(60)
    page = unseen.explore(table, "age", "y")
    note = find_note_messages(page)["explore-missing-x"]
    assert note.values["row_count"] == table.age.isna().sum()
    assert collect_embedded_targets(page) == set(table.dropna(subset="age").y)


def test_column_names_are_escaped(open_page, tmp_path):
    name = "</script><img src=x onerror=alert(1)>" + "w" * 80
    table = TEN_STUDENTS.rename(columns={"hours": name})
    unseen.explore(table, name, "score", out=tmp_path / "page")
    page = open_page((tmp_path / "page").rename(tmp_path / "page.html"), PHONE_VIEWPORT)
    assert name in page.locator("h1").text_content()
    assert read_table(page, "coefficients")[1][0] == name
    assert not has_horizontal_overflow(page)


def test_large_table_is_sampled_with_note(monkeypatch):
    monkeypatch.setattr(fixed_design, "MAX_DISPLAYED_ROWS", 50)
    monkeypatch.setattr(fixed_design, "MAX_LEAVE_ONE_OUT_ROWS", 100)
    monkeypatch.setattr(page_data, "MAX_FITTED_ROWS", 150)
    page = unseen.explore(mixed_table(), "size", "y")
    layout = read_explorer_data(page)["layouts"][-1]
    assert find_note_messages(page)["explorer-rows-sampled"].values == {"row_count": 150}
    assert len(layout["grid_indices"]) == 50
    reason = layout["schemes"][-1]["unavailable_reason"]
    assert "explorer-leave-one-out-too-large" in find_messages(reason)


@pytest.mark.parametrize(
    ("arguments", "expected_code", "expected_names"),
    [
        ("t.csv --x sise --target y", "column-not-found", ['"sise"']),
        ("t.csv --x size --target why", "column-not-found", ['"why"']),
        ("t.csv --x colour --target y", "explore-column-not-numeric", ['"colour"']),
        ("t.csv --x born --target y", "explore-column-not-numeric", ["--x", '"y", "size"']),
        ("t.csv --x size --target colour", "explore-column-not-numeric", ["--target"]),
        ("t.csv --x empty --target y", "explore-column-not-numeric", ['"empty"']),
        ("t.csv --x flat --target y", "explore-column-constant", ['"flat"', "7"]),
        ("t.csv --x sparse --target y", "explore-too-few-rows", ['"sparse"', "3"]),
        ("t.csv --x y --target y", "explore-x-is-target", ["--x", "--target"]),
        ("t.csv --x size --target y --drop size", "column-roles-conflict", ["--x", "--drop"]),
        ("t.csv --x size", "explore-without-columns", []),
        ("--x size --target y", "explore-without-table", []),
        ("t.csv --x size --target y --out t.csv", "page-path-exists", ['"t.csv"']),
    ],
)
def test_explore_rejects_invalid_input(
    run_command, tmp_path, arguments, expected_code, expected_names
):
    table = mixed_table(30).assign(flat=7, empty=np.nan, sparse=pd.Series([1.5, 2.5]))
    table.to_csv("t.csv", index=False)
    result = run_command("explore", *arguments.split())
    assert (result.status, result.out) == (2, "")
    message = find_messages(result.err)[expected_code]
    for name in expected_names:
        assert name in message
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


def test_explore_rejects_option_without_effect():
    with pytest.raises(TypeError, match="weight"):
        unseen.explore(TEN_STUDENTS, "hours", "score", weight="hours")


@pytest.mark.parametrize(
    ("display", "flags", "should_open"),
    [(":0", [], True), ("", [], False), (":0", ["--no-open"], False)],
)
def test_browser_opens_only_with_display(
    run_command, monkeypatch, tmp_path, display, flags, should_open
):
    opened_urls = []
    TEN_STUDENTS.to_csv("t.csv", index=False)
    monkeypatch.setattr(webbrowser, "open", opened_urls.append)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("DISPLAY", display)
    monkeypatch.setenv("SSH_CONNECTION", "set")
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    assert run_command("explore", "t.csv", "--x", "hours", "--target", "score", *flags).status == 0
    assert opened_urls == ([(tmp_path / "explore.html").as_uri()] if should_open else [])
