"""A study: one model selection, with its test rows and its selected model."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline

from unseen._typing import FloatArray, IntArray
from unseen.api._arguments import collect_options, copy_as_json
from unseen.data import ReadOptions, Table
from unseen.exceptions import InputError, StudyError
from unseen.messages import join_messages
from unseen.reporting.terminal.selection import build_selection_screen
from unseen.reporting.terminal.text import render_to_string
from unseen.results import HeldOutScore, StudyRecord
from unseen.storage.registry.study_history import import_study_history
from unseen.storage.study_directory import StudyDirectory
from unseen.workflow.backends.dispatch import iter_prediction_batches
from unseen.workflow.extrapolation import OutOfRangeRows, find_out_of_range_rows
from unseen.workflow.final_evaluation import evaluate_test_set, refit_on_all_rows
from unseen.workflow.persistence import load_state, save_state
from unseen.workflow.prediction import build_prediction_table
from unseen.workflow.state import StudyState
lazy from unseen.api._export import export_model
lazy from unseen.charts import Page
lazy from unseen.diagnostics.report_data import ReportData
lazy from unseen.reporting.html import render_report_page
lazy from unseen.workflow.analysis.explanations import append_reasons, explain_rows
lazy from unseen.workflow.analysis.prediction_intervals import IntervalPredictor
lazy from unseen.workflow.report_data import collect_report_data, get_current_record


class Study:
    """The result of `select`, or of `load`.

    `print(study)` shows the summary, and a notebook shows the report.
    """

    def __init__(self, state: StudyState, directory: StudyDirectory | None):
        self._state = state
        self._directory = directory

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return self._render_report()._repr_html_()

    def summary(self, *, verbose: bool = False) -> str:
        """Return the text that `print(study)` shows.

        Parameters
        ----------
        verbose : bool, default=False
            Whether to add every note, the top candidates and the evidence for the diagnosis.

        Returns
        -------
        str
        """
        return render_to_string(build_selection_screen(self._state.record, verbose=verbose))

    def to_dict(self) -> StudyRecord:
        """Return a copy of the result record, as `--json` prints it."""
        return copy_as_json(self._state.record)

    @cached_property
    def folds(self) -> list[tuple[IntArray, IntArray]]:
        """The (train, validation) row indices of each fold in the input; usable as `cv=`."""
        return self._state.table.get_fold_indices()

    @property
    def sealed_rows(self) -> IntArray:
        """The indices of the test rows in the input. A separate test table's rows follow it."""
        return self._state.table.get_test_indices()

    @property
    def model(self) -> Pipeline:
        """The selected model, fitted on the development rows or, after `finalize`, on all."""
        return self._state.get_model()

    @property
    def classes_(self) -> np.ndarray:
        """The class labels, in the order of the columns of `predict_proba`."""
        return self.model.classes_

    def predict(
        self,
        new: Any,
        *,
        encoding: str | None = None,
        decimal: str | None = None,
        date_format: str | None = None,
        header_row: int | None = None,
        sheet: str | int | None = None,
        na: str | Sequence[str] | None = None,
    ) -> np.ndarray:
        """Predict the target for new rows.

        Parameters
        ----------
        new : path, table or array-like
            Rows with the model's feature columns.
        encoding, decimal, date_format, header_row, sheet, na : optional
            How to read a file, as in `select`. By default as the study's table was read.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        options = collect_options(Study.predict, locals())
        batches = self._read_batches(new, options)
        return np.concatenate([self.model.predict(batch.frame) for batch in batches])

    def predict_proba(
        self,
        new: Any,
        *,
        encoding: str | None = None,
        decimal: str | None = None,
        date_format: str | None = None,
        header_row: int | None = None,
        sheet: str | int | None = None,
        na: str | Sequence[str] | None = None,
    ) -> FloatArray:
        """Predict class probabilities for new rows.

        Parameters
        ----------
        new : path, table or array-like
            Rows with the model's feature columns.
        encoding, decimal, date_format, header_row, sheet, na : optional
            How to read a file, as in `select`. By default as the study's table was read.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns follow `classes_`.
        """
        options = collect_options(Study.predict_proba, locals())
        if not hasattr(self.model, "predict_proba"):
            raise InputError("model-without-probabilities")
        batches = self._read_batches(new, options)
        return np.concatenate([self.model.predict_proba(batch.frame) for batch in batches])

    def predict_interval(
        self,
        new: Any,
        level: float = 0.9,
        *,
        encoding: str | None = None,
        decimal: str | None = None,
        date_format: str | None = None,
        header_row: int | None = None,
        sheet: str | int | None = None,
        na: str | Sequence[str] | None = None,
    ) -> FloatArray:
        """Predict a conformal interval for the numeric target of each new row.

        Parameters
        ----------
        new : path, table or array-like
            Rows with the model's feature columns.
        level : float, default=0.9
            The fraction of targets that the intervals should contain.
        encoding, decimal, date_format, header_row, sheet, na : optional
            How to read a file, as in `select`. By default as the study's table was read.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The lower and upper bounds.
        """
        options = collect_options(Study.predict_interval, locals())
        predictor = self._interval_predictor
        bounds = [
            predictor.predict_bounds(batch.frame, self.model.predict(batch.frame), level)
            for batch in self._read_batches(new, options)
        ]
        return np.concatenate(bounds)

    def explain(
        self,
        new: Any,
        *,
        encoding: str | None = None,
        decimal: str | None = None,
        date_format: str | None = None,
        header_row: int | None = None,
        sheet: str | int | None = None,
        na: str | Sequence[str] | None = None,
    ) -> pl.DataFrame:
        """Split the prediction for each new row into contributions of the input columns.

        Parameters
        ----------
        new : path, table or array-like
            Rows with the model's feature columns.
        encoding, decimal, date_format, header_row, sheet, na : optional
            How to read a file, as in `select`. By default as the study's table was read.

        Returns
        -------
        polars.DataFrame
            `base`, then one column for each feature. A row sums to the prediction, to the
            probability of the positive class or, for more classes, to that of the predicted one.
        """
        options = collect_options(Study.explain, locals())
        batches = self._read_batches(new, options)
        return pl.concat(explain_rows(self._state, batch.frame) for batch in batches)

    def predict_table(
        self,
        new: Any,
        *,
        encoding: str | None = None,
        decimal: str | None = None,
        date_format: str | None = None,
        header_row: int | None = None,
        sheet: str | int | None = None,
        na: str | Sequence[str] | None = None,
    ) -> pl.DataFrame:
        """Predict for new rows, as the table that the `predict` command prints.

        Parameters
        ----------
        new : path, table or array-like
            Rows with the model's feature columns.
        encoding, decimal, date_format, header_row, sheet, na : optional
            How to read a file, as in `select`. By default as the study's table was read.

        Returns
        -------
        polars.DataFrame
            The ID column if there is one, `prediction`, and each class's probability.
        """
        options = collect_options(Study.predict_table, locals())
        batches = self._read_batches(new, options)
        return pl.concat(build_prediction_table(self._state, batch.frame) for batch in batches)

    def predict_and_check(
        self,
        new: Any,
        *,
        encoding: str | None = None,
        decimal: str | None = None,
        date_format: str | None = None,
        header_row: int | None = None,
        sheet: str | int | None = None,
        na: str | Sequence[str] | None = None,
    ) -> tuple[pl.DataFrame, OutOfRangeRows]:
        """Predict for new rows, and find those outside the training range.

        Parameters
        ----------
        new : path, table or array-like
            Rows with the model's feature columns.
        encoding, decimal, date_format, header_row, sheet, na : optional
            How to read a file, as in `select`. By default as the study's table was read.

        Returns
        -------
        predictions : polars.DataFrame
            As `predict_table` returns it.
        out_of_range : OutOfRangeRows
            `rows` holds the row indices, and `columns` the count for each column.
        """
        options = collect_options(Study.predict_and_check, locals())
        tables, out_of_range = zip(*self.predict_in_pieces(new, **options), strict=True)
        return pl.concat(tables), out_of_range[-1]

    def predict_in_pieces(
        self,
        new: Any,
        message_callback: Callable[[str], object] | None = None,
        interval: float | None = None,
        explain: int | None = None,
        *,
        encoding: str | None = None,
        decimal: str | None = None,
        date_format: str | None = None,
        header_row: int | None = None,
        sheet: str | int | None = None,
        na: str | Sequence[str] | None = None,
    ) -> Iterator[tuple[pl.DataFrame, OutOfRangeRows]]:
        """Predict in batches, for a table that exceeds memory. A small table is one batch.

        Parameters
        ----------
        new : path, table or array-like
            Rows with the model's feature columns.
        message_callback : callable, optional
            Receives the notes on how the file was read.
        interval : float, optional
            The level of a prediction interval, which adds the columns `lower` and `upper`.
        explain : int, optional
            Add `base`, and this many of each row's largest contributions with their columns.
        encoding, decimal, date_format, header_row, sheet, na : optional
            How to read a file, as in `select`. By default as the study's table was read.

        Yields
        ------
        predictions : polars.DataFrame
            One batch of `predict_table`.
        out_of_range : OutOfRangeRows
            For all the batches so far.
        """
        options = collect_options(Study.predict_in_pieces, locals())
        out_of_range = OutOfRangeRows(np.zeros(0, dtype=np.intp), {})
        row_offset = 0
        for batch in self._read_batches(new, options):
            if message_callback and batch.notes and not row_offset:
                message_callback(join_messages(batch.notes))
            batch_out_of_range = find_out_of_range_rows(self._state, batch.frame)
            out_of_range = out_of_range.concatenate(batch_out_of_range, row_offset)
            row_offset += batch.frame.height
            table = build_prediction_table(self._state, batch.frame)
            if interval is not None:
                table = self._interval_predictor.append_bounds(table, batch.frame, interval)
            if explain is not None:
                table = append_reasons(self._state, table, batch.frame, explain)
            yield table, out_of_range

    def test(self, again: bool = False) -> HeldOutScore:
        """Score the selected model on the test rows, and register that evaluation.

        Parameters
        ----------
        again : bool, default=False
            Evaluate even if another model has been evaluated on these rows.

        Returns
        -------
        HeldOutScore
            The score with its 95% confidence interval.
        """
        return self._update_state(lambda state: evaluate_test_set(state, again))

    def finalize(self) -> Self:
        """Refit the selected model on all rows, after `test`, and return the study."""
        self._update_state(refit_on_all_rows)
        return self

    def report(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Write the report as one HTML file that works offline.

        Parameters
        ----------
        path : path, optional
            By default the file is named after the study directory.

        Returns
        -------
        pathlib.Path
        """
        if path is None:
            directory_name = self._directory.path.resolve().name if self._directory else ""
            path = f"{directory_name.removesuffix('.unseen') or 'report'}.html"
        return self._render_report().write(path)

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write the fitted model as a directory that predicts without this library.

        Parameters
        ----------
        path : path
            The directory to create. It must not exist.

        Returns
        -------
        pathlib.Path
        """
        return export_model(self._state, Path(path))

    def _render_report(self) -> Page:
        return render_report_page(get_current_record(self._state), self._report_data)

    @cached_property
    def _report_data(self) -> ReportData:
        return collect_report_data(self._state)

    @cached_property
    def _interval_predictor(self) -> IntervalPredictor:
        return IntervalPredictor(self._state)

    def _read_batches(self, new: Any, options: dict[str, Any]) -> Iterator[Table]:
        return iter_prediction_batches(self._state, new, ReadOptions(**options))

    def _update_state[Result](self, update: Callable[[StudyState], Result]) -> Result:
        """Apply `update`, and store the result unless another process has changed the study."""
        if self._directory is None:
            return update(self._state)
        with self._directory.lock_for_writing():
            manifest, _ = self._directory.read()
            without_path = {"study": None}
            if manifest["record"] | without_path != self._state.record | without_path:
                raise StudyError("study-changed-since-loading", path=str(self._directory.path))
            import_study_history(self._directory)
            result = update(self._state)
            save_state(self._state, self._directory)
        return result


def load(path: str | os.PathLike[str], *, trusted: Collection[str] = ()) -> Study:
    """Open a stored study.

    Parameters
    ----------
    path : path
        A study directory that `select` wrote.
    trusted : collection of str, optional
        Qualified names of your own classes or functions that the stored model may import.

    Returns
    -------
    Study
    """
    directory = StudyDirectory(path)
    return Study(load_state(directory, trusted), directory)
