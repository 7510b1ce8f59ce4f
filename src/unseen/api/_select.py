"""`unseen.select`: model selection on a table."""

import os
import re
from collections.abc import Mapping, Sequence
from time import monotonic
from typing import Any, Literal

from unseen.api._arguments import ColumnNames, ColumnOrValues, collect_options, resolve_target
from unseen.api._study import Study
from unseen.evaluation.cluster import connect_cluster
from unseen.evaluation.executor import Executor
from unseen.reporting.terminal.progress import show_progress_bar
from unseen.results import Task
from unseen.search.family_resolution import includes_default_models
from unseen.search.scheduling.batch_evaluator import ExecutionContext
from unseen.search.scheduling.budget import TimeBudget
from unseen.storage.registry.study_history import import_study_history
from unseen.storage.study_directory import StudyDirectory
from unseen.workflow.backends.dispatch import open_backend
from unseen.workflow.checkpoint import open_checkpoint
from unseen.workflow.config import SelectionConfig
from unseen.workflow.persistence import save_state
from unseen.workflow.provenance import describe_run
from unseen.workflow.selection import run_selection

_MAX_DIRECTORY_STEM_LENGTH = 100


def select(
    data: Any,
    y: Any = None,
    *,
    target: ColumnOrValues = None,
    group: ColumnOrValues = None,
    time: ColumnOrValues = None,
    gap: float = 0,
    id: ColumnOrValues = None,
    weight: ColumnOrValues = None,
    drop: ColumnNames = (),
    keep: ColumnNames = (),
    types: Mapping[str, str] | None = None,
    split: Literal["auto", "random"] = "auto",
    task: Task | None = None,
    metric: str | None = None,
    positive: Any = None,
    threshold: float | None = None,
    costs: Sequence[float] | None = None,
    models: Any = None,
    degrees: str | int | Sequence[int] | None = None,
    cv: Literal["auto", "holdout", "loo"] | int = "auto",
    repeats: int | None = None,
    test_size: float | None = None,
    test: Any = None,
    test_where: str | None = None,
    reseal: bool = False,
    rule: Literal["simplest", "lowest"] = "simplest",
    features: Literal["all", "forward", "backward", "floating"] = "all",
    max_features: int | None = None,
    force: ColumnNames = (),
    budget: float | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    seed: int = 0,
    study: str | os.PathLike[str] | bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    header_row: int | None = None,
    sheet: str | int | None = None,
    na: str | Sequence[str] | None = None,
) -> Study:
    """Select a model for a table, and estimate its error on new rows.

    Parameters
    ----------
    data : path, table or array-like
        A file; a pandas, polars or Arrow table; a dict of columns; or a 2-D array.
    y : array-like, optional
        The target values, if they are not a column of `data`.
    target : str or int, optional
        The name or position of the column to predict. Give either `y` or `target`.
    group : str or array-like, optional
        Rows with the same value stay in the same subset. Not a feature. Detected by default.
    time : str or array-like, optional
        Train on earlier rows and validate on later ones. Detected by default.
    gap : float, default=0
        The time to leave between training and validation rows; days for dates.
    id : str or array-like, optional
        Identifies each row in predictions. Not a feature.
    weight : str or array-like, optional
        Sample weights for both fitting and scoring.
    drop : str or list of str, optional
        Columns to leave out.
    keep : str or list of str, optional
        Columns to use as plain features, whatever the leakage checks find.
    types : dict of str to str, optional
        The type of a column, by name: "number", "category", "date" or "text".
    split : {"auto", "random"}, default="auto"
        "random" ignores groups, duplicates and time order that were only detected.
    task : {"regression", "classification"}, optional
        Inferred from the target by default.
    metric : str, optional
        By default "rmse" for regression and "log_loss" for classification.
    positive : label, optional
        The positive class. By default the rarer of two.
    threshold : float, optional
        For two classes: predict the positive class above this probability. By default 0.5, or
        the value with the best F1 if 0.5 identifies under a tenth of the minority class.
    costs : (float, float), optional
        The cost of a false positive and of a false negative, for which to tune the threshold.
    models : list or dict, optional
        Family names, scikit-learn estimators, or `{name: (estimator, grid)}`.
        `["default", {name: estimator}]` enters your estimator in the default search.
    degrees : int, list of int or str, optional
        Polynomial degrees of the linear families, such as `[1, 2]` or "1-9".
    cv : {"auto", "holdout", "loo"} or int, default="auto"
        The cross-validation scheme, or the number of folds.
    repeats : int, optional
        The number of repetitions of k-fold cross-validation.
    test_size : float or int, optional
        The fraction or number of test rows; 0 for no test set.
    test : path or table, optional
        A test set that was made elsewhere.
    test_where : str, optional
        "COLUMN=VALUE": the matching rows are the test set.
    reseal : bool, default=False
        Discard the registered split of this table, and make a new one.
    rule : {"simplest", "lowest"}, default="simplest"
        Select the simplest candidate within one standard error of the best, or the best.
    features : {"all", "forward", "backward", "floating"}, default="all"
        The direction of sequential feature selection.
    max_features : int, optional
        The maximum number of columns that feature selection keeps.
    force : str or list of str, optional
        Columns that feature selection must keep.
    budget : float, optional
        A time limit in seconds.
    jobs : int, optional
        The number of cores. All by default.
    scheduler : str or distributed.Client, optional
        A Dask cluster to run on.
    seed : int, default=0
        Seeds the splits and the models.
    study : path or True, optional
        A directory in which to store the study. True names one after the table and the target.
    encoding, decimal, date_format : str, optional
        The file's text encoding, decimal mark and date format. Detected by default.
    header_row : int, optional
        The 1-based row of the column names; 0 if there is none.
    sheet : str or int, optional
        The name or 1-based position of a workbook's sheet.
    na : str or list of str, optional
        Additional markers of missing values.

    Returns
    -------
    Study
        The selected model, fitted on the development rows, with its leaderboard and estimate.

    Raises
    ------
    DecisionNeeded
        If a column probably leaks the target, or the split conflicts with the test-set registry.

    Examples
    --------
    >>> study = unseen.select("examples/students.csv", target="score")
    >>> result = study.test()
    """
    return create_study(data, y, collect_options(select, locals()), start_time=monotonic())


