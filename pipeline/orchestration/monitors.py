"""Monitors for a stage that has PREFECT_API_URL: one with the server, and one without."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from importlib.util import find_spec
from multiprocessing.pool import AsyncResult, ThreadPool
from typing import Any, ClassVar, cast
from uuid import UUID

from prefect import get_run_logger
from prefect.artifacts import (
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.futures import PrefectFuture, as_completed
from prefect.task_runners import ThreadPoolTaskRunner

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.monitor import Advance, Monitor
from shrike_avqa.pipeline.orchestration.batch_task import batch_task, outcomes_of
from shrike_avqa.pipeline.orchestration.redaction import redacted
from shrike_avqa.pipeline.terminal import Sheet
from shrike_avqa.pipeline.work.pool import WorkerPool
from shrike_avqa.pipeline.work.step import Item, Job, Outcome

UPDATE_EVERY = 5.0  # seconds between updates of a progress artifact

Batches = Sequence[Sequence[Item]]
Finish = Callable[[Outcome], None]


class ClusterMonitor(Monitor):
    """Sends batches to `run.cluster` where that is set. It needs no Prefect server."""

    records_tasks: ClassVar[bool] = False

    def share_out(self, job: Job, batches: Batches, finish: Finish) -> None:
        """A step that only sends requests stays here, where its server's address and key hold."""
        if not job.step.run.cluster or job.step.needs == "server":
            self._share_here(job, batches, finish)
        elif find_spec("prefect_dask") is None:
            raise InputError(
                "run.cluster needs prefect-dask. Install shrike-avqa[dask] on every machine, as "
                "with `pip install '.[dask]'` in the checkout, or set run.cluster to null."
            )
        else:
            from shrike_avqa.pipeline.orchestration.cluster import share_over_cluster

            share_over_cluster(job, batches, finish, self.say, self.records_tasks)

    def _share_here(self, job: Job, batches: Batches, finish: Finish) -> None:
        super().share_out(job, batches, finish)


class FlowMonitor(ClusterMonitor):
    """Also tells the current flow run. No method waits for the server, or fails for want of it."""

    records_tasks = True

    def __init__(self, stage: str) -> None:
        super().__init__()
        self._stage = stage
        self._log, self._context = get_run_logger(), copy_context()
        # One thread keeps the artifacts in order. Unlike an executor's, it is not awaited at exit.
        self._sender = ThreadPool(1)

    def close(self, send_the_rest: bool) -> None:
        """Wait for the artifacts that are still to be sent, or drop them."""
        self._sender.close()
        if send_the_rest:
            self._sender.join()
        self._sender.terminate()

    def say(self, text: str) -> None:
        super().say(text)
        self._log.info(redacted(text))

    def table(self, sheet: Sheet) -> None:
        super().table(sheet)
        rows = [dict(zip(sheet.header, map(redacted, row), strict=True)) for row in sheet.rows]
        description = "\n\n".join(literal(text) for text in (sheet.title, sheet.note) if text)
        # A title's figures follow its colon. Without them, runs add versions to one artifact.
        key = self._key(sheet.title.partition(":")[0])
        self._send(partial(create_table_artifact, rows, key, description))

    @contextmanager
    def progress(self, label: str, total: int, unit: str, first: int = 0) -> Iterator[Advance]:
        description = literal(f"{label}: {total:,} {unit}")
        artifact = update = self._send(
            partial(create_progress_artifact, 0.0, self._key("progress"), description)
        )
        reached, updated = first, time.monotonic()

        def report() -> None:
            percent = 100 * min(reached / total, 1) if total else 100
            update_progress_artifact(cast(UUID, artifact.get()), percent)

        with super().progress(label, total, unit, first) as show:

            def advance(done: int) -> None:
                nonlocal reached, update, updated
                show(done)
                reached = done
                if update.ready() and time.monotonic() - updated > UPDATE_EVERY:
                    update, updated = self._send(report), time.monotonic()

            try:
                yield advance
            finally:
                self._send(report)

    def _share_here(self, job: Job, batches: Batches, finish: Finish) -> None:
        # The pool closes first, so that after an error no task is left waiting on its worker.
        pool = WorkerPool(job)
        with ThreadPoolTaskRunner[Any](pool.size) as runner, pool:
            futures: list[PrefectFuture[Any]] = [
                runner.submit(batch_task, {"number": number, "work": partial(pool.work, b, finish)})
                for number, b in enumerate(batches, 1)
            ]
            for future in as_completed(futures):
                future.wait()
                outcomes_of(future.state)

    def _send(self, request: Callable[[], object]) -> AsyncResult[object]:
        """A request's error stays in its result: the next may find the server back."""
        return self._sender.apply_async(self._context.run, [request])

    def _key(self, subject: str) -> str:
        return "-".join(re.findall("[a-z0-9]+", f"shrike {self._stage} {subject}".lower()))


def literal(text: str) -> str:
    """Markdown that shows `text` as it is."""
    return re.sub(r"[\\`*_\[\]<>#|~&!]|:(?=//)", r"\\\g<0>", redacted(text))
