"""A search's `cv_results_`, in scikit-learn's layout."""

import warnings
from collections import defaultdict
from typing import Any

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.model_selection._score_table import ScoreTable


def build_cv_results(candidates: list[dict[str, Any]], table: ScoreTable) -> dict[str, Any]:
    """Return scikit-learn's keys in its order, and emit its warning for non-finite scores."""
    results: dict[str, Any] = {
        **_summarize_splits("fit_time", table.fit_time),
        **_summarize_splits("score_time", table.score_time),
        **_build_parameter_columns(candidates),
        "params": candidates,
    }
    for scorer_name in table.scoring.scorers:
        for subset in table.scoring.subsets:
            key = f"{subset}_{scorer_name}"
            scores = table.get_scores(subset, scorer_name)
            for split_index, split_scores in enumerate(scores.T):
                results[f"split{split_index}_{key}"] = split_scores
            results |= _summarize_splits(key, scores)
            mean_scores = results[f"mean_{key}"]
            if not np.isfinite(mean_scores).all():
                message = f"One or more of the {subset} scores are non-finite: {mean_scores}"
                warnings.warn(message, stacklevel=3)
            if subset == "test":
                results[f"rank_{key}"] = rank_scores(mean_scores)
    return results


def rank_scores(scores: FloatArray) -> IntArray:
    """Rank from 1 for the highest. Ties share the best rank among them, and NaN comes last."""
    return np.searchsorted(np.sort(-scores), -scores).astype(np.int32) + 1


def _summarize_splits(key: str, values: FloatArray) -> dict[str, FloatArray]:
    return {f"mean_{key}": values.mean(axis=1), f"std_{key}": values.std(axis=1)}


def _build_parameter_columns(candidates: list[dict[str, Any]]) -> dict[str, np.ma.MaskedArray]:
    values_by_parameter: dict[str, dict[int, Any]] = defaultdict(dict)
    for index, params in enumerate(candidates):
        for name, value in params.items():
            values_by_parameter[name][index] = value
    columns = {}
    for name, values in values_by_parameter.items():
        column = np.zeros(len(candidates), _find_common_dtype(list(values.values())))
        is_absent = np.ones(len(candidates), dtype=bool)
        for index, value in values.items():
            column[index] = value
            is_absent[index] = False
        columns[f"param_{name}"] = np.ma.MaskedArray(column, is_absent)
    return columns


def _find_common_dtype(values: list[Any]) -> Any:
    try:
        array = np.array(values)
    except ValueError:
        return object
    return array.dtype if array.ndim == 1 and array.dtype.kind != "U" else object
