"""What runs inside a Dask worker.

A seat is the place of one worker process: a GPU, or a share of a machine's cores. A machine has
the seats that a local run would fill, however many Dask workers it has, and each goes to one.
"""

import asyncio
import os
import socket
import sys
import threading
import time
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from distributed import Worker, get_worker

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.work.pool import (
    WorkerPool,
    gpus_for,
    usable_cores,
    worker_count,
    worker_environment,
)
from shrike_avqa.pipeline.work.step import Item, Job, Outcome, Step

WATCH_SECONDS = 0.5


class Seat(NamedTuple):
    """Equal for two Dask workers that would put their process in the same place."""

    machine: str  # with its cores, since a batch system may give each job its own
    gpu: str | None
    number: int  # among those with this machine and GPU


class Offer(NamedTuple):
    """What a Dask worker could do for a step."""

    seats: list[Seat]
    cores: int
    threads: int  # It can work in this many seats at once.
    unseen: list[Path]
    version: str


class Lease(NamedTuple):
    """A seat's process lives as long as its Dask worker holds a value under `key`.

    The stage's client owns that value, so the scheduler drops it when the stage ends in any way.
    """

    key: str
    gpu: str | None
    cores: int


async def make_offer(step: Step, shared: Sequence[Path], dask_worker: Worker) -> Offer:
    """The seats on this machine, and which of the `shared` files it cannot see."""

    def look() -> Offer:
        cores = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []
        machine = f"{socket.gethostname()} {cores}"
        gpus: list[str | None] = [*gpus_for(step)] or [None]
        places = (divmod(index, len(gpus)) for index in range(worker_count(step)))
        return Offer(
            seats=[Seat(machine, gpus[gpu], number) for number, gpu in places],
            cores=usable_cores(),
            threads=dask_worker.state.nthreads,
            unseen=[path for path in shared if not os.access(path, os.F_OK)],
            version=version("shrike-avqa"),
        )

    return await asyncio.to_thread(look)  # Importing torch would stop the worker's heartbeat.


_pools: dict[str, WorkerPool] = {}


def work_in_seat(lease: Lease, job: Job, batch: Sequence[Item]) -> list[Outcome]:
    """Take a batch through the seat's process, which the first batch starts. One at a time."""
    dask_worker = get_worker()
    if lease.key not in dask_worker.data:
        raise InputError(f"{job.step.name} was stopped. Finished videos are kept.")
    if (pool := _pools.get(lease.key)) is None:
        pool = _pools[lease.key] = WorkerPool(job, [worker_environment(lease.gpu, lease.cores)])
        threading.Thread(target=_watch, args=(lease.key, dask_worker), daemon=True).start()
    outcomes: list[Outcome] = []
    pool.work(batch, outcomes.append)
    return outcomes


def vacate(keys: Sequence[str]) -> None:
    """Stop the processes of those leases that are on this Dask worker."""
    for key in keys:
        if pool := _pools.pop(key, None):
            pool.close()


def _watch(key: str, dask_worker: Worker) -> None:
    while key in dask_worker.data:
        time.sleep(WATCH_SECONDS)
    vacate([key])
