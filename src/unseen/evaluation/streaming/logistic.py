"""Logistic regressions of every fold and penalty, with one pass over the table per iteration.

The sample gives the initial point and the Hessian, and all the rows give the gradient. The solution
is therefore that of all the rows, and each pass gains about two digits.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from unseen._typing import FloatArray, IntArray
from unseen.data.streaming.partitions import Partition
from unseen.evaluation.streaming.statistics import StatisticsRequest, StreamedStatistics
from unseen.messages import Message
from unseen.solvers.least_squares.polynomial import EncodedRows
from unseen.solvers.logistic.path import solve_logistic_path

# Applies to the next step's effect on a typical row's logit. That step is then taken too.
_TOLERANCE = 1e-7
_MAX_PASSES = 60
_MAX_SAMPLE_ELEMENTS = 5_000_000


class LogisticSetting(NamedTuple):
    """The hyperparameters of one model. `penalty` is 1 / C."""

    degree: int
    penalty: float


class _FoldDesign(NamedTuple):
    """One fold's constant and standardized terms at one degree: m columns in all.

    Attributes
    ----------
    to_basis : ndarray of shape (basis.size, m)
    from_basis : ndarray of shape (m, basis.size)
    mean_squares : ndarray of shape (m,)
        Over all the training rows.
    unsampled_squares : ndarray of shape (m,)
        The part of `mean_squares` that the sample lacks, where that is over half.
    total_weight : float
    """

    to_basis: FloatArray
    from_basis: FloatArray
    mean_squares: FloatArray
    unsampled_squares: FloatArray
    total_weight: float


@dataclass
class _BfgsOptimizer:
    """The state of one fold and penalty. `point` and `step` have shape (n_outputs, m)."""

    design: _FoldDesign
    ridge: FloatArray
    inverse_hessian: FloatArray
    point: FloatArray
    step: FloatArray
    gradient: FloatArray | None = None

    @property
    def accepted_coefficients(self) -> FloatArray:
        """The last accepted point, on the basis."""
        return self.point @ self.design.to_basis.T

    @property
    def trial_coefficients(self) -> FloatArray:
        """The point to evaluate next, on the basis."""
        return (self.point + self.step) @ self.design.to_basis.T

    @property
    def has_converged(self) -> bool:
        return bool(np.linalg.norm(self.step * np.sqrt(self.design.mean_squares)) <= _TOLERANCE)

    def update_step(self, loss_gradient: FloatArray) -> None:
        """Accept or shorten the step, given the unpenalized gradient at `trial_coefficients`."""
        trial = self.point + self.step
        step = self.step.ravel()
        gradient = (loss_gradient @ self.design.to_basis + self.ridge * trial).ravel()
        if self.gradient is not None:
            gradient_change = gradient - self.gradient
            secant_curvature = step @ gradient_change
            if secant_curvature > 0:
                predicted_step = self.inverse_hessian @ gradient_change
                step_factor = 1 + gradient_change @ predicted_step / secant_curvature
                half_update = np.outer(step, step_factor * step / 2 - predicted_step)
                self.inverse_hessian += (half_update + half_update.T) / secant_curvature
            initial_slope = self.gradient @ step
            if gradient @ step > -0.5 * initial_slope:  # The step overshot the minimum.
                self.step = self.step * min(0.5, float(-initial_slope / secant_curvature))
                return
        self.point = trial
        self.gradient = gradient
        self.step = -(self.inverse_hessian @ gradient).reshape(trial.shape)


def fit_streamed_logistic(
    statistics: StreamedStatistics,
    sample: EncodedRows,
    settings: Sequence[LogisticSetting],
    coefficients: FloatArray,
    has_time: Callable[[], bool],
) -> Message | None:
    """Fit every setting in every fold. A pass costs O(n p n_outputs) per unconverged fit.

    Parameters
    ----------
    statistics : StreamedStatistics
    sample : EncodedRows
        Some of the development rows.
    settings : sequence of LogisticSetting
    coefficients : ndarray of shape (n_fits, n_settings, n_outputs, basis.size)
        Receives the result.
    has_time : callable
        Checked after each pass.

    Returns
    -------
    Message or None
        A note, if some fits stopped before they converged.
    """
    optimizers = _initialize_optimizers(statistics, sample, settings)
    for pass_number in range(1, _MAX_PASSES + 1):
        fit_indices = np.array([fit_index for fit_index, _ in optimizers])
        trials = np.array([optimizer.trial_coefficients for optimizer in optimizers.values()])
        gradients = statistics.passes.sum_partitions(
            f"logistic {pass_number}",
            _compute_partition_gradients,
            (statistics.request, fit_indices, trials),
        )
        for (key, optimizer), gradient in zip(list(optimizers.items()), gradients, strict=True):
            optimizer.update_step(gradient)
            coefficients[key] = optimizer.trial_coefficients
            if optimizer.has_converged:
                del optimizers[key]
        if not optimizers:
            return None
        if not has_time():
            break
    for key, optimizer in optimizers.items():
        coefficients[key] = optimizer.accepted_coefficients
    return Message(
        "streamed-logistic-not-converged", count=len(optimizers), is_out_of_time=not has_time()
    )


def _initialize_optimizers(
    statistics: StreamedStatistics, sample: EncodedRows, settings: Sequence[LogisticSetting]
) -> dict[tuple[int, int], _BfgsOptimizer]:
    """Return an optimizer for each (fit index, setting index), started from the sample's fit."""
    request = statistics.request
    problem = request.build_problem(sample)
    subsample = _subsample_rows(sample, request.basis.size)
    values = request.basis.evaluate_rows(subsample.X)
    weights = subsample.get_weights_or_ones()
    weights = weights / weights.sum()
    second_moments = _compute_weighted_gram(values, weights)
    fold_equations = [
        problem.build_normal_equations(
            statistics.sum_grams(cell_mask), statistics.merge_column_statistics(cell_mask)
        )
        for cell_mask in request.scan.fold_rule.fit_masks
    ]
    optimizers = {}
    for degree in {setting.degree for setting in settings}:
        indices = [index for index, setting in enumerate(settings) if setting.degree == degree]
        penalties = np.array([settings[index].penalty for index in indices])
        designs = [
            _build_fold_design(
                terms.build_basis_map(degree), scatter, terms.total_weight, second_moments
            )
            for terms, scatter, _ in fold_equations
        ]
        full_design = designs[-1]
        sample_coefficients, intercepts = solve_logistic_path(
            (values @ full_design.to_basis)[:, 1:],
            subsample.y.astype(np.intp),
            weights,
            penalties / full_design.total_weight,
        )
        solutions = np.concatenate([intercepts[..., None], sample_coefficients], axis=2)
        starts = np.nan_to_num(solutions) @ full_design.to_basis.T
        for index, penalty, start in zip(indices, penalties, starts, strict=True):
            hessian_blocks = _compute_hessian_blocks(start, values, weights)
            for fit_index, design in enumerate(designs):
                optimizer = _build_optimizer(design, start, penalty, hessian_blocks)
                optimizers[fit_index, index] = optimizer
    return optimizers


