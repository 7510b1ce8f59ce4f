"""An interrupted run resumes with the same result, and never reuses stale predictions."""

import importlib
import sys
import warnings

import numpy as np
import pytest
from message_codes import find_messages, raises_code
from samples import mixed_table
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge

import unseen
from unseen.workflow import checkpoint, selection

FITTED_ALPHAS = []


class RecordingRidge(RegressorMixin, BaseEstimator):
    interrupt_after = None

    def __init__(self, alpha=1.0):
        self.alpha = alpha

    def fit(self, X, y, sample_weight=None):
        if len(FITTED_ALPHAS) == RecordingRidge.interrupt_after:
            raise KeyboardInterrupt
        FITTED_ALPHAS.append(self.alpha)
        warnings.warn("fit warning", stacklevel=1)
        self.ridge_ = Ridge(self.alpha).fit(X, y, sample_weight)
        return self

    def predict(self, X):
        return self.ridge_.predict(X)


SIX_CANDIDATES = {"mine": (RecordingRidge(), {"alpha": [1e-3, 0.1, 1, 10, 100, 1000]})}
OPTIONS = {"target": "y", "models": SIX_CANDIDATES, "cv": "holdout", "jobs": 1}
pytestmark = pytest.mark.filterwarnings("ignore:fit warning")


@pytest.fixture
def run_interrupted(tmp_path, monkeypatch):
    """A function that runs the whole search, is interrupted in the refit, and returns the path."""

    def raise_interrupt(*args):
        raise KeyboardInterrupt

    def run_selection(table, **options):
        with monkeypatch.context() as patch:
            patch.setattr(selection, "refit_selected_model", raise_interrupt)
            with pytest.raises(KeyboardInterrupt):
                unseen.select(table, study=tmp_path / "s", **options)
        return tmp_path / "s"

    return run_selection


def get_comparable_record(study):
    """Omit the keys that may differ. A registered table's split has another reason."""
    record = study.to_dict()
    return record | {"study": None, "reused": None, "split": record["split"]["kind"]}


def count_reused_fits(table, study_path, options):
    return unseen.select(table, study=study_path, **options).to_dict()["reused"]


def test_resume_fits_only_remaining_candidates(tmp_path, monkeypatch):
    table = mixed_table()
    study_path = tmp_path / "s"
    uninterrupted = unseen.select(table, **OPTIONS)
    FITTED_ALPHAS.clear()
    monkeypatch.setattr(RecordingRidge, "interrupt_after", 3)
    with pytest.raises(KeyboardInterrupt) as raised:
        unseen.select(table, study=study_path, **OPTIONS)
    assert "study-resumable" in find_messages(raised.value.__notes__)
    with raises_code("study-unfinished"):
        unseen.load(study_path)

    monkeypatch.setattr(RecordingRidge, "interrupt_after", None)
    resumed = unseen.select(table, study=study_path, **OPTIONS)
    record = resumed.to_dict()
    assert FITTED_ALPHAS[:6] == [1000, 100, 10, 1, 0.1, 1e-3]
    assert set(FITTED_ALPHAS[6:]) == {record["chosen"]["params"]["alpha"]}
    assert record["reused"] == 3
    assert uninterrupted.to_dict()["reused"] == 0
    assert get_comparable_record(resumed) == get_comparable_record(uninterrupted)
    summary = find_messages(record["notes"])["warnings-summary"]
    assert summary.values == {"count": 6, "warning": "fit warning"}
    assert not (study_path / "unfinished.journal").exists()


@pytest.mark.parametrize(("class_count", "models"), [(0, "ridge,lasso,knn"), (3, "logistic,knn")])
def test_built_in_families_resume(run_interrupted, monkeypatch, class_count, models):
    monkeypatch.setattr(checkpoint, "MIN_BATCH_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "MIN_BATCH_SECONDS_PER_BYTE", 0)
    table = mixed_table(120, class_count)
    options = {"target": "y", "models": models, "cv": 2}
    resumed = unseen.select(table, study=run_interrupted(table, **options), **options)
    record = resumed.to_dict()
    assert record["reused"] >= 2 * (len(record["leaderboard"]) + 1)
    assert get_comparable_record(resumed) == get_comparable_record(unseen.select(table, **options))


def test_feature_search_resumes(run_interrupted):
    table = mixed_table(60)
    options = {"target": "y", "models": "knn", "features": "forward", "cv": 2}
    resumed = unseen.select(table, study=run_interrupted(table, **options), **options)
    assert resumed.to_dict()["reused"] > 20
    assert get_comparable_record(resumed) == get_comparable_record(unseen.select(table, **options))


def perturb_column(table, name):
    return table.assign(**{name: table[name].mask(table.index < 8, table[name] + 1e-9)})


@pytest.mark.parametrize(
    ("edit", "changed_options"),
    [
        (lambda table: perturb_column(table, "size"), {}),
        (lambda table: perturb_column(table, "y"), {}),
        (lambda table: perturb_column(table, "w"), {}),
        (lambda table: table.rename(columns={"size": "age", "age": "size"}), {}),
        (lambda table: table, {"drop": ["age"]}),
        (lambda table: table, {"seed": 1}),
        (lambda table: table, {"cv": 3}),
        (lambda table: table, {"models": {"mine": RecordingRidge(alpha=7)}}),
    ],
)
def test_changed_data_or_options_invalidate_checkpoint(run_interrupted, edit, changed_options):
    table = mixed_table(60).assign(w=np.linspace(1, 2, 60))
    options = OPTIONS | {"weight": "w", "cv": 2}
    study_path = run_interrupted(table, **options)
    assert count_reused_fits(edit(table), study_path, options | changed_options) == 0


def test_changed_library_version_invalidates_checkpoint(run_interrupted, monkeypatch):
    table = mixed_table(60)
    study_path = run_interrupted(table, **OPTIONS)
    monkeypatch.setattr(checkpoint, "get_library_versions", lambda: {"scikit-learn": "0.1"})
    assert count_reused_fits(table, study_path, OPTIONS) == 0


USER_MODEL_SOURCE = """
from sklearn.linear_model import Ridge
import user_helper

class UserModel(Ridge):
    def predict(self, X):
        return super().predict(X) + user_helper.SHIFT + {}
"""


@pytest.mark.parametrize(
    ("class_shift", "helper_shift", "expected_count"), [(0, 0, 1), (1, 0, 0), (0, 1, 0)]
)
def test_changed_user_code_invalidates_checkpoint(
    run_interrupted, tmp_path, monkeypatch, class_shift, helper_shift, expected_count
):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def make_options(class_shift, helper_shift):
        (tmp_path / "user_model.py").write_text(USER_MODEL_SOURCE.format(class_shift))
        (tmp_path / "user_helper.py").write_text(f"SHIFT = {helper_shift}")
        for name in ("user_model", "user_helper"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return OPTIONS | {"models": [importlib.import_module("user_model").UserModel()]}

    table = mixed_table(60)
    study_path = run_interrupted(table, **make_options(0, 0))
    options = make_options(class_shift, helper_shift)
    assert count_reused_fits(table, study_path, options) == expected_count


def test_unserializable_model_is_rejected_before_any_fit(tmp_path):
    FITTED_ALPHAS.clear()
    unserializable = RecordingRidge(alpha=lambda: 1)
    models = SIX_CANDIDATES | {"other": unserializable}
    with raises_code("recipe-not-serializable", value=repr(unserializable.alpha)):
        unseen.select(mixed_table(), target="y", models=models, study=tmp_path / "s")
    assert not FITTED_ALPHAS
    assert not (tmp_path / "s").exists()
