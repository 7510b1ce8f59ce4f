"""The explorer for simulated students, compared with models that are fitted one at a time."""

import subprocess
import sys

import numpy as np
import pytest
from browser import PHONE_VIEWPORT, has_horizontal_overflow
from interactive_pages import (
    approx_displayed,
    find_output,
    find_unlabeled_controls,
    parse_number,
    read_number,
    read_numeric_table,
    read_table,
    read_text,
)
from numpy.testing import assert_allclose

from unseen.data.splitting import SplitConstraints, make_folds
from unseen.estimators import PolynomialRegression
from unseen.lesson.explorer import render_students_page
from unseen.lesson.explorer.fixed_design import CV_BY_SCHEME_LABEL, PENALTIES
from unseen.lesson.explorer.page_data import (
    NOISE_LEVELS,
    STUDENT_SAMPLE_COUNT,
    STUDENT_SAMPLE_SIZES,
)
from unseen.lesson.simulation import fits, students


@pytest.fixture(scope="module")
def page_path(tmp_path_factory):
    return render_students_page().write(tmp_path_factory.mktemp("explorer") / "explore.html")


def test_explore_command_does_not_import_sklearn(tmp_path):
    command = [sys.executable, "-Ximporttime", "-m", "unseen", "explore", "--no-open"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert (tmp_path / "explore.html").exists()
    assert "numpy" in process.stderr
    assert " sklearn" not in process.stderr


def test_initial_state_shows_ten_students(page_path, open_page):
    page = open_page(page_path)
    assert page_path.stat().st_size < 8e6
    assert read_text(page, "training") == "15.16"
    assert read_text(page, "validation") == "36.31"
    assert "degree 3, with 32.43" in read_text(page, "diagnosis")
    error_plot = find_output(page, "errors")
    best_marker_x = error_plot.locator(".best-marker").get_attribute("cx")
    assert best_marker_x == error_plot.locator("circle.validation").nth(3).get_attribute("cx")
    assert find_output(page, "fit").locator(".point").count() == 10
    assert [row[1] for row in read_numeric_table(page, "rows")] == students.SCORES.tolist()
    assert find_unlabeled_controls(page) == []


def assert_page_matches_model(page, model, X, y, folds):
    residuals = [
        model.fit(X[train], y[train]).predict(X[validation]) - y[validation]
        for train, validation in folds
    ]
    validation_errors = np.concatenate(residuals) ** 2
    assert read_number(page, "validation") == approx_displayed(validation_errors.mean())
    assert find_output(page, "folds").locator(".held-out").count() == len(validation_errors)

    y_pred = model.fit(X, y).predict(X)
    training_errors = (y_pred - y) ** 2
    assert read_number(page, "training") == approx_displayed(training_errors.mean())
    expected_rows = np.column_stack([X, y, y_pred, training_errors])
    assert_allclose(read_numeric_table(page, "rows"), expected_rows, atol=0.0051)
    coefficients = [parse_number(value) for _, value in read_table(page, "coefficients")]
    assert_allclose(coefficients, [model.intercept_, *model.coef_], rtol=2e-5)


def test_every_control_position_matches_refit(page_path, open_page):
    page = open_page(page_path)
    new_sample_button = page.get_by_role("button", name="New class")
    click_count = 0
    for step in range(10):
        degree = (3 * step) % 10
        size_index = step % len(STUDENT_SAMPLE_SIZES)
        penalty_index = step % len(PENALTIES)
        noise_index = (step + 1) % len(NOISE_LEVELS)
        scheme_label = list(CV_BY_SCHEME_LABEL)[step // 3]
        page.get_by_role("slider", name="Degree").fill(str(degree))
        page.get_by_role("slider", name="Students").fill(str(size_index))
        page.get_by_role("slider", name="Penalty λ").fill(str(penalty_index))
        page.get_by_role("slider", name="Noise SD").fill(str(noise_index))
        page.get_by_role("radio", name=scheme_label).check()
        noise_sd = NOISE_LEVELS[noise_index]
        if noise_sd:
            new_sample_button.click()
            click_count += 1
        else:
            assert new_sample_button.is_disabled()

        hours = students.generate_hours(STUDENT_SAMPLE_SIZES[size_index])
        samples = students.generate_scores(len(hours), STUDENT_SAMPLE_COUNT, noise_sd)
        y = samples[click_count % STUDENT_SAMPLE_COUNT]
        constraints = SplitConstraints(len(hours), target=hours)
        folds = make_folds(constraints, CV_BY_SCHEME_LABEL[scheme_label])
        model = PolynomialRegression(degree=degree, alpha=PENALTIES[penalty_index])
        assert_page_matches_model(page, model, hours[:, None], y, folds)

        squared_bias, unit_variance = fits.compute_bias_and_variance(hours, PENALTIES)
        expected = fits.decompose_error(squared_bias, unit_variance, noise_sd)[
            penalty_index, degree
        ]
        displayed = [read_number(page, name) for name in ["bias", "variance", "noise", "total"]]
        assert displayed == list(map(approx_displayed, expected))


def test_curve_variance_grows_with_degree_and_shrinks_with_sample_size(page_path, open_page):
    page = open_page(page_path)
    for _ in range(5):
        page.get_by_role("button", name="New class").click()

    def measure_curve_spread(degree):
        page.get_by_role("slider", name="Degree").fill(str(degree))
        curves = find_output(page, "fit").locator("path.fit")
        assert curves.count() == 6
        paths = curves.evaluate_all("paths => paths.map(path => path.getAttribute('d'))")
        y_pixels = [[float(point.split()[1]) for point in path.split("L")] for path in paths]
        return np.std(y_pixels, axis=0).mean()

    axis_labels = read_text(page, "fit")
    degree_1_spread = measure_curve_spread(1)
    degree_9_spread = measure_curve_spread(9)
    assert read_text(page, "fit") == axis_labels
    assert "too few points" in read_text(page, "diagnosis")
    assert find_output(page, "errors").locator("polygon.validation").count() > 0
    page.get_by_role("slider", name="Students").fill(str(STUDENT_SAMPLE_SIZES.index(100)))
    assert degree_9_spread > 4 * degree_1_spread
    assert degree_9_spread > 4 * measure_curve_spread(9)


def test_controls_work_by_keyboard_on_phone(page_path, open_page):
    page = open_page(page_path, PHONE_VIEWPORT, color_scheme="dark")
    for key in ["Tab", "ArrowLeft"]:
        page.keyboard.press(key)
    assert read_text(page, "training") == "52.83"
    for key in ["End", "Tab", "ArrowRight", "Tab", "End", "Tab", "End", "Tab", "ArrowLeft"]:
        page.keyboard.press(key)
    for key in ["Tab", "Enter"]:
        page.keyboard.press(key)
    sliders = page.get_by_role("slider")
    aria_values = sliders.evaluate_all("sliders => sliders.map(slider => slider.ariaValueText)")
    assert aria_values == ["9", "20", "1,000,000", "10"]
    assert page.get_by_role("radio", name="10 folds").is_checked()
    assert read_text(page, "sampleStatus").startswith("Class 2")
    assert not has_horizontal_overflow(page)
