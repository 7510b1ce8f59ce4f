"""`select` with a feature search."""

import json
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from message_codes import find_messages, raises_code
from numpy.testing import assert_allclose
from samples import entry_for, mixed_table
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import unseen
from unseen.data import read_table
from unseen.feature_selection import refit_scorer
from unseen.feature_selection.nested import NestedFeatureSearch
from unseen.feature_selection.proxy_models import LinearProxyModel

DIRECTIONS = ["forward", "backward", "floating"]
LEAST_SQUARES_OPTIONS = {"models": ["polynomial"], "degrees": [1], "cv": 4, "test_size": 0}


def make_linear_table(row_count=120, feature_count=6, coefficients=(3, 2), seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(row_count, feature_count))).add_prefix("c")
    signal = table.iloc[:, : len(coefficients)].to_numpy() @ np.array(coefficients, dtype=float)
    return table.assign(y=signal + noise * rng.normal(size=row_count))


def run_feature_search(table, features="forward", **options):
    return unseen.select(table, target="y", features=features, **options)


def run_least_squares_search(table, features="forward", **options):
    return run_feature_search(table, features, **LEAST_SQUARES_OPTIONS | options)


def get_selected_features(study):
    return study.to_dict()["chosen"]["features"]


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_search_selects_whole_columns_and_records_consistent_path(direction):
    table = mixed_table()
    study = run_feature_search(table, direction, cv=4)
    record = json.loads(json.dumps(study.to_dict(), allow_nan=False))
    selected = get_selected_features(study)
    assert selected == ["size", "age", "colour"]
    assert record["feature_frequency"] == {"size": 1, "age": 1, "colour": 1, "born": 0}
    assert entry_for(record)["route"] == "shared search"
    assert_allclose(study.model.predict(table[selected]), study.predict(table))
    subset = set(table.columns[:-1]) if direction == "backward" else set()
    for step in record["feature_path"]:
        assert step["action"] == ("remove" if step["column"] in subset else "add")
        subset ^= {step["column"]}
        assert step["size"] == len(subset)
        assert step["validation"] > 0
        assert step["chosen"] == (subset == set(selected))
        if step["chosen"]:
            assert step["validation"] == record["chosen"]["validation"]


@pytest.mark.parametrize(
    ("direction", "user_estimator"),
    [("forward", None), ("backward", None), ("forward", Ridge(100))],
)
def test_search_path_matches_refits_on_study_folds(direction, user_estimator):
    table = make_linear_table(coefficients=(1, 0.6, 0.4, 0.3))
    table["c0"] /= 10
    study = run_least_squares_search(table, direction, models=[user_estimator or "polynomial"])
    assert entry_for(study.to_dict())["route"] == "shared search"

    def compute_error(columns):
        estimator = user_estimator or LinearRegression()
        X = table[list(columns)].to_numpy()
        predictions = cross_val_predict(estimator, X, table.y, cv=study.folds)
        return ((predictions - table.y) ** 2).mean()

    all_features = set(table.columns[:-1])
    subset = set() if direction == "forward" else all_features
    for step in study.to_dict()["feature_path"][:5]:
        candidates = all_features - subset if direction == "forward" else subset
        assert step["column"] == min(candidates, key=lambda name: compute_error(subset ^ {name}))
        subset = subset ^ {step["column"]}


@pytest.mark.parametrize(
    ("class_count", "family"),
    [(0, "polynomial"), (0, "ridge"), (0, "lasso"), (2, "logistic"), (3, "logistic")],
)
def test_full_subset_scores_match_selection_without_search(class_count, family):
    table = mixed_table(150, class_count).assign(w=np.random.default_rng(0).uniform(0.5, 2, 150))
    options = {"models": [family], "degrees": [1, 2], "cv": 3, "weight": "w", "drop": "born"}
    record = run_feature_search(table, "backward", **options).to_dict()
    plain_record = unseen.select(table, target="y", **options).to_dict()
    entries = [entry for entry in record["leaderboard"] if entry["params"].get("features") == 3]
    assert len(entries) >= 2
    for entry in entries:
        params = {name: value for name, value in entry["params"].items() if name != "features"}
        expected = entry_for(plain_record, family, **params)["validation"]
        assert_allclose(entry["validation"], expected, rtol=1e-5)


