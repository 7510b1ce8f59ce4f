"""SIGKILL and SIGINT, sent to real processes."""

import signal
import subprocess
import sys

import pytest
from samples import TEN_STUDENTS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and signals")

# The final fit blocks in compiled code, which a Python signal handler cannot interrupt.
BLOCKING_FIT_SCRIPT = """
import hashlib
from unseen.cli import main
from unseen.workflow import selection

def block_forever(*args):
    print("fitting", flush=True)
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)

selection.refit_selected_model = block_forever
main()
"""


def test_sigkill_at_random_times_leaves_complete_study(pytestconfig):
    script = pytestconfig.rootpath / "benchmarks" / "kills.py"
    output = subprocess.check_output([sys.executable, script, "5"], text=True)
    assert "| select | 3 |" in output
    assert "| finalize | 1 |" in output


def test_sigint_stops_blocking_fit_and_keeps_checkpoint(tmp_path):
    TEN_STUDENTS.to_csv(tmp_path / "s.csv", index=False)
    arguments = ["select", "s.csv", "--target=score", "--models=knn"]
    with subprocess.Popen(
        [sys.executable, "-c", BLOCKING_FIT_SCRIPT, *arguments],
        cwd=tmp_path,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        try:
            assert process.stdout.readline() == "fitting\n"
            process.send_signal(signal.SIGINT)
            _, stderr = process.communicate(timeout=30)
        finally:
            process.kill()
    assert process.returncode == 130
    (line,) = stderr.splitlines()  # No traceback.
    assert "resume" in line
    assert (tmp_path / "s.score.unseen" / "unfinished.journal").stat().st_size
