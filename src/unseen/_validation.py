"""Argument checks that several packages share."""

from collections.abc import Collection
from difflib import get_close_matches

from unseen.exceptions import InputError


def validate_choice(noun: str, value: object, choices: Collection[str]) -> None:
    """Raise an `InputError` unless `value` is one of `choices`.

    Parameters
    ----------
    noun : str
        What `value` is, such as "model" or "option". The error uses it.
    value : object
        The value that the user gave.
    choices : collection of str
        The valid values. A set is listed in sorted order.
    """
    if isinstance(value, str) and value in choices:
        return
    close_matches = get_close_matches(str(value).lower(), choices, n=1)
    raise InputError(
        "unknown-choice",
        noun=noun,
        value=str(value),
        suggestion=close_matches[0] if close_matches else None,
        choices=sorted(choices) if isinstance(choices, set) else list(choices),
    )
