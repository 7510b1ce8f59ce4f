from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from message_codes import raises_code
from polars.testing import assert_frame_equal
from python_calamine import CalamineWorkbook

from unseen.data import format_csv, read_table, write_split_files
from unseen.data.writers import write_workbook

SUBSETS = {"train": np.array([0, 2, 4]), "test": np.array([1, 3])}


def assert_subsets_round_trip(path, output_directory, suffix):
    paths = write_split_files(path, SUBSETS, output_directory)
    assert sorted(output_directory.iterdir()) == [
        output_directory / f"test{suffix}",
        output_directory / f"train{suffix}",
    ]
    for name, rows in SUBSETS.items():
        assert_frame_equal(read_table(paths[name]).frame, read_table(path).frame[rows])


@pytest.mark.parametrize(
    ("delimiter", "suffix"), [(",", ".csv"), (";", ".csv"), ("\t", ".tsv"), (" ", ".tsv")]
)
@pytest.mark.parametrize("first_row", [0, 1])
def test_text_subsets_round_trip(csv_writer, clean_rows, tmp_path, delimiter, suffix, first_row):
    assert_subsets_round_trip(
        csv_writer(clean_rows[first_row:], delimiter), tmp_path / "out", suffix
    )


def test_workbook_subsets_round_trip(workbook_writer, clean_rows, tmp_path):
    assert_subsets_round_trip(
        workbook_writer([["Fees"], [], *clean_rows]), tmp_path / "out", ".xlsx"
    )


def test_parquet_subsets_keep_dtypes(tmp_path):
    frame = pl.DataFrame({"n": pl.Series(range(5), dtype=pl.Int8), "code": list("12345")})
    frame.write_parquet(tmp_path / "data.parquet")
    assert_subsets_round_trip(tmp_path / "data.parquet", tmp_path / "out", ".parquet")
    assert_frame_equal(pl.read_parquet(tmp_path / "out" / "test.parquet"), frame[[1, 3]])


def test_cells_are_written_verbatim(text_writer, tmp_path):
    path = text_writer('Title\nid,x,t\n007,1.50,"a, b"\n008,NA,=1+1\n009,2e3,\nTotal,,\n')
    paths = write_split_files(path, {"all": np.arange(3)}, tmp_path)
    assert paths["all"].read_text() == 'id,x,t\n007,1.50,"a, b"\n008,NA,=1+1\n009,2e3,\n'


def test_workbook_cells_keep_their_types(workbook_writer, tmp_path):
    rows = [["t", "x", "when"], ["=1+1", 1.5, datetime(2023, 1, 31, 8, 30)], ["007", True, "NA"]]
    paths = write_split_files(workbook_writer(rows), {"all": np.arange(2)}, tmp_path)
    workbook = CalamineWorkbook.from_path(paths["all"])
    assert workbook.get_sheet_by_index(0, load_merged_cells=False).to_python() == rows


def test_workbook_keeps_full_float_precision(tmp_path):
    write_workbook([["x"], [0.1 + 0.2]], tmp_path / "digits.xlsx")
    assert read_table(tmp_path / "digits.xlsx").frame.item() == 0.1 + 0.2


def test_existing_file_is_not_overwritten(csv_writer, clean_rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output_directory = Path("out")
    output_directory.mkdir()
    (output_directory / "test.csv").write_text("mine")
    with raises_code("split-files-exist", paths=[str(output_directory / "test.csv")]):
        write_split_files(csv_writer(clean_rows), SUBSETS, output_directory)
    assert [file.read_text() for file in output_directory.iterdir()] == ["mine"]


def test_failed_write_leaves_no_files(csv_writer, clean_rows, tmp_path, monkeypatch):
    def write_until_disk_full(frame, file, **options):
        file.write_text("half")
        if file.stem == "test":
            raise OSError("No space left on device")

    monkeypatch.setattr(pl.DataFrame, "write_csv", write_until_disk_full)
    with raises_code("split-files-unwritable", reason="No space left on device"):
        write_split_files(csv_writer(clean_rows), SUBSETS, tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())


def test_format_csv_escapes_formulas():
    cells = ["=1+1", "@x", "-2+3", "+A1", "-1", "+1.5", "-", "a=b"]
    text = format_csv(pl.DataFrame({"=name": cells, "p": -0.5}))
    assert [line.removesuffix(",-0.5") for line in text.splitlines()] == [
        *["'=name,p", "'=1+1", "'@x", "'-2+3", "'+A1"],
        *cells[4:],
    ]
