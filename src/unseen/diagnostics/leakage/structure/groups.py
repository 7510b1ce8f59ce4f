"""Detection of groups of rows that share an ID, or a combination of values."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from unseen._typing import IntArray
from unseen.data.splitting.ordering import compute_dense_ranks
from unseen.diagnostics.leakage.additive_model import (
    MAX_MODEL_COLUMNS,
    AdditiveModel,
    select_correlated_columns,
)
from unseen.diagnostics.leakage.anova import AnovaResult, RepeatedLevels, compute_joint_codes
from unseen.diagnostics.leakage.column_name_heuristics import (
    is_key_column_name,
    is_location_column_name,
)
from unseen.diagnostics.leakage.dataset import (
    MAX_SUBSAMPLE_ROWS,
    AuditDataset,
    standardize_and_clip,
)
from unseen.diagnostics.leakage.neighbors import embed_rows

# A column with fewer levels is an ordinary category, unless there is other evidence.
HIGH_CARDINALITY = 20
MAX_LEVEL_FRACTION = 0.25
SIGNIFICANCE_LEVEL = 3e-4
_SIGNIFICANCE_LEVEL_WITH_EVIDENCE = 0.02
_MIN_LEVELS = 8
_MIN_REPEATED_ROWS = 15
_MAX_MISSING_FRACTION = 0.2
_MIN_CORRELATION = 0.04
_MIN_CORRELATION_WITHOUT_ID = 0.15
_MAX_CANDIDATES = 20
_MAX_COVARIATES = 30
_MAX_KEY_COLUMNS = 5
_MIN_SAMPLED_LEVELS = 500
# One constant column may be only a coarser category, such as the region of a town.
_MIN_SUBJECT_ATTRIBUTES = 2


@dataclass(frozen=True)
class DetectedGroup:
    """A grouping of rows.

    Attributes
    ----------
    columns : list of str
        The columns that define the groups.
    is_id : bool
        Whether the single column only labels the groups, rather than describing them.
    constant_columns : list of str
        The other columns that are constant within each group.
    cluster_codes : ndarray or None
        The group of each row of the table, if groups are clusters rather than equal values.
    """

    columns: list[str]
    is_id: bool
    constant_columns: list[str] = field(default_factory=list)
    cluster_codes: IntArray | None = None

    def compute_codes(self, dataset: AuditDataset) -> IntArray:
        """Return the group of each row of `dataset`. A row with no key is its own group."""
        if self.cluster_codes is not None:
            return compute_dense_ranks(self.cluster_codes[dataset.row_indices])
        keys = dataset.get_matrix(self.columns)
        codes = compute_joint_codes(keys)
        missing_mask = np.isnan(keys).all(axis=1)
        return np.where(missing_mask, codes + np.cumsum(missing_mask) - 1, codes)


class _CovariateSample:
    """A sample of rows, with the covariates and the model that candidates are tested against."""

    def __init__(self, dataset: AuditDataset, features: Sequence[str]):
        self.dataset = dataset
        self._features = features
        # Columns of low cardinality are the most likely to be attributes of a group.
        by_cardinality = sorted(features, key=lambda name: len(dataset.count_values(name)))
        self.columns = by_cardinality[:_MAX_COVARIATES]
        self.raw_values = np.nan_to_num(dataset.get_matrix(self.columns), nan=np.inf)
        points = embed_rows(dataset, self.columns)
        self.standardized_values = np.ascontiguousarray(standardize_and_clip(points))

    @cached_property
    def model(self) -> AdditiveModel:
        columns = select_correlated_columns(self.dataset, self._features, MAX_MODEL_COLUMNS)
        return AdditiveModel(self.dataset, columns)


class _CovariateEvidence(NamedTuple):
    constant_columns: list[str]
    """The covariates that are constant within levels."""
    clustered_count: int
    """The number of other covariates that cluster by level."""


class GroupCandidate:
    """The levels of a combination of `columns`, and the evidence that they are groups."""

    def __init__(self, sample: _CovariateSample, columns: list[str]):
        self._sample = sample
        self.dataset = sample.dataset
        self.columns = columns
        self.codes = DetectedGroup(columns, is_id=False).compute_codes(self.dataset)
        self.level_count = int(self.codes.max()) + 1
        self.is_categorical = all(self.dataset.schema[name] == "category" for name in columns)
        self.has_key_name = len(columns) == 1 and is_key_column_name(columns[0])
        coordinates = None if self.is_categorical else embed_rows(self.dataset, columns)
        self.levels = RepeatedLevels(self.codes, coordinates)

    @cached_property
    def _covariate_evidence(self) -> _CovariateEvidence:
        covariates = self._sample.columns
        anova = self.levels.compute_anova(self._sample.standardized_values)
        is_significant = (anova.p_values < 1e-6) & [name not in self.columns for name in covariates]
        is_constant = is_significant & (anova.intraclass_correlation > 0.999)
        is_clustered = is_significant & ~is_constant & (anova.intraclass_correlation > 0.3)
        constant_columns = [covariates[index] for index in np.flatnonzero(is_constant)]
        return _CovariateEvidence(constant_columns, int(is_clustered.sum()))

    @property
    def _has_feature_evidence(self) -> bool:
        """Whether the column name or the covariates suggest groups."""
        constant_columns, clustered_count = self._covariate_evidence
        evidence_score = 1.5 * len(constant_columns) + clustered_count
        min_score = 1.5 if self.level_count >= HIGH_CARDINALITY else 3
        return self.has_key_name or evidence_score >= min_score

    @property
    def _is_balanced(self) -> bool:
        """Whether all levels have the same size, and they are too many to be months."""
        return self.level_count > 12 and not np.ptp(np.bincount(self.codes))

    @property
    def _is_serial_number(self) -> bool:
        values = self.dataset.count_values(self.columns[0]).values
        is_dense = len(values) >= 0.9 * (values[-1] - values[0] + 1)
        return is_dense and values[0] % 100 <= 1

    @property
    def _has_label_values(self) -> bool:
        return self.is_categorical or self.has_key_name or self._is_serial_number

    @property
    def is_integer_column(self) -> bool:
        """Whether it is a single column of integers or category codes."""
        return len(self.columns) == 1 and self.dataset.count_values(self.columns[0]).is_integer

    @property
    def is_id(self) -> bool:
        """Whether it is a single column whose values look like labels."""
        if not self.is_integer_column:
            return False
        return self._has_label_values or bool(self._covariate_evidence.constant_columns)

    @property
    def is_likely_group_id(self) -> bool:
        """Whether it looks like a group ID, regardless of the target's values."""
        if could_be_classes(self.dataset, self.level_count) or not self.is_id:
            return False
        is_high_cardinality_category = self.is_categorical and self.level_count >= HIGH_CARDINALITY
        return self._has_feature_evidence or self._is_balanced or is_high_cardinality_category

    def is_category(self, word_columns: Collection[str]) -> bool:
        """Return whether it is a categorical column without evidence of repeated subjects.

        `word_columns` are the columns whose labels are words rather than opaque codes.
        """
        if not self.is_categorical:
            return False
        if is_location_column_name(self.columns[0]):
            return True
        has_attributes = len(self._covariate_evidence.constant_columns) >= _MIN_SUBJECT_ATTRIBUTES
        has_subject_evidence = self.has_key_name or self._is_balanced or has_attributes
        return self.columns[0] in word_columns and not has_subject_evidence

    @cached_property
    def leakage_score(self) -> float:
        """How much a model could gain by memorizing the levels; 0 if that is not significant."""
        dataset = self.dataset
        is_low_cardinality = self.level_count < HIGH_CARDINALITY
        if is_low_cardinality and not (self._has_feature_evidence or self._is_balanced):
            return 0
        if could_be_classes(dataset, self.level_count):
            return 0
        if not self.is_id and len(self.levels.row_indices) < 0.8 * len(dataset):
            return 0
        repeated_fraction = 1 - self.level_count / len(dataset)
        if dataset.target is None:
            is_label = self.is_categorical or self.has_key_name or len(self.columns) > 1
            return repeated_fraction if self._has_feature_evidence and is_label else 0
        return repeated_fraction * self._estimate_target_correlation()

    def _estimate_target_correlation(self) -> float:
        """Return the intraclass correlation of the target, or 0 if it is not significant."""
        dataset = self.dataset
        first, second = self.levels.pair_rows_within_levels()
        if self.is_likely_group_id and (dataset.y[first] == dataset.y[second]).all():
            return 1
        if self._has_feature_evidence and self.is_id:
            # Group attributes can absorb the group effect, so the raw target is tested first.
            targets = standardize_and_clip(dataset.target_matrix)
            anova = RepeatedLevels(self.codes).compute_anova(targets)
            if correlation := get_significant_correlation(anova, _SIGNIFICANCE_LEVEL_WITH_EVIDENCE):
                return correlation
        excluded_columns = [*self.columns, *self._covariate_evidence.constant_columns]
        residuals = standardize_and_clip(self._sample.model.compute_residuals(excluded_columns))
        alpha = _SIGNIFICANCE_LEVEL_WITH_EVIDENCE if self.has_key_name else SIGNIFICANCE_LEVEL
        correlation = get_significant_correlation(self.levels.compute_anova(residuals), alpha)
        return correlation if self.is_id or correlation >= _MIN_CORRELATION_WITHOUT_ID else 0

    def is_parent_of(self, child: GroupCandidate) -> bool:
        """Return whether the levels of `child` are nested in these, and similar within them."""
        if not (self._has_label_values and (self._has_feature_evidence or self._is_balanced)):
            return False
        dataset = child.dataset
        parent_codes = compute_joint_codes(dataset.get_matrix(self.columns))
        first, second = child.levels.pair_rows_within_levels()
        if (parent_codes[first] != parent_codes[second]).any():
            return False
        if dataset.target is None:
            return True
        row_indices = child.levels.first_rows
        targets = standardize_and_clip(dataset.target_matrix[row_indices])
        anova = RepeatedLevels(parent_codes[row_indices]).compute_anova(targets)
        return bool(get_significant_correlation(anova, SIGNIFICANCE_LEVEL))

    def extend_key(self, excluded_columns: Collection[str]) -> GroupCandidate:
        """Add dependent columns, the coarsest first, while `leakage_score` barely decreases."""
        level_counts = {
            name: level_count
            for name, level_count in self._find_dependent_columns()
            if name not in excluded_columns
        }
        if not level_counts or len(self.columns) == _MAX_KEY_COLUMNS:
            return self
        coarsest_column = min(level_counts, key=level_counts.__getitem__)
        extended = GroupCandidate(self._sample, [*self.columns, coarsest_column])
        if extended.leakage_score >= 0.9 * self.leakage_score:
            return extended.extend_key(excluded_columns)
        return self

    def _find_dependent_columns(self) -> Iterator[tuple[str, int]]:
        """Yield the covariates that form far fewer joint levels than by chance, with that count."""
        values = self._sample.raw_values
        row_count = len(self.codes)

        def count_joint_levels(column_codes: IntArray) -> int:
            return len(np.unique(self.codes * row_count + column_codes))

        # A column that is merely correlated agrees about as often across adjacent levels.
        first, second = self.levels.pair_rows_within_levels()
        within_agreement = (values[first] == values[second]).mean(axis=0)
        pair_count = len(first)
        first, second = self.levels.pair_rows_across_levels()
        across_agreement = (values[first] == values[second]).mean(axis=0)
        variance = across_agreement * (1 - across_agreement) + 1 / pair_count
        min_excess = np.maximum(4 * np.sqrt(variance / pair_count), across_agreement / 5)
        for index in np.flatnonzero(within_agreement - across_agreement > min_excess):
            name = self._sample.columns[index]
            column_codes = compute_joint_codes(values[:, [index]])
            joint_count = count_joint_levels(column_codes)
            added_by_chance = count_joint_levels(np.roll(column_codes, 1)) - self.level_count
            is_dependent = 0 < joint_count - self.level_count <= 0.6 * added_by_chance
            if (
                is_dependent
                and joint_count <= row_count / 2
                and self.dataset.schema[name] != "date"
            ):
                yield name, joint_count

    def to_group(self, is_id: bool) -> DetectedGroup:
        return DetectedGroup(self.columns, is_id, self._covariate_evidence.constant_columns)


