"""Run dvc for a flow: one at a time, stopped on request, and not lost with Prefect's server."""

import fcntl
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import psutil

from shrike_avqa.pipeline.orchestration.server import server_answers
from shrike_avqa.pipeline.workspace.create import start_dvc

POLL_SECONDS = 0.2
GRACE_SECONDS = 15  # Prefect kills the flow 30 s after it has asked it to stop.


@contextmanager
def claimed_log(path: Path, say: Callable[[str], None]) -> Iterator[BinaryIO]:
    """The file for dvc's output, emptied, once no other run is writing to it.

    dvc and its stages inherit the lock with the file, so it holds even if they outlive the flow.
    A pipe in its place would break then, and take them with it.
    """
    with path.open("ab") as log:
        try:
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("Waiting for another run in this workspace to end.")
            fcntl.flock(log, fcntl.LOCK_EX)
        log.truncate(0)
        yield log


def run_dvc(
    arguments: Sequence[str],
    root: Path,
    variables: Mapping[str, str],
    log: BinaryIO,
    say: Callable[[str], None],
) -> int:
    """Pass each line of dvc's output to `say`, and return its exit status."""
    dvc = start_dvc(root, arguments, log, variables, apart=True)
    try:
        for line in _follow(Path(log.name), dvc):
            if text := line.decode(errors="replace").expandtabs().rstrip():
                say(text)
    except BaseException as interruption:
        # A runner that has lost its server stops its flows in the end. Nobody cancelled those.
        if isinstance(interruption, KeyboardInterrupt) or server_answers():
            _stop(dvc)
        raise
    return dvc.wait()


def _follow(path: Path, writer: subprocess.Popen[bytes]) -> Iterator[bytes]:
    rest = b""
    with path.open("rb") as file:
        while writer.poll() is None:
            time.sleep(POLL_SECONDS)
            *lines, rest = (rest + file.read()).split(b"\n")
            yield from lines
        yield from (rest + file.read()).split(b"\n")


def _stop(dvc: subprocess.Popen[bytes]) -> None:
    """Interrupted, dvc puts git back in order. Terminated, a stage marks its run as cancelled."""
    with suppress(psutil.NoSuchProcess):
        started = psutil.Process(dvc.pid).children(recursive=True)
        dvc.send_signal(signal.SIGINT)
        for process in started:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
    with suppress(subprocess.TimeoutExpired):
        dvc.wait(GRACE_SECONDS)
    with suppress(ProcessLookupError, PermissionError):  # as an empty group is, by system
        os.killpg(dvc.pid, signal.SIGKILL)
    dvc.wait()
