"""Several Dask workers on one machine share it, as that machine's local workers would."""

import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
import torch

from shrike_avqa.pipeline.orchestration import cluster
from shrike_avqa.pipeline.work.pool import Seat, usable_cores
from shrike_avqa.pipeline.work.task import Job
from tests.pipeline.orchestration.toy import ToyTask
from tests.workspaces import default_settings


@pytest.fixture
def seated(monkeypatch, tmp_path):
    """The seats that each Dask worker takes, given the GPUs that it sees and its threads."""
    monkeypatch.setattr(cluster, "gettempdir", lambda: tmp_path)
    monkeypatch.setattr(cluster, "WorkerPool", lambda job, seats: seats[0])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)

    async def take(dask_workers, needs, workers):
        monkeypatch.setenv("TOY_NEEDS", needs)
        job = Job(ToyTask(run=default_settings(run__workers=workers).run), None, tmp_path, 1000)
        plugins = []
        for gpus, threads in dask_workers:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", gpus)
            monkeypatch.setattr(torch.cuda, "device_count", gpus.split(",").__len__)
            state = SimpleNamespace(nthreads=threads)
            plugins.append(cluster._Seats("run", job, []))
            await plugins[-1].setup(AsyncMock(state=state))
        await asyncio.sleep(cluster.POLL_SECONDS * max(4, usable_cores()))
        for plugin in plugins:
            for lock in plugin._locks.values():
                lock.release()
        return [[*plugin.pools.values()] for plugin in plugins]

    return lambda *each, needs="device", workers="auto": asyncio.run(take(each, needs, workers))


def gpus(seats):
    return [[seat.gpu for seat in taken] for taken in seats]


@pytest.mark.parametrize("visible", [("0,1", "0,1"), ("0,1", "1,0"), ("0", "1")])
def test_each_gpu_goes_to_one_dask_worker(seated, visible):
    first, second = gpus(seated((visible[0], 8), (visible[1], 8)))
    assert sorted(first + second) == ["0", "1"]


def test_a_gpu_is_shared_only_when_run_workers_says_so(seated):
    assert gpus(seated(("0", 8), ("0", 8))) == [["0"], []]
    assert gpus(seated(("0", 1), ("0", 1), workers=2)) == [["0"], ["0"]]


def test_each_core_is_taken_once(seated):
    seats = [seat for taken in seated(*[("0", 999)] * 3, needs="core") for seat in taken]
    assert [seat.cores for seat in seats] == [1] * usable_cores()


def test_a_dask_worker_takes_no_more_seats_than_it_has_threads(seated):
    assert gpus(seated(("0,1,2", 1), ("0,1,2", 8))) == [["0"], ["1", "2"]]


def test_a_seats_process_gets_its_gpu_and_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    environment = Seat(gpu="3", number=0, cores=5).environment()
    assert (environment["CUDA_VISIBLE_DEVICES"], environment["OMP_NUM_THREADS"]) == ("3", "5")
