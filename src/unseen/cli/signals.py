"""SIGINT handling for work that is safe to kill at any moment."""

import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

_SIGINT_EXIT_STATUS = 128 + signal.SIGINT
_CLEAR_LINE_AND_SHOW_CURSOR = "\r\x1b[2K\x1b[?25h"


@contextmanager
def exit_on_interrupt(message: str) -> Iterator[None]:
    """Print `message` and exit as soon as SIGINT arrives.

    A thread waits for the signal, because Python's own handler waits for a running fit to end.
    """
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    previous_handler = signal.signal(signal.SIGINT, lambda number, frame: None)
    previous_wakeup_fd = signal.set_wakeup_fd(writer.fileno())
    watcher = Thread(target=_wait_for_interrupt, args=(reader, message), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(previous_wakeup_fd)
        writer.close()
        watcher.join()
        reader.close()
        signal.signal(signal.SIGINT, previous_handler)


def _wait_for_interrupt(reader: socket.socket, message: str) -> None:
    while signal_numbers := reader.recv(64):
        if signal.SIGINT in signal_numbers:
            # Bypass `sys.stderr`, which the progress bar redirects.
            prefix = _CLEAR_LINE_AND_SHOW_CURSOR if sys.stderr and sys.stderr.isatty() else ""
            try:
                os.write(2, f"{prefix}{message}\n".encode())
            finally:
                os._exit(_SIGINT_EXIT_STATUS)
