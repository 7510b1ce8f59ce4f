"""The fast path for large files gives the same result as `RecordReader`."""

import pytest

from unseen.data import read_table
from unseen.data.readers import delimited
from unseen.exceptions import InputError

ROWS = "".join(f"{n},{n / 8},2023-01-{n % 28 + 1:02},w{n % 3}\n" for n in range(1, 150))
SMALL_BULK_BYTES = 3000  # Less than the size of ROWS.
HEADER = "n,x,day,word\n"


def read_table_or_error(path):
    try:
        table = read_table(path)
    except InputError as error:
        return error.code, error.values
    return table.frame.schema, table.frame.rows(), table.notes


@pytest.mark.parametrize("prefix", [HEADER, "", f"\ufeffA title\n\n{HEADER}", "\ufeff"])
@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
@pytest.mark.parametrize("suffix", ["", '7,,,"a, b"\n\n8,1,,\n,,,\n', "1.5,NA,,é", "007,1,,a\n"])
def test_regular_file_uses_fast_path(text_writer, monkeypatch, prefix, line_ending, suffix):
    path = text_writer((prefix + ROWS + suffix).replace("\n", line_ending))
    expected = read_table_or_error(path)
    monkeypatch.setattr(delimited, "MIN_BULK_BYTES", SMALL_BULK_BYTES)
    monkeypatch.delattr(delimited, "RecordReader")
    assert read_table_or_error(path) == expected


@pytest.mark.parametrize(
    "suffix",
    [
        b"1,2",
        b",,,\n1\n2,1,,a\n",
        b"1,2,,a,extra\n",
        b'1,2,,"open\n2,3,,"b\n',
        b'1,2,,"cut',
        b'1,2,,"two\nlines"\n',
        b'1,2,,5" pipe\n2,3,,6" pipe\n',
        b'1,2,, "spaced"\n',
        b'1,2,,""\n',
        b"1,2,,caf\xe9\n",
        b"1,word,,a\n",
        b"0x1F,1,,a\n",
        b"1,inf,,a\n",
        b"1,nan,,a\n",
        b"11175,1396.875,,\n",
        b"Total,1396.875,,\n\nSource: us\n",
    ],
)
def test_irregular_last_rows_match_record_reader(text_writer, monkeypatch, suffix):
    path = text_writer((HEADER + ROWS).encode() + suffix)
    expected = read_table_or_error(path)
    monkeypatch.setattr(delimited, "MIN_BULK_BYTES", SMALL_BULK_BYTES)
    assert read_table_or_error(path) == expected
