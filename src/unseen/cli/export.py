"""`unseen export`."""

from pathlib import Path
from typing import Annotated

import unseen
from unseen.cli import options
from unseen.cli.output import print_line


def run_export_command(
    study: options.StudyPath,
    out: Annotated[Path, options.make_option("The directory to create.", "DIR")],
) -> None:
    """Write the model as a directory that predicts without unseen."""
    path = unseen.load(study).export(out)
    print_line(f"Wrote {path}")
