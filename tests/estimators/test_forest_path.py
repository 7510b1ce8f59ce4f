"""The forest evaluates any `min_split` from fully grown trees."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.tree import ExtraTreeRegressor

from unseen.estimators import ForestRegressor


@given(st.integers(0, 10**6), st.sampled_from([2, 5, 20, 100]))
def test_min_split_prediction_matches_truncated_decision_paths(seed, min_split):
    rng = np.random.default_rng(seed)
    X, X_new = rng.normal(size=(2, 60, 3))
    y = X[:, 0] + rng.normal(size=60)
    sample_weight = rng.uniform(0.5, 2, 60)
    random_state = np.random.RandomState(seed)
    tree_predictions = []
    for _ in range(3):
        tree = ExtraTreeRegressor(max_features=0.6, random_state=random_state)
        nodes = tree.fit(X, (y - y.mean()) / y.std(), sample_weight).tree_
        paths = [np.flatnonzero(row) for row in tree.decision_path(X_new).toarray()]
        stop_nodes = [path[np.argmax(nodes.n_node_samples[path] < min_split)] for path in paths]
        tree_predictions.append(nodes.value[stop_nodes, 0, 0] * y.std() + y.mean())
    forest = ForestRegressor(min_split, trees=3, seed=seed).fit(X, y, sample_weight)
    assert_allclose(forest.predict(X_new), np.mean(tree_predictions, axis=0), atol=1e-12)
