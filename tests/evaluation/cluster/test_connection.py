"""Cross-validation on a Dask cluster, and the checks made when connecting."""

import os
import signal
import socket
import sys
import time
import warnings
from contextlib import contextmanager

import numpy as np
import polars as pl
import psutil
import pytest
from loopback_cluster import start_loopback_cluster
from message_codes import find_messages, raises_code
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import unseen
from unseen.evaluation.cluster import Cluster, connection

MODELS = ["ridge", "lasso", "knn", "boosting"]


@pytest.fixture
def table():
    X = np.random.default_rng(0).normal(size=(400, 5))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 4]
    return pl.DataFrame(X[:, :4], schema=list("abcd")).with_columns(y=y)


def get_results(study):
    record = study.to_dict()
    return [record[key] for key in ("leaderboard", "chosen", "estimate", "notes")]


def run_select(table, **options):
    return unseen.select(table, target="y", **{"models": MODELS, "cv": 3} | options)


@pytest.fixture
def calls(monkeypatch):
    """The shared object of each call that went to a worker."""
    shared_objects = []
    call_on_worker = Cluster.call_on_worker

    def record_call(self, function, shared, *arguments):
        shared_objects.append(shared)
        return call_on_worker(self, function, shared, *arguments)

    monkeypatch.setattr(Cluster, "call_on_worker", record_call)
    return shared_objects


def set_progress_callback(monkeypatch, on_progress):
    @contextmanager
    def show_progress_bar():
        yield on_progress

    monkeypatch.setattr("unseen.api._select.show_progress_bar", show_progress_bar)


def test_cluster_results_equal_local_and_data_is_sent_once(client, table, calls, monkeypatch):
    fractions = []
    submitted = []
    submit = client.submit

    def record_submission(function, *args, **kwargs):
        submitted.append(function.__name__)
        return submit(function, *args, **kwargs)

    set_progress_callback(monkeypatch, lambda name, fraction: fractions.append(fraction))
    monkeypatch.setattr(client, "submit", record_submission)
    remote = get_results(run_select(table, scheduler=client))
    assert submitted.count("loads") == 1
    assert submitted.count("call") == len(calls) >= 9
    assert fractions == sorted(fractions)
    assert len(set(fractions)) > 9
    assert remote == get_results(run_select(table, jobs=1))
    assert client.status == "running"


def test_scheduler_address_works_and_warnings_are_returned(client, table):
    class WarningRegressor(DecisionTreeRegressor):
        def fit(self, X, y):
            warnings.warn("custom warning", stacklevel=1)
            return super().fit(X, y)

    models = {"mine": (WarningRegressor(random_state=0), {"max_depth": [2, 4]})}
    with warnings.catch_warnings(action="ignore"):
        remote = run_select(table, models=models, scheduler=client.scheduler.address)
        assert get_results(remote) == get_results(run_select(table, models=models))
    note = find_messages(remote.to_dict()["notes"])["warnings-summary"]
    assert note.values == {"count": 6, "warning": "custom warning"}


def test_killed_worker_does_not_change_results(client, table, monkeypatch):
    pids_to_kill = list(client.run(os.getpid).values())[:1]

    def kill_worker(name, fraction):
        if name == "knn" and pids_to_kill:
            os.kill(pids_to_kill.pop(), signal.SIGKILL)

    set_progress_callback(monkeypatch, kill_worker)
    remote = get_results(run_select(table, scheduler=client))
    assert not pids_to_kill
    assert remote == get_results(run_select(table, jobs=1))
    client.wait_for_workers(2, timeout=60)


