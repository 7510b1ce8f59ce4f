"""Shortens names for charts, and marks up text that must not wrap or be reordered."""

import re
from collections import Counter
from collections.abc import Iterable

from markupsafe import Markup
from rich.cells import cell_len

_MAX_LABEL_WIDTH = 22
_CONTEXT_LENGTH = 3
_RTL_CHARACTER = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
_MARKUP_PATTERN = re.compile(
    rf"(?P<option>(?<![\w-])--[a-z][a-z-]*)|{_RTL_CHARACTER}(?:\w| ?{_RTL_CHARACTER})*"
)


def truncate_label(label: object, max_width: int = _MAX_LABEL_WIDTH) -> str:
    """Remove the middle of a `label` wider than `max_width`. A CJK character has width 2."""
    text = str(label)
    if cell_len(text) <= max_width:
        return text
    suffix = _take_prefix(text[::-1], max_width // 4)[::-1]
    return f"{_take_prefix(text, max_width - cell_len(suffix) - 1)}…{suffix}"


def truncate_labels(labels: Iterable[object]) -> list[str]:
    """Truncate `labels` so that different labels remain different."""
    texts = [str(label) for label in labels]
    truncated = {text: truncate_label(text) for text in texts}
    counts = Counter(truncated.values())
    for collision in [label for label, count in counts.items() if count > 1]:
        colliding_texts = [text for text, label in truncated.items() if label == collision]
        start = max(_count_common_prefix(colliding_texts) - _CONTEXT_LENGTH, 0)
        for text in colliding_texts:
            truncated[text] = truncate_label(f"…{text[start:]}" if start else text)

    used_labels: set[str] = set()
    for text, label in truncated.items():
        number = 1
        while truncated[text] in used_labels:
            number += 1
            truncated[text] = f"{label} ({number})"
        used_labels.add(truncated[text])
    return [truncated[text] for text in texts]


def mark_up_text(text: str) -> Markup:
    """Return `text` escaped, with options unbreakable and right-to-left names isolated."""
    parts: list[str] = []
    end = 0
    for match in _MARKUP_PATTERN.finditer(text):
        element = '<span class="option">{}</span>' if match["option"] else "<bdi>{}</bdi>"
        parts += [text[end : match.start()], Markup(element).format(match[0])]
        end = match.end()
    return Markup().join([*parts, text[end:]])


def _count_common_prefix(texts: list[str]) -> int:
    characters_by_index = enumerate(zip(*texts, strict=False))
    mismatches = (index for index, characters in characters_by_index if len(set(characters)) > 1)
    return next(mismatches, min(map(len, texts)))


def _take_prefix(text: str, max_width: int) -> str:
    prefix = text[:max_width]
    while cell_len(prefix) > max_width:
        prefix = prefix[:-1]
    return prefix
