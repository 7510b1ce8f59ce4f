"""The lesson's practice problems. Each has one fixed variant and several random ones."""

from collections.abc import Callable, Iterable, Sequence
from random import Random
from statistics import fmean
from typing import Any, NamedTuple, TypedDict

from unseen.lesson.simulation.serialization import format_positional

VARIANT_COUNT = 20


class ProblemVariant(TypedDict):
    """A question with specific numbers."""

    question: str
    answer: float
    hints: list[str]
    solution: str
    common_mistakes: list[tuple[float, str]]
    """The answer that each common mistake gives, with the feedback for it."""


class Problem(TypedDict):
    """A practice problem, as practice.js reads it."""

    title: str
    points: int
    variants: list[ProblemVariant]


class _ProblemSpec(NamedTuple):
    title: str
    """It also seeds the random variants."""
    points: int
    make_question: Callable[..., ProblemVariant]
    first_arguments: tuple[Any, ...]
    draw_arguments: Callable[[Random], tuple[Any, ...]]


def build_problems() -> list[Problem]:
    """Return the seven problems, each with `VARIANT_COUNT` distinct variants."""
    specs = [
        _ProblemSpec(
            title="The size of a share",
            points=1,
            make_question=_make_test_size_question,
            first_arguments=(15, 1000),
            draw_arguments=_draw_test_size,
        ),
        _ProblemSpec(
            title="Mean squared error",
            points=2,
            make_question=_make_mse_question,
            first_arguments=([50, 62, 71], [54, 60, 75]),
            draw_arguments=_draw_predicted_and_actual,
        ),
        _ProblemSpec(
            title="Choose the degree",
            points=2,
            make_question=_make_degree_question,
            first_arguments=([33, 18, 16.5, 19, 41],),
            draw_arguments=_draw_validation_errors,
        ),
        _ProblemSpec(
            title="How far it swings",
            points=2,
            make_question=_make_prediction_range_question,
            first_arguments=([52, 70, 61],),
            draw_arguments=_draw_predictions,
        ),
        _ProblemSpec(
            title="The best possible",
            points=3,
            make_question=_make_noise_floor_question,
            first_arguments=(5,),
            draw_arguments=_draw_noise_sd,
        ),
        _ProblemSpec(
            title="Five folds",
            points=2,
            make_question=_make_fold_mean_question,
            first_arguments=([24, 31, 19, 40, 28],),
            draw_arguments=_draw_fold_errors,
        ),
        _ProblemSpec(
            title="When to stop",
            points=3,
            make_question=_make_stopping_question,
            first_arguments=([210, 74, 41, 36, 38, 35],),
            draw_arguments=_draw_search_errors,
        ),
    ]
    return [_build_problem(spec) for spec in specs]


def _build_problem(spec: _ProblemSpec) -> Problem:
    rng = Random(spec.title)
    variants = [spec.make_question(*spec.first_arguments)]
    while len(variants) < VARIANT_COUNT:
        variant = spec.make_question(*spec.draw_arguments(rng))
        is_new = all(variant["question"] != other["question"] for other in variants)
        if is_new and variant["answer"] != variants[-1]["answer"]:
            variants.append(variant)
    return Problem(title=spec.title, points=spec.points, variants=variants)


def _make_test_size_question(percent: int, row_count: int) -> ProblemVariant:
    answer = row_count * percent / 100
    return ProblemVariant(
        question=f"A table has {row_count:,} students, and you hold out {percent}% of them for the "
        "test. How many students is that?",
        answer=answer,
        hints=[
            f"{percent}% means {percent} in every 100.",
            f"Multiply {row_count:,} by {percent / 100}.",
        ],
        solution=f"{row_count:,} × {percent / 100} = {format_positional(answer)} students. "
        f"The other {format_positional(row_count - answer)} are left for training and validation.",
        common_mistakes=[(row_count - answer, "That is how many are left. How many are held out?")],
    )


def _make_mse_question(predicted: Sequence[int], actual: Sequence[int]) -> ProblemVariant:
    residuals = [y_pred - y_true for y_pred, y_true in zip(predicted, actual, strict=True)]
    squared_errors = [residual**2 for residual in residuals]
    total = sum(squared_errors)
    answer = fmean(squared_errors)
    return ProblemVariant(
        question=f"A model predicts scores of {_format_list(predicted)}. In the same order, the "
        f"students really score {_format_list(actual)}. What is its mean squared error?",
        answer=answer,
        hints=[
            "Start with each miss: the prediction minus the real score.",
            f"The misses are {_format_list(residuals)}. Square each, then take the mean.",
        ],
        solution=f"The misses are {_format_list(residuals)}, and their squares "
        f"{_format_list(squared_errors)}. Those add up to {total}, and "
        f"{total} ÷ {len(squared_errors)} = {format_positional(answer)}.",
        common_mistakes=[
            (total, "That is the sum of the squares. One step remains: their mean."),
            (
                fmean(map(abs, residuals)),
                "That is the mean size of a miss. Square each miss first.",
            ),
            (answer**0.5, "That is the root of the MSE. Leave the root out."),
        ],
    )


