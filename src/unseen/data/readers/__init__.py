"""Readers for delimited text, workbooks, Parquet and in-memory frames."""
