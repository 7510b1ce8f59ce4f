"""Forests of randomized trees."""

import numpy as np

from unseen.estimators import Encoder, ForestClassifier, ForestRegressor
from unseen.evaluation.candidate import Candidate
from unseen.search.families.base import ModelFamily, SearchContext
from unseen.search.families.metadata import FamilyTags, HyperparameterSpec

_COLUMNS_PER_SPLIT = 40
_MIN_SPLIT_SIZES = (40, 20, 10, 5, 2)


class ForestFamily(ModelFamily):
    """One forest, evaluated at several minimum split sizes."""

    name = "forest"
    display_name = "Forest of randomised trees"
    complexity_tier = 4
    tags = FamilyTags(is_nonparametric=True)
    hyperparameters = frozendict(
        min_split=HyperparameterSpec(flexibility_direction=-1, lower_bound=2)
    )
    subset_scoring_params = frozendict(trees=20)
    path_parameter = "min_split"
    min_rows = 50
    max_rows = 10_000

    def generate_candidates(self, context: SearchContext) -> list[Candidate]:
        dataset = context.dataset
        model_class = ForestRegressor if dataset.task == "regression" else ForestClassifier
        encoder = Encoder(dataset.categorical_indices)
        term_count = context.count_terms(1)
        column_fraction = float(np.clip(_COLUMNS_PER_SPLIT / term_count, term_count**-0.5, 1))
        # With many rows, each tree has a lower variance and a higher cost.
        tree_count = 64 if len(dataset) <= 2_000 else 40
        candidates = []
        for min_split in _MIN_SPLIT_SIZES:
            model = model_class(min_split, tree_count, column_fraction, seed=context.seed)
            steps = [("encode", encoder), ("model", model)]
            candidates.append(self.build_candidate({"min_split": min_split}, steps))
        return candidates
