"""The detection rate, false positive rate and cost of the audit.

python benchmarks/leaks_audit.py [public] [planted] [clean] [cost] [growth] [--runs N] [--only NAME]
"""

import argparse
import os
import sys
from collections import Counter
from functools import partial
from itertools import cycle, starmap
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from harness import PUBLIC_DATA, format_against_target, measure_best_time, print_table
from sklearn import datasets

import unseen
from unseen.data import read_table

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from diagnostics.leakage import leaky_tables, public_tables

ROW_COUNTS = (150, 400, 1_000, 3_000)


def report_public_tables(_arguments):
    def build_leaky_row(known_leaks):
        row = [known_leaks.file_name, ", ".join(known_leaks.dropped_columns) or "-"]
        for anonymize in (False, True):
            missed = public_tables.find_missed_codes(PUBLIC_DATA, known_leaks, anonymize=anonymize)
            row.append(", ".join(missed) or "all found")
        return row

    def build_clean_row(name, table, target):
        audit = unseen.audit(table, target=target)
        codes = ", ".join(_get_finding_codes(audit)) or "-"
        return name, bool(audit.blocking()), audit.to_dict()["split"]["kind"], codes

    header = ["Table", "Without", "As named", "As c1, c2, …"]
    print_table(header, map(build_leaky_row, public_tables.KNOWN_LEAKS))
    clean_tables = [
        (file_name, read_table(PUBLIC_DATA / file_name).frame, target)
        for file_name, target in public_tables.CLEAN_FILE_TARGETS.items()
    ]
    for name in public_tables.SKLEARN_DATASET_NAMES:
        clean_tables.append(
            (name, getattr(datasets, f"load_{name}")(as_frame=True).frame, "target")
        )
    header = ["Clean table", "Stops", "Split", "Findings"]
    print_table(header, (build_clean_row(*clean_table) for clean_table in clean_tables))


def report_detection_rate(arguments):
    all_detections = []

    def build_row(make_table, seed):
        detections = [
            leaky_tables.is_leak_reported(unseen.audit(case.table, target="y").findings, case)
            for case in _generate_tables(make_table, seed, arguments)
        ]
        all_detections.extend(detections)
        return _get_label(make_table), f"{sum(detections)} of {len(detections)}"

    generators = _filter_generators(leaky_tables.LEAKY_GENERATORS, arguments)
    print_table(["Leak", "Found"], starmap(build_row, generators.items()))
    print(f"Found, in percent: {format_against_target(100 * np.mean(all_detections), 90)}")


def report_false_positive_rate(arguments):
    all_false_positives = []

    def build_row(make_table, seed):
        tables = _generate_tables(make_table, seed, arguments)
        audits = [unseen.audit(table, target="y") for table in tables]
        false_positives = [leaky_tables.has_disruptive_finding(audit.findings) for audit in audits]
        all_false_positives.extend(false_positives)
        code_counts = Counter(code for audit in audits for code in _get_finding_codes(audit))
        summary = ", ".join(f"{code} {count}" for code, count in code_counts.items())
        return _get_label(make_table), f"{sum(false_positives)} of {len(audits)}", summary or "-"

    generators = _filter_generators(leaky_tables.CLEAN_GENERATORS, arguments)
    header = ["Clean", "Stop or changed split", "All findings"]
    print_table(header, starmap(build_row, generators.items()))
    rate = format_against_target(100 * np.mean(all_false_positives), 2, at_most=True)
    print(f"False positives, in percent: {rate}")


def report_cost(arguments):
    """`audit` also reads, orders and splits the table, which `select` would do in any case."""

    def build_row(make_table, row_count):
        table = _make_polars_table(make_table, row_count)
        audit_seconds, _ = measure_best_time(partial(unseen.audit, table, target="y"), 0.5)
        select_seconds, _ = measure_best_time(partial(unseen.select, table, target="y"), 0)
        return (
            _get_label(make_table),
            f"{row_count:,}",
            f"{audit_seconds:.3f}",
            f"{select_seconds:.2f}",
            format_against_target(audit_seconds / select_seconds, 0.2, at_most=True),
        )

    unseen.audit(_make_polars_table(leaky_tables.make_clean_table, 50), target="y")  # Warm-up.
    generators = (
        leaky_tables.make_clean_table,
        leaky_tables.make_binned_numbers,
        leaky_tables.make_groups_with_text_id,
        leaky_tables.make_drift_along_date,
    )
    rows = (
        build_row(make_table, row_count)
        for row_count in arguments.rows
        for make_table in generators
        if arguments.only in make_table.__name__
    )
    print_table(["Table", "Rows", "audit, s", "select, s", "Ratio"], rows)


def report_scaling(_arguments):
    def time_audit(make_table, row_count):
        table = _make_polars_table(make_table, row_count)
        return measure_best_time(partial(unseen.audit, table, target="y"), 0)[0]

    def build_row(make_table):
        small_seconds = time_audit(make_table, 100_000)
        large_seconds = time_audit(make_table, 1_000_000)
        ratio = large_seconds / small_seconds
        return (
            _get_label(make_table),
            f"{small_seconds:.2f}",
            f"{large_seconds:.2f}",
            f"{ratio:.1f}",
        )

    generators = (
        leaky_tables.make_clean_table,
        leaky_tables.make_jittered_duplicates,
        leaky_tables.make_groups_with_numeric_id,
        leaky_tables.make_drift_along_counter,
    )
    header = ["Table", "100,000 rows, s", "1,000,000 rows, s", "Growth"]
    print_table(header, map(build_row, generators))


def _get_finding_codes(audit):
    return sorted({finding["code"] for finding in audit.findings})


def _get_label(make_table):
    return make_table.__name__.removeprefix("make_").replace("_", " ")


def _filter_generators(generators, arguments):
    return {
        make_table: seed
        for make_table, seed in generators.items()
        if arguments.only in make_table.__name__
    }


def _generate_tables(make_table, generator_seed, arguments):
    for run, row_count in zip(range(arguments.runs), cycle(ROW_COUNTS)):
        yield make_table(np.random.default_rng([generator_seed, arguments.seed, run]), row_count)


def _make_polars_table(make_table, row_count):
    table = make_table(np.random.default_rng(1), row_count)
    return pl.from_pandas(table.table if isinstance(table, leaky_tables.LeakyTable) else table)


REPORTS = {
    "public": report_public_tables,
    "planted": report_detection_rate,
    "clean": report_false_positive_rate,
    "cost": report_cost,
    "growth": report_scaling,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", nargs="*", choices=REPORTS)
    parser.add_argument("--runs", type=int, default=40, help="tables per generator")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--only", default="", help="a substring of the generators' names")
    parser.add_argument("--rows", type=int, nargs="+", default=[400, 5_000], help="for cost")
    arguments = parser.parse_args()
    with TemporaryDirectory() as home_directory:
        os.environ["UNSEEN_HOME"] = home_directory
        for name in arguments.reports or REPORTS:
            REPORTS[name](arguments)


if __name__ == "__main__":
    main()
