"""Converts the schema, rules and basis of a streamed study to and from their stored form."""

import numpy as np

from unseen.data import ReadOptions
from unseen.data.streaming.row_keys import RowKey
from unseen.data.streaming.split_rules import FoldRule, GroupingRule, SplitRule
from unseen.data.streaming.table import StreamSchema
from unseen.solvers.least_squares.basis import Basis
from unseen.storage.schemas import (
    StoredBasis,
    StoredFoldRule,
    StoredGroupingRule,
    StoredReadOptions,
    StoredRowKey,
    StoredSplitRule,
    StoredStreamSchema,
)


def serialize_stream_schema(schema: StreamSchema) -> StoredStreamSchema:
    return {
        "options": _serialize_read_options(schema.options),
        "kinds": schema.column_types,
        "habits": schema.parsing_metadata,
        "booleans": schema.boolean_columns,
        "labels": schema.label_columns,
    }


def deserialize_stream_schema(stored: StoredStreamSchema) -> StreamSchema:
    return StreamSchema(
        options=_deserialize_read_options(stored["options"]),
        column_types=stored["kinds"],
        parsing_metadata=stored["habits"],
        boolean_columns=stored["booleans"],
        label_columns=stored["labels"],
    )


def serialize_row_key(key: RowKey) -> StoredRowKey:
    return {"columns": key.columns, "loose": key.ignored_hashes}


def deserialize_row_key(stored: StoredRowKey) -> RowKey:
    return RowKey(columns=stored["columns"], ignored_hashes=stored["loose"])


def serialize_split_rule(rule: SplitRule) -> StoredSplitRule:
    return {
        "binding": _serialize_grouping_rule(rule.grouping),
        "salt": rule.salt,
        "draws": rule.hash_edges,
        "times": rule.time_edges,
    }


def deserialize_split_rule(stored: StoredSplitRule) -> SplitRule:
    return SplitRule(
        grouping=_deserialize_grouping_rule(stored["binding"]),
        salt=stored["salt"],
        hash_edges=stored["draws"],
        time_edges=stored["times"],
    )


def serialize_fold_rule(rule: FoldRule) -> StoredFoldRule:
    return {
        "binding": _serialize_grouping_rule(rule.grouping),
        "seed": rule.seed,
        "draws": rule.hash_edges,
        "times": rule.time_edges,
        "validated": rule.validation_folds,
        "training": rule.training_masks,
    }


def deserialize_fold_rule(stored: StoredFoldRule) -> FoldRule:
    return FoldRule(
        grouping=_deserialize_grouping_rule(stored["binding"]),
        seed=stored["seed"],
        hash_edges=stored["draws"],
        time_edges=stored["times"],
        validation_folds=stored["validated"],
        training_masks=stored["training"],
    )


def serialize_basis(basis: Basis) -> StoredBasis:
    return {
        "levels": basis.cardinalities.tolist(),
        "kept_levels": [mask.tolist() for mask in basis.category_masks],
        "centre": basis.center.tolist(),
        "spread": basis.spread.tolist(),
        "highest_power": basis.max_powers.tolist(),
        "gapped": basis.has_missing.tolist(),
        "degree": int(basis.degree),
    }


def deserialize_basis(stored: StoredBasis) -> Basis:
    return Basis(
        cardinalities=np.array(stored["levels"], dtype=np.intp),
        category_masks=tuple(np.array(mask, dtype=bool) for mask in stored["kept_levels"]),
        center=np.array(stored["centre"], dtype=float),
        spread=np.array(stored["spread"], dtype=float),
        max_powers=np.array(stored["highest_power"], dtype=np.intp),
        has_missing=np.array(stored["gapped"], dtype=bool),
        degree=stored["degree"],
    )


def _serialize_read_options(options: ReadOptions) -> StoredReadOptions:
    return {
        "encoding": options.encoding,
        "decimal": options.decimal,
        "date_format": options.date_format,
        "header_row": options.header_row,
        "sheet": options.sheet,
        "na": list(options.na),
    }


def _deserialize_read_options(stored: StoredReadOptions) -> ReadOptions:
    return ReadOptions(
        encoding=stored["encoding"],
        decimal=stored["decimal"],
        date_format=stored["date_format"],
        header_row=stored["header_row"],
        sheet=stored["sheet"],
        na=tuple(stored["na"]),
    )


def _serialize_grouping_rule(rule: GroupingRule) -> StoredGroupingRule:
    return {
        "key": serialize_row_key(rule.key),
        "is_grouped": rule.is_grouped,
        "time": rule.time_column,
        "gap": rule.gap,
    }


def _deserialize_grouping_rule(stored: StoredGroupingRule) -> GroupingRule:
    return GroupingRule(
        key=deserialize_row_key(stored["key"]),
        is_grouped=stored["is_grouped"],
        time_column=stored["time"],
        gap=stored["gap"],
    )
