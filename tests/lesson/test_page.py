"""The lesson page, operated in Chromium."""

import re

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

from unseen.estimators import PolynomialRegression
from unseen.lesson import topics
from unseen.lesson.feature_search_example import run_forward_search
from unseen.lesson.leakage_examples import simulate_leaks
from unseen.lesson.page import render_lesson_page
from unseen.lesson.simulation.students import HOURS, SCORES, generate_hours, generate_scores


@pytest.fixture(scope="module")
def page_path(tmp_path_factory):
    return render_lesson_page().write(tmp_path_factory.mktemp("lesson") / "lesson.html")


@pytest.fixture
def lesson_page(page_path, open_page):
    return open_page(page_path)


def fit_and_predict(hours, degree, penalty=0.0, train_rows=slice(None)):
    model = PolynomialRegression(degree=degree, alpha=penalty)
    model.fit(HOURS[train_rows, None], SCORES[train_rows])
    return model.predict(np.array(hours)[:, None])


def iter_slider_positions(topic):
    slider = topic.get_by_role("slider")
    for position in range(int(slider.get_attribute("max")) + 1):
        slider.fill(str(position))
        yield position


def iter_radio_options(topic):
    for index, radio in enumerate(topic.get_by_role("radio").all()):
        radio.check()
        yield index


def read_aria_label(topic, name):
    return find_output(topic, name).get_attribute("aria-label")


def test_fitting_topic_matches_refit(lesson_page):
    topic = lesson_page.locator("#fitting")
    for degree in iter_slider_positions(topic):
        y_pred = fit_and_predict(HOURS, degree)
        squared_errors = (y_pred - SCORES) ** 2
        expected_rows = np.column_stack([HOURS, SCORES, y_pred, squared_errors])
        np.testing.assert_allclose(read_numeric_table(topic, "rows"), expected_rows, atol=0.0051)
        assert read_number(topic, "training") == approx_displayed(squared_errors.mean())
        assert read_number(topic, "probe") == round(fit_and_predict([0.7], degree)[0], 1)
    assert read_table(topic, "coefficients")[1] == ["hours", "−3,826.54"]


@pytest.mark.parametrize(
    ("topic_id", "hyperparameters"),
    [
        ("validation", [(degree, 0) for degree in range(10)]),
        ("penalty", [(9, penalty) for penalty in topics.PENALTIES]),
    ],
)
def test_validation_errors_match_refit(lesson_page, topic_id, hyperparameters):
    hours = generate_hours(30)
    (scores,) = generate_scores(30, sample_count=1)
    topic = lesson_page.locator(f"#{topic_id}")
    for position in iter_slider_positions(topic):
        degree, penalty = hyperparameters[position]
        expected = np.mean((fit_and_predict(hours, degree, penalty) - scores) ** 2)
        assert read_number(topic, "validation") == approx_displayed(expected)


def test_fold_errors_match_refit(lesson_page):
    topic = lesson_page.locator("#folds")
    examples = topics.compute_cross_validation_examples()
    click_count = 0
    for scheme_index in iter_radio_options(topic):
        fold_labels = examples[scheme_index]["fold_labels"]
        fold_count = len(set(fold_labels))
        fold_mse = []
        for _ in range(fold_count):
            is_held_out = fold_labels == click_count % fold_count
            y_pred = fit_and_predict(HOURS[is_held_out], degree=2, train_rows=~is_held_out)
            fold_mse.append(np.mean((y_pred - SCORES[is_held_out]) ** 2))
            assert read_number(topic, "foldMse") == approx_displayed(fold_mse[-1])
            topic.get_by_role("button").click()
            click_count += 1
        assert read_number(topic, "meanMse") == approx_displayed(np.mean(fold_mse))


def test_selection_bias_topic_shows_best_accuracy(lesson_page):
    topic = lesson_page.locator("#selection-bias")
    simulation = topics.simulate_random_classifiers()
    for position in iter_slider_positions(topic):
        accuracies = simulation["test_accuracies"][: simulation["model_counts"][position]]
        assert read_number(topic, "bestAccuracy") == accuracies.max()
        assert abs(read_number(topic, "newAccuracy") - 50) <= 2


def test_split_topic_shows_subset_sizes(lesson_page):
    topic = lesson_page.locator("#split-sizes")
    subset_sizes = [
        [read_number(topic, subset) for subset in ("train", "validation", "test")]
        for _ in iter_radio_options(topic)
    ]
    assert subset_sizes == [[600, 200, 200], [700, 0, 300], [980_000, 10_000, 10_000]]


