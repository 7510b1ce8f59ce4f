"""An offline page of polynomial fits. Python computes every fit; the page selects and draws one."""

from unseen.charts import Page, render_page
from unseen.data.scatter import ScatterData
from unseen.lesson.explorer.page_data import ExplorerData, build_students_data, build_table_data
from unseen.messages import Message


def render_students_page() -> Page:
    """Render the explorer for simulated students, whose true curve is known."""
    return _render_explorer("How much should the curve bend?", build_students_data(), notes=[])


def render_table_page(scatter: ScatterData) -> Page:
    """Render the explorer for two columns of a user's table."""
    title = f"{scatter.y_name} against {scatter.x_name} in {scatter.table_name}"
    explorer_data = build_table_data(scatter)
    notes = list(scatter.notes)
    fitted_row_count = explorer_data["sample_sizes"][-1]
    if fitted_row_count < len(scatter.x):
        notes.append(Message("explorer-rows-sampled", row_count=fitted_row_count))
    return _render_explorer(title, explorer_data, notes)


def _render_explorer(title: str, explorer_data: ExplorerData, notes: list[str]) -> Page:
    return render_page(
        "unseen.lesson.explorer", "explorer.html", title, explorer_data=explorer_data, notes=notes
    )
