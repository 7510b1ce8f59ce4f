"""A Dask scheduler and worker processes that listen only on the loopback interface."""

import logging
from contextlib import contextmanager

from distributed import Client, LocalCluster


@contextmanager
def start_loopback_cluster(worker_count):
    # Without its own address, the scheduler's dashboard listens on every interface.
    options = {
        "host": "127.0.0.1",
        "silence_logs": logging.CRITICAL,
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=worker_count, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
