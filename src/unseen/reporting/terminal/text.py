"""Terminal text in which names and values from a table cannot act as markup or escape codes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from io import StringIO

from rich.cells import cell_len, chop_cells
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment
from rich.style import Style
from rich.table import Table
from rich.text import Text

type LabeledLine = tuple[str, str]

LABEL_WIDTH = 10
_MIN_TEXT_WIDTH = 20

# Text that a user may copy: a command in backticks, or a run of options with their values.
_OPTION = r"""--[a-z][a-z-]*(?:[ =](?!--)(?:'[^']*'|"[^"]*"|\S)+)?"""
_COPYABLE_TEXT = (
    rf"""`unseen [^`]*`\S*|\(?{_OPTION}(?: {_OPTION})*\S*|\w+=(?:"[^"]*"|\[[^]]*\])\S*"""
)
_WORD_PATTERN = re.compile(rf"( *)(?:({_COPYABLE_TEXT})|([^ ]+))")

# Control characters other than newline, and bidirectional text overrides.
_CONTROL_CHARACTER_PATTERN = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escape_text(text: object, style: str = "") -> Text:
    """Return `text` without markup parsing, and with control characters as backslash escapes."""
    escaped = _CONTROL_CHARACTER_PATTERN.sub(lambda match: ascii(match[0])[1:-1], str(text))
    return Text(escaped, style=style)


class CommandText(str):
    """A command to copy, which `LabeledGrid` prints on one line whatever its length."""


@dataclass(frozen=True)
class LabeledGrid:
    """Two columns of labels and wrapped text. Print it with `crop=False`."""

    lines: list[LabeledLine]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        labels = [escape_text(label).plain for label, _ in self.lines]
        indent = max([LABEL_WIDTH, *map(cell_len, labels)]) + 2
        text_width = max(options.max_width - indent, _MIN_TEXT_WIDTH)
        for label, (_, text) in zip(labels, self.lines, strict=True):
            rows = escape_text(text).plain.split("\n")
            if not isinstance(text, CommandText):
                rows = [row for paragraph in rows for row in _wrap_text(paragraph, text_width)]
            yield Segment(label, Style(bold=True))
            yield Segment(" " * (indent - cell_len(label)))
            yield Segment(f"\n{' ' * indent}".join(rows) + "\n")


def build_labeled_grid(lines: Iterable[LabeledLine]) -> LabeledGrid:
    """Return a two-column grid of (label, text) pairs, omitting those whose text is empty."""
    return LabeledGrid([(label, text) for label, text in lines if text])


def _wrap_text(text: str, width: int) -> list[str]:
    """Wrap `text` at `width` cells, never within a command or between an option and its value."""
    rows = [""]
    for spaces, copyable_text, word in _WORD_PATTERN.findall(text):
        if cell_len(rows[-1] + spaces + copyable_text + word) <= width:
            rows[-1] += spaces + copyable_text + word
        else:
            rows += [copyable_text] if copyable_text else chop_cells(word, width)
    return [row for row in rows if row]


def create_ranking_table(title: str, numeric_headings: Iterable[str]) -> Table:
    """Return an empty table with a marker column, a name column and right-aligned numbers."""
    table = Table(box=None, pad_edge=False, header_style="bold", caption_justify="left")
    table.add_column("")
    table.add_column(title, overflow="fold")
    for heading in numeric_headings:
        table.add_column(heading, justify="right")
    return table


def format_names_by_reason(reason_by_name: Mapping[str, str]) -> str:
    """Return the names grouped by reason, as in "a, b (reason 1); c (reason 2)"."""
    names_by_reason = defaultdict(list)
    for name, reason in reason_by_name.items():
        names_by_reason[reason].append(name)
    return "; ".join(f"{', '.join(names)} ({reason})" for reason, names in names_by_reason.items())


def render_to_string(screen: RenderableType, width: int = 100) -> str:
    """Return `screen` as plain text, wrapped at `width` and without trailing spaces."""
    buffer = StringIO()
    console = Console(file=buffer, width=width, force_jupyter=False, color_system=None)
    console.print(screen, crop=False)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())
