"""Reading a file in partitions, and the commands that write what they read."""

from collections import Counter
from contextlib import nullcontext

import numpy as np
import polars as pl
import pytest
from large_tables import make_mixed_table, write_table
from message_codes import find_messages, raises_code
from typer.testing import CliRunner

import unseen
from unseen.cli import app
from unseen.data import ReadOptions, read_table
from unseen.data.streaming.table import infer_stream_schema, open_partitioned_table

TABLE = make_mixed_table(8_000)
LINEAR_OPTIONS = {"target": "y", "models": "polynomial", "degrees": 1}


def read_in_partitions(path):
    table = open_partitioned_table(path, ReadOptions())
    assert len(table.partitions) > 1
    _, schema = infer_stream_schema(table, ReadOptions(), [])
    frames = [
        batch.frame
        for partition in table.partitions
        for batch in schema.iter_batches(partition, table.columns)
    ]
    return pl.concat(frames, how="vertical_relaxed")


def test_partitioned_csv_with_quotes_and_decimal_commas_matches_read_table(tmp_path):
    notes = np.random.default_rng(0).choice(['a "b"', "two\nlines", "x;y", "Total"], TABLE.height)
    table = TABLE.with_columns(note=notes, code=pl.lit("007"), flag=pl.col("c") > 0)
    path = tmp_path / "table.csv"
    table.write_csv(path, separator=";", decimal_comma=True, line_terminator="\r\n")
    assert read_in_partitions(path).equals(read_table(path).frame)


def test_hive_partitioned_directory_matches_read_table(tmp_path):
    root = tmp_path / "table"
    for (color,), rows in TABLE.group_by("color"):
        directory = root / f"color={color}"
        directory.mkdir(parents=True)
        rows.drop("color").write_parquet(directory / "0.parquet")
    assert read_in_partitions(root).equals(read_table(root).frame)


@pytest.mark.parametrize("line_number", [3, 7_990])
def test_parse_error_reports_the_row_number_in_the_file(tmp_path, line_number):
    lines = TABLE.write_csv().splitlines()
    lines[line_number - 1] = "oops," + lines[line_number - 1].partition(",")[2]
    path = tmp_path / "table.csv"
    path.write_text("\n".join(lines))
    with raises_code("cell-unparsable", row=line_number, column="a", cell="oops"):
        unseen.select(path, **LINEAR_OPTIONS)


def test_rows_without_a_target_are_counted_as_unused():
    table = TABLE.with_columns(TABLE["y"].clone().scatter(range(50), None), w=pl.lit(1.0))
    record = unseen.select(table, weight="w", **LINEAR_OPTIONS).to_dict()
    assert record["rows"]["read"] == 8_000
    assert record["rows"]["unused"] == 50
    assert find_messages(record["notes"])["stream-rows-filtered"].values == {"row_count": 50}


def test_negative_weight_reports_its_row_number():
    weights = np.ones(TABLE.height)
    weights[7_000] = -1
    with raises_code("weight-invalid", column="w", row_number=7_001, value=-1):
        unseen.select(TABLE.with_columns(w=weights), weight="w", **LINEAR_OPTIONS)


@pytest.mark.parametrize("file_name", ["table.csv", "table.parquet"])
def test_split_writes_every_row_once_and_keeps_groups_disjoint(tmp_path, file_name):
    table = TABLE.with_columns(user=np.random.default_rng(0).integers(2_500, size=TABLE.height))
    split = unseen.split(write_table(table, tmp_path / file_name), "y", group="user")
    assert "stream-split" in find_messages(split.to_dict()["notes"])
    paths = split.write(tmp_path / "output")
    frames = {name: read_table(path).frame for name, path in paths.items()}
    assert pl.concat(frames.values()).sort("y").equals(table.sort("y"))
    assert sum(frame["user"].n_unique() for frame in frames.values()) == table["user"].n_unique()
    assert frames["test"].equals(split.test)
    assert frames["test"].height == split.to_dict()["rows"]["test"]
    assert frames["train"].height == pytest.approx(4_800, rel=0.07)


def test_predict_command_gives_the_same_output_streamed_and_in_memory(tmp_path, monkeypatch):
    path = write_table(TABLE.with_row_index("id"), tmp_path / "table.csv")
    study_path = tmp_path / "study"
    study = unseen.select(path, id="id", study=study_path, **LINEAR_OPTIONS)
    assert len(list(study.predict_in_pieces(path))) > 2

    def run_predict(output_path):
        arguments = ["predict", str(study_path), str(path), "--out", str(output_path)]
        result = CliRunner().invoke(app, arguments)
        assert result.exit_code == 0
        return pl.read_csv(output_path), result.stderr.splitlines()[-1]

    streamed, streamed_summary = run_predict(tmp_path / "streamed.csv")
    monkeypatch.delenv("UNSEEN_STREAM_CELLS")
    in_memory, in_memory_summary = run_predict(tmp_path / "in_memory.csv")
    np.testing.assert_allclose(streamed, in_memory, atol=1e-12)
    assert streamed_summary == in_memory_summary
    assert "8,000" in streamed_summary


def test_interrupted_run_resumes_after_its_last_complete_pass(tmp_path, monkeypatch):
    path = write_table(TABLE, tmp_path / "table.parquet")
    options = LINEAR_OPTIONS | {"metric": "mae"}
    update_counts = Counter()

    def interrupt_first_scoring(stage, fraction):
        update_counts[stage] += 1
        if stage == "scoring" and update_counts[stage] == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(
        "unseen.api._select.show_progress_bar", lambda: nullcontext(interrupt_first_scoring)
    )
    with pytest.raises(KeyboardInterrupt):
        unseen.select(path, study=tmp_path / "study", **options)
    measuring_count = update_counts["measuring"]
    assert measuring_count > 0
    resumed = unseen.select(path, study=tmp_path / "study", **options).to_dict()
    assert update_counts["measuring"] == measuring_count
    assert resumed["reused"] > 0
    assert resumed["estimate"] == unseen.select(path, **options).to_dict()["estimate"]
