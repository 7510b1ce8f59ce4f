"""Detection of the field delimiter of a text file."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from unseen.data.readers.header import TextRows, is_number_or_date

# In order of preference: the rarer a character is inside cells, the earlier it comes.
_CHARACTER_DELIMITERS = ("\t", ";", "|", ",")
_SPACE_RUN = "  "  # Stands for two or more whitespace characters.
_SPACE_DELIMITERS = (_SPACE_RUN, " ")
_SAMPLE_CHARACTERS = 200_000
_SNIFFER_CHARACTERS = 20_000


class _DelimiterScore(NamedTuple):
    regular_row_count: int
    """The number of rows that have the most frequent width."""
    value_fraction: float
    """The fraction of cells that are numbers or dates."""


def detect_delimiter(lines: Sequence[str], expected_columns: Collection[str] = ()) -> str:
    """Return the delimiter of `lines`. For one column it is a tab, which cells seldom contain."""
    lines = [line for line in lines if line.strip()]
    if not lines:
        return "\t"
    lines = lines[: max(12, _SAMPLE_CHARACTERS // len(lines[-1]))]
    if lines[0].strip().strip('"') in expected_columns or _is_single_column(lines):
        return "\t"
    scores = _score_character_delimiters(lines)
    if space_delimiter := _detect_space_delimiter(lines, list(scores.values())):
        return space_delimiter
    if not scores:
        return "\t"
    best_score = _DelimiterScore(
        max(score.regular_row_count for score in scores.values()),
        max(score.value_fraction for score in scores.values()),
    )
    dominant = [delimiter for delimiter, score in scores.items() if score == best_score]
    return dominant[0] if len(dominant) == 1 else _sniff_delimiter(lines, list(scores))


def make_csv_reader(
    lines: Iterable[str], delimiter: str, strict: bool = False
) -> Iterator[list[str]]:
    """Return a `csv.reader` over `lines` that also supports the whitespace delimiters."""
    if delimiter == _SPACE_RUN:
        lines = (re.sub(r"\s{2,}", "\t", line.strip()) + "\n" for line in lines)
        delimiter = "\t"
    elif delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _is_single_column(lines: Sequence[str]) -> bool:
    """Return whether `lines` are a name above values such as ``1,5`` or ``31 Jan 2023``."""
    if len(lines) < 2 or re.search(r"[\t;|,]", lines[0]):
        return False
    cells = [line.strip() for line in lines[1:]]
    if " " in lines[0].strip() and all(re.fullmatch(r"[\d ]+", cell) for cell in cells):
        return False
    return all(map(is_number_or_date, cells))


def _score_character_delimiters(lines: Sequence[str]) -> dict[str, _DelimiterScore]:
    """Score the delimiters that give nearly as many regular rows as the best one."""
    rows = {delimiter: _split_lines(lines, delimiter) for delimiter in _CHARACTER_DELIMITERS}
    regular_counts = {delimiter: _count_regular_rows(rows[delimiter]) for delimiter in rows}
    max_count = max(regular_counts.values())
    return {
        delimiter: _score_rows(rows[delimiter])
        for delimiter, count in regular_counts.items()
        if max_count and count >= 0.7 * max_count
    }


def _detect_space_delimiter(
    lines: Sequence[str], competing_scores: Sequence[_DelimiterScore]
) -> str | None:
    """Return the better whitespace delimiter, if it beats all `competing_scores`."""
    scores = {spaces: _score_rows(_split_lines(lines, spaces)) for spaces in _SPACE_DELIMITERS}
    delimiter = max(scores, key=scores.__getitem__)
    regular_row_count, value_fraction = scores[delimiter]
    if 2 * regular_row_count <= len(lines) or " " not in lines[0].strip():
        return None
    # Text contains spaces too, so spaces must produce more numbers than any other delimiter.
    for other in competing_scores:
        is_much_more_regular = regular_row_count > 2 * other.regular_row_count
        is_as_regular = regular_row_count >= other.regular_row_count
        if not (is_much_more_regular or (is_as_regular and value_fraction > other.value_fraction)):
            return None
    return delimiter


def _split_lines(lines: Sequence[str], delimiter: str) -> TextRows:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # With the wrong delimiter, a long line is one oversized cell.
        rows.extend(make_csv_reader(lines, delimiter))
    return rows


def _count_regular_rows(rows: TextRows) -> int:
    width_counts = Counter(len(row) for row in rows if len(row) > 1)
    return max(width_counts.values(), default=0)


def _score_rows(rows: TextRows) -> _DelimiterScore:
    cells = [cell.strip() for row in rows[-10:] for cell in row[:50]]
    value_fraction = sum(map(is_number_or_date, cells)) / max(1, len(cells))
    return _DelimiterScore(_count_regular_rows(rows), value_fraction)


def _sniff_delimiter(lines: Sequence[str], candidates: Sequence[str]) -> str:
    """Return the delimiter among `candidates` that `csv.Sniffer` detects, or else the first."""
    sample = "".join(lines)[:_SNIFFER_CHARACTERS]
    try:
        return csv.Sniffer().sniff(sample, "".join(candidates)).delimiter
    except csv.Error:
        return candidates[0]
