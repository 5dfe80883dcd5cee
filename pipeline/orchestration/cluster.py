"""Share a step's batches among the workers of a Dask cluster, over a shared folder.

Each batch is sent to a free seat. Left to itself, Dask would give a worker a batch for each of its
threads, to wait there for one GPU while other machines stood idle.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from distributed import Future, KilledWorker, wait

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.orchestration.batch_task import RETRIES, attempt, batch_task, outcomes_of
from shrike_avqa.pipeline.orchestration.crew import (
    CONNECT_SECONDS,
    POLL_SECONDS,
    Crew,
    Place,
    hired_crew,
)
from shrike_avqa.pipeline.orchestration.seats import work_in_seat
from shrike_avqa.pipeline.work.process import BATCHES_A_WORKER
from shrike_avqa.pipeline.work.step import Item, Job, Outcome


def share_over_cluster(
    job: Job,
    batches: Sequence[Sequence[Item]],
    finish: Callable[[Outcome], None],
    say: Callable[[str], None],
    as_tasks: bool,
) -> None:
    """Call `finish` for each item. Dask workers may come and go; with none, this waits for one."""
    items = [item for batch in batches for item in batch]
    with hired_crew(job, Path(items[0].path), say) as crew:
        # The batches were cut for this machine's workers, and a cluster has more.
        shares = len(crew.places) * BATCHES_A_WORKER
        size = min(len(batches[0]), math.ceil(len(items) / shares))
        cuts = enumerate(range(0, len(items), size), 1)
        waiting = deque(_Batch(number, items[start : start + size]) for number, start in cuts)
        _work_through(waiting, crew, finish, as_tasks)


class _Batch(NamedTuple):
    number: int
    items: Sequence[Item]
    losses: int = 0


def _work_through(
    waiting: deque[_Batch], crew: Crew, finish: Callable[[Outcome], None], as_tasks: bool
) -> None:
    running: dict[Place, tuple[_Batch, Future[Any]]] = {}
    while waiting or running:
        for place in crew.places.values():
            if waiting and place not in running:
                batch = waiting.popleft()
                running[place] = batch, _submit(batch, place, crew, as_tasks)
        with suppress(TimeoutError, CancelledError):  # The muster finds what was lost.
            wait([future for _, future in running.values()], POLL_SECONDS, "FIRST_COMPLETED")
        crew.muster()
        for place, (batch, future) in list(running.items()):
            if place not in crew.places.values():
                future.cancel()
                if batch.losses == RETRIES:
                    raise InputError(
                        f"Dask workers died {RETRIES + 1} times at the batch with "
                        f"{batch.items[0].id}. See their logs. Finished videos are kept."
                    )
                waiting.appendleft(batch._replace(losses=batch.losses + 1))
            elif future.done():
                try:
                    ending = future.result(CONNECT_SECONDS)
                except (KilledWorker, CancelledError, TimeoutError):  # as will the next muster
                    continue
                for outcome in outcomes_of(ending):
                    finish(outcome)
            else:
                continue
            del running[place]


def _submit(batch: _Batch, place: Place, crew: Crew, as_tasks: bool) -> Any:
    work = partial(work_in_seat, place.lease, crew.job, batch.items)
    send = partial(crew.client.submit, key=f"batch-{uuid4().hex}", workers=[place.address])
    if as_tasks:
        return send(batch_task, batch.number, work, return_type="state")
    return send(attempt, work)
