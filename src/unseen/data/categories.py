"""Equivalent spellings of a category: programs turn True into TRUE, 1 into 1.0 and 007 into 7."""

from collections.abc import Sequence

import polars as pl

_BOOLEAN_SPELLINGS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
_BOOLEAN_VALUES = {"true": True, "1": True, "false": False, "0": False}
# The typographic characters that web pages and word processors substitute for ASCII ones.
_ASCII_EQUIVALENTS = {"\u00a0": " ", "\u202f": " ", "’": "'", "‘": "'", "–": "-"}


def normalize_categories(text: pl.Series) -> pl.Series:
    """Map all spellings of a boolean, an integer or a phrase to one canonical text."""
    text = text.replace(_BOOLEAN_SPELLINGS).str.replace_many(_ASCII_EQUIVALENTS)
    return text.str.replace(r"^(-?[0-9]+)\.0+$", "${1}")


def unify_spellings(text: pl.Series) -> pl.Series:
    """Replace each spelling of a category by its most frequent spelling in `text`."""
    if not text.str.contains_any([*_BOOLEAN_SPELLINGS, *_ASCII_EQUIVALENTS, ".0"]).any():
        return text
    counts = text.drop_nulls().alias("text").value_counts().sort("count", "text")
    counts = counts.with_columns(normalized=normalize_categories(counts["text"]))
    most_frequent = counts.select(pl.col("text").last().over("normalized")).to_series()
    if most_frequent.equals(counts["text"]):
        return text
    return text.replace(counts["text"], most_frequent)


def match_categories(text: pl.Series, categories: Sequence[str]) -> pl.Series:
    """Replace each value that is not in `categories` by the only category that it can mean."""
    known = pl.Series(categories, dtype=pl.String)
    unknown = text.filter(~text.is_in(known.implode())).unique()
    if unknown.is_empty():
        return text
    unambiguous = known.filter(_make_match_keys(known).is_unique())
    matches = _make_match_keys(unknown).replace_strict(
        _make_match_keys(unambiguous), unambiguous, default=None, return_dtype=pl.String
    )
    return text.replace(unknown, matches.fill_null(unknown))


def parse_booleans(text: pl.Series) -> pl.Series:
    """Parse `text` as booleans, with null for any other value."""
    normalized = normalize_categories(text)
    return normalized.replace_strict(_BOOLEAN_VALUES, default=None, return_dtype=pl.Boolean)


def _make_match_keys(text: pl.Series) -> pl.Series:
    """Normalize `text`, ignore case, leading zeros and a final period, and write true as 1."""
    keys = normalize_categories(text).str.replace("^0+([0-9]+)$", "${1}").str.to_lowercase()
    return keys.str.strip_suffix(".").replace({"true": "1", "false": "0"})
