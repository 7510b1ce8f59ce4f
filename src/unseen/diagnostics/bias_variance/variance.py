"""The variance of a model's predictions over training samples of the same size."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.data.splitting import Fold
from unseen.data.splitting.deterministic_random import derive_seed
from unseen.diagnostics.bias_variance.context import DiagnosisContext, is_least_squares
from unseen.evaluation.candidate import subsample_training_rows
from unseen.messages import Message

_MAX_TRAIN_ROWS = 20_000
_SEED_STREAM = "variance {repeat}"

_MIN_JACKKNIFE_REFITS = 5
_MAX_JACKKNIFE_REFITS = 16
_MIN_SUCCESSFUL_REFITS = 3
_MAX_JACKKNIFE_PROBE_ROWS = 400
# Each coefficient of each refit is one observation, so a larger model needs fewer refits.
_TARGET_OBSERVATION_COUNT = 60

_MAX_DISJOINT_PROBE_ROWS = 1_000
_PART_COUNT = 6
# The parts in each training sample: two disjoint sixths, and three disjoint thirds.
_SMALL_SAMPLES = ((0,), (2,))
_LARGE_SAMPLES = ((0, 1), (2, 3), (4, 5))


class VarianceEstimate(NamedTuple):
    value: float
    decay_exponent: float
    """The variance is proportional to row_count ** -decay_exponent."""
    method: Message


class _SampleVariance(NamedTuple):
    train_size: float
    variance: float


def estimate_variance_by_jackknife(
    context: DiagnosisContext, parameter_count: int
) -> VarianceEstimate | None:
    """Estimate the variance of a model that is smooth in its rows, by a grouped jackknife."""
    row_count = len(context.dataset)
    part_count = _choose_jackknife_part_count(context, parameter_count)
    pool, part_labels = _assign_parts(context, part_count, _MAX_TRAIN_ROWS, repeat=0)
    part_count = int(part_labels.max()) + 1
    if part_count < _MIN_SUCCESSFUL_REFITS:
        return None
    probe_indices = subsample_training_rows(pool, _MAX_JACKKNIFE_PROBE_ROWS)
    folds = [Fold(pool[part_labels != part], probe_indices) for part in range(part_count)]
    predictions = np.concatenate(context.refit_and_predict([context.result.candidate], folds))
    predictions = predictions[np.isfinite(predictions.reshape(part_count, -1)).all(axis=1)]
    refit_count = len(predictions)
    if refit_count < _MIN_SUCCESSFUL_REFITS:
        return None
    squared_deviations = context.compute_squared_distance(predictions, predictions.mean(axis=0))
    row_variances = squared_deviations.sum(axis=0) / (refit_count - 1)
    mean_variance = context.dataset.get_target_values(probe_indices).average(row_variances)
    pool_variance = mean_variance * (part_count - 1) ** 2 / part_count
    return VarianceEstimate(
        value=float(pool_variance) * len(pool) / row_count,
        decay_exponent=1,
        method=Message("diagnosis-method-jackknife", refit_count=refit_count),
    )


def estimate_variance_by_disjoint_samples(
    context: DiagnosisContext, repeat_count: int
) -> VarianceEstimate | None:
    """Estimate the variance of any model, from refits on disjoint samples of two sizes.

    The squared difference of two such refits is twice the variance at their size. Bootstrap
    samples overlap, and would hide half the variance of a nearest-neighbor model.
    """
    measurements = [_measure_disjoint_variances(context, repeat) for repeat in range(repeat_count)]
    (small_size, small_variance), (large_size, large_variance) = np.nanmean(measurements, axis=0)
    if not np.isfinite(large_variance):
        return None
    # Variance decays as a power of the row count, but barely for a model that memorizes rows.
    loss_ratio = np.nan_to_num(context.result.training_loss / (context.validation_loss or 1))
    exponent = 0.1 + 0.55 * min(loss_ratio, 1)
    if large_size > 1.5 * small_size and min(small_variance, large_variance) > 0:
        log_log_slope = np.log(small_variance / large_variance) / np.log(large_size / small_size)
        measurement_weight = repeat_count / (repeat_count + 1.5)
        measured_exponent = np.clip(log_log_slope, 0, 1.1)
        exponent = measurement_weight * measured_exponent + (1 - measurement_weight) * exponent
    refit_count = repeat_count * (len(_SMALL_SAMPLES) + len(_LARGE_SAMPLES))
    return VarianceEstimate(
        value=float(large_variance * (large_size / len(context.dataset)) ** exponent),
        decay_exponent=exponent,
        method=Message("diagnosis-method-disjoint-samples", refit_count=refit_count),
    )


def _choose_jackknife_part_count(context: DiagnosisContext, parameter_count: int) -> int:
    row_count = len(context.dataset)
    if row_count < min(10 * parameter_count, 500):
        return _MAX_JACKKNIFE_REFITS  # Omitting a fifth of so few rows would destabilize the fit.
    is_cheap = row_count < 1_000 and is_least_squares(context.result.candidate)
    min_count = 2 * _MIN_JACKKNIFE_REFITS if is_cheap else _MIN_JACKKNIFE_REFITS
    part_count = _TARGET_OBSERVATION_COUNT / parameter_count
    return int(np.clip(part_count, min_count, _MAX_JACKKNIFE_REFITS))


def _measure_disjoint_variances(context: DiagnosisContext, repeat: int) -> list[_SampleVariance]:
    """Return the variance of the small samples and of the large ones; NaN with too few blocks."""
    max_rows = max(3 * _MAX_TRAIN_ROWS, len(context.dataset) // 4)
    pool, part_labels = _assign_parts(context, _PART_COUNT, max_rows, repeat)
    if part_labels.max() + 1 < _PART_COUNT:
        return [_SampleVariance(np.nan, np.nan)] * 2
    probes = subsample_training_rows(np.arange(len(pool)), _MAX_DISJOINT_PROBE_ROWS)
    train_masks = [np.isin(part_labels, parts) for parts in (*_SMALL_SAMPLES, *_LARGE_SAMPLES)]
    folds = [Fold(pool[mask], pool[probes]) for mask in train_masks]
    predictions = np.concatenate(context.refit_and_predict([context.result.candidate], folds))
    predictions = context.harden_scores(predictions)
    sample_weight = context.dataset.get_target_values(pool[probes]).sample_weight

    def measure_variance(masks: list[BoolArray], refits: FloatArray) -> _SampleVariance:
        pair_variances = []
        for first, second in combinations(range(len(masks)), 2):
            is_unseen = ~(masks[first] | masks[second])[probes]
            weights = sample_weight * is_unseen
            distances = context.compute_squared_distance(refits[first], refits[second])
            pair_variances.append(distances @ weights / weights.sum() / 2)
        train_size = np.mean([mask.sum() for mask in masks])
        return _SampleVariance(float(train_size), float(np.nanmean(pair_variances)))

    small_count = len(_SMALL_SAMPLES)
    return [
        measure_variance(train_masks[:small_count], predictions[:small_count]),
        measure_variance(train_masks[small_count:], predictions[small_count:]),
    ]


def _assign_parts(
    context: DiagnosisContext, part_count: int, max_rows: int, repeat: int
) -> tuple[IntArray, IntArray]:
    """Return about `max_rows` row indices or fewer, and each one's part. Blocks stay intact."""
    block_count = context.block_codes.max() + 1
    rng = np.random.default_rng(derive_seed(context.seed, _SEED_STREAM.format(repeat=repeat)))
    block_ranks = rng.permutation(block_count)[context.block_codes]
    used_block_count = max(part_count, block_count * max_rows / len(block_ranks))
    row_indices = np.flatnonzero(block_ranks < used_block_count)
    return row_indices, block_ranks[row_indices] % part_count
