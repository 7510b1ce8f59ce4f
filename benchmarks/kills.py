"""Kill `select`, `test` and `finalize` at random times, and check the study that remains.

python benchmarks/kills.py [KILL_COUNT]

Each command is killed while it replaces a study. The directory must then hold the old study or the
new one, and the same command must finish with the result of an uninterrupted run. Child processes
are forked from a parent that has only imported the libraries, so that no kill hits the start-up.
"""

import json
import os
import random
import shutil
import signal
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from importlib import import_module
from multiprocessing import get_context
from multiprocessing.process import BaseProcess
from pathlib import Path
from time import perf_counter

import numpy as np
from harness import print_table

import unseen
from unseen import cli

SELECT_PREFIX = "select ../../table.csv --target y --study study --cv 4 --json --models"
COMMANDS = {
    "setup": f"{SELECT_PREFIX} baseline",
    "select": f"{SELECT_PREFIX} ridge,lasso,knn,svm",
    "test": "test study --json",
    "finalize": "finalize study",
}
KILL_SCHEDULE = ["select"] * 2 + ["test", "select", "finalize"] + ["select"] * 5
PRELOADED_MODULES = (
    "unseen.api._select",
    "unseen.api._study",
    "unseen.reporting.terminal.results",
    "unseen.reporting.terminal.selection",
    "chardet",
)


def start_process(function: Callable[[], None], directory: Path) -> BaseProcess:
    """Fork a process that calls `function` in `directory`, with its output in files there."""

    def run_child() -> None:
        os.chdir(directory)
        os.environ["UNSEEN_HOME"] = "home"
        for descriptor, name in ((1, "stdout"), (2, "stderr")):
            os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), descriptor)
        function()

    process = get_context("fork").Process(target=run_child)
    process.start()
    return process


def run_process(function: Callable[[], None], directory: Path) -> str:
    """Run `function` to completion in a child process, and return its standard output."""
    process = start_process(function, directory)
    process.join()
    if process.exitcode:
        raise SystemExit(f"Failed in {directory.name}: {(directory / 'stderr').read_text()}")
    return (directory / "stdout").read_text()


def run_command(name: str) -> None:
    sys.argv = ["unseen", *COMMANDS[name].split()]
    cli.main()


def print_snapshot() -> None:
    study = unseen.load("study")
    print(json.dumps([study.to_dict() | {"reused": 0}, study.predict("../../table.csv").tolist()]))


class ReferenceRun:
    """An uninterrupted run of one command, with the directories from before and after it."""

    def __init__(self, command_name: str, input_directory: Path, old_snapshot: str | None):
        self.command_name = command_name
        self.command = partial(run_command, command_name)
        self.input_directory = input_directory
        self.output_directory = input_directory.with_name(command_name)
        self.old_snapshot = old_snapshot
        shutil.copytree(input_directory, self.output_directory)
        start_time = perf_counter()
        run_process(self.command, self.output_directory)
        self.seconds = perf_counter() - start_time
        self.new_snapshot = run_process(print_snapshot, self.output_directory)

    def kill_and_rerun(self, rng: random.Random) -> Counter[str]:
        """Kill the command at a random time, run it again, and count the outcomes."""
        directory = self.input_directory.with_name("trial")
        while True:  # Retry if the command finishes before the kill.
            shutil.rmtree(directory, ignore_errors=True)
            shutil.copytree(self.input_directory, directory)
            process = start_process(self.command, directory)
            process.join(rng.uniform(0, 1.1 * self.seconds))
            process.kill()
            process.join()
            if process.exitcode == -signal.SIGKILL:
                break
        snapshot_after_kill = run_process(print_snapshot, directory)
        output = run_process(self.command, directory)
        return Counter(
            kills=1,
            old=snapshot_after_kill == self.old_snapshot,
            new=snapshot_after_kill == self.new_snapshot,
            identical=run_process(print_snapshot, directory) == self.new_snapshot,
            reused=self.command_name == "select" and json.loads(output)["reused"] > 0,
        )


def main(kill_count: int = 100) -> None:
    for module_name in PRELOADED_MODULES:
        import_module(module_name)
    rng = random.Random(0)
    values = np.random.default_rng(0).normal(size=(400, 5))
    values[:, 0] += values[:, 1] ** 2 + values[:, 2]
    outcomes: dict[str, Counter[str]] = {name: Counter() for name in KILL_SCHEDULE}
    with tempfile.TemporaryDirectory() as root:
        np.savetxt(f"{root}/table.csv", values, "%.4f", ",", header="y,a,b,c,d", comments="")
        directory = Path(root, "runs", "empty")
        directory.mkdir(parents=True)
        reference_runs: dict[str, ReferenceRun] = {}
        snapshot = None
        for name in COMMANDS:
            reference_runs[name] = ReferenceRun(name, directory, snapshot)
            directory = reference_runs[name].output_directory
            snapshot = reference_runs[name].new_snapshot
        for index in range(kill_count):
            name = KILL_SCHEDULE[index % len(KILL_SCHEDULE)]
            outcomes[name] += reference_runs[name].kill_and_rerun(rng)
    print_table(
        ["Command", "Kills", "Left the old study", "Left the new", "Same result", "Reused fits"],
        (
            [name, *(counts[key] for key in ("kills", "old", "new", "identical", "reused"))]
            for name, counts in outcomes.items()
        ),
    )
    for counts in outcomes.values():
        if not counts["kills"] == counts["old"] + counts["new"] == counts["identical"]:
            raise SystemExit("A study was corrupted, or a result changed.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
