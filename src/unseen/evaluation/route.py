"""Which fast paths a drop-in used, and why it fell back to scikit-learn."""

from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass

from unseen.exceptions import CodedError


@dataclass(frozen=True)
class Route:
    """How a search or a cross-validation was computed.

    Attributes
    ----------
    shortcuts : tuple of str
        The names of the fast paths that were used. Empty if everything ran as in scikit-learn.
    reasons : tuple of str
        Why some or all fits used scikit-learn's own `fit`, and what was notable in them. Each also
        has a stable `code` and the `values` that it names.
    """

    shortcuts: tuple[str, ...]
    reasons: tuple[str, ...] = ()

    @property
    def is_fast(self) -> bool:
        """Whether any fast path was used."""
        return bool(self.shortcuts)

    @property
    def name(self) -> str:
        """The names of the fast paths, or "scikit-learn"."""
        return ", ".join(self.shortcuts) or "scikit-learn"

    def __str__(self) -> str:
        return f"{self.name}: {'; '.join(self.reasons)}" if self.reasons else self.name


_LAST_ROUTE: ContextVar[Route | None] = ContextVar("route", default=None)


def last_route() -> Route | None:
    """Return the route of the latest search or cross-validation that finished in this thread.

    Returns
    -------
    Route or None
        None before the first call of a drop-in.
    """
    return _LAST_ROUTE.get()


def record_route(fast_path_names: Iterable[str], reasons: Iterable[str | CodedError]) -> Route:
    """Set and return the value of `last_route`, without repeated names or reasons."""
    messages = (reason.message if isinstance(reason, CodedError) else reason for reason in reasons)
    route = Route(tuple(dict.fromkeys(fast_path_names)), tuple(dict.fromkeys(messages)))
    _LAST_ROUTE.set(route)
    return route
