"""`unseen split`."""

from pathlib import Path
from typing import Annotated

import typer

import unseen
from unseen.cli import options
from unseen.cli.options import make_option
from unseen.cli.output import print_json, print_screen
lazy from unseen.reporting.terminal.results import build_split_screen


@options.add_read_options
def run_split_command(
    context: typer.Context,
    data: options.Data,
    out: Annotated[Path, make_option("The output directory.", "DIR")],
    target: Annotated[str | None, make_option("Stratify by this column.", "COL")] = None,
    train: Annotated[float | None, make_option("Default: 0.6.", "FRACTION")] = None,
    validation: Annotated[
        float | None, make_option("Default: 0.2; 0 gives 70/30.", "FRACTION")
    ] = None,
    test: Annotated[float | None, make_option("Default: 0.2.", "FRACTION")] = None,
    group: options.Group = None,
    time: options.Time = None,
    gap: options.Gap = None,
    id: options.Id = None,
    keep: Annotated[
        list[str] | None, make_option("Never split by this. Repeatable.", "COL")
    ] = None,
    split: options.Split = None,
    task: options.Task = None,
    seed: options.Seed = None,
    as_json: options.AsJson = False,
) -> None:
    """Write train, validation and test files."""
    parts = unseen.split(data, **options.get_given_options(context, "data", "out", "as_json"))
    paths = {name: str(path) for name, path in parts.write(out).items()}
    summary = parts.to_dict() | {"files": paths}
    if as_json:
        print_json(summary)
    else:
        print_screen(build_split_screen(summary))