def find_group_candidates(
    dataset: AuditDataset, columns: Sequence[str], features: Sequence[str]
) -> list[GroupCandidate]:
    """Return a candidate for each of `columns` with enough repeated values, likely IDs first."""
    subsample = dataset.subsample

    def get_priority(name: str) -> tuple[bool, bool, bool]:
        is_categorical = dataset.schema[name] == "category"
        return is_key_column_name(name), is_categorical, subsample.count_values(name).is_integer

    by_priority = sorted(columns, key=get_priority, reverse=True)
    repeating_columns = (name for name in by_priority if _has_repeated_values(dataset, name))
    shared_sample = None
    candidates = []
    for name in islice(repeating_columns, _MAX_CANDIDATES):
        if subsample is dataset or len(subsample.count_values(name)) <= len(subsample) / 4:
            shared_sample = shared_sample or _CovariateSample(subsample, features)
            sample = shared_sample
        else:  # A random sample would contain too few rows of each group.
            sample = _CovariateSample(_subsample_levels(dataset, name), features)
        candidates.append(GroupCandidate(sample, [name]))
    return [candidate for candidate in candidates if len(candidate.levels) >= _MIN_LEVELS]


def select_group(
    candidates: Sequence[GroupCandidate], excluded_columns: Collection[str]
) -> DetectedGroup | None:
    """Select the finest significant ID or its parent ID, or else the best combination of values."""
    ids = [candidate for candidate in candidates if candidate.is_id and candidate.leakage_score]
    if ids:
        finest = max(ids, key=lambda id_: (id_.has_key_name, id_.level_count, id_.is_categorical))
        parents = [
            parent
            for parent in ids
            if parent.level_count < finest.level_count and parent.is_parent_of(finest)
        ]
        selected = max(parents, key=lambda parent: parent.level_count, default=finest)
        return selected.to_group(is_id=True)
    combinations = [
        candidate.extend_key(excluded_columns)
        for candidate in candidates
        if not candidate.is_categorical
    ]
    best = max(combinations, key=lambda candidate: candidate.leakage_score, default=None)
    if best is None or not best.leakage_score:
        return None
    return best.to_group(is_id=best.is_integer_column)


