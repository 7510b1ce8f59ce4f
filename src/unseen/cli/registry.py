"""`unseen looks` and `unseen forget`."""

from typing import Annotated

import typer

from unseen.cli import options
from unseen.cli.output import print_json, print_message, print_screen
lazy from unseen.reporting.terminal.registry import build_registry_screen
lazy from unseen.storage.registry.database import get_registry_path
lazy from unseen.storage.registry.entries import forget, looks


def run_looks_command(as_json: options.AsJson = False) -> None:
    """List the registered tables and their test evaluations."""
    tables = looks()
    if as_json:
        print_json(tables)
    else:
        print_screen(build_registry_screen(tables))
    print_message(f"The registry is {get_registry_path()}.")


def run_forget_command(
    entry: Annotated[
        str, typer.Argument(metavar="ENTRY", help="A table ID or an evaluation number.")
    ],
) -> None:
    """Remove a test evaluation, or a table's split with all its evaluations."""
    forget(entry)
    print_message(f"Removed {entry}.")
