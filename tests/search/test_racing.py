"""Racing: early pruning, and early stopping of boosting."""

import numpy as np
import pytest
from message_codes import find_messages
from samples import entry_for, mixed_table

import unseen
from unseen.search.scheduling import pruning
from unseen.search.scheduling.pruning import compute_checkpoints


def get_round_counts(record):
    return {
        entry["params"]["rounds"]
        for entry in record["leaderboard"]
        if entry["family"] == "boosting"
    }


def test_racing_matches_exhaustive_search():
    table = mixed_table(200)
    options = {"target": "y", "cv": 4, "test_size": 0}
    raced = unseen.select(table, **options).to_dict()
    entries = [entry for entry in raced["leaderboard"] if entry["family"] != "blend"]
    exhaustive = unseen.select(
        table, models=list({entry["family"] for entry in entries}), **options
    ).to_dict()
    assert exhaustive["chosen"].items() <= raced["chosen"].items()
    assert all(entry["validation"] is not None for entry in exhaustive["leaderboard"])
    pruned = [entry for entry in entries if entry["validation"] is None]
    assert len(pruned) > 10
    for entry in pruned:
        assert find_messages(entry["reason"])["candidate-pruned"].values == {"fold_count": 2}
        assert entry["partial_folds"] == 2
        fold_scores = entry_for(exhaustive, entry["family"], **entry["params"])["fold_scores"]
        pooled_rmse = ((fold_scores[0] ** 2 + fold_scores[1] ** 2) / 2) ** 0.5
        assert entry["partial_validation"] == pytest.approx(pooled_rmse, rel=1e-3)
    for entry in entries:
        if entry not in pruned:
            expected = entry_for(exhaustive, entry["family"], **entry["params"])["validation"]
            assert entry["validation"] == pytest.approx(expected, rel=1e-4)
            assert entry["train"] is not None


@pytest.mark.parametrize("cv", [4, "holdout"])
def test_boosting_rounds_increase_only_while_loss_decreases(cv):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(400, 3))
    stripes = np.floor(9 * X[:, 0]) % 2 + np.floor(7 * X[:, 1]) % 2 + (X[:, 2] > 0.5)
    noise, structured = (
        unseen.select(X, y, cv=cv, test_size=0, task="regression").to_dict()
        for y in (rng.normal(size=400), stripes + rng.normal(0, 0.01, 400))
    )
    assert get_round_counts(noise) == {25, 50, 100}
    assert get_round_counts(structured) == {25, 50, 100, 200, 400}


def test_pruning_checkpoints_require_min_row_count():
    assert compute_checkpoints([50] * 10) == [2, 4, 10]
    assert compute_checkpoints([6] * 30) == [8, 30]
    assert compute_checkpoints([1_000] * 3) == [3]
    assert compute_checkpoints([20_000] * 5) == [1, 5]


def test_single_group_does_not_trigger_pruning(monkeypatch):
    monkeypatch.setattr(pruning, "_LARGE_FOLD_ROWS", 50)
    table = mixed_table(240).assign(site=np.arange(240) % 3)
    record = unseen.select(table, target="y", group="site").to_dict()
    assert record["cv"]["folds"] == 3
    assert all(entry["validation"] is not None for entry in record["leaderboard"])
