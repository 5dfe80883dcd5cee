"""How a stage speaks to the person who runs it, and how it shares out its batches."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from datetime import timedelta

from rich.progress import MofNCompleteColumn, Progress, ProgressColumn

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.terminal import Sheet, printable, show, status
from shrike_avqa.pipeline.work.pool import WorkerPool
from shrike_avqa.pipeline.work.step import Item, Job, Outcome

Advance = Callable[[int], None]  # told how many are done in all
LINE_EVERY = 15.0  # seconds between progress lines where there is no terminal


class Monitor:
    """Runs batches on this machine and writes to the terminal. Prefect's subclass does more."""

    def __init__(self) -> None:
        self.finished: dict[str, int] = {}  # how many of each unit were worked on

    def say(self, text: str) -> None:
        """A line for the user."""
        status.print(printable(text))

    def tally(self, text: str) -> None:
        """How many videos a step took from the cache, worked on and failed on."""
        self.say(text)

    def table(self, sheet: Sheet) -> None:
        """Results or rejects."""
        show(sheet)

    @contextmanager
    def progress(self, label: str, total: int, unit: str, first: int = 0) -> Iterator[Advance]:
        """A bar with the time left, or in a log a line now and then. `first` were done before."""
        columns: tuple[ProgressColumn | str, ...] = (
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            unit,
        )
        start = spoke = time.monotonic()
        with Progress(*columns, console=status, disable=not status.is_terminal) as bar:
            task = bar.add_task(label, total=total, completed=first)

            def advance(done: int) -> None:
                nonlocal spoke
                self.finished[unit] = done - first
                bar.update(task, completed=done)
                now = time.monotonic()
                if not status.is_terminal and now - spoke > LINE_EVERY and done > first:
                    left = timedelta(seconds=round((now - start) / (done - first) * (total - done)))
                    self.say(f"{label}: {done} of {total} {unit}, {left} left")
                    spoke = now

            yield advance

    def share_out(
        self, job: Job, batches: Sequence[Sequence[Item]], finish: Callable[[Outcome], None]
    ) -> None:
        """Work through `batches`, calling `finish`, from any thread, once for each item."""
        if job.step.run.cluster and job.step.needs != "server":
            raise InputError(
                "run.cluster needs a Prefect server. Set PREFECT_API_URL, or run.cluster to null."
            )
        # The pool closes first, so that after an error no thread is left waiting on its worker.
        pool = WorkerPool(job)
        with ThreadPoolExecutor(pool.size) as threads, pool:
            for future in as_completed([threads.submit(pool.work, b, finish) for b in batches]):
                future.result()


class TerseMonitor(Monitor):
    """For commands that use a step on the way to something else."""

    def tally(self, text: str) -> None:
        """Says nothing."""
