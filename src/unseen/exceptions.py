"""Errors that users can cause. Each message gives the fact, the offending value and the remedy."""

from functools import partial
from typing import Any

from unseen.messages import Message


class CodedError(Exception):
    """An exception whose text comes from the message catalog.

    Parameters
    ----------
    code : str
        A key of the message catalog.
    **values
        The fields of its template.

    Attributes
    ----------
    code : str
        A stable identifier of the cause, such as "target-constant".
    values : dict
        The columns, rows and values that the message names.
    message : Message
        The rendered text.
    """

    def __init__(self, code: str, /, **values: Any):
        self.code = code
        self.values = values
        self.message = Message(code, **values)
        super().__init__(str(self.message))

    def __reduce__(self) -> tuple[Any, ...]:
        # Dask workers send exceptions back to the client.
        return partial(type(self), self.code, **self.values), ()


class UnseenError(CodedError):
    """Base class of every error that a user can cause."""

    exit_status = 2


class InputError(UnseenError, ValueError):
    """The table or an option is invalid."""


class StudyError(UnseenError):
    """A study cannot be read or written."""


class DecisionNeeded(UnseenError):
    """Continuing could bias the score optimistically, and only the user can rule that out."""

    exit_status = 3
