import numpy as np
import pandas as pd
from data.splitting.split_helpers import (
    assert_valid_folds,
    get_validation_sizes,
    make_class_constraints,
)

from unseen.data.splitting import SplitConstraints, find_duplicate_rows, make_folds, partition_rows


def encode_column(column):
    return pd.factorize(column, sort=True, use_na_sentinel=False)[0]


def find_frame_duplicates(frame):
    return find_duplicate_rows([encode_column(frame[name]) * 1.0 for name in frame])


def test_mammography_folds_are_balanced_despite_frequent_row(public_data):
    frame = pd.read_csv(public_data / "mammography.csv", header=None)
    duplicates = find_frame_duplicates(frame)
    assert duplicates.duplicate_count + duplicates.coincidental_count == 3334
    assert duplicates.coincidental_count >= 3321
    constraints = make_class_constraints(encode_column(frame[6]), duplicate_codes=duplicates.codes)
    folds = make_folds(constraints)
    assert np.ptp(get_validation_sizes(folds)) <= 1
    assert np.ptp([constraints.target[fold.validation_indices].sum() for fold in folds]) <= 1


def test_wine_duplicates_stay_together(public_data):
    frame = pd.read_csv(public_data / "winequality-red.csv", sep=";")
    duplicates = find_frame_duplicates(frame)
    assert (duplicates.duplicate_count, duplicates.coincidental_count) == (240, 0)
    constraints = make_class_constraints(
        encode_column(frame["quality"]), duplicate_codes=duplicates.codes
    )
    folds = make_folds(constraints)
    assert_valid_folds(constraints, folds)
    assert np.ptp(get_validation_sizes(folds)) <= 1
    assert np.bincount(partition_rows(constraints, [0.8, 0.2], 0)).tolist() == [1279, 320]


def test_parkinsons_splits_respect_subject_and_time(public_data):
    frame = pd.read_csv(public_data / "parkinsons_updrs.csv")
    fields = {"target": frame["total_UPDRS"].to_numpy(), "groups": encode_column(frame["subject#"])}
    constraints = SplitConstraints(len(frame), **fields)
    folds = make_folds(constraints)
    assert_valid_folds(constraints, folds)
    assert np.ptp(get_validation_sizes(folds)) <= 0.05 * len(frame) / 10
    assert abs(partition_rows(constraints, [0.8, 0.2], 0).sum() - 1175) <= 2
    temporal_constraints = SplitConstraints(
        len(frame), timestamps=frame["test_time"].to_numpy(), gap=7, **fields
    )
    assert_valid_folds(temporal_constraints, make_folds(temporal_constraints))
    sizes = np.bincount(partition_rows(temporal_constraints, [0.8, 0.2], 0) + 1)
    assert sizes[0] < len(frame) / 2
    assert abs(sizes[2] / sizes[1:].sum() - 0.2) < 0.01


def test_bike_hours_are_cut_between_days(public_data):
    days = encode_column(pd.read_csv(public_data / "hour.csv")["dteday"]) * 1.0
    constraints = SplitConstraints(len(days), timestamps=days, gap=7)
    folds = make_folds(constraints, 10)
    assert_valid_folds(constraints, folds)
    assert np.ptp(get_validation_sizes(folds)) <= 2 * 24


def test_titanic_ticket_groups_stay_together(public_data):
    frame = pd.read_csv(public_data / "titanic3.csv")
    constraints = make_class_constraints(
        encode_column(frame["survived"]), groups=encode_column(frame["ticket"])
    )
    folds = make_folds(constraints)
    assert_valid_folds(constraints, folds)
    assert np.ptp(get_validation_sizes(folds)) <= 1
    assert np.ptp([constraints.target[fold.validation_indices].sum() for fold in folds]) <= 2
