"""`unseen select`."""

from pathlib import Path
from time import monotonic
from typing import Annotated

import typer

from unseen.cli import options
from unseen.cli.options import make_option
from unseen.cli.output import print_json, print_screen
from unseen.cli.signals import exit_on_interrupt
lazy from unseen.api._select import create_study
lazy from unseen.reporting.terminal.selection import build_selection_screen

_METRIC_HELP = (
    "rmse (default), mse, mae, r2, rmsle, poisson_deviance; log_loss (default), accuracy, "
    "balanced_accuracy, auc, average_precision, brier, f1."
)
_MODELS_HELP = (
    "Any of baseline, polynomial, ridge, lasso, elastic-net, logistic, screened-logistic, knn, "
    "svm, forest, boosting. Default: all that suit the table, and a blend of the best."
)
_FEATURES_HELP = "all (default), or search for the columns to keep: forward, backward, floating."
_INTERPRETER_OVERHEAD_SECONDS = 0.25  # Start-up and exit count against the budget.
_TYPE_HELP = "Read a column as number, category, date or text. Repeatable."
_RULE_HELP = "The simplest within one paired standard error of the best (default), or the best."


@options.add_read_options
def run_select_command(
    context: typer.Context,
    data: options.Data,
    target: Annotated[str, make_option("The column to predict.", "COL")],
    group: options.Group = None,
    time: options.Time = None,
    gap: options.Gap = None,
    id: options.Id = None,
    weight: Annotated[str | None, make_option("Sample weights. Not a feature.", "COL")] = None,
    drop: Annotated[list[str] | None, make_option("Leave a column out. Repeatable.", "COL")] = None,
    keep: Annotated[
        list[str] | None, make_option("Use as a plain feature. Repeatable.", "COL")
    ] = None,
    types: Annotated[
        list[str] | None, typer.Option("--type", help=_TYPE_HELP, metavar="COL=TYPE")
    ] = None,
    split: options.Split = None,
    task: options.Task = None,
    metric: Annotated[str | None, make_option(_METRIC_HELP, "NAME")] = None,
    positive: Annotated[str | None, make_option("The positive class.", "CLASS")] = None,
    threshold: Annotated[
        float | None, make_option("Predict the positive class above this probability.", "X")
    ] = None,
    costs: Annotated[
        str | None, make_option("Tune the threshold for these costs of errors.", "FP,FN")
    ] = None,
    models: Annotated[str | None, make_option(_MODELS_HELP, "A,B")] = None,
    degrees: Annotated[str | None, make_option("Degrees for the linear families.", "1-9")] = None,
    cv: Annotated[
        str | None, make_option("The cross-validation scheme.", "auto|holdout|loo|K")
    ] = None,
    repeats: Annotated[
        int | None, make_option("Repetitions of k-fold cross-validation.", "N")
    ] = None,
    test_size: Annotated[
        float | None, make_option("A fraction or a count; 0 for no test set.", "N")
    ] = None,
    test: Annotated[Path | None, make_option("Use this file as the test set.", "FILE")] = None,
    test_where: Annotated[
        str | None, make_option("Use the matching rows as the test set.", "COL=VALUE")
    ] = None,
    reseal: Annotated[
        bool, typer.Option("--reseal", help="Discard this table's registered split.")
    ] = False,
    rule: Annotated[str | None, make_option(_RULE_HELP, "simplest|lowest")] = None,
    features: Annotated[str | None, make_option(_FEATURES_HELP, "SEARCH")] = None,
    max_features: Annotated[
        int | None, make_option("The maximum number of selected features.", "N")
    ] = None,
    force: Annotated[
        list[str] | None, make_option("Always select this feature. Repeatable.", "COL")
    ] = None,
    budget: Annotated[float | None, make_option("A time limit.", "SECONDS")] = None,
    jobs: Annotated[int | None, make_option("Cores to use. Default: all.", "N")] = None,
    scheduler: Annotated[str | None, make_option("Run on this Dask cluster.", "ADDRESS")] = None,
    seed: options.Seed = None,
    study: Annotated[Path | None, make_option("Default: NAME.TARGET.unseen.", "DIR")] = None,
    verbose: Annotated[
        bool,
        typer.Option(
            "--verbose", help="Also print every note, the top candidates and the evidence."
        ),
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Select a model and write a study directory."""
    start_time = monotonic() - _INTERPRETER_OVERHEAD_SECONDS
    given_options = options.get_given_options(context, "data", "as_json", "verbose")
    given_options["study"] = study or True
    if types:
        given_options["types"] = dict(map(_parse_column_type, types))
    with exit_on_interrupt("Stopped. Run the same command again to resume from the checkpoint."):
        record = create_study(data, None, given_options, start_time).to_dict()
    if as_json:
        print_json(record)
    else:
        print_screen(build_selection_screen(record, verbose=verbose))


def _parse_column_type(text: str) -> tuple[str, str]:
    column, separator, column_type = text.rpartition("=")
    if not separator:
        raise typer.BadParameter(f"expected COL=TYPE, not {text!r}.", param_hint="--type")
    return column, column_type
