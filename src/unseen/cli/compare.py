"""`unseen compare`."""

from pathlib import Path
from typing import Annotated

import typer

import unseen
from unseen.cli import options
from unseen.cli.output import print_json, print_screen
lazy from unseen.reporting.terminal.comparison import build_comparison_screen


def run_compare_command(
    studies: Annotated[
        list[Path],
        typer.Argument(metavar="STUDY...", help="Study directories. The first is the reference."),
    ],
    metric: Annotated[
        str | None, options.make_option("Default: the first study's.", "NAME")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Compare studies of the same rows, without their test rows."""
    record = unseen.compare(*studies, metric=metric).to_dict()
    if as_json:
        print_json(record)
    else:
        print_screen(build_comparison_screen(record))
