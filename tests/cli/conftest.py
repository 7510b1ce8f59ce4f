import sys
from dataclasses import dataclass

import pytest

from unseen.cli import main


@dataclass
class CommandResult:
    status: int
    out: str
    err: str


@pytest.fixture
def run_command(tmp_path, monkeypatch, capfd):
    """Run the command in an empty directory, in this process: a traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def invoke_main(*arguments):
        monkeypatch.setattr(sys, "argv", ["unseen", *map(str, arguments)])
        with pytest.raises(SystemExit) as raised:
            main()
        return CommandResult(raised.value.code, *capfd.readouterr())

    return invoke_main
