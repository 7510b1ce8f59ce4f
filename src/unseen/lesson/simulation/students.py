"""Ten fixed students, and simulated samples of any size from a known curve."""

import numpy as np

from unseen._typing import FloatArray

HOURS = np.array([0.5, 1.5, 2.1, 3.1, 3.4, 4.2, 5.1, 5.8, 6.9, 7.4])
SCORES = np.array([31.9, 55.7, 58.5, 64.3, 71.6, 80.7, 79.9, 73.7, 83.9, 81.5])
NOISE_SD = 5
HOURS_GRID = np.arange(5, 76) / 10
"""Every number of hours that a student can have: 0.5 to 7.5 in steps of 0.1."""
HOURS_AXIS = {"label": "Hours of study", "low": 0, "high": 8}
SCORE_AXIS = {"label": "Score", "low": 10, "high": 110}


def compute_true_scores(hours: FloatArray) -> FloatArray:
    """Return the noise-free score at each of `hours`."""
    return 85 - 60 * np.exp(-hours / 2.2)


def generate_hours(sample_size: int) -> FloatArray:
    """Return ascending hours, one from each of `sample_size` equal intervals.

    The design is fixed: samples of one size have the same hours and differ only in their noise.
    Their fits therefore share one decomposition, and bias and variance have exact values.
    """
    if sample_size == len(HOURS):
        return HOURS
    offsets = np.random.default_rng(sample_size).random(sample_size)
    return np.round(0.5 + 7 * (np.arange(sample_size) + offsets) / sample_size, 1)


def generate_scores(sample_size: int, sample_count: int, noise_sd: float = NOISE_SD) -> FloatArray:
    """Return scores of shape (sample_count, sample_size).

    With `sample_size` 10 and the default `noise_sd`, the first sample is `SCORES`.
    """
    rng = np.random.default_rng([sample_size, 1])
    standard_noise = rng.standard_normal((sample_count, sample_size))
    if sample_size == len(HOURS):
        standard_noise[0] = (SCORES - compute_true_scores(HOURS)) / NOISE_SD
    scores = compute_true_scores(generate_hours(sample_size)) + noise_sd * standard_noise
    # Rounding would add noise to a noise-free sample.
    return scores.round(1) if noise_sd else scores