def could_be_classes(dataset: AuditDataset, level_count: int) -> bool:
    """Return whether so few levels could be the classes, which a split must not hold out."""
    return dataset.is_classification and level_count < 3 * (dataset.y.max() + 1)


def get_significant_correlation(anova: AnovaResult, alpha: float) -> float:
    """Return the largest intraclass correlation that passes a Bonferroni test at `alpha`, or 0."""
    is_significant = anova.p_values * len(anova.p_values) < alpha
    is_large = anova.intraclass_correlation >= _MIN_CORRELATION
    return float((anova.intraclass_correlation * (is_significant & is_large)).max())


def _subsample_levels(dataset: AuditDataset, column: str) -> AuditDataset:
    """Return a bounded sample of the rows of every n-th level of `column`."""
    values = dataset.count_values(column).values
    proportional_count = len(values) * len(dataset.subsample) // len(dataset)
    stride = max(len(values) // max(_MIN_SAMPLED_LEVELS, proportional_count), 1)
    sampled_rows = dataset.take_rows(np.isin(dataset[column], values[::stride]))
    return sampled_rows.take_rows(slice(MAX_SUBSAMPLE_ROWS))


def _has_repeated_values(dataset: AuditDataset, column: str) -> bool:
    subsample_counts = dataset.subsample.count_values(column)
    observed_count = subsample_counts.observed_count
    if dataset.schema[column] == "date" or len(subsample_counts) < _MIN_LEVELS:
        return False
    if observed_count < (1 - _MAX_MISSING_FRACTION) * len(dataset.subsample):
        return False
    if subsample_counts.counts.max() > MAX_LEVEL_FRACTION * observed_count:
        return False
    if not subsample_counts.is_integer:  # It is not an ID, so most of its values must repeat.
        has_ties = len(subsample_counts) < observed_count
        return has_ties and len(dataset.count_values(column)) <= len(dataset) / 2
    value_counts = dataset.count_values(column)
    return value_counts.observed_count - len(value_counts) >= _MIN_REPEATED_ROWS
