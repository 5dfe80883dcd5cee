"""Talk to a Prefect server that may be gone, without holding up the work."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from prefect import get_client
from prefect.context import SyncClientContext
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogHandler, APILogWorker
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

    Once `given_up` is set, the run's requests fail at once. What is unsent after the block must be
    dropped by ending the process with `os._exit`, since Prefect would wait for it with no limit.
    """

    def refuse_if_given_up(_request: object) -> None:
        if given_up.is_set():
            raise ConnectionError("it does not answer")

    _silence_terminal()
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
            for sender in (APILogWorker, EventsWorker):
                sender.drain_all(timeout=0 if given_up.is_set() else FLUSH_SECONDS)


def _silence_terminal() -> None:
    """The stage prints its own lines. The handlers that send logs to the server stay."""
    logging.raiseExceptions = False  # or else each log that cannot be sent is complained of
    for name in [*logging.root.manager.loggerDict, "EventsWorker", "APILogWorker"]:
        if name.startswith(("prefect", "EventsWorker", "APILogWorker")):
            logger = logging.getLogger(name)
            kept = [handler for handler in logger.handlers if isinstance(handler, APILogHandler)]
            logger.handlers = [*kept, logging.NullHandler()]
            logger.propagate &= "." in name
