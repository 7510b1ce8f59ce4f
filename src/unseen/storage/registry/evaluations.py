"""Recorded test evaluations: the rows, the model and the score of each."""

import json
from base64 import b64decode, b64encode
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Any

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.data.hashing import mix_hash
from unseen.storage.registry.database import format_current_time, is_forgotten, resolve_table_id
from unseen.storage.schemas import StoredEvaluation

_PROJECTION_COUNT = 4
_RELATIVE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class RecordedEvaluation:
    """One evaluation of a model on test rows."""

    id: int
    summary: dict[str, Any]
    """The model, the time and the score."""
    signature: list[float]
    """Random projections of the model's outputs."""
    row_ids: IntArray

    def to_dict(self) -> StoredEvaluation:
        encoded_ids = b64encode(self.row_ids.tobytes()).decode()
        return {"summary": self.summary, "signature": self.signature, "row_ids": encoded_ids}

    def has_same_outputs(self, row_ids: IntArray, outputs: FloatArray) -> bool:
        """Return whether `outputs` match on every evaluated row, which implies the same model."""
        is_evaluated = np.isin(row_ids, self.row_ids)
        if is_evaluated.sum() != len(self.row_ids):
            return False
        outputs = outputs[is_evaluated]
        signature = _compute_signature(row_ids[is_evaluated], outputs)
        tolerance = _RELATIVE_TOLERANCE * np.abs(outputs).mean() / np.sqrt(outputs.size)
        return bool(np.allclose(signature, self.signature, rtol=0, atol=tolerance))


def find_evaluations(
    connection: Connection, table_id: str, row_ids: IntArray
) -> list[RecordedEvaluation]:
    """Return the evaluations that used any of `row_ids`, oldest first."""
    cursor = connection.execute(
        "SELECT id, time, model, score, signature, rows FROM looks WHERE table_id = ? ORDER BY id",
        [resolve_table_id(connection, table_id)],
    )
    evaluations = (
        RecordedEvaluation(
            id=evaluation_id,
            summary={"model": model, "time": time, **json.loads(score)},
            signature=json.loads(signature),
            row_ids=np.frombuffer(row_blob, "<i8"),
        )
        for evaluation_id, time, model, score, signature, row_blob in cursor
    )
    return [evaluation for evaluation in evaluations if np.isin(evaluation.row_ids, row_ids).any()]


def record_evaluation(
    connection: Connection,
    table_id: str,
    model: str,
    score: dict[str, Any],
    row_ids: IntArray,
    outputs: FloatArray,
) -> None:
    """Add an evaluation. `outputs` holds the model's outputs, of shape (n_rows, n_outputs)."""
    table_id = resolve_table_id(connection, table_id)
    signature, row_blob = _encode_outputs(row_ids, outputs)
    connection.execute(
        "INSERT INTO looks VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        [table_id, format_current_time(), model, json.dumps(score), signature, row_blob],
    )


def import_evaluation(connection: Connection, table_id: str, stored: StoredEvaluation) -> None:
    """Add an evaluation from a study directory, unless the registry has it or has deleted it."""
    signature = json.dumps(stored["signature"])
    row_blob = b64decode(stored["row_ids"])
    known = find_evaluations(connection, table_id, np.frombuffer(row_blob, "<i8"))
    is_known = any(
        item.signature == stored["signature"] or item.summary == stored["summary"] for item in known
    )
    if is_known or is_forgotten(connection, signature):
        return
    score = dict(stored["summary"])
    time, model = score.pop("time"), score.pop("model")
    connection.execute(
        "INSERT INTO looks VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        [
            resolve_table_id(connection, table_id),
            time,
            model,
            json.dumps(score),
            signature,
            row_blob,
        ],
    )


def extend_evaluation(
    connection: Connection, evaluation: RecordedEvaluation, row_ids: IntArray, outputs: FloatArray
) -> None:
    """Replace the rows of `evaluation`, after the same model is evaluated on a larger test set."""
    signature, row_blob = _encode_outputs(row_ids, outputs)
    query = "UPDATE looks SET signature = ?, rows = ? WHERE id = ?"
    connection.execute(query, [signature, row_blob, evaluation.id])


def _encode_outputs(row_ids: IntArray, outputs: FloatArray) -> tuple[str, bytes]:
    signature = json.dumps(_compute_signature(row_ids, outputs))
    return signature, np.sort(row_ids).astype("<i8").tobytes()


def _compute_signature(row_ids: IntArray, outputs: FloatArray) -> list[float]:
    """Return randomly weighted means, which unlike a hash can be compared with a tolerance."""
    keys = (row_ids[:, None] + np.arange(outputs.shape[1])).view(np.uint64)
    signature = []
    for projection in range(_PROJECTION_COUNT):
        weights = mix_hash(keys ^ np.uint64(projection << 32)) / 2.0**63 - 1
        signature.append(float(np.mean(weights * outputs)))
    return signature
