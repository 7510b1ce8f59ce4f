"""pandas input beyond plain columns: an index, and a categorical target with numeric classes."""

import numpy as np
import pandas as pd
import pytest
from data.synthetic_tables import FAST_OPTIONS, make_drifting_table, make_grouped_table

import unseen


@pytest.mark.parametrize("name", ["day", None])
def test_time_order_is_detected_in_index(name):
    table = make_drifting_table().set_index("day").rename_axis(name)
    study = unseen.select(table, **FAST_OPTIONS)
    assert study.to_dict()["split"]["time"] == (name or "index")
    assert study.sealed_rows.tolist() == list(range(240, 300))
    assert np.array_equal(study.predict(table), study.predict(table.reset_index(drop=True)))


@pytest.mark.parametrize("options", [{}, {"group": "k"}])
def test_groups_are_read_from_index(options):
    table = make_grouped_table().set_index("k")
    study = unseen.select(table, **FAST_OPTIONS, **options)
    assert study.to_dict()["split"]["group"] == "k"
    assert (table.index[study.sealed_rows].value_counts() == 10).all()


def test_time_column_is_read_from_index_of_new_rows():
    table = make_drifting_table()
    study = unseen.select(table.set_index("day"), time="day", **FAST_OPTIONS)
    assert np.array_equal(study.predict(table.set_index("day")), study.predict(table))


@pytest.mark.parametrize("is_separate", [False, True])
def test_numeric_categorical_target_gives_numeric_predictions(is_separate, tmp_path):
    table = make_drifting_table().drop(columns="day")
    table["y"] = pd.qcut(table["y"], 3, labels=[5, 10, 20])
    data, target = (table.drop(columns="y"), table["y"]) if is_separate else (table, "y")
    unseen.select(data, target=target, models=["logistic"], cv=3, study=tmp_path / "study")
    study = unseen.load(tmp_path / "study")
    assert study.model.classes_.tolist() == [5, 10, 20]
    assert study.test().rows == 60
    assert np.mean(study.predict(table) == table["y"].to_numpy()) > 0.4


def test_index_does_not_count_as_array_column():
    table = make_drifting_table().set_index("day")
    study = unseen.select(table, features="forward", max_features=1, **FAST_OPTIONS)
    assert np.array_equal(study.predict(table.drop(columns="y").to_numpy()), study.predict(table))
