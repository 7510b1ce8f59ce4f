"""Tables whose early rows, or few periods, leave little to validate on."""

import numpy as np
import pytest
from data.synthetic_tables import make_regression_table
from message_codes import find_messages

import unseen

ROW_INDICES = np.arange(300)
TABLE = make_regression_table(np.random.default_rng(0), len(ROW_INDICES), feature_count=3)
FAST_OPTIONS = {"target": "y", "degrees": [1]}


@pytest.mark.parametrize("metric", ["log_loss", "f1"])
def test_feature_search_tolerates_single_class_first_period(metric):
    table = TABLE.assign(t=ROW_INDICES, y=(TABLE["y"] > TABLE["y"].median()) & (ROW_INDICES > 60))
    options = {"features": "forward", "models": ["logistic"], "metric": metric}
    study = unseen.select(table, time="t", **options, **FAST_OPTIONS)
    assert not table["y"][study.folds[0][0]].any()
    assert all(entry["validation"] is not None for entry in study.to_dict()["leaderboard"])


@pytest.mark.parametrize("options", [{"time": "t"}, {"group": "t", "cv": "holdout"}])
def test_single_validation_block_still_gives_interval(options):
    study = unseen.select(
        TABLE.assign(t=ROW_INDICES // 100), models=["ridge"], **options, **FAST_OPTIONS
    )
    ((_, validation_indices),) = study.folds
    estimate = study.to_dict()["estimate"]
    assert len(set(validation_indices // 100)) == 1
    assert 1.1 < estimate["high"] / estimate["low"] < 2
    assert "single-validation-block" in find_messages(study.to_dict()["notes"])
