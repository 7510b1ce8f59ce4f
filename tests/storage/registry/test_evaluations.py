"""The registry counts the evaluations of each test set."""

import json
import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from message_codes import find_messages, raises_code
from quick_selection import select_quickly
from samples import mixed_table

import unseen
from unseen.storage.registry.database import get_registry_path, open_transaction
from unseen.storage.study_directory import StudyDirectory

KILLED_WRITER_SCRIPT = """
import os
from unseen.storage.registry.database import open_transaction
with open_transaction() as connection:
    connection.execute("PRAGMA cache_size = 1")
    connection.execute("DELETE FROM looks")
    connection.execute("UPDATE cells SET hashes = zeroblob(500000)")
    os._exit(9)
"""
CONCURRENT_WRITER_SCRIPT = """
import numpy as np
from unseen.storage.registry.database import open_transaction
from unseen.storage.registry.evaluations import record_evaluation
input()
for _ in range(10):
    with open_transaction() as connection:
        record_evaluation(connection, "t0", "model", {}, np.arange(5), np.ones((5, 1)))
"""


def count_recorded_evaluations():
    return len(unseen.looks()[0]["looks"])


def test_same_model_is_not_counted_again():
    table = mixed_table()
    first_score = select_quickly(table).test()
    shuffled_table = table.sample(frac=1, random_state=0).rename(columns={"size": "height"})
    assert select_quickly(table, seed=1).test() == first_score
    assert select_quickly(shuffled_table).test().value == pytest.approx(first_score.value)
    assert select_quickly(table, metric="mae").test().looks == 1
    assert count_recorded_evaluations() == 1


def test_second_model_requires_again_and_reports_first_score():
    table = mixed_table()
    first_study = select_quickly(table)
    second_study = select_quickly(table, degrees=[2])
    first_score = first_study.test()
    with raises_code("test-rows-already-evaluated", unseen.DecisionNeeded, evaluation_count=1):
        second_study.test()
    assert "test" not in second_study.to_dict()
    assert count_recorded_evaluations() == 1

    second_score = second_study.test(again=True)
    assert (second_score.looks, second_score.first["value"]) == (2, first_score.value)
    assert second_study.test() == second_score
    assert (first_study.test().looks, first_study.test().value) == (2, first_score.value)

    later_study = select_quickly(table, degrees=[2])
    messages = find_messages(later_study.to_dict()["split"]["reason"])
    assert messages["history-evaluation-count"].values["count"] == 2
    assert str(first_score.value) not in json.dumps(later_study.to_dict())
    assert later_study.test().looks == 2


@pytest.mark.parametrize(
    ("edit", "options"),
    [
        (lambda table: table.drop(columns="age"), {}),
        (lambda table: table.assign(y=np.log(table["y"])), {}),
        (lambda table: table[20:], {}),
        (lambda table: pd.concat([table, mixed_table(50, seed=1)]), {}),
        (lambda table: table, {"reseal": True, "seed": 1}),
    ],
)
def test_edited_table_keeps_earlier_evaluation(edit, options):
    select_quickly(mixed_table()).test()
    with pytest.raises(unseen.DecisionNeeded):
        select_quickly(edit(mixed_table()), **options).test()


def test_same_model_on_more_rows_extends_evaluation():
    table = mixed_table(100)
    test_table = mixed_table(60, seed=1)
    select_quickly(table, test=test_table[:30]).test()
    assert select_quickly(table, test=test_table).test().looks == 1
    with pytest.raises(unseen.DecisionNeeded):
        select_quickly(table, test=test_table[30:], degrees=[2]).test()


def test_evaluation_is_recorded_before_study_is_saved(tmp_path, monkeypatch):
    study = select_quickly(mixed_table(), study=tmp_path / "s")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(StudyDirectory, "write", lambda *_: 1 / 0)
        study.test()
    with pytest.raises(unseen.DecisionNeeded):
        select_quickly(mixed_table(), degrees=[2]).test()
    assert unseen.load(tmp_path / "s").test().looks == 1


def test_killed_transaction_is_rolled_back():
    select_quickly(mixed_table()).test()
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER_SCRIPT], check=False).returncode == 9
    assert select_quickly(mixed_table(), seed=1).test().looks == 1
    assert count_recorded_evaluations() == 1


