"""Work on batches in a Dask cluster, over a shared folder.

Each seat of a machine is a Dask resource, held by one of its Dask workers. Without that, Dask would
give a worker a batch for each of its threads, to wait there for one GPU while others stood idle.
"""

import asyncio
import logging
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import gettempdir
from typing import cast
from uuid import uuid4

from distributed import (
    Client,
    Event,
    KilledWorker,
    Scheduler,
    SchedulerPlugin,
    Worker,
    WorkerPlugin,
    get_worker,
)
from filelock import FileLock, Timeout

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.work.cache import make_key
from shrike_avqa.pipeline.work.display import counted
from shrike_avqa.pipeline.work.pool import WorkerPool, seats_for
from shrike_avqa.pipeline.work.task import Finish, Item, Job, Outcome

CONNECT_SECONDS, POLL_SECONDS, LOSSES = 15, 0.2, 3
INSTALL = "Install the same shrike-avqa[dask] for the Dask scheduler and every Dask worker."


class _Seats(WorkerPlugin):
    """In each Dask worker: take free seats, by locks that its machine's other workers see too."""

    def __init__(self, name: str, job: Job, shared: Sequence[Path]) -> None:
        self.name, self.job, self.shared, self.version = name, job, shared, version("shrike-avqa")
        self.pools: dict[str, WorkerPool] = {}

    async def setup(self, worker: Worker) -> None:
        seats = await asyncio.to_thread(seats_for, self.job)  # torch is slow to import.
        # A batch system may give each of a machine's jobs its own cores, and a GPU 0 of its own.
        cores = make_key(sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else [])[:8]
        stem = Path(gettempdir(), f"{self.name}-{cores}")
        self._locks = {seat: FileLock(f"{stem}-{seat.gpu}-{seat.number}") for seat in seats}
        self._taking = asyncio.create_task(self._take(worker))

    async def _take(self, worker: Worker) -> None:
        await worker.scheduler.event_wait(name=self.name, timeout=None)  # All begin together.
        while len(self.pools) < min(len(self._locks), worker.state.nthreads):
            for seat in [seat for seat, lock in self._locks.items() if not lock.is_locked]:
                with suppress(Timeout):
                    self._locks[seat].acquire(blocking=False)
                    self.pools[name := f"{self.name}-{uuid4().hex}"] = WorkerPool(self.job, [seat])
                    await worker.set_resources(**{name: 1})
                    break  # One at a time, so that the others get their turn.
            await asyncio.sleep(POLL_SECONDS / max(1, len(self.pools)))

    def teardown(self, worker: Worker) -> None:
        self._taking.cancel()
        while self.pools:
            self.pools.popitem()[1].close()
        for lock in self._locks.values():
            lock.release()


class _Vacate(SchedulerPlugin):
    """In the scheduler: free the seats when their stage is gone, however it ended."""

    def __init__(self, name: str, client: str) -> None:
        self.name, self._client = name, client

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self._client:
            scheduler.remove_plugin(self.name)
            if self.name in scheduler.worker_plugins:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self.name)


def _filled(name: str, dask_scheduler: Scheduler) -> dict[str, str]:
    workers = dask_scheduler.workers.values()
    return {seat: w.address for w in workers for seat in w.resources if seat.startswith(name)}


def _work(name: str, seat: str, batch: Sequence[Item]) -> list[Outcome] | None:
    """None if the Dask worker is closing."""
    seats, outcomes = cast(_Seats, get_worker().plugins[name]), list[Outcome]()
    if (found := version("shrike-avqa")) != seats.version:
        raise InputError(f"The Dask worker {get_worker().address} has version {found}. {INSTALL}")
    if unseen := [path for path in (*seats.shared, Path(batch[0].path)) if not path.exists()]:
        raise InputError(
            f"The Dask worker {get_worker().address} cannot see this machine's {unseen[0].parent}. "
            "The workspace, the videos and SHRIKE_CACHE must be shared, at the same paths."
        )
    try:
        seats.pools[seat].work(batch, outcomes.append)
    except (InputError, KeyError):
        if seat in seats.pools:
            raise
        return None
    return outcomes


