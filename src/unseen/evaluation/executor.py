"""Run tasks on all cores, without oversubscription by the thread pools of BLAS and OpenMP."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from unseen._typing import FloatArray
from unseen.data.splitting import Fold, Folds
from unseen.evaluation.candidate import Candidate, OutOfFoldPredictions
from unseen.evaluation.cluster import Cluster
from unseen.evaluation.dataset import Dataset

type ProgressCallback = Callable[[str, float], None]
"""Receives the name of the running stage and its completed fraction."""


class PredictionCache(Protocol):
    """Results that outlive a run, so that an interrupted run does not compute them again."""

    @property
    def reused_fit_count(self) -> int:
        """The number of fits, each of one candidate on one fold, loaded from an earlier run."""

    def load_predictions(
        self, dataset: Dataset, candidate: Candidate, fold: Fold
    ) -> FloatArray | None:
        """Return the stored predictions of `candidate` on `fold`, if any."""

    def store_predictions(
        self, dataset: Dataset, candidate: Candidate, fold: Fold, predictions: FloatArray, /
    ) -> None:
        """Store the predictions of `candidate` on `fold`."""

    def get_or_compute_batch(
        self,
        compute: Callable[[], OutOfFoldPredictions],
        dataset: Dataset,
        candidates: Sequence[Candidate],
        folds: Folds,
        /,
    ) -> OutOfFoldPredictions:
        """Cache a batch whose fits all come from one computation, and so finish together."""

    def get_or_compute_arrays(
        self, table_digest: str, task_key: bytes, compute: Callable[[], list[np.ndarray]], /
    ) -> list[np.ndarray]:
        """Cache one pass over a streamed table, which counts as one fit."""


@dataclass(frozen=True)
class Executor:
    """Where and how the tasks of a cross-validation run.

    Parameters
    ----------
    n_jobs : int, optional
        The number of local threads. By default, one per core.
    on_progress : callable
        Receives the completed fraction after each task. It may raise to cancel the rest.
    cache : PredictionCache, optional
    cluster : Cluster, optional
        Remote workers that run the fits in place of the local threads.
    return_train_predictions : bool, default=True
        False if the training error is already known or is not needed.
    """

    n_jobs: int | None = None
    on_progress: Callable[[float], None] = lambda fraction: None
    cache: PredictionCache | None = None
    cluster: Cluster | None = None
    return_train_predictions: bool = True

    @property
    def worker_count(self) -> int:
        """The number of local threads."""
        return self.n_jobs or _get_core_count()

    @property
    def slot_count(self) -> int:
        """The number of tasks that run concurrently."""
        return self.cluster.slot_count if self.cluster else self.worker_count

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        """Apply `function` to `items` in parallel, and return the results in order.

        Threads are used rather than processes: the learners release the GIL, and start-up is free.
        """
        pool_size = min(self.slot_count, len(items))
        threads_per_task = max(1, self.worker_count // pool_size)

        def run_task(item: Item) -> Result:
            # The OpenMP limit is per thread, whereas the BLAS limit is per process.
            with _get_threadpool_controller().limit(limits=threads_per_task, user_api="openmp"):
                return function(item)

        results: list[Result] = []
        pool = ThreadPoolExecutor(pool_size)
        try:
            with limit_threads(threads_per_task):
                for result in pool.map(run_task, items):
                    results.append(result)
                    self.on_progress(len(results) / len(items))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return results


@contextmanager
def limit_threads(thread_count: int) -> Iterator[None]:
    """Limit BLAS and OpenMP to `thread_count` threads within the block."""
    with _get_threadpool_controller().limit(limits=thread_count):
        yield


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def _get_core_count() -> int:
    return cpu_count()
