"""Tables as partitions that any thread or worker can read independently."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import polars as pl
import pyarrow as pa
from pyarrow import parquet

from unseen.data.column_names import is_pandas_index_column
from unseen.data.readers.arrow import convert_arrow_to_frame
from unseen.data.readers.files import get_table_name, list_parquet_files
from unseen.data.readers.frames import build_raw_table, extract_named_columns
from unseen.data.streaming.size import StreamingUnsupportedError, get_max_cells_in_memory
from unseen.exceptions import InputError
from unseen.messages import Message

BATCHES_PER_PARTITION = 4
_MIN_BATCH_ROWS = 256
_BUFFER_BYTES = 1 << 18


class Partition(Protocol):
    """A range of consecutive rows of a table."""

    @property
    def first_row(self) -> int:
        """The number of rows before this partition; in a text file, of data lines."""

    def iter_frames(self, names: Sequence[str], verbatim: bool) -> Iterator[pl.DataFrame]:
        """Yield the columns `names` in batches of rows, without type inference.

        With `verbatim`, the cells of a text file stay strings.
        """


@dataclass(frozen=True)
class PartitionedTable:
    """The partitions of a table, and the metadata that is known without reading them."""

    name: str
    columns: list[str]
    row_count: int
    partitions: Sequence[Partition]
    files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    header_line_count: int = 0


@dataclass(frozen=True)
class FramePartition:
    """A slice of an in-memory frame."""

    first_row: int
    frame: pl.DataFrame

    def iter_frames(self, names: Sequence[str], verbatim: bool) -> Iterator[pl.DataFrame]:
        yield pl.DataFrame([self.frame[name] for name in names])


@dataclass(frozen=True)
class ParquetPartition:
    """Consecutive row groups of one Parquet file."""

    first_row: int
    file: Path
    file_size: int
    row_groups: list[int]
    batch_size: int
    hive_values: pl.DataFrame
    """One row, with the columns that are encoded in the directory names."""

    def iter_frames(self, names: Sequence[str], verbatim: bool) -> Iterator[pl.DataFrame]:
        stored_names = [name for name in names if name not in self.hive_values.columns]
        with (
            translate_read_errors(self.file, self.file_size),
            parquet.ParquetFile(self.file, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file,
        ):
            batches = file.iter_batches(
                self.batch_size, self.row_groups, stored_names, use_threads=False
            )
            for batch in batches:
                frame = convert_arrow_to_frame(batch)
                if self.hive_values.width:
                    constants = [value.new_from_index(0, len(batch)) for value in self.hive_values]
                    frame = pl.DataFrame([*frame, *constants])
                if frame.columns != names:
                    frame = pl.DataFrame([frame[name] for name in names])
                yield frame


@contextmanager
def translate_read_errors(file: Path, expected_size: int | None = None) -> Iterator[None]:
    """Raise InputError if `file` does not have `expected_size` bytes, or cannot be read."""
    try:
        if expected_size is not None and file.stat().st_size != expected_size:
            raise InputError("stream-file-changed", path=str(file))
        yield
    except (OSError, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError("stream-file-unreadable", path=str(file), reason=reason) from error


def partition_frame(data: Any) -> PartitionedTable:
    """Partition a data frame of any supported library."""
    columns = extract_named_columns(data) or {}
    frame = pl.DataFrame(build_raw_table(columns, identifier_columns=columns).columns)
    partition_rows = max(1, get_max_cells_in_memory() // 2 // BATCHES_PER_PARTITION // frame.width)
    partitions = [
        FramePartition(first_row, frame.slice(first_row, partition_rows))
        for first_row in range(0, frame.height, partition_rows)
    ]
    return PartitionedTable("table", frame.columns, frame.height, partitions)


def partition_parquet(path: Path) -> PartitionedTable:
    """Partition a Parquet file, or a directory of them, at row group boundaries."""
    files = list_parquet_files(path)
    max_cells = get_max_cells_in_memory()
    partitions = []
    names: list[str] = []
    row_count = 0
    for file, hive_values in zip(files, _read_hive_values(path, files), strict=True):
        with translate_read_errors(file):
            metadata = parquet.read_metadata(file)
            file_size = file.stat().st_size
            schema = metadata.schema.to_arrow_schema()
        stored_names = [name for name in schema.names if not is_pandas_index_column(name)]
        file_names = list(dict.fromkeys([*stored_names, *hive_values.columns]))
        names = names or file_names
        if set(file_names) != set(names):
            raise InputError("stream-columns-differ", path=str(file), first_path=str(files[0]))
        target_rows = max(1, max_cells // 2 // len(names))
        batch_size = max(target_rows // BATCHES_PER_PARTITION, _MIN_BATCH_ROWS)
        for row_groups, partition_rows in _combine_row_groups(metadata, target_rows):
            partitions.append(
                ParquetPartition(row_count, file, file_size, row_groups, batch_size, hive_values)
            )
            row_count += partition_rows
    return PartitionedTable(
        name=get_table_name(path),
        columns=names,
        row_count=row_count,
        partitions=partitions,
        files=files,
        notes=[Message("stream-read-as-parquet")],
    )


def _combine_row_groups(
    metadata: parquet.FileMetaData, target_rows: int
) -> Iterator[tuple[list[int], int]]:
    """Yield row group indices and their row count, of at least `target_rows` but for the last."""
    row_groups: list[int] = []
    row_count = 0
    for index in range(metadata.num_row_groups):
        row_groups.append(index)
        row_count += metadata.row_group(index).num_rows
        if row_count >= target_rows:
            yield row_groups, row_count
            row_groups = []
            row_count = 0
    if row_count:
        yield row_groups, row_count


def _read_hive_values(directory: Path, files: list[Path]) -> list[pl.DataFrame]:
    """Return, for each file, one row of the values in its `key=value` directory names."""
    directory_names = [name for file in files for name in file.relative_to(directory).parts[:-1]]
    keys = list(dict.fromkeys(name.partition("=")[0] for name in directory_names if "=" in name))
    if not keys:
        return [pl.DataFrame()] * len(files)
    try:
        schema = pl.scan_parquet(files, hive_partitioning=True, glob=False).collect_schema()
        hive_schema = {key: schema[key] for key in keys}
        scans = (
            pl.scan_parquet(file, hive_partitioning=True, hive_schema=hive_schema, glob=False)
            for file in files
        )
        return [scan.select(keys).head(1).collect() for scan in scans]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, KeyError) as error:
        raise StreamingUnsupportedError(
            "stream-hive-keys-inconsistent", path=str(directory)
        ) from error
