"""Loading another user's study runs none of their code, and accesses no file outside it."""

import sys

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from message_codes import raises_code
from samples import mixed_table
from scipy.special import expit
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import ExtraTreeRegressor

import unseen
from unseen.storage.study_directory import StudyDirectory
from unseen.workflow import persistence

TABLE = mixed_table(60).drop(columns="born").assign(flag=np.arange(60) % 3 == 0)


def make_recipe(class_name, /, **params):
    return {"class": class_name, "params": {"dict": [list(item) for item in params.items()]}}


@pytest.fixture
def study_path(tmp_path):
    unseen.select(TABLE, target="y", models=["polynomial"], cv=2, study=tmp_path / "s")
    return tmp_path / "s"


def rewrite_study(study_path, final_step=None, files=None):
    """Replace the final step or some files, with valid checksums, as a study's author can."""
    directory = StudyDirectory(study_path)
    manifest, stored_files = directory.read()
    if final_step:
        steps = dict(manifest["recipe"]["params"]["dict"])["steps"]
        steps[-1] = {"tuple": ["model", final_step]}
    del manifest["checksum"], manifest["files"]
    directory.write(manifest, stored_files | (files or {}))


def test_load_rejects_names_outside_allowlist(study_path, tmp_path, monkeypatch):
    marker = str(tmp_path / "marker")
    (tmp_path / "untrusted.py").write_text(f"open({marker!r}, 'w').close()\nclass Model: ...")
    monkeypatch.syspath_prepend(tmp_path)
    function_names = [
        "untrusted.Model",
        "builtins.open",
        "numpy.save",
        "unseen.estimators.preprocessing.columns.pl",
    ]
    recipes = [
        make_recipe("untrusted.Model"),
        make_recipe("builtins.open", file=marker, mode="w"),
        make_recipe("numpy.memmap", filename=marker, mode="w+", shape=1),
        make_recipe("sklearn.utils.parallel.joblib.Memory", location=marker),
        make_recipe("sklearn.gaussian_process.kernels.ABCMeta"),
        make_recipe("sklearn.datasets.dump_svmlight_file", X=[[1]], y=[1], f=marker),
        *(
            make_recipe("sklearn.preprocessing.FunctionTransformer", func={"name": name})
            for name in function_names
        ),
    ]
    for recipe in recipes:
        rewrite_study(study_path, recipe)
        with raises_code("recipe-untrusted-name"):
            unseen.load(study_path)
    assert not (tmp_path / "marker").exists()
    assert "untrusted" not in sys.modules

    rewrite_study(study_path, make_recipe("untrusted.Model"))
    unseen.load(study_path, trusted=["untrusted.Model"])
    assert (tmp_path / "marker").exists()


@pytest.mark.parametrize("is_listed_as_default", [False, True])
def test_load_rejects_file_and_network_parameters(study_path, tmp_path, is_listed_as_default):
    marker = str(tmp_path / "marker")
    booster = "lightgbm.LGBMRegressor"
    steps = [
        {"tuple": ["a", make_recipe("sklearn.impute.SimpleImputer")]},
        {"tuple": ["b", make_recipe("sklearn.linear_model.Ridge")]},
    ]
    recipes = [
        make_recipe("sklearn.pipeline.Pipeline", steps=steps, memory=marker),
        make_recipe("sklearn.cluster.FeatureAgglomeration", memory=marker),
        make_recipe("sklearn.feature_extraction.text.CountVectorizer", input="filename"),
        make_recipe(
            "sklearn.model_selection.GridSearchCV",
            estimator=make_recipe("sklearn.pipeline.Pipeline", steps=steps),
            param_grid={"memory": [marker]},
        ),
        make_recipe(booster, forcedsplits_filename=marker),
        make_recipe(booster, objective=f"l2 forcedsplits_filename={marker}"),
        make_recipe(booster, metric=["l2", f"l1\nforcedbins_filename={marker}"]),
        make_recipe(booster, num_machines=2),
        make_recipe(booster, machine_list_filename="marker"),
    ]
    for recipe in recipes:
        if is_listed_as_default:
            recipe["defaults"] = ["memory", "input", "param_grid", "objective"]
        rewrite_study(study_path, recipe)
        with raises_code("recipe-untrusted-parameter", name=recipe["class"]):
            unseen.load(study_path)
    assert not (tmp_path / "marker").exists()


