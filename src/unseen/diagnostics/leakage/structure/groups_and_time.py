"""Joint detection of groups and drift, because each can be mistaken for the other."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from unseen.diagnostics.leakage.anova import RepeatedLevels, compute_joint_codes
from unseen.diagnostics.leakage.dataset import AuditDataset, standardize_columns
from unseen.diagnostics.leakage.structure.categories import is_continuing_panel
from unseen.diagnostics.leakage.structure.clusters import find_clusters
from unseen.diagnostics.leakage.structure.drift import (
    Drift,
    TimeColumnType,
    find_drift,
    find_time_columns,
)
from unseen.diagnostics.leakage.structure.groups import (
    DetectedGroup,
    GroupCandidate,
    find_group_candidates,
    select_group,
)
from unseen.diagnostics.leakage.structure.identifiers import IdentifierType, find_counters
from unseen.diagnostics.leakage.target_leakage import find_target_associations

_EQUIVALENT_TIME_CORRELATION = 0.95
_MIN_PERIOD_CORRELATION = 0.2


@dataclass(frozen=True)
class DeclaredColumns:
    """The column roles that the user specified."""

    features: list[str]
    kept: Collection[str] = ()
    """The columns that must remain ordinary features."""
    group: str | None = None
    time: str | None = None
    id: str | None = None


class GroupAndTimeDetector:
    """Finds the group and time columns that were not declared.

    `dataset` must be deduplicated, because duplicates would look like groups. `word_columns` are
    the columns whose labels are words.

    Attributes
    ----------
    category_column : str or None
        A column whose levels affect the target, but which was judged not to identify subjects.
    """

    def __init__(
        self,
        dataset: AuditDataset,
        declared: DeclaredColumns,
        identifiers: Mapping[str, IdentifierType],
        word_columns: Collection[str] = (),
    ):
        self.category_column: str | None = None
        self._word_columns = word_columns
        self._dataset = dataset
        self._declared = declared
        features = [name for name in declared.features if name not in identifiers]
        self._features = dataset.find_varying_columns(features)
        # A single feature stays a feature.
        columns = [*self._features] if len(self._features) > 1 else []
        columns.extend(identifiers)
        if declared.id and declared.id not in declared.features:
            columns.append(declared.id)
        reserved_columns = (*declared.kept, declared.time, declared.group)
        columns = [name for name in columns if name not in reserved_columns]
        self.time_columns = {} if declared.time else self._find_time_columns(columns, identifiers)
        self._key_columns = [name for name in columns if self.time_columns.get(name) != "date"]
        self._candidates = self._find_candidates()

    def explains_near_duplicates(self, set_count: int, table_row_count: int) -> bool:
        """Return whether `set_count` sets of near-duplicates are better explained as groups."""
        dataset = self._dataset
        id_columns = (candidate.columns[0] for candidate in self._candidates if candidate.is_id)
        if any(len(dataset.count_values(name)) >= 0.8 * set_count for name in id_columns):
            return True
        has_large_sets = set_count <= 0.3 * len(dataset)
        return has_large_sets and bool(find_clusters(dataset, self._features, table_row_count))

    def find_group_and_drift(
        self, table_row_count: int
    ) -> tuple[DetectedGroup | None, Drift | None]:
        """Return the detected group and drift. Groups that are periods of the drift are omitted."""
        dataset = self._dataset
        self._exclude_target_leaks()
        if self._declared.group:
            detected_group = None
            group: DetectedGroup | None = DetectedGroup([self._declared.group], is_id=True)
        else:
            detected_group = self._find_group(table_row_count)
            group = detected_group
        period_columns = self._find_period_columns(detected_group) if detected_group else []
        codes = group.compute_codes(dataset) if self.time_columns and group else None
        group_codes = {
            name: None if name in period_columns else codes for name in self.time_columns
        }
        drift = find_drift(dataset, self.time_columns, self._features, group_codes)
        if drift and drift.column in period_columns:
            return None, drift
        has_date_drift = drift and self.time_columns[drift.column] == "date"
        time_column = drift.column if drift and has_date_drift else self._declared.time
        if detected_group and time_column and self._is_panel_unit(detected_group, time_column):
            self.category_column = detected_group.columns[0]
            return None, drift
        return detected_group, drift

    def _is_panel_unit(self, group: DetectedGroup, time_column: str) -> bool:
        is_categorical_id = group.is_id and self._dataset.schema[group.columns[0]] == "category"
        return is_categorical_id and is_continuing_panel(self._dataset, group, time_column)

    def _find_period_columns(self, group: DetectedGroup) -> list[str]:
        """Return the time columns of which the groups may be periods."""
        return [
            name
            for name, time_type in self.time_columns.items()
            if time_type != "counter"
            and (not group.is_id or name in group.columns)
            and _are_groups_periods(self._dataset, group, name)
        ]

    def _find_time_columns(
        self, columns: list[str], identifiers: Mapping[str, IdentifierType]
    ) -> dict[str, TimeColumnType]:
        dataset = self._dataset
        declared = self._declared
        counters = [name for name in identifiers if identifiers[name] == "counter"]
        unchecked_columns = [
            str(name) for name in (*declared.kept, declared.id) if name in dataset.schema
        ]
        counters += find_counters(dataset, unchecked_columns)
        columns = [name for name in columns if name not in identifiers or name in counters]
        time_columns = find_time_columns(dataset, columns, counters)
        if not time_columns:
            return {}
        # Keeping a time column declares its order irrelevant, also in equivalent columns.
        for kept_column in find_time_columns(dataset, sorted(declared.kept), counters):
            times = standardize_columns(dataset.get_matrix(list(time_columns)))
            correlations = standardize_columns(dataset[kept_column]) @ times / len(dataset)
            time_columns = {
                name: time_columns[name]
                for name, correlation in zip(time_columns, correlations, strict=True)
                if abs(correlation) < _EQUIVALENT_TIME_CORRELATION
            }
        return time_columns

    def _find_candidates(self) -> list[GroupCandidate]:
        if self._declared.group:
            return []
        return find_group_candidates(self._dataset, self._key_columns, self._features)

    def _exclude_target_leaks(self) -> None:
        """Exclude the columns that leak the target, which would mask group and time effects."""
        dataset = self._dataset
        if dataset.target is None or not (self._candidates or self.time_columns):
            return
        exempt_columns = [
            candidate.columns[0] for candidate in self._candidates if candidate.is_likely_group_id
        ]
        if not dataset.is_classification:
            exempt_columns.extend(self.time_columns)
        associations = find_target_associations(dataset.subsample, self._features, exempt_columns)
        leaks = {
            name
            for association in associations
            if association.is_suspect
            for name in association.columns
        }
        if 0 < len(leaks) < len(self._features):
            self._features = [name for name in self._features if name not in leaks]
            self._key_columns = [name for name in self._key_columns if name not in leaks]
            for name in leaks:
                self.time_columns.pop(name, None)
            self._candidates = self._find_candidates()

    def _find_group(self, table_row_count: int) -> DetectedGroup | None:
        dataset = self._dataset
        declared = self._declared
        excluded_columns = [*declared.kept, declared.time] if declared.time else [*declared.kept]
        group = select_group(self._candidates, excluded_columns)
        categories = [
            candidate.columns[0]
            for candidate in self._candidates
            if candidate.is_category(self._word_columns)
        ]
        if group and group.columns[0] in categories:
            self.category_column = group.columns[0]
            # A number that is constant within the category's levels is its attribute, not an ID.
            other_ids = [
                candidate
                for candidate in self._candidates
                if candidate.columns[0] not in categories
                and (candidate.is_categorical or candidate.has_key_name)
            ]
            return select_group(other_ids, excluded_columns)
        if group is None:
            features = [name for name in self._features if name not in excluded_columns]
            group = find_clusters(dataset, features, table_row_count)
        if group is None or dataset.schema[group.columns[0]] == "category":
            return group
        if declared.time and not group.is_id and _are_groups_periods(dataset, group, declared.time):
            return None
        if any(_is_determined_by(dataset, group, name) for name in declared.kept):
            return None
        return group


def _are_groups_periods(dataset: AuditDataset, group: DetectedGroup, time_column: str) -> bool:
    """Return whether the rows of each group are concentrated in time."""
    times = standardize_columns(dataset.get_matrix([time_column]))
    anova = RepeatedLevels(group.compute_codes(dataset)).compute_anova(times)
    return anova.intraclass_correlation[0] > _MIN_PERIOD_CORRELATION


def _is_determined_by(dataset: AuditDataset, group: DetectedGroup, column: str) -> bool:
    """Return whether the columns of `group` are attributes of the levels of `column`."""
    keys = np.column_stack([dataset[column], group.compute_codes(dataset)])
    joint_level_count = compute_joint_codes(keys).max() + 1
    return joint_level_count <= 1.1 * len(dataset.count_values(column)) < 0.6 * len(dataset)
