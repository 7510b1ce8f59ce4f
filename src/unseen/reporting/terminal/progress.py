"""A progress bar that appears after a delay, so that short runs do not show one."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Timer

lazy from rich.console import Console
lazy from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

_PROGRESS_DELAY_SECONDS = 0.5


@contextmanager
def show_progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Yield a callback that takes a stage name and the completed fraction.

    The callback does nothing unless standard error is a terminal.
    """
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda stage, fraction: None
        return
    progress = Progress(
        TextColumn("{task.description:<12}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
    )
    task_id = progress.add_task("splitting", total=1)
    timer = Timer(_PROGRESS_DELAY_SECONDS, progress.start)
    timer.start()
    try:
        yield lambda stage, fraction: progress.update(
            task_id, description=stage, completed=fraction
        )
    finally:
        timer.cancel()
        timer.join()
        progress.stop()
