"""`unseen test`, `finalize` and `predict`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

import unseen
from unseen.cli import options
from unseen.cli.output import print_json, print_message, print_screen, write_text
lazy from unseen.data import format_csv
lazy from unseen.reporting.descriptions import describe_fitted_model, describe_test_result
lazy from unseen.reporting.terminal.results import build_finalize_screen, build_test_screen


def run_test_command(
    study: options.StudyPath,
    again: Annotated[bool, typer.Option("--again", help="Evaluate a second model.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Score the selected model on the test rows."""
    loaded_study = unseen.load(study)
    score = loaded_study.test(again=again)
    if as_json:
        print_json(score.to_dict())
    else:
        print_screen(build_test_screen(loaded_study.to_dict()))


def run_finalize_command(study: options.StudyPath) -> None:
    """After the test: refit the selected model on all rows."""
    print_screen(build_finalize_screen(unseen.load(study).finalize().to_dict()))


@options.add_read_options
def run_predict_command(
    context: typer.Context,
    study: options.StudyPath,
    new: Annotated[Path, typer.Argument(metavar="NEW", help="A file with the model's columns.")],
    out: Annotated[Path | None, options.make_option("Default: standard output.", "FILE")] = None,
    overwrite: options.Overwrite = False,
    interval: Annotated[
        float | None, options.make_option("Add lower and upper bounds, as in 0.9.", "LEVEL")
    ] = None,
    explain: Annotated[
        int | None, options.make_option("Add each row's K largest contributions.", "K")
    ] = None,
) -> None:
    """Predict for new rows, as CSV."""
    loaded_study = unseen.load(study)
    read_options = options.get_given_options(
        context, "study", "new", "out", "overwrite", "interval", "explain"
    )
    row_count = 0
    out_of_range = None

    def iter_csv_chunks() -> Iterator[str]:
        nonlocal row_count, out_of_range
        for table, cumulative_out_of_range in loaded_study.predict_in_pieces(
            new, print_message, interval, explain, **read_options
        ):
            yield format_csv(table, include_header=not row_count)
            row_count += table.height
            out_of_range = cumulative_out_of_range

    write_text(iter_csv_chunks(), out, overwrite)
    record = loaded_study.to_dict()
    print_message(
        f"Predicted {row_count:,} rows with {describe_fitted_model(record)}. {out_of_range}"
    )
    if "test" in record and record["test"]["looks"] > 1:
        print_message(f"Test score: {describe_test_result(record['test'])}")
