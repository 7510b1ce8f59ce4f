"""scikit-learn's linear regressors, with scalers and polynomials, solved on all folds at once."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import ElasticNet, LinearRegression, Ridge

from unseen._typing import FloatArray, IntArray
from unseen.evaluation.fast_paths import FastPathUnsupportedError, make_cache_key
from unseen.evaluation.fast_paths.base import get_numeric_matrix
from unseen.evaluation.fast_paths.linear import (
    FAST_PATHS,
    PrecisionLimits,
    build_normal_equations,
    check_lasso_path_cost,
    fit_from_moments,
    get_alphas,
    is_wide_problem,
    verify_coordinate_descent,
)
from unseen.evaluation.pipeline_steps import StepList
from unseen.evaluation.shared_statistics.encodings import EncodedTerms
from unseen.evaluation.shared_statistics.supported_pipelines import Expansion, parse_linear_pipeline
from unseen.solvers.blocks import iter_block_batches, make_chunk_slices, split_into_chunks
from unseen.solvers.least_squares.hat_matrix import (
    MIN_LEVERAGE_COMPLEMENT,
    predict_kernel_leave_one_out,
    predict_ridge_leave_one_out,
)
from unseen.solvers.least_squares.moments import Moments
from unseen.solvers.least_squares.polynomial_terms import PolynomialTerms
from unseen.solvers.least_squares.ridge import has_full_rank, solve_kernel_ridge_path

type Splits = Sequence[tuple[IntArray, IntArray]]
type _Terms = PolynomialTerms | EncodedTerms
type _EstimatorsByPath = dict[tuple[Expansion, Hashable], dict[int, Any]]
"""Final estimators by candidate index, for each expansion and setting of the other parameters."""

_MAX_TERMS = 3_000
_MAX_KERNEL_ROWS = 8_000
# Coordinate descent is slower on fewer rows, so it is verified again below this size ratio.
_REVERIFICATION_SIZE_RATIO = 0.7
# A training set up to this size ratio is expected to fail like the earlier ones.
_SIMILAR_SIZE_RATIO = 1.05


@dataclass(frozen=True)
class LinearFit:
    """The candidates of a `SharedLinearSolver`, fitted on one split."""

    evaluate_rows: Callable[[IntArray], FloatArray]
    """Maps row indices to the matrix that `coefficients` multiply."""
    coefficients: FloatArray
    """Shape (n_terms, n_candidates)."""
    intercepts: FloatArray
    """NaN for the candidates that must be refitted."""
    moments: Mapping[str, Moments] | None = None
    """Of the "train" and the "test" rows."""

    def predict(self, row_indices: IntArray) -> FloatArray:
        """Return predictions of shape (n_candidates, n_rows)."""
        chunks = split_into_chunks(row_indices, len(self.coefficients), 256)
        predictions = np.hstack(
            [self.coefficients.T @ self.evaluate_rows(chunk).T for chunk in chunks]
        )
        predictions += self.intercepts[:, None]
        return predictions


@dataclass
class _PathGroup:
    """Estimators that one regularization path solves."""

    expansion: Expansion
    estimators: list[Any]
    candidate_slice: slice
    """Their positions in `SharedLinearSolver.candidate_indices`."""
    failed_sizes: tuple[int, ...] = ()
    """The training sizes at which none was solved, since the last success."""

    def is_expected_to_fail(self, row_count: int) -> bool:
        """Whether another attempt would only add to the cost of refitting."""
        last_sizes = self.failed_sizes[-2:]
        return len(last_sizes) == 2 and row_count <= _SIMILAR_SIZE_RATIO * min(last_sizes)


class SharedLinearSolver:
    """Solves linear pipelines whose terms are all among those of the highest degree.

    The moments of each block of rows are computed once, in O(n_rows * n_terms^2) overall, and
    merged for each split. With `uses_kernel`, one (n_rows, n_rows) kernel is shared instead.

    Attributes
    ----------
    candidate_indices : list of int
        The keys of the estimators, in the order of every result's candidate axis.
    route_name : str
    is_closed_form : bool
        Whether scikit-learn also solves them directly, so that only rounding differs.
    """

    def __init__(
        self,
        terms: _Terms,
        y: FloatArray,
        sample_weight: FloatArray | None,
        estimators_by_path: _EstimatorsByPath,
        uses_kernel: bool,
    ):
        self.terms = terms
        self.y = y
        self.sample_weight = sample_weight
        self.route_name = "shared kernel" if uses_kernel else "shared statistics"
        self.candidate_indices: list[int] = []
        self._groups: list[_PathGroup] = []
        for (expansion, _), estimators in estimators_by_path.items():
            start = len(self.candidate_indices)
            candidate_slice = slice(start, start + len(estimators))
            self._groups.append(_PathGroup(expansion, list(estimators.values()), candidate_slice))
            self.candidate_indices += estimators
        self.is_closed_form = not any(
            isinstance(group.estimators[0], ElasticNet) for group in self._groups
        )
        self._uses_kernel = uses_kernel
        self._limits = PrecisionLimits.from_dtype(terms.dtype)
        self._has_hat_matrix = (
            self.is_closed_form and sample_weight is None and terms.is_fixed and len(y) > 2
        )

    @property
    def leave_one_out_route_name(self) -> str:
        return "closed-form leave-one-out" if self._has_hat_matrix else self.route_name

    def fit_splits(self, splits: Splits) -> Iterator[LinearFit]:
        """Yield the fit on each of `splits`, whose subsets must not repeat a row.

        Raises `FastPathUnsupportedError` if scikit-learn's solver would stop well short.
        """
        train_subsets = (train_indices for train_indices, _ in splits)
        if self._uses_kernel:
            yield from map(self._fit_kernel_ridges, train_subsets)
            return
        evaluate_rows = self.terms.evaluate_rows
        compute_moments = partial(Moments.from_rows, evaluate_rows, self.y, self.sample_weight)
        values_per_block = (self.terms.count_terms(self.terms.degree) + 2) ** 2
        min_verified_size = np.inf
        for blocks, set_pairs in iter_block_batches(splits, len(self.y), values_per_block):
            moments_by_subset = (
                blocks.iter_set_statistics(compute_moments, Moments.merge, sets)
                for sets in set_pairs.T
            )
            for train_moments, test_moments in zip(*moments_by_subset, strict=True):
                verify = train_moments.row_count < _REVERIFICATION_SIZE_RATIO * min_verified_size
                if verify:
                    min_verified_size = train_moments.row_count
                coefficients, intercepts = self._solve_split(
                    train_moments, next(train_subsets), verify
                )
                moments = {"train": train_moments, "test": test_moments}
                yield LinearFit(evaluate_rows, coefficients, intercepts, moments)

    def predict_leave_one_out(self) -> FloatArray:
        """Return shape (n_candidates, n_rows), with NaN where the closed form does not hold."""
        predictions = np.full((len(self.candidate_indices), len(self.y)), np.nan)
        if not self._has_hat_matrix:
            return predictions
        for group in self._groups:
            if not group.estimators[0].fit_intercept:
                continue
            alphas, alpha_indices = np.unique(get_alphas(group.estimators), return_inverse=True)
            if self._uses_kernel:
                values = predict_kernel_leave_one_out(
                    self._kernel, self.y, alphas, self._limits.max_condition
                )
            else:
                values = self._predict_from_hat_matrix(group, alphas)
            predictions[group.candidate_slice] = values[alpha_indices]
        return predictions

    def _predict_from_hat_matrix(self, group: _PathGroup, alphas: FloatArray) -> FloatArray:
        template = group.estimators[0]
        standardize = group.expansion.standardize_terms
        term_count = self.terms.count_terms(group.expansion.degree)
        moments = self._all_row_moments.take_leading_columns(term_count)
        column_indices, scales, gram, _ = build_normal_equations(moments, standardize)
        if not column_indices.size:
            is_solvable = False
        elif isinstance(template, LinearRegression):
            is_solvable = has_full_rank(gram, template.tol / np.sqrt(MIN_LEVERAGE_COMPLEMENT))
        else:
            is_solvable = bool(alphas[0] > 0 or moments.is_varying[:-1].all())
        if not is_solvable or moments.cancellation_ratio > self._limits.max_cancellation:
            return np.full((len(alphas), len(self.y)), np.nan)
        X = self.terms.evaluate_rows(np.arange(len(self.y)))
        if len(column_indices) != X.shape[1]:
            X = X[:, column_indices]
        X_centered = X - moments.mean[column_indices]
        if standardize:
            X_centered /= scales
        max_condition = self._limits.max_condition / 10
        return predict_ridge_leave_one_out(
            X_centered, self.y, gram, alphas, max_condition, standardize
        )

    @cached_property
    def _all_row_moments(self) -> Moments:
        return Moments.from_rows(self.terms.evaluate_rows, self.y, None, np.arange(len(self.y)))

    def _solve_split(
        self, train_moments: Moments, train_indices: IntArray, verify: bool
    ) -> tuple[FloatArray, FloatArray]:
        candidate_count = len(self.candidate_indices)
        row_count = train_moments.row_count
        intercepts = np.full(candidate_count, np.nan)
        fold = self.terms.compute_fold_moments(train_moments, train_indices)
        if fold is None or self.terms.offset > self._limits.max_cancellation:
            return np.full((len(train_moments.mean) - 1, candidate_count), np.nan), intercepts

        coefficients = np.zeros((len(fold.moments.mean) - 1, candidate_count))
        for group in self._groups:
            if group.is_expected_to_fail(row_count):
                continue
            term_count = self.terms.count_terms(group.expansion.degree)
            moments = fold.moments.take_leading_columns(term_count)
            standardize = group.expansion.standardize_terms
            if verify:
                verify_coordinate_descent(group.estimators, moments, standardize)
            group_coefficients, group_intercepts = fit_from_moments(
                group.estimators, moments, self._limits, standardize, fold.is_sparse
            )
            coefficients[:term_count, group.candidate_slice] = group_coefficients
            intercepts[group.candidate_slice] = group_intercepts
            has_failed = np.isnan(group_intercepts).all()
            group.failed_sizes = (*group.failed_sizes, row_count) if has_failed else ()

        if fold.shift is not None:
            # Express the fit in the shared terms instead of the fold's own.
            coefficients = fold.shift.T @ coefficients
            shared_intercepts = train_moments.mean[-1] - train_moments.mean[:-1] @ coefficients
            intercepts = np.where(np.isnan(intercepts), np.nan, shared_intercepts)
        return coefficients, intercepts

    @cached_property
    def _kernel(self) -> FloatArray:
        """The linear kernel of the centred rows, shape (n_rows, n_rows)."""
        X = self.terms.X
        kernel = np.zeros((len(X), len(X)))
        squared_offset = 0.0
        for column_slice in make_chunk_slices(X.shape[1], len(X), 1024):
            columns = X[:, column_slice]
            column_means = columns.mean(axis=0, dtype=np.float64)
            centered_columns = columns - column_means
            kernel += centered_columns @ centered_columns.T
            squared_offset += len(X) * column_means @ column_means
        if not squared_offset < self._limits.max_cancellation**2 * kernel.trace():
            raise FastPathUnsupportedError("fast-path-large-offset")
        return kernel

    def _fit_kernel_ridges(self, train_indices: IntArray) -> LinearFit:
        estimators = [estimator for group in self._groups for estimator in group.estimators]
        alphas, alpha_indices = np.unique(get_alphas(estimators), return_inverse=True)
        kernel_columns = self._kernel[:, train_indices]
        duals, intercepts = solve_kernel_ridge_path(
            kernel_columns[train_indices], self.y[train_indices], alphas, self._limits.max_condition
        )
        return LinearFit(
            kernel_columns.__getitem__, duals[:, alpha_indices], intercepts[alpha_indices]
        )


class _SolverKey(NamedTuple):
    """Pipelines with equal keys share one solver."""

    encoding_key: Hashable
    uses_kernel: bool
    is_lasso: bool
    """Lassos are kept apart, because their verification may still fail."""
    standardize_inputs: bool
    interaction_only: bool


def build_linear_solvers(
    step_lists: Mapping[int, StepList], X: Any, y: FloatArray, sample_weight: FloatArray | None
) -> list[SharedLinearSolver]:
    """Return solvers for those of `step_lists` that can share statistics. `y` must be finite."""
    paths_by_solver: dict[_SolverKey, _EstimatorsByPath] = defaultdict(lambda: defaultdict(dict))
    encodings: dict[Hashable, list[Any]] = {}
    get_matrix: Callable[[], Any] = cache(partial(get_numeric_matrix, X))
    for index, steps in step_lists.items():
        parsed_pipeline = parse_linear_pipeline(steps)
        if parsed_pipeline is None:
            continue
        encoding_steps, expansion = parsed_pipeline
        estimator = steps[-1]
        # Weights reach the model but no transformer, which would need unweighted moments too.
        learns_statistics = (
            encoding_steps or expansion.standardize_terms or expansion.standardize_inputs
        )
        if sample_weight is not None and learns_statistics:
            continue
        uses_kernel = False
        if not encoding_steps:
            matrix = get_matrix()
            if matrix is None or not _is_supported_expansion(
                estimator, expansion, matrix, sample_weight
            ):
                continue
            uses_kernel = is_wide_problem(estimator, len(y), expansion.count_terms(matrix.shape[1]))
        solver_key = _SolverKey(
            encoding_key=make_cache_key(encoding_steps),
            uses_kernel=uses_kernel,
            is_lasso=isinstance(estimator, ElasticNet),
            standardize_inputs=expansion.standardize_inputs,
            interaction_only=expansion.interaction_only,
        )
        encodings[solver_key.encoding_key] = encoding_steps
        path_key = make_cache_key(estimator, FAST_PATHS[type(estimator)].path_parameters)
        paths_by_solver[solver_key][expansion, path_key][index] = estimator

    solvers = []
    for key, estimators_by_path in paths_by_solver.items():
        with suppress(FastPathUnsupportedError):
            terms: _Terms
            if encoding_steps := encodings[key.encoding_key]:
                terms = EncodedTerms(encoding_steps, X)
            else:
                degree = max(expansion.degree for expansion, _ in estimators_by_path)
                terms = PolynomialTerms(
                    get_matrix(), degree, key.interaction_only, key.standardize_inputs
                )
            _check_problem_size(terms, estimators_by_path, len(y), key.uses_kernel)
            solvers.append(
                SharedLinearSolver(terms, y, sample_weight, estimators_by_path, key.uses_kernel)
            )
    return solvers


def _is_supported_expansion(
    estimator: Any, expansion: Expansion, X: FloatArray, sample_weight: FloatArray | None
) -> bool:
    standardizes_twice = expansion.standardize_inputs and expansion.standardize_terms
    if standardizes_twice and not np.ptp(X, axis=0).all():
        return False  # The second scaler would magnify the first's rounding of a constant column.
    term_count = expansion.count_terms(X.shape[1])
    if not is_wide_problem(estimator, len(X), term_count):
        return term_count <= _MAX_TERMS
    is_plain_ridge = type(estimator) is Ridge and estimator.fit_intercept and estimator.alpha > 0
    has_plain_input = expansion == Expansion() and sample_weight is None
    return is_plain_ridge and has_plain_input and len(X) <= _MAX_KERNEL_ROWS


def _check_problem_size(
    terms: _Terms, estimators_by_path: _EstimatorsByPath, row_count: int, uses_kernel: bool
) -> None:
    for (expansion, _), estimators in estimators_by_path.items():
        term_count = terms.count_terms(expansion.degree)
        template = next(iter(estimators.values()))
        is_too_wide = term_count > _MAX_TERMS or is_wide_problem(template, row_count, term_count)
        if is_too_wide and not uses_kernel:
            raise FastPathUnsupportedError("fast-path-too-many-terms")
        if isinstance(template, ElasticNet):
            check_lasso_path_cost(len(estimators), row_count, term_count)
