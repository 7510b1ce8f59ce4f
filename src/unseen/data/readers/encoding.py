"""Detection of a text encoding, and conversion to UTF-8."""

import re
from itertools import islice

lazy import chardet

from unseen.data.column_names import sanitize_text
from unseen.exceptions import InputError
from unseen.messages import Message

_BYTE_ORDER_MARK = "\ufeff"
_DOS_END_OF_FILE = "\x1a"
_UNICODE_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_WINDOWS_ENCODINGS = [
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1256"),
    *("cp874", "cp932", "cp949", "gb18030", "big5"),
]
_DEFAULT_CODE_PAGE = "cp1252"
# Another code page needs this much confidence, and twice that of the default.
_MIN_CONFIDENCE = 0.01
_MAX_SAMPLED_LINES = 10_000
_SEPARATOR_PATTERN = re.compile(rb'[\s,;"]+')
_NON_ASCII_WORD_PATTERN = re.compile(r"\w{0,20}[^\x00-\x7f][^\s,;|\"]{0,20}")


def transcode_to_utf8(
    data: bytes, encoding: str | None, training_encoding: str | None
) -> tuple[bytes, str]:
    """Return `data` in UTF-8 without a byte-order mark, and the name of its original encoding.

    If `encoding` is None, it is detected: as Unicode, or else as `training_encoding` if there is
    one, or as a Windows code page.
    """
    if encoding is None and data.isascii() and b"\0" not in data:
        encoding = "utf-8"  # Every code page fits, and none may be recorded for new rows.
    if encoding is None:
        code_pages = [training_encoding] if training_encoding else _WINDOWS_ENCODINGS
        encoding = _detect_encoding(data, [*_UNICODE_ENCODINGS, *code_pages])
        if not training_encoding and not encoding.startswith("utf"):
            encoding = _detect_code_page(data)
    try:
        text = data.decode(encoding)
    except (LookupError, UnicodeError) as error:
        raise InputError("encoding-mismatch", encoding=encoding, reason=str(error)) from error
    if "\0" in text:
        raise InputError("text-has-null-bytes")
    text = text.lstrip(_BYTE_ORDER_MARK).rstrip(_DOS_END_OF_FILE)
    return text.encode(), re.sub("-(SIG|LE|BE)$", "", encoding.upper().replace("_", "-"))


def describe_detected_encoding(data: bytes, encoding: str) -> list[Message]:
    """Return a note with a word of the UTF-8 `data`, by which to verify a detected code page."""
    if encoding.startswith("UTF") or data.isascii():
        return []
    text = data.decode()
    first_index = next(index for index, char in enumerate(text) if not char.isascii())
    match = _NON_ASCII_WORD_PATTERN.search(text, max(0, first_index - 20))
    assert match is not None
    return [Message("encoding-detected", encoding=encoding, word=sanitize_text(match[0]))]


def _detect_code_page(data: bytes) -> str:
    """Detect from the non-ASCII words alone: a table's digits would outweigh their evidence."""
    lines = islice((line for line in data.splitlines() if not line.isascii()), _MAX_SAMPLED_LINES)
    words = dict.fromkeys(word for line in lines for word in _SEPARATOR_PATTERN.split(line))
    sample = b" ".join(word for word in words if not word.isascii())
    results = chardet.detect_all(
        sample,
        empty_input_encoding=None,
        ignore_threshold=True,
        include_encodings=_WINDOWS_ENCODINGS,
        compat_names=False,
    )
    confidences = {result["encoding"]: result["confidence"] for result in reversed(results)}
    best = results[0]
    threshold = max(_MIN_CONFIDENCE, 2 * confidences.get(_DEFAULT_CODE_PAGE, 0))
    if best["encoding"] and best["confidence"] > threshold:
        return best["encoding"]
    return _DEFAULT_CODE_PAGE


def _detect_encoding(data: bytes, candidates: list[str]) -> str:
    try:
        result = chardet.detect(
            data,
            max_bytes=len(data) + 1,
            include_encodings=candidates,
            compat_names=False,
            no_match_encoding=None,
        )
    except ValueError as error:  # `candidates` has a codec that chardet does not support.
        raise InputError("encoding-undetected") from error
    if result["encoding"] is None:
        raise InputError("encoding-undetected")
    return result["encoding"]