def test_cached_model_is_parsed_only_with_valid_signature(tmp_path, monkeypatch):
    monkeypatch.setattr(persistence, "MIN_CACHED_FIT_SECONDS", 0)
    directory = StudyDirectory(tmp_path / "s")
    study = unseen.select(TABLE, target="y", models=["forest"], cv=2, study=directory.path)
    expected = study.predict(TABLE)
    assert persistence.load_state(directory, ()).fitted_pipeline is not None
    assert np.array_equal(unseen.load(directory.path).predict(TABLE), expected)

    _, files = directory.read()
    monkeypatch.setattr("skops.io.get_untrusted_types", lambda data: pytest.fail("it was parsed"))
    with monkeypatch.context() as other_user:
        other_user.setenv("UNSEEN_HOME", str(tmp_path / "other"))
        assert np.array_equal(unseen.load(directory.path).predict(TABLE), expected)
        assert not (tmp_path / "other" / "models.key").exists()
    rewrite_study(directory.path, files={"model.skops": b"x" + files["model.skops"][1:]})
    assert np.array_equal(unseen.load(directory.path).predict(TABLE), expected)


@pytest.mark.parametrize("link_method", ["symlink_to", "hardlink_to"])
def test_write_does_not_follow_links(study_path, tmp_path, link_method):
    link_target = tmp_path / "mine"
    link_target.write_text("mine")
    for name in ("study.json.part", "unfinished.journal"):
        getattr(study_path / name, link_method)(link_target)
    unseen.select(TABLE, target="y", models=["knn"], cv=2, study=study_path)
    (study_path / "unseen.lock").unlink(missing_ok=True)
    (study_path / "unseen.lock").symlink_to(link_target)
    with raises_code("study-path-occupied"):
        unseen.load(study_path).finalize()
    assert link_target.read_text() == "mine"


PREPROCESSOR = ColumnTransformer(
    [
        ("a", make_pipeline(SimpleImputer(), StandardScaler()), pd.Index(["size", "age"])),
        ("b", OneHotEncoder(sparse_output=False), make_column_selector("colour")),
    ],
    remainder="passthrough",
).set_output(transform="pandas")


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(PREPROCESSOR, ColumnTransformer([("c", "passthrough", ["a__age"])]), Ridge()),
        make_pipeline(PREPROCESSOR, Ridge()),
        make_pipeline(ColumnTransformer([("a", FunctionTransformer(expit), ["size"])]), Ridge()),
        TransformedTargetRegressor(Ridge(), func=np.log1p, inverse_func=np.expm1),
        GaussianProcessRegressor(RBF(30) + WhiteKernel(), optimizer=None),
        RidgeCV(np.logspace(-2, 2, 3), cv=KFold(2, shuffle=True, random_state=1)),
        ExtraTreeRegressor(random_state=np.random.RandomState(3)),
        LGBMRegressor(n_estimators=3, min_data_in_leaf=2, verbose=-1, objective="huber"),
    ],
)
def test_common_estimators_load_without_trust(tmp_path, model):
    study = unseen.select(TABLE, target="y", models=[model], cv=2, study=tmp_path)
    assert np.array_equal(unseen.load(tmp_path).predict(TABLE), study.predict(TABLE))


def test_parameter_rejected_by_installed_library_is_reported(study_path):
    rewrite_study(study_path, make_recipe("sklearn.linear_model.Ridge", normalize=True))
    with raises_code("recipe-params-rejected") as raised:
        unseen.load(study_path)
    assert "normalize" in raised.value.values["reason"]

    rewrite_study(study_path, make_recipe("sklearn.linear_model.Ridge", solver="withdrawn"))
    with raises_code("final-fit-failed") as raised:
        unseen.load(study_path).predict(TABLE)
    assert "withdrawn" in str(raised.value)
