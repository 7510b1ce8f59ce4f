"""The exit status and output of the commands that check for leakage."""

import json

import numpy as np
import pytest
from cli.conftest import run_command  # noqa: F401
from diagnostics.leakage.audit_helpers import get_finding_codes, make_panel_table
from diagnostics.leakage.leaky_tables import make_clean_table
from message_codes import find_messages

CLEAN_TABLE = make_clean_table(np.random.default_rng(0), 300, column_count=4)


@pytest.mark.parametrize(
    ("arguments", "expected_status", "expected_codes"),
    [
        ("clean.csv --strict", 0, []),
        ("panel.csv", 0, ["hidden-group"]),
        ("panel.csv --strict", 3, ["hidden-group"]),
        ("leak.csv", 3, ["target-leak"]),
        ("leak.csv --keep k", 0, []),
        ("clean.csv --test subset.csv", 3, ["train-test-overlap"]),
    ],
)
def test_audit_exit_status(run_command, arguments, expected_status, expected_codes):  # noqa: F811
    tables = {
        "clean": CLEAN_TABLE,
        "panel": make_panel_table(),
        "leak": CLEAN_TABLE.assign(k=CLEAN_TABLE["y"]),
        "subset": CLEAN_TABLE[:9],
    }
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    result = run_command("audit", *arguments.split(), "--target", "y", "--json")
    assert result.status == expected_status
    assert get_finding_codes(json.loads(result.out)) == expected_codes


def test_audit_of_clean_table_lists_run_and_skipped_checks(run_command):  # noqa: F811
    CLEAN_TABLE.to_csv("clean.csv", index=False)
    checks = json.loads(run_command("audit", "clean.csv", "--target", "y", "--json").out)["checks"]
    assert "target-leak" in checks["ran"]
    assert "leak-skipped-no-time-column" in find_messages(checks["not_run"]["time-order"])
    # An empty list of findings proves nothing, so the output must show what was not checked.
    output = run_command("audit", "clean.csv", "--target", "y").out
    for code in [*checks["ran"], *checks["not_run"]]:
        assert code in output
    for reason in checks["not_run"].values():
        assert reason in find_messages(output).values()


def test_select_exits_with_3_and_writes_no_study_on_leak(run_command, tmp_path):  # noqa: F811
    CLEAN_TABLE.assign(**{"[b]\x1b[2J": CLEAN_TABLE["y"]}).to_csv("leak.csv", index=False)
    result = run_command("select", "leak.csv", "--target", "y")
    assert result.status == 3
    assert result.out == ""
    assert "[b]\\x1b[2J" in result.err
    assert "\x1b" not in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["leak.csv"]
