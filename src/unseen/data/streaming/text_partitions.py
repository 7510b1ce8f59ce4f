"""Partitions of a large delimited file. The in-memory reader parses each under the same header."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from unseen.data import ReadOptions
from unseen.data.readers.delimited import read_delimited
from unseen.data.readers.files import get_table_name
from unseen.data.readers.raw_table import RawTable, ReadRequest
from unseen.data.streaming.partitions import PartitionedTable, translate_read_errors
from unseen.data.streaming.size import StreamingUnsupportedError, get_max_cells_in_memory
from unseen.exceptions import InputError
from unseen.messages import Message

_MAX_RECORD_BYTES = 1 << 22
_PREFIX_BYTES = 1 << 16


@dataclass(frozen=True)
class TextFile:
    """What the partitions of one delimited file have in common."""

    path: Path
    size: int
    header: bytes
    padding_row: bytes
    """Put around a partition, so that its first and last rows are not read as units or a footer."""
    template: RawTable
    """The file's columns and delimiter, with no rows."""
    options: ReadOptions


@dataclass(frozen=True)
class TextPartition:
    """A byte range of a delimited file that holds complete records."""

    first_row: int
    file: TextFile
    offset: int
    length: int

    def iter_frames(self, names: Sequence[str], verbatim: bool) -> Iterator[pl.DataFrame]:
        file = self.file
        with translate_read_errors(file.path, file.size), file.path.open("rb") as stream:
            stream.seek(self.offset)
            body = stream.read(self.length)
        is_last = self.offset + self.length == file.size
        trailing_row = b"" if is_last else file.padding_row
        content = b"".join([file.header, file.padding_row, body, trailing_row])
        expected_names = list(file.template.columns)
        row_offset = self.first_row - file.padding_row.count(b"\n")
        with remap_error_rows(lambda row: row + row_offset):
            table = read_delimited(content, ReadRequest(file.options, expected_names, verbatim))
        if list(table.columns) != expected_names or table.delimiter != file.template.delimiter:
            raise StreamingUnsupportedError("stream-columns-change", line=self.first_row + 1)
        unpadded_rows = slice(1, None if is_last else -1)
        yield pl.DataFrame([table.columns[name][unpadded_rows] for name in names])

    def read_prefix(self, byte_count: int) -> bytes:
        """Return the complete records that start in the first `byte_count` bytes."""
        with self.file.path.open("rb") as stream:
            stream.seek(self.offset)
            return _read_records(stream, min(byte_count, self.length - 1))


@contextmanager
def remap_error_rows(to_table_row: Callable[[int], int]) -> Iterator[None]:
    """Convert the `row` value of an InputError from a row of a partition to one of the table."""
    try:
        yield
    except InputError as error:
        raise type(error)(error.code, **_remap_rows(error.values, to_table_row)) from None


def partition_text_file(
    path: Path, options: ReadOptions, expected_columns: Sequence[str] = ()
) -> PartitionedTable:
    """Partition a delimited file at record boundaries, in one pass over its bytes."""
    partition_bytes = max(get_max_cells_in_memory() // 3, _PREFIX_BYTES)
    partitions = []
    line_count = 0
    with translate_read_errors(path), path.open("rb") as stream:
        header = _read_records(stream, 0)
        first_record = _read_records(stream, 0)
        prefix = header + first_record + _read_records(stream, _PREFIX_BYTES)
        table = read_delimited(prefix, ReadRequest(options, expected_columns, verbatim=True))
        if table.header is None or table.row_numbers is None or table.row_numbers[0] != 2:
            raise StreamingUnsupportedError("stream-header-irregular")
        empty_columns = {name: column.clear() for name, column in table.columns.items()}
        file = TextFile(
            path=path,
            size=path.stat().st_size,
            header=header,
            padding_row=first_record,
            template=replace(table, columns=empty_columns),
            options=options,
        )
        offset = stream.seek(len(header))
        while body := _read_records(stream, partition_bytes):
            partitions.append(TextPartition(line_count, file, offset, len(body)))
            offset += len(body)
            line_count += body.count(b"\n")
    return PartitionedTable(
        name=get_table_name(path),
        columns=list(empty_columns),
        row_count=line_count,
        partitions=partitions,
        files=[path],
        header_line_count=1,
    )


def _remap_rows(values: Mapping[str, Any], to_table_row: Callable[[int], int]) -> dict[str, Any]:
    remapped = dict(values)
    for name, value in values.items():
        if isinstance(value, Message):
            remapped[name] = Message(value.code, **_remap_rows(value.values, to_table_row))
        elif name == "row" and value is not None:
            remapped[name] = to_table_row(value)
    return remapped


def _read_records(stream: BinaryIO, byte_count: int) -> bytes:
    """Read `byte_count` bytes, and then up to the next line break outside quotes."""
    chunks = [stream.read(byte_count), stream.readline(_MAX_RECORD_BYTES)]
    quote_count = sum(chunk.count(b'"') for chunk in chunks if b'"' in chunk)
    extra_bytes = len(chunks[1])
    while quote_count % 2 and extra_bytes < _MAX_RECORD_BYTES:
        line = stream.readline(_MAX_RECORD_BYTES)
        if not line:
            break
        chunks.append(line)
        quote_count += line.count(b'"')
        extra_bytes += len(line)
    if quote_count % 2 or extra_bytes >= _MAX_RECORD_BYTES:
        raise StreamingUnsupportedError("stream-quote-unclosed")
    return b"".join(chunks)
