"""Stores the predictions of each completed fit, so that an interrupted run can resume."""

import hashlib
import json
import sys
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from threading import Lock, local
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.exceptions import ConvergenceWarning

from unseen._typing import FloatArray
from unseen.data.splitting import Fold, Folds
from unseen.evaluation.candidate import Candidate, OutOfFoldPredictions
from unseen.evaluation.dataset import Dataset
from unseen.messages import Message
from unseen.search.families import UserEstimatorFamily
from unseen.search.family_resolution import get_requested_families
from unseen.storage.code_digest import compute_code_digest
from unseen.storage.journal import Journal
from unseen.storage.model_cache import get_library_versions
from unseen.storage.serialization import iter_qualified_names, serialize_estimator
from unseen.storage.study_directory import StudyDirectory
from unseen.workflow.config import SelectionConfig

# A batch is stored if computing it took this long, and ten times as long as a slow disk's write.
MIN_BATCH_SECONDS = 0.2
MIN_BATCH_SECONDS_PER_BYTE = 10 / 500e6

# Whether it is a ConvergenceWarning, and its text.
type _RecordedWarning = tuple[bool, str]


@contextmanager
def open_checkpoint(
    directory: StudyDirectory | None, config: SelectionConfig
) -> Iterator[JournalCache | None]:
    """Lock `directory` for one run, and yield its cache, which is deleted if the run succeeds."""
    if directory is None:
        yield None
        return
    for family in get_requested_families(config.models):
        if isinstance(family, UserEstimatorFamily):
            serialize_estimator(family.estimators)  # Fail before the search, not after it.
    with directory.lock_for_writing():
        with closing(Journal(directory.journal_path)) as journal, warnings.catch_warnings():
            try:
                yield JournalCache(journal)
            except KeyboardInterrupt as interrupt:
                interrupt.add_note(Message("study-resumable", path=str(directory.path)))
                raise
        directory.journal_path.unlink(missing_ok=True)


class _CacheEntry(NamedTuple):
    metadata: dict[str, Any]
    arrays: list[np.ndarray]


class JournalCache:
    """A `PredictionCache` that is backed by a journal.

    The key of an entry covers the dataset, the fold, the candidate, its code and the library
    versions.
    """

    def __init__(self, journal: Journal):
        self._journal = journal
        self._warnings = _WarningRecorder()
        self._reused_fit_counts: dict[bytes, int] = {}
        self._get_code_digest = cache(_hash_code)
        self._get_frame_digest = _DigestMemo(_hash_frame)
        self._get_array_digest = _DigestMemo(_hash_array)
        self._get_dataset_digest = _DigestMemo(self._hash_dataset)
        self._get_candidate_digest = _DigestMemo(self._hash_candidate)

    @property
    def reused_fit_count(self) -> int:
        """The number of fits, of one candidate on one fold, that were loaded from the journal."""
        return sum(self._reused_fit_counts.values())

    def load_predictions(
        self, dataset: Dataset, candidate: Candidate, fold: Fold
    ) -> FloatArray | None:
        """Return the predictions of an earlier run, if any, and start recording warnings."""
        self._warnings.start_recording()
        entry = self._read_entry(self._make_key(dataset, [candidate], fold), fit_count=1)
        return None if entry is None else entry.arrays[0]

    def store_predictions(
        self, dataset: Dataset, candidate: Candidate, fold: Fold, predictions: FloatArray
    ) -> None:
        """Store `predictions` with the warnings of this thread since `load_predictions`."""
        self._write_entry(self._make_key(dataset, [candidate], fold), {}, [predictions])

    def get_or_compute_batch(
        self,
        compute: Callable[[], OutOfFoldPredictions],
        dataset: Dataset,
        candidates: Sequence[Candidate],
        folds: Folds,
    ) -> OutOfFoldPredictions:
        """Cache, as one entry, candidates that share their computation and finish together."""

        def make_key() -> bytes:  # Deferred, because most batches are too fast to be stored.
            return self._make_key(dataset, candidates, list(folds.to_arrays().values()))

        self._warnings.start_recording()
        fit_count = len(candidates) * len(folds)
        if len(self._journal) and (entry := self._read_entry(make_key(), fit_count)):
            validation, training, training_rows = entry.arrays
            routes = entry.metadata["routes"]
            failures = dict(entry.metadata["failures"])
            return OutOfFoldPredictions(validation, training, training_rows, routes, failures)
        start_time = perf_counter()
        result = compute()
        elapsed_seconds = perf_counter() - start_time
        arrays = [result.validation, result.training, result.training_rows]
        byte_count = sum(array.nbytes for array in arrays)
        if elapsed_seconds > max(MIN_BATCH_SECONDS, byte_count * MIN_BATCH_SECONDS_PER_BYTE):
            metadata = {"routes": result.routes, "failures": list(result.failures.items())}
            self._write_entry(make_key(), metadata, arrays)
        return result

    def get_or_compute_arrays(
        self, table_digest: str, task_key: bytes, compute: Callable[[], list[np.ndarray]]
    ) -> list[np.ndarray]:
        """Cache the result of one pass over a streamed table, which counts as one fit."""
        key = _hash_chunks(repr([get_library_versions(), table_digest]).encode(), task_key)
        if entry := self._read_entry(key, fit_count=1):
            return entry.arrays
        arrays = compute()
        self._write_entry(key, {}, arrays)
        return arrays

    def _write_entry(
        self, key: bytes, metadata: dict[str, Any], arrays: Sequence[np.ndarray]
    ) -> None:
        """Write one line of JSON, followed by the bytes of `arrays`."""
        layouts = [(array.dtype.str, array.shape) for array in arrays]
        header = json.dumps(metadata | {"arrays": layouts, "warnings": self._warnings.pop_all()})
        self._journal.put(key, f"{header}\n".encode(), *map(_view_bytes, arrays))

    def _read_entry(self, key: bytes, fit_count: int) -> _CacheEntry | None:
        content = self._journal.get(key)
        if content is None:
            return None
        offset = content.index(b"\n") + 1
        metadata = json.loads(content[:offset])
        arrays = []
        for dtype, shape in metadata["arrays"]:
            values = np.frombuffer(content, dtype, count=int(np.prod(shape)), offset=offset)
            arrays.append(values.reshape(shape).copy())
            offset += values.nbytes
        self._warnings.replay(metadata["warnings"])
        self._reused_fit_counts[key] = fit_count
        return _CacheEntry(metadata, arrays)

    def _make_key(
        self, dataset: Dataset, candidates: Sequence[Candidate], fold_arrays: Sequence[np.ndarray]
    ) -> bytes:
        return _hash_chunks(
            self._get_dataset_digest(dataset),
            *map(self._get_candidate_digest, candidates),
            *map(self._get_array_digest, fold_arrays),
        )

    def _hash_dataset(self, dataset: Dataset) -> bytes:
        classes = None if dataset.classes is None else dataset.classes.tolist()
        metadata = repr([get_library_versions(), dataset.columns.kinds, classes]).encode()
        arrays = (dataset.y, dataset.sample_weight, dataset.groups, dataset.timestamps)
        digests = [b"None" if array is None else self._get_array_digest(array) for array in arrays]
        return _hash_chunks(metadata, self._get_frame_digest(dataset.frame), *digests)

    def _hash_candidate(self, candidate: Candidate) -> bytes:
        recipe = serialize_estimator([candidate.columns, candidate.steps])
        code_digests = map(self._get_code_digest, iter_qualified_names(recipe))
        return _hash_chunks(json.dumps([recipe, *code_digests]).encode())


