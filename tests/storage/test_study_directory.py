"""A disk failure raises a specific error, and leaves the previous study complete."""

import errno
import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from message_codes import raises_code
from samples import mixed_table

import unseen
from unseen.storage.atomic_write import write_output_file
from unseen.storage.schemas import STUDY_FORMAT
from unseen.storage.study_directory import StudyDirectory
from unseen.workflow import persistence

TABLE = mixed_table()
OLD_OPTIONS = {"target": "y", "models": ["polynomial"], "degrees": [1], "cv": 2}
NEW_OPTIONS = OLD_OPTIONS | {"models": ["ridge"], "drop": ["born"], "cv": 3}


@pytest.fixture
def study_path(tmp_path):
    unseen.select(TABLE, study=tmp_path / "s", **OLD_OPTIONS)
    return tmp_path / "s"


def read_files(directory):
    return {file.name: file.read_bytes() for file in directory.iterdir()}


def load_selected_family(study_path):
    study = unseen.load(study_path)
    assert np.isfinite(study.predict(TABLE)).all()
    return study.to_dict()["chosen"]["family"]


def replace_study(study_path):
    return unseen.select(TABLE, study=study_path, **NEW_OPTIONS)


@contextmanager
def limit_file_size(byte_count):
    resource = pytest.importorskip("resource")
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, hard_limit))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))


def test_study_is_complete_before_every_rename_and_unlink(study_path, tmp_path, monkeypatch):
    snapshots = []

    def add_snapshot(method):
        def call_after_snapshot(path, *args, **kwargs):
            if path.parent == study_path:
                snapshots.append(shutil.copytree(study_path, tmp_path / f"at-{len(snapshots)}"))
            return method(path, *args, **kwargs)

        return call_after_snapshot

    with monkeypatch.context() as patch:
        for name in ("replace", "unlink"):
            patch.setattr(Path, name, add_snapshot(getattr(Path, name)))
        replace_study(study_path)
    families = [load_selected_family(snapshot) for snapshot in snapshots]
    assert families == sorted(families)
    assert set(families) == {"polynomial", "ridge"}

    largest_snapshot = max(snapshots, key=lambda snapshot: len(read_files(snapshot)))
    replace_study(largest_snapshot)
    assert len(read_files(largest_snapshot)) == len(read_files(study_path))


@pytest.mark.parametrize("successful_write_count", range(4))
def test_full_disk_at_any_file_keeps_old_study(study_path, monkeypatch, successful_write_count):
    expected_files = read_files(study_path)
    remaining_writes = iter(range(successful_write_count))

    def sync_until_full(descriptor):
        if next(remaining_writes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", sync_until_full)
    with raises_code("study-disk-full", reason=os.strerror(errno.ENOSPC)):
        replace_study(study_path)
    assert read_files(study_path) == expected_files


def test_full_disk_during_search_keeps_old_study_and_checkpoint(study_path):
    options = OLD_OPTIONS | {"models": ["knn"], "cv": 5, "repeats": 20}
    with raises_code("study-disk-full"), limit_file_size(250_000):
        unseen.select(TABLE, study=study_path, **options)
    assert load_selected_family(study_path) == "polynomial"
    assert unseen.select(TABLE, study=study_path, **options).to_dict()["reused"] > 100


def test_write_output_file_is_atomic(tmp_path):
    file = tmp_path / "out.csv"
    file.write_text("mine")
    with pytest.raises(FileExistsError):
        write_output_file(file, b"new", overwrite=False)
    with pytest.raises(OSError) as raised, limit_file_size(1_000):
        write_output_file(file, bytes(5_000), overwrite=True)
    assert raised.value.errno == errno.EFBIG
    assert read_files(tmp_path) == {"out.csv": b"mine"}
    write_output_file(file, b"new", overwrite=True)
    assert read_files(tmp_path) == {"out.csv": b"new"}


def test_read_only_study_predicts_but_rejects_writes(study_path, monkeypatch):
    expected_files = read_files(study_path)
    original_open = os.open

    # File modes do not restrict root, which may be running the tests.
    def open_read_only(path, flags, *args, **kwargs):
        if Path(path).parent == study_path and flags & (os.O_WRONLY | os.O_RDWR):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS))
        return original_open(path, flags, *args, **kwargs)

    monkeypatch.setattr(os, "open", open_read_only)
    for write in (lambda: replace_study(study_path), unseen.load(study_path).test):
        with raises_code("study-not-writable", reason=os.strerror(errno.EROFS)):
            write()
    assert load_selected_family(study_path) == "polynomial"
    assert read_files(study_path) == expected_files


