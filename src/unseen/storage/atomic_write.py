"""Atomic file writes: after a failure, the file has either its new or its previous content."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

type Content = bytes | Iterable[bytes]


def write_output_file(path: Path, content: Content, overwrite: bool) -> None:
    """Write to a user-supplied `path`. Raise FileExistsError if it exists, unless `overwrite`."""
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        with path.open("wb") as stream:
            stream.writelines(_get_chunks(content))
        return
    if os.path.lexists(path) and not overwrite:
        raise FileExistsError(path)
    path = path.resolve()
    temporary_path = path.with_name(f".unseen-{os.urandom(8).hex()}.part")
    write_atomically(path, content, temporary_path)


def write_atomically(path: Path, content: Content, temporary_path: Path) -> None:
    """Write `content` to `temporary_path`, in the same directory, and rename it to `path`."""
    temporary_path.unlink(missing_ok=True)  # It could be a link to another file.
    try:
        with temporary_path.open("xb") as file:
            file.writelines(_get_chunks(content))
            file.flush()
            os.fsync(file.fileno())
        if path.is_file() and not path.is_symlink():
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def _get_chunks(content: Content) -> Iterable[bytes]:
    return [content] if isinstance(content, bytes) else content
