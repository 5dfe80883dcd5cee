"""Time two ways of doing one job, in turns, within one run."""

import resource
import statistics
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import psutil

A = TypeVar("A")
B = TypeVar("B")


@dataclass(frozen=True)
class Row:
    """One comparison. `ratio` is how many times faster ours is; memory is the whole process's."""

    name: str
    ratio: float
    ours_s: float
    baseline_s: float
    ours_peak_mb: float
    baseline_peak_mb: float
    note: str


def cpu_time() -> float:
    """Seconds of CPU used by this process and its finished children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


class PeakMemory:
    """The most memory that this process and its children held while the block ran.

    With `own` false, only the children count.
    """

    def __init__(self, own: bool = True) -> None:
        self._own = own
        self.megabytes = 0.0
        self._done = threading.Event()
        self._watcher = threading.Thread(target=self._watch)

    def __enter__(self) -> "PeakMemory":
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._watcher.join()

    def _watch(self) -> None:
        own = psutil.Process()
        while True:
            try:
                watched = [own] * self._own + own.children(recursive=True)
                held = sum(process.memory_info().rss for process in watched)
            except psutil.NoSuchProcess:
                continue
            self.megabytes = max(self.megabytes, held / 1e6)
            if self._done.wait(0.1):
                return


def compare(
    name: str,
    ours: Callable[[], A],
    baseline: Callable[[], B],
    agree: Callable[[A, B], str],
    *,
    repeats: int = 3,
    clock: Callable[[], float] = time.perf_counter,
) -> Row:
    """Median times of `repeats` turns each, after one untimed turn that warms both up.

    `agree` gets the results of that first turn. It raises if they differ, and otherwise returns
    the row's note, which says how close they are. Work on a GPU must end with a synchronisation.
    """
    with PeakMemory() as our_peak:
        our_result = ours()
    with PeakMemory() as their_peak:
        their_result = baseline()
    note = agree(our_result, their_result)

    def timed(job: Callable[[], object]) -> float:
        start = clock()
        job()
        return clock() - start

    turns = [(timed(ours), timed(baseline)) for _ in range(repeats)]
    ours_s, baseline_s = (statistics.median(side) for side in zip(*turns, strict=True))
    return Row(
        name,
        baseline_s / ours_s,
        ours_s,
        baseline_s,
        our_peak.megabytes,
        their_peak.megabytes,
        note,
    )
