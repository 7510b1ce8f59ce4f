import pytest
from large_tables import STREAM_CELL_LIMIT

from unseen.data.streaming import partitions
from unseen.diagnostics.bias_variance import DiagnosisConfig
from unseen.workflow import diagnosis


@pytest.fixture(autouse=True)
def low_cell_limit(monkeypatch):
    monkeypatch.setenv("UNSEEN_STREAM_CELLS", STREAM_CELL_LIMIT)
    # Few batches and no reference models keep these tests fast.
    monkeypatch.setattr(partitions, "BATCHES_PER_PARTITION", 2)
    monkeypatch.setattr(
        diagnosis, "DiagnosisConfig", lambda **_: DiagnosisConfig(fit_references=False)
    )
