"""The report's labels for leakage findings."""

_FINDING_TITLES = {
    "target-leak": "Target leakage",
    "strong-predictor": "Unusually strong predictor",
    "identifier": "Identifier column",
    "duplicate-rows": "Duplicate rows",
    "near-duplicates": "Near-duplicate rows",
    "oversampled": "Oversampled rows",
    "hidden-group": "Grouped rows",
    "time-order": "Time-ordered rows",
    "pre-scaled": "Scaled before the split",
    "pre-imputed": "Imputed before the split",
    "train-test-overlap": "The test set overlaps the training rows",
}
# The keys are the stored values of a finding's "action".
_ACTION_LABELS = {
    "went on": "none",
    "reported it": "reported only",
    "left it out": "column dropped",
    "left those rows out": "rows dropped",
    "left the training copies out": "training duplicates dropped",
    "kept copies on one side": "duplicates kept in the same subset",
    "split by it": "grouped split",
    "validated forward in time": "time-ordered split",
}
_COLUMN_FINDING_CODES = frozenset({"target-leak", "strong-predictor", "identifier"})


def get_finding_title(code: str) -> str:
    """Return the heading of the finding with this `code`."""
    return _FINDING_TITLES.get(code, code)


def get_action_label(action: str) -> str:
    """Return the phrase that follows "Action:" for a finding's `action`."""
    return _ACTION_LABELS.get(action, action)


def get_inflation_labels(code: str) -> tuple[str, str]:
    """Return the labels of a finding's leaky score and its leak-free score."""
    if code in _COLUMN_FINDING_CODES:
        return "with the column", "without it"
    return "with the leak", "without it"