def test_lock_rejects_second_writer_but_not_reader(study_path):
    expected_files = read_files(study_path)
    with StudyDirectory(study_path).lock_for_writing():
        for write in (lambda: replace_study(study_path), unseen.load(study_path).test):
            with raises_code("study-locked"):
                write()
        assert load_selected_family(study_path) == "polynomial"
    assert read_files(study_path) == expected_files


def test_read_retries_if_study_is_replaced_concurrently(study_path, monkeypatch):
    original_read_bytes = Path.read_bytes

    def replace_after_reading_manifest(path):
        content = original_read_bytes(path)
        if path == study_path / "study.json":
            monkeypatch.setattr(Path, "read_bytes", original_read_bytes)
            replace_study(study_path)
        return content

    monkeypatch.setattr(Path, "read_bytes", replace_after_reading_manifest)
    assert load_selected_family(study_path) == "ridge"


def test_write_keeps_user_files(study_path):
    user_files = {"notes.txt": b"a", "rows.parquet": b"b", "report.html": b"c"}
    for name, content in user_files.items():
        (study_path / name).write_bytes(content)
    replace_study(study_path).test()
    assert user_files.items() <= read_files(study_path).items()


@pytest.mark.parametrize("pattern", ["study.json", "rows-*", "places-*", "folds-*"])
def test_load_names_the_corrupted_file(study_path, pattern):
    (file,) = study_path.glob(pattern)
    content = bytearray(file.read_bytes())
    is_manifest = pattern == "study.json"
    offset = content.index(b'"development"') + 2 if is_manifest else len(content) // 2
    content[offset] ^= 1
    truncated_code = "study-manifest-invalid" if is_manifest else "study-file-modified"
    for corrupted_content, expected_code in [
        (b"", truncated_code),
        (content[:offset], truncated_code),
        (content, "study-file-modified"),
        (None, "study-file-missing"),
    ]:
        if corrupted_content is None:
            file.unlink()
        else:
            file.write_bytes(corrupted_content)
        with raises_code("study-corrupted") as raised:
            unseen.load(study_path)
        reason = raised.value.values["reason"]
        assert (reason.code, reason.values["file"]) == (expected_code, file.name)
    replace_study(study_path)
    assert load_selected_family(study_path) == "ridge"


@pytest.mark.parametrize("text", ["[]", "{}", "null", '{"format": "one"}', "[" * 100_000], ids=len)
def test_load_rejects_unrelated_json(study_path, text):
    (study_path / "study.json").write_text(text)
    with raises_code("study-corrupted"):
        unseen.load(study_path)


def test_load_rejects_newer_format(study_path):
    (study_path / "study.json").write_text(json.dumps({"format": STUDY_FORMAT + 1}))
    with raises_code("study-format-too-new", format=STUDY_FORMAT + 1, max_format=STUDY_FORMAT):
        unseen.load(study_path)


def test_other_library_versions_refit_on_development_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(persistence, "MIN_CACHED_FIT_SECONDS", 0)
    study = unseen.select(TABLE, study=tmp_path, **OLD_OPTIONS)
    assert persistence.load_state(StudyDirectory(tmp_path), ()).fitted_pipeline is not None
    manifest = json.loads((tmp_path / "study.json").read_text())
    manifest["versions"]["scikit-learn"] = "1.2.0"
    (tmp_path / "study.json").write_text(json.dumps(manifest, indent=1, sort_keys=True))
    assert persistence.load_state(StudyDirectory(tmp_path), ()).fitted_pipeline is None
    assert np.array_equal(unseen.load(tmp_path).predict(TABLE), study.predict(TABLE))
