"""The HTML report of a study."""

from unseen.reporting.html.page import render_report_page

__all__ = ["render_report_page"]
