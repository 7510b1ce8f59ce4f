"""A new family needs only its class and an entry in `FAMILIES`."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

import unseen
from unseen.estimators import Encoder
from unseen.search.families import (
    FAMILIES,
    FamilyTags,
    HyperparameterSpec,
    ModelFamily,
    get_hyperparameter_spec,
)


class ToyTreeFamily(ModelFamily):
    name = "toy-tree"
    display_name = "Toy decision tree"
    complexity_tier = 2
    tags = FamilyTags(tasks=("regression",), is_nonparametric=True)
    hyperparameters = frozendict(levels=HyperparameterSpec(flexibility_direction=1, lower_bound=2))
    path_parameter = "levels"

    def generate_candidates(self, context):
        encoder = Encoder(context.dataset.categorical_indices)
        return [
            self.build_candidate(
                {"levels": depth},
                [
                    ("encode", encoder),
                    ("model", DecisionTreeRegressor(max_depth=depth, random_state=0)),
                ],
            )
            for depth in (2, 6, 12)
        ]


@pytest.mark.parametrize("models", [None, ["toy-tree"]])
def test_registered_family_is_selected_diagnosed_and_reported(models, monkeypatch, tmp_path):
    monkeypatch.setitem(FAMILIES, ToyTreeFamily.name, ToyTreeFamily())
    rng = np.random.default_rng(0)
    # A step function of 2 of 12 columns, with no values near the steps: two levels are exact.
    X = rng.choice([-1, 1], (300, 12)) * rng.uniform(0.2, 1, (300, 12))
    y = 10 * (X[:, 0] > 0) + 5 * (X[:, 0] > 0) * (X[:, 1] > 0) + rng.normal(0, 0.3, 300)
    study = unseen.select(X, y, models=models, cv=3, study=tmp_path / "study")

    record = study.to_dict()
    assert (record["chosen"]["family"], record["chosen"]["params"]) == ("toy-tree", {"levels": 2})
    (curve,) = (each for each in record["diagnosis"]["flexibility"] if each["family"] == "toy-tree")
    assert curve["edge"] is None  # The best value is the smallest, but it is the lower bound.
    study.report(tmp_path / "report.html")
    assert ToyTreeFamily.display_name in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert np.array_equal(unseen.load(tmp_path / "study").predict(X), study.predict(X))


def test_hyperparameter_spec_prefers_family_declaration_to_convention():
    assert get_hyperparameter_spec("knn", "k").flexibility_direction == -1
    assert get_hyperparameter_spec("user model", "selectkbest__k").flexibility_direction == 1
    assert get_hyperparameter_spec("logistic", "threshold").is_postprocessing
    assert get_hyperparameter_spec("user model", "unknown") == HyperparameterSpec()
