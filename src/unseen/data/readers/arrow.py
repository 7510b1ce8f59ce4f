"""Conversion of Arrow data to polars, and the reader for Parquet."""

from pathlib import Path
from typing import Any

import polars as pl
lazy import pyarrow as pa
lazy import pyarrow.dataset as arrow_dataset
lazy import pyarrow.parquet as parquet

from unseen.data import limits
from unseen.data.column_names import is_pandas_index_column, make_names_unique
from unseen.data.readers.raw_table import RawTable
from unseen.exceptions import InputError
from unseen.messages import Message


def convert_arrow_to_series(name: str, values: Any) -> pl.Series:
    """Convert an Arrow array. Time zones become UTC, because polars rejects offsets like +05:30."""
    if pa.types.is_timestamp(values.type) and values.type.tz:
        values = values.cast(pa.timestamp(values.type.unit, "UTC"))
    return pl.Series(name, values)


def convert_arrow_to_frame(table: Any) -> pl.DataFrame:
    """Convert an Arrow table or record batch."""
    columns = zip(table.column_names, table.columns, strict=True)
    return pl.DataFrame({name: convert_arrow_to_series(name, values) for name, values in columns})


def read_parquet_bytes(data: bytes) -> RawTable:
    """Read the content of one Parquet file."""
    try:
        file = parquet.ParquetFile(pa.BufferReader(data))
        _check_shape(file.metadata.num_rows, len(file.schema_arrow))
        return _build_raw_table(file.read())
    except (pa.ArrowException, OSError, UnicodeError, pl.exceptions.PolarsError) as error:
        raise _make_parquet_error(error) from error


def read_parquet_files(files: list[Path], directory: Path) -> RawTable:
    """Read `files` as one table, with the widest dtype of each column and the Hive keys."""
    try:
        schemas = [parquet.read_schema(file) for file in files]
        _check_same_columns(files, schemas)
        paths = list(map(str, files))
        options = {"partitioning": "hive", "partition_base_dir": str(directory)}
        first_schema = arrow_dataset.dataset(paths, **options).schema
        schema = pa.unify_schemas([first_schema, *schemas], promote_options="permissive")
        dataset = arrow_dataset.dataset(paths, schema=schema, **options)
        _check_shape(dataset.count_rows(), len(schema))
        return _build_raw_table(dataset.to_table())
    except (pa.ArrowException, OSError, UnicodeError, pl.exceptions.PolarsError) as error:
        raise _make_parquet_error(error) from error


def _check_same_columns(files: list[Path], schemas: list[Any]) -> None:
    name_sets = [
        {name for name in schema.names if not is_pandas_index_column(name)} for schema in schemas
    ]
    for file, names in zip(files, name_sets, strict=True):
        if names != name_sets[0]:
            raise InputError("stream-columns-differ", path=str(file), first_path=str(files[0]))


def _check_shape(row_count: int, column_count: int) -> None:
    limits.check_column_count(column_count)
    limits.check_memory(8 * column_count * row_count, Message("memory-subject-table"))


def _build_raw_table(table: Any) -> RawTable:
    names = table.column_names
    if len(set(names)) < len(names):
        names, _ = make_names_unique(names)
    columns = {
        name: convert_arrow_to_series(name, values)
        for name, values in zip(names, table.columns, strict=True)
        if not is_pandas_index_column(name)
    }
    return RawTable(columns, [Message("read-as-parquet")])


def _make_parquet_error(error: Exception) -> InputError:
    return InputError("parquet-unreadable", reason=str(error).partition("\n")[0].rstrip("."))
