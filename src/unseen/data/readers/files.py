"""Reading of a path in the format that its first bytes indicate, whatever its suffix."""

import gzip
import io
import re
import zlib
from pathlib import Path

from unseen.data import limits
from unseen.data.readers import delimited
from unseen.data.readers.arrow import read_parquet_bytes, read_parquet_files
from unseen.data.readers.raw_table import RawTable, ReadRequest
from unseen.data.readers.workbook import read_workbook
from unseen.exceptions import InputError
from unseen.messages import Message

_PARQUET_SIGNATURE = b"PAR1"
_GZIP_SIGNATURE = b"\x1f\x8b"
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
COMPRESSED_SIGNATURES = (_GZIP_SIGNATURE, *_WORKBOOK_SIGNATURES)
_UNSUPPORTED_FORMAT_PATTERNS = {
    "pickle": rb"\x80[\x02-\x05]",
    "pdf": rb"%PDF-",
    "markup": rb"(?i)\s*<(\?xml|!doctype|html|table)",
    "json": rb'\s*(\[\s*)?\{\s*"',
}
_GZIP_CHUNK_BYTES = 1 << 25
_TEXT_MEMORY_FACTOR = 4  # The content is held as bytes, as text, as UTF-8 and as cells.


def get_table_name(path: Path) -> str:
    """Return the name of `path` without any of its suffixes, or "table" if nothing remains."""
    name = path.name or path.resolve().name
    return re.sub(r"(\.[A-Za-z][A-Za-z0-9]{0,6})+$", "", name) or "table"


def has_parquet_signature(first_bytes: bytes) -> bool:
    """Return whether a file that starts with `first_bytes` is Parquet."""
    return first_bytes.startswith(_PARQUET_SIGNATURE) and b"\0" in first_bytes[:1000]


def read_file(path: Path, request: ReadRequest) -> RawTable:
    """Read delimited text, a workbook or Parquet, possibly gzipped, or a Parquet directory."""
    try:
        if path.is_dir():
            return read_parquet_files(list_parquet_files(path), path)
        with path.open("rb") as stream:
            first_bytes = stream.read(delimited.MIN_BULK_BYTES)
            _check_supported_format(path, first_bytes)
            # The fast path reopens the file, and a pipe can be read only once.
            if len(first_bytes) == delimited.MIN_BULK_BYTES and path.is_file():
                file_size = path.stat().st_size
                limits.check_memory(file_size, Message("memory-subject-file"))
                if raw_table := delimited.read_large_delimited(path, first_bytes, request):
                    return raw_table
                limits.check_memory(_TEXT_MEMORY_FACTOR * file_size, Message("memory-subject-file"))
            data = first_bytes + stream.read()
    except FileNotFoundError as error:
        raise InputError("file-not-found", path=str(path)) from error
    except OSError as error:
        reason = error.strerror or str(error)
        raise InputError("file-unreadable", path=str(path), reason=reason) from error
    if data.startswith(_GZIP_SIGNATURE):
        data = _decompress_gzip(data)
        _check_supported_format(path, data)
    if has_parquet_signature(data):
        return read_parquet_bytes(data)
    if data.startswith(_WORKBOOK_SIGNATURES):
        return read_workbook(data, request)
    return delimited.read_delimited(data, request)


def list_parquet_files(path: Path) -> list[Path]:
    """Return ``[path]`` for a file, or the Parquet files under a directory in natural order."""
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in path.rglob("*")
        if file.suffix in (".parquet", ".pq") and file.is_file()
        if not any(name.startswith((".", "_")) for name in file.relative_to(path).parts)
    ]
    if not files:
        raise InputError("directory-without-parquet", path=str(path))
    return sorted(files, key=_make_natural_sort_key)


def _make_natural_sort_key(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def _check_supported_format(path: Path, first_bytes: bytes) -> None:
    for file_format, pattern in _UNSUPPORTED_FORMAT_PATTERNS.items():
        if re.match(pattern, first_bytes):
            raise InputError("file-format-unsupported", path=str(path), file_format=file_format)


def _decompress_gzip(data: bytes) -> bytes:
    """Measure the output in chunks before reading it: the size in the file is not reliable."""
    size = 0
    try:
        with gzip.open(io.BytesIO(data)) as stream:
            while size <= limits.MAX_GZIP_BYTES and (chunk := stream.read(_GZIP_CHUNK_BYTES)):
                if not size and len(chunk) < min(_GZIP_CHUNK_BYTES, limits.MAX_GZIP_BYTES):
                    return chunk
                size += len(chunk)
                limits.check_memory(_TEXT_MEMORY_FACTOR * size, Message("memory-subject-gzip"))
            if size > limits.MAX_GZIP_BYTES:
                raise InputError("gzip-too-large", limit_mb=limits.MAX_GZIP_BYTES >> 20)
            stream.seek(0)
            return stream.read()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError("gzip-corrupt", reason=str(error)) from error
