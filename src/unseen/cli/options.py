"""Arguments and options that several subcommands share."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer


def make_option(help_text: str, metavar: str | None = None) -> Any:
    """Return a Typer option whose default is described in `help_text`, if at all."""
    return typer.Option(help=help_text, metavar=metavar, show_default=False)


Data = Annotated[Path, typer.Argument(metavar="DATA", help="A CSV, TSV, Parquet or workbook file.")]
StudyPath = Annotated[
    Path, typer.Argument(metavar="STUDY", help="A study directory written by select.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the file given as --out.")]

Group = Annotated[str | None, make_option("Rows with the same value stay in one subset.", "COL")]
Time = Annotated[str | None, make_option("Train on earlier rows, validate on later ones.", "COL")]
Gap = Annotated[
    float | None, make_option("Time between training and validation (days for dates).", "TIME")
]
Id = Annotated[str | None, make_option("Identifies each row. Not a feature.", "COL")]
Split = Annotated[
    str | None, make_option("random ignores detected groups and time order.", "auto|random")
]
Task = Annotated[str | None, make_option("Default: from the target.", "regression|classification")]
Seed = Annotated[int | None, make_option("Default: 0.", "N")]

_READ_OPTIONS = {
    "encoding": Annotated[str | None, make_option("The file's text encoding.", "NAME")],
    "decimal": Annotated[str | None, make_option("The decimal mark.", ".|,")],
    "date_format": Annotated[
        str | None, make_option("How dates are written, as in %d/%m/%Y.", "FORMAT")
    ],
    "header_row": Annotated[int | None, make_option("The row of column names; 0 for none.", "N")],
    "sheet": Annotated[str | None, make_option("The workbook's sheet.", "NAME")],
    "na": Annotated[
        list[str] | None, make_option("A marker of missing values. Repeatable.", "TEXT")
    ],
}


def add_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options for reading files to `command`, which gets them from `get_given_options`."""
    own_parameters = signature(command).parameters

    @wraps(command)
    def call_command(**arguments: Any) -> None:
        command(**{name: arguments[name] for name in own_parameters})

    read_parameters = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _READ_OPTIONS.items()
    ]
    signature_with_reading = Signature([*own_parameters.values(), *read_parameters])
    call_command.__signature__ = signature_with_reading  # type: ignore[attr-defined]
    return call_command


def get_given_options(context: typer.Context, *excluded_names: str) -> dict[str, Any]:
    """Return the options that the user gave, except `excluded_names`."""
    return {
        name: value
        for name, value in context.params.items()
        if name not in excluded_names and value not in (None, ())
    }
