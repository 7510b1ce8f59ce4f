"""The workloads of dropins.py, and the fastest alternative implementation of each."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import islice
from time import perf_counter
from types import ModuleType
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import ensemble, linear_model
from sklearn import model_selection as sklearn_ms
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold, LeaveOneOut, ParameterGrid, check_cv, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVC
lazy from cvmatrix.cvmatrix import CVMatrix
lazy from himalaya.kernel_ridge import KernelRidgeCV

from unseen.model_selection import GridSearchCV

MSE = "neg_mean_squared_error"
RIDGE_ALPHAS = np.logspace(-3, 3, 50)
POLYNOMIAL_ALPHAS = np.logspace(-3, 3, 20)
LASSO_ALPHAS = np.logspace(-3, 0, 100)
LOGISTIC_ALPHAS = np.logspace(4, -4, 20)
ENSEMBLE_GRID = {"n_estimators": range(10, 101, 10)}
SVC_GRID = {"C": np.logspace(-2, 2, 10)}
CONVERGED_PARAMS = {"tol": 1e-10, "max_iter": 100_000}
PROBE_CANDIDATE_COUNT = 4


class Alternative(NamedTuple):
    """The fastest implementation outside this package."""

    name: str
    run: Callable[[np.ndarray, np.ndarray], Any]
    target_speedup: float
    work_fraction: float = 1
    """The fraction of the workload that `run` performs."""


class ReferenceTiming(NamedTuple):
    """scikit-learn's time for a whole workload, and how far the drop-in's scores differ."""

    seconds: float
    is_partial: bool
    score_difference: float


@dataclass(frozen=True, eq=False)
class Workload:
    """A grid search. Scores have shape (n_candidates, n_splits)."""

    name: str
    shape: tuple[int, int]
    estimator: Any
    grid: dict[str, Any]
    target_speedup: float
    alternative: Alternative | None = None
    cv: Any = 10
    scoring: str | None = MSE
    converged_params: dict[str, Any] = field(default_factory=dict)
    """The parameters with which scikit-learn's solver gives the reference scores."""

    def with_scale(self, scale: float) -> Self:
        """Above the standard size, trees and kernels, which have five folds, run only the first."""
        row_count, column_count = self.shape
        shape = int(row_count * scale), column_count
        if scale <= 1 or self.cv != 5:
            return replace(self, shape=shape)
        grid = {"C": [0.1, 1]} if "C" in self.grid else self.grid
        first_fold = next(KFold(5).split(np.arange(shape[0])))
        return replace(self, name=f"{self.name}, one fold", shape=shape, grid=grid, cv=[first_fold])

    def make_data(self) -> tuple[np.ndarray, np.ndarray]:
        row_count, column_count = self.shape
        rng = np.random.default_rng(0)
        X = rng.normal(size=self.shape)
        signal = X @ rng.normal(size=column_count) * 2 / np.sqrt(column_count)
        y = signal + X[:, 0] * X[:, 1] + rng.normal(size=row_count)
        return X, (y > 0).astype(int) if is_classifier(self.estimator) else y

    def compute_scores(self, module: ModuleType, X: Any, y: Any) -> np.ndarray:
        if self.grid:
            return self._run_search(module, self.estimator, self.grid, self.cv, X, y)
        scores = module.cross_val_score(self.estimator, X, y, cv=self.cv, scoring=self.scoring)
        return scores[None]

    def time_sklearn(
        self, X: Any, y: Any, scores: np.ndarray, time_limit: float
    ) -> ReferenceTiming:
        """Run a few evenly spaced candidates on one split, then as many as `time_limit` allows."""
        candidates = list(ParameterGrid(self.grid))
        cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))

        def time_subset(candidate_count: int, split_count: int, estimator: Any) -> ReferenceTiming:
            positions = (np.arange(candidate_count) + 0.5) * len(candidates) / candidate_count
            indices = positions.astype(int)
            grid = [
                {name: [value] for name, value in candidates[index].items()} for index in indices
            ]
            splits = list(islice(cv.split(X, y), split_count))
            start_time = perf_counter()
            expected = self._run_search(sklearn_ms, estimator, grid, splits, X, y)
            return ReferenceTiming(
                seconds=(perf_counter() - start_time) * scores.size / expected.size,
                is_partial=expected.size < scores.size,
                score_difference=compute_score_difference(scores[indices, :split_count], expected),
            )

        probe_count = min(len(candidates), PROBE_CANDIDATE_COUNT)
        timing = time_subset(probe_count, 1, self.estimator)
        max_fits = int(scores.size * time_limit / timing.seconds)
        if max_fits >= 2 * probe_count or len(candidates) == 1:
            candidate_count = min(max(max_fits, 1), len(candidates))
            split_count = min(max(max_fits // candidate_count, 1), scores.shape[1])
            timing = time_subset(candidate_count, split_count, self.estimator)
        if not self.converged_params:
            return timing
        converged_estimator = clone(self.estimator).set_params(**self.converged_params)
        converged_timing = time_subset(PROBE_CANDIDATE_COUNT, 1, converged_estimator)
        return timing._replace(score_difference=converged_timing.score_difference)

    def _run_search(
        self, module: ModuleType, estimator: Any, grid: Any, cv: Any, X: Any, y: Any
    ) -> np.ndarray:
        search = module.GridSearchCV(estimator, grid, cv=cv, scoring=self.scoring, refit=False)
        results = search.fit(X, y).cv_results_
        return np.array(
            [results[f"split{index}_test_score"] for index in range(search.n_splits_)]
        ).T


class LearningCurveWorkload(Workload):
    def compute_scores(self, module: ModuleType, X: Any, y: Any, cv: Any = 10) -> np.ndarray:
        _, train_scores, test_scores = module.learning_curve(
            self.estimator, X, y, train_sizes=np.linspace(0.1, 1, 10), cv=cv, scoring=MSE
        )
        return np.vstack([train_scores, test_scores])

    def time_sklearn(
        self, X: Any, y: Any, scores: np.ndarray, time_limit: float
    ) -> ReferenceTiming:
        """Time the first of the ten folds."""
        start_time = perf_counter()
        expected = self.compute_scores(sklearn_ms, X, y, cv=[next(KFold(10).split(X))])
        seconds = 10 * (perf_counter() - start_time)
        return ReferenceTiming(seconds, True, compute_score_difference(scores[:, :1], expected))


class NestedSearchWorkload(Workload):
    def compute_scores(self, module: ModuleType, X: Any, y: Any) -> np.ndarray:
        search = module.GridSearchCV(self.estimator, self.grid, cv=10, scoring=MSE)
        return module.cross_val_score(search, X, y, cv=5, scoring=MSE)

    def time_sklearn(
        self, X: Any, y: Any, scores: np.ndarray, time_limit: float
    ) -> ReferenceTiming:
        """Time part of one inner search. The reference score is a refit of its best candidate."""
        train, test = next(KFold(5).split(X))
        X_train, y_train = X[train], y[train]
        placeholder_scores = np.ones((len(RIDGE_ALPHAS), 10))
        inner_timing = TALL_RIDGE.time_sklearn(X_train, y_train, placeholder_scores, time_limit)
        search = GridSearchCV(self.estimator, self.grid, cv=10, scoring=MSE).fit(X_train, y_train)
        difference = compute_score_difference(scores[0], search.score(X[test], y[test]))
        return ReferenceTiming(5 * inner_timing.seconds, True, difference)


def compute_score_difference(actual: np.ndarray, expected: np.ndarray) -> float:
    """Return the largest absolute difference, relative to the mean absolute score."""
    return float(np.abs(actual - expected).max() / np.abs(expected).mean())


def run_multi_target_ridge(X: np.ndarray, y: np.ndarray) -> None:
    """Fit once for each fold and degree, with a copy of the target for each alpha."""
    for degree in range(1, 5):
        terms = PolynomialFeatures(degree, include_bias=False).fit_transform(X)
        for train, test in KFold(10).split(X):
            model = make_pipeline(StandardScaler(), linear_model.Ridge(POLYNOMIAL_ALPHAS))
            model.fit(terms[train], np.tile(y[train, None], len(POLYNOMIAL_ALPHAS)))
            ((model.predict(terms[test]) - y[test, None]) ** 2).mean(axis=0)


def run_cvmatrix(X: np.ndarray, y: np.ndarray) -> None:
    matrices = CVMatrix(center_X=True, center_Y=True, scale_X=False, scale_Y=False, copy=False)
    matrices.fit(X, y[:, None])
    for _, test in KFold(10).split(X):
        (gram, xty), (X_mean, _, y_mean, _) = matrices.training_XTX_XTY(test)
        eigenvalues, eigenvectors = np.linalg.eigh(gram)
        coefficients = eigenvectors @ (eigenvectors.T @ xty / (eigenvalues[:, None] + RIDGE_ALPHAS))
        predictions = X[test] @ coefficients + (y_mean - X_mean @ coefficients)
        ((predictions - y[test, None]) ** 2).mean(axis=0)


def run_himalaya(X: np.ndarray, y: np.ndarray) -> None:
    KernelRidgeCV(RIDGE_ALPHAS, cv=10, fit_intercept=True).fit(X, y[:, None])


def run_nested_ridge_cv(X: np.ndarray, y: np.ndarray) -> None:
    """Run one of the five outer folds."""
    first_fold = next(KFold(5).split(X))
    cross_val_score(linear_model.RidgeCV(RIDGE_ALPHAS), X, y, cv=[first_fold], scoring=MSE)


RIDGE = linear_model.Ridge()
RIDGE_GRID = {"alpha": RIDGE_ALPHAS}
POLYNOMIAL_RIDGE = Pipeline(
    [
        ("expand", PolynomialFeatures(include_bias=False)),
        ("scale", StandardScaler()),
        ("ridge", RIDGE),
    ]
)
LASSO_CV = linear_model.LassoCV(alphas=LASSO_ALPHAS, cv=10)
ELASTIC_NET_CV = linear_model.ElasticNetCV(alphas=LASSO_ALPHAS, cv=10)
LOGISTIC_CV = linear_model.LogisticRegressionCV(
    alphas=LOGISTIC_ALPHAS, cv=10, scoring="neg_log_loss", refit=False
)

TALL_RIDGE = Workload(
    "Ridge, tall",
    (50_000, 200),
    RIDGE,
    RIDGE_GRID,
    target_speedup=300,
    alternative=Alternative("cvmatrix", run_cvmatrix, target_speedup=2),
)
WORKLOADS = [
    Workload(
        "Polynomial and ridge grid",
        (5_000, 6),
        POLYNOMIAL_RIDGE,
        {"expand__degree": [1, 2, 3, 4], "ridge__alpha": POLYNOMIAL_ALPHAS},
        target_speedup=150,
        alternative=Alternative("multi-target Ridge", run_multi_target_ridge, target_speedup=8),
    ),
    TALL_RIDGE,
    Workload(
        "Ridge, wide",
        (300, 5_000),
        RIDGE,
        RIDGE_GRID,
        target_speedup=140,
        alternative=Alternative("himalaya", run_himalaya, target_speedup=3),
    ),
    Workload("Leave-one-out", (2_000, 50), RIDGE, {}, target_speedup=1_000, cv=LeaveOneOut()),
    Workload(
        "Leave-one-out, scaler",
        (2_000, 50),
        make_pipeline(StandardScaler(), RIDGE),
        {},
        target_speedup=1_000,
        cv=LeaveOneOut(),
    ),
    Workload(
        "Lasso",
        (20_000, 200),
        linear_model.Lasso(),
        {"alpha": LASSO_ALPHAS},
        target_speedup=300,
        alternative=Alternative("LassoCV", LASSO_CV.fit, target_speedup=4),
        converged_params=CONVERGED_PARAMS,
    ),
    Workload(
        "Elastic net",
        (20_000, 200),
        linear_model.ElasticNet(),
        {"alpha": LASSO_ALPHAS},
        target_speedup=300,
        alternative=Alternative("ElasticNetCV", ELASTIC_NET_CV.fit, target_speedup=4),
        converged_params=CONVERGED_PARAMS,
    ),
    Workload(
        "Logistic",
        (20_000, 50),
        linear_model.LogisticRegression(),
        {"alpha": LOGISTIC_ALPHAS},
        target_speedup=16,
        alternative=Alternative("LogisticRegressionCV", LOGISTIC_CV.fit, target_speedup=5),
        scoring="neg_log_loss",
        converged_params=CONVERGED_PARAMS | {"solver": "newton-cholesky"},
    ),
    Workload(
        "Neighbours",
        (5_000, 10),
        KNeighborsRegressor(),
        {"n_neighbors": range(1, 31)},
        target_speedup=20,
    ),
    Workload(
        "Boosting",
        (5_000, 10),
        ensemble.GradientBoostingRegressor(random_state=0),
        ENSEMBLE_GRID,
        target_speedup=5,
        cv=5,
    ),
    Workload(
        "Forest",
        (1_000, 10),
        ensemble.RandomForestRegressor(random_state=0),
        ENSEMBLE_GRID,
        target_speedup=4.5,
        cv=5,
    ),
    Workload("SVC, 20 columns", (2_000, 20), SVC(), SVC_GRID, target_speedup=2, cv=5, scoring=None),
    Workload(
        "SVC, 200 columns", (2_000, 200), SVC(), SVC_GRID, target_speedup=4, cv=5, scoring=None
    ),
    LearningCurveWorkload("Ridge learning curve", (50_000, 200), RIDGE, {}, target_speedup=25),
    NestedSearchWorkload(
        "Nested ridge",
        (50_000, 200),
        RIDGE,
        RIDGE_GRID,
        target_speedup=250,
        alternative=Alternative(
            "RidgeCV inside", run_nested_ridge_cv, target_speedup=30, work_fraction=1 / 5
        ),
    ),
]
