"""A table is matched after any ordinary edit, and unrelated tables never are."""

from itertools import permutations
from unittest.mock import Mock

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from samples import mixed_table

from unseen.data import read_table
from unseen.storage.registry import lookup
from unseen.storage.registry.database import open_transaction
from unseen.storage.registry.fingerprints import compute_fingerprint, select_fingerprint_columns
from unseen.storage.registry.row_history import ROW_SEEN
from unseen.storage.registry.row_matching import UNMATCHED, pair_equal_keys
from unseen.storage.registry.table_matching import is_possibly_derived, match_tables

ROW_COUNT = 400


def fingerprint_table(table, target="y"):
    frame = read_table(table).frame
    names = select_fingerprint_columns(frame.columns, [target], frame.height)
    return compute_fingerprint([frame[name] for name in names])


def match_frames(old, new, target="y"):
    old_fingerprint, _ = fingerprint_table(old)
    new_fingerprint, _ = fingerprint_table(new, target)
    return match_tables(old_fingerprint, new_fingerprint)


def has_common_token(old, new):
    _, old_tokens = fingerprint_table(old)
    _, new_tokens = fingerprint_table(new)
    return not old_tokens.stored.isdisjoint(new_tokens.queried)


def make_frame(values):
    feature_names = [f"x{index}" for index in range(values.shape[1] - 1)]
    return pd.DataFrame(values, columns=["y", *feature_names])


def make_survey_table(row_count, rng):
    """All columns have the same few values."""
    return make_frame(rng.integers(1, 6, (row_count, 12)))


def make_rounded_table(row_count, rng):
    X = rng.normal(size=(row_count, 4))
    y = X.sum(axis=1) + rng.normal(size=row_count) > 0
    return make_frame(np.column_stack([y, X.round(1)]))


TABLE_FACTORIES = {
    "mixed": lambda n, rng: mixed_table(n, seed=rng.integers(10**6)),
    "classes": lambda n, rng: mixed_table(n, 2, seed=rng.integers(10**6)),
    "survey": make_survey_table,
    "rounded": make_rounded_table,
    "flags": lambda n, rng: make_frame(rng.integers(0, 2, (n, 30))),
    "wide": lambda n, rng: make_frame(rng.normal(size=(n, 300))),
}


def edit_cells(table, rng, new_rows):
    table = table.copy()
    for name in table.columns[:4]:
        rows = table.index[rng.random(len(table)) < 0.01]
        table.loc[rows, name] = new_rows[name].to_numpy()[: len(rows)]
    return table


def rename_features(table, rng, new_rows):
    return table.rename(columns=lambda name: name if name == "y" else f"new {name}")


EDITS = {
    "shuffle": lambda table, rng, new_rows: table.sample(frac=1, random_state=rng),
    "append": lambda table, rng, new_rows: pd.concat([table, new_rows]),
    "remove": lambda table, rng, new_rows: table[rng.random(len(table)) < 0.7],
    "add": lambda table, rng, new_rows: table.assign(extra=rng.normal(size=len(table))),
    "drop": lambda table, rng, new_rows: table.drop(columns=table.columns.drop("y")[0]),
    "rename": rename_features,
    "reorder": lambda table, rng, new_rows: table[table.columns[::-1]],
    "edit": edit_cells,
}


def make_edited_pair(table_name, edit_names, seed):
    rng = np.random.default_rng(seed)
    old = TABLE_FACTORIES[table_name](ROW_COUNT, rng)
    new_rows = TABLE_FACTORIES[table_name](60, rng).set_axis(range(ROW_COUNT, ROW_COUNT + 60))
    new = old
    for edit_name in sorted(edit_names, key=["edit", "append", *EDITS].index):
        new = EDITS[edit_name](new, rng, new_rows)
    return old, new


def compute_recall(match, new):
    """Return the fraction of old rows that `match` finds. `new.index` holds the true indices."""
    is_old = new.index < ROW_COUNT
    assert match.same_target
    # A new row can be mistaken for an edit only if an old row was removed.
    if is_old.sum() == ROW_COUNT:
        assert (match.old_row_indices[~is_old] == UNMATCHED).all()
    return np.mean(match.old_row_indices[is_old] == new.index[is_old])


