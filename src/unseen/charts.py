"""Self-contained HTML pages, and Plotly figures in their colors.

A page is a template that extends "page.html", rendered by `render_page`. A figure is plain Plotly
data, ``{"data": [...], "layout": {...}}``. Any of its colors may be a style sheet variable, such
as `TRAIN_COLOR` or ``"var(--text)"``, which the browser resolves for light, dark or print mode.
Templates embed a figure with the macro ``render_chart`` of "chart_macros.html", and scripts draw
one with ``unseen.drawChart(element, figure)``. The shared templates are in ``reporting/assets``.
"""

import html
import json
import math
import os
import secrets
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
lazy from plotly.offline import get_plotlyjs

from unseen.exceptions import InputError
from unseen.storage.atomic_write import write_atomically

type Figure = dict[str, Any]

TRAIN_COLOR = "var(--train)"
VALIDATION_COLOR = "var(--validation)"
TEST_COLOR = "var(--test)"
TEXT_COLOR = "var(--text)"
MUTED_COLOR = "var(--muted)"
BACKGROUND_COLOR = "var(--background)"

_GENERATOR_TAG = '<meta name="generator" content="unseen">'
_GENERATOR_TAG_SEARCH_BYTES = 256
_SCRIPT_ESCAPES = str.maketrans({"<": "\\u003c", ">": "\\u003e", "&": "\\u0026"})


@dataclass(frozen=True)
class Page:
    """An HTML document that needs no network. A notebook displays it in a frame.

    Attributes
    ----------
    title : str
    html : str
        The complete document.
    """

    title: str
    html: str = field(repr=False)

    def write(self, path: str | os.PathLike[str]) -> Path:
        """Write the page atomically.

        Parameters
        ----------
        path : str or path-like
            The output file. Missing parent directories are created.

        Returns
        -------
        Path
            `path`, with ``~`` expanded.

        Raises
        ------
        InputError
            If `path` cannot be written, or exists and is neither empty nor a page from unseen.
        """
        output_path = Path(path).expanduser()
        try:
            resolved_path = output_path.resolve()
            if resolved_path.exists() and not _is_replaceable(resolved_path):
                raise InputError("page-path-exists", path=str(output_path))
            resolved_path.parent.mkdir(parents=True, exist_ok=True)
            temporary_path = resolved_path.with_name(f".unseen-{secrets.token_hex(8)}.part")
            write_atomically(resolved_path, self.html.encode(errors="replace"), temporary_path)
        except OSError as error:
            raise InputError(
                "page-write-failed", path=str(output_path), reason=error.strerror
            ) from error
        return output_path

    def _repr_html_(self) -> str:
        """Return a sandboxed iframe, which isolates the page from the notebook."""
        source = self.html.replace("&", "&amp;").replace('"', "&quot;")
        return (
            f'<iframe title="{html.escape(self.title)}" sandbox="allow-scripts" '
            f'style="width:100%;height:760px;border:0;resize:vertical" srcdoc="{source}"></iframe>'
        )


def render_page(package: str, template: str, title: str, **context: Any) -> Page:
    """Render a Jinja template, escaping every value.

    A template can use ``{{ inline_asset("name.js") }}`` to include an asset unchanged, and
    ``{{ value | json }}`` inside a script element.

    Parameters
    ----------
    package : str
        The package whose ``assets`` directory is searched before the shared assets.
    template : str
        The template's file name.
    title : str
        The page title.
    **context
        The template's variables.

    Returns
    -------
    Page
    """
    document = _create_environment(package).get_template(template).render(title=title, **context)
    return Page(title, document)


def chart_text(text: object) -> str:
    """Escape `text` for Plotly, which parses tags, entities, ``%{...}`` and ``$`` as markup.

    Parameters
    ----------
    text : object
        A column name or a value. It is converted with `str`.

    Returns
    -------
    str
    """
    return html.escape(str(text), quote=False).replace("%{", "&#37;{").replace("$", "&#36;")


def make_translucent(color: str) -> str:
    """Return the translucent variant of the style sheet variable `color`."""
    return color.replace(")", "-translucent)")


@cache
def _create_environment(package: str) -> Environment:
    loader = ChoiceLoader(
        [PackageLoader(package, "assets"), PackageLoader("unseen", "reporting/assets")]
    )
    environment = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["json"] = _serialize_for_script
    environment.globals.update(
        generator_tag=Markup(_GENERATOR_TAG),
        inline_plotly=lambda: Markup(get_plotlyjs()),
        inline_asset=lambda name: Markup(loader.get_source(environment, name)[0]),
    )
    return environment


def _serialize_for_script(value: Any) -> Markup:
    """Return JSON that cannot close the script element that contains it."""
    serialized = json.dumps(_convert_to_json_types(value), separators=(",", ":"))
    return Markup(serialized.translate(_SCRIPT_ESCAPES))


def _convert_to_json_types(value: Any) -> Any:
    """Convert arrays to lists, and NaN and infinity to None, recursively."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _convert_to_json_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_to_json_types(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return _convert_to_json_types(value.tolist())
    return value


def _is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(_GENERATOR_TAG_SEARCH_BYTES)
    return not header or _GENERATOR_TAG.encode() in header
