"""What a stage tells Prefect's server: its log, artifacts and batches, and never a secret."""

import os
import re
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from multiprocessing.pool import AsyncResult, ThreadPool
from typing import Any, cast
from uuid import UUID

from prefect import get_run_logger, task
from prefect.artifacts import (
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas import State
from prefect.states import Failed

from shrike_avqa.errors import InputError, cause_of
from shrike_avqa.pipeline.work.display import Advance, Table, Terminal, printable

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|AUTH_STRING)$")
_LOGIN = re.compile(r"(?<=://)[^/\s]+@")
_SHORTEST = 6  # A shorter value, such as `1` or `true`, would be found in ordinary text.
UPDATE_EVERY = 5.0  # seconds between updates of a progress artifact

RETRIES = 2
REFUSED = "Refused"  # the failed state of work that cannot succeed until the user acts


def redacted(text: str) -> str:
    """Printable `text`, less this environment's keys and tokens and any address's login."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value.strip()) >= _SHORTEST:
            text = text.replace(value.strip(), f"<{name}>")
    return printable(_LOGIN.sub("<login>@", text))


class FlowDisplay(Terminal):
    """Also tells the current flow run. No method waits for the server, or fails for want of it."""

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

    def table(self, table: Table) -> None:
        super().table(table)
        rows = [dict(zip(table.header, map(redacted, row), strict=True)) for row in table.rows]
        description = "\n\n".join(literal(text) for text in (table.title, table.note) if text)
        # A title's figures follow its colon. Without them, runs add versions to one artifact.
        key = self._key(table.title.partition(":")[0])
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

    def _send(self, request: Callable[[], object]) -> AsyncResult[object]:
        """A request's error stays in its result: the next may find the server back."""
        return self._sender.apply_async(self._context.run, [request])

    def _key(self, subject: str) -> str:
        return "-".join(re.findall("[a-z0-9]+", f"shrike {self._stage} {subject}".lower()))


def literal(text: str) -> str:
    """Markdown that shows `text` as it is."""
    return re.sub(r"[\\`*_\[\]<>#|~&!]|:(?=//)", r"\\\g<0>", redacted(text))


def failed_state(error: Exception) -> State[Any]:
    """The error as Prefect should store it. Raised, it would be logged whole, with any secret."""
    if (cause := cause_of(error)) is not None:
        return Failed(name=REFUSED, message=redacted(cause))
    return Failed(message=redacted("".join(traceback.format_exception(error))))


def _may_pass(_task: object, _run: object, state: State[Any]) -> bool:
    return state.name != REFUSED


@task(
    name="batch",
    task_run_name="batch-{number}",
    retries=RETRIES,
    retry_delay_seconds=2,
    retry_condition_fn=_may_pass,
    cache_policy=NO_CACHE,  # The work cache holds the results.
    persist_result=False,
)
def _batch(number: int, work: Callable[[], None]) -> State[Any] | None:
    """One batch of videos. Those that an earlier try finished are not computed again."""
    try:
        work()
    except Exception as error:
        return failed_state(error)
    return None


def recorded_attempt(number: int, work: Callable[[], None]) -> None:
    """Do a batch's work as a Prefect task. Raises what made it fail, an `InputError` as one."""
    state = _batch(number, work, return_state=True)
    if not state.is_completed():
        raise (InputError if state.name == REFUSED else RuntimeError)(state.message)
