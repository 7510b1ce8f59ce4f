"""The contract of a preprocessor: it sees only the training rows and their metadata."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import unseen
from unseen.data.splitting import SplitConstraints, make_folds
from unseen.estimators import BlendRegressor, Columns
from unseen.estimators.fitting import FoldContext, fit_pipeline
from unseen.evaluation.candidate import Candidate
from unseen.evaluation.cross_validation import cross_validate_pipelines
from unseen.evaluation.dataset import Dataset
from unseen.evaluation.executor import Executor

ROW_COUNT = 120
ROW_IDS = np.arange(ROW_COUNT)
GROUPS = ROW_IDS // 3
TIMESTAMPS = (ROW_IDS // 6).astype(float)
WEIGHTS = 1 + ROW_IDS / ROW_COUNT
METADATA_REQUESTS = dict.fromkeys(["sample_weight", "groups", "timestamps", "inner_cv"], True)

FITS = []
"""The arguments of each call of `MetadataProbe.fit`."""


class MetadataProbe(TransformerMixin, BaseEstimator):
    """Records its metadata, and appends the mean target. The first column holds row IDs."""

    __metadata_request__fit: ClassVar = METADATA_REQUESTS

    def __init__(self, sparse_output=False):
        self.sparse_output = sparse_output

    def fit(self, X, y, sample_weight=None, groups=None, timestamps=None, inner_cv=None):
        self.target_mean_ = np.mean(y)
        FITS.append(
            {
                "X": X,
                "row_ids": np.asarray(X)[:, 0].astype(int),
                "features": self.transform(X),
                "sample_weight": sample_weight,
                "groups": groups,
                "timestamps": timestamps,
                "inner_cv": inner_cv,
            }
        )
        return self

    def transform(self, X):
        row_ids = np.asarray(X)[:, 0].astype(float)
        features = np.column_stack([row_ids, np.full(len(X), self.target_mean_)])
        return sparse.csr_array(features) if self.sparse_output else features


@pytest.fixture(autouse=True)
def _clear_fits():
    FITS.clear()


@pytest.fixture
def dataset():
    y = np.random.default_rng(0).normal(size=ROW_COUNT) + ROW_IDS / 40
    frame = pl.DataFrame({"row_id": ROW_IDS.astype(float), "town": ["a", "b"] * 60, "y": y})
    columns = Columns({"row_id": "number", "town": "category"})
    constraints = SplitConstraints(ROW_COUNT, y, groups=GROUPS, timestamps=TIMESTAMPS)
    return Dataset(frame, columns, y, WEIGHTS, classes=None, constraints=constraints)


@pytest.fixture
def folds(dataset):
    return make_folds(dataset.constraints, 3)


def cross_validate(candidates, dataset, folds):
    predictions = cross_validate_pipelines(candidates, dataset, folds, Executor(n_jobs=1))
    assert predictions.failures == {}
    return predictions


def assert_has_metadata_of(fit, row_indices):
    assert_array_equal(fit["row_ids"], row_indices)
    assert_array_equal(fit["sample_weight"], WEIGHTS[row_indices])
    assert_array_equal(fit["groups"], GROUPS[row_indices])
    assert_array_equal(fit["timestamps"], TIMESTAMPS[row_indices])
    assert len(fit["inner_cv"]) >= 2
    for train, validation in fit["inner_cv"]:
        assert fit["timestamps"][train].max() < fit["timestamps"][validation].min()
        assert set(fit["groups"][train]).isdisjoint(fit["groups"][validation])


STEP_LISTS = {
    "transformer": [("probe", MetadataProbe()), ("model", Ridge())],
    "nested pipeline": [("model", make_pipeline(make_pipeline(MetadataProbe()), Ridge()))],
    "column transformer": [
        ("encode", ColumnTransformer([("probe", MetadataProbe(), [0])])),
        ("model", Ridge()),
    ],
    "blend member": [("model", BlendRegressor([make_pipeline(MetadataProbe(), Ridge())]))],
}


@pytest.mark.parametrize("name", STEP_LISTS)
def test_each_fold_passes_only_training_metadata(dataset, folds, name):
    cross_validate([Candidate("probe", {}, STEP_LISTS[name])], dataset, folds)
    for fit, fold in zip(FITS, folds, strict=True):
        assert_has_metadata_of(fit, fold.train_indices)


@pytest.mark.parametrize("name", STEP_LISTS)
def test_fit_pipeline_passes_metadata_of_its_rows(dataset, name):
    row_indices = ROW_IDS[:90]
    subset = dataset.take_rows(row_indices)
    model = fit_pipeline(clone(Pipeline(STEP_LISTS[name])), subset.X, subset.y, subset.context)
    (fit,) = FITS
    assert_has_metadata_of(fit, row_indices)
    assert model.predict(dataset.X).shape == (ROW_COUNT,)


def test_select_passes_only_training_metadata_in_folds_and_refit(dataset):
    frame = dataset.frame.select("row_id", "y").with_columns(
        group=pl.Series(ROW_IDS % 20), weight=pl.Series(WEIGHTS)
    )
    model = make_pipeline(MetadataProbe(), Ridge())
    study = unseen.select(
        frame, target="y", group="group", weight="weight", models={"probe": model}, cv=3
    )
    fitted_row_sets = [set(fit["row_ids"]) for fit in FITS]
    for train_indices, _ in study.folds:
        assert set(train_indices) in fitted_row_sets
    assert set(ROW_IDS) - set(study.sealed_rows) in fitted_row_sets
    for fit in FITS:
        assert_array_equal(fit["sample_weight"], WEIGHTS[fit["row_ids"]])
        # Group codes are arbitrary, but must partition the rows as the column does.
        expected_groups = fit["row_ids"] % 20
        assert_array_equal(
            fit["groups"][:, None] == fit["groups"], expected_groups[:, None] == expected_groups
        )


def test_validation_targets_do_not_affect_training_features(dataset, folds):
    candidate = Candidate("probe", {}, STEP_LISTS["transformer"])
    fold = folds[0]
    changed_y = dataset.y.copy()
    changed_y[fold.validation_indices] += 100
    changed_constraints = replace(dataset.constraints, target=changed_y)
    changed_dataset = replace(dataset, y=changed_y, constraints=changed_constraints)
    before = cross_validate([candidate], dataset, [fold])
    after = cross_validate([candidate], changed_dataset, [fold])
    assert_array_equal(FITS[0]["features"], FITS[1]["features"])
    assert_array_equal(before.validation, after.validation)


@pytest.mark.parametrize("sparse_output", [False, True])
def test_raw_frame_preprocessor_is_fitted_once_per_fold(dataset, folds, sparse_output):
    later_steps = [
        [("model", Ridge(1, tol=1e-12))],
        [("model", Ridge(50, tol=1e-12))],
        [("scale", MaxAbsScaler()), ("model", Ridge(1, tol=1e-12))],
    ]
    candidates = [
        Candidate(
            "probe", {}, [("probe", MetadataProbe(sparse_output)), *steps], dataset.raw_columns
        )
        for steps in later_steps
    ]
    predictions = cross_validate(candidates, dataset, folds)
    for fit, fold in zip(FITS, folds, strict=True):
        assert fit["X"].schema == pl.Schema({"row_id": pl.Float64, "town": pl.String})
        assert_has_metadata_of(fit, fold.train_indices)

    for candidate, actual in zip(candidates, predictions.validation, strict=True):
        expected = []
        for train_indices, validation_indices in folds:
            train = dataset.take_rows(train_indices)
            model = clone(Pipeline([("columns", candidate.columns), *candidate.steps]))
            fit_pipeline(model, train.frame, train.y, train.context)
            expected.append(model.predict(dataset.frame[validation_indices]))
        assert_allclose(actual, np.concatenate(expected), rtol=1e-6)


def test_failure_of_one_candidate_does_not_affect_others(dataset, folds):
    models = [Ridge(1), Ridge(-1), KNeighborsRegressor()]  # The last does not accept weights.
    candidates = [Candidate("custom", {}, [("model", model)]) for model in models]
    predictions = cross_validate_pipelines(candidates, dataset, folds, Executor(n_jobs=1))
    error_types = {
        index: failure.values["error_type"] for index, failure in predictions.failures.items()
    }
    assert error_types == {1: "InvalidParameterError", 2: "TypeError"}
    assert np.isfinite(predictions.validation[0]).all()


def test_build_fit_params_follows_requests_of_instance(dataset):
    assert dataset.context.build_fit_params(StandardScaler()) == {}
    with sklearn.config_context(enable_metadata_routing=True):
        requesting_scaler = StandardScaler().set_fit_request(sample_weight=True)
        aliasing_scaler = StandardScaler().set_fit_request(sample_weight="timestamps")
    assert dataset.context.build_fit_params(clone(requesting_scaler))["sample_weight"] is WEIGHTS
    assert dataset.context.build_fit_params(aliasing_scaler)["sample_weight"] is TIMESTAMPS


def test_build_fit_params_accepts_subclass_with_narrower_fit(dataset):
    class NarrowTree(DecisionTreeRegressor):
        def fit(self, X, y):
            return super().fit(X, y)

    context = FoldContext(constraints=dataset.constraints)
    assert context.build_fit_params(NarrowTree(), is_final=True) == {}


def test_inner_cv_is_built_only_on_request():
    context = FoldContext(constraints=SplitConstraints(1))  # Too few rows for any folds.
    assert context.build_fit_params(Ridge(), is_final=True) == {}


def test_path_key_ignores_only_path_parameter():
    def get_path_key(alpha, degree):
        params = {"alpha": alpha, "degree": degree}
        return Candidate("ridge", params, [], path_parameter="alpha").path_key

    assert get_path_key(1, 2) == get_path_key(5, 2)
    assert get_path_key(1, 2) != get_path_key(1, 3)
