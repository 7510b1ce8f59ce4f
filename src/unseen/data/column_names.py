"""Column names: making them unique, and matching the name that a user gives."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from unseen.exceptions import InputError
from unseen.messages import Message

_POSITION_PATTERN = re.compile(r"(?:column|col|c)?(\d+)")


def make_positional_name(position: int) -> str:
    """Return the name of the unnamed column at `position`, counted from 1."""
    return f"column_{position}"


def is_positional_name(name: str) -> bool:
    """Return whether `name` has the form that `make_positional_name` gives."""
    return re.fullmatch(r"column_\d+", name) is not None


def is_pandas_index_column(name: str) -> bool:
    """Return whether `name` is a column in which pandas stores an unnamed index."""
    return name.startswith("__index_level_")


def make_names_unique(names: Sequence[str]) -> tuple[list[str], list[Message]]:
    """Return `names` with duplicates numbered (``x``, ``x_2``), and a note if there were any."""
    names = [_make_valid_name(name, position) for position, name in enumerate(names, 1)]
    given_names = set(names)
    if len(given_names) == len(names):
        return list(names), []
    original_names: dict[str, str] = {}
    for name in names:
        candidate = name
        suffix = 1
        while candidate in original_names or (suffix > 1 and candidate in given_names):
            suffix += 1
            candidate = f"{name}_{suffix}"
        original_names[candidate] = name
    renamed = [sanitize_text(new) for new, old in original_names.items() if new != old]
    return list(original_names), [Message("column-names-numbered", columns=renamed)]


def _make_valid_name(name: str, position: int) -> str:
    # polars needs a name, and treats `^...$` as a pattern. Matching ignores the added underscore.
    if name.startswith("^") and name.endswith("$"):
        return f"{name}_"
    return name or make_positional_name(position)


def normalize_column_name(name: str) -> str:
    """Return `name` case-folded, without spaces and underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name)).casefold()


def match_column_name(name: str, columns: Sequence[str]) -> str | None:
    """Return the column that `name` matches exactly, after normalization or by position.

    Raises
    ------
    InputError
        If `name` matches several columns after normalization.
    """
    if name in columns:
        return name
    normalized_name = normalize_column_name(name)
    matches = [column for column in columns if normalize_column_name(column) == normalized_name]
    if len(matches) > 1:
        raise InputError("column-name-ambiguous", name=name, columns=sanitize_texts(matches))
    if matches:
        return matches[0]
    if position_match := _POSITION_PATTERN.fullmatch(normalized_name):
        positional_name = make_positional_name(int(position_match[1]))
        if positional_name in columns:
            return positional_name
    return None


def make_missing_columns_error(missing: Sequence[str], columns: Sequence[str]) -> InputError:
    """Return the error for the names `missing`, which are not among `columns`."""
    if len(missing) > 1:
        return InputError(
            "columns-not-found", missing=sanitize_texts(missing), columns=sanitize_texts(columns)
        )
    by_normalized_name = {normalize_column_name(column): column for column in columns}
    close_matches = get_close_matches(normalize_column_name(missing[0]), by_normalized_name, n=1)
    suggestion = None
    if close_matches and not is_positional_name(by_normalized_name[close_matches[0]]):
        suggestion = by_normalized_name[close_matches[0]]
    return InputError(
        "column-not-found", name=missing[0], suggestion=suggestion, columns=sanitize_texts(columns)
    )


def sanitize_text(text: str, max_length: int = 80) -> str:
    """Truncate text from a file and replace its control characters, for use in a message."""
    printable = "".join(char if char.isprintable() else " " for char in text[:max_length])
    return printable if len(text) <= max_length else f"{printable}…"


def sanitize_texts(texts: Iterable[str]) -> list[str]:
    """Apply `sanitize_text` to each of `texts`."""
    return [sanitize_text(text) for text in texts]
