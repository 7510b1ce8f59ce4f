"""`unseen explore` and `unseen learn`."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated
lazy import webbrowser

import typer

import unseen
from unseen.cli import options
from unseen.cli.options import make_option
from unseen.cli.output import print_line, print_message
from unseen.exceptions import InputError
lazy from unseen.charts import Page
lazy from unseen.lesson.exercise import check_exercise, write_exercise_files
lazy from unseen.lesson.explorer import render_students_page
lazy from unseen.lesson.page import render_lesson_page

learn_app = typer.Typer(name="learn", rich_markup_mode=None)
NoOpen = Annotated[bool, typer.Option("--no-open", help="Do not open the page in a browser.")]


@options.add_read_options
def run_explore_command(
    context: typer.Context,
    data: Annotated[
        Path | None, typer.Argument(metavar="[DATA]", help="Default: the ten students.")
    ] = None,
    x: Annotated[str | None, make_option("The column to predict from.", "COL")] = None,
    target: Annotated[str | None, make_option("The column to predict.", "COL")] = None,
    out: Annotated[Path, make_option("Default: explore.html.", "FILE")] = Path("explore.html"),
    no_open: NoOpen = False,
    group: options.Group = None,
    time: options.Time = None,
    gap: options.Gap = None,
    id: options.Id = None,
    drop: Annotated[list[str] | None, make_option("As given to select. Repeatable.", "COL")] = None,
    keep: Annotated[list[str] | None, make_option("As given to select. Repeatable.", "COL")] = None,
    split: options.Split = None,
    task: options.Task = None,
    test_size: Annotated[
        float | None, make_option("The fraction or count of test rows.", "N")
    ] = None,
    test: Annotated[Path | None, make_option("A test set made elsewhere.", "FILE")] = None,
    test_where: Annotated[
        str | None, make_option("Use the matching rows as the test set.", "COL=VALUE")
    ] = None,
    seed: options.Seed = None,
) -> None:
    """Write an interactive page of polynomial fits that underfit and overfit."""
    given_options = options.get_given_options(context, "out", "no_open")
    # The ten students need no table, so they do not wait for scikit-learn.
    page = unseen.explore(**given_options) if given_options else render_students_page()
    _write_and_open_page(page, out, no_open)


@learn_app.callback(invoke_without_command=True)
def run_lesson_command(
    context: typer.Context,
    out: Annotated[Path | None, make_option("Default: lesson.html.", "FILE")] = None,
    no_open: NoOpen = False,
) -> None:
    """Write a lesson on choosing a model, as one page. It also has an exercise."""
    if context.invoked_subcommand is None:
        _write_and_open_page(render_lesson_page(), out or Path("lesson.html"), no_open)
    elif out is not None:
        raise InputError("option-only-for-lesson", subcommand=context.invoked_subcommand)


@learn_app.command("exercise")
def run_exercise_command(
    output_directory: Annotated[
        Path, typer.Argument(metavar="DIR", help="Created if it does not exist.")
    ],
) -> None:
    """Write validation.py to fill in, and its tests."""
    for path, is_new in write_exercise_files(output_directory).items():
        print_line(f"Wrote {path}" if is_new else f"Kept {path}, which already exists")
    quoted_path = shlex.quote(str(output_directory / "validation.py"))
    print_message(f"Fill in the four functions, then run: unseen learn check {quoted_path}")


@learn_app.command("check")
def run_check_command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Your validation.py.")],
) -> None:
    """Run your validation.py, and name its mistakes."""
    result = check_exercise(file)
    print_line(result.output)
    if not result.passed:
        raise typer.Exit(1)


def _write_and_open_page(page: Page, out: Path, no_open: bool) -> None:
    path = page.write(out)
    print_line(f"Wrote {path}")
    if not no_open and _has_display():
        webbrowser.open(path.resolve().as_uri())


def _has_display() -> bool:
    """Without a display, a text browser would take over the terminal."""
    has_desktop = sys.platform in ("darwin", "win32") and "SSH_CONNECTION" not in os.environ
    display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return sys.stderr.isatty() and bool(has_desktop or display)