def create_study(data: Any, y: Any, options: dict[str, Any], start_time: float) -> Study:
    """Run `select` with `options`. The budget counts from `start_time`, a monotonic time."""
    options = dict(options)
    study_path = options.pop("study", None)
    target = resolve_target(y, options.get("target"))
    config = SelectionConfig.from_keywords(**options | {"target": target})
    with connect_cluster(config.scheduler) as cluster, show_progress_bar() as progress:
        backend = open_backend(data, config, Executor(config.jobs, cluster=cluster), progress)
        if study_path is True:
            study_path = _make_directory_name(backend.table.name, backend.table.roles.target)
        directory = StudyDirectory(study_path) if study_path else None
        import_study_history(directory)
        with open_checkpoint(directory, config) as checkpoint:
            execution = ExecutionContext(
                Executor(config.jobs, cache=checkpoint, cluster=cluster),
                TimeBudget(config.budget, start_time),
                progress,
                allow_pruning=includes_default_models(config.models),
            )
            state = run_selection(backend, execution)
            state.record["run"] = describe_run(data, y, options)
            if directory:
                state.record["study"] = str(directory.path)
                save_state(state, directory)
    return Study(state, directory)


def _make_directory_name(table_name: str, target: str | None) -> str:
    stem = re.sub(r"[^\w.-]+", "_", f"{table_name}.{target}").strip("_-")
    return f"{stem[:_MAX_DIRECTORY_STEM_LENGTH]}.unseen"
