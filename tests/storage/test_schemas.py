"""A study that is loaded and saved again has the keys and values that format 1 stored."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from unseen.storage.schemas import STUDY_FORMAT
from unseen.storage.stream_serialization import deserialize_basis, serialize_basis
from unseen.storage.study_directory import StudyDirectory
from unseen.workflow.backends.streaming.stored_rules import RegisteredSplit
from unseen.workflow.persistence import load_state, save_state

RELEASE_DIRECTORY = Path(__file__).with_name("format_1") / "release_0_2_0"
STREAMED_CASES = sorted(path.name for path in RELEASE_DIRECTORY.glob("streamed_*"))


@pytest.mark.parametrize("case", [*STREAMED_CASES, "time_split", "weights"])
def test_manifest_round_trip_changes_only_format_and_recipe(case, tmp_path):
    source = StudyDirectory(RELEASE_DIRECTORY / case / "study")
    destination = StudyDirectory(tmp_path)
    with destination.lock_for_writing():
        save_state(load_state(source, trusted=()), destination)
    expected, _ = source.read()
    actual, _ = destination.read()
    assert (actual["format"], actual["record"]["format"]) == (STUDY_FORMAT, 1)
    assert actual.keys() == expected.keys()
    for key in ("roles", "table_id", "stream"):
        assert actual.get(key) == expected.get(key)
    if streamed_fit := expected.get("stream", {}).get("fit"):
        assert serialize_basis(deserialize_basis(streamed_fit["basis"])) == streamed_fit["basis"]


def test_registered_split_round_trip_is_exact():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.deserialize(
            gzip.decompress((RELEASE_DIRECTORY / "ledger.sqlite.gz").read_bytes())
        )
        rules = [json.loads(text) for (text,) in connection.execute("SELECT rule FROM rules")]
    assert rules
    for stored in rules:
        assert RegisteredSplit.from_dict(stored, stored["number"]).to_dict() == stored
