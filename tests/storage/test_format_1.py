"""Studies and registries in format 1 give the results of the release that wrote them.

These tests use only the documented API. Never regenerate a fixture to make one pass.
"""

import gzip
import hashlib
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import unseen

FIXTURE_DIRECTORY = Path(__file__).with_name("format_1")
RELEASE_DIRECTORY = FIXTURE_DIRECTORY / "release_0_2_0"
NEW_ROWS = RELEASE_DIRECTORY / "new.csv"
CASE_NAMES = sorted(path.parent.name for path in RELEASE_DIRECTORY.glob("*/expected.json"))
# Models are refitted from their recipes, so solver round-off varies with the library versions.
TOLERANCE = {"rel": 1e-6, "abs": 1e-8}

# The supplied estimator of one fixture stores solver="liblinear".
pytestmark = pytest.mark.filterwarnings("ignore:The solver 'liblinear':FutureWarning")


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


@pytest.fixture(params=CASE_NAMES)
def expected(request, tmp_path, monkeypatch):
    """Change to a copy of one case, with a copy of the registry, and return its expected values."""
    monkeypatch.chdir(shutil.copytree(RELEASE_DIRECTORY / request.param, tmp_path / "case"))
    home = tmp_path / "home"
    home.mkdir()
    registry = gzip.decompress((RELEASE_DIRECTORY / "ledger.sqlite.gz").read_bytes())
    (home / "ledger.sqlite").write_bytes(registry)
    monkeypatch.setenv("UNSEEN_HOME", str(home))
    values = read_json("expected.json") | {"record": read_json("study/study.json")["record"]}
    if values["stream_cells"]:
        monkeypatch.setenv("UNSEEN_STREAM_CELLS", values["stream_cells"])
    return values


@pytest.fixture
def expected_0_1_0(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURE_DIRECTORY / "release_0_1_0", tmp_path / "case"))
    monkeypatch.setenv("UNSEEN_HOME", "home")
    return read_json("expected.json")


def assert_predictions_match(study, expected):
    predictions = study.predict(NEW_ROWS).tolist()
    if "classes" not in expected:
        assert predictions == pytest.approx(expected["predictions"], **TOLERANCE)
        return
    assert predictions == expected["predictions"]
    assert study.classes_.tolist() == expected["classes"]
    probabilities = np.array(expected["probabilities"])
    assert study.predict_proba(NEW_ROWS) == pytest.approx(probabilities, **TOLERANCE)


def summarize_record(record):
    """Return the values of a record that are not prose."""
    keys = ("task", "target", "classes", "positive", "metric", "seed", "rows", "baseline", "fit")
    return {key: record[key] for key in keys} | {
        "split": [record["split"][key] for key in ("kind", "group", "time", "gap")],
        "cv": [record["cv"][key] for key in ("scheme", "folds", "repeats")],
        "chosen": [record["chosen"][key] for key in ("family", "params", "features", "validation")],
        "estimate": [record["estimate"][key] for key in ("value", "low", "high")],
        "leaderboard": [
            [entry[key] for key in ("family", "params", "validation")]
            for entry in record["leaderboard"]
        ],
        "findings": [finding["code"] for finding in record["findings"]],
        "evaluation_count": record.get("test", {}).get("looks"),
    }


def test_fixtures_cover_every_format_1_estimator():
    manifests = "".join(path.read_text() for path in RELEASE_DIRECTORY.glob("*/study/study.json"))
    assert len(set(re.findall(r'"unseen\.estimators\.(\w+)"', manifests))) == 13


def test_load_preserves_record_split_and_predictions(expected):
    study = unseen.load("study")
    assert summarize_record(study.to_dict()) == summarize_record(expected["record"])
    assert expected["record"]["chosen"]["family"] in repr(study)
    assert study.sealed_rows.tolist() == expected["test_rows"]
    folds = [[train.tolist(), validation.tolist()] for train, validation in study.folds]
    assert hashlib.sha256(json.dumps(folds).encode()).hexdigest() == expected["folds_sha256"]
    assert_predictions_match(study, expected["stored"])


def test_study_can_be_tested_finalized_and_reported(expected):
    score = unseen.load("study").test()
    actual_score = {key: getattr(score, key) for key in expected["test"]}
    assert actual_score == pytest.approx(expected["test"], **TOLERANCE)

    # Each step reloads the study, and so reads what the current release wrote.
    study = unseen.load("study")
    assert_predictions_match(study, expected["stored"])
    study.finalize()

    study = unseen.load("study")
    assert study.to_dict()["fit"] == "all"
    assert study.to_dict()["test"]["looks"] == expected["test"]["looks"]
    assert study.sealed_rows.tolist() == expected["test_rows"]
    assert_predictions_match(study, expected["finalized"])
    study.report("report.html")
    assert expected["record"]["target"] in Path("report.html").read_text(encoding="utf-8")


def test_registry_preserves_test_rows_and_evaluation_count(expected):
    record = expected["record"]
    # Without the registry, a different seed would give different test rows.
    study = unseen.select(
        "table.csv",
        target=record["target"],
        models=["baseline"],
        cv=2,
        test_size=0.2,
        seed=5,
        jobs=1,
        **expected["split_options"],
    )
    assert ("streaming" in study.to_dict()) == ("streaming" in record)
    assert study.sealed_rows.tolist() == expected["test_rows"]
    evaluation_count = record.get("test", {}).get("looks", 0)
    if evaluation_count:
        with pytest.raises(unseen.DecisionNeeded):
            study.test()
    assert study.test(again=evaluation_count > 0).looks == evaluation_count + 1


def test_release_0_1_0_study_predicts_and_can_be_finalized(expected_0_1_0):
    study = unseen.load("study")
    assert "ridge" in repr(study)
    assert study.sealed_rows.tolist() == expected_0_1_0["sealed_rows"]
    assert study.predict("new.csv") == pytest.approx(expected_0_1_0["predictions"], rel=1e-9)
    assert (study.test().value, study.test().looks) == (expected_0_1_0["test"], 1)
    study.finalize()
    assert unseen.load("study").predict("new.csv") != pytest.approx(expected_0_1_0["predictions"])


def test_release_0_1_0_registry_preserves_test_rows_and_evaluation_count(expected_0_1_0):
    options = {"group": "plot", "na": "-999", "models": "knn", "test_size": 0.25, "cv": 3}
    study = unseen.select("crops.csv", target="crop", seed=5, **options)
    assert study.sealed_rows.tolist() == expected_0_1_0["sealed_rows"]
    with pytest.raises(unseen.DecisionNeeded):
        study.test()
    assert study.test(again=True).looks == 2
