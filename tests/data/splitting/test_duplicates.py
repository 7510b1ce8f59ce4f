import numpy as np
import pytest
from numpy.testing import assert_array_equal

from unseen.data.splitting import find_duplicate_rows


@pytest.mark.parametrize("copy_count", range(2, 11))
@pytest.mark.parametrize("row_count", [10, 300])
def test_repeated_table_is_detected_as_duplicates(row_count, copy_count):
    rng = np.random.default_rng(0)
    table = np.tile(
        np.column_stack([np.arange(row_count) % 2, rng.normal(size=row_count)]), (copy_count, 1)
    )
    duplicates = find_duplicate_rows(table.T)
    assert duplicates.duplicate_count == row_count * (copy_count - 1)
    assert duplicates.coincidental_count == 0
    assert_array_equal(duplicates.codes, np.tile(np.arange(row_count), copy_count))


def test_doubled_discrete_table_is_detected_as_duplicates():
    table = np.unique(np.random.default_rng(0).integers(4, size=(500, 6)), axis=0) * 1.0
    assert find_duplicate_rows(np.tile(table, (2, 1)).T).duplicate_count == len(table)


def test_few_duplicates_with_missing_values_are_detected():
    table = np.random.default_rng(0).normal(size=(20_000, 5)).round(1)
    table[1, 2] = np.nan
    table[-3:] = table[:3]
    codes = find_duplicate_rows(table.T).codes
    assert_array_equal(codes[-3:], codes[:3])


def test_oversampled_rows_are_detected_as_duplicates():
    table = np.random.default_rng(0).normal(size=(1000, 4))
    table = np.vstack([table, np.repeat(table[:20], 49, axis=0)])
    assert find_duplicate_rows(table.T).duplicate_count == 20 * 49


@pytest.mark.parametrize(
    ("row_count", "column_count", "level_count"),
    [(30, 2, 2), (200, 3, 3), (2000, 6, 4), (5000, 3, 5), (99, 1, 9)],
)
def test_repeats_in_few_discrete_columns_are_coincidental(row_count, column_count, level_count):
    table = np.random.default_rng(0).integers(level_count, size=(column_count, row_count)) * 1.0
    duplicates = find_duplicate_rows(table)
    assert duplicates.duplicate_count == 0
    assert duplicates.coincidental_count == row_count - len(np.unique(table.T, axis=0))
    assert_array_equal(duplicates.codes, np.arange(row_count))


def test_repeats_of_discrete_feature_and_its_target_are_coincidental():
    x = np.arange(1000.0) % 5
    assert find_duplicate_rows([2 * x, x]).duplicate_count == 0


def test_distinct_rows_have_no_duplicates():
    duplicates = find_duplicate_rows([np.zeros(3), np.arange(3.0)])
    assert duplicates.codes.tolist() == [0, 1, 2]
    assert duplicates.duplicate_count == 0
    assert duplicates.coincidental_count == 0
