"""Assertions on message codes, so that tests do not depend on wording."""

from contextlib import contextmanager

import pytest

from unseen import UnseenError

CREATED_MESSAGES = []
"""Every message that this process has created. A fixture in conftest.py appends to it."""


@contextmanager
def raises_code(code, error_type=UnseenError, /, **expected_values):
    """Like `pytest.raises`, and also assert the error's code and the given values."""
    with pytest.raises(error_type) as raised:
        yield raised
    assert raised.value.code == code, str(raised.value)
    assert {name: raised.value.values[name] for name in expected_values} == expected_values


def find_messages(text):
    """Return the messages, by code, that occur in `text`: a string or a list of strings."""
    text = text if isinstance(text, str) else " ".join(text)
    compact_text = "".join(text.split())
    return {
        message.code: message
        for message in CREATED_MESSAGES
        if message and "".join(message.split()) in compact_text
    }
