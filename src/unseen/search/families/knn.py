"""Nearest neighbors on standardized columns."""

from unseen.estimators import Encoder, NeighboursClassifier, NeighboursRegressor
from unseen.evaluation.candidate import Candidate
from unseen.search.families.base import ModelFamily, SearchContext
from unseen.search.families.metadata import FamilyTags, HyperparameterSpec

_NEIGHBOR_COUNTS = (50, 35, 25, 15, 10, 7, 5, 3, 1)
_MAX_REFERENCE_FEATURES = 30


class NearestNeighborsFamily(ModelFamily):
    """Several values of k, which share one neighbor query."""

    name = "knn"
    display_name = "Nearest neighbours"
    complexity_tier = 2
    tags = FamilyTags(is_nonparametric=True)
    hyperparameters = frozendict(
        k=HyperparameterSpec(flexibility_direction=-1, lower_bound=1, display_name="neighbours k")
    )
    path_parameter = "k"
    min_rows = 50
    max_rows = 20_000

    def generate_candidates(self, context: SearchContext) -> list[Candidate]:
        dataset = context.dataset
        model_class = NeighboursRegressor if dataset.task == "regression" else NeighboursClassifier
        encoder = Encoder(dataset.categorical_indices)
        max_neighbors = max(1, len(dataset) / 4)
        return [
            self.build_candidate({"k": k}, [("encode", encoder), ("model", model_class(k))])
            for k in _NEIGHBOR_COUNTS
            if k <= max_neighbors
        ]

    def is_useful_reference(self, context: SearchContext) -> bool:
        return len(context.dataset.feature_names) <= _MAX_REFERENCE_FEATURES