def test_each_fold_is_scored_on_subset_from_its_own_search(monkeypatch):
    calls = []
    run_search = NestedFeatureSearch.run_search

    def record_search(self, *args, **kwargs):
        result = run_search(self, *args, **kwargs)
        calls.append((self, result))
        return result

    monkeypatch.setattr(NestedFeatureSearch, "run_search", record_search)
    table = make_linear_table(60, 30, coefficients=())
    record = run_least_squares_search(table, metric="mse").to_dict()
    ((search, result),) = calls
    dataset = search.context.dataset
    assert len({subsets[2] for subsets in result.fold_subsets}) > 1
    residuals = []
    for (train, validation), subsets in zip(search.folds, result.fold_subsets, strict=True):
        X = dataset.X[:, subsets[2]]
        model = LinearRegression().fit(X[train], dataset.y[train])
        residuals.extend(model.predict(X[validation]) - dataset.y[validation])
    assert_allclose(entry_for(record, features=2)["validation"], np.mean(np.square(residuals)))


@pytest.mark.parametrize("role", ["group", "time"])
def test_inner_folds_obey_group_and_time_constraints(role, monkeypatch):
    inner_splits = []
    build_scorer = LinearProxyModel.build_scorer

    def record_folds(self, context, train, folds, executor):
        keys = context.dataset.frame["who"].to_numpy()[train]
        for fold in folds:
            inner_splits.append((keys[fold.train_indices], keys[fold.validation_indices]))
        return build_scorer(self, context, train, folds, executor)

    monkeypatch.setattr(LinearProxyModel, "build_scorer", record_folds)
    table = make_linear_table(160).assign(who=np.arange(160) // 4)
    run_least_squares_search(table, **{role: "who"})
    assert len(inner_splits) > 15
    for training_keys, validation_keys in inner_splits:
        assert set(training_keys).isdisjoint(validation_keys)
        if role == "time":
            assert training_keys.max() < validation_keys.min()


def test_search_runs_when_two_groups_allow_no_inner_folds():
    table = make_linear_table().assign(site=["a", "b"] * 60)
    assert get_selected_features(run_feature_search(table, group="site")) == ["c0", "c1"]


def test_search_uses_sample_weights():
    table = make_linear_table(200, coefficients=())
    has_high_weight = np.arange(200) < 60
    table["y"] = np.where(has_high_weight, table.c0, table.c1) + table.y / 10
    assert get_selected_features(run_least_squares_search(table, max_features=1)) == ["c1"]
    table["w"] = np.where(has_high_weight, 51, 1)
    weighted_study = run_least_squares_search(table, max_features=1, weight="w")
    assert get_selected_features(weighted_study) == ["c0"]


def test_search_on_noise_selects_baseline_and_records_path(tmp_path):
    table = make_linear_table(40, 10, coefficients=(), seed=1)
    record = run_feature_search(table, study=tmp_path / "study").to_dict()
    assert record["chosen"]["family"] == "baseline"
    assert record["chosen"]["features"] == []
    assert (record["cv"]["folds"], record["cv"]["repeats"]) == (5, 3)
    assert len(record["feature_path"]) >= 3
    for step in record["feature_path"]:
        assert step["validation"] > 0
        assert not step["chosen"]
    study = unseen.load(tmp_path / "study")
    for new_rows in (table[:3], table[["c4"]][:3], np.zeros((3, 10))):
        assert_allclose(study.predict(new_rows), [table.y.mean()] * 3)


def test_estimate_is_unbiased_with_200_noise_features():
    ratios = []
    for seed in range(5):
        table = make_linear_table(60, 200, coefficients=(), seed=seed)
        record = run_least_squares_search(table, metric="mse", rule="lowest", cv=10).to_dict()
        ratios.append(record["estimate"]["value"] / table.y.var())
    assert 0.9 < np.mean(ratios) < 1.25


def test_estimated_accuracy_is_at_chance_with_30_noise_features():
    estimates = []
    for seed in range(5):
        table = make_linear_table(60, 30, coefficients=(), seed=seed).assign(y=["a", "b"] * 30)
        study = run_feature_search(table, metric="accuracy", max_features=1, degrees=[1], cv=5)
        estimates.append(study.to_dict()["estimate"]["value"])
    assert 0.4 < np.mean(estimates) < 0.58


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_search_obeys_max_features_and_forced_features(direction):
    study = run_least_squares_search(make_linear_table(), direction, max_features=2, force="C5")
    record = study.to_dict()
    assert get_selected_features(study) == ["c0", "c5"]
    assert {entry["params"]["features"] for entry in record["leaderboard"]} == {1, 2}
    assert "c5" not in [step["column"] for step in record["feature_path"]]


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_search_path_is_empty_when_all_features_are_forced(direction):
    study = run_feature_search(make_linear_table(feature_count=2), direction, force=["c0", "c1"])
    assert get_selected_features(study) == ["c0", "c1"]
    assert study.to_dict()["feature_path"] == []


def test_selection_rule_determines_subset_size():
    table = make_linear_table(200, 8, coefficients=(3, 0.4, 0.2, 0.15, 0.1, 0.1))
    lowest_study = run_least_squares_search(table, rule="lowest")
    record = lowest_study.to_dict()
    path_scores = [step["validation"] for step in record["feature_path"]]
    assert record["chosen"]["validation"] == min(path_scores)
    default_features = set(get_selected_features(run_least_squares_search(table)))
    assert "c0" in default_features
    assert default_features < set(get_selected_features(lowest_study))


def test_search_extends_size_limit_while_score_improves():
    table = make_linear_table(100, 25, coefficients=[1] * 14, noise=0.3)
    assert len(get_selected_features(run_least_squares_search(table))) >= 14


def test_floating_search_removes_redundant_feature():
    table = make_linear_table(300, coefficients=(1, 1), noise=0.1)
    table["c2"] = table.c0 + table.c1 + 0.7 * table.c2
    assert get_selected_features(run_least_squares_search(table)) == ["c0", "c1", "c2"]
    study = run_least_squares_search(table, "floating")
    assert get_selected_features(study) == ["c0", "c1"]
    steps = [(step["action"], step["column"]) for step in study.to_dict()["feature_path"]]
    assert ("remove", "c2") in steps


def test_search_finds_purely_quadratic_feature_among_many():
    table = make_linear_table(200, 40, coefficients=(1,))
    table["y"] += 2 * table.c7**2
    assert get_selected_features(run_feature_search(table, cv=4)) == ["c0", "c7"]


def test_backward_search_keeps_pure_interaction():
    table = make_linear_table(200, coefficients=())
    table["y"] += 3 * table.c2 * table.c4
    assert get_selected_features(run_feature_search(table, "backward", cv=4)) == ["c2", "c4"]


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("is_classification", [False, True])
def test_search_ignores_duplicate_constant_and_collinear_features(direction, is_classification):
    table = make_linear_table(150, 4)
    table = table.assign(
        copy=table.c0, constant=1.0, total=table.c2 + table.c3, rare=np.arange(150) == 7
    )
    if is_classification:
        table["y"] = table.y + 2 * np.random.default_rng(1).normal(size=150) > 0
    study = run_feature_search(table, direction, cv=4, degrees=[1])
    assert get_selected_features(study) == ["c0", "c1"]
    assert "warnings-summary" not in find_messages(study.to_dict()["notes"])


@pytest.mark.parametrize("direction", ["forward", "floating"])
def test_search_handles_more_features_than_rows(direction):
    values = make_linear_table(50, 400, noise=0.3).to_numpy()
    X, y = values[:, :-1], values[:, -1]
    study = unseen.select(X, y, features=direction, cv=4)
    assert get_selected_features(study) == ["x0", "x1"]
    assert_allclose(study.predict(X), study.model.predict(X[:, :2]))


@pytest.mark.parametrize(
    ("family", "is_classification", "route"),
    [
        ("elastic-net", False, "shared search"),
        ("knn", True, "refitted search"),
        ("svm", False, "refitted search"),
        ("forest", False, "refitted search"),
        ("boosting", True, "refitted search"),
        ("screened-logistic", True, "refitted search"),
    ],
)
def test_search_supports_requested_family(family, is_classification, route):
    table = mixed_table(150)[["colour", "born", "size"]]
    y = table["size"] > 50 if is_classification else table["size"] + table.index % 3
    study = run_feature_search(
        table.assign(y=y), models=[family], cv=2, max_features=1, keep="size"
    )
    record = study.to_dict()
    assert record["chosen"]["family"] == family
    assert record["chosen"]["features"] == ["size"]
    assert entry_for(record)["route"] == route


def test_refit_scorer_uses_few_boosting_rounds(monkeypatch):
    round_counts = set()
    cross_validate = refit_scorer.cross_validate_pipelines

    def record_rounds(candidates, *args):
        round_counts.update(candidate.steps[-1][1].rounds for candidate in candidates)
        return cross_validate(candidates, *args)

    monkeypatch.setattr(refit_scorer, "cross_validate_pipelines", record_rounds)
    run_feature_search(make_linear_table(80, 2), models=["boosting"], cv=2, max_features=1)
    assert round_counts == {25}


def test_user_estimator_scores_its_own_steps_and_reports_progress(monkeypatch):
    fractions = []

    def record_progress(name, fraction):
        if name == "tree":
            fractions.append(fraction)

    @contextmanager
    def show_progress_bar():
        yield record_progress

    monkeypatch.setattr("unseen.api._select.show_progress_bar", show_progress_bar)
    table = make_linear_table(150, 3, coefficients=(0.3,), noise=0.1)
    table["y"] += 2 * (table.c2.abs() < 0.6)
    tree = (DecisionTreeRegressor(), {"max_depth": [2, 3]})
    study = run_feature_search(table, models={"tree": tree}, cv=3, max_features=2)
    assert study.to_dict()["feature_path"][0]["column"] == "c2"
    assert len(fractions) > 8
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


@pytest.mark.parametrize("numeric_columns", [["size", "age"], [0, 1], slice("size", "age")])
def test_user_column_transformer_is_restricted_to_selected_features(numeric_columns):
    transformer = make_column_transformer(
        (SimpleImputer(), numeric_columns), (OneHotEncoder(), ["colour"])
    )
    table = mixed_table(150).fillna({"colour": "red"}).drop(columns="born")
    model = make_pipeline(transformer, LinearRegression())
    study = run_feature_search(table, models={"mine": model}, cv=2, max_features=2)
    assert get_selected_features(study) == ["size", "colour"]
    assert len(study.model.predict(table[["colour", "size"]])) == 150
    assert transformer.transformers[0][2] == numeric_columns


def test_search_reports_error_of_estimator_that_always_fails():
    models = {"invalid": DecisionTreeRegressor(max_depth=-1)}
    with raises_code("all-candidates-failed") as raised:
        run_feature_search(make_linear_table(feature_count=2), models=models, cv=2)
    assert "max_depth" in str(raised.value)


def test_exhausted_budget_truncates_search_with_note():
    record = run_feature_search(make_linear_table(), budget=0).to_dict()
    assert len(record["feature_path"]) == 1
    assert "feature-search-truncated-by-budget" in find_messages(record["notes"])


@pytest.mark.parametrize(
    ("options", "code", "values"),
    [
        ({"features": "backward"}, "backward-search-too-wide", {"row_count": 20, "term_count": 30}),
        ({"features": "forwards"}, "unknown-choice", {"suggestion": "forward"}),
        ({"features": "all", "max_features": 2}, "feature-options-without-search", {}),
        ({"max_features": 0}, "option-out-of-range", {"option": "max_features", "value": "0"}),
        ({"force": ["y"]}, "forced-feature-unknown", {"column": "y"}),
        (
            {"force": ["c0", "c1"], "max_features": 1},
            "forced-features-exceed-limit",
            {"forced_count": 2, "limit": 1},
        ),
    ],
)
def test_search_rejects_invalid_options(options, code, values):
    with raises_code(code, **values):
        run_feature_search(make_linear_table(20, 30), **options)


def test_summary_shows_path_and_escapes_column_names():
    table = make_linear_table().rename(columns={"c0": "[red]\x1b[2J"})
    summary = run_least_squares_search(table).summary(verbose=True)
    assert "add [red]\\x1b[2J" in summary
    assert "c1 (100%)" in summary
    assert "\x1b" not in summary


def test_search_finds_known_predictors_in_prostate_data(public_data):
    options = {"target": "lpsa", "drop": ["row_names", "train"], "features": "forward"}
    record = unseen.select(public_data / "prostate.data", **options).to_dict()
    assert [step["column"] for step in record["feature_path"][:3]] == ["lcavol", "lweight", "svi"]
    assert record["feature_frequency"]["lcavol"] == 1


def test_search_selects_previous_grade_first_in_student_data(public_data):
    options = {"target": "G3", "keep": ["G1", "G2"], "features": "forward", "cv": 4}
    record = unseen.select(public_data / "student-mat.csv", **options).to_dict()
    assert record["feature_path"][0]["column"] == "G2"
    assert len(record["chosen"]["features"]) < 8


def test_search_selects_small_subset_in_wide_voice_data(public_data):
    table = read_table(public_data / "LSVT_voice_rehabilitation.xlsx").frame
    subjects = np.arange(126) // 9
    study = unseen.select(table, target=table.columns[-1], group=subjects, features="forward", cv=4)
    record = study.to_dict()
    assert 0 < len(get_selected_features(study)) < 10
    assert 0.3 < record["estimate"]["value"] < record["baseline"]
