"""`unseen audit`."""

from pathlib import Path
from typing import Annotated

import typer

import unseen
from unseen.cli import options
from unseen.cli.options import make_option
from unseen.cli.output import print_json, print_screen
from unseen.exceptions import DecisionNeeded
lazy from unseen.reporting.terminal.findings import build_audit_screen


@options.add_read_options
def run_audit_command(
    context: typer.Context,
    data: options.Data,
    target: Annotated[str, make_option("The column to predict.", "COL")],
    test: Annotated[Path | None, make_option("Check this test set against DATA.", "FILE")] = None,
    test_where: Annotated[str | None, make_option("Or the rows that match.", "COL=VALUE")] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 3 on any finding.")] = False,
    group: options.Group = None,
    time: options.Time = None,
    id: options.Id = None,
    weight: Annotated[str | None, make_option("Sample weights. Not a feature.", "COL")] = None,
    drop: Annotated[list[str] | None, make_option("Leave a column out. Repeatable.", "COL")] = None,
    keep: Annotated[
        list[str] | None, make_option("Use as a plain feature. Repeatable.", "COL")
    ] = None,
    split: options.Split = None,
    task: options.Task = None,
    metric: Annotated[
        str | None, make_option("The metric in which inflation is measured.", "NAME")
    ] = None,
    positive: Annotated[str | None, make_option("The positive class.", "CLASS")] = None,
    seed: options.Seed = None,
    as_json: options.AsJson = False,
) -> None:
    """Find and measure leakage. Exits with 3 on a target leak or train-test overlap."""
    result = unseen.audit(data, **options.get_given_options(context, "data", "strict", "as_json"))
    if as_json:
        print_json(result.to_dict())
    else:
        print_screen(build_audit_screen(result.to_dict()))
    if blocking_findings := result.blocking(strict):
        codes = list(dict.fromkeys(finding["code"] for finding in blocking_findings))
        raise DecisionNeeded("audit-blocked", codes=codes)
