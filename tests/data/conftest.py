import csv
import io
from datetime import datetime

import pytest
import xlsxwriter


@pytest.fixture
def text_writer(tmp_path):
    """A function that writes text or bytes to a file, and returns its path."""

    def write_text(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_text


@pytest.fixture
def csv_writer(text_writer):
    """A function that writes rows as delimited text, and returns the path."""

    def write_csv(rows, delimiter=",", encoding="utf-8", **dialect):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, **dialect).writerows(rows)
        return text_writer(text.getvalue().encode(encoding))

    return write_csv


@pytest.fixture
def workbook_writer(tmp_path):
    """A function that writes rows, or the rows of named sheets, and returns the path."""

    def write_workbook(rows=None, **sheets):
        path = tmp_path / "data.xlsx"
        options = {"strings_to_formulas": False, "default_date_format": "yyyy-mm-dd"}
        with xlsxwriter.Workbook(path, options) as workbook:
            for name, sheet_rows in (sheets or {"Sheet1": rows}).items():
                sheet = workbook.add_worksheet(name)
                for row_index, row in enumerate(sheet_rows):
                    sheet.write_row(row_index, 0, row)
        return path

    return write_workbook


@pytest.fixture(params=["csv", "workbook"])
def table_writer(request, csv_writer, workbook_writer):
    """The writer for each of the two formats that people edit by hand."""
    return csv_writer if request.param == "csv" else workbook_writer


@pytest.fixture
def clean_rows():
    """A header and five rows, with each type of column."""
    return [
        ["name", "joined", "hours", "fee"],
        ["Zoë", datetime(2023, 1, 31), 1.5, 1200],
        ["José", datetime(2023, 2, 1), -2.25, 950],
        ["Bärbel", datetime(2023, 3, 15), 10.0, 15000],
        ["Ann", datetime(2023, 4, 2), 0.125, 80],
        ["Bo", datetime(2023, 12, 24), 7.75, 2500],
    ]
