"""Start the user's server for the length of a stage, so that the next stage has the GPU."""

import os
import shlex
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from shrike_avqa.annotation.backends import server_guard
from shrike_avqa.annotation.settings import AnnotateSettings
from shrike_avqa.errors import InputError

START_SECONDS = 3600.0  # a first start downloads the weights


@contextmanager
def serving(settings: AnnotateSettings) -> Iterator[None]:
    """Runs `server_command`, if the back end is `server` and has one, while the block runs.

    The block starts once the server answers. The server and its children stop when the block
    ends, and also when this process is killed, by any signal.
    """
    if settings.backend != "server" or settings.server_command is None:
        yield
        return
    _wait_until_free(settings.url)
    server = _GuardedServer(shlex.split(settings.server_command))
    try:
        deadline = time.monotonic() + START_SECONDS
        while _status(settings.url) in (None, 503):  # llama.cpp answers 503 while it loads
            if not server.is_running() or time.monotonic() > deadline:
                raise InputError(
                    f"annotate.server_command never answered at {settings.url}. "
                    f"Check both settings. Its last output:\n{server.stop()}"
                )
            time.sleep(0.2)
        try:
            yield
        except InputError as error:
            if server.is_running():
                raise
            raise InputError(f"{error}\nThe server's last output:\n{server.stop()}") from None
    finally:
        server.stop()


class _GuardedServer:
    """A command under `server_guard`, and the last lines that it wrote."""

    def __init__(self, command: list[str]) -> None:
        # In a session of its own, the guard outlives a signal sent to our whole process group.
        self._guard = subprocess.Popen(
            [sys.executable, "-I", server_guard.__file__, str(os.getpid()), *command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,
        )
        self._tail: deque[str] = deque(maxlen=30)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def is_running(self) -> bool:
        return self._guard.poll() is None

    def stop(self) -> str:
        """Waits until the server is gone, and returns the end of its output."""
        from shrike_avqa.annotation.backends.chat_client import without_key

        self._guard.terminate()
        self._guard.wait()
        self._reader.join(timeout=1)  # a child that left the group may still hold the pipe
        return without_key("".join(self._tail.copy())).rstrip()

    def _read(self) -> None:
        assert self._guard.stdout is not None
        with self._guard.stdout as lines:
            self._tail.extend(lines)


def _wait_until_free(url: str) -> None:
    """A killed run's server may still be stopping. Any other could be serving another model."""
    deadline = time.monotonic() + server_guard.GRACE_SECONDS
    while _status(url) is not None:
        if time.monotonic() > deadline:
            raise InputError(
                f"A server already answers at {url}. "
                "Stop it, or set annotate.server_command to null to use it."
            )
        time.sleep(0.2)


def _status(url: str) -> int | None:
    """The HTTP status of the server's list of models, or None if nothing answers."""
    # Imported here, as every back end enters `serving` and the client takes a second to load.
    import openai

    from shrike_avqa.annotation.backends.chat_client import connect

    try:
        with connect(url, timeout=5, retries=0) as client:
            client.get("/models", cast_to=bytes)
    except openai.APIStatusError as error:
        return error.status_code
    except openai.APIConnectionError:
        return None
    return 200
