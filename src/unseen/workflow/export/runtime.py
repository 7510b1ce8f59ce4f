"""The entry point of an exported model. It reads and predicts as a study does."""

import argparse
import json
import sys
from dataclasses import dataclass, fields
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline
lazy import skops.io

from unseen.data import ReadOptions, Table, format_csv
from unseen.exceptions import UnseenError
from unseen.messages import join_messages, use_interface
from unseen.messages.rendering import format_option
from unseen.workflow.prediction import build_prediction_table, read_new_rows

MODEL_FILE_NAME = "model.skops"
METADATA_FILE_NAME = "model.json"

_OPTION_SETTINGS: dict[str, dict[str, Any]] = {
    "header_row": {"type": int},
    "na": {"action": "append"},
}


@dataclass(frozen=True)
class ExportedModel:
    """A fitted pipeline. Its methods take a path, a table or an array, and read options."""

    pipeline: Pipeline
    roles: dict[str, str | None]
    """The "id", "time" and "group" columns."""

    @classmethod
    def from_directory(cls, directory: Path) -> Self:
        """Load the model in `directory`. Its types are as trusted as the code beside it."""
        metadata = json.loads((directory / METADATA_FILE_NAME).read_text(encoding="utf-8"))
        content = (directory / MODEL_FILE_NAME).read_bytes()
        pipeline = skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))
        return cls(pipeline, metadata["roles"])

    def predict(self, new: Any, **read_options: Any) -> np.ndarray:
        """Return the prediction for each row of `new`."""
        return self.pipeline.predict(self.read_rows(new, **read_options).frame)

    def predict_proba(self, new: Any, **read_options: Any) -> np.ndarray:
        """Return class probabilities, in the order of `pipeline.classes_`."""
        return self.pipeline.predict_proba(self.read_rows(new, **read_options).frame)

    def predict_table(self, new: Any, **read_options: Any) -> pl.DataFrame:
        """Return the ID if there is one, the prediction, and the probability of each class."""
        return build_prediction_table(self._state, self.read_rows(new, **read_options).frame)

    def read_rows(self, new: Any, **read_options: Any) -> Table:
        """Read the model's columns from `new`, as the training table was read."""
        return read_new_rows(self._state, new, ReadOptions(**read_options))

    @property
    def _state(self) -> Any:
        """The attributes of a study's state that prediction reads."""
        return SimpleNamespace(
            unfitted_pipeline=self.pipeline,
            roles=SimpleNamespace(**self.roles),
            get_model=lambda: self.pipeline,
        )


def run_command(directory: Path) -> None:
    """Print, as CSV, the predictions of the model in `directory` for the file in `sys.argv`."""
    parser = argparse.ArgumentParser(description="Predict for new rows, as CSV.")
    parser.add_argument("new", type=Path, help="A file with the model's columns.")
    with use_interface("cli"):
        for option in fields(ReadOptions):
            parser.add_argument(format_option(option.name), **_OPTION_SETTINGS.get(option.name, {}))
        arguments = vars(parser.parse_args())
        model = ExportedModel.from_directory(directory)
        try:
            table = model.read_rows(**arguments)
            predictions = build_prediction_table(model._state, table.frame)
        except UnseenError as error:
            parser.exit(error.exit_status, f"{error}\n")
    if table.notes:
        sys.stderr.write(f"{join_messages(table.notes)}\n")
    sys.stdout.buffer.write(format_csv(predictions).encode())