class Cluster:
    """The seats of `run.cluster`. Dask workers may come and go; with none, this waits for one."""

    def __init__(self, job: Job, say: Callable[[str], None]) -> None:
        self._task, self._say, self._name = job.task, say, f"shrike-{uuid4().hex}"
        self._seats: dict[str, str] = {}  # each with its Dask worker's address
        self._busy: dict[str, object] = {}
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # It logs tracebacks.
        try:
            self._client = Client(
                job.task.run.cluster, timeout=CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {job.task.run.cluster} ({error}). Start one with "
                "`dask scheduler`, or correct run.cluster, or set it to null."
            ) from None
        # New files, since another machine may have a folder of its own at the same path.
        self._marks = [f / f".{self._name}" for f in (job.cache.root, job.folder / ".shrike")]
        for mark in self._marks:
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
        try:
            self._client.register_plugin(_Vacate(self._name, self._client.id))
            self._client.register_plugin(_Seats(self._name, job, self._marks))
            Event(self._name, self._client).set()
        except ImportError as error:
            raise InputError(f"The cluster cannot run this stage ({error}). {INSTALL}") from None

    def capacity(self) -> int:
        """Catch up with the cluster, until its seats have settled."""
        before, waiting = self._seats, False
        while (seats := self._look()) != self._seats or not seats:
            if not (seats or waiting or self._client.nthreads()):
                waiting = True
                self._say(f"Waiting for a Dask worker to join {self._task.run.cluster}.")
            self._seats = seats
            time.sleep(2 * POLL_SECONDS)
        for address in {*before.values()} - {*seats.values()}:
            self._say(f"The Dask worker {address} is gone. Others take over its work.")
        if seats != before:
            hosts = counted(len({*seats.values()}), "Dask worker")
            self._say(f"{self._task.name}: {counted(len(seats), 'seat')} on {hosts}")
        return len(seats)

    def work(self, batch: Sequence[Item], finish: Finish) -> None:
        for _ in range(LOSSES):
            with self._free_seat() as seat:
                sent = self._client.submit(
                    _work, self._name, seat, batch, resources={seat: 1}, pure=False
                )
                while seat in self._seats:
                    with suppress(TimeoutError, CancelledError, KilledWorker):
                        if (
                            outcomes := sent.result(CONNECT_SECONDS if sent.done() else 1)
                        ) is not None:
                            for outcome in outcomes:
                                finish(outcome)
                            return
                    time.sleep(POLL_SECONDS / 4)
                sent.cancel()
        raise InputError(
            f"Dask workers died {LOSSES} times at the batch with {batch[0].id}. See their logs. "
            "Finished videos are kept."
        )

    def close(self) -> None:
        """Free the GPUs now, for the next stage."""
        self._seats, self._name, name = {}, "", self._name
        if self._client.status == "running":
            with suppress(OSError):
                self._client.unregister_worker_plugin(name)
        self._client.close()
        for mark in self._marks:
            mark.unlink()

    def _look(self) -> dict[str, str]:
        if self._client.status == "running":
            with suppress(OSError):
                return dict(self._client.run_on_scheduler(_filled, self._name))
        raise InputError(
            f"The Dask scheduler at {self._task.run.cluster} is gone. Start it, and run again. "
            "Finished videos are kept."
        )

    @contextmanager
    def _free_seat(self) -> Iterator[str]:
        mine = object()
        while not (
            seat := next((s for s in self._seats if self._busy.setdefault(s, mine) is mine), "")
        ):
            if not self._name:
                raise InputError(f"{self._task.name} was stopped. Finished videos are kept.")
            time.sleep(POLL_SECONDS)
        try:
            yield seat
        finally:
            del self._busy[seat]