@pytest.mark.parametrize("edit_name", EDITS)
@pytest.mark.parametrize("table_name", TABLE_FACTORIES)
def test_all_rows_match_after_one_edit(table_name, edit_name):
    old, new = make_edited_pair(table_name, [edit_name], seed=0)
    assert compute_recall(match_frames(old, new), new) == 1
    assert has_common_token(old, new)


@given(
    st.sampled_from(list(TABLE_FACTORIES)[:4]),
    st.sets(st.sampled_from(list(EDITS))),
    st.integers(0, 999),
)
def test_most_rows_match_after_several_edits(table_name, edit_names, seed):
    # Columns with the same values are aligned by name, by position or by frequencies.
    loses_names_and_positions = "rename" in edit_names and edit_names & {"drop", "reorder"}
    assume(table_name != "survey" or not loses_names_and_positions)
    old, new = make_edited_pair(table_name, edit_names, seed)
    assert compute_recall(match_frames(old, new), new) > 0.97


@pytest.mark.parametrize(
    "transform",
    [
        lambda df: df.assign(y=np.log(df["y"])),
        lambda df: df.assign(y=-df["y"], size=df["size"] / 7, age=df["age"] ** 2, colour="x"),
        lambda df: df.assign(age=df["age"].fillna(5), size=df["size"].round()),
        lambda df: df.astype({"size": "float32", "age": "float32", "y": "float32"}),
        lambda df: df.round({"size": 6, "age": 6, "y": 6}),
        lambda df: df.assign(y=df["y"].where(df.index % 5 > 0, 0.5)),
        lambda df: pd.get_dummies(df, columns=["colour"]),
    ],
)
def test_all_rows_match_after_column_transforms(transform):
    table = mixed_table(ROW_COUNT)
    assert compute_recall(match_frames(table, transform(table)), table) == 1


@pytest.mark.parametrize("table_name", TABLE_FACTORIES)
def test_new_rows_rarely_match_removed_rows(table_name):
    old, new = make_edited_pair(table_name, ["append", "remove"], seed=1)
    appended_matches = match_frames(old, new).old_row_indices[new.index >= ROW_COUNT]
    assert np.mean(appended_matches == UNMATCHED) >= 0.9


def test_rows_match_if_a_feature_becomes_the_target():
    table = mixed_table(ROW_COUNT)
    match = match_frames(table, table.drop(columns="y"), target="size")
    assert match.old_row_indices.tolist() == list(range(ROW_COUNT))
    assert not match.same_target


def test_one_hot_columns_distinguish_rows_with_equal_numbers():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.poisson(40, (ROW_COUNT, 2)), columns=["a", "b"])
    for name in ("c", "d", "e", "f"):
        table[name] = rng.choice(list("pqrs"), ROW_COUNT)
    table["y"] = rng.choice(["no", "yes"], ROW_COUNT)
    edited = pd.get_dummies(table.assign(y=table["y"] == "yes")).sample(frac=1, random_state=0)
    assert compute_recall(match_frames(table, edited), edited) > 0.99


def test_one_common_column_is_related_but_no_match():
    table = mixed_table(ROW_COUNT)
    derived = table[["y"]].assign(made=table["size"] * table["age"]).sample(frac=1, random_state=0)
    assert match_frames(table, derived) is None
    assert is_possibly_derived(fingerprint_table(table)[0], fingerprint_table(derived)[0])


def test_repeated_rows_match_by_their_counts():
    table = make_frame(np.random.default_rng(0).integers(0, 3, (1000, 3)))
    old = table[:ROW_COUNT]
    grown = table[: ROW_COUNT + 5]
    assert compute_recall(match_frames(old, grown), grown) == 1
    assert match_frames(old, table[ROW_COUNT : 2 * ROW_COUNT]) is None


def make_grid_table(row_count, rng, noise_std):
    x = np.linspace(0, 10, row_count)
    return pd.DataFrame({"x": x, "y": x + rng.normal(0, noise_std, row_count)})


