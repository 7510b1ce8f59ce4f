"""The metrics that users can name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from unseen._typing import FloatArray
from unseen.evaluation.metrics import losses
from unseen.messages.formatting import METRIC_DISPLAY_NAMES
from unseen.results import Task


@dataclass(frozen=True)
class Metric:
    """A metric as a mean of row losses, where lower is better.

    Parameters
    ----------
    name : str
        The value of the `metric` option.
    prediction_type : {"values", "probabilities", "ranks", "labels"}
        The predictions that `compute_row_losses` takes.
    compute_row_losses : callable
        Maps the target and the predictions to shape (n_candidates, n_rows).
    score_transform : {"loss", "root", "complement"}, default="loss"
        Whether the reported score is the mean loss, its square root, or one minus it.
    """

    name: str
    prediction_type: Literal["values", "probabilities", "ranks", "labels"]
    compute_row_losses: Callable[[losses.TargetValues, FloatArray], FloatArray]
    score_transform: Literal["loss", "root", "complement"] = "loss"

    @property
    def display_name(self) -> str:
        return METRIC_DISPLAY_NAMES[self.name]

    @property
    def task(self) -> Task:
        return "regression" if self.prediction_type == "values" else "classification"

    @property
    def higher_is_better(self) -> bool:
        return self.score_transform == "complement"

    @property
    def is_bounded(self) -> bool:
        """Whether the loss lies between 0 and 1."""
        return self.prediction_type in ("labels", "ranks")

    def compute_loss(self, target: losses.TargetValues, predictions: FloatArray) -> FloatArray:
        """Return the weighted mean loss of each candidate."""
        return target.average(self.compute_row_losses(target, predictions))

    def convert_to_score(self, loss: Any) -> Any:
        """Convert a mean loss to the metric's own units and sign."""
        if self.score_transform == "root":
            return np.sqrt(loss)
        return 1 - loss if self.higher_is_better else loss

    def convert_standard_error(self, loss: float, error: float) -> float:
        """Convert the standard `error` of a mean `loss` to the metric's own units."""
        if self.score_transform == "root" and loss > 0:
            return error / (2 * loss**0.5)  # The delta method.
        return error


METRICS = {
    metric.name: metric
    for metric in (
        Metric("rmse", "values", losses.compute_squared_error, "root"),
        Metric("mse", "values", losses.compute_squared_error),
        Metric("mae", "values", losses.compute_absolute_error),
        Metric("r2", "values", losses.compute_r2_loss, "complement"),
        Metric("rmsle", "values", losses.compute_squared_log_error, "root"),
        Metric("poisson_deviance", "values", losses.compute_poisson_deviance),
        Metric("log_loss", "probabilities", losses.compute_log_loss),
        Metric("accuracy", "labels", losses.compute_zero_one_loss, "complement"),
        Metric("balanced_accuracy", "labels", losses.compute_balanced_error, "complement"),
        Metric("auc", "ranks", losses.compute_auc_loss, "complement"),
        Metric("f1", "labels", losses.compute_f1_loss, "complement"),
        Metric("average_precision", "ranks", losses.compute_average_precision_loss, "complement"),
        Metric("brier", "probabilities", losses.compute_brier_loss),
    )
}

NON_NEGATIVE_TARGET_METRICS = ("rmsle", "poisson_deviance")

REPORTED_METRICS: dict[Task, tuple[Metric, ...]] = {
    "regression": (METRICS["rmse"], METRICS["mae"], METRICS["r2"]),
    "classification": (
        METRICS["auc"],
        METRICS["average_precision"],
        METRICS["accuracy"],
        # Neither can select a model: an extreme threshold maximizes each.
        Metric("precision", "labels", losses.compute_precision_loss, "complement"),
        Metric("recall", "labels", losses.compute_recall_loss, "complement"),
        METRICS["f1"],
        METRICS["log_loss"],
        METRICS["brier"],
    ),
}
"""The metrics that every study reports, besides its own."""
