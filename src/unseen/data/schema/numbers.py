"""Parsing of numbers with either decimal mark, thousands separators, signs and units."""

import re

import polars as pl

# Compared in lower case. They mark a missing value only among numbers or dates: NA is also Namibia.
MISSING_MARKERS = frozenset(
    {"na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "<na>", "null", "(null)", "none", "nil"}
    | {"?", "-", "--", "---", "–", "—", ".", "..", "...", "\\n", "missing"}
    | {"#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)

UNIT_PATTERN = r"(?:(?:US|R|A|C|NZ|HK)?\$|[€£¥₹₩₽₺₪%]|USD|EUR|GBP|CHF)"
_SPACE = "[ \u00a0\u202f\u2009]"
_GROUP_SEPARATOR = "[ \u00a0\u202f\u2009'’]"


def _build_digits_pattern(decimal_mark: str, thousands_mark: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:{thousands_mark}|{_GROUP_SEPARATOR})[0-9]{{3}})+"
    indian_grouped = "[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}|" if thousands_mark == "," else ""
    integer = f"(?:{grouped}|{indian_grouped}[0-9]+)"
    return rf"(?:{integer}(?:{decimal_mark}[0-9]*)?|{decimal_mark}[0-9]+)(?:[eE][-+−]?[0-9]+)?"


def _build_number_pattern(decimal_mark: str, thousands_mark: str) -> str:
    digits = _build_digits_pattern(decimal_mark, thousands_mark)
    unit_prefix = f"{UNIT_PATTERN}{_SPACE}?"
    unit_suffix = f"{_SPACE}?{UNIT_PATTERN}"
    unsigned = f"(?:(?:{unit_prefix})?{digits}(?:{unit_suffix})?)"
    alternatives = [
        f"[-+−–]?{unsigned}",
        f"{unit_prefix}[-−–]{digits}",
        rf"(?:{unit_prefix})?\({unsigned}\)",  # In accounting, parentheses mean a negative number.
        f"{digits}-",
    ]
    return f"^(?:{'|'.join(alternatives)})$"


NUMBER_PATTERNS = {".": _build_number_pattern(r"\.", ","), ",": _build_number_pattern(",", r"\.")}
"""The pattern of a number for each decimal mark."""


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number under either decimal mark."""
    return any(re.match(pattern, cell) for pattern in NUMBER_PATTERNS.values())


def normalize_numbers(text: pl.Series, decimal_mark: str) -> pl.Series:
    """Rewrite each number in the plain notation that a cast accepts, with null for other cells."""
    thousands_mark = "," if decimal_mark == "." else "."
    cell = pl.col("cell")
    plain_text = (
        cell.str.replace_all(f"{UNIT_PATTERN}|{_GROUP_SEPARATOR}|[){thousands_mark}]", "")
        .str.replace_all("[−–(]", "-")
        .str.replace("^(.+)-$", "-${1}")
        .str.replace(",", ".", literal=True)
    )
    normalized = pl.when(cell.str.contains(NUMBER_PATTERNS[decimal_mark])).then(plain_text)
    return text.to_frame("cell").select(normalized.alias(text.name)).to_series()


def cast_plain_numbers(text: pl.Series) -> pl.Series:
    """Cast to Int64 if every number is written as an integer, or else to Float64.

    Cells that are not plain numbers become null.
    """
    floats = text.cast(pl.Float64, strict=False)
    if text.head(20).str.contains(".", literal=True).any() and not floats.null_count():
        return floats
    integers = text.cast(pl.Int64, strict=False)
    return integers if integers.null_count() == floats.null_count() < len(text) else floats


def detect_decimal_mark(text: pl.Series) -> str | None:
    """Return the decimal mark under which more cells are numbers. ``1.234`` fits both."""
    point_count = int(text.str.contains(NUMBER_PATTERNS["."]).sum())
    comma_count = int(text.str.contains(NUMBER_PATTERNS[","]).sum())
    if point_count == comma_count or 2 * max(point_count, comma_count) <= text.count():
        return None
    return "." if point_count > comma_count else ","


def is_code_column(text: pl.Series, values: pl.Series) -> bool:
    """Return whether `values` lost digits of `text`, as for ``007`` or a 20-digit key."""
    if values.dtype == pl.Int64:
        has_leading_zero = text.str.starts_with("0") & (text.str.len_bytes() > 1)
        return bool(has_leading_zero.any())
    max_magnitude = values.abs().max()
    overflows = isinstance(max_magnitude, float) and max_magnitude >= 2**63
    return overflows and text.str.contains(r"^\d+$").all()