def _subsample_rows(sample: EncodedRows, basis_size: int) -> EncodedRows:
    """Return evenly spaced rows within the memory limit, and the first row of every class."""
    row_count = len(sample.y)
    stride = row_count * basis_size // _MAX_SAMPLE_ELEMENTS + 1
    _, first_class_rows = np.unique(sample.y, return_index=True)
    return sample.take_rows(np.union1d(np.arange(0, row_count, stride), first_class_rows))


def _build_fold_design(
    to_basis: FloatArray, scatter: FloatArray, total_weight: float, second_moments: FloatArray
) -> _FoldDesign:
    term_count = to_basis.shape[1] - 1
    mean_squares = np.append(1, scatter.diagonal()[:term_count] / total_weight)
    sampled_squares = np.einsum("ij,ij->j", to_basis, second_moments @ to_basis)
    is_undersampled = sampled_squares < mean_squares / 2
    return _FoldDesign(
        to_basis=to_basis,
        from_basis=np.linalg.pinv(to_basis),
        mean_squares=mean_squares,
        unsampled_squares=np.where(is_undersampled, mean_squares - sampled_squares, 0),
        total_weight=total_weight,
    )


def _build_optimizer(
    design: _FoldDesign, start: FloatArray, penalty: float, hessian_blocks: list[list[FloatArray]]
) -> _BfgsOptimizer:
    to_basis = design.to_basis
    size = to_basis.shape[1]
    output_count = len(start)
    hessian = np.block([[to_basis.T @ block @ to_basis for block in row] for row in hessian_blocks])
    # A term that the sample underrepresents, such as a rare category, gets the mean curvature.
    mean_curvature = np.array([[block[0, 0] for block in row] for row in hessian_blocks])
    unsampled_hessian = np.kron(mean_curvature, np.diag(design.unsampled_squares))
    hessian = design.total_weight * (hessian + unsampled_hessian)
    ridge = np.append(0, np.full(size - 1, penalty))
    hessian += np.diag(np.tile(ridge, output_count))
    if output_count > 1:
        # Shifting all the intercepts together is a null direction, so give it curvature.
        hessian[::size, ::size] += design.total_weight
    point = start @ design.from_basis.T
    return _BfgsOptimizer(
        design=design,
        ridge=ridge,
        inverse_hessian=np.linalg.pinv(hessian, hermitian=True),
        point=point,
        step=np.zeros_like(point),
    )


