"""A program that runs a server for as long as its own parent lives: `PARENT_PID COMMAND...`.

A parent that is killed outright cannot clean up, and a server left behind would keep the GPU.
It needs only the standard library, so that it starts at once.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

GRACE_SECONDS = 10.0
POLL_SECONDS = 0.05


def guard(parent: int, command: list[str]) -> None:
    """Returns once the server's whole process group has been stopped, whoever ended first."""
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    try:
        server = subprocess.Popen(command, start_new_session=True)
    except OSError as error:
        sys.exit(f"{command[0]}: {error.strerror}")
    while server.poll() is None and os.getppid() == parent and not signals:
        time.sleep(POLL_SECONDS)
    # Signalling raises once the group is empty; macOS calls that a matter of permission.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(server.pid, signal.SIGTERM)
        deadline = time.monotonic() + GRACE_SECONDS
        while time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            server.poll()
            os.killpg(server.pid, 0)
        os.killpg(server.pid, signal.SIGKILL)
    sys.exit(f"(exit status {server.wait()})")


if __name__ == "__main__":
    guard(int(sys.argv[1]), sys.argv[2:])
