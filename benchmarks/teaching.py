"""Build time, file size and control latency of the teaching pages.

Usage: python benchmarks/teaching.py [students] [lesson] [400] [100000]

A number is the row count of a table for the explorer.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from harness import measure_best_time, print_table
from playwright.sync_api import Browser, sync_playwright

DEFAULT_CASES = ["students", "lesson", "400", "1200", "100000"]

# Selects the largest sample, then returns the latency of each degree in ms, including layout.
MEASURE_LATENCY_SCRIPT = """() => {
    const [degreeSlider, sizeSlider] = document.querySelectorAll("[type=range]");
    const timeSliderUpdate = (slider, value) => {
        const startTime = performance.now();
        slider.value = value;
        slider.dispatchEvent(new Event("input"));
        document.body.offsetHeight;
        return performance.now() - startTime;
    };
    timeSliderUpdate(sizeSlider, sizeSlider.max);
    return Array.from({length: 10}, (_, degree) => timeSliderUpdate(degreeSlider, degree));
}"""


def measure_page(case: str, output_directory: Path, browser: Browser) -> list[str]:
    """Build the page of `case`, and return its row of the results table."""
    page_path = output_directory / "page.html"
    arguments = ["learn" if case == "lesson" else "explore"]
    if case.isdecimal():
        table_path = output_directory / f"{case}.csv"
        x, noise = np.random.default_rng(0).normal(size=(2, int(case)))
        pl.DataFrame({"x": x, "y": np.sin(x) + noise / 3}).write_csv(table_path)
        arguments += [str(table_path), "--x", "x", "--target", "y"]
    command = [sys.executable, "-m", "unseen", *arguments, "--out", str(page_path), "--no-open"]
    environment = os.environ | {"UNSEEN_HOME": str(output_directory / case)}
    build_seconds, _ = measure_best_time(
        lambda: subprocess.run(command, check=True, capture_output=True, env=environment), 4, 3
    )
    page = browser.new_page()
    page.goto(page_path.as_uri())
    latency_ms = np.median(page.evaluate(MEASURE_LATENCY_SCRIPT))
    size_mb = page_path.stat().st_size / 1e6
    return [case, f"{build_seconds:.2f} s", f"{size_mb:.1f} MB", f"{latency_ms:.0f} ms"]


def main() -> None:
    with TemporaryDirectory() as output_directory, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        cases = sys.argv[1:] or DEFAULT_CASES
        rows = (measure_page(case, Path(output_directory), browser) for case in cases)
        print_table(["Page", "Build time", "Size", "Control latency"], rows)


if __name__ == "__main__":
    main()
