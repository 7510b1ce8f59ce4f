"""Writes the programming exercise, and checks a learner's solution."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from unseen.exceptions import InputError
from unseen.messages import Message, join_messages

CHECK_TIMEOUT_SECONDS = 10.0

_SOLUTION_FILE_NAME = "validation.py"
_CHECKS_PATH = Path(__file__).with_name("checks.py")
_SOURCE_BY_FILE_NAME = {
    _SOLUTION_FILE_NAME: Path(__file__).with_name("starter.txt"),
    "test_validation.py": _CHECKS_PATH,
}


class ExerciseResult(NamedTuple):
    """What the checks printed, and whether all four functions passed."""

    output: str
    passed: bool


def write_exercise_files(output_directory: Path) -> dict[Path, bool]:
    """Write the starter file and its tests, keeping any that exists.

    Returns whether each path was written.
    """
    is_written_by_path = {}
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        for file_name, source_path in _SOURCE_BY_FILE_NAME.items():
            path = output_directory / file_name
            is_written_by_path[path] = _write_if_absent(path, source_path.read_bytes())
    except OSError as error:
        raise InputError(
            "exercise-write-failed", directory=str(output_directory), reason=error.strerror
        ) from error
    return is_written_by_path


def check_exercise(path: Path) -> ExerciseResult:
    """Check the solution at `path`, a file or the directory that holds validation.py.

    The learner's code runs in a subprocess with a timeout, since it may loop forever.
    """
    solution_path = path / _SOLUTION_FILE_NAME if path.is_dir() else path
    if not solution_path.is_file():
        raise InputError("exercise-file-not-found", path=str(solution_path))
    command = [sys.executable, "-BPu", "-Xutf8", str(_CHECKS_PATH), str(solution_path)]
    try:
        process = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=CHECK_TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired as error:
        # The partial output ends with the name of the function that was running.
        message = Message("exercise-timeout", timeout_seconds=CHECK_TIMEOUT_SECONDS)
        return ExerciseResult(join_messages([_decode_output(error.stdout), message]), passed=False)
    output = _decode_output(process.stdout + process.stderr)
    return ExerciseResult(output, passed=process.returncode == 0)


def _write_if_absent(path: Path, content: bytes) -> bool:
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        return False
    return True


def _decode_output(output: bytes | None) -> str:
    lines = (output or b"").decode(errors="replace").splitlines()
    return "\n".join(lines).rstrip()
