"""Results whose exact values are known to many digits."""

import re

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import TEN_STUDENTS

import unseen
from unseen.evaluation.least_squares import UNDETERMINED

EXPECTED_TRAINING_MSE = [234.1561, 52.8293124, 15.1644663, 11.6317463, 11.6305833]
EXPECTED_TRAINING_MSE += [10.4280778, 2.04565933, 0.417116252, 0.371744977, 0]
EXPECTED_LEAVE_ONE_OUT_MSE = [289.081605, 98.7747115, 36.3099730, 32.4348332, 186.744296]
EXPECTED_LEAVE_ONE_OUT_MSE += [924.122183, 1569.03312, 1082.30620, 209175.751]


@pytest.mark.parametrize("rule", ["simplest", "lowest"])
def test_ten_students_losses_match_exact_values(rule):
    options = {"models": ["polynomial"], "degrees": "0-9", "cv": "loo", "metric": "mse"}
    record = unseen.select(TEN_STUDENTS, target="score", rule=rule, **options).to_dict()
    leaderboard = record["leaderboard"]
    *determined, degree_nine = leaderboard
    assert_allclose([entry["train"] for entry in leaderboard], EXPECTED_TRAINING_MSE, rtol=1e-8)
    assert_allclose(
        [entry["validation"] for entry in determined], EXPECTED_LEAVE_ONE_OUT_MSE, rtol=1e-8
    )
    assert degree_nine["validation"] is None
    assert UNDETERMINED in degree_nine["reason"]
    assert record["chosen"]["params"] == {"degree": {"simplest": 2, "lowest": 3}[rule]}
    assert {entry["route"] for entry in leaderboard} == {"closed-form leave-one-out"}


def test_ten_students_linear_formula():
    study = unseen.select(TEN_STUDENTS, target="score", models=["polynomial"], degrees=[1])
    assert study.to_dict()["chosen"]["formula"] == "score = 43.5181 + 6.16297·hours"


@pytest.mark.parametrize("name", ["Filip", "Longley", "Pontius", *(f"Wampler{k}" for k in "12345")])
def test_nist_regressions_match_certified_values(public_data, name):
    lines = (public_data / "nist" / f"{name}.dat").read_text().splitlines()
    certified = [float(line.split()[1]) for line in lines[:60] if re.match(r"\s*B\d+ ", line)]
    cells = [line.split() for line in lines[60:] if line.strip()]
    data = np.array(cells, dtype=float)
    degree = len(certified) - 1 if data.shape[1] == 2 else 1
    study = unseen.select(data[:, 1:], data[:, 0], models=["polynomial"], degrees=[degree])

    with mpmath.workdps(80):
        terms = mpmath.matrix(
            [
                [1, *(mpmath.mpf(x) ** power for x in row[1:] for power in range(1, degree + 1))]
                for row in cells
            ]
        )
        target = mpmath.matrix([row[0] for row in cells])
        exact = terms * mpmath.lu_solve(terms.T * terms, terms.T * target)
    assert_allclose(study.model.predict(data[:, 1:]), [float(v) for v in exact], rtol=1e-10)
    assert_allclose([study.model[-1].intercept_, *study.model[-1].coef_], certified, rtol=1e-7)
    assert_allclose(list(study.to_dict()["chosen"]["coefficients"].values()), certified, rtol=1e-7)


def test_prostate_test_error_matches_published_value(public_data):
    options = {"models": ["polynomial"], "degrees": [1], "metric": "mse", "test_where": "train=F"}
    study = unseen.select(public_data / "prostate.data", target="lpsa", **options)
    assert len(study.to_dict()["chosen"]["features"]) == 8
    assert (study.test().rows, round(study.test().value, 3)) == (30, 0.521)
