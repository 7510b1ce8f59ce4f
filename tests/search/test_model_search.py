"""`run_search`, without the workflow around it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from unseen.data.splitting import SplitConstraints, assign_independent_blocks, make_folds
from unseen.estimators import Columns
from unseen.evaluation.dataset import Dataset
from unseen.evaluation.metrics import METRICS
from unseen.search import SearchConfig, run_search
from unseen.search.families import FAMILIES

ROW_COUNT = 120


def search_quadratic_data(families=None, **options):
    """Return the features and the search result."""
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(ROW_COUNT, 2)), schema=["a", "b"])
    y = frame["a"].to_numpy() ** 2 + rng.normal(0, 0.1, ROW_COUNT)
    dataset = Dataset(frame, Columns({"a": "number", "b": "number"}), y, None, None)
    constraints = SplitConstraints(ROW_COUNT, y)
    folds = make_folds(constraints, 3, repeats=None, seed=0)
    config = SearchConfig(METRICS["rmse"], families)
    block_ids = assign_independent_blocks(constraints)
    return frame, run_search(dataset, folds, config, block_ids=block_ids, **options)


def test_default_search_returns_selection_estimate_and_unfitted_pipeline():
    frame, result = search_quadratic_data()
    assert result.selected.candidate.params["degree"] == 2
    assert result.beats_baseline
    assert result.estimate["low"] < 0.1 < result.estimate["high"]
    assert set(result.validation.skipped) == {
        "lasso",
        "elastic-net",
        "additive",
        "feature-boosting",
    }
    assert not hasattr(result.unfitted_pipeline[-1], "coef_")
    y = result.scorer.dataset.y
    assert result.unfitted_pipeline.fit(frame, y).predict(frame) == pytest.approx(y, abs=0.5)


def test_validator_replaces_cross_validation():
    _, earlier = search_quadratic_data([FAMILIES["knn"]])
    _, result = search_quadratic_data(validator=lambda scorer: (earlier.validation, scorer))
    assert result.leaderboard.entries == earlier.leaderboard.entries


# An audit hook cannot be removed, so it is installed in a separate process.
SIDE_EFFECT_PROBE = """
import json, os, sys
from test_model_search import search_quadratic_data

WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT
events = []

def record_event(event, args):
    if event == "open" and isinstance(args[0], str | bytes | os.PathLike):
        path = os.path.abspath(os.fsdecode(args[0]))
        if (args[2] & WRITE_FLAGS and path != os.devnull) or path.startswith(os.getcwd()):
            events.append([event, path])
    elif event in ("os.mkdir", "os.rename", "os.remove", "sqlite3.connect", "socket.connect"):
        events.append([event, str(args[0])])

sys.addaudithook(record_event)
search_quadratic_data()
print(json.dumps(events))
"""


def test_search_accesses_neither_disk_nor_registry_nor_terminal(tmp_path):
    import_paths = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    environment = os.environ | {"UNSEEN_HOME": str(tmp_path), "PYTHONPATH": import_paths}
    process = subprocess.run(
        [sys.executable, "-B", "-P", "-c", SIDE_EFFECT_PROBE],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert process.stderr == ""
    assert json.loads(process.stdout) == []
    assert list(tmp_path.iterdir()) == []