def test_variance_topic_shows_prediction_range_and_decomposition(lesson_page):
    results = topics.simulate_resampling()
    model = PolynomialRegression(degree=9)
    topic = lesson_page.locator("#resampling")
    for _ in range(3):
        topic.get_by_role("button").click()
    for index in iter_radio_options(topic):
        hours = generate_hours(results[index]["sample_size"])
        samples = generate_scores(len(hours), sample_count=4)
        predictions = [model.fit(hours[:, None], y).predict(np.ones((1, 1))) for y in samples]
        assert f" {np.ptp(predictions):.1f} " in read_text(topic, "overfitRange")
        assert find_output(topic, "overfit").locator(".previous").count() == 3

    topic = lesson_page.locator("#decomposition")
    for index in iter_radio_options(topic):
        squared_bias = results[index]["decomposition"][1, 0]
        assert f"Degree 1: {squared_bias:.2f}" in read_aria_label(topic, "decomposition")


def test_search_topic_shows_each_round(lesson_page):
    topic = lesson_page.locator("#search")
    rounds = run_forward_search()["rounds"]
    for position in iter_slider_positions(topic):
        for column, mse in rounds[position]["candidate_mse"].items():
            assert f"{column}: {mse:.2f}" in read_aria_label(topic, "candidates")
        assert (
            rounds[position]["best_column"] in topic.locator("[data-case]:visible").text_content()
        )


def test_leakage_topic_shows_simulated_errors(lesson_page):
    topic = lesson_page.locator("#leaks")
    errors = simulate_leaks()["errors"]
    for index in iter_radio_options(topic):
        bar_labels = find_output(topic, "errors").locator(".strong").all_text_contents()
        expected = list(map(approx_displayed, errors[index].values()))
        assert list(map(parse_number, bar_labels)) == expected


def submit_answer(problem, text):
    """Type `text`, press Enter, and return the status class of the feedback."""
    problem.get_by_role("textbox").fill(text)
    problem.get_by_role("textbox").press("Enter")
    return read_feedback_status(problem)


def read_feedback_status(problem):
    return find_output(problem, "feedback").get_attribute("class").removeprefix("feedback ")


def solve_question(problem_index, question):
    """Compute the answer from the numbers in the text of `question`."""
    numbers = list(map(parse_number, re.findall(r"\d[\d,]*(?:\.\d+)?", question)))
    half = len(numbers) // 2
    solvers = [
        lambda: numbers[0] * numbers[1] / 100,
        lambda: np.mean(np.subtract(numbers[:half], numbers[half:]) ** 2),
        lambda: np.argmin(numbers[2:]) + 1,
        lambda: np.ptp(numbers[1:]),
        lambda: numbers[0] ** 2,
        lambda: np.mean(numbers[1:]),
        lambda: np.argmax(np.diff(numbers) > 0),
    ]
    return solvers[problem_index]()


def test_problems_give_feedback_and_award_points_once(lesson_page):
    attempts = [
        ("850", "are left", "150.0", 1),
        ("36", "the sum", "12", 2),
        ("16,5", "Which degree has it", "degree 3", 2),
        ("61", "their mean", " 70 − 52 = 18 ", 2),
        ("5", "squared points", "25,0", 3),
        ("28", "without rounding", "28,4", 2),
        ("4", "not kept", "3 features", 3),
    ]
    expected_score = 0
    for problem, attempt in zip(lesson_page.locator(".problem").all(), attempts, strict=True):
        wrong_answer, expected_feedback, correct_answer, points = attempt
        assert submit_answer(problem, wrong_answer) == "incorrect"
        assert expected_feedback in read_text(problem, "feedback")
        assert submit_answer(problem, "999") == "incorrect"
        for hint_count in (1, 2):
            problem.get_by_role("button", name="Hint").click()
            assert find_output(problem, "hints").locator("li").count() == hint_count
        assert lesson_page.text_content("#score") == str(expected_score)
        for _ in range(2):
            assert submit_answer(problem, correct_answer) == "correct"
            assert read_text(problem, "feedback") == "Right."
        expected_score += points
        assert lesson_page.text_content("#score") == str(expected_score)


