"""The command line. Subcommands import their dependencies lazily, so that help is quick."""

import atexit
import gc
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from unseen._version import __version__
from unseen.cli import audit, compare, export, lesson, registry, report, select, split, study
from unseen.cli.output import print_message
from unseen.exceptions import UnseenError
from unseen.messages import Message, use_interface

_COMMANDS: dict[str, Callable[..., None]] = {
    "select": select.run_select_command,
    "compare": compare.run_compare_command,
    "test": study.run_test_command,
    "finalize": study.run_finalize_command,
    "predict": study.run_predict_command,
    "export": export.run_export_command,
    "report": report.run_report_command,
    "split": split.run_split_command,
    "audit": audit.run_audit_command,
    "looks": registry.run_looks_command,
    "forget": registry.run_forget_command,
    "explore": lesson.run_explore_command,
}
_GC_THRESHOLD = 50_000

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for name, command in _COMMANDS.items():
    app.command(name)(command)
app.add_typer(lesson.learn_app)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"unseen {__version__}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Which model should you use on a table, and how well will it do on data it has not seen?"""


def main() -> None:
    """Run the command, and turn user errors into a message and an exit status."""
    # Collecting cycles among the libraries' objects, during import and again at exit, would take
    # a fifth of a short command's time.
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)
    with use_interface("cli"):
        try:
            app(prog_name="unseen")
        except UnseenError as error:
            print_message(error)
            sys.exit(error.exit_status)
        except MemoryError:
            print_message(Message("memory-exhausted"))
            sys.exit(UnseenError.exit_status)
