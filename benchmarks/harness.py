"""Timing, result tables and the location of the public tables, for all benchmarks."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

PUBLIC_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def measure_best_time(
    function: Callable[[], Any], seconds: float = 2, max_calls: int = 15
) -> tuple[float, Any]:
    """Return the minimum wall time of the calls that fit in `seconds`, and the last result."""
    durations: list[float] = []
    while not durations or (sum(durations) < seconds and len(durations) < max_calls):
        start_time = perf_counter()
        result = function()
        durations.append(perf_counter() - start_time)
    return min(durations), result


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table, one row at a time."""
    print(f"| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def format_against_target(ratio: float, target: float, at_most: bool = False) -> str:
    """Return `ratio` as text, with whether it meets `target`."""
    is_met = ratio <= target if at_most else ratio >= target
    text = f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3g}"
    return f"{text} ({'target' if is_met else 'MISSES'} {target:,g})"
