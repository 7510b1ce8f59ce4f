"""`sklearn.model_selection`, with the work that fits have in common done once."""

from typing import Any

from sklearn import model_selection as _sklearn_model_selection
from sklearn.model_selection import (
    BaseCrossValidator,
    BaseShuffleSplit,
    FixedThresholdClassifier,
    GroupKFold,
    GroupShuffleSplit,
    KFold,
    LearningCurveDisplay,
    LeaveOneGroupOut,
    LeaveOneOut,
    LeavePGroupsOut,
    LeavePOut,
    ParameterGrid,
    ParameterSampler,
    PredefinedSplit,
    RepeatedKFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    StratifiedShuffleSplit,
    TimeSeriesSplit,
    TunedThresholdClassifierCV,
    ValidationCurveDisplay,
    check_cv,
    permutation_test_score,
    train_test_split,
)

from unseen.evaluation.route import Route, last_route
from unseen.model_selection._curves import learning_curve, validation_curve
from unseen.model_selection._score_table import RankCutWarning
from unseen.model_selection._search import GridSearchCV, RandomizedSearchCV
from unseen.model_selection._split import GroupTimeSplit, StratifiedNumericKFold, TimeSplit
from unseen.model_selection._validation import cross_val_predict, cross_val_score, cross_validate

__all__ = [
    "BaseCrossValidator",
    "BaseShuffleSplit",
    "FixedThresholdClassifier",
    "GridSearchCV",
    "GroupKFold",
    "GroupShuffleSplit",
    "GroupTimeSplit",
    "KFold",
    "LearningCurveDisplay",
    "LeaveOneGroupOut",
    "LeaveOneOut",
    "LeavePGroupsOut",
    "LeavePOut",
    "ParameterGrid",
    "ParameterSampler",
    "PredefinedSplit",
    "RandomizedSearchCV",
    "RankCutWarning",
    "RepeatedKFold",
    "RepeatedStratifiedKFold",
    "Route",
    "ShuffleSplit",
    "StratifiedGroupKFold",
    "StratifiedKFold",
    "StratifiedNumericKFold",
    "StratifiedShuffleSplit",
    "TimeSeriesSplit",
    "TimeSplit",
    "TunedThresholdClassifierCV",
    "ValidationCurveDisplay",
    "check_cv",
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "last_route",
    "learning_curve",
    "permutation_test_score",
    "train_test_split",
    "validation_curve",
]


def __getattr__(name: str) -> Any:
    # These exist only once `sklearn.experimental.enable_halving_search_cv` is imported.
    if name in ("HalvingGridSearchCV", "HalvingRandomSearchCV"):
        return getattr(_sklearn_model_selection, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