def _make_degree_question(errors: Sequence[float]) -> ProblemVariant:
    answer = errors.index(min(errors)) + 1
    min_error = format_positional(min(errors))
    return ProblemVariant(
        question=f"Degrees 1 to {len(errors)} have validation errors of {_format_list(errors)}. "
        "Which degree do you choose?",
        answer=answer,
        hints=[
            "Validation error stands in for the error on new students. Less is better.",
            f"The lowest is {min_error}. Count along to it, starting from degree 1.",
        ],
        solution=f"Degree {answer} has the lowest validation error, {min_error}. "
        "Lower degrees are too stiff, and higher ones have begun to fit luck.",
        common_mistakes=[
            (min(errors), "That is the lowest error. Which degree has it?"),
            (len(errors), "That degree fits the training rows best. Look at its validation error."),
        ],
    )


def _make_prediction_range_question(predictions: Sequence[int]) -> ProblemVariant:
    low = min(predictions)
    high = max(predictions)
    return ProblemVariant(
        question=f"One model is fitted to {len(predictions)} different classes. For the same "
        f"student, the fits predict {_format_list(predictions)}. What is their spread, "
        "from the lowest prediction to the highest?",
        answer=high - low,
        hints=["Only the two extremes matter.", f"The highest is {high} and the lowest is {low}."],
        solution=f"{high} − {low} = {high - low} points. The student did not change, only the "
        "class that was learnt from. That is variance.",
        common_mistakes=[
            (fmean(predictions), "That is their mean. How far apart are the extremes?")
        ],
    )


def _make_noise_floor_question(noise_sd: float) -> ProblemVariant:
    return ProblemVariant(
        question="Scores scatter around the true curve with a standard deviation of "
        f"{format_positional(noise_sd)}. What is the lowest MSE that any model can average "
        "on new students?",
        answer=noise_sd**2,
        hints=[
            "Imagine a perfect model: the true curve itself. It still misses, by the noise.",
            "A standard deviation is the square root of the mean squared miss.",
        ],
        solution=f"With no bias and no variance, only the noise is left: "
        f"{format_positional(noise_sd)}² = {format_positional(noise_sd**2)}. "
        "A lower score on a small test set is luck.",
        common_mistakes=[
            (noise_sd, "That is the size of a typical miss. The MSE is in squared points."),
            (0, "Even the true curve cannot foresee a student's luck."),
        ],
    )


def _make_fold_mean_question(errors: Sequence[int]) -> ProblemVariant:
    return ProblemVariant(
        question=f"On {len(errors)} folds of equal size, a model's MSEs are "
        f"{_format_list(errors)}. What is its cross-validated MSE?",
        answer=fmean(errors),
        hints=["Every fold counts, and counts equally.", f"They add up to {sum(errors)}."],
        solution=f"{sum(errors)} ÷ {len(errors)} = {format_positional(fmean(errors))}. "
        f"Any one fold would have told you something between {min(errors)} and {max(errors)}.",
        common_mistakes=[
            (min(errors), "That is just the luckiest fold. Use them all."),
            (sum(errors), "That is their sum. Divide by the number of folds."),
        ],
    )


def _make_stopping_question(errors: Sequence[int]) -> ProblemVariant:
    answer = next(index for index in range(len(errors) - 1) if errors[index + 1] > errors[index])
    return ProblemVariant(
        question=f"With no features, the validation error is {errors[0]}. Adding the best "
        f"remaining feature, one after another, would give {_format_list(errors[1:])}. "
        "How many features does forward search keep?",
        answer=answer,
        hints=[
            "The search stops the first time that one more feature makes validation worse.",
            f"The error first rises from {errors[answer]} to {errors[answer + 1]}.",
        ],
        solution=f"It keeps {answer}. Feature number {answer + 1} raises the error from "
        f"{errors[answer]} to {errors[answer + 1]}, so the search stops without it, and never "
        "sees what comes later.",
        common_mistakes=[
            (answer + 1, "The last of those made things worse, so it is not kept."),
            (errors[answer], "That is the error at which it stops. With how many features?"),
            (len(errors) - 1, "The search has stopped before it gets that far."),
        ],
    )


def _draw_test_size(rng: Random) -> tuple[int, int]:
    return rng.choice([5, 10, 15, 20, 25, 30]), rng.randrange(200, 8_000, 200)


def _draw_predicted_and_actual(rng: Random) -> tuple[list[int], list[int]]:
    # A mean of four integers has at most two decimals, so the answer can be typed exactly.
    actual = sorted(rng.sample(range(40, 90), 4))
    predicted = [score + rng.choice([-1, 1]) * rng.randint(1, 6) for score in actual]
    return predicted, actual


def _draw_validation_errors(rng: Random) -> tuple[list[float]]:
    best_index = rng.randint(1, 4)
    min_error = rng.randint(20, 60) / 2
    return ([min_error + (index - best_index) ** 2 * rng.randint(4, 9) / 2 for index in range(6)],)


def _draw_predictions(rng: Random) -> tuple[list[int]]:
    return (rng.sample(range(40, 90), 4),)


def _draw_noise_sd(rng: Random) -> tuple[float]:
    return (rng.randint(3, 30) / 2,)


def _draw_fold_errors(rng: Random) -> tuple[list[int]]:
    return (rng.sample(range(15, 50), 5),)


def _draw_search_errors(rng: Random) -> tuple[list[int]]:
    decreasing_errors = sorted(rng.sample(range(30, 220, 3), rng.randint(2, 5)), reverse=True)
    stopping_error = decreasing_errors[-1]
    later_errors = [stopping_error + rng.randint(1, 4), stopping_error + rng.choice([-1, 5])]
    return (decreasing_errors + later_errors,)


def _format_list(values: Iterable[float]) -> str:
    *leading, last = (format_positional(value).replace("-", "−") for value in values)
    return f"{', '.join(leading)} and {last}"
