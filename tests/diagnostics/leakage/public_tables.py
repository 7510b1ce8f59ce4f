"""The known leaks of public tables, as expected findings."""

from typing import NamedTuple

import unseen
from unseen.data import read_table


class KnownLeaks(NamedTuple):
    file_name: str
    target: str
    expected_columns_by_code: dict[str, set[str]]
    dropped_columns: tuple[str, ...] = ()


_BIKE_SHARING_FINDINGS = {
    "target-leak": {"casual", "registered"},
    "time-order": {"dteday"},
    "identifier": {"instant"},
}
KNOWN_LEAKS = [
    KnownLeaks(
        "parkinsons_updrs.csv",
        "total_UPDRS",
        {"hidden-group": {"subject#"}, "strong-predictor": {"motor_UPDRS"}},
    ),
    KnownLeaks(
        "parkinsons_updrs.csv",
        "total_UPDRS",
        {"hidden-group": {"age", "sex"}, "strong-predictor": {"motor_UPDRS"}},
        dropped_columns=("subject#",),
    ),
    KnownLeaks("day.csv", "cnt", _BIKE_SHARING_FINDINGS),
    KnownLeaks("hour.csv", "cnt", _BIKE_SHARING_FINDINGS),
    KnownLeaks("titanic3.csv", "survived", {"target-leak": {"boat"}, "hidden-group": {"ticket"}}),
    KnownLeaks("winequality-red.csv", "quality", {"duplicate-rows": set()}),
    KnownLeaks("prostate.data", "lpsa", {"identifier": {"row_names"}}),
]
CLEAN_FILE_TARGETS = {
    "penguins.csv": "species",
    "abalone.csv": "column_9",
    "adult-train.csv": "column_15",
}
SKLEARN_DATASET_NAMES = ["iris", "wine", "diabetes", "breast_cancer"]


def find_missed_codes(data_directory, known_leaks, *, anonymize):
    """Return the expected codes that the audit misses. `anonymize` renames columns to c1, c2..."""
    table = read_table(data_directory / known_leaks.file_name).frame
    table = table.drop(known_leaks.dropped_columns)
    new_names = {
        name: f"c{number}" if anonymize else name for number, name in enumerate(table.columns, 1)
    }
    findings = unseen.audit(table.rename(new_names), target=new_names[known_leaks.target]).findings
    reported = [(finding["code"], set(finding["columns"])) for finding in findings]
    return [
        code
        for code, columns in known_leaks.expected_columns_by_code.items()
        if (code, {new_names[name] for name in columns}) not in reported
    ]
