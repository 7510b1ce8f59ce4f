"""A user-facing message that keeps its code and values."""

from collections.abc import Iterable
from functools import partial
from typing import Any, Self

from unseen.messages.catalog import TEMPLATES
from unseen.messages.rendering import render_template


class Message(str):
    """The text of a catalog entry, rendered with `values`.

    It is a string, so it can be stored in a result record as it is.

    Parameters
    ----------
    code : str
        A key of the catalog.
    **values
        The fields of the template.

    Attributes
    ----------
    code : str
    values : dict
    """

    code: str
    values: dict[str, Any]

    def __new__(cls, code: str, /, **values: Any) -> Self:
        message = super().__new__(cls, render_template(TEMPLATES[code], values))
        message.code = code
        message.values = values
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Message, self.code, **self.values), ()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def join_messages(messages: Iterable[str | None], separator: str = " ") -> str:
    """Join the non-empty `messages` with `separator`."""
    return separator.join(message for message in messages if message)
