"""`unseen report`."""

from pathlib import Path
from typing import Annotated

import unseen
from unseen.cli import options
from unseen.cli.output import print_line


def run_report_command(
    study: options.StudyPath,
    out: Annotated[Path | None, options.make_option("Default: NAME.TARGET.html.", "FILE")] = None,
) -> None:
    """Write the study as one HTML file that works offline."""
    path = unseen.load(study).report(out)
    print_line(f"Wrote {path}")
