import pytest

from unseen.data import ReadOptions, read_table

# Rows, columns, and how many of the columns are numbers.
EXPECTED_SHAPES = {
    "auto-mpg.csv": (406, 9, 8),
    "Concrete_Data.xls": (1030, 9, 9),
    "winequality-red.csv": (1599, 12, 12),
    "abalone.csv": (4177, 9, 8),
    "prostate.data": (97, 11, 10),
    "housing.csv": (20640, 10, 9),
    "student-mat.csv": (395, 33, 16),
    "penguins.csv": (344, 8, 5),
    "adult-train.csv": (32561, 15, 6),
    "mammography.csv": (11183, 7, 6),
    "LSVT_voice_rehabilitation.xlsx": (126, 313, 313),
    "parkinsons_updrs.csv": (5875, 22, 22),
    "day.csv": (731, 16, 15),
    "hour.csv": (17379, 17, 16),
    "titanic3.csv": (1309, 14, 7),
    "bank-additional.csv": (4119, 21, 10),
    "ENB2012_data.xlsx": (768, 10, 10),
}


@pytest.mark.parametrize("name", EXPECTED_SHAPES)
def test_public_table_has_expected_shape(public_data, name):
    table = read_table(public_data / name)
    number_column_count = list(table.schema.values()).count("number")
    assert (*table.frame.shape, number_column_count) == EXPECTED_SHAPES[name]


def test_codes_that_are_mostly_digits_are_categories(public_data):
    schema = read_table(public_data / "titanic3.csv").schema
    assert {schema["ticket"], schema["boat"], schema["cabin"]} == {"category"}


def test_missing_values_are_detected(public_data):
    assert read_table(public_data / "auto-mpg.csv").frame["mpg"].null_count() == 8
    assert read_table(public_data / "housing.csv").frame["total_bedrooms"].null_count() == 207


def test_sheet_option_selects_sheet(public_data):
    options = ReadOptions(sheet="Subject demographics")
    table = read_table(public_data / "LSVT_voice_rehabilitation.xlsx", options)
    assert table.frame.shape == (126, 3)
