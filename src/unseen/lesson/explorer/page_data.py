"""The data that the explorer embeds, for simulated students or for a user's table."""

from typing import Any, NotRequired, TypedDict

import numpy as np

from unseen._typing import FloatArray
from unseen.data.scatter import ScatterData
from unseen.data.splitting import SplitConstraints
from unseen.lesson.explorer.fixed_design import (
    CV_BY_SCHEME_LABEL,
    PENALTIES,
    FixedDesign,
    RowLayout,
    SampleFits,
)
from unseen.lesson.simulation import students
from unseen.lesson.simulation.fits import compute_bias_and_variance, decompose_error
from unseen.lesson.simulation.serialization import PackedArray, format_positional, pack_array

STUDENT_SAMPLE_SIZES = [10, 20, 50, 100, 200]
STUDENT_SAMPLE_COUNT = 7
NOISE_LEVELS = [0, 2, students.NOISE_SD, 10]
TABLE_SAMPLE_SIZES = [10, 30, 100]
TABLE_SAMPLE_COUNT = 5
MAX_FITTED_ROWS = 10_000

_TABLE_GRID_SIZE = 120
_SCHEME_LABELS = list(CV_BY_SCHEME_LABEL)


class ExplorerData(TypedDict):
    """The JSON that explorer.js reads."""

    axes: dict[str, Any]
    decimal_count: int
    penalty_labels: list[str]
    scheme_labels: list[str]
    sample_sizes: list[int]
    noise_levels: list[int]
    initial_state: dict[str, int]
    """The initial option index of each control."""
    layouts: list[RowLayout]
    samples: list[list[list[SampleFits]]]
    """By sample size, then by noise level."""
    true_curve: NotRequired[FloatArray]
    decompositions: NotRequired[list[list[PackedArray]]]
    """By sample size, then by noise level: the result of `decompose_error`."""


def build_students_data() -> ExplorerData:
    """Simulate and fit samples of students, for every sample size and noise level."""
    layouts = []
    samples = []
    decompositions = []
    all_scores = []
    for layout_index, sample_size in enumerate(STUDENT_SAMPLE_SIZES):
        hours = students.generate_hours(sample_size)
        # Stratifying by hours spreads each fold over the whole x range.
        design = FixedDesign(
            hours, students.HOURS_GRID, SplitConstraints(sample_size, target=hours)
        )
        scores_by_noise = [
            students.generate_scores(sample_size, STUDENT_SAMPLE_COUNT if noise_sd else 1, noise_sd)
            for noise_sd in NOISE_LEVELS
        ]
        # All noise levels are fitted in one call, which shares the folds' decompositions.
        stacked_scores = np.vstack(scores_by_noise)
        sample_fits = iter(design.fit_samples(stacked_scores, layout_index, item_size=4))
        samples.append([[next(sample_fits) for _ in scores] for scores in scores_by_noise])
        layouts.append(design.build_layout())
        all_scores.append(stacked_scores.ravel())
        squared_bias, unit_variance = compute_bias_and_variance(hours, PENALTIES)
        decompositions.append(
            [
                pack_array(decompose_error(squared_bias, unit_variance, noise_sd))
                for noise_sd in NOISE_LEVELS
            ]
        )
    score_axis = _make_axis("Score", np.concatenate(all_scores), margin_fraction=0.02)
    return ExplorerData(
        axes={"x": students.HOURS_AXIS, "y": score_axis},
        decimal_count=2,
        penalty_labels=list(map(format_positional, PENALTIES)),
        scheme_labels=_SCHEME_LABELS,
        sample_sizes=STUDENT_SAMPLE_SIZES,
        noise_levels=NOISE_LEVELS,
        initial_state={
            "size": 0,
            "noise": NOISE_LEVELS.index(students.NOISE_SD),
            "scheme": _SCHEME_LABELS.index("Leave-one-out"),
            "degree": 2,
        },
        layouts=layouts,
        samples=samples,
        true_curve=students.compute_true_scores(students.HOURS_GRID),
        decompositions=decompositions,
    )


def build_table_data(scatter: ScatterData) -> ExplorerData:
    """Fit several random samples of each small size, and then the whole table."""
    rng = np.random.default_rng(scatter.seed)
    row_count = len(scatter.x)
    grid = np.linspace(scatter.x.min(), scatter.x.max(), _TABLE_GRID_SIZE)
    layouts: list[RowLayout] = []

    def fit_random_sample(sample_size: int) -> SampleFits:
        row_indices = np.sort(rng.choice(row_count, sample_size, replace=False))
        constraints = scatter.constraints.take_rows(row_indices)
        design = FixedDesign(scatter.x[row_indices], grid, constraints, scatter.seed)
        layouts.append(design.build_layout())
        (sample,) = design.fit_samples(scatter.y[None, row_indices], len(layouts) - 1)
        return sample

    small_sizes = [size for size in TABLE_SAMPLE_SIZES if size < row_count]
    full_size = min(row_count, MAX_FITTED_ROWS)
    # A table has a single noise level.
    samples = [
        [[fit_random_sample(size) for _ in range(TABLE_SAMPLE_COUNT)]] for size in small_sizes
    ]
    full_sample = fit_random_sample(full_size)
    samples.append([[full_sample]])

    scheme_index = _choose_initial_scheme(full_sample, row_count)
    best_degrees = full_sample["best_degrees"][scheme_index]
    return ExplorerData(
        axes={
            "x": _make_axis(scatter.x_name, scatter.x, margin_fraction=0.03),
            "y": _make_axis(scatter.y_name, scatter.y, margin_fraction=0.12),
        },
        decimal_count=int(np.clip(3 - np.floor(np.log10(scatter.y.std())), 0, 20)),
        penalty_labels=list(map(format_positional, PENALTIES)),
        scheme_labels=_SCHEME_LABELS,
        sample_sizes=[*small_sizes, full_size],
        noise_levels=[],
        initial_state={
            "size": len(small_sizes),
            "scheme": scheme_index,
            "degree": 1 if best_degrees is None else int(best_degrees[0]),
        },
        layouts=layouts,
        samples=samples,
    )


def _choose_initial_scheme(sample: SampleFits, row_count: int) -> int:
    """Return the index of the available scheme with the most folds that suit `row_count`."""
    preferred_labels = ["10 folds", "5 folds", "Hold-out"]
    if row_count < 100:
        preferred_labels.insert(0, "Leave-one-out")
    indices = map(_SCHEME_LABELS.index, preferred_labels)
    return next((index for index in indices if sample["best_degrees"][index] is not None), 0)


def _make_axis(label: str, values: FloatArray, margin_fraction: float) -> dict[str, str | float]:
    """Return an axis whose range depends only on `values`, so that no curve can stretch it."""
    margin = margin_fraction * np.ptp(values)
    return {
        "label": label,
        "low": float(values.min() - margin),
        "high": float(values.max() + margin),
    }
