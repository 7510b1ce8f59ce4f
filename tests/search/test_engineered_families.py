"""Text, dates and high-cardinality categories reach the model."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss, root_mean_squared_error

import unseen
from unseen.data.splitting import SplitConstraints
from unseen.estimators import AdditiveRegressor, FeatureEncoder, SparseEncoder
from unseen.estimators.fitting import FoldContext
from unseen.estimators.preprocessing.text import is_free_text


def make_dates(day_count):
    return pl.Series([date(2020, 1, 1) + timedelta(days) for days in range(day_count)])


def make_store_table(row_count, store_count):
    rng = np.random.default_rng(0)
    stores = rng.integers(store_count, size=row_count)
    x = rng.normal(size=row_count)
    y = rng.normal(0, 5, store_count)[stores] + 2 * x + rng.normal(size=row_count)
    return pl.DataFrame({"store": [f"S{store}" for store in stores], "x": x, "y": y})


def test_known_stores_use_their_effects():
    table = make_store_table(3_000, 100)
    study = unseen.select(table[:2_500], target="y", models=["ridge", "additive"], cv=3)
    assert root_mean_squared_error(table["y"][2_500:], study.predict(table[2_500:])) < 1.15


def test_weekend_effect_is_learned_from_a_date():
    dates = make_dates(500)
    noise = np.random.default_rng(0).normal(0, 3, len(dates))
    table = pl.DataFrame(
        {"day": dates, "y": 100 + 40 * (dates.dt.weekday() > 5).to_numpy() + noise}
    )
    study = unseen.select(table[:440], target="y", time="day")
    assert root_mean_squared_error(table["y"][440:], study.predict(table[440:])) < 3.8


def test_continuing_panel_is_forecast_for_each_unit():
    rng = np.random.default_rng(0)
    units = pl.DataFrame({"unit": [f"U{index}" for index in range(60)], "y": rng.normal(0, 9, 60)})
    table = pl.DataFrame({"day": make_dates(30)}).join(units, how="cross").sort("day")
    table = table.with_columns(pl.col("y") + rng.normal(size=1_800), x=rng.normal(size=1_800))
    study = unseen.select(table[:1_500], target="y", time="day", models="additive")
    assert root_mean_squared_error(table["y"][1_500:], study.predict(table[1_500:])) < 1.3


@pytest.mark.parametrize("family", ["additive", "feature-boosting"])
def test_free_text_is_read(family):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=500)
    words = [f"word{index}" for index in range(80)]
    reviews = [
        " ".join(rng.permutation([*rng.choice(words, 6), ("bad", "good")[each]])) for each in y
    ]
    table = pl.DataFrame({"review": reviews, "x": rng.normal(size=500), "y": y})
    study = unseen.select(table[:400], target="y", models=family, cv=3)
    assert log_loss(y[400:], study.predict_proba(table[400:])) < 0.25


def test_codes_and_short_names_are_not_free_text():
    assert not is_free_text(pl.Series([f"AB-{index}" for index in range(99)]))
    assert not is_free_text(pl.Series([f"Ann Lee{index}" for index in range(99)]))


@pytest.mark.parametrize("is_grouped", [False, True])
def test_target_encoding_excludes_own_row_and_group(is_grouped):
    codes = np.arange(600) // (6 if is_grouped else 1)
    rng = np.random.default_rng(0)
    y = rng.normal(size=600)[codes]
    frame = pl.DataFrame({"level": codes.astype(str), "x": rng.normal(size=600)})
    context = (
        FoldContext(None, SplitConstraints(row_count=600, groups=codes)) if is_grouped else None
    )
    features = FeatureEncoder().fit_transform(frame, y, fold_context=context)
    assert np.abs(features.T @ (y - y.mean())).max() / len(y) < 0.2


@pytest.mark.parametrize("encoder", [SparseEncoder(), FeatureEncoder()])
def test_missing_and_unknown_values_encode_to_finite_numbers(encoder):
    table = make_store_table(200, 60).with_columns(day=make_dates(200))
    features = table.drop("y")
    width = encoder.fit_transform(features, table["y"].to_numpy()).shape[1]
    new_rows = pl.concat([features.clear(1), features[:1].with_columns(store=pl.lit("new"))])
    encoded = encoder.transform(new_rows)
    assert encoded.shape == (2, width)
    assert np.isfinite(encoded.sum())


@pytest.mark.parametrize("log_target", [False, True])
def test_additive_prediction_of_nonnegative_target_is_nonnegative(log_target):
    X = np.arange(20.0)[:, None]
    model = AdditiveRegressor(log_target=log_target).fit(X, X[:, 0])
    assert model.predict(np.array([[-500.0]]))[0] == 0


def test_default_study_with_raw_columns_is_stored_refitted_and_reported(tmp_path):
    table = make_store_table(600, 60)
    unseen.select(table, target="y", cv=3, study=tmp_path / "study")
    study = unseen.load(tmp_path / "study")
    study.test()
    study.finalize()
    assert root_mean_squared_error(table["y"], study.predict(table)) < 1.3
    assert study.report(tmp_path / "report.html").exists()