def test_concurrent_threads_get_one_split_and_one_first_evaluation():
    def select_degree(degree):
        return select_quickly(mixed_table(), seed=degree, degrees=[degree])

    def try_evaluation(study):
        try:
            return study.test().looks
        except unseen.DecisionNeeded:
            return 0

    with ThreadPoolExecutor(3) as pool:
        studies = list(pool.map(select_degree, (1, 2, 3)))
        assert len({tuple(study.sealed_rows) for study in studies}) == 1
        assert sorted(pool.map(try_evaluation, studies)) == [0, 0, 1]


def test_concurrent_processes_lose_no_evaluation():
    command = [sys.executable, "-c", CONCURRENT_WRITER_SCRIPT]
    processes = [subprocess.Popen(command, stdin=subprocess.PIPE) for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda process: process.communicate(b"\n"), processes))
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert count_recorded_evaluations() == 30


def test_study_from_another_registry_is_counted(tmp_path, monkeypatch):
    first_study = select_quickly(mixed_table())
    second_study = select_quickly(mixed_table(), degrees=[2])
    monkeypatch.setenv("UNSEEN_HOME", str(tmp_path))
    first_study.test()
    with pytest.raises(unseen.DecisionNeeded):
        second_study.test()


def test_forget_deletes_evaluation_or_table():
    table = mixed_table()
    first_study = select_quickly(table)
    first_study.test()
    (entry,) = unseen.looks()
    assert (entry["rows"], entry["sealed"]) == (240, 48)
    unseen.forget(entry["looks"][0]["id"])
    assert select_quickly(table, degrees=[2]).test().looks == 1

    unseen.forget(entry["id"])
    with open_transaction() as connection:
        for sql_table in ("tables", "versions", "cells", "clues", "looks"):
            assert connection.execute(f"SELECT * FROM {sql_table}").fetchone() is None
    assert select_quickly(table, seed=1).sealed_rows.tolist() != first_study.sealed_rows.tolist()
    with raises_code("registry-entry-not-found", entry="77"):
        unseen.forget(77)


def test_registry_stores_no_values_or_column_names():
    table = mixed_table().rename(columns={"colour": "diagnosis"})
    select_quickly(table).test()
    content = get_registry_path().read_bytes()
    assert b"diagnosis" not in content
    assert b"green" not in content
    for value in table["size"]:
        assert np.float64(value).tobytes() not in content
        assert f"{value:.6f}".encode() not in content
    if os.name == "posix":
        assert get_registry_path().stat().st_mode & 0o077 == 0


def test_growing_table_is_stored_as_one_version():
    for row_count in (240, 250, 260):
        select_quickly(mixed_table(260)[:row_count])
    with open_transaction() as connection:
        assert connection.execute("SELECT count(*) FROM versions").fetchone() == (1,)


def test_newer_or_corrupted_registry_is_rejected():
    with closing(sqlite3.connect(get_registry_path())) as connection:
        connection.execute("PRAGMA user_version = 3")
    with raises_code("registry-format-too-new", format=3):
        select_quickly(mixed_table())
    get_registry_path().write_text("not a database, whatever its name says" * 9)
    with raises_code("registry-unusable", path=str(get_registry_path())):
        select_quickly(mixed_table())


def make_format_1_table():
    """Return the table in format_1.sql. It uses no random generator, so no release changes it."""
    index = np.arange(40)
    return pd.DataFrame(
        {
            "x": index**2 % 41 + index / 7,
            "kind": np.array(["a", "b", "c"])[index**2 % 7 % 3],
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(index**3 % 101, "D"),
            "y": index**3 % 43 / 3,
        }
    )


def test_format_1_registry_keeps_test_rows_and_evaluation():
    with closing(sqlite3.connect(get_registry_path())) as connection:
        connection.executescript(Path(__file__).with_name("format_1.sql").read_text())
    table = make_format_1_table()[::-1]
    study = select_quickly(table, models=["baseline"], seed=1)
    assert sorted(table.index[study.sealed_rows]) == [1, 4, 11, 12, 14, 15, 20, 27]
    assert study.test().looks == 1
    with raises_code("test-rows-already-evaluated", unseen.DecisionNeeded) as raised:
        select_quickly(table).test()
    assert "baseline" in raised.value.values["first_model"]
