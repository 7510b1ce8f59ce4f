"""Frames with names that polars cannot store, or with no columns at all."""

import pytest
from data.synthetic_tables import FAST_OPTIONS, make_drifting_table
from message_codes import raises_code

import unseen
from unseen.data import read_table


@pytest.fixture
def table():
    """Numbers with missing values, a category and a date."""
    table = make_drifting_table(60).sample(frac=1, random_state=0, ignore_index=True)
    return table.assign(f1=table["f1"].mask(table.index % 9 == 0), color=list("rgb") * 20)


@pytest.mark.parametrize("name", ["", "^a.*$"])
def test_feature_may_have_any_name(table, name):
    renamed = table.rename(columns={"f0": name})
    expected = unseen.select(table, **FAST_OPTIONS).predict(table)
    assert unseen.select(renamed, **FAST_OPTIONS).predict(renamed) == pytest.approx(expected)


def test_find_column_accepts_name_that_looks_like_pattern():
    table = read_table({"^y$": [1, 2]})
    assert table.frame[table.find_column("^y$")].gather([1]).to_list() == [2]


def test_empty_schema_accepts_frame_without_columns(table):
    assert read_table(table[[]], schema={}).frame.height == 60


def test_tuple_of_features_and_target_is_rejected(table):
    with raises_code("arrays-differ-in-shape"):
        read_table((table, table["y"]))
