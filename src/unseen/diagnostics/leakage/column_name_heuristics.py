"""Heuristics on column names. A match only changes how much evidence a check requires."""

import re

_KEY_WORDS = {"id", "uid", "uuid", "guid", "key", "identifier"}
_ENTITY_WORDS = {
    "animal",
    "client",
    "customer",
    "device",
    "donor",
    "household",
    "individual",
    "participant",
    "patient",
    "person",
    "speaker",
    "student",
    "subj",
    "subject",
    "user",
}
_LOCATION_WORDS = {
    "airport",
    "borough",
    "branch",
    "city",
    "country",
    "county",
    "district",
    "neighborhood",
    "neighbourhood",
    "postcode",
    "province",
    "region",
    "shop",
    "state",
    "station",
    "store",
    "suburb",
    "town",
    "zip",
    "zipcode",
}
_TIME_WORDS = {
    "date",
    "day",
    "month",
    "period",
    "step",
    "t",
    "time",
    "timestamp",
    "ts",
    "week",
    "year",
}
_NUMBERING_WORDS = {"no", "nr", "num", "number", "index", "idx", "code", "name"}
_BIRTH_WORDS = {"birth", "born", "dob", "birthday", "birthdate"}
_WORD_PATTERN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def is_key_column_name(name: str) -> bool:
    """Return whether `name` suggests an ID, such as "user_id" or "patientNo"."""
    words = _split_words(name)
    if words & _KEY_WORDS:
        return True
    return bool(words & _ENTITY_WORDS) and words <= _ENTITY_WORDS | _NUMBERING_WORDS


def is_location_column_name(name: str) -> bool:
    """Return whether `name` suggests a fixed set of locations, such as "store_id" or "city"."""
    words = _split_words(name)
    return bool(words & _LOCATION_WORDS) and not words & _ENTITY_WORDS


def is_time_column_name(name: str) -> bool:
    """Return whether `name` suggests a time axis, such as "week" or "time_idx"."""
    words = _split_words(name)
    return bool(words & _TIME_WORDS) and words <= _TIME_WORDS | _NUMBERING_WORDS | _KEY_WORDS


def is_birth_date_column_name(name: str) -> bool:
    """Return whether `name` suggests a date of birth."""
    return bool(_split_words(name) & _BIRTH_WORDS)


def _split_words(name: str) -> set[str]:
    return {word.lower() for word in _WORD_PATTERN.findall(name)}