class _DigestMemo[Value]:
    """Computes a digest once for each object, by identity, without keeping the object alive."""

    def __init__(self, compute_digest: Callable[[Value], bytes]):
        self._compute_digest = compute_digest
        self._entries: dict[int, tuple[bytes, weakref.ref[Value]]] = {}

    def __call__(self, value: Value) -> bytes:
        entries = self._entries
        key = id(value)
        if key not in entries:
            digest = self._compute_digest(value)
            entries[key] = digest, weakref.ref(value, lambda _: entries.pop(key, None))
        return entries[key][0]


class _WarningRecorder:
    """Records each thread's warnings. They are part of a fit's result: the record counts them."""

    def __init__(self) -> None:
        self._thread_state = local()
        self._lock = Lock()

    def start_recording(self) -> None:
        """Record until the enclosing `warnings.catch_warnings` block ends."""
        self._thread_state.recorded = []
        with self._lock:
            if warnings.showwarning != self._record_warning:
                self._show_warning = warnings.showwarning
                warnings.showwarning = self._record_warning

    def pop_all(self) -> list[_RecordedWarning]:
        recorded = getattr(self._thread_state, "recorded", [])
        self._thread_state.recorded = []
        return recorded

    def replay(self, recorded: list[_RecordedWarning]) -> None:
        for is_convergence, text in recorded:
            warnings.warn(text, ConvergenceWarning if is_convergence else UserWarning, stacklevel=1)
        self.pop_all()

    def _record_warning(
        self, message: Warning | str, category: type[Warning], *location: Any, **_: Any
    ) -> None:
        recorded = getattr(self._thread_state, "recorded", [])
        recorded.append((issubclass(category, ConvergenceWarning), str(message)))
        self._show_warning(message, category, *location)


def _hash_code(qualified_name: str) -> str:
    module_name, _, attribute = qualified_name.rpartition(".")
    return compute_code_digest(getattr(sys.modules[module_name], attribute))


def _hash_frame(frame: pl.DataFrame) -> bytes:
    column_digests = (_hash_array(column.hash(0).to_numpy()) for column in frame)
    return _hash_chunks(repr(frame.schema).encode(), *column_digests)


def _hash_array(array: np.ndarray) -> bytes:
    return _hash_chunks(f"{array.dtype} {array.shape}".encode(), _view_bytes(array))


def _view_bytes(array: np.ndarray) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _hash_chunks(*chunks: bytes | memoryview) -> bytes:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.digest()
