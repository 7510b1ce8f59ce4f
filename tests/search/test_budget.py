"""The time budget, on a simulated clock."""

from functools import partial

import numpy as np
import pytest
from message_codes import find_messages
from samples import mixed_table

import unseen
from unseen.api import _select
from unseen.search.families import ModelFamily
from unseen.search.scheduling.budget import TimeBudget

# With the date column, the families that read raw columns would take boosting's turn.
OPTIONS = {"target": "y", "drop": "born", "cv": 4, "jobs": 1, "test_size": 0}


class SimulatedClock:
    """Advances only when a fold is fitted, by `get_fold_seconds`."""

    now = 0.0

    def __call__(self):
        return self.now

    def get_fold_seconds(self, family, candidates, is_trial):
        if not family.tags.is_nonparametric:
            return 0
        return 10 * max(candidate.relative_cost for candidate in candidates)


@pytest.fixture
def clock(monkeypatch):
    clock = SimulatedClock()
    get_cross_validator = ModelFamily.get_cross_validator

    def get_timed_cross_validator(family, context):
        def cross_validate(candidates, dataset, folds, executor):
            is_trial = len(folds) == 1 and not executor.return_train_predictions
            for completed_count in range(1, len(folds) + 1):
                clock.now += clock.get_fold_seconds(family, candidates, is_trial) + 1e-3
                executor.on_progress(completed_count / len(folds))
            return get_cross_validator(family, context)(candidates, dataset, folds, executor)

        return cross_validate

    monkeypatch.setattr(ModelFamily, "get_cross_validator", get_timed_cross_validator)
    monkeypatch.setattr(_select, "TimeBudget", partial(TimeBudget, clock=clock))
    monkeypatch.setattr(_select, "monotonic", clock)
    return clock


def scale_fold_seconds(clock, trial_factor, batch_factor):
    get_unscaled_seconds = clock.get_fold_seconds

    def get_scaled_seconds(family, candidates, is_trial):
        factor = trial_factor if is_trial else batch_factor
        return factor * get_unscaled_seconds(family, candidates, is_trial)

    clock.get_fold_seconds = get_scaled_seconds


def get_evaluated_families(record):
    return {entry["family"] for entry in record["leaderboard"]}


@pytest.mark.parametrize(("classes", "linear_family"), [(0, "ridge"), (2, "logistic")])
def test_zero_budget_still_evaluates_linear_models(clock, classes, linear_family):
    record = unseen.select(mixed_table(classes=classes), budget=0, **OPTIONS).to_dict()
    assert linear_family in get_evaluated_families(record)
    assert "family-skipped-budget" in find_messages(record["skipped"]["boosting"])
    assert record["estimate"]["low"] < record["estimate"]["value"] < record["estimate"]["high"]


@pytest.mark.parametrize("seconds", [40, 70, 150])
def test_budget_is_respected_and_boosting_runs_first(clock, seconds):
    record = unseen.select(mixed_table(), budget=seconds, **OPTIONS).to_dict()
    assert seconds / 2 < clock.now < seconds
    assert "boosting" in get_evaluated_families(record)
    assert "forest" in record["skipped"]


def test_generous_budget_selects_same_model_as_no_budget(clock):
    limited, unlimited = (
        unseen.select(mixed_table(), budget=budget, **OPTIONS) for budget in (1e6, None)
    )
    assert limited.to_dict()["chosen"] == unlimited.to_dict()["chosen"]
    budget_codes = {"family-skipped-budget", "budget-truncated-family", "folds-limited-by-budget"}
    assert not budget_codes & find_messages(repr(limited)).keys()


def test_equal_cost_grid_is_halved_to_fit_budget(clock):
    clock.get_fold_seconds = lambda family, candidates, is_trial: 10 * len(candidates)
    record = unseen.select(mixed_table(), models=["knn"], budget=450, **OPTIONS).to_dict()
    assert [entry["params"]["k"] for entry in record["leaderboard"]] == [50, 35, 25, 15]
    note = find_messages(record["notes"])["budget-truncated-family"]
    assert note.values == {"family": "knn", "evaluated_count": 4, "candidate_count": 9}


def test_measured_time_corrects_pessimistic_forecast(clock):
    scale_fold_seconds(clock, trial_factor=1, batch_factor=0.1)
    record = unseen.select(mixed_table(), models=["boosting"], budget=50, **OPTIONS).to_dict()
    assert 400 in {entry["params"]["rounds"] for entry in record["leaderboard"]}
    assert clock.now < 50


def test_batch_exceeding_forecast_is_interrupted(clock):
    scale_fold_seconds(clock, trial_factor=0.01, batch_factor=6)
    record = unseen.select(mixed_table(), budget=100, **OPTIONS | {"cv": 10}).to_dict()
    assert "boosting" in record["skipped"]
    assert clock.now < 130  # It can stop only between folds.


@pytest.mark.parametrize(
    ("rows", "scheme", "folds"), [(500, "kfold", 10), (2_000, "kfold", 3), (12_000, "holdout", 1)]
)
def test_tight_budget_reduces_fold_count_on_large_table(rows, scheme, folds):
    cv = unseen.select(mixed_table(rows), target="y", budget=0, test_size=0).to_dict()["cv"]
    assert (cv["scheme"], cv["folds"]) == (scheme, folds)
    assert ("folds-limited-by-budget" in find_messages(cv["reason"])) == (folds < 10)


def test_time_before_search_counts_against_budget(clock):
    table = mixed_table()
    options = OPTIONS | {"budget": 100, "study": None}
    on_time = _select.create_study(table, None, options, start_time=0)
    assert "boosting" in get_evaluated_families(on_time.to_dict())
    late = _select.create_study(table, None, options, start_time=clock.now - 95)
    assert "boosting" not in get_evaluated_families(late.to_dict())


def test_tight_budget_limits_degree_on_large_table(clock):
    X = np.random.default_rng(0).normal(size=(20_000, 6))
    options = {"models": ["ridge"], "cv": 2, "test_size": 0}
    tight, generous = (
        unseen.select(X, np.sin(X).sum(axis=1), budget=budget, **options) for budget in (0, 60)
    )
    degrees = [
        max(entry["params"]["degree"] for entry in study.to_dict()["leaderboard"])
        for study in (tight, generous)
    ]
    assert degrees == [3, 4]
