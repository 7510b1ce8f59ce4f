"""Opens pages in headless Chromium. Import `chromium` and `open_page` into a conftest.py."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

PHONE_VIEWPORT = {"width": 375, "height": 740}
DESKTOP_VIEWPORT = {"width": 1200, "height": 900}
_PAGE_LOAD_TIMEOUT_MS = 120_000


@pytest.fixture(scope="module")
def chromium():
    """Module-scoped: Playwright's event loop must end before another copy of this fixture runs."""
    executable_path = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable_path is None:
        if os.environ.get("CI"):
            pytest.fail("Chromium is not on PATH")
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable_path)
        yield browser
        browser.close()


@pytest.fixture
def open_page(chromium):
    """`open_page(path, viewport, **context_options)` returns a Playwright page.

    The test fails if the page logs an error, throws, opens a dialog, or requests any URL other
    than its own file.
    """
    contexts = []
    errors = []

    def open_file(path, viewport=DESKTOP_VIEWPORT, **context_options):
        url = Path(path).resolve().as_uri()
        context = chromium.new_context(viewport=viewport, offline=True, **context_options)
        contexts.append(context)
        page = context.new_page()
        _record_page_errors(page, url, errors)
        page.goto(url, timeout=_PAGE_LOAD_TIMEOUT_MS)
        return page

    yield open_file
    for context in contexts:
        context.close()
    assert errors == [], errors


def _record_page_errors(page, page_url, errors):
    def handle_console_message(message):
        if message.type == "error":
            errors.append(f"console: {message.text}")

    def handle_request(request):
        if not request.url.startswith((page_url, "data:", "blob:")):
            errors.append(f"request: {request.url}")

    def handle_dialog(dialog):
        errors.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    page.on("console", handle_console_message)
    page.on("request", handle_request)
    page.on("dialog", handle_dialog)
    page.on("pageerror", lambda error: errors.append(f"exception: {error}"))


def get_plotly_traces(page, chart_id):
    """Wait until Plotly has drawn the element with ID `chart_id`, and return its traces."""
    page.wait_for_selector(f"#{chart_id} .main-svg", state="attached")
    return page.evaluate("id => document.getElementById(id).data", chart_id)


def has_horizontal_overflow(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")
