"""`predict_and_check` finds the rows that are outside the training range."""

import numpy as np
import pandas as pd
from message_codes import find_messages
from quick_selection import select_quickly
from samples import mixed_table


def test_numbers_dates_and_categories_are_checked():
    table = mixed_table(100)
    new_rows = table[:6].copy()
    new_rows.loc[[0, 1], "size"] = [-50, 500]
    new_rows.loc[[1, 2], "colour"] = "violet"
    new_rows.loc[3, "born"] = pd.Timestamp("2090-01-01")
    new_rows.loc[4, ["size", "colour"]] = [np.nan, None]
    _, out_of_range = select_quickly(table).predict_and_check(new_rows)
    assert out_of_range.rows.tolist() == [0, 1, 2, 3]
    assert out_of_range.columns == {"size": 2, "colour": 2, "born": 1}
    values = find_messages(str(out_of_range))["rows-out-of-range"].values
    assert values["row_count"] == 4
    locations = [location.values for location in values["locations"]]
    assert {"column": "size", "row_number": 1, "other_count": 1} in locations


def test_range_is_that_of_the_current_fit():
    table = mixed_table().assign(day=np.arange(240), flag=np.arange(240) % 3 == 0)
    study = select_quickly(table, time="day")
    later_rows = table.assign(day=table["day"] + 191)
    predictions, out_of_range = study.predict_and_check(later_rows)
    assert predictions["day"].to_list() == later_rows["day"].tolist()
    assert out_of_range.first_rows["day"] == 192
    assert out_of_range.columns["day"] == 48
    study.test()
    _, out_of_range = study.finalize().predict_and_check(later_rows)
    assert not out_of_range.columns


def test_rows_with_new_missing_values_are_counted():
    table = mixed_table(100).dropna().reset_index(drop=True)
    study = select_quickly(table)
    new_rows = table[:5].copy()
    new_rows.loc[[1, 3], "size"] = np.nan
    _, out_of_range = study.predict_and_check(new_rows)
    messages = find_messages(str(out_of_range))
    assert messages["rows-incomplete"].values == {"row_count": 2, "columns": ["size"]}
    assert "no-rows-out-of-range" not in messages


def test_header_only_file_gives_no_predictions(tmp_path):
    table = mixed_table(100).assign(y=lambda df: df["y"] > df["y"].median())
    study = select_quickly(table, models=["logistic"])
    table[:0].to_csv(tmp_path / "new.csv", index=False)
    predictions, _ = study.predict_and_check(tmp_path / "new.csv")
    assert predictions.height == 0
    assert predictions.columns == study.predict_table(table).columns


def test_unselected_column_is_not_checked():
    table = mixed_table(100).assign(y=lambda df: df["size"] + df["y"])
    study = select_quickly(table, features="forward", max_features=1)
    _, out_of_range = study.predict_and_check(table.assign(age=1e6))
    assert not out_of_range.columns
