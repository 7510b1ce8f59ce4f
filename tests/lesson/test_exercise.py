"""The worked solution, and the checks of a learner's solution."""

import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from message_codes import find_messages, raises_code

from unseen.lesson import choose, exercise, mse, predict, split
from unseen.lesson.exercise import checks

CORRECT_SOLUTION = """import random
def predict(w, x):
    return sum(c * x**k for k, c in enumerate(w))
def mse(w, data):
    return sum((predict(w, x) - y) ** 2 for x, y in data) / len(data)
def split(data, seed, train=0.6, valid=0.2):
    rows = list(data)
    random.Random(seed).shuffle(rows)
    a = round(len(rows) * train)
    b = a + round(len(rows) * valid)
    return rows[:a], rows[a:b], rows[b:]
def choose(models, valid):
    return min(models, key=lambda name: mse(models[name], valid))
"""
SMALL_INTEGERS = st.integers(-9, 9)


@given(
    w=st.lists(SMALL_INTEGERS, min_size=1, max_size=6),
    data=st.lists(st.tuples(SMALL_INTEGERS, SMALL_INTEGERS), min_size=1),
)
def test_solution_matches_numpy(w, data):
    x, y = np.array(data).T
    expected = np.polyval(w[::-1], x)
    assert [predict(w, value) for value in x.tolist()] == expected.tolist()
    assert mse(w, data) == pytest.approx(np.mean((expected - y) ** 2))
    assert choose({"far": [1e9], "near": w, "same": w}, data) == "near"


@given(
    pair_count=st.integers(0, 60),
    seed=st.integers(0, 99),
    fractions=st.sampled_from([(0.6, 0.2), (0.7, 0), (0.2, 0.8)]),
)
def test_split_slices_shuffled_copy(pair_count, seed, fractions):
    data = [(x, -x) for x in range(pair_count)]
    expected = list(data)
    random.Random(seed).shuffle(expected)
    train, valid, test = split(data, seed, *fractions)
    assert train + valid + test == expected
    assert [len(train), len(valid)] == [round(pair_count * fraction) for fraction in fractions]
    assert data == sorted(data)


def test_solution_rejects_invalid_arguments():
    with raises_code("lesson-data-empty"):
        mse([1], [])
    with raises_code("lesson-models-empty"):
        choose({}, [(1, 1)])
    with raises_code("lesson-fractions-invalid", train=0.9, valid=0.2):
        split([], 0, 0.9, 0.2)


def test_solution_does_not_import_numpy():
    code = "import sys; from unseen.lesson import mse; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


# checks.py runs without unseen installed, so its advice has no message codes.
@pytest.mark.parametrize(
    ("original", "mutation", "function_name", "expected_advice"),
    [
        ("enumerate(w)", "enumerate(w[::-1])", "predict", "backwards"),
        ("enumerate(w)", "enumerate(w, 1)", "predict", "start at 1"),
        ("enumerate(w)", "enumerate(w[:2])", "predict", "Only two"),
        ("x**k", "x^k", "predict", "a power is **"),
        ("x**k", "(x^k)", "predict", "a power is **"),
        ("x**k", "x*k", "predict", "multiplied by the power"),
        ("c * x**k", "(c * x)**k", "predict", "Raise only x"),
        ("return sum(c", "sum(c", "predict", "`return` missing"),
        ("x**k", "z**k", "predict", "NameError on line 3"),
        (" / len(data)", "", "mse", "the sum"),
        (" / len(data)", " // len(data)", "mse", "not //"),
        (" / len(data)", " / (len(data) - 1)", "mse", "one less"),
        ("(predict(w, x) - y) ** 2", "abs(predict(w, x) - y)", "mse", "not squared"),
        ("list(data)", "data", "split", "in place"),
        ("round(", "int(", "split", "Use round()"),
        ("a = round", "a = int", "split", "Use round()"),
        ("a + round", "a + int", "split", "Use round()"),
        ("a + round(len(rows) * valid)", "round(len(rows) * (train + valid))", "split", "its own"),
        ("* train", "* 0.6", "split", "train=0.5"),
        ("random.Random(seed).shuffle(rows)", "pass", "split", "original order"),
        ("Random(seed)", "Random(1)", "split", "the seed gives"),
        ("random.Random(seed).", "random.seed(seed); random.", "split", "global random generator"),
        ("rows[b:]", "rows[a:]", "split", "used twice"),
        (", rows[b:]", "", "split", "three lists"),
        ("min(", "max(", "choose", "highest error"),
        (", key=lambda name: mse(models[name], valid)", "", "choose", "first name"),
        ("def choose", "def pick", "choose", "no function called choose"),
    ],
)
def test_checks_report_each_mistake_once(
    tmp_path, capsys, monkeypatch, original, mutation, function_name, expected_advice
):
    assert original in CORRECT_SOLUTION
    path = tmp_path / "validation.py"
    path.write_text(CORRECT_SOLUTION.replace(original, mutation))
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert checks.main(path) == 1
    (failure,) = [line for line in capsys.readouterr().out.splitlines() if "FAIL" in line]
    assert failure.split()[0] == function_name
    assert expected_advice in failure


