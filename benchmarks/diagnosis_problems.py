"""Simulated problems with a known true function, each with a model to diagnose."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from lightgbm import LGBMRegressor
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor


@dataclass(frozen=True)
class Distribution:
    column_count: int
    true_function: Callable[[np.ndarray], np.ndarray]
    noise_std: float | None
    """None for binary classification, in which `true_function` gives the log-odds."""
    structure: Literal["none", "group", "time"] = "none"

    @property
    def is_classification(self) -> bool:
        return self.noise_std is None

    def compute_conditional_mean(self, X: np.ndarray) -> np.ndarray:
        values = self.true_function(X)
        return expit(values) if self.is_classification else values

    def draw_sample(
        self, row_count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        """Return X, y, and the `group` or `time` keyword for `unseen.select`."""
        X = rng.uniform(-1, 1, (row_count, self.column_count))
        noise = rng.normal(size=row_count)
        roles = {}
        if self.structure == "group":
            groups = np.arange(row_count) // 5
            roles["group"] = groups
            X = 0.7 * X[groups] + 0.3 * X[::-1]
            noise = (noise + rng.normal(size=row_count)[groups]) / 2**0.5
        elif self.structure == "time":
            roles["time"] = np.arange(row_count)
            noise = np.convolve(noise, np.ones(4) / 2, "same")
        mean = self.compute_conditional_mean(X)
        if self.noise_std is None:
            return X, (rng.random(row_count) < mean).astype(int), roles
        return X, mean + self.noise_std * noise, roles


@dataclass(frozen=True)
class Problem:
    name: str
    distribution: Distribution
    row_count: int
    options: dict[str, Any] = field(default_factory=dict)


def _evaluate_saturating(X: np.ndarray) -> np.ndarray:
    return 85 - 60 * np.exp(-(4 + 3.5 * X[:, 0]) / 2.2)


def _evaluate_nonlinear(X: np.ndarray) -> np.ndarray:
    return 2 * np.sin(3 * X[:, 0]) + 3 * X[:, 0] * X[:, 1] + 2 * X[:, 2] ** 2


def _evaluate_linear(X: np.ndarray) -> np.ndarray:
    return X[:, :4] @ [2, -1.5, 1, 1]


def _evaluate_radial(X: np.ndarray) -> np.ndarray:
    return 9 * (0.6 - X[:, 0] ** 2 - X[:, 1] ** 2)


def _evaluate_zero(X: np.ndarray) -> np.ndarray:
    return np.zeros(len(X))


def _use_degree(degree: int) -> dict[str, Any]:
    return {"models": ["polynomial"], "degrees": [degree]}


def _use_estimator(estimator: Any) -> dict[str, Any]:
    return {"models": {"model": estimator}}


SATURATING = Distribution(1, _evaluate_saturating, 5)
NONLINEAR = Distribution(4, _evaluate_nonlinear, 1)
LINEAR = Distribution(6, _evaluate_linear, 1)
NOISE = Distribution(5, _evaluate_zero, 1)
RADIAL_CLASSES = Distribution(3, _evaluate_radial, None)
LINEAR_CLASSES = Distribution(5, _evaluate_linear, None)
RANDOM_CLASSES = Distribution(5, _evaluate_zero, None)
LINEAR_IN_TIME = Distribution(6, _evaluate_linear, 1, "time")
LINEAR_FAMILIES = {"models": ["polynomial", "ridge"]}
SMALL_BOOSTER = LGBMRegressor(num_leaves=4, n_estimators=50, n_jobs=1, verbose=-1)

PROBLEMS = [
    Problem("saturating, degree 1", SATURATING, 200, _use_degree(1)),
    Problem("saturating, degree 9", SATURATING, 14, _use_degree(9)),
    Problem("saturating, degree 3", SATURATING, 200, _use_degree(3)),
    Problem("saturating, selected degree", SATURATING, 60, LINEAR_FAMILIES),
    Problem("linear, least squares", LINEAR, 300, _use_estimator(LinearRegression())),
    Problem("linear, 40 columns", Distribution(40, _evaluate_linear, 1), 70, _use_degree(1)),
    Problem("linear, large penalty", LINEAR, 300, _use_estimator(Ridge(alpha=500))),
    Problem("linear, full tree", LINEAR, 300, _use_estimator(DecisionTreeRegressor())),
    Problem("linear, 1 neighbor", LINEAR, 300, _use_estimator(KNeighborsRegressor(1))),
    Problem("nonlinear, degree 1", NONLINEAR, 400, _use_degree(1)),
    Problem(
        "nonlinear, depth 2", NONLINEAR, 400, _use_estimator(DecisionTreeRegressor(max_depth=2))
    ),
    Problem("nonlinear, SVM", NONLINEAR, 500, _use_estimator(SVR(C=3))),
    Problem("saturating, boosting", SATURATING, 400, _use_estimator(SMALL_BOOSTER)),
    Problem("noise, linear families", NOISE, 200, LINEAR_FAMILIES),
    Problem("noise, 30 rows", NOISE, 30, LINEAR_FAMILIES),
    Problem("noise, full tree", NOISE, 200, _use_estimator(DecisionTreeRegressor())),
    Problem("radial classes, logistic", RADIAL_CLASSES, 300, _use_estimator(LogisticRegression())),
    Problem("linear classes, logistic", LINEAR_CLASSES, 400, _use_estimator(LogisticRegression())),
    Problem("linear classes, tree", LINEAR_CLASSES, 400, _use_estimator(DecisionTreeClassifier())),
    Problem("radial classes, 15-NN", RADIAL_CLASSES, 400, _use_estimator(KNeighborsClassifier(15))),
    Problem("random classes, logistic", RANDOM_CLASSES, 200, _use_estimator(LogisticRegression())),
    Problem(
        "groups, saturating", Distribution(1, _evaluate_saturating, 3, "group"), 300, _use_degree(1)
    ),
    Problem("groups, linear", Distribution(6, _evaluate_linear, 1, "group"), 400, _use_degree(1)),
    Problem("groups, noise", Distribution(5, _evaluate_zero, 1, "group"), 300, LINEAR_FAMILIES),
    Problem(
        "time, saturating", Distribution(1, _evaluate_saturating, 5, "time"), 400, _use_degree(1)
    ),
    Problem("time, linear", LINEAR_IN_TIME, 400, _use_degree(1)),
    Problem("time, full tree", LINEAR_IN_TIME, 400, _use_estimator(DecisionTreeRegressor())),
]
