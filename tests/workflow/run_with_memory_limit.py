"""Runs commands under a memory limit, and prints each one's status, messages and peak memory.

The first command runs before the limit is set, to load the libraries and start their threads.
"""

import json
import resource
import sys
from contextlib import redirect_stderr, redirect_stdout
from io import BytesIO, StringIO, TextIOWrapper

import psutil

from unseen.cli import main
from unseen.messages import Message

EXTRA_BYTES = 1_000_000_000
created_messages = []


def record_messages():
    create_message = Message.__new__

    def create_and_record(cls, code, /, **values):
        created_messages.append(create_message(cls, code, **values))
        return created_messages[-1]

    Message.__new__ = create_and_record


def run_command(command):
    sys.argv = ["unseen", *command.split()]
    stderr = StringIO()
    status = None
    created_messages.clear()
    with redirect_stderr(stderr), redirect_stdout(TextIOWrapper(BytesIO())):
        try:
            main()
        except SystemExit as system_exit:
            status = system_exit.code
    compact_stderr = "".join(stderr.getvalue().split())
    return {
        "status": status,
        "messages": {
            message.code: message.values
            for message in created_messages
            if "".join(message.split()) in compact_stderr
        },
        "peak_bytes": 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    }


if __name__ == "__main__":
    record_messages()
    warm_up_command, *commands = sys.argv[1:]
    warm_up_result = run_command(warm_up_command)
    limit = psutil.Process().memory_info().data + EXTRA_BYTES
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    print(json.dumps([warm_up_result, *map(run_command, commands)], default=str))
