"""Streaming on a Dask cluster."""

import os
import signal
from contextlib import nullcontext

from large_tables import STREAM_CELL_LIMIT, make_mixed_table, write_table

import unseen
from unseen.data.streaming.partitions import ParquetPartition


def test_workers_read_own_partitions_and_survive_killed_worker(client, tmp_path, monkeypatch):
    monkeypatch.setenv("UNSEEN_STREAM_CELLS", STREAM_CELL_LIMIT)
    path = write_table(make_mixed_table(), tmp_path / "partitions")
    options = {"target": "y", "models": "ridge", "degrees": 1, "metric": "mae", "cv": 3}
    local = unseen.select(path, **options).to_dict()
    pids_to_kill = list(client.run(os.getpid).values())[:1]

    def kill_worker(name, fraction):
        if name == "measuring" and pids_to_kill:
            os.kill(pids_to_kill.pop(), signal.SIGKILL)

    locally_read = []
    iter_frames = ParquetPartition.iter_frames

    def record_read(partition, *args, **kwargs):
        locally_read.append(partition.first_row)
        return iter_frames(partition, *args, **kwargs)

    monkeypatch.setattr("unseen.api._select.show_progress_bar", lambda: nullcontext(kill_worker))
    monkeypatch.setattr(ParquetPartition, "iter_frames", record_read)
    remote = unseen.select(path, scheduler=client, **options).to_dict()
    assert not pids_to_kill
    assert len(locally_read) == len(set(locally_read))  # Once each, to infer the column types.
    for key in ("leaderboard", "chosen", "estimate", "rows", "streaming"):
        assert remote[key] == local[key]
    client.wait_for_workers(2, timeout=60)
