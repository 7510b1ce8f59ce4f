"""The JSON documents in a study directory and in the registry.

These keys are the file format. Internal classes are converted to and from them field by field, so
renaming a field cannot change a file. A change here needs a new format number and a migration.
The result record, which is public, is defined in `unseen.results`.
"""

from typing import Any, NotRequired, TypedDict

from unseen.data import ColumnType, ParsingMetadata
from unseen.results import StudyRecord

STUDY_FORMAT = 2


class StoredRoles(TypedDict):
    features: list[str]
    target: str | None
    group: str | None
    time: str | None
    id: str | None
    weight: str | None
    gap: float


class StoredReadOptions(TypedDict):
    encoding: str | None
    decimal: str | None
    date_format: str | None
    header_row: int | None
    sheet: str | int | None
    na: list[str]


class StoredStreamSchema(TypedDict):
    options: StoredReadOptions
    kinds: dict[str, ColumnType]
    habits: ParsingMetadata
    booleans: list[str]
    labels: list[str]


class StoredRowFilter(TypedDict):
    target: str | None
    weight: str | None
    declared_time: str | None


class StoredRowKey(TypedDict):
    columns: list[str]
    loose: list[int]


class StoredGroupingRule(TypedDict):
    key: StoredRowKey
    is_grouped: bool
    time: str | None
    gap: float


class StoredSplitRule(TypedDict):
    binding: StoredGroupingRule
    salt: int
    draws: list[float]
    times: list[float]


class StoredFoldRule(TypedDict):
    binding: StoredGroupingRule
    seed: int
    draws: list[float]
    times: list[float]
    validated: list[int]
    training: list[list[bool]]


class StoredBasis(TypedDict):
    levels: list[int]
    kept_levels: list[list[bool]]
    centre: list[float]
    spread: list[float]
    highest_power: list[int]
    gapped: list[bool]
    degree: int


class StoredStreamedFit(TypedDict):
    """A linear model that was fitted on a streamed table."""

    basis: StoredBasis
    coefficients: list[list[float]]
    """Shape (n_outputs, n_terms), on the terms of `basis`."""
    mean: list[float]
    scale: list[float]
    classes: list[Any] | None
    ranges: list[list[float]]
    """The minimum and the maximum of each numeric or date column."""


class StoredStream(TypedDict):
    path: str | None
    fingerprint: str
    levels: dict[str, list[str]]
    fit: StoredStreamedFit | None
    typing: StoredStreamSchema
    usable: StoredRowFilter
    seal: StoredSplitRule
    folding: StoredFoldRule


class StoredEvaluation(TypedDict):
    """A test evaluation that used any of a study's test rows."""

    summary: dict[str, Any]
    signature: list[float]
    row_ids: str
    """Little-endian 64-bit integers, in Base64."""


class StoredManifest(TypedDict):
    """The content of `study.json`. `StudyDirectory.write` adds the last three keys."""

    record: StudyRecord
    table_id: str
    roles: StoredRoles
    recipe: Any
    """The unfitted pipeline, as `serialize_estimator` writes it."""
    fit_seconds: float
    versions: dict[str, str]
    stream: NotRequired[StoredStream]
    evaluations: NotRequired[list[StoredEvaluation]]
    format: NotRequired[int]
    checksum: NotRequired[str]
    files: NotRequired[dict[str, str]]


class StoredRegisteredSplit(TypedDict):
    """The registry's `rules.rule` column."""

    seal: StoredSplitRule
    content: StoredRowKey
    mark: StoredRowKey
    marks: list[int]
    number: int | None


class StoredColumnTraits(TypedDict):
    """The registry's `versions.columns` column. Each list has one item for each table column."""

    names: list[int]
    designed: list[bool]
    courses: list[int]
    jumps: list[int]
