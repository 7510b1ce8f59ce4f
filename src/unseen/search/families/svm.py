"""Support vector machines with an RBF kernel."""

from dataclasses import replace

import numpy as np
from sklearn.svm import SVR

from unseen.estimators import Encoder, SoftSVC
from unseen.evaluation.candidate import Candidate
from unseen.search.families.base import ModelFamily, SearchContext
from unseen.search.families.metadata import INVERSE_PENALTY_SPEC, FamilyTags, HyperparameterSpec

_C_VALUES = (0.3, 1, 3, 10)
_SHARPNESS_VALUES = (1.0, 1.5, 2.5, 4.0)


class SupportVectorFamily(ModelFamily):
    """Several values of C and, for classification, of the scale from margins to logits."""

    name = "svm"
    display_name = "Support vector machine"
    complexity_tier = 3
    tags = FamilyTags(is_nonparametric=True)
    hyperparameters = frozendict(
        C=INVERSE_PENALTY_SPEC,
        sharpness=HyperparameterSpec(is_postprocessing=True),
    )
    path_parameter = "C"
    min_rows = 50
    max_rows = 3_000

    def generate_candidates(self, context: SearchContext) -> list[Candidate]:
        dataset = context.dataset
        encoder = Encoder(dataset.categorical_indices)
        gamma = 0.5 / len(dataset.feature_names)
        c_values = [C / dataset.mean_weight for C in _C_VALUES]
        if dataset.task == "classification":
            return self._generate_classifiers(encoder, c_values, gamma)
        target_scale = float(f"{np.std(dataset.y):.2g}")
        return self._generate_regressors(encoder, c_values, gamma, target_scale)

    def _generate_classifiers(
        self, encoder: Encoder, c_values: list[float], gamma: float
    ) -> list[Candidate]:
        candidates = []
        for C in c_values:
            for sharpness in _SHARPNESS_VALUES:
                steps = [("encode", encoder), ("model", SoftSVC(C, gamma, sharpness))]
                candidate = self.build_candidate({"C": C, "sharpness": sharpness}, steps)
                candidates.append(replace(candidate, path_parameter="sharpness"))
        return candidates

    def _generate_regressors(
        self, encoder: Encoder, c_values: list[float], gamma: float, target_scale: float
    ) -> list[Candidate]:
        candidates = []
        for unscaled_c in c_values:
            # An SVR's C, epsilon and tol are all in the target's units.
            C = float(f"{unscaled_c * target_scale:.3g}")
            model = SVR(C=C, gamma=gamma, epsilon=target_scale / 10, tol=target_scale / 1000)
            steps = [("encode", encoder), ("model", model)]
            candidates.append(self.build_candidate({"C": C}, steps))
        return candidates
