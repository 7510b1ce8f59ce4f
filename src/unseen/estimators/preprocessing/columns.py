"""The first step of every model: from the user's raw columns to a numeric matrix."""

from collections.abc import Mapping
from hashlib import sha256
from importlib.util import find_spec
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin

from unseen.data import ColumnType, ParsingMetadata, read_table
from unseen.data.categories import match_categories, parse_booleans
from unseen.data.numeric import convert_to_floats
from unseen.estimators.preprocessing.text import is_free_text


class Columns(TransformerMixin, BaseEstimator):
    """Selects named columns from any table, and encodes them as numbers.

    Dates become days since 1970. In a categorical column, a missing value is 0, the categories
    follow in sorted order, and a category that was not seen during `fit` is -1.

    Parameters
    ----------
    kinds : dict of str to column type
        The name and type of each output column.
    positions : list of str, optional
        The column names of an array input that has more columns than `kinds`.
    as_frame : bool or "polars", default=False
        Output the typed columns without encoding, for a pipeline that has its own. True gives a
        pandas frame if pandas is installed, and "polars" always gives a polars frame.
    habits : dict, optional
        How numbers, dates and missing values were written in the training table.
    limits : dict of str to [float, float], optional
        Bounds for numeric columns. They are widened to the training range, and values outside
        them are clipped.

    Attributes
    ----------
    levels_ : dict of str to list of str
        The sorted categories of each categorical column.
    limits_ : dict of str to (float, float)
        The widened `limits`.
    """

    def __init__(
        self,
        kinds: dict[str, ColumnType],
        positions: list[str] | None = None,
        as_frame: bool | Literal["polars"] = False,
        habits: ParsingMetadata | None = None,
        limits: dict[str, list[float]] | None = None,
    ):
        self.kinds = kinds
        self.positions = positions
        self.as_frame = as_frame
        self.habits = habits
        self.limits = limits

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the categories and limits from `X`: a frame, an array or the path of a table."""
        return self.fit_frame(self.read_frame(X))

    def transform(self, X: Any) -> Any:
        """Return the encoded columns of `X`."""
        return self.encode_frame(self.read_frame(X))

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit and transform `X`, reading it once."""
        frame = self.read_frame(X)
        return self.fit_frame(frame).encode_frame(frame)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the output columns."""
        return np.array(list(self.kinds), dtype=object)

    def read_frame(self, X: Any) -> pl.DataFrame:
        """Read the columns in `kinds` from `X`, as a typed frame."""
        if not self.kinds:
            is_frame = isinstance(X, pl.DataFrame)
            return pl.DataFrame(height=len(X)) if is_frame else read_table(X, schema={}).frame
        if self.positions and isinstance(X, np.ndarray | list):
            array = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
            if array.ndim == 2 and np.size(array, axis=1) == len(self.positions) != len(self.kinds):
                X = array[:, [self.positions.index(name) for name in self.kinds]]
        return read_table(X, schema=self.kinds, parsing_metadata=self.habits).frame

    def fit_frame(self, frame: pl.DataFrame) -> Self:
        """Fit on a `frame` that is already typed."""
        levels = {
            name: frame[name].cast(pl.String).drop_nulls().unique().sort().to_list()
            for name, column_type in self.kinds.items()
            if column_type == "category"
        }
        self.fit_from_levels(levels)
        for name, bounds in (self.limits or {}).items():
            values = np.append(convert_to_floats(frame[name]), bounds)
            self.limits_[name] = np.nanmin(values), np.nanmax(values)
        return self

    def fit_from_levels(self, levels: Mapping[str, list[str]]) -> Self:
        """Fit without data, from each column's sorted categories. `limits` are not widened."""
        self.levels_ = {name: levels[name] for name in self.kinds if name in levels}
        self.hashed_columns_: list[str] = []
        self.limits_ = {name: (low, high) for name, (low, high) in (self.limits or {}).items()}
        return self

    def remove_documents(self) -> None:
        """Remove the training documents of free-text columns from `levels_`, for export.

        Where their codes are needed, each document is replaced by its SHA-256.
        """
        for name, levels in list(self.levels_.items()):
            documents = pl.Series(levels, dtype=pl.String)
            if not is_free_text(documents):
                continue
            if self.as_frame:
                del self.levels_[name]
            else:
                self.levels_[name] = _hash_documents(documents).to_list()
                self.hashed_columns_.append(name)

    def encode_frame(self, frame: pl.DataFrame) -> Any:
        """Transform a `frame` that is already typed."""
        if self.as_frame:
            frame = frame.select(self._match_fitted_categories(frame[name]) for name in self.kinds)
            if self.as_frame == "polars":
                frame = frame.with_columns(
                    frame[name].cast(pl.Float64).clip(*bounds)
                    for name, bounds in self.limits_.items()
                    if self.kinds[name] == "number"
                )
            use_pandas = self.as_frame != "polars" and find_spec("pandas") is not None
            return frame.to_pandas() if use_pandas else frame
        encoded_columns = np.empty((len(self.kinds), frame.height))
        for values, name in zip(encoded_columns, self.kinds, strict=True):
            column = _hash_documents(frame[name]) if name in self.hashed_columns_ else frame[name]
            values[:] = convert_to_floats(column, self.levels_.get(name))
            if self.limits and name in self.limits:
                np.clip(values, *self.limits_[name], out=values)
        return np.ascontiguousarray(encoded_columns.T)

    def _match_fitted_categories(self, column: pl.Series) -> pl.Series:
        if column.name not in self.levels_:
            return column
        text = column.cast(pl.String)
        levels = self.levels_[column.name]
        is_boolean = {level.lower() for level in levels} == {"false", "true"}
        return parse_booleans(text) if is_boolean else match_categories(text, levels)


def _hash_documents(column: pl.Series) -> pl.Series:
    digests = [
        None if document is None else sha256(document.encode()).hexdigest()
        for document in column.cast(pl.String)
    ]
    return pl.Series(column.name, digests, dtype=pl.String)
