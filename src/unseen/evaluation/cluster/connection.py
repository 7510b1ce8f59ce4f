"""A validated Dask client that sends each shared object to the cluster once."""

import operator
import pickle
import pkgutil
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module, metadata
from threading import Lock
from time import monotonic
from typing import Any

lazy import cloudpickle
lazy import dask.config
lazy from distributed import Client, KilledWorker
lazy from distributed.comm import CommClosedError

from unseen._version import __version__
from unseen.exceptions import InputError, UnseenError

CONNECT_TIMEOUT_SECONDS = 4
FIRST_WORKER_TIMEOUT_SECONDS = 8
_POLL_INTERVAL_SECONDS = 2
_NO_WORKERS_TIMEOUT_SECONDS = 60
# The libraries whose versions can change what a worker computes.
_COMPARED_LIBRARIES = ("scikit-learn", "numpy", "scipy", "lightgbm", "polars", "pyarrow")
_TASK_RUNNER_NAME = "unseen.evaluation.cluster.tasks:run_task"


class Cluster:
    """A thread-safe handle on a Dask client, created by `connect_cluster`.

    Attributes
    ----------
    slot_count : int
        The total number of worker threads.
    """

    def __init__(self, client: Any):
        self._client = client
        self._lock = Lock()
        # By object ID. Holding the object prevents its ID from being reused.
        self._shared_objects: dict[int, tuple[Any, Any]] = {}
        self._running_futures: set[Any] = set()
        self.slot_count: int = sum(client.nthreads().values())
        # Resolved by name, so that the scheduler, which deserializes every task, needs only Dask.
        self._task_runner = client.submit(pkgutil.resolve_name, _TASK_RUNNER_NAME, pure=False)

    def call_on_worker[Result](
        self, function: Callable[..., Result], shared: Any, *arguments: Any
    ) -> Result:
        """Return `function(shared, *arguments)`, computed on a worker.

        Each `shared` object is sent only once. The worker's warnings are issued again here.
        """
        try:
            pickled_call = cloudpickle.dumps((function, arguments))
        except (pickle.PicklingError, TypeError) as error:
            raise InputError("cluster-model-unpicklable", error=str(error)) from error
        shared_future = self._send_once(shared)
        future = self._client.submit(
            operator.call, self._task_runner, pickled_call, shared_future, pure=False
        )
        self._running_futures.add(future)
        try:
            result, captured_warnings = self._wait_for_result(future)
        finally:
            self._running_futures.discard(future)
        for category, text in captured_warnings:
            warnings.warn(text, category, stacklevel=1)
        return result

    def cancel_futures(self) -> None:
        """Cancel the running tasks, and release the shared objects on the cluster."""
        shared_futures = [future for _, future in self._shared_objects.values()]
        futures = [self._task_runner, *self._running_futures.copy(), *shared_futures]
        with suppress(OSError):
            if self._client.status == "running":
                self._client.cancel(futures)

    def _send_once(self, value: Any) -> Any:
        """Submit a task rather than scatter, so that a lost worker's copy can be recomputed."""
        with self._lock:
            if id(value) not in self._shared_objects:
                future = self._client.submit(pickle.loads, pickle.dumps(value), pure=False)
                self._shared_objects[id(value)] = value, future
            return self._shared_objects[id(value)][1]

    def _wait_for_result(self, future: Any) -> Any:
        last_worker_time = monotonic()
        try:
            while monotonic() - last_worker_time < _NO_WORKERS_TIMEOUT_SECONDS:
                with suppress(TimeoutError):
                    return future.result(timeout=_POLL_INTERVAL_SECONDS)
                if self._client.status == "running" and self._client.nthreads():
                    last_worker_time = monotonic()
        except KilledWorker as error:
            raise UnseenError("cluster-workers-killed") from error
        except (CancelledError, CommClosedError) as error:
            raise UnseenError("cluster-connection-lost") from error
        raise UnseenError("cluster-workers-lost")


@contextmanager
def connect_cluster(scheduler: Any) -> Iterator[Cluster | None]:
    """Connect to a Dask cluster, and check that its workers have the same package versions.

    Parameters
    ----------
    scheduler : str, distributed.Client or None
        A scheduler address, or a client, which is left open.

    Yields
    ------
    Cluster or None
        None if `scheduler` is None.
    """
    if scheduler is None:
        yield None
        return
    try:
        import_module("distributed")
    except ImportError as error:
        raise InputError("cluster-dask-missing") from error
    with ExitStack() as stack:
        disabled_warning = {"distributed.admin.large-graph-warning-threshold": "1 PB"}
        stack.enter_context(dask.config.set(disabled_warning))
        if isinstance(scheduler, Client):
            client = scheduler
        else:
            client = stack.enter_context(_open_client(scheduler))
        _wait_for_first_worker(client)
        _check_worker_versions(client)
        cluster = Cluster(client)
        stack.callback(cluster.cancel_futures)
        yield cluster


def _open_client(address: Any) -> Any:
    if not isinstance(address, str) or not address.rpartition(":")[2].isdecimal():
        raise InputError("cluster-scheduler-invalid", scheduler=repr(address))
    try:
        return Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (ValueError, OverflowError) as error:
        raise InputError("cluster-address-invalid", address=address, error=str(error)) from error
    except OSError as error:
        raise InputError("cluster-unreachable", address=address) from error


def _wait_for_first_worker(client: Any) -> None:
    if client.status != "running":
        raise InputError("cluster-client-closed")
    try:
        client.wait_for_workers(1, timeout=FIRST_WORKER_TIMEOUT_SECONDS)
    except TimeoutError as error:
        raise InputError("cluster-no-workers", address=client.scheduler.address) from error


def _check_worker_versions(client: Any) -> None:
    versions = client.run(pkgutil.resolve_name, "unseen._version:__version__", on_error="return")
    _check_package_version("unseen", __version__, versions)
    for library in _COMPARED_LIBRARIES:
        versions = client.run(metadata.version, library, on_error="return")
        _check_package_version(library, metadata.version(library), versions)


def _check_package_version(
    package: str, expected_version: str, worker_versions: dict[str, str | Exception]
) -> None:
    for worker, version in worker_versions.items():
        values = {"worker": worker, "package": package, "expected_version": expected_version}
        if not isinstance(version, str):
            raise InputError("cluster-package-missing", **values)
        if version != expected_version:
            raise InputError("cluster-version-mismatch", version=version, **values)
