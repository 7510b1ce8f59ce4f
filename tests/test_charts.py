"""Writing a page, and escaping text for Plotly."""

import pytest
from message_codes import raises_code

from unseen.charts import Page, chart_text, render_page


@pytest.fixture
def page():
    return render_page("unseen.reporting", "page.html", "Title")


def test_write_refuses_to_replace_other_files(page, tmp_path):
    user_file = tmp_path / "notes.html"
    user_file.write_text("<html>mine</html>")
    symlink = tmp_path / "link.html"
    symlink.symlink_to(user_file)
    for path in (user_file, symlink, tmp_path):
        with raises_code("page-path-exists", path=str(path)):
            page.write(path)
    with raises_code("page-write-failed"):
        page.write(user_file / "report.html")
    assert user_file.read_text() == "<html>mine</html>"


def test_write_replaces_generated_page_without_leaving_temporary_file(page, tmp_path):
    path = page.write(tmp_path / "new" / "report.html")
    assert Page("", "replacement").write(path).read_text() == "replacement"
    assert list(path.parent.iterdir()) == [path]


def test_chart_text_escapes_plotly_markup():
    assert chart_text("<b>%{x} & $a$") == "&lt;b&gt;&#37;{x} &amp; &#36;a&#36;"
