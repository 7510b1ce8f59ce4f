"""Gradient-boosted trees."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from unseen.estimators import BoostedClassifier, BoostedRegressor, Encoder
from unseen.evaluation.candidate import Candidate
from unseen.search.families.base import ModelFamily, SearchContext, split_into_paths
from unseen.search.families.metadata import FamilyTags, HyperparameterSpec

_ROUND_COUNTS = (25, 50, 100, 200, 400)
_INITIAL_ROUND_COUNT = 100
# Binning the rows takes about as long as this many rounds.
_BINNING_COST_IN_ROUNDS = 30
_MIN_ROWS_FOR_HIGH_LEARNING_RATE = 50_000
_MAX_COLUMNS_PER_TREE = 1_000
_MAX_LINEAR_INIT_COEFFICIENTS = 1_000
_MAX_REFERENCE_CLASSES = 10


class BoostingFamily(ModelFamily):
    """Two or three tree configurations, each at several round counts that share one fit."""

    name = "boosting"
    display_name = "Gradient-boosted trees"
    complexity_tier = 5
    tags = FamilyTags(is_nonparametric=True)
    hyperparameters = frozendict(
        start=HyperparameterSpec(),
        leaves=HyperparameterSpec(flexibility_direction=1, lower_bound=2),
        rounds=HyperparameterSpec(flexibility_direction=1),
    )
    subset_scoring_params = frozendict(rounds=25)
    path_parameter = "rounds"
    min_rows = 50

    def generate_candidates(self, context: SearchContext) -> list[Candidate]:
        dataset = context.dataset
        model_class = BoostedRegressor if dataset.task == "regression" else BoostedClassifier
        encoder = Encoder(dataset.categorical_indices)
        candidates = []
        for tree_config in _build_tree_configs(context):
            start = "linear" if tree_config.get("linear_start") else "mean"
            for round_count in _ROUND_COUNTS:
                model = model_class(round_count, seed=context.seed, **tree_config)
                candidate = self.build_candidate(
                    {"start": start, "leaves": tree_config["leaves"], "rounds": round_count},
                    [("encode", encoder), ("model", model)],
                    relative_cost=_estimate_relative_cost(round_count),
                )
                candidates.append(candidate)
        return candidates

    def get_priority(self, context: SearchContext) -> float:
        return 1.5  # Directly after the linear models, because it is selected most often.

    def group_into_batches(self, candidates: list[Candidate]) -> list[list[Candidate]]:
        """Put linear initialization first and then larger trees: they converge fastest."""
        paths = sorted(split_into_paths(candidates), key=lambda path: _has_linear_init(path[0]))
        return paths[::-1]

    def get_ensemble_group(self, candidate: Candidate) -> Hashable:
        """Each tree configuration has its own leaf count, and makes different errors."""
        return self.name, candidate.params["leaves"]

    def get_extrapolation_degree(self, candidate: Candidate) -> int:
        return 1 if _has_linear_init(candidate) else 0

    def is_useful_reference(self, context: SearchContext) -> bool:
        dataset = context.dataset
        if dataset.classes is None:
            return len(dataset.feature_names) < len(dataset)
        # Classification has no lasso, so on a wide table only trees find the informative columns.
        return len(dataset.classes) <= _MAX_REFERENCE_CLASSES

    def thin_reference_grid(
        self, candidates: list[Candidate], context: SearchContext
    ) -> list[Candidate]:
        """Keep the candidates that one short fit provides."""
        first_path = split_into_paths(candidates)[0]
        return [candidate for candidate in first_path if candidate.relative_cost <= 1]


def _has_linear_init(candidate: Candidate) -> bool:
    return candidate.params["start"] == "linear"


def _estimate_relative_cost(round_count: int) -> float:
    initial_cost = _INITIAL_ROUND_COUNT + _BINNING_COST_IN_ROUNDS
    return (round_count + _BINNING_COST_IN_ROUNDS) / initial_cost


def _build_tree_configs(context: SearchContext) -> list[dict[str, Any]]:
    """Return estimator parameters for each configuration, from the smallest trees."""
    row_count = len(context.dataset)
    term_count = context.count_terms(1)
    coefficient_count = term_count * context.dataset.output_count

    column_fraction = min(1.0, _MAX_COLUMNS_PER_TREE / term_count)
    # With few rows and many columns or classes, scanning the bins dominates the fit time.
    min_bins = 63 if coefficient_count <= 32 else 31
    bin_count = int(np.clip(2 * row_count / max(16, coefficient_count), min_bins, 255))
    common: dict[str, Any] = {"column_share": column_fraction, "bins": bin_count}

    is_small_table = row_count < 5_000
    small_trees = common | {
        "leaves": 4 if is_small_table else 8,
        "min_leaf": int(np.clip(row_count // 20, 2, 20)),
    }
    # Trees need many rounds to approximate a slope. Random cuts keep their correction smooth.
    linear_init = common | {
        "leaves": 6 if is_small_table else 12,
        "min_leaf": 5,
        "rate": 0.15,
        "linear_start": True,
        "random_cuts": True,
    }
    # Larger trees help only if each is fitted on a different subsample.
    large_trees = common | {
        "leaves": int(np.clip(row_count // 2_400 * 8, 16, 48)),
        "min_leaf": int(np.clip(row_count // 500, 5, 20)),
        "penalty": 3.0,
        "row_share": 0.7,
        "column_share": column_fraction * (0.75 if term_count > 4 else 1),
    }

    can_fit_linear_init = (
        3 * term_count < row_count and coefficient_count <= _MAX_LINEAR_INIT_COEFFICIENTS
    )
    if row_count >= _MIN_ROWS_FOR_HIGH_LEARNING_RATE:
        # Many rows tolerate a higher rate, and small trees from the mean need too many rounds.
        first_config = linear_init if can_fit_linear_init else small_trees
        return [first_config | {"rate": 0.25}, large_trees | {"rate": 0.15}]
    if can_fit_linear_init:
        return [small_trees, linear_init, large_trees]
    return [small_trees, large_trees]
