"""`unseen.explore`: the interactive page of polynomial fits."""

import os
from collections.abc import Sequence
from typing import Any, Literal

from unseen.api._arguments import ColumnNames, ColumnOrValues, collect_options
from unseen.exceptions import InputError
from unseen.results import Task
lazy from unseen.charts import Page
lazy from unseen.lesson.explorer import render_students_page, render_table_page
lazy from unseen.workflow.config import SelectionConfig
lazy from unseen.workflow.exploration import load_development_scatter


def explore(
    data: Any = None,
    x: str | int | None = None,
    target: ColumnOrValues = None,
    *,
    out: str | os.PathLike[str] | None = None,
    group: ColumnOrValues = None,
    time: ColumnOrValues = None,
    gap: float = 0,
    id: ColumnOrValues = None,
    drop: ColumnNames = (),
    keep: ColumnNames = (),
    split: Literal["auto", "random"] = "auto",
    task: Task | None = None,
    test_size: float | None = None,
    test: Any = None,
    test_where: str | None = None,
    seed: int = 0,
    encoding: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    header_row: int | None = None,
    sheet: str | int | None = None,
    na: str | Sequence[str] | None = None,
) -> Page:
    """Render an interactive page of polynomial fits that underfit and overfit.

    Parameters
    ----------
    data : path or table, optional
        Only its development rows are shown. By default the page shows the ten students.
    x, target : str or int, optional
        The numeric feature and target columns. Required with `data`.
    out : path, optional
        A file to write the page to.
    group, time, gap, id, drop, keep, split, task, test_size, test, test_where, seed : optional
        As in `select`. Pass the same values to get the same split.
    encoding, decimal, date_format, header_row, sheet, na : optional
        How to read a file, as in `select`.

    Returns
    -------
    Page
        A notebook displays it, and `write(path)` saves it.
    """
    options = collect_options(explore, locals())
    options.pop("out", None)
    if data is None:
        if x is not None or target is not None or options:
            raise InputError("explore-without-table")
        page = render_students_page()
    elif x is None or target is None:
        raise InputError("explore-without-columns")
    else:
        config = SelectionConfig.from_keywords(target=target, **options)
        page = render_table_page(load_development_scatter(data, x, config))
    if out is not None:
        page.write(out)
    return page
