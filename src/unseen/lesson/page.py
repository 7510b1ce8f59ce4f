"""The lesson as one offline page."""

from base64 import b64encode

from unseen.charts import Page, render_page
from unseen.lesson import topics
from unseen.lesson.feature_search_example import generate_student_csv, run_forward_search
from unseen.lesson.leakage_examples import simulate_leaks
from unseen.lesson.problems import build_problems
from unseen.lesson.simulation import students
from unseen.lesson.simulation.serialization import format_positional


def render_lesson_page() -> Page:
    """Compute the data of every plot and practice problem, and render the lesson."""
    plot_data = {
        "axes": {"x": students.HOURS_AXIS, "y": students.SCORE_AXIS},
        "grid": students.HOURS_GRID,
        "true_curve": students.compute_true_scores(students.HOURS_GRID),
        "fitting": topics.compute_degree_fits(),
        "split_examples": topics.build_split_examples(),
        "random_classifiers": topics.simulate_random_classifiers(),
        "resampling": topics.simulate_resampling(),
        "regularization": topics.compute_penalty_fits(),
        "cross_validation": topics.compute_cross_validation_examples(),
        "forward_search": run_forward_search(),
        "leakage": simulate_leaks(),
    }
    return render_page(
        "unseen.lesson",
        "lesson.html",
        "Will it work on the next student?",
        plot_data=plot_data,
        problems=build_problems(),
        noise_sd=students.NOISE_SD,
        format_positional=format_positional,
        csv_base64=b64encode(generate_student_csv().encode()).decode(),
    )
