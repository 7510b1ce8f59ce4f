"""The final fit passes the metadata of its rows to the steps that request it."""

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import unseen

ROW_COUNT = 300


class MetadataRecorder(TransformerMixin, BaseEstimator):
    __metadata_request__fit = {"sample_weight": True, "groups": True, "timestamps": True}  # noqa: RUF012

    def fit(self, X, y=None, sample_weight=None, groups=None, timestamps=None):
        self.total_weight_ = sample_weight.sum()
        self.group_count_ = len(np.unique(groups))
        self.last_timestamp_ = timestamps.max()
        return self

    def transform(self, X):
        return X


def assert_fitted_on(study, rows):
    (recorder,) = (
        value for value in study.model.get_params().values() if isinstance(value, MetadataRecorder)
    )
    assert recorder.total_weight_ == rows["w"].sum()
    assert recorder.group_count_ == rows["site"].n_unique()
    assert recorder.last_timestamp_ == rows["day"].max()


def test_refit_and_finalize_pass_weights_groups_and_timestamps():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, ROW_COUNT))
    days = np.arange(ROW_COUNT)
    weights = rng.integers(1, 4, ROW_COUNT)
    table = pl.DataFrame({"x": x, "day": days, "site": days // 5, "w": weights, "y": x + noise})
    model = make_pipeline(MetadataRecorder(), Ridge())
    study = unseen.select(
        table, target="y", group="site", time="day", weight="w", models={"ridge": model}, cv=2
    )
    assert study.to_dict()["rows"]["unused"] == 0
    assert_fitted_on(study, table.filter(~np.isin(days, study.sealed_rows)))
    study.test()
    assert_fitted_on(study.finalize(), table)
