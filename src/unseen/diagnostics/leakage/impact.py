"""Score inflation: a reference model's cross-validated score with a leak and without it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy import lightgbm

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting import Fold
from unseen.data.splitting.ordering import compute_dense_ranks
from unseen.diagnostics.leakage.additive_model import (
    MAX_MODEL_COLUMNS,
    AdditiveModel,
    select_correlated_columns,
)
from unseen.diagnostics.leakage.dataset import AuditDataset
from unseen.evaluation.metrics import Metric, TargetValues

MAX_SCORED_ROWS = 3_000
_FOLD_COUNT = 3
_BOOSTING_ROUNDS = 25
_MAX_BOOSTED_CLASSES = 10
_MIN_PROBABILITY = 1e-3
_BOOSTING_PARAMS = {
    "learning_rate": 0.25,
    "min_data_in_leaf": 5,
    "min_data_in_bin": 1,
    "lambda_l2": 1,
    "max_bin": 63,
    "num_threads": 1,
    "force_col_wise": True,
    "deterministic": True,
    "verbose": -1,
}


def make_grouped_folds(group_codes: IntArray) -> list[Fold]:
    """Return folds that keep rows with equal `group_codes` together, omitting degenerate ones."""
    fold_labels = group_codes % _FOLD_COUNT
    folds = [
        Fold(np.flatnonzero(fold_labels != label), np.flatnonzero(fold_labels == label))
        for label in range(_FOLD_COUNT)
    ]
    return [fold for fold in folds if len(fold.train_indices) > 1 and len(fold.validation_indices)]


def make_forward_and_shuffled_folds(timestamps: FloatArray) -> tuple[list[Fold], list[Fold]]:
    """Return two lists of folds with the same validation rows and the same training sizes.

    The first trains on earlier rows only, and the second on rows from any time.
    """
    quantiles = np.arange(1, _FOLD_COUNT + 1) / (_FOLD_COUNT + 1)
    periods = np.searchsorted(np.quantile(timestamps, quantiles), timestamps)
    forward_folds = []
    shuffled_folds = []
    for period in np.unique(periods)[1:]:
        earlier_indices = np.flatnonzero(periods < period)
        period_indices = np.flatnonzero(periods == period)
        validation_indices = period_indices[: (len(period_indices) + 1) // 2]
        other_indices = np.setdiff1d(np.arange(len(timestamps)), validation_indices)
        forward_folds.append(Fold(earlier_indices, validation_indices))
        shuffled_folds.append(Fold(other_indices[: len(earlier_indices)], validation_indices))
    return forward_folds, shuffled_folds


class ReferenceModels:
    """An additive model and a boosted one, on a bounded sample of rows and columns.

    Parameters
    ----------
    dataset : AuditDataset
    features : sequence of str
        The candidates, of which those most correlated with the target are used.
    suspect_columns : sequence of str
        The columns that are always used.
    id_column : str, optional
        A group ID among `suspect_columns`, which is target-encoded for the boosted model.
    """

    def __init__(
        self,
        dataset: AuditDataset,
        features: Sequence[str],
        suspect_columns: Sequence[str] = (),
        id_column: str | None = None,
    ):
        self.id_column = id_column
        self.dataset = dataset.take_rows(slice(MAX_SCORED_ROWS))
        other_columns = [name for name in features if name not in suspect_columns]
        other_columns = select_correlated_columns(self.dataset, other_columns, MAX_MODEL_COLUMNS)
        self.columns = [*suspect_columns, *other_columns]

    @cached_property
    def additive_model(self) -> AdditiveModel:
        return AdditiveModel(self.dataset, self.columns)

    @cached_property
    def random_folds(self) -> list[Fold]:
        return make_grouped_folds(np.arange(len(self.dataset)))

    @property
    def supports_boosting(self) -> bool:
        return not self.dataset.is_classification or self.dataset.y.max() < _MAX_BOOSTED_CLASSES

    def fit_predict_boosting(
        self,
        train_indices: IntArray,
        validation_indices: IntArray,
        excluded_columns: Collection[str],
    ) -> FloatArray:
        """Like `AdditiveModel.fit_predict`, with a few deep trees that can memorize rows."""
        dataset = self.dataset
        columns = [name for name in self.columns if name not in excluded_columns]
        X = dataset.get_matrix(columns) if columns else np.zeros((len(dataset), 1))
        if self.id_column in columns:
            X[:, columns.index(self.id_column)] = self._target_encode(self.id_column, train_indices)
        y_train = dataset.y[train_indices]

        def fit_predict(y: np.ndarray, **objective_params: Any) -> FloatArray:
            leaf_count = int(np.clip(len(train_indices) // 40, 6, 24))
            params = {**_BOOSTING_PARAMS, "num_leaves": leaf_count, **objective_params}
            train_set = lightgbm.Dataset(X[train_indices], y)
            booster = lightgbm.train(params, train_set, _BOOSTING_ROUNDS)
            return np.asarray(booster.predict(X[validation_indices], num_threads=1))

        if not dataset.is_classification:
            # Standardized, because LightGBM stores labels in single precision.
            mean = y_train.mean()
            std = y_train.std() or 1.0
            return mean + std * fit_predict((y_train - mean) / std, objective="regression")
        class_count = int(dataset.y.max()) + 1
        if class_count > 2:
            return fit_predict(y_train, objective="multiclass", num_class=class_count)
        probabilities = fit_predict(y_train, objective="binary")
        return np.column_stack([1 - probabilities, probabilities])

    def _target_encode(self, column: str, train_indices: IntArray) -> FloatArray:
        """Return each row's mean residual within its level, cross-fitted on `train_indices`."""
        dataset = self.dataset
        codes = compute_dense_ranks(dataset[column])
        if dataset.is_classification:
            residuals = dataset.target_matrix[:, 0] - dataset.target_matrix[train_indices, 0].mean()
        else:
            all_indices = np.arange(len(codes))
            predictions = self.additive_model.fit_predict(train_indices, all_indices, [column])
            residuals = dataset.y - predictions

        def compute_shrunk_means(row_indices: IntArray) -> FloatArray:
            sums = np.bincount(codes[row_indices], residuals[row_indices], minlength=len(codes))
            sizes = np.bincount(codes[row_indices], minlength=len(codes))
            return sums / (sizes + 0.5)

        encoded = compute_shrunk_means(train_indices)[codes]
        for fold_label in range(_FOLD_COUNT):
            in_fold = np.arange(len(train_indices)) % _FOLD_COUNT == fold_label
            fold_indices = train_indices[in_fold]
            level_means = compute_shrunk_means(train_indices[~in_fold])
            encoded[fold_indices] = level_means[codes[fold_indices]]
        return encoded


