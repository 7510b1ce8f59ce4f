"""The simulations support the claims that the lesson's text makes about them."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict

from unseen.data.splitting import SplitConstraints, make_folds
from unseen.lesson import topics
from unseen.lesson.feature_search_example import generate_student_table, run_forward_search
from unseen.lesson.leakage_examples import simulate_leaks
from unseen.lesson.problems import VARIANT_COUNT, build_problems


def test_validation_error_has_interior_minimum_while_training_error_decreases():
    fits = topics.compute_degree_fits()
    training_mse = fits["training_mse"]
    validation_mse = fits["validation_mse"]
    _, leave_one_out = topics.compute_cross_validation_examples()
    assert (np.diff(training_mse) < 0).all()
    assert validation_mse[2] < validation_mse[1] < validation_mse[9]
    assert fits["best_index"] == leave_one_out["best_degree"] == 3
    assert (np.diff(np.sign(fits["coefficients"][9])) != 0).all()
    validation_variance = np.var([point["y"] for point in fits["validation_points"]])
    assert validation_variance < validation_mse[0] < training_mse[0]


def test_best_penalty_is_inside_grid():
    fits = topics.compute_penalty_fits()
    assert 0 < fits["best_index"] < len(topics.PENALTIES) - 2
    assert np.ptp(fits["curves"][-1]) < 1


def test_larger_samples_reduce_variance_but_not_bias():
    smallest, *_, largest = (result["decomposition"] for result in topics.simulate_resampling())
    assert largest[9, 1] < smallest[9, 1] / 100
    assert largest[1, 0] == pytest.approx(smallest[1, 0], rel=0.05)


def test_best_random_classifier_accuracies_are_typical():
    simulation = topics.simulate_random_classifiers()
    accuracies = 5 * np.random.default_rng(0).binomial(20, 0.5, (2000, 50))
    expected = [accuracies[:, :count].max(axis=1).mean() for count in simulation["model_counts"]]
    best_accuracies = simulation["test_accuracies"][simulation["best_indices"]]
    assert best_accuracies == pytest.approx(expected, abs=5)


def test_forward_search_selects_informative_columns():
    search = run_forward_search()
    last_round = search["rounds"][-1]
    assert set(last_round["selected_columns"]) == {"hours", "sleep", "attendance"}
    assert not last_round["is_improvement"]

    table = generate_student_table(search["row_count"])
    y = table["score"]
    folds = make_folds(SplitConstraints(len(y)), 5)
    for candidate, mse in last_round["candidate_mse"].items():
        X = np.column_stack([table[name] for name in [*last_round["selected_columns"], candidate]])
        y_pred = cross_val_predict(LinearRegression(), X, y, cv=folds)
        assert mse == pytest.approx(np.mean((y_pred - y) ** 2))


def test_only_leaky_evaluations_are_optimistically_biased():
    scaling, *other_leaks = simulate_leaks()["errors"]
    assert scaling["leaky_mse"] == pytest.approx(scaling["leak_free_mse"], rel=0.03)
    for errors in other_leaks:
        assert errors["leaky_mse"] < 0.7 * errors["true_mse"]
        assert errors["leak_free_mse"] == pytest.approx(errors["true_mse"], rel=0.1)


def test_problem_variants_are_distinct_with_two_decimal_answers():
    for problem in build_problems():
        variants = problem["variants"]
        assert len({variant["question"] for variant in variants}) == VARIANT_COUNT
        for variant in variants:
            assert variant["answer"] == pytest.approx(round(variant["answer"], 2), abs=1e-10)
            assert len(variant["hints"]) > 1