def test_interrupted_search_resumes(client, table, calls, monkeypatch, tmp_path):
    def interrupt(name, fraction):
        if name == "boosting":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        set_progress_callback(patch, interrupt)
        run_select(table, scheduler=client, study=tmp_path / "s")
    calls.clear()
    resumed = run_select(table, scheduler=client, study=tmp_path / "s")
    resumed_call_count = len(calls)
    run_select(table, scheduler=client, models=["boosting"])  # The only unfinished family.
    assert resumed.to_dict()["reused"] > 0
    assert resumed_call_count == len(calls) - resumed_call_count
    assert get_results(resumed) == get_results(run_select(table, jobs=1))


def test_budget_skips_model_that_workers_cannot_finish(client, table, calls):
    class SlowRegressor(KNeighborsRegressor):
        def fit(self, X, y):
            time.sleep(0.5)
            return super().fit(X, y)

    models = {"quick": KNeighborsRegressor(), "slow": SlowRegressor()}
    record = run_select(table, models=models, cv=20, budget=4, scheduler=client).to_dict()
    assert calls
    assert list(record["skipped"]) == ["slow"]
    assert "family-skipped-budget" in find_messages(record["skipped"]["slow"])


def test_cluster_listens_on_loopback_only(client):
    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    listening = [
        each
        for process in processes
        for each in process.net_connections()
        if each.status == "LISTEN"
    ]
    assert {each.laddr.ip for each in listening} == {"127.0.0.1"}


def test_no_socket_is_opened_without_scheduler(table, monkeypatch):
    socket_calls = []
    monkeypatch.setattr(socket.socket, "bind", lambda *a: socket_calls.append(a))
    monkeypatch.setattr(socket.socket, "connect", lambda *a: socket_calls.append(a))
    monkeypatch.setitem(sys.modules, "distributed", None)
    run_select(table, models=["knn"]).test()
    assert not socket_calls


@pytest.fixture
def unresponsive_address():
    """The address of a socket that this process has bound, and that does not listen."""
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{bound_socket.getsockname()[1]}"


def test_unresponsive_scheduler_is_reported(table, unresponsive_address, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_TIMEOUT_SECONDS", 0.3)
    with raises_code("cluster-unreachable", address=unresponsive_address):
        run_select(table, scheduler=unresponsive_address)


@pytest.mark.parametrize("scheduler", ["", "threads", 123_456])
def test_invalid_scheduler_is_rejected(table, scheduler):
    with raises_code("cluster-scheduler-invalid", scheduler=repr(scheduler)):
        run_select(table, scheduler=scheduler)


def test_missing_dask_is_reported(table, unresponsive_address, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with raises_code("cluster-dask-missing"):
        run_select(table, scheduler=unresponsive_address)


def test_missing_workers_and_missing_package_are_reported(table, monkeypatch):
    monkeypatch.setattr(connection, "FIRST_WORKER_TIMEOUT_SECONDS", 0.2)
    with start_loopback_cluster(worker_count=0) as client:
        with raises_code("cluster-no-workers"):
            run_select(table, scheduler=client)
        client.cluster.scale(1)
        client.wait_for_workers(1, timeout=60)
        client.run(lambda: sys.modules.update(dict.fromkeys(["unseen", "unseen._version"])))
        with raises_code("cluster-package-missing", package="unseen"):
            run_select(table, scheduler=client)


def test_worker_with_other_sklearn_version_is_rejected(table):
    def install_version_stub():
        from importlib import metadata

        get_version = metadata.version
        metadata.version = lambda name: "1.9.1" if name == "scikit-learn" else get_version(name)

    with start_loopback_cluster(worker_count=1) as client:
        client.run(install_version_stub)
        with raises_code("cluster-version-mismatch", package="scikit-learn", version="1.9.1"):
            run_select(table, scheduler=client)


def test_single_fold_is_distributed_by_candidate(client, table, calls):
    models = {"tree": (DecisionTreeRegressor(random_state=0), {"min_samples_leaf": [1, 5, 9]})}
    remote = get_results(run_select(table, models=models, cv="holdout", scheduler=client))
    assert len(calls) == 3
    assert remote == get_results(run_select(table, models=models, cv="holdout"))