def _compute_output_probabilities(logits: FloatArray) -> FloatArray:
    """Apply the inverse link to `logits` of shape (..., n_outputs, n_rows)."""
    return expit(logits) if logits.shape[-2] == 1 else softmax(logits, axis=-2)


def _compute_weighted_gram(values: FloatArray, weights: FloatArray) -> FloatArray:
    return values.T @ (values * weights[:, None])


def _compute_hessian_blocks(
    coefficients: FloatArray, values: FloatArray, weights: FloatArray
) -> list[list[FloatArray]]:
    """Return the Hessian of the mean loss on the basis, with one block per pair of outputs."""
    probabilities = _compute_output_probabilities(coefficients @ values.T)

    def compute_block(first: int, second: int) -> FloatArray:
        curvature = weights * probabilities[first] * ((first == second) - probabilities[second])
        return _compute_weighted_gram(values, curvature)

    outputs = range(len(probabilities))
    return [[compute_block(first, second) for second in outputs] for first in outputs]


def _compute_partition_gradients(
    shared: tuple[StatisticsRequest, IntArray, FloatArray], partition: Partition
) -> FloatArray:
    """Return each trial's gradient over its training rows in one partition, shaped like it."""
    request, fit_indices, trials = shared
    _, output_count, basis_size = trials.shape
    # The single output of a binary model is the logit of class 1.
    output_classes = np.array([[1]]) if output_count == 1 else np.arange(output_count)[:, None]
    gradients = np.zeros_like(trials)
    for batch in request.scan.iter_segments(partition):
        is_training = request.scan.fold_rule.fit_masks[fit_indices, batch.cells[0]]
        trial_indices = np.flatnonzero(is_training)
        if not trial_indices.size:
            continue
        coefficients = trials[trial_indices].reshape(-1, basis_size)
        for chunk in batch.iter_chunks(max(basis_size, len(coefficients))):
            values = request.basis.evaluate_rows(chunk.data.X)
            logits = (coefficients @ values.T).reshape(len(trial_indices), output_count, -1)
            residuals = _compute_output_probabilities(logits)
            residuals -= chunk.data.y == output_classes
            if chunk.data.sample_weight is not None:
                residuals *= chunk.data.sample_weight
            chunk_gradients = residuals.reshape(len(coefficients), -1) @ values
            gradients[trial_indices] += chunk_gradients.reshape(-1, output_count, basis_size)
    return gradients
