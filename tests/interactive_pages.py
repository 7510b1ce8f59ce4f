"""Reads the outputs of pages that extend interactive.html. A `scope` is a page or a locator."""

import math

import pytest


def parse_number(text):
    if text == "–":
        return math.nan
    return float(text.replace(",", "").replace("−", "-").rstrip("%"))


def find_output(scope, name):
    return scope.locator(f"[data-output={name}]")


def read_text(scope, name):
    return find_output(scope, name).text_content()


def read_number(scope, name):
    return parse_number(read_text(scope, name))


def read_table(scope, name):
    script = "body => [...body.rows].map(row => [...row.cells].map(cell => cell.textContent))"
    return find_output(scope, name).evaluate(script)


def read_numeric_table(scope, name):
    return [list(map(parse_number, row)) for row in read_table(scope, name)]


def approx_displayed(value):
    """Like `pytest.approx`, with the precision at which a page displays `value`."""
    tolerance = 0.5 if abs(value) >= 1000 else 0.00501
    return pytest.approx(value, abs=tolerance, rel=1e-5, nan_ok=True)


def find_unlabeled_controls(page):
    """Return the roles of the controls that have no name in Chromium's accessibility tree."""
    nodes = page.context.new_cdp_session(page).send("Accessibility.getFullAXTree")["nodes"]
    roles = {"slider", "radio", "button", "textbox", "image", "link", "region"}
    controls = [node for node in nodes if not node["ignored"] and node["role"]["value"] in roles]
    assert len(controls) > 10
    return [node["role"]["value"] for node in controls if not node["name"]["value"].strip()]
