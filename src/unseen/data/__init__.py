"""Reading, typing, splitting and writing of tables.

The imports are lazy, so that importing `unseen.data.splitting` loads neither polars nor a reader.
"""

lazy from unseen.data.readers.dispatch import read_table, take_rows
lazy from unseen.data.table import ColumnType, ParsingMetadata, ReadOptions, Table
lazy from unseen.data.writers import format_csv, write_split_files

__all__ = [
    "ColumnType",
    "ParsingMetadata",
    "ReadOptions",
    "Table",
    "format_csv",
    "read_table",
    "take_rows",
    "write_split_files",
]
