import numpy as np
import pytest
from data.splitting.split_helpers import draw_constraints, make_panel_constraints
from hypothesis import given

from unseen.data.splitting import SplitConstraints, assign_independent_blocks


@given(draw_constraints())
def test_blocks_are_dense_and_contain_whole_units(constraints):
    blocks = assign_independent_blocks(constraints, max_blocks=5)
    assert set(blocks) == set(range(5))
    assert len(set(zip(constraints.unit_codes, blocks, strict=True))) == constraints.unit_count


def test_merged_blocks_are_balanced_and_vary_like_independent_samples():
    target = np.sort(np.random.default_rng(0).normal(size=20_000))
    blocks = assign_independent_blocks(SplitConstraints(20_000, target))
    assert set(np.bincount(blocks)) == {10}
    assert (np.bincount(blocks, target) / 10).std() == pytest.approx(10**-0.5, rel=0.1)


@pytest.mark.parametrize(
    ("row_count", "time_count", "period_count"), [(100, 50, 10), (5000, 500, 20), (90, 3, 3)]
)
def test_temporal_blocks_are_consecutive_periods(row_count, time_count, period_count):
    blocks = assign_independent_blocks(
        SplitConstraints(row_count, timestamps=np.arange(row_count) % time_count * 1.0)
    )
    assert (
        blocks.tolist() == (np.arange(row_count) % time_count * period_count // time_count).tolist()
    )


def test_panel_blocks_are_its_groups():
    assert assign_independent_blocks(make_panel_constraints(3, 2)).tolist() == [0, 0, 1, 1, 2, 2]