@dataclass(frozen=True)
class ValidationSetup:
    """Cross-validation of the reference `models` on `folds`, without `excluded_columns`."""

    models: ReferenceModels
    folds: Sequence[Fold]
    excluded_columns: Collection[str] = ()

    @property
    def y_true(self) -> np.ndarray:
        """The target of the validation rows, concatenated over the folds."""
        y = self.models.dataset.y
        return np.concatenate([y[fold.validation_indices] for fold in self.folds])

    def predict_out_of_fold(self, *, use_boosting: bool) -> FloatArray:
        """Return predictions or class probabilities, aligned with `y_true`."""
        if use_boosting:
            fit_predict = self.models.fit_predict_boosting
        else:
            fit_predict = self.models.additive_model.fit_predict
        return np.concatenate([fit_predict(*fold, self.excluded_columns) for fold in self.folds])

    def estimate_unexplained_fraction(self, *, use_boosting: bool) -> float:
        """Return the out-of-fold 1 - R² of the target, or of its class indicators."""
        predictions = self.predict_out_of_fold(use_boosting=use_boosting)
        targets = self.y_true
        if self.models.dataset.is_classification:
            targets = np.eye(predictions.shape[1])[targets]
        mse = np.mean((predictions - targets) ** 2)
        return float(mse / max(targets.var(axis=0).mean(), 1e-300))

    def compute_loss(
        self, metric: Metric, positive_value: float | None, *, use_boosting: bool
    ) -> float:
        """Return the out-of-fold loss. `positive_value` is a value of the encoded target column."""
        dataset = self.models.dataset
        predictions: np.ndarray = self.predict_out_of_fold(use_boosting=use_boosting)
        if metric.prediction_type == "labels":
            predictions = predictions.argmax(axis=1)
        elif dataset.is_classification:
            predictions = np.maximum(predictions, _MIN_PROBABILITY)
            predictions /= predictions.sum(axis=1, keepdims=True)
        positive_codes = dataset.y[dataset[str(dataset.target)] == positive_value]
        positive_class = int(positive_codes[0]) if len(positive_codes) else None
        target = TargetValues.from_arrays(self.y_true, None, positive_class)
        target = target.with_fold_sizes([len(fold.validation_indices) for fold in self.folds])
        return float(metric.compute_loss(target, predictions[None])[0])


@dataclass(frozen=True)
class LeakageComparison:
    """Two validation setups that differ only in whether a leak is present."""

    leaky: ValidationSetup
    leak_free: ValidationSetup
    try_boosting: bool = False
    """Whether the additive model may miss the leak, because it cannot memorize rows."""

    def compute_scores(
        self, metric: Metric, positive_value: float | None
    ) -> tuple[float, float] | None:
        """Return the scores with and without the leak, or None if either is undefined."""
        if not all(setup.folds and np.ptp(setup.y_true) for setup in (self.leaky, self.leak_free)):
            return None
        # Model selection would have picked the model that scores best with the leak.
        leaky_loss = self.leaky.compute_loss(metric, positive_value, use_boosting=False)
        use_boosting = False
        if self.try_boosting and self.leaky.models.supports_boosting:
            boosting_loss = self.leaky.compute_loss(metric, positive_value, use_boosting=True)
            use_boosting = boosting_loss < leaky_loss
            leaky_loss = min(leaky_loss, boosting_loss)
        leak_free_loss = self.leak_free.compute_loss(
            metric, positive_value, use_boosting=use_boosting
        )
        scores = metric.convert_to_score(np.array([leaky_loss, leak_free_loss]))
        if not np.isfinite(scores).all():
            return None
        leaky_score, leak_free_score = scores.tolist()
        is_round_off = abs(leaky_score) <= 1e-6 * abs(leak_free_score)  # From an exact fit.
        return 0.0 if is_round_off else leaky_score, leak_free_score