def test_points_require_variant_whose_solution_was_not_shown(lesson_page):
    for problem_index, problem in enumerate(lesson_page.locator(".problem").all()):
        previous_score = lesson_page.text_content("#score")
        problem.get_by_role("button", name="Solution").click()
        first_answer = f"{solve_question(problem_index, read_text(problem, 'question')):g}"
        assert first_answer in read_text(problem, "solution")
        assert submit_answer(problem, first_answer) == "correct"
        assert "take new numbers" in read_text(problem, "feedback")
        problem.get_by_role("button", name="New numbers").click()
        assert submit_answer(problem, first_answer) == "incorrect"
        assert lesson_page.text_content("#score") == previous_score
        second_answer = solve_question(problem_index, read_text(problem, "question"))
        problem.get_by_role("textbox").fill(f"{second_answer:g}".replace(".", ","))
        problem.get_by_role("button", name="Check").click()
        assert read_feedback_status(problem) == "correct"
    assert lesson_page.text_content(".score") == "Score: 15 of 15"


def test_points_and_opened_solutions_survive_reload(lesson_page):
    first, second = (lesson_page.locator(f"#problem-{number}") for number in (1, 2))
    submit_answer(first, str(solve_question(0, read_text(first, "question"))))
    first.get_by_role("textbox").fill("1")
    assert read_text(first, "feedback") == ""
    second.get_by_role("button", name="Solution").click()
    expected_score = lesson_page.text_content("#score")
    assert expected_score != "0"

    lesson_page.reload()
    second_answer = solve_question(1, read_text(second, "question"))
    assert submit_answer(second, str(second_answer)) == "correct"
    assert lesson_page.text_content("#score") == expected_score
    with lesson_page.expect_navigation():
        lesson_page.click("#reset-progress")
    assert lesson_page.text_content("#score") == "0"


def test_every_variant_answer_follows_from_its_question(lesson_page):
    for problem_index, problem in enumerate(lesson_page.evaluate("readEmbeddedJson('problems')")):
        for variant in problem["variants"]:
            expected = solve_question(problem_index, variant["question"])
            assert variant["answer"] == pytest.approx(expected)


def test_parse_answer_accepts_locale_formats(lesson_page):
    expected = {
        **{text: {150} for text in ("150", "150.0", "150,0", "150.", "+150", "１５０", "1.5e2")},
        **{text: {1200} for text in ("1 200", "1\u202f200", "1'200", "1,200.0", "1.200,0")},
        **{text: set() for text in ("", "no idea", "1 or 2", "12,5,3", "1.2.3", "0x10")},
        "1,200": {1200, 1.2},
        "0,150": {0.15},
        ",5": {0.5},
        "−4": {-4},
        "5²": {25},
        "25 points²": {25},
        "150%": set(),
        "12,000": {12_000},
    }
    parsed = lesson_page.evaluate("texts => texts.map(parseAnswer)", list(expected))
    assert dict(zip(expected, map(set, parsed), strict=True)) == expected


def test_questions_work_by_keyboard_on_phone(page_path, open_page):
    page = open_page(page_path, PHONE_VIEWPORT)
    assert find_unlabeled_controls(page) == []
    for quiz_selector, correct_index in [("#opening-question", 1), ("#closing-question", 2)]:
        visible_feedback = page.locator(f"{quiz_selector} .feedback:visible")
        for index, option in enumerate(page.locator(f"{quiz_selector} button").all()):
            assert visible_feedback.count() == index
            option.press("Enter")
            is_marked_correct = visible_feedback.last.text_content().startswith("Right.")
            assert is_marked_correct == (index == correct_index)
    for question in page.locator("details").all():
        assert not question.locator("p").is_visible()
        question.locator("summary").press("Enter")
        assert question.locator("p").is_visible()
    assert page.locator("details p:visible").count() >= 4
    for topic in page.locator("#fitting, #penalty").all():
        topic.get_by_role("slider").press("End")
    assert not has_horizontal_overflow(page)
    formula_widths = page.locator("math").evaluate_all("all => all.map(math => math.scrollWidth)")
    assert max(formula_widths) <= 347


def test_final_commands_run_on_downloaded_table(run_command, open_page, tmp_path):
    assert run_command("learn").out.split()[-1] == "lesson.html"
    page = open_page(tmp_path / "lesson.html")
    with page.expect_download() as download:
        page.get_by_role("link", name="Save class.csv").click()
    download.value.save_as(tmp_path / download.value.suggested_filename)
    select_arguments = page.text_content("#select-command").split()[1:]
    test_arguments = page.text_content("#test-command").split()[1:]
    assert run_command(*select_arguments, "--models", "polynomial").status == 0
    assert run_command(*test_arguments).status == 0
