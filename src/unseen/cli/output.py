"""Results go to standard output, and messages to standard error."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

lazy from rich.console import Console

from unseen.exceptions import InputError
from unseen.storage.atomic_write import write_output_file
lazy from unseen.reporting.terminal.text import escape_text, render_to_string


def print_screen(screen: Any) -> None:
    if sys.stdout.isatty():
        Console(highlight=False).print(screen, crop=False)
    else:
        write_text(f"{render_to_string(screen)}\n")


def print_json(record: Any) -> None:
    print(json.dumps(record, indent=2, allow_nan=False))


def print_line(text: str) -> None:
    """Print `text` to standard output, with control characters escaped."""
    write_text(f"{escape_text(text).plain}\n")


def print_message(message: object) -> None:
    print(escape_text(message).plain, file=sys.stderr)


def write_text(text: str | Iterable[str], out: Path | None = None, overwrite: bool = False) -> None:
    """Write `text` as UTF-8 to the file `out`, or to standard output."""
    chunks = map(str.encode, [text] if isinstance(text, str) else text)
    try:
        if out is None:
            sys.stdout.buffer.writelines(chunks)
            sys.stdout.buffer.flush()
        else:
            write_output_file(out, chunks, overwrite)
    except BrokenPipeError:  # The reader closed the pipe, as `head` does; Typer exits quietly.
        raise
    except FileExistsError:
        raise InputError("output-file-exists", path=str(out)) from None
    except OSError as error:
        raise InputError(
            "output-write-failed", path=str(out or "<stdout>"), reason=error.strerror
        ) from error
