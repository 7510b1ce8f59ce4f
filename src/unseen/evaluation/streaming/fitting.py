"""The coefficients of every linear candidate in every fold, from all its streamed rows."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.estimators import Encoder, PolynomialRegression, Thresholded
from unseen.evaluation.candidate import Steps
from unseen.evaluation.fast_paths.logistic import get_alpha
from unseen.evaluation.least_squares import UNDETERMINED, collect_alphas_by_degree
from unseen.evaluation.streaming.logistic import LogisticSetting, fit_streamed_logistic
from unseen.evaluation.streaming.passes import PassExecutor
from unseen.evaluation.streaming.scan import TrainingScan
from unseen.evaluation.streaming.statistics import StatisticsRequest, StreamedStatistics
from unseen.messages import Message
from unseen.solvers.lasso import solve_lasso_path
from unseen.solvers.least_squares.basis import Basis
from unseen.solvers.least_squares.encoding import ColumnStatistics
from unseen.solvers.least_squares.polynomial import EncodedRows, find_unsolved_degrees
from unseen.solvers.stepwise import Subset

type _Outcome = FloatArray | str
"""Coefficients on the basis, or the reason why the fit failed."""

_BYTES_PER_FLOAT = 8


@dataclass(frozen=True)
class LinearModelSpec:
    """A model that is linear in the columns of a basis.

    Attributes
    ----------
    estimator : estimator
        The unfitted final step, which holds the penalty.
    degree : int
    subsets : tuple of Subset, optional
        The features that it may use in each fit. By default, all of them.
    """

    estimator: Any
    degree: int
    subsets: tuple[Subset, ...] | None = None

    @classmethod
    def from_steps(cls, steps: Steps) -> Self | None:
        """Return the specification of a pipeline, or None if it cannot be fitted from a stream."""
        *transformers, estimator = (step for _, step in steps)
        if isinstance(estimator, Thresholded):
            estimator = estimator.estimator
        if not transformers:
            if type(estimator) in (PolynomialRegression, DummyClassifier, DummyRegressor):
                return cls(estimator, getattr(estimator, "degree", 0))
            return None
        encoder = transformers[0]
        has_plain_encoder = (
            len(transformers) == 1 and type(encoder) is Encoder and not encoder.strongest
        )
        if has_plain_encoder and type(estimator) in (Lasso, ElasticNet, LogisticRegression):
            return cls(estimator, encoder.degree)
        return None


@dataclass
class StreamedFits:
    """The result of `StreamingFitter.fit`.

    Attributes
    ----------
    coefficients : ndarray of shape (n_folds + 1, n_models, n_outputs, basis.size)
        The last fit is on all the development rows.
    failures : dict
        By model index, the reason why a fit failed.
    """

    coefficients: FloatArray
    failures: dict[int, str] = field(default_factory=dict)


def predict_from_basis(
    coefficients: FloatArray, values: FloatArray, is_classification: bool
) -> FloatArray:
    """Predict with several linear models.

    Parameters
    ----------
    coefficients : ndarray of shape (n_models, n_outputs, basis.size)
    values : ndarray of shape (n_rows, basis.size)
    is_classification : bool

    Returns
    -------
    ndarray of shape (n_models, n_rows), or probabilities of shape (n_models, n_rows, n_classes)
    """
    outputs = coefficients.reshape(-1, values.shape[1]) @ values.T
    if not is_classification:
        return outputs
    logits = outputs.reshape(*coefficients.shape[:2], -1)
    if logits.shape[1] == 1:
        logits = np.concatenate([np.zeros_like(logits), logits], axis=1)
    return softmax(logits, axis=1).swapaxes(1, 2)


class StreamingFitter:
    """Fits linear models to a streamed table. Constructing it runs the statistics pass.

    Parameters
    ----------
    passes : PassExecutor
    scan : TrainingScan
    sample : EncodedRows
        Some of the development rows.
    sample_cells : ndarray of shape (n_sample_rows,)
        The cell of each row of `sample`.
    degree : int
        The highest degree of any model.
    max_bytes : float
        If one Gram matrix per cell would take more, there is only one per segment.

    Attributes
    ----------
    statistics : StreamedStatistics
    basis : Basis
    notes : list of Message
        Warnings from the calls of `fit`.
    """

    def __init__(
        self,
        passes: PassExecutor,
        scan: TrainingScan,
        sample: EncodedRows,
        sample_cells: IntArray,
        degree: int,
        max_bytes: float,
    ):
        sample_statistics = sample.compute_column_statistics()
        sample_basis = Basis.from_statistics(sample_statistics, scan.level_counts, degree)
        gram_bytes = _BYTES_PER_FLOAT * (sample_basis.size + 1) ** 2
        request = StatisticsRequest(
            scan=scan,
            basis=sample_basis,
            offset=float(np.median(sample.y)),
            has_cell_grams=gram_bytes * len(scan.fold_rule.validation_folds) <= max_bytes,
        )
        self.scan = scan
        self.sample = sample
        self.sample_cells = sample_cells
        self.statistics = StreamedStatistics(passes, request)
        self.basis = self.statistics.request.basis
        self.problem = self.statistics.request.build_problem(sample)
        self.notes: list[str] = []

    def fit(
        self, models: Sequence[LinearModelSpec], has_time: Callable[[], bool] = lambda: True
    ) -> StreamedFits:
        """Fit `models` in every fold and on all rows. Logistic fits stop once not `has_time()`."""
        classes = self.scan.classes
        output_count = len(classes) if classes and len(classes) > 2 else 1
        fit_count = len(self.scan.fold_rule.fit_masks)
        fits = StreamedFits(np.zeros((fit_count, len(models), output_count, self.basis.size)))
        if classes:
            settings = list(map(_get_logistic_setting, models))
            note = fit_streamed_logistic(
                self.statistics, self.sample, settings, fits.coefficients, has_time
            )
            if note:
                self.notes.append(note)
        else:
            for fit_index in range(fit_count):
                self._fit_regressors(models, fit_index, fits)
        return fits

    def _fit_regressors(
        self, models: Sequence[LinearModelSpec], fit_index: int, fits: StreamedFits
    ) -> None:
        cell_mask = self.scan.fold_rule.fit_masks[fit_index]
        gram = self.statistics.sum_grams(cell_mask)
        all_statistics = self.statistics.merge_column_statistics(cell_mask)
        groups: dict[tuple[type, Subset | None], list[int]] = defaultdict(list)
        for index, model in enumerate(models):
            subset = model.subsets[fit_index] if model.subsets else None
            groups[type(model.estimator), subset].append(index)
        for (estimator_type, subset), indices in groups.items():
            group = [models[index] for index in indices]
            statistics = self._restrict_statistics(all_statistics, subset)
            outcomes: list[_Outcome]
            if estimator_type is DummyRegressor:
                outcomes = [self._fit_sample_median(cell_mask)] * len(group)
            elif estimator_type is PolynomialRegression:
                outcomes = self._solve_ridges(group, cell_mask, gram, statistics)
            else:
                outcomes = self._solve_elastic_nets(group, gram, statistics)
            for index, outcome in zip(indices, outcomes, strict=True):
                if isinstance(outcome, str):
                    fits.failures.setdefault(index, outcome)
                else:
                    fits.coefficients[fit_index, index, 0] = outcome

    def _solve_ridges(
        self,
        models: list[LinearModelSpec],
        cell_mask: BoolArray,
        gram: FloatArray,
        statistics: ColumnStatistics,
    ) -> list[_Outcome]:
        alphas_by_degree = collect_alphas_by_degree([model.estimator for model in models])
        fits = self.problem.solve_from_gram(gram, statistics, alphas_by_degree)
        paths = fits.coefficients
        if unsolved := find_unsolved_degrees(alphas_by_degree, fits):
            factor = self.statistics.merge_factors(cell_mask)
            fits = self.problem.solve_from_factor(factor, statistics, unsolved)
            paths = paths | fits.coefficients

        def get_outcome(degree: int, alpha: float) -> _Outcome:
            if degree not in paths:
                return Message("streamed-terms-collinear")
            if alpha == 0 and degree in fits.undetermined:
                return UNDETERMINED
            return paths[degree][:, np.searchsorted(alphas_by_degree[degree], alpha)]

        return [get_outcome(model.degree, model.estimator.alpha) for model in models]

    def _solve_elastic_nets(
        self, models: list[LinearModelSpec], gram: FloatArray, statistics: ColumnStatistics
    ) -> list[_Outcome]:
        terms, scatter, xty = self.problem.build_normal_equations(gram, statistics)
        outcomes: dict[int, _Outcome] = {}
        for degree in {model.degree for model in models}:
            indices = [index for index, model in enumerate(models) if model.degree == degree]
            estimators = [models[index].estimator for index in indices]
            alphas = np.array([estimator.alpha for estimator in estimators]) * terms.total_weight
            l1_ratios = np.array([estimator.l1_ratio for estimator in estimators])
            size = terms.count_terms(degree)
            path: FloatArray = np.zeros((0, len(indices)))
            if size:
                path = solve_lasso_path(
                    scatter[:size, :size], xty[:size], alphas * l1_ratios, alphas * (1 - l1_ratios)
                )
            for index, solution in zip(indices, terms.convert_to_basis(path).T, strict=True):
                is_solved = np.isfinite(solution).all()
                outcomes[index] = solution if is_solved else Message("streamed-terms-collinear")
        return [outcomes[index] for index in range(len(models))]

    def _fit_sample_median(self, cell_mask: BoolArray) -> FloatArray:
        """Fit the median on the sample's training rows, because medians do not merge."""
        rows = self.sample.take_rows(np.flatnonzero(cell_mask[self.sample_cells]))
        model = DummyRegressor(strategy="median").fit(rows.X, rows.y, rows.sample_weight)
        coefficients = np.zeros(self.basis.size)
        coefficients[0] = model.constant_.item()
        return coefficients

    def _restrict_statistics(
        self, statistics: ColumnStatistics, subset: Subset | None
    ) -> ColumnStatistics:
        """Make the features outside `subset` appear constant, which removes their terms."""
        if subset is None:
            return statistics
        cardinalities = self.basis.cardinalities
        is_selected = np.isin(np.arange(len(cardinalities)), subset)
        numeric_mask = is_selected[cardinalities == 0]
        categorical_mask = is_selected[cardinalities > 0]
        category_frequencies = tuple(
            frequencies if is_kept else np.zeros_like(frequencies)
            for frequencies, is_kept in zip(
                statistics.category_frequencies, categorical_mask, strict=True
            )
        )
        observed_counts = np.where(numeric_mask, statistics.observed_counts, statistics.row_count)
        return replace(
            statistics,
            observed_counts=observed_counts,
            maximum=np.where(numeric_mask, statistics.maximum, statistics.minimum),
            has_interior_value=statistics.has_interior_value & numeric_mask,
            category_frequencies=category_frequencies,
        )


def _get_logistic_setting(model: LinearModelSpec) -> LogisticSetting:
    # The baseline has only an intercept, so its penalty has no effect.
    is_logistic = type(model.estimator) is LogisticRegression
    return LogisticSetting(model.degree, get_alpha(model.estimator) if is_logistic else 1.0)
