import subprocess
import sys

import numpy as np
import pytest
from message_codes import raises_code

from unseen.data.splitting import SplitConstraints
from unseen.exceptions import InputError


def test_split_type_reflects_groups_and_timestamps():
    codes = np.array([0, 0, 1])
    timestamps = np.arange(3.0)
    assert SplitConstraints(3, duplicate_codes=codes).split_type == "random"
    assert SplitConstraints(3, groups=codes).split_type == "group"
    assert SplitConstraints(3, timestamps=timestamps).split_type == "time"
    assert SplitConstraints(3, groups=codes, timestamps=timestamps).split_type == "group-time"


def test_shared_duplicate_merges_groups_until_removed():
    constraints = SplitConstraints(
        5, groups=np.array([9, 9, 4, 4, 7]), duplicate_codes=np.array([0, 1, 1, 2, 3])
    )
    assert constraints.unit_codes.tolist() == [0, 0, 0, 0, 1]
    assert constraints.take_rows(np.array([0, 2, 3, 4])).unit_codes.tolist() == [0, 1, 1, 2]
    assert constraints.take_rows(np.arange(5) > 2).row_count == 2


@pytest.mark.parametrize(
    ("fields", "code", "values"),
    [
        (
            {"target": np.zeros(3)},
            "split-length-mismatch",
            {"role": "target", "value_count": 3, "row_count": 2},
        ),
        (
            {"timestamps": np.array([1, np.nan]), "column_names": {"time": "day"}},
            "split-timestamps-missing",
            {"column": "day"},
        ),
        ({"timestamps": np.zeros(2), "gap": -1}, "split-gap-negative", {"gap": -1}),
        ({"gap": 2}, "split-gap-without-time", {"gap": 2}),
    ],
)
def test_invalid_constraints_are_rejected(fields, code, values):
    with raises_code(code, InputError, **values):
        SplitConstraints(2, **fields)


def test_importing_splitting_loads_neither_polars_nor_readers():
    command = [sys.executable, "-c", "import sys, unseen.data.splitting; print(*sys.modules)"]
    loaded_modules = set(subprocess.check_output(command, text=True).split())
    assert not loaded_modules & {"polars", "unseen.data.readers"}
