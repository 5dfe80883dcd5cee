"""Talk to a Prefect server that may be gone, without holding up the work."""

import asyncio
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from prefect import get_client
from prefect._internal.concurrency.threads import get_global_loop
from prefect.context import SyncClientContext
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import temporary_settings

ANSWER_SECONDS = 10.0
CONNECT_SECONDS = 2.0  # Prefect tries four times to connect, whatever its settings say.
FLUSH_SECONDS = 30.0


def server_answers() -> bool:
    """Whether the server is there now. Never raises."""
    timeout = httpx.Timeout(ANSWER_SECONDS, connect=CONNECT_SECONDS)
    # With settings of its own, the client is a new one and not the current run's.
    client = get_client(sync_client=True, httpx_settings={"timeout": timeout})
    with temporary_settings({"client.max_retries": 0}), client:
        return client.api_healthcheck() is None


@contextmanager
def expendable_server(given_up: threading.Event) -> Iterator[None]:
    """Within the block, Prefect is silent on the terminal and soon gives up on its server.

    Once `given_up` is set, the run's requests fail at once. After the block, nothing is left that
    would keep the process from ending.
    """

    def refuse_if_given_up(_request: object) -> None:
        if given_up.is_set():
            raise ConnectionError("it does not answer")

    _silence_terminal()
    # Dask workers are sent these too. There, the check of versions would fail a batch.
    impatient = temporary_settings(
        {
            "client.max_retries": 1,
            "client.server_version_check_enabled": False,
            "api.request_timeout": 2 * ANSWER_SECONDS,
        }
    )
    hooks = {"event_hooks": {"request": [refuse_if_given_up]}}
    with impatient, SyncClientContext(httpx_settings=hooks):
        try:
            yield
        finally:
            _end_senders(0 if given_up.is_set() else FLUSH_SECONDS)


def _silence_terminal() -> None:
    """The stage prints its own lines. The handlers that send logs to the server stay."""
    logging.raiseExceptions = False  # or else each log that cannot be sent is complained of
    for name in ("prefect", "prefect._internal", "EventsWorker", "APILogWorker"):
        logger = logging.getLogger(name)
        logger.propagate, logger.handlers = False, [logging.NullHandler()]


def _end_senders(seconds: float) -> None:
    """Wait for queued logs and events to be sent, and drop those that are not.

    At exit Prefect waits for them with no limit, and tries each event for several seconds. It has
    no public way to drop them, so its senders are cancelled on the loop that they run on.
    """
    APILogWorker.drain_all(timeout=seconds)
    EventsWorker.drain_all(timeout=seconds)

    def cancel() -> None:
        for sender in asyncio.all_tasks():
            if getattr(sender.get_coro(), "__name__", "") == "_run":
                sender.cancel()

    if loop := get_global_loop().loop:
        loop.call_soon_threadsafe(cancel)
