"""Generators of tables with one injected leak each, and of tables with none.

Each generator takes a random generator and a row count. The target is "y", and no column name
gives a hint.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass
class LeakyTable:
    table: pd.DataFrame
    code: str
    """The expected finding code."""
    columns: tuple[str, ...] = ()
    """The columns that the finding must name."""
    group_codes: np.ndarray | None = None
    """Rows with equal codes must be in the same subset."""


def make_clean_table(rng, row_count, is_classification=False, column_count=None):
    column_count = column_count or int(rng.integers(4, 10))
    X = rng.normal(size=(row_count, column_count))
    signal = X[:, :3] @ rng.uniform(0.5, 1.2, 3) + 0.5 * np.sin(2 * X[:, 0])
    y = signal + rng.uniform(0.5, 1.5) * rng.normal(size=row_count)
    X = X * rng.uniform(1, 20, column_count) + rng.uniform(0, 100, column_count)
    table = pd.DataFrame(X.round(4)).add_prefix("f")
    return _assign_target(table, y, is_classification)


def _assign_target(table, y, is_classification):
    if is_classification:
        y = np.where(y > np.quantile(y, 0.6), "yes", "no")
    return table.assign(y=y)


def _make_table_of_random_task(rng, row_count, column_count=None):
    return make_clean_table(rng, row_count, rng.random() < 0.5, column_count)


def _is_regression(table):
    return table["y"].dtype == float


def _append_duplicates(rng, table):
    """Return the extended table, and the index of each row's original."""
    row_count = len(table)
    duplicate_count = int(rng.choice([3, row_count // 20, row_count // 3]))
    originals = np.r_[np.arange(row_count), rng.choice(row_count, duplicate_count, replace=False)]
    return table.iloc[originals].reset_index(drop=True), originals


def make_duplicates(rng, row_count):
    table, originals = _append_duplicates(rng, _make_table_of_random_task(rng, row_count))
    return LeakyTable(table, "duplicate-rows", group_codes=originals)


def make_duplicates_with_unique_ids(rng, row_count):
    table, originals = _append_duplicates(rng, _make_table_of_random_task(rng, row_count))
    ids = rng.permutation(len(table)) + int(rng.choice([0, 1, 5000]))
    table["k"] = ids if rng.random() < 0.5 else [f"r{number:x}" for number in ids]
    return LeakyTable(table, "duplicate-rows", group_codes=originals)


def make_jittered_duplicates(rng, row_count):
    table, originals = _append_duplicates(rng, _make_table_of_random_task(rng, row_count))
    noise_scale = rng.choice([1e-4, 1e-3, 1e-2])
    for name in table.columns[:-1]:
        noise = rng.normal(size=len(table) - row_count)
        table.loc[row_count:, name] += noise_scale * table[name].std() * noise
    return LeakyTable(table, "near-duplicates", group_codes=originals)


def make_edited_duplicates(rng, row_count):
    table = _make_table_of_random_task(rng, row_count, column_count=6)
    table, originals = _append_duplicates(rng, table)
    table.loc[row_count:, "f4"] = rng.choice(table["f4"], len(table) - row_count) + 0.5
    return LeakyTable(table, "near-duplicates", group_codes=originals)


def _make_table_with_group_effect(rng, row_count):
    group_count = max(int(row_count // rng.choice([3, 5, 10, 30])), 25)
    if rng.random() < 0.5:
        groups = rng.integers(0, group_count, row_count)
    else:
        groups = np.arange(row_count) % group_count
    table = make_clean_table(rng, row_count)
    effects = rng.uniform(0.7, 2) * table["y"].std() * rng.normal(size=group_count)
    return _assign_target(table, table["y"] + effects[groups], rng.random() < 0.3), groups


def make_groups_with_text_id(rng, row_count):
    table, groups = _make_table_with_group_effect(rng, row_count)
    ids = [f"s{group}" for group in groups]
    return LeakyTable(table.assign(k=ids), "hidden-group", ("k",), groups)


def make_groups_with_numeric_id(rng, row_count):
    table, groups = _make_table_with_group_effect(rng, row_count)
    ids = groups + 1 if rng.random() < 0.5 else rng.permutation(10 * row_count)[groups] + 10_000
    return LeakyTable(table.assign(k=ids), "hidden-group", ("k",), groups)


def make_groups_with_attributes(rng, row_count):
    table, groups = _make_table_with_group_effect(rng, row_count)
    group_count = groups.max() + 1
    table["k"] = rng.integers(20, 80, group_count)[groups]
    table["m"] = rng.choice(["a", "b"], group_count)[groups]
    table["n"] = rng.normal(170, 10, group_count).round(rng.integers(0, 2))[groups]
    return LeakyTable(table, "hidden-group", group_codes=groups)


def make_clustered_groups(rng, row_count):
    group_count = max(row_count // int(rng.choice([5, 10, 25])), 25)
    column_count = int(rng.integers(6, 12))
    groups = np.arange(row_count) % group_count
    centers = rng.normal(size=(group_count, column_count))
    X = centers[groups] + rng.uniform(0.02, 0.1) * rng.normal(size=(row_count, column_count))
    y = X[:, 0] + rng.normal(size=group_count)[groups] + 0.5 * rng.normal(size=row_count)
    table = pd.DataFrame(X).add_prefix("f").assign(y=y)
    return LeakyTable(table, "hidden-group", group_codes=groups)


def _make_table_with_drift(rng, row_count):
    table = make_clean_table(rng, row_count)
    trend = np.linspace(-1.7, 1.7, row_count)
    random_walk = np.cumsum(rng.normal(size=row_count))
    feature = (table["f0"] - table["f0"].mean()) / table["f0"].std()
    drifts = [trend, random_walk / random_walk.std(), np.sign(trend - 0.3), trend * feature]
    y = table["y"] + rng.uniform(0.5, 1.5) * table["y"].std() * drifts[rng.integers(4)]
    return _assign_target(table, y, rng.random() < 0.3)


def make_drift_along_date(rng, row_count):
    day_offsets = np.arange(row_count) // rng.choice([1, 5])
    dates = pd.Timestamp("2015-01-01") + pd.to_timedelta(day_offsets, "D")
    if rng.random() < 0.5:
        dates = dates.strftime(str(rng.choice(["%Y-%m-%d", "%d %b %Y"])))
    return LeakyTable(_make_table_with_drift(rng, row_count).assign(k=dates), "time-order", ("k",))


def make_drift_along_counter(rng, row_count):
    counter = np.arange(row_count) + rng.choice([0, 1, 700])
    table = _make_table_with_drift(rng, row_count).assign(k=counter)
    return LeakyTable(table, "time-order", ("k",))


def make_identifier(rng, row_count):
    table = _make_table_of_random_task(rng, row_count).sort_values("y", ignore_index=True)
    ids = np.cumsum(rng.integers(1, rng.choice([2, 3]), row_count)) + rng.choice([0, 9000])
    table["k"] = ids if rng.random() < 0.7 else [f"r{number}" for number in ids]
    return LeakyTable(table, "identifier", ("k",))


def make_target_copy(rng, row_count):
    table = _make_table_of_random_task(rng, row_count)
    y = table["y"]
    if _is_regression(table):
        leak = y + rng.choice([0, 0.01, 0.05]) * y.std() * rng.normal(size=row_count)
    else:
        is_flipped = rng.random(row_count) < rng.choice([0, 0.02])
        leak = ((y == "yes") ^ is_flipped).astype(int)
    return LeakyTable(table.assign(k=leak), "target-leak", ("k",))


def make_target_transform(rng, row_count):
    table = make_clean_table(rng, row_count)
    y = table["y"]
    leaks = [np.exp(y), 3 - 2 * y, y**3, np.log(y - y.min() + 1), y.round(1), np.tanh(y / 4)]
    return LeakyTable(table.assign(k=leaks[rng.integers(len(leaks))]), "target-leak", ("k",))


def make_binned_target(rng, row_count):
    table = make_clean_table(rng, row_count)
    bin_edges = np.quantile(table["y"], np.sort(rng.uniform(0.15, 0.85, rng.integers(1, 4))))
    if rng.random() < 0.5:
        table = _assign_target(table.assign(k=table["y"]), table["y"], is_classification=True)
    else:
        table["k"] = np.array(list("qdxa"))[np.searchsorted(bin_edges, table["y"])]
    return LeakyTable(table, "target-leak", ("k",))


def make_leaking_missingness(rng, row_count):
    table = _make_table_of_random_task(rng, row_count)
    y = table["y"]
    is_flipped = rng.random(row_count) < rng.choice([0, 0.02])
    is_observed = y > y.median() if _is_regression(table) else (y == "yes") ^ is_flipped
    leak = np.where(is_observed, rng.normal(size=row_count), np.nan)
    return LeakyTable(table.assign(k=leak), "target-leak", ("k",))


def make_target_formula(rng, row_count):
    table = make_clean_table(rng, row_count)
    y = table["y"] - table["y"].min() + 1
    m, n = rng.uniform(1, rng.choice([3, 30]), (2, row_count))
    two_column_leaks = [y - m, y + m, y / m, y * m, y * m / 100]
    three_column_leaks = [y - m - n, y + m - n, y / (m * n), y * m / n, (y - n) / m, y / n - m]
    leaks = [*two_column_leaks, *three_column_leaks]
    index = rng.integers(len(leaks))
    table = table.assign(y=y, k=leaks[index], m=m, n=n).round(int(rng.choice([6, 12])))
    columns = ("k", "m") if index < len(two_column_leaks) else ("k", "m", "n")
    return LeakyTable(table, "target-leak", columns)


def make_strong_predictor(rng, row_count):
    table = make_clean_table(rng, row_count)
    noise = rng.uniform(0.18, 0.3) * table["y"].std() * rng.normal(size=row_count)
    return LeakyTable(table.assign(k=table["y"] + noise), "strong-predictor", ("k",))


def make_scaled_features(rng, row_count):
    table = _make_table_of_random_task(rng, row_count)
    X = table.iloc[:, :-1]
    scaled_versions = [
        (X - X.mean()) / X.std(),
        (X - X.mean()) / X.std(ddof=0),
        (X - X.min()) / (X.max() - X.min()),
    ]
    table[X.columns] = scaled_versions[rng.integers(3)].round(int(rng.choice([5, 12])))
    return LeakyTable(table, "pre-scaled")


def make_imputed_feature(rng, row_count):
    table = _make_table_of_random_task(rng, row_count)
    column = table["f1"].mask(rng.random(row_count) < rng.uniform(0.05, 0.3))
    fill_values = [column.mean(), column.median()]
    if not _is_regression(table):
        fill_values.append(column.groupby(table["y"]).transform("mean"))
    imputed_column = column.fillna(fill_values[rng.integers(len(fill_values))])
    return LeakyTable(table.assign(f1=imputed_column), "pre-imputed", ("f1",))


def make_oversampled_class(rng, row_count):
    """The synthetic rows come last."""
    table = make_clean_table(rng, row_count)
    is_minority = table["y"] > table["y"].quantile(rng.uniform(0.7, 0.9))
    minority = table[is_minority].iloc[:, :-1].to_numpy()
    synthetic_count = row_count - 2 * len(minority)
    parents = rng.integers(0, len(minority), synthetic_count)
    synthetic = minority[parents]
    if rng.random() < 0.8:  # SMOTE rather than duplication.
        squared_distances = ((minority[:, None] - minority) ** 2).sum(axis=2)
        neighbors = np.argsort(squared_distances, axis=1)[:, 1:6]
        endpoints = minority[neighbors[parents, rng.integers(0, 5, synthetic_count)]]
        synthetic = synthetic + rng.random((synthetic_count, 1)) * (endpoints - synthetic)
    synthetic_rows = pd.DataFrame(synthetic, columns=table.columns[:-1]).assign(y=1)
    table = pd.concat([table.assign(y=is_minority.astype(int)), synthetic_rows], ignore_index=True)
    return LeakyTable(table, "oversampled")


def make_pure_noise(rng, row_count):
    table = pd.DataFrame(rng.normal(size=(row_count, rng.choice([2, 3, 8, 40])))).add_prefix("f")
    return _assign_target(table, rng.normal(size=row_count), rng.random() < 0.5)


def make_binned_numbers(rng, row_count):
    table = make_clean_table(rng, row_count)
    age = rng.integers(18, rng.choice([45, 80]), row_count)
    hour = rng.integers(0, 24, row_count)
    dose = (rng.lognormal(size=row_count) * 10).round()
    smooth_effects = ((age - 40) / 15) ** 2 + 2 * np.sin(hour / 24 * 2 * np.pi) + np.log1p(dose)
    y = table["y"] + rng.uniform(0.5, 3) * (smooth_effects + (age > 30) * hour / 12)
    table = table.round(rng.choice([0, 1])).assign(k=age, m=hour, n=dose, o=age // 10)
    return _assign_target(table, y, rng.random() < 0.3)


def make_correlated_counts(rng, row_count):
    latent = rng.normal(size=row_count)
    X = (latent[:, None] * 8 + rng.normal(size=(row_count, 4)) * rng.uniform(0.5, 4) + 50).round()
    y = latent**2 + (X[:, 0] - X[:, 1]) * latent / 4 + rng.normal(size=row_count)
    return _assign_target(pd.DataFrame(X).add_prefix("f"), y, rng.random() < 0.3)


def make_ordinary_categories(rng, row_count):
    table = make_clean_table(rng, row_count)
    y = table["y"].to_numpy()
    for name in "kmn":
        level_count = int(rng.integers(2, 16))
        codes = rng.integers(0, level_count, row_count)
        table[name] = codes if rng.random() < 0.3 else [f"c{code}" for code in codes]
        y = y + rng.uniform(0, 2) * rng.normal(size=level_count)[codes]
    return _assign_target(table, y, rng.random() < 0.3)


def make_few_discrete_columns(rng, row_count):
    X = rng.integers(0, rng.integers(2, 7), (row_count, rng.integers(2, 6)))
    y = X.sum(axis=1) + 2 * rng.normal(size=row_count)
    return _assign_target(pd.DataFrame(X).add_prefix("f"), y, rng.random() < 0.5)


def make_sorted_table(rng, row_count):
    generators = [_make_table_of_random_task, make_ordinary_categories, make_binned_numbers]
    table = generators[rng.integers(3)](rng, row_count)
    sort_keys = [["y"], ["y"], [table.columns[-2]], [table.columns[-1], "y"], ["f0"]]
    sort_key = sort_keys[rng.integers(5)]
    table = table.sort_values(sort_key, ascending=bool(rng.integers(2)), ignore_index=True)
    return table.assign(row=np.arange(row_count) + 1)


def make_dates_without_drift(rng, row_count):
    offsets = pd.to_timedelta(rng.integers(0, rng.choice([60, 3000]), row_count), "D")
    table = _make_table_of_random_task(rng, row_count)
    return table.assign(k=pd.Timestamp("2012-01-01") + offsets, row=np.arange(row_count))


def make_birth_dates(rng, row_count):
    table = make_clean_table(rng, row_count)
    days = rng.integers(0, 60 * 365, row_count)
    birth_dates = pd.Timestamp("1940-01-01") + pd.to_timedelta(days, "D")
    return table.assign(k=birth_dates, y=table["y"] + (days / 8000) ** 2)


def make_dominant_cause(rng, row_count):
    table = make_clean_table(rng, row_count)
    cause = rng.normal(size=row_count) if rng.random() < 0.5 else rng.integers(0, 2, row_count) * 2
    return table.assign(k=cause, y=table["y"] + rng.uniform(2, 25) * cause)


def make_skewed_with_missing(rng, row_count):
    shape = (row_count, 5)
    X = rng.lognormal(0, 1.5, shape) * (rng.random(shape) < rng.uniform(0.3, 1))
    y = np.log1p(X).sum(axis=1) + rng.standard_t(3, row_count)
    table = pd.DataFrame(X.round(2)).add_prefix("f").mask(rng.random(shape) < 0.1)
    return _assign_target(table, y, rng.random() < 0.5)


# Each generator maps to its seed in benchmarks/leaks_audit.py, on which the documented detection
# rates depend.
GROUPED_GENERATORS = {
    make_duplicates: 0xD97FD39C,
    make_duplicates_with_unique_ids: 0x3ECA26CA,
    make_jittered_duplicates: 0x46A62B8D,
    make_edited_duplicates: 0xB31CC6EA,
    make_groups_with_text_id: 0x1D671505,
    make_groups_with_numeric_id: 0xCC5C6CCE,
    make_groups_with_attributes: 0x75B34088,
    make_clustered_groups: 0x8CB8272B,
}
LEAKY_GENERATORS = GROUPED_GENERATORS | {
    make_drift_along_date: 0x8C87E5FB,
    make_drift_along_counter: 0x9FF817FA,
    make_identifier: 0xB61E69CE,
    make_target_copy: 0x553E0389,
    make_target_transform: 0xADDBEA0A,
    make_binned_target: 0x63CE480B,
    make_leaking_missingness: 0xBEDE0CDD,
    make_target_formula: 0x67315881,
    make_strong_predictor: 0xA23EFB89,
    make_scaled_features: 0x72E44BD0,
    make_imputed_feature: 0x93B68082,
    make_oversampled_class: 0xAC507905,
}
CLEAN_GENERATORS = {
    make_pure_noise: 0x5E5F45CD,
    make_binned_numbers: 0xA61A0BAC,
    make_correlated_counts: 0x35A16BED,
    make_ordinary_categories: 0x359B8F51,
    make_few_discrete_columns: 0x142C398A,
    make_sorted_table: 0x879731C2,
    make_dates_without_drift: 0x01B3C5F3,
    make_birth_dates: 0x90554335,
    make_dominant_cause: 0x627D66D0,
    make_skewed_with_missing: 0xA70201E3,
}


def is_leak_reported(findings, leaky_table):
    return any(
        finding["code"] == leaky_table.code and set(leaky_table.columns) <= set(finding["columns"])
        for finding in findings
    )


def has_disruptive_finding(findings):
    """Return whether `select` would stop, or would not split at random."""
    informational_codes = {"identifier", "strong-predictor", "pre-scaled", "pre-imputed"}
    return any(finding["code"] not in informational_codes for finding in findings)