def test_exercise_runs_with_only_standard_library(run_command):
    def run_standalone_checks():
        command = [sys.executable, "-IS", "test_validation.py"]
        return subprocess.run(command, cwd="my work", capture_output=True, text=True)

    assert run_command("learn", "exercise", "my work").status == 0
    process = run_standalone_checks()
    assert process.returncode == 1
    assert process.stdout.count("Not written yet") == 4
    assert run_command("learn", "check", "my work/validation.py").status == 1

    solution_path = Path("my work/validation.py")
    solution_path.write_text(CORRECT_SOLUTION)
    Path("my work/test_validation.py").unlink()
    result = run_command("learn", "exercise", "my work")
    assert [line.split()[0] for line in result.out.splitlines()[:2]] == ["Kept", "Wrote"]
    assert solution_path.read_text() == CORRECT_SOLUTION
    assert run_standalone_checks().returncode == 0
    result = run_command("learn", "check", "my work")
    assert result.status == 0
    assert result.out.splitlines()[-1] == "4 of 4 functions pass."


@pytest.mark.parametrize(
    ("source", "expected_status", "expected_output"),
    [
        ("from unseen.lesson import *\nprint('debug output')", 0, "predict ok"),
        ("def predict(w, x)\n", 1, "cannot read line 1"),
        ("raise SystemExit(0)", 1, "does not run"),
        ("name = input()", 1, "EOFError on line 1"),
        ("raise ValueError('\\x1b[2J')", 1, "\\x1b[2J"),
    ],
)
def test_check_handles_module_level_code(run_command, source, expected_status, expected_output):
    Path("answer.py").write_text(source)
    result = run_command("learn", "check", "answer.py")
    assert result.status == expected_status
    assert expected_output in result.out
    assert "debug output" not in result.out


def test_check_times_out_on_infinite_loop(run_command, monkeypatch):
    monkeypatch.setattr(exercise, "CHECK_TIMEOUT_SECONDS", 2)
    Path("answer.py").write_text("import time\ndef predict(w, x):\n  while 1: time.sleep(1)")
    result = run_command("learn", "check", "answer.py")
    assert result.status == 1
    assert find_messages(result.out)["exercise-timeout"].values == {"timeout_seconds": 2}


@pytest.mark.parametrize(
    ("arguments", "expected_code", "expected_name"),
    [
        (["check", "absent.py"], "exercise-file-not-found", "absent.py"),
        (["exercise", "existing-file"], "exercise-write-failed", "existing-file"),
        (["--out", "x", "check", "y"], "option-only-for-lesson", "--out"),
    ],
)
def test_learn_rejects_invalid_paths(run_command, arguments, expected_code, expected_name):
    Path("existing-file").touch()
    result = run_command("learn", *arguments)
    assert (result.status, result.out) == (2, "")
    assert expected_name in find_messages(result.err)[expected_code]
