"""The estimate against the known error of the final model."""

import numpy as np
import pytest

import unseen
from unseen.evaluation.block_losses import BlockLosses
from unseen.evaluation.metrics import METRICS
from unseen.reporting.descriptions import NO_BETTER_THAN_BASELINE
from unseen.search.generalization_estimate import compute_generalization_estimate
from unseen.search.selection_rule import LowestLossSelector, OneStandardErrorSelector, Selection


def estimate_mse(selector):
    return compute_generalization_estimate(METRICS["mse"], selector, seed=0)["value"]


def compute_true_mean(hours):
    return 85 - 60 * np.exp(-hours / 2.2)


def test_interval_covers_true_error():
    new_hours = np.linspace(0.5, 7.5, 200)
    covered = []
    ratios = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        hours = rng.uniform(0.5, 7.5, 60)
        study = unseen.select(
            hours[:, None], rng.normal(compute_true_mean(hours), 5), models=["polynomial"]
        )
        true_error = np.sqrt(
            25 + np.mean((study.predict(new_hours[:, None]) - compute_true_mean(new_hours)) ** 2)
        )
        estimate = study.to_dict()["estimate"]
        covered.append(estimate["low"] < true_error < estimate["high"])
        ratios.append(
            [estimate["value"] / true_error, (estimate["high"] - estimate["low"]) / true_error]
        )
    bias, width = np.median(ratios, axis=0)
    assert np.mean(covered) >= 0.9
    assert bias == pytest.approx(1, abs=0.06)
    assert width < 0.6


def test_estimate_corrects_selection_bias():
    simulated_losses = [
        BlockLosses(sums, np.ones(60))
        for sums in np.random.default_rng(0).chisquare(1, (60, 50, 1, 60))
    ]
    assert np.mean([losses.means.min() for losses in simulated_losses]) < 0.7
    values = [estimate_mse(LowestLossSelector(losses)) for losses in simulated_losses]
    assert np.mean(values) == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("slope", [0, 1])
def test_result_reports_whether_selection_beats_baseline(slope):
    x, noise = np.random.default_rng(0).normal(size=(2, 150))
    study = unseen.select(x[:, None], slope * x + noise, models=["ridge"])
    assert study.to_dict()["beats_baseline"] == bool(slope)
    assert (NO_BETTER_THAN_BASELINE in " ".join(repr(study).split())) != bool(slope)


def test_merging_sorted_blocks_preserves_standard_error():
    losses = BlockLosses(np.sort(np.random.default_rng(0).chisquare(1, 2000)), np.ones(2000))
    assert losses.merge_blocks(200).standard_errors == pytest.approx(
        losses.standard_errors, rel=0.15
    )


def test_estimate_of_single_candidate_is_its_validation_score():
    losses = BlockLosses(np.random.default_rng(0).chisquare(1, (1, 1, 500)), np.ones(500))
    assert estimate_mse(OneStandardErrorSelector(losses)) == pytest.approx(losses.means[0, 0])


class LastCandidateSelector:
    """A minimal `Selector` that shares no code with the built-in ones."""

    interval_inflation = 1.5

    def __init__(self, block_losses):
        self.block_losses = block_losses

    def merge_blocks(self, max_blocks):
        return LastCandidateSelector(self.block_losses.merge_blocks(max_blocks))

    def select_model(self):
        return Selection(len(self.block_losses.sums) - 1, self.block_losses[-1, 0])

    def select_on_resamples(self, block_masks):
        return np.broadcast_to(self.block_losses.sums[-1, 0], block_masks.shape)


def test_estimate_accepts_custom_selector():
    losses = BlockLosses(np.random.default_rng(0).chisquare(1, (5, 1, 500)), np.ones(500))
    assert estimate_mse(LastCandidateSelector(losses)) == pytest.approx(losses.means[-1, 0])
