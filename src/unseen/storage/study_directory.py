"""A study directory: a manifest, and the content-addressed files that it lists.

New files are written next to the old ones, and one rename of the manifest switches to them. A run
that is killed at any moment therefore leaves a complete study.
"""

import errno
import hashlib
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from unseen.exceptions import StudyError
from unseen.messages import Message
from unseen.storage.atomic_write import write_atomically
from unseen.storage.schemas import STUDY_FORMAT, StoredManifest

_MANIFEST_NAME = "study.json"
_LOCK_NAME = "unseen.lock"
_JOURNAL_NAME = "unfinished.journal"
_MANAGED_FILE_PATTERN = re.compile(
    r"[a-z]+-[0-9a-f]{16}\.(parquet|skops)(\.part)?|study\.json\.part"
)
# These keys determine only how the others are read, or whether the cached model is used.
_KEYS_WITHOUT_CHECKSUM = ("format", "versions", "checksum")
_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class StudyDirectory:
    """Reads and atomically replaces the files of one study.

    Parameters
    ----------
    path : str or path-like
        The directory. It need not exist.
    """

    def __init__(self, path: str | os.PathLike[str]):
        self.path = Path(path).expanduser()
        self.journal_path = self.path / _JOURNAL_NAME

    @contextmanager
    def lock_for_writing(self) -> Iterator[None]:
        """Create and lock the directory, and convert an OSError in the block to StudyError."""
        try:
            is_new = not self.path.exists()
            self._check_is_study_or_empty()
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / _LOCK_NAME, timeout=0):
                try:
                    yield
                finally:
                    if is_new:
                        self._remove_if_unused()
        except Timeout:
            raise StudyError("study-locked", path=str(self.path)) from None
        except OSError as error:
            reason = error.strerror or str(error)
            if error.errno in _DISK_FULL_ERRNOS:
                raise StudyError("study-disk-full", path=str(self.path), reason=reason) from error
            raise StudyError("study-not-writable", path=str(self.path), reason=reason) from error

    def write(self, manifest: StoredManifest, files: Mapping[str, bytes]) -> None:
        """Replace the study. The caller must hold `lock_for_writing`.

        `files` maps logical names, such as "rows.parquet", to their content.
        """
        file_names = {name: _make_hashed_name(name, content) for name, content in files.items()}
        # The round trip gives the checksum the same input here as in `read`.
        body = json.loads(json.dumps({**manifest, "files": file_names}, allow_nan=False))
        text = json.dumps({"format": STUDY_FORMAT, "checksum": _compute_checksum(body), **body})
        contents = {file_names[name]: content for name, content in files.items()}
        contents[_MANIFEST_NAME] = text.encode()  # Written last.
        previous_names = [file.name for file in self._list_managed_files()]
        try:
            for name, content in contents.items():
                write_atomically(self.path / name, content, self.path / f"{name}.part")
        except OSError:
            self._remove_managed_files(keep=previous_names)
            raise
        self._remove_managed_files(keep=contents)

    def read(self) -> tuple[StoredManifest, dict[str, bytes]]:
        """Return the verified manifest, in its stored format, and the files by logical name."""
        try:
            while True:
                manifest = self._read_manifest()
                try:
                    return manifest, {
                        name: self._read_file(name, file_name)
                        for name, file_name in manifest["files"].items()
                    }
                except FileNotFoundError:
                    if self._read_manifest() == manifest:  # Otherwise a run has just replaced it.
                        raise
        except PermissionError as error:
            raise StudyError(
                "study-not-readable", path=str(self.path), reason=error.strerror
            ) from error
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise self.make_corruption_error(error) from error

    def make_corruption_error(self, cause: Exception) -> StudyError:
        """Return the error for a study whose content raised `cause`."""
        reason: str
        match cause.args:
            case [key] if isinstance(cause, KeyError):
                reason = Message("study-key-missing", key=str(key))
            case [Message() as message]:
                reason = message
            case _:
                reason = str(cause)
        return StudyError("study-corrupted", path=str(self.path), reason=reason)

    def _read_manifest(self) -> StoredManifest:
        manifest_path = self.path / _MANIFEST_NAME
        if not manifest_path.is_file():
            if self.journal_path.exists():
                raise StudyError("study-unfinished", path=str(self.path))
            if self.path.is_dir() and self._list_managed_files():
                raise FileNotFoundError(Message("study-file-missing", file=_MANIFEST_NAME))
            raise StudyError("study-not-found", path=str(self.path))
        try:
            manifest = json.loads(manifest_path.read_bytes())
        except ValueError as error:
            reason = Message("study-manifest-invalid", file=_MANIFEST_NAME, reason=str(error))
            raise ValueError(reason) from error
        if manifest["format"] > STUDY_FORMAT:
            raise StudyError(
                "study-format-too-new",
                path=str(self.path),
                format=manifest["format"],
                max_format=STUDY_FORMAT,
            )
        if manifest["checksum"] != _compute_checksum(manifest):
            raise ValueError(Message("study-file-modified", file=_MANIFEST_NAME))
        return manifest

    def _read_file(self, logical_name: str, file_name: str) -> bytes:
        if not _MANAGED_FILE_PATTERN.fullmatch(file_name):
            raise ValueError(Message("study-file-name-invalid", file=file_name))
        path = self.path / file_name
        if not path.is_file():  # Reading a pipe or a device could block forever.
            raise FileNotFoundError(Message("study-file-missing", file=file_name))
        content = path.read_bytes()
        if _make_hashed_name(logical_name, content) != file_name:
            raise ValueError(Message("study-file-modified", file=file_name))
        return content

    def _list_managed_files(self) -> list[Path]:
        return [file for file in self.path.iterdir() if _MANAGED_FILE_PATTERN.fullmatch(file.name)]

    def _remove_managed_files(self, keep: Collection[str]) -> None:
        with suppress(OSError):  # The study is complete either way.
            for file in self._list_managed_files():
                if file.name not in keep:
                    file.unlink()

    def _remove_if_unused(self) -> None:
        with suppress(OSError):
            if {file.name for file in self.path.iterdir()} <= {_LOCK_NAME}:
                (self.path / _LOCK_NAME).unlink(missing_ok=True)
                self.path.rmdir()

    def _check_is_study_or_empty(self) -> None:
        if not self.path.exists():
            return
        if self.path.is_dir() and not (self.path / _LOCK_NAME).is_symlink():
            names = {file.name for file in self.path.iterdir()}
            if not names or names & {_LOCK_NAME, _JOURNAL_NAME} or self._list_managed_files():
                return
        raise StudyError("study-path-occupied", path=str(self.path))


def _compute_checksum(manifest: Mapping[str, Any]) -> str:
    covered = {key: manifest[key] for key in manifest if key not in _KEYS_WITHOUT_CHECKSUM}
    return hashlib.sha256(json.dumps(covered, sort_keys=True).encode()).hexdigest()


def _make_hashed_name(logical_name: str, content: bytes) -> str:
    stem, suffix = logical_name.split(".")
    return f"{stem}-{hashlib.sha256(content).hexdigest()[:16]}.{suffix}"
