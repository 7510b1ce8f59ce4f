"""Lasso and elastic-net paths, against their optimality conditions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unseen.solvers.lasso import solve_lasso_path, solve_wide_lasso_path


@given(
    seed=st.integers(0, 10**6),
    feature_count=st.sampled_from([3, 12, 70]),
    collinearity=st.sampled_from([0, 0.99]),
    is_elastic_net=st.booleans(),
)
def test_lasso_paths_satisfy_optimality_conditions(
    seed, feature_count, collinearity, is_elastic_net
):
    rng = np.random.default_rng(seed)
    independent = rng.normal(size=(50, feature_count))
    X = (1 - collinearity) * independent + collinearity * rng.normal(size=(50, 1))
    X = (X - X.mean(axis=0)) * rng.uniform(0.1, 10, feature_count)
    y = X[:, 0] + rng.normal(size=50)
    l1 = rng.permutation(np.geomspace(0.02, 500, 18))
    l2 = l1 if is_elastic_net else np.zeros_like(l1)
    for path in (solve_lasso_path(X.T @ X, X.T @ y, l1, l2), solve_wide_lasso_path(X, y, l1, l2)):
        subgradient = (X.T @ (y[:, None] - X @ path) - l2 * path) / l1
        assert np.abs(subgradient).max() < 1 + 1e-3
        assert subgradient[path != 0] == pytest.approx(np.sign(path[path != 0]), abs=1e-3)