UNRELATED_TABLE_FACTORIES = {
    **TABLE_FACTORIES,
    "grid": lambda n, rng: make_grid_table(n, rng, 0.01),
    "grid, classes": lambda n, rng: make_grid_table(n, rng, 8).assign(y=lambda df: df["y"] > 5),
    "same labels": lambda n, rng: pd.DataFrame(
        {"x": rng.normal(size=n), "y": np.arange(n) * 2 // n}
    ),
    "same labels, IDs and groups": lambda n, rng: pd.DataFrame(
        {
            "id": [f"P{index}" for index in range(n)],
            "group": np.arange(n) // 5,
            "day": pd.date_range("2020-01-01", periods=n),
            "x": rng.normal(size=n),
            "y": np.random.default_rng(0).integers(0, 2, n),
        }
    ),
    "few values": lambda n, rng: make_frame(rng.integers(0, 3, (n, 4))),
    "similar columns": lambda n, rng: make_frame(
        rng.integers(0, 40, (n, 1)) + rng.integers(0, 2, (n, 3))
    ),
    "counts": lambda n, rng: make_frame(rng.poisson(20, (n, 2))),
}


@pytest.mark.parametrize("table_name", UNRELATED_TABLE_FACTORIES)
def test_independent_samples_do_not_match(table_name):
    rng = np.random.default_rng(0)
    row_counts = [30, 30, 30, 200, 200, 200, 1000, 1000]
    if table_name in ("wide", "flags"):
        row_counts = [30, 200]
    tables = [UNRELATED_TABLE_FACTORIES[table_name](row_count, rng) for row_count in row_counts]
    fingerprints = [fingerprint_table(table)[0] for table in tables]
    for old, new in permutations(fingerprints, 2):
        assert match_tables(old, new) is None


@pytest.mark.parametrize("make_target", [lambda y: y, lambda y: y > 0])
def test_redrawn_target_is_not_the_same_target(make_target):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(ROW_COUNT, 3)), columns=list("abc"))
    old, new = (X.assign(y=make_target(X["a"] + rng.normal(0, 0.5, ROW_COUNT))) for _ in range(2))
    assert not match_frames(old, new).same_target


KEY_LISTS = st.lists(st.integers(0, 5), max_size=12)


@given(KEY_LISTS, KEY_LISTS)
def test_pair_equal_keys_pairs_occurrences_in_order(old_keys, new_keys):
    unpaired = list(old_keys)
    expected = set()
    for new_index, key in enumerate(new_keys):
        if key in unpaired:
            old_index = unpaired.index(key)
            unpaired[old_index] = None
            expected.add((old_index, new_index))
    old_indices, new_indices = pair_equal_keys(np.array(old_keys), np.array(new_keys))
    assert set(zip(old_indices, new_indices, strict=True)) == expected


def hash_cells(columns):
    fingerprint, _ = compute_fingerprint(columns)
    return fingerprint.cell_hashes


def test_cell_hashes_do_not_depend_on_other_rows():
    frame = read_table(mixed_table(ROW_COUNT, 3)).frame
    blocks = [hash_cells(block.get_columns()) for block in frame.iter_slices(90)]
    assert np.array_equal(np.hstack(blocks), hash_cells(frame.get_columns()))


def test_cell_hashes_do_not_depend_on_dtype():
    representations = [
        [1, 0, None],
        [1.0, -0.0, None],
        [True, False, None],
        ["1", "0.0", None],
        ["TRUE", "false", None],
    ]
    hashes = hash_cells([pl.Series(values) for values in representations])
    assert (hashes == hashes[0]).all()
    assert len(set(hashes[0])) == 3


def test_lookup_cost_does_not_grow_with_registry_size(monkeypatch):
    match_spy = Mock(wraps=match_tables)
    monkeypatch.setattr(lookup, "match_tables", match_spy)
    rng = np.random.default_rng(0)
    tables = [UNRELATED_TABLE_FACTORIES["grid"](30, rng) for _ in range(60)]
    known_subset = tables[0][:25]
    with open_transaction() as connection:
        for table in [*tables, known_subset]:
            match_spy.reset_mock()
            table_lookup = lookup.TableLookup(connection, *fingerprint_table(table))
            assert match_spy.call_count <= 8
            assert table_lookup.flags.any() == (table is known_subset)
            table_lookup.save_flags("table", table_lookup.flags | ROW_SEEN)


@pytest.mark.parametrize("digits", [1, 2, 3])
@pytest.mark.parametrize("is_classification", [False, True])
def test_all_rows_match_after_rounding(digits, is_classification):
    rng = np.random.default_rng(0)
    table, unrelated = (make_frame(3 * rng.normal(size=(ROW_COUNT, 4))) for _ in range(2))
    if is_classification:
        table["y"] = unrelated["y"] = table["y"] > 0
    rounded = table.round(digits)
    assert compute_recall(match_frames(table, rounded), rounded) == 1
    assert has_common_token(table, rounded)
    assert match_frames(unrelated, rounded) is None
