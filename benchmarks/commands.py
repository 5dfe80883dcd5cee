"""Time whole commands in scratch workspaces."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measure import PeakMemory


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder, which also holds the work cache."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SHRIKE_CACHE"] = str(Path(folder, "cache"))
        yield Path(folder)


def time_stage(root: Path, stage: str) -> tuple[float, float]:
    """The seconds of `shrike run STAGE`, and the peak megabytes of it and its workers."""
    command = [str(Path(sys.executable).with_name("shrike")), "run", stage]
    with PeakMemory(own=False) as peak:
        start = time.perf_counter()
        subprocess.run(command, cwd=root, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
    return seconds, peak.megabytes
