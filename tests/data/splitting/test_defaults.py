import numpy as np
import pytest
from data.splitting.split_helpers import make_group_constraints

from unseen.data.splitting import SplitConstraints, choose_test_fraction


@pytest.mark.parametrize(
    ("constraints", "expected"),
    [
        (SplitConstraints(199), 0),
        (SplitConstraints(200), 0.2),
        (make_group_constraints([20] * 29), 0),
        (make_group_constraints([20] * 30), 0.2),
        (SplitConstraints(1_000_000), 0.077),
        (SplitConstraints(300, timestamps=np.arange(300.0) % 2), 0),
        (SplitConstraints(300, timestamps=np.arange(300.0)), 0.2),
    ],
)
def test_default_test_fraction_depends_on_table_size(constraints, expected):
    assert choose_test_fraction(constraints)[0] == expected
