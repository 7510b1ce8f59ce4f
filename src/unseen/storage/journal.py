"""An append-only file of the results of a run in progress.

An entry consists of a key, a length, a checksum and the content. Bytes after the last valid entry
were truncated by a kill or a full disk, and are discarded. Writes are not synced: an entry that is
lost in a power failure fails its checksum, and is computed again.
"""

import os
import struct
import zlib
from io import BufferedRandom
from pathlib import Path
from threading import Lock

_ENTRY_HEADER = struct.Struct("<32sQI")


class Journal:
    """A thread-safe key-value log. `get` returns the entries of earlier runs only.

    Parameters
    ----------
    path : Path
        The journal file. If it does not exist, the first `put` creates it.
    """

    def __init__(self, path: Path):
        self._path = path
        self._lock = Lock()
        self._is_closed = False
        self._file: BufferedRandom | None = None
        self._extents: dict[bytes, tuple[int, int]] = {}
        if path.is_symlink() or not path.is_file() or path.stat().st_nlink > 1:
            path.unlink(missing_ok=True)  # Writing through a link would change another file.
        else:
            self._file = path.open("r+b")
            self._file.truncate(self._index_entries(self._file))

    def __len__(self) -> int:
        return len(self._extents)

    def get(self, key: bytes) -> bytes | None:
        """Return the content that an earlier run stored under `key`, or None."""
        if key not in self._extents:
            return None
        offset, length = self._extents[key]
        with self._lock:
            file = self._get_open_file()
            file.seek(offset)
            return file.read(length)

    def put(self, key: bytes, *chunks: bytes | memoryview) -> None:
        """Append the concatenation of `chunks` under the 32-byte `key`."""
        checksum = zlib.crc32(key)
        for chunk in chunks:
            checksum = zlib.crc32(chunk, checksum)
        header = _ENTRY_HEADER.pack(key, sum(map(len, chunks)), checksum)
        with self._lock:
            file = self._get_open_file()
            file.seek(0, os.SEEK_END)
            file.writelines([header, *chunks])
            file.flush()

    def close(self) -> None:
        """Close the file. Any later read or write raises ValueError."""
        with self._lock:
            self._is_closed = True
            if self._file:
                self._file.close()

    def _get_open_file(self) -> BufferedRandom:
        if self._is_closed:  # This also stops worker threads that outlive an interrupt.
            raise ValueError("The journal is closed.")
        if self._file is None:
            self._file = self._path.open("x+b")
        return self._file

    def _index_entries(self, file: BufferedRandom) -> int:
        """Record the offset and length of each valid entry, and return the end of the last."""
        file_size = self._path.stat().st_size
        end = 0
        while (offset := end + _ENTRY_HEADER.size) <= file_size:
            key, length, checksum = _ENTRY_HEADER.unpack(file.read(_ENTRY_HEADER.size))
            if offset + length > file_size:
                break
            if zlib.crc32(file.read(length), zlib.crc32(key)) != checksum:
                break
            self._extents[key] = offset, length
            end = offset + length
        return end
