"""The margins of the selectors."""

import numpy as np
import pytest

from unseen.evaluation.block_losses import BlockLosses
from unseen.search.selection_rule import SelectionRule

BLOCK_COUNT = 50


def make_losses(means):
    """Return uncorrelated losses with the given means and standard errors of exactly 0.1."""
    random_columns = np.random.default_rng(0).normal(size=(BLOCK_COUNT, len(means)))
    basis, _ = np.linalg.qr(np.c_[np.ones(BLOCK_COUNT), random_columns])
    noise = basis.T[1:] * 0.1 * np.sqrt(BLOCK_COUNT * (BLOCK_COUNT - 1))
    sums = np.array(means)[:, None] + noise
    return BlockLosses(sums[:, None, :], np.ones(BLOCK_COUNT))


@pytest.mark.parametrize(("rule_name", "expected_index"), [("simplest", 1), ("lowest", 2)])
def test_rule_selects_simplest_within_its_margin(rule_name, expected_index):
    losses = make_losses([1.30, 1.05, 1.00])
    assert losses.standard_errors == pytest.approx(0.1)
    selector = SelectionRule(rule_name).build_selector(losses)
    assert selector.select_model().candidate_index == expected_index


@pytest.mark.parametrize(
    ("family_names", "expected_index"),
    [
        (["baseline", "ridge", "ridge"], 1),
        (["baseline", "ridge", "forest"], 2),
        (["baseline", "baseline", "forest"], 1),
        (["baseline", "ridge", "blend"], 1),
        (["baseline", "forest", "blend"], 2),
    ],
)
def test_margin_depends_on_family_tags(family_names, expected_index):
    selector = SelectionRule().build_selector(make_losses([1.30, 1.07, 1.00]), family_names)
    assert selector.select_model().candidate_index == expected_index
