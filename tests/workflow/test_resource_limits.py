"""Oversized work is rejected before it is allocated, or skipped in a default run."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from message_codes import find_messages, raises_code
from samples import mixed_table
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import unseen
from unseen.data import memory, read_table

# For the arguments of each command, a code in its error and a value of that message.
EXPECTED_ERRORS = {
    "wide.parquet --degrees 9": ("degree-too-many-terms", 4_263_421_511_271),
    "wide.parquet --degrees 9 --models lasso": ("degree-too-many-terms", 5_000),
    "tall.parquet --degrees 4 --models lasso --cv 5": ("memory-shortfall", None),
    "tall.parquet --models svm --cv 20": ("family-skipped-kernel-rows", 50_000),
    "wide.parquet --task classification": ("target-class-limit", 200),
    "wide.parquet --repeats 100000000": ("repeats-above-limit", 1_000),
    "columns.csv": ("too-many-columns", 200_001),
    "cell.csv": ("cell-too-long", 131_072),
    "bomb.csv.gz": ("memory-shortfall", None),
    "constant.parquet": ("memory-shortfall", None),
    "far.xlsx": ("sheet-too-large", None),
}


def write_oversized_tables(directory):
    rng = np.random.default_rng(0)
    for name, shape in (("wide", (300, 100)), ("tall", (70_000, 12))):
        table = pl.DataFrame(rng.normal(size=shape)).with_columns(y=rng.normal(size=shape[0]))
        table.write_parquet(directory / f"{name}.parquet")
    # Too wide to be streamed.
    null_table = pl.select(
        pl.repeat(None, 125_000, dtype=pl.Boolean).alias(f"{index}") for index in range(1_200)
    )
    null_table.write_parquet(directory / "constant.parquet", statistics=False)
    (directory / "columns.csv").write_text(("1," * 200_000 + "1\n") * 3)
    (directory / "cell.csv").write_text(f"x,y\n1,2\n3,{'x' * 1_000_000}\n")
    (directory / "bomb.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 2**20) * 2000)
    with xlsxwriter.Workbook(directory / "far.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        sheet.write("XFD1048576", 1)


@pytest.fixture(scope="module")
def command_results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("large")
    write_oversized_tables(directory)
    argument_lists = ["wide.parquet --models baseline", *EXPECTED_ERRORS]
    commands = [f"select {arguments} --target y" for arguments in argument_lists]
    output = subprocess.check_output(
        [sys.executable, Path(__file__).with_name("run_with_memory_limit.py"), *commands],
        cwd=directory,
        timeout=240,
        env=os.environ | {"UNSEEN_HOME": str(directory / "home")},
    )
    return dict(zip(["warm-up", *EXPECTED_ERRORS], json.loads(output), strict=True))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's RLIMIT_DATA")
@pytest.mark.parametrize("arguments", EXPECTED_ERRORS)
def test_oversized_input_is_rejected_under_memory_limit(command_results, arguments):
    result = command_results[arguments]
    expected_code, expected_value = EXPECTED_ERRORS[arguments]
    assert result["status"] == 2
    assert expected_code in result["messages"], result["messages"]
    if expected_value is not None:
        assert expected_value in result["messages"][expected_code].values()
    assert result["peak_bytes"] < command_results["warm-up"]["peak_bytes"] + 300e6


@pytest.fixture
def set_available_memory(monkeypatch):
    def set_byte_count(byte_count):
        monkeypatch.setattr(memory, "ALWAYS_AVAILABLE_BYTES", 0)
        monkeypatch.setattr(memory, "get_available_memory", lambda: byte_count)

    return set_byte_count


def test_default_run_skips_families_that_exceed_memory(set_available_memory):
    table = mixed_table(100)
    set_available_memory(30_000)
    with raises_code("model-too-large", model="knn") as raised:
        unseen.select(table, target="y", models=["knn"], cv=2, repeats=5)
    assert "memory-shortfall" in find_messages(str(raised.value))

    record = unseen.select(table, target="y", cv=2, jobs=1).to_dict()
    evaluated_families = {entry["family"] for entry in record["leaderboard"]}
    assert "memory-shortfall" in find_messages(record["skipped"]["ridge"])
    assert "ridge" not in evaluated_families
    assert len(evaluated_families) > 1

    set_available_memory(4_000)
    with raises_code("model-too-large"):
        unseen.select(table, target="y", cv=2)


def test_user_estimators_are_checked_against_memory(set_available_memory):
    set_available_memory(10**8)
    X = np.random.default_rng(0).normal(size=(5_000, 100))
    expanding_pipeline = make_pipeline(StandardScaler(), PolynomialFeatures(9), Ridge())
    for model in (expanding_pipeline, KernelRidge()):
        with raises_code("model-too-large"):
            unseen.select(X, X[:, 0], models=[model], cv="holdout")
    reducing_pipeline = make_pipeline(PCA(2), PolynomialFeatures(9), Ridge())
    assert unseen.select(X[:200], X[:200, 0], models=[reducing_pipeline], cv=2).to_dict()["chosen"]


def test_high_cardinality_category_is_capped_at_50_indicators():
    codes = np.arange(6_000) % 3_000
    table = {"level": [f"c{code}" for code in codes], "x": np.arange(6_000) / 7, "y": codes / 3}
    study = unseen.select(table, target="y", keep=["level"], models=["ridge"], degrees=[1], cv=2)
    assert len(study.model[-1].coef_) == 1 + 50


def test_distant_footer_cell_is_skipped(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate([("x", "y"), (1, 2), (3, 4), (5, 6)]):
            sheet.write_row(index, 0, row)
        sheet.write(100_000, 0, "Source: our own survey")
    table = read_table(tmp_path / "t.xlsx")
    assert table.frame.rows() == [(1, 2), (3, 4), (5, 6)]
    assert table.notes[-1].values["row"] == 100_001
