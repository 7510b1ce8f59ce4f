"""The average of statistically tied models."""

import numpy as np
import pandas as pd
import pytest
from samples import add_weight_column, entry_for, predict_by_refitting
from sklearn import metrics

import unseen
from unseen.data.splitting import Fold
from unseen.estimators import Columns
from unseen.evaluation.candidate import Candidate, OutOfFoldPredictions
from unseen.evaluation.dataset import Dataset
from unseen.evaluation.metrics import METRICS
from unseen.evaluation.scoring import OutOfFoldScorer
from unseen.search.ensemble import EnsembleSelector
from unseen.search.generalization_estimate import compute_generalization_estimate
from unseen.search.leaderboard import build_leaderboard
from unseen.search.selection_rule import SelectionRule


def make_mixed_effects_table(classes, seed):
    """Return a table with smooth, step and interaction effects, which no one family fits best."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 4))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + 2 * (X[:, 2] > 0.5) + X[:, 0] * X[:, 3]
    y += rng.normal(size=300)
    table = pd.DataFrame(X, columns=["size", "b", "c", "d"])
    return add_weight_column(table.assign(y=np.where(y > 0.5, "up", "down") if classes else y))


@pytest.mark.parametrize(("classes", "seed"), [(0, 0), (2, 0)])
def test_ensemble_score_equals_refitting_and_survives_loading(classes, seed, tmp_path):
    table = make_mixed_effects_table(classes, seed)
    options = {"cv": 3, "test_size": 0, "rule": "lowest"}
    study = unseen.select(table, target="y", weight="w", study=tmp_path / "s", **options)
    record = study.to_dict()
    chosen = record["chosen"]
    members = chosen["members"]
    assert all(member["family"] in chosen["params"]["of"] for member in members)
    assert entry_for(record)["route"] == "average of its members"
    assert all(entry_for(record, m["family"], **m["params"])["validation"] for m in members)
    predictions = predict_by_refitting(study, table, "predict_proba" if classes else "predict")
    score = metrics.log_loss if classes else metrics.root_mean_squared_error
    assert chosen["validation"] == pytest.approx(
        score(table["y"], predictions, sample_weight=table["w"]), 1e-4
    )
    assert all(f"- {member['family']} (" in study.summary(verbose=True) for member in members)
    assert list(unseen.load(tmp_path / "s").predict(table)) == list(study.predict(table))


def test_true_linear_model_is_not_replaced_by_ensemble():
    families = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(200, 3))
        study = unseen.select(X, X @ [1, 2, 3] + rng.normal(size=200), cv=4, test_size=0)
        families.append(study.to_dict()["chosen"]["family"])
    assert set(families) <= {"polynomial", "ridge", "lasso", "elastic-net"}


def test_requested_models_are_not_ensembled():
    study = unseen.select(
        make_mixed_effects_table(0, 0), target="y", models=["svm", "boosting"], cv=3
    )
    assert {entry["family"] for entry in study.to_dict()["leaderboard"]} == {"svm", "boosting"}


def build_noise_leaderboard(seed):
    """All candidates have the same true error, so the best of each family is best by chance."""
    rng = np.random.default_rng(seed)
    rows = np.arange(100)
    dataset = Dataset(None, Columns({}), rng.normal(size=100), None, None)
    scorer = OutOfFoldScorer(dataset, [Fold(rows, rows)], rows, METRICS["mse"])
    candidates = [Candidate(name, {}, []) for name in ("knn", "svm", "forest") for _ in range(40)]
    values = rng.normal(size=(len(candidates), 100))
    predictions = OutOfFoldPredictions(values, values, rows, [""] * len(candidates))
    results = scorer.score_candidates(candidates, predictions)
    return build_leaderboard(results, scorer, SelectionRule(), allow_ensemble=True)


def test_estimate_corrects_member_selection_bias_and_covers_true_error():
    true_error = 1 + 1 / 3  # The target's variance, plus that of the mean of three predictions.
    leaderboards = [build_noise_leaderboard(seed) for seed in range(60)]
    leaderboards = [each for each in leaderboards if isinstance(each.selector, EnsembleSelector)]
    assert len(leaderboards) > 40
    validation_scores = [each.entries[each.selected_index]["validation"] for each in leaderboards]
    estimates = [
        compute_generalization_estimate(METRICS["mse"], each.selector, 0) for each in leaderboards
    ]
    assert np.mean(validation_scores) < 0.85 * true_error
    assert np.mean([each["value"] for each in estimates]) == pytest.approx(true_error, rel=0.08)
    assert np.mean([each["low"] < true_error < each["high"] for each in estimates]) >= 0.9


def test_ensemble_uses_calibrated_interval_inflation():
    selector = build_noise_leaderboard(0).selector
    assert isinstance(selector, EnsembleSelector)
    assert selector.interval_inflation == 2.2
    assert selector.base_selector.interval_inflation == 1.5


def test_resample_of_all_blocks_reproduces_ensemble_selection():
    selector = build_noise_leaderboard(0).selector.merge_blocks(30)
    (loss_sums,) = selector.select_on_resamples(np.ones((1, 30), dtype=bool))
    selection = selector.select_model()
    assert selection.candidate_index == len(selector.pool.results)
    assert loss_sums == pytest.approx(selection.losses.sums)
