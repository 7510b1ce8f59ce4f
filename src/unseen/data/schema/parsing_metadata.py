"""A record of how a study's table was written, so that new rows are parsed in the same way."""

import codecs
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, cast

import polars as pl

from unseen.data.readers.raw_table import RawTable
from unseen.data.schema.inference import TextColumnParser
from unseen.data.table import ColumnType, ParsingMetadata, ReadOptions
from unseen.exceptions import InputError


def collect_parsing_metadata(frame: pl.DataFrame, parser: TextColumnParser) -> ParsingMetadata:
    """Return what `parser` was given or inferred while it produced `frame`."""
    raw_table = parser.raw_table
    options = parser.options
    encoding = None
    if raw_table.encoding:
        codec_name = codecs.lookup(options.encoding or raw_table.encoding).name
        encoding = None if codec_name.startswith(("utf", "ascii")) else codec_name
    metadata: dict[str, Any] = {
        "encoding": encoding,
        "na": list(options.na),
        "date_format": options.date_format,
        "lenient_numbers": sorted(parser.lenient_columns),
        "delimiter": raw_table.delimiter,
        # Sorted, because columns may be parsed concurrently.
        "decimals": dict(sorted(_collect_decimal_marks(frame, parser).items())),
        "day_first": dict(sorted(parser.notation.day_first.items())),
    }
    if raw_table.is_headerless:
        metadata["layouts"] = [frame.columns]
        metadata["blank_columns"] = raw_table.grid_width - frame.width
    return cast(ParsingMetadata, {key: value for key, value in metadata.items() if value})


def merge_read_options(options: ReadOptions, parsing_metadata: ParsingMetadata) -> ReadOptions:
    """Add the stored missing markers to `options`, and the stored date format if it has none."""
    if "na" not in parsing_metadata and "date_format" not in parsing_metadata:
        return options
    return replace(
        options,
        na=(*parsing_metadata.get("na", ()), *options.na),
        date_format=options.date_format or parsing_metadata.get("date_format"),
    )


def requires_verbatim_text(
    column_types: Iterable[ColumnType], parsing_metadata: ParsingMetadata
) -> bool:
    """Return whether a reader must leave cells that look like plain numbers as text.

    The spelling of a category must not depend on whether its cells look like numbers.
    """
    has_decimal_comma = "," in parsing_metadata.get("decimals", {}).values()
    return has_decimal_comma or any(column_type != "number" for column_type in column_types)


def name_headerless_columns(
    raw_table: RawTable,
    parsing_metadata: ParsingMetadata,
    column_sets: Sequence[Collection[str]],
) -> None:
    """Rename the columns of `raw_table`, in place, to their names in the study's table.

    Positions alone do not identify them, because new rows may lack the target.

    Parameters
    ----------
    raw_table : RawTable
    parsing_metadata : ParsingMetadata
        Must have the key "layouts".
    column_sets : sequence of collections of str
        The sets of columns that a file with no other columns could have, the largest first.
    """
    layouts = parsing_metadata["layouts"]
    columns = list(raw_table.columns.values())
    for _ in range(parsing_metadata.get("blank_columns", 0)):
        if len(columns) > 1 and not columns[-1].count():
            columns.pop()
    names = _match_layout(len(columns), layouts, column_sets)
    new_names = dict(zip(raw_table.columns, names, strict=False))
    raw_table.columns = {new: raw_table.columns[old].alias(new) for old, new in new_names.items()}
    raw_table.number_masks = {
        new_names[old]: mask for old, mask in raw_table.number_masks.items() if old in new_names
    }


def _match_layout(
    column_count: int, layouts: list[list[str]], column_sets: Sequence[Collection[str]]
) -> list[str]:
    """Return the names of the leading columns of a headerless file with `column_count` columns."""
    full_layout = layouts[0]
    minimal_layouts = [[name for name in full_layout if name in names] for names in column_sets]
    for layout in layouts + minimal_layouts:
        if len(layout) == column_count:
            return layout
    # Extra columns after the last required one are harmless, if no earlier one can have moved.
    required_names = minimal_layouts[0]
    last_index = max(map(full_layout.index, required_names), default=0)
    if column_count <= last_index or any(
        layout[last_index : last_index + 1] != [required_names[-1]] for layout in layouts
    ):
        raise InputError(
            "headerless-width-mismatch", column_count=column_count, expected_count=len(full_layout)
        )
    return full_layout[: last_index + 1]


def _collect_decimal_marks(frame: pl.DataFrame, parser: TextColumnParser) -> dict[str, str]:
    if decimal_mark := parser.options.decimal:
        return {name: decimal_mark for name, dtype in frame.schema.items() if dtype.is_numeric()}
    raw_table = parser.raw_table
    # Floats that were cast directly from text had a decimal point.
    decimal_marks = {
        name: "."
        for name, dtype in frame.schema.items()
        if dtype == pl.Float64
        if raw_table.delimiter or raw_table.columns[name].dtype == pl.String
    }
    return decimal_marks | parser.notation.decimals
