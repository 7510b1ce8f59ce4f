from browser import chromium, open_page
from cli.conftest import run_command

__all__ = ["chromium", "open_page", "run_command"]
